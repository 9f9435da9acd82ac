//! What names a watch.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rondo_api::KindRef;
use rondo_objects::identity::{self, Key};
use rondo_objects::target::Target;

/// Which objects of a kind a watch covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every object of the kind.
    All,
    /// The objects whose set label is in this comma-separated list. An empty list stands for any set.
    Marked(Arc<str>),
    /// The objects of a namespace that meet a label selector. An empty namespace stands for all.
    /// Compositions are read whole in this scope, because their metadata does not show their outputs.
    Selected(String, String),
    /// The object with this namespace and name.
    Named(Key),
}

/// A list of sets is long and would be hashed for every object, so only its length and its start count.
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
struct WatchSpec {
    access: Access,
    group: String,
    kind: String,
    scope: Scope,
}

/// Names a watch of metadata. Compositions that need the same watch share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(Arc<WatchSpec>);

impl WatchId {
    pub(super) fn new(access: &Access, kind: &KindRef, scope: Scope) -> Self {
        Self(Arc::new(WatchSpec {
            access: access.clone(),
            group: identity::group(kind).into(),
            kind: kind.kind.clone(),
            scope,
        }))
    }

    /// A watch in the cluster that holds the Compositions.
    pub(super) fn home(kind: &KindRef, scope: Scope) -> Self {
        Self::new(&(Target::Home, String::new()), kind, scope)
    }

    pub(super) fn access(&self) -> &Access {
        &self.0.access
    }

    /// Whether the watch selects objects by their set label.
    pub(super) fn is_by_label(&self) -> bool {
        matches!(self.0.scope, Scope::Marked(_))
    }

    /// Whether the watch may show objects that a Composition has applied, and so matters to the search for drift.
    pub(super) fn shows_outputs(&self) -> bool {
        matches!(self.0.scope, Scope::Marked(_) | Scope::Named(_))
    }

    /// The cluster that is watched.
    pub fn target(&self) -> &Target {
        &self.0.access.0
    }

    /// The kind that is watched. Metadata is the same in every version, so the server may choose the version.
    pub fn kind(&self) -> KindRef {
        identity::kind(&format!("{}/", self.0.group), &self.0.kind)
    }

    /// The objects that are watched.
    pub fn scope(&self) -> &Scope {
        &self.0.scope
    }
}

/// Names the watch of an API's instances.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InstanceWatch {
    /// The name of the CRD, which begins with the plural.
    pub crd: String,
    /// The UID of the CRD.
    pub uid: String,
    /// The kind of the instances.
    pub kind: KindRef,
}
