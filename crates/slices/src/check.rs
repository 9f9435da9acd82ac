//! Whether the slices of a synthesis are fit for a pass.

use rondo_api::{Cause, Composition, ResourceSlice, Severity, keys, reasons};
use rondo_objects::identity::{Key, describe};
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few};

use super::codec::Unreadable;
use super::stored::Contents;

/// Nothing is applied or pruned from a part of a synthesis. Deletion goes on, and finds the rest by its marks.
pub fn whole(
    composition: &Composition,
    slices: &[ResourceSlice],
    missing: &[String],
    contents: &Contents,
) -> Result<(), Cause> {
    let damaged = |(slice, why): &(String, Unreadable)| format!("cannot read slice {slice}: {why}");
    if let Some(newer) = contents.unreadable.iter().find(|(_, why)| matches!(why, Unreadable::Newer(_))) {
        return Err(cause(reasons::APPLY_FAILED, Severity::Stalled, damaged(newer)));
    }
    let heals = meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true");
    let terminating = slices.iter().filter(|slice| heals && meta::deleting(&slice.metadata));
    let unopened = contents.objects.iter().filter(|stored| !stored.deleted).filter_map(|stored| {
        stored
            .content
            .as_ref()
            .err()
            .map(|why| format!("cannot read the manifest of {}: {why}", describe(&stored.object)))
    });
    let losses: Vec<_> = (missing.iter().map(|name| format!("slice {name} is missing")))
        .chain(terminating.map(|slice| format!("slice {} is being deleted", Key::of(&slice.metadata).name)))
        .chain(contents.unreadable.iter().map(damaged))
        .chain(unopened)
        .collect();
    match first_few(losses) {
        lost if lost.is_empty() || meta::deleting(&composition.metadata) => Ok(()),
        lost if heals => {
            Err(cause(reasons::SLICES_LOST, Severity::Retrying, format!("{lost}; a new synthesis will mend that")))
        }
        lost => Err(cause(
            reasons::SLICES_LOST,
            Severity::Stalled,
            format!("{lost}; side effects are ignored, so force a synthesis"),
        )),
    }
}
