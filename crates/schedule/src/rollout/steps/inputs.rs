//! Which snapshot of each deferred input a Composition is to read.

use std::collections::BTreeMap;
use std::rc::Rc;

use rondo_api::{Composition, InputRevision, Ref, SnapshotSet, Synthesis, Synthesizer, reasons};
use rondo_status::{inputs, lifecycle};

use super::member::Rollout;
use crate::rollout::snapshots::{Snapshot, Snapshots};

/// What a deferred ref gives a Composition.
pub enum KeptInput<'a> {
    /// Nothing is bound to the ref.
    Unbound,
    /// The input's first snapshot has yet to be taken.
    NotTaken,
    /// The snapshot that the Composition should read does not exist, and the live object may not be rolled out.
    Lost,
    /// The Composition is to read this snapshot.
    Snapshot(&'a Rc<Snapshot>),
}

/// The refs whose changes go through a rollout.
pub fn deferred_refs(synthesizer: &Synthesizer) -> impl Iterator<Item = &Ref> {
    synthesizer.spec.refs.iter().filter(|reference| reference.defer)
}

/// Whether going from one version of an input to another calls for a synthesis, in either direction.
fn matters(composition: &Composition, from: Option<&InputRevision>, to: Option<&InputRevision>) -> bool {
    let declared = |version: Option<&InputRevision>| version?.revision;
    let declares_no_change = declared(from).is_some() && declared(from) == declared(to);
    inputs::heeded(composition, to.or(from)) && !declares_no_change
}

/// Whether a Composition is suspended or held. Inputs that are out of lockstep do not count, since a turn may end that.
fn cannot_be_synthesized(composition: &Composition) -> bool {
    let is_held = composition.status.hold.as_ref().is_some_and(|hold| hold.reason != reasons::MISMATCHED_INPUTS);
    is_held || composition.spec.suspend
}

fn version_read<'a>(synthesis: &'a Synthesis, key: &str) -> Option<&'a InputRevision> {
    synthesis.input_revisions.iter().find(|input| input.key == key)
}

/// The snapshots that a Composition is to read, by the keys of their refs.
#[derive(Clone, Debug, Default)]
pub struct WantedSnapshots(BTreeMap<String, Rc<Snapshot>>);

impl WantedSnapshots {
    /// The snapshots of a set for a Composition, as far as they exist.
    pub fn under(set: &SnapshotSet, snapshots: &Snapshots, composition: &Composition, revision: &Synthesizer) -> Self {
        let of_ref = |reference: &Ref| {
            let snapshot = snapshots.of_ref(reference, composition)?.under(set)?;
            Some((reference.key.clone(), snapshot.clone()))
        };
        Self(deferred_refs(revision).filter_map(of_ref).collect())
    }

    /// Leaves out the snapshot for a ref, so that its input is read as it is.
    pub fn remove(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// Their numbers, as a synthesis records them.
    pub fn numbers(&self) -> BTreeMap<String, i64> {
        self.0.iter().map(|(key, snapshot)| (key.clone(), snapshot.number)).collect()
    }

    /// Whether a synthesis has read another snapshot for a ref, in a way that calls for a new synthesis. It is `None`
    /// unless both have a snapshot for the ref.
    pub fn differs_for(&self, key: &str, composition: &Composition, synthesis: &Synthesis) -> Option<bool> {
        let wanted = self.0.get(key)?;
        let read = *synthesis.snapshots.get(key)?;
        Some(read != wanted.number && matters(composition, version_read(synthesis, key), wanted.version.as_ref()))
    }

    /// Whether that is so for any ref.
    pub fn differ_from(&self, composition: &Composition, synthesis: &Synthesis) -> bool {
        self.0.keys().any(|key| self.differs_for(key, composition, synthesis) == Some(true))
    }
}

impl<'a> Rollout<'a> {
    /// What a deferred ref gives a Composition now.
    pub fn kept_input(&self, composition: &Composition, reference: &Ref) -> KeptInput<'a> {
        if inputs::bound(reference, composition).is_none() {
            return KeptInput::Unbound;
        }
        let Some(input) = self.history.snapshots.of_ref(reference, composition) else {
            return if self.lacks_snapshots() { KeptInput::Lost } else { KeptInput::NotTaken };
        };

        let stable = || input.under(&self.state.stable_snapshots);
        let wanted = match self.turn(composition) {
            Some(turn) if turn.number == self.state.number => input.under(&self.state.snapshots),
            // A newer rollout has replaced the one that gave this turn, so the Composition keeps what it got then.
            Some(_) => {
                let read = lifecycle::newest(composition).and_then(|newest| newest.snapshots.get(&reference.key));
                read.and_then(|number| input.get(*number)).or_else(stable)
            }
            None => stable(),
        };
        wanted.map_or(KeptInput::Lost, KeptInput::Snapshot)
    }

