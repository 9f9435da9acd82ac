//! How every history ends: no more faults come, people remove what only they can, and Rondo has to converge.

use std::sync::Arc;
use std::time::Duration;

use rondo_api::{Decision, keys, phases, reasons};
use rondo_objects::json::text;
use rondo_simulation::objects::{self, Manifest};
use rondo_simulation::{Record, Site};
use serde_json::Value;

use super::cast::{self, MANAGED_BY, MIGRATION, Patch, Slot, Spec, Who};
use super::judge::{Feature, current_slices, items};
use super::play::{Layout, Play};
use crate::trials::{Violation, require};

/// After this long without a change, nothing happens but the retries of a Composition that is stalled. It outlasts
/// the wait before a lost message is published again, and that before a repair of an object that is fought over.
const LONG_ENOUGH: Duration = Duration::from_secs(130);
/// The longest pause between two retries of a Composition that is stalled.
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// No history needs nearly so many rounds to get anywhere.
const MAX_ROUNDS: usize = 200;

impl Play {
    pub fn end(&mut self) -> Result<(), Violation> {
        self.simulation.frozen = None;
        if self.simulation.clusters.get(Site::Home, &cast::synthesizer()).is_none() {
            self.simulation.clusters.create(Site::Home, &cast::synthesizer()).unwrap();
        }

        // Readiness comes last, since the reconciles that it causes would make up for any that were missed.
        self.come_to_rest(LONG_ENOUGH, |play| Slot::ALL.into_iter().for_each(|slot| play.finalize(slot)))?;
        self.check_tombstones()?;

        let mut patience = LONG_ENOUGH;
        for _ in 0..Slot::ALL.len() * Who::ALL.len() * 2 {
            self.come_to_rest(patience, Self::run_controllers)?;
            if self.remove_an_obstacle() {
                // Rondo does not watch an object that it has failed to adopt, and finds it gone only at the next retry.
                patience = LONGEST_RETRY;
                continue;
            }
            patience = LONG_ENOUGH;
            self.check_held_deletions()?;
            if !self.decide(Decision::Delete) {
                self.check_convergence()?;
                return self.check_silence();
            }
        }
        Err(Violation("Rondo keeps asking for approval".into()))
    }

    /// Runs until all has converged, or nothing has changed for `patience`. Timers that are left are not fired.
    fn come_to_rest(&mut self, patience: Duration, controllers: impl Fn(&mut Self)) -> Result<(), Violation> {
        let mut last_change = self.simulation.elapsed();
        for _ in 0..MAX_ROUNDS {
            let before = self.changes();
            self.simulation.run_until_idle();
            let before_controllers = self.changes();
            controllers(self);
            self.check_journal()?;

            if self.changes() != before {
                last_change = self.simulation.elapsed();
            }
            if self.changes() != before_controllers {
                continue;
            }
            let is_stuck = self.simulation.elapsed() > last_change + patience;
            // A reconcile whose record was refused is repeated, although the clusters look as they should.
            let has_converged = !self.simulation.has_messages() && self.check_convergence().is_ok();
            if has_converged || is_stuck || !self.simulation.wait_for_timer() {
                return Ok(());
            }
        }
        Err(Violation("Rondo does not come to rest".into()))
    }

    /// The Compositions that exist and are not being deleted.
    fn staying(&self) -> Vec<Who> {
        Who::ALL.into_iter().filter(|who| self.composition(*who).is_some_and(|live| !live.terminating())).collect()
    }

    /// The manifests for a slot, each with the Composition that wants it.
    fn wanted(&self, slot: Slot) -> Vec<(Who, &Spec)> {
        let wanted_by = |who| Some((who, self.inputs[&who].objects.iter().find(|spec| spec.slot == slot)?));
        self.staying().into_iter().filter_map(wanted_by).collect()
    }

