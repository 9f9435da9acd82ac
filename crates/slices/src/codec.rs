//! How one manifest is stored in a slice.
//!
//! A small manifest without secrets is stored as plain JSON text, as Eno stores it. Any other is *encoded*:
//!
//! 1. The manifest and the list of secret values in it are compressed with zstd.
//! 2. If it may hold a secret, the bytes are *sealed*: encrypted and authenticated by a [`Cipher`]. The seal is bound to
//!    the Composition, the synthesis and the header, so that an entry copied elsewhere does not open.
//! 3. The bytes are split into as many entries as they need. Each says how many more follow.
//!
//! Every such entry has a *header* in the open, with the object's identity and the annotations that govern its
//! deletion. An object can therefore be pruned even after the sealing key has been lost.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::messages::Job;
use rondo_api::{Encoded, Manifest, keys};
use rondo_manifest::{overrides, stub};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The version of [`Encoded`] that is written, and the newest that is read.
const VERSION: i64 = 1;
/// The most bytes that one entry takes in a slice, as escaped text or as base64.
const MAX_ENTRY: usize = 384 * 1024;
/// The most bytes that the output of a function may unpack to, on the bus or in slices.
pub const MAX_UNPACKED: usize = 256 * 1024 * 1024;
/// How much larger compressed text is taken to become, where an estimate will do.
pub const EXPANSION: usize = 16;
/// A field of a header. It says that the encoded manifest has overrides which may protect the object from deletion.
pub(crate) const GUARDED: &str = "guarded";

/// Authenticated encryption under Rondo's keys.
pub trait Cipher: Send + Sync {
    /// Returns the id of the key used, and the sealed bytes. The same arguments give the same bytes.
    fn seal(&self, context: &str, plain: &[u8]) -> (String, Vec<u8>);
    /// Returns the plain bytes, if the key is known and the bytes were sealed for this context.
    fn open(&self, key_id: &str, context: &str, sealed: &[u8]) -> Option<Vec<u8>>;
    /// The key for hashes of sealed content. With an unkeyed hash, anybody could test guesses of a secret value.
    fn hash_key(&self) -> [u8; 32];
}

/// Why stored content cannot be read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    /// A newer release wrote the content, in this version of the format.
    #[error("it has format version {0}, which a newer Rondo wrote")]
    Newer(i64),
    /// The key with this id is lost, or the content was sealed for something else.
    #[error("key {0} does not open it")]
    Sealed(String),
    /// The content is not what Rondo writes.
    #[error("it is damaged: {0}")]
    Damaged(String),
}

pub(crate) fn damaged(cause: impl ToString) -> Unreadable {
    Unreadable::Damaged(cause.to_string())
}

/// A manifest in memory, before it is encoded or after it has been decoded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// The object as JSON text.
    pub text: String,
    /// Whether the manifest is sealed when it is stored.
    pub sealed: bool,
    /// The spellings of secret inputs that the text holds, for masking messages about the object.
    pub secrets: Vec<String>,
}

impl Content {
    /// This manifest, to be stored in the open and so without its list of secrets.
    pub fn unsealed(self) -> Self {
        Self { text: self.text, ..Default::default() }
    }
}

/// The JSON that is compressed for an encoded manifest.
#[derive(Serialize, Deserialize)]
struct Payload {
    manifest: Box<RawValue>,
    secrets: Vec<String>,
}

/// The bytes of some manifests together.
pub fn total_size(manifests: &[Content]) -> usize {
    manifests.iter().map(|manifest| manifest.text.len()).sum()
}

/// The context that binds sealed bytes to a purpose, a Composition and a synthesis.
pub fn context(purpose: &str, job: &Job) -> String {
    format!("{purpose}/1/{}/{}/{}/{}", job.namespace, job.name, job.uid, job.synthesis)
}

fn entry_context(job: &Job, header: &str) -> String {
    context("slice", job) + header
}

/// Compresses bytes.
pub fn pack(plain: &[u8]) -> Result<Vec<u8>, Unreadable> {
    zstd::bulk::compress(plain, 1).map_err(damaged)
}

/// Decompresses bytes, and subtracts their size from `allowance`, which starts at [`MAX_UNPACKED`] or less.
pub fn unpack(packed: &[u8], allowance: &mut usize) -> Result<Vec<u8>, Unreadable> {
    let stated_size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let Some(size) = stated_size.and_then(|size| usize::try_from(size).ok()) else {
        return Err(damaged("it states no size"));
    };
    if size > *allowance {
        return Err(damaged(format_args!("it unpacks to more than the limit of {} MiB", MAX_UNPACKED >> 20)));
    }
    *allowance -= size;
    zstd::bulk::decompress(packed, size).map_err(damaged)
}

