//! Dispatches the syntheses that are owed.
//!
//! A look at a Composition works out the status that it should have: which revision it renders, what its inputs are,
//! and what holds it up. If a synthesis is owed, the rollout and the `throttle` both have to let it go. It is then
//! *dispatched*, by putting it into `status.inFlightSynthesis`. That status is written, or left to the slicer's commit
//! (see `unwritten`). The next look that sees the status publishes the work.

mod deletion;
mod reads;
mod refreshes;
mod rounds;
mod status;
#[cfg(test)]
mod tests;
mod throttle;
mod window;

use std::rc::Rc;

use rondo_api::messages::SynthesizeWork;
use rondo_api::{Composition, Severity, Synthesizer, reasons};
use rondo_objects::identity::{self, Key};
use rondo_objects::words::cause;
use rondo_objects::{meta, selector};
use rondo_reconcile::gate;
use rondo_status::{dependencies, inputs, lifecycle};
use rondo_typed::member;

use self::reads::{ObservedInputs, Reads};
use self::refreshes::Refreshes;
use self::status::write_status;
use self::throttle::Throttles;
use self::window::Activity;
use super::context::Context;
use super::effect::{Work, WorkKind, Write};
use super::queue::{Item, Priority};
use super::rollouts::Rollouts;
use crate::owed::{self, Owed, Surroundings, Trigger};
use crate::rollout::{Membership, NextSynthesis, Policy, Rollout, Source};

/// What [`Syntheses`] remembers about one Composition.
#[derive(Default)]
pub struct SynthesisRecord {
    /// The Synthesizer in whose fleet and throttle the Composition is counted.
    synthesizer: Option<String>,
    /// The UUID of the synthesis that is in the outbox; empty if there is none.
    published: String,
    pub refreshes: Refreshes,
}

/// What becomes of a Composition's next synthesis in this look.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dispatch {
    /// Nothing can be decided: the revision has yet to be made, or a watch has yet to list the inputs.
    Undecided,
    /// No synthesis is dispatched, and the status is brought up to date.
    NotNow,
    /// A changed input or a request waits for the throttle. The inputs are not recorded meanwhile, since that would
    /// cost a write for every Composition and every change.
    Throttled,
    Now(Trigger),
}

impl Dispatch {
    fn trigger(self) -> Option<Trigger> {
        match self {
            Self::Now(trigger) => Some(trigger),
            _ => None,
        }
    }

    fn owes_flooding_change(self) -> bool {
        self == Self::Throttled || self.trigger().is_some_and(Trigger::can_flood)
    }
}

/// What one look has worked out for a Composition.
struct Draft {
    /// The Composition with the status that it should have.
    next: Composition,
    /// The name of its Synthesizer; `None` if it has none or is being deleted.
    synthesizer: Option<String>,
    source: Option<Source>,
    /// For the Composition of an instance: what its revision says that it should be, if that is to be written now.
    conformed: Option<Composition>,
    dispatch: Dispatch,
    membership: Membership,
}

#[derive(Default)]
pub struct Syntheses {
    throttles: Throttles,
}

impl Syntheses {
    pub fn look(
        &mut self,
        cx: &mut Context,
        rollouts: &mut Rollouts,
        key: &Key,
        composition: &Rc<Composition>,
        record: &mut SynthesisRecord,
    ) {
        let mut reads = Reads::default();
        let draft = self.draft(cx, rollouts, key, composition, &mut reads);
        let changed_lookups = reads.changed_lookups(cx, key, composition);
        let unkept = std::mem::take(&mut reads.unkept);
        reads.subscribe(cx, key);

        if record.synthesizer != draft.synthesizer {
            self.leave_synthesizer(cx, rollouts, key, record);
            record.synthesizer.clone_from(&draft.synthesizer);
        }
        if let Some(name) = &draft.synthesizer {
            rollouts.record(cx, name, key, draft.membership.clone());
            self.throttles.add_synthesizer(name);
            for version in unkept {
                rollouts.keep(cx, name, version);
            }
        }

        let refresher = if draft.allows_refresh(composition) { draft.synthesizer.as_deref() } else { None };
        let refresh = record.refreshes.look(cx, &mut self.throttles, key, composition, changed_lookups, refresher);
        if let Some(uuid) = refresh {
            record.published = uuid;
        }

        if let Some(name) = &draft.synthesizer {
            let mut activity = Activity::of(composition);
            activity.is_running |= record.refreshes.is_running();
            activity.owes_flooding_change = draft.dispatch.owes_flooding_change();
            self.throttles.record(&mut cx.queue, name, key, activity);
        }

        record.publish_in_flight(cx, key, composition);
        let is_decided = draft.dispatch != Dispatch::Undecided;
        draft.write(cx, key, composition);
        if is_decided {
            cx.outbox.forget_inherited(key, WorkKind::Synthesis);
        }
    }

