//! The keys that seal output on the bus and in slices.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::rand::{SecureRandom, SystemRandom};

use crate::codec::Cipher;

/// The least key material that is accepted, in bytes.
const MATERIAL: usize = 32;

struct Key {
    id: String,
    /// Each message is encrypted under a key of its own, derived from this and its synthetic IV.
    root: [u8; 32],
    synthetic: [u8; 32],
    hash: [u8; 32],
}

impl Key {
    fn new(material: &[u8]) -> Option<Self> {
        let derive = |purpose: &str| blake3::derive_key(&format!("rondo.dev sealing 1 {purpose}"), material);
        let id = blake3::Hash::from(derive("id")).to_hex().chars().take(12).collect();
        (material.len() >= MATERIAL).then(|| Self {
            id,
            root: derive("root"),
            synthetic: derive("iv"),
            hash: derive("hash"),
        })
    }

    fn for_message(&self, iv: &[u8]) -> Option<(LessSafeKey, Nonce)> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, blake3::keyed_hash(&self.root, iv).as_bytes()).ok()?;
        Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN])))
    }
}

/// The key that seals, and older ones that still open.
pub struct Keys {
    active: Key,
    older: Vec<Key>,
}

impl Keys {
    /// From key material. `None` if the active key is shorter than 32 bytes.
    pub fn new<'a>(active: &[u8], older: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        Some(Self { active: Key::new(active)?, older: older.into_iter().filter_map(Key::new).collect() })
    }

    /// Material for a new key, if the system has randomness to give.
    pub fn generate() -> Option<[u8; MATERIAL]> {
        let mut material = [0; MATERIAL];
        SystemRandom::new().fill(&mut material).ok().map(|()| material)
    }

    /// Whether one of the keys has this id.
    pub fn knows(&self, id: &str) -> bool {
        self.find(id).is_some()
    }

    fn find(&self, id: &str) -> Option<&Key> {
        std::iter::once(&self.active).chain(&self.older).find(|key| key.id == id)
    }
}

impl Cipher for Keys {
    /// The IV is a keyed hash of the message, so that a repeated slicing gives the same slices under the same names.
    fn seal(&self, context: &str, plain: &[u8]) -> (String, Vec<u8>) {
        let mut hasher = blake3::Hasher::new_keyed(&self.active.synthetic);
        let iv =
            hasher.update(&(context.len() as u64).to_le_bytes()).update(context.as_bytes()).update(plain).finalize();
        let mut body = plain.to_vec();
        let cipher = self.active.for_message(iv.as_bytes());
        let sealed =
            cipher.and_then(|(key, nonce)| key.seal_in_place_append_tag(nonce, Aad::from(context), &mut body).ok());
        // Sealing fails only past 256 GiB. What is returned then opens under no key, and gives nothing away.
        (self.active.id.clone(), sealed.map(|()| [iv.as_bytes(), body.as_slice()].concat()).unwrap_or_default())
    }

    fn open(&self, key_id: &str, context: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (iv, body) = sealed.split_at_checked(blake3::OUT_LEN)?;
        let (key, nonce) = self.find(key_id)?.for_message(iv)?;
        let mut body = body.to_vec();
        let length = key.open_in_place(nonce, Aad::from(context), &mut body).ok()?.len();
        body.truncate(length);
        Some(body)
    }

    fn hash_key(&self) -> [u8; 32] {
        self.active.hash
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_key_and_context_open_untouched_bytes() {
        let (old, new) = ([1; 32], [2; 32]);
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
