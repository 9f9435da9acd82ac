//! Paces the Compositions whose inputs change, or which are asked for, faster than they can follow.
//!
//! If each change replaced the work in progress, none would finish, and a widely shared input would keep every stage
//! busy with outdated work. So such Compositions go in rounds, and a Synthesizer rests between rounds that keep coming.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rondo_objects::identity::Key;

use super::Moment;

/// The longest that a round is waited for, and the longest rest.
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
enum Phase {
    /// There has been no round lately.
    #[default]
    Idle,
    /// A round is under way. It is a `repeat` if it followed another directly.
    Running { since: Moment, repeat: bool },
    /// The next round waits, which leaves the stages to others.
    Resting { until: Moment },
}

/// The rounds of one Synthesizer's Compositions.
#[derive(Default)]
pub struct Repeats {
    phase: Phase,
    /// Those that have been overtaken by a change, and so go in rounds.
    members: BTreeSet<Key>,
    /// Those of them that wait for the next round, and whose work is in progress.
    waiting: BTreeSet<Key>,
    busy: BTreeSet<Key>,
    /// Those that may go, each with the synthesis that it replaces, once that is known. A turn is good for one.
    admitted: BTreeMap<Key, Option<String>>,
}

impl Repeats {
    /// Whether a change of an input may be dispatched now. The first that overtakes work in progress still replaces it.
    pub fn admits(&mut self, key: &Key, newest: &str, overtakes: bool) -> bool {
        if !self.members.contains(key) {
            self.members.extend(overtakes.then(|| key.clone()));
            self.admitted.extend(overtakes.then(|| (key.clone(), Some(newest.into()))));
            return true;
        }
        let admitted =
            self.admitted.get_mut(key).is_some_and(|replaces| replaces.get_or_insert_with(|| newest.into()) == newest);
        if !admitted {
            self.admitted.remove(key);
            self.waiting.insert(key.clone());
        }
        admitted
    }

    /// How many Compositions go in rounds.
    pub fn overtaken(&self) -> usize {
        self.members.len()
    }

    /// Records how a Composition stands after a look. Returns whether the rounds have to be looked at.
    pub fn note(&mut self, key: &Key, owed: bool, busy: bool) -> bool {
        if !self.members.contains(key) {
            return false;
        }
        if !owed {
            self.admitted.remove(key);
            self.waiting.remove(key);
        }
        _ = if busy { self.busy.insert(key.clone()) } else { self.busy.remove(key) };
        true
    }

    /// Those whose turn has come, and when to look again.
    pub fn step(&mut self, now: Moment) -> (Vec<Key>, Option<Moment>) {
        let in_progress = !self.busy.is_empty() || !self.admitted.is_empty();
        let repeat = match self.phase {
            Phase::Idle if self.members.is_empty() => return (Vec::new(), None),
            Phase::Idle => {
                self.phase = Phase::Running { since: now, repeat: false };
                return self.step(now);
            }
            Phase::Running { since, .. } if in_progress && now < since + LONGEST => {
                return (Vec::new(), Some(since + LONGEST));
            }
            Phase::Running { since, repeat: true } => {
                self.phase = Phase::Resting { until: now + (now.saturating_sub(since) * 3).min(LONGEST) };
                return self.step(now);
            }
            Phase::Resting { until } if now < until => return (Vec::new(), Some(until)),
            Phase::Running { .. } | Phase::Resting { .. } => !self.waiting.is_empty(),
        };
        // One whose run outlasts the round sits the next one out.
        let (late, next): (BTreeSet<_>, BTreeSet<_>) =
            std::mem::take(&mut self.waiting).into_iter().partition(|key| self.busy.contains(key));
        self.members = late.iter().chain(&next).cloned().collect();
        self.busy.retain(|key| late.contains(key));
        (self.waiting, self.admitted) = (late, next.into_iter().map(|key| (key, None)).collect());
        self.phase = if repeat { Phase::Running { since: now, repeat } } else { Phase::Idle };
        (self.admitted.keys().cloned().collect(), repeat.then_some(now + LONGEST))
    }
}
