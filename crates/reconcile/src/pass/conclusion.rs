//! What is written down when a pass has ended: the slices' states, and the Composition's status.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use rondo_api::{
    Cause, Composition, Decision, HeldDeletion, Progress, ResourceSlice, ResourceState, Severity, reasons,
};
use rondo_objects::identity::{self, describe};
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few, shorten};
use rondo_slices::entry;
use rondo_slices::mask::Mask;
use rondo_status::dependencies;
use rondo_status::health::{Finding, record_health};
use rondo_status::outcome::{Tally, is_retried, same_state};
use rondo_typed::member;

use super::Report;

/// With so much for each entry, the states of a full slice fit beside its manifests.
const STATE_TEXT: usize = 400;
const MESSAGE: usize = 1000;

/// Whether a pass that began from `began` may go on now that the Composition is `now`.
pub fn still_applies(began: &Composition, now: &Composition) -> bool {
    began.metadata.uid == now.metadata.uid
        && identity::current_uuid(began) == identity::current_uuid(now)
        && began.spec.service_account_name == now.spec.service_account_name
        && dependencies::applicable(now)
        && meta::context(began) == meta::context(now)
}

impl Report {
    /// Hides secret values in everything that a report says, and bounds it.
    pub fn mask(&mut self) {
        let entries = &self.entries;
        let mask = LazyCell::new(|| {
            let mut mask = Mask::default();
            entry::learn_secrets(&mut mask, entries);
            mask
        });
        // Building the mask is wasted on a pass that has nothing to say.
        let hide = |text: &str| if text.is_empty() { String::new() } else { shorten(&mask.hide(text), MESSAGE) };
        let states: Vec<_> = entries
            .iter()
            .map(|entry| [&entry.stored.state.reconciliation_error, &entry.stored.state.waiting].map(|text| hide(text)))
            .collect();
        self.faults.iter_mut().flatten().for_each(|fault| fault.message = hide(&fault.message));
        self.drifted.iter_mut().for_each(|drifted| drifted.message = hide(&drifted.message));
        for (entry, [error, waiting]) in self.entries.iter_mut().zip(states) {
            (entry.stored.state.reconciliation_error, entry.stored.state.waiting) = (error, waiting);
        }
    }

    /// Whether nothing is left of a Composition that is being deleted, and no other part has yet to look.
    pub fn ends(&self, composition: &Composition) -> bool {
        let parts = &composition.status.target.parts;
        meta::deleting(&composition.metadata) && self.are_gone(|_| true) && parts.keys().all(|part| *part == self.part)
    }

    fn are_gone(&self, includes: impl Fn(usize) -> bool) -> bool {
        !self.superseded
            && self.entries.iter().enumerate().all(|(index, entry)| entry.stored.state.deleted || !includes(index))
    }

    /// For each slice, its new states if any has changed.
    pub fn states(&self, slices: &[ResourceSlice]) -> Vec<Option<Vec<ResourceState>>> {
        let mut next = Vec::from_iter(slices.iter().map(|slice| (false, slice.status.resources.clone())));
        for (slice, index) in self.entries.iter().rev().flat_map(|entry| &entry.stored.places) {
            let states = &mut next[*slice].1;
            states.resize(states.len().max(index + 1), ResourceState::default());
        }
        let drifted = HashSet::<_>::from_iter(self.drifted.iter().map(|one| &one.uid));
        for (_, entry) in self.entries.iter().enumerate().filter(|(index, _)| self.is_own(*index)) {
            let (Some((slice, index)), state) = (entry.stored.places.first(), &entry.stored.state) else { continue };
            let state = ResourceState {
                reconciliation_error: shorten(&state.reconciliation_error, STATE_TEXT),
                waiting: shorten(&state.waiting, STATE_TEXT / 2),
                part: self.part.clone(),
                ..state.clone()
            };
            let (changed, states) = &mut next[*slice];
            // The watcher would take an unrecorded repair for news, and the pass for that would repair without a pause.
            let repaired = state.follow && state.live.as_ref().is_some_and(|live| drifted.contains(&live.uid));
            *changed |= if repaired { states[*index] != state } else { !same_state(&states[*index], &state) };
            states[*index] = state;
        }
        next.into_iter().map(|(changed, states)| changed.then_some(states)).collect()
    }

