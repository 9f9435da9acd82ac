//! What the journal has shown so far. A time is an index in the journal.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use rondo_api::{Composition, ResourceSlice};
use rondo_api::{Decision, keys};
use rondo_model::{Call, Change, Verb};
use rondo_objects::identity;
use rondo_objects::json::text;
use rondo_simulation::objects::Manifest;
use rondo_simulation::sealing_keys;
use rondo_simulation::{Actor, Record, Request, Stage};
use rondo_slices::states;
use rondo_slices::stored::{self, Stored};
use serde::Deserialize;
use serde_json::Value;

use super::items;
use crate::histories::cast::{self, FAREWELL, MIGRATION, Slot, Who};

type Name = String;
type Uid = String;

/// A Composition during a stretch of time.
#[derive(Clone)]
pub struct CompositionState {
    since: usize,
    pub uid: Uid,
    /// The UUID of its current synthesis; empty before the first.
    pub synthesis: String,
    pub output: Rc<[Value]>,
    pub existence: Existence,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Existence {
    Staying,
    Terminating,
    Gone,
}

/// The deletion of one object in one synthesis, as a status has listed it.
#[derive(Clone, PartialEq)]
struct HeldDeletion {
    synthesis: String,
    object: Uid,
}

/// How the last Job of a hook's run is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookJob {
    Running,
    Succeeded,
    Failed,
}

#[derive(Default)]
pub struct Facts {
    pub now: usize,
    /// The objects of both clusters.
    pub live: BTreeMap<Name, Arc<Value>>,
    /// The output that each slicer was handed.
    pub handed: HashMap<Actor, Rc<[Value]>>,
    compositions: HashMap<Name, Vec<CompositionState>>,

    /// The last request, whose change follows it in the journal.
    pub last_call: Option<Call>,
    /// When each worker sent its first request, and when it last read each object.
    started: HashMap<Actor, usize>,
    read_at: HashMap<(Actor, Name), usize>,
    /// The object that an applier of each Composition last found under a name.
    last_found: HashMap<(Name, Name), Uid>,

    pub made_by_rondo: HashSet<Uid>,
    /// The objects that each Composition has created, adopted or claimed.
    pub taken: HashSet<(Name, Uid)>,
    /// Each `spec` that an object has had, and the objects that have ever passed their readiness check.
    contents: Vec<(Name, Value)>,
    ever_ready: HashSet<Name>,
    /// Each `spec` that data could get only by being recreated. Waiting for that approval blocks nothing else.
    held_contents: Vec<(Name, Value)>,

    /// By the id that a status has given it.
    held: HashMap<String, HeldDeletion>,
    decisions: Vec<(Decision, HeldDeletion)>,
    /// The Compositions that a person has deleted, or that went with a parent that a person has deleted.
    pub deleted_by_person: HashSet<Uid>,
    /// For a nested Composition, the syntheses of its parent that may have pruned it.
    pub pruned_in: HashMap<Uid, Vec<String>>,
    /// The objects with a tombstone that each synthesis has pruned without approval.
    pub pruned_unasked: HashMap<String, HashSet<Name>>,
    /// The objects, orphaned or not, that each worker has pruned for a synthesis without approval.
    pub pruned_unasked_at_once: HashMap<(Actor, String), HashSet<Name>>,

    /// By the Composition and the run.
    pub hook_jobs: HashMap<(Uid, String), HookJob>,
    runs_that_succeeded: HashSet<(Uid, String)>,
    /// The key in `hook_jobs` of each Job.
    runs: HashMap<Uid, (Uid, String)>,
    /// The runs whose Jobs a restore of the target may have undone.
    pub rolled_back_runs: HashSet<(Uid, String)>,

    /// The objects that were there when the app was lost, and the Compositions that have come from its backup.
    pub older_than_restore: HashSet<Uid>,
    pub restored_compositions: HashSet<Uid>,
    is_app_lost: bool,
}

impl CompositionState {
    /// The manifest of the object with this name, if the output has one.
    pub fn manifest(&self, name: &str) -> Option<&Value> {
        self.output.iter().find(|manifest| manifest.name() == name && manifest["kind"] != "Patch")
    }

    pub fn has_patch_of(&self, name: &str) -> bool {
        self.output.iter().any(|manifest| manifest.name() == name && manifest["kind"] == "Patch")
    }
}

impl Facts {
    /// A Composition as it now is, if it has ever existed.
    pub fn present(&self, composition: &str) -> Option<&CompositionState> {
        self.all_states(composition).last()
    }

    pub fn all_states(&self, composition: &str) -> &[CompositionState] {
        self.compositions.get(composition).map_or(&[], Vec::as_slice)
    }

