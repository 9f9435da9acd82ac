//! What the stages send each other. A message only says where to look: the cluster decides what is done.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::kind::fields;
use crate::{KindRef, Severity};

const MAX_NAME_LENGTH: usize = 253;

fields! {
    /// The Composition and synthesis that a message is about.
    #[derive(Eq, Hash)]
    pub struct Job {
        /// The Composition's namespace.
        #[serde(deserialize_with = "deserialize_namespace")]
        required namespace: String,
        /// The Composition's name.
        #[serde(deserialize_with = "deserialize_name")]
        required name: String,
        /// The Composition's UID.
        required uid: String,
        /// The UUID of the synthesis.
        required synthesis: String,
    }
}

/// A job's names go into subjects, keys and URLs, where an invalid name would fail on every try.
fn deserialize_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if name.len() > MAX_NAME_LENGTH || !name.split('.').all(is_label) {
        return Err(Error::custom("no Composition can have this name"));
    }
    Ok(name)
}

fn deserialize_namespace<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match deserialize_name(deserializer) {
        Ok(namespace) if !namespace.contains('.') => Ok(namespace),
        _ => Err(Error::custom("no Composition can have this namespace")),
    }
}

fn is_label(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

fields! {
    /// Asks for the function to be run. Subject: `rondo.work.synthesize.NS.NAME`.
    pub struct SynthesizeWork {
        /// The in-flight synthesis.
        required job: Job,
        /// The Synthesizer that the Composition resolves to.
        required synthesizer: String,
        /// Asks for the preflight of the rollout with this number instead. The job then names the Synthesizer.
        preflight: i64,
        /// The UUID of the newest synthesis, if something that it looked up has changed. The job's synthesis is then
        /// dispatched only if the result differs, and otherwise a receipt is sent.
        refreshes: String,
        /// The dispatch, unless the watcher has written it to the status.
        unwritten: Option<SealedStatus>,
    }
}

fields! {
    /// A change to the status that the watcher has decided on, and leaves to the next stage's write.
    pub struct SealedStatus {
        /// The key that sealed the change.
        #[serde(rename = "keyID")]
        required key_id: String,
        /// The sealed change in base64.
        required data: String,
    }
}

fields! {
    /// Hands over the sealed output of a function. Subject: `rondo.work.slice.NS.NAME`.
    pub struct SliceWork {
        /// The in-flight synthesis.
        required job: Job,
        /// The key that sealed the output.
        #[serde(rename = "keyID")]
        required key_id: String,
        /// The output in base64, if it is small.
        data: String,
        /// The output's name in the object store, if it is large.
        object: String,
    }
}

fields! {
    /// Asks for a reconcile of the current synthesis. Subject: `rondo.work.apply.NS.NAME`.
    pub struct ApplyWork {
        /// The synthesis that the sender believes to be current.
        required job: Job,
        /// Identifies this message, and comes back in the receipt.
        token: String,
        /// What deserves a look although the slices say that it is done.
        hints: Hints,
        /// That the Composition's deletion may begin, unless the watcher has written that to the status.
        unwritten: Option<SealedStatus>,
    }
}

impl ApplyWork {
    /// Whether the slicer has sent this after a commit. Only the watcher's messages have a token.
    pub fn is_from_slicer(&self) -> bool {
        self.token.is_empty()
    }
}

fields! {
    /// What deserves another look.
    pub struct Hints {
        /// Objects that seem to have changed.
        changed: Vec<ObjectRef>,
        /// Objects that somebody keeps changing, whose drift is to be shown and not yet repaired.
        delayed: Vec<ObjectRef>,
        /// Objects that carry the Composition's marks and seem to be in no slice.
        #[serde(rename = "strays")]
        orphans: Vec<ObjectRef>,
        /// Whether every object is to be checked, because there are too many to list or they cannot be watched.
        all: bool,
        /// The reconcile intervals that have come round, in milliseconds.
        due: Vec<i64>,
        /// Set if a rollout wants the health of the live objects, which is recorded under this name.
        check: String,
        /// Monitored objects whose health may have changed.
        health: Vec<ObjectRef>,
    }
}

fields! {
    /// An object in the target cluster.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct ObjectRef {
        /// Its kind.
        #[serde(flatten)]
        required kind: KindRef,
        /// Its namespace, if it has one.
        namespace: String,
        /// Its name.
        required name: String,
    }
}

fields! {
    /// Tells the watcher that a reconcile has ended, or that a refresh has changed nothing. Subject: `rondo.receipt`, in no stream.
    pub struct Receipt {
        /// The synthesis that the reconcile found to be current.
        required job: Job,
        /// The token of the message that asked for it.
        token: String,
        /// The Composition's resourceVersion after the reconcile.
        composition_version: String,
        /// The newest resourceVersion among its slices after the reconcile.
        slice_version: String,
        /// Set if something failed that no watch will report as fixed.
        retry: Option<Severity>,
        /// Those of the objects in `hints.health` whose health can change although they do not.
        unsettled: Vec<ObjectRef>,
    }
}

/// Stands for the namespace in the subject of a message about a Synthesizer.
pub const NO_NAMESPACE: &str = "-";

/// The token in the receipt of a refresh.
pub const REFRESHED: &str = "refreshed";
