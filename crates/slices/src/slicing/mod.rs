//! Turns an output and the current slices into the next slices.

use std::collections::{BTreeSet, HashMap, HashSet};

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{Composition, HookProgress, KindRef, Manifest, ObjectMeta, Prior, ResourceSlice, SliceSpec, keys};
use rondo_manifest::policy::Modes;
use rondo_manifest::stub::stub;
use rondo_objects::identity::{self, Identity, digest, is_patch, subject, suffixed};
use rondo_objects::meta;
use serde_json::{Value, json};

use crate::codec::{self, Cipher, Content, Unreadable};
use crate::stored::{self, FORMAT, Head, Stored};
use crate::{awaited, history, packing};

/// With at most this much in its spec and [`MAX_ENTRIES`] states, a slice stays well under the server's 1.5 MiB.
const MAX_BYTES: usize = 512 * 1024;
const MAX_ENTRIES: usize = 400;
/// What an entry takes beside its text: field names, `since` and `prior`.
const ENTRY_OVERHEAD: usize = 400;

/// The format that a slice needs for hooks, and while an object is awaited.
const WAITING_FORMAT: i64 = 2;

/// How an output of more than one full slice is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Compressed; see [`packing`].
    Packed,
    /// As any other, which Eno needs.
    Plain,
}

/// The slices of the next synthesis.
#[derive(Debug, Default)]
pub struct Sliced {
    /// The names of all of them, in order: those that are kept, then the new ones.
    pub names: Vec<String>,
    /// The ones to create.
    pub created: Vec<ResourceSlice>,
    /// The kinds of the objects that they hold.
    pub kinds: BTreeSet<KindRef>,
    /// How many objects await deletion.
    pub tombstones: usize,
    /// The objects whose last applied manifest is older than the current slices, each with its mark.
    pub behind: Vec<(ObjectRef, String)>,
}

/// An object of the next synthesis.
struct Next {
    content: Content,
    deleted: bool,
    since: String,
    among: i64,
    prior: Option<Prior>,
    hooks: Option<Box<HookProgress>>,
    /// Whether it awaits a value.
    held: bool,
    /// The index of the stored object that says the very same.
    stored_as: Option<usize>,
}

/// Slices `output` for the in-flight synthesis `uuid`. `current` holds those slices of the current one that exist.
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
    if let Some((_, newer)) = contents.unreadable.iter().find(|(_, cause)| matches!(cause, Unreadable::Newer(_))) {
        return Err(newer.clone());
    }
    let mut sliced = Sliced { behind: history::behind(&contents.objects), ..Sliced::default() };
    let next =
        compare(output, &contents.objects, &job, &mut sliced.kinds, !composition.status.target.parts.is_empty())?;
    sliced.tombstones = next.iter().filter(|next| next.deleted).count();

    let active_key = cipher.seal("", &[]).0;
    let fit = |slice: &ResourceSlice| {
        let mut keys =
            slice.spec.resources.iter().filter_map(|entry| entry.encoded.as_ref()).map(|encoded| &encoded.key_id);
        (1..=FORMAT).contains(&slice.spec.format)
            && (layout == Layout::Packed || slice.spec.format != packing::FORMAT)
            && !meta::deleting(&slice.metadata)
            && keys.all(|key| key.is_empty() || *key == active_key)
            && !contents.unreadable.iter().any(|(name, _)| slice.metadata.name.as_ref() == Some(name))
    };
    let keep = keepable(current, current.iter().map(fit).collect(), &contents.objects, &next);
    let is_kept = |next: &Next| next.stored_as.is_some_and(|index| keep[contents.objects[index].places[0].0]);

    let format = match layout {
        Layout::Packed if next.len() > MAX_ENTRIES => packing::FORMAT,
        // A release that knows nothing of awaiting must not apply half a manifest.
        _ if next.iter().any(|next| next.held) => WAITING_FORMAT,
        _ => 1,
    };
    let mut entries = Vec::new();
    for next in next.into_iter().filter(|next| !is_kept(next)) {
        let mut parts = codec::encode(&next.content, cipher, &job)?;
        parts.iter_mut().for_each(|part| part.deleted = next.deleted);
        if let Some(first) = parts.first_mut() {
            (first.since, first.among, first.prior, first.hooks) = (next.since, next.among, next.prior, next.hooks);
        }
        entries.append(&mut parts);
    }
    sliced.created = fill(entries).into_iter().map(|resources| build(composition, uuid, resources, format)).collect();
    let kept = current.iter().zip(&keep).filter(|(_, keep)| **keep).map(|(slice, _)| slice);
    sliced.names = kept.chain(&sliced.created).filter_map(|slice| slice.metadata.name.clone()).collect();
    Ok(sliced)
}

