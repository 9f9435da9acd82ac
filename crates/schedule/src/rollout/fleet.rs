//! The interface through which the watcher runs a rollout, whichever policy the Synthesizer has.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Composition, RolloutPolicy, Synthesizer, SynthesizerStatus};
use rondo_objects::identity::Key;
use rondo_objects::meta;

use super::batches::{self, Batches, Membership};
use super::history::History;
use super::pace::Pace;
use super::source::Source;
use super::steps::machine::{self, Facts};
use super::steps::member::Rollout;
use super::summary::decisions;
use crate::clock::{Moment, Now};

/// `spec.rollout` reads every Composition to move on, so between two looks it rests this long for each of them.
const REST_PER_MEMBER: Duration = Duration::from_micros(50);

/// How a Synthesizer's deferred changes reach its Compositions.
#[derive(Clone, Copy)]
pub enum Policy<'a> {
    /// In growing batches, as in Eno.
    Batches,
    /// As `spec.rollout` says.
    Steps(&'a RolloutPolicy),
}

/// What a Composition's next synthesis waits for, as far as a rollout cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NextSynthesis {
    /// It is due, and needs no turn.
    Due,
    /// It waits for its turn.
    AwaitsTurn,
    /// None is owed, or something other than the rollout holds it up.
    NotDue,
}

impl<'a> Policy<'a> {
    pub fn of(synthesizer: &'a Synthesizer) -> Self {
        synthesizer.spec.rollout.as_ref().map_or(Self::Batches, Self::Steps)
    }

    /// Whether enough has been recorded to tell which revision each Composition is to render.
    pub fn knows_revisions(self, synthesizer: &Synthesizer, history: &History) -> bool {
        match self {
            Self::Batches => history.newest(synthesizer).is_some(),
            Self::Steps(_) => Rollout::of(synthesizer, history).is_some(),
        }
    }

    /// Whether a Composition can render nothing but a stored revision.
    pub fn needs_revision(self, composition: &Composition) -> bool {
        matches!(self, Self::Steps(_)) || composition.spec.synthesizer.revision.is_some()
    }

    /// Whether `source` is a change that the Composition has yet to be admitted to. Under `spec.rollout` the source
    /// changes only with the Composition's turn.
    pub fn is_ahead_of_turn(self, source: &Source) -> bool {
        matches!(self, Self::Batches) && source.outdated
    }

    /// Removes from a Composition's status a turn that it had under another Synthesizer or another policy.
    pub fn drop_foreign_turn(self, name: &str, composition: &mut Composition) {
        let status = &mut composition.status;
        let is_foreign = match self {
            Self::Batches => true,
            Self::Steps(_) => status.turn.as_ref().is_some_and(|turn| turn.synthesizer != name),
        };
        if is_foreign {
            status.turn = None;
            status.health = Vec::new();
        }
    }

    /// Whether a Composition may take a deferred change now. `fleet` is `None` before its first member is recorded.
    pub fn admits(self, fleet: Option<&Fleet>, key: &Key, source: &Source) -> bool {
        match self {
            Self::Batches => fleet.is_some_and(|fleet| fleet.batches.admits(key)),
            // Only the Composition's turn, or a rollback, makes its source outdated.
            Self::Steps(_) => source.outdated || source.has_other_snapshots,
        }
    }

    /// What the fleet is to remember of a Composition.
    pub fn membership(
        self,
        synthesizer: &Synthesizer,
        composition: &Composition,
        source: &Source,
        next: NextSynthesis,
    ) -> Membership {
        // `spec.rollout` reads all that it needs from the statuses.
        if matches!(self, Self::Steps(_)) {
            return Membership::Settled;
        }
        if next == NextSynthesis::AwaitsTurn {
            return Membership::Waiting(batches::rank(synthesizer, meta::uid(&composition.metadata)));
        }

        // A Composition that is suspended, or stuck on an earlier revision, must not hold up the others for ever.
        let can_recover = !composition.spec.suspend && (!source.outdated || next == NextSynthesis::Due);
        if can_recover && batches::is_recovering(composition) { Membership::Recovering } else { Membership::Settled }
    }
}

/// What a rollout's next move depends on.
pub struct Situation<'a> {
    pub synthesizer: &'a Synthesizer,
    pub history: &'a History,
    /// The number of the newest revision; `None` while a newer one is about to be made.
    pub newest: Option<i64>,
    /// The key of this shard's entry in `status.rollouts`.
    pub shard: &'a str,
    /// Lists the Synthesizer's Compositions in all shards, which is costly.
    pub all_members: &'a dyn Fn() -> Vec<&'a Composition>,
    pub pace: Pace,
    pub now: Now,
    /// No deadline ends before this time.
    pub earliest_failure: Timestamp,
    /// Makes a random UUID.
    pub new_id: &'a dyn Fn() -> String,
}

