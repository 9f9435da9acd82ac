//! The cache of Rondo's own kinds, indexed so that a change queues only the items that it concerns.
//!
//! This file has what the controllers read. `updates` keeps the cache current.

mod changes;
mod histories;
mod secret_sets;
mod updates;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use rondo_api::{Composition, Symphony, Synthesis, Synthesizer};
use rondo_objects::identity::Key;
use rondo_objects::selector;
use rondo_objects::selector::Shard;

pub use self::changes::changes_by_key;
use self::secret_sets::SecretSets;
use super::index::Index;
use super::queue::WorkQueue;
use super::settings::Settings;
use super::tracking::SliceSummary;
use crate::rollout::History;

/// Which kinds have been listed. Until a kind has, the absence of an object means nothing.
#[derive(Default)]
struct ListedKinds {
    compositions: bool,
    synthesizers: bool,
    revisions: bool,
    snapshots: bool,
    symphonies: bool,
    slices: bool,
}

#[derive(Default)]
pub struct WatcherCache {
    /// The number of the present event. These numbers order what different watches and servers have shown.
    pub event_number: u64,
    /// The id of the part for which slices are summarized; empty for whole Compositions.
    part: String,
    shard: Shard,
    listed: ListedKinds,

    /// The Compositions of all shards. Those of other shards lack the record of their outputs.
    pub compositions: BTreeMap<Key, Rc<Composition>>,
    /// The version that the watch of Compositions has reached.
    pub compositions_version: u64,
    /// The resourceVersion that the watch of revisions has reached, at least.
    revisions_version: u64,
    /// The number of the event that brought each Composition's last change.
    pub last_changed: HashMap<Key, u64>,
    pub synthesizers: BTreeMap<String, Rc<Synthesizer>>,
    /// The revisions and snapshots of each Synthesizer that has any.
    histories: BTreeMap<String, History>,
    empty_history: History,
    pub symphonies: BTreeMap<Key, Rc<Symphony>>,
    pub slices: BTreeMap<Key, Rc<SliceSummary>>,
    /// The slices that this watcher has deleted, until the watch shows that they are gone.
    pub deleted_slices: HashSet<Key>,
    /// The version that the watch of slices has reached.
    pub slices_version: u64,

    /// Compositions by the Compositions that they depend on.
    pub dependents: Index<Key, Key>,
    /// Compositions by the Symphony that controls them.
    pub by_symphony: Index<Key, Key>,
    /// Compositions by the slices that they list.
    pub by_slice: Index<Key, Key>,
    /// Compositions by the set label of their objects.
    pub by_set: HashMap<String, Key>,
    /// Compositions by the name of their Synthesizer. The name is empty for one that selects it by labels.
    by_synthesizer: Index<String, Key>,
    /// Slices by the Composition that owns them.
    slices_by_owner: Index<Key, Key>,
    pub secret_sets: SecretSets,
}

impl WatcherCache {
    pub fn new(settings: &Settings) -> Self {
        Self { part: settings.part.clone(), shard: settings.shard.clone(), ..Self::default() }
    }

    /// Whether all kinds have been listed.
    pub fn is_complete(&self) -> bool {
        self.can_schedule() && self.listed.slices
    }

    /// Whether the kinds that syntheses need have been listed. Only reconciles need slices.
    pub fn can_schedule(&self) -> bool {
        let listed = &self.listed;
        listed.compositions && listed.synthesizers && listed.revisions && listed.snapshots && listed.symphonies
    }

    pub fn composition(&self, key: &Key) -> Option<&Composition> {
        self.compositions.get(key).map(Rc::as_ref)
    }

    pub fn history(&self, synthesizer: &str) -> &History {
        self.histories.get(synthesizer).unwrap_or(&self.empty_history)
    }

    /// The Synthesizer that a Composition uses, if exactly one matches.
    pub fn synthesizer_of(&self, composition: &Composition) -> Option<&Synthesizer> {
        selector::pick_synthesizer(&composition.spec.synthesizer, &self.synthesizers).ok().map(Rc::as_ref)
    }

    /// The Compositions of a Synthesizer, in all shards.
    pub fn members_of<'a>(&'a self, name: &String) -> impl Iterator<Item = &'a Composition> {
        let naming = self.by_synthesizer.get(name).filter_map(|key| self.composition(&key));
        let selecting = self.by_synthesizer.get(&String::new()).filter_map(|key| self.composition(&key));
        let selects_this = move |composition: &&Composition| {
            self.synthesizer_of(composition).is_some_and(|selected| selected.metadata.name.as_ref() == Some(name))
        };
        naming.chain(selecting.filter(selects_this))
    }

    /// Whether a Composition names a Synthesizer, or has last been synthesized by one of its revisions.
    pub fn is_named_by_a_composition(&self, name: &String) -> bool {
        let history = self.history(name);
        let has_rendered_it = |composition: &Composition| {
            let uid = composition.status.current_synthesis.as_ref().map(|current| &current.synthesizer_uid);
            history.all().any(|(_, revision)| uid.is_some() && revision.synthesizer.metadata.uid.as_ref() == uid)
        };
        let mut selecting = self.by_synthesizer.get(&String::new()).filter_map(|key| self.composition(&key));
        self.by_synthesizer.get(name).next().is_some() || selecting.any(has_rendered_it)
    }

    /// Queues every Composition that may be a Synthesizer's.
    pub fn queue_members(&self, name: &String, queue: &mut WorkQueue) {
        queue.add_compositions(self.by_synthesizer.get(name));
        queue.add_compositions(self.by_synthesizer.get(&String::new()));
    }

    /// The slices of a Composition's synthesis, as far as they exist.
    pub fn slices_of(&self, key: &Key, synthesis: &Synthesis) -> impl Iterator<Item = &Rc<SliceSummary>> {
        synthesis.resource_slices.iter().filter_map(|slice| self.slices.get(&Key::new(&key.namespace, &slice.name)))
    }

    /// Whether anything of Rondo's is in a namespace.
    pub fn occupies(&self, namespace: &str) -> bool {
        has_key_in(&self.compositions, namespace)
            || has_key_in(&self.symphonies, namespace)
            || has_key_in(&self.slices, namespace)
    }
}

fn has_key_in<V>(objects: &BTreeMap<Key, V>, namespace: &str) -> bool {
    objects.range(Key::new(namespace, "")..).next().is_some_and(|(key, _)| key.namespace == namespace)
}
