//! What one metadata watch has shown, and who is interested in it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rondo_api::KindRef;
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_objects::lists;

use crate::watcher::event::News;
use crate::watcher::index::Index;
use crate::watcher::tracking::ObservedMetadata;
use crate::watcher::watch_id::WatchId;

/// Why a Composition subscribes. The interests of each purpose are replaced on their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// What its synthesis reads: inputs and lookups.
    Reads,
    /// The kubeconfig Secret of its target.
    Credentials,
    /// The objects that it has applied.
    Outputs,
}

/// Whether what a watch shows can be relied on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum WatchHealth {
    #[default]
    Starting,
    /// The watch has listed. It may be behind, until its next event or list.
    Live,
    /// The cluster has no such kind.
    Unserved,
    /// Rondo may not watch the objects.
    Denied(String),
    /// The watch has not been able to list.
    Failing(String),
}

/// What a watch shows of one object.
pub struct ObjectView<'a> {
    pub health: WatchHealth,
    /// Whether the watch's last report was a failure, so that it is known to be behind.
    pub is_broken: bool,
    /// The object, without a namespace if its kind is known to have none.
    pub key: Key,
    /// `None` if the watch does not show the object.
    pub observed: Option<&'a ObservedMetadata>,
    /// For a key without a name, the version of the whole list.
    pub list: Option<lists::Version>,
    /// The version that the watch has reached.
    pub reached: u64,
    /// The number of the event at which the watch's last complete list began.
    pub listed_at: u64,
}

impl ObjectView<'_> {
    pub(super) fn before_start(object: &Key) -> Self {
        Self {
            health: WatchHealth::Starting,
            is_broken: false,
            key: object.clone(),
            observed: None,
            list: None,
            reached: 0,
            listed_at: 0,
        }
    }

    /// Whether the watch can tell if the object exists.
    pub fn is_conclusive(&self) -> bool {
        matches!(self.health, WatchHealth::Live | WatchHealth::Unserved)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.health, WatchHealth::Denied(_))
    }

    /// The object's resource version, if the watch shows the object.
    pub fn version(&self) -> Option<&String> {
        self.observed.map(|observed| &observed.revision.resource_version)
    }
}

/// Whom a watch's report concerns.
pub enum Concern {
    Nobody,
    /// One object has changed, which concerns the Compositions that are interested in it and the set that marks it.
    Object {
        key: Key,
        interested: Vec<Key>,
        set: Option<String>,
    },
    /// The watch has listed or its health has changed, so anything may have changed.
    Everything {
        subscribers: Vec<Key>,
        is_broken: bool,
    },
}

struct ServedKind {
    kind: KindRef,
    namespaced: bool,
}

#[derive(Default)]
pub struct Watch {
    health: WatchHealth,
    is_broken: bool,
    served: Option<ServedKind>,
    /// The number of the event at which the newest list began, whether or not that has ended.
    listing_at: u64,
    listed_at: u64,
    reached: u64,
    objects: HashMap<Key, ObservedMetadata>,
    /// The version of each namespace's list, and under the empty namespace that of all. `None` in a watch of applied
    /// objects, which nobody reads as a list.
    lists: Option<HashMap<String, lists::Version>>,
    by_set: Index<String, Key>,
    pub subscribers: HashSet<(Key, Purpose)>,
    /// The Compositions that are interested in each object, once for each purpose.
    interested: HashMap<Key, Vec<Rc<Key>>>,
}

impl Watch {
    pub fn new(id: &WatchId) -> Self {
        Self { lists: (!id.shows_outputs()).then(HashMap::new), ..Self::default() }
    }

    pub fn kind(&self) -> Option<&KindRef> {
        self.served.as_ref().map(|served| &served.kind)
    }

