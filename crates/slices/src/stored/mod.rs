//! The objects of a synthesis, as they are read back out of its slices.

mod head;
mod read;

use rondo_api::messages::ObjectRef;
use rondo_api::{Live, Prior, ResourceState};
use rondo_manifest::desired;
use rondo_objects::identity::{self, is_patch, subject};
use serde_json::{Value, json};

pub use self::head::{Head, head};
pub use self::read::{Contents, UnreadableEntry, decoded_size, read, take};
use crate::codec::{Content, Unreadable};

/// Where an entry is: the index of its slice, and its index in that slice.
pub type Place = (usize, usize);

/// One object of a synthesis.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The entries that hold the manifest. The first one has the state. Empty for an object that is in no slice.
    pub places: Vec<Place>,
    /// The object, with the namespace defaulted.
    pub object: ObjectRef,
    /// Whether the manifest is a Patch of that object.
    pub patch: bool,
    /// Whether the manifest is a tombstone.
    pub deleted: bool,
    /// The manifest, if it can be read.
    pub content: Result<Content, Unreadable>,
    /// The manifest's identity and annotations, which can be read even if the sealing key is lost.
    pub head: Head,
    /// See [`rondo_api::Manifest::since`].
    pub since: String,
    /// See [`rondo_api::Manifest::among`].
    pub among: i64,
    /// See [`rondo_api::Manifest::prior`].
    pub prior: Option<Prior>,
    /// Whether Eno wrote the slice.
    pub from_eno: bool,
    /// What the applier has recorded about the object.
    pub state: ResourceState,
}

impl Stored {
    /// A manifest of an output that is in no slice yet, or `None` if it names no object.
    pub fn unsliced(content: Content, namespace: &str) -> Option<Self> {
        let head = head(&content.text).ok()?;
        Some(Self {
            places: Vec::new(),
            object: subject(&head, namespace),
            patch: is_patch(&head),
            deleted: false,
            content: Ok(content),
            head: head.into(),
            since: String::new(),
            among: 0,
            prior: None,
            from_eno: false,
            state: ResourceState::default(),
        })
    }

    /// Whether this is an object that should exist, rather than a tombstone, a Patch or a pseudo-kind.
    pub fn is_desired(&self) -> bool {
        !self.deleted && !self.patch && !identity::is_pseudo(&self.object.kind)
    }

    /// Whether this is a tombstone whose object the applier has deleted, released or left alone.
    pub fn is_finished_tombstone(&self) -> bool {
        self.deleted && self.state.deleted
    }

    /// Whether the manifest is readable and is stored unsealed.
    pub fn is_in_the_open(&self) -> bool {
        self.content.as_ref().is_ok_and(|content| !content.sealed)
    }

    /// Whether the object existed when the applier last looked at it.
    pub(crate) fn was_last_seen_alive(&self) -> bool {
        self.state.live.as_ref().is_some_and(|live| !live.gone)
    }

    /// The index of the slice of each entry that holds the manifest.
    pub(crate) fn slice_indexes(&self) -> impl Iterator<Item = usize> {
        self.places.iter().map(|(slice, _)| *slice)
    }

    /// Whether deleting this Namespace or CRD would delete `other`, which may turn out to be cluster-scoped.
    pub fn contains(&self, other: &ObjectRef) -> bool {
        if identity::is_namespace(&self.object.kind) {
            return other.namespace == self.object.name && !identity::is_container(&other.kind);
        }
        let other_kind = (identity::group(&other.kind), other.kind.kind.as_str());
        identity::is_crd(&self.object.kind) && identity::defined_by(&self.head.get()) == other_kind
    }

    /// The proof, if there is any, that this Composition has applied the object.
    ///
    /// Its field `unchanged` says whether what was applied is this very manifest.
    pub fn applied(&self) -> Option<Prior> {
        let state = &self.state;
        if self.patch || state.deleted {
            return None;
        }
        if let Some(live) = &state.live
            && !live.mark.is_empty()
        {
            let applied_now = state.reconciled && state.reconciliation_error.is_empty();
            let applied_earlier = self.prior.as_ref().is_some_and(|prior| prior.unchanged);
            let unchanged = applied_now || applied_earlier;
            return Some(Prior { live: Some(live.clone()), unchanged, ..Prior::default() });
        }
        if self.from_eno {
            return Some(self.applied_by_eno());
        }
        // The applier has finished with the object and left no mark on it, so the Composition does not own it.
        if state.live.is_some() && state.reconciled && !self.deleted {
            return None;
        }
        self.prior.clone()
    }

