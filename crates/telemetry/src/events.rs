//! Kubernetes Events, for what has gone wrong and for rollouts.
//!
//! An object has one Event for each reason, however often that recurs: the Event's name derives from both.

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
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// An unchanged message is written again after this long, which keeps the Event from expiring.
const REFRESH: Duration = Duration::from_secs(600);
const MAX_REMEMBERED: usize = 20_000;
const MAX_MESSAGE_BYTES: usize = 1024;

/// What an Event says.
pub struct Warning<'a> {
    /// The cause in a word.
    pub reason: &'a str,
    /// The cause in a sentence, without secret values.
    pub message: &'a str,
    /// A reference to a second object that is involved, if there is one.
    pub related: Option<Value>,
}

/// The `type` of an Event.
#[derive(Clone, Copy, Serialize)]
pub enum EventLevel {
    /// All is going as it should.
    Normal,
    /// Something has gone wrong.
    Warning,
}

/// The object that an Event is about.
#[derive(Clone, Copy)]
pub struct InvolvedObject<'a> {
    /// The object's kind.
    pub kind: &'a KindRef,
    /// The object's metadata.
    pub metadata: &'a ObjectMeta,
}

#[derive(Default)]
struct Occurrences {
    count: u32,
    last_write: Option<LastWrite>,
}

struct LastWrite {
    message_digest: String,
    time: Instant,
}

/// Writes one actor's Events, and remembers them by name so that it need not write each repeat.
#[derive(Default)]
pub struct EventRecorder(RefCell<HashMap<String, Occurrences>>);

impl EventRecorder {
    /// Records an Event. The object's status says the same, so a failure is only logged.
    pub async fn record(&self, home: &Cluster, object: InvolvedObject<'_>, level: EventLevel, content: Warning<'_>) {
        let name = event_name(object.metadata, &content);
        let Some(count) = self.due(&name, content.message, Instant::now()) else { return };
        if let Err(error) = write(home, object, &name, level, &content, count).await {
            self.0.borrow_mut().remove(&name);
            tracing::warn!("cannot record a Kubernetes Event: {error}");
        }
    }

    /// Counts an occurrence, and returns the count if the Event is worth a write.
    fn due(&self, name: &str, message: &str, now: Instant) -> Option<u32> {
        let mut all = self.0.borrow_mut();
        if all.len() >= MAX_REMEMBERED {
            all.clear();
        }
        let occurrences = all.entry(name.into()).or_default();
        occurrences.count = occurrences.count.saturating_add(1);

        let message_digest = digest(&[message], 16);
        if let Some(last) = &occurrences.last_write
            && last.message_digest == message_digest
            && now.duration_since(last.time) < REFRESH
        {
            return None;
        }
        occurrences.last_write = Some(LastWrite { message_digest, time: now });
        Some(occurrences.count)
    }
}

fn event_name(object: &ObjectMeta, content: &Warning<'_>) -> String {
    let related = content.related.as_ref().unwrap_or(&Value::Null);
    let related = ["kind", "namespace", "name"].map(|field| related[field].as_str().unwrap_or("")).join("/");
    let id = digest(&[meta::uid(object), content.reason, &related], 16);
    suffixed(&Key::of(object).name, &id, 253)
}

async fn write(
    home: &Cluster,
    InvolvedObject { kind, metadata }: InvolvedObject<'_>,
    event_name: &str,
    level: EventLevel,
    content: &Warning<'_>,
    count: u32,
) -> Result<IgnoredAny, Error> {
    let Key { namespace, name } = Key::of(metadata);
    let now = stamp(Timestamp::now());
    let message = shorten(content.message, MAX_MESSAGE_BYTES);
    let event = json!({
        "metadata": {"name": event_name},
        "involvedObject": {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "namespace": namespace,
            "name": name,
            "uid": metadata.uid,
        },
        "related": content.related,
        "type": level,
        "reason": content.reason,
        "message": message,
        "source": {"component": "rondo"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": count,
    });

    let events = Path::collection("v1", "events", if namespace.is_empty() { "default" } else { &namespace });
    match home.write(Verb::Create, &events, &event).await {
        Err(error) if error.code() == 409 => {
            // Whoever created the Event has seen it happen once too.
            let again =
                json!({"message": message, "related": content.related, "lastTimestamp": now, "count": count.max(2)});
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
        let events = EventRecorder::default();
        let now = Instant::now();
        assert_eq!(events.due("a", "broken", now), Some(1));
        assert_eq!(events.due("a", "broken", now + REFRESH / 2), None);
        assert_eq!(events.due("b", "broken", now), Some(1));
        assert_eq!(events.due("a", "broken", now + REFRESH), Some(3));
        assert_eq!(events.due("a", "worse", now + REFRESH), Some(4));
    }
}
