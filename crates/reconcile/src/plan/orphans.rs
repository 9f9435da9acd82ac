//! An *orphaned object* carries a Composition's marks although no slice names it: a stale applier may have created it,
//! or its slice is lost. It is removed like any other unwanted object. This has nothing to do with
//! `deletion-strategy: orphan`, which keeps an object when its Composition goes.

use std::collections::BTreeSet;

use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::Ownership;
use rondo_manifest::stub;
use rondo_slices::codec::Content;
use rondo_slices::entry::{Entry, Index};
use rondo_slices::stored::Stored;
use serde_json::Value;

use super::inventory::Inventory;

/// The objects that are said to carry our marks, and that no entry speaks for.
pub fn candidates(inventory: &Inventory) -> Vec<ObjectRef> {
    let unlisted = inventory.task.hints.orphans.iter().filter(|object| !is_listed(inventory, object));
    unlisted.cloned().collect::<BTreeSet<_>>().into_iter().collect()
}

/// A tombstone that is done no longer speaks for its object.
fn is_listed(inventory: &Inventory, object: &ObjectRef) -> bool {
    inventory.naming(object).any(|entry| !(entry.stored().deleted && entry.state().deleted))
}

/// A tombstone for a live object, if it is ours and no entry speaks for it.
pub fn confirm(inventory: &Inventory, object: &ObjectRef, live: &Value) -> Option<Entry> {
    if is_listed(inventory, object) || inventory.task.owner.ownership(live, object, None) != Ownership::Marked {
        return None;
    }
    Some(tombstone(object.clone(), stub::minimal(live)))
}

/// Adds the tombstones of orphaned objects to the inventory.
pub fn add(inventory: &mut Inventory, orphans: Vec<Entry>) {
    for mut orphan in orphans {
        // An object that has come back after its prune still has a tombstone, which knows its group.
        if let Some(earlier) = inventory.index.naming(&orphan.stored.object).next() {
            orphan.rules.group = inventory.entries[earlier].rules.group;
        }
        inventory.push(orphan);
    }
    inventory.index = Index::new(&inventory.entries);
}

/// A tombstone that is in no slice. `head` holds the object's identity and annotations, as far as they are known.
pub fn tombstone(object: ObjectRef, head: Value) -> Entry {
    let mut entry = Entry::from(Stored {
        places: Vec::new(),
        object,
        patch: false,
        deleted: true,
        content: Ok(Content::default()),
        head: head.into(),
        since: String::new(),
        among: 0,
        prior: None,
        from_eno: false,
        state: Default::default(),
    });
    // The object's group is lost with its slice, so it waits for all the rest.
    entry.rules.group.number = i64::MAX;
    entry
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::*;

    #[test]
    fn only_an_object_with_our_marks_and_without_an_entry_is_orphaned() {
        let given = Given::default();
        let (entry, live) = given.applied(desired("ConfigMap", "a", &[]));
        let object = entry.stored.object.clone();
        let is_orphaned = |entries, live: &Value| confirm(&given.inventory(entries), &object, live).is_some();
        let pruned = with(unwanted(entry.clone()), |stored| stored.state.deleted = true);

        assert!(is_orphaned(vec![], &live));
        assert!(is_orphaned(vec![pruned], &live));
        assert!(!is_orphaned(vec![unwanted(entry.clone())], &live));
        assert!(!is_orphaned(vec![entry], &live));
        assert!(!is_orphaned(vec![], &somebody_elses(&live)));
    }
}
