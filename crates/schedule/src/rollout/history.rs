//! The revisions of one Synthesizer: which is the newest, and which are made, marked and dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rondo_api::{
    Composition, ObjectMeta, RevisionSpec, Synthesis, Synthesizer, SynthesizerRevision, SynthesizerSpec, keys,
};
use rondo_objects::identity::{Key, suffixed};
use rondo_objects::meta;
use rondo_typed::{definition, outline};

/// So many revisions are kept although nothing uses them.
const KEPT: usize = 10;

/// One revision.
#[derive(Clone, Debug)]
pub struct Revision {
    /// That of the SynthesizerRevision.
    pub metadata: ObjectMeta,
    /// The Synthesizer as it was.
    pub synthesizer: Rc<Synthesizer>,
}

impl Revision {
    /// Higher for one that became the stable revision later; `None` if it never was.
    pub fn mark(&self) -> Option<i64> {
        meta::annotation(&self.metadata, keys::STABLE)?.parse().ok()
    }
}

/// The Synthesizer as it was at a revision, with the version that its chart's range was resolved to.
pub fn as_synthesizer(revision: &SynthesizerRevision) -> Synthesizer {
    let RevisionSpec { synthesizer, synthesizer_uid, generation, mut source, .. } = revision.spec.clone();
    if let Some((helm, version)) = source.helm.as_mut().zip(meta::annotation(&revision.metadata, keys::CHART_VERSION)) {
        helm.version = version.into();
    }
    source.api.iter_mut().for_each(outline::open_stored);
    let metadata = ObjectMeta {
        name: Some(synthesizer),
        uid: Some(synthesizer_uid),
        generation: Some(generation),
        ..Default::default()
    };
    Synthesizer { metadata, spec: source, ..Default::default() }
}

/// A write that the revisions call for.
#[derive(Clone, Debug)]
pub enum Upkeep {
    /// Create this, if the Synthesizer is still at that generation.
    Create(Box<SynthesizerRevision>),
    /// Give this one that mark.
    Mark(Box<ObjectMeta>, i64),
    /// Delete this one.
    Delete(Box<SynthesizerRevision>),
}

/// The revisions that exist, by number.
#[derive(Clone, Debug, Default)]
pub struct History {
    revisions: BTreeMap<i64, Revision>,
    /// Their specs as they were written, where a resolved version has replaced a range.
    ranges: BTreeMap<i64, String>,
}

impl History {
    /// The name of a Synthesizer's revision.
    pub fn name(synthesizer: &str, number: i64) -> String {
        suffixed(synthesizer, &number.to_string(), 253)
    }

    /// Adds or replaces a revision. True if it is new.
    pub fn insert(&mut self, revision: &SynthesizerRevision) -> bool {
        let (number, synthesizer) = (revision.spec.revision, Rc::new(as_synthesizer(revision)));
        self.ranges.extend(revision.spec.source.helm.as_ref().map(|helm| (number, helm.version.clone())));
        self.revisions.insert(number, Revision { metadata: revision.metadata.clone(), synthesizer }).is_none()
    }

    /// Forgets one.
    pub fn remove(&mut self, number: i64) {
        self.ranges.remove(&number);
        self.revisions.remove(&number);
    }

    /// One of them.
    pub fn get(&self, number: i64) -> Option<&Revision> {
        self.revisions.get(&number)
    }

