//! What the watcher keeps of a slice.

use std::collections::BTreeSet;
use std::sync::Arc;

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, ResourceSlice, ResourceState};
use rondo_manifest::policy::Intervals;
use rondo_objects::identity::{self, Key, subject};
use rondo_objects::meta;
use rondo_slices::{codec, states, stored};
use serde_json::Value;

use super::object::{Interest, TrackedObject};
use crate::eno;

/// A slice without its manifests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SliceSummary {
    /// The slice's namespace and name.
    pub key: Key,
    /// The slice's UID.
    pub uid: String,
    /// The name of the Composition that owns the slice.
    pub composition: String,
    /// The UUID of the synthesis that wrote the slice.
    pub written_by: String,
    /// Whether the slice's deletion has begun.
    pub terminating: bool,
    /// The slice's objects.
    pub objects: Vec<TrackedObject>,
    /// Whether a part of a `--resource-filter` looks after any of the objects.
    pub(crate) divided: bool,
    /// A digest of how far the objects have come, by which one part learns that another has moved on.
    pub(crate) progress: String,
    /// The number of the event that brought this version of the slice.
    pub(crate) event_number: u64,
    /// The reconcile intervals that the applier has recorded, in milliseconds.
    pub(crate) recorded_intervals: BTreeSet<i64>,
    pub(crate) eno: eno::SliceNotes,
    /// The entries, if their states are in the Composition. They are tracked once [`Self::with_states`] adds those.
    outlines: Vec<Outline>,
}

/// What the watcher needs to know of an entry, apart from its state.
#[derive(Clone, Debug, PartialEq)]
struct Outline {
    /// The entry's place in the slice, which is also that of its state.
    index: usize,
    object: Arc<ObjectRef>,
    deleted: bool,
    /// The object as the synthesis before left it.
    prior: Option<Box<Live>>,
}

impl SliceSummary {
    /// Reduces a slice, for the watcher of one part or, if `part` is empty, of whole Compositions.
    pub fn of(slice: &ResourceSlice, part: &str) -> Self {
        let owner = meta::controller(&slice.metadata, "Composition");
        let mut summary = Self {
            key: Key::of(&slice.metadata),
            uid: meta::uid(&slice.metadata).into(),
            composition: owner.map(|owner| owner.name.clone()).unwrap_or_default(),
            written_by: slice.spec.synthesis_uuid.clone(),
            terminating: meta::deleting(&slice.metadata),
            ..Self::default()
        };

        for (index, entry) in slice.spec.resources.iter().enumerate() {
            let Ok(head) = stored::head(codec::readable(entry)) else {
                if eno::wrote(slice) {
                    summary.eno.add_unreadable_manifest();
                }
                continue;
            };
            let prior = entry.prior.as_ref().and_then(|prior| prior.live.clone()).map(Box::new);
            let object = subject(&head, &summary.key.namespace).into();
            let outline = Outline { index, object, deleted: entry.deleted, prior };
            if states::are_in_composition(slice) {
                summary.outlines.push(outline);
                continue;
            }

            let state = slice.status.resources.get(index).cloned().unwrap_or_default();
            if eno::wrote(slice) && !entry.deleted && state.part == part {
                summary.eno.add_manifest(&head);
            }
            summary.add_entry(outline, state, part);
        }
        summary.objects.shrink_to_fit();
        summary.outlines.shrink_to_fit();
        summary
    }

    /// Whether the states of the slice are in its Composition.
    pub(crate) fn takes_states(&self) -> bool {
        !self.outlines.is_empty()
    }

    /// The summary for a value of the Composition's `status.sliceStates`.
    pub(crate) fn with_states(&self, encoded: &str, part: &str) -> Self {
        let mut summary = Self {
            objects: Vec::with_capacity(self.outlines.len()),
            divided: false,
            progress: String::new(),
            recorded_intervals: BTreeSet::new(),
            ..self.clone()
        };
        let states = states::decode(encoded);
        for outline in &self.outlines {
            summary.add_entry(outline.clone(), states.get(outline.index).cloned().unwrap_or_default(), part);
        }
        summary
    }

    fn add_entry(&mut self, entry: Outline, state: ResourceState, part: &str) {
        self.divided |= !state.part.is_empty();
        if !part.is_empty() {
            self.add_progress(&state);
        }

        let is_pruned = entry.deleted && state.deleted;
        if state.part == part || is_pruned {
            self.add_object(entry, state);
        } else {
            self.add_object_of_other_part(entry.object);
        }
    }

    fn add_progress(&mut self, state: &ResourceState) {
        let failed = !state.reconciliation_error.is_empty();
        let progress = (state.reconciled, state.ready.is_some(), state.deleted, failed, &state.synthesis);
        self.progress = identity::digest(&[&self.progress, &format!("{progress:?}")], 12);
    }

    /// Another part's object is listed only so that it is not taken for an orphaned object.
    fn add_object_of_other_part(&mut self, object: Arc<ObjectRef>) {
        self.objects.push(TrackedObject {
            object,
            live: None,
            interest: Interest::None,
            failed: false,
            monitored_since: None,
        });
    }

    fn add_object(&mut self, entry: Outline, state: ResourceState) {
        if state.interval_millis > 0 {
            self.recorded_intervals.insert(state.interval_millis);
        }

        // Until the applier gets to an object, it stands as the synthesis before left it.
        let mut live = state.live;
        if live.is_none() && !state.reconciled && !state.follow {
            live = entry.prior.map(|prior| *prior);
        }

        let is_marked = live.as_ref().is_some_and(|live| !live.mark.is_empty());
        let interest = if entry.deleted && state.deleted {
            Interest::Pruned
        } else if state.follow {
            Interest::Follow
        } else if is_marked && !entry.deleted && !state.deleted {
            Interest::Drift
        } else {
            Interest::None
        };

        let awaited_hook = state.hooks.and_then(|hooks| hooks.awaited);
        let object = awaited_hook.map_or(entry.object, Arc::new);
        let failed = !state.reconciliation_error.is_empty();
        let monitored_since = state.monitored.map(|monitored| monitored.healthy_version.into());
        self.objects.push(TrackedObject { object, live, interest, failed, monitored_since });
    }

    /// The Composition that owns the slice.
    pub fn owner(&self) -> Key {
        Key::new(&self.key.namespace, &self.composition)
    }

    /// The reconcile intervals of the objects, in milliseconds. `cel_view` gives the Composition as expressions see it.
    pub(crate) fn intervals(&self, cel_view: impl Fn() -> Value, bounds: Intervals) -> impl Iterator<Item = i64> {
        self.eno.intervals(cel_view, bounds).chain(self.recorded_intervals.iter().copied())
    }
}
