//! What is recorded for a desired object, for each way in which its turn can end.

use rondo_api::{Live, ResourceState, Severity, keys, reasons};
use rondo_manifest::client_side;
use rondo_manifest::desired::Desired;
use rondo_manifest::marks::{self, Owner, Ownership};
use rondo_manifest::policy::{Drift, Write};
use rondo_manifest::update::{self, Purpose, observe};
use rondo_objects::json::text;
use rondo_objects::words::first_few;
use rondo_objects::{compare, fields, health, identity, kinds, meta};
use serde_json::Value;

use super::desired::DesiredObject;
use super::fault::Fault;
use super::outcome::{Action, Change, Drifted, EntryOutcome, changed_fields};
use super::states;
use crate::order;

/// The outcome for an object that needs no request, if the record shows that it is as it should be.
pub fn unchanged_by_record(desired: &DesiredObject) -> Option<EntryOutcome> {
    let applied = desired.applied()?;
    let needs_repair = applied.drifted && desired.drift_mode() == Drift::Correct;
    if needs_repair || desired.entry.needs_a_look() {
        return None;
    }

    let old = &desired.source().stored.state;
    let state = if old.reconciled {
        ResourceState { interval_millis: desired.task().settings.intervals.millis(&desired.modes), ..old.clone() }
    } else if old.live.is_some() || applied.failed || identity::is_crd(&desired.object.kind) {
        // The object was looked at while it was held back, has failed, or is a CRD that may not be established yet.
        return None;
    } else {
        states::reconciled(desired.entry, &desired.modes, None, Some(applied.clone()))
    };
    let outcome =
        EntryOutcome { has_owner_reference: desired.manifest.has_owner_reference(), ..EntryOutcome::of(state) };
    Some(outcome.with(Change::new(Action::Unchanged, desired.object)))
}

/// The outcome for an object that is ours and now as it should be. It does not say what was done.
pub fn in_order(desired: &DesiredObject, live: &Value) -> EntryOutcome {
    // What was applied to an object on its way out has yet to be created, whatever the drift mode.
    let awaited = meta::terminating(live) && desired.applied().is_none();
    let record = Live { awaited, ..fingerprint(desired, live) };
    let mut outcome = EntryOutcome::of(states::reconciled(desired.entry, &desired.modes, Some(live), Some(record)));
    if outcome.state.ready.is_some()
        && let Some(warning) = client_side::warning(live)
    {
        outcome.state.waiting = warning;
    }
    if !desired.source().rules.overrides.is_empty() {
        outcome.written = Some(live.clone());
    }
    outcome.is_ready_for_lack_of_condition = lacks_ready_condition(desired, Some(live));
    outcome
}

/// Whether the rules of kstatus decide on a custom resource now, and have no `Ready` condition to go by.
fn lacks_ready_condition(desired: &DesiredObject, live: Option<&Value>) -> bool {
    let entry = desired.entry;
    let is_up_to_kstatus =
        desired.modes.auto_health && entry.rules().checks.is_empty() && entry.ready_since().is_none();
    is_up_to_kstatus
        && kinds::is_custom(&desired.object.kind)
        && live.is_some_and(|live| !health::has_ready_condition(live))
}

/// The outcome for an object that was read, and found as it should be.
pub fn unchanged(desired: &DesiredObject, live: &Value) -> EntryOutcome {
    in_order(desired, live).with(Change::new(Action::Unchanged, desired.object))
}

/// The outcome for an object that did not exist, and now is `live`.
pub fn created(desired: &DesiredObject, live: &Value) -> EntryOutcome {
    let mut outcome = in_order(desired, live);
    let is_repair = update::absent(desired.situation()) == Purpose::Repair && desired.entry.patch().is_none();
    if is_repair {
        outcome.drifted = Some(Drifted::new(desired.object, live, "was deleted", "created again"));
    }
    outcome.with(Change::created(desired.task(), desired.object, &desired.manifest.content))
}

/// The outcome for an object that was written. `ownership` is whose it was `before`.
pub fn updated(
    desired: &DesiredObject,
    before: &Value,
    after: &Value,
    ownership: &Ownership,
    purpose: Purpose,
) -> EntryOutcome {
    let task = desired.task();
    let mut outcome = in_order(desired, after);
    let is_rewritten = text(after, "/metadata/resourceVersion") != text(before, "/metadata/resourceVersion");
    if purpose == Purpose::Repair && is_rewritten {
        let what = describe_drift(before, after, &task.owner.manager);
        outcome.drifted = Some(Drifted::new(desired.object, after, &what, "repaired"));
    }

    let fields = changed_fields(before, after);
    let action = match ownership {
        Ownership::Free | Ownership::Other(_) => Action::Adopted,
        _ if fields.is_empty() => Action::Unchanged,
        _ => Action::Updated,
    };
    outcome.with(Change::new(action, desired.object).with_fields(fields).showing(task, before, after))
}

/// The outcome for an object that is not ours to write.
pub fn observed(desired: &DesiredObject, live: Option<&Value>) -> EntryOutcome {
    EntryOutcome {
        is_ready_for_lack_of_condition: lacks_ready_condition(desired, live),
        ..EntryOutcome::of(states::observed(desired.entry, &desired.modes, live))
    }
}

