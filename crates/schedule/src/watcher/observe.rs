//! Finds the reasons for a pass that the caches, the watches and the timers show.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rondo_api::messages::Hints;
use rondo_api::{Composition, Synthesis};
use rondo_manifest::{marks, policy};
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_objects::target::{Target, managed_cluster};
use rondo_objects::words::first_few;
use rondo_pacing::backoff;
use rondo_reconcile::hub;

use super::checks::Check;
use super::drift::{Basis, Blind, Tracker};
use super::watch_id::Access;
use super::watches::{Concern, Health, Interests, Purpose};
use super::{Duty, Effect, Item, Moment, News, Reason, Scope, Track, WatchId, Watcher};

/// Longer intervals are as good as none, and would overflow a clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

/// What was last seen of a Composition's surroundings, so that each change calls for one pass.
#[derive(Default)]
pub struct Observed {
    context: String,
    lost_slices: Vec<String>,
    access: Option<Access>,
    /// The versions of its ManifestWorks.
    works: Option<Vec<String>>,
    /// How far the objects of each slice had come.
    progress: Vec<String>,
    /// When each reconcile interval, and the poll, comes round next.
    intervals: BTreeMap<i64, Moment>,
    poll: Option<Moment>,
    pub tracker: Tracker,
    pub check: Check,
}

impl Observed {
    pub fn forget_hints(&mut self) {
        self.tracker.invalidate_hints();
    }
}

/// Stores a value, and says whether that changed anything.
fn changes<T: PartialEq>(known: &mut T, new: T) -> bool {
    std::mem::replace(known, new) != *known
}

impl Watcher {
    pub(super) fn objects_changed(&mut self, id: &WatchId, news: News) {
        let denial = if let News::Denied(why) = &news { Some(why.clone()) } else { None };
        match self.watches.take(id, news, self.events) {
            Concern::Nobody => {}
            Concern::Object(object, mut compositions, set) => {
                compositions
                    .extend(set.filter(|_| id.is_by_label()).and_then(|set| self.cache.sets.get(&set).cloned()));
                for key in compositions {
                    if let Some(Track { observed, .. }) = self.tracks.get_mut(&key).map(Box::as_mut) {
                        observed.tracker.touch(id, &object);
                        observed.check.stirred |= id.shows_outputs();
                    }
                    self.queue.add(Item::Composition(key));
                }
            }
            Concern::Everything { subscribers, working } => {
                for key in subscribers {
                    if let Some(Track { wake, observed, .. }) =
                        self.tracks.get_mut(&key).map(Box::as_mut).filter(|_| id.shows_outputs())
                    {
                        observed.tracker.invalidate();
                        observed.check.stirred = true;
                        wake.watch_changed(working, *id.target() != Target::Home);
                    }
                    self.queue.add(Item::Composition(key));
                }
                let polled =
                    |why| format!("cannot watch {}, so applied objects of this kind are polled: {why}", id.kind().kind);
                self.effects.extend(
                    denial.map(polled).into_iter().chain(self.ownerless(id)).map(Effect::Warn).collect::<Vec<_>>(),
                );
            }
        }
    }

    /// Marked objects whose Composition is gone are never deleted, but somebody should know.
    fn ownerless(&self, id: &WatchId) -> Option<String> {
        let sets = id.is_by_label().then(|| self.watches.sets(id))?.into_iter();
        let objects = sets.filter(|(set, _)| !self.cache.sets.contains_key(*set));
        let names = objects.filter_map(|(_, object)| Some(identity::describe(&self.watches.reference(id, object)?)));
        let names = Some(first_few(names.collect())).filter(|names| !names.is_empty())?;
        Some(format!("these carry the marks of a Composition that this cluster does not have, and stay: {names}"))
    }

