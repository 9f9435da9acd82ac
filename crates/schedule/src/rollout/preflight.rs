//! What the preflight of a rollout has to render, and what its reports add up to.

use std::collections::{HashMap, HashSet};

use rondo_api::{Blocker, Composition, Decision, HeldDeletion, Preflight, RolloutState, Synthesizer, phases};
use rondo_manifest::policy::{Modes, PruneLimit};
use rondo_objects::identity::{self, Identity, Key, version_number};
use rondo_objects::meta;
use rondo_objects::selector::Shard;
use rondo_reconcile::gate::{self, Approvals, Refusal, foreseen_deletions, reports_under_way};
use rondo_slices::codec::Content;
use rondo_slices::entry::Entry;
use rondo_slices::stored::Stored;
use rondo_status::lifecycle;

use super::{Role, Rollout, policy, tally};

/// How many failures a report names.
pub const NAMED: usize = 10;

/// How the preflight stands.
pub(super) enum Outcome {
    /// No report covers this Composition yet.
    Awaited(Option<Blocker>),
    /// So many have failed, among them these.
    Done(usize, Vec<Blocker>),
}

/// Whether a Composition is rendered: it awaits its turn, and renders well as it is.
pub fn includes(rollout: &Rollout, composition: &Composition) -> bool {
    rollout.role(composition) == Role::Pending
        && composition.status.hold.is_none()
        && !lifecycle::is_failing(composition)
}

/// After so many failures among these Compositions, rendering more would change nothing.
pub fn enough(rollout: &Rollout, members: usize) -> usize {
    policy::budget(rollout.policy, members) + NAMED
}

/// Whether a shard with these Compositions has yet to report.
pub fn is_owed<'a>(rollout: &Rollout, prefix: &str, mut members: impl Iterator<Item = &'a Composition>) -> bool {
    let (state, report) = (rollout.state, rollout.synthesizer.status.preflights.get(prefix));
    rollout.is_under_way()
        && !state.position.preflighted
        && state.failure.is_empty()
        && report.is_none_or(|report| report.number != state.number)
        && members.any(|member| rollout.role(member) == Role::Pending)
}

/// `reached` is the version up to which `members` is known. A report may have seen more of them wait for an input.
pub(super) fn outcome(rollout: &Rollout, members: &[&Composition], reached: u64) -> Outcome {
    let reports = rollout.synthesizer.status.preflights.values().filter(|report| report.number == rollout.state.number);
    let shard = |report: &Preflight| {
        Some(Shard {
            namespace: Some(report.namespace.clone()).filter(|name| !name.is_empty()),
            labels: report.selector.parse().ok()?,
        })
    };
    let shards = Vec::from_iter(reports.clone().filter_map(shard));
    let uncovered = |member: &&&Composition| {
        rollout.role(member) == Role::Pending && !shards.iter().any(|shard| shard.holds(&member.metadata))
    };
    match members.iter().find(uncovered) {
        Some(member) => {
            Outcome::Awaited(Some(tally::blocker(member, "its shard has yet to report the preflight".into(), false)))
        }
        None if reports.clone().any(|report| version_number(&report.version) > reached) => Outcome::Awaited(None),
        None => Outcome::Done(
            reports.clone().map(|report| usize::try_from(report.failed).unwrap_or(0)).sum(),
            reports.flat_map(|report| report.failures.clone()).collect(),
        ),
    }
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

/// Those of them that nobody has decided about.
pub fn undecided_deletions(synthesizer: &Synthesizer) -> Vec<&HeldDeletion> {
    let decided =
        [Decision::Delete, Decision::Keep].map(|decision| gate::approved_ids(&synthesizer.metadata, decision));
    let decided: HashSet<&str> = decided.into_iter().flatten().collect();
    foreseen_deletions(synthesizer).filter(|deletion| !decided.contains(deletion.id.as_str())).collect()
}

/// What has to be approved for a Composition before this rollout, given the refusals that its new output would meet.
/// What it holds already is no doing of the new revision, and must not keep that from mending things.
pub fn deletions(composition: &Composition, refusals: &[Refusal], rollout: i64) -> Vec<Vec<HeldDeletion>> {
    let (approvals, held) = (Approvals::of(composition), &composition.status.held_deletions);
    let mut groups = Vec::from_iter(refusals.iter().map(|refusal| approvals.foreseen(refusal, rollout)));
    groups.retain(|group| !group.iter().all(|new| held.iter().any(|old| old.object == new.object)));
    let name = Key::of(&composition.metadata).to_string();
    groups.iter_mut().flatten().for_each(|deletion| deletion.composition.clone_from(&name));
    groups
}

/// The entries that a new output would have, as far as it takes to foresee deletions.
pub struct NextEntries {
    /// Those of the output, and a tombstone for each object that it drops and that the current synthesis wants.
    pub entries: Vec<Entry>,
    /// How many objects the current synthesis wants.
    before: usize,
}

impl NextEntries {
    /// Compares the objects of the current synthesis with a new output.
    pub fn new(mut current: Vec<Stored>, output: Vec<Content>, namespace: &str) -> Self {
        let mut next = Vec::from_iter(output.into_iter().filter_map(|content| Stored::unsliced(content, namespace)));
        // Nothing is pruned while a name is awaited.
        let awaits_a_name = next.iter().any(|new| identity::is_unnamed(&new.object.kind));
        let positions: HashMap<Identity, usize> =
            next.iter().enumerate().map(|(position, new)| (Identity::from(&new.object), position)).collect();
        current.retain(|old| !old.deleted && !old.patch && !identity::is_pseudo(&old.object.kind));
        let before = current.len();
        for mut old in current {
            match positions.get(&Identity::from(&old.object)) {
                Some(position) => next[*position].prior = old.applied(),
                None if awaits_a_name => {}
                None => {
                    old.begin_deletion();
                    next.push(Stored { deleted: true, ..old });
                }
            }
        }
        Self { entries: next.into_iter().map(Entry::from).collect(), before }
    }

    /// Why they would pass a Composition's prune limit, if they would.
    pub fn excess(&self, composition: &Composition, limit: PruneLimit) -> Option<String> {
        let view = meta::cel_view(composition);
        let is_pruned = |entry: &&Entry| {
            let modes = || Modes::for_removal(&entry.stored.head.get(), &view);
            entry.stored.deleted && modes().is_ok_and(|modes| modes.prune && !modes.hands_off())
        };
        let pruned = self.entries.iter().filter(is_pruned).count();
        limit.excess(pruned, self.before - pruned)
    }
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
