//! What the marks on a live object mean to one Composition, and how it sets and removes its own.

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Prior, Reach, keys};
use rondo_objects::identity::{Key, is_container};
use rondo_objects::json::{items, members, text};
use rondo_objects::meta;
use serde_json::{Value, json};

use super::OWNERSHIP_ANNOTATIONS;
use super::hash::{made_for, set_of};
use super::read::{
    Keep, ReleasedBy, annotation, former_owner, genuine, has_copied_hash, is_written_by_argo_cd, managed_fields,
    set_label,
};
use crate::eno;

/// Fields that cannot change, so that whoever created an object still holds them: a Namespace's name label, a CRD's
/// names, a claim's access modes and a Secret's type. Each is a JSON pointer into `fieldsV1`.
const SET_AT_CREATION: [&str; 4] =
    ["/f:metadata/f:labels/f:kubernetes.io~1metadata.name", "/f:spec/f:names", "/f:spec/f:accessModes", "/f:type"];

/// A Composition as the owner of objects.
#[derive(Clone, Debug)]
pub struct Owner {
    /// The Composition's namespace and name.
    pub key: Key,
    /// The Composition's UID, for owner references only: a restored Composition has a new one and still owns its
    /// objects.
    pub uid: String,
    /// The value of the set label on its objects.
    pub set: String,
    /// The identity of the cluster that holds the Composition. Empty if its objects are in that cluster too.
    pub home: String,
    /// The field manager that writes its objects.
    pub manager: String,
    /// Which existing objects the Composition takes over by default.
    pub adopts: Adopts,
    /// The revision of the current synthesis's release, if that is a chart's.
    pub release_revision: Option<i64>,
    /// Whether the Composition says that its chart was installed by another tool.
    pub is_imported: bool,
    /// Whether a Symphony has made the Composition, and would give it another name if it were made again.
    pub is_variation: bool,
    /// Where the objects of the current synthesis may lie, if that is limited.
    pub reach: Option<Reach>,
}

/// Which existing objects a Composition takes over without `rondo.dev/adopt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adopts {
    /// None. This is for instances, whose authors choose names, and for charts, since Helm adopts nothing either.
    Nothing,
    /// Any object that no other tool or controller visibly claims, as Eno's users expect.
    Unclaimed,
}

impl Adopts {
    /// The rule for a Composition's current synthesis.
    pub fn of(composition: &Composition) -> Self {
        let is_chart = composition.status.current_synthesis.as_ref().is_some_and(|current| current.release.is_some());
        let is_instance = !composition.spec.instance.is_empty();
        if is_chart || is_instance { Self::Nothing } else { Self::Unclaimed }
    }
}

/// Whose a live object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The object carries this Composition's marks.
    Marked,
    /// The object has no marks and has not been released, and a slice records that this Composition applied it.
    Recorded {
        /// Whether the record says that the object was there before.
        adopted: bool,
    },
    /// The object belongs to another Composition, which is named if it lives in the same cluster as this one.
    Other(Option<Key>),
    /// The object belongs to no Composition.
    Free,
}

/// How a live object came to be, as far as that bears on deleting it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The object is this Composition's, and Rondo made it.
    Made,
    /// The object is this Composition's, but was there before.
    Adopted,
    /// The object belongs to no Composition.
    Foreign,
    /// The object belongs to the Composition with this namespace and name.
    OtherComposition(String),
}

impl Owner {
    /// A Composition, whose objects `manager` writes.
    pub fn of(composition: &Composition, home: &str, manager: &str) -> Self {
        let key = Key::of(&composition.metadata);
        let current = composition.status.current_synthesis.as_ref();
        Self {
            set: set_of(&key),
            uid: meta::uid(&composition.metadata).into(),
            home: home.into(),
            manager: manager.into(),
            adopts: Adopts::of(composition),
            release_revision: current.and_then(|current| current.release.as_ref()).map(|release| release.revision),
            is_imported: meta::annotation(&composition.metadata, keys::IMPORTED_REVISION).is_some(),
            is_variation: meta::controller(&composition.metadata, "Symphony").is_some(),
            reach: current.and_then(|current| current.reach.clone()),
            key,
        }
    }

    /// Whether the current synthesis is a chart's.
    pub fn is_chart(&self) -> bool {
        self.release_revision.is_some()
    }

