//! All Compositions and Synthesizers in memory. What a screen needs of each is worked out when it changes, so that
//! a screen of a large fleet costs one quick scan.

mod cause;
mod progress;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
pub use progress::{Place, Progress};
use rondo_api::{Composition, Synthesizer, SynthesizerRevision};
use rondo_cluster::Update;
use rondo_objects::identity::Key;
use rondo_objects::meta::LAST_APPLIED;
use rondo_objects::selector::{self, Labels};
use rondo_schedule::rollout::History;
use rondo_typed::member;

use crate::records::{Histories, Synthesizers};
use crate::status::{Row, Standing};

/// A Composition of the fleet.
pub struct Member {
    /// Its state.
    pub standing: Standing,
    /// Equal for those with one fault.
    pub cause: u64,
    /// The name of the Synthesizer that it picks.
    pub synthesizer: String,
    /// Its place in the rollout of that.
    pub place: Place,
    /// Its word and sentence.
    pub row: Box<Row>,
    /// Its namespace, name and message in lower case.
    searched: String,
    composition: Box<Composition>,
}

impl Member {
    /// Keeps only what the screens use of a Composition.
    pub fn new(mut composition: Composition) -> Self {
        let row = Row::of(&composition);
        let instance = member::object(&composition).map(|instance| instance.name);
        let cause = cause::of(&row, &[&row.name, &row.namespace, instance.as_ref().unwrap_or(&row.name)]);
        let Composition { metadata, spec, status } = &mut composition;
        metadata.managed_fields = None;
        metadata.annotations.iter_mut().for_each(|annotations| _ = annotations.remove(LAST_APPLIED));
        (spec.instance, spec.bindings, spec.synthesis_env) = Default::default();
        (status.previous_synthesis, status.conditions, status.outputs, status.lookups, status.requests) =
            Default::default();
        status.target.kinds = Vec::new();
        Self {
            standing: row.standing(),
            cause,
            synthesizer: row.synthesizer.clone(),
            place: Place::default(),
            searched: format!("{} {}", row.key(), row.message).to_lowercase(),
            row: row.into(),
            composition: composition.into(),
        }
    }

    fn locate(&mut self, synthesizers: &Synthesizers, histories: &Histories, now: Timestamp) {
        let picked = selector::synthesizer(&self.composition.spec.synthesizer, synthesizers).ok();
        self.synthesizer =
            picked.and_then(|one| one.metadata.name.clone()).unwrap_or_else(|| self.row.synthesizer.clone());
        let none = History::default();
        let history = histories.get(&self.synthesizer).unwrap_or(&none);
        self.place = picked.map(|one| Place::of(&self.composition, &self.row, one, history, now)).unwrap_or_default();
    }

    fn is_troubled(&self) -> bool {
        self.standing < Standing::Suspended
    }
}

/// Which Compositions are wanted. What is empty lets all pass.
#[derive(Default)]
pub struct Filter {
    /// A part of the namespace, name or message, in lower case.
    pub search: String,
    /// The namespace.
    pub namespace: String,
    /// The Synthesizer.
    pub synthesizer: String,
    /// The labels.
    pub labels: Option<Labels>,
    /// The state.
    pub standing: Option<Standing>,
    /// The cause.
    pub cause: Option<u64>,
}

/// The Compositions that pass a filter.
pub struct Overview<'a> {
    /// How many are in each of [`Standing::ALL`], whatever state and cause are asked for.
    pub counts: [usize; 5],
    /// The first with each cause, and how many have it. What needs a person comes first, then what has the most.
    pub causes: Vec<(&'a Member, usize)>,
    /// All of them, the most pressing first.
    pub members: Vec<&'a Member>,
}

/// What is known of a cluster.
#[derive(Default)]
pub struct Fleet {
    members: BTreeMap<Key, Member>,
    /// The Synthesizers.
    pub synthesizers: Synthesizers,
    /// Their revisions.
    pub histories: Histories,
    /// The Synthesizers whose Compositions have yet to be placed anew.
    changed: BTreeSet<String>,
}

