//! Dispatches the syntheses that are owed, and starts deletions.

use std::rc::Rc;

use rondo_api::messages::SynthesizeWork;
use rondo_api::{Composition, Severity, Synthesizer, keys, reasons};
use rondo_objects::identity::{self, Key};
use rondo_objects::words::cause;
use rondo_objects::{meta, selector};
use rondo_reconcile::gate;
use rondo_status::summary::{left_ready_by_eno, summarize};
use rondo_status::{dependencies, inputs, lifecycle, refresh};
use rondo_typed::member;

use super::inputs::Inputs;
use super::outbox::Kind;
use super::queue::{Item, Priority};
use super::watches::{Interests, Purpose};
use super::{Track, Watcher, Work, Write};
use crate::batches::{Standing, rank};
use crate::dispatch::dispatch;
use crate::owed::{self, Owed, Surroundings, Trigger};
use crate::rollout::Source;

/// What comes of a look at a Composition that is not being deleted.
enum Verdict {
    /// Its revision has yet to be made, or a watch to list its inputs.
    Unknown,
    /// Its status is brought up to date.
    Wait(Standing),
    /// A synthesis is dispatched.
    Dispatch(Trigger, Standing),
    /// A change of an input, or a request, waits for its turn. Recording each would cost a write for every member and change.
    Coalesce(Standing),
}

/// An instance's Composition with what its revision says, if it lacks any of that.
fn conformed(composition: &Composition, source: &Source) -> Option<Composition> {
    let mut conformed =
        member::crd_of(composition).filter(|_| source.missing.is_none()).map(|_| composition.clone())?;
    member::conform(&mut conformed, &source.synthesizer);
    (conformed != *composition).then_some(conformed)
}

impl Watcher {
    pub(super) fn schedule(&mut self, key: &Key, composition: &Rc<Composition>, track: &mut Track) {
        let metadata = &composition.metadata;
        let chosen = selector::synthesizer(&composition.spec.synthesizer, &self.cache.synthesizers).cloned();
        let picked = chosen.as_ref().ok().filter(|_| !meta::deleting(metadata));
        let (name, mut interests) =
            (picked.map(|synthesizer| Key::of(&synthesizer.metadata).name), Interests::default());
        let mut next = Composition::clone(composition);
        let source = picked.and_then(|synthesizer| self.source(&mut next, synthesizer));
        if let Ok(synthesizer) = &chosen {
            next.status.approvals = gate::from_synthesizer(&next, synthesizer);
        }
        // Only its own revision may be rendered again, and without a number that is known only while it is the newest.
        let numbered = lifecycle::newest(composition).is_some_and(|newest| newest.revision > 0);
        let renderable = source.as_ref().is_some_and(|source| numbered || !source.outdated);
        // An instance's Composition is judged as its revision would have it.
        let conformed = source.as_ref().and_then(|source| conformed(composition, source));
        conformed.iter().for_each(|conformed| next.spec.clone_from(&conformed.spec));
        let judged = conformed.as_ref().unwrap_or(composition);
        let inputs = source.as_ref().and_then(|source| self.inputs(key, judged, &source.synthesizer, &mut interests));
        let awaits_batch = source.as_ref().is_some_and(|source| source.outdated)
            && picked.is_some_and(|synthesizer| synthesizer.spec.rollout.is_none());
        // Until the revision is known, the watches of its inputs are likely to be needed again.
        if source.is_some() || picked.is_none() {
            self.watches.subscribe(key, Purpose::Inputs, interests, &mut self.effects);
        }

        let verdict = match (&chosen, source.zip(inputs)) {
            _ if meta::deleting(metadata) || !meta::finalized(metadata) => Verdict::Wait(Standing::Settled),
            (Err(why), _) => {
                next.status.hold = Some(cause(reasons::MISSING_SYNTHESIZER, Severity::Waiting, why));
                Verdict::Wait(Standing::Settled)
            }
            (Ok(synthesizer), Some((source, inputs))) => self.judge(key, &mut next, synthesizer, &source, inputs),
            (Ok(_), None) => Verdict::Unknown,
        };
        let (standing, trigger) = match &verdict {
            Verdict::Unknown => (None, None),
            Verdict::Wait(standing) | Verdict::Coalesce(standing) => (Some(standing.clone()), None),
            Verdict::Dispatch(trigger, standing) => (Some(standing.clone()), Some(*trigger)),
        };
        if track.synthesizer != name {
            self.stand(key, std::mem::replace(&mut track.synthesizer, name.clone()), None);
        }
        self.stand(key, name.clone(), Some(standing));
        let may_refresh = renderable && matches!(verdict, Verdict::Wait(_)) && refresh::followed(&next).is_some();
        self.follow(key, composition, name.as_deref().filter(|_| may_refresh), track);
        self.runs(key, name.as_ref(), Some(composition), track.following.is_asking());
        let owed = matches!(verdict, Verdict::Coalesce(_)) || trigger.is_some_and(Trigger::repeats);
        self.note_repeat(key, name.as_ref(), owed, owed::in_progress(composition));
        self.keep_queued(key, composition, name.unwrap_or_default(), track);

        match (meta::deleting(metadata), meta::finalized(metadata), verdict) {
            (true, true, _) => self.delete(key, composition, next),
            (false, false, _) => {
                let add = Write::AddFinalizer(metadata.clone().into());
                self.write(Item::Composition(key.clone()), Priority::Dispatch(Trigger::Initial), add);
            }
            (true, false, _) | (.., Verdict::Unknown) => {}
            // What the revision says of an instance's Composition comes first, so that its synthesis has that.
            _ if let Some(conformed) = conformed.filter(|_| trigger.is_some() || !awaits_batch) => {
                self.conform(composition, conformed, next)
            }
            (.., Verdict::Coalesce(_)) => {
                next.status.input_revisions.clone_from(&composition.status.input_revisions);
                self.write_status(composition, next, None);
            }
            _ => self.write_status(composition, next, trigger),
        }
    }

