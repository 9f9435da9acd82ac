//! Takes changes into the cache, and queues the items that each concerns.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use rondo_api::{Composition, Decision, ObjectMeta, Symphony, Synthesis, Synthesizer, keys};
use rondo_cluster::Update;
use rondo_manifest::marks;
use rondo_objects::identity::{Key, version_number};
use rondo_objects::meta;
use rondo_objects::target::Target;
use rondo_slices::history;
use rondo_status::dependencies;

use super::WatcherCache;
use super::changes::changes_by_key;
use crate::rollout::decisions;
use crate::watcher::event::Written;
use crate::watcher::index::IndexEdit;
use crate::watcher::queue::{Item, WorkQueue};
use crate::watcher::tracking::SliceSummary;

/// Inserts or removes a value, and returns the old one.
fn replace<K: Ord + Clone, V>(map: &mut BTreeMap<K, V>, key: &K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    }
}

pub(super) fn version(metadata: &ObjectMeta) -> u64 {
    version_number(meta::version(metadata))
}

pub(super) fn is_later_version(new: &ObjectMeta, known: &ObjectMeta) -> bool {
    new.uid == known.uid && version(new) > version(known)
}

impl WatcherCache {
    pub fn compositions_changed(&mut self, update: Update<Box<Composition>>, reached: u64, queue: &mut WorkQueue) {
        let is_list = matches!(update, Update::Listed(_));
        self.listed.compositions |= is_list;
        self.compositions_version = reached;
        // The answer to a write may have been here first.
        if let Update::Applied(new) = &update
            && self.already_has(new)
        {
            return;
        }

        for (key, new) in changes_by_key(update, &self.compositions, |new| Key::of(&new.metadata)) {
            let awaits_first_synthesis = new.as_ref().is_some_and(|new| new.status.current_synthesis.is_none());
            if !is_list || awaits_first_synthesis {
                queue.add_promptly(key.clone());
            }
            self.put_composition(key, new.map(|new| self.to_keep(*new)), queue);
        }
    }

    /// As much of a Composition as this watcher needs. One of another shard matters only to dependencies, rollouts,
    /// revisions and Symphonies.
    fn to_keep(&self, mut composition: Composition) -> Rc<Composition> {
        composition.metadata.managed_fields = None;
        if !self.shard.holds(&composition.metadata) {
            let status = &mut composition.status;
            // The names of its slices keep this watcher from deleting those.
            if let Some(previous) = &mut status.previous_synthesis {
                let resource_slices = std::mem::take(&mut previous.resource_slices);
                *previous = Synthesis { resource_slices, ..Default::default() };
            }
            status.slice_states.clear();
            status.target.kinds.clear();
            status.outputs.clear();
            status.lookups = Default::default();
        }
        // A clone takes less memory than what was parsed, because its lists have no spare capacity.
        Rc::new(composition.clone())
    }

    /// Whether the cache has this version of a Composition, or a later one.
    fn already_has(&self, new: &Composition) -> bool {
        let known = self.compositions.get(&Key::of(&new.metadata));
        known.is_some_and(|known| version(&known.metadata) >= version(&new.metadata))
    }

    fn put_composition(&mut self, key: Key, new: Option<Rc<Composition>>, queue: &mut WorkQueue) {
        let old = replace(&mut self.compositions, &key, new.clone());
        let (old, new) = (old.as_deref(), new.as_deref());
        if let Some(old) = old {
            self.index_composition(IndexEdit::Remove, &key, old, queue);
        }
        if let Some(new) = new {
            self.index_composition(IndexEdit::Insert, &key, new, queue);
        }
        self.index_secret(&key, old, new, queue);
        if let Some(new) = new {
            for slice in slices_with_other_states(old, new) {
                self.attach_states(&Key::new(&key.namespace, slice), new);
            }
        }

        self.queue_synthesizer_if_left(old, new, queue);

        if new.is_some() {
            self.last_changed.insert(key.clone(), self.event_number);
            if old.is_none() {
                self.by_set.insert(marks::set_of(&key), key.clone());
            }
        } else {
            self.last_changed.remove(&key);
            self.by_set.remove(&marks::set_of(&key));
            queue.forget(&Item::Composition(key.clone()));
        }

        for slice in self.slices_by_owner.get(&key) {
            queue.add(Item::Slice(slice));
        }
        self.queue_neighbours(&key, old, new, queue);
        queue.add(Item::Composition(key));
    }

    /// Summarizes a slice anew with the states that a Composition has for it, if they are kept there.
    fn attach_states(&mut self, key: &Key, composition: &Composition) {
        let Some(slice) = self.slices.get_mut(key).filter(|slice| slice.takes_states()) else { return };
        let Some(encoded) = composition.status.slice_states.get(&key.name) else { return };
        let mut summary = slice.with_states(encoded, &self.part);
        summary.event_number = self.event_number;
        *slice = Rc::new(summary);
    }

