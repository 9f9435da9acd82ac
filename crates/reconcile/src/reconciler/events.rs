//! What a reconcile has to tell, as data for the actor to publish.

use std::collections::BTreeMap;

use futures::future::LocalBoxFuture;
use rondo_api::messages::{EventData, EventType, ObjectChange, ObjectRef};
use rondo_api::{Cause, Composition, Severity, Synthesis};
use rondo_objects::identity::describe;
use rondo_objects::words::{count, shorten};
use serde_json::{Value, json};

use crate::plan::{Action, Drifted, Report};

/// The most objects that one event lists, and the most drifted ones that one reconcile reports singly.
pub const MAX_LISTED: usize = 100;
const MAX_MESSAGE: usize = 64 * 1024;

/// Something to publish.
#[derive(Debug)]
pub enum Announcement<'a> {
    /// The objects have had their turn, so the report's changes can be counted.
    Changes(&'a Report),
    /// An event for the bus and the log.
    Event {
        /// What has happened.
        kind: EventType,
        /// The Composition to which it has happened.
        composition: &'a Composition,
        /// The synthesis that was reconciled.
        synthesis: &'a Synthesis,
        /// The details.
        data: EventData,
    },
    /// A Kubernetes Event of the type `Warning`.
    Warning {
        /// The Composition on which it is shown.
        composition: &'a Composition,
        /// The cause in a word.
        reason: &'static str,
        /// The text, without secret values.
        message: &'a str,
        /// A reference to the object that it is about.
        related: Value,
    },
}

/// Publishes announcements. They are handed over one by one, and not returned at the end, because drift has to be told
/// before the repair is recorded: after a crash in between, no later reconcile would find it.
pub trait Announcer {
    /// Publishes one announcement. A failure must not stop the reconcile, so there is no result.
    fn announce<'a>(&'a self, announcement: Announcement<'a>) -> LocalBoxFuture<'a, ()>;
}

fn message(text: impl Into<String>) -> EventData {
    EventData { message: text.into(), ..Default::default() }
}

/// The change set of a reconcile as the details of an event.
pub fn change_set(report: &Report) -> EventData {
    let mut counts: BTreeMap<Action, usize> = BTreeMap::new();
    for change in &report.changes {
        *counts.entry(change.action).or_default() += 1;
    }
    let counts: Vec<_> = counts.into_iter().map(|(action, count)| format!("{count} {}", action.as_str())).collect();
    let summary = if counts.is_empty() { "nothing to do".into() } else { counts.join(", ") };

    let changed = report.changes.iter().filter(|change| change.action != Action::Unchanged).take(MAX_LISTED);
    let changes = changed.map(|change| object_change(change.action.as_str(), &change.object)).collect();
    EventData { changes, ..message(summary) }
}

/// The details of the event for a Composition that goes although its objects are out of reach.
pub fn abandoned(objects: &[ObjectRef]) -> EventData {
    if objects.is_empty() {
        return message("it had no objects");
    }
    let names: Vec<_> = objects.iter().map(describe).collect();
    let text =
        format!("its credentials are gone, and {} had to stay: {}", count(names.len(), "object"), names.join(", "));
    let changes = objects.iter().take(MAX_LISTED).map(|object| object_change("released", object)).collect();
    EventData { changes, ..message(shorten(&text, MAX_MESSAGE)) }
}

/// The events for what is new between two states of a synthesis.
pub fn progress(before: &Synthesis, after: &Synthesis, report: &Report) -> Vec<(EventType, EventData)> {
    let mut events = Vec::new();

    let applied = change_set(report);
    let is_newly_reconciled = before.reconciled.is_none() && after.reconciled.is_some();
    if !applied.changes.is_empty() || is_newly_reconciled {
        events.push((EventType::Applied, applied));
    }
    if let Some(cause) = cause_of(after)
        && cause.severity > Severity::Waiting
        && cause_of(before) != Some(cause)
    {
        events.push((EventType::Failed, message(&cause.message)));
    }
    if outage_of(before).is_none()
        && let Some(outage) = outage_of(after)
    {
        events.push((EventType::Failed, message(outage)));
    }
    if !is_all_clear(before) && is_all_clear(after) {
        events.push((EventType::Ready, message("all objects are ready")));
    }
    events
}

fn cause_of(synthesis: &Synthesis) -> Option<&Cause> {
    synthesis.progress.as_ref()?.cause.as_ref()
}

fn outage_of(synthesis: &Synthesis) -> Option<&String> {
    Some(&synthesis.progress.as_ref()?.outage).filter(|outage| !outage.is_empty())
}

/// A synthesis that holds a deletion or has an outage is ready, but its Composition is not.
fn is_all_clear(synthesis: &Synthesis) -> bool {
    synthesis.ready.is_some() && cause_of(synthesis).is_none() && outage_of(synthesis).is_none()
}

/// The event and the Kubernetes Event for one drifted object.
pub fn drift<'a>(
    composition: &'a Composition,
    synthesis: &'a Synthesis,
    drifted: &'a Drifted,
) -> [Announcement<'a>; 2] {
    let object = &drifted.object;
    let data = EventData { changes: vec![object_change("drifted", object)], ..message(&drifted.message) };
    let related = json!({
        "apiVersion": object.kind.api_version,
        "kind": object.kind.kind,
        "namespace": object.namespace,
        "name": object.name,
        "uid": drifted.uid,
    });
    [
        Announcement::Event { kind: EventType::Drifted, composition, synthesis, data },
        Announcement::Warning { composition, reason: "Drifted", message: &drifted.message, related },
    ]
}

fn object_change(action: &str, object: &ObjectRef) -> ObjectChange {
    ObjectChange { action: action.into(), object: describe(object) }
}
