//! Runs each Synthesizer's rollout, and keeps its status.

use std::collections::BTreeSet;
use std::time::Duration;

use rondo_api::messages::{Job, NO_NAMESPACE, SynthesizeWork};
use rondo_api::{RolloutPolicy, Synthesizer, SynthesizerStatus};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use serde_json::json;

use super::outbox::Kind;
use super::queue::{Item, Priority};
use super::repeats::Repeats;
use super::revisions::Revisions;
use super::window::Window;
use super::{Moment, Watcher, Work, Write, apis};
use crate::batches::{Fleet, Standing};
use crate::rollout::{self, Facts, decisions, preflight};

/// The least time between writes of a status that only counts differently.
const STATUS_PAUSE: Duration = Duration::from_secs(1);
/// The least time between looks at all of a Synthesizer's Compositions, for each of them.
const LOOK_PAUSE: Duration = Duration::from_micros(50);
/// A new watcher lets no deadline end for this long, in which it asks for each Composition's health again.
const FIRST_CHECKS: Duration = Duration::from_secs(10);

/// What is remembered about a Synthesizer.
#[derive(Default)]
pub struct Rollout {
    pub window: Window,
    pub repeats: Repeats,
    pub revisions: Revisions,
    /// The Compositions of the shard, and their batches if there is no `spec.rollout`.
    fleet: Fleet,
    /// Members whose standing is not known yet. Nobody is admitted until it is.
    unknown: BTreeSet<Key>,
    written: Option<Moment>,
    next_look: Moment,
    /// The number of the rollout whose preflight has been asked for.
    preflight: i64,
}

impl Rollout {
    pub fn admits(&self, key: &Key) -> bool {
        self.fleet.admits(key)
    }

    pub fn members(&self) -> Vec<Key> {
        self.fleet.members().cloned().collect()
    }

    pub fn has_members(&self) -> bool {
        self.fleet.members().next().is_some()
    }
}

impl Watcher {
    /// Records where a Composition stands: `None` if it has left the Synthesizer, `Some(None)` if that is unknown.
    pub(super) fn stand(&mut self, key: &Key, synthesizer: Option<String>, standing: Option<Option<Standing>>) {
        if standing.is_none() {
            self.runs(key, synthesizer.as_ref(), None, false);
            self.note_repeat(key, synthesizer.as_ref(), false, false);
        }
        let Some(name) = synthesizer else { return };
        let rollout = self.remember(&name);
        let learnt = rollout.unknown.remove(key);
        rollout.unknown.extend((standing == Some(None)).then(|| key.clone()));
        if rollout.fleet.set(key, standing.map(|standing| standing.unwrap_or(Standing::Settled))) || learnt {
            self.queue.add(Item::Rollout(name));
        }
    }

    /// Records whether a change of an input or a request is still owed to a Composition, and whether it has work in progress.
    pub(super) fn note_repeat(&mut self, key: &Key, synthesizer: Option<&String>, owed: bool, busy: bool) {
        let Some(name) = synthesizer else { return };
        if self.rollouts.get_mut(name).is_some_and(|rollout| rollout.repeats.note(key, owed, busy)) {
            self.queue.add(Item::Rollout(name.clone()));
        }
    }

    pub(super) fn remember(&mut self, name: &str) -> &mut Rollout {
        self.rollouts.entry(name.into()).or_insert_with(|| {
            let stored =
                self.cache.synthesizers.get(name).and_then(|one| one.status.rollouts.get(&self.settings.prefix));
            Rollout { fleet: Fleet::resume(stored.cloned().unwrap_or_default()), ..Rollout::default() }
        })
    }

    /// Whether this watcher writes a Synthesizer's revisions and status. One without Compositions is in no shard.
    fn serves(&self, name: &String, synthesizer: &Synthesizer) -> bool {
        let anybodys = || self.settings.shard.is_everything() || synthesizer.status.revision > 0;
        self.rollouts.get(name).is_some_and(Rollout::has_members)
            || anybodys() && self.cache.members_of(name).is_empty()
    }

    pub(super) fn synthesizer(&mut self, name: &String) {
        let Some(synthesizer) = self.cache.synthesizers.get(name).cloned() else {
            self.outbox.settle(&Key::new(NO_NAMESPACE, name), Kind::Synthesis);
            return self.drop_revisions(name);
        };
        if let Some(rollout) = self.rollouts.get_mut(name) {
            let (repeating, later) = rollout.repeats.step(self.now.moment);
            self.queue.compositions(repeating);
            later.into_iter().for_each(|time| self.queue.at(time, Item::Rollout(name.clone())));
        }
        self.refill(name);
        if !self.serves(name, &synthesizer) {
            return self.ask_for_preflight(name, &synthesizer);
        }
        if !apis::holds_revision(&synthesizer) && self.make_revision(name, &synthesizer) {
            return;
        }
        let (mut status, newest) = (synthesizer.status.clone(), self.cache.history(name).newest(&synthesizer));
        let is_urgent = match (&synthesizer.spec.rollout, newest) {
            (Some(policy), Some(newest)) => self.in_steps(name, (&synthesizer, policy, newest), &mut status),
            (Some(_), None) => None,
            (None, _) => self.in_batches(name, &synthesizer, &mut status),
        };
        let Some(is_urgent) = is_urgent else { return };
        if let Some(newest) = newest {
            status.revision = newest;
            rollout::summarize(
                &mut status,
                &self.settings.prefix,
                meta::generation(&synthesizer.metadata),
                self.now.time,
            );
        }
        if status == synthesizer.status {
            self.tend_revisions(name, &synthesizer);
        } else {
            self.write_rollout(name, &synthesizer, &status, is_urgent);
        }
    }