    fn queue_synthesizer_if_left(&self, old: Option<&Composition>, new: Option<&Composition>, queue: &mut WorkQueue) {
        let Some(old) = old else { return };
        if new.is_some_and(|new| uses(new) == uses(old)) {
            return;
        }
        let Some(synthesizer) = self.synthesizer_of(old) else {
            // The Composition may have been the last for which the revisions of a deleted Synthesizer were kept.
            for name in self.histories.keys().filter(|name| !self.synthesizers.contains_key(*name)) {
                queue.add(Item::History(name.clone()));
            }
            return;
        };

        let name = Key::of(&synthesizer.metadata).name;
        // No watcher writes the status of a Synthesizer whose Compositions are all being deleted, until the last has left.
        if new.is_none_or(|new| new.spec.synthesizer != old.spec.synthesizer) {
            queue.add(Item::Rollout(name.clone()));
        }
        queue.add(Item::History(name));
    }

    /// Edits a Composition's entries in the indexes, and queues the objects that it refers to.
    fn index_composition(&mut self, edit: IndexEdit, key: &Key, composition: &Composition, queue: &mut WorkQueue) {
        self.by_synthesizer.edit(edit, composition.spec.synthesizer.name.clone(), key);
        // `spec.rollout` reads the statuses of Compositions, so any change may move it on.
        if let Some(synthesizer) = self.synthesizer_of(composition)
            && synthesizer.spec.rollout.is_some()
        {
            queue.add(Item::Rollout(Key::of(&synthesizer.metadata).name));
        }

        for dependency in dependencies::of(composition) {
            self.dependents.edit(edit, dependency, key);
        }

        if let Some(owner) = meta::controller(&composition.metadata, "Symphony") {
            let symphony = Key::new(&key.namespace, &owner.name);
            self.by_symphony.edit(edit, symphony.clone(), key);
            queue.add(Item::Symphony(symphony));
        }

        let current = composition.status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
        for slice in current.chain(history::earlier_slices(composition)) {
            let slice = Key::new(&key.namespace, &slice.name);
            self.by_slice.edit(edit, slice.clone(), key);
            queue.add(Item::Slice(slice));
        }
    }

    /// Moves a Composition's set between kubeconfig Secrets, and queues the Compositions whose watches that changes.
    fn index_secret(&mut self, key: &Key, old: Option<&Composition>, new: Option<&Composition>, queue: &mut WorkQueue) {
        let [old, new] = [old, new].map(|composition| Some(Target::of(composition?, false)));
        if old == new {
            return;
        }
        if let Some(Target::Secret(secret, _)) = old {
            self.secret_sets.remove(&secret, &marks::set_of(key));
            self.queue_sharers_of_watches(key, &secret, queue);
        }
        if let Some(Target::Secret(secret, _)) = new {
            self.secret_sets.insert(&secret, &marks::set_of(key));
            self.queue_sharers_of_watches(key, &secret, queue);
        }
    }

    fn queue_sharers_of_watches(&self, key: &Key, secret: &Key, queue: &mut WorkQueue) {
        let set = marks::set_of(key);
        let group = self.secret_sets.group_of(secret, &set);
        queue.add_compositions(group.filter_map(|other| self.by_set.get(other).cloned()));
    }

    /// Queues the Compositions that `dependsOn` ties to one that has changed, if the change matters to them.
    fn queue_neighbours(&self, key: &Key, old: Option<&Composition>, new: Option<&Composition>, queue: &mut WorkQueue) {
        let old_dependencies: Vec<Key> = old.into_iter().flat_map(dependencies::of).collect();
        let new_dependencies: Vec<Key> = new.into_iter().flat_map(dependencies::of).collect();
        let is_rewired = old_dependencies != new_dependencies;
        if is_rewired || old.map(seen_by_neighbours) != new.map(seen_by_neighbours) {
            queue.add_compositions(self.dependents.get(key).chain(old_dependencies).chain(new_dependencies));
        }

        // A cycle may have opened or closed, which concerns everything that depends on the Composition.
        if is_rewired && self.can_schedule() {
            queue.add_compositions(self.transitive_dependents(key));
        }
    }

    fn transitive_dependents(&self, key: &Key) -> HashSet<Key> {
        let mut found = HashSet::new();
        let mut open = vec![key.clone()];
        while let Some(dependency) = open.pop() {
            for dependent in self.dependents.get(&dependency) {
                if found.insert(dependent.clone()) {
                    open.push(dependent);
                }
            }
        }
        found
    }

    pub fn synthesizers_changed(&mut self, update: Update<Box<Synthesizer>>, queue: &mut WorkQueue) {
        self.listed.synthesizers |= matches!(update, Update::Listed(_));
        for (name, new) in changes_by_key(update, &self.synthesizers, |new| Key::of(&new.metadata).name) {
            let new: Option<Rc<Synthesizer>> = new.map(Rc::from);
            let old = replace(&mut self.synthesizers, &name, new.clone());
            if old.as_deref().map(seen_by_members) != new.as_deref().map(seen_by_members) {
                self.queue_members(&name, queue);
            }
            queue.add(Item::Api(name.clone()));
            queue.add(Item::History(name.clone()));
            queue.add(Item::Rollout(name));
        }
    }

