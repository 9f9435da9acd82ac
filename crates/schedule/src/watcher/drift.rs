//! Compares one Composition's slices with what the watches show, and names what deserves another look.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use rondo_api::KindRef;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::Key;
use rondo_pacing::backoff;

use super::Moment;
use super::tracking::{Digest, Interest, Suspicion, Tracked};
use super::watch_id::{Access, Scope, WatchId};
use super::watches::{Health, Interests, View, Watches};

/// The most objects that one Composition has watched by name. Any more are polled.
const BY_NAME: usize = 100;
/// So many repairs in quick succession are made at once; after that it is a fight.
const FREE_REPAIRS: u32 = 3;
/// An object that has stayed put for this long is no longer fought over.
const CALM: Duration = Duration::from_secs(120);
/// A watch that has disagreed with a record for this long is not merely behind, whatever its versions say.
const LAG: Duration = Duration::from_secs(30);

type Place = (WatchId, Key);

#[derive(Default)]
struct Slot {
    /// The entries that name the object: a Patch and a manifest may both.
    entries: Vec<(Rc<Digest>, usize)>,
    /// The number of the event that brought what the entries record of it.
    recorded: u64,
    /// Since when the watch has shown something else.
    differs_since: Option<Moment>,
    /// The version of the object that the applier was last pointed at; empty for its absence.
    hinted: Option<String>,
    /// How many repairs have come in a row, and when the last did.
    fight: Option<(u32, Moment)>,
    /// While a repair waits, the version of the object that the applier was last told of.
    delayed: Option<String>,
}

impl Slot {
    fn tracked(&self) -> impl Iterator<Item = &Tracked> {
        self.entries.iter().map(|(slice, index)| &slice.objects[*index])
    }

    /// If the watch disagrees with the entries and may only be behind, until when that is assumed. It cannot be if it
    /// has listed since they were recorded.
    fn grace(&mut self, view: &View, by_label: bool, now: Moment) -> Option<Moment> {
        let differs = self.tracked().any(|one| match one.interest {
            Interest::Buried => view.sighting.is_some(),
            _ => one.owned() == by_label && one.suspect(view.sighting, None).is_some(),
        });
        self.differs_since = self.differs_since.or(Some(now)).filter(|_| differs);
        self.differs_since.map(|since| since + LAG).filter(|end| view.listed < self.recorded && now < *end)
    }

    /// When the next repair may be asked for, if that is not now.
    fn next_repair(&self, name: &str, now: Moment) -> Option<Moment> {
        let (count, last) = self.fight.filter(|(count, _)| *count >= FREE_REPAIRS)?;
        Some(last + backoff::FIGHT.delay(count - FREE_REPAIRS + 1, name)).filter(|time| *time > now)
    }

    /// Notes that the repair of this version waits. True if the status does not say so yet.
    fn delay(&mut self, version: String) -> bool {
        let shown = |told: &String| told.is_empty() == version.is_empty() && self.tracked().any(|one| one.failed);
        let news = self.delayed.as_ref().is_none_or(|told| *told != version && !shown(told));
        self.delayed = Some(version);
        news
    }
}

/// What a tracker is built from.
#[derive(Clone)]
pub struct Basis {
    pub access: Access,
    /// The scope of the watches that show its marked objects.
    pub marked: Scope,
    pub synthesis: String,
    pub kinds: Vec<KindRef>,
    pub slices: Vec<Rc<Digest>>,
    /// Whether those are all of the synthesis's slices. If not, nothing can be called a stray.
    pub complete: bool,
}

impl PartialEq for Basis {
    fn eq(&self, other: &Self) -> bool {
        (&self.access, &self.marked, &self.synthesis, &self.kinds, self.complete)
            == (&other.access, &other.marked, &other.synthesis, &other.kinds, other.complete)
            && self.slices.iter().map(Rc::as_ptr).eq(other.slices.iter().map(Rc::as_ptr))
    }
}

/// What a comparison found.
#[derive(Default)]
pub struct Findings {
    pub changed: Vec<ObjectRef>,
    /// Whether there is a stray that the applier has not been told of.
    pub new_stray: bool,
    /// Whether a repair has begun to wait, which the status has to say.
    pub new_delay: bool,
    /// When something has to be compared again, such as an object whose repair a fight holds back.
    pub later: Option<Moment>,
}

