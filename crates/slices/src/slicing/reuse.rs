//! Picks the current slices that become part of the next synthesis without being written again.

use std::collections::HashSet;

use rondo_api::ResourceSlice;

use super::build::{MAX_BYTES, MAX_ENTRIES, entry_size};
use super::next::NextObject;
use crate::stored::Stored;

/// Says for each of the `current` slices whether it is reused. Only those that `candidates` marks can be.
pub(super) fn select(
    current: &[ResourceSlice],
    candidates: Vec<bool>,
    stored: &[Stored],
    next: &[NextObject],
) -> Vec<bool> {
    let mut reused = candidates;

    let unchanged: HashSet<usize> = next.iter().filter_map(|object| object.stored_as).collect();
    for (index, old) in stored.iter().enumerate() {
        if !unchanged.contains(&index) {
            rewrite_slices_of(old, &mut reused);
        }
    }

    // Small slices are merged whenever something is written anyway, or they would pile up.
    let writes_anyway = reused.contains(&false) || next.iter().any(|object| object.stored_as.is_none());
    if writes_anyway {
        for (is_reused, slice) in reused.iter_mut().zip(current) {
            if is_small(slice) {
                *is_reused = false;
            }
        }
    }

    // An object that spans slices stays or moves as a whole. Moving it may in turn split its neighbour.
    let spanning: Vec<&Stored> = stored.iter().filter(|old| old.places.len() > 1).collect();
    while let Some(split) = spanning.iter().find(|old| is_partly_reused(old, &reused)) {
        rewrite_slices_of(split, &mut reused);
    }
    reused
}

fn rewrite_slices_of(object: &Stored, reused: &mut [bool]) {
    for slice in object.slice_indexes() {
        reused[slice] = false;
    }
}

fn is_partly_reused(object: &Stored, reused: &[bool]) -> bool {
    object.slice_indexes().any(|slice| reused[slice]) && object.slice_indexes().any(|slice| !reused[slice])
}

/// Whether a slice is at most a quarter full.
fn is_small(slice: &ResourceSlice) -> bool {
    let entries = &slice.spec.resources;
    entries.len() <= MAX_ENTRIES / 4 && entries.iter().map(entry_size).sum::<usize>() <= MAX_BYTES / 4
}
