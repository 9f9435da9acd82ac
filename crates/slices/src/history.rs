//! Finds the manifest that was last applied to an object, among those of earlier syntheses.
//!
//! An object can be *behind*: the current synthesis has a new manifest for it, but its update waits, for example for an
//! earlier readiness group. Drift on such an object is repaired with the manifest that it was last given. That manifest
//! is recognised by the hash mark that its write left on the object, and each synthesis retains the slices that hold it
//! until the object has caught up.

use std::collections::{BTreeSet, HashMap};

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{Composition, Prior, ResourceSlice, ResourceState, SliceRef};
use rondo_manifest::{desired, marks};
use rondo_objects::identity::Identity;

use crate::awaited;
use crate::codec::Cipher;
use crate::entry::Entry;
use crate::stored::{self, Stored};

/// The manifests in some slices, by object. The manifests of each object are in the order of the slices.
#[derive(Debug, Default)]
pub struct History(HashMap<Identity, Vec<Stored>>);

/// The slices that hold a Composition's earlier manifests, the newest first.
pub fn earlier_slices(composition: &Composition) -> impl Iterator<Item = &SliceRef> {
    let status = &composition.status;
    let previous = status.previous_synthesis.iter().flat_map(|previous| &previous.resource_slices);
    let retained = status.current_synthesis.iter().flat_map(|current| &current.retained_slices);
    previous.chain(retained)
}

impl History {
    /// Reads the slices that [`earlier_slices`] names, and keeps the manifests that could have been applied.
    pub fn read(slices: &[ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Self {
        let mut history = Self::default();
        for version in stored::read(slices, cipher, job).objects {
            if version.deleted || version.patch || version.content.is_err() || awaited::is_held(&version.head.get()) {
                continue;
            }
            history.0.entry(Identity::from(&version.object)).or_default().push(version);
        }
        history
    }

    /// The manifests of one object.
    pub fn of(&self, object: &ObjectRef) -> Vec<&Stored> {
        self.0.get(&object.into()).into_iter().flatten().collect()
    }
}

/// The hash mark that a record shows. It is empty if Eno applied the object.
pub fn recorded_mark(record: &Prior) -> &str {
    record.live.as_ref().map_or("", |live| &live.mark)
}

/// Of an object's manifests, the one whose write left this hash mark.
pub fn with_mark<'a>(versions: &[&'a Stored], mark: &str, hash_key: &[u8; 32]) -> Option<&'a Stored> {
    if let Some(recorded) = versions.iter().find(|version| is_recorded_with(version, mark)) {
        return Some(recorded);
    }
    // A reconcile that was cut short may have written the object without leaving a record.
    versions.iter().copied().find(|version| hashes_to(version, mark, hash_key))
}

fn is_recorded_with(version: &Stored, mark: &str) -> bool {
    version.applied().is_some_and(|record| record.unchanged && recorded_mark(&record) == mark)
}

fn hashes_to(version: &Stored, mark: &str, hash_key: &[u8; 32]) -> bool {
    let Ok(content) = &version.content else { return false };
    if awaited::is_held(&version.head.get()) {
        return false;
    }

    let cluster_scoped = ObjectRef { namespace: String::new(), ..version.object.clone() };
    let object = if marks::made_for(mark, &cluster_scoped) { &cluster_scoped } else { &version.object };
    let body = desired::clean(serde_json::from_str(&content.text).unwrap_or_default(), object);
    marks::content_hash(body.to_string().as_bytes(), content.sealed.then_some(hash_key)) == marks::content_of(mark)
}

/// An object that is still as an earlier synthesis left it.
#[derive(Clone, Debug)]
pub struct Behind {
    object: ObjectRef,
    /// The hash mark that its last write left.
    mark: String,
}

/// The objects of a synthesis that have been applied, but not yet updated or pruned as that synthesis says.
pub(crate) fn behind(objects: &[Stored]) -> Vec<Behind> {
    let mut behind = Vec::new();
    for stored in objects {
        let Some(record) = stored.applied() else { continue };
        let has_caught_up = if stored.deleted { stored.state.reconciled } else { record.unchanged };
        if !has_caught_up {
            behind.push(Behind { object: stored.object.clone(), mark: recorded_mark(&record).into() });
        }
    }
    behind
}

