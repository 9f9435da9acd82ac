//! The form of a message: JSON with a version, and W3C trace headers.

use async_nats::HeaderMap;
use bytes::Bytes;
use rondo_api::messages::VERSION;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, cannot};

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    message: &'a T,
}

#[derive(Deserialize)]
struct Version {
    version: Option<u32>,
}

/// Encodes a message, and adds the version.
pub(crate) fn encode(message: &impl Serialize) -> Result<Bytes, Error> {
    plain_json(&Versioned { version: VERSION, message })
}

/// Encodes a message that has its version in a field of its own.
pub(crate) fn plain_json(message: &impl Serialize) -> Result<Bytes, Error> {
    serde_json::to_vec(message).map(Bytes::from).map_err(cannot("encode a message"))
}

/// Encodes a message, after shrinking it until it has at most `max_bytes` or shrinks no further.
pub(crate) fn shrink_to_fit<T>(
    mut message: T,
    max_bytes: usize,
    encode: impl Fn(&T) -> Result<Bytes, Error>,
    shrink: impl Fn(&mut T),
) -> Result<Bytes, Error> {
    let mut body = encode(&message)?;
    while body.len() > max_bytes {
        let before = body.len();
        shrink(&mut message);
        body = encode(&message)?;
        if body.len() >= before {
            break;
        }
    }
    Ok(body)
}

/// Why a message can never be handled.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The body is not JSON, or is another kind of JSON value.
    #[error("it is not a JSON object")]
    NotAnObject,
    /// The body does not have the fields of its kind of message.
    #[error("it is not a valid message: {0}")]
    Malformed(serde_json::Error),
    /// Another release of Rondo has sent the message.
    #[error("it has version {0}, and this Rondo reads version {VERSION}")]
    UnknownVersion(u32),
}

/// Reads a message. One without a version is taken to have the present one.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, DecodeError> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(DecodeError::NotAnObject);
    }
    match serde_json::from_slice::<Version>(body).map_err(DecodeError::Malformed)?.version {
        None | Some(VERSION) => serde_json::from_slice(body).map_err(DecodeError::Malformed),
        Some(other) => Err(DecodeError::UnknownVersion(other)),
    }
}

/// The ids of a synthesis's trace and of its root span. They come from its UUID, so no stage has to be told them.
pub fn trace_ids(synthesis: &str) -> Option<(u128, u64)> {
    uuid::Uuid::try_parse(synthesis).ok().map(ids)
}

fn ids(uuid: uuid::Uuid) -> (u128, u64) {
    (uuid.as_u128(), uuid.as_u64_pair().1)
}

/// The headers for a message about a synthesis. Without a valid UUID, the message begins a trace of its own.
pub(crate) fn trace_headers(synthesis: &str) -> HeaderMap {
    let (trace, span) = trace_ids(synthesis).unwrap_or_else(|| ids(uuid::Uuid::new_v4()));
    let mut headers = HeaderMap::new();
    headers.insert("traceparent", format!("00-{trace:032x}-{span:016x}-01"));
    headers
}
