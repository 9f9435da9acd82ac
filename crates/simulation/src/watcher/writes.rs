//! Makes the writes that the watcher has decided on, by the same calls of `rondo_store` as its actor.

use rondo_api::{Composition, ResourceSlice, Severity, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::{Cluster, Error, Path, Update, Verb};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::Upkeep;
use rondo_schedule::watcher::tracking::SliceSummary;
use rondo_schedule::watcher::{Write, WriteError, Written, needs};
use rondo_store::records;
use serde_json::json;

pub async fn make(home: &Cluster, write: Write) -> Result<Written, WriteError> {
    attempt(home, write).await.map_err(|error| WriteError {
        conflict: matches!(error.code(), 404 | 409),
        permanent: error.severity() == Severity::Stalled,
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
        Write::DeleteSlice(slice) => {
            delete_slice(home, &slice).await?;
            Ok(Written::default())
        }
        Write::Rollout(metadata, patch, _) => {
            let synthesizer = records::patch::<Synthesizer>(home, &metadata, patch).await?;
            Ok(Written { synthesizer: Some(synthesizer.into()), ..Written::default() })
        }
        Write::Revision(upkeep) => tend_revision(home, upkeep).await,
        _ => panic!("the simulation has no Symphonies, typed APIs or vanished namespaces"),
    }
}

async fn delete_slice(home: &Cluster, slice: &SliceSummary) -> Result<(), Error> {
    let owner =
        records::get_if_served::<Composition>(home, &Key::new(&slice.key.namespace, &slice.composition)).await?;
    if owner.is_some_and(|owner| needs(&owner, slice)) {
        return Ok(());
    }
    if let Some(held) = records::delete::<ResourceSlice>(home, &slice.key, &slice.uid).await?
        && meta::finalized(&held.metadata)
    {
        records::set_finalizer::<ResourceSlice>(home, &held.metadata, false).await?;
    }
    Ok(())
}

async fn tend_revision(home: &Cluster, upkeep: Upkeep) -> Result<Written, Error> {
    let change = match upkeep {
        Upkeep::Create(revision) => {
            let fresh = records::get::<Synthesizer>(home, &Key::new("", &revision.spec.synthesizer)).await?;
            let is_unchanged = fresh.as_ref().is_some_and(|fresh| {
                meta::uid(&fresh.metadata) == revision.spec.synthesizer_uid
                    && meta::generation(&fresh.metadata) == revision.spec.generation
            });
            if !is_unchanged {
                return Ok(Written { synthesizer: fresh.map(Box::new), ..Written::default() });
            }
            Update::Applied(home.write(Verb::Create, &Path::all::<SynthesizerRevision>(""), &revision).await?)
        }
        Upkeep::Mark(metadata, mark) => {
            let patch = json!({"metadata": {"annotations": {keys::STABLE: mark.to_string()}}});
            Update::Applied(Box::new(records::patch(home, &metadata, patch).await?))
        }
        Upkeep::Delete(revision) => {
            let key = Key::of(&revision.metadata);
            records::delete::<SynthesizerRevision>(home, &key, meta::uid(&revision.metadata)).await?;
            Update::Removed(revision)
        }
    };
    Ok(Written { revision: Some(change), ..Written::default() })
}