    /// Does away with one thing that the manual says Rondo cannot get past by itself. False if there is none.
    fn remove_an_obstacle(&mut self) -> bool {
        for slot in Slot::ALL {
            let wanted = self.wanted(slot);
            if let Some(&(rival, _)) = wanted.iter().find(|(_, spec)| *spec != wanted[0].1) {
                self.change_input(rival, |output| output.objects.retain(|spec| spec.slot != slot));
                return true;
            }
            if let Some(live) = self.live(&slot.object())
                && (self.is_in_the_way(slot, &live) || self.is_lost_in_restore(&live))
            {
                self.simulation.clusters.erase(self.target, &live);
                return true;
            }
        }

        if let Some(child) = self.composition(Who::Child)
            && !child.terminating()
            && self.is_lost_in_restore(&child)
        {
            self.simulation.clusters.delete(Site::Home, &child).unwrap();
            return true;
        }
        if !self.staying().contains(&Who::App) {
            return false;
        }
        if self.inputs[&Who::App].patch == Some(Patch::DeleteVault) {
            self.change_input(Who::App, |output| output.patch = None);
            return true;
        }

        let migration = self.live(&objects::job(MIGRATION, ""));
        if self.inputs[&Who::App].migration.is_some() && migration.is_some_and(|job| job["status"]["failed"] == 1) {
            self.edit_spec();
            return true;
        }
        false
    }

    /// Whether a wanted object is one that Rondo may not adopt, or would have to recreate without having made it.
    fn is_in_the_way(&self, slot: Slot, live: &Value) -> bool {
        let Some((_, spec)) = self.wanted(slot).pop() else { return false };
        let facts = &self.judge.facts;
        let is_not_its_own = !facts.made_by_rondo.contains(&live.uid()) || facts.was_kept(&live.uid());
        live["metadata"]["labels"][MANAGED_BY].is_string()
            || is_not_its_own && cast::differs_in_shape(live, &spec.manifest())
    }

    /// A Composition that is restored from a backup finds its earlier objects only among the kinds that it puts out.
    fn is_lost_in_restore(&self, live: &Value) -> bool {
        let is_kind_put_out = self.staying().contains(&Who::App)
            && self.inputs[&Who::App].manifests().iter().any(|manifest| manifest["kind"] == live["kind"]);
        let owner = live.annotation(keys::OWNER);
        owner.ends_with(Who::App.name())
            && self.judge.facts.older_than_restore.contains(&live.uid())
            && !is_kind_put_out
    }

    /// An unwanted object that has gone is known to have, even while its prune waits.
    fn check_tombstones(&self) -> Result<(), Violation> {
        for who in self.staying() {
            let live = self.composition(who).unwrap();
            let facts = &self.judge.facts;
            let entries = current_slices(&live).flat_map(|slice| facts.entries(&facts.live[slice]));

            for tombstone in entries.filter(|one| one.deleted && !one.state.deleted) {
                let name = &tombstone.object.name;
                require!(
                    !Slot::has_name(name) || self.judge.facts.live.contains_key(name),
                    "{name} has gone unnoticed"
                );
            }
        }
        Ok(())
    }

    /// At rest, a deletion is held only for a reason, and has kept nothing else from being done.
    fn check_held_deletions(&self) -> Result<(), Violation> {
        for who in Who::ALL {
            let Some(composition) = self.composition(who) else { continue };
            let held = items(&composition["status"]["heldDeletions"]);
            if held.is_empty() {
                continue;
            }
            // The status `Deleting` takes precedence over `DeletionHeld`, but the conditions give the reason either way.
            let word = &composition["status"]["simplified"]["status"];
            let expected = if composition.terminating() { reasons::DELETING } else { reasons::DELETION_HELD };
            require!(word == expected, "{} holds deletions, and its status is {word}", who.name());
            let stalled = &composition["status"]["conditions"][2];
            let says_why = stalled["status"] == "True" && stalled["reason"] == reasons::DELETION_HELD;
            require!(says_why, "{} holds deletions, and its condition is {stalled}", who.name());

            let mut holds_recreation = false;
            for held in held {
                let name = text(held, "/object").rsplit('/').next().unwrap();
                let live = self.judge.facts.live.get(name);
                let has_limit = !composition.annotation(keys::PRUNE_LIMIT).is_empty();
                let has_reason = |live: &Arc<Value>| cast::is_data(live) || has_limit || name == Who::Child.name();
                require!(live.is_some_and(has_reason), "{name} is held for nothing");
                holds_recreation |= self.inputs[&who].objects.iter().any(|spec| spec.slot.object().name() == name);
            }

            // One part does not know why an object of the other is still there.
            if self.layout != Layout::TwoParts && !holds_recreation && self.staying() == [who] {
                for spec in &self.inputs[&who].objects {
                    require!(self.is_applied(spec), "{:?} is held up by a held deletion", spec.slot);
                }
            }
        }
        Ok(())
    }