impl Fleet {
    /// Takes a change of the Compositions.
    pub fn update_members(&mut self, update: Update<Member>) {
        let added = match update {
            Update::Removed(one) => return drop(self.members.remove(&one.row.key())),
            Update::Applied(one) => vec![one],
            Update::Listed(all) => {
                self.members.clear();
                all
            }
        };
        let now = Timestamp::now();
        for mut one in added {
            one.locate(&self.synthesizers, &self.histories, now);
            self.members.insert(one.row.key(), one);
        }
    }

    /// Takes a change of the Synthesizers.
    pub fn update_synthesizers(&mut self, update: Update<Synthesizer>) {
        let name = |one: &Synthesizer| Key::of(&one.metadata).name;
        match update {
            Update::Listed(all) => {
                let old =
                    std::mem::replace(&mut self.synthesizers, all.into_iter().map(|one| (name(&one), one)).collect());
                self.changed.extend(old.into_keys().chain(self.synthesizers.keys().cloned()));
            }
            Update::Applied(one) => {
                self.changed.insert(name(&one));
                self.synthesizers.insert(name(&one), one);
            }
            Update::Removed(one) => {
                self.changed.extend(self.synthesizers.remove_entry(&name(&one)).map(|(name, _)| name))
            }
        }
    }

    /// Takes a change of the revisions.
    pub fn update_revisions(&mut self, update: Update<SynthesizerRevision>) {
        let (removed, revisions) = match update {
            Update::Removed(one) => (true, vec![one]),
            Update::Applied(one) => (false, vec![one]),
            Update::Listed(all) => {
                self.histories.clear();
                (false, all)
            }
        };
        for one in revisions {
            let history = self.histories.entry(one.spec.synthesizer.clone()).or_default();
            if removed {
                history.remove(one.spec.revision)
            } else {
                _ = history.insert(&one)
            }
            self.changed.insert(one.spec.synthesizer);
        }
    }

    /// Brings the places up to date. It is left until somebody looks, since a rollout changes its Synthesizer often.
    pub fn settle(&mut self) {
        let (changed, now) = (std::mem::take(&mut self.changed), Timestamp::now());
        if !changed.is_empty() {
            let stale = self
                .members
                .values_mut()
                .filter(|one| one.row.synthesizer.is_empty() || changed.contains(&one.synthesizer));
            stale.for_each(|one| one.locate(&self.synthesizers, &self.histories, now));
        }
    }

    /// All Compositions, by namespace and name.
    pub fn members(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.members.values()
    }

    /// The first few namespaces that have a Composition.
    pub fn namespaces(&self, most: usize) -> impl Iterator<Item = &str> {
        let after = |namespace: &str| {
            self.members.range(Key::new(&format!("{namespace}\0"), "")..).next().map(|(key, _)| key.namespace.as_str())
        };
        std::iter::successors(after(""), move |last| after(last)).take(most)
    }

    /// The Compositions that pass a filter.
    pub fn overview(&self, filter: &Filter) -> Overview<'_> {
        let (none, mut counts) = (BTreeMap::new(), [0; 5]);
        let (mut by_standing, mut causes) = (<[Vec<&Member>; 5]>::default(), HashMap::new());
        let passes = |(key, one): &(&Key, &Member)| {
            (filter.namespace.is_empty() || key.namespace == filter.namespace)
                && (filter.synthesizer.is_empty() || one.synthesizer == filter.synthesizer)
                && (filter.search.is_empty() || one.searched.contains(&filter.search))
                && filter
                    .labels
                    .as_ref()
                    .is_none_or(|labels| labels.selects(one.composition.metadata.labels.as_ref().unwrap_or(&none)))
        };
        for (_, one) in self.members.iter().filter(passes) {
            counts[one.standing as usize] += 1;
            if filter.standing.is_none_or(|wanted| one.standing == wanted)
                && filter.cause.is_none_or(|wanted| one.cause == wanted)
            {
                by_standing[one.standing as usize].push(one);
                if one.is_troubled() {
                    causes.entry(one.cause).or_insert((one, 0)).1 += 1;
                }
            }
        }
        let mut causes = Vec::from_iter(causes.into_values());
        causes.sort_by_key(|(first, number)| (first.standing, Reverse(*number), first.cause));
        Overview { counts, causes, members: by_standing.concat() }
    }
}
