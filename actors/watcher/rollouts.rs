//! Runs each Synthesizer's rollout, and keeps its status.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::Synthesizer;
use rondo_plan::compare::merge_diff;
use rondo_plan::identity::Key;
use rondo_plan::meta;
use rondo_plan::rollout::{Fleet, Standing};
use rondo_plan::schedule::Trigger;
use serde_json::json;
use tokio::time::Instant;

use super::Watcher;
use super::agenda::{Item, Priority, Written};
use crate::records;

/// The least time between writes of a status that only counts differently.
const STATUS_PAUSE: Duration = Duration::from_secs(1);

/// The most syntheses of one Synthesizer that are in flight before only urgent ones are dispatched. The queue knows
/// no priorities, so this is what lets those overtake a change to a whole fleet.
const WINDOW: usize = 256;
/// The same for retries. A fleet that keeps failing would otherwise keep a whole window ahead of everybody else.
const RETRY_WINDOW: usize = 16;

#[derive(Default)]
pub struct Rollout {
    running: BTreeSet<Key>,
    /// Members that wait for room in the window, the most urgent first.
    throttled: BTreeSet<(Trigger, Key)>,
    fleet: Fleet,
    /// Members whose standing is not known yet. Nobody is admitted until it is.
    unknown: BTreeSet<Key>,
    written: Option<Instant>,
}

impl Rollout {
    pub fn admits(&self, key: &Key) -> bool {
        self.fleet.admits(key)
    }

    pub fn members(&self) -> Vec<Key> {
        self.fleet.members().cloned().collect()
    }
}

impl Watcher {
    /// Records where a Composition stands: `None` if it has left the Synthesizer, `Some(None)` if that is unknown.
    pub(super) fn stand(&mut self, key: &Key, synthesizer: Option<String>, standing: Option<Option<Standing>>) {
        if standing.is_none() {
            self.runs(key, synthesizer.as_ref(), false);
        }
        let Some(name) = synthesizer else { return };
        let rollout = self.rollouts.entry(name.clone()).or_insert_with(|| {
            let stored = self
                .fleet
                .synthesizers
                .get(&name)
                .and_then(|one| one.status.rollouts.get(self.context.config.names.prefix()));
            Rollout { fleet: Fleet::resume(stored.cloned().unwrap_or_default()), ..Rollout::default() }
        });
        let learnt = rollout.unknown.remove(key);
        rollout.unknown.extend((standing == Some(None)).then(|| key.clone()));
        if rollout.fleet.set(key, standing.map(|standing| standing.unwrap_or(Standing::Settled))) || learnt {
            self.agenda.now(Item::Rollout(name));
        }
    }

    /// Records whether a Composition's synthesis is in flight. One that ends makes room for the next.
    pub(super) fn runs(&mut self, key: &Key, synthesizer: Option<&String>, running: bool) {
        let Some(rollout) = synthesizer.and_then(|name| self.rollouts.get_mut(name)) else { return };
        if running {
            rollout.running.insert(key.clone());
        } else if rollout.running.remove(key) {
            self.agenda.compositions(rollout.throttled.pop_first().map(|(_, next)| next));
        }
    }

    /// Whether there is room for a dispatch. If not, the Composition is looked at again when there is.
    pub(super) fn has_room(&mut self, key: &Key, synthesizer: &str, trigger: Trigger) -> bool {
        let Some(rollout) = self.rollouts.get_mut(synthesizer) else { return true };
        let window = if trigger == Trigger::Retry { RETRY_WINDOW } else { WINDOW };
        let room = trigger.urgent() || rollout.running.len() < window || rollout.running.contains(key);
        if !room {
            rollout.throttled.insert((trigger, key.clone()));
            self.agenda.after(STATUS_PAUSE, Item::Rollout(synthesizer.into()));
        }
        room
    }

    pub(super) fn rollout(&mut self, name: &str) {
        let (config, item) = (&self.context.config, Item::Rollout(name.into()));
        let Some(synthesizer) = self.fleet.synthesizers.get(name) else {
            self.rollouts.remove(name);
            return;
        };
        let Some(rollout) = self.rollouts.get_mut(name) else { return };
        // Some of those that were called may not have needed their place any more.
        if !rollout.throttled.is_empty() {
            let room = (WINDOW / 2).saturating_sub(rollout.running.len());
            self.agenda.compositions((0..room).map_while(|_| rollout.throttled.pop_first()).map(|(_, key)| key));
            self.agenda.after(STATUS_PAUSE, item.clone());
        }
        if !rollout.unknown.is_empty() {
            return;
        }
        let step = rollout.fleet.step(meta::generation(&synthesizer.metadata), config.pace, Timestamp::now());
        step.wake.into_iter().for_each(|time| self.agenda.at_time(time, item.clone()));
        let batch_began = !step.admitted.is_empty();
        self.agenda.compositions(step.admitted);

        let stored = synthesizer.status.rollouts.get(config.names.prefix());
        let Some(status) = rollout.fleet.status().filter(|status| Some(*status) != stored) else { return };
        if let Some(time) =
            rollout.written.map(|written| written + STATUS_PAUSE).filter(|time| *time > Instant::now() && !batch_began)
        {
            return self.agenda.at(time, item);
        }
        rollout.written = Some(Instant::now());
        let patch =
            json!({"status": {"rollouts": {config.names.prefix(): merge_diff(&json!(stored), &json!(status))}}});
        let (context, metadata) = (self.context.clone(), synthesizer.metadata.clone());
        self.agenda.write(item, Priority::Status, async move {
            let synthesizer = records::patch::<Synthesizer>(&context.home, &metadata, patch).await?;
            Ok(Written { synthesizer: Some(synthesizer.into()), ..Written::default() })
        });
    }
}
