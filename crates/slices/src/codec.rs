//! How a manifest is stored in a slice: as plain text where it can be, else compressed, sealed and split.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::Job;
use rondo_api::{Encoded, Manifest, keys};
use rondo_manifest::overrides;
use rondo_manifest::stub::stub;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The version of [`Encoded`] that is written, and the newest that is read.
const VERSION: i64 = 1;
/// The most that one entry takes in a slice, as escaped text.
pub const MAX_ENTRY: usize = 384 * 1024;
/// The most that the output of a function may unpack to, on the bus or in slices.
pub const MAX_UNPACKED: usize = 256 * 1024 * 1024;
/// In a header: the sealed overrides may set annotations that keep the object from deletion.
const GUARDED: &str = "guarded";
/// Authenticated encryption under Rondo's keys.
pub trait Cipher: Send + Sync {
    /// The id of the key used, and the sealed bytes. The same arguments give the same bytes.
    fn seal(&self, context: &str, plain: &[u8]) -> (String, Vec<u8>);
    /// The plain bytes, if the key is known and they were sealed for this context.
    fn open(&self, key_id: &str, context: &str, sealed: &[u8]) -> Option<Vec<u8>>;
    /// The key for hashes of sealed content, which must not be open to guessing.
    fn hash_key(&self) -> [u8; 32];
}

/// Why stored content cannot be read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    /// A newer release wrote it.
    #[error("it has format version {0}, which a newer Rondo wrote")]
    Newer(i64),
    /// Its key is lost, or it was sealed for something else.
    #[error("key {0} does not open it")]
    Sealed(String),
    /// It is not what Rondo writes.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

pub(super) fn damaged(cause: impl ToString) -> Unreadable {
    Unreadable::Damaged(cause.to_string())
}

/// A manifest, in the open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// The object as JSON text.
    pub text: String,
    /// Whether it is to be stored sealed.
    pub sealed: bool,
    /// The spellings of secret inputs that it holds, for masking what is said about it.
    pub secrets: Vec<String>,
}

impl Content {
    /// The same manifest, to be stored in the open.
    pub fn unsealed(self) -> Self {
        Self { text: self.text, ..Default::default() }
    }
}

#[derive(Serialize, Deserialize)]
struct Packed {
    manifest: Box<RawValue>,
    secrets: Vec<String>,
}

/// Binds sealed bytes to a purpose, a Composition and a synthesis.
pub fn context(purpose: &str, job: &Job) -> String {
    format!("{purpose}/1/{}/{}/{}/{}", job.namespace, job.name, job.uid, job.synthesis)
}

/// Compresses bytes.
pub fn pack(plain: &[u8]) -> Result<Vec<u8>, Unreadable> {
    zstd::bulk::compress(plain, 1).map_err(damaged)
}

/// Decompresses bytes, and takes their size from `allowance`, which is at most [`MAX_UNPACKED`] at first.
pub fn unpack(packed: &[u8], allowance: &mut usize) -> Result<Vec<u8>, Unreadable> {
    let stated = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let size = stated.and_then(|size| usize::try_from(size).ok()).ok_or_else(|| damaged("it states no size"))?;
    *allowance = (allowance.checked_sub(size))
        .ok_or_else(|| damaged(format_args!("it unpacks to more than the limit of {} MiB", MAX_UNPACKED >> 20)))?;
    zstd::bulk::decompress(packed, size).map_err(damaged)
}

/// The size of a text once it is a JSON string in the API server, which also escapes `<`, `>` and `&`.
pub fn escaped_size(text: &str) -> usize {
    let size = |byte: u8| match byte {
        b'"' | b'\\' => 2,
        // U+2028 and U+2029 are escaped too; both begin with 0xE2.
        b'<' | b'>' | b'&' | 0xE2 | 0..0x20 => 6,
        _ => 1,
    };
    text.bytes().map(size).sum()
}