    /// Whose `live` is. `record` is what the slices say of an earlier apply of the object.
    pub fn ownership(&self, live: &Value, object: &ObjectRef, record: Option<&Prior>) -> Ownership {
        let label = set_label(live);
        let is_genuine = genuine(live, object, &self.manager);

        if label == self.set && is_genuine {
            // A Composition of the same name in another cluster may still want the object. It counts as nobody's, so
            // that this Composition may take it over but never prunes it.
            return if self.is_marked_from_another_cluster(live) { Ownership::Free } else { Ownership::Marked };
        }

        if !label.is_empty() && label != self.set {
            // Another installation has another field manager, so only the hash mark shows that its marks are no copy.
            let is_owned = is_genuine || made_for(annotation(live, keys::HASH), object);
            return if is_owned { Ownership::Other(self.other_owner(live)) } else { Ownership::Free };
        }

        // A slice may not have heard of a release yet, as when the next synthesis was committed during it. An object that
        // has been taken back since its release still has the annotation, but has an owner too.
        let has_no_owner = label.is_empty() && annotation(live, keys::OWNER).is_empty();
        let is_released = has_no_owner && !annotation(live, keys::RELEASED_BY).is_empty();
        match record {
            Some(record) if !is_released && self.is_recorded_object(live, record) => {
                Ownership::Recorded { adopted: record.live.as_ref().is_some_and(|recorded| recorded.adopted) }
            }
            _ => Ownership::Free,
        }
    }

    fn is_marked_from_another_cluster(&self, live: &Value) -> bool {
        let home = annotation(live, keys::HOME);
        !home.is_empty() && !self.home.is_empty() && home != self.home
    }

    /// The Composition that the marks name, if it lives in the same cluster as this one and matches the set label.
    fn other_owner(&self, live: &Value) -> Option<Key> {
        if annotation(live, keys::HOME) != self.home {
            return None;
        }
        Key::parse(annotation(live, keys::OWNER)).filter(|key| set_of(key) == set_label(live))
    }

    /// Whether `live` is the object that a slice records, and not a later one of the same name.
    fn is_recorded_object(&self, live: &Value, record: &Prior) -> bool {
        if let Some(recorded) = &record.live {
            return recorded.uid == text(live, "/metadata/uid");
        }
        // Without a recorded UID, the field managers are the only evidence.
        let entries = managed_fields(live);
        record.bare || entries.is_empty() || entries.iter().any(|entry| self.wrote(entry))
    }

    /// Whether an entry of `managedFields` is Rondo's or Eno's.
    fn wrote(&self, entry: &Value) -> bool {
        let manager = text(entry, "/manager");
        manager == self.manager || eno::is_manager(manager)
    }

    /// Whether a live object belongs to a Helm release of this Composition's name and namespace.
    pub fn was_helms(&self, live: &Value) -> bool {
        annotation(live, "meta.helm.sh/release-name") == self.key.name
            && annotation(live, "meta.helm.sh/release-namespace") == self.key.namespace
    }

    /// Whether a live object is part of the release that this Composition takes the place of: Helm's of the same name,
    /// or one that was imported from Argo CD.
    pub fn replaces_manager_of(&self, live: &Value) -> bool {
        self.was_helms(live) || (self.is_imported && set_label(live).is_empty() && is_written_by_argo_cd(live))
    }

    /// Whether a live object once belonged to a Composition of this name. That Composition may have released it, or
    /// have left its marks on it, as in a backup.
    pub fn had(&self, live: &Value, object: &ObjectRef) -> bool {
        !has_copied_hash(live, object) && former_owner(live).is_some_and(|former| self.succeeds(&former))
    }

    /// Whether this Composition takes the place of `former`.
    fn succeeds(&self, former: &Key) -> bool {
        *former == self.key || (self.is_variation && without_suffix(former) == without_suffix(&self.key))
    }

    /// Whether a live object was there before a Composition of this name wanted it.
    pub fn adopted(&self, live: &Value, object: &ObjectRef, ownership: &Ownership) -> bool {
        if Keep::of(live).adopted {
            return true;
        }
        match ownership {
            // Every release of Rondo has set the keep mark on a Namespace or CRD that it adopted.
            Ownership::Marked if is_container(&object.kind) => false,
            Ownership::Marked => self.was_created_by_another(live),
            Ownership::Recorded { adopted } => *adopted || self.was_created_by_another(live),
            Ownership::Other(_) | Ownership::Free => {
                !self.had(live, object) || ReleasedBy::of(live).adopted || self.was_created_by_another(live)
            }
        }
    }

