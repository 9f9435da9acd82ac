//! Without `spec.rollout`, lets deferred changes through a Synthesizer's Compositions in growing batches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Rollout, Synthesizer};
use rondo_objects::identity::{Key, digest};
use rondo_objects::meta;
use rondo_objects::meta::stamp;

/// How fast rollouts go.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The least time between batches. Zero lets everything through at once.
    pub cooldown: Duration,
    /// The largest batch.
    pub max_batch: u32,
}

/// Where a Composition stands in a rollout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has nothing to do with one.
    Settled,
    /// It awaits its turn. Lower ranks go first.
    Waiting(String),
    /// It was ready before its turn, and is not ready again.
    Unsettled,
}

/// A Composition's place in line: a shuffle that is stable for one generation of the Synthesizer.
pub fn rank(synthesizer: &Synthesizer, composition_uid: &str) -> String {
    digest(
        &[meta::uid(&synthesizer.metadata), &meta::generation(&synthesizer.metadata).to_string(), composition_uid],
        16,
    )
}

/// The Compositions of one Synthesizer. Every operation costs in proportion to those that it moves.
#[derive(Debug, Default)]
pub struct Fleet {
    members: BTreeMap<Key, Standing>,
    line: BTreeSet<(String, Key)>,
    admitted: BTreeSet<Key>,
    unsettled: BTreeSet<Key>,
    status: Rollout,
    last_batch: Option<Timestamp>,
}

/// What one step of a rollout asks for.
#[derive(Debug, Default, PartialEq)]
pub struct Step {
    /// The Compositions whose turn has come.
    pub admitted: Vec<Key>,
    /// When the next step is due, unless a Composition's standing changes first.
    pub wake: Option<Timestamp>,
}

impl Fleet {
    /// Goes on from the status that was last stored.
    pub fn resume(status: Rollout) -> Self {
        Self { last_batch: status.last_batch.as_ref().map(|time| time.0), status, ..Self::default() }
    }

    /// Records a Composition's standing; `None` if it no longer uses the Synthesizer. True if that is news.
    pub fn set(&mut self, key: &Key, standing: Option<Standing>) -> bool {
        if self.members.get(key) == standing.as_ref() {
            return false;
        }
        if let Some(Standing::Waiting(rank)) = self.members.remove(key) {
            self.line.remove(&(rank, key.clone()));
        }
        self.admitted.remove(key);
        self.unsettled.remove(key);
        match &standing {
            Some(Standing::Waiting(rank)) => drop(self.line.insert((rank.clone(), key.clone()))),
            Some(Standing::Unsettled) => drop(self.unsettled.insert(key.clone())),
            Some(Standing::Settled) | None => {}
        }
        self.members.extend(standing.map(|standing| (key.clone(), standing)));
        true
    }

    /// Starts afresh, since the status was that of `spec.rollout`.
    pub fn forget_status(&mut self) {
        self.status = Rollout::default();
    }

    /// The Compositions.
    pub fn members(&self) -> impl Iterator<Item = &Key> {
        self.members.keys()
    }

    /// Whether a Composition's turn has come.
    pub fn admits(&self, key: &Key) -> bool {
        self.admitted.contains(key)
    }

    /// What the Synthesizer's status should say; nothing if there has never been a rollout.
    pub fn status(&self) -> Option<&Rollout> {
        (!self.status.phase.is_empty()).then_some(&self.status)
    }

