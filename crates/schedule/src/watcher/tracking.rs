//! What the watcher remembers of slices and live objects, and when the two disagree.

use std::collections::BTreeSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, InputRevision, Live, ResourceSlice, keys};
use rondo_manifest::marks;
use rondo_manifest::policy::{Intervals, Modes, Rules};
use rondo_objects::identity::{self, Key, subject, text, version_number};
use rondo_objects::{fields, meta};
use rondo_slices::{codec, history, stored};
use rondo_status::inputs;
use serde_json::{Value, json};

/// An object of a slice, without its manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracked {
    /// The object, with the namespace defaulted.
    pub object: ObjectRef,
    /// How the applier left it.
    pub live: Option<Live>,
    /// What the watcher has to look out for.
    pub interest: Interest,
    /// Whether its state shows an error.
    pub failed: bool,
}

/// What the watcher looks out for in an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Nothing: it has never been applied, or the applier leaves it alone.
    None,
    /// A change to the fields that were applied.
    Drift,
    /// Any change.
    Follow,
    /// Its return, for it has been pruned.
    Buried,
}

/// A slice, without its manifests.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Digest {
    /// Its namespace and name.
    pub key: Key,
    /// Its UID.
    pub uid: String,
    /// The name of its Composition.
    pub composition: String,
    /// The UID of its Composition.
    pub composition_uid: String,
    /// The synthesis that wrote it.
    pub written_by: String,
    /// Whether its deletion has begun.
    pub terminating: bool,
    /// Its objects.
    pub objects: Vec<Tracked>,
    /// Whether Eno stored something in it that Rondo cannot parse.
    pub unparsed: bool,
    /// Whether a part of a `--resource-filter` looks after any of them.
    pub(super) divided: bool,
    /// A digest of how far its objects have come, by which one part learns that another has moved.
    pub(super) progress: String,
    /// The number of the event that brought it.
    pub(super) seen: u64,
    intervals: BTreeSet<i64>,
    /// Eno records no intervals, so the distinct annotations that set them are kept.
    eno_heads: Vec<Value>,
}

impl Digest {
    /// Reduces a slice, for the watcher of one part or, if that is empty, of the whole.
    pub fn of(slice: &ResourceSlice, part: &str) -> Self {
        let owner = meta::controller(&slice.metadata, "Composition");
        let mut digest = Self {
            key: Key::of(&slice.metadata),
            uid: meta::uid(&slice.metadata).into(),
            composition: owner.map(|owner| owner.name.clone()).unwrap_or_default(),
            composition_uid: owner.map(|owner| owner.uid.clone()).unwrap_or_default(),
            written_by: slice.spec.synthesis_uuid.clone(),
            terminating: meta::deleting(&slice.metadata),
            ..Self::default()
        };
        for (index, entry) in slice.spec.resources.iter().enumerate() {
            let from_eno = slice.spec.format == 0;
            let Ok(head) = stored::head(codec::readable(entry)) else {
                digest.unparsed |= from_eno;
                continue;
            };
            let state = slice.status.resources.get(index).cloned().unwrap_or_default();
            digest.divided |= !state.part.is_empty();
            if !part.is_empty() {
                let failed = !state.reconciliation_error.is_empty();
                let step =
                    format!("{:?}", (state.reconciled, state.ready.is_some(), state.deleted, failed, &state.synthesis));
                digest.progress = identity::digest(&[&digest.progress, &step], 12);
            }
            if state.part != part && !(entry.deleted && state.deleted) {
                let object = subject(&head, &digest.key.namespace);
                digest.objects.push(Tracked { object, live: None, interest: Interest::None, failed: false });
                continue;
            }
            // Until its turn comes, an object stands as the synthesis before left it.
            let prior = entry.prior.as_ref().filter(|_| !state.reconciled && !state.follow);
            let live = state.live.or_else(|| prior?.live.clone());
            let interest = match &live {
                _ if entry.deleted && state.deleted => Interest::Buried,
                _ if state.follow => Interest::Follow,
                Some(live) if !entry.deleted && !state.deleted && !live.mark.is_empty() => Interest::Drift,
                _ => Interest::None,
            };
            digest.intervals.extend((state.interval_millis > 0).then_some(state.interval_millis));
            if from_eno && !entry.deleted {
                digest.unparsed |=
                    !Rules::parse("", &head).malformed.is_empty() || Modes::parse(&head, &Value::Null).is_err();
                let names = [keys::RECONCILE_INTERVAL, keys::USE_DEFAULT_RECONCILE_INTERVAL];
                let timing: Value = names
                    .iter()
                    .filter_map(|key| Some((*key, head["metadata"]["annotations"].get(key)?.clone())))
                    .collect();
                let timing = json!({"metadata": {"annotations": timing}});
                digest.eno_heads.extend((!digest.eno_heads.contains(&timing)).then_some(timing));
            }
            let failed = !state.reconciliation_error.is_empty();
            let hook = state.hooks.and_then(|hooks| hooks.awaited);
            let object = hook.unwrap_or_else(|| subject(&head, &digest.key.namespace));
            digest.objects.push(Tracked { object, live, interest, failed });
        }
        digest.objects.shrink_to_fit();
        digest
    }

