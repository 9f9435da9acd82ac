//! The policy of a Synthesizer without `spec.rollout`.
//!
//! Compositions that wait for a deferred change stand in a shuffled line, and are admitted in batches of 1, 2, 4 and
//! so on. A batch begins when the cooldown has passed, and every Composition that was ready before its turn is ready
//! again. Every operation costs in proportion to the Compositions that it moves, and not to the whole fleet.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rondo_api::{Composition, Rollout, Synthesizer, phases};
use rondo_objects::identity::{Key, digest};
use rondo_objects::meta::{self, stamp};
use rondo_status::lifecycle;

use super::pace::{Growth, Pace, name_awaited, next_batch_size};

/// A Composition's part in the batches of a Synthesizer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    /// The Composition no longer uses the Synthesizer.
    Left,
    /// Its revision or its inputs are not known yet.
    Unknown,
    /// It neither waits for a batch nor holds one up.
    Settled,
    /// It waits for its turn, with this rank. Lower ranks go first.
    Waiting(String),
    /// It was ready before its turn, and is not ready again yet.
    Recovering,
}

/// Whether a Composition was ready until a batch reached it, and is not ready again yet.
pub fn is_recovering(composition: &Composition) -> bool {
    lifecycle::newest(composition).is_some_and(|synthesis| synthesis.was_ready && synthesis.ready.is_none())
}

/// A Composition's place in line: a shuffle that is stable for one generation of the Synthesizer.
pub fn rank(synthesizer: &Synthesizer, composition_uid: &str) -> String {
    let generation = meta::generation(&synthesizer.metadata).to_string();
    digest(&[meta::uid(&synthesizer.metadata), &generation, composition_uid], 16)
}

/// The batches of one Synthesizer in one shard.
#[derive(Debug, Default)]
pub struct Batches {
    members: BTreeMap<Key, Membership>,
    /// The members that wait and have not been admitted, by rank.
    line: BTreeSet<(String, Key)>,
    /// The members that have been admitted, and whose synthesis has yet to be dispatched.
    admitted: BTreeSet<Key>,
    recovering: BTreeSet<Key>,
    status: Rollout,
    /// When the last batch began. The status keeps only whole seconds.
    last_batch: Option<Timestamp>,
}

/// What comes of [`Batches::advance`].
#[derive(Debug, Default, PartialEq)]
pub struct NextBatch {
    /// The Compositions whose turn has come.
    pub admitted: Vec<Key>,
    /// Set if nobody was admitted and the cooldown is running.
    pub cooldown_ends: Option<Timestamp>,
}

impl Batches {
    /// Goes on from the status that was last stored.
    pub fn resume(status: Rollout) -> Self {
        Self { last_batch: status.last_batch.as_ref().map(|time| time.0), status, ..Self::default() }
    }

    /// Records a Composition's membership, and returns whether that has changed.
    pub fn record(&mut self, key: &Key, membership: Membership) -> bool {
        let membership = match membership {
            Membership::Unknown => Membership::Settled,
            known => known,
        };
        if *self.members.get(key).unwrap_or(&Membership::Left) == membership {
            return false;
        }

        if let Some(Membership::Waiting(rank)) = self.members.remove(key) {
            self.line.remove(&(rank, key.clone()));
        }
        self.admitted.remove(key);
        self.recovering.remove(key);

        match &membership {
            Membership::Left => return true,
            Membership::Waiting(rank) => _ = self.line.insert((rank.clone(), key.clone())),
            Membership::Recovering => _ = self.recovering.insert(key.clone()),
            Membership::Unknown | Membership::Settled => {}
        }
        self.members.insert(key.clone(), membership);
        true
    }

    /// Drops a status that was written under `spec.rollout`.
    pub fn forget_status(&mut self) {
        self.status = Rollout::default();
    }

    pub fn members(&self) -> impl Iterator<Item = &Key> {
        self.members.keys()
    }

    /// Whether a Composition's turn has come.
    pub fn admits(&self, key: &Key) -> bool {
        self.admitted.contains(key)
    }

    /// This shard's entry in the Synthesizer's status; `None` if there has never been a rollout.
    pub fn status(&self) -> Option<&Rollout> {
        (!self.status.phase.is_empty()).then_some(&self.status)
    }

