//! Compares an output with the stored objects, to list the objects of the next synthesis.

use std::collections::{BTreeSet, HashMap, HashSet};

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{KindRef, Prior};
use rondo_objects::identity::{self, Identity, is_patch, subject};
use serde_json::Value;

use super::next::NextObject;
use super::tombstone::{Detail, Removal, tombstone};
use crate::awaited;
use crate::codec::{Content, Unreadable};
use crate::stored::{self, Head, Stored};

/// What the next synthesis lists.
pub(super) struct Comparison {
    /// The output, followed by the tombstones.
    pub objects: Vec<NextObject>,
    /// The kinds of the real objects among them.
    pub kinds: BTreeSet<KindRef>,
}

/// One manifest of the output.
struct OutputManifest {
    head: Head,
    content: Content,
}

impl OutputManifest {
    fn new(content: Content) -> Result<Self, Unreadable> {
        Ok(Self { head: stored::head(&content.text)?.into(), content })
    }
}

/// Lists the output, and a tombstone for each `stored` object that has left it.
pub(super) fn compare(
    output: Vec<Content>,
    stored: &[Stored],
    job: &Job,
    detail: Detail,
) -> Result<Comparison, Unreadable> {
    let mut output = output.into_iter().map(OutputManifest::new).collect::<Result<Vec<_>, _>>()?;
    output.extend(carried_over(&output, stored, &job.namespace));

    // An object can have both a manifest and a Patch, so the key says which of the two is meant.
    let stored_indexes: HashMap<(Identity, bool), usize> =
        stored.iter().enumerate().map(|(index, old)| ((Identity::from(&old.object), old.patch), index)).collect();

    let mut next = Comparison { objects: Vec::with_capacity(output.len()), kinds: BTreeSet::new() };
    let mut listed = HashSet::new();
    for OutputManifest { head, content } in output {
        let head = head.get();
        let object = subject(&head, &job.namespace);
        let identity = Identity::from(&object);
        let patch = is_patch(&head);

        let old = stored_indexes.get(&(identity.clone(), patch)).map(|index| (*index, &stored[*index]));
        next.objects.push(output_object(&object, &head, content, old, job));
        if !patch && !identity::is_pseudo(&object.kind) {
            next.kinds.insert(object.kind);
        }
        listed.insert(identity);
    }
    add_tombstones(&mut next, listed, stored, detail);
    Ok(next)
}

/// The manifests that have left the output but stay desired for now.
///
/// While the name of some object is awaited, that object may turn out to be any of those that seem to be dropped.
fn carried_over(output: &[OutputManifest], stored: &[Stored], namespace: &str) -> Vec<OutputManifest> {
    let objects = || output.iter().map(|manifest| subject(&manifest.head.get(), namespace));
    if !objects().any(|object| identity::is_unnamed(&object.kind)) {
        return Vec::new();
    }

    let named: HashSet<Identity> = objects().map(|object| Identity::from(&object)).collect();
    let dropped = stored.iter().filter(|old| old.is_desired() && !named.contains(&Identity::from(&old.object)));
    dropped
        .filter_map(|old| awaited::carried(old.content.as_ref().ok()?))
        .filter_map(|content| OutputManifest::new(content).ok())
        .collect()
}

/// A manifest of the output, with what it inherits from `old`, the stored entry of the same object and its index.
fn output_object(
    object: &ObjectRef,
    head: &Value,
    content: Content,
    old: Option<(usize, &Stored)>,
    job: &Job,
) -> NextObject {
    let mut since = String::new();
    let mut is_same_manifest = false;
    let mut stored_as = None;
    if let Some((index, old)) = old
        && !old.deleted
    {
        since = old.since.clone();
        is_same_manifest = same_manifest(old, &content);
        if old.content.as_ref() == Ok(&content) {
            stored_as = Some(index);
        }
    }
    if since.is_empty() {
        since = stored::since(&job.synthesis);
    }

    let old = old.map(|(_, old)| old);
    let prior =
        old.and_then(Stored::applied).map(|prior| Prior { unchanged: prior.unchanged && is_same_manifest, ..prior });
    let hooks =
        identity::is_hooks(&object.kind).then(|| old.and_then(|old| old.state.hooks.clone()).unwrap_or_default());

    let awaits_a_value = awaited::is_held(head);
    NextObject { content, deleted: false, since, among: 0, prior, hooks, awaits_a_value, stored_as }
}

fn same_manifest(old: &Stored, new: &Content) -> bool {
    let Ok(old_content) = &old.content else { return false };
    if old_content.text == new.text {
        return true;
    }
    // Eno's JSON escapes differently, so its manifests are compared as values.
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    old.from_eno && parse(&old_content.text) == parse(&new.text)
}

/// Adds a tombstone for each stored object that is not `listed` yet and still needs one.
fn add_tombstones(next: &mut Comparison, mut listed: HashSet<Identity>, stored: &[Stored], detail: Detail) {
    let containers: Vec<&Stored> =
        stored.iter().filter(|old| identity::is_container(&old.object.kind) && !old.is_finished_tombstone()).collect();
    let desired_before = stored.iter().filter(|old| old.is_desired()).count() as i64;

    // A manifest and a Patch may name one object, and then the manifest makes the tombstone.
    let manifests = stored.iter().enumerate().filter(|(_, old)| !old.patch);
    let patches = stored.iter().enumerate().filter(|(_, old)| is_unreleased_patch(old));
    for (index, old) in manifests.chain(patches) {
        if identity::is_pseudo(&old.object.kind) {
            continue;
        }
        let is_first_mention = listed.insert(Identity::from(&old.object));
        if is_first_mention && let Some(removal) = removal_of(old, &containers) {
            let among = if old.deleted { old.among } else { desired_before };
            next.kinds.insert(old.object.kind.clone());
            next.objects.push(tombstone(index, old, among, removal, detail));
        }
    }
}

/// Whether an entry is a Patch that has not run yet.
///
/// An object that has become a Patch bears Rondo's marks until that Patch has run. Without a tombstone that releases
/// it, the object would be taken for an orphaned one and deleted.
fn is_unreleased_patch(old: &Stored) -> bool {
    old.patch && !old.from_eno && old.state.patched.is_empty()
}

/// What the tombstone of an object that has left the output is to do, or `None` if the object needs none any more.
fn removal_of(old: &Stored, containers: &[&Stored]) -> Option<Removal> {
    if !old.is_finished_tombstone() {
        return Some(if old.patch { Removal::ReleaseOnly } else { Removal::AsAnnotated });
    }
    // Nothing else remembers that an object was kept, and the Namespace or CRD that holds it must not be deleted.
    if old.was_last_seen_alive() && containers.iter().any(|container| container.contains(&old.object)) {
        return Some(Removal::ReleaseOnly);
    }
    // A finished tombstone is dropped, since Eno would delete its object all over again.
    None
}