/// The size of a text once it is a JSON string in the API server, which also escapes `<`, `>` and `&`.
pub(crate) fn escaped_size(text: &str) -> usize {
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
    let Some(text) = manifest["metadata"]["annotations"][keys::OVERRIDES].as_str() else { return false };
    match overrides::parse(text) {
        Ok(overrides) => overrides.iter().any(|entry| entry.touches_annotations()),
        // Only Eno can have stored overrides that do not parse, and Eno may have understood them.
        Err(_) => text.contains("annotations"),
    }
}

/// The entries that store one manifest for the synthesis of `job`. There is one, unless the manifest is very large.
pub(crate) fn encode(content: &Content, cipher: &dyn Cipher, job: &Job) -> Result<Vec<Manifest>, Unreadable> {
    if !content.sealed && escaped_size(&content.text) <= MAX_ENTRY {
        return Ok(vec![Manifest { manifest: content.text.clone(), ..Default::default() }]);
    }

    let header = header_of(&serde_json::from_str(&content.text).map_err(damaged)?);
    let payload = Payload {
        manifest: RawValue::from_string(content.text.clone()).map_err(damaged)?,
        secrets: content.secrets.clone(),
    };
    let compressed = pack(&serde_json::to_vec(&payload).map_err(damaged)?)?;
    let (key_id, bytes) = if content.sealed {
        cipher.seal(&entry_context(job, &header), &compressed)
    } else {
        (String::new(), compressed)
    };

    // Base64 makes four characters of three bytes.
    let chunks = bytes.chunks(MAX_ENTRY / 4 * 3);
    let mut more = chunks.len() as i64;
    let mut entries = Vec::with_capacity(chunks.len());
    for chunk in chunks {
        more -= 1;
        let data = BASE64_STANDARD.encode(chunk);
        let encoded = Encoded { version: VERSION, header: header.clone(), key_id: key_id.clone(), data, more };
        entries.push(Manifest { encoded: Some(encoded), ..Default::default() });
    }
    Ok(entries)
}

/// A manifest's header. The overrides are left out of it, since they may hold secret values.
fn header_of(manifest: &Value) -> String {
    let mut header = stub::minimal(manifest);
    if guards_deletion(manifest) {
        header[GUARDED] = true.into();
    }
    header.to_string()
}

/// The part of an entry that needs no key: the manifest itself, or the header of an encoded one.
pub fn readable(entry: &Manifest) -> &str {
    entry.encoded.as_ref().map_or(&entry.manifest, |encoded| &encoded.header)
}

/// The id of the key that sealed an entry, if the entry is sealed.
pub fn sealing_key(entry: &Manifest) -> Option<&str> {
    entry.encoded.as_ref().map(|encoded| encoded.key_id.as_str()).filter(|id| !id.is_empty())
}

/// A header as a manifest to delete by. If overrides that cannot be read might protect the object, it is protected.
pub(crate) fn stand_in(mut header: Value) -> Value {
    let is_guarded = header.as_object_mut().and_then(|header| header.remove(GUARDED)).is_some();
    if is_guarded {
        json_patch::merge(&mut header, &json!({"metadata": {"annotations": {keys::PRUNE: "false"}}}));
    }
    header
}

/// The manifest that these entries store. `job` names the synthesis that wrote their slice.
pub(crate) fn decode(
    parts: &[&Manifest],
    cipher: &dyn Cipher,
    job: &Job,
    allowance: &mut usize,
) -> Result<Content, Unreadable> {
    let first = parts.first().ok_or_else(|| damaged("it has no entry"))?;
    let Some(Encoded { version, header, key_id, .. }) = &first.encoded else {
        return Ok(Content { text: first.manifest.clone(), ..Default::default() });
    };
    if *version > VERSION {
        return Err(Unreadable::Newer(*version));
    }

    let mut bytes = Vec::new();
    for part in parts.iter().filter_map(|part| part.encoded.as_ref()) {
        BASE64_STANDARD.decode_vec(&part.data, &mut bytes).map_err(damaged)?;
    }
    let sealed = !key_id.is_empty();
    if sealed {
        let opened = cipher.open(key_id, &entry_context(job, header), &bytes);
        bytes = opened.ok_or_else(|| Unreadable::Sealed(key_id.clone()))?;
    }
    let payload: Payload = serde_json::from_slice(&unpack(&bytes, allowance)?).map_err(damaged)?;
    Ok(Content { text: payload.manifest.get().into(), sealed, secrets: payload.secrets })
}
