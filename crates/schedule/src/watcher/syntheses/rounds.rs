//! Holds back the Compositions whose inputs change, or which get requests, faster than syntheses can follow.
//!
//! If each change replaced the work in progress, no work would finish, and a widely shared input would keep every
//! stage busy with outdated work. So the first change that overtakes work in progress still replaces it, but makes the
//! Composition a *member*. Members get one synthesis in each round, and the Synthesizer rests between rounds that keep
//! coming.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rondo_objects::identity::Key;

use super::window::Activity;
use crate::clock::Moment;

/// The longest that a round is waited for, and the longest rest.
const LONGEST: Duration = Duration::from_secs(30);
/// A rest lasts this many times as long as the round before it.
const REST_FACTOR: u32 = 3;

#[derive(Clone, Copy, Default)]
enum RoundPhase {
    /// There has been no round lately.
    #[default]
    Idle,
    /// The first round is under way, and the next may follow it at once.
    First { since: Moment },
    /// A later round is under way, and a rest follows it.
    Repeated { since: Moment },
    /// The next round waits, which leaves the stages to others.
    Resting { until: Moment },
}

/// A member's leave to have one synthesis dispatched.
enum Ticket {
    Unused,
    /// The ticket is good for replacing the synthesis with this UUID, however many tries the write takes.
    Replaces(String),
}

/// The rounds of one Synthesizer's Compositions.
#[derive(Default)]
pub struct Rounds {
    phase: RoundPhase,
    members: BTreeSet<Key>,
    /// The members that wait for the next round.
    waiting: BTreeSet<Key>,
    /// The members whose work is in progress.
    busy: BTreeSet<Key>,
    tickets: BTreeMap<Key, Ticket>,
}

impl Rounds {
    /// How many Compositions go in rounds.
    pub fn size(&self) -> usize {
        self.members.len()
    }

    pub fn has_member(&self, key: &Key) -> bool {
        self.members.contains(key)
    }

    /// Takes note that a change overtakes a Composition's `newest` synthesis. A new member may still replace that.
    pub fn join(&mut self, key: &Key, newest: &str) {
        if self.members.insert(key.clone()) {
            self.tickets.insert(key.clone(), Ticket::Replaces(newest.into()));
        }
    }

    /// Whether a change may replace a Composition's `newest` synthesis now. If not, it waits for the next round.
    pub fn admits(&mut self, key: &Key, newest: &str) -> bool {
        if !self.has_member(key) {
            return true;
        }
        match self.tickets.get_mut(key) {
            Some(ticket @ Ticket::Unused) => {
                *ticket = Ticket::Replaces(newest.into());
                true
            }
            Some(Ticket::Replaces(uuid)) if uuid == newest => true,
            _ => {
                self.tickets.remove(key);
                self.waiting.insert(key.clone());
                false
            }
        }
    }

    /// Records what a member has under way after a look.
    pub fn record(&mut self, key: &Key, activity: Activity) {
        if !activity.owes_flooding_change {
            self.tickets.remove(key);
            self.waiting.remove(key);
        }
        if activity.is_in_progress {
            self.busy.insert(key.clone());
        } else {
            self.busy.remove(key);
        }
    }

    /// Moves on as far as possible, and returns the members of the round that begins, if one does.
    pub fn advance(&mut self, now: Moment) -> Vec<Key> {
        let is_in_progress = !self.busy.is_empty() || !self.tickets.is_empty();
        loop {
            match self.phase {
                RoundPhase::Idle if self.members.is_empty() => return Vec::new(),
                RoundPhase::Idle => self.phase = RoundPhase::First { since: now },
                RoundPhase::First { since } | RoundPhase::Repeated { since }
                    if is_in_progress && now < since + LONGEST =>
                {
                    return Vec::new();
                }
                RoundPhase::Repeated { since } => {
                    let rest = (now.saturating_sub(since) * REST_FACTOR).min(LONGEST);
                    self.phase = RoundPhase::Resting { until: now + rest };
                }
                RoundPhase::Resting { until } if now < until => return Vec::new(),
                RoundPhase::First { .. } | RoundPhase::Resting { .. } => return self.begin_round(now),
            }
        }
    }

    /// When the present round or rest ends at the latest.
    pub fn deadline(&self) -> Option<Moment> {
        match self.phase {
            RoundPhase::Idle => None,
            RoundPhase::First { since } | RoundPhase::Repeated { since } => Some(since + LONGEST),
            RoundPhase::Resting { until } => Some(until),
        }
    }

    /// Admits the members that wait. The others have caught up with their changes, and are members no longer.
    fn begin_round(&mut self, now: Moment) -> Vec<Key> {
        self.phase = if self.waiting.is_empty() { RoundPhase::Idle } else { RoundPhase::Repeated { since: now } };
        self.members = std::mem::take(&mut self.waiting);

        // A member whose work has outlasted the last round sits this one out.
        self.busy.retain(|key| self.members.contains(key));
        self.waiting = self.busy.clone();

        let admitted: Vec<Key> = self.members.difference(&self.busy).cloned().collect();
        self.tickets = admitted.iter().map(|key| (key.clone(), Ticket::Unused)).collect();
        admitted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_change_that_keeps_coming_gets_one_synthesis_in_each_round_with_rests_between() {
        let key = Key::new("a", "a");
        let activity = |is_in_progress| Activity { is_in_progress, owes_flooding_change: true, ..Activity::default() };
        let mut rounds = Rounds::default();

        rounds.join(&key, "1");
        assert!(rounds.admits(&key, "1"));
        assert!(!rounds.admits(&key, "2"));
        rounds.record(&key, activity(true));
        assert_eq!(rounds.advance(SECOND), []);

        rounds.record(&key, activity(false));
        assert_eq!(rounds.advance(SECOND * 2).len(), 1);
        assert!(rounds.admits(&key, "2"));
        assert!(!rounds.admits(&key, "3"));

        // The second round took two seconds, so the rest takes six.
        assert_eq!(rounds.advance(SECOND * 4), []);
        assert_eq!(rounds.deadline(), Some(SECOND * 10));
        assert_eq!(rounds.advance(SECOND * 10), [key]);
    }
}
