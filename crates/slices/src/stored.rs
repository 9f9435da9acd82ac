//! Reads the objects of a synthesis back out of its slices.

use std::borrow::Cow;

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{Live, Manifest, Prior, ResourceSlice, ResourceState};
use rondo_manifest::desired;
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::{self, is_patch, subject};
use serde_json::{Value, json};

use crate::codec::{self, Cipher, Content, Unreadable};
use crate::packing;

/// The newest version of the slice format. A slice has the lowest that can hold it.
pub const FORMAT: i64 = packing::FORMAT;

/// An entry's place: the index of its slice, and its index there.
pub type Place = (usize, usize);

/// One object of a synthesis.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The entries that hold it. The first has its state.
    pub places: Vec<Place>,
    /// The object, with the namespace defaulted.
    pub object: ObjectRef,
    /// Whether the manifest is a Patch of that object.
    pub patch: bool,
    /// Whether it is a tombstone.
    pub deleted: bool,
    /// The manifest, if it can be read.
    pub content: Result<Content, Unreadable>,
    /// The manifest's identity and annotations, which can always be read.
    pub head: Head,
    /// See [`Manifest::since`].
    pub since: String,
    /// See [`Manifest::among`].
    pub among: i64,
    /// See [`Manifest::prior`].
    pub prior: Option<Prior>,
    /// Whether Eno wrote the slice.
    pub from_eno: bool,
    /// What became of it.
    pub state: ResourceState,
}

/// A manifest's identity and annotations. As a `Value` they would take more memory than most manifests do.
#[derive(Clone, Debug)]
pub enum Head {
    /// As JSON.
    Text(Box<str>),
    /// That of a CRD, which is asked about every other object.
    Parsed(Value),
}

impl Head {
    /// Its fields.
    pub fn get(&self) -> Cow<'_, Value> {
        match self {
            Self::Text(text) => Cow::Owned(serde_json::from_str(text).unwrap_or_default()),
            Self::Parsed(head) => Cow::Borrowed(head),
        }
    }
}

impl From<Value> for Head {
    fn from(head: Value) -> Self {
        if head.get("spec").is_some() { Self::Parsed(head) } else { Self::Text(head.to_string().into()) }
    }
}

impl Stored {
    /// A manifest of an output that is in no slice yet.
    pub fn unsliced(content: Content, namespace: &str) -> Option<Self> {
        let head = head(&content.text).ok()?;
        Some(Self {
            places: Vec::new(),
            object: subject(&head, namespace),
            patch: is_patch(&head),
            deleted: false,
            content: Ok(content),
            head: head.into(),
            since: String::new(),
            among: 0,
            prior: None,
            from_eno: false,
            state: ResourceState::default(),
        })
    }

    /// Whether deleting this Namespace or CRD would delete `other`, which may turn out to be cluster-scoped.
    pub fn contains(&self, other: &ObjectRef) -> bool {
        if identity::is_namespace(&self.object.kind) {
            return other.namespace == self.object.name && !identity::is_container(&other.kind);
        }
        let kind = (identity::group(&other.kind), other.kind.kind.as_str());
        identity::is_crd(&self.object.kind) && rondo_objects::identity::defined_by(&self.head.get()) == kind
    }

    /// The proof, if there is any, that this Composition has applied the object. `unchanged` is about this manifest.
    pub fn applied(&self) -> Option<Prior> {
        let state = &self.state;
        match &state.live {
            _ if self.patch || state.deleted => None,
            Some(live) if !live.mark.is_empty() => {
                let carried = self.prior.as_ref().is_some_and(|prior| prior.unchanged);
                Some(Prior {
                    live: Some(live.clone()),
                    unchanged: state.reconciled && state.reconciliation_error.is_empty() || carried,
                    ..Prior::default()
                })
            }
            // Eno records no UID, and forgets what an earlier synthesis applied; the field managers decide.
            _ if self.from_eno => {
                let reached = self.deleted || state.reconciled || state.ready.is_some() || state.live.is_some();
                let bare = reached && self.is_bare();
                let confirmed = state.reconciled && !self.deleted;
                Some(Prior { live: None, unchanged: state.reconciled, bare, confirmed })
            }
            Some(_) if state.reconciled && !self.deleted => None,
            _ => self.prior.clone(),
        }
    }

    /// Whether the synthesis with this UUID, or an output that is in no slice yet, is the first to want the object.
    pub fn is_new_in(&self, synthesis: &str) -> bool {
        self.prior.is_none() && (self.places.is_empty() || self.since == since(synthesis))
    }

    /// Forgets what the state says of applying, which says nothing of deleting, but not that the object was applied.
    pub fn begin_deletion(&mut self) {
        self.prior = self.applied();
        let bare = self.prior.as_ref().is_some_and(|prior| prior.bare);
        let state = &mut self.state;
        state.live = state.live.take().or(bare.then(Live::default));
        (state.deleted, state.reconciled, state.follow, state.ready) = (false, false, false, None);
        (state.waiting, state.reconciliation_error) = Default::default();
    }

    /// Whether the manifest sets nothing but the object's identity, so that applying it makes no field manager.
    fn is_bare(&self) -> bool {
        fn is_hollow(value: &Value) -> bool {
            match value {
                Value::Object(fields) => fields.values().all(is_hollow),
                other => other.is_null() || other.as_array().is_some_and(Vec::is_empty),
            }
        }
        let manifest = self.content.as_ref().ok().and_then(|content| serde_json::from_str(&content.text).ok());
        manifest.is_some_and(|manifest| {
            let mut body = desired::clean(manifest, &self.object);
            let identity = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
            json_patch::merge(&mut body, &identity);
            is_hollow(&body)
        })
    }
}

