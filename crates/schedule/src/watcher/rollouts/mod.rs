//! Runs each Synthesizer's rollout, and keeps its status.
//!
//! A look at a rollout makes at most one write, in this order of need: the newest revision, the record on that
//! revision, and the status. What the rollout decides is in [`crate::rollout`].
//!
//! The `snapshots` and the `upkeep` of a Synthesizer's history are another item, so that a status which never stops
//! changing does not starve them.

mod refused;
mod snapshots;
#[cfg(test)]
mod tests;
mod upkeep;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::{Job, NO_NAMESPACE, SynthesizeWork};
use rondo_api::{Composition, InputSnapshot, Severity, Synthesizer, SynthesizerStatus, reasons};
use rondo_cluster::Update;
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_pacing::{Pacing, Streak};
use serde_json::json;

use self::snapshots::SnapshotTaker;
pub use self::snapshots::UnkeptVersion;
use self::upkeep::Housekeeping;
use super::apis;
use super::context::Context;
use super::effect::{Work, WorkKind, Write};
use super::event::WriteError;
use super::queue::{Item, Priority};
use super::refusals::WriteKind;
use crate::rollout::upkeep::{create_revision, record_on_revision};
use crate::rollout::{self, Fleet, Membership, Policy, Rollout, Situation, Source, StatusUpdate, Urgency, preflight};

/// How often a status is written in which only counts and messages differ.
const ROUTINE_WRITES: Pacing = Pacing::every(Duration::from_secs(1));
/// A new watcher lets no deadline end for this long, in which it checks each Composition's health again.
const FIRST_CHECKS: Duration = Duration::from_secs(10);

/// What is remembered about one Synthesizer.
struct RolloutRecord {
    fleet: Fleet,
    status_writes: Streak,
    /// The number of the rollout whose preflight is in the outbox.
    preflight: Option<i64>,
}

/// What is remembered about one Synthesizer's history, which may outlive the Synthesizer.
#[derive(Default)]
struct HistoryRecord {
    snapshots: SnapshotTaker,
    housekeeping: Housekeeping,
}

#[derive(Default)]
pub struct Rollouts {
    records: BTreeMap<String, RolloutRecord>,
    histories: BTreeMap<String, HistoryRecord>,
}

/// The key under which a Synthesizer's preflight is on the bus.
fn preflight_key(synthesizer: &str) -> Key {
    Key::new(NO_NAMESPACE, synthesizer)
}

/// The revision that the rollout is to take for the newest. It is `None` while a newer one is about to be made. An edit
/// that cannot become a revision leaves the rollout to go on without it.
fn newest_revision(cx: &Context, name: &str, synthesizer: &Synthesizer) -> Option<i64> {
    let history = cx.cache.history(name);
    let is_refused = cx.refusals.get(&Item::Rollout(name.into()), WriteKind::Revision).is_some();
    let has_rollout = rollout::has_a_state(synthesizer, history);
    let goes_on_without_edit = has_rollout && (is_refused || apis::has_refused_api(synthesizer));
    match history.newest(synthesizer) {
        None if goes_on_without_edit => history.all().next_back().map(|(number, _)| number),
        newest => newest,
    }
}

impl Rollouts {
    /// Whether this watcher has had to do with a Synthesizer, and still remembers it.
    pub fn knows(&self, name: &str) -> bool {
        self.records.contains_key(name)
    }

    fn fleet(&self, name: &str) -> Option<&Fleet> {
        self.records.get(name).map(|record| &record.fleet)
    }

    /// A Synthesizer's Compositions in this shard.
    pub fn members(&self, name: &str) -> Vec<Key> {
        self.fleet(name).into_iter().flat_map(Fleet::members).cloned().collect()
    }

    /// The names of the Synthesizers that have Compositions in this shard.
    pub fn synthesizers_in_use(&self) -> impl Iterator<Item = &String> {
        self.records.iter().filter(|(_, record)| record.fleet.has_members()).map(|(name, _)| name)
    }

    fn record_mut(&mut self, cx: &Context, name: &str) -> &mut RolloutRecord {
        self.records.entry(name.into()).or_insert_with(|| RolloutRecord {
            fleet: Fleet::resume(cx.cache.synthesizers.get(name).map(Rc::as_ref), &cx.settings.prefix),
            status_writes: Streak::default(),
            preflight: None,
        })
    }

    /// Records a Composition's part in the rollout of a Synthesizer.
    pub fn record(&mut self, cx: &mut Context, name: &str, key: &Key, membership: Membership) {
        if self.record_mut(cx, name).fleet.record(key, membership) {
            cx.queue.add(Item::Rollout(name.into()));
        }
    }

    /// Whether a Composition may take a deferred change now.
    pub fn admits(&self, name: &str, synthesizer: &Synthesizer, key: &Key, source: &Source) -> bool {
        Policy::of(synthesizer).admits(self.fleet(name), key, source)
    }