    fn tally(&self, includes: impl Fn(usize) -> bool, now: Timestamp) -> Tally {
        // A held prune does not keep the synthesis from being ready, or it would hold up dependents and batches.
        let is_held_prune = |index: usize| self.undecided.contains(&index) && self.entries[index].stored.deleted;
        let counted = (0..self.entries.len()).filter(|index| includes(*index) && !is_held_prune(*index));
        let standing = |index: usize| {
            let stored = &self.entries[index].stored;
            (&stored.object, &stored.state, self.faults[index].as_ref())
        };
        Tally::of(&Vec::from_iter(counted.map(standing)), now)
    }

    /// The cause for the status, given that of the objects that count. A held deletion shows unless something fails.
    fn cause_with_held(&self, counted: Option<Cause>, composition: &Composition) -> Option<Cause> {
        let is_failure = |cause: &Cause| cause.severity > Severity::Waiting;
        let mut shown = match counted {
            counted if self.undecided.is_empty() || counted.as_ref().is_some_and(is_failure) => counted?,
            _ => {
                let sentences = (0..self.entries.len()).filter(|index| self.undecided.contains(index)).map(|index| {
                    let stored = &self.entries[index].stored;
                    format!("{}: {}", describe(&stored.object), stored.state.reconciliation_error)
                });
                cause(reasons::DELETION_HELD, Severity::Stalled, first_few(sentences.collect()))
            }
        };
        if shown.reason == reasons::DELETION_HELD && !self.held.is_empty() {
            shown.message = format!("{}; {}", shown.message, how_to_decide(composition, &self.held));
        }
        Some(shown)
    }
}

fn how_to_decide(composition: &Composition, held: &[HeldDeletion]) -> String {
    let key = identity::Key::of(&composition.metadata);
    let instance = member::object(composition).map(|one| format!("{}/{}", one.kind.kind.to_lowercase(), one.name));
    let command = format!("rondo approve -n {} {}", key.namespace, instance.unwrap_or(key.name));
    let allows = |decision| held.iter().any(|one| one.only.is_none_or(|only| only == decision));
    match (allows(Decision::Delete), allows(Decision::Keep)) {
        (true, true) => format!("run `{command}` to delete, or add --keep to release"),
        (true, false) => format!("run `{command}` to allow it"),
        (false, _) => format!("run `{command} --keep` to release it"),
    }
}

/// How a Composition stands after a pass, or after an attempt at one.
pub struct Conclusion {
    /// Whether the pass is to be repeated, and how soon.
    pub retry: Option<Severity>,
    /// Of all objects, but with a cause that tells only of this part.
    tally: Tally,
    owner_references: bool,
    part: String,
    /// The other parts that have objects; `None` if any might.
    others: Option<Vec<String>>,
    /// Whether this part has nothing left, so that a deletion need not wait for it.
    done: bool,
    /// What is said of the objects that no part has taken up.
    unclaimed: Option<Cause>,
    /// The deletions of this part that wait for a person; `None` if no pass has looked.
    held: Option<Vec<HeldDeletion>>,
    /// The check that a rollout has asked for, and its answer.
    health: Option<(String, Finding)>,
}

impl Conclusion {
    /// No pass could be made for this part.
    pub fn blocked(cause: Cause, part: &str, check: &str) -> Self {
        let retry = is_retried(&cause).then_some(cause.severity);
        Self {
            health: (!check.is_empty())
                .then(|| (check.into(), Finding { trouble: cause.message.clone(), ..Finding::default() })),
            retry,
            tally: Tally::blocked(cause),
            owner_references: false,
            part: part.into(),
            others: None,
            done: false,
            unclaimed: None,
            held: None,
        }
    }