/// Whether a manifest's overrides can change the annotations that govern its deletion.
pub fn guards_deletion(manifest: &Value) -> bool {
    let text = manifest["metadata"]["annotations"][keys::OVERRIDES].as_str();
    text.is_some_and(|text| match overrides::parse(text) {
        Ok(overrides) => overrides.iter().any(|entry| entry.touches_annotations()),
        // Eno stored it, and may have understood it.
        Err(_) => text.contains("annotations"),
    })
}

/// The entries that store one manifest for the synthesis of `job`: one, unless it is very large.
pub fn encode(content: &Content, cipher: &dyn Cipher, job: &Job) -> Result<Vec<Manifest>, Unreadable> {
    if !content.sealed && escaped_size(&content.text) <= MAX_ENTRY {
        return Ok(vec![Manifest { manifest: content.text.clone(), ..Default::default() }]);
    }
    let manifest: Value = serde_json::from_str(&content.text).map_err(damaged)?;
    let mut header = stub(&manifest, false);
    if guards_deletion(&manifest) {
        header[GUARDED] = true.into();
    }
    let header = header.to_string();
    let manifest = RawValue::from_string(content.text.clone()).map_err(damaged)?;
    let packed = pack(&serde_json::to_vec(&Packed { manifest, secrets: content.secrets.clone() }).map_err(damaged)?)?;
    let (key_id, bytes) =
        if content.sealed { cipher.seal(&(context("slice", job) + &header), &packed) } else { (String::new(), packed) };
    let parts = bytes.chunks(MAX_ENTRY / 4 * 3);
    let last = parts.len() as i64 - 1;
    let entry = |(index, part): (usize, &[u8])| {
        let (data, more) = (BASE64_STANDARD.encode(part), last - index as i64);
        let encoded = Encoded { version: VERSION, header: header.clone(), key_id: key_id.clone(), data, more };
        Manifest { encoded: Some(encoded), ..Default::default() }
    };
    Ok(parts.enumerate().map(entry).collect())
}

/// The readable part of an entry: the manifest itself, or the header of an encoded one.
pub fn readable(entry: &Manifest) -> &str {
    entry.encoded.as_ref().map_or(&entry.manifest, |encoded| &encoded.header)
}

/// A header as a manifest to delete by. If overrides that cannot be read might protect the object, it is protected.
pub fn stand_in(mut header: Value) -> Value {
    if header.as_object_mut().and_then(|header| header.remove(GUARDED)).is_some() {
        json_patch::merge(&mut header, &json!({"metadata": {"annotations": {keys::PRUNE: "false"}}}));
    }
    header
}

/// The manifest that these entries store. `job` names the synthesis that wrote their slice.
pub fn decode(
    parts: &[&Manifest],
    cipher: &dyn Cipher,
    job: &Job,
    allowance: &mut usize,
) -> Result<Content, Unreadable> {
    let first = parts.first().ok_or_else(|| damaged("it has no entry"))?;
    let Some(head) = &first.encoded else {
        return Ok(Content { text: first.manifest.clone(), ..Default::default() });
    };
    if head.version > VERSION {
        return Err(Unreadable::Newer(head.version));
    }
    let mut bytes = Vec::new();
    for part in parts.iter().filter_map(|part| part.encoded.as_ref()) {
        BASE64_STANDARD.decode_vec(&part.data, &mut bytes).map_err(damaged)?;
    }
    let sealed = !head.key_id.is_empty();
    if sealed {
        let opened = cipher.open(&head.key_id, &(context("slice", job) + &head.header), &bytes);
        bytes = opened.ok_or_else(|| Unreadable::Sealed(head.key_id.clone()))?;
    }
    let packed: Packed = serde_json::from_slice(&unpack(&bytes, allowance)?).map_err(damaged)?;
    Ok(Content { text: packed.manifest.get().into(), sealed, secrets: packed.secrets })
}
