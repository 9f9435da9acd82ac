//! All Compositions and Synthesizers in memory, kept up to date by watches.
//!
//! What a screen needs of a Composition is worked out when that Composition changes, so that a screen of a large fleet
//! costs one quick scan. A change of a Synthesizer affects all of its Compositions, and a rollout makes many such
//! changes. So those are only noted, and [`Fleet::update_places`] catches up when somebody looks.

mod cause;
mod member;
mod progress;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use rondo_api::{InputSnapshot, Synthesizer, SynthesizerRevision};
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_objects::selector::Labels;
use rondo_schedule::rollout::{History, Snapshots};

pub use self::member::Member;
pub use self::progress::{Place, Progress};
use crate::records::{Histories, Synthesizers};
use crate::status::CompositionState;

/// Which Compositions to show. A field that is empty lets all of them pass.
#[derive(Default)]
pub struct Filter {
    /// Text in lower case that the namespace, name or message has to contain.
    pub search: String,
    /// The namespace that they have to be in.
    pub namespace: String,
    /// The name of the Synthesizer that they have to pick.
    pub synthesizer: String,
    /// A selector for their labels.
    pub labels: Option<Labels>,
    /// The state that they have to be in.
    pub state: Option<CompositionState>,
    /// The [`Member::cause`] that they have to have.
    pub cause: Option<u64>,
}

impl Filter {
    /// Whether a Composition passes all fields but the state and the cause.
    fn is_in_scope(&self, key: &Key, member: &Member) -> bool {
        (self.namespace.is_empty() || key.namespace == self.namespace)
            && (self.synthesizer.is_empty() || member.synthesizer == self.synthesizer)
            && (self.search.is_empty() || member.mentions(&self.search))
            && self.labels.as_ref().is_none_or(|labels| member.is_selected_by(labels))
    }

    fn accepts_state_and_cause(&self, member: &Member) -> bool {
        self.state.is_none_or(|wanted| member.state == wanted) && self.cause.is_none_or(|wanted| member.cause == wanted)
    }
}

/// The Compositions that pass a filter.
pub struct Overview<'a> {
    /// How many are in each of [`CompositionState::ALL`], whatever state and cause the filter asks for.
    pub counts: [usize; CompositionState::ALL.len()],
    /// The first Composition with each cause, and how many have that cause.
    ///
    /// Causes that need a person come first, and then those that affect the most.
    pub causes: Vec<(&'a Member, usize)>,
    /// All the Compositions, the most pressing first.
    pub members: Vec<&'a Member>,
}

/// What is known of a cluster.
#[derive(Default)]
pub struct Fleet {
    members: BTreeMap<Key, Member>,
    /// The Synthesizers, by name.
    pub synthesizers: Synthesizers,
    /// The revisions and input snapshots of each Synthesizer.
    pub histories: Histories,
    /// The names of the Synthesizers that have changed since their Compositions' places were worked out.
    changed: BTreeSet<String>,
}

impl Fleet {
    /// Applies an event from the watch of Compositions.
    pub fn update_members(&mut self, update: Update<Member>) {
        let now = Timestamp::now();
        match update {
            Update::Listed(members) => {
                self.members.clear();
                for member in members {
                    self.insert_member(member, now);
                }
            }
            Update::Applied(member) => self.insert_member(member, now),
            Update::Removed(member) => {
                self.members.remove(&member.row.key());
            }
        }
    }

    fn insert_member(&mut self, mut member: Member, now: Timestamp) {
        member.locate(&self.synthesizers, &self.histories, now);
        self.members.insert(member.row.key(), member);
    }

    /// Applies an event from the watch of Synthesizers.
    pub fn update_synthesizers(&mut self, update: Update<Synthesizer>) {
        match update {
            Update::Listed(synthesizers) => {
                self.changed.extend(std::mem::take(&mut self.synthesizers).into_keys());
                for synthesizer in synthesizers {
                    self.insert_synthesizer(synthesizer);
                }
            }
            Update::Applied(synthesizer) => self.insert_synthesizer(synthesizer),
            Update::Removed(synthesizer) => {
                let name = Key::of(&synthesizer.metadata).name;
                if self.synthesizers.remove(&name).is_some() {
                    self.changed.insert(name);
                }
            }
        }
    }

