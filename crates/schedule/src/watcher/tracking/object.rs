//! What a slice records of one object, and whether a watch shows something else.

use std::sync::Arc;

use rondo_api::Live;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::version_number;

use super::observed::ObservedMetadata;

/// An object of a slice, without its manifest.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackedObject {
    /// The object, with its namespace defaulted.
    pub object: Arc<ObjectRef>,
    /// How the applier left the object.
    pub live: Option<Live>,
    /// What the watcher has to look out for.
    pub interest: Interest,
    /// Whether the slice's status shows an error for the object.
    pub failed: bool,
    /// If the object's live health is monitored, the version at which it is known to have been healthy.
    pub monitored_since: Option<Box<str>>,
}

/// What the watcher looks out for in an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest {
    /// Nothing: the object has never been applied, or the applier leaves it alone.
    None,
    /// A change to the fields that were applied.
    Drift,
    /// Any change, because the applier waits for the object.
    Follow,
    /// The return of an object that has been pruned.
    Pruned,
}

/// Why an object deserves a reconcile. The later reason is the stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspicion {
    /// The object is waited for, and has changed.
    Changed,
    /// What was applied seems to have been changed or removed.
    Drifted,
}

impl TrackedObject {
    /// Whether the applier left the object with the Composition's marks on it, so that the watch by label shows it.
    pub fn is_marked(&self) -> bool {
        self.live.as_ref().is_some_and(|live| !live.mark.is_empty())
    }

    /// Compares the record with what a watch shows. If that watch may be behind the record, `reached` is its version.
    ///
    /// A watch that has listed since the record was made cannot be behind, and versions must then not be compared,
    /// since a restored etcd hands out old ones again.
    pub fn suspect(&self, seen: Option<&ObservedMetadata>, reached: Option<u64>) -> Option<Suspicion> {
        if matches!(self.interest, Interest::None | Interest::Pruned) {
            return None;
        }
        match (&self.live, seen) {
            (None, None) => None,
            (None, Some(_)) => self.suspect_other_change(),
            (Some(record), None) => self.suspect_absence(record, reached),
            (Some(record), Some(seen)) => self.suspect_difference(record, seen, reached),
        }
    }

    /// A change that is not drift matters only if the object is waited for.
    fn suspect_other_change(&self) -> Option<Suspicion> {
        (self.interest == Interest::Follow).then_some(Suspicion::Changed)
    }

    fn suspect_absence(&self, record: &Live, reached: Option<u64>) -> Option<Suspicion> {
        // Absence means nothing in a watch that has not reached the object's creation.
        let watch_is_behind = reached.is_some_and(|reached| reached < version_number(&record.resource_version));
        if record.gone || watch_is_behind {
            return None;
        }
        if self.is_marked() { Some(Suspicion::Drifted) } else { self.suspect_other_change() }
    }

    fn suspect_difference(&self, record: &Live, seen: &ObservedMetadata, reached: Option<u64>) -> Option<Suspicion> {
        let version = &seen.revision.resource_version;
        let same_version = *version == record.resource_version;
        let is_older = version_number(version) < version_number(&record.resource_version);
        if reached.is_some() && (same_version || is_older) {
            return None;
        }

        let same_object = seen.revision.uid == record.uid;
        let same_marks = seen.marks.as_ref().is_some_and(|now| now.mark == record.mark && now.fields == record.fields);
        let is_intact = same_object && same_marks && !record.gone && !seen.terminating;
        let has_drifted = self.is_marked() && !is_intact;

        // The applier records an object as it finds it if it tolerates the drift, or if the object is terminating.
        let is_accepted = !has_drifted || record.drifted || seen.terminating;
        if same_version && same_object && is_accepted {
            return None;
        }
        if has_drifted { Some(Suspicion::Drifted) } else { self.suspect_other_change() }
    }
}

#[cfg(test)]
mod tests {
    use rondo_status::inputs;
    use serde_json::json;

    use super::*;
    use crate::watcher::tracking::ObservedMarks;

    fn tracked(interest: Interest) -> TrackedObject {
        let live = Live {
            uid: "u".into(),
            resource_version: "10".into(),
            mark: "m".into(),
            fields: "f".into(),
            ..Default::default()
        };
        TrackedObject {
            object: ObjectRef::default().into(),
            live: Some(live),
            interest,
            failed: false,
            monitored_since: None,
        }
    }

    fn seen(version: &str, fields: &str) -> ObservedMetadata {
        let marks = ObservedMarks { set: "s".into(), mark: "m".into(), fields: fields.into() };
        ObservedMetadata {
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
        for observed in [None, Some(seen("9", "other")), Some(seen("10", "other"))] {
            assert_eq!(tracked.suspect(observed.as_ref(), None), Some(Suspicion::Drifted));
        }
        assert_eq!(tracked.suspect(Some(&seen("9", "f")), None), None);
    }

    #[test]
    fn a_change_to_the_fields_of_others_matters_only_to_those_who_wait() {
        assert_eq!(tracked(Interest::Drift).suspect(Some(&seen("11", "f")), Some(11)), None);
        assert_eq!(tracked(Interest::Follow).suspect(Some(&seen("11", "f")), Some(11)), Some(Suspicion::Changed));
    }
}
