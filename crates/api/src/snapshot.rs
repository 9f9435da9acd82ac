//! The InputSnapshot kind, and sets of snapshots.

use crate::kind::{fields, kind};
use crate::{InputRevision, RevisionStatus};

kind! {
    /// One version of a deferred input under `spec.rollout`, named `SYNTHESIZER-N`. Only Rondo writes these.
    InputSnapshot, "inputsnapshots", ClusterResourceScope, SnapshotSpec, RevisionStatus,
    crate::RONDO_GROUP, "rondo.dev/v1"
}

fields! {
    /// A copy of an input, which a Composition reads until a rollout brings it a later one.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a snapshot is immutable"}]))]
    pub struct SnapshotSpec {
        /// The Synthesizer's name.
        required synthesizer: String,
        /// The snapshot's number, which counts the snapshots of all of the Synthesizer's inputs.
        #[schemars(range(min = 1, max = 1_000_000_000))]
        required number: i64,
        /// The UID that the Synthesizer had.
        #[serde(rename = "synthesizerUID")]
        synthesizer_uid: String,
        /// The key of the ref that led to the input.
        key: String,
        /// What was copied.
        input: InputSource,
        /// Whether the input had no snapshot before. Such a snapshot is no change, and needs no rollout.
        first: bool,
        /// The version that was copied; absent if the input did not exist.
        version: Option<InputRevision>,
        /// The key that sealed the content, if the input is a Secret.
        #[serde(rename = "keyID")]
        key_id: String,
        /// The input as JSON, compressed with zstd, perhaps sealed, and in base64.
        content: String,
    }
}

fields! {
    /// The object that fills a ref, or the objects that a selector finds.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct InputSource {
        /// The API group and version. It ends in a slash if the ref names no version.
        api_version: String,
        /// The kind.
        kind: String,
        /// The namespace, if there is one.
        namespace: String,
        /// The object's name; absent for a selector.
        name: String,
        /// The selector, as kubectl takes it.
        selector: String,
    }
}

/// The numbers of some snapshots, as in `1-4,6`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct SnapshotSet(String);

impl SnapshotSet {
    /// Whether the set has this number.
    pub fn contains(&self, number: i64) -> bool {
        self.ranges().any(|(first, last)| (first..=last).contains(&number))
    }

    /// The highest number; 0 if the set is empty.
    pub fn highest(&self) -> i64 {
        self.ranges().map(|(_, last)| last).max().unwrap_or(0)
    }

    fn ranges(&self) -> impl Iterator<Item = (i64, i64)> {
        self.0.split(',').filter_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some((first.parse().ok()?, last.parse().ok()?))
        })
    }
}

/// Collects numbers that come in ascending order.
impl FromIterator<i64> for SnapshotSet {
    fn from_iter<I: IntoIterator<Item = i64>>(numbers: I) -> Self {
        let mut ranges: Vec<(i64, i64)> = Vec::new();
        for number in numbers {
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == number => *last = number,
                _ => ranges.push((number, number)),
            }
        }
        let spell = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        Self(ranges.into_iter().map(spell).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_stored_as_ranges() {
        let set = SnapshotSet::from_iter([1, 2, 3, 5, 7, 8]);
        assert_eq!(set.0, "1-3,5,7-8");
        assert_eq!(Vec::from_iter((0..10).filter(|number| set.contains(*number))), [1, 2, 3, 5, 7, 8]);
        assert_eq!(set.highest(), 8);
        assert_eq!(SnapshotSet::default().highest(), 0);
    }
}
