//! What names a watch.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rondo_api::KindRef;
use rondo_objects::identity::{self, Key};
use rondo_objects::target::Target;

/// Which objects of a kind a watch covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// All of them.
    All,
    /// Those whose set label is in this list with commas; with an empty list, those of any set.
    Marked(Arc<str>),
    /// Those of a namespace, or with an empty one of all, that meet a label selector. Compositions are seen whole.
    Selected(String, String),
    /// One.
    Named(Key),
}

/// A list of sets is long, and is hashed for every object.
impl Hash for Scope {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::All => {}
            Self::Marked(sets) => (sets.len(), sets.get(..8)).hash(state),
            Self::Selected(namespace, selector) => (namespace, selector).hash(state),
            Self::Named(key) => key.hash(state),
        }
    }
}

/// A cluster, and the version of the Secret that leads to it, so that new credentials make new watches.
pub type Access = (Target, String);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Spec {
    access: Access,
    group: String,
    kind: String,
    scope: Scope,
}

/// Names a watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(Arc<Spec>);

impl WatchId {
    pub(super) fn new(access: &Access, kind: &KindRef, scope: Scope) -> Self {
        Self(Arc::new(Spec {
            access: access.clone(),
            group: identity::group(kind).into(),
            kind: kind.kind.clone(),
            scope,
        }))
    }

    pub(super) fn home(kind: &KindRef, scope: Scope) -> Self {
        Self::new(&(Target::Home, String::new()), kind, scope)
    }

    pub(super) fn access(&self) -> &Access {
        &self.0.access
    }

    pub(super) fn is_by_label(&self) -> bool {
        matches!(self.0.scope, Scope::Marked(_))
    }

    /// Whether it may show a Composition's objects to the search for drift.
    pub(super) fn shows_outputs(&self) -> bool {
        matches!(self.0.scope, Scope::Marked(_) | Scope::Named(_))
    }

    /// Its cluster.
    pub fn target(&self) -> &Target {
        &self.0.access.0
    }

    /// Its kind. Metadata is the same in every version, so this asks for whichever the server prefers.
    pub fn kind(&self) -> KindRef {
        identity::kind(&format!("{}/", self.0.group), &self.0.kind)
    }

    /// Its objects.
    pub fn scope(&self) -> &Scope {
        &self.0.scope
    }
}