/// What comes of moving a rollout on.
pub struct Advance {
    pub status: StatusUpdate,
    /// The Compositions that have been admitted. Under `spec.rollout`, the recorded status admits them instead.
    pub admitted: Vec<Key>,
    /// How soon to move on again, unless something changes first.
    pub again_in: Option<Duration>,
}

/// Whether the Synthesizer's status has been brought up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusUpdate {
    /// No: the rollout has not been looked at, because it rests or its newest revision has yet to be made.
    Postponed,
    /// No: the membership of some Compositions is still unknown.
    Incomplete,
    Made(Urgency),
}

/// How soon a changed status has to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// It records a decision.
    AtOnce,
    /// Only counts or messages differ.
    Routine,
}

impl Advance {
    fn only(status: StatusUpdate) -> Self {
        Self { status, admitted: Vec::new(), again_in: None }
    }
}

/// The Compositions that one Synthesizer has in this shard, and what its rollout keeps in memory.
pub struct Fleet {
    /// Holds the members under either policy, since `spec.rollout` may be removed at any time.
    batches: Batches,
    /// The members whose membership is not known yet. No batch begins until it is.
    unknown: BTreeSet<Key>,
    /// When `spec.rollout` may read all Compositions again.
    rests_until: Moment,
}

impl Fleet {
    /// Goes on from what this shard last stored in the Synthesizer's status.
    pub fn resume(synthesizer: Option<&Synthesizer>, shard: &str) -> Self {
        let stored = synthesizer.and_then(|synthesizer| synthesizer.status.rollouts.get(shard));
        Self {
            batches: Batches::resume(stored.cloned().unwrap_or_default()),
            unknown: BTreeSet::new(),
            rests_until: Moment::ZERO,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Key> {
        self.batches.members()
    }

    pub fn has_members(&self) -> bool {
        self.members().next().is_some()
    }

    /// Records a Composition's membership, and returns whether the rollout has to be looked at because of that.
    pub fn record(&mut self, key: &Key, membership: Membership) -> bool {
        let was_unknown = self.unknown.remove(key);
        if membership == Membership::Unknown {
            self.unknown.insert(key.clone());
        }
        self.batches.record(key, membership) || was_unknown
    }

    /// Moves the rollout on as far as it can go now, and puts what is to be recorded into `status`.
    pub fn advance(&mut self, situation: &Situation, status: &mut SynthesizerStatus) -> Advance {
        match Policy::of(situation.synthesizer) {
            Policy::Batches => self.advance_batches(situation, status),
            Policy::Steps(policy) => self.advance_steps(policy, situation, status),
        }
    }

    fn advance_batches(&mut self, situation: &Situation, status: &mut SynthesizerStatus) -> Advance {
        let had_steps = status.rollout.take().is_some();
        if had_steps {
            status.rollouts.clear();
            status.preflights.clear();
            self.batches.forget_status();
        }
        if !self.unknown.is_empty() {
            return Advance::only(StatusUpdate::Incomplete);
        }

        let generation = meta::generation(&situation.synthesizer.metadata);
        let batch = self.batches.advance(generation, situation.pace, situation.now.time);
        if let Some(own) = self.batches.status() {
            status.rollouts.insert(situation.shard.into(), own.clone());
        }

        let urgency = if batch.admitted.is_empty() { Urgency::Routine } else { Urgency::AtOnce };
        Advance {
            status: StatusUpdate::Made(urgency),
            admitted: batch.admitted,
            again_in: batch.cooldown_ends.map(|time| situation.now.until(time)),
        }
    }

    fn advance_steps(
        &mut self,
        policy: &RolloutPolicy,
        situation: &Situation,
        status: &mut SynthesizerStatus,
    ) -> Advance {
        let now = situation.now;
        let Some(newest) = situation.newest else { return Advance::only(StatusUpdate::Postponed) };
        if now.moment < self.rests_until {
            return Advance { again_in: Some(self.rests_until - now.moment), ..Advance::only(StatusUpdate::Postponed) };
        }

        let members = (situation.all_members)();
        let rest = REST_PER_MEMBER * members.len() as u32;
        self.rests_until = now.moment + rest;

        let next = machine::advance(&Facts {
            synthesizer: situation.synthesizer,
            policy,
            history: situation.history,
            newest,
            members: &members,
            pace: situation.pace,
            now: now.time,
            earliest_failure: situation.earliest_failure,
            id: &(situation.new_id)()[..8],
        });
        let has_decided = status.rollout.as_ref().map(decisions) != Some(decisions(&next.state));
        status.rollout = Some(next.state);

        Advance {
            status: StatusUpdate::Made(if has_decided { Urgency::AtOnce } else { Urgency::Routine }),
            admitted: Vec::new(),
            again_in: next.wake.map(|time| now.until(time).max(rest)),
        }
    }
}