    fn states_since(&self, composition: &str, time: usize) -> &[CompositionState] {
        let states = self.all_states(composition);
        &states[states.iter().rposition(|state| state.since <= time).unwrap_or(0)..]
    }

    /// The states of a Composition since a worker began. A write may rest on any of them, since a stale one is undone.
    pub fn states_during(&self, composition: &str, worker: &Actor) -> &[CompositionState] {
        self.states_since(composition, self.started[worker])
    }

    /// The states of a Composition since a worker last read an object, or `None` if it has not read that. A delete has
    /// to rest on one of these.
    pub fn states_since_read(&self, composition: &str, worker: &Actor, object: &str) -> Option<&[CompositionState]> {
        Some(self.states_since(composition, *self.read_at.get(&(worker.clone(), object.into()))?))
    }

    /// How many syntheses of a Composition have committed.
    pub fn commits(&self, composition: &str) -> usize {
        let syntheses = self.all_states(composition).iter().map(|state| &state.synthesis);
        syntheses.filter(|synthesis| !synthesis.is_empty()).collect::<HashSet<_>>().len()
    }

    pub fn has_had_content(&self, name: &str, spec: &Value) -> bool {
        self.contents.iter().any(|(of, seen)| of == name && seen == spec)
    }

    /// Whether an object has been as a manifest says, or would have but for a held deletion.
    pub fn has_been_applied(&self, manifest: &Value) -> bool {
        let name = manifest.name();
        let spec = &manifest["spec"];
        self.has_had_content(name, spec) || self.held_contents.iter().any(|(of, held)| of == name && held == spec)
    }

    /// Whether what a manifest of this Composition asks for has been done, and has been ready.
    pub fn has_been_ready(&self, composition: &Uid, manifest: &Value) -> bool {
        let name = manifest.name();
        if manifest["kind"] == "Hooks" && name != "pre-delete" {
            return self.has_hook_succeeded(composition, manifest);
        }
        // An object that somebody had tampered with may be what its controller found ready.
        let is_ready = manifest.annotation(keys::READINESS).is_empty() || self.ever_ready.contains(name);
        !Slot::has_name(name) || self.has_been_applied(manifest) && is_ready
    }

    pub fn has_hook_succeeded(&self, composition: &Uid, hooks: &Value) -> bool {
        let run = (composition.clone(), text(hooks, "/run").to_owned());
        self.runs_that_succeeded.contains(&run)
    }

    pub fn is_approved(&self, synthesis: &str, object: &Uid) -> bool {
        let held = HeldDeletion { synthesis: synthesis.into(), object: object.clone() };
        self.decisions.contains(&(Decision::Delete, held))
    }

    /// Whether a person has ever decided to keep an object.
    pub fn was_kept(&self, object: &Uid) -> bool {
        self.decisions.iter().any(|(decision, held)| *decision == Decision::Keep && held.object == *object)
    }

    /// Whether a slice says that an object has yet to be pruned.
    pub fn has_pending_tombstone(&self, name: &str) -> bool {
        let slices = self.live.values().filter(|object| object["kind"] == "ResourceSlice");
        slices
            .flat_map(|slice| self.entries(slice))
            .any(|one| one.deleted && !one.state.deleted && one.object.name == name)
    }

    /// The entries of a slice with their states, wherever those are stored.
    pub fn entries(&self, slice: &Value) -> Vec<Stored> {
        let owner = self.live.get(text(slice, "/metadata/ownerReferences/0/name"));
        let owner: Composition = owner.map(|owner| Deserialize::deserialize(&**owner).unwrap()).unwrap_or_default();
        let slice = states::attach(ResourceSlice::deserialize(slice).unwrap(), &owner);
        stored::read(&[slice], &sealing_keys(), &identity::job(&owner, "")).objects
    }

    /// Takes in the next record.
    pub fn learn(&mut self, record: &Record) {
        match record {
            Record::Request(request) => self.learn_request(request),
            Record::Changed(actor, _, change) => self.learn_change(actor, change),
            Record::Output(actor, objects) => _ = self.handed.insert(actor.clone(), objects.clone()),
            Record::Restored(_, objects) => {
                self.live.retain(|name, _| !Slot::has_name(name) && name != MIGRATION && name != FAREWELL);
                self.live.extend(objects.iter().map(|object| (object.name().into(), object.clone())));
                self.rolled_back_runs.extend(self.hook_jobs.keys().cloned());
                self.pruned_unasked.clear();
            }
            Record::Event(..) | Record::Fault(_) => {}
        }
        self.now += 1;
    }

