//! Counts the Compositions by state. The active watcher does so when metrics are asked for, and at no other time.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::{Composition, Condition, Synthesizer, phases, reasons};
use tokio::sync::{mpsc, oneshot};

use crate::locked;

/// Anybody may write a status, so a word that is not here counts as `OTHER`.
const STATUSES: [&str; 18] = [
    reasons::READY,
    reasons::UNHEALTHY,
    reasons::STALLED,
    reasons::NOT_READY,
    reasons::RECONCILING,
    reasons::PENDING_SYNTHESIS,
    reasons::SYNTHESIZING,
    reasons::SYNTHESIS_BACKOFF,
    reasons::WRITE_REFUSED,
    reasons::MISSING_SYNTHESIZER,
    reasons::MISSING_REVISION,
    reasons::MISSING_INPUTS,
    reasons::MISMATCHED_INPUTS,
    reasons::WAITING_ON_DEPENDENCIES,
    reasons::CIRCULAR_DEPENDENCY,
    reasons::WAITING_ON_DEPENDENTS,
    reasons::DELETING,
    reasons::SUSPENDED,
];
const PHASES: [&str; 7] = [
    phases::PROGRESSING,
    phases::AWAITING_APPROVAL,
    phases::PAUSED,
    phases::ROLLING_BACK,
    phases::ROLLED_BACK,
    phases::STALLED,
    phases::COMPLETE,
];
const OTHER: &str = "Other";

/// How many Compositions and Synthesizers there are in each state.
pub(crate) struct Census {
    /// The Compositions, by `simplified.status`.
    pub by_status: BTreeMap<&'static str, u64>,
    /// The Compositions that have an object which is down.
    pub unhealthy: u64,
    /// The Compositions that need a person.
    pub stalled: u64,
    /// The Compositions that have been unsettled for too long.
    pub stuck: u64,
    /// The Synthesizers, by the phase of their rollout.
    pub rollouts: [(&'static str, u64); PHASES.len()],
    /// The rollouts that have paused or rolled back, and need a person.
    pub rollouts_stalled: u64,
    /// The steps that unfinished rollouts have yet to complete.
    pub steps_left: u64,
}

/// A scrape's request for a census.
pub struct Question {
    stuck_after: Duration,
    answer: oneshot::Sender<Census>,
}

static WATCHER: Mutex<Option<mpsc::Sender<Question>>> = Mutex::new(None);

/// The requests for a census. The caller counts as the active watcher until it drops the receiver.
pub fn questions() -> mpsc::Receiver<Question> {
    let (sender, receiver) = mpsc::channel(4);
    *locked(&WATCHER) = Some(sender);
    receiver
}

/// Whether this process has the active watcher.
pub(crate) fn is_leader() -> bool {
    locked(&WATCHER).as_ref().is_some_and(|watcher| !watcher.is_closed())
}

/// `None` unless this process has the active watcher, and that has seen the whole cluster.
pub(crate) async fn take(stuck_after: Duration) -> Option<Census> {
    let (answer, census) = oneshot::channel();
    locked(&WATCHER).as_ref()?.try_send(Question { stuck_after, answer }).ok()?;
    census.await.ok()
}

impl Question {
    /// Counts all that the watcher knows, and hands the result to the scrape that has asked.
    pub fn answer<'a>(
        self,
        compositions: impl Iterator<Item = &'a Composition>,
        synthesizers: impl Iterator<Item = &'a Synthesizer>,
    ) {
        let mut census = Census::new();
        let now = Timestamp::now();
        for composition in compositions {
            census.add_composition(composition, self.stuck_after, now);
        }
        for synthesizer in synthesizers {
            census.add_synthesizer(synthesizer);
        }
        let _ = self.answer.send(census);
    }
}

impl Census {
    /// Every state is there with a count of zero, so that its series does not come and go.
    fn new() -> Self {
        Self {
            by_status: STATUSES.into_iter().chain([OTHER]).map(|status| (status, 0)).collect(),
            unhealthy: 0,
            stalled: 0,
            stuck: 0,
            rollouts: PHASES.map(|phase| (phase, 0)),
            rollouts_stalled: 0,
            steps_left: 0,
        }
    }

