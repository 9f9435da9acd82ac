//! Clears unused slices and what a force-deleted namespace left behind.

use std::collections::HashMap;
use std::time::Duration;

use rondo_api::Composition;
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_objects::meta;

use super::queue::{Item, Priority};
use super::tracking::{Digest, Namespace};
use super::{Moment, Watcher, Write};
use crate::watcher::tracking;

/// How long after a commit its first pass has the API server before unused slices do.
const FIRST_PASS: Duration = Duration::from_secs(2);

/// Whether a Composition needs a slice. One that the garbage collector has orphaned belongs to whoever lists it.
pub fn needs(composition: &Composition, slice: &Digest) -> bool {
    let metadata = &composition.metadata;
    (!meta::deleting(metadata) || meta::finalized(metadata)) && tracking::in_use(composition, slice)
}

#[derive(Default)]
pub struct Namespaces {
    /// `None` until they have been listed.
    existing: Option<HashMap<String, Option<String>>>,
    missed_since: HashMap<String, Moment>,
}

impl Watcher {
    pub(super) fn namespaces_changed(&mut self, change: Update<Namespace>) {
        let mut touched = Vec::new();
        match (change, &mut self.namespaces.existing) {
            (Update::Listed(all), existing) => {
                let own =
                    self.cache.compositions.keys().chain(self.cache.symphonies.keys()).chain(self.cache.slices.keys());
                touched.extend(own.map(|key| key.namespace.clone()).chain(all.iter().map(|one| one.name.clone())));
                *existing = Some(all.into_iter().map(|one| (one.name, one.recreated)).collect());
            }
            (Update::Applied(one), Some(existing)) => {
                touched.push(one.name.clone());
                existing.insert(one.name, one.recreated);
            }
            (Update::Removed(one), Some(existing)) => {
                existing.remove(&one.name);
                touched.push(one.name);
            }
            _ => {}
        }
        touched.into_iter().for_each(|name| self.queue.add(Item::Namespace(name)));
    }

    /// Takes note that something of Rondo's is in a namespace.
    pub(super) fn notice_namespace(&mut self, name: &str) {
        if self.namespaces.existing.as_ref().is_some_and(|existing| !existing.contains_key(name)) {
            self.queue.add(Item::Namespace(name.into()));
        }
    }

    pub(super) fn namespace(&mut self, name: &str) {
        let config = &self.settings;
        let (Some(existing), Some(grace), true) =
            (&self.namespaces.existing, config.namespace_cleanup, config.shard.covers(name))
        else {
            return;
        };
        let (item, found) = (Item::Namespace(name.into()), existing.get(name));
        if found.is_none() && self.cache.occupies(name) {
            let waited = self.now.moment - *self.namespaces.missed_since.entry(name.into()).or_insert(self.now.moment);
            if waited < grace {
                return self.queue.after(grace - waited, item);
            }
        } else {
            self.namespaces.missed_since.remove(name);
            if found.is_none_or(Option::is_none) {
                return;
            }
        }
        self.write(item, Priority::Cleanup, Write::RecoverNamespace(name.into(), found.cloned().flatten()));
    }

    pub(super) fn slice(&mut self, key: &Key) {
        let Some(slice) = self.cache.slices.get(key).cloned() else { return };
        self.notice_namespace(&key.namespace);
        let users = self.cache.users.get(key).chain([Key::new(&key.namespace, &slice.composition)]);
        let keeps = |user: &Composition| needs(user, &slice) || !self.settings.shard.holds(&user.metadata);
        if users.filter_map(|user| self.cache.composition(&user)).any(keeps) {
            return;
        }
        let (item, owner) = (Item::Slice(key.clone()), Key::new(&key.namespace, &slice.composition));
        let current = self.cache.composition(&owner).and_then(|owner| owner.status.current_synthesis.as_ref());
        let committed = current.filter(|current| current.progress.is_none()).and_then(|one| one.synthesized.as_ref());
        let age = committed.map(|time| self.now.time.duration_since(time.0).unsigned_abs());
        match age.filter(|age| *age < FIRST_PASS) {
            Some(age) => self.queue.after(FIRST_PASS - age, item),
            None => self.write(item, Priority::Cleanup, Write::DeleteSlice(slice)),
        }
    }
}