    /// A turn is recorded first, since the new labels may be those of a later step.
    fn conform(&mut self, read: &Rc<Composition>, conformed: Composition, judged: Composition) {
        if judged.status.turn == read.status.turn {
            let item = Item::Composition(Key::of(&read.metadata));
            return self.write(item, Priority::Status, Write::Conform(read.clone(), conformed.into()));
        }
        let mut next = Composition::clone(read);
        (next.status.turn, next.status.health) = (judged.status.turn, judged.status.health);
        self.write_status(read, next, None);
    }

    /// Decides whether a synthesis is dispatched now, and puts it into `next` if so.
    fn judge(
        &mut self,
        key: &Key,
        next: &mut Composition,
        synthesizer: &Synthesizer,
        source: &Source,
        inputs: Inputs,
    ) -> Verdict {
        let (owed, name) = (self.assess(next, source, inputs), Key::of(&synthesizer.metadata).name);
        let in_steps = synthesizer.spec.rollout.is_some();
        let rollout = self.rollouts.get_mut(&name);
        let trigger = match owed {
            Owed::Now(why) if why.repeats() => {
                let newest = lifecycle::newest(next).map_or("", |newest| &newest.uuid);
                let admitted =
                    rollout.is_none_or(|rollout| rollout.repeats.admits(key, newest, owed::in_progress(next)));
                admitted.then_some(why)
            }
            Owed::Now(why) => Some(why),
            // Its turn, or a rollback, has made it so.
            Owed::InTurn(why) if in_steps => source.outdated.then_some(why),
            Owed::InTurn(why) => rollout.is_some_and(|rollout| rollout.admits(key)).then_some(why),
            Owed::RetryAt(time) => {
                self.queue.after(self.now.until(time), Item::Composition(key.clone()));
                None
            }
            Owed::Nothing => None,
        };
        let goes_on = !source.outdated || matches!(owed, Owed::Now(_));
        let standing = match owed {
            _ if in_steps => Standing::Settled,
            Owed::InTurn(_) => Standing::Waiting(rank(synthesizer, meta::uid(&next.metadata))),
            _ if owed::unsettled(next) && goes_on && !next.spec.suspend => Standing::Unsettled,
            _ => Standing::Settled,
        };
        match trigger.filter(|why| self.has_room(key, &name, *why, owed::failures(next))) {
            Some(why) => {
                dispatch(next, source, why, &self.new_id(), self.now.time);
                Verdict::Dispatch(why, standing)
            }
            None if matches!(owed, Owed::Now(why) if why.repeats()) => Verdict::Coalesce(standing),
            None => Verdict::Wait(standing),
        }
    }