/// The output followed by its tombstones. Finished ones are dropped, since Eno would delete by them all over again.
fn compare(
    output: Vec<Content>,
    stored: &[Stored],
    job: &Job,
    kinds: &mut BTreeSet<KindRef>,
    divided: bool,
) -> Result<Vec<Next>, Unreadable> {
    let by_identity: HashMap<(Identity, bool), usize> =
        stored.iter().enumerate().map(|(index, old)| ((Identity::from(&old.object), old.patch), index)).collect();
    let mut spoken_for = HashSet::new();
    let mut next = Vec::with_capacity(output.len());
    let output: Result<Vec<_>, Unreadable> =
        output.into_iter().map(|one| Ok((stored::head(&one.text)?.into(), one))).collect();
    for (head, content) in with_carried(output?, stored, &job.namespace) {
        let head = head.get();
        let (object, patch) = (subject(&head, &job.namespace), is_patch(&head));
        let identity = Identity::from(&object);
        let old = by_identity.get(&(identity.clone(), patch)).map(|index| (*index, &stored[*index]));
        let wanted_before = old.filter(|(_, old)| !old.deleted);
        let same_text = wanted_before.is_some_and(|(_, old)| same_manifest(old, &content));
        next.push(Next {
            since: match wanted_before {
                Some((_, old)) if !old.since.is_empty() => old.since.clone(),
                _ => stored::since(&job.synthesis),
            },
            prior: old
                .and_then(|(_, old)| old.applied())
                .map(|prior| Prior { unchanged: prior.unchanged && same_text, ..prior }),
            stored_as: wanted_before.filter(|(_, old)| old.content.as_ref() == Ok(&content)).map(|(index, _)| index),
            hooks: identity::is_hooks(&object.kind)
                .then(|| old.and_then(|(_, old)| old.state.hooks.clone()).unwrap_or_default()),
            held: awaited::is_held(&head),
            deleted: false,
            among: 0,
            content,
        });
        if !patch && !identity::is_pseudo(&object.kind) {
            kinds.insert(object.kind);
        }
        spoken_for.insert(identity);
    }
    let is_pending = |old: &&Stored| !(old.deleted && old.state.deleted);
    let containers: Vec<_> =
        stored.iter().filter(|old| identity::is_container(&old.object.kind)).filter(is_pending).collect();
    let among =
        stored.iter().filter(|old| !old.deleted && !old.patch && !identity::is_pseudo(&old.object.kind)).count() as i64;
    // Manifests before Patches, since both may name one object.
    for (index, old) in
        [false, true].into_iter().flat_map(|patch| stored.iter().enumerate().filter(move |(_, old)| old.patch == patch))
    {
        // An object that became a Patch has our marks until that Patch has run, and would be taken for a stray.
        let unreleased = old.patch && !old.from_eno && old.state.patched.is_empty();
        if old.patch && !unreleased
            || identity::is_pseudo(&old.object.kind)
            || !spoken_for.insert(Identity::from(&old.object))
        {
            continue;
        }
        // Nothing else remembers that an object was kept, and what holds it must not be deleted.
        let stays = old.state.live.as_ref().is_some_and(|live| !live.gone);
        let sheltered =
            !is_pending(&old) && stays && containers.iter().any(|container| container.contains(&old.object));
        if is_pending(&old) || sheltered {
            kinds.insert(old.object.kind.clone());
            let tombstone = tombstone(index, old, unreleased || sheltered, divided);
            next.push(if old.deleted { tombstone } else { Next { among, ..tombstone } });
        }
    }
    Ok(next)
}

/// An object whose name is awaited may be any of those that the output has dropped, so they all stay wanted.
fn with_carried(mut output: Vec<(Head, Content)>, stored: &[Stored], namespace: &str) -> Vec<(Head, Content)> {
    let objects = || output.iter().map(|(head, _)| subject(&head.get(), namespace));
    if objects().any(|object| identity::is_unnamed(&object.kind)) {
        let named: HashSet<Identity> = objects().map(|object| (&object).into()).collect();
        let is_dropped = |old: &&Stored| {
            !old.deleted
                && !old.patch
                && !identity::is_pseudo(&old.object.kind)
                && !named.contains(&(&old.object).into())
        };
        let carried = stored.iter().filter(is_dropped).filter_map(|old| awaited::carried(old.content.as_ref().ok()?));
        output.extend(carried.filter_map(|content| Some((stored::head(&content.text).ok()?.into(), content))));
    }
    output
}