    /// Takes a Composition out of the fleet and the throttle of the Synthesizer that it had.
    pub fn leave_synthesizer(
        &mut self,
        cx: &mut Context,
        rollouts: &mut Rollouts,
        key: &Key,
        record: &mut SynthesisRecord,
    ) {
        if let Some(name) = record.synthesizer.take() {
            self.throttles.record(&mut cx.queue, &name, key, Activity::default());
            rollouts.record(cx, &name, key, Membership::Left);
        }
    }

    /// Queues the Compositions of a Synthesizer that its throttle now lets go.
    pub fn admit_waiting(&mut self, cx: &mut Context, synthesizer: &str) {
        self.throttles.admit_waiting(&mut cx.queue, synthesizer);
    }

    pub fn forget_synthesizer(&mut self, name: &str) {
        self.throttles.forget_synthesizer(name);
    }

    fn draft(
        &mut self,
        cx: &mut Context,
        rollouts: &Rollouts,
        key: &Key,
        composition: &Composition,
        reads: &mut Reads,
    ) -> Draft {
        let is_deleting = meta::deleting(&composition.metadata);
        // Nothing is dispatched before the Composition has its finalizer.
        let is_active = !is_deleting && meta::finalized(&composition.metadata);
        let mut draft = Draft::unchanged(composition);

        let synthesizer = match selector::pick_synthesizer(&composition.spec.synthesizer, &cx.cache.synthesizers) {
            Ok(synthesizer) => synthesizer.clone(),
            Err(why) => {
                if is_active {
                    let hold = cause(reasons::MISSING_SYNTHESIZER, Severity::Waiting, why.to_string());
                    draft.next.status.hold = Some(hold);
                }
                return draft;
            }
        };
        if !is_deleting {
            draft.synthesizer = Some(Key::of(&synthesizer.metadata).name);
            draft.source = rollouts.source(cx, &mut draft.next, &synthesizer);
        }
        draft.next.status.approvals = gate::from_synthesizer(&draft.next, &synthesizer);
        if is_deleting {
            return draft;
        }

        if is_active {
            draft.dispatch = Dispatch::Undecided;
            draft.membership = Membership::Unknown;
        }
        let Some(source) = &draft.source else {
            // The watches of the inputs are likely to be needed again once the revision is known.
            reads.keep_earlier();
            return draft;
        };

        // The Composition of an instance is evaluated as its revision would have it.
        let conformed = conformed(composition, source);
        if let Some(conformed) = &conformed {
            draft.next.spec.clone_from(&conformed.spec);
        }
        // A source that is missing has the refs of the live Synthesizer, which no rollout has brought.
        let history = cx.cache.history(&Key::of(&synthesizer.metadata).name);
        let rollout = if source.missing.is_some() { None } else { Rollout::of(&synthesizer, history) };
        let inputs = reads.inputs(cx, key, &draft.next, &source.synthesizer, rollout);

        let policy = Policy::of(&synthesizer);
        if is_active && let Some(inputs) = inputs {
            let owed = assess(cx, &mut draft.next, source, inputs);
            draft.membership = policy.membership(&synthesizer, &draft.next, source, next_synthesis(owed));
            draft.dispatch = self.admit(cx, rollouts, &draft.next, &synthesizer, source, owed);
        }
        if let Dispatch::Now(trigger) = draft.dispatch {
            let uuid = cx.ids.new_uuid_ending_in(&lifecycle::uuid_suffix(composition));
            owed::dispatch(&mut draft.next, source, trigger, &uuid, cx.now.time);
        }
        if draft.dispatch.trigger().is_some() || !policy.is_ahead_of_turn(source) {
            draft.conformed = conformed;
        }
        draft
    }

    /// Asks the rollout and the throttle whether the synthesis that is owed may be dispatched now.
    fn admit(
        &mut self,
        cx: &mut Context,
        rollouts: &Rollouts,
        composition: &Composition,
        synthesizer: &Synthesizer,
        source: &Source,
        owed: Owed,
    ) -> Dispatch {
        let key = Key::of(&composition.metadata);
        let name = Key::of(&synthesizer.metadata).name;
        let trigger = match owed {
            Owed::Now(trigger) => trigger,
            Owed::InTurn(trigger) if rollouts.admits(&name, synthesizer, &key, source) => trigger,
            Owed::InTurn(_) | Owed::Nothing => return Dispatch::NotNow,
            Owed::RetryAt(time) => {
                cx.queue.add_after(cx.now.until(time), Item::Composition(key));
                return Dispatch::NotNow;
            }
        };

        if self.throttles.admits(&mut cx.queue, &name, &key, composition, trigger) {
            Dispatch::Now(trigger)
        } else if trigger.can_flood() {
            Dispatch::Throttled
        } else {
            Dispatch::NotNow
        }
    }
}

fn next_synthesis(owed: Owed) -> NextSynthesis {
    match owed {
        Owed::Now(_) => NextSynthesis::Due,
        Owed::InTurn(_) => NextSynthesis::AwaitsTurn,
        Owed::RetryAt(_) | Owed::Nothing => NextSynthesis::NotDue,
    }
}