    fn add_composition(&mut self, composition: &Composition, stuck_after: Duration, now: Timestamp) {
        let status = &composition.status;
        let word = STATUSES.into_iter().find(|word| *word == status.simplified.status).unwrap_or(OTHER);
        *self.by_status.entry(word).or_default() += 1;

        let progress = status.current_synthesis.as_ref().and_then(|current| current.progress.as_ref());
        // Nothing monitors a Composition that is suspended or being deleted, so its record may be out of date.
        let is_monitored = !composition.spec.suspend && composition.metadata.deletion_timestamp.is_none();
        if is_monitored && progress.is_some_and(|progress| !progress.outage.is_empty()) {
            self.unhealthy += 1;
        }
        if is_stalled(&status.conditions) {
            self.stalled += 1;
        }
        if let Some(since) = unsettled_since(composition)
            && Duration::try_from(now.duration_since(since)).is_ok_and(|waited| waited > stuck_after)
        {
            self.stuck += 1;
        }
    }

    fn add_synthesizer(&mut self, Synthesizer { status, .. }: &Synthesizer) {
        if let Some((_, count)) = self.rollouts.iter_mut().find(|(phase, _)| *phase == status.phase) {
            *count += 1;
        }
        if is_stalled(&status.conditions) {
            self.rollouts_stalled += 1;
        }
        if let Some(rollout) = &status.rollout
            && rollout.number > rollout.ended
        {
            let left = rollout.steps.iter().filter(|step| step.total > 0 && step.phase != phases::COMPLETE);
            self.steps_left += left.count() as u64;
        }
    }
}

fn is_stalled(conditions: &[Condition]) -> bool {
    conditions.iter().any(|condition| condition.r#type == "Stalled" && condition.status == "True")
}

/// Since when a Composition has been deleting, without a synthesis, or not applied. Waiting to be ready does not count.
fn unsettled_since(composition: &Composition) -> Option<Timestamp> {
    if let Some(deleted) = &composition.metadata.deletion_timestamp {
        return Some(deleted.0);
    }
    if composition.spec.suspend {
        return None;
    }
    let since = match &composition.status.current_synthesis {
        None => &composition.metadata.creation_timestamp,
        Some(current) if current.reconciled.is_none() => &current.initialized,
        Some(_) => return None,
    };
    since.as_ref().map(|time| time.0)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn stuck_is_long_deleting_unsynthesized_or_unapplied() {
        let [old, recent, now] = ["2026-01-01T00:00:00Z", "2026-01-01T00:59:00Z", "2026-01-01T01:00:00Z"];
        let stuck = |metadata: Value, suspend: bool, current: Value| {
            let status = json!({"currentSynthesis": current, "simplified": {"status": "made up"}});
            let composition = json!({"metadata": metadata, "spec": {"suspend": suspend}, "status": status});
            let composition: Composition = serde_json::from_value(composition).unwrap();
            let mut census = Census::new();
            census.add_composition(&composition, Duration::from_secs(180), now.parse().unwrap());
            assert_eq!(census.by_status[OTHER], 1);
            census.stuck == 1
        };
        let applied = json!({"initialized": old, "reconciled": old});
        assert!(stuck(json!({"creationTimestamp": old}), false, Value::Null));
        assert!(!stuck(json!({"creationTimestamp": old}), true, Value::Null));
        assert!(!stuck(json!({"creationTimestamp": recent}), false, Value::Null));
        assert!(stuck(json!({}), false, json!({"initialized": old})));
        assert!(!stuck(json!({"creationTimestamp": old}), false, json!({"initialized": recent})));
        assert!(!stuck(json!({"creationTimestamp": old}), false, applied.clone()));
        assert!(stuck(json!({"deletionTimestamp": old}), true, applied));
    }
}
