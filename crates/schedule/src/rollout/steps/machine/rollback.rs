//! Takes a rollout back, and follows the Compositions until they have returned.

use std::time::Duration;

use rondo_api::{Composition, StableVersion, Synthesis, phases};
use rondo_objects::meta;
use rondo_objects::words::first_few;
use rondo_status::lifecycle;

use super::Machine;
use crate::rollout::steps::member::Rollout;
use crate::rollout::steps::preflight::NAMED;
use crate::rollout::steps::tally;

impl Machine<'_> {
    /// Goes back to a version because somebody has asked for that.
    pub(super) fn undo(&mut self, target: StableVersion) {
        if self.state.revision > target.revision {
            self.mark_failed(self.state.revision);
        }

        // What came after the target no longer counts as having run before.
        if target != self.stable_version() {
            let earlier = &mut self.state.earlier;
            match earlier.iter().rposition(|version| *version == target) {
                Some(position) => earlier.truncate(position),
                None => earlier.retain(|version| version.revision < target.revision),
            }
        }
        self.roll_back(target, "it was undone by hand".into());
    }

    pub(super) fn roll_back(&mut self, target: StableVersion, why: String) {
        self.renew();
        self.reject_snapshots_beyond(&target);
        let newest = self.facts.newest;
        self.state.rejected_revision = if target.revision == newest { 0 } else { newest };
        self.state.rejection = why;

        self.state.number = self.state.number.saturating_add(1);
        self.state.revision = target.revision;
        self.state.snapshots = target.snapshots;
        self.make_stable();
        self.show_rolling_back();
    }

    fn reject_snapshots_beyond(&mut self, target: &StableVersion) {
        let snapshots = &self.facts.history.snapshots;
        let state = &self.state;
        let is_a_change = |number: i64| match snapshots.get(number) {
            Some(snapshot) => !snapshot.first,
            // The snapshot may only be out of view.
            None => state.number > state.ended && number == state.newest_snapshot,
        };
        let is_taken_back =
            |number| state.snapshots.contains(number) && !target.snapshots.contains(number) && is_a_change(number);

        let taken_back = self.snapshots_where(is_taken_back);
        // A snapshot that was passed over must not come back when the one that replaced it goes.
        let was_passed_over =
            |number| number < state.snapshots.highest() && !target.snapshots.contains(number) && is_a_change(number);
        let rejected = self.snapshots_where(|number| {
            taken_back.contains(number) || was_passed_over(number) || state.rejected_snapshots.contains(number)
        });
        let changes = snapshots.changes(&target.snapshots, &state.snapshots);

        if state.revision != target.revision {
            self.state.rejected_with_revision = taken_back;
        }
        self.state.rejected_snapshots = rejected;
        self.state.changed_inputs = changes.iter().take(NAMED).map(|change| change.to.describe()).collect();
    }

    fn show_rolling_back(&mut self) {
        let mut target = format!("revision {}", self.state.stable_revision);
        if !self.state.changed_inputs.is_empty() {
            target += &format!(" and the earlier content of input {}", first_few(self.state.changed_inputs.clone()));
        }
        self.set_phase(phases::ROLLING_BACK, format!("going back to {target}, because {}", self.state.rejection));
    }

    /// Ends a rollback when every Composition that can go back has done so, or when the deadline has passed.
    pub(super) fn watch_rollback(&mut self) {
        let members = self.facts.members.iter().copied();
        let behind: Vec<_> = members.filter(|member| self.has_yet_to_go_back(member)).take(NAMED).collect();
        let deadline = self.deadline(Duration::ZERO);
        let was_rolled_back = !self.state.rejection.is_empty();
        if behind.is_empty() || !was_rolled_back || deadline <= self.facts.now {
            self.show_ended();
            self.wake_at_once();
        } else {
            self.show_rolling_back();
            self.wake = Some(deadline);
        }

        self.state.blockers.retain(|blocker| blocker.failed);
        if was_rolled_back {
            let blockers = behind.into_iter().map(|member| tally::awaited(member, "it has yet to go back".into()));
            self.state.blockers.extend(blockers);
        }
    }

    /// Whether a Composition can go back to the stable version, and has not been reconciled with it yet.
    fn has_yet_to_go_back(&self, member: &Composition) -> bool {
        let is_held_up = member.spec.suspend || meta::deleting(&member.metadata) || member.status.hold.is_some();
        let Some(current) = &member.status.current_synthesis else { return false };
        if is_held_up {
            return false;
        }

        let snapshots = self.rollout().wanted_snapshots(member).unwrap_or_default();
        let is_stable = |synthesis: &Synthesis| {
            let rendered = self.facts.history.of(synthesis, self.facts.synthesizer);
            let has_revision = !Rollout::follows(member) || rendered == Some(self.state.stable_revision);
            has_revision && !snapshots.differ_from(member, synthesis)
        };
        !is_stable(current)
            || current.progress.is_none()
            || lifecycle::running(member).is_some_and(|running| !is_stable(running))
    }
}
