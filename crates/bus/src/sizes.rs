//! How many bytes each stream may hold.
//!
//! A server sets a stream's limit aside for it, so with a limit on each, history cannot crowd out work. No request
//! tells a server's own limit; the only way to find it is to ask for less until it agrees.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

use async_nats::jetstream;
use async_nats::jetstream::response::Response;
use rondo_objects::json::combine;
use rondo_objects::quantity;
use serde_json::{Value, json};

use crate::store::{Store, lacks_space};
use crate::{Bus, Error, cannot};

const SMALLEST_LIMIT: u64 = 4 << 10;
/// After this many halvings, every default is the smallest.
const MAX_HALVINGS: u32 = 17;
/// The bytes that are allowed for a message's subject and headers.
const ENVELOPE: usize = 1024;

/// The limits that an operator has given, as in `events=1Gi,dead=8Mi`.
#[derive(Clone, Debug, Default)]
pub struct Sizes(BTreeMap<Store, u64>);

/// A text that is no list of [`Sizes`].
#[derive(Debug, thiserror::Error)]
pub enum InvalidSizes {
    /// An entry names no stream.
    #[error("expected NAME=SIZE, with work, requests, events, dead, locks, payloads or parts")]
    Stream,
    /// An entry's size is no quantity, or is too small.
    #[error("{0}")]
    Size(quantity::InvalidSize),
}

/// A stream's limit.
pub(crate) struct StreamSize {
    pub max_bytes: u64,
    /// The stream's description, which tells a limit that Rondo chose from an operator's.
    pub description: String,
}

impl FromStr for Sizes {
    type Err = InvalidSizes;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut sizes = BTreeMap::new();
        for entry in text.split(',').filter(|entry| !entry.trim().is_empty()) {
            let (name, size) = entry.split_once('=').unwrap_or_default();
            let store = Store::ALL.into_iter().find(|store| store.as_str().eq_ignore_ascii_case(name.trim()));
            let store = store.ok_or(InvalidSizes::Stream)?;
            sizes.insert(store, quantity::parse_size(size.trim()).map_err(InvalidSizes::Size)?);
        }
        Ok(Self(sizes))
    }
}

impl Sizes {
    /// The limit that the operator has given a stream, or else its default after so many halvings.
    pub(crate) fn of(&self, store: Store, halvings: u32) -> StreamSize {
        if let Some(given) = self.0.get(&store) {
            return StreamSize { max_bytes: *given, description: String::new() };
        }
        let mebibytes: u64 = match store {
            Store::Payloads => 512,
            Store::Work => 256,
            Store::Events | Store::Parts => 128,
            Store::Requests | Store::Dead => 32,
            Store::Locks => 8,
        };
        let max_bytes = (mebibytes << 20 >> halvings).max(SMALLEST_LIMIT);
        StreamSize { max_bytes, description: chosen(max_bytes) }
    }

    /// A stream's configuration with its new limit, if that has to change.
    fn resized(&self, store: Store, halvings: u32, config: &Value) -> Option<Value> {
        let present = config["max_bytes"].as_u64().unwrap_or(0);
        let StreamSize { max_bytes, description } = self.of(store, halvings);
        let was_tuned_by_hand = present != 0 && config["description"] != chosen(present);
        if present == max_bytes || (was_tuned_by_hand && !self.0.contains_key(&store)) {
            return None;
        }

        let mut config = config.clone();
        combine(&mut config, json!({"max_bytes": max_bytes, "description": description, "discard": store.discard()}));
        Some(config)
    }
}

/// What has been learnt while the streams are fitted.
#[derive(Default)]
struct Fitting {
    /// Whether updates go unanswered, so that only new streams can be sized.
    updates_forbidden: bool,
    /// The streams for which the operator has given a size that does not fit.
    too_large: BTreeSet<Store>,
}

/// The description of a stream whose limit Rondo has chosen.
fn chosen(bytes: u64) -> String {
    format!("Rondo chose a limit of {bytes} bytes")
}