    /// Admits the next batch, if it is time.
    pub fn step(&mut self, generation: i64, pace: Pace, now: Timestamp) -> Step {
        let mut step = Step::default();
        let idle = self.line.is_empty() && self.admitted.is_empty() && self.unsettled.is_empty();
        if idle && matches!(self.status.phase.as_str(), "" | "Complete") {
            return step;
        }
        if self.status.generation != generation || self.status.phase == "Complete" {
            self.status = Rollout { generation, last_batch: self.status.last_batch.take(), ..Rollout::default() };
        }
        let due = self.last_batch.and_then(|last| last.checked_add(pace.cooldown).ok()).filter(|due| *due > now);
        let clear = self.admitted.is_empty() && self.unsettled.is_empty() && due.is_none();
        if !self.line.is_empty() && (clear || pace.cooldown.is_zero()) {
            self.status.batch = match pace.cooldown.is_zero() {
                true => self.line.len() as i64,
                false => self.status.batch.saturating_mul(2).clamp(1, pace.max_batch.max(1).into()),
            };
            step.admitted = (0..self.status.batch).map_while(|_| self.line.pop_first()).map(|(_, key)| key).collect();
            self.admitted.extend(step.admitted.iter().cloned());
            (self.last_batch, self.status.last_batch) = (Some(now), Some(stamp(now)));
        } else {
            step.wake = due;
        }
        let overdue = due.is_none() && step.admitted.is_empty() && !pace.cooldown.is_zero();
        let (phase, message) = match self.unsettled.first() {
            _ if idle => ("Complete", String::new()),
            Some(key) => {
                let others = match self.unsettled.len() - 1 {
                    0 => String::new(),
                    count => format!(" and {count} more"),
                };
                (
                    if overdue { "Paused" } else { "Progressing" },
                    format!("waiting for Composition {key}{others} to be ready again"),
                )
            }
            None if self.admitted.is_empty() => ("Progressing", "waiting for the cooldown to end".into()),
            None => ("Progressing", "dispatching a batch".into()),
        };
        (self.status.phase, self.status.message) = (phase.into(), message);
        (self.status.total, self.status.waiting) = (self.members.len() as i64, self.line.len() as i64);
        step
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn fleet(size: usize) -> Fleet {
        let mut fleet = Fleet::default();
        for index in 0..size {
            fleet.set(&Key::new("a", &index.to_string()), Some(Standing::Waiting(format!("{index:04}"))));
        }
        fleet
    }

    proptest! {
        #[test]
        fn batches_double_up_to_the_cap_one_per_cooldown(size in 1..200usize, max_batch in 1..40u32) {
            let (mut fleet, pace, mut now) = (fleet(size), Pace { cooldown: MINUTE, max_batch }, Timestamp::UNIX_EPOCH);
            let (mut left, mut expected) = (size, 1);
            while left > 0 {
                let batch = fleet.step(2, pace, now).admitted;
                prop_assert_eq!(batch.len(), expected.min(left));
                prop_assert!(batch.iter().all(|key| fleet.set(key, Some(Standing::Settled))));
                prop_assert!(fleet.step(2, pace, now + MINUTE / 2).admitted.is_empty());
                (left, expected, now) = (left - batch.len(), (expected * 2).min(max_batch as usize), now + MINUTE);
            }
            prop_assert_eq!(&fleet.status().unwrap().phase, "Complete");
        }
    }

    #[test]
    fn an_unsettled_composition_pauses_the_rollout_and_a_new_generation_starts_small() {
        let (mut fleet, pace, start) = (fleet(9), Pace { cooldown: MINUTE, max_batch: 8 }, Timestamp::UNIX_EPOCH);
        let first = fleet.step(2, pace, start).admitted.remove(0);
        fleet.set(&first, Some(Standing::Unsettled));
        assert_eq!(fleet.step(2, pace, start + MINUTE * 9), Step::default());
        let status = fleet.status().unwrap();
        assert_eq!((status.phase.as_str(), status.waiting), ("Paused", 8));
        assert_eq!(status.message, "waiting for Composition a/0 to be ready again");
        fleet.set(&first, Some(Standing::Settled));
        assert_eq!(fleet.step(3, pace, start + MINUTE * 9).admitted.len(), 1);
    }

    #[test]
    fn without_a_cooldown_all_go_at_once() {
        let pace = Pace { cooldown: Duration::ZERO, max_batch: 2 };
        assert_eq!(fleet(9).step(2, pace, Timestamp::UNIX_EPOCH).admitted.len(), 9);
    }
}
