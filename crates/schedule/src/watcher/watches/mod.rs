//! Metadata watches of inputs, lookups and applied objects.
//!
//! A look at a Composition views the objects that it needs, collects them as [`Interests`], and subscribes with those.
//! Each watch is shared, starts with its first subscriber, and stops with its last.

mod watch;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key};

use self::watch::Watch;
pub use self::watch::{Concern, ObjectView, Purpose, WatchHealth};
use super::effect::Effect;
use super::event::News;
use super::watch_id::{Scope, WatchId};

/// Watches, and the objects in them whose changes matter.
///
/// A key without a name stands for all objects of its namespace, or of the watch if it has no namespace either.
#[derive(Default, PartialEq)]
pub struct Interests(HashMap<WatchId, HashSet<Key>>);

impl Interests {
    /// Keeps a watch running, without an interest in any particular object.
    pub fn add_watch(&mut self, id: &WatchId) {
        self.0.entry(id.clone()).or_default();
    }

    fn add_object(&mut self, id: &WatchId, object: Key) {
        self.0.entry(id.clone()).or_default().insert(object);
    }

    fn has(&self, id: &WatchId, object: &Key) -> bool {
        self.0.get(id).is_some_and(|objects| objects.contains(object))
    }
}

#[derive(Default)]
pub struct Watches {
    watches: HashMap<WatchId, Watch>,
    interests: HashMap<(Key, Purpose), Interests>,
}

impl Watches {
    /// What a watch shows of an object.
    pub fn view(&self, id: &WatchId, object: &Key) -> ObjectView<'_> {
        match self.watches.get(id) {
            Some(watch) => watch.view(object),
            None => ObjectView::before_start(object),
        }
    }

    /// The id of the running watch that equals `id`, or else `id`. Keeping one copy saves memory.
    pub fn shared(&self, id: WatchId) -> WatchId {
        self.watches.get_key_value(&id).map_or(id, |(running, _)| running.clone())
    }

    /// Views an object, and adds it to `interests`.
    pub fn follow(&self, interests: &mut Interests, id: &WatchId, object: &Key) -> ObjectView<'_> {
        let view = self.view(id, object);
        interests.add_object(id, view.key.clone());
        view
    }

    /// Follows an object through a `wide` watch, which many Compositions can share. If Rondo is denied that watch, it
    /// falls back on one of just the object or its namespace.
    pub fn follow_or_narrow(&self, interests: &mut Interests, wide: &WatchId, object: &Key) -> ObjectView<'_> {
        let view = self.follow(interests, wide, object);
        if !view.is_denied() {
            return view;
        }
        let narrow = match wide.scope() {
            _ if !object.name.is_empty() => Scope::Named(object.clone()),
            Scope::All => Scope::Selected(object.namespace.clone(), String::new()),
            _ => return view,
        };
        self.follow(interests, &WatchId::new(wide.access(), &wide.kind(), narrow), object)
    }

    /// An object of a watch as a hint names it; `None` until the version of its kind is known.
    pub fn reference(&self, id: &WatchId, object: &Key) -> Option<ObjectRef> {
        Some(identity::object(self.watches.get(id)?.kind()?, object))
    }

    /// The objects in a watch that carry a set's marks.
    pub fn marked(&self, id: &WatchId, set: &String) -> Vec<Key> {
        self.watches.get(id).map(|watch| watch.marked(set)).unwrap_or_default()
    }

    /// The sets that mark objects in a watch, each with one of its objects.
    pub fn sets(&self, id: &WatchId) -> HashMap<&str, &Key> {
        self.watches.get(id).map(Watch::sets).unwrap_or_default()
    }

    /// Adds to `interests` all that a Composition subscribes to at present.
    pub fn add_subscribed(&self, interests: &mut Interests, composition: &Key, purpose: Purpose) {
        let Some(subscribed) = self.interests.get(&(composition.clone(), purpose)) else { return };
        for (id, objects) in &subscribed.0 {
            interests.0.entry(id.clone()).or_default().extend(objects.iter().cloned());
        }
    }

    /// Replaces a Composition's interests, and starts and stops watches as needed.
    pub fn subscribe(&mut self, composition: &Key, purpose: Purpose, new: Interests, effects: &mut Vec<Effect>) {
        let subscriber = (composition.clone(), purpose);
        if self.interests.get(&subscriber).map_or(new.0.is_empty(), |old| *old == new) {
            return;
        }
        let old = self.interests.remove(&subscriber).unwrap_or_default();

        let shared_key = Rc::new(composition.clone());
        for (id, objects) in &new.0 {
            let watch = self.watches.entry(id.clone()).or_insert_with(|| {
                effects.push(Effect::StartWatch(id.clone()));
                Watch::new(id)
            });
            watch.subscribers.insert(subscriber.clone());
            for object in objects.iter().filter(|object| !old.has(id, object)) {
                watch.add_interest(object, &shared_key);
            }
        }

        for (id, objects) in &old.0 {
            let Some(watch) = self.watches.get_mut(id) else { continue };
            for object in objects.iter().filter(|object| !new.has(id, object)) {
                watch.remove_interest(object, composition);
            }
            if new.0.contains_key(id) {
                continue;
            }
            watch.subscribers.remove(&subscriber);
            if watch.subscribers.is_empty() {
                self.watches.remove(id);
                effects.push(Effect::StopWatch(id.clone()));
            }
        }

        if !new.0.is_empty() {
            self.interests.insert(subscriber, new);
        }
    }

    pub fn unsubscribe(&mut self, composition: &Key, effects: &mut Vec<Effect>) {
        for purpose in [Purpose::Reads, Purpose::Credentials, Purpose::Outputs] {
            self.subscribe(composition, purpose, Interests::default(), effects);
        }
    }

    /// Takes in a watch's report, and says whom it concerns.
    pub fn report(&mut self, id: &WatchId, news: News, event_number: u64) -> Concern {
        self.watches.get_mut(id).map_or(Concern::Nobody, |watch| watch.report(news, event_number))
    }
}