    fn is_applied(&self, spec: &Spec) -> bool {
        self.live(&spec.slot.object())
            .is_some_and(|live| live["spec"] == spec.manifest()["spec"] && !live.terminating())
    }

    /// The clusters hold what the inputs say and nothing else of Rondo's, and every status says so.
    fn check_convergence(&self) -> Result<(), Violation> {
        self.check_synthesizer()?;
        for who in Who::ALL {
            if let Some(composition) = self.composition(who) {
                self.check_status(who, &composition)?;
            }
        }
        for slot in Slot::ALL {
            match self.wanted(slot).first() {
                Some((_, spec)) => {
                    require!(self.is_applied(spec), "{slot:?} is not as it is wanted: {:?}", self.live(&slot.object()));
                }
                None => self.check_no_leak(self.live(&slot.object()))?,
            }
        }

        let app = self.composition(Who::App).map(|live| (live, &self.inputs[&Who::App]));
        if app.as_ref().is_some_and(|(_, output)| output.has_child) {
            require!(self.composition(Who::Child).is_some(), "the child is missing");
        } else {
            self.check_no_leak(self.composition(Who::Child))?;
        }
        if let Some((app, output)) = app
            && output.patch == Some(Patch::EditSettings)
            && !self.judge.reached.contains(&Feature::RestoredTarget)
        {
            let settings = self.live(&Patch::EditSettings.target()).unwrap();
            require!(settings["data"]["patched"] == app["status"]["currentSynthesis"]["uuid"], "the Patch is skipped");
        }

        let statuses = Who::ALL.iter().filter_map(|who| self.composition(*who)).map(|live| live["status"].to_string());
        let statuses: String = statuses.collect();
        for id in self.simulation.clusters.server(Site::Home).objects().keys() {
            require!(id.kind != "ResourceSlice" || statuses.contains(&id.name), "{id} has leaked");
        }
        Ok(())
    }

    fn check_synthesizer(&self) -> Result<(), Violation> {
        let synthesizer = self.simulation.clusters.get(Site::Home, &cast::synthesizer()).unwrap();
        let status = &synthesizer["status"];
        require!(status["phase"] == phases::COMPLETE, "the Synthesizer's status is behind: {status}");
        Ok(())
    }

    fn check_status(&self, who: Who, composition: &Value) -> Result<(), Violation> {
        let name = who.name();
        let status = &composition["status"];
        require!(status["simplified"]["status"] == reasons::READY, "{name} is not ready: {}", status["conditions"][0]);

        let of_parts = &status["currentSynthesis"]["progress"]["parts"];
        require!(of_parts.is_null(), "a part of {name} still waits: {of_parts}");

        let metadata_of = |object| self.simulation.clusters.get(Site::Home, &object).unwrap()["metadata"].clone();
        let current = &status["currentSynthesis"];
        let is_up_to_date = current["observedCompositionGeneration"] == composition["metadata"]["generation"]
            && current["inputRevisions"][0]["resourceVersion"] == metadata_of(who.input())["resourceVersion"]
            && current["synthesizerUID"] == metadata_of(cast::synthesizer())["uid"];
        require!(is_up_to_date, "the synthesis of {name} is out of date: {current}");
        Ok(())
    }

    /// An object that nobody wants may be left only without marks, and only if it is somebody else's or was kept.
    fn check_no_leak(&self, unwanted: Option<Arc<Value>>) -> Result<(), Violation> {
        let Some(live) = unwanted else { return Ok(()) };
        let facts = &self.judge.facts;
        let may_stay = !facts.made_by_rondo.contains(&live.uid()) || facts.was_kept(&live.uid());
        require!(may_stay && live.annotation(keys::OWNER).is_empty(), "{} has leaked: {live}", live.name());
        Ok(())
    }

    /// Once all has converged, Rondo writes nothing: not when the remaining timers fire, and not after a restart.
    fn check_silence(&mut self) -> Result<(), Violation> {
        let converged_at = self.simulation.clusters.journal().len();
        let an_hour = Duration::from_secs(3600);
        require!(self.simulation.run_to_rest(an_hour), "timers are left an hour after all has converged");
        self.restart_processes();
        require!(self.simulation.run_to_rest(an_hour), "timers are left an hour after a restart");

        for record in &self.simulation.clusters.journal()[converged_at..] {
            let is_write = matches!(record, Record::Request(request) if request.call.is_write());
            require!(!is_write, "Rondo writes after all has converged: {record}");
        }
        self.check_journal()
    }
}
