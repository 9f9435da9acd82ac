//! The rules of safety, which hold at every moment of a history.
//!
//! The judge reads the journal in order. It goes by what functions have put out, what the servers have stored, and who
//! sent which request. It calls none of the product's code, and does not read Rondo's slices.

mod deletions;
mod facts;
mod writes;

use std::collections::BTreeSet;

use rondo_model::{Change, Verb};
use rondo_objects::identity::{digest, version_number};
use rondo_objects::json::text;
use rondo_simulation::objects::Manifest;
use rondo_simulation::{Actor, Fault, Record, Request, Stage};
use serde_json::Value;

use self::facts::Facts;
use super::cast::Slot;
use crate::trials::{Violation, require};

/// Something that a history can reach, and that puts a rule to the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    Fault(Fault),
    Prune,
    Teardown,
    Repair,
    LaterGroup,
    Adoption,
    Recreation,
    /// An applier has read an object that it no longer wants, and found somebody else's in its place.
    ForeignNamesakeSpared,
    HeldDeletion,
    ApprovedDeletionOfData,
    DisposalOfData,
    Keep,
    ReleaseOfAdoptedData,
    ApprovedPruneOverLimit,
    Claim,
    Handover,
    Hook,
    HookAfterFailure,
    DeletionOfFinishedHook,
    SynthesisAfterItsHookRan,
    DeleteHook,
    EditByPatch,
    DeletionByPatch,
    PruneOfNestedComposition,
    DeletionOfNestedData,
    RestoredTarget,
    RestoredComposition,
    RemadeSynthesizer,
    /// An applier has changed an object although its synthesis had been superseded.
    CommitDuringReconcile,
    CommitOfUnwrittenDispatch,
}

#[derive(Default)]
pub struct Judge {
    pub facts: Facts,
    pub reached: BTreeSet<Feature>,
}

/// A change that an applier has made to an object of the cast.
struct Deed<'a> {
    actor: &'a Actor,
    /// The name of the applier's Composition.
    composition: &'a str,
    name: &'a str,
    change: &'a Change,
}

impl Judge {
    /// Judges the records that it has not seen yet.
    pub fn catch_up(&mut self, journal: &[Record]) -> Result<(), Violation> {
        while let Some(record) = journal.get(self.facts.now) {
            self.check(record).map_err(|violation| Violation(format!("{violation}\nat: {record}")))?;
            self.facts.learn(record);
        }
        Ok(())
    }

    fn check(&mut self, record: &Record) -> Result<(), Violation> {
        match record {
            Record::Fault(fault) => self.reach(Feature::Fault(*fault)),
            Record::Restored(..) => self.reach(Feature::RestoredTarget),
            Record::Request(request) => self.note_request(request),
            Record::Changed(actor, _, change) => return self.check_change(actor, change),
            Record::Output(..) | Record::Event(..) => {}
        }
        Ok(())
    }

    fn reach(&mut self, feature: Feature) {
        self.reached.insert(feature);
    }

    fn note_request(&mut self, Request { actor, call, .. }: &Request) {
        if let Actor::Worker { stage: Stage::Applier, composition, .. } = actor
            && Slot::has_name(&call.name)
            && let Some(live) = self.facts.live.get(&call.name)
            && live["spec"]["value"] == "theirs"
            && self.facts.present(&composition.name).is_some_and(|state| state.manifest(&call.name).is_none())
        {
            self.reach(Feature::ForeignNamesakeSpared);
        }
    }

