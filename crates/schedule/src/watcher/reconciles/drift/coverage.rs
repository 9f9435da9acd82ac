//! Chooses the watch through which each object of a Composition is followed.

use std::collections::HashMap;
use std::rc::Rc;

use rondo_api::KindRef;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::Key;

use super::record::Record;
use crate::watcher::tracking::{Interest, SliceSummary};
use crate::watcher::watch_id::{Access, Scope, WatchId};
use crate::watcher::watches::{Interests, Watches};

/// The most objects that one Composition has watched by name. Any more are polled.
const MAX_WATCHES_BY_NAME: usize = 100;

/// An object in a watch.
pub type Place = (WatchId, Key);

/// What a Composition has applied, and where.
pub struct Inventory {
    pub access: Access,
    /// The scope of the watches that show the Composition's marked objects.
    pub marked: Scope,
    pub synthesis: String,
    /// Every kind that the Composition has applied.
    pub kinds: Vec<KindRef>,
    pub slices: Vec<Rc<SliceSummary>>,
    /// Whether those are all of the synthesis's slices. If not, no object can be called an orphan.
    pub is_complete: bool,
}

impl Inventory {
    pub(super) fn watch_by_label(&self, kind: &KindRef) -> WatchId {
        WatchId::new(&self.access, kind, self.marked.clone())
    }
}

/// Slices are compared by their address, since the cache replaces one whenever it changes.
impl PartialEq for Inventory {
    fn eq(&self, other: &Self) -> bool {
        self.access == other.access
            && self.marked == other.marked
            && self.synthesis == other.synthesis
            && self.kinds == other.kinds
            && self.is_complete == other.is_complete
            && self.slices.iter().map(Rc::as_ptr).eq(other.slices.iter().map(Rc::as_ptr))
    }
}

/// The objects that no watch shows, and that have to be polled. The later kind is polled more often.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlindSpot {
    #[default]
    None,
    /// Objects that may drift.
    SettledObjects,
    /// Objects that the applier waits for.
    AwaitedObjects,
}

/// The watches that an inventory needs, and what those cannot show.
#[derive(Default)]
pub struct Coverage {
    pub interests: Interests,
    pub blind_spot: BlindSpot,
    /// The monitored objects among those that no watch shows.
    pub unwatched_monitored: Vec<ObjectRef>,
}

impl Coverage {
    fn add_unwatched(&mut self, interest: Interest) {
        let blind_spot = match interest {
            Interest::Follow => BlindSpot::AwaitedObjects,
            Interest::Drift => BlindSpot::SettledObjects,
            Interest::None | Interest::Pruned => BlindSpot::None,
        };
        self.blind_spot = self.blind_spot.max(blind_spot);
    }
}

/// Gives each object of an inventory a record at its place.
pub fn place_objects(inventory: &Inventory, watches: &Watches) -> (HashMap<Place, Record>, Coverage) {
    let mut records: HashMap<Place, Record> = HashMap::new();
    let mut coverage = Coverage::default();
    let mut watches_by_label: HashMap<&KindRef, WatchId> = HashMap::new();
    let mut watches_by_name = 0;

    for slice in &inventory.slices {
        for (index, tracked) in slice.objects.iter().enumerate() {
            let kind = &tracked.object.kind;
            let object = Key::new(&tracked.object.namespace, &tracked.object.name);

            // Every object has a record in the watch by label, so that it is never taken for an orphan there.
            let by_label =
                watches_by_label.entry(kind).or_insert_with(|| watches.shared(inventory.watch_by_label(kind)));
            let view = if tracked.is_marked() {
                watches.follow(&mut coverage.interests, by_label, &object)
            } else {
                watches.view(by_label, &object)
            };
            let mut is_watched = !view.is_denied();
            records.entry((by_label.clone(), view.key)).or_default().add_entry(slice, index);

            // The watch by label does not show an object without marks, such as the target of a Patch.
            let is_monitored = tracked.monitored_since.is_some();
            let needs_own_watch = (tracked.interest == Interest::Follow || is_monitored) && !tracked.is_marked();
            if needs_own_watch && watches_by_name < MAX_WATCHES_BY_NAME {
                watches_by_name += 1;
                let by_name = WatchId::new(&inventory.access, kind, Scope::Named(object.clone()));
                let view = watches.follow(&mut coverage.interests, &by_name, &object);
                is_watched = !view.is_denied();
                records.entry((by_name, view.key)).or_default().add_entry(slice, index);
            } else if needs_own_watch {
                is_watched = false;
            }

            if !is_watched {
                coverage.add_unwatched(tracked.interest);
                if is_monitored {
                    coverage.unwatched_monitored.push(ObjectRef::clone(&tracked.object));
                }
            }
        }
    }
    (records, coverage)
}