    /// The reconcile intervals of its objects, in milliseconds.
    pub fn intervals(&self, composition: impl Fn() -> Value, timing: Intervals) -> BTreeSet<i64> {
        let modes = self.eno_heads.iter().filter_map(|head| Modes::parse(head, &composition()).ok());
        modes
            .map(|modes| timing.millis(&modes))
            .filter(|millis| *millis > 0)
            .chain(self.intervals.iter().copied())
            .collect()
    }
}

/// What the watcher keeps of a namespace.
pub struct Namespace {
    pub(super) name: String,
    /// Its UID, if Rondo recreated it and has yet to delete it.
    pub(super) recreated: Option<String>,
}

impl Namespace {
    /// The field manager that tells a namespace that Rondo recreated from one that merely carries the annotation.
    pub const MANAGER: &str = "rondo-recovery";

    /// Reduces its metadata.
    pub fn of(json: &str) -> Option<Self> {
        let live: Value = serde_json::from_str(json).ok()?;
        let ours = fields::holds(
            marks::managed_fields(&live),
            Self::MANAGER,
            &["metadata", "annotations", keys::RECREATION_REASON],
        );
        let recreated = (ours && !meta::terminating(&live)).then(|| text(&live, "/metadata/uid").into());
        Some(Self { name: text(&live, "/metadata/name").into(), recreated })
    }
}

/// What a metadata watch shows of an object.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    /// Its revision as an input, without the key.
    pub revision: InputRevision,
    /// Its version in a list, if that is another.
    pub listed_as: Option<Box<str>>,
    /// Whether its deletion has begun.
    pub terminating: bool,
    /// The marks, if they are Rondo's own work.
    pub marks: Option<Box<Marks>>,
}

/// The marks of a sighted object.
#[derive(Clone, Debug, PartialEq)]
pub struct Marks {
    /// The set that owns it.
    pub set: String,
    /// Its hash mark.
    pub mark: String,
    /// A digest of the fields that Rondo holds.
    pub fields: String,
}

impl Sighting {
    /// Reduces the metadata of `object`.
    pub fn of(live: &Value, object: &ObjectRef, manager: &str) -> Self {
        let marks = (!marks::set_label(live).is_empty() && marks::genuine(live, object, manager)).then(|| Marks {
            set: marks::set_label(live).into(),
            mark: marks::annotation(live, keys::HASH).into(),
            fields: fields::fingerprint(marks::managed_fields(live), manager),
        });
        Self {
            revision: inputs::revision_of("", live),
            listed_as: inputs::outputs_version(live).map(Into::into),
            terminating: meta::terminating(live),
            marks: marks.map(Box::new),
        }
    }
}

/// Why an object deserves another look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// It is waited for, and has changed.
    Changed,
    /// What was applied seems to have been changed or removed.
    Drifted,
}

impl Tracked {
    /// Whether the applier left the object with the Composition's marks on it, so that the watch by label shows it.
    pub fn owned(&self) -> bool {
        self.live.as_ref().is_some_and(|live| !live.mark.is_empty())
    }

