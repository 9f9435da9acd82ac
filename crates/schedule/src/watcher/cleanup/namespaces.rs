//! Finds the namespaces that were removed by force with Rondo's objects still in them, and has them recovered.

use std::collections::HashMap;

use rondo_cluster::Update;

use crate::clock::Moment;
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::queue::{Item, Priority};
use crate::watcher::tracking::Namespace;

/// Who created a namespace.
enum Origin {
    SomebodyElse,
    /// Rondo recreated the namespace with this UID, and has yet to delete it.
    Recreated(String),
}

fn entry(namespace: Namespace) -> (String, Origin) {
    (namespace.name, namespace.recreated.map_or(Origin::SomebodyElse, Origin::Recreated))
}

#[derive(Default)]
pub struct NamespaceCleanup {
    /// `None` until namespaces have been listed.
    existing: Option<HashMap<String, Origin>>,
    /// Since when each namespace has been missing although Rondo has objects in it.
    missing_since: HashMap<String, Moment>,
}

impl NamespaceCleanup {
    pub fn changed(&mut self, cx: &mut Context, update: Update<Namespace>) {
        match (update, &mut self.existing) {
            (Update::Listed(all), existing) => {
                let cache = &cx.cache;
                let own = cache.compositions.keys().chain(cache.symphonies.keys()).chain(cache.slices.keys());
                for name in own.map(|key| &key.namespace).chain(all.iter().map(|namespace| &namespace.name)) {
                    cx.queue.add(Item::Namespace(name.clone()));
                }
                *existing = Some(all.into_iter().map(entry).collect());
            }
            (Update::Applied(namespace), Some(existing)) => {
                let (name, origin) = entry(namespace);
                existing.insert(name.clone(), origin);
                cx.queue.add(Item::Namespace(name));
            }
            (Update::Removed(namespace), Some(existing)) => {
                existing.remove(&namespace.name);
                cx.queue.add(Item::Namespace(namespace.name));
            }
            (_, None) => {}
        }
    }

    /// Takes note that an object of Rondo's is in a namespace.
    pub fn notice_object_in(&self, cx: &mut Context, name: &str) {
        if self.existing.as_ref().is_some_and(|existing| !existing.contains_key(name)) {
            cx.queue.add(Item::Namespace(name.into()));
        }
    }

    pub fn look(&mut self, cx: &mut Context, name: &str) {
        let Some(existing) = &self.existing else { return };
        let Some(grace) = cx.settings.namespace_cleanup else { return };
        if !cx.settings.shard.covers(name) {
            return;
        }

        let item = Item::Namespace(name.into());
        let origin = existing.get(name);
        if origin.is_none() && cx.cache.occupies(name) {
            let since = *self.missing_since.entry(name.into()).or_insert(cx.now.moment);
            let waited = cx.now.moment - since;
            if waited < grace {
                cx.queue.add_after(grace - waited, item);
            } else {
                cx.write(item, Priority::Cleanup, Write::RecoverNamespace(name.into(), None));
            }
            return;
        }

        self.missing_since.remove(name);
        if let Some(Origin::Recreated(uid)) = origin {
            cx.write(item, Priority::Cleanup, Write::RecoverNamespace(name.into(), Some(uid.clone())));
        }
    }
}
