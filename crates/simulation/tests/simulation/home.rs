//! The cluster that holds one Composition, its slices and its input. Every write is a compare-and-swap.

use std::collections::BTreeMap;

use rondo_api::{Composition, ResourceSlice, SliceRef, Synthesizer};
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_status::summary::summarize;
use serde_json::{Value, json};

use crate::target::Spec;
use crate::world::World;

pub const NAMESPACE: &str = "home";

pub struct Home {
    pub version: u64,
    pub composition: Option<Composition>,
    pub slices: BTreeMap<String, ResourceSlice>,
    /// The function prints its input, which has this version.
    pub input: (Vec<Spec>, u64),
}

pub fn synthesizer() -> Synthesizer {
    let input = json!({"key": "input", "resource": {"version": "v1", "kind": "ConfigMap", "name": "input"}});
    let metadata = json!({"name": "print", "uid": "print", "generation": 1, "resourceVersion": "1"});
    serde_json::from_value(json!({"metadata": metadata, "spec": {"refs": [input]}})).unwrap()
}

impl Home {
    pub fn new(input: Vec<Spec>) -> Self {
        let metadata =
            json!({"name": "app", "namespace": NAMESPACE, "uid": "app", "generation": 1, "resourceVersion": "1"});
        let composition =
            serde_json::from_value(json!({"metadata": metadata, "spec": {"synthesizer": {"name": "print"}}}));
        Self { version: 1, composition: Some(composition.unwrap()), slices: BTreeMap::new(), input: (input, 1) }
    }

    pub fn input_metadata(&self) -> Value {
        json!({"metadata": {"name": "input", "namespace": NAMESPACE, "uid": "input", "resourceVersion": self.input.1.to_string()}})
    }

    pub fn slices<'a>(&self, names: impl IntoIterator<Item = &'a SliceRef>) -> Vec<ResourceSlice> {
        names.into_iter().filter_map(|slice| self.slices.get(&slice.name).cloned()).collect()
    }

    pub fn current_slices(&self, composition: &Composition) -> Vec<ResourceSlice> {
        self.slices(composition.status.current_synthesis.iter().flat_map(|current| &current.resource_slices))
    }
}

impl World {
    /// `None` after a conflict.
    pub fn write_composition(&mut self, mut next: Composition) -> Option<Composition> {
        let stored = self
            .home
            .composition
            .as_ref()
            .filter(|stored| meta::version(&stored.metadata) == meta::version(&next.metadata))?;
        if *stored == next {
            return Some(next);
        }
        self.home.version += 1;
        next.metadata.resource_version = Some(self.home.version.to_string());
        let gone = meta::deleting(&next.metadata) && !meta::finalized(&next.metadata);
        self.home.composition = (!gone).then(|| next.clone());
        for process in &mut self.processes {
            let update = if gone { Update::Removed } else { Update::Applied };
            process.composition_changed(update(Box::new(next.clone())), self.home.version);
        }
        Some(next)
    }

    /// Changes the Composition as it now is, unless `change` declines.
    pub fn update(&mut self, change: impl FnOnce(&mut Composition) -> bool) -> Option<Composition> {
        let mut next = self.home.composition.clone()?;
        change(&mut next).then(|| self.write_composition(next))?
    }

    pub fn update_status(&mut self, change: impl FnOnce(&mut Composition) -> bool) -> Option<Composition> {
        let now = self.now().time;
        self.update(|next| change(next).then(|| summarize(next, now)).is_some())
    }

    pub fn write_slice(&mut self, mut slice: ResourceSlice) {
        self.home.version += 1;
        slice.metadata.resource_version = Some(self.home.version.to_string());
        self.processes.iter_mut().for_each(|process| process.slice_changed(Update::Applied, &slice, self.home.version));
        self.home.slices.insert(Key::of(&slice.metadata).name, slice);
    }

    pub fn delete_slice(&mut self, name: &str) {
        let Some(slice) = self.home.slices.remove(name) else { return };
        self.home.version += 1;
        self.processes.iter_mut().for_each(|process| process.slice_changed(Update::Removed, &slice, self.home.version));
    }

    pub fn edit_input(&mut self, input: Vec<Spec>) {
        self.home.version += 1;
        self.home.input = (input, self.home.version);
        let metadata = self.home.input_metadata();
        self.processes.iter_mut().for_each(|process| process.input_changed(&metadata, self.home.version));
    }
}