    /// Compares the record with what a watch shows. If that watch may be behind the record, `reached` is its version.
    ///
    /// A watch that has listed since the record was made cannot be behind, and versions must then not be compared,
    /// since a restored etcd hands out old ones again.
    pub fn suspect(&self, seen: Option<&Sighting>, reached: Option<u64>) -> Option<Suspicion> {
        let changed = (self.interest == Interest::Follow).then_some(Suspicion::Changed);
        if matches!(self.interest, Interest::None | Interest::Buried) {
            return None;
        }
        let Some(record) = &self.live else { return seen.and(changed) };
        let recorded = version_number(&record.resource_version);
        let Some(seen) = seen else {
            // Absence means nothing to a watch that has not reached the object's creation.
            let missed = !record.gone && reached.is_none_or(|reached| reached >= recorded);
            return if self.owned() { Some(Suspicion::Drifted) } else { changed }.filter(|_| missed);
        };
        let version = &seen.revision.resource_version;
        if reached.is_some() && (*version == record.resource_version || version_number(version) < recorded) {
            return None;
        }
        let same = |marks: &Marks| marks.mark == record.mark && marks.fields == record.fields;
        let intact = !record.gone
            && seen.revision.uid == record.uid
            && !seen.terminating
            && seen.marks.as_deref().is_some_and(same);
        // What was tolerated or is on its way out is recorded as it is, though that is not intact.
        let as_recorded = *version == record.resource_version
            && seen.revision.uid == record.uid
            && (!self.owned() || record.drifted || seen.terminating || intact);
        if self.owned() && !intact { Some(Suspicion::Drifted) } else { changed }.filter(|_| !as_recorded)
    }
}

/// Whether a slice is still of use to its Composition. An earlier one is not worth holding up its deletion for.
pub fn in_use(composition: &Composition, slice: &Digest) -> bool {
    let status = &composition.status;
    let current = status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
    current.chain(history::slices(composition).filter(|_| !slice.terminating)).any(|one| one.name == slice.key.name)
        || status.in_flight_synthesis.as_ref().is_some_and(|synthesis| synthesis.uuid == slice.written_by)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracked(interest: Interest) -> Tracked {
        let live = Live {
            uid: "u".into(),
            resource_version: "10".into(),
            mark: "m".into(),
            fields: "f".into(),
            ..Default::default()
        };
        Tracked { object: ObjectRef::default(), live: Some(live), interest, failed: false }
    }

    fn seen(version: &str, fields: &str) -> Sighting {
        let marks = Marks { set: "s".into(), mark: "m".into(), fields: fields.into() };
        Sighting {
            revision: inputs::revision_of("", &json!({"metadata": {"uid": "u", "resourceVersion": version}})),
            listed_as: None,
            terminating: false,
            marks: Some(marks.into()),
        }
    }

    #[test]
    fn a_watch_that_is_behind_raises_no_suspicion() {
        let tracked = tracked(Interest::Drift);
        assert_eq!(tracked.suspect(None, Some(9)), None);
        assert_eq!(tracked.suspect(Some(&seen("9", "other")), Some(9)), None);
        assert_eq!(tracked.suspect(None, Some(10)), Some(Suspicion::Drifted));
        assert_eq!(tracked.suspect(Some(&seen("11", "other")), Some(11)), Some(Suspicion::Drifted));
    }

    #[test]
    fn a_watch_that_has_listed_since_is_believed_whatever_its_versions() {
        let tracked = tracked(Interest::Drift);
        for sighting in [None, Some(seen("9", "other")), Some(seen("10", "other"))] {
            assert_eq!(tracked.suspect(sighting.as_ref(), None), Some(Suspicion::Drifted));
        }
        assert_eq!(tracked.suspect(Some(&seen("9", "f")), None), None);
    }

    #[test]
    fn a_change_to_the_fields_of_others_matters_only_to_those_who_wait() {
        assert_eq!(tracked(Interest::Drift).suspect(Some(&seen("11", "f")), Some(11)), None);
        assert_eq!(tracked(Interest::Follow).suspect(Some(&seen("11", "f")), Some(11)), Some(Suspicion::Changed));
    }
}
