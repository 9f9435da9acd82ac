//! The marks on an applied object, which say whose it is.
//!
//! Rondo does not rely on owner references, since those cannot cross namespaces or clusters and do not survive a
//! restore. It puts a label and some annotations on each object that it applies:
//!
//! | Mark | Holds |
//! |---|---|
//! | [`keys::SET`], a label | a digest of the Composition's namespace and name, by which its objects are listed |
//! | [`keys::OWNER`] | that namespace and name, in full |
//! | [`keys::HOME`] | the cluster that holds the Composition, if the object is in another |
//! | [`keys::HASH`] | digests of the object's identity and of its desired content |
//! | [`keys::KEEP`] | what must be known before deleting the object, even if its slice is lost: see [`Keep`] |
//! | [`keys::RELEASE_REVISION`] | the revision of a chart's release, so that a restore can go on counting |
//! | [`keys::CLIENT_SIDE`] | why a chart's object is not written by server-side apply |
//! | [`keys::CLAIM_PREFIX`] and a set | another Composition that wants the object too, and inherits it |
//!
//! Releasing an object replaces its marks with [`ReleasedBy`].
//!
//! Controllers copy labels and annotations to objects of their own, so marks alone prove nothing. They are [`genuine`]
//! only if Rondo's field manager holds the label, and the hash mark was made for this very object.
//!
//! [`Owner`] draws the conclusions: the [`Ownership`] of a live object decides whether it may be written, and its
//! [`Origin`] whether it may be deleted.

mod hash;
mod owner;
mod read;
#[cfg(test)]
mod tests;

pub use hash::{content_hash, content_of, made_for, mark, set_of};
pub use owner::{Adopts, Origin, Owner, Ownership};
pub use read::{
    ADOPTED, ARGO_CD_MANAGERS, Keep, ORPHAN, ReleasedBy, annotation, former_owner, genuine, has_same_hash,
    is_written_by_argo_cd, managed_fields, protected, set_label,
};
use rondo_api::keys;
use serde_json::{Map, Value};

/// The annotations that mark an object as owned.
const OWNERSHIP_ANNOTATIONS: [&str; 4] = [keys::HASH, keys::OWNER, keys::HOME, keys::KEEP];

/// Whether a label or annotation is a mark, which only Rondo sets.
pub fn is_mark(key: &str) -> bool {
    key == keys::SET
        || [keys::RELEASED_BY, keys::RELEASE_REVISION, keys::CLIENT_SIDE].contains(&key)
        || OWNERSHIP_ANNOTATIONS.contains(&key)
        || key.starts_with(keys::CLAIM_PREFIX)
}

/// A live object without Rondo's marks, as users and their expressions know it.
pub fn unmarked(mut live: Value) -> Value {
    if let Some(Value::Object(metadata)) = live.get_mut("metadata") {
        strip_keys(metadata, is_mark);
    }
    live
}

/// Removes the labels and annotations whose keys are `unwanted`.
pub fn strip_keys(metadata: &mut Map<String, Value>, unwanted: impl Fn(&str) -> bool) {
    for field in ["labels", "annotations"] {
        if let Some(Value::Object(map)) = metadata.get_mut(field) {
            map.retain(|key, _| !unwanted(key));
            if map.is_empty() {
                metadata.remove(field);
            }
        }
    }
}
