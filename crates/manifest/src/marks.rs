//! The marks on an applied object, and whose it is.

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Prior, keys};
use rondo_objects::identity::{Key, digest, group, is_container, text};
use rondo_objects::{fields, meta};
use serde_json::{Map, Value, json};

use crate::adoption::Adopts;

/// The field managers under which Eno writes.
const ENO_MANAGERS: [&str; 2] = ["eno", "eno-reconciler"];
/// The annotations that are marks, beside the claims.
const ANNOTATIONS: [&str; 4] = [keys::HASH, keys::OWNER, keys::HOME, keys::KEEP];
/// In [`keys::KEEP`] and [`keys::RELEASED_BY`]: the object was there before its Composition wanted it.
pub const ADOPTED: &str = "adopted";
/// In [`keys::KEEP`]: the object's deletion strategy is to be orphaned.
pub const ORPHAN: &str = "orphan";

/// A Composition as the owner of objects.
#[derive(Clone, Debug)]
pub struct Owner {
    /// Its namespace and name.
    pub key: Key,
    /// Its UID, for owner references only: a restored Composition has a new one and still owns its objects.
    pub uid: String,
    /// The value of its set label.
    pub set: String,
    /// The identity of the cluster that holds it, if that is not the target.
    pub home: String,
    /// The field manager that writes its objects.
    pub manager: String,
    /// What it takes over by default.
    pub adopts: Adopts,
    /// Whether a Symphony has made it, and would give it another name if it were made again.
    pub is_variation: bool,
    /// Where the objects of its current synthesis may lie, if that is limited.
    pub reach: Option<rondo_api::Reach>,
}

/// The set label of a Composition.
pub fn set_of(composition: &Key) -> String {
    digest(&["set", &composition.namespace, &composition.name], 32)
}

/// A hash of content; keyed if the content is secret.
pub fn content_hash(bytes: &[u8], key: Option<&[u8; 32]>) -> String {
    let hash = key.map_or_else(|| blake3::hash(bytes), |key| blake3::keyed_hash(key, bytes));
    hash.to_hex().chars().take(32).collect()
}

fn identity_hash(object: &ObjectRef) -> String {
    digest(&[group(&object.kind), &object.kind.kind, &object.namespace, &object.name], 8)
}

/// The value of the hash mark: a version, then digests of the object's identity, of `salt` and of its content.
pub fn mark(object: &ObjectRef, salt: &[&str], content: &str) -> String {
    format!("1.{}.{}.{content}", identity_hash(object), digest(salt, 8))
}

/// Whether a mark was made for this object, and not copied along with the rest of another.
pub fn made_for(mark: &str, object: &ObjectRef) -> bool {
    mark.split('.').nth(1) == Some(&identity_hash(object))
}

/// The content digest in a mark.
pub fn content_of(mark: &str) -> &str {
    mark.rsplit('.').next().unwrap_or_default()
}

