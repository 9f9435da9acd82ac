//! Strays, and the prune limit.

use std::collections::BTreeSet;

use rondo_api::messages::ObjectRef;
use rondo_manifest::marks::Ownership;
use rondo_manifest::policy::{Modes, PruneLimit};
use rondo_manifest::stub::stub;
use rondo_slices::codec::Content;
use rondo_slices::entry::{Entry, Index};
use rondo_slices::stored::Stored;
use serde_json::Value;

use super::Pass;

impl Pass<'_> {
    /// The objects that are said to carry our marks, and that no entry speaks for.
    pub(super) fn possible_strays(&self) -> Vec<ObjectRef> {
        let unlisted = self.task.hints.strays.iter().filter(|object| !self.is_listed(object));
        unlisted.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn is_listed(&self, object: &ObjectRef) -> bool {
        let mut entries = self.index.naming(object).map(|index| &self.entries[index].stored);
        entries.any(|stored| !(stored.deleted && stored.state.deleted))
    }

    /// A tombstone for a live object, if it is ours and no entry speaks for it.
    pub fn as_stray(&self, object: &ObjectRef, live: &Value) -> Option<Entry> {
        let ours = !self.is_listed(object) && self.task.owner.judge(live, object, None) == Ownership::Marked;
        ours.then(|| stray(object.clone(), stub(live, false)))
    }

    /// Adds the tombstones of strays.
    pub fn add_strays(&mut self, mut strays: Vec<Entry>) {
        for stray in &mut strays {
            // One that has come back after its prune still has a tombstone, which knows its group.
            if let Some(tombstone) = self.index.naming(&stray.stored.object).next() {
                stray.rules.group = self.entries[tombstone].rules.group;
            }
        }
        self.entries.extend(strays);
        self.faults.resize(self.entries.len(), None);
        self.index = Index::new(&self.entries);
    }

    /// Why nothing may be pruned, if the limit is passed.
    pub(super) fn brake(&self, limit: PruneLimit) -> Option<String> {
        let doomed = |entry: &&Entry| {
            let stored = &entry.stored;
            stored.deleted
                && !stored.state.reconciled
                && Modes::for_removal(&stored.head.get(), self.task.composition)
                    .is_ok_and(|modes| modes.prune && !modes.hands_off())
        };
        (limit != PruneLimit::None).then(|| self.exceeded(limit, self.entries.iter().filter(doomed).count()))?
    }

    /// Objects that have come since must not make a prune look smaller, so each tombstone remembers how many there were.
    pub(super) fn exceeded(&self, limit: PruneLimit, pruned: usize) -> Option<String> {
        let pending =
            self.entries.iter().map(|entry| &entry.stored).filter(|stored| stored.deleted && !stored.state.deleted);
        let before = pending.filter_map(|stored| usize::try_from(stored.among).ok().filter(|among| *among > 0)).min();
        let kept = || self.entries.iter().filter(|entry| entry.wanted()).count();
        limit.exceeded(pruned, before.map_or_else(kept, |before| before.saturating_sub(pruned)), self.task.synthesis)
    }
}

/// A tombstone that is in no slice.
pub fn stray(object: ObjectRef, head: Value) -> Entry {
    let stored = Stored {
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
    };
    let mut entry = Entry::from(stored);
    // Its group is lost with its slice, so it waits for all the rest.
    entry.rules.group.number = i64::MAX;
    entry
}
