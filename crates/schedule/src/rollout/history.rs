//! The revisions of one Synthesizer: which is the newest, and which are to be made, marked and deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rondo_api::{
    Composition, ObjectMeta, RevisionSpec, Synthesis, Synthesizer, SynthesizerRevision, SynthesizerSpec, keys,
};
use rondo_objects::identity::{Key, suffixed};
use rondo_objects::meta;
use rondo_typed::{definition, outline};

/// So many of the newest revisions are kept although nothing uses them.
const KEPT: usize = 10;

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

/// A write that the revisions call for.
#[derive(Clone, Debug)]
pub enum Upkeep {
    /// Create this revision, if the Synthesizer is still at its generation.
    Create(Box<SynthesizerRevision>),
    /// Mark a revision as the stable one, with this number.
    Mark(Box<ObjectMeta>, i64),
    /// Delete this revision.
    Delete(Box<SynthesizerRevision>),
}

/// The revisions that exist, by number.
#[derive(Clone, Debug, Default)]
pub struct History {
    revisions: BTreeMap<i64, Revision>,
    /// The chart version of each revision as it was written, before a range was resolved.
    chart_ranges: BTreeMap<i64, String>,
}

impl History {
    /// The name of a Synthesizer's revision.
    pub fn name(synthesizer: &str, number: i64) -> String {
        suffixed(synthesizer, &number.to_string(), 253)
    }

    /// Adds or replaces a revision, and returns whether it is new.
    pub fn insert(&mut self, stored: &SynthesizerRevision) -> bool {
        let number = stored.spec.revision;
        if let Some(helm) = &stored.spec.source.helm {
            self.chart_ranges.insert(number, helm.version.clone());
        }
        let revision = Revision { metadata: stored.metadata.clone(), synthesizer: Rc::new(as_synthesizer(stored)) };
        self.revisions.insert(number, revision).is_none()
    }

    /// Forgets a revision.
    pub fn remove(&mut self, number: i64) {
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
        if number < synthesizer.status.revision {
            return None;
        }

        let recorded = &last.synthesizer.metadata;
        let live = &synthesizer.metadata;
        let same_generation = recorded.uid == live.uid && recorded.generation == live.generation;
        (same_generation || self.has_same_spec(number, last, synthesizer)).then_some(number)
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

    /// The revision to make, unless it exists or the view of the Synthesizer is older than the last revision.
    pub fn to_create(&self, synthesizer: &Synthesizer) -> Option<Upkeep> {
        let Synthesizer { metadata, status, .. } = synthesizer;
        let last = self.all().next_back();
        let view_is_outdated = last.is_some_and(|(_, Revision { synthesizer: recorded, .. })| {
            recorded.metadata.uid == metadata.uid && recorded.metadata.generation > metadata.generation
        });
        if view_is_outdated || self.newest(synthesizer).is_some() {
            return None;
        }

        // A newest revision that was deleted by hand comes back under its own number.
        let highest = last.map_or(0, |(number, _)| number);
        let was_deleted = status.revision > highest && status.observed_generation == meta::generation(metadata);
        let revision = if was_deleted { status.revision } else { highest.max(status.revision).saturating_add(1) };

        let name = Key::of(metadata).name;
        Some(Upkeep::Create(Box::new(SynthesizerRevision {
            metadata: ObjectMeta { name: Some(Self::name(&name, revision)), ..Default::default() },
            spec: RevisionSpec {
                synthesizer: name,
                revision,
                synthesizer_uid: meta::uid(metadata).into(),
                generation: meta::generation(metadata),
                source: revised_spec(synthesizer),
            },
            ..Default::default()
        })))
    }

    /// The mark that the stable revision lacks. After a restore without statuses, the mark tells which one is stable.
    pub fn to_mark(&self, synthesizer: &Synthesizer) -> Option<Upkeep> {
        let state = synthesizer.status.rollout.as_ref()?;
        if state.uneven || self.marked() == Some(state.stable_revision) {
            return None;
        }

        let stable = self.get(state.stable_revision)?;
        let highest = self.revisions.values().filter_map(Revision::mark).max().unwrap_or(0);
        Some(Upkeep::Mark(stable.metadata.clone().into(), highest.saturating_add(1)))
    }

    /// How many of the oldest revisions go once nothing uses them. Without a Synthesizer, all do.
    pub(crate) fn surplus(&self, synthesizer: Option<&Synthesizer>) -> usize {
        let kept = if synthesizer.is_some() { KEPT } else { 0 };
        self.revisions.len().saturating_sub(kept)
    }

    /// The deletion of the oldest surplus revision that nothing uses.
    pub fn to_delete(&self, synthesizer: Option<&Synthesizer>, members: &[&Composition]) -> Option<Upkeep> {
        let in_use = self.in_use(synthesizer, members);
        let (number, unused) =
            self.all().take(self.surplus(synthesizer)).find(|(number, _)| !in_use.contains(number))?;

        let name = Key::of(&unused.synthesizer.metadata).name;
        Some(Upkeep::Delete(Box::new(SynthesizerRevision {
            metadata: unused.metadata.clone(),
            spec: RevisionSpec { synthesizer: name, revision: number, ..Default::default() },
            ..Default::default()
        })))
    }

    /// The revisions that the rollout, a synthesis, a pin or a turn refers to.
    fn in_use(&self, synthesizer: Option<&Synthesizer>, members: &[&Composition]) -> BTreeSet<i64> {
        let mut in_use = BTreeSet::new();
        let state = synthesizer.and_then(|synthesizer| synthesizer.status.rollout.as_ref());
        if let Some(state) = state {
            in_use.extend([state.revision, state.stable_revision]);
        }

        for Composition { spec, status, .. } in members {
            for synthesis in status.current_synthesis.iter().chain(&status.in_flight_synthesis) {
                in_use.extend(match synthesizer {
                    Some(synthesizer) => self.of(synthesis, synthesizer),
                    None => Some(synthesis.revision),
                });
            }
            in_use.extend(spec.synthesizer.revision);
            if let Some(turn) = &status.turn
                && state.is_some_and(|state| turn.number > state.ended)
            {
                in_use.insert(turn.revision);
            }
        }
        in_use
    }
}