    /// The first reason for a pass, if there is one, and what deserves a look. All of it counts as passed on.
    pub(super) fn observe(
        &mut self,
        key: &Key,
        composition: &Composition,
        current: &Synthesis,
        observed: &mut Observed,
    ) -> (Option<Reason>, Hints) {
        let mut hints = Hints::default();
        let own = self.own_objects(key, composition, current, observed);
        let live = match managed_cluster(composition) {
            Some(_) => self.works(key, observed),
            None => self.live_objects(key, composition, current, observed, &mut hints),
        };
        let timed = self.timers(key, composition, current, observed, &mut hints);
        (own.or(live).or(timed).or(self.check(key, composition, observed)), hints)
    }

    /// Adds what every pass has to be told, since no slice remembers it.
    pub(super) fn with_standing_hints(&self, hints: Hints, Observed { tracker, check, .. }: &Observed) -> Hints {
        Hints {
            delayed: tracker.delayed(self.now.moment).collect(),
            strays: tracker.strays(&self.watches),
            check: check.name.clone(),
            ..hints
        }
    }

    /// Whether no pass has seen the Composition or its slices as they now are.
    fn own_objects(
        &self,
        key: &Key,
        composition: &Composition,
        current: &Synthesis,
        observed: &mut Observed,
    ) -> Option<Reason> {
        let context = meta::context(composition);
        let parts = &composition.status.target.parts;
        // What Eno left is left alone, unless Rondo cannot make sense of it and has to say so.
        let unparsed = || {
            self.cache.slices_of(key, current).any(|slice| slice.unparsed)
                || policy::of_composition(composition, self.settings.prune_limit).is_err()
        };
        let stale = match &current.progress {
            // The status tells only of whichever part came last.
            _ if self.settings.duty == Duty::Passes => true,
            // It was divided, so the applier has to say so or to join it.
            _ if !parts.is_empty() || self.cache.slices_of(key, current).any(|slice| slice.divided) => true,
            Some(progress) => progress.context != context,
            None => meta::deleting(&composition.metadata) || unparsed(),
        };
        // The last part that a deletion waits for may leave, or be removed by hand.
        let matters = self.settings.duty == Duty::All || meta::deleting(&composition.metadata);
        let context = if matters && parts.is_empty() { context + "/whole" } else { context };
        let lost = |name: &&String| {
            self.cache.slices.get(&Key::new(&key.namespace, name)).is_none_or(|slice| slice.terminating)
        };
        let lost = current.resource_slices.iter().map(|slice| &slice.name).filter(lost).cloned().collect();
        let progress = self.cache.slices_of(key, current).map(|slice| &slice.progress).filter(|one| !one.is_empty());
        [
            (
                changes(&mut observed.context, if stale { context } else { String::new() }) && stale,
                Reason::CompositionChanged,
            ),
            (changes(&mut observed.lost_slices, lost) && !observed.lost_slices.is_empty(), Reason::SlicesLost),
            (
                changes(&mut observed.progress, progress.cloned().collect()) && current.ready.is_none(),
                Reason::OtherPart,
            ),
        ]
        .into_iter()
        .find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// Compares the slices with the live objects.
    fn live_objects(
        &mut self,
        key: &Key,
        composition: &Composition,
        current: &Synthesis,
        observed: &mut Observed,
        hints: &mut Hints,
    ) -> Option<Reason> {
        let (access, set) = (self.access(key, composition)?, marks::set_of(key));
        let rotated = observed.access.replace(access.clone()).is_some_and(|old| old != access);
        let sets = match &access.0 {
            Target::Secret(secret, _) => {
                Vec::from_iter(self.cache.sets_beside(secret, &set).map(String::as_str)).join(",")
            }
            Target::Home | Target::Remote => String::new(),
        };
        let slices: Vec<_> = self.cache.slices_of(key, current).cloned().collect();
        let basis = Basis {
            access,
            marked: Scope::Marked(sets.into()),
            synthesis: current.uuid.clone(),
            kinds: composition.status.target.kinds.clone(),
            complete: slices.len() == current.resource_slices.len(),
            slices,
        };
        if !observed.tracker.built_on(&basis) {
            let interests = observed.tracker.build(basis, &set, &self.watches);
            self.watches.subscribe(key, Purpose::Outputs, interests, &mut self.effects);
        }
        let findings = observed.tracker.check(&set, &self.watches, self.now.moment);
        findings.later.into_iter().for_each(|time| self.queue.at(time, Item::Composition(key.clone())));
        hints.changed = findings.changed;
        let changed = findings.new_stray || findings.new_delay || !hints.changed.is_empty();
        rotated.then_some(Reason::TargetChanged).or(changed.then_some(Reason::ObjectsChanged))
    }

    /// A Composition's ManifestWorks are its only record of what is delivered, so the first sight of them counts as a change.
    fn works(&mut self, key: &Key, observed: &mut Observed) -> Option<Reason> {
        let (id, mut interests) = (WatchId::home(&hub::kind(), Scope::Marked("".into())), Interests::default());
        interests.add(&id, None);
        self.watches.subscribe(key, Purpose::Outputs, interests, &mut self.effects);
        let health = self.watches.view(&id, key).health;
        observed.tracker.blind = if matches!(health, Health::Denied(_)) { Blind::Awaited } else { Blind::Nothing };
        let works = self.watches.marked(&id, &marks::set_of(key)).into_iter();
        let versions =
            works.filter_map(|work| Some(self.watches.view(&id, &work).sighting?.revision.resource_version.clone()));
        (health == Health::Live && changes(&mut observed.works, Some(versions.collect())))
            .then_some(Reason::ObjectsChanged)
    }

    /// How a Composition's target is reached; `None` until its Secret has been looked for.
    pub(super) fn access(&mut self, key: &Key, composition: &Composition) -> Option<Access> {
        let target = Target::of(composition, self.settings.has_remote);
        let Target::Secret(secret, _) = &target else { return Some((target, String::new())) };
        let (id, mut interests) =
            (WatchId::home(&identity::kind("v1", "Secret"), Scope::Named(secret.clone())), Interests::default());
        let view = self.watches.find(&mut interests, id, secret);
        let version = (view.health != Health::Starting)
            .then(|| view.sighting.map(|seen| seen.revision.resource_version.clone()).unwrap_or_default());
        self.watches.subscribe(key, Purpose::Credentials, interests, &mut self.effects);
        Some((target, version?))
    }

    /// Whether a reconcile interval or a poll has come round. Sets the timer for the next.
    fn timers(
        &mut self,
        key: &Key,
        composition: &Composition,
        current: &Synthesis,
        observed: &mut Observed,
        hints: &mut Hints,
    ) -> Option<Reason> {
        let (settings, now, slices) = (&self.settings, self.now.moment, self.cache.slices_of(key, current));
        let intervals: BTreeSet<i64> =
            slices.flat_map(|slice| slice.intervals(|| meta::cel_view(composition), settings.intervals)).collect();
        let spread = || 1.0 + backoff::fraction(meta::uid(&composition.metadata), 0) / 10.0;
        let after = |period: Duration| now + period.min(LONGEST).mul_f64(spread());
        observed.intervals.retain(|millis, _| intervals.contains(millis));
        for millis in intervals {
            let next = after(Duration::from_millis(millis.unsigned_abs()));
            let time = observed.intervals.entry(millis).or_insert(next);
            if *time <= now {
                *time = next;
                hints.due.push(millis);
            }
        }
        let period = match observed.tracker.blind {
            Blind::Nothing => None,
            Blind::Settled => Some(settings.intervals.default),
            Blind::Awaited => Some(settings.poll_interval),
        };
        hints.all = observed.poll.take_if(|time| *time <= now).is_some();
        observed.poll = period.map(|period| observed.poll.into_iter().fold(after(period), Ord::min));
        if let Some(time) = observed.intervals.values().chain(&observed.poll).min() {
            self.queue.at(*time, Item::Composition(key.clone()));
        }
        (hints.all || !hints.due.is_empty()).then_some(Reason::Interval)
    }
}