    fn insert_synthesizer(&mut self, synthesizer: Synthesizer) {
        let name = Key::of(&synthesizer.metadata).name;
        self.changed.insert(name.clone());
        self.synthesizers.insert(name, synthesizer);
    }

    /// Applies an event from the watch of SynthesizerRevisions.
    pub fn update_revisions(&mut self, update: Update<SynthesizerRevision>) {
        match update {
            Update::Listed(revisions) => {
                self.histories.values_mut().for_each(History::clear_revisions);
                for revision in &revisions {
                    self.history_to_change(&revision.spec.synthesizer).insert(revision);
                }
            }
            Update::Applied(revision) => {
                self.history_to_change(&revision.spec.synthesizer).insert(&revision);
            }
            Update::Removed(revision) => {
                self.history_to_change(&revision.spec.synthesizer).remove(revision.spec.revision);
            }
        }
    }

    /// Applies an event from the watch of InputSnapshots.
    pub fn update_snapshots(&mut self, update: Update<InputSnapshot>) {
        match update {
            Update::Listed(snapshots) => {
                for history in self.histories.values_mut() {
                    history.snapshots = Snapshots::default();
                }
                for snapshot in snapshots {
                    self.history_to_change(&snapshot.spec.synthesizer).snapshots.insert(snapshot);
                }
            }
            Update::Applied(snapshot) => self.history_to_change(&snapshot.spec.synthesizer).snapshots.insert(snapshot),
            Update::Removed(snapshot) => {
                self.history_to_change(&snapshot.spec.synthesizer).snapshots.remove(snapshot.spec.number);
            }
        }
    }

    /// The history of a Synthesizer, which is noted as changed.
    fn history_to_change(&mut self, synthesizer: &str) -> &mut History {
        self.changed.insert(synthesizer.into());
        self.histories.entry(synthesizer.into()).or_default()
    }

    /// Brings the Compositions' places in their rollouts up to date. Call this before showing any.
    pub fn update_places(&mut self) {
        let changed = std::mem::take(&mut self.changed);
        if changed.is_empty() {
            return;
        }
        let now = Timestamp::now();
        for member in self.members.values_mut() {
            if member.picks_by_selector() || changed.contains(&member.synthesizer) {
                member.locate(&self.synthesizers, &self.histories, now);
            }
        }
    }

    /// All Compositions, by namespace and name.
    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.values()
    }

    /// The first few namespaces that have a Composition.
    pub fn namespaces(&self, most: usize) -> impl Iterator<Item = &str> {
        std::iter::successors(self.namespace_after(""), |last| self.namespace_after(last)).take(most)
    }

    /// Skips a whole namespace in one lookup, however many Compositions it has.
    fn namespace_after(&self, namespace: &str) -> Option<&str> {
        let past_namespace = Key::new(&format!("{namespace}\0"), "");
        self.members.range(past_namespace..).next().map(|(key, _)| key.namespace.as_str())
    }

    /// The Compositions that pass a filter.
    pub fn overview(&self, filter: &Filter) -> Overview<'_> {
        let mut counts = [0; CompositionState::ALL.len()];
        let mut by_state: [Vec<&Member>; CompositionState::ALL.len()] = Default::default();
        let mut causes = HashMap::new();
        for (key, member) in &self.members {
            if !filter.is_in_scope(key, member) {
                continue;
            }
            counts[member.state as usize] += 1;
            if !filter.accepts_state_and_cause(member) {
                continue;
            }
            by_state[member.state as usize].push(member);
            if member.is_troubled() {
                let (_, affected) = causes.entry(member.cause).or_insert((member, 0));
                *affected += 1;
            }
        }

        let mut causes = Vec::from_iter(causes.into_values());
        causes.sort_by_key(|(first, affected)| (first.state, Reverse(*affected), first.cause));
        Overview { counts, causes, members: by_state.concat() }
    }
}
