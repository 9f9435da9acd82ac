//! The cache of Rondo's own kinds, indexed so that a change reaches only those whom it concerns.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use rondo_api::{Composition, Decision, ObjectMeta, Symphony, Synthesis, Synthesizer, SynthesizerRevision};
use rondo_cluster::Update;
use rondo_manifest::marks;
use rondo_objects::identity::{Key, version_number};
use rondo_objects::target::Target;
use rondo_objects::{meta, selector};
use rondo_status::dependencies;

use super::Written;
use super::index::Index;
use super::queue::{Item, WorkQueue};
use super::tracking::Digest;
use crate::rollout::{History, decisions};

/// The most sets that one watch selects.
const SETS_PER_WATCH: usize = 100;

#[derive(Default)]
pub struct Cache {
    /// The number of the present event.
    pub events: u64,
    /// The number of the event that brought each Composition's last change.
    pub seen: HashMap<Key, u64>,
    /// The sets of the Compositions that each kubeconfig Secret serves.
    by_secret: HashMap<Key, BTreeSet<String>>,
    /// Those of other shards too.
    pub compositions: BTreeMap<Key, Rc<Composition>>,
    pub synthesizers: BTreeMap<String, Rc<Synthesizer>>,
    /// By the name of their Synthesizer.
    histories: BTreeMap<String, History>,
    no_history: History,
    /// Why there are no revisions, as under the CRDs or roles of release 0.1.0.
    pub without_revisions: Option<String>,
    pub symphonies: BTreeMap<Key, Rc<Symphony>>,
    pub slices: BTreeMap<Key, Rc<Digest>>,
    /// How far the watches of Compositions and slices have come.
    pub versions: (u64, u64),
    /// Compositions by those that they depend on.
    pub dependents: Index<Key, Key>,
    /// Compositions by the Symphony that controls them.
    pub members: Index<Key, Key>,
    /// Compositions by the slices that they list.
    pub users: Index<Key, Key>,
    /// Compositions by their set label.
    pub sets: HashMap<String, Key>,
    /// Compositions by the name of their Synthesizer; under no name if they select one.
    by_synthesizer: Index<String, Key>,
    /// Slices by the Composition that owns them.
    owned: Index<Key, Key>,
    listed: HashSet<&'static str>,
}

/// A change as pairs of a key and what is now under it.
fn updates<T, K: Ord + Clone, V>(
    change: Update<T>,
    known: &BTreeMap<K, V>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Option<T>)> {
    match change {
        Update::Listed(items) => {
            let mut all: BTreeMap<K, Option<T>> = known.keys().map(|key| (key.clone(), None)).collect();
            all.extend(items.into_iter().map(|item| (key(&item), Some(item))));
            all.into_iter().collect()
        }
        Update::Applied(item) => vec![(key(&item), Some(item))],
        Update::Removed(item) => vec![(key(&item), None)],
    }
}

fn version(metadata: &ObjectMeta) -> u64 {
    version_number(meta::version(metadata))
}

fn replace<K: Ord + Clone, V>(map: &mut BTreeMap<K, V>, key: &K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    }
}

impl Cache {
    /// Whether all five kinds have been listed. Before that, absence means nothing.
    pub fn complete(&self) -> bool {
        self.listed.len() == 5
    }

    /// Whether all but slices have, which only passes need.
    pub fn can_schedule(&self) -> bool {
        self.listed.len() - usize::from(self.listed.contains("slices")) == 4
    }

    pub fn composition(&self, key: &Key) -> Option<&Composition> {
        self.compositions.get(key).map(Rc::as_ref)
    }

    pub fn history(&self, synthesizer: &str) -> &History {
        self.histories.get(synthesizer).unwrap_or(&self.no_history)
    }

    /// The Synthesizer that a Composition picks, if that has `spec.rollout`.
    pub fn rolling_out(&self, composition: &Composition) -> Option<&Synthesizer> {
        let picked = selector::synthesizer(&composition.spec.synthesizer, &self.synthesizers).ok()?;
        picked.spec.rollout.is_some().then_some(picked)
    }

