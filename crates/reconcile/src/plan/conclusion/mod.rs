//! What the Composition's status says when a reconcile has ended, and whether there will be a retry.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rondo_api::{
    Cause, Composition, Decision, HeldDeletion, Progress, ResourceSlice, Severity, Synthesis, Time, reasons,
};
use rondo_objects::identity::{self, Key, describe};
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few};
use rondo_status::dependencies;
use rondo_status::health::{Finding, record_health};
use rondo_status::outcome::{ReconciledObject, Tally, is_retried};
use rondo_typed::member;

use super::report::Report;

/// Whether a reconcile that began from `began` may go on now that the Composition is `now`.
pub fn still_applies(began: &Composition, now: &Composition) -> bool {
    // A deletion may have been cleared by an unwritten status, which counts until the Composition changes.
    let is_unchanged = began.metadata.resource_version == now.metadata.resource_version;
    began.metadata.uid == now.metadata.uid
        && identity::current_uuid(began) == identity::current_uuid(now)
        && began.spec.service_account_name == now.spec.service_account_name
        && (is_unchanged || dependencies::applicable(now))
        && meta::context(began) == meta::context(now)
}

/// How a Composition stands after a reconcile, or after an attempt at one.
pub struct Conclusion {
    /// Whether the reconcile is to be repeated, and how soon.
    pub retry: Option<Severity>,
    /// The tally of all objects, but with a cause that tells only of this part.
    tally: Tally,
    owner_references: bool,
    /// The id of the part that was reconciled; empty for the whole.
    part: String,
    /// Whether this part has nothing left, so that a deletion need not wait for it.
    is_part_done: bool,
    other_parts: OtherParts,
    /// The deletions of this part that wait for a person; `None` if the reconcile never came to the objects.
    held: Option<Vec<HeldDeletion>>,
    /// The check that a rollout has asked for, and its answer.
    health: Option<(String, Finding)>,
}

/// What the entries tell of the other parts of a Composition.
enum OtherParts {
    /// The entries were not looked at, or an orphaned object is left, which any part may be busy with.
    Unknown,
    /// Some objects have no part yet, which this cause says.
    Incomplete(Cause),
    /// These parts have all the other objects.
    Known(Vec<String>),
}

impl Conclusion {
    /// The conclusion if this part could not be reconciled. `check` is the health check that was asked for, if any.
    pub fn blocked(cause: Cause, part: &str, check: &str) -> Self {
        let mut health = None;
        if !check.is_empty() {
            health = Some((check.into(), Finding { trouble: cause.message.clone(), ..Finding::default() }));
        }
        Self {
            retry: is_retried(&cause).then_some(cause.severity),
            tally: Tally::blocked(cause),
            owner_references: false,
            part: part.into(),
            is_part_done: false,
            other_parts: OtherParts::Unknown,
            held: None,
            health,
        }
    }

    /// The conclusion from a report.
    pub fn of(report: &Report, composition: &Composition, slices: &[ResourceSlice], now: Timestamp) -> Self {
        let mut tally = tally_of(report, |_| true, now);
        if !report.foreign.is_empty() {
            tally.cause = tally_of(report, |index| report.is_own(index), now).cause;
        }
        tally.cause = cause_with_held_deletions(report, tally.cause, composition);

        let is_part_done;
        if meta::deleting(&composition.metadata) {
            tally.ready = None;
            tally.reconciled = false;
            is_part_done = !report.superseded && report.own_entries().all(|(_, entry)| entry.stored.state.deleted);
        } else {
            if tally.ready.is_some() {
                tally.ready = tally.ready.max(earliest_ready(composition, slices));
            }
            is_part_done = report.foreign.len() == report.entries.len();
        }

        Self {
            retry: retry(report, tally.cause.as_ref(), composition),
            tally,
            owner_references: report.owner_references,
            part: report.part.clone(),
            is_part_done,
            other_parts: other_parts(report),
            held: Some(report.held.clone()),
            health: report.health.clone(),
        }
    }

    /// Whether the reconcile came to the objects, so that the target is known to be the right one.
    pub fn has_reached_target(&self) -> bool {
        self.held.is_some()
    }

    /// Whether the conclusion says no more than that every object is ready.
    pub fn is_only_ready(&self) -> bool {
        self.tally.ready.is_some()
            && self.tally.cause.is_none()
            && self.tally.outage.is_empty()
            && self.health.is_none()
    }

