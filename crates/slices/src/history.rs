//! Finds the manifest that an object was last given, among those of earlier syntheses.

use std::collections::{BTreeSet, HashMap};

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{Composition, Prior, ResourceSlice, ResourceState, SliceRef};
use rondo_manifest::{desired, marks};
use rondo_objects::identity::Identity;

use crate::awaited;
use crate::codec::Cipher;
use crate::entry::Entry;
use crate::stored::{self, Stored};

/// The manifests in some slices, by object. Each object's are in the order of the slices.
#[derive(Debug, Default)]
pub struct History(HashMap<Identity, Vec<Stored>>);

/// The slices that hold a Composition's earlier manifests, the newest first.
pub fn slices(composition: &Composition) -> impl Iterator<Item = &SliceRef> {
    let status = &composition.status;
    let previous = status.previous_synthesis.iter().flat_map(|previous| &previous.resource_slices);
    previous.chain(status.current_synthesis.iter().flat_map(|current| &current.retained_slices))
}

impl History {
    /// Reads the slices that [`slices`] names.
    pub fn read(slices: &[ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Self {
        let mut history = Self::default();
        let objects = stored::read(slices, cipher, job).objects.into_iter();
        for version in objects
            .filter(|one| !one.deleted && !one.patch && one.content.is_ok() && !awaited::is_held(&one.head.get()))
        {
            history.0.entry(Identity::from(&version.object)).or_default().push(version);
        }
        history
    }

    /// The manifests of one object.
    pub fn of(&self, object: &ObjectRef) -> Vec<&Stored> {
        self.0.get(&object.into()).into_iter().flatten().collect()
    }
}

/// The hash mark that a record shows; empty if Eno applied the object.
pub fn recorded_mark(record: &Prior) -> &str {
    record.live.as_ref().map_or("", |live| &live.mark)
}

/// Of an object's manifests, the one whose write left this hash mark.
pub fn with_mark<'a>(versions: &[&'a Stored], mark: &str, hash_key: &[u8; 32]) -> Option<&'a Stored> {
    let recorded =
        |version: &&&Stored| version.applied().is_some_and(|one| one.unchanged && recorded_mark(&one) == mark);
    // A pass that was cut short has written without leaving a record.
    let hashes_to_it = |version: &&&Stored| {
        let Some(content) = version.content.as_ref().ok().filter(|_| !awaited::is_held(&version.head.get())) else {
            return false;
        };
        let cluster_scoped = ObjectRef { namespace: String::new(), ..version.object.clone() };
        let object = if marks::made_for(mark, &cluster_scoped) { &cluster_scoped } else { &version.object };
        let body = desired::clean(serde_json::from_str(&content.text).unwrap_or_default(), object);
        marks::content_hash(body.to_string().as_bytes(), content.sealed.then_some(hash_key)) == marks::content_of(mark)
    };
    versions.iter().find(recorded).or_else(|| versions.iter().find(hashes_to_it)).copied()
}

/// The objects of a synthesis that still stand as an earlier one left them, each with its mark.
pub fn behind(objects: &[Stored]) -> Vec<(ObjectRef, String)> {
    let behind = |one: &Stored| {
        let record =
            one.applied().filter(|record| if one.deleted { !one.state.reconciled } else { !record.unchanged })?;
        Some((one.object.clone(), recorded_mark(&record).into()))
    };
    objects.iter().filter_map(behind).collect()
}

/// The names of those `earlier` slices that the next synthesis has to keep for the objects that are [`behind`].
pub fn retain(
    behind: &[(ObjectRef, String)],
    earlier: &[ResourceSlice],
    cipher: &dyn Cipher,
    job: &Job,
) -> Vec<String> {
    let (history, hash_key, mut needed) = (History::read(earlier, cipher, job), cipher.hash_key(), BTreeSet::new());
    for (object, mark) in behind {
        let versions = history.of(object);
        // A pass may have recorded its write after the next synthesis was sliced.
        let newest = versions.iter().copied().find(|version| version.applied().is_some_and(|record| record.unchanged));
        let kept = with_mark(&versions, mark, &hash_key).into_iter().chain(newest);
        needed.extend(kept.flat_map(|version| &version.places).map(|(slice, _)| *slice));
    }
    needed.into_iter().filter_map(|slice| earlier[slice].metadata.name.clone()).collect()
}

/// A manifest as an entry that has been applied, and left as `record` says.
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
    use rondo_api::{Live, ResourceState};
    use rondo_objects::identity::job;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Toy, composition, contents, read};
    use crate::slicing::{Layout, slice};

    proptest! {
        /// Each step outputs a value or drops the object, and is applied or held back.
        #[test]
        fn the_last_applied_manifest_outlasts_any_number_of_syntheses_in_few_slices(
            steps in prop::collection::vec((prop::option::weighted(0.8, 0..4u8), prop::bool::weighted(0.3)), 1..12),
        ) {
            let (cipher, job) = (Toy("k"), job(&composition(), ""));
            let (mut current, mut earlier, mut applied) = (Vec::new(), Vec::new(), None);
            for (round, (value, applies)) in steps.into_iter().enumerate() {
                let manifest = value.map(|value| {
                    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {"k": value.to_string()}})
                });
                let output = contents(Vec::from_iter(manifest.clone()));
                let sliced = slice(&composition(), &round.to_string(), output, &current, &cipher, Layout::Packed).unwrap();
                let named = |names: &[String], slice: &ResourceSlice| names.iter().any(|name| slice.metadata.name.as_ref() == Some(name));
                let retained = retain(&sliced.behind, &earlier, &cipher, &job);
                prop_assert!(retained.len() <= 1);
                earlier.retain(|slice| named(&retained, slice));
                earlier.splice(..0, current.clone());
                current.retain(|slice| named(&sliced.names, slice));
                current.extend(sliced.created);

                if applies {
                    let live = Some(Live { mark: round.to_string(), ..Default::default() });
                    let state = ResourceState { reconciled: true, deleted: value.is_none(), live, ..Default::default() };
                    current.iter_mut().for_each(|slice| slice.status.resources = vec![state.clone()]);
                    applied = manifest.map(|manifest| manifest.to_string());
                } else if let Some(own) = read(&current, &cipher).first().filter(|own| !own.deleted) {
                    let history = History::read(&earlier, &cipher, &job);
                    let versions = [vec![own], history.of(&own.object)].concat();
                    let found = own.applied().and_then(|record| with_mark(&versions, recorded_mark(&record), &[7; 32]));
                    prop_assert_eq!(found.map(|found| &found.content.as_ref().unwrap().text), applied.as_ref());
                }
            }
        }
    }
}