    fn write_rollout(&mut self, name: &str, synthesizer: &Synthesizer, status: &SynthesizerStatus, is_urgent: bool) {
        let (old, item, now) = (&synthesizer.status, Item::Rollout(name.into()), self.now.moment);
        let is_urgent =
            is_urgent || (old.observed_generation, &old.phase) != (status.observed_generation, &status.phase);
        if let Some(time) =
            self.remember(name).written.map(|written| written + STATUS_PAUSE).filter(|time| *time > now && !is_urgent)
        {
            return self.queue.at(time, item);
        }
        let notice = status.rollout.as_ref().and_then(|new| rollout::notice(old.rollout.as_ref().unwrap_or(new), new));
        let patch = json!({"status": merge_diff(&json!(old), &json!(status))});
        if self.try_write(item, Priority::Status, Write::Rollout(synthesizer.metadata.clone().into(), patch, notice)) {
            self.remember(name).written = Some(now);
        }
    }

    /// Moves a rollout without `spec.rollout` on. Says whether `status` has to be written at once, if it is known.
    fn in_batches(&mut self, name: &str, synthesizer: &Synthesizer, status: &mut SynthesizerStatus) -> Option<bool> {
        let (pace, now) = (self.settings.pace, self.now);
        self.ask_for_preflight(name, synthesizer);
        if status.rollout.take().is_some() {
            (status.rollouts, status.preflights) = Default::default();
            self.remember(name).fleet.forget_status();
        }
        let rollout = Some(self.remember(name)).filter(|rollout| rollout.unknown.is_empty())?;
        let step = rollout.fleet.step(meta::generation(&synthesizer.metadata), pace, now.time);
        let own = rollout.fleet.status().cloned();
        status.rollouts.extend(own.map(|own| (self.settings.prefix.clone(), own)));
        step.wake.into_iter().for_each(|time| self.queue.after(now.until(time), Item::Rollout(name.into())));
        let batch_began = !step.admitted.is_empty();
        self.queue.compositions(step.admitted);
        Some(batch_began)
    }

    /// The same under `spec.rollout`.
    fn in_steps(
        &mut self,
        name: &String,
        (synthesizer, policy, newest): (&Synthesizer, &RolloutPolicy, i64),
        status: &mut SynthesizerStatus,
    ) -> Option<bool> {
        let (now, item, id) = (self.now, Item::Rollout(name.clone()), self.new_id());
        let next_look = self.remember(name).next_look;
        if now.moment < next_look {
            self.queue.at(next_look, item);
            return None;
        }
        let members = self.cache.members_of(name);
        let pause = LOOK_PAUSE * members.len() as u32;
        let advance = rollout::advance(&Facts {
            synthesizer,
            policy,
            history: self.cache.history(name),
            newest,
            members: &members,
            reached: self.cache.versions.0,
            pace: self.settings.pace,
            now: now.time,
            earliest_failure: now.time + (self.began.unwrap_or(now.moment) + FIRST_CHECKS).saturating_sub(now.moment),
            id: &id[..8],
        });
        self.remember(name).next_look = now.moment + pause;
        advance.wake.into_iter().for_each(|time| self.queue.after(now.until(time).max(pause), item.clone()));
        self.ask_for_preflight(name, synthesizer);
        let is_urgent = status.rollout.as_ref().map(decisions) != Some(decisions(&advance.state));
        status.rollout = Some(advance.state);
        Some(is_urgent)
    }

    /// Sees to it that the preflight is in the queue for as long as the recorded state waits for this shard's.
    fn ask_for_preflight(&mut self, name: &str, synthesizer: &Synthesizer) {
        let (key, Some(remembered)) = (Key::new(NO_NAMESPACE, name), self.rollouts.get_mut(name)) else { return };
        let members = remembered.fleet.members().filter_map(|member| self.cache.composition(member));
        let owed = rollout::Rollout::of(synthesizer, self.cache.history(name))
            .filter(|rollout| preflight::is_owed(rollout, &self.settings.prefix, members));
        let number = owed.map_or(0, |rollout| rollout.state.number);
        if std::mem::replace(&mut remembered.preflight, number) == number {
            return;
        }
        if number == 0 {
            return self.outbox.settle(&key, Kind::Synthesis);
        }
        let job = Job {
            namespace: key.namespace.clone(),
            name: name.into(),
            uid: meta::uid(&synthesizer.metadata).into(),
            synthesis: self.new_id(),
        };
        let work =
            Work::Synthesize(SynthesizeWork { job, synthesizer: name.into(), preflight: number, ..Default::default() });
        if self.outbox.inherited(&key, Kind::Synthesis) {
            self.expect(work)
        } else {
            self.send(work)
        }
        self.outbox.disinherit(&key, Kind::Synthesis);
    }
}