impl Bus {
    /// Creates or resizes all streams, as large as there is room for. Limits that an operator has set stay.
    pub async fn fit_streams(&self) -> Result<(), Error> {
        let mut halvings = 0;
        let mut fitting = Fitting::default();
        while let Some(refusal) = self.size_streams(halvings, &mut fitting).await? {
            halvings += 1;
            if halvings > MAX_HALVINGS {
                return Err(Error::new("find room for the streams", refusal));
            }
        }

        if halvings > 0 {
            // Others in the account need room too.
            self.size_streams(halvings + 1, &mut fitting).await?;
            let total: u64 = self.limits.iter().map(|limit| limit.load(Relaxed)).sum();
            tracing::info!("JetStream has little room, so the streams get {} KiB in all", total >> 10);
        }
        for store in fitting.too_large {
            tracing::warn!("JetStream has no room for the size of {} in --nats-max-bytes", self.names.stream(store));
        }
        Ok(())
    }

    /// Returns the server's refusal, if it lacks space. A stream that is refused does not keep the rest from shrinking.
    async fn size_streams(&self, halvings: u32, fitting: &mut Fitting) -> Result<Option<jetstream::Error>, Error> {
        let mut refusal = None;
        for store in self.names.stores(None) {
            let mut answer = self.size_stream(store, &self.sizes, halvings, fitting).await?;
            // No other stream loses its messages for a size that may never fit.
            if self.sizes.0.contains_key(&store) && matches!(&answer, Response::Err { error } if lacks_space(error)) {
                fitting.too_large.insert(store);
                answer = self.size_stream(store, &Sizes::default(), halvings, fitting).await?;
            } else {
                fitting.too_large.remove(&store);
            }
            match answer {
                Response::Ok(info) => self.note_limit(store, info["config"]["max_bytes"].as_i64().unwrap_or(0)),
                Response::Err { error } if lacks_space(&error) => refusal = Some(error),
                Response::Err { error } => return Err(Error::new(format!("size {}", self.names.stream(store)), error)),
            }
        }
        Ok(refusal)
    }

    async fn size_stream(
        &self,
        store: Store,
        sizes: &Sizes,
        halvings: u32,
        fitting: &mut Fitting,
    ) -> Result<Response<Value>, Error> {
        let name = self.names.stream(store);
        let ask = async |verb: &str, body: Value| {
            let answer = self.jetstream.request(format!("STREAM.{verb}.{name}"), &body).await;
            answer.map_err(cannot(format!("size a stream through $JS.API.STREAM.{verb}.{name}")))
        };

        let Response::<Value>::Ok(info) = ask("INFO", json!({})).await? else {
            return ask("CREATE", json!(self.config(store, sizes.of(store, halvings)))).await;
        };
        if !fitting.updates_forbidden
            && let Some(config) = sizes.resized(store, halvings, &info["config"])
        {
            match ask("UPDATE", config).await {
                Ok(answer) => return Ok(answer),
                Err(error) => {
                    tracing::warn!("{error}; the watcher's NATS user may lack that permission");
                    fitting.updates_forbidden = true;
                }
            }
        }
        Ok(Response::Ok(info))
    }

    pub(crate) fn note_limit(&self, store: Store, max_bytes: i64) {
        self.limits[store as usize].store(u64::try_from(max_bytes).unwrap_or(0), Relaxed);
    }

    /// The limit of a stream, as it was last seen.
    pub(crate) fn limit(&self, store: Store) -> usize {
        match self.limits[store as usize].load(Relaxed) {
            0 => usize::MAX,
            limit => usize::try_from(limit).unwrap_or(usize::MAX),
        }
    }

    /// The largest body that the server takes, and that leaves a stream room for other messages.
    pub(crate) fn max_body(&self, store: Store) -> usize {
        self.client.max_payload().saturating_sub(ENVELOPE).min(self.limit(store) / 4).max(ENVELOPE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_changes_only_if_it_is_missing_chosen_by_rondo_or_given() {
        let after = |sizes: &str, config: Value| {
            sizes.parse::<Sizes>().unwrap().resized(Store::Events, 1, &config).map(|config| config["max_bytes"].clone())
        };
        assert_eq!(after("", json!({"max_bytes": -1})), Some(json!(64 << 20)));
        assert_eq!(after("", json!({"max_bytes": 9000, "description": chosen(9000)})), Some(json!(64 << 20)));
        assert_eq!(after("", json!({"max_bytes": 9000, "description": chosen(8000)})), None);
        assert_eq!(after("dead=1Mi, EVENTS=2KiB", json!({"max_bytes": 9000})), Some(json!(2048)));
        assert!(["events", "events=1", "history=1Mi"].iter().all(|text| text.parse::<Sizes>().is_err()));
    }
}
