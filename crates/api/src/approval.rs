//! Deletions that wait for a person.

use crate::kind::fields;

fields! {
    /// An object that would be lost by a deletion that Rondo holds back.
    pub struct HeldDeletion {
        /// What an approval has to name. It stands for this very object, in this synthesis or rollout alone.
        id: String,
        /// The object's kind, namespace and name.
        object: String,
        /// Why the object would be deleted, if it has not simply left the output.
        because: String,
        /// Set if only one of the two decisions can be carried out.
        #[schemars(with = "Option<String>", extend("enum" = ["Delete", "Keep"]))]
        only: Option<Decision>,
        /// In a preflight, the namespace and name of its Composition.
        composition: String,
        /// Under `--resource-filter`, the part that holds it.
        part: String,
    }
}

/// What a person decides about a held deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum Decision {
    /// The object is deleted.
    Delete,
    /// The object is released, and stays.
    Keep,
}

impl Decision {
    /// The annotation that lists the ids for which this has been decided.
    pub fn annotation(self) -> &'static str {
        match self {
            Self::Delete => crate::keys::APPROVE_DELETION,
            Self::Keep => crate::keys::APPROVE_RELEASE,
        }
    }
}
