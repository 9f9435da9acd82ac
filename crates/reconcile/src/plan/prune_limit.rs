//! Holds a prune that would remove more objects than the Composition's limit allows.

use rondo_manifest::policy::{Modes, PruneLimit};

use super::inventory::{EntryRef, Inventory};

/// How the tombstones that have yet to be pruned pass the limit, if they do.
pub fn check_tombstones(inventory: &Inventory, limit: PruneLimit) -> Option<String> {
    if limit == PruneLimit::None {
        return None;
    }
    check(inventory, limit, inventory.iter().filter(|entry| would_be_deleted(*entry)).count())
}

fn would_be_deleted(entry: EntryRef) -> bool {
    let stored = entry.stored();
    let is_unprotected = |modes: Modes| modes.prune && !modes.hands_off();
    stored.deleted
        && !stored.state.reconciled
        && Modes::for_removal(&stored.head.get(), entry.task().composition).is_ok_and(is_unprotected)
}

/// How pruning so many objects passes the limit, if it does.
pub fn check(inventory: &Inventory, limit: PruneLimit, pruned: usize) -> Option<String> {
    // Objects that have come since must not make a prune look smaller, so each tombstone remembers how many there were.
    let pending = inventory.iter().map(EntryRef::stored).filter(|stored| stored.deleted && !stored.state.deleted);
    let count_before = pending.filter_map(|stored| usize::try_from(stored.among).ok()).filter(|count| *count > 0).min();
    let kept = match count_before {
        Some(count) => count.saturating_sub(pruned),
        None => inventory.entries.iter().filter(|entry| entry.wanted()).count(),
    };
    limit.exceeded(pruned, kept, inventory.task.synthesis)
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;

    use super::*;
    use crate::plan::testing::*;

    #[test]
    fn the_limit_counts_what_would_be_deleted_against_what_there_was() {
        let kept = |name| desired("ConfigMap", name, &[]);
        let pruned = || unwanted(kept("old"));
        let protected = || unwanted(desired("ConfigMap", "old", &[(keys::PRUNE, "false")]));
        let terminating = || with(pruned(), |stored| stored.state.reconciled = true);
        let once_alone = || with(pruned(), |stored| stored.among = 1);
        for (case, limit, entries, is_passed) in [
            ("no limit", PruneLimit::None, vec![pruned()], false),
            ("at the count", PruneLimit::Count(1), vec![pruned()], false),
            ("over the count", PruneLimit::Count(0), vec![pruned()], true),
            ("protected", PruneLimit::Count(0), vec![protected()], false),
            ("already going", PruneLimit::Count(0), vec![terminating()], false),
            ("half", PruneLimit::Percent(50), vec![pruned(), kept("a")], false),
            ("all that there was", PruneLimit::Percent(50), vec![once_alone(), kept("a"), kept("b")], true),
        ] {
            assert_eq!(check_tombstones(&Given::default().inventory(entries), limit).is_some(), is_passed, "{case}");
        }
    }
}
