//! Kubernetes Events, for what has gone wrong and for rollouts. An object has one for each reason, however often it recurs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rondo_api::{KindRef, ObjectMeta};
use rondo_cluster::{Cluster, Error, Path, Verb};
use rondo_objects::identity::{Key, digest, suffixed};
use rondo_objects::meta;
use rondo_objects::meta::stamp;
use rondo_objects::words::shorten;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// The same words are written again after this long, which keeps the Event from expiring.
const REFRESH: Duration = Duration::from_secs(600);
const REMEMBERED: usize = 20_000;
const MESSAGE: usize = 1024;

/// Something that went wrong.
pub struct Warning<'a> {
    /// The cause in a word.
    pub reason: &'a str,
    /// Without secret values.
    pub message: &'a str,
    /// A reference to the object that it is about, if it is about one.
    pub related: Option<Value>,
}

#[derive(Default)]
struct Told {
    /// A digest of the message, and when that was written.
    last: Option<(String, Instant)>,
    count: u32,
}

/// What one actor has written, by the Events' names.
#[derive(Default)]
pub struct Events(RefCell<HashMap<String, Told>>);

impl Events {
    /// Records an Event of the type `Warning` or `Normal`. The status has it too, so one that is lost is only logged.
    pub async fn record(
        &self,
        home: &Cluster,
        (kind, object): (&KindRef, &ObjectMeta),
        r#type: &str,
        warning: Warning<'_>,
    ) {
        let related = warning.related.as_ref();
        let about = ["kind", "namespace", "name"].map(|field| related.and_then(|to| to[field].as_str()).unwrap_or(""));
        let id = digest(&[meta::uid(object), warning.reason, &about.join("/")], 16);
        let name = suffixed(&Key::of(object).name, &id, 253);
        let Some(count) = self.due(&name, warning.message, Instant::now()) else { return };
        if let Err(error) = write(home, (kind, object), &name, (r#type, &warning), count).await {
            self.0.borrow_mut().remove(&name);
            tracing::warn!("cannot record a Kubernetes Event: {error}");
        }
    }

    /// How often it has happened, if it is worth a write.
    fn due(&self, name: &str, message: &str, now: Instant) -> Option<u32> {
        let (mut all, words) = (self.0.borrow_mut(), digest(&[message], 16));
        if all.len() >= REMEMBERED {
            all.clear();
        }
        let told = all.entry(name.into()).or_default();
        told.count = told.count.saturating_add(1);
        if told.last.as_ref().is_some_and(|(last, at)| *last == words && now.duration_since(*at) < REFRESH) {
            return None;
        }
        told.last = Some((words, now));
        Some(told.count)
    }
}

async fn write(
    home: &Cluster,
    (kind, object): (&KindRef, &ObjectMeta),
    event_name: &str,
    (r#type, warning): (&str, &Warning<'_>),
    count: u32,
) -> Result<IgnoredAny, Error> {
    let (Key { namespace, name }, now) = (Key::of(object), stamp(Timestamp::now()));
    let (events, message) = (
        Path::collection("v1", "events", if namespace.is_empty() { "default" } else { &namespace }),
        shorten(warning.message, MESSAGE),
    );
    let event = json!({
        "metadata": {"name": event_name},
        "involvedObject": {"apiVersion": kind.api_version, "kind": kind.kind, "namespace": namespace, "name": name, "uid": object.uid},
        "related": warning.related,
        "type": r#type,
        "reason": warning.reason,
        "message": message,
        "source": {"component": "rondo"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": count,
    });
    match home.write(Verb::Create, &events, &event).await {
        Err(error) if error.code() == 409 => {
            // Whoever created it has seen it happen once too.
            let again =
                json!({"message": message, "related": warning.related, "lastTimestamp": now, "count": count.max(2)});
            home.write(Verb::Merge, &events.named(event_name), &again).await
        }
        created => created,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_is_written_only_if_it_says_something_new_or_the_event_grows_old() {
        let (events, now) = (Events::default(), Instant::now());
        assert_eq!(events.due("a", "broken", now), Some(1));
        assert_eq!(events.due("a", "broken", now + REFRESH / 2), None);
        assert_eq!(events.due("b", "broken", now), Some(1));
        assert_eq!(events.due("a", "broken", now + REFRESH), Some(3));
        assert_eq!(events.due("a", "worse", now + REFRESH), Some(4));
    }
}
