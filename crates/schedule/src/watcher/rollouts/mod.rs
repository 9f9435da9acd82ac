//! Runs each Synthesizer's rollout, and keeps its status.
//!
//! A look at a Synthesizer makes at most one write, in this order of need: its newest revision, then its status, and
//! then the upkeep of older revisions. What the rollout decides is in [`crate::rollout`].

mod revisions;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::{Job, NO_NAMESPACE, SynthesizeWork};
use rondo_api::{Composition, Severity, Synthesizer, SynthesizerStatus, reasons};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_pacing::{Pacing, Streak};
use serde_json::json;

use self::revisions::Revisions;
use super::apis;
use super::context::Context;
use super::effect::{Work, WorkKind, Write};
use super::queue::{Item, Priority};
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

#[derive(Default)]
pub struct Rollouts {
    records: BTreeMap<String, RolloutRecord>,
    pub revisions: Revisions,
}

/// The key under which a Synthesizer's preflight is on the bus.
fn preflight_key(synthesizer: &str) -> Key {
    Key::new(NO_NAMESPACE, synthesizer)
}

impl Rollouts {
    /// Whether this watcher has had to do with a Synthesizer, and still remembers it.
    pub fn knows(&self, name: &str) -> bool {
        self.records.contains_key(name) || self.revisions.knows(name)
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
            let Some(refusal) = self.revisions.refusal(&name) else {
                cx.queue.add(Item::Rollout(name));
                return None;
            };
            // While the server refuses revisions, a Composition that needs none goes on with the live Synthesizer.
            if policy.needs_revision(next) {
                let why = format!(
                    "Synthesizer {name} can have no revisions: {refusal}; apply the CRDs and roles of this release"
                );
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
        if !apis::holds_back_revision(synthesizer)
            && let Some(create) = cx.cache.history(name).to_create(synthesizer)
        {
            self.revisions.write(cx, name, create);
            if self.revisions.refusal(name).is_none() {
                return;
            }
        }

        let mut status = synthesizer.status.clone();
        let newest = cx.cache.history(name).newest(synthesizer);
        let update = self.advance(cx, name, synthesizer, newest, &mut status);
        if update != StatusUpdate::Postponed {
            self.update_preflight(cx, name, synthesizer);
        }
        let StatusUpdate::Made(urgency) = update else { return };

        if let Some(newest) = newest {
            status.revision = newest;
            let generation = meta::generation(&synthesizer.metadata);
            rollout::summarize(&mut status, &cx.settings.prefix, generation, cx.now.time);
        }
        if status == synthesizer.status {
            self.revisions.mark_or_delete(cx, name, synthesizer);
        } else {
            self.write_status(cx, name, synthesizer, &status, urgency);
        }
    }

    /// Looks at the name of a Synthesizer that does not exist. It is forgotten when its last revision has gone.
    pub fn look_at_deleted(&mut self, cx: &mut Context, name: &String) {
        cx.outbox.settle(&preflight_key(name), WorkKind::Synthesis);
        if cx.cache.history(name).all().next().is_none() {
            self.records.remove(name);
            self.revisions.forget(name);
        } else if self.knows(name) {
            self.revisions.delete_unused(cx, name, None);
        } else {
            self.revisions.delete_unless_being_restored(cx, name);
        }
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
            reached: cx.cache.compositions_version,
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