    /// Admits the next batch, if it is time.
    pub fn advance(&mut self, generation: i64, pace: Pace, now: Timestamp) -> NextBatch {
        let has_ended = self.status.phase == phases::COMPLETE;
        if self.is_idle() && (has_ended || self.status.phase.is_empty()) {
            return NextBatch::default();
        }
        if has_ended || self.status.generation != generation {
            self.status = Rollout { generation, last_batch: self.status.last_batch.take(), ..Rollout::default() };
        }

        let cooldown_ends = self.cooldown_ends(pace, now);
        let last_batch_is_done = self.admitted.is_empty() && self.recovering.is_empty();
        let may_begin = pace.cooldown.is_zero() || (last_batch_is_done && cooldown_ends.is_none());
        let next = if may_begin && !self.line.is_empty() {
            NextBatch { admitted: self.admit(pace, now), cooldown_ends: None }
        } else {
            NextBatch { admitted: Vec::new(), cooldown_ends }
        };

        let is_overdue = !pace.cooldown.is_zero() && next == NextBatch::default();
        self.update_status(if is_overdue { phases::PAUSED } else { phases::PROGRESSING });
        next
    }

    fn is_idle(&self) -> bool {
        self.line.is_empty() && self.admitted.is_empty() && self.recovering.is_empty()
    }

    /// When the cooldown ends, if it is running.
    fn cooldown_ends(&self, pace: Pace, now: Timestamp) -> Option<Timestamp> {
        let end = self.last_batch?.checked_add(pace.cooldown).ok()?;
        (end > now).then_some(end)
    }

    fn admit(&mut self, pace: Pace, now: Timestamp) -> Vec<Key> {
        self.status.batch = if pace.cooldown.is_zero() {
            self.line.len() as i64
        } else {
            next_batch_size(self.status.batch, Growth::Double, pace.max_batch.into())
        };
        self.last_batch = Some(now);
        self.status.last_batch = Some(stamp(now));

        let batch: Vec<Key> = (0..self.status.batch).map_while(|_| self.line.pop_first()).map(|(_, key)| key).collect();
        self.admitted.extend(batch.iter().cloned());
        batch
    }

    fn update_status(&mut self, phase_while_recovering: &str) {
        let (phase, message) = if self.is_idle() {
            (phases::COMPLETE, String::new())
        } else if let Some(first) = self.recovering.first() {
            let awaited = name_awaited(first, self.recovering.len());
            (phase_while_recovering, format!("waiting for Composition {awaited} to be ready again"))
        } else if self.admitted.is_empty() {
            (phases::PROGRESSING, "waiting for the cooldown to end".into())
        } else {
            (phases::PROGRESSING, "dispatching a batch".into())
        };

        self.status.phase = phase.into();
        self.status.message = message;
        self.status.total = self.members.len() as i64;
        self.status.waiting = self.line.len() as i64;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn batches(size: usize) -> Batches {
        let mut batches = Batches::default();
        for index in 0..size {
            batches.record(&Key::new("a", &index.to_string()), Membership::Waiting(format!("{index:04}")));
        }
        batches
    }

    proptest! {
        #[test]
        fn batches_double_up_to_the_cap_one_per_cooldown(size in 1..200usize, max_batch in 1..40u32) {
            let mut batches = batches(size);
            let pace = Pace { cooldown: MINUTE, max_batch };
            let mut now = Timestamp::UNIX_EPOCH;
            let mut left = size;
            let mut expected = 1;
            while left > 0 {
                let batch = batches.advance(2, pace, now).admitted;
                prop_assert_eq!(batch.len(), expected.min(left));
                prop_assert!(batch.iter().all(|key| batches.record(key, Membership::Settled)));
                prop_assert!(batches.advance(2, pace, now + MINUTE / 2).admitted.is_empty());
                left -= batch.len();
                expected = (expected * 2).min(max_batch as usize);
                now += MINUTE;
            }
            prop_assert_eq!(&batches.status().unwrap().phase, "Complete");
        }
    }

    #[test]
    fn a_recovering_composition_pauses_the_rollout_and_a_new_generation_starts_small() {
        let mut batches = batches(9);
        let pace = Pace { cooldown: MINUTE, max_batch: 8 };
        let start = Timestamp::UNIX_EPOCH;
        let first = batches.advance(2, pace, start).admitted.remove(0);
        batches.record(&first, Membership::Recovering);
        assert_eq!(batches.advance(2, pace, start + MINUTE * 9), NextBatch::default());
        let status = batches.status().unwrap();
        assert_eq!((status.phase.as_str(), status.waiting), ("Paused", 8));
        assert_eq!(status.message, "waiting for Composition a/0 to be ready again");
        batches.record(&first, Membership::Settled);
        assert_eq!(batches.advance(3, pace, start + MINUTE * 9).admitted.len(), 1);
    }

    #[test]
    fn without_a_cooldown_all_go_at_once() {
        let pace = Pace { cooldown: Duration::ZERO, max_batch: 2 };
        assert_eq!(batches(9).advance(2, pace, Timestamp::UNIX_EPOCH).admitted.len(), 9);
    }
}
