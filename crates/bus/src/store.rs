//! The streams and buckets that there are.

use async_nats::jetstream::stream::DiscardPolicy;
use async_nats::jetstream::{self, ErrorCode};

/// A stream or bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Store {
    Work,
    Requests,
    Events,
    Dead,
    Locks,
    Payloads,
    /// The reconciles of the parts of a `--resource-filter`. It exists only where one is used.
    Parts,
}

impl Store {
    pub const ALL: [Self; 7] =
        [Self::Work, Self::Requests, Self::Events, Self::Dead, Self::Locks, Self::Payloads, Self::Parts];

    /// The end of the stream's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Work => "WORK",
            Self::Requests => "REQUESTS",
            Self::Events => "EVENTS",
            Self::Dead => "DEAD",
            Self::Locks => "LOCKS",
            Self::Payloads => "PAYLOADS",
            Self::Parts => "PARTS",
        }
    }

    /// What goes when the stream is full. Only a request cannot be made again. Refusing anything else could keep a
    /// stage from finishing the very work that would free space.
    pub fn discard(self) -> DiscardPolicy {
        if self == Self::Requests { DiscardPolicy::New } else { DiscardPolicy::Old }
    }
}

/// Whether the server or the account has no space for a stream of that size.
pub(crate) fn lacks_space(error: &jetstream::Error) -> bool {
    let codes = [ErrorCode::STORAGE_RESOURCES_EXCEEDED, ErrorCode::STREAM_MAX_STREAM_BYTES_EXCEEDED];
    // A cluster has one code for all reasons why no server will do.
    codes.contains(&error.error_code()) || error.to_string().contains("insufficient storage")
}
