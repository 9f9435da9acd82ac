//! Takes changes of revisions and snapshots into the cache, and queues the items that each concerns.

use rondo_api::{InputSnapshot, ObjectMeta, SynthesizerRevision};
use rondo_cluster::Update;
use rondo_objects::identity::Key;

use super::WatcherCache;
use super::updates::{is_later_version, version};
use crate::rollout::{History, Rollout, Snapshots};
use crate::watcher::queue::{Item, WorkQueue};

impl WatcherCache {
    /// Takes in what the watch of revisions reports.
    pub fn revisions_changed(&mut self, update: Update<Box<SynthesizerRevision>>, queue: &mut WorkQueue) {
        self.revisions_version = match &update {
            Update::Listed(revisions) => revisions.iter().map(|one| version(&one.metadata)).max().unwrap_or(0),
            Update::Applied(revision) | Update::Removed(revision) => version(&revision.metadata),
        };
        self.put_revisions(update, queue);
    }

    /// Takes in the answer to a write, unless the watch has overtaken it. No later event would correct it then.
    pub(super) fn revision_written(&mut self, update: Update<Box<SynthesizerRevision>>, queue: &mut WorkQueue) {
        let is_news = match &update {
            Update::Applied(written) => version(&written.metadata) > self.revisions_version,
            Update::Removed(deleted) => self.known(deleted).is_some_and(|known| known.uid == deleted.metadata.uid),
            Update::Listed(_) => false,
        };
        if is_news {
            self.put_revisions(update, queue);
        }
    }

    /// The metadata of the cached revision of the same name.
    fn known(&self, revision: &SynthesizerRevision) -> Option<&ObjectMeta> {
        Some(&self.history(&revision.spec.synthesizer).get(revision.spec.revision)?.metadata)
    }

    fn put_revisions(&mut self, update: Update<Box<SynthesizerRevision>>, queue: &mut WorkQueue) {
        match update {
            // The answer to a write may have been here first.
            Update::Applied(new) if self.known(&new).is_some_and(|known| is_later_version(known, &new.metadata)) => {}
            Update::Applied(revision) => {
                let name = &revision.spec.synthesizer;
                if self.edit_history(name, queue, |history| history.insert(&revision)) {
                    self.queue_members(name, queue);
                }
            }
            Update::Removed(revision) => {
                let name = &revision.spec.synthesizer;
                self.edit_history(name, queue, |history| history.remove(revision.spec.revision));
                self.queue_members(name, queue);
            }
            Update::Listed(revisions) => {
                self.listed.revisions = true;
                self.histories.values_mut().for_each(History::clear_revisions);
                for revision in revisions {
                    self.histories.entry(revision.spec.synthesizer.clone()).or_default().insert(&revision);
                }
                self.histories_listed(queue);
            }
        }
    }

    pub fn snapshots_changed(&mut self, update: Update<Box<InputSnapshot>>, queue: &mut WorkQueue) {
        match update {
            Update::Applied(snapshot) => {
                let name = snapshot.spec.synthesizer.clone();
                let number = snapshot.spec.number;
                let is_new = self.history(&name).snapshots.get(number).is_none();
                self.edit_history(&name, queue, |history| history.snapshots.insert(*snapshot));
                if is_new {
                    self.queue_readers(&name, number, queue);
                }
            }
            Update::Removed(snapshot) => {
                let name = &snapshot.spec.synthesizer;
                self.queue_readers(name, snapshot.spec.number, queue);
                self.edit_history(name, queue, |history| history.snapshots.remove(snapshot.spec.number));
            }
            Update::Listed(snapshots) => {
                self.listed.snapshots = true;
                for history in self.histories.values_mut() {
                    history.snapshots = Snapshots::default();
                }
                for snapshot in snapshots {
                    self.histories.entry(snapshot.spec.synthesizer.clone()).or_default().snapshots.insert(*snapshot);
                }
                self.histories_listed(queue);
            }
        }
    }

    fn edit_history<T>(&mut self, name: &String, queue: &mut WorkQueue, edit: impl FnOnce(&mut History) -> T) -> T {
        let history = self.histories.entry(name.clone()).or_default();
        let result = edit(history);
        if history.is_empty() {
            self.histories.remove(name);
        }
        queue.add(Item::Rollout(name.clone()));
        queue.add(Item::History(name.clone()));
        result
    }

    fn histories_listed(&mut self, queue: &mut WorkQueue) {
        self.histories.retain(|_, history| !history.is_empty());
        queue.add_compositions(self.compositions.keys().cloned());
        for name in self.synthesizers.keys().chain(self.histories.keys()) {
            queue.add(Item::Rollout(name.clone()));
            queue.add(Item::History(name.clone()));
        }
    }

    /// Queues the Compositions that read the input of a snapshot. One tenant's input does not queue a whole fleet.
    fn queue_readers(&self, name: &String, number: i64, queue: &mut WorkQueue) {
        let history = self.history(name);
        let Some(rollout) = self.synthesizers.get(name).and_then(|one| Rollout::of(one, history)) else { return };
        // Any Composition may be waiting for these snapshots to come into view.
        let unsettled = rollout.latest_unsettled_snapshot();
        if unsettled > 0 && history.snapshots.all().all(|other| other.number < unsettled || other.number == number) {
            return self.queue_members(name, queue);
        }
        let readers = self.members_of(name).filter(|member| rollout.reads_input_of(member, number));
        queue.add_compositions(readers.map(|member| Key::of(&member.metadata)));
    }
}
