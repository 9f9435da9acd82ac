//! The keys that seal output on the bus and in slices.
//!
//! Sealing is deterministic, so that a repeated slicing gives the same slices under the same names. A keyed BLAKE3 hash
//! of the context and the message serves as a synthetic IV. A key for that one message is derived from the IV, and
//! encrypts it with ChaCha20-Poly1305. The sealed bytes are the IV, then the ciphertext, then the tag.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::codec::Cipher;

/// The length of new key material, and the least that is accepted, in bytes.
const MATERIAL_LEN: usize = 32;

/// Everything that is derived from one piece of key material.
struct SealingKey {
    /// Names the key in what it has sealed.
    id: String,
    /// The key of each message is derived from this and the message's IV.
    root: [u8; 32],
    /// Keys the hash that makes a message's IV.
    iv_key: [u8; 32],
    /// See [`Cipher::hash_key`].
    hash_key: [u8; 32],
}

impl SealingKey {
    fn new(material: &[u8]) -> Option<Self> {
        if material.len() < MATERIAL_LEN {
            return None;
        }
        let derive = |purpose: &str| blake3::derive_key(&format!("rondo.dev sealing 1 {purpose}"), material);
        Some(Self {
            id: blake3::Hash::from(derive("id")).to_hex().chars().take(12).collect(),
            root: derive("root"),
            iv_key: derive("iv"),
            hash_key: derive("hash"),
        })
    }

    /// The key and nonce of the message with this IV. The nonce can be fixed, since no other message gets that key.
    fn for_message(&self, iv: &[u8]) -> Option<(LessSafeKey, Nonce)> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, blake3::keyed_hash(&self.root, iv).as_bytes()).ok()?;
        Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN])))
    }

    fn seal(&self, context: &str, plain: &[u8]) -> Option<Vec<u8>> {
        let iv = blake3::Hasher::new_keyed(&self.iv_key)
            .update(&(context.len() as u64).to_le_bytes())
            .update(context.as_bytes())
            .update(plain)
            .finalize();
        let (key, nonce) = self.for_message(iv.as_bytes())?;

        let mut body = plain.to_vec();
        key.seal_in_place_append_tag(nonce, Aad::from(context), &mut body).ok()?;
        Some([iv.as_bytes(), body.as_slice()].concat())
    }

    fn open(&self, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (iv, body) = sealed.split_at_checked(blake3::OUT_LEN)?;
        let (key, nonce) = self.for_message(iv)?;

        let mut body = body.to_vec();
        let length = key.open_in_place(nonce, Aad::from(context), &mut body).ok()?.len();
        body.truncate(length);
        Some(body)
    }
}

/// The key that seals, and older keys that still open.
pub struct Keys {
    active: SealingKey,
    older: Vec<SealingKey>,
}

impl Keys {
    /// Derives the keys from their material. Returns `None` if that of the active key is shorter than 32 bytes.
    pub fn new<'a>(active: &[u8], older: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        Some(Self { active: SealingKey::new(active)?, older: older.into_iter().filter_map(SealingKey::new).collect() })
    }

    /// Material for a new key, if the system has randomness to give.
    pub fn generate() -> Option<[u8; MATERIAL_LEN]> {
        let mut material = [0; MATERIAL_LEN];
        SystemRandom::new().fill(&mut material).ok()?;
        Some(material)
    }

    /// Whether one of the keys has this id.
    pub fn knows(&self, id: &str) -> bool {
        self.find(id).is_some()
    }

    fn find(&self, id: &str) -> Option<&SealingKey> {
        std::iter::once(&self.active).chain(&self.older).find(|key| key.id == id)
    }
}

impl Cipher for Keys {
    fn seal(&self, context: &str, plain: &[u8]) -> (String, Vec<u8>) {
        // Sealing fails only past 256 GiB. The empty result then opens under no key, and gives nothing away.
        (self.active.id.clone(), self.active.seal(context, plain).unwrap_or_default())
    }

    fn open(&self, key_id: &str, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        self.find(key_id)?.open(context, sealed)
    }

    fn hash_key(&self) -> [u8; 32] {
        self.active.hash_key
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_key_and_context_open_untouched_bytes() {
        let old = [1; 32];
        let new = [2; 32];
        let keys = Keys::new(&old, []).unwrap();
        let (id, sealed) = keys.seal("here", b"hunter2");
        assert!(!sealed.windows(7).any(|window| window == b"hunter2"));
        assert_eq!(keys.seal("here", b"hunter2").1, sealed);
        assert_eq!(Keys::new(&new, [old.as_slice()]).unwrap().open(&id, "here", &sealed).unwrap(), b"hunter2");
        assert_eq!(Keys::new(&new, []).unwrap().open(&id, "here", &sealed), None);
        assert_eq!(keys.open(&id, "there", &sealed), None);
        for index in 0..sealed.len() {
            let mut forged = sealed.clone();
            forged[index] ^= 1;
            assert_eq!(keys.open(&id, "here", &forged), None);
            assert_eq!(keys.open(&id, "here", &sealed[..index]), None);
        }
        assert!(Keys::new(b"short", []).is_none());
    }
}
