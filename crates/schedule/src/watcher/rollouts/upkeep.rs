//! Keeps the marks and the record of a Synthesizer, and deletes the revisions and snapshots that are unused.

use std::time::Duration;

use rondo_api::Synthesizer;

use crate::clock::Moment;
use crate::rollout::Upkeep;
use crate::rollout::upkeep::{self, RESTORE_GRACE};
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::queue::{Item, Priority};

/// A search for what is unused reads every Composition of the Synthesizer, so it is not soon repeated.
const SEARCH_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Housekeeping {
    /// Whether this watcher has seen the Synthesizer. If not, its revisions may have been restored ahead of it.
    has_seen_synthesizer: bool,
    next_search: Moment,
    /// The newest revision at the last search. A newer one brings the next search forward.
    searched_revision: Option<i64>,
    /// The deletions that the last search has found, and that are yet to be made. The first to make is the last.
    deletions: Vec<Upkeep>,
}

impl Housekeeping {
    /// Asks for the next write for a Synthesizer that exists.
    pub fn look(&mut self, cx: &mut Context, name: &String, synthesizer: &Synthesizer) {
        self.has_seen_synthesizer = true;
        let item = Item::History(name.clone());
        let history = cx.cache.history(name);

        let record = upkeep::record_on_synthesizer(history, synthesizer);
        let record = record.map(|patch| Write::Rollout(synthesizer.metadata.clone().into(), patch, None));
        let mark = upkeep::mark_stable(history, synthesizer).map(Write::Upkeep);
        for write in record.into_iter().chain(mark) {
            if cx.write(item.clone(), Priority::PREREQUISITE, write) {
                return;
            }
        }
        self.search(cx, name, synthesizer);
        if let Some(deletion) = self.deletions.last()
            && cx.write(item, Priority::PREREQUISITE, Write::Upkeep(deletion.clone()))
        {
            self.deletions.pop();
        }
    }

    fn search(&mut self, cx: &mut Context, name: &String, synthesizer: &Synthesizer) {
        let history = cx.cache.history(name);
        if !upkeep::may_have_surplus(history) {
            self.deletions.clear();
            return;
        }

        let newest = history.all().next_back().map(|(number, _)| number);
        if cx.now.moment < self.next_search && newest <= self.searched_revision {
            cx.queue.add_at(self.next_search, Item::History(name.clone()));
            return;
        }
        let members: Vec<_> = cx.cache.members_of(name).collect();
        let unused = upkeep::find_unused(history, synthesizer, &members, cx.now.time);
        self.deletions = unused.deletions;
        self.deletions.reverse();
        self.next_search = cx.now.moment + SEARCH_INTERVAL;
        self.searched_revision = newest;
        if let Some(time) = unused.more_at {
            cx.queue.add_after(cx.now.until(time), Item::History(name.clone()));
        }
    }

    /// Deletes what a Synthesizer has left behind. While it has Compositions it may come back, and needs all of that.
    pub fn look_at_deleted(&mut self, cx: &mut Context, name: &String) {
        self.deletions.clear();
        if cx.cache.is_named_by_a_composition(name) {
            return;
        }
        let item = Item::History(name.clone());
        let history = cx.cache.history(name);
        if !self.has_seen_synthesizer && upkeep::is_younger_than(history, RESTORE_GRACE, cx.now.time) {
            cx.queue.add_after(RESTORE_GRACE / 4, item);
        } else if let Some(deletion) = upkeep::delete_any(history, name) {
            cx.write(item, Priority::Cleanup, Write::Upkeep(deletion));
        }
    }
}