/// What cannot be watched.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blind {
    #[default]
    Nothing,
    /// Objects that may drift.
    Settled,
    /// Objects that are waited for.
    Awaited,
}

#[derive(Default)]
pub struct Tracker {
    basis: Option<Basis>,
    outdated: bool,
    slots: HashMap<Place, Slot>,
    /// Places that have changed since they were last compared.
    unchecked: HashSet<Place>,
    /// By place, with the UID that the applier was told of.
    strays: HashMap<Place, String>,
    pub blind: Blind,
}

impl Tracker {
    pub fn built_on(&self, basis: &Basis) -> bool {
        !self.outdated && self.basis.as_ref() == Some(basis)
    }

    /// Has it built again, because a watch has listed or failed.
    pub fn invalidate(&mut self) {
        self.outdated = true;
    }

    /// Forgets what the applier was told, because it may not have acted on it.
    pub fn invalidate_hints(&mut self) {
        self.basis = None;
    }

    pub fn touch(&mut self, id: &WatchId, object: &Key) {
        let shows_ours = |basis: &Basis| {
            basis.access == *id.access() && (basis.marked == *id.scope() || matches!(id.scope(), Scope::Named(_)))
        };
        if self.basis.as_ref().is_some_and(shows_ours) {
            let place = (id.clone(), object.clone());
            // An object that comes back and goes again between two checks is absent anew.
            self.slots
                .get_mut(&place)
                .into_iter()
                .for_each(|slot| drop(slot.hinted.take_if(|version| version.is_empty())));
            self.unchecked.insert(place);
        }
    }

    /// Indexes the slices' objects, and returns the watches that they need.
    pub fn build(&mut self, basis: Basis, set: &String, watches: &Watches) -> Interests {
        let same_synthesis = self.basis.as_ref().is_some_and(|old| old.synthesis == basis.synthesis);
        let (mut interests, mut slots) = (Interests::default(), HashMap::<Place, Slot>::new());
        let mut marked: HashMap<&KindRef, WatchId> = HashMap::new();
        let mut named = 0;
        self.blind = Blind::Nothing;
        for (slice, index) in
            basis.slices.iter().flat_map(|slice| (0..slice.objects.len()).map(move |index| (slice, index)))
        {
            let tracked = &slice.objects[index];
            let (kind, object) = (&tracked.object.kind, Key::new(&tracked.object.namespace, &tracked.object.name));
            let by_label =
                marked.entry(kind).or_insert_with(|| WatchId::new(&basis.access, kind, basis.marked.clone())).clone();
            let by_name = tracked.interest == Interest::Follow && !tracked.owned();
            named += usize::from(by_name);
            let own_watch =
                (by_name && named <= BY_NAME).then(|| WatchId::new(&basis.access, kind, Scope::Named(object.clone())));
            let view = match &own_watch {
                Some(id) => watches.find(&mut interests, id.clone(), &object),
                None if tracked.owned() => watches.find(&mut interests, by_label.clone(), &object),
                None => watches.view(&by_label, &object),
            };
            if matches!(view.health, Health::Denied(_)) || by_name && own_watch.is_none() {
                self.blind = self.blind.max(match tracked.interest {
                    Interest::Follow => Blind::Awaited,
                    Interest::Drift => Blind::Settled,
                    Interest::None | Interest::Buried => Blind::Nothing,
                });
            }
            // Under the watch by label too, so that it is not taken for a stray.
            let listed = own_watch.is_some().then(|| (by_label.clone(), watches.view(&by_label, &object).key));
            for place in listed.into_iter().chain([(own_watch.unwrap_or(by_label), view.key)]) {
                slots
                    .entry(place)
                    .or_insert_with(|| Slot { entries: Vec::with_capacity(1), ..Slot::default() })
                    .entries
                    .push((slice.clone(), index));
            }
        }
        for (place, slot) in &mut slots {
            slot.recorded = slot.entries.iter().map(|(slice, _)| slice.seen).max().unwrap_or(0);
            if let Some(old) = self.slots.remove(place) {
                if old.tracked().map(|one| &one.live).eq(slot.tracked().map(|one| &one.live)) {
                    (slot.recorded, slot.differs_since) = (old.recorded, old.differs_since);
                }
                (slot.fight, slot.delayed) = (old.fight, old.delayed.clone());
                slot.hinted = (same_synthesis && old.tracked().eq(slot.tracked())).then_some(old.hinted).flatten();
            }
        }
        if !same_synthesis {
            self.strays.clear();
        }
        self.unchecked.extend(slots.keys().chain(self.strays.keys()).cloned());
        for kind in &basis.kinds {
            let id = WatchId::new(&basis.access, kind, basis.marked.clone());
            self.unchecked.extend(watches.marked(&id, set).into_iter().map(|object| (id.clone(), object)));
            interests.add(&id, None);
        }
        drop(marked);
        (self.slots, self.basis, self.outdated) = (slots, Some(basis), false);
        interests
    }

