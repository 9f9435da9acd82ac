//! Reads the marks on a live object, without regard to which Composition asks.

use std::fmt;

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_objects::fields;
use rondo_objects::identity::Key;
use rondo_objects::json::items;
use serde_json::Value;

use super::hash::made_for;

/// The word for [`Keep::adopted`] and [`ReleasedBy::adopted`] in their annotations.
pub const ADOPTED: &str = "adopted";
/// The word for [`Keep::orphan`] in its annotation.
pub const ORPHAN: &str = "orphan";

/// The field managers of Argo CD.
pub const ARGO_CD_MANAGERS: [&str; 2] = ["argocd-controller", "argocd-application-controller"];

/// The annotation [`keys::KEEP`], which is `adopted`, `orphan` or `adopted,orphan`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Keep {
    /// The object was there before its Composition wanted it.
    pub adopted: bool,
    /// The object's deletion strategy is `orphan`, so deleting its Composition only releases it.
    pub orphan: bool,
}

impl Keep {
    /// Reads the annotation of a live object. Both fields are false if there is none.
    pub fn of(live: &Value) -> Self {
        let has = |word: &str| annotation(live, keys::KEEP).split(',').any(|written| written == word);
        Self { adopted: has(ADOPTED), orphan: has(ORPHAN) }
    }

    /// The annotation's value in a merge patch. It is null if there is nothing to record.
    pub fn to_json(self) -> Value {
        match (self.adopted, self.orphan) {
            (true, true) => format!("{ADOPTED},{ORPHAN}").into(),
            (true, false) => ADOPTED.into(),
            (false, true) => ORPHAN.into(),
            (false, false) => Value::Null,
        }
    }
}

/// The annotation [`keys::RELEASED_BY`], which is `NAMESPACE/NAME` or `NAMESPACE/NAME,adopted`.
///
/// Rondo leaves it on an object that it releases, so that a Composition of the same name may take the object back.
/// People write it to hand an object over.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReleasedBy {
    /// The Composition that released the object, if the annotation names one.
    pub composition: Option<Key>,
    /// The object was there before that Composition wanted it.
    pub adopted: bool,
}

impl ReleasedBy {
    /// Reads the annotation of a live object. Gives the default if there is none.
    pub fn of(live: &Value) -> Self {
        let mut words = annotation(live, keys::RELEASED_BY).split(',');
        let composition = words.next().and_then(Key::parse);
        Self { composition, adopted: words.any(|word| word == ADOPTED) }
    }
}

impl fmt::Display for ReleasedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(composition) = &self.composition {
            write!(f, "{composition}")?;
        }
        if self.adopted {
            write!(f, ",{ADOPTED}")?;
        }
        Ok(())
    }
}

/// An annotation of a live object, or an empty string.
pub fn annotation<'a>(live: &'a Value, key: &str) -> &'a str {
    live["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

/// The Composition that a live object's annotations name as its last owner.
pub fn former_owner(live: &Value) -> Option<Key> {
    Key::parse(annotation(live, keys::OWNER)).or_else(|| ReleasedBy::of(live).composition)
}

/// The `managedFields` of a live object.
pub fn managed_fields(live: &Value) -> &[Value] {
    items(&live["metadata"]["managedFields"])
}

/// Whether Argo CD holds some field of a live object.
pub fn is_written_by_argo_cd(live: &Value) -> bool {
    managed_fields(live).iter().any(|entry| ARGO_CD_MANAGERS.iter().any(|manager| entry["manager"] == *manager))
}

/// Whether a live object was last written from the manifest that the marked `body` is made of.
pub fn has_same_hash(live: &Value, body: &Value) -> bool {
    let mark = annotation(live, keys::HASH);
    !mark.is_empty() && mark == annotation(body, keys::HASH)
}

/// The set that a live object's label names, or an empty string.
pub fn set_label(live: &Value) -> &str {
    live["metadata"]["labels"][keys::SET].as_str().unwrap_or_default()
}

/// Whether the marks on a live object are Rondo's own work, and not a copy that a controller has made.
pub fn genuine(live: &Value, object: &ObjectRef, manager: &str) -> bool {
    fields::holds(managed_fields(live), manager, &["metadata", "labels", keys::SET]) && !has_copied_hash(live, object)
}

/// Whether a live object has a hash mark that was made for another object.
pub(super) fn has_copied_hash(live: &Value, object: &ObjectRef) -> bool {
    let mark = annotation(live, keys::HASH);
    !mark.is_empty() && !made_for(mark, object)
}

/// Whether somebody has protected a live object from deletion, in the way of Rondo, Helm or wrangler.
pub fn protected(live: &Value) -> bool {
    let metadata = &live["metadata"];
    // Any value of `rondo.dev/prune` but a clear "true" was meant to protect.
    let forbids_pruning = |value: &Value| value.as_str().is_some_and(|value| !matches!(value, "" | "true"));

    forbids_pruning(&metadata["annotations"][keys::PRUNE])
        || forbids_pruning(&metadata["labels"][keys::PRUNE])
        || annotation(live, "helm.sh/resource-policy").trim().eq_ignore_ascii_case("keep")
        || metadata["labels"]["objectset.rio.cattle.io/prune"] == "false"
}
