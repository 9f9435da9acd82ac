//! Puts entries into new slices that the API server accepts.

use rondo_api::{Composition, Manifest, ObjectMeta, ResourceSlice, SliceSpec, keys};
use rondo_objects::identity::{digest, suffixed};
use rondo_objects::meta;

use crate::{codec, format};

/// With at most this much in its spec and [`MAX_ENTRIES`] states, a slice stays well under the server's 1.5 MiB.
pub(super) const MAX_BYTES: usize = 512 * 1024;
/// The most entries in one slice.
pub(super) const MAX_ENTRIES: usize = 400;
/// The bytes that an entry takes beside its text: field names, `since` and `prior`.
const ENTRY_OVERHEAD: usize = 400;

/// The bytes that an entry takes in a slice's spec.
pub(super) fn entry_size(entry: &Manifest) -> usize {
    let encoded_data = entry.encoded.as_ref().map_or(0, |encoded| encoded.data.len());
    ENTRY_OVERHEAD + codec::escaped_size(codec::readable(entry)) + encoded_data
}

/// Slices of the synthesis `uuid` that hold the entries in order, in `format` or a higher one where that is needed.
pub(super) fn slices(composition: &Composition, uuid: &str, entries: Vec<Manifest>, format: i64) -> Vec<ResourceSlice> {
    split(entries).into_iter().map(|entries| new_slice(composition, uuid, entries, format)).collect()
}

/// Splits entries into runs, each as long as fits one slice.
fn split(entries: Vec<Manifest>) -> Vec<Vec<Manifest>> {
    let mut runs: Vec<Vec<Manifest>> = Vec::new();
    let mut used = 0;
    for entry in entries {
        let size = entry_size(&entry);
        match runs.last_mut() {
            Some(run) if run.len() < MAX_ENTRIES && used + size <= MAX_BYTES => {
                used += size;
                run.push(entry);
            }
            _ => {
                used = size;
                runs.push(vec![entry]);
            }
        }
    }
    runs
}

fn new_slice(composition: &Composition, uuid: &str, resources: Vec<Manifest>, format: i64) -> ResourceSlice {
    let has_hooks = resources.iter().any(|entry| entry.hooks.is_some());
    let format = if has_hooks { format.max(format::WAITING) } else { format };

    let owner = &composition.metadata;
    let content = serde_json::to_string(&resources).unwrap_or_default();
    let name = suffixed(owner.name.as_deref().unwrap_or_default(), &digest(&[uuid, &content], 16), 253);
    ResourceSlice {
        metadata: ObjectMeta {
            name: Some(name),
            namespace: owner.namespace.clone(),
            finalizers: Some(vec![keys::FINALIZER.into()]),
            owner_references: Some(vec![meta::controlled_by("Composition", owner)]),
            ..Default::default()
        },
        spec: SliceSpec { format, synthesis_uuid: uuid.into(), resources },
        ..Default::default()
    }
}