    /// Eno records no UID, and forgets what an earlier synthesis applied. So whatever its slices list counts as
    /// possibly applied, and the live object's field managers decide.
    fn applied_by_eno(&self) -> Prior {
        let state = &self.state;
        let was_reached = self.deleted || state.reconciled || state.ready.is_some() || state.live.is_some();
        Prior {
            live: None,
            unchanged: state.reconciled,
            bare: was_reached && self.is_bare(),
            confirmed: state.reconciled && !self.deleted,
        }
    }

    /// Whether the synthesis with this UUID, or an output that is in no slice yet, is the first to desire the object.
    pub fn is_new_in(&self, synthesis: &str) -> bool {
        self.prior.is_none() && (self.places.is_empty() || self.since == since(synthesis))
    }

    /// Resets the state for the deletion of the Composition. Only the proof that the object was applied is kept.
    pub fn begin_deletion(&mut self) {
        self.prior = self.applied();

        let state = &mut self.state;
        // With the rest of the state cleared, this is what still shows that Eno had reached a bare object.
        if state.live.is_none() && self.prior.as_ref().is_some_and(|prior| prior.bare) {
            state.live = Some(Live::default());
        }
        state.deleted = false;
        state.reconciled = false;
        state.follow = false;
        state.ready = None;
        state.waiting.clear();
        state.reconciliation_error.clear();
    }

    /// Whether the manifest sets nothing but the object's identity, so that applying it makes no field manager.
    fn is_bare(&self) -> bool {
        let Ok(content) = &self.content else { return false };
        let Ok(manifest) = serde_json::from_str(&content.text) else { return false };

        let mut body = desired::clean(manifest, &self.object);
        let no_identity = json!({"apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null}});
        json_patch::merge(&mut body, &no_identity);
        sets_nothing(&body)
    }
}

fn sets_nothing(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(sets_nothing),
        Value::Bool(_) | Value::Number(_) | Value::String(_) => false,
    }
}

/// What [`rondo_api::Manifest::since`] holds for an object that this synthesis is the first to desire.
pub fn since(synthesis: &str) -> String {
    identity::digest(&[synthesis], 8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{contents, from};

    fn stored(state: &Value, prior: &Value) -> Stored {
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": "v"}});
        let unsliced = Stored::unsliced(contents(vec![manifest]).remove(0), "home").unwrap();
        Stored { state: from(state.clone()), prior: from(prior.clone()), ..unsliced }
    }

    #[test]
    fn a_mark_or_an_earlier_record_proves_that_an_object_was_applied() {
        let marked = json!({"mark": "new"});
        let earlier = json!({"live": {"mark": "old"}});
        let cases = [
            // The state, the earlier record, and the proof that follows.
            (json!({}), Value::Null, Value::Null),
            (json!({}), earlier.clone(), earlier.clone()),
            (json!({"live": marked}), earlier.clone(), json!({"live": marked})),
            (json!({"live": marked, "reconciled": true}), Value::Null, json!({"live": marked, "unchanged": true})),
            (json!({"live": {}, "reconciled": true}), earlier.clone(), Value::Null),
            (json!({"live": marked, "deleted": true}), earlier, Value::Null),
        ];
        for (state, prior, proof) in cases {
            assert_eq!(stored(&state, &prior).applied(), from(proof), "{state} after {prior}");
        }
    }

    #[test]
    fn what_eno_lists_may_be_applied_and_what_it_reconciled_is_confirmed() {
        let by_eno = |state: Value| Stored { from_eno: true, ..stored(&state, &Value::Null) }.applied();
        assert_eq!(by_eno(json!({})), Some(Prior::default()));
        assert_eq!(by_eno(json!({"reconciled": true})), from(json!({"unchanged": true, "confirmed": true})));
    }
}