    /// Records the inputs, dependencies and hold in `next`, and says what is owed.
    fn assess(&self, next: &mut Composition, source: &Source, inputs: Inputs) -> Owed {
        let Inputs { found: inputs, missing, rewound } = inputs;
        let find = |key: &Key| self.cache.composition(key);
        next.status.dependency_status = dependencies::blocking_synthesis(next, find);
        let blocked = next.status.dependency_status.as_ref().map(|status| {
            let cycle = dependencies::cycle(next, &find);
            let severity = if cycle.is_some() { Severity::Stalled } else { Severity::Waiting };
            cause(&status.reason, severity, dependencies::explain(status, cycle.as_deref()))
        });
        let (owed, hold) =
            owed::decide(next, Surroundings { source, inputs: &inputs, missing, rewound, blocked }, self.now.time);
        next.status.hold = hold;
        if !inputs::same(&next.status.input_revisions, &inputs) {
            next.status.input_revisions = inputs;
        }
        owed
    }

    /// Sees to it that the in-flight synthesis is in the queue.
    fn keep_queued(&mut self, key: &Key, composition: &Composition, synthesizer: String, track: &mut Track) {
        let Some(running) = lifecycle::running(composition) else {
            if !track.following.is_asking() {
                track.queued.clear();
                self.outbox.settle(key, Kind::Synthesis);
            }
            return;
        };
        if track.queued != running.uuid {
            track.queued = running.uuid.clone();
            let work = Work::Synthesize(SynthesizeWork {
                job: identity::job(composition, &running.uuid),
                synthesizer,
                ..Default::default()
            });
            if self.outbox.inherited(key, Kind::Synthesis) { self.expect(work) } else { self.send(work) }
        }
    }

    fn write_status(&mut self, read: &Rc<Composition>, mut next: Composition, trigger: Option<Trigger>) {
        let uncancelled =
            next.status.in_flight_synthesis.as_ref().is_some_and(|synthesis| synthesis.canceled.is_none());
        if uncancelled && lifecycle::running(&next).is_none() {
            lifecycle::withdraw(&mut next);
        }
        if next.status == read.status && left_ready_by_eno(read) {
            return;
        }
        summarize(&mut next, self.now.time);
        if next.status == read.status {
            return;
        }
        let (item, priority) =
            (Item::Composition(Key::of(&read.metadata)), trigger.map_or(Priority::Status, Priority::Dispatch));
        self.write(item, priority, Write::Status(read.clone(), next.into(), trigger));
    }

    /// Clears a deletion for the applier, or ends it here if there is nothing for an applier to do.
    fn delete(&mut self, key: &Key, composition: &Rc<Composition>, mut next: Composition) {
        let (metadata, status) = (&composition.metadata, &composition.status);
        let symphony = meta::controller(metadata, "Symphony")
            .map(|owner| (Key::new(&key.namespace, &owner.name), owner.uid.clone()));
        let forsaken = symphony.filter(|(symphony, uid)| {
            meta::annotation(metadata, keys::FORCE_DELETE_WHEN_SYMPHONY_GONE) == Some("true")
                && self.cache.symphonies.get(symphony).is_none_or(|known| meta::uid(&known.metadata) != uid)
        });
        // Owner references would make the garbage collector delete what is to stay, so an applier has to remove them.
        let syntheses = status.current_synthesis.iter().chain(&status.previous_synthesis);
        let referenced =
            syntheses.filter_map(|synthesis| synthesis.progress.as_ref()).any(|progress| progress.owner_references);
        let orphaned = meta::label(metadata, keys::SYMPHONY_DELETING) == Some("true") && !referenced;

        let cleared = Some(dependencies::cleared_for_deletion());
        let find = |key: &Key| self.cache.composition(key);
        let dependents: Vec<_> =
            self.cache.dependents.get(key).filter(|_| status.dependency_status != cleared).collect();
        let blocked = dependencies::blocking_deletion(composition, dependents.iter().filter_map(find), find);
        if forsaken.is_none() && !orphaned && (blocked.is_some() || status.current_synthesis.is_some()) {
            (next.status.hold, next.status.in_flight_synthesis) = (None, None);
            next.status.dependency_status = blocked.or(cleared.filter(|_| !composition.spec.suspend));
            return self.write_status(composition, next, None);
        }
        self.write(
            Item::Composition(key.clone()),
            Priority::Status,
            Write::RemoveFinalizer(composition.clone(), forsaken),
        );
    }
}
