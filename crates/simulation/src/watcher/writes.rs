//! Makes the writes that the watcher has decided on, by the same calls of `rondo_store` as its actor.

use rondo_api::{Composition, InputSnapshot, ResourceSlice, Severity, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Cluster, Error, Update};
use rondo_functions::snapshots::{self, SnapshotError};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::Upkeep;
use rondo_schedule::watcher::tracking::SliceSummary;
use rondo_schedule::watcher::{Write, WriteError, Written, needs};
use rondo_store::records;
use rondo_store::revisions::{self, Creation};

use crate::process::sealing_keys;

pub async fn make(home: &Cluster, write: Write) -> Result<Written, WriteError> {
    attempt(home, write).await.map_err(|error| WriteError {
        conflict: matches!(error.code(), 404 | 409),
        permanent: error.severity() == Severity::Stalled && error.code() != 409,
        message: error.to_string(),
    })
}

async fn attempt(home: &Cluster, write: Write) -> Result<Written, Error> {
    match write {
        Write::AddFinalizer(metadata) => Ok(records::set_finalizer::<Composition>(home, &metadata, true).await?.into()),
        Write::Status(read, next, _) => Ok(records::write_status(home, &read, &next).await?.into()),
        Write::RemoveFinalizer(composition, _) => {
            records::set_finalizer::<Composition>(home, &composition.metadata, false).await?;
            Ok(Written::default())
        }
        Write::DeleteSlice(slice) => delete_slice(home, &slice).await,
        Write::Rollout(metadata, patch, _) => {
            let synthesizer = records::patch::<Synthesizer>(home, &metadata, patch).await?;
            Ok(Written { synthesizer: Some(synthesizer.into()), ..Written::default() })
        }
        Write::Upkeep(upkeep) => keep_up(home, upkeep).await,
        _ => panic!("the simulation has no Symphonies, typed APIs or vanished namespaces"),
    }
}

async fn delete_slice(home: &Cluster, slice: &SliceSummary) -> Result<Written, Error> {
    let owner =
        records::get_if_served::<Composition>(home, &Key::new(&slice.key.namespace, &slice.composition)).await?;
    if owner.is_some_and(|owner| needs(&owner, slice)) {
        return Ok(Written::default());
    }
    if let Some(held) = records::delete::<ResourceSlice>(home, &slice.key, &slice.uid).await?
        && meta::finalized(&held.metadata)
    {
        records::set_finalizer::<ResourceSlice>(home, &held.metadata, false).await?;
    }
    Ok(Written { deleted_slice: Some((slice.key.clone(), slice.uid.clone())), ..Written::default() })
}

async fn keep_up(home: &Cluster, upkeep: Upkeep) -> Result<Written, Error> {
    let revision = match upkeep {
        Upkeep::Create(revision) => match revisions::create(home, &revision).await? {
            Creation::Created(created) => Some(Update::Applied(created)),
            Creation::Outdated(synthesizer) => return Ok(Written { synthesizer, ..Written::default() }),
        },
        Upkeep::Annotate(metadata, patch) => {
            Some(Update::Applied(Box::new(records::patch(home, &metadata, patch).await?)))
        }
        Upkeep::Delete(revision) => {
            records::delete::<SynthesizerRevision>(home, &Key::of(&revision.metadata), meta::uid(&revision.metadata))
                .await?;
            Some(Update::Removed(revision))
        }
        Upkeep::TakeSnapshot(snapshot, latest) => match snapshots::take(home, &sealing_keys(), *snapshot, latest).await
        {
            Ok(()) => None,
            Err(SnapshotError::Request(error)) => return Err(error),
            Err(other) => panic!("the simulation has no input that is unfit for a snapshot: {other}"),
        },
        Upkeep::DeleteSnapshot(snapshot) => {
            records::delete::<InputSnapshot>(home, &Key::of(&snapshot.metadata), meta::uid(&snapshot.metadata)).await?;
            None
        }
    };
    Ok(Written { revision, ..Written::default() })
}