/// What [`Manifest::since`] holds for an object that this synthesis is the first to want.
pub fn since(synthesis: &str) -> String {
    identity::digest(&[synthesis], 8)
}

/// What could be read of a synthesis.
#[derive(Debug, Default)]
pub struct Contents {
    /// The objects.
    pub objects: Vec<Stored>,
    /// Entries that name no object, with the name of their slice.
    pub unreadable: Vec<(String, Unreadable)>,
}

/// Reads the slices of a synthesis of the Composition that `job` names, in the order in which it lists them.
pub fn read(slices: &[ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Contents {
    let entries = slices.iter().map(|slice| Vec::from_iter(slice.spec.resources.iter().map(Cow::Borrowed)));
    read_entries(slices, entries, cipher, job)
}

/// The same, but the entries are taken out of the slices, so that no manifest is in memory twice.
pub fn take(slices: &mut [ResourceSlice], cipher: &dyn Cipher, job: &Job) -> Contents {
    let entries = Vec::from_iter(slices.iter_mut().map(|slice| std::mem::take(&mut slice.spec.resources)));
    read_entries(slices, entries.into_iter().map(|one| one.into_iter().map(Cow::Owned)), cipher, job)
}

/// `entries` has those of each slice.
fn read_entries<'a>(
    slices: &[ResourceSlice],
    entries: impl Iterator<Item = impl IntoIterator<Item = Cow<'a, Manifest>>>,
    cipher: &dyn Cipher,
    job: &Job,
) -> Contents {
    let mut contents = Contents::default();
    // Tombstones have their own, since they come on top of an output of any size.
    let mut allowances = [codec::MAX_UNPACKED; 2];
    let mut entries = (entries.enumerate())
        .flat_map(|(s, entries)| entries.into_iter().enumerate().map(move |(i, entry)| ((s, i), entry)))
        .peekable();
    while let Some((place, first)) = entries.next() {
        let mut parts = vec![(place, first)];
        while let Some(next) = entries.next_if(|(_, next)| parts.last().is_some_and(|(_, last)| continues(last, next)))
        {
            parts.push(next);
        }
        let slice = &slices[place.0];
        let content = match &mut parts[0].1 {
            Cow::Owned(Manifest { manifest, encoded: None, .. }) => {
                Ok(Content { text: std::mem::take(manifest), ..Default::default() })
            }
            first => {
                let written_by = Job { synthesis: slice.spec.synthesis_uuid.clone(), ..job.clone() };
                let allowance = &mut allowances[usize::from(first.deleted)];
                codec::decode(&Vec::from_iter(parts.iter().map(|(_, part)| &**part)), cipher, &written_by, allowance)
            }
        };
        let first = &*parts[0].1;
        let head = match &content {
            _ if slice.spec.format > FORMAT => Err(Unreadable::Newer(slice.spec.format)),
            Err(newer @ Unreadable::Newer(_)) => Err(newer.clone()),
            Ok(content) => head(&content.text),
            Err(_) => head(codec::readable(first)).map(codec::stand_in),
        };
        let state = slice.status.resources.get(place.1).cloned().unwrap_or_default();
        match head {
            Ok(head) => contents.objects.push(Stored {
                places: parts.iter().map(|(place, _)| *place).collect(),
                object: subject(&head, &job.namespace),
                patch: is_patch(&head),
                deleted: first.deleted,
                content,
                head: head.into(),
                since: first.since.clone(),
                among: first.among,
                prior: first.prior.clone(),
                from_eno: slice.spec.format == 0,
                state: ResourceState { hooks: state.hooks.or(first.hooks.clone()), ..state },
            }),
            Err(cause) => contents.unreadable.push((slice.metadata.name.clone().unwrap_or_default(), cause)),
        }
    }
    contents
}

fn continues(last: &Manifest, next: &Manifest) -> bool {
    matches!((&last.encoded, &next.encoded), (Some(a), Some(b)) if a.more > 0 && b.more == a.more - 1 && a.header == b.header)
}

/// A manifest's identity and those annotations that Rondo reads, without building the rest.
pub fn head(text: &str) -> Result<Value, Unreadable> {
    use std::collections::BTreeMap;

    use rondo_api::keys::{ENO_PREFIX, RONDO_PREFIX};
    use serde_json::value::RawValue;

    let damaged = |_| Unreadable::Damaged("it is not a JSON object".into());
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(damaged)?;
    let definition = fields.get("kind").is_some_and(|kind| kind.get() == "\"CustomResourceDefinition\"");
    let mut head = serde_json::Map::new();
    for (name, raw) in fields {
        if matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "patch" | "guarded")
            || definition && name == "spec"
        {
            head.insert(name, serde_json::from_str(raw.get()).map_err(damaged)?);
        }
    }
    let mut head = Value::from(head);
    if let Some(spec) = head.get_mut("spec").and_then(Value::as_object_mut) {
        spec.remove("versions");
    }
    if let Some(meta) = head.get_mut("metadata").and_then(Value::as_object_mut) {
        meta.retain(|name, _| matches!(name.as_str(), "name" | "namespace" | "annotations"));
        if let Some(annotations) = meta.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations
                .retain(|key, _| key.starts_with(ENO_PREFIX) || key.starts_with(RONDO_PREFIX) || key == HELM_HOOK);
        }
    }
    let object = subject(&head, "");
    if object.name.is_empty() || object.kind.kind.is_empty() || object.kind.api_version.is_empty() {
        return Err(Unreadable::Damaged("it names no object".into()));
    }
    Ok(head)
}