    pub fn view(&self, object: &Key) -> ObjectView<'_> {
        let has_namespace = self.served.as_ref().is_none_or(|served| served.namespaced);
        let key = Key::new(if has_namespace { &object.namespace } else { "" }, &object.name);
        let list = match &self.lists {
            Some(lists) if key.name.is_empty() => Some(lists.get(&key.namespace).copied().unwrap_or_default()),
            _ => None,
        };
        ObjectView {
            health: self.health.clone(),
            is_broken: self.is_broken,
            observed: self.objects.get(&key),
            list,
            reached: self.reached,
            listed_at: self.listed_at,
            key,
        }
    }

    pub fn marked(&self, set: &String) -> Vec<Key> {
        self.by_set.get(set).collect()
    }

    pub fn sets(&self) -> HashMap<&str, &Key> {
        self.objects.iter().filter_map(|(key, observed)| Some((observed.set()?.as_str(), key))).collect()
    }

    pub fn add_interest(&mut self, object: &Key, composition: &Rc<Key>) {
        self.interested.entry(object.clone()).or_insert_with(|| Vec::with_capacity(1)).push(composition.clone());
    }

    pub fn remove_interest(&mut self, object: &Key, composition: &Key) {
        let Some(interested) = self.interested.get_mut(object) else { return };
        if let Some(index) = interested.iter().position(|other| **other == *composition) {
            interested.swap_remove(index);
        }
        if interested.is_empty() {
            self.interested.remove(object);
        }
    }

    pub fn report(&mut self, news: News, event_number: u64) -> Concern {
        match news {
            News::Served(kind, namespaced) => {
                self.served = Some(ServedKind { kind, namespaced });
                Concern::Nobody
            }
            News::Listing => {
                self.listing_at = event_number;
                Concern::Nobody
            }
            News::Changed(Update::Applied((key, observed)), reached) => {
                self.reached = reached;
                self.put(key, Some(observed))
            }
            News::Changed(Update::Removed((key, _)), reached) => {
                self.reached = reached;
                self.put(key, None)
            }
            News::Changed(Update::Listed(objects), reached) => {
                self.clear(reached);
                self.listed_at = self.listing_at;
                for (key, observed) in objects {
                    self.put(key, Some(observed));
                }
                self.health = WatchHealth::Live;
                self.is_broken = false;
                self.concerns_everything()
            }
            News::Unserved => {
                // No record can be ahead of the knowledge that there are no objects.
                self.clear(u64::MAX);
                self.become_unable(WatchHealth::Unserved)
            }
            News::Denied(why) => self.become_unable(WatchHealth::Denied(why)),
            News::Failed(why) => self.become_broken(why),
        }
    }

    /// The cluster has answered that the objects cannot be watched.
    fn become_unable(&mut self, health: WatchHealth) -> Concern {
        if self.health == health && !self.is_broken {
            return Concern::Nobody;
        }
        self.health = health;
        self.is_broken = false;
        self.concerns_everything()
    }

    /// The cluster has not answered. A watch that has listed goes on showing what it knew.
    fn become_broken(&mut self, why: String) -> Concern {
        let health = if self.health == WatchHealth::Live { WatchHealth::Live } else { WatchHealth::Failing(why) };
        if self.health == health && self.is_broken {
            return Concern::Nobody;
        }
        self.health = health;
        self.is_broken = true;
        self.concerns_everything()
    }

    fn concerns_everything(&self) -> Concern {
        let subscribers = self.subscribers.iter().map(|(key, _)| key.clone()).collect();
        Concern::Everything { subscribers, is_broken: self.is_broken }
    }

    fn clear(&mut self, reached: u64) {
        self.objects = HashMap::new();
        self.by_set = Index::default();
        self.reached = reached;
        if let Some(lists) = &mut self.lists {
            lists.clear();
        }
    }

    fn put(&mut self, key: Key, new: Option<ObservedMetadata>) -> Concern {
        let old = match new {
            Some(new) => self.objects.insert(key.clone(), new),
            None => self.objects.remove(&key),
        };
        let (old, new) = (old.as_ref(), self.objects.get(&key));

        let (old_set, new_set) = (old.and_then(ObservedMetadata::set), new.and_then(ObservedMetadata::set));
        if let Some(set) = old_set {
            self.by_set.remove(set.clone(), &key);
        }
        if let Some(set) = new_set {
            self.by_set.insert(set.clone(), &key);
        }

        let mut changed = vec![key.clone()];
        if let Some(lists) = &mut self.lists {
            for namespace in HashSet::from(["", &key.namespace]) {
                // Toggling takes the old version out of the list's version, and puts the new one in.
                let list = lists.entry(namespace.into()).or_default();
                for observed in old.into_iter().chain(new) {
                    list.toggle(&key, observed.version_in_list());
                }
                if *list == lists::Version::default() {
                    lists.remove(namespace);
                }
                changed.push(Key::new(namespace, ""));
            }
        }

        let interested = changed.iter().filter_map(|changed| self.interested.get(changed)).flatten();
        let interested = interested.map(|composition| Key::clone(composition)).collect();
        Concern::Object { key, interested, set: new_set.or(old_set).cloned() }
    }
}
