//! Builders for tests.
#![allow(clippy::unwrap_used, missing_docs, reason = "only tests use them")]

use rondo_api::{Composition, ResourceSlice};
use rondo_objects::identity::{digest, job};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::codec::{Cipher, Content};
use crate::entry::Entry;
use crate::mask::Mask;
use crate::{slicing, stored, synthesized};

/// Prefixes a digest of the key and context, and flips the bits: enough to tell sealed from plain and key from key.
pub struct Toy(pub &'static str);

impl Cipher for Toy {
    fn seal(&self, context: &str, plain: &[u8]) -> (String, Vec<u8>) {
        (self.0.into(), digest(&[self.0, context], 8).bytes().chain(plain.iter().map(|byte| !byte)).collect())
    }

    fn open(&self, _: &str, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        Some(sealed.strip_prefix(digest(&[self.0, context], 8).as_bytes())?.iter().map(|byte| !byte).collect())
    }

    fn hash_key(&self) -> [u8; 32] {
        [7; 32]
    }
}

pub fn from<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub fn composition() -> Composition {
    from(json!({"metadata": {"name": "c", "namespace": "home", "uid": "c-uid", "generation": 1}}))
}

pub fn contents(objects: Vec<Value>) -> Vec<Content> {
    synthesized::contents(objects, false, &Mask::default())
}

pub fn read(slices: &[ResourceSlice], cipher: &Toy) -> Vec<stored::Stored> {
    let contents = stored::read(slices, cipher, &job(&composition(), ""));
    assert_eq!(contents.unreadable, []);
    contents.objects
}

pub fn entries(objects: Vec<Value>) -> Vec<Entry> {
    let sliced =
        slicing::slice(&composition(), "1", contents(objects), &[], &Toy("k"), slicing::Layout::Packed).unwrap();
    read(&sliced.created, &Toy("k")).into_iter().map(Entry::from).collect()
}