    /// Whether another field manager holds a field that is set at creation. This is the only evidence for most objects
    /// that Eno or Rondo 0.2.0 adopted, since those left no mark of it.
    fn was_created_by_another(&self, live: &Value) -> bool {
        let entries = managed_fields(live);
        let has_own_entry = entries.iter().any(|entry| self.wrote(entry));

        entries.iter().any(|entry| {
            // An apply of only a name makes no entry, and the server later files its fields under this manager.
            let may_be_own_apply = !has_own_entry && entry["manager"] == "before-first-apply";
            if self.wrote(entry) || may_be_own_apply || !text(entry, "/subresource").is_empty() {
                return false;
            }
            SET_AT_CREATION.iter().any(|field| entry["fieldsV1"].pointer(field).is_some())
        })
    }

    /// How `live` came to be, given whose it is.
    pub fn origin(&self, live: &Value, object: &ObjectRef, ownership: &Ownership) -> Origin {
        match ownership {
            Ownership::Other(_) => Origin::OtherComposition(annotation(live, keys::OWNER).into()),
            Ownership::Free => Origin::Foreign,
            Ownership::Marked | Ownership::Recorded { .. } => {
                if self.adopted(live, object, ownership) {
                    Origin::Adopted
                } else {
                    Origin::Made
                }
            }
        }
    }

    /// Like [`Self::origin`], but an object that this Composition made and then released still counts as made by it.
    /// Hooks and Patches may delete such an object.
    pub fn origin_even_if_released(&self, live: &Value, object: &ObjectRef) -> Origin {
        match self.ownership(live, object, None) {
            Ownership::Free if !self.adopted(live, object, &Ownership::Free) => Origin::Made,
            ownership => self.origin(live, object, &ownership),
        }
    }

    /// The merge patch that marks an object as this Composition's.
    pub fn marks(&self, hash_mark: &str, keep: Keep) -> Value {
        let home = if self.home.is_empty() { Value::Null } else { self.home.as_str().into() };
        let mut marks = json!({"metadata": {
            "labels": {keys::SET: self.set},
            "annotations": {
                keys::HASH: hash_mark,
                keys::OWNER: self.key.to_string(),
                keys::HOME: home,
                keys::KEEP: keep.to_json(),
            },
        }});
        if let Some(revision) = self.release_revision.filter(|revision| *revision > 1) {
            marks["metadata"]["annotations"][keys::RELEASE_REVISION] = revision.to_string().into();
        }
        marks
    }

    /// The annotation with which this Composition claims another's object.
    pub fn claim_key(&self) -> String {
        claim_key(&self.set)
    }

    /// The other Compositions that claim a live object.
    pub fn claimants(&self, live: &Value) -> Vec<Key> {
        let mut claimants = Vec::new();
        for (key, value) in members(&live["metadata"]["annotations"]) {
            if let Some(set) = key.strip_prefix(keys::CLAIM_PREFIX)
                && set != self.set
                && let Some(claimant) = value.as_str().and_then(Key::parse)
                && set_of(&claimant) == set
            {
                claimants.push(claimant);
            }
        }
        claimants
    }

    /// The merge patch that gives up an object: to `heir` if there is one, and otherwise to nobody.
    pub fn release(&self, live: &Value, heir: Option<&Key>) -> Value {
        let mut patch = match heir {
            Some(heir) => marks_for_heir(heir),
            None => self.marks_of_release(live),
        };

        let references = items(&live["metadata"]["ownerReferences"]);
        let is_ours = |reference: &Value| reference["kind"] == "Composition" && reference["name"] == *self.key.name;
        if references.iter().any(is_ours) {
            let others = references.iter().filter(|reference| !is_ours(reference));
            patch["metadata"]["ownerReferences"] = others.cloned().collect();
        }
        patch
    }

    fn marks_of_release(&self, live: &Value) -> Value {
        let released_by = ReleasedBy { composition: Some(self.key.clone()), adopted: Keep::of(live).adopted };
        let mut annotations = json!({keys::RELEASED_BY: released_by.to_string()});
        for key in OWNERSHIP_ANNOTATIONS {
            annotations[key] = Value::Null;
        }
        json!({"metadata": {"labels": {keys::SET: null}, "annotations": annotations}})
    }
}

/// The merge patch that makes a claimant the owner, and removes its claim.
fn marks_for_heir(heir: &Key) -> Value {
    let set = set_of(heir);
    let annotations = json!({keys::OWNER: heir.to_string(), claim_key(&set): null});
    json!({"metadata": {"labels": {keys::SET: set}, "annotations": annotations}})
}

fn claim_key(set: &str) -> String {
    format!("{}{set}", keys::CLAIM_PREFIX)
}

/// A Symphony names a Composition after its variation, with a suffix that changes when the Symphony is made again.
fn without_suffix(composition: &Key) -> Option<(&str, &str)> {
    let (variation, _) = composition.name.rsplit_once('-')?;
    Some((&composition.namespace, variation))
}