/// An annotation of a live object, or an empty string.
pub fn annotation<'a>(live: &'a Value, key: &str) -> &'a str {
    live["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

/// Whether [`keys::KEEP`] has this word.
pub fn is_kept_as(live: &Value, word: &str) -> bool {
    annotation(live, keys::KEEP).split(',').any(|one| one == word)
}

/// The Composition that a live object's annotations name as its last owner.
pub fn former_owner(live: &Value) -> Option<Key> {
    let released_by = annotation(live, keys::RELEASED_BY).split(',').next().unwrap_or_default();
    Key::parse(annotation(live, keys::OWNER)).or_else(|| Key::parse(released_by))
}

/// The `managedFields` of a live object.
pub fn managed_fields(live: &Value) -> &[Value] {
    live["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

/// The set that a live object's label names, or an empty string.
pub fn set_label(live: &Value) -> &str {
    live["metadata"]["labels"][keys::SET].as_str().unwrap_or_default()
}

/// Whether the marks on a live object are Rondo's own work. Controllers copy labels to objects of their own.
pub fn genuine(live: &Value, object: &ObjectRef, manager: &str) -> bool {
    let mark = annotation(live, keys::HASH);
    fields::holds(managed_fields(live), manager, &["metadata", "labels", keys::SET])
        && (mark.is_empty() || made_for(mark, object))
}

/// Whose a live object is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// It carries our marks.
    Marked,
    /// It has none, but a slice records that we applied this very object.
    Recorded {
        /// Whether that record says that it was there before.
        adopted: bool,
    },
    /// Another set's; with the Composition, if that lives in our cluster.
    Other(Option<Key>),
    /// Nobody's.
    Free,
}

/// How a live object came to be, as far as that bears on deleting it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Rondo made it, and it is this Composition's.
    Made,
    /// It is this Composition's, and was there before.
    Adopted,
    /// It is no Composition's.
    Foreign,
    /// It is this other Composition's.
    OtherComposition(String),
}

impl Owner {
    /// A Composition, whose objects `manager` writes.
    pub fn of(composition: &Composition, home: &str, manager: &str) -> Self {
        let key = Key::of(&composition.metadata);
        Self {
            set: set_of(&key),
            uid: meta::uid(&composition.metadata).into(),
            home: home.into(),
            manager: manager.into(),
            adopts: Adopts::of(composition),
            is_variation: meta::controller(&composition.metadata, "Symphony").is_some(),
            reach: composition.status.current_synthesis.as_ref().and_then(|current| current.reach.clone()),
            key,
        }
    }

    /// Whose `live` is, given what the slices record.
    pub fn judge(&self, live: &Value, object: &ObjectRef, record: Option<&Prior>) -> Ownership {
        let (label, genuine) = (set_label(live), genuine(live, object, &self.manager));
        if label == self.set && genuine {
            // A namesake in another cluster may want it still; only wanting it ourselves makes it ours.
            let home = annotation(live, keys::HOME);
            return if home.is_empty() || self.home.is_empty() || home == self.home {
                Ownership::Marked
            } else {
                Ownership::Free
            };
        }
        let foreign = !label.is_empty() && label != self.set;
        if foreign && (genuine || made_for(annotation(live, keys::HASH), object)) {
            let here = annotation(live, keys::HOME) == self.home;
            return Ownership::Other(
                Key::parse(annotation(live, keys::OWNER)).filter(|key| here && set_of(key) == label),
            );
        }
        let entries = managed_fields(live);
        let recorded = record.is_some_and(|record| match &record.live {
            Some(recorded) => recorded.uid == text(live, "/metadata/uid"),
            None => {
                record.bare || entries.is_empty() || entries.iter().any(|entry| self.wrote(text(entry, "/manager")))
            }
        });
        let adopted = record.and_then(|record| record.live.as_ref()).is_some_and(|recorded| recorded.adopted);
        if recorded && !foreign { Ownership::Recorded { adopted } } else { Ownership::Free }
    }

    /// Whether a live object belongs to a Helm release of this Composition's name and namespace.
    pub fn was_helms(&self, live: &Value) -> bool {
        ["name", "namespace"].map(|part| annotation(live, &format!("meta.helm.sh/release-{part}")))
            == [&self.key.name, &self.key.namespace]
    }

    fn wrote(&self, manager: &str) -> bool {
        manager == self.manager || ENO_MANAGERS.contains(&manager)
    }

    /// Whether a live object that is not ours was once that of a Composition of this name. That may have released it,
    /// or have left its marks on it, as in a backup.
    pub fn had(&self, live: &Value, object: &ObjectRef) -> bool {
        let mark = annotation(live, keys::HASH);
        let is_copied = !mark.is_empty() && !made_for(mark, object);
        former_owner(live).is_some_and(|former| !is_copied && self.succeeds(&former))
    }

    /// A Symphony names a Composition after its variation, with a suffix that changes when the Symphony is made again.
    fn succeeds(&self, former: &Key) -> bool {
        fn variation(key: &Key) -> Option<(&str, &str)> {
            Some((&key.namespace, key.name.rsplit_once('-')?.0))
        }
        *former == self.key || self.is_variation && variation(former) == variation(&self.key)
    }

    /// Whether a live object was there before a Composition of this name wanted it.
    pub fn adopted(&self, live: &Value, object: &ObjectRef, ownership: &Ownership) -> bool {
        match ownership {
            _ if is_kept_as(live, ADOPTED) => true,
            // Every release has marked these when it adopted them.
            Ownership::Marked if is_container(&object.kind) => false,
            Ownership::Marked => self.was_created_by_another(live),
            Ownership::Recorded { adopted } => *adopted || self.was_created_by_another(live),
            Ownership::Other(_) | Ownership::Free => {
                let released_as = annotation(live, keys::RELEASED_BY).split(',').nth(1);
                !self.had(live, object) || released_as == Some(ADOPTED) || self.was_created_by_another(live)
            }
        }
    }

    /// Eno and release 0.2.0 left no trace of adopting most objects. But whoever created one still holds a field that
    /// cannot be changed: a Namespace's name label, a CRD's names, a claim's access modes or a Secret's type.
    fn was_created_by_another(&self, live: &Value) -> bool {
        const SET_AT_CREATION: [&str; 4] = [
            "/f:metadata/f:labels/f:kubernetes.io~1metadata.name",
            "/f:spec/f:names",
            "/f:spec/f:accessModes",
            "/f:type",
        ];
        let entries = managed_fields(live);
        let bare = !entries.iter().any(|entry| self.wrote(text(entry, "/manager")));
        let created_it = |entry: &Value| {
            // An apply of only a name makes no entry, and the server later files what it made under this one.
            let unsigned = bare && entry["manager"] == "before-first-apply";
            !(self.wrote(text(entry, "/manager")) || unsigned)
                && text(entry, "/subresource").is_empty()
                && SET_AT_CREATION.iter().any(|field| entry["fieldsV1"].pointer(field).is_some())
        };
        entries.iter().any(created_it)
    }

    /// How `live` came to be, given whose it is.
    pub fn origin(&self, live: &Value, object: &ObjectRef, ownership: &Ownership) -> Origin {
        match ownership {
            Ownership::Other(_) => Origin::OtherComposition(annotation(live, keys::OWNER).into()),
            Ownership::Free => Origin::Foreign,
            _ if self.adopted(live, object, ownership) => Origin::Adopted,
            Ownership::Marked | Ownership::Recorded { .. } => Origin::Made,
        }
    }

    /// The same where a Composition may delete what it no longer owns, as its hooks and Patches may.
    pub fn origin_even_if_released(&self, live: &Value, object: &ObjectRef) -> Origin {
        match self.judge(live, object, None) {
            Ownership::Free if !self.adopted(live, object, &Ownership::Free) => Origin::Made,
            ownership => self.origin(live, object, &ownership),
        }
    }

    /// The metadata that makes an object ours, as a merge patch. `keep` may be empty.
    pub fn marks(&self, mark: &str, keep: &str) -> Value {
        let optional = |value: &str| if value.is_empty() { Value::Null } else { value.into() };
        json!({"metadata": {
            "labels": {keys::SET: self.set},
            "annotations": {keys::HASH: mark, keys::OWNER: self.key.to_string(), keys::HOME: optional(&self.home), keys::KEEP: optional(keep)},
        }})
    }

    /// The annotation with which this Composition claims another's object.
    pub fn claim_key(&self) -> String {
        format!("{}{}", keys::CLAIM_PREFIX, self.set)
    }

    /// The other Compositions that claim a live object.
    pub fn claimants(&self, live: &Value) -> Vec<Key> {
        let annotations = live["metadata"]["annotations"].as_object().into_iter().flatten();
        let claimant = |(key, value): (&String, &Value)| {
            let set = key.strip_prefix(keys::CLAIM_PREFIX).filter(|set| *set != self.set)?;
            Key::parse(value.as_str()?).filter(|claimant| set_of(claimant) == set)
        };
        annotations.filter_map(claimant).collect()
    }

    /// The merge patch that lets go of an object: to `heir` if there is one, else to nobody.
    pub fn release(&self, live: &Value, heir: Option<&Key>) -> Value {
        let (label, annotations): (Value, Map<String, Value>) = match heir {
            Some(heir) => {
                let claim = format!("{}{}", keys::CLAIM_PREFIX, set_of(heir));
                (
                    set_of(heir).into(),
                    [(keys::OWNER.into(), heir.to_string().into()), (claim, Value::Null)].into_iter().collect(),
                )
            }
            None => {
                let origin = if is_kept_as(live, ADOPTED) { format!(",{ADOPTED}") } else { String::new() };
                let released_by = (keys::RELEASED_BY.into(), format!("{}{origin}", self.key).into());
                let removed = ANNOTATIONS.iter().map(|key| (key.to_string(), Value::Null));
                (Value::Null, removed.chain([released_by]).collect())
            }
        };
        let mut patch = json!({"metadata": {"labels": {keys::SET: label}, "annotations": annotations}});
        let references = live["metadata"]["ownerReferences"].as_array().map_or(&[][..], Vec::as_slice);
        let ours = |reference: &&Value| reference["kind"] == "Composition" && reference["name"] == *self.key.name;
        if references.iter().any(|reference| ours(&reference)) {
            patch["metadata"]["ownerReferences"] =
                references.iter().filter(|reference| !ours(reference)).cloned().collect();
        }
        patch
    }
}

/// Whether a label or annotation is a mark, which only Rondo sets.
pub fn is_mark(key: &str) -> bool {
    key == keys::SET || key == keys::RELEASED_BY || ANNOTATIONS.contains(&key) || key.starts_with(keys::CLAIM_PREFIX)
}

/// Whether somebody has protected a live object from deletion, for Rondo, Helm or wrangler.
pub fn protected(live: &Value) -> bool {
    let meta = &live["metadata"];
    // Anything but a clear "true" was meant to protect.
    let refuses = |value: &Value| value.as_str().is_some_and(|value| !matches!(value, "" | "true"));
    refuses(&meta["annotations"][keys::PRUNE])
        || refuses(&meta["labels"][keys::PRUNE])
        || annotation(live, "helm.sh/resource-policy").trim().eq_ignore_ascii_case("keep")
        || meta["labels"]["objectset.rio.cattle.io/prune"] == "false"
}
