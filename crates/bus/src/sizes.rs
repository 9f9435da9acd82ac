//! How many bytes each stream may hold.
//!
//! A server sets a stream's limit aside for it, so with a limit on each, history cannot crowd out work. No request
//! tells a server's own limit; the only way to find it is to ask for less until it agrees.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::atomic::Ordering::Relaxed;

use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self};
use rondo_objects::json::combine;
use serde_json::{Value, json};

use crate::store::{Store, lacks_room};
use crate::{Bus, Error, cannot};

const SMALLEST: u64 = 4 << 10;
/// After this many, every default is the smallest.
const HALVINGS: u32 = 17;
/// For a message's subject and headers.
const FRAME: usize = 1024;

/// The limits that an operator has given, as in `events=1Gi,dead=8Mi`.
#[derive(Clone, Debug, Default)]
pub struct Sizes(BTreeMap<Store, u64>);

impl FromStr for Sizes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let one = |part: &str| {
            let (name, size) = part.split_once('=').unwrap_or_default();
            let store = Store::ALL.into_iter().find(|store| store.as_str().eq_ignore_ascii_case(name.trim()));
            let store =
                store.ok_or("expected NAME=SIZE, with work, requests, events, dead, locks, payloads or parts")?;
            Ok((store, rondo_objects::quantity::bytes(size.trim())?))
        };
        text.split(',').filter(|part| !part.trim().is_empty()).map(one).collect::<Result<_, _>>().map(Self)
    }
}

impl Sizes {
    /// A stream's limit and description. The description tells a limit that Rondo chose from an operator's.
    pub(crate) fn of(&self, store: Store, halvings: u32) -> (u64, String) {
        let mebibytes: u64 = match store {
            Store::Payloads => 512,
            Store::Work => 256,
            Store::Events | Store::Parts => 128,
            Store::Requests | Store::Dead => 32,
            Store::Locks => 8,
        };
        let default = (mebibytes << 20 >> halvings).max(SMALLEST);
        self.0.get(&store).map_or((default, chosen(default)), |given| (*given, String::new()))
    }

    /// A stream's configuration with its limit, if that has to change.
    fn resized(&self, store: Store, halvings: u32, config: &Value) -> Option<Value> {
        let (present, (wanted, description)) = (config["max_bytes"].as_u64().unwrap_or(0), self.of(store, halvings));
        let may_change = present == 0 || self.0.contains_key(&store) || config["description"] == chosen(present);
        let mut config = config.clone();
        let discard = json!(store.discard());
        combine(&mut config, json!({"max_bytes": wanted, "description": description, "discard": discard}));
        (may_change && present != wanted).then_some(config)
    }
}

/// What has been learnt while the streams are fitted.
#[derive(Default)]
struct Fitting {
    /// Whether updates go unanswered, so that only new streams can be sized.
    forbidden: bool,
    too_large: BTreeSet<Store>,
}

fn chosen(bytes: u64) -> String {
    format!("Rondo chose a limit of {bytes} bytes")
}

impl Bus {
    /// Creates or resizes all streams, as large as there is room for. Limits that an operator has set stay.
    pub async fn fit_streams(&self) -> Result<(), Error> {
        let (mut halvings, mut fitting) = (0, Fitting::default());
        while let Some(refusal) = self.size_streams(halvings, &mut fitting).await? {
            halvings += 1;
            if halvings > HALVINGS {
                return Err(cannot("find room for the streams")(refusal));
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

    /// Returns the server's refusal, if it lacks room. A stream that is refused does not keep the rest from shrinking.
    async fn size_streams(&self, halvings: u32, fitting: &mut Fitting) -> Result<Option<jetstream::Error>, Error> {
        let mut refusal = None;
        for store in self.names.stores(None) {
            let mut answer = self.size_stream(store, &self.sizes, halvings, fitting).await?;
            // No other stream loses its messages for a size that may never fit.
            if self.sizes.0.contains_key(&store) && matches!(&answer, Response::Err { error } if lacks_room(error)) {
                fitting.too_large.insert(store);
                answer = self.size_stream(store, &Sizes::default(), halvings, fitting).await?;
            } else {
                fitting.too_large.remove(&store);
            }
            match answer {
                Response::Ok(info) => self.note_limit(store, info["config"]["max_bytes"].as_i64().unwrap_or(0)),
                Response::Err { error } if lacks_room(&error) => refusal = Some(error),
                Response::Err { error } => return Err(cannot(format!("size {}", self.names.stream(store)))(error)),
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
        let Some(config) = sizes.resized(store, halvings, &info["config"]).filter(|_| !fitting.forbidden) else {
            return Ok(Response::Ok(info));
        };
        ask("UPDATE", config).await.or_else(|error| {
            tracing::warn!("{error}; the watcher's NATS user may lack that permission");
            fitting.forbidden = true;
            Ok(Response::Ok(info))
        })
    }

    pub(crate) fn note_limit(&self, store: Store, max_bytes: i64) {
        self.limits[store as usize].store(u64::try_from(max_bytes).unwrap_or(0), Relaxed);
    }

    /// The limit of a stream, as it was last seen.
    pub(crate) fn limit(&self, store: Store) -> usize {
        usize::try_from(self.limits[store as usize].load(Relaxed)).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX)
    }

    /// The largest body that the server takes, and that leaves a stream room for other messages.
    pub(crate) fn room(&self, store: Store) -> usize {
        self.client.max_payload().saturating_sub(FRAME).min(self.limit(store) / 4).max(FRAME)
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
