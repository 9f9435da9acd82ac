//! Deletes the slices that no Composition needs.

use std::rc::Rc;
use std::time::Duration;

use rondo_api::Composition;
use rondo_objects::meta;
use rondo_slices::history;
use rondo_status::lifecycle;

use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::queue::{Item, Priority};
use crate::watcher::tracking::SliceSummary;

/// For this long after a commit, deleting the old slices waits, so that the first reconcile has the API server first.
const HEAD_START: Duration = Duration::from_secs(2);

/// Whether a Composition needs a slice. It need not be the slice's owner, since the garbage collector may have
/// removed the owner reference.
pub fn needs(composition: &Composition, slice: &SliceSummary) -> bool {
    let Composition { metadata, status, .. } = composition;
    if meta::deleting(metadata) && !meta::finalized(metadata) {
        return false;
    }

    let name = &slice.key.name;
    let mut current = status.current_synthesis.iter().flat_map(|current| &current.resource_slices);
    let is_current = current.any(|listed| listed.name == *name);
    // The slice of an earlier synthesis is not worth holding up its deletion for.
    let is_history = !slice.terminating && history::earlier_slices(composition).any(|listed| listed.name == *name);
    is_current || is_history || may_yet_commit(composition, &slice.written_by)
}

/// Whether a synthesis is in flight, or may be so by an unwritten dispatch.
fn may_yet_commit(composition: &Composition, uuid: &str) -> bool {
    let is_in_flight = composition.status.in_flight_synthesis.as_ref().is_some_and(|synthesis| synthesis.uuid == uuid);
    is_in_flight || uuid.ends_with(&lifecycle::uuid_suffix(composition))
}

pub fn look(cx: &mut Context, slice: Rc<SliceSummary>) {
    if cx.cache.deleted_slices.contains(&slice.key) || is_kept(cx, &slice) {
        return;
    }
    let item = Item::Slice(slice.key.clone());
    match head_start_left(cx, &slice) {
        Some(delay) => cx.queue.add_after(delay, item),
        None => _ = cx.write(item, Priority::Cleanup, Write::DeleteSlice(slice)),
    }
}

/// Whether a Composition needs the slice, or it is another shard's to decide about.
fn is_kept(cx: &Context, slice: &SliceSummary) -> bool {
    let keys = cx.cache.by_slice.get(&slice.key).chain([slice.owner()]);
    let mut users = keys.filter_map(|key| cx.cache.composition(&key));
    users.any(|user| needs(user, slice) || !cx.is_in_shard(user))
}

fn head_start_left(cx: &Context, slice: &SliceSummary) -> Option<Duration> {
    let current = cx.cache.composition(&slice.owner())?.status.current_synthesis.as_ref()?;
    if current.progress.is_some() {
        return None;
    }
    let age = cx.now.time.duration_since(current.synthesized.as_ref()?.0).unsigned_abs();
    (age < HEAD_START).then(|| HEAD_START - age)
}