/// The outcome for an object that is disabled, or only referred to.
pub fn left_alone(desired: &DesiredObject, live: Option<&Value>) -> EntryOutcome {
    let entry = desired.entry;
    let write = desired.modes.write;
    if write == Write::Referred && live.is_none() {
        let state = states::postponed(entry, "it is referred to, and does not exist".into());
        let synthesis = entry.current_scope().to_string();
        return EntryOutcome::of(ResourceState { follow: true, live: None, synthesis, ..state });
    }
    let mut outcome = observed(desired, live);
    outcome.state.deleted = write == Write::Disabled;
    outcome
}

/// The outcome for a Job that its TTL has removed.
pub fn expired(desired: &DesiredObject) -> EntryOutcome {
    let last = desired.record.clone().and_then(|record| record.live).unwrap_or_default();
    let is_checked = desired.modes.auto_health || !desired.source().rules.checks.is_empty();
    let blocks_readiness = last.failed && is_checked;
    let record = Live { mark: desired.manifest.mark.clone(), gone: true, awaited: false, ..last };

    let mut state = states::reconciled(desired.entry, &desired.modes, None, Some(record));
    state.follow = false;
    if blocks_readiness {
        state.ready = None;
        state.waiting = "it failed, and its TTL has removed it; a change to it runs it again".into();
    } else {
        state.ready.get_or_insert_with(|| desired.task().now());
        state.waiting.clear();
    }
    EntryOutcome::of(state)
}

/// The outcome for drift that stays, and is not told of.
pub fn drift_ignored(desired: &DesiredObject, live: Option<&Value>) -> EntryOutcome {
    let applied = desired.applied().cloned().unwrap_or_default();
    let record = match live {
        Some(live) if text(live, "/metadata/uid") == applied.uid => {
            Live { drifted: true, ..fingerprint(desired, live) }
        }
        // Somebody else's object of the same name must not go on record as ours.
        _ => Live { drifted: true, gone: true, ..applied },
    };
    EntryOutcome::of(states::reconciled(desired.entry, &desired.modes, live, Some(record)))
}

/// The outcome for drift that stays, and is reported once. `what` says what happened to the object.
pub fn drift_reported(desired: &DesiredObject, live: Option<&Value>, what: &str) -> EntryOutcome {
    let mut outcome = drift_ignored(desired, live);
    let notice = Drifted::new(desired.object, live.unwrap_or(&Value::Null), what, "left as it is");
    outcome.state.follow = true;
    if outcome.state.ready.is_some() {
        outcome.state.waiting = notice.message.clone();
    }

    let old = &desired.source().stored.state;
    let had_drifted = old.live.as_ref().is_some_and(|was| was.drifted);
    let has_drifted_further = old.ready.is_some() && old.waiting != notice.message;
    if !had_drifted || has_drifted_further {
        outcome.drifted = Some(notice);
    }
    outcome
}

/// Who had changed what, judging by what our write undid.
pub fn describe_drift(before: &Value, after: &Value, manager: &str) -> String {
    let paths = first_few(compare::changed_paths(before, after)).replace("; ", ", ");
    let culprits = fields::losers(marks::managed_fields(before), marks::managed_fields(after), manager);
    // The server keeps no record of who removed a field.
    let by = if culprits.is_empty() { String::new() } else { format!(" by {}", culprits.join(" and ")) };
    if paths.is_empty() { format!("had fields taken over{by}") } else { format!("was changed{by} ({paths})") }
}

/// What is said of an object that is being fought over, while its repair waits.
pub fn repair_delayed(live: Option<&Value>, owner: &Owner) -> Fault {
    let what = match live {
        None => "is missing, and is deleted".into(),
        Some(live) => match fields::others(marks::managed_fields(live), &owner.manager).first() {
            Some(writer) => format!("differs from its manifest, and is changed (last by {writer})"),
            None => "differs from its manifest, and is changed".into(),
        },
    };
    let message = format!("it {what} again and again, so its next repair waits");
    Fault::new(reasons::REPAIR_DELAYED, Severity::Stalled, message)
}

/// Whether the Composition that owns a shared object desires the same content as we do.
pub fn owner_agrees(desired: &DesiredObject, live: &Value) -> bool {
    let theirs = marks::content_of(marks::annotation(live, keys::HASH));
    // The owner's manifest may be sealed where ours is not, or the other way round.
    let hash_keys = [None, Some(&desired.task().hash_key)];
    hash_keys.into_iter().any(|key| Desired::hash(&desired.manifest.content, &desired.modes, key) == theirs)
}

/// Adds what this synthesis knows about a missing namespace to the server's complaint about it. In a dry run the
/// namespace may be missing only because it was not really created, and then there is no fault.
pub fn explain_missing_namespace(desired: &DesiredObject, fault: Fault) -> Result<EntryOutcome, Fault> {
    let Some(missing) = fault.rejection().and_then(|rejection| rejection.missing_namespace()) else {
        return Err(fault);
    };
    let task = desired.task();
    let namespace = identity::namespace(missing);
    let is_promised = task.promised.iter().any(|manifest| identity::subject(manifest, "") == namespace);
    let own_group = desired.source().rules.group.number;
    let namespace_group = desired.entry.inventory.wanting(&namespace).map(|entry| entry.rules.group.number);

    if let Some(later) = namespace_group
        && later > own_group
        && !is_promised
    {
        return Err(Fault::stalled(order::cannot_wait(own_group, missing, later)));
    }
    if task.dry_run && (is_promised || namespace_group.is_some()) {
        return Ok(EntryOutcome::default().with(Change::created(task, desired.object, &desired.manifest.content)));
    }
    Err(fault)
}

fn fingerprint(desired: &DesiredObject, live: &Value) -> Live {
    observe(live, &desired.manifest.mark, &desired.task().owner.manager)
}
