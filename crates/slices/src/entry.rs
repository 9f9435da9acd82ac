//! The objects of a synthesis as the applier sees them, and an index of how they relate to each other.

use std::collections::{HashMap, HashSet};

use rondo_api::messages::ObjectRef;
use rondo_manifest::policy::Rules;
use rondo_objects::identity::{self, defined_by, is_crd, is_kind};

use crate::eno;
use crate::mask::Mask;
use crate::stored::Stored;

/// A stored object with its annotations parsed.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What the slices say about the object.
    pub stored: Stored,
    /// What the manifest's annotations say. Only Eno can have stored a malformed annotation.
    pub rules: Rules,
}

impl From<Stored> for Entry {
    fn from(mut stored: Stored) -> Self {
        eno::mark_finished_tombstone_ready(&mut stored);
        let rules = Rules::parse(&stored.object.kind.kind, &stored.head.get());
        Self { stored, rules }
    }
}

impl Entry {
    /// Whether the entry is an object that should exist, rather than a tombstone, a Patch or a pseudo-kind.
    pub fn wanted(&self) -> bool {
        self.stored.is_desired()
    }

    /// Why the object is held back, if it awaits a value. A tombstone awaits nothing.
    pub fn awaits(&self) -> Option<&str> {
        if self.stored.deleted { None } else { self.rules.awaits.as_deref() }
    }

    /// Whether the entry holds the hooks of a Helm event.
    pub fn is_hooks(&self) -> bool {
        identity::is_hooks(&self.stored.object.kind)
    }

    /// Whether Eno applied the object and Rondo has not written it since.
    pub fn is_left_by_eno(&self) -> bool {
        eno::is_left_by_eno(&self.stored)
    }
}

/// Teaches a mask the secret values that the entries' manifests hold.
pub fn learn_secrets(mask: &mut Mask, entries: &[Entry]) {
    for entry in entries {
        let Ok(content) = &entry.stored.content else { continue };
        mask.extend(content.secrets.iter().cloned());
        if is_kind(&entry.stored.object.kind, "", "Secret") || entry.is_hooks() {
            mask.learn(&serde_json::from_str(&content.text).unwrap_or_default());
        }
    }
}

/// Finds entries by the object that they name, or by the kind that they define.
#[derive(Debug, Default)]
pub struct Index {
    /// The entries of each kind and name, in any namespace.
    by_name: HashMap<(GroupKind, String), Vec<Namesake>>,
    /// The position of the desired CRD of each kind.
    desired_crds: HashMap<GroupKind, usize>,
    /// The kinds of the CRDs that are desired or have yet to be pruned.
    defined_kinds: HashSet<GroupKind>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct GroupKind {
    group: String,
    kind: String,
}

impl GroupKind {
    fn of(object: &ObjectRef) -> Self {
        Self { group: identity::group(&object.kind).into(), kind: object.kind.kind.clone() }
    }
}

/// One of the entries that share a kind and a name.
#[derive(Debug)]
struct Namesake {
    namespace: String,
    position: usize,
}

fn name_key(object: &ObjectRef) -> (GroupKind, String) {
    (GroupKind::of(object), object.name.clone())
}

impl Index {
    /// Indexes the entries. The other methods answer with positions in this list.
    pub fn new(entries: &[Entry]) -> Self {
        let mut index = Self::default();
        for (position, entry) in entries.iter().enumerate() {
            let object = &entry.stored.object;
            let namesake = Namesake { namespace: object.namespace.clone(), position };
            index.by_name.entry(name_key(object)).or_default().push(namesake);

            if is_crd(&object.kind) && !entry.stored.patch {
                let head = entry.stored.head.get();
                let (group, kind) = defined_by(&head);
                let defined = GroupKind { group: group.into(), kind: kind.into() };
                if entry.wanted() {
                    index.desired_crds.insert(defined.clone(), position);
                }
                index.defined_kinds.insert(defined);
            }
        }
        index
    }

    /// The entries that name an object. An object with no namespace is cluster-scoped, and matches in any namespace.
    pub fn naming<'a>(&'a self, object: &'a ObjectRef) -> impl Iterator<Item = usize> + 'a {
        let namesakes = self.by_name.get(&name_key(object)).into_iter().flatten();
        namesakes
            .filter(|namesake| object.namespace.is_empty() || namesake.namespace == object.namespace)
            .map(|namesake| namesake.position)
    }

    /// Whether a CRD among the entries defines an object's kind, even if that CRD is a tombstone.
    pub fn defines(&self, object: &ObjectRef) -> bool {
        self.defined_kinds.contains(&GroupKind::of(object))
    }

    /// The desired CRD that defines an object's kind.
    pub fn definition(&self, object: &ObjectRef) -> Option<usize> {
        self.desired_crds.get(&GroupKind::of(object)).copied()
    }
}
