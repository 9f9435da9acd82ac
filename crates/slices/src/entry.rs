//! The objects of a synthesis as the applier sees them, and how they bear on each other.

use std::collections::{HashMap, HashSet};

use rondo_api::Time;
use rondo_api::messages::ObjectRef;
use rondo_manifest::policy::Rules;
use rondo_objects::identity::{self, defined_by, is_crd, is_kind};

use crate::mask::Mask;
use crate::stored::Stored;

/// A stored object with its annotations parsed.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What the slices say.
    pub stored: Stored,
    /// What its annotations say. Only Eno can have stored a malformed one.
    pub rules: Rules,
}

impl From<Stored> for Entry {
    fn from(mut stored: Stored) -> Self {
        // Eno runs a tombstone's readiness checks on an object that is gone, so it never becomes ready.
        if stored.from_eno && stored.deleted && stored.state.deleted {
            stored.state.ready.get_or_insert(Time(jiff::Timestamp::UNIX_EPOCH));
        }
        Self { rules: Rules::parse(&stored.object.kind.kind, &stored.head.get()), stored }
    }
}

impl Entry {
    /// Whether it is an object that should exist, rather than a tombstone, a Patch or a pseudo-kind.
    pub fn wanted(&self) -> bool {
        !self.stored.deleted && !self.stored.patch && !identity::is_pseudo(&self.stored.object.kind)
    }

    /// Why it is held back, if it awaits a value.
    pub fn awaits(&self) -> Option<&str> {
        self.rules.awaits.as_deref().filter(|_| !self.stored.deleted)
    }

    /// Whether it holds the hooks of an event.
    pub fn is_hooks(&self) -> bool {
        identity::is_hooks(&self.stored.object.kind)
    }

    /// Whether Eno applied it and Rondo has not written it since.
    pub fn left_by_eno(&self) -> bool {
        let state = &self.stored.state;
        self.stored.from_eno
            && state.reconciled
            // For a Patch, Eno records that of its target.
            && (!state.deleted || self.stored.patch)
            && state.reconciliation_error.is_empty()
            && state.live.as_ref().is_none_or(|live| live.mark.is_empty())
    }
}

/// Learns the secret values that manifests hold.
pub fn learn_secrets(mask: &mut Mask, entries: &[Entry]) {
    for (stored, content) in
        entries.iter().filter_map(|entry| Some((&entry.stored, entry.stored.content.as_ref().ok()?)))
    {
        mask.extend(content.secrets.iter().cloned());
        if is_kind(&stored.object.kind, "", "Secret") || identity::is_hooks(&stored.object.kind) {
            mask.learn(&serde_json::from_str(&content.text).unwrap_or_default());
        }
    }
}

/// Finds entries by what they name.
#[derive(Debug, Default)]
pub struct Index {
    by_name: HashMap<(String, String, String), Vec<(String, usize)>>,
    definitions: HashMap<(String, String), usize>,
    /// The kinds of the CRDs that are wanted or have yet to be pruned.
    own_kinds: HashSet<(String, String)>,
}

fn name_key(object: &ObjectRef) -> (String, String, String) {
    (identity::group(&object.kind).into(), object.kind.kind.clone(), object.name.clone())
}

impl Index {
    /// Indexes the entries.
    pub fn new(entries: &[Entry]) -> Self {
        let mut index = Self::default();
        for (position, entry) in entries.iter().enumerate() {
            let object = &entry.stored.object;
            index.by_name.entry(name_key(object)).or_default().push((object.namespace.clone(), position));
            if is_crd(&object.kind) && !entry.stored.patch {
                let head = entry.stored.head.get();
                let (group, kind) = defined_by(&head);
                index.own_kinds.insert((group.into(), kind.into()));
                index.definitions.extend(entry.wanted().then(|| ((group.into(), kind.into()), position)));
            }
        }
        index
    }

    /// The entries that name an object. One with no namespace is cluster-scoped, however an entry spells it.
    pub fn naming<'a>(&'a self, object: &'a ObjectRef) -> impl Iterator<Item = usize> + 'a {
        let candidates = self.by_name.get(&name_key(object)).into_iter().flatten();
        candidates
            .filter(|(namespace, _)| object.namespace.is_empty() || *namespace == object.namespace)
            .map(|(_, index)| *index)
    }

    /// Whether a CRD among the entries defines an object's kind, if only as a tombstone.
    pub fn defines(&self, object: &ObjectRef) -> bool {
        self.own_kinds.contains(&(identity::group(&object.kind).into(), object.kind.kind.clone()))
    }

    /// The wanted CRD that defines an object's kind.
    pub fn definition(&self, object: &ObjectRef) -> Option<usize> {
        self.definitions.get(&(identity::group(&object.kind).into(), object.kind.kind.clone())).copied()
    }
}
