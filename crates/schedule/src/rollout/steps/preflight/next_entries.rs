//! Foresees what a new output would prune.

use std::collections::HashMap;

use rondo_api::Composition;
use rondo_manifest::policy::{Modes, PruneLimit};
use rondo_objects::identity::{self, Identity};
use rondo_objects::meta;
use rondo_slices::codec::Content;
use rondo_slices::entry::Entry;
use rondo_slices::stored::Stored;

/// The entries that a new output would have, as far as it takes to foresee deletions.
pub struct NextEntries {
    /// The entries of the output, and a tombstone for each object that it drops and that the current synthesis wants.
    pub entries: Vec<Entry>,
    /// How many objects the current synthesis wants.
    wanted_before: usize,
}

impl NextEntries {
    /// Compares the objects of the current synthesis with a new output.
    pub fn new(mut current: Vec<Stored>, output: Vec<Content>, namespace: &str) -> Self {
        current.retain(|old| !old.deleted && !old.patch && !identity::is_pseudo(&old.object.kind));
        let wanted_before = current.len();

        let mut next: Vec<_> = output.into_iter().filter_map(|content| Stored::unsliced(content, namespace)).collect();
        // Nothing is pruned while an object of the output still waits for its name.
        let awaits_a_name = next.iter().any(|new| identity::is_unnamed(&new.object.kind));
        let positions: HashMap<Identity, usize> =
            next.iter().enumerate().map(|(position, new)| (Identity::from(&new.object), position)).collect();

        for mut old in current {
            match positions.get(&Identity::from(&old.object)) {
                Some(position) => next[*position].prior = old.applied(),
                None if awaits_a_name => {}
                None => {
                    old.begin_deletion();
                    next.push(Stored { deleted: true, ..old });
                }
            }
        }
        Self { entries: next.into_iter().map(Entry::from).collect(), wanted_before }
    }

    /// Why the entries would exceed a Composition's prune limit, if they would.
    pub fn excess(&self, composition: &Composition, limit: PruneLimit) -> Option<String> {
        let view = meta::cel_view(composition);
        let is_pruned = |entry: &&Entry| {
            let modes = Modes::for_removal(&entry.stored.head.get(), &view);
            modes.is_ok_and(|modes| modes.prune && !modes.hands_off())
        };
        let pruned = self.entries.iter().filter(|entry| entry.stored.deleted).filter(is_pruned).count();
        limit.excess(pruned, self.wanted_before - pruned)
    }
}
