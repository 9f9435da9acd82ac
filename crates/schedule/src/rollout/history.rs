//! The revisions of one Synthesizer: which is the newest, and which a synthesis has rendered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use rondo_api::{ObjectMeta, RevisionSpec, Synthesis, Synthesizer, SynthesizerRevision, SynthesizerSpec, keys};
use rondo_objects::meta;
use rondo_typed::{definition, outline};

use super::record::RolloutRecord;
use super::snapshots::Snapshots;

/// One revision.
#[derive(Clone, Debug)]
pub struct Revision {
    /// The metadata of the SynthesizerRevision.
    pub metadata: ObjectMeta,
    /// The Synthesizer as it was.
    pub synthesizer: Rc<Synthesizer>,
}

impl Revision {
    /// A number that is higher for a revision that became the stable one later; `None` if it never was stable.
    pub fn mark(&self) -> Option<i64> {
        meta::annotation(&self.metadata, keys::STABLE)?.parse().ok()
    }
}

/// The Synthesizer as it was at a revision, with the version that its chart's range was resolved to.
pub fn as_synthesizer(revision: &SynthesizerRevision) -> Synthesizer {
    let RevisionSpec { synthesizer, synthesizer_uid, generation, mut source, .. } = revision.spec.clone();
    if let Some(helm) = &mut source.helm
        && let Some(version) = meta::annotation(&revision.metadata, keys::CHART_VERSION)
    {
        helm.version = version.into();
    }
    if let Some(api) = &mut source.api {
        outline::open_stored(api);
    }

    let metadata = ObjectMeta {
        name: Some(synthesizer),
        uid: Some(synthesizer_uid),
        generation: Some(generation),
        ..Default::default()
    };
    Synthesizer { metadata, spec: source, ..Default::default() }
}

/// The part of a Synthesizer that a revision records: all that can affect its output.
pub fn revised_spec(synthesizer: &Synthesizer) -> SynthesizerSpec {
    SynthesizerSpec {
        rollout: None,
        api: synthesizer.spec.api.as_ref().map(definition::for_revision),
        ..synthesizer.spec.clone()
    }
}

/// The revisions and the snapshots that exist.
#[derive(Clone, Debug, Default)]
pub struct History {
    revisions: BTreeMap<i64, Revision>,
    /// The chart version of each revision as it was written, before a range was resolved.
    chart_ranges: BTreeMap<i64, String>,
    /// The kept versions of the deferred inputs.
    pub snapshots: Snapshots,
    /// Every look at a Composition asks for this, and reading a large schema takes long.
    last_comparison: RefCell<Option<Comparison>>,
}

/// Whether one generation of a Synthesizer has the spec of the last revision.
#[derive(Clone, Debug)]
struct Comparison {
    uid: Option<String>,
    generation: Option<i64>,
    is_same: bool,
}

impl History {
    /// Whether there is neither a revision nor a snapshot.
    pub fn is_empty(&self) -> bool {
        self.revisions.is_empty() && self.snapshots.highest() == 0
    }

    /// Forgets all revisions.
    pub fn clear_revisions(&mut self) {
        self.revisions.clear();
        self.chart_ranges.clear();
    }

    /// Adds or replaces a revision, and returns whether it is new.
    pub fn insert(&mut self, stored: &SynthesizerRevision) -> bool {
        self.last_comparison.take();
        let number = stored.spec.revision;
        if let Some(helm) = &stored.spec.source.helm {
            self.chart_ranges.insert(number, helm.version.clone());
        }
        let revision = Revision { metadata: stored.metadata.clone(), synthesizer: Rc::new(as_synthesizer(stored)) };
        self.revisions.insert(number, revision).is_none()
    }

    /// Forgets a revision.
    pub fn remove(&mut self, number: i64) {
        self.last_comparison.take();
        self.chart_ranges.remove(&number);
        self.revisions.remove(&number);
    }

    /// The revision with a number.
    pub fn get(&self, number: i64) -> Option<&Revision> {
        self.revisions.get(&number)
    }

    /// All revisions, the oldest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = (i64, &Revision)> {
        self.revisions.iter().map(|(number, revision)| (*number, revision))
    }

    /// The revision that is a copy of the Synthesizer as it now is, if that has been made.
    pub fn newest(&self, synthesizer: &Synthesizer) -> Option<i64> {
        let (number, last) = self.all().next_back()?;
        if number < last_known_number(synthesizer) {
            return None;
        }

        let recorded = &last.synthesizer.metadata;
        let live = &synthesizer.metadata;
        let same_generation = recorded.uid == live.uid && recorded.generation == live.generation;
        if same_generation {
            return Some(number);
        }

        let mut comparison = self.last_comparison.borrow_mut();
        comparison.take_if(|known| known.uid != live.uid || known.generation != live.generation);
        let comparison = comparison.get_or_insert_with(|| Comparison {
            uid: live.uid.clone(),
            generation: live.generation,
            is_same: self.has_same_spec(number, last, synthesizer),
        });
        comparison.is_same.then_some(number)
    }

    fn has_same_spec(&self, number: i64, revision: &Revision, synthesizer: &Synthesizer) -> bool {
        let mut recorded = revision.synthesizer.spec.clone();
        if let Some(helm) = &mut recorded.helm
            && let Some(range) = self.chart_ranges.get(&number)
        {
            helm.version.clone_from(range);
        }

        let mut live = revised_spec(synthesizer);
        if recorded.api.as_ref().is_some_and(|api| !outline::has_names(api)) {
            for api in recorded.api.iter_mut().chain(&mut live.api) {
                outline::forget_names(api);
            }
        }
        recorded == live
    }

    /// The number of the revision that a synthesis rendered. It is 0 if no revision records what was rendered, and
    /// `None` if the synthesis was another Synthesizer's.
    pub fn of(&self, synthesis: &Synthesis, synthesizer: &Synthesizer) -> Option<i64> {
        let uid = synthesis.synthesizer_uid.as_str();
        let has_uid = |candidate: &Synthesizer| uid.is_empty() || uid == meta::uid(&candidate.metadata);
        if !has_uid(synthesizer) && !self.revisions.values().any(|revision| has_uid(&revision.synthesizer)) {
            return None;
        }
        if synthesis.revision != 0 {
            return Some(synthesis.revision);
        }

        // Eno and release 0.1.0 recorded only a generation.
        let found = self.all().find(|(_, Revision { synthesizer, .. })| {
            has_uid(synthesizer) && meta::generation(&synthesizer.metadata) == synthesis.observed_synthesizer_generation
        });
        Some(found.map_or(0, |(number, _)| number))
    }

    /// The revision that was last marked as stable.
    pub fn marked(&self) -> Option<i64> {
        self.all().filter_map(|(number, revision)| Some((revision.mark()?, number))).max().map(|(_, number)| number)
    }

    /// The record of the rollout that the revisions carry.
    pub(super) fn record(&self) -> RolloutRecord {
        self.all().rev().find_map(|(_, revision)| RolloutRecord::read(&revision.metadata)).unwrap_or_default()
    }
}

/// The number of the newest revision that a Synthesizer has had, whether or not that revision exists.
pub(super) fn last_known_number(synthesizer: &Synthesizer) -> i64 {
    if synthesizer.status.revision > 0 {
        return synthesizer.status.revision;
    }
    RolloutRecord::read(&synthesizer.metadata).and_then(|record| record.newest).map_or(0, |newest| newest.number)
}
