//! Treats the three kinds of update alike.

use std::collections::BTreeMap;

use rondo_cluster::Update;

/// An update as pairs of a key and the object that is now under it. A list removes every known key that it lacks.
pub fn changes_by_key<T, K: Ord + Clone, V>(
    update: Update<T>,
    known: &BTreeMap<K, V>,
    key_of: impl Fn(&T) -> K,
) -> Vec<(K, Option<T>)> {
    match update {
        Update::Listed(objects) => {
            let mut changes: BTreeMap<K, Option<T>> = known.keys().map(|key| (key.clone(), None)).collect();
            changes.extend(objects.into_iter().map(|object| (key_of(&object), Some(object))));
            changes.into_iter().collect()
        }
        Update::Applied(object) => vec![(key_of(&object), Some(object))],
        Update::Removed(object) => vec![(key_of(&object), None)],
    }
}