    /// Writes the conclusion into `next`. Returns false if that has moved on since the reconcile began from `before`.
    pub fn record(&self, before: &Composition, next: &mut Composition, now: Timestamp) -> bool {
        // Another applier may have recorded a later reconcile meanwhile.
        if !still_applies(before, next) || next.status.current_synthesis != before.status.current_synthesis {
            return false;
        }
        let status = &mut next.status;
        // A deletion is reconciled only once it is cleared, which the watcher may have left unwritten.
        if meta::deleting(&next.metadata) {
            status.dependency_status = Some(dependencies::cleared_for_deletion());
        }
        let syntheses = status.current_synthesis.iter().chain(&status.previous_synthesis);
        let had_owner_references = syntheses.flat_map(|one| &one.progress).any(|progress| progress.owner_references);
        let Some(current) = &mut status.current_synthesis else { return false };

        let mut tally = self.tally.clone();
        let mut parts = BTreeMap::new();
        if !self.part.is_empty() {
            parts = self.merge_parts(before, current, &mut status.target.parts, &mut tally);
        }
        let owner_references = self.owner_references || had_owner_references;
        tally.record(
            current,
            Progress { context: meta::context(before), owner_references, parts, ..Progress::default() },
            now,
        );

        if let Some(held) = &self.held {
            let all = &mut status.held_deletions;
            all.retain(|one| one.part != self.part && status.target.parts.contains_key(&one.part));
            all.extend(held.iter().cloned());
            all.sort_by(|a, b| a.part.cmp(&b.part));
        }
        if let Some((check, finding)) = &self.health {
            record_health(next, check, &self.part, finding, now);
        }
        true
    }

    /// Makes `tally` speak for all parts, and drops the `targets` of parts that are no longer in use. Returns the cause
    /// of each part that has one.
    fn merge_parts(
        &self,
        before: &Composition,
        current: &mut Synthesis,
        targets: &mut BTreeMap<String, String>,
        tally: &mut Tally,
    ) -> BTreeMap<String, Cause> {
        let deleting = meta::deleting(&before.metadata);
        let is_in_use = |part: &String| match &self.other_parts {
            _ if *part == self.part => !self.is_part_done,
            // With slices lost, a deletion cannot tell from the entries which parts there are.
            OtherParts::Known(parts) if !deleting => parts.contains(part),
            _ => true,
        };
        targets.retain(|part, _| is_in_use(part));

        let mut causes = current.progress.take().unwrap_or_default().parts;
        causes.retain(|part, _| *part != self.part && is_in_use(part));
        if let Some(cause) = tally.cause.take() {
            causes.insert(self.part.clone(), cause);
        }

        // The states of a part that cannot reach its cluster still say that all is well.
        if causes.values().any(|cause| cause.severity != Severity::Waiting) {
            tally.ready = None;
        }
        if tally.ready.is_none() {
            tally.cause = if let Some(worst) = causes.values().max_by_key(|cause| cause.severity) {
                Some(worst.clone())
            } else if let OtherParts::Incomplete(cause) = &self.other_parts {
                Some(cause.clone())
            } else if deleting && self.is_part_done {
                targets.keys().next().map(|part| waiting_for_part(part))
            } else {
                None
            };
        }
        causes
    }
}

fn waiting_for_part(part: &str) -> Cause {
    let message = format!(
        "waiting for the process of status.target.parts.{part}; remove that field if its --resource-filter is no \
         longer in use"
    );
    cause(reasons::WAITING_FOR_OBJECTS, Severity::Waiting, message)
}

fn tally_of(report: &Report, includes: impl Fn(usize) -> bool, now: Timestamp) -> Tally {
    let mut counted = Vec::new();
    for (index, entry) in report.entries.iter().enumerate() {
        // A held prune does not keep the synthesis from being ready, or it would hold up dependents and rollouts.
        let is_held_prune = entry.stored.deleted && report.undecided.contains(&index);
        if includes(index) && !is_held_prune {
            let fault = report.faults[index].as_ref();
            counted.push(ReconciledObject { object: &entry.stored.object, state: &entry.stored.state, fault });
        }
    }
    Tally::of_objects(&counted, now)
}

