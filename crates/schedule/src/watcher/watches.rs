//! Metadata watches of inputs and applied objects. Each is shared, and runs while some Composition needs it.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;

use rondo_api::KindRef;
use rondo_api::messages::ObjectRef;
use rondo_cluster::Update;
use rondo_objects::identity::{self, Key};
use rondo_objects::lists;

use super::index::Index;
use super::tracking::Sighting;
use super::{Effect, News, Scope, WatchId};

/// Whether what a watch shows can be relied on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Starting,
    /// It has listed. It may be behind, which the next event or list mends.
    Live,
    /// The cluster has no such kind.
    Unserved,
    Denied(String),
    /// It has not been able to list.
    Failing(String),
}

/// Why a Composition subscribes. Each set of interests is replaced on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Inputs,
    Lookups,
    Credentials,
    Outputs,
}

/// Watches, and the objects in them whose changes matter. No name stands for all of a namespace, or of the watch.
#[derive(Default, PartialEq)]
pub struct Interests(HashMap<WatchId, HashSet<Key>>);

impl Interests {
    pub fn add(&mut self, id: &WatchId, object: Option<Key>) {
        self.0.entry(id.clone()).or_default().extend(object);
    }
}

/// What a watch shows of one object.
pub struct View<'a> {
    pub health: Health,
    /// Whether it is known to be behind.
    pub troubled: bool,
    /// The object, without a namespace if its kind is known to have none.
    pub key: Key,
    pub sighting: Option<&'a Sighting>,
    /// For a key without a name, the version of the list.
    pub list: Option<lists::Version>,
    /// The version that the watch has reached.
    pub reached: u64,
    /// The number of the event at which its last list began.
    pub listed: u64,
}

/// Whom a piece of news concerns.
pub enum Concern {
    Nobody,
    /// One object changed, for those interested in it and for the set that marks it.
    Object(Key, Vec<Key>, Option<String>),
    /// Anything may have changed. `working` says whether the watch now works.
    Everything {
        subscribers: Vec<Key>,
        working: bool,
    },
}

#[derive(Default)]
struct Watch {
    health: Health,
    /// Whether its last report was a failure.
    troubled: bool,
    /// Its kind as it is served, and whether that has namespaces.
    served: Option<(KindRef, bool)>,
    /// The numbers of the events at which the newest list began, and the last that has ended.
    listing: u64,
    listed: u64,
    reached: u64,
    sightings: HashMap<Key, Sighting>,
    /// The version of the list of each namespace, and under no namespace that of all. Not kept for applied objects.
    lists: Option<HashMap<String, lists::Version>>,
    by_set: Index<String, Key>,
    subscribers: HashSet<(Key, Purpose)>,
    interested: HashMap<Key, Vec<Rc<Key>>>,
}

#[derive(Default)]
pub struct Watches {
    watches: HashMap<WatchId, Watch>,
    interests: HashMap<(Key, Purpose), Interests>,
}

impl Watches {
    pub fn view(&self, id: &WatchId, object: &Key) -> View<'_> {
        let Some(watch) = self.watches.get(id) else {
            return View {
                health: Health::Starting,
                troubled: false,
                key: object.clone(),
                sighting: None,
                list: None,
                reached: 0,
                listed: 0,
            };
        };
        let has_namespace = watch.served.as_ref().is_none_or(|(_, namespaced)| *namespaced);
        let key = Key::new(if has_namespace { &object.namespace } else { "" }, &object.name);
        View {
            health: watch.health.clone(),
            troubled: watch.troubled,
            sighting: watch.sightings.get(&key),
            list: key
                .name
                .is_empty()
                .then(|| watch.lists.as_ref()?.get(&key.namespace).copied().or(Some(Default::default())))
                .flatten(),
            reached: watch.reached,
            listed: watch.listed,
            key,
        }
    }

    /// Views an object, and notes the interest in it.
    pub fn find(&self, interests: &mut Interests, id: WatchId, object: &Key) -> View<'_> {
        let view = self.view(&id, object);
        interests.add(&id, Some(view.key.clone()));
        view
    }

    /// Like [`Watches::find`], through the watch of `shared`. If Rondo may not have that, it may still be allowed
    /// the one object or namespace.
    pub fn find_shared(&self, interests: &mut Interests, shared: WatchId, object: &Key) -> View<'_> {
        let view = self.find(interests, shared.clone(), object);
        let narrow = match (&view.health, shared.scope()) {
            (Health::Denied(_), _) if !object.name.is_empty() => Scope::Named(object.clone()),
            (Health::Denied(_), Scope::All) => Scope::Selected(object.namespace.clone(), String::new()),
            _ => return view,
        };
        self.find(interests, WatchId::new(shared.access(), &shared.kind(), narrow), object)
    }

    /// An object of a watch as a hint names it.
    pub fn reference(&self, id: &WatchId, object: &Key) -> Option<ObjectRef> {
        Some(identity::object(&self.watches.get(id)?.served.as_ref()?.0, object))
    }

    /// The objects in a watch that carry a set's marks.
    pub fn marked(&self, id: &WatchId, set: &String) -> Vec<Key> {
        self.watches.get(id).into_iter().flat_map(|watch| watch.by_set.get(set)).collect()
    }

    /// The sets that mark objects in a watch, each with one of its objects.
    pub fn sets(&self, id: &WatchId) -> HashMap<&str, &Key> {
        let sightings = self.watches.get(id).into_iter().flat_map(|watch| &watch.sightings);
        sightings.filter_map(|(key, seen)| Some((seen.marks.as_ref()?.set.as_str(), key))).collect()
    }

    /// Replaces a Composition's interests, starting and ending watches as needed.
    pub fn subscribe(&mut self, composition: &Key, purpose: Purpose, new: Interests, effects: &mut Vec<Effect>) {
        let subscriber = (composition.clone(), purpose);
        if self.interests.get(&subscriber).map_or(new.0.is_empty(), |old| *old == new) {
            return;
        }
        let (old, shared) = (self.interests.remove(&subscriber).unwrap_or_default(), Rc::new(composition.clone()));
        let difference = |a: &'_ HashSet<Key>, b: Option<&'_ HashSet<Key>>| -> Vec<Key> {
            a.iter().filter(|key| b.is_none_or(|b| !b.contains(key))).cloned().collect()
        };
        for (id, objects) in &new.0 {
            let watch = self.watches.entry(id.clone()).or_insert_with(|| {
                effects.push(Effect::StartWatch(id.clone()));
                Watch { lists: (!id.shows_outputs()).then(HashMap::new), ..Watch::default() }
            });
            watch.subscribers.insert(subscriber.clone());
            for object in difference(objects, old.0.get(id)) {
                watch.interested.entry(object).or_insert_with(|| Vec::with_capacity(1)).push(shared.clone());
            }
        }
        for (id, objects) in &old.0 {
            let Some(watch) = self.watches.get_mut(id) else { continue };
            difference(objects, new.0.get(id)).iter().for_each(|object| watch.lose_interest(object, composition));
            if !new.0.contains_key(id) && watch.subscribers.remove(&subscriber) && watch.subscribers.is_empty() {
                self.watches.remove(id);
                effects.push(Effect::StopWatch(id.clone()));
            }
        }
        self.interests.extend((!new.0.is_empty()).then_some((subscriber, new)));
    }

    pub fn forget(&mut self, composition: &Key, effects: &mut Vec<Effect>) {
        for purpose in [Purpose::Inputs, Purpose::Lookups, Purpose::Credentials, Purpose::Outputs] {
            self.subscribe(composition, purpose, Interests::default(), effects);
        }
    }

    pub fn take(&mut self, id: &WatchId, news: News, event: u64) -> Concern {
        self.watches.get_mut(id).map_or(Concern::Nobody, |watch| watch.take(news, event))
    }
}

