//! What the trials of a preflight have found, and what a failed trial means. Nothing here does I/O.

use std::cell::RefCell;

use rondo_api::{Blocker, Composition, HeldDeletion, Preflight, Synthesizer};
use rondo_functions::Problem;
use rondo_objects::selector::Shard;
use rondo_schedule::rollout::preflight;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_status::health::is_out_of_reach;
use rondo_status::inputs::out_of_lockstep;

/// The deletions that need approval because one object would be deleted.
pub type DeletionGroup = Vec<HeldDeletion>;

/// What one shard reports.
pub struct ShardReport {
    /// The report without deletions. How many of those it has room for depends on the other shards' reports.
    pub summary: Preflight,
    pub deletions: Vec<DeletionGroup>,
}

/// Collects from trials that run concurrently.
#[derive(Default)]
pub struct Findings {
    deletions: RefCell<Vec<DeletionGroup>>,
}

impl Findings {
    pub fn add_deletions(&self, groups: Vec<DeletionGroup>) {
        self.deletions.borrow_mut().extend(groups);
    }

    /// The report for the rollout with this number. It does not depend on the order in which the trials ended.
    pub fn into_report(self, number: i64, shard: &Shard, mut failures: Vec<Blocker>) -> ShardReport {
        let mut deletions = self.deletions.into_inner();
        deletions
            .sort_by_cached_key(|group| group.first().map(|first| (first.composition.clone(), first.object.clone())));

        let failed = failures.len() as i64;
        failures.truncate(preflight::NAMED);
        let summary = Preflight {
            number,
            namespace: shard.namespace.clone().unwrap_or_default(),
            selector: shard.labels.to_string(),
            failed,
            failures,
            ..Default::default()
        };
        ShardReport { summary, deletions }
    }
}

/// What follows when a trial gives no output.
#[derive(Debug, PartialEq)]
pub enum FailedTrial {
    /// Wait for a slot, and render again.
    TryAgain,
    /// The problem says nothing about the revision, so the Composition does not count against it.
    Inconclusive,
    /// The problem counts. Its message is masked.
    Counts(Problem),
}

impl FailedTrial {
    pub fn of(problem: Problem, run: &Run, mask: &Mask, definition: &Synthesizer, composition: &Composition) -> Self {
        // Inputs that are made for one generation of the Synthesizer will be made anew for the next.
        let inputs_will_follow = || {
            let revisions = run.inputs.as_ref();
            revisions.is_some_and(|revisions| out_of_lockstep(revisions, definition, composition).is_some())
        };
        match problem {
            Problem::Busy => Self::TryAgain,
            Problem::Waiting(_) => Self::Inconclusive,
            _ if inputs_will_follow() => Self::Inconclusive,
            Problem::Transient(_) if is_out_of_reach(composition) => Self::Inconclusive,
            Problem::Transient(why) => Self::Counts(Problem::Transient(mask.hide(&why))),
            Problem::Permanent(why) => Self::Counts(Problem::Permanent(mask.hide(&why))),
        }
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::InputRevision;
    use serde_json::json;

    use super::*;

    fn failed_trial(problem: Problem, run: &Run) -> FailedTrial {
        let mut mask = Mask::default();
        mask.extend(["hunter2".to_owned()]);
        let definition = serde_json::from_value(json!({"metadata": {"generation": 2}})).unwrap();
        FailedTrial::of(problem, run, &mask, &definition, &Composition::default())
    }

    #[test]
    fn a_real_failure_counts_with_its_message_masked() {
        let run = Run::default();
        assert_eq!(
            failed_trial(Problem::permanent("bad hunter2"), &run),
            FailedTrial::Counts(Problem::permanent("bad ***"))
        );
        assert_eq!(
            failed_trial(Problem::transient("bad hunter2"), &run),
            FailedTrial::Counts(Problem::transient("bad ***"))
        );
        assert_eq!(failed_trial(Problem::Busy, &run), FailedTrial::TryAgain);
    }

    #[test]
    fn awaited_values_and_inputs_of_an_older_generation_do_not_count() {
        assert_eq!(failed_trial(Problem::Waiting(String::new()), &Run::default()), FailedTrial::Inconclusive);

        let behind = InputRevision { synthesizer_generation: Some(1), ..Default::default() };
        let run = Run { inputs: Some(vec![behind]), ..Default::default() };
        assert_eq!(failed_trial(Problem::permanent("not in lockstep"), &run), FailedTrial::Inconclusive);
    }

    #[test]
    fn a_report_counts_all_failures_and_names_a_few() {
        let findings = Findings::default();
        let failures = vec![Blocker::default(); preflight::NAMED + 1];

        let summary = findings.into_report(1, &Shard::default(), failures).summary;

        assert_eq!(summary.failures.len(), preflight::NAMED);
        assert_eq!(summary.failed, preflight::NAMED as i64 + 1);
    }
}