    /// Whether a Composition goes on with its snapshot of an input that has been deleted. It does so during a rollout
    /// and after a rollback.
    pub fn outlasts_input(&self, composition: &Composition, reference: &Ref) -> bool {
        let has_content =
            matches!(self.kept_input(composition, reference), KeptInput::Snapshot(kept) if kept.version.is_some());
        has_content && self.state.completed < self.state.number
    }

    /// The snapshots that a Composition is to read now. The error is a ref whose snapshot is lost.
    pub fn wanted_snapshots(&self, composition: &Composition) -> Result<WantedSnapshots, &'a Ref> {
        let mut wanted = BTreeMap::new();
        let revision = self.history.get(self.wanted(composition));
        for reference in revision.into_iter().flat_map(|revision| deferred_refs(&revision.synthesizer)) {
            match self.kept_input(composition, reference) {
                KeptInput::Snapshot(snapshot) => _ = wanted.insert(reference.key.clone(), snapshot.clone()),
                KeptInput::Lost => return Err(reference),
                KeptInput::Unbound | KeptInput::NotTaken => {}
            }
        }
        Ok(WantedSnapshots(wanted))
    }

    /// Whether a Composition reads the input that a snapshot was taken of, or will once it has had its turn.
    pub fn reads_input_of(&self, composition: &Composition, snapshot: i64) -> bool {
        let revisions = [self.wanted(composition), self.state.revision].map(|number| self.history.get(number));
        let refs = revisions.into_iter().flatten().flat_map(|revision| deferred_refs(&revision.synthesizer));
        let mut inputs = refs.filter_map(|reference| self.history.snapshots.of_ref(reference, composition));
        inputs.any(|input| input.get(snapshot).is_some())
    }

    /// The highest number that a snapshot has or that the state mentions. No number is used twice.
    pub fn highest_snapshot(&self) -> i64 {
        let state = self.state;
        let mentioned =
            [&state.snapshots, &state.stable_snapshots, &state.rejected_snapshots].map(SnapshotSet::highest);
        mentioned.into_iter().fold(self.history.snapshots.highest(), i64::max)
    }

    /// The number of the latest snapshot that is being rolled out or has been rolled back; 0 if there is none.
    pub fn latest_unsettled_snapshot(&self) -> i64 {
        let being_rolled_out = if self.is_under_way() { self.state.newest_snapshot } else { 0 };
        being_rolled_out.max(self.state.rejected_snapshots.highest())
    }

    /// Whether the state is about snapshots that are not in view, because a watch or a restore is behind.
    pub fn lacks_snapshots(&self) -> bool {
        self.history.snapshots.highest() < self.latest_unsettled_snapshot()
    }

    /// Whether the rollout has a change of a deferred input that a Composition has yet to get.
    pub fn has_input_for(&self, composition: &Composition) -> bool {
        // One that cannot be synthesized proves nothing, and its own input must not pause everybody's rollouts. Skipping
        // it for a shared input, however, could leave that input unproven for all.
        if cannot_be_synthesized(composition) && !(self.is_under_way() && self.state.changes_shared_input) {
            return false;
        }
        let Some(revision) = self.history.get(self.wanted(composition)) else { return false };
        deferred_refs(&revision.synthesizer).any(|reference| self.changes_ref(composition, reference))
    }

    fn changes_ref(&self, composition: &Composition, reference: &Ref) -> bool {
        let input = self.history.snapshots.of_ref(reference, composition);
        let Some(offered) = input.and_then(|input| input.under(&self.state.snapshots)) else { return false };
        let KeptInput::Snapshot(kept) = self.kept_input(composition, reference) else { return false };
        if kept.number != offered.number {
            return matters(composition, kept.version.as_ref(), offered.version.as_ref());
        }

        // A synthesis from before the input had snapshots may have read an older version than the first of them.
        let Some(last) = lifecycle::newest(composition) else { return false };
        let read = version_read(last, &reference.key);
        !last.snapshots.contains_key(&reference.key)
            && !cannot_be_synthesized(composition)
            && !self.is_owed_its_turn(composition)
            && inputs::heeded(composition, offered.version.as_ref().or(read))
            && inputs::advanced(read, offered.version.as_ref())
    }

    /// The changes of inputs that no rollout has taken up yet.
    pub fn waiting_snapshots(&self) -> impl Iterator<Item = &'a Rc<Snapshot>> + use<'a> {
        let state = self.state;
        let latest = self.history.snapshots.inputs().filter_map(|input| input.latest());
        latest.filter(move |snapshot| {
            !snapshot.first
                && !state.snapshots.contains(snapshot.number)
                && !state.rejected_snapshots.contains(snapshot.number)
        })
    }

    /// The inputs whose present content has been rolled back.
    pub fn rejected_inputs(&self) -> impl Iterator<Item = &'a Rc<Snapshot>> + use<'a> {
        let state = self.state;
        let latest = self.history.snapshots.inputs().filter_map(|input| input.latest());
        latest.filter(move |snapshot| state.rejected_snapshots.contains(snapshot.number))
    }
}
