//! Gives an object whose update waits, or was refused, its last applied manifest again.

use rondo_api::keys;
use rondo_manifest::marks;
use rondo_objects::{fields, kinds};
use rondo_slices::history::{as_applied, recorded_mark, with_mark};
use rondo_slices::stored::Stored;
use serde_json::Value;

use crate::execute::Executor;
use crate::pass::{Fault, Outcome};

impl Executor<'_> {
    /// Gives an object its last applied manifest again. `None` if there is none to give.
    pub(crate) async fn restore(&self, index: usize) -> Result<Option<Outcome>, Fault> {
        let stored = &self.entries[index].stored;
        let (Some(record), Some((place, live))) = (stored.applied(), self.locate(&stored.object).await?) else {
            return Ok(None);
        };
        // A pass that was cut short may have got further than its record says, and must not be undone.
        let manager = &self.task.owner.manager;
        let ours = |live: &&Value| {
            fields::holds(marks::managed_fields(live), manager, &["metadata", "annotations", keys::HASH])
        };
        let mark =
            live.as_ref().filter(ours).map_or(recorded_mark(&record), |live| marks::annotation(live, keys::HASH));
        let Some(version) = self.last_applied(stored, mark).await? else { return Ok(None) };
        let is_current = std::ptr::eq(version, stored);
        let earlier = as_applied(version, stored, &record, mark);
        // The manifest may be of another API version.
        let (place, live) = match earlier.stored.object.kind == place.object.kind {
            true => (place, live),
            false => {
                let Some(place) = self.place(&earlier.stored.object).await? else { return Ok(None) };
                let live = self.read(&place).await?;
                (place, live)
            }
        };
        let wish = self.wish(index, &earlier, &place, live.as_ref())?;
        let stale_run = !is_current && live.is_none() && kinds::runs_once(&wish.desired.content);
        // It was deleted for its successor, and would only be deleted again.
        let replaced = live.is_none() && record.live.as_ref().is_some_and(|was| was.awaited);
        if stale_run || (is_current || replaced) && self.faults[index].is_some() {
            return Ok(None);
        }
        self.settle(&wish, live.as_ref()).await.map(Some)
    }

    /// The manifest of an entry's object that left this mark: the entry's own, or that of an earlier synthesis.
    pub(crate) async fn last_applied<'a>(
        &'a self,
        stored: &'a Stored,
        mark: &str,
    ) -> Result<Option<&'a Stored>, Fault> {
        if stored.applied().is_some_and(|record| record.unchanged && recorded_mark(&record) == mark) {
            return Ok(Some(stored));
        }
        let versions = [vec![stored], self.record.history().await?.of(&stored.object)].concat();
        Ok(with_mark(&versions, mark, &self.task.hash_key))
    }
}