    /// What a Composition is to render, once that is known. If its turn has come, the turn is recorded in `next`.
    pub fn source(&self, cx: &mut Context, next: &mut Composition, synthesizer: &Rc<Synthesizer>) -> Option<Source> {
        let name = Key::of(&synthesizer.metadata).name;
        let history = cx.cache.history(&name);
        let policy = Policy::of(synthesizer);
        policy.drop_foreign_turn(&name, next);

        if !policy.knows_revisions(synthesizer, history) {
            let Some(refusal) = cx.refusals.get(&Item::Rollout(name.clone()), WriteKind::Revision) else {
                cx.queue.add(Item::Rollout(name));
                return None;
            };
            // While the server refuses revisions, a Composition that needs none goes on with the live Synthesizer.
            if policy.needs_revision(next) {
                let why = format!("Synthesizer {name}: {}; apply the CRDs and roles of this release", refusal.message);
                return Some(Source::missing(synthesizer, cause(reasons::MISSING_REVISION, Severity::Stalled, why)));
            }
        }

        if let Some(rollout) = Rollout::of(synthesizer, history) {
            rollout.take_turn(next, cx.now.time);
        }
        Some(Source::of(next, synthesizer, history))
    }

    pub fn look(&mut self, cx: &mut Context, name: &String, synthesizer: &Synthesizer) {
        if !self.is_responsible(cx, name, synthesizer) {
            self.update_preflight(cx, name, synthesizer);
            return;
        }
        let item = Item::Rollout(name.clone());
        if !apis::holds_back_revision(synthesizer, cx.cache.history(name))
            && let Some(create) = create_revision(cx.cache.history(name), synthesizer)
            && cx.write(item.clone(), Priority::PREREQUISITE, Write::Upkeep(create))
        {
            return;
        }

        let mut status = synthesizer.status.clone();
        let newest = newest_revision(cx, name, synthesizer);
        let update = self.advance(cx, name, synthesizer, newest, &mut status);
        if update != StatusUpdate::Postponed {
            self.update_preflight(cx, name, synthesizer);
        }
        let urgency = if let StatusUpdate::Made(urgency) = update {
            urgency
        } else {
            status.clone_from(&synthesizer.status);
            Urgency::Routine
        };

        match refused::first(cx, name) {
            Some(refusal) => status.refusals.insert(cx.settings.prefix.clone(), refusal),
            None => status.refusals.remove(&cx.settings.prefix),
        };
        if let (Some(newest), StatusUpdate::Made(_)) = (newest, update) {
            status.revision = newest;
            let generation = meta::generation(&synthesizer.metadata);
            rollout::summarize(&mut status, &cx.settings.prefix, generation, cx.now.time);
        } else if status.refusals != synthesizer.status.refusals {
            rollout::show_obstacle(&mut status, cx.now.time);
        }

        // A Synthesizer that has just been created again has nothing but this record to go on from.
        let has_decided = matches!(update, StatusUpdate::Made(_));
        if has_decided && let Some(record) = record_on_revision(cx.cache.history(name), status.rollout.as_ref()) {
            let is_writing = cx.write(item.clone(), Priority::PREREQUISITE, Write::Upkeep(record));
            if is_writing || cx.refusals.get(&item, WriteKind::Annotation).is_none() {
                return;
            }
        }
        if status != synthesizer.status {
            self.write_status(cx, name, synthesizer, &status, urgency);
        }
    }

    /// Looks at the name of a Synthesizer that does not exist. It is forgotten when its last Composition has gone.
    pub fn look_at_deleted(&mut self, cx: &mut Context, name: &String) {
        cx.outbox.settle(&preflight_key(name), WorkKind::Synthesis);
        if !self.fleet(name).is_some_and(Fleet::has_members) {
            self.records.remove(name);
        }
    }

    /// Looks at the snapshots and the older revisions of a Synthesizer, which need not exist.
    pub fn look_at_history(&mut self, cx: &mut Context, name: &String) {
        let Some(synthesizer) = cx.cache.synthesizers.get(name).cloned() else {
            if cx.cache.history(name).is_empty() {
                self.histories.remove(name);
            } else {
                self.histories.entry(name.clone()).or_default().housekeeping.look_at_deleted(cx, name);
            }
            return;
        };
        if self.is_responsible(cx, name, &synthesizer) {
            let record = self.histories.entry(name.clone()).or_default();
            record.snapshots.look(cx, name);
            record.housekeeping.look(cx, name, &synthesizer);
        }
    }

    /// Sees to it that the version of an input gets a snapshot, unless it has one by now.
    pub fn keep(&mut self, cx: &mut Context, name: &str, unkept: UnkeptVersion) {
        if self.histories.entry(name.into()).or_default().snapshots.add(unkept) {
            cx.queue.add(Item::History(name.into()));
        }
    }

    pub fn snapshots_changed(&mut self, update: &Update<Box<InputSnapshot>>) {
        if let Update::Applied(snapshot) = update
            && let Some(record) = self.histories.get_mut(&snapshot.spec.synthesizer)
        {
            record.snapshots.snapshots_changed();
        }
    }

