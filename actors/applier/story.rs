//! Tells what a pass did, without secret values.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use rondo_api::messages::{EventData, EventType, ObjectChange};
use rondo_api::{Composition, Severity};
use rondo_apply::pass::{Action, Report};
use rondo_plan::entry::Entry;
use rondo_plan::identity::{describe, is_kind};
use rondo_plan::mask::{Mask, shorten};
use serde_json::json;

use crate::context::{Context, says};
use crate::telemetry::events::Warning;

/// The most objects that one event lists, and the most drifted ones that one pass reports singly.
pub const LISTED: usize = 100;
const MESSAGE: usize = 1000;

/// Learns the secret values that manifests hold.
pub fn learn(mask: &mut Mask, entries: &[Entry]) {
    for (stored, content) in
        entries.iter().filter_map(|entry| Some((&entry.stored, entry.stored.content.as_ref().ok()?)))
    {
        mask.extend(content.secrets.iter().cloned());
        if is_kind(&stored.object.kind, "", "Secret") {
            mask.learn(&serde_json::from_str(&content.text).unwrap_or_default());
        }
    }
}

/// Hides secret values in everything that a report says, and bounds it.
pub fn mask(report: &mut Report) {
    let entries = &report.entries;
    let mask = LazyCell::new(|| {
        let mut mask = Mask::default();
        learn(&mut mask, entries);
        mask
    });
    // Building the mask is wasted on a pass that has nothing to say.
    let hide = |text: &str| if text.is_empty() { String::new() } else { shorten(&mask.hide(text), MESSAGE) };
    let states: Vec<_> = entries
        .iter()
        .map(|entry| [&entry.stored.state.reconciliation_error, &entry.stored.state.waiting].map(|text| hide(text)))
        .collect();
    report.faults.iter_mut().flatten().for_each(|fault| fault.message = hide(&fault.message));
    report.drifted.iter_mut().for_each(|drifted| drifted.message = hide(&drifted.message));
    for (entry, [error, waiting]) in report.entries.iter_mut().zip(states) {
        (entry.stored.state.reconciliation_error, entry.stored.state.waiting) = (error, waiting);
    }
}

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
    if was.ready.is_none() && is.ready.is_some() {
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