/// The tombstone of a stored object. A `protected` one only ever releases it. In a Composition that is `divided`
/// into parts it keeps the whole manifest, for the filters to read.
fn tombstone(index: usize, old: &Stored, protected: bool, divided: bool) -> Next {
    let guarded = !protected && codec::guards_deletion(&old.head.get());
    let source = old.content.as_ref().ok().filter(|_| guarded || divided);
    let ObjectRef { kind, namespace, name } = &old.object;
    let mut stub = match protected {
        true => json!({
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {"name": name, "namespace": namespace, "annotations": {keys::PRUNE: "false"}},
        }),
        false => stub(&old.head.get(), guarded),
    };
    // The only protection that Eno understands, should it ever read this slice.
    if !guarded && Modes::for_removal(&stub, &Value::Null).is_ok_and(|modes| !modes.prune || modes.hands_off()) {
        json_patch::merge(&mut stub, &json!({"metadata": {"annotations": {keys::DISABLE_RECONCILIATION: "true"}}}));
    }
    if let Some(mut whole) = source.filter(|_| divided).and_then(|source| serde_json::from_str(&source.text).ok()) {
        json_patch::merge(&mut whole, &json!({"patch": null, "metadata": {"annotations": {keys::OVERRIDES: null}}}));
        json_patch::merge(&mut whole, &stub);
        stub = whole;
    }
    Next {
        content: Content {
            text: stub.to_string(),
            sealed: source.is_some_and(|source| source.sealed),
            secrets: source.map(|source| source.secrets.clone()).unwrap_or_default(),
        },
        deleted: true,
        held: false,
        hooks: None,
        since: String::new(),
        among: old.among,
        prior: old.applied().map(|prior| Prior { unchanged: false, ..prior }),
        stored_as: (old.deleted && old.content.is_ok()).then_some(index),
    }
}

/// Eno's JSON escapes differently, so its manifests are compared as values.
fn same_manifest(old: &Stored, new: &Content) -> bool {
    let value = |text: &str| serde_json::from_str::<Value>(text).ok();
    old.content.as_ref().is_ok_and(|was| was.text == new.text || old.from_eno && value(&was.text) == value(&new.text))
}

/// Which of the `fit` slices hold nothing that has changed.
fn keepable(current: &[ResourceSlice], fit: Vec<bool>, stored: &[Stored], next: &[Next]) -> Vec<bool> {
    let mut keep = fit;
    let unchanged: HashSet<usize> = next.iter().filter_map(|next| next.stored_as).collect();
    for (index, old) in stored.iter().enumerate() {
        old.places.iter().for_each(|(slice, _)| keep[*slice] &= unchanged.contains(&index));
    }
    // Small slices are merged whenever something is written anyway, or they would pile up.
    if keep.contains(&false) || next.iter().any(|next| next.stored_as.is_none()) {
        for (keep, slice) in keep.iter_mut().zip(current) {
            let entries = &slice.spec.resources;
            *keep &= entries.len() > MAX_ENTRIES / 4 || entries.iter().map(size).sum::<usize>() > MAX_BYTES / 4;
        }
    }
    // An object that spans slices stays or moves whole.
    let spanning: Vec<_> = stored.iter().filter(|old| old.places.len() > 1).map(|old| &old.places).collect();
    while let Some(places) =
        spanning.iter().find(|places| places.iter().any(|(slice, _)| keep[*slice] != keep[places[0].0]))
    {
        places.iter().for_each(|(slice, _)| keep[*slice] = false);
    }
    keep
}

fn size(entry: &Manifest) -> usize {
    ENTRY_OVERHEAD
        + codec::escaped_size(codec::readable(entry))
        + entry.encoded.as_ref().map_or(0, |encoded| encoded.data.len())
}

fn fill(entries: Vec<Manifest>) -> Vec<Vec<Manifest>> {
    let mut slices: Vec<Vec<Manifest>> = Vec::new();
    let mut used = 0;
    for entry in entries {
        let size = size(&entry);
        match slices.last_mut() {
            Some(open) if open.len() < MAX_ENTRIES && used + size <= MAX_BYTES => {
                used += size;
                open.push(entry);
            }
            _ => {
                used = size;
                slices.push(vec![entry]);
            }
        }
    }
    slices
}

fn build(composition: &Composition, uuid: &str, resources: Vec<Manifest>, format: i64) -> ResourceSlice {
    let owner = &composition.metadata;
    let has_hooks = resources.iter().any(|entry| entry.hooks.is_some());
    let format = if has_hooks { format.max(WAITING_FORMAT) } else { format };
    let content = serde_json::to_string(&resources).unwrap_or_default();
    ResourceSlice {
        metadata: ObjectMeta {
            name: Some(suffixed(owner.name.as_deref().unwrap_or_default(), &digest(&[uuid, &content], 16), 253)),
            namespace: owner.namespace.clone(),
            finalizers: Some(vec![keys::FINALIZER.into()]),
            owner_references: Some(vec![meta::controlled_by("Composition", owner)]),
            ..Default::default()
        },
        spec: SliceSpec { format, synthesis_uuid: uuid.into(), resources },
        ..Default::default()
    }
}

#[cfg(test)]
mod tests;
