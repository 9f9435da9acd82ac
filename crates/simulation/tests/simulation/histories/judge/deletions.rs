//! The rules for deleting objects.
//!
//! A synthesis can commit while a delete is on its way to the server. So a delete is judged by every state that its
//! Composition has had since the applier last read the object, and one of them has to justify it.

use rondo_api::keys;
use rondo_simulation::objects::Manifest;
use serde_json::Value;

use super::facts::{CompositionState, Existence};
use super::writes::owner;
use super::{Deed, Feature, Judge};
use crate::histories::cast::{self, Slot, Who};
use crate::trials::{Violation, require};

/// Why a Composition may want one of its objects gone.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Teardown,
    Prune,
    Recreation,
}

impl Judge {
    pub(super) fn check_deletion(&mut self, deed: &Deed) -> Result<(), Violation> {
        let name = deed.name;
        let live = deed.change.before.as_ref().unwrap();
        let Some(states) = self.facts.states_since_read(deed.composition, deed.actor, name).map(<[_]>::to_vec) else {
            return Err(Violation(format!("{name} is deleted unread")));
        };

        if live["kind"] == "Job" {
            require!(self.facts.made_by_rondo.contains(&live.uid()), "somebody else's {name} is deleted");
            if live["status"]["succeeded"] == 1 {
                self.reach(Feature::DeletionOfFinishedHook);
            }
            return Ok(());
        }
        if !Slot::has_name(name) && name != Who::Child.name() {
            require!(states.iter().any(|state| state.has_patch_of(name)), "{name} is deleted without a Patch");
            require!(!cast::is_data(live), "{name} is somebody else's data, and a Patch deletes it");
            self.reach(Feature::DeletionByPatch);
            return Ok(());
        }

        let is_taken = self.facts.taken.contains(&(deed.composition.into(), live.uid()));
        require!(is_taken && owner(live) == Some(deed.composition), "somebody else's {name} is deleted");

        let mut verdict = Err(Violation(format!("the wanted {name} is deleted")));
        for state in &states {
            let Some(occasion) = occasion(state, live) else { continue };
            verdict = self.check_occasion(deed, live, state, occasion);
            if verdict.is_ok() {
                self.note_deletion(live, &states, occasion);
                break;
            }
        }
        verdict
    }

    fn check_occasion(
        &mut self,
        deed: &Deed,
        live: &Value,
        state: &CompositionState,
        occasion: Occasion,
    ) -> Result<(), Violation> {
        if occasion != Occasion::Recreation {
            self.check_nobody_claims(deed, live)?;
        }
        if cast::is_data(live) {
            self.check_loss_of_data(deed, live, state)?;
        }
        if occasion == Occasion::Prune {
            self.check_order_of_prune(deed, state)?;
            self.check_prune_limit(deed, live, state)?;
        }
        Ok(())
    }

    fn note_deletion(&mut self, live: &Value, states: &[CompositionState], occasion: Occasion) {
        self.reach(match occasion {
            Occasion::Teardown => Feature::Teardown,
            Occasion::Recreation => Feature::Recreation,
            Occasion::Prune if live["kind"] == "Composition" => Feature::PruneOfNestedComposition,
            Occasion::Prune => Feature::Prune,
        });

        if live["kind"] == "Composition" {
            if occasion == Occasion::Teardown {
                self.facts.deleted_by_person.insert(live.uid());
            }
            self.facts.pruned_in.insert(live.uid(), states.iter().map(|state| state.synthesis.clone()).collect());
        }
    }

    /// An object stays while another Composition, which has claimed it, goes on wanting it.
    fn check_nobody_claims(&self, deed: &Deed, live: &Value) -> Result<(), Violation> {
        let name = deed.name;
        for (key, claimant) in live["metadata"]["annotations"].as_object().into_iter().flatten() {
            let claimant = claimant.as_str().unwrap_or_default().rsplit('/').next().unwrap();
            if key.starts_with(keys::CLAIM_PREFIX) && claimant != deed.composition {
                let states = self.facts.states_since_read(claimant, deed.actor, name).unwrap_or_default();
                let wants =
                    |state: &CompositionState| state.existence == Existence::Staying && state.manifest(name).is_some();
                require!(!states.iter().all(wants), "{name} is deleted although {claimant} shares it");
            }
        }
        Ok(())
    }

