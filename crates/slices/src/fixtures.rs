//! Builders for tests.
#![allow(clippy::unwrap_used, reason = "only tests use them")]

use rondo_api::{Composition, ResourceSlice};
use rondo_objects::identity::{digest, job};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::codec::{Cipher, Content};
use crate::entry::Entry;
use crate::mask::Mask;
use crate::slicing::{self, Layout};
use crate::stored::{self, Stored};
use crate::synthesized;

/// A cipher with one named key, which is just enough to tell sealed from plain and one key from another.
///
/// It flips the bits, and puts a digest of the key and the context in front.
pub struct Toy(pub &'static str);

impl Cipher for Toy {
    fn seal(&self, context: &str, plain: &[u8]) -> (String, Vec<u8>) {
        let mut sealed = digest(&[self.0, context], 8).into_bytes();
        sealed.extend(plain.iter().map(|byte| !byte));
        (self.0.into(), sealed)
    }

    fn open(&self, _: &str, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let flipped = sealed.strip_prefix(digest(&[self.0, context], 8).as_bytes())?;
        Some(flipped.iter().map(|byte| !byte).collect())
    }

    fn hash_key(&self) -> [u8; 32] {
        [7; 32]
    }
}

/// Any typed value, from its JSON.
pub fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The Composition `home/c` at generation 1, with an empty spec and status.
pub fn composition() -> Composition {
    from(json!({"metadata": {"name": "c", "namespace": "home", "uid": "c-uid", "generation": 1}}))
}

/// The objects as the output of a function that has read no Secret.
pub fn contents(objects: Vec<Value>) -> Vec<Content> {
    synthesized::to_contents(objects, synthesized::SecretInputs::None, &Mask::default())
}

/// The objects in slices of [`composition`]. It asserts that every entry names an object.
pub fn read(slices: &[ResourceSlice], cipher: &Toy) -> Vec<Stored> {
    let contents = stored::read(slices, cipher, &job(&composition(), ""));
    assert_eq!(contents.unreadable, []);
    contents.objects
}

/// The objects as the entries of a first synthesis, none of them applied yet.
pub fn entries(objects: Vec<Value>) -> Vec<Entry> {
    let cipher = Toy("k");
    let sliced = slicing::slice(&composition(), "1", contents(objects), &[], &cipher, Layout::Compact).unwrap();
    read(&sliced.created, &cipher).into_iter().map(Entry::from).collect()
}