    /// A pass was made.
    pub fn of(report: &Report, composition: &Composition, slices: &[ResourceSlice], now: Timestamp) -> Self {
        let (mut tally, deleting) = (report.tally(|_| true, now), meta::deleting(&composition.metadata));
        if !report.foreign.is_empty() {
            tally.cause = report.tally(|index| report.is_own(index), now).cause;
        }
        tally.cause = report.cause_with_held(tally.cause, composition);
        // Objects of a kept slice were ready before this synthesis existed; it cannot be ready before that.
        let kept = |uuid: &str| slices.iter().any(|slice| slice.spec.synthesis_uuid != uuid && slice.spec.format > 0);
        let current = composition.status.current_synthesis.as_ref().filter(|current| kept(&current.uuid));
        let earliest = current.and_then(|current| current.synthesized.clone());
        tally.ready = tally.ready.map(|ready| earliest.into_iter().fold(ready, Ord::max)).filter(|_| !deleting);
        tally.reconciled &= !deleting;

        // The mildest fault sets the pace, and a deletion never waits long.
        let faults = report.faults.iter().flatten().filter(|fault| is_retried(fault));
        let retry = faults.map(|fault| if deleting { Severity::Retrying } else { fault.severity }).min();
        let retry = report.again.then_some(Severity::Retrying).or(retry);
        // No state remembers a stray, so nothing would report that it has gone.
        let mut strays = report.entries.iter().map(|entry| &entry.stored).filter(|stored| stored.places.is_empty());
        let retry =
            retry.or(strays.any(|stray| stray.state.follow && stray.state.reconciled).then_some(Severity::Retrying));

        let foreign = report
            .entries
            .iter()
            .enumerate()
            .filter(|(index, _)| !report.is_own(*index))
            .map(|(_, entry)| &entry.stored);
        let (unclaimed, claimed): (Vec<_>, Vec<_>) =
            foreign.partition(|stored| ["", &report.part].contains(&stored.state.part.as_str()));
        let names = first_few(unclaimed.iter().map(|stored| describe(&stored.object)).collect());
        let waits = format!("{names}: waiting for a process whose --resource-filter selects it");
        Self {
            retry,
            tally,
            held: Some(report.held.clone()),
            health: report.health.clone(),
            owner_references: report.owner_references,
            part: report.part.clone(),
            others: unclaimed.is_empty().then(|| claimed.iter().map(|stored| stored.state.part.clone()).collect()),
            done: if deleting {
                report.are_gone(|index| report.is_own(index))
            } else {
                report.foreign.len() == report.entries.len()
            },
            unclaimed: (!unclaimed.is_empty()).then(|| cause(reasons::WAITING_FOR_OBJECTS, Severity::Waiting, waits)),
        }
    }

    /// Whether a pass was made, so that the target is known to be the right one.
    pub fn follows_a_pass(&self) -> bool {
        self.held.is_some()
    }

    /// Whether it says no more than that every object is ready.
    pub fn is_only_ready(&self) -> bool {
        self.tally.ready.is_some() && self.tally.cause.is_none() && self.health.is_none()
    }

    /// Writes it into `next`, unless that has moved on since the pass began from `before`.
    pub fn record(&self, before: &Composition, next: &mut Composition, now: Timestamp) -> bool {
        // Another applier may have recorded a later pass meanwhile.
        let applies = still_applies(before, next) && next.status.current_synthesis == before.status.current_synthesis;
        let (deleting, status) = (meta::deleting(&before.metadata), &mut next.status);
        let mut earlier =
            status.current_synthesis.iter().chain(&status.previous_synthesis).flat_map(|one| &one.progress);
        let owner_references = self.owner_references || earlier.any(|progress| progress.owner_references);
        let Some(current) = status.current_synthesis.as_mut().filter(|_| applies) else { return false };
        let (mut tally, mut parts) = (self.tally.clone(), BTreeMap::new());
        if !self.part.is_empty() {
            // With slices lost, a deletion cannot tell from the entries which parts there are.
            let in_use = |part: &String| match &self.others {
                _ if *part == self.part => !self.done,
                others => deleting || others.as_ref().is_none_or(|others| others.contains(part)),
            };
            status.target.parts.retain(|part, _| in_use(part));
            parts = current.progress.take().unwrap_or_default().parts;
            parts.retain(|part, _| *part != self.part && in_use(part));
            parts.extend(tally.cause.map(|cause| (self.part.clone(), cause)));
            // The states of a part that cannot reach its cluster still say that all is well.
            tally.ready = tally.ready.filter(|_| parts.values().all(|cause| cause.severity == Severity::Waiting));
            let worst = parts.values().max_by_key(|cause| cause.severity).or(self.unclaimed.as_ref()).cloned();
            let awaited = status.target.parts.keys().find(|_| deleting && self.done).map(|part| {
                let message = format!("waiting for the process of status.target.parts.{part}; remove that field if its --resource-filter is no longer in use");
                cause(reasons::WAITING_FOR_OBJECTS, Severity::Waiting, message)
            });
            tally.cause = worst.or(awaited).filter(|_| tally.ready.is_none());
        }
        tally.record(current, Progress { context: meta::context(before), owner_references, cause: None, parts }, now);
        if let Some(held) = &self.held {
            let all = &mut status.held_deletions;
            all.retain(|one| one.part != self.part && status.target.parts.contains_key(&one.part));
            all.extend(held.iter().cloned());
            all.sort_by(|a, b| a.part.cmp(&b.part));
        }
        self.health.iter().for_each(|(check, found)| record_health(next, check, &self.part, found, now));
        true
    }
}