    fn learn_request(&mut self, Request { actor, call, code, .. }: &Request) {
        self.last_call = Some(call.clone());
        let Actor::Worker { stage: Stage::Applier, composition, .. } = actor else { return };
        self.started.entry(actor.clone()).or_insert(self.now);

        let is_trial_of_recreation = call.verb == Verb::Create && call.is_dry_run();
        if is_trial_of_recreation && self.live.get(&call.name).is_some_and(|live| cast::is_data(live)) {
            self.held_contents.push((call.name.clone(), call.body["spec"].clone()));
        }
        if call.verb == Verb::Get
            && *code == 200
            && let Some(found) = self.live.get(&call.name)
        {
            self.read_at.insert((actor.clone(), call.name.clone()), self.now);
            self.last_found.insert((composition.name.clone(), call.name.clone()), found.uid());
        }
    }

    fn learn_change(&mut self, actor: &Actor, change: &Change) {
        let name = &change.id.name;
        if change.id.kind == "Composition" {
            self.learn_composition(actor, change);
        }
        let Some(after) = &change.after else {
            // An apply that takes the last finalizer from a terminating object is accepted, and ends the object.
            if matches!(actor, Actor::Worker { .. })
                && let Some(Call { verb: Verb::Apply, body, .. }) = &self.last_call
            {
                self.contents.push((name.clone(), body["spec"].clone()));
            }
            self.live.remove(name);
            return;
        };
        self.live.insert(name.clone(), after.clone());

        if let Actor::Worker { stage: Stage::Applier, composition, .. } = actor {
            if change.before.is_none() {
                self.made_by_rondo.insert(after.uid());
            }
            if self.states_during(&composition.name, actor).iter().any(|state| state.manifest(name).is_some()) {
                self.taken.insert((composition.name.clone(), after.uid()));
            }
        }

        if Slot::has_name(name) {
            self.contents.push((name.clone(), after["spec"].clone()));
            if after["status"]["seen"] == after["spec"]["value"] {
                self.ever_ready.insert(name.clone());
            }
        } else if change.id.kind == "Job" {
            self.learn_hook_job(after);
        }
    }

    fn learn_hook_job(&mut self, job: &Value) {
        let run = (self.present(Who::App.name()).unwrap().uid.clone(), text(job, "/spec/run").to_owned());
        let run = self.runs.entry(job.uid()).or_insert(run).clone();

        let state = match &job["status"] {
            Value::Null => HookJob::Running,
            status if status["failed"] == 1 => HookJob::Failed,
            _ => HookJob::Succeeded,
        };
        if state == HookJob::Succeeded {
            self.runs_that_succeeded.insert(run.clone());
        }
        self.hook_jobs.insert(run, state);
    }

    fn learn_composition(&mut self, actor: &Actor, change: &Change) {
        let name = &change.id.name;
        let last = change.after.as_ref().or(change.before.as_ref()).unwrap();
        let existence = match &change.after {
            None => Existence::Gone,
            Some(after) if after.terminating() => Existence::Terminating,
            Some(_) => Existence::Staying,
        };
        let synthesis = text(last, "/status/currentSynthesis/uuid");

        let earlier = self.present(name).filter(|state| state.uid == last.uid()).cloned();
        if earlier.as_ref().is_none_or(|state| state.synthesis != synthesis || state.existence != existence) {
            let output = match &earlier {
                Some(state) if state.synthesis == synthesis => state.output.clone(),
                _ => self.handed.get(actor).cloned().unwrap_or_default(),
            };
            let state =
                CompositionState { since: self.now, uid: last.uid(), synthesis: synthesis.into(), output, existence };
            self.compositions.entry(name.clone()).or_default().push(state);
        }

        for held in items(&last["status"]["heldDeletions"]) {
            let object = text(held, "/object").rsplit('/').next().unwrap();
            let object = self.last_found.get(&(name.clone(), object.into())).cloned().unwrap_or_default();
            self.held.entry(text(held, "/id").into()).or_insert(HeldDeletion { synthesis: synthesis.into(), object });
        }
        if *actor == Actor::Person {
            self.learn_persons_edit(last, earlier.map(|state| state.existence), existence);
        }
    }

    fn learn_persons_edit(&mut self, composition: &Value, before: Option<Existence>, after: Existence) {
        match (before, after) {
            (Some(Existence::Staying), Existence::Terminating) => _ = self.deleted_by_person.insert(composition.uid()),
            (Some(Existence::Staying), Existence::Gone) if composition["metadata"]["finalizers"].is_array() => {
                self.older_than_restore.extend(self.taken.iter().map(|(_, object)| object.clone()));
                self.is_app_lost = true;
            }
            (None, _) if std::mem::take(&mut self.is_app_lost) => {
                self.restored_compositions.insert(composition.uid());
            }
            _ => {}
        }

        for decision in [Decision::Delete, Decision::Keep] {
            for id in composition.annotation(decision.annotation()).split(',').filter(|id| !id.is_empty()) {
                self.decisions.push((decision, self.held[id].clone()));
            }
        }
    }
}
