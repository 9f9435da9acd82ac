//! The rules. They go by what was really committed and written, and not by what Rondo has recorded.

use std::collections::{BTreeMap, HashMap, HashSet};

use rondo_api::{Composition, Decision, keys, reasons};
use rondo_manifest::marks;
use rondo_objects::{identity, meta};
use rondo_slices::{history, stored};
use serde_json::{Value, json};

use crate::pipeline::NoKeys;
use crate::target::{Data, Name, Spec};
use crate::world::World;

#[derive(Default)]
pub struct Facts {
    /// By synthesis.
    pub outputs: HashMap<String, Vec<Spec>>,
    /// The UIDs of the objects that Rondo has created or adopted.
    written: HashSet<Value>,
    /// The UIDs of the objects that somebody else has created.
    theirs: HashSet<Value>,
    /// What a person has decided, in which synthesis, and about the object with which UID.
    decisions: Vec<(Decision, String, Value)>,
    /// The UID of each object whose deletion was held, by the id under which the status lists it.
    pub held: HashMap<String, Value>,
    /// The syntheses in the order in which they were committed.
    pub commits: Vec<String>,
    /// Each content that an object has had, and whether it was ready with it.
    seen: Vec<(Name, Value, bool)>,
}

impl Facts {
    pub fn saw(&mut self, name: Name, object: &Value) {
        self.written.extend(object["spec"]["theirs"].is_null().then(|| object["metadata"]["uid"].clone()));
        if object["spec"]["theirs"] == true {
            self.theirs.insert(object["metadata"]["uid"].clone());
        }
        self.seen.push((name, object["spec"].clone(), object["status"]["conditions"][0]["status"] == "True"));
    }

    fn has_been(&self, spec: &Spec, ready: bool) -> bool {
        let content = spec.content();
        // A tampered object may be what its controller found ready.
        let written = |(name, seen, _): &(Name, Value, bool)| *name == spec.name && *seen == content;
        self.seen.iter().any(written)
            && (!ready || self.seen.iter().any(|(name, _, ready)| *name == spec.name && *ready))
    }
}

impl World {
    /// A group starts only when those before it have been ready.
    pub fn check_write(&self, synthesis: &str, name: Name, content: &Value, held: bool) {
        let output = &self.facts.outputs[synthesis];
        let spec = output.iter().find(|spec| spec.name == name).expect("an unwanted object is written");
        if held {
            return assert!(
                self.facts.seen.iter().any(|(of, seen, _)| *of == name && seen == content),
                "a repair of {name} is a change"
            );
        }
        for earlier in output.iter().filter(|other| other.group < spec.group) {
            assert!(self.facts.has_been(earlier, true), "{name} is written before {} was ready", earlier.name);
        }
    }

    pub fn check_deletion(&self, name: Name, has_group: bool) {
        assert!(
            self.facts.written.contains(&self.target.objects[&name]["metadata"]["uid"]),
            "somebody else's {name} is deleted"
        );
        let composition = self.home.composition.as_ref().unwrap();
        self.check_loss_of_data(name, composition);
        for spec in self.facts.outputs[identity::current_uuid(composition)]
            .iter()
            .filter(|_| !meta::deleting(&composition.metadata))
        {
            assert_ne!(spec.name, name, "a wanted object is deleted");
            assert!(has_group || self.facts.has_been(spec, false), "{name} is pruned before {} is applied", spec.name);
        }
    }

    pub fn note_decision(&mut self, composition: &Composition, decision: Decision) {
        for shown in &composition.status.held_deletions {
            let uid = self.facts.held[&shown.id].clone();
            self.facts.decisions.push((decision, identity::current_uuid(composition).into(), uid));
        }
    }