/// The Composition of an instance as its revision would have it, if that differs.
fn conformed(composition: &Composition, source: &Source) -> Option<Composition> {
    if member::crd_of(composition).is_none() || source.missing.is_some() {
        return None;
    }
    let mut conformed = composition.clone();
    member::conform(&mut conformed, &source.synthesizer);
    (conformed != *composition).then_some(conformed)
}

/// Records the inputs, the dependencies and the hold in `next`, and returns what is owed.
fn assess(cx: &Context, next: &mut Composition, source: &Source, observed: ObservedInputs) -> Owed {
    let find = |key: &Key| cx.cache.composition(key);
    next.status.dependency_status = dependencies::blocking_synthesis(next, find);
    let blocked = next.status.dependency_status.as_ref().map(|status| {
        let cycle = dependencies::cycle(next, &find);
        let severity = if cycle.is_some() { Severity::Stalled } else { Severity::Waiting };
        cause(&status.reason, severity, dependencies::explain(status, cycle.as_deref()))
    });

    let ObservedInputs { found, missing, rewound } = observed;
    let around = Surroundings { source, inputs: &found, missing, rewound, blocked };
    let (owed, hold) = owed::decide(next, around, cx.now.time);
    next.status.hold = hold;
    if !inputs::same(&next.status.input_revisions, &found) {
        next.status.input_revisions = found;
    }
    owed
}

impl Draft {
    fn unchanged(composition: &Composition) -> Self {
        Self {
            next: composition.clone(),
            synthesizer: None,
            source: None,
            conformed: None,
            dispatch: Dispatch::NotNow,
            membership: Membership::Settled,
        }
    }

    fn allows_refresh(&self, composition: &Composition) -> bool {
        let Some(source) = &self.source else { return false };
        self.dispatch == Dispatch::NotNow && refreshes::is_possible(composition, &self.next, source)
    }

    /// Whether a dispatch must not wait for the commit to store it.
    fn has_to_be_written(&self, cx: &Context, key: &Key, read: &Composition, trigger: Trigger) -> bool {
        // Only a write keeps an earlier synthesis from committing. An earlier watcher may have left one unwritten.
        let replaces_another =
            read.status.in_flight_synthesis.is_some() || cx.outbox.is_inherited(key, WorkKind::Synthesis);
        // A rollout counts its batches by the stored statuses, and so does the next watcher.
        let takes_a_turn = |source: &Source| {
            let has_batches = source.pinned || !cx.settings.pace.cooldown.is_zero();
            has_batches && (trigger.is_deferred() || source.outdated || source.has_other_snapshots)
        };
        // Nobody should be called to a stall that has ended.
        let ends_a_stall = read.status.hold.as_ref().is_some_and(|hold| hold.severity == Severity::Stalled);
        replaces_another
            || ends_a_stall
            || (trigger != Trigger::Initial && self.source.as_ref().is_some_and(takes_a_turn))
    }

    /// Asks for the one write that the Composition needs next, if it needs any.
    fn write(mut self, cx: &mut Context, key: &Key, read: &Rc<Composition>) {
        let has_finalizer = meta::finalized(&read.metadata);
        if meta::deleting(&read.metadata) {
            if has_finalizer {
                deletion::look(cx, key, read, self.next);
            }
            return;
        }
        if !has_finalizer {
            let add = Write::AddFinalizer(read.metadata.clone().into());
            status::write_or_show_refusal(cx, read, Priority::PREREQUISITE, add);
            return;
        }

        match (self.dispatch, self.conformed.take()) {
            (Dispatch::Undecided, _) => {}
            // The spec is conformed before the dispatch, so that the synthesis sees the conformed spec.
            (_, Some(conformed)) => status::write_conformed(cx, read, conformed, self.next),
            (Dispatch::Throttled, None) => {
                self.next.status.input_revisions.clone_from(&read.status.input_revisions);
                write_status(cx, read, self.next, None);
            }
            (Dispatch::Now(trigger), None) if !self.has_to_be_written(cx, key, read, trigger) => {
                status::pass_status_on(cx, read, self.next, Some(trigger));
            }
            (dispatch, None) => write_status(cx, read, self.next, dispatch.trigger()),
        }
    }
}

impl SynthesisRecord {
    /// Keeps the running synthesis in the outbox, and nothing else but a refresh.
    fn publish_in_flight(&mut self, cx: &mut Context, key: &Key, composition: &Composition) {
        let Some(running) = lifecycle::running(composition) else {
            if !self.refreshes.is_running() {
                self.published.clear();
                cx.outbox.settle(key, WorkKind::Synthesis);
            }
            return;
        };
        if self.published != running.uuid {
            self.published = running.uuid.clone();
            cx.publish_unless_inherited(Work::Synthesize(SynthesizeWork {
                job: identity::job(composition, &running.uuid),
                synthesizer: self.synthesizer.clone().unwrap_or_default(),
                ..Default::default()
            }));
        }
    }
}
