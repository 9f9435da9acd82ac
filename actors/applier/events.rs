//! Tells what a pass did.

use std::collections::BTreeMap;

use rondo_api::messages::{EventData, EventType, ObjectChange};
use rondo_api::{Cause, Composition, Severity, Time};
use rondo_objects::identity::describe;
use rondo_reconcile::pass::{Action, Report};
use rondo_telemetry::events::Warning;
use serde_json::json;

use crate::runtime::context::{Context, says};

/// The most objects that one event lists, and the most drifted ones that one pass reports singly.
pub const LISTED: usize = 100;

/// The change set of a pass as the details of an event.
pub fn changes(report: &Report) -> EventData {
    let mut counts: BTreeMap<Action, usize> = BTreeMap::new();
    report.changes.iter().for_each(|change| *counts.entry(change.action).or_default() += 1);
    let counts: Vec<_> = counts.into_iter().map(|(action, count)| format!("{count} {}", action.as_str())).collect();
    let changed = report.changes.iter().filter(|change| change.action != Action::Unchanged).take(LISTED);
    EventData {
        changes: changed
            .map(|change| ObjectChange { action: change.action.as_str().into(), object: describe(&change.object) })
            .collect(),
        ..says(if counts.is_empty() { "nothing to do".into() } else { counts.join(", ") })
    }
}

/// Reports what is new between two states of a Composition.
pub async fn tell(context: &Context, before: &Composition, after: &Composition, report: &Report) {
    let (Some(was), Some(is)) = (&before.status.current_synthesis, &after.status.current_synthesis) else { return };
    let applied = changes(report);
    if !applied.changes.is_empty() || was.reconciled.is_none() && is.reconciled.is_some() {
        context.report(EventType::Applied, after, is, applied).await;
    }
    let [old, new] =
        [was, is].map(|synthesis| synthesis.progress.as_ref().and_then(|progress| progress.cause.as_ref()));
    if let Some(cause) = new.filter(|cause| cause.severity > Severity::Waiting && old != new) {
        context.report(EventType::Failed, after, is, says(&cause.message)).await;
    }
    // A synthesis that holds a deletion is ready, but its Composition is not until that is decided.
    let is_clear = |ready: &Option<Time>, cause: Option<&Cause>| ready.is_some() && cause.is_none();
    if !is_clear(&was.ready, old) && is_clear(&is.ready, new) {
        context.report(EventType::Ready, after, is, says("all objects are ready")).await;
    }
}

/// Reports drift on the bus and as Kubernetes Events.
pub async fn tell_drift(context: &Context, composition: &Composition, report: &Report) {
    let Some(current) = &composition.status.current_synthesis else { return };
    for drifted in report.drifted.iter().take(LISTED) {
        let changes = vec![ObjectChange { action: "drifted".into(), object: describe(&drifted.object) }];
        context.report(EventType::Drifted, composition, current, EventData { changes, ..says(&drifted.message) }).await;
        let object = &drifted.object;
        let related = json!({"apiVersion": object.kind.api_version, "kind": object.kind.kind, "namespace": object.namespace, "name": object.name, "uid": drifted.uid});
        context
            .warn(composition, Warning { reason: "Drifted", message: &drifted.message, related: Some(related) })
            .await;
    }
}
