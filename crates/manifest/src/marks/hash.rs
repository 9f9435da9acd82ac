//! The digests in marks. They are stored on live objects, so their encoding must not change.

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{Key, digest, group};

/// The value of the set label on a Composition's objects.
pub fn set_of(composition: &Key) -> String {
    digest(&["set", &composition.namespace, &composition.name], 32)
}

/// A hash of content. Secret content needs a `key`, or its hash would let a reader test guesses.
pub fn content_hash(bytes: &[u8], key: Option<&[u8; 32]>) -> String {
    let hash = match key {
        Some(key) => blake3::keyed_hash(key, bytes),
        None => blake3::hash(bytes),
    };
    hash.to_hex().chars().take(32).collect()
}

fn identity_hash(object: &ObjectRef) -> String {
    digest(&[group(&object.kind), &object.kind.kind, &object.namespace, &object.name], 8)
}

/// The value of the hash mark: a version, then digests of the object's identity, of `salt` and of its content.
pub fn mark(object: &ObjectRef, salt: &[&str], content: &str) -> String {
    format!("1.{}.{}.{content}", identity_hash(object), digest(salt, 8))
}

/// Whether a hash mark was made for this object, and not copied from another.
pub fn made_for(mark: &str, object: &ObjectRef) -> bool {
    mark.split('.').nth(1) == Some(&identity_hash(object))
}

/// The content digest in a hash mark.
pub fn content_of(mark: &str) -> &str {
    mark.rsplit('.').next().unwrap_or_default()
}