    /// The Compositions of a Synthesizer, in all shards.
    pub fn members_of(&self, name: &String) -> Vec<&Composition> {
        let picks = |one: &&Composition| {
            selector::synthesizer(&one.spec.synthesizer, &self.synthesizers)
                .is_ok_and(|picked| picked.metadata.name.as_ref() == Some(name))
        };
        let of = |name: &String| Vec::from_iter(self.by_synthesizer.get(name).filter_map(|key| self.composition(&key)));
        of(name).into_iter().chain(of(&String::new()).into_iter().filter(picks)).collect()
    }

    /// Has all Compositions looked at that may be a Synthesizer's.
    pub fn wake_members(&self, name: &String, queue: &mut WorkQueue) {
        queue.compositions(self.by_synthesizer.get(name).chain(self.by_synthesizer.get(&String::new())));
    }

    /// Those slices of a Composition's synthesis that exist.
    pub fn slices_of(&self, key: &Key, synthesis: &Synthesis) -> impl Iterator<Item = &Rc<Digest>> {
        synthesis.resource_slices.iter().filter_map(|slice| self.slices.get(&Key::new(&key.namespace, &slice.name)))
    }

    /// Whether anything of Rondo's is in a namespace.
    pub fn occupies(&self, namespace: &str) -> bool {
        let start = Key::new(namespace, "");
        let firsts = [
            self.compositions.range(&start..).next().map(|(key, _)| key),
            self.symphonies.range(&start..).next().map(|(key, _)| key),
            self.slices.range(&start..).next().map(|(key, _)| key),
        ];
        firsts.into_iter().flatten().any(|key| key.namespace == namespace)
    }

    fn note_list<T>(&mut self, kind: &'static str, change: &Update<T>) {
        self.listed.extend(matches!(change, Update::Listed(_)).then_some(kind));
    }

    pub fn compositions_changed(&mut self, change: Update<Box<Composition>>, reached: u64, queue: &mut WorkQueue) {
        self.note_list("compositions", &change);
        self.versions.0 = reached;
        // The answer to a write may have been here first.
        if let Update::Applied(new) = &change
            && self
                .compositions
                .get(&Key::of(&new.metadata))
                .is_some_and(|known| version(&known.metadata) >= version(&new.metadata))
        {
            return;
        }
        let is_list = matches!(change, Update::Listed(_));
        for (key, new) in updates(change, &self.compositions, |one| Key::of(&one.metadata)) {
            if !is_list || new.as_ref().is_some_and(|new| new.status.current_synthesis.is_none()) {
                queue.add_promptly(key.clone());
            }
            // A copy has no spare room in its lists.
            self.put_composition(key, new.map(|new| Rc::new(Composition::clone(&new))), queue);
        }
    }

    fn put_composition(&mut self, key: Key, new: Option<Rc<Composition>>, queue: &mut WorkQueue) {
        let old = replace(&mut self.compositions, &key, new.clone());
        // No watcher writes the status of a Synthesizer whose Compositions are all being deleted, until the last has left.
        if let Some(old) = &old
            && new.as_ref().is_none_or(|new| new.spec.synthesizer != old.spec.synthesizer)
            && let Ok(left) = selector::synthesizer(&old.spec.synthesizer, &self.synthesizers)
        {
            queue.add(Item::Rollout(Key::of(&left.metadata).name));
        }
        let sibling = |name: &str| Key::new(&key.namespace, name);
        for (composition, present) in old.iter().map(|old| (old, false)).chain(new.iter().map(|new| (new, true))) {
            self.by_synthesizer.set(composition.spec.synthesizer.name.clone(), &key, present);
            if let Some(synthesizer) = self.rolling_out(composition) {
                queue.add(Item::Rollout(Key::of(&synthesizer.metadata).name));
            }
            dependencies::of(composition).for_each(|dependency| self.dependents.set(dependency, &key, present));
            if let Some(symphony) = meta::controller(&composition.metadata, "Symphony") {
                self.members.set(sibling(&symphony.name), &key, present);
                queue.add(Item::Symphony(sibling(&symphony.name)));
            }
            let current = composition.status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
            for slice in current.chain(rondo_slices::history::slices(composition)) {
                self.users.set(sibling(&slice.name), &key, present);
                queue.add(Item::Slice(sibling(&slice.name)));
            }
        }
        self.seen.remove(&key);
        self.seen.extend(new.as_ref().map(|_| (key.clone(), self.events)));
        let [was, is] = [&old, &new].map(|one| one.as_ref().map(|one| Target::of(one, false)));
        if was != is {
            self.note_target(&key, was, false, queue);
            self.note_target(&key, is, true, queue);
        }
        match (&old, &new) {
            (None, Some(_)) => drop(self.sets.insert(marks::set_of(&key), key.clone())),
            (_, None) => {
                self.sets.remove(&marks::set_of(&key));
                queue.forget(&Item::Composition(key.clone()));
            }
            _ => {}
        }
        self.owned.get(&key).for_each(|slice| queue.add(Item::Slice(slice)));
        self.tell_neighbours(&key, old.as_deref(), new.as_deref(), queue);
        queue.add(Item::Composition(key));
    }