    /// Takes note of how any write has ended, and queues those who have to tell of a refusal, or of its end.
    pub fn write_ended(&mut self, cx: &mut Context, item: &Item, error: Option<&WriteError>) {
        if let Item::History(name) = item
            && let Some(record) = self.histories.get_mut(name)
        {
            if record.snapshots.write_ended(error.is_none()) {
                cx.cache.queue_members(name, &mut cx.queue);
            }
            if error.is_none() {
                cx.queue.add(item.clone());
            }
        }

        let refusal = error.filter(|error| error.permanent).map(|error| error.message.as_str());
        if !cx.refusals.write_ended(item, refusal, cx.now.moment) {
            return;
        }
        cx.queue.add(item.clone());
        let Some(synthesizer) = refused::synthesizer_of(&cx.cache, item) else { return };
        let name = Key::of(&synthesizer.metadata).name;
        // Compositions wait for a revision or a snapshot that is being made, but not for one that is refused.
        if matches!(item, Item::Rollout(_) | Item::History(_)) {
            cx.cache.queue_members(&name, &mut cx.queue);
        }
        cx.queue.add(Item::Rollout(name));
    }

    /// Whether this watcher writes a Synthesizer's revisions and status.
    fn is_responsible(&self, cx: &Context, name: &String, synthesizer: &Synthesizer) -> bool {
        if self.fleet(name).is_some_and(Fleet::has_members) {
            return true;
        }
        // A Synthesizer without Compositions is in no shard. Any shard keeps it current once it has had a revision.
        let may_adopt = cx.settings.shard.is_everything() || synthesizer.status.revision > 0;
        may_adopt && cx.cache.members_of(name).next().is_none()
    }

    fn advance(
        &mut self,
        cx: &mut Context,
        name: &String,
        synthesizer: &Synthesizer,
        newest: Option<i64>,
        status: &mut SynthesizerStatus,
    ) -> StatusUpdate {
        let first_checks_end = cx.listed_at.unwrap_or(cx.now.moment) + FIRST_CHECKS;
        let situation = Situation {
            synthesizer,
            history: cx.cache.history(name),
            newest,
            shard: &cx.settings.prefix,
            all_members: &|| cx.cache.members_of(name).collect(),
            pace: cx.settings.pace,
            now: cx.now,
            earliest_failure: cx.now.time + first_checks_end.saturating_sub(cx.now.moment),
            new_id: &|| cx.ids.new_uuid(),
        };
        let advance = self.record_mut(cx, name).fleet.advance(&situation, status);

        cx.queue.add_compositions(advance.admitted);
        if let Some(delay) = advance.again_in {
            cx.queue.add_after(delay, Item::Rollout(name.clone()));
        }
        advance.status
    }

    fn write_status(
        &mut self,
        cx: &mut Context,
        name: &str,
        synthesizer: &Synthesizer,
        new: &SynthesizerStatus,
        urgency: Urgency,
    ) {
        let old = &synthesizer.status;
        let item = Item::Rollout(name.into());
        let writes = &mut self.record_mut(cx, name).status_writes;

        let is_routine =
            urgency == Urgency::Routine && old.observed_generation == new.observed_generation && old.phase == new.phase;
        if is_routine && let Some(end) = writes.paused_until(ROUTINE_WRITES, name, cx.now.moment) {
            cx.queue.add_at(end, item);
            return;
        }

        let notice = match (&old.rollout, &new.rollout) {
            (Some(old), Some(new)) => rollout::notice(old, new),
            _ => None,
        };
        let patch = json!({"status": merge_diff(&json!(old), &json!(new))});
        if cx.write(item, Priority::Status, Write::Rollout(synthesizer.metadata.clone().into(), patch, notice)) {
            writes.record(ROUTINE_WRITES, cx.now.moment);
        }
    }

    /// Keeps a preflight in the outbox for just as long as the recorded state waits for this shard's report.
    fn update_preflight(&mut self, cx: &mut Context, name: &str, synthesizer: &Synthesizer) {
        let Some(record) = self.records.get_mut(name) else { return };
        let members = record.fleet.members().filter_map(|member| cx.cache.composition(member));
        let owed = match Rollout::of(synthesizer, cx.cache.history(name)) {
            Some(rollout) if preflight::is_owed(&rollout, &cx.settings.prefix, members) => Some(rollout.state.number),
            _ => None,
        };
        if record.preflight == owed {
            return;
        }
        record.preflight = owed;

        let key = preflight_key(name);
        let Some(number) = owed else {
            cx.outbox.settle(&key, WorkKind::Synthesis);
            return;
        };
        let job = Job {
            namespace: key.namespace.clone(),
            name: name.into(),
            uid: meta::uid(&synthesizer.metadata).into(),
            synthesis: cx.ids.new_uuid(),
        };
        let work = SynthesizeWork { job, synthesizer: name.into(), preflight: number, ..Default::default() };
        cx.publish_unless_inherited(Work::Synthesize(work));
        cx.outbox.forget_inherited(&key, WorkKind::Synthesis);
    }
}
