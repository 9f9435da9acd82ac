//! Compares one Composition's slices with what the watches show, and names the objects that deserve a reconcile.
//!
//! The tracker is *built* from the slices whenever they change. That gives each object a [`Record`] at its place in a
//! watch: the watch by label if Rondo has marked the object, or a watch by name if it is only waited for. A *check*
//! then compares only the places that have changed, so it costs little however many objects there are.
//!
//! An object that has the Composition's marks and no record is an *orphan*, which the applier is asked to prune.

mod coverage;
mod record;

use std::collections::{BTreeSet, HashMap, HashSet};

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::Key;

pub use self::coverage::{BlindSpot, Coverage, Inventory};
use self::coverage::{Place, place_objects};
pub use self::record::Findings;
use self::record::Record;
use crate::clock::Moment;
use crate::watcher::tracking::ObservedMetadata;
use crate::watcher::watch_id::{Scope, WatchId};
use crate::watcher::watches::{ObjectView, Watches};

#[derive(Default)]
pub struct DriftTracker {
    /// What the tracker was built from.
    inventory: Option<Inventory>,
    /// Whether it has to be built again although the inventory is the same.
    is_outdated: bool,
    records: HashMap<Place, Record>,
    /// The places that the next check compares.
    unchecked: HashSet<Place>,
    /// Each orphan with the UID that the applier was told of.
    orphans: HashMap<Place, String>,
}

impl DriftTracker {
    pub fn is_built_on(&self, inventory: &Inventory) -> bool {
        !self.is_outdated && self.inventory.as_ref() == Some(inventory)
    }

    /// Has the tracker built again, because a watch has listed or failed.
    pub fn invalidate(&mut self) {
        self.is_outdated = true;
    }

    /// Forgets what the applier was told, because it may not have acted on that.
    pub fn forget_hints(&mut self) {
        self.inventory = None;
    }

    pub fn object_changed(&mut self, watch: &WatchId, object: &Key) {
        let Some(inventory) = &self.inventory else { return };
        let has_our_scope = *watch.scope() == inventory.marked || matches!(watch.scope(), Scope::Named(_));
        if *watch.access() != inventory.access || !has_our_scope {
            return;
        }

        let place = (watch.clone(), object.clone());
        if let Some(record) = self.records.get_mut(&place) {
            record.object_changed();
        }
        self.unchecked.insert(place);
    }

    /// Indexes the objects of an inventory, and says which watches they need.
    pub fn build(&mut self, inventory: Inventory, set: &String, watches: &Watches) -> Coverage {
        let is_same_synthesis = self.inventory.as_ref().is_some_and(|old| old.synthesis == inventory.synthesis);
        let (mut records, mut coverage) = place_objects(&inventory, watches);
        for (place, record) in &mut records {
            if let Some(old) = self.records.remove(place) {
                record.continue_from(old, is_same_synthesis);
            }
        }
        if !is_same_synthesis {
            self.orphans.clear();
        }
        self.unchecked.extend(records.keys().chain(self.orphans.keys()).cloned());

        // An orphan may be of any kind that the Composition has ever applied.
        for kind in &inventory.kinds {
            let watch = inventory.watch_by_label(kind);
            self.unchecked.extend(watches.marked(&watch, set).into_iter().map(|object| (watch.clone(), object)));
            coverage.interests.add_watch(&watch);
        }

        self.records = records;
        self.inventory = Some(inventory);
        self.is_outdated = false;
        coverage
    }

    /// Compares the places that have changed. What it finds counts as passed on to the applier.
    pub fn check(&mut self, set: &str, watches: &Watches, now: Moment) -> Findings {
        let mut findings = Findings::default();
        for place in std::mem::take(&mut self.unchecked) {
            let (watch, object) = &place;
            let view = watches.view(watch, object);
            if !view.is_conclusive() {
                continue;
            }

            let grace = self.records.get_mut(&place).and_then(|record| record.update_grace(watch, &view, now));
            if let Some(orphan) = self.orphan_at(&place, &view, set, grace.is_some()) {
                let uid = &orphan.revision.uid;
                let told = self.orphans.insert(place.clone(), uid.clone());
                findings.has_new_orphan |= told.as_ref() != Some(uid);
            } else {
                self.orphans.remove(&place);
            }

            let Some(record) = self.records.get_mut(&place) else { continue };
            record.monitor(watch, &view, &mut findings);
            if let Some(time) = record.compare(watch, &view, grace, now, &mut findings) {
                findings.check_again_by(time);
                self.unchecked.insert(place);
            }
        }
        findings
    }

    /// The object at a place, if it has the set's marks and the slices do not account for it.
    fn orphan_at<'a>(
        &self,
        place: &Place,
        view: &ObjectView<'a>,
        set: &str,
        watch_may_be_behind: bool,
    ) -> Option<&'a ObservedMetadata> {
        let (watch, _) = place;
        let has_all_slices = self.inventory.as_ref().is_some_and(|inventory| inventory.is_complete);
        if !watch.is_by_label() || !has_all_slices {
            return None;
        }

        let observed = view.observed?;
        if observed.terminating || observed.set().is_none_or(|owner| owner != set) {
            return None;
        }
        let record = self.records.get(place);
        let is_known = record.is_some_and(|record| record.accounts_for(&observed.revision.uid, watch_may_be_behind));
        (!is_known).then_some(observed)
    }

    /// The objects whose repair waits. A reconcile that was not told of them would repair them.
    pub fn delayed_repairs(&self, now: Moment) -> Vec<ObjectRef> {
        let delayed = self.records.iter().filter(|((_, object), record)| record.repair_is_delayed(&object.name, now));
        delayed.filter_map(|(_, record)| record.object().cloned()).collect()
    }

    pub fn orphans(&self, watches: &Watches) -> Vec<ObjectRef> {
        let orphans = self.orphans.keys().filter_map(|(watch, object)| watches.reference(watch, object));
        BTreeSet::from_iter(orphans).into_iter().collect()
    }
}
