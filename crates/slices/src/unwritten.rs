//! A change to a Composition's status that the watcher has decided on, and sends along with its work.
//!
//! The stage that gets the work acts as if the change had been written. The change counts only for the very version of
//! the Composition that it was decided for. The slicer stores a dispatch by compare-and-swap, so the result is the same
//! as if the watcher's write had arrived just before. The applier records a cleared deletion with any status it writes.
//!
//! The change is sealed on the bus, because nobody but the watcher may choose a revision or clear a deletion.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::Composition;
use rondo_api::messages::{Job, SealedStatus};
use rondo_objects::compare::merge_diff;
use rondo_objects::meta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::codec::{self, Cipher};

const PURPOSE: &str = "status";

/// A change to the status of one version of a Composition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnwrittenStatus {
    uid: String,
    resource_version: String,
    /// A merge patch. It is kept as text, which takes far less memory.
    patch: String,
}

impl UnwrittenStatus {
    /// The change from the status of `stored` to that of `next`.
    pub fn between(stored: &Composition, next: &Composition) -> Self {
        Self {
            uid: meta::uid(&stored.metadata).into(),
            resource_version: meta::version(&stored.metadata).into(),
            patch: merge_diff(&json!(stored.status), &json!(next.status)).to_string(),
        }
    }

    /// The bytes that the change adds to a message, roughly.
    pub fn size(&self) -> usize {
        self.patch.len()
    }

    /// Whether the change was decided for this version of this Composition.
    pub fn is_for(&self, composition: &Composition) -> bool {
        meta::uid(&composition.metadata) == self.uid && meta::version(&composition.metadata) == self.resource_version
    }

    /// Makes the change, if it [is for](Self::is_for) the Composition.
    pub fn apply_to(&self, composition: &mut Composition) {
        if !self.is_for(composition) {
            return;
        }
        let Ok(patch) = serde_json::from_str(&self.patch) else { return };
        let mut status = json!(composition.status);
        json_patch::merge(&mut status, &patch);
        if let Ok(status) = serde_json::from_value(status) {
            composition.status = status;
        }
    }

    /// The change as a message about `job` carries it.
    pub fn seal(&self, job: &Job, cipher: &dyn Cipher) -> SealedStatus {
        let (key_id, sealed) = cipher.seal(&codec::context(PURPOSE, job), json!(self).to_string().as_bytes());
        SealedStatus { key_id, data: BASE64_STANDARD.encode(sealed) }
    }

    /// The change that a message about `job` carries; `None` if it is forged, or its key is lost.
    pub fn open(sealed: &SealedStatus, job: &Job, cipher: &dyn Cipher) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(&sealed.data).ok()?;
        serde_json::from_slice(&cipher.open(&sealed.key_id, &codec::context(PURPOSE, job), &bytes)?).ok()
    }
}

/// A Composition as it stands once an unwritten change is counted.
pub fn counting<'a>(unwritten: Option<&UnwrittenStatus>, stored: &'a Composition) -> Cow<'a, Composition> {
    let mut composition = Cow::Borrowed(stored);
    if let Some(unwritten) = unwritten.filter(|unwritten| unwritten.is_for(stored)) {
        unwritten.apply_to(composition.to_mut());
    }
    composition
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::Keys;

    fn composition(uid: &str, version: &str, in_flight: Option<&str>) -> Composition {
        let status = json!({"inFlightSynthesis": in_flight.map(|uuid| json!({"uuid": uuid}))});
        serde_json::from_value(json!({"metadata": {"uid": uid, "resourceVersion": version}, "status": status})).unwrap()
    }

    fn dispatch() -> UnwrittenStatus {
        UnwrittenStatus::between(&composition("u", "7", None), &composition("u", "7", Some("new")))
    }

    #[test]
    fn a_change_counts_only_for_the_version_that_it_was_decided_for() {
        assert_eq!(*counting(Some(&dispatch()), &composition("u", "7", None)), composition("u", "7", Some("new")));
        for other in [composition("u", "8", None), composition("remade", "7", None)] {
            assert_eq!(*counting(Some(&dispatch()), &other), other);
        }
    }

    #[test]
    fn a_sealed_change_opens_only_with_its_key_and_for_its_job() {
        let [keys, other_keys] = [1, 2].map(|byte| Keys::new(&[byte; 32], []).unwrap());
        let [job, other_job] = ["new", "other"].map(|uuid| Job { synthesis: uuid.into(), ..Job::default() });
        let sealed = dispatch().seal(&job, &keys);

        assert_eq!(UnwrittenStatus::open(&sealed, &job, &keys), Some(dispatch()));
        assert_eq!(UnwrittenStatus::open(&sealed, &other_job, &keys), None);
        assert_eq!(UnwrittenStatus::open(&sealed, &job, &other_keys), None);
    }
}
