//! What is needed only for Compositions that Eno synthesized, until Rondo has synthesized them itself.

use rondo_api::{Composition, ResourceSlice, keys};
use rondo_manifest::overrides::Override;
use rondo_manifest::policy::{self, Intervals, Modes, PruneLimit, Rules};
use rondo_status::lifecycle;
use serde_json::{Map, Value, json};

/// Whether Eno wrote a slice. Rondo's own slices name their format.
pub fn wrote(slice: &ResourceSlice) -> bool {
    slice.spec.format == 0
}

/// What the watcher has to work out from the manifests of a slice that Eno wrote, because Eno records none of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SliceNotes {
    /// Whether the slice holds a manifest or an annotation that Rondo cannot parse.
    malformed: bool,
    /// Whether an override depends on the Composition's metadata.
    reads_composition: bool,
    /// A minimal manifest for each distinct combination of the annotations that set a reconcile interval.
    timings: Vec<Value>,
}

impl SliceNotes {
    pub fn add_unreadable_manifest(&mut self) {
        self.malformed = true;
    }

    /// Takes note of a manifest, of which only the metadata is needed.
    pub fn add_manifest(&mut self, head: &Value) {
        let rules = Rules::parse("", head);
        self.malformed |= !rules.malformed.is_empty() || Modes::parse(head, &Value::Null).is_err();
        self.reads_composition |= rules.overrides.iter().any(Override::reads_composition);

        let mut annotations = Map::new();
        for key in [keys::RECONCILE_INTERVAL, keys::USE_DEFAULT_RECONCILE_INTERVAL] {
            if let Some(value) = head["metadata"]["annotations"].get(key) {
                annotations.insert(key.into(), value.clone());
            }
        }
        let timing = json!({"metadata": {"annotations": annotations}});
        if !self.timings.contains(&timing) {
            self.timings.push(timing);
        }
    }

    /// The reconcile intervals of the slice's objects, in milliseconds. `cel_view` gives the Composition as
    /// expressions see it.
    pub fn intervals(&self, cel_view: impl Fn() -> Value, bounds: Intervals) -> impl Iterator<Item = i64> {
        let modes = self.timings.iter().filter_map(move |head| Modes::parse(head, &cel_view()).ok());
        modes.map(move |modes| bounds.millis(&modes)).filter(|millis| *millis > 0)
    }
}

/// Whether what Eno left is reconciled unasked. That is so if Rondo cannot make sense of it, so that the status says
/// why, and if overrides read the Composition's metadata, which may have changed since Eno last ran them.
pub fn needs_a_reconcile<'a>(
    composition: &Composition,
    mut slices: impl Iterator<Item = &'a SliceNotes>,
    prune_limit: PruneLimit,
) -> bool {
    slices.any(|notes| notes.malformed || notes.reads_composition)
        || policy::of_composition(composition, prune_limit).is_err()
}

/// Whether the newest synthesis lacks the number of its revision, which Eno does not record.
pub fn revision_is_unrecorded(composition: &Composition) -> bool {
    lifecycle::newest(composition).is_none_or(|newest| newest.revision <= 0)
}
