//! Reads the entries of slices, and joins the parts of large manifests again.

use std::borrow::Cow;

use rondo_api::messages::Job;
use rondo_api::{Manifest, ResourceSlice, ResourceState};
use rondo_objects::identity::{is_patch, subject};
use serde_json::Value;

use super::head::head;
use super::{Place, Stored};
use crate::codec::{self, Cipher, Content, Unreadable};
use crate::format;

/// An estimate of how many bytes the slices' manifests have once they are decoded.
pub fn decoded_size(slices: &[ResourceSlice]) -> usize {
    let entries = slices.iter().flat_map(|slice| &slice.spec.resources);
    entries.map(|one| one.manifest.len() + one.encoded.as_ref().map_or(0, |it| codec::EXPANSION * it.data.len())).sum()
}

/// What could be read of a synthesis.
#[derive(Debug, Default)]
pub struct Contents {
    /// The objects, including those of which only the head can be read.
    pub objects: Vec<Stored>,
    /// The entries of which not even the head can be read.
    pub unreadable: Vec<UnreadableEntry>,
}

impl Contents {
    /// The first entry that only a newer release can read.
    pub(crate) fn first_from_newer_release(&self) -> Option<&UnreadableEntry> {
        self.unreadable.iter().find(|entry| matches!(entry.cause, Unreadable::Newer(_)))
    }
}

/// An entry that does not tell which object it is about.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("cannot read slice {slice}: {cause}")]
pub struct UnreadableEntry {
    /// The name of the entry's slice.
    pub slice: String,
    /// What is wrong with the entry.
    pub cause: Unreadable,
}

/// Reads the slices of a synthesis of the Composition that `job` names. They must be in the order that it lists.
pub fn read(slices: &[ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Contents {
    let entries = slices.iter().map(|slice| slice.spec.resources.iter().map(Cow::Borrowed));
    Reader::new(slices, cipher, job).read_all(entries)
}

/// Like [`read`], but takes the entries out of the slices, so that no manifest is in memory twice.
pub fn take(slices: &mut [ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Contents {
    let taken: Vec<Vec<Manifest>> = slices.iter_mut().map(|slice| std::mem::take(&mut slice.spec.resources)).collect();
    let entries = taken.into_iter().map(|entries| entries.into_iter().map(Cow::Owned));
    Reader::new(slices, cipher, job).read_all(entries)
}

/// One entry of a slice.
struct Part<'a> {
    place: Place,
    entry: Cow<'a, Manifest>,
}

impl Part<'_> {
    /// Whether this is the part of a large manifest that comes after `last`.
    fn continues(&self, last: &Self) -> bool {
        let (Some(last), Some(this)) = (&last.entry.encoded, &self.entry.encoded) else { return false };
        last.more > 0 && this.more == last.more - 1 && this.header == last.header
    }
}

struct Reader<'a> {
    slices: &'a [ResourceSlice],
    cipher: &'a dyn Cipher,
    job: &'a Job,
    /// How many more bytes the output's manifests may unpack to.
    output_allowance: usize,
    /// Tombstones have an allowance of their own, since they come on top of an output of any size.
    tombstone_allowance: usize,
}

impl<'a> Reader<'a> {
    fn new(slices: &'a [ResourceSlice], cipher: &'a dyn Cipher, job: &'a Job) -> Self {
        Self { slices, cipher, job, output_allowance: codec::MAX_UNPACKED, tombstone_allowance: codec::MAX_UNPACKED }
    }

    /// `entries` yields the entries of each slice in turn.
    fn read_all<'e>(mut self, entries: impl Iterator<Item = impl Iterator<Item = Cow<'e, Manifest>>>) -> Contents {
        let mut remaining = entries
            .enumerate()
            .flat_map(|(slice, entries)| {
                entries.enumerate().map(move |(index, entry)| Part { place: (slice, index), entry })
            })
            .peekable();

        let mut contents = Contents::default();
        while let Some(first) = remaining.next() {
            let mut rest = Vec::new();
            while let Some(next) = remaining.next_if(|next| next.continues(rest.last().unwrap_or(&first))) {
                rest.push(next);
            }
            match self.read_object(first, &rest) {
                Ok(stored) => contents.objects.push(stored),
                Err(entry) => contents.unreadable.push(entry),
            }
        }
        contents
    }

    fn read_object(&mut self, mut first: Part, rest: &[Part]) -> Result<Stored, UnreadableEntry> {
        let (slice_index, entry_index) = first.place;
        let slice = &self.slices[slice_index];

        let content = self.read_content(slice, &mut first.entry, rest);
        let entry = &*first.entry;
        let head = read_head(slice, entry, &content)
            .map_err(|cause| UnreadableEntry { slice: slice.metadata.name.clone().unwrap_or_default(), cause })?;

        let state = slice.status.resources.get(entry_index).cloned().unwrap_or_default();
        Ok(Stored {
            places: std::iter::once(first.place).chain(rest.iter().map(|part| part.place)).collect(),
            object: subject(&head, &self.job.namespace),
            patch: is_patch(&head),
            deleted: entry.deleted,
            content,
            head: head.into(),
            since: entry.since.clone(),
            among: entry.among,
            prior: entry.prior.clone(),
            from_eno: slice.spec.format == format::ENO,
            // Until this synthesis records progress with the hooks, that of the earlier synthesis counts.
            state: ResourceState { hooks: state.hooks.or_else(|| entry.hooks.clone()), ..state },
        })
    }

    fn read_content(
        &mut self,
        slice: &ResourceSlice,
        first: &mut Cow<Manifest>,
        rest: &[Part],
    ) -> Result<Content, Unreadable> {
        if let Cow::Owned(Manifest { manifest, encoded: None, .. }) = first {
            return Ok(Content { text: std::mem::take(manifest), ..Default::default() });
        }

        // A reused slice is sealed for the synthesis that wrote it, and not for the current one.
        let written_by = Job { synthesis: slice.spec.synthesis_uuid.clone(), ..self.job.clone() };
        let allowance = if first.deleted { &mut self.tombstone_allowance } else { &mut self.output_allowance };
        let parts: Vec<&Manifest> = std::iter::once(&**first).chain(rest.iter().map(|part| &*part.entry)).collect();
        codec::decode(&parts, self.cipher, &written_by, allowance)
    }
}

/// The head of a manifest. If its content cannot be read, the header that is stored in the open stands in.
fn read_head(
    slice: &ResourceSlice,
    entry: &Manifest,
    content: &Result<Content, Unreadable>,
) -> Result<Value, Unreadable> {
    if slice.spec.format > format::NEWEST {
        return Err(Unreadable::Newer(slice.spec.format));
    }
    match content {
        Ok(content) => head(&content.text),
        Err(newer @ Unreadable::Newer(_)) => Err(newer.clone()),
        Err(_) => head(codec::readable(entry)).map(codec::stand_in),
    }
}
