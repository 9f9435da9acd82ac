//! What the preflight of a rollout has to render, and what its reports add up to.
//!
//! Before the first step, each shard renders the new revision for its Compositions without storing anything, and
//! writes a report into `status.preflights`. The rollout goes on when the reports cover every Composition that waits.

mod next_entries;

use std::collections::HashSet;

use rondo_api::{Blocker, Composition, Decision, HeldDeletion, Preflight, RolloutState, Synthesizer, phases};
use rondo_objects::identity::Key;
use rondo_objects::selector::Shard;
use rondo_reconcile::gate::{self, Approvals, Refusal, foreseen_deletions, reports_under_way};
use rondo_status::lifecycle;

pub use self::next_entries::NextEntries;
use super::member::{Role, Rollout};
use super::{spec, tally};

/// How many Compositions a report, or the blockers of a rollout, name.
pub const NAMED: usize = 10;

/// How far the preflight has come.
pub(super) enum PreflightProgress {
    /// No report covers this Composition yet.
    Unreported(Blocker),
    Done {
        failed: usize,
        examples: Vec<Blocker>,
    },
}

/// Whether the preflight renders a Composition: one that waits for its turn, and renders well as it is.
pub fn includes(rollout: &Rollout, composition: &Composition) -> bool {
    rollout.role(composition) == Role::Pending
        && composition.status.hold.is_none()
        && !lifecycle::is_failing(composition)
}

/// The number of failures among so many Compositions after which rendering more would change nothing.
pub fn enough(rollout: &Rollout, members: usize) -> usize {
    spec::max_failures(rollout.policy, members) + NAMED
}

/// Whether the shard with this subject prefix and these Compositions has yet to report.
pub fn is_owed<'a>(rollout: &Rollout, prefix: &str, mut members: impl Iterator<Item = &'a Composition>) -> bool {
    let state = rollout.state;
    let is_in_preflight = rollout.is_under_way() && !state.position.preflighted && state.failure.is_empty();
    let report = rollout.synthesizer.status.preflights.get(prefix);
    let has_reported = report.is_some_and(|report| report.number == state.number);
    is_in_preflight && !has_reported && members.any(|member| rollout.role(member) == Role::Pending)
}

/// Adds the reports up.
pub(super) fn progress(rollout: &Rollout, members: &[&Composition]) -> PreflightProgress {
    let all_reports = rollout.synthesizer.status.preflights.values();
    let reports: Vec<&Preflight> = all_reports.filter(|report| report.number == rollout.state.number).collect();
    let shards: Vec<Shard> = reports.iter().copied().filter_map(shard_of).collect();

    for member in members {
        if rollout.role(member) == Role::Pending && !shards.iter().any(|shard| shard.holds(&member.metadata)) {
            let why = "its shard has yet to report the preflight";
            return PreflightProgress::Unreported(tally::awaited(member, why.into()));
        }
    }
    PreflightProgress::Done {
        failed: reports.iter().map(|report| usize::try_from(report.failed).unwrap_or(0)).sum(),
        examples: reports.iter().flat_map(|report| report.failures.clone()).collect(),
    }
}

fn shard_of(report: &Preflight) -> Option<Shard> {
    let namespace = (!report.namespace.is_empty()).then(|| report.namespace.clone());
    Some(Shard { namespace, labels: report.selector.parse().ok()? })
}

/// Whether a rollout waits for a decision about deletions, and not for the approval of a step.
pub fn awaits_deletions(state: &RolloutState) -> bool {
    state.phase == phases::AWAITING_APPROVAL && !state.position.preflighted
}

/// A shard's report with as many groups of deletions as the Synthesizer has room for beside the `others`' reports.
pub fn with_deletions<'a>(
    report: Preflight,
    groups: &[Vec<HeldDeletion>],
    others: impl Iterator<Item = &'a Preflight>,
) -> Preflight {
    let taken = others.filter(|other| other.number == report.number).flat_map(|other| &other.deletions);
    let deletions = gate::bounded(groups.iter().cloned(), taken);
    let unlisted = groups.iter().map(Vec::len).sum::<usize>() - deletions.len();
    Preflight { deletions, unlisted: unlisted as i64, ..report }
}

/// How many deletions the preflight of the rollout under way has had no room to list.
pub fn unlisted_deletions(synthesizer: &Synthesizer) -> usize {
    reports_under_way(synthesizer).filter_map(|report| usize::try_from(report.unlisted).ok()).sum()
}

/// The deletions that the preflight has listed, and that nobody has decided about.
pub fn undecided_deletions(synthesizer: &Synthesizer) -> Vec<&HeldDeletion> {
    let mut decided: HashSet<&str> = HashSet::new();
    for decision in [Decision::Delete, Decision::Keep] {
        decided.extend(gate::approved_ids(&synthesizer.metadata, decision));
    }
    foreseen_deletions(synthesizer).filter(|deletion| !decided.contains(deletion.id.as_str())).collect()
}

/// The groups of deletions that need an approval before this rollout, given the refusals that a Composition's new
/// output would meet.
pub fn deletions(composition: &Composition, refusals: &[Refusal], rollout: i64) -> Vec<Vec<HeldDeletion>> {
    let approvals = Approvals::of(composition);
    let mut groups: Vec<_> = refusals.iter().map(|refusal| approvals.foreseen(refusal, rollout)).collect();

    // A deletion that is held already is not the new revision's doing, and must not keep a fix from rolling out.
    let is_held = |new: &HeldDeletion| composition.status.held_deletions.iter().any(|held| held.object == new.object);
    groups.retain(|group| !group.iter().all(is_held));

    let name = Key::of(&composition.metadata).to_string();
    for deletion in groups.iter_mut().flatten() {
        deletion.composition.clone_from(&name);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shards_share_the_room_for_deletions_and_count_what_they_leave_out() {
        let large = HeldDeletion { object: "x".repeat(100 << 10), ..Default::default() };
        let groups = [vec![large.clone()], vec![large.clone(), large]];
        let report = |number| Preflight { number, ..Default::default() };
        let first = with_deletions(report(1), &groups, [].into_iter());
        let beside_first = |number| {
            let second = with_deletions(report(number), &groups, [&first].into_iter());
            (second.deletions.len(), second.unlisted)
        };
        assert_eq!([beside_first(1), beside_first(2)], [(1, 2), (3, 0)]);
    }
}
