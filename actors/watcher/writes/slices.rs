//! Deletes unused slices.

use rondo_api::{Composition, ResourceSlice};
use rondo_cluster::{Cluster, Error};
use rondo_objects::meta;
use rondo_schedule::watcher::tracking::SliceSummary;
use rondo_schedule::watcher::{Written, needs};
use rondo_store::records;

/// The cached Composition may be older than the slice, so it is read afresh. If that does not need the slice, no later
/// version will.
pub async fn delete_unless_needed(home: &Cluster, slice: &SliceSummary) -> Result<Written, Error> {
    if !slice.composition.is_empty()
        && let Some(owner) = records::get_if_served::<Composition>(home, &slice.owner()).await?
        && needs(&owner, slice)
    {
        return Ok(Written::default());
    }

    if let Some(terminating) = records::delete::<ResourceSlice>(home, &slice.key, &slice.uid).await?
        && meta::finalized(&terminating.metadata)
    {
        records::set_finalizer::<ResourceSlice>(home, &terminating.metadata, false).await?;
    }
    Ok(Written { deleted_slice: Some((slice.key.clone(), slice.uid.clone())), ..Written::default() })
}