    pub fn symphonies_changed(&mut self, update: Update<Box<Symphony>>, queue: &mut WorkQueue) {
        self.listed.symphonies |= matches!(update, Update::Listed(_));
        for (key, new) in changes_by_key(update, &self.symphonies, |new| Key::of(&new.metadata)) {
            if new.is_none() {
                queue.add_compositions(self.by_symphony.get(&key));
                queue.forget(&Item::Symphony(key.clone()));
            }
            replace(&mut self.symphonies, &key, new.map(Rc::from));
            queue.add(Item::Symphony(key));
        }
    }

    pub fn slices_changed(&mut self, update: Update<SliceSummary>, reached: u64, queue: &mut WorkQueue) {
        if matches!(update, Update::Listed(_)) && !self.listed.slices {
            self.listed.slices = true;
            // The Compositions that have been looked at so far got no reconcile.
            if self.can_schedule() {
                queue.add_compositions(self.compositions.keys().cloned());
            }
        }
        self.slices_version = reached;
        // A restored cluster may have them again.
        if matches!(update, Update::Listed(_)) {
            self.deleted_slices.clear();
        }

        for (key, new) in changes_by_key(update, &self.slices, |new| new.key.clone()) {
            let new = new.map(|mut slice| {
                slice.event_number = self.event_number;
                Rc::new(slice)
            });
            if let Some(old) = replace(&mut self.slices, &key, new.clone()) {
                self.slices_by_owner.remove(old.owner(), &key);
                if new.as_ref().is_none_or(|new| new.uid != old.uid) {
                    self.deleted_slices.remove(&key);
                }
            }
            let user = self.by_slice.get(&key).find_map(|user| self.compositions.get(&user)).cloned();
            if let Some(user) = user {
                self.attach_states(&key, &user);
            }
            queue.add_compositions(self.by_slice.get(&key));
            match new {
                Some(new) => {
                    self.slices_by_owner.insert(new.owner(), &key);
                    queue.add(Item::Slice(key));
                }
                None => queue.forget(&Item::Slice(key)),
            }
        }
    }

    /// Takes in the answer to a write, as far as it is ahead of the watches.
    pub fn written(&mut self, written: Written, queue: &mut WorkQueue) {
        for composition in written.compositions {
            if version(&composition.metadata) > self.compositions_version && !self.already_has(&composition) {
                let key = Key::of(&composition.metadata);
                queue.add_promptly(key.clone());
                self.put_composition(key, Some(self.to_keep(composition)), queue);
            }
        }
        if let Some((key, uid)) = written.deleted_slice
            && self.slices.get(&key).is_some_and(|cached| cached.uid == uid)
        {
            self.deleted_slices.insert(key);
        }
        if let Some(update) = written.revision {
            self.revision_written(update, queue);
        }
        if let Some(new) = written.symphony
            && let Some(known) = self.symphonies.get(&Key::of(&new.metadata))
            && is_later_version(&new.metadata, &known.metadata)
        {
            self.symphonies_changed(Update::Applied(new), queue);
        }
        if let Some(new) = written.synthesizer
            && let Some(known) = self.synthesizers.get(&Key::of(&new.metadata).name)
            && is_later_version(&new.metadata, &known.metadata)
        {
            self.synthesizers_changed(Update::Applied(new), queue);
        }
    }
}

/// The names of the current slices that are new to a Composition, or for which it has other states than before.
fn slices_with_other_states<'a>(old: Option<&Composition>, new: &'a Composition) -> Vec<&'a String> {
    let current = new.status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
    let has_other_states =
        |name: &&String| old.is_none_or(|old| old.status.slice_states.get(*name) != new.status.slice_states.get(*name));
    current.map(|slice| &slice.name).filter(has_other_states).collect()
}

/// All of a Composition that keeps revisions and snapshots from being deleted.
fn uses(composition: &Composition) -> impl PartialEq + use<'_> {
    let current = composition.status.current_synthesis.as_ref();
    let rendered = current.map(|current| (current.revision, &current.snapshots));
    (&composition.spec.synthesizer, &composition.spec.bindings, rendered)
}

/// All of a Composition that matters to its dependencies and its dependents.
fn seen_by_neighbours(composition: &Composition) -> impl PartialEq + use<> {
    let is_ready = composition.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some());
    (is_ready, meta::deleting(&composition.metadata), meta::finalized(&composition.metadata))
}

/// All of a Synthesizer that matters to its Compositions. Other changes, such as counts in its status, queue none.
fn seen_by_members(synthesizer: &Synthesizer) -> impl PartialEq + use<'_> {
    let Synthesizer { metadata, spec, status } = synthesizer;
    let requests = [keys::PAUSE, keys::UNDO].map(|key| meta::annotation(metadata, key));
    let rollout_requests = spec.rollout.is_some().then_some((requests, status.observed_generation));
    let approvals =
        [Decision::Delete, Decision::Keep].map(|decision| meta::annotation(metadata, decision.annotation()));
    let rollout_decisions = status.rollout.as_ref().map(decisions);
    (&metadata.uid, metadata.generation, &metadata.labels, rollout_requests, approvals, rollout_decisions)
}