    /// Compares the places that have changed. What it returns counts as passed on to the applier.
    pub fn check(&mut self, set: &str, watches: &Watches, now: Moment) -> Findings {
        let mut findings = Findings::default();
        let complete = self.basis.as_ref().is_some_and(|basis| basis.complete);
        for place in std::mem::take(&mut self.unchecked) {
            let view = watches.view(&place.0, &place.1);
            if !matches!(view.health, Health::Live | Health::Unserved) {
                continue;
            }
            let version = view.sighting.map(|seen| seen.revision.resource_version.clone()).unwrap_or_default();
            let by_label = place.0.is_by_label();
            let mut slot = self.slots.get_mut(&place);
            let grace = slot.as_mut().and_then(|slot| slot.grace(&view, by_label, now));

            let ours = view.sighting.filter(|seen| {
                by_label && complete && !seen.terminating && seen.marks.as_ref().is_some_and(|marks| marks.set == set)
            });
            // What was pruned may come back with the same UID, when etcd is restored.
            let accounts_for = |uid: &str, one: &Tracked| {
                one.interest != Interest::Buried
                    || one.live.as_ref().is_some_and(|live| live.uid == uid && (grace.is_some() || !live.gone))
            };
            match ours.filter(|seen| {
                !slot.iter().flat_map(|slot| slot.tracked()).any(|one| accounts_for(&seen.revision.uid, one))
            }) {
                Some(seen) => {
                    findings.new_stray |= self.strays.insert(place.clone(), seen.revision.uid.clone()).as_ref()
                        != Some(&seen.revision.uid)
                }
                None => drop(self.strays.remove(&place)),
            }

            let Some(slot) = slot.take() else { continue };
            let suspicions = slot
                .tracked()
                .filter(|one| one.owned() == by_label)
                .filter_map(|one| one.suspect(view.sighting, grace.map(|_| view.reached)));
            let suspicion = suspicions.max_by_key(|suspicion| *suspicion == Suspicion::Drifted);
            slot.hinted.take_if(|_| suspicion.is_none());
            let news = suspicion.filter(|_| slot.hinted.as_ref() != Some(&version));
            let drifted = news == Some(Suspicion::Drifted);
            let pause = slot.next_repair(&place.1.name, now);
            if let Some(time) =
                pause.filter(|_| drifted || slot.delayed.is_some()).or(grace.filter(|_| suspicion.is_none()))
            {
                findings.later = findings.later.into_iter().chain([time]).min();
                self.unchecked.insert(place);
            }
            if drifted && pause.is_some() {
                findings.new_delay |= slot.delay(version);
                continue;
            }
            if drifted {
                slot.fight =
                    Some((slot.fight.filter(|(_, last)| now < *last + CALM).map_or(1, |(count, _)| count + 1), now));
            }
            // Also if somebody else has mended it meanwhile, since the status still tells of it.
            if slot.delayed.take_if(|_| pause.is_none()).is_some() || news.is_some() {
                slot.hinted = Some(version);
                findings.changed.extend(slot.tracked().next().map(|one| one.object.clone()));
            }
        }
        findings
    }

    /// The objects whose repair waits. Every pass is told of them, or it would repair them.
    pub fn delayed(&self, now: Moment) -> impl Iterator<Item = ObjectRef> {
        let waits = move |((_, key), slot): &(&Place, &Slot)| {
            slot.delayed.is_some() && slot.next_repair(&key.name, now).is_some()
        };
        self.slots.iter().filter(waits).filter_map(|(_, slot)| Some(slot.tracked().next()?.object.clone()))
    }

    /// All the strays that are known. Every pass is told of them, since no slice remembers them.
    pub fn strays(&self, watches: &Watches) -> Vec<ObjectRef> {
        let strays: BTreeSet<_> = self.strays.keys().filter_map(|(id, object)| watches.reference(id, object)).collect();
        strays.into_iter().collect()
    }
}
