//! Checks that the slices of a synthesis are complete enough to reconcile from.

use rondo_api::{Cause, Composition, ResourceSlice, Severity, keys, reasons};
use rondo_objects::identity::{Key, describe};
use rondo_objects::meta;
use rondo_objects::words::{cause, first_few};

use crate::stored::Contents;

/// Fails if a part of the synthesis is lost, because nothing may be applied or pruned from the rest alone.
///
/// The deletion of a Composition goes on in spite of losses, and finds the unlisted objects by their marks. `missing`
/// has the names of the slices that do not exist, and `contents` is what could be read of `slices`.
pub fn whole(
    composition: &Composition,
    slices: &[ResourceSlice],
    missing: &[String],
    contents: &Contents,
) -> Result<(), Cause> {
    if let Some(entry) = contents.first_from_newer_release() {
        return Err(cause(reasons::APPLY_FAILED, Severity::Stalled, entry.to_string()));
    }
    if meta::deleting(&composition.metadata) {
        return Ok(());
    }
    // The watcher replaces lost slices by a new synthesis, unless the Composition ignores side effects.
    let is_resynthesized = meta::annotation(&composition.metadata, keys::IGNORE_SIDE_EFFECTS) != Some("true");

    let mut losses: Vec<String> = missing.iter().map(|name| format!("slice {name} is missing")).collect();
    if is_resynthesized {
        for slice in slices.iter().filter(|slice| meta::deleting(&slice.metadata)) {
            losses.push(format!("slice {} is being deleted", Key::of(&slice.metadata).name));
        }
    }
    losses.extend(contents.unreadable.iter().map(ToString::to_string));
    for stored in contents.objects.iter().filter(|stored| !stored.deleted) {
        if let Err(why) = &stored.content {
            losses.push(format!("cannot read the manifest of {}: {why}", describe(&stored.object)));
        }
    }
    if losses.is_empty() {
        return Ok(());
    }

    let (severity, remedy) = if is_resynthesized {
        (Severity::Retrying, "a new synthesis will mend that")
    } else {
        (Severity::Stalled, "side effects are ignored, so force a synthesis")
    };
    Err(cause(reasons::SLICES_LOST, severity, format!("{}; {remedy}", first_few(losses))))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::codec::Unreadable;
    use crate::fixtures::from;
    use crate::stored::UnreadableEntry;

    const TIME: &str = "2026-01-01T00:00:00Z";

    fn severity(
        metadata: &Value,
        slices: &[ResourceSlice],
        missing: &[String],
        contents: &Contents,
    ) -> Option<Severity> {
        let composition = from(json!({"metadata": metadata}));
        whole(&composition, slices, missing, contents).err().map(|cause| cause.severity)
    }

    #[test]
    fn a_loss_stops_all_but_a_deletion_and_a_newer_format_stops_that_too() {
        let ordinary = json!({});
        let frozen = json!({"annotations": {keys::IGNORE_SIDE_EFFECTS: "true"}});
        let deleting = json!({"deletionTimestamp": TIME});
        let readable = Contents::default();

        assert_eq!(severity(&ordinary, &[], &[], &readable), None);

        let missing = ["a".to_string()];
        assert_eq!(severity(&ordinary, &[], &missing, &readable), Some(Severity::Retrying));
        assert_eq!(severity(&frozen, &[], &missing, &readable), Some(Severity::Stalled));
        assert_eq!(severity(&deleting, &[], &missing, &readable), None);

        let terminating = [from(json!({"metadata": deleting}))];
        assert_eq!(severity(&ordinary, &terminating, &[], &readable), Some(Severity::Retrying));
        assert_eq!(severity(&frozen, &terminating, &[], &readable), None);

        let entry = UnreadableEntry { slice: "a".into(), cause: Unreadable::Newer(9) };
        let newer = Contents { unreadable: vec![entry], ..Contents::default() };
        assert_eq!(severity(&deleting, &[], &[], &newer), Some(Severity::Stalled));
    }
}