    fn check_change(&mut self, actor: &Actor, change: &Change) -> Result<(), Violation> {
        let Actor::Worker { stage, composition, .. } = actor else { return Ok(()) };
        let name = &change.id.name;
        let is_deletion = self.facts.last_call.as_ref().is_some_and(|call| call.verb == Verb::Delete);

        if change.id.kind == "Composition"
            && let (Some(before), Some(after)) = (&change.before, &change.after)
        {
            self.check_status(actor, before, after)?;
        }

        if change.id.kind == "ResourceSlice" && change.after.is_none() {
            let is_in_use = self.facts.live.values().any(|live| current_slices(live).any(|slice| slice == name));
            require!(!is_in_use, "the slice {name} of a current synthesis is lost");
        }

        let is_record = match change.id.kind.as_str() {
            "ResourceSlice" | "Synthesizer" | "SynthesizerRevision" => true,
            "Composition" => !is_deletion && (*stage != Stage::Applier || *name == composition.name),
            _ => false,
        };
        if is_record {
            return Ok(());
        }
        require!(*stage == Stage::Applier, "only the applier may touch {name}");

        let deed = Deed { actor, composition: &composition.name, name, change };
        if is_deletion { self.check_deletion(&deed) } else { self.check_write(&deed) }
    }

    /// A synthesis commits only if the status has it in flight, or has none and is the very version that the synthesis
    /// was dispatched for. It is never older than the one that it replaces.
    fn check_dispatch(&mut self, before: &Value, committed: &Value) -> Result<(), Violation> {
        let name = before.name();
        let in_flight = &before["status"]["inFlightSynthesis"];
        if in_flight.is_null() {
            let version = digest(&[&before.uid(), text(before, "/metadata/resourceVersion")], 12);
            require!(text(committed, "/uuid").ends_with(&version), "{name} commits what was meant for another version");
            self.reach(Feature::CommitOfUnwrittenDispatch);
        } else {
            require!(committed["uuid"] == in_flight["uuid"], "{name} commits out of order");
        }

        let input = |synthesis| version_number(text(synthesis, "/inputRevisions/0/resourceVersion"));
        require!(input(committed) >= input(&before["status"]["currentSynthesis"]), "{name} commits an older input");
        let generation = &committed["observedCompositionGeneration"];
        require!(*generation == before["metadata"]["generation"], "{name} commits for an older spec");
        Ok(())
    }

    /// Only the synthesis in flight commits, and a status is ready only if all of its objects have been.
    fn check_status(&mut self, actor: &Actor, before: &Value, after: &Value) -> Result<(), Violation> {
        let name = after.name();
        let was = &before["status"]["currentSynthesis"];
        let is = &after["status"]["currentSynthesis"];

        if was["uuid"] != is["uuid"] {
            self.check_dispatch(before, is)?;
            let Some(output) = self.facts.handed.get(actor).cloned() else {
                return Err(Violation(format!("{name} commits without an output")));
            };
            for slice in current_slices(after) {
                require!(self.facts.live.contains_key(slice), "{name} commits the slice {slice}, which does not exist");
            }
            if was["synthesizerUID"].is_string() && was["synthesizerUID"] != is["synthesizerUID"] {
                self.reach(Feature::RemadeSynthesizer);
            }
            if was.is_null() && self.facts.restored_compositions.contains(&after.uid()) {
                self.reach(Feature::RestoredComposition);
            }
            if output.iter().any(|manifest| self.facts.has_hook_succeeded(&after.uid(), manifest)) {
                self.reach(Feature::SynthesisAfterItsHookRan);
            }
        } else if was["ready"].is_null() && is["ready"].is_string() && !after.terminating() {
            for manifest in self.facts.present(name).unwrap().output.iter() {
                let has_been_ready = self.facts.has_been_ready(&after.uid(), manifest);
                require!(has_been_ready, "{name} is ready, and {} never was", manifest.name());
            }
        }

        if after["status"]["heldDeletions"].is_array() {
            self.reach(Feature::HeldDeletion);
        }
        Ok(())
    }
}

/// The names of the slices of a Composition's current synthesis.
pub fn current_slices(composition: &Value) -> impl Iterator<Item = &str> {
    items(&composition["status"]["currentSynthesis"]["resourceSlices"])
        .iter()
        .filter_map(|slice| slice["name"].as_str())
}

/// The items of a list, or none for any other value.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
