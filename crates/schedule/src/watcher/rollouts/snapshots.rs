//! Takes a snapshot of each version of a deferred input that the watches show.
//!
//! The snapshots of one Synthesizer are taken one at a time. Their numbers are in their names, so of two shards that
//! take the same snapshot, only one succeeds.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;

use rondo_api::{InputSnapshot, InputSource, ObjectMeta, SnapshotSpec};
use rondo_objects::identity::{Key, numbered};
use rondo_objects::meta;

use crate::clock::Moment;
use crate::rollout::{InputHistory, Rollout, Upkeep};
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::queue::{Item, Priority};

/// How long the watch of snapshots gets to show a write, before the next is made without it.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(1);

/// A version of a deferred input that a watch shows, and that the input's latest snapshot is not known to have.
#[derive(Clone)]
pub struct UnkeptVersion {
    /// The key of the ref.
    pub key: String,
    pub input: InputSource,
    /// Empty if the input does not exist.
    pub version: String,
}

#[derive(Default)]
pub struct SnapshotTaker {
    unkept: BTreeMap<InputSource, UnkeptVersion>,
    under_way: Option<UnkeptVersion>,
    /// The version that the last write for each input was made for. The write may have found a later one, and a watch
    /// that is behind must not call for another.
    answered: BTreeMap<InputSource, String>,
    /// The input whose snapshot has failed last. Those after it come first, so that it blocks none of them.
    last_failed: Option<InputSource>,
    /// No snapshot is taken before this moment, unless the watch of snapshots reports first.
    catching_up_until: Moment,
}

impl SnapshotTaker {
    /// Takes note of a version, and returns whether that is news.
    pub fn add(&mut self, unkept: UnkeptVersion) -> bool {
        let version = unkept.version.clone();
        self.unkept.insert(unkept.input.clone(), unkept).is_none_or(|known| known.version != version)
    }

    /// Takes note that the watch of snapshots has reported.
    pub fn snapshots_changed(&mut self) {
        self.catching_up_until = Moment::ZERO;
    }

    /// Takes note that a write has ended, whether or not that was one of a snapshot. A failed snapshot is forgotten,
    /// since nobody may read its input any more, and then the result is true: its readers have to ask again.
    pub fn write_ended(&mut self, has_succeeded: bool) -> bool {
        let Some(unkept) = self.under_way.take() else { return false };
        if has_succeeded {
            self.answered.insert(unkept.input, unkept.version);
        } else {
            self.unkept.remove(&unkept.input);
            self.last_failed = Some(unkept.input);
        }
        !has_succeeded
    }

    /// Asks for the next snapshot, if any is to be taken.
    pub fn look(&mut self, cx: &mut Context, name: &String) {
        let item = Item::History(name.clone());
        let Some(synthesizer) = cx.cache.synthesizers.get(name) else { return };
        let Some(rollout) = Rollout::of(synthesizer, cx.cache.history(name)) else { return };
        let Some(unkept) = self.next_unkept(&rollout) else { return };
        if cx.now.moment < self.catching_up_until {
            cx.queue.add_at(self.catching_up_until, item);
            return;
        }

        let write = Write::Upkeep(take_snapshot(&rollout, &unkept));
        if cx.write(item, Priority::PREREQUISITE, write) {
            self.under_way = Some(unkept);
            self.catching_up_until = cx.now.moment + CATCH_UP_LIMIT;
        }
    }

    /// A version that needs a snapshot. Those before it that need none any more are forgotten.
    fn next_unkept(&mut self, rollout: &Rollout) -> Option<UnkeptVersion> {
        loop {
            let after_failed = self.last_failed.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
            let mut in_turn = self.unkept.range((after_failed, Bound::Unbounded)).chain(&self.unkept);
            let unkept = in_turn.next()?.1.clone();
            let input = &unkept.input;
            let needs_snapshot = match rollout.history.snapshots.of_input(input).and_then(InputHistory::latest) {
                Some(latest) if latest.seen_version() == unkept.version => {
                    self.answered.remove(input);
                    false
                }
                Some(_) => self.answered.get(input) != Some(&unkept.version),
                // With snapshots out of view, the input may have some already.
                None => !rollout.lacks_snapshots(),
            };
            if needs_snapshot {
                return Some(unkept);
            }
            self.unkept.remove(input);
        }
    }
}

fn take_snapshot(rollout: &Rollout, unkept: &UnkeptVersion) -> Upkeep {
    let synthesizer = &rollout.synthesizer.metadata;
    let name = Key::of(synthesizer).name;
    let latest = rollout.history.snapshots.of_input(&unkept.input).and_then(InputHistory::latest);
    let number = rollout.highest_snapshot().saturating_add(1);

    let metadata = ObjectMeta { name: Some(numbered(&name, number)), ..Default::default() };
    let spec = SnapshotSpec {
        synthesizer: name,
        number,
        synthesizer_uid: meta::uid(synthesizer).into(),
        key: unkept.key.clone(),
        input: latest.map_or(&unkept.input, |latest| &latest.input).clone(),
        first: latest.is_none(),
        ..Default::default()
    };
    let snapshot = InputSnapshot { metadata, spec, ..Default::default() };
    Upkeep::TakeSnapshot(snapshot.into(), latest.map(|latest| latest.number))
}
