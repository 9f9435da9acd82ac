//! The reasons for which Rondo deletes an object.

/// Who has deleted a Composition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletedBy {
    /// A person has deleted the Composition, its instance or its parent.
    Person,
    /// Rondo has deleted the Composition, because it has left a parent's output or a Symphony.
    Rondo,
}

/// Why an object is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The object has left the output.
    Prune,
    /// The object's Composition is being deleted.
    Teardown(DeletedBy),
    /// An immutable field has to change.
    Recreate,
    /// A StatefulSet stays, but deletes claims by getting fewer replicas.
    Shrink,
    /// A Patch deletes the object.
    Patch,
    /// The object is a chart's hook, whose policy deletes it.
    Hook,
    /// Nothing needs the object any more: it is a pod that a recreated StatefulSet has left, or an empty ManifestWork.
    Leftover,
}

impl Purpose {
    /// Whether the Composition is done with the object, so that releasing it would serve too.
    pub(super) fn is_removal(self) -> bool {
        matches!(self, Self::Prune | Self::Teardown(_))
    }

    /// Whether only the Composition's own objects may be deleted for this reason.
    pub(super) fn needs_ownership(self) -> bool {
        matches!(self, Self::Prune | Self::Teardown(_) | Self::Recreate)
    }

    /// Whether the deletion gives way to another Composition that wants the object.
    pub(super) fn yields_to_other_compositions(self) -> bool {
        matches!(self, Self::Prune | Self::Teardown(_) | Self::Patch)
    }
}
