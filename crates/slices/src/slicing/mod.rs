//! Turns a function's output and the current slices into the slices of the next synthesis.
//!
//! Slices are the inventory: every object that may exist in the cluster has to be listed in them. Slicing takes three
//! steps.
//!
//! 1. `compare` lists the objects of the next synthesis. Those are the output, and a *tombstone* for each object that
//!    has left the output. A tombstone is carried from synthesis to synthesis until the applier has finished with its
//!    object. Each object also inherits the proof that it has been applied before.
//! 2. `reuse` picks the current slices in which nothing has changed. They become part of the next synthesis as they
//!    are, with their status.
//! 3. `build` puts all other objects into new slices.
//!
//! The result depends only on the arguments, and a slice is named by a digest of its content. A slicer that crashes and
//! starts again therefore writes the very same slices.

mod build;
mod compare;
mod next;
mod reuse;
mod tombstone;

use std::collections::BTreeSet;

use rondo_api::{Composition, KindRef, ResourceSlice};
use rondo_objects::{identity, meta};

use self::build::MAX_ENTRIES;
use self::next::NextObject;
use self::tombstone::Detail;
use crate::codec::{self, Cipher, Content, Unreadable};
use crate::format;
use crate::history::{self, Behind};
use crate::stored::{self, Contents};

/// The most objects in a small output, whose states add to every write of its Composition.
const MAX_SMALL: usize = 16;

/// How to store an output that is small, or has more objects than one slice takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// In the formats that cost the API server least; see [`states`](crate::states) and [`packing`](crate::packing).
    Compact,
    /// In ordinary slices, which Eno can read too.
    Plain,
}

/// The slices of the next synthesis.
#[derive(Debug, Default)]
pub struct Sliced {
    /// The names of all its slices in order: first the reused ones, then the new ones.
    pub names: Vec<String>,
    /// The new slices, which the caller has to create.
    pub created: Vec<ResourceSlice>,
    /// The kinds of all objects that the slices list.
    pub kinds: BTreeSet<KindRef>,
    /// How many objects await pruning.
    pub tombstones: usize,
    /// The objects whose last applied manifest is older than the current slices.
    pub behind: Vec<Behind>,
}

/// Slices `output` for the in-flight synthesis `uuid`. `current` has the slices of the current synthesis that exist.
pub fn slice(
    composition: &Composition,
    uuid: &str,
    output: Vec<Content>,
    current: &[ResourceSlice],
    cipher: &dyn Cipher,
    layout: Layout,
) -> Result<Sliced, Unreadable> {
    let job = identity::job(composition, uuid);
    let contents = stored::read(current, cipher, &job);
    // Going on would drop the tombstones that only a newer release can read.
    if let Some(entry) = contents.first_from_newer_release() {
        return Err(entry.cause.clone());
    }

    let detail = if composition.status.target.parts.is_empty() { Detail::Stub } else { Detail::WholeManifest };
    let compare::Comparison { objects, kinds } = compare::compare(output, &contents.objects, &job, detail)?;
    let tombstones = objects.iter().filter(|object| object.deleted).count();
    let format = format_for(&objects, layout);

    let (active_key, _) = cipher.seal("", &[]);
    let candidates = current.iter().map(|slice| may_be_reused(slice, &contents, &active_key, layout)).collect();
    let reused = reuse::select(current, candidates, &contents.objects, &objects);

    let mut entries = Vec::new();
    for object in objects {
        let is_in_reused_slice =
            object.stored_as.is_some_and(|index| contents.objects[index].slice_indexes().all(|slice| reused[slice]));
        if !is_in_reused_slice {
            entries.append(&mut object.encode(cipher, &job)?);
        }
    }
    let created = build::slices(composition, uuid, entries, format);

    let reused_slices = current.iter().zip(&reused).filter(|(_, is_reused)| **is_reused).map(|(slice, _)| slice);
    let names = reused_slices.chain(&created).filter_map(|slice| slice.metadata.name.clone()).collect();
    Ok(Sliced { names, created, kinds, tombstones, behind: history::behind(&contents.objects) })
}

/// The format of the new slices of a synthesis that has these objects.
fn format_for(objects: &[NextObject], layout: Layout) -> i64 {
    if layout == Layout::Compact && objects.len() > MAX_ENTRIES {
        format::PACKED
    } else if layout == Layout::Compact && objects.len() <= MAX_SMALL {
        format::SMALL
    } else if objects.iter().any(|object| object.awaits_a_value) {
        // A release that knows nothing of awaited values must not apply half a manifest.
        format::WAITING
    } else {
        format::PLAIN
    }
}

/// Whether a slice could be part of the next synthesis, provided that none of its objects has changed.
fn may_be_reused(slice: &ResourceSlice, contents: &Contents, active_key: &str, layout: Layout) -> bool {
    let has_usable_format = match slice.spec.format {
        format::PACKED | format::SMALL => layout == Layout::Compact,
        other => (format::PLAIN..=format::NEWEST).contains(&other),
    };
    let uses_an_old_key = slice.spec.resources.iter().filter_map(codec::sealing_key).any(|key| key != active_key);
    let is_damaged = contents.unreadable.iter().any(|entry| slice.metadata.name.as_ref() == Some(&entry.slice));

    has_usable_format && !uses_an_old_key && !is_damaged && !meta::deleting(&slice.metadata)
}

#[cfg(test)]
mod tests;