impl Watch {
    fn lose_interest(&mut self, object: &Key, composition: &Key) {
        let Some(all) = self.interested.get_mut(object) else { return };
        all.iter().position(|one| **one == *composition).map(|index| all.swap_remove(index));
        if all.is_empty() {
            self.interested.remove(object);
        }
    }

    fn clear(&mut self, reached: u64) {
        (self.sightings, self.by_set, self.reached) = (HashMap::new(), Index::default(), reached);
        self.lists.iter_mut().for_each(HashMap::clear);
    }

    fn put(&mut self, key: Key, new: Option<Sighting>) -> Concern {
        let set = |seen: &Sighting| seen.marks.as_ref().map(|marks| marks.set.clone());
        let new_set = new.as_ref().and_then(set);
        let old = match new {
            Some(new) => self.sightings.insert(key.clone(), new),
            None => self.sightings.remove(&key),
        };
        old.as_ref().and_then(set).into_iter().for_each(|set| self.by_set.set(set, &key, false));
        new_set.iter().for_each(|set| self.by_set.set(set.clone(), &key, true));
        let mut concerned = vec![key.clone()];
        if let Some(lists) = &mut self.lists {
            for namespace in HashSet::from(["", &key.namespace]) {
                let list = lists.entry(namespace.into()).or_default();
                old.iter().chain(self.sightings.get(&key)).for_each(|seen| {
                    list.toggle(&key, seen.listed_as.as_deref().unwrap_or(&seen.revision.resource_version))
                });
                if *list == Default::default() {
                    lists.remove(namespace);
                }
                concerned.push(Key::new(namespace, ""));
            }
        }
        let interested =
            concerned.iter().filter_map(|one| self.interested.get(one)).flatten().map(|one| Key::clone(one)).collect();
        Concern::Object(key, interested, new_set.or(old.as_ref().and_then(set)))
    }

    fn take(&mut self, news: News, event: u64) -> Concern {
        let before = (self.health.clone(), self.troubled);
        let relisted = matches!(news, News::Changed(Update::Listed(_), _));
        let failing =
            |health: &Health, why: String| if *health == Health::Live { Health::Live } else { Health::Failing(why) };
        (self.health, self.troubled) = match news {
            News::Served(kind, namespaced) => {
                self.served = Some((kind, namespaced));
                return Concern::Nobody;
            }
            News::Listing => {
                self.listing = event;
                return Concern::Nobody;
            }
            News::Changed(Update::Applied((key, seen)), reached) => {
                self.reached = reached;
                return self.put(key, Some(seen));
            }
            News::Changed(Update::Removed((key, _)), reached) => {
                self.reached = reached;
                return self.put(key, None);
            }
            News::Changed(Update::Listed(all), reached) => {
                self.clear(reached);
                self.listed = self.listing;
                all.into_iter().for_each(|(key, seen)| drop(self.put(key, Some(seen))));
                (Health::Live, false)
            }
            News::Unserved => {
                self.clear(u64::MAX);
                (Health::Unserved, false)
            }
            News::Denied(why) => (Health::Denied(why), false),
            News::Failed(why) => (failing(&self.health, why), true),
        };
        if !relisted && before == (self.health.clone(), self.troubled) {
            return Concern::Nobody;
        }
        Concern::Everything {
            subscribers: self.subscribers.iter().map(|(key, _)| key.clone()).collect(),
            working: !self.troubled,
        }
    }
}