/// The names of the `earlier` slices that the next synthesis has to retain for the objects that are behind.
pub fn retain(behind: &[Behind], earlier: &[ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Vec<String> {
    let history = History::read(earlier, cipher, job);
    let hash_key = cipher.hash_key();

    let mut needed = BTreeSet::new();
    for Behind { object, mark } in behind {
        let versions = history.of(object);
        let marked = with_mark(&versions, mark, &hash_key);
        // A reconcile may have recorded a later write after the next synthesis was sliced.
        let newest = versions.iter().copied().find(|version| version.applied().is_some_and(|record| record.unchanged));
        for version in [marked, newest].into_iter().flatten() {
            needed.extend(version.slice_indexes());
        }
    }
    needed.into_iter().filter_map(|slice| earlier[slice].metadata.name.clone()).collect()
}

/// An earlier manifest as an entry that can be reconciled in place of `current`.
///
/// The entry counts as applied if `record` describes the write that left `mark`.
pub fn as_applied(version: &Stored, current: &Stored, record: &Prior, mark: &str) -> Entry {
    let live = record.live.clone().filter(|live| live.mark == mark);
    Entry::from(Stored {
        prior: Some(Prior { live: live.clone(), unchanged: true, ..record.clone() }),
        state: ResourceState { reconciled: live.is_some(), live, ..Default::default() },
        from_eno: current.from_eno,
        ..version.clone()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rondo_api::Live;
    use rondo_objects::identity::job;
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{Toy, composition, contents, read};
    use crate::slicing::{Layout, slice};

    fn secret(value: u8) -> Value {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": value.to_string()}})
    }

    fn is_among(slice: &ResourceSlice, names: &[String]) -> bool {
        slice.metadata.name.as_ref().is_some_and(|name| names.contains(name))
    }

    proptest! {
        /// Each step outputs a value or drops the object, and is either applied or held back.
        #[test]
        fn the_last_applied_manifest_outlasts_any_number_of_syntheses_in_few_slices(
            steps in prop::collection::vec((prop::option::weighted(0.8, 0..4u8), prop::bool::weighted(0.3)), 1..12),
        ) {
            let cipher = Toy("k");
            let job = job(&composition(), "");
            let mut current = Vec::new();
            let mut earlier = Vec::new();
            let mut last_applied = None;

            for (round, (value, is_applied)) in steps.into_iter().enumerate() {
                let uuid = round.to_string();
                let manifest = value.map(secret);
                let output = contents(Vec::from_iter(manifest.clone()));
                let sliced = slice(&composition(), &uuid, output, &current, &cipher, Layout::Compact).unwrap();
                let retained = retain(&sliced.behind, &earlier, &cipher, &job);
                prop_assert!(retained.len() <= 1);

                // Commit the synthesis, and delete the slices that nothing names any more.
                earlier.retain(|slice| is_among(slice, &retained));
                earlier.splice(..0, current.clone());
                current.retain(|slice| is_among(slice, &sliced.names));
                current.extend(sliced.created);

                if is_applied {
                    let live = Some(Live { mark: uuid, ..Default::default() });
                    let deleted = value.is_none();
                    let state = ResourceState { reconciled: true, deleted, live, ..Default::default() };
                    for slice in &mut current {
                        slice.status.resources = vec![state.clone()];
                    }
                    last_applied = manifest.map(|manifest| manifest.to_string());
                } else if let Some(own) = read(&current, &cipher).first().filter(|own| !own.deleted) {
                    let history = History::read(&earlier, &cipher, &job);
                    let versions = [vec![own], history.of(&own.object)].concat();
                    let found = own.applied().and_then(|record| with_mark(&versions, recorded_mark(&record), &[7; 32]));
                    prop_assert_eq!(found.map(|found| &found.content.as_ref().unwrap().text), last_applied.as_ref());
                }
            }
        }
    }
}
