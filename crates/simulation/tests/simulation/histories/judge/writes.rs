//! The rules for creating and changing objects.

use rondo_api::keys;
use rondo_objects::json::text;
use rondo_simulation::objects::Manifest;
use serde_json::Value;

use super::facts::{CompositionState, Existence, HookJob};
use super::{Deed, Feature, Judge};
use crate::histories::cast::{self, FAREWELL, MANAGED_BY, Slot, Who};
use crate::trials::{Violation, require};

impl Judge {
    pub(super) fn check_write(&mut self, deed: &Deed) -> Result<(), Violation> {
        let name = deed.name;
        // A write that removes the last finalizer of an object ends it.
        let Some(after) = &deed.change.after else { return Ok(()) };
        let states = self.facts.states_during(deed.composition, deed.actor).to_vec();
        if states.last().is_some_and(|last| last.synthesis != states[0].synthesis) {
            self.reach(Feature::CommitDuringReconcile);
        }

        if after["kind"] == "Job" {
            return self.check_hook(deed, after, &states);
        }
        if !Slot::has_name(name) && name != Who::Child.name() {
            require!(states.iter().any(|state| state.has_patch_of(name)), "{name} is written without a Patch");
            self.reach(Feature::EditByPatch);
            return Ok(());
        }

        let is_wanted = states.iter().any(|state| state.manifest(name).is_some());
        let Some(before) = &deed.change.before else {
            require!(is_wanted, "the unwanted {name} is created");
            return self.check_content(deed, after, &states);
        };
        require!(before["metadata"]["labels"][MANAGED_BY].is_null(), "{name} is another tool's, and is written");
        let is_taken = self.facts.taken.contains(&(deed.composition.into(), before.uid()));
        require!(is_wanted || is_taken, "somebody else's {name} is written");

        self.check_change_of_owner(deed, before, after)?;
        if before["spec"] == after["spec"] {
            return Ok(());
        }
        require!(is_wanted, "the unwanted {name} is changed");
        if before["spec"]["value"] == "tampered" {
            self.reach(Feature::Repair);
        }
        self.check_content(deed, after, &states)
    }

    /// An object gets new content only when the groups before it have been ready. Until then it may be repaired.
    fn check_content(&mut self, deed: &Deed, after: &Value, states: &[CompositionState]) -> Result<(), Violation> {
        let name = deed.name;
        if !Slot::has_name(name) || self.facts.has_had_content(name, &after["spec"]) {
            return Ok(());
        }

        let mut complaint = format!("{name} gets content that its synthesis does not ask for");
        for state in states {
            let Some(manifest) = state.manifest(name).filter(|wanted| wanted["spec"] == after["spec"]) else {
                continue;
            };
            let earlier: Vec<&Value> =
                state.output.iter().filter(|other| cast::group(other) < cast::group(manifest)).collect();

            if let Some(unready) = earlier.iter().find(|other| !self.facts.has_been_ready(&state.uid, other)) {
                complaint = format!("{name} is written before {} was ready", unready.name());
                continue;
            }
            if earlier.iter().any(|other| !other.annotation(keys::READINESS).is_empty()) {
                self.reach(Feature::LaterGroup);
            }
            return Ok(());
        }
        Err(Violation(complaint))
    }

    /// Nobody takes an object from a Composition that exists, and only data or what a person keeps is left behind.
    fn check_change_of_owner(&mut self, deed: &Deed, before: &Value, after: &Value) -> Result<(), Violation> {
        let name = deed.name;
        let uid = before.uid();

        match (owner(before), owner(after)) {
            (Some(old), Some(new)) if old == new => {
                if old != deed.composition {
                    let is_claim = before["spec"] == after["spec"];
                    require!(is_claim, "{name} is {old}'s, and {} changes its content", deed.composition);
                    self.reach(Feature::Claim);
                }
            }
            (Some(old), Some(_)) if old == deed.composition => self.reach(Feature::Handover),
            (Some(old), Some(_)) => {
                let states = self.facts.states_during(old, deed.actor);
                require!(states.iter().any(|state| state.existence == Existence::Gone), "{name} is taken from {old}");
            }
            (Some(_), None) if self.facts.was_kept(&uid) => self.reach(Feature::Keep),
            (Some(_), None) => {
                require!(cast::is_data(before) && !self.facts.made_by_rondo.contains(&uid), "{name} is released");
                self.reach(Feature::ReleaseOfAdoptedData);
            }
            (None, Some(_)) => self.reach(Feature::Adoption),
            (None, None) => {}
        }
        Ok(())
    }

    /// A hook runs only for its event, and once: it gets a second Job only if the first has failed.
    fn check_hook(&mut self, deed: &Deed, job: &Value, states: &[CompositionState]) -> Result<(), Violation> {
        let name = deed.name;
        require!(deed.change.before.is_none(), "the Job of the hook {name} is changed");

        let run = text(job, "/spec/run");
        let event = if name == FAREWELL { Existence::Terminating } else { Existence::Staying };
        let asks_for_it = |state: &&CompositionState| {
            state.existence == event && state.output.iter().any(|manifest| manifest["run"] == run)
        };
        let Some(state) = states.iter().find(asks_for_it) else {
            return Err(Violation(format!("the hook {name} runs without its event")));
        };

        let key = (state.uid.clone(), run.to_owned());
        match self.facts.hook_jobs.get(&key) {
            _ if self.facts.rolled_back_runs.remove(&key) => {}
            None if name == FAREWELL => self.reach(Feature::DeleteHook),
            None => self.reach(Feature::Hook),
            Some(HookJob::Failed) => self.reach(Feature::HookAfterFailure),
            Some(earlier) => {
                return Err(Violation(format!("the hook {name} runs twice; its first Job was {earlier:?}")));
            }
        }
        Ok(())
    }
}

/// The name of the Composition whose marks a live object has.
pub fn owner(live: &Value) -> Option<&str> {
    live.annotation(keys::OWNER).split_once('/').map(|(_, name)| name)
}