    /// Data goes only if Rondo made it, and a person has deleted the Composition or approved this very deletion, or
    /// its manifest allows it.
    fn check_loss_of_data(&mut self, deed: &Deed, live: &Value, state: &CompositionState) -> Result<(), Violation> {
        let name = deed.name;
        let uid = live.uid();
        require!(self.facts.made_by_rondo.contains(&uid), "{name} holds data, was adopted, and is deleted");

        // A tombstone may be gone when a restore brings its object back, with the manifest that it then had.
        let is_disposable = self.last_manifest(deed, state).is_some_and(|last| last.annotation(keys::PRUNE) == "true")
            || live.annotation(keys::PRUNE) == "true";
        let of_parent = self.facts.pruned_in.get(&state.uid).into_iter().flatten();
        let is_approved = of_parent.chain([&state.synthesis]).any(|synthesis| self.facts.is_approved(synthesis, &uid));

        if state.existence == Existence::Staying || !self.facts.deleted_by_person.contains(&state.uid) {
            require!(is_approved || is_disposable, "{name} holds data, and is deleted although nobody has said so");
            self.reach(if is_approved { Feature::ApprovedDeletionOfData } else { Feature::DisposalOfData });
        }
        if self.facts.pruned_in.contains_key(&state.uid) {
            self.reach(Feature::DeletionOfNestedData);
        }
        Ok(())
    }

    /// The newest manifest of an object up to a state of its Composition.
    fn last_manifest(&self, deed: &Deed, state: &CompositionState) -> Option<&Value> {
        let newest_first = self.facts.all_states(deed.composition).iter().rev();
        newest_first.skip_while(|later| later.synthesis != state.synthesis).find_map(|one| one.manifest(deed.name))
    }

    /// Nothing is pruned before all wanted objects are applied, unless it has a readiness group of its own.
    fn check_order_of_prune(&self, deed: &Deed, state: &CompositionState) -> Result<(), Violation> {
        if self.last_manifest(deed, state).is_some_and(|last| !last.annotation(keys::READINESS_GROUP).is_empty()) {
            return Ok(());
        }
        for wanted in state.output.iter().filter(|manifest| Slot::has_name(manifest.name())) {
            let is_applied = self.facts.has_been_applied(wanted);
            require!(is_applied, "{} is pruned before {} is applied", deed.name, wanted.name());
        }
        Ok(())
    }

    /// Under the limit of one, a synthesis prunes a second object only with approval. An orphaned object can turn up at
    /// any time, so it counts only with what the same reconcile prunes.
    fn check_prune_limit(&mut self, deed: &Deed, live: &Value, state: &CompositionState) -> Result<(), Violation> {
        if self.facts.live.get(deed.composition).is_none_or(|one| one.annotation(keys::PRUNE_LIMIT).is_empty()) {
            return Ok(());
        }
        if self.facts.is_approved(&state.synthesis, &live.uid()) {
            if !cast::is_data(live) {
                self.reach(Feature::ApprovedPruneOverLimit);
            }
            return Ok(());
        }

        let at_once =
            self.facts.pruned_unasked_at_once.entry((deed.actor.clone(), state.synthesis.clone())).or_default();
        at_once.insert(deed.name.into());
        require!(at_once.len() <= 1, "{at_once:?} are pruned at once, over the limit");

        if self.facts.has_pending_tombstone(deed.name) {
            let pruned = self.facts.pruned_unasked.entry(state.synthesis.clone()).or_default();
            pruned.insert(deed.name.into());
            require!(pruned.len() <= 1, "{pruned:?} are pruned over the limit");
        }
        Ok(())
    }
}

fn occasion(state: &CompositionState, live: &Value) -> Option<Occasion> {
    match (state.existence, state.manifest(live.name())) {
        (Existence::Terminating, _) => Some(Occasion::Teardown),
        (Existence::Staying, None) if !state.synthesis.is_empty() => Some(Occasion::Prune),
        (Existence::Staying, Some(manifest)) if cast::differs_in_shape(live, manifest) => Some(Occasion::Recreation),
        _ => None,
    }
}