/// The objects of a reused slice were ready before this synthesis existed, which cannot be ready before it was made.
fn earliest_ready(composition: &Composition, slices: &[ResourceSlice]) -> Option<Time> {
    let current = composition.status.current_synthesis.as_ref()?;
    let is_reused = |slice: &ResourceSlice| slice.spec.synthesis_uuid != current.uuid && slice.spec.format > 0;
    if slices.iter().any(is_reused) { current.synthesized.clone() } else { None }
}

fn retry(report: &Report, shown: Option<&Cause>, composition: &Composition) -> Option<Severity> {
    if report.can_continue {
        return Some(Severity::Retrying);
    }
    // The mildest fault sets the pace, and a deletion never waits long.
    let retried = report.faults.iter().flatten().filter(|fault| is_retried(fault));
    if let Some(mildest) = retried.map(|fault| fault.severity).min() {
        return Some(if meta::deleting(&composition.metadata) { Severity::Retrying } else { mildest });
    }
    // No slice remembers an orphaned object, so nothing would report that it has gone.
    let mut orphans = report.entries.iter().map(|entry| &entry.stored).filter(|stored| stored.places.is_empty());
    if orphans.any(|orphan| orphan.state.follow && orphan.state.reconciled) {
        return Some(Severity::Retrying);
    }
    // The status may show the earlier error of an object that this reconcile did not reach. The watcher retries for
    // that too, and would start its backoff anew each time if the receipt told of a success.
    shown.filter(|cause| is_retried(cause)).map(|cause| cause.severity)
}

fn other_parts(report: &Report) -> OtherParts {
    let mut parts = Vec::new();
    let mut unclaimed = Vec::new();
    for (_, entry) in report.entries.iter().enumerate().filter(|(index, _)| !report.is_own(*index)) {
        let part = &entry.stored.state.part;
        if part.is_empty() || *part == report.part {
            unclaimed.push(describe(&entry.stored.object));
        } else {
            parts.push(part.clone());
        }
    }
    if unclaimed.is_empty() {
        let has_orphan =
            report.entries.iter().any(|entry| entry.stored.places.is_empty() && !entry.stored.state.deleted);
        return if has_orphan { OtherParts::Unknown } else { OtherParts::Known(parts) };
    }
    let message = format!("{}: waiting for a process whose --resource-filter selects it", first_few(unclaimed));
    OtherParts::Incomplete(cause(reasons::WAITING_FOR_OBJECTS, Severity::Waiting, message))
}

/// The cause for the status, given that of the objects that count. A held deletion shows unless something fails.
fn cause_with_held_deletions(report: &Report, counted: Option<Cause>, composition: &Composition) -> Option<Cause> {
    let has_failure = counted.as_ref().is_some_and(|cause| cause.severity > Severity::Waiting);
    let mut shown = if report.undecided.is_empty() || has_failure { counted? } else { undecided_cause(report) };
    if shown.reason == reasons::DELETION_HELD && !report.held.is_empty() {
        shown.message = format!("{}; {}", shown.message, how_to_decide(composition, &report.held));
    }
    Some(shown)
}

fn undecided_cause(report: &Report) -> Cause {
    let undecided = report.entries.iter().enumerate().filter(|(index, _)| report.undecided.contains(index));
    let sentences = undecided
        .map(|(_, entry)| format!("{}: {}", describe(&entry.stored.object), entry.stored.state.reconciliation_error));
    cause(reasons::DELETION_HELD, Severity::Stalled, first_few(sentences.collect()))
}

fn how_to_decide(composition: &Composition, held: &[HeldDeletion]) -> String {
    let key = Key::of(&composition.metadata);
    let name = match member::object(composition) {
        Some(instance) => format!("{}/{}", instance.kind.kind.to_lowercase(), instance.name),
        None => key.name,
    };
    let command = format!("rondo approve -n {} {name}", key.namespace);
    let allows = |decision| held.iter().any(|one| one.only.is_none_or(|only| only == decision));
    if !allows(Decision::Delete) {
        format!("run `{command} --keep` to release it")
    } else if allows(Decision::Keep) {
        format!("run `{command}` to delete, or add --keep to release")
    } else {
        format!("run `{command}` to allow it")
    }
}

#[cfg(test)]
mod tests;
