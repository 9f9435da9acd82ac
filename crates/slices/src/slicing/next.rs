//! An object of the next synthesis, before it is put into a slice.

use rondo_api::messages::Job;
use rondo_api::{HookProgress, Manifest, Prior};

use crate::codec::{self, Cipher, Content, Unreadable};

/// A manifest of the output, or a tombstone. The fields without a comment go into the [`Manifest`] as they are.
pub(super) struct NextObject {
    pub content: Content,
    pub deleted: bool,
    pub since: String,
    pub among: i64,
    pub prior: Option<Prior>,
    pub hooks: Option<Box<HookProgress>>,
    /// Whether the manifest is held back until a value is known.
    pub awaits_a_value: bool,
    /// The index of the stored object that says the very same, if there is one.
    pub stored_as: Option<usize>,
}

impl NextObject {
    /// The entries that store the object. If there are several, the first has what is known of its past.
    pub fn encode(self, cipher: &dyn Cipher, job: &Job) -> Result<Vec<Manifest>, Unreadable> {
        let mut parts = codec::encode(&self.content, cipher, job)?;
        for part in &mut parts {
            part.deleted = self.deleted;
        }
        if let Some(first) = parts.first_mut() {
            first.since = self.since;
            first.among = self.among;
            first.prior = self.prior;
            first.hooks = self.hooks;
        }
        Ok(parts)
    }
}
