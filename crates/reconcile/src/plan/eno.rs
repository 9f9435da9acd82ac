//! The rules for entries in slices that Eno wrote. Rondo leaves such an object exactly as it is, without marks, until
//! there is a reason to write it. Slices of Rondo's own are not affected by anything here.

use rondo_manifest::overrides::Override;
use rondo_slices::entry::Entry;

use super::fault::Fault;
use super::inventory::{EntryRef, Lifecycle};

/// Fails an entry that Eno stored with an annotation that Rondo cannot parse. Going on without the annotation might
/// undo what it was there for.
pub fn check_annotations(entry: EntryRef) -> Result<(), Fault> {
    if let Some(malformed) = entry.rules().malformed.first() {
        return Err(malformed.clone().into());
    }
    if entry.stored().from_eno {
        entry.static_modes()?;
    }
    Ok(())
}

/// Whether Eno applied an object, and it is ready or is being watched until it is.
pub fn is_at_rest(entry: &Entry) -> bool {
    let state = &entry.stored.state;
    entry.is_left_by_eno() && (state.ready.is_some() || state.follow)
}

/// Whether an object has overrides that read the Composition's metadata. Eno does not record what they last saw, so
/// they run in every reconcile until Rondo has written the object.
pub fn follows_composition(entry: &Entry) -> bool {
    !entry.stored.patch && entry.rules.overrides.iter().any(Override::reads_composition)
}

/// Whether an object is ready and a Patch has changed it since, so that not even a hint calls for a look.
pub fn is_ready_and_patched(entry: EntryRef) -> bool {
    entry.stored().from_eno && entry.lifecycle() == Lifecycle::Ready && entry.is_overruled_by_patch()
}

/// Whether Eno ran a Patch, and there is no reason to run it again.
pub fn is_patch_at_rest(entry: EntryRef) -> bool {
    entry.get().is_left_by_eno() && entry.state().ready.is_some() && !entry.is_due()
}

/// Whether Eno saw a deleting Patch through. A failed read since then takes nothing from that.
pub fn has_deleted_by_patch(entry: EntryRef) -> bool {
    entry.stored().from_eno && entry.state().ready.is_some()
}
