//! Writes, marks and deletes the revisions of each Synthesizer.

use std::collections::HashMap;
use std::time::Duration;

use rondo_api::Synthesizer;
use rondo_pacing::{Pacing, Streak};

use crate::clock::Moment;
use crate::rollout::Upkeep;
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::event::WriteError;
use crate::watcher::queue::{Item, Priority};

/// The time between tries of a write that the server has refused.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);
/// A search for unused revisions reads every Composition of the Synthesizer, so a fruitless one is not soon repeated.
const SEARCH_INTERVAL: Duration = Duration::from_secs(10);
const FRUITLESS_SEARCHES: Pacing = Pacing::every(SEARCH_INTERVAL);
/// Revisions whose Synthesizer this watcher has never seen stay for this long, since a restore may be under way.
const RESTORE_GRACE: Duration = Duration::from_secs(3600);

struct RefusedWrite {
    message: String,
    retry_at: Moment,
}

#[derive(Default)]
struct RevisionRecord {
    /// Whether the write that is under way for the Synthesizer is that of a revision, and not of its status.
    is_writing: bool,
    refused: Option<RefusedWrite>,
    fruitless_searches: Streak,
    /// How many revisions there were at the last fruitless search.
    searched_count: usize,
}

#[derive(Default)]
pub struct Revisions {
    records: HashMap<String, RevisionRecord>,
}

impl Revisions {
    pub fn knows(&self, name: &str) -> bool {
        self.records.contains_key(name)
    }

    pub fn forget(&mut self, name: &str) {
        self.records.remove(name);
    }

    /// Why the server refused the last write of a Synthesizer's revision, if it did.
    pub fn refusal(&self, name: &str) -> Option<&str> {
        Some(&self.records.get(name)?.refused.as_ref()?.message)
    }

    /// Asks for a write, unless the last was refused a moment ago.
    pub fn write(&mut self, cx: &mut Context, name: &str, upkeep: Upkeep) {
        let record = self.records.entry(name.into()).or_default();
        let item = Item::Rollout(name.into());
        if let Some(refused) = &record.refused
            && cx.now.moment < refused.retry_at
        {
            cx.queue.add_at(refused.retry_at, item);
        } else if cx.write(item, Priority::PREREQUISITE, Write::Revision(upkeep)) {
            record.is_writing = true;
        }
    }

    /// Takes note of how a write for a Synthesizer has ended.
    pub fn write_ended(&mut self, cx: &mut Context, name: &String, error: Option<&WriteError>) {
        let Some(record) = self.records.get_mut(name) else { return };
        if !record.is_writing {
            return;
        }
        record.is_writing = false;

        let was_refused = record.refused.is_some();
        record.refused = match error {
            Some(error) if error.permanent => {
                Some(RefusedWrite { message: error.message.clone(), retry_at: cx.now.moment + RETRY_INTERVAL })
            }
            _ => None,
        };
        // Compositions wait for a revision that is being made, but not for one that is refused.
        if record.refused.is_some() != was_refused {
            cx.cache.queue_members(name, &mut cx.queue);
        }
    }

    /// Marks the stable revision if it lacks its mark, and otherwise deletes an old revision.
    pub fn mark_or_delete(&mut self, cx: &mut Context, name: &String, synthesizer: &Synthesizer) {
        match cx.cache.history(name).to_mark(synthesizer) {
            Some(mark) => self.write(cx, name, mark),
            None => self.delete_unused(cx, name, Some(synthesizer)),
        }
    }

    /// Deletes the revisions of a Synthesizer that this watcher has never seen, once they are old enough.
    pub fn delete_unless_being_restored(&mut self, cx: &mut Context, name: &String) {
        let oldest = cx.cache.history(name).all().next();
        let created = oldest.and_then(|(_, revision)| revision.metadata.creation_timestamp.as_ref());
        if created.is_some_and(|created| created.0 + RESTORE_GRACE < cx.now.time) {
            self.delete_unused(cx, name, None);
        } else {
            cx.queue.add_after(RESTORE_GRACE / 4, Item::Rollout(name.clone()));
        }
    }

    /// Deletes the oldest surplus revision that nothing uses. If all of them are in use, it looks again later.
    pub fn delete_unused(&mut self, cx: &mut Context, name: &String, synthesizer: Option<&Synthesizer>) {
        let history = cx.cache.history(name);
        if history.surplus(synthesizer) == 0 {
            return;
        }

        let record = self.records.entry(name.clone()).or_default();
        let count = history.all().count();
        let is_paused = record.fruitless_searches.paused_until(FRUITLESS_SEARCHES, name, cx.now.moment).is_some();
        if count != record.searched_count || !is_paused {
            let members: Vec<_> = cx.cache.members_of(name).collect();
            if let Some(delete) = history.to_delete(synthesizer, &members) {
                self.write(cx, name, delete);
                return;
            }
            record.searched_count = count;
            record.fruitless_searches.record(FRUITLESS_SEARCHES, cx.now.moment);
        }
        cx.queue.add_after(SEARCH_INTERVAL, Item::Rollout(name.clone()));
    }
}