    fn note_target(&mut self, key: &Key, target: Option<Target>, present: bool, queue: &mut WorkQueue) {
        let Some(Target::Secret(secret, _)) = target else { return };
        let (sets, set) = (self.by_secret.entry(secret.clone()).or_default(), marks::set_of(key));
        _ = if present { sets.insert(set.clone()) } else { sets.remove(&set) };
        if sets.is_empty() {
            self.by_secret.remove(&secret);
        }
        queue.compositions(self.sets_beside(&secret, &set).filter_map(|other| self.sets.get(other).cloned()));
    }

    /// The sets that share their watches with one that a Secret serves. Watching all marked objects through every
    /// Secret would hold each object once for each of them.
    pub fn sets_beside<'a>(&'a self, secret: &Key, set: &'a str) -> impl Iterator<Item = &'a String> + use<'a> {
        self.by_secret.get(secret).into_iter().flat_map(move |sets| {
            let digits = (0..4).find(|digits| sets.len() >> (4 * digits) <= SETS_PER_WATCH).unwrap_or(4);
            let prefix = set.get(..digits).unwrap_or_default();
            sets.range(prefix.to_owned()..).take_while(move |other| other.starts_with(prefix))
        })
    }

    /// Wakes the Compositions that `dependsOn` ties to one that has changed, if the change matters to them.
    fn tell_neighbours(&self, key: &Key, old: Option<&Composition>, new: Option<&Composition>, queue: &mut WorkQueue) {
        let edges = |one: Option<&Composition>| one.into_iter().flat_map(dependencies::of).collect::<Vec<_>>();
        let standing = |one: &Composition| {
            let ready = one.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some());
            (ready, meta::deleting(&one.metadata), meta::finalized(&one.metadata))
        };
        let rewired = edges(old) != edges(new);
        if rewired || old.map(standing) != new.map(standing) {
            queue.compositions(self.dependents.get(key).chain(edges(old)).chain(edges(new)));
        }
        // A cycle that opens or closes concerns everything above it.
        let (mut seen, mut open) =
            (HashSet::new(), Vec::from_iter((rewired && self.can_schedule()).then(|| key.clone())));
        while let Some(below) = open.pop() {
            open.extend(self.dependents.get(&below).filter(|above| seen.insert(above.clone())));
        }
        queue.compositions(seen);
    }

    pub fn synthesizers_changed(&mut self, change: Update<Box<Synthesizer>>, queue: &mut WorkQueue) {
        self.note_list("synthesizers", &change);
        let essence = |Synthesizer { metadata, spec, status }: &Synthesizer| {
            let requests = spec.rollout.as_ref().map(|_| (metadata.annotations.clone(), status.observed_generation));
            let approvals = [Decision::Delete, Decision::Keep]
                .map(|decision| meta::annotation(metadata, decision.annotation()).map(String::from));
            (
                metadata.uid.clone(),
                metadata.generation,
                metadata.labels.clone(),
                requests,
                approvals,
                status.rollout.as_ref().map(decisions),
            )
        };
        for (name, new) in updates(change, &self.synthesizers, |one| Key::of(&one.metadata).name) {
            let now = new.as_deref().map(essence);
            queue.add(Item::Api(name.clone()));
            if replace(&mut self.synthesizers, &name, new.map(Rc::from)).as_deref().map(essence) != now {
                self.wake_members(&name, queue);
            }
            queue.add(Item::Rollout(name));
        }
    }

    pub fn revisions_changed(
        &mut self,
        change: Result<Update<Box<SynthesizerRevision>>, String>,
        queue: &mut WorkQueue,
    ) {
        let (revision, present) = match change {
            Ok(Update::Applied(revision)) => (revision, true),
            Ok(Update::Removed(revision)) => (revision, false),
            Err(_) if self.without_revisions.is_some() => return,
            // One that was deleted with its CRD has been seen to go, and the others are as good as they were.
            Err(_) if !self.histories.is_empty() => return,
            whole => {
                self.listed.insert("revisions");
                (self.histories, self.without_revisions) = (BTreeMap::new(), whole.as_ref().err().cloned());
                if let Ok(Update::Listed(all)) = whole {
                    all.iter().for_each(|one| {
                        _ = self.histories.entry(one.spec.synthesizer.clone()).or_default().insert(one)
                    });
                }
                queue.compositions(self.compositions.keys().cloned());
                return self
                    .synthesizers
                    .keys()
                    .chain(self.histories.keys())
                    .for_each(|name| queue.add(Item::Rollout(name.clone())));
            }
        };
        let (name, history) =
            (&revision.spec.synthesizer, self.histories.entry(revision.spec.synthesizer.clone()).or_default());
        if !present {
            history.remove(revision.spec.revision);
        }
        let news = !present || history.insert(&revision);
        if history.all().next().is_none() {
            self.histories.remove(name);
        }
        if news {
            self.wake_members(name, queue);
        }
        queue.add(Item::Rollout(name.clone()));
    }

    pub fn symphonies_changed(&mut self, change: Update<Box<Symphony>>, queue: &mut WorkQueue) {
        self.note_list("symphonies", &change);
        for (key, new) in updates(change, &self.symphonies, |one| Key::of(&one.metadata)) {
            if new.is_none() {
                queue.compositions(self.members.get(&key));
                queue.forget(&Item::Symphony(key.clone()));
            }
            replace(&mut self.symphonies, &key, new.map(Rc::from));
            queue.add(Item::Symphony(key));
        }
    }

    pub fn slices_changed(&mut self, change: Update<Digest>, reached: u64, queue: &mut WorkQueue) {
        if self.can_schedule() && !self.complete() && matches!(change, Update::Listed(_)) {
            queue.compositions(self.compositions.keys().cloned());
        }
        self.note_list("slices", &change);
        self.versions.1 = reached;
        for (key, new) in updates(change, &self.slices, |one| one.key.clone()) {
            let new = new.map(|mut slice| {
                slice.seen = self.events;
                Rc::new(slice)
            });
            let old = replace(&mut self.slices, &key, new.clone());
            for (slice, present) in old.iter().map(|old| (old, false)).chain(new.iter().map(|new| (new, true))) {
                self.owned.set(Key::new(&key.namespace, &slice.composition), &key, present);
            }
            queue.compositions(self.users.get(&key));
            match new {
                Some(_) => queue.add(Item::Slice(key)),
                None => queue.forget(&Item::Slice(key)),
            }
        }
    }

    /// Takes in the answers to writes, where they are ahead of the watches.
    pub fn written(&mut self, written: Written, queue: &mut WorkQueue) {
        for mut composition in written.compositions {
            let (key, new) = (Key::of(&composition.metadata), version(&composition.metadata));
            if new > self.versions.0 && self.compositions.get(&key).is_none_or(|known| version(&known.metadata) < new) {
                composition.metadata.managed_fields = None;
                queue.add_promptly(key.clone());
                self.put_composition(key, Some(Rc::new(composition)), queue);
            }
        }
        written.revision.into_iter().for_each(|change| self.revisions_changed(Ok(change), queue));
        let ahead = |known: &ObjectMeta, new: &ObjectMeta| known.uid == new.uid && version(known) < version(new);
        if let Some(new) = written.symphony.filter(|new| {
            self.symphonies.get(&Key::of(&new.metadata)).is_some_and(|known| ahead(&known.metadata, &new.metadata))
        }) {
            self.symphonies_changed(Update::Applied(new), queue);
        }
        if let Some(new) = written.synthesizer.filter(|new| {
            self.synthesizers
                .get(&Key::of(&new.metadata).name)
                .is_some_and(|known| ahead(&known.metadata, &new.metadata))
        }) {
            self.synthesizers_changed(Update::Applied(new), queue);
        }
    }
}