    /// Data goes only if Rondo made it, and a person has deleted the Composition or approved this very deletion, or its
    /// last manifest allows it.
    fn check_loss_of_data(&self, name: Name, composition: &Composition) {
        let live = &self.target.objects[&name];
        if live["spec"]["data"] != true {
            return;
        }
        let uid = &live["metadata"]["uid"];
        assert!(!self.facts.theirs.contains(uid), "{name} holds data, was adopted, and is deleted");
        let mut manifests = self.facts.commits.iter().rev().flat_map(|synthesis| &self.facts.outputs[synthesis]);
        let last_manifest = manifests.find(|spec| spec.name == name);
        // A tombstone may be gone when a restore brings its object back, with the manifest that it then had.
        let is_disposable = last_manifest.is_some_and(|spec| spec.data == Data::Disposable)
            || marks::annotation(live, keys::PRUNE) == "true";
        let approval = (Decision::Delete, identity::current_uuid(composition).to_owned(), uid.clone());
        assert!(
            meta::deleting(&composition.metadata) || is_disposable || self.facts.decisions.contains(&approval),
            "{name} holds data, and is deleted although nobody has said so"
        );
    }

    /// Only data is left behind, and only if it was adopted or a person has chosen to keep it.
    pub fn check_release(&self, name: Name) {
        let live = &self.target.objects[&name];
        let uid = &live["metadata"]["uid"];
        let is_kept = self.facts.decisions.iter().any(|(decision, _, of)| *decision == Decision::Keep && of == uid);
        assert!(is_kept || live["spec"]["data"] == true && self.facts.theirs.contains(uid), "{name} is released");
    }

    /// When all has come to rest, nothing is held but data, and a held deletion has kept nothing else from being done.
    pub fn check_held_deletions(&self) {
        let Some(composition) = self.home.composition.as_ref().filter(|one| !one.status.held_deletions.is_empty())
        else {
            return;
        };
        assert_eq!(composition.status.simplified.status, reasons::DELETION_HELD);
        for held in &composition.status.held_deletions {
            let live = self.target.objects.values().find(|live| live["metadata"]["uid"] == self.facts.held[&held.id]);
            assert!(live.is_some_and(|live| live["spec"]["data"] == true), "{} is held for nothing", held.object);
        }
        // One part does not know why an object of another is still there.
        for spec in self.home.input.0.iter().filter(|_| self.parts.is_empty()) {
            assert_eq!(self.target.objects[&spec.name]["spec"], spec.content(), "{} is held up", spec.name);
        }
    }

    pub fn check_status(&self, composition: &Composition) {
        let current = composition.status.current_synthesis.as_ref().unwrap();
        for spec in self.facts.outputs[&current.uuid].iter().filter(|_| current.ready.is_some()) {
            assert!(self.facts.has_been(spec, true), "it is ready, and {} never was", spec.name);
        }
    }

    /// An unwanted object that has gone is known to have, even while its prune waits.
    pub fn check_tombstones(&self) {
        let Some(composition) = self.home.composition.as_ref().filter(|one| !meta::deleting(&one.metadata)) else {
            return;
        };
        let contents = stored::read(&self.home.current_slices(composition), &NoKeys, &identity::job(composition, ""));
        for tombstone in contents.objects.iter().filter(|one| one.deleted && !one.state.deleted) {
            let name = tombstone.object.name.parse().unwrap();
            assert!(self.target.objects.contains_key(&name), "{name} has gone unnoticed");
        }
    }

    /// The cluster holds what the input says and nothing else, and the status says so.
    pub fn check_end(&self) {
        let composition = self.home.composition.as_ref();
        let slices = composition.map(|composition| self.home.current_slices(composition)).unwrap_or_default();
        let states = Value::from_iter(slices.iter().map(|slice| json!(slice.status)));
        let wanted = self.home.input.0.iter().filter(|_| composition.is_some()).map(|spec| (spec.name, spec.content()));
        let is_released = |live: &Value| !marks::annotation(live, keys::RELEASED_BY).is_empty();
        let ours = self.target.objects.iter().filter(|(_, live)| live["spec"]["theirs"] != true && !is_released(live));
        let ours = ours.map(|(name, live)| (*name, live["spec"].clone()));
        assert_eq!(BTreeMap::from_iter(ours), BTreeMap::from_iter(wanted), "not what is wanted, with {states}");
        let mut used = Vec::new();
        if let Some(composition) = composition {
            assert_eq!(
                composition.status.simplified.status,
                reasons::READY,
                "{states}, with {:?}",
                self.target.objects
            );
            used = [self.home.current_slices(composition), self.home.slices(history::slices(composition))].concat();
        }
        assert!(self.home.slices.values().all(|slice| used.contains(slice)), "a slice has leaked");
    }
}
