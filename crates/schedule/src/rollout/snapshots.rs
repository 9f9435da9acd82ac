//! The snapshots of one Synthesizer's deferred inputs.
//!
//! Under `spec.rollout`, a deferred input is never read live. The watcher takes a numbered *snapshot* of each version,
//! and a rollout brings a *set* of snapshots as it brings a revision. Of each input, the latest snapshot in the set
//! counts. An input's *first* snapshot counts as being in every set, so a new input needs no rollout.

use std::collections::BTreeMap;
use std::rc::Rc;

use rondo_api::{Composition, InputRevision, InputSnapshot, InputSource, ObjectMeta, Ref, SnapshotSet, keys};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_status::inputs;

/// A snapshot without its content.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The metadata of the InputSnapshot.
    pub metadata: ObjectMeta,
    /// The snapshot's number.
    pub number: i64,
    /// The UID of the Synthesizer that it was taken for.
    pub synthesizer_uid: String,
    /// The key of the ref that led to the input.
    pub key: String,
    /// What was copied.
    pub input: InputSource,
    /// Whether the input had no snapshot before.
    pub first: bool,
    /// The version that was copied; `None` if the input did not exist.
    pub version: Option<InputRevision>,
}

impl Snapshot {
    /// The last version of the input that is known to have this content; empty if the input did not exist.
    pub fn seen_version(&self) -> &str {
        let copied = self.version.as_ref().map_or("", |version| &version.resource_version);
        meta::annotation(&self.metadata, keys::SEEN_VERSION).unwrap_or(copied)
    }

    /// Names the input, as in `plan (ConfigMap default/plan)`.
    pub fn describe(&self) -> String {
        let InputSource { kind, namespace, name, selector, .. } = &self.input;
        if name.is_empty() {
            return format!("{} (each {kind} with {selector:?})", self.key);
        }
        format!("{} ({kind} {})", self.key, Key::new(namespace, name))
    }
}

/// The snapshots of one input, the oldest first.
#[derive(Clone, Debug, Default)]
pub struct InputHistory(BTreeMap<i64, Rc<Snapshot>>);

impl InputHistory {
    /// All of the snapshots, the oldest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Rc<Snapshot>> {
        self.0.values()
    }

    /// The snapshot with this number, if it is one of this input.
    pub fn get(&self, number: i64) -> Option<&Rc<Snapshot>> {
        self.0.get(&number)
    }

    /// The newest snapshot.
    pub fn latest(&self) -> Option<&Rc<Snapshot>> {
        self.all().next_back()
    }

    /// The snapshot that counts under a set. It is `None` only if snapshots have been lost.
    pub fn under(&self, set: &SnapshotSet) -> Option<&Rc<Snapshot>> {
        self.all()
            .rfind(|snapshot| set.contains(snapshot.number))
            .or_else(|| self.all().find(|snapshot| snapshot.first))
    }
}

/// An input that two sets of snapshots disagree about.
pub struct InputChange<'a> {
    /// The snapshot under the first set, unless that has been lost.
    pub from: Option<&'a Rc<Snapshot>>,
    /// The snapshot under the second set.
    pub to: &'a Rc<Snapshot>,
}

/// The snapshots that exist.
#[derive(Clone, Debug, Default)]
pub struct Snapshots {
    by_input: BTreeMap<InputSource, InputHistory>,
    by_number: BTreeMap<i64, Rc<Snapshot>>,
}

impl Snapshots {
    /// Adds or replaces a snapshot.
    pub fn insert(&mut self, InputSnapshot { metadata, spec, .. }: InputSnapshot) {
        self.remove(spec.number);
        let snapshot = Rc::new(Snapshot {
            metadata,
            number: spec.number,
            synthesizer_uid: spec.synthesizer_uid,
            key: spec.key,
            input: spec.input,
            first: spec.first,
            version: spec.version,
        });
        self.by_input.entry(snapshot.input.clone()).or_default().0.insert(snapshot.number, snapshot.clone());
        self.by_number.insert(snapshot.number, snapshot);
    }

    /// Forgets a snapshot.
    pub fn remove(&mut self, number: i64) {
        let Some(removed) = self.by_number.remove(&number) else { return };
        if let Some(InputHistory(others)) = self.by_input.get_mut(&removed.input) {
            others.remove(&number);
            if others.is_empty() {
                self.by_input.remove(&removed.input);
            }
        }
    }

    /// The snapshot with a number.
    pub fn get(&self, number: i64) -> Option<&Rc<Snapshot>> {
        self.by_number.get(&number)
    }

    /// All snapshots, the oldest first.
    pub fn all(&self) -> impl Iterator<Item = &Rc<Snapshot>> {
        self.by_number.values()
    }

    /// The highest number; 0 if there is no snapshot.
    pub fn highest(&self) -> i64 {
        self.by_number.keys().next_back().copied().unwrap_or(0)
    }

    /// The snapshots of each input.
    pub fn inputs(&self) -> impl Iterator<Item = &InputHistory> {
        self.by_input.values()
    }

    /// The snapshots of an input, if it has any.
    pub fn of_input(&self, input: &InputSource) -> Option<&InputHistory> {
        // A Composition gives its namespace even to an object of a kind that has none.
        let cluster_scoped = || self.by_input.get(&InputSource { namespace: String::new(), ..input.clone() });
        self.by_input.get(input).or_else(|| if input.name.is_empty() { None } else { cluster_scoped() })
    }

    /// The snapshots of what fills a ref for a Composition, if there are any.
    pub fn of_ref(&self, reference: &Ref, composition: &Composition) -> Option<&InputHistory> {
        self.of_input(&inputs::source(reference, inputs::bound(reference, composition)?))
    }

    /// The inputs for which another snapshot counts under `to` than under `from`.
    pub fn changes(&self, from: &SnapshotSet, to: &SnapshotSet) -> Vec<InputChange<'_>> {
        let mut changes = Vec::new();
        for input in self.inputs() {
            let from = input.under(from);
            if let Some(to) = input.under(to)
                && from.is_none_or(|from| from.number != to.number)
            {
                changes.push(InputChange { from, to });
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    /// `a` has the snapshots 1, 2 and 4, and `b` has 3 and 5.
    fn snapshots() -> Snapshots {
        let mut snapshots = Snapshots::default();
        for (number, name) in (1..).zip(["a", "a", "b", "a", "b"]) {
            let spec = json!({"synthesizer": "s", "number": number, "input": {"name": name}, "first": number % 2 == 1 && number < 4});
            snapshots.insert(from(json!({"spec": spec})));
        }
        snapshots
    }

    fn under(snapshots: &Snapshots, set: &str) -> Vec<Option<i64>> {
        snapshots.inputs().map(|input| Some(input.under(&from(json!(set)))?.number)).collect()
    }

    #[test]
    fn the_latest_snapshot_in_a_set_counts_and_otherwise_the_first() {
        assert_eq!(under(&snapshots(), ""), [Some(1), Some(3)]);
        assert_eq!(under(&snapshots(), "1-3,5"), [Some(2), Some(5)]);
    }

    #[test]
    fn a_later_snapshot_never_stands_in_for_one_that_is_lost() {
        let mut snapshots = snapshots();
        snapshots.remove(3);
        assert_eq!(under(&snapshots, "1-4"), [Some(4), None]);
    }
}