    /// All of them, the oldest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = (i64, &Revision)> {
        self.revisions.iter().map(|(number, revision)| (*number, revision))
    }

    /// The revision that is a copy of the Synthesizer as it now is, if that has been made.
    pub fn newest(&self, synthesizer: &Synthesizer) -> Option<i64> {
        let (number, last) = self.all().next_back().filter(|(number, _)| *number >= synthesizer.status.revision)?;
        let identity = |one: &'_ Synthesizer| (one.metadata.uid.clone(), one.metadata.generation);
        let same_spec = || {
            let mut written = last.synthesizer.spec.clone();
            written
                .helm
                .iter_mut()
                .zip(self.ranges.get(&number))
                .for_each(|(helm, range)| helm.version = range.clone());
            let mut present = source(synthesizer);
            if written.api.as_ref().is_some_and(|api| !outline::has_names(api)) {
                written.api.iter_mut().chain(&mut present.api).for_each(outline::forget_names);
            }
            written == present
        };
        (identity(&last.synthesizer) == identity(synthesizer) || same_spec()).then_some(number)
    }

    /// The revision that a synthesis was made from: 0 if none records that, and `None` if it was another Synthesizer's.
    pub fn of(&self, synthesis: &Synthesis, synthesizer: &Synthesizer) -> Option<i64> {
        let uid = synthesis.synthesizer_uid.as_str();
        let made = |revision: &Revision| uid.is_empty() || uid == meta::uid(&revision.synthesizer.metadata);
        let same = |(_, revision): &(i64, &Revision)| {
            made(revision)
                && meta::generation(&revision.synthesizer.metadata) == synthesis.observed_synthesizer_generation
        };
        // Eno and release 0.1.0 recorded only a generation.
        let number = match synthesis.revision {
            0 => self.all().find(same).map_or(0, |(number, _)| number),
            number => number,
        };
        let ours = uid.is_empty() || uid == meta::uid(&synthesizer.metadata) || self.revisions.values().any(made);
        ours.then_some(number)
    }

    /// The revision that was last marked as stable.
    pub fn marked(&self) -> Option<i64> {
        self.all().filter_map(|(number, revision)| Some((revision.mark()?, number))).max().map(|(_, number)| number)
    }

    /// The revision to make, unless there is one or the Synthesizer is seen as it was before it.
    pub fn to_create(&self, synthesizer: &Synthesizer) -> Option<Upkeep> {
        let (metadata, status, last) = (&synthesizer.metadata, &synthesizer.status, self.all().next_back());
        let behind = last.is_some_and(|(_, Revision { synthesizer: later, .. })| {
            later.metadata.uid == metadata.uid && later.metadata.generation > metadata.generation
        });
        if behind || self.newest(synthesizer).is_some() {
            return None;
        }
        let highest = last.map_or(0, |(number, _)| number);
        // One that was deleted by hand comes back under its own number.
        let restored = status.revision > highest && status.observed_generation == meta::generation(metadata);
        let revision = if restored { status.revision } else { highest.max(status.revision).saturating_add(1) };
        let name = Key::of(metadata).name;
        Some(Upkeep::Create(Box::new(SynthesizerRevision {
            metadata: ObjectMeta { name: Some(Self::name(&name, revision)), ..Default::default() },
            spec: RevisionSpec {
                synthesizer: name,
                revision,
                synthesizer_uid: meta::uid(metadata).into(),
                generation: meta::generation(metadata),
                source: source(synthesizer),
            },
            ..Default::default()
        })))
    }

    /// The mark that the stable revision lacks. A restore without statuses finds the stable one by it.
    pub fn to_mark(&self, synthesizer: &Synthesizer) -> Option<Upkeep> {
        let stable = synthesizer.status.rollout.as_ref().filter(|state| !state.uneven)?.stable_revision;
        let revision = self.get(stable).filter(|_| self.marked() != Some(stable))?;
        let highest = self.revisions.values().filter_map(Revision::mark).max().unwrap_or(0);
        Some(Upkeep::Mark(revision.metadata.clone().into(), highest.saturating_add(1)))
    }

    /// Whether some may have to go. Without a Synthesizer all do, once they are no longer in use.
    pub fn has_surplus(&self, synthesizer: Option<&Synthesizer>) -> bool {
        self.revisions.len() > synthesizer.map_or(0, |_| KEPT)
    }

    /// The oldest that may go.
    pub fn to_delete(&self, synthesizer: Option<&Synthesizer>, members: &[&Composition]) -> Option<Upkeep> {
        let state = synthesizer.and_then(|synthesizer| synthesizer.status.rollout.as_ref());
        let mut used = BTreeSet::from_iter(state.into_iter().flat_map(|state| [state.revision, state.stable_revision]));
        for Composition { spec, status, .. } in members {
            let syntheses = status.current_synthesis.iter().chain(&status.in_flight_synthesis);
            used.extend(
                syntheses
                    .filter_map(|one| synthesizer.map_or(Some(one.revision), |synthesizer| self.of(one, synthesizer))),
            );
            let turn = status.turn.as_ref().filter(|turn| state.is_some_and(|state| turn.number > state.ended));
            used.extend(spec.synthesizer.revision.into_iter().chain(turn.map(|turn| turn.revision)));
        }
        let surplus = self.revisions.len().saturating_sub(synthesizer.map_or(0, |_| KEPT));
        let (revision, Revision { metadata, synthesizer }) =
            self.all().take(surplus).find(|(number, _)| !used.contains(number))?;
        let spec = RevisionSpec { synthesizer: Key::of(&synthesizer.metadata).name, revision, ..Default::default() };
        Some(Upkeep::Delete(Box::new(SynthesizerRevision { metadata: metadata.clone(), spec, ..Default::default() })))
    }
}

/// All of a Synthesizer that can affect its output.
pub fn source(synthesizer: &Synthesizer) -> SynthesizerSpec {
    SynthesizerSpec {
        rollout: None,
        api: synthesizer.spec.api.as_ref().map(definition::for_revision),
        ..synthesizer.spec.clone()
    }
}
