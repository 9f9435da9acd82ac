//! Writes the status of a Synthesizer, its revisions and its snapshots.

use std::iter;
use std::sync::Arc;

use rondo_api::{InputSnapshot, ObjectMeta, Synthesizer, SynthesizerRevision};
use rondo_cluster::{Error, Update};
use rondo_functions::snapshots;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::{Notice, Upkeep};
use rondo_schedule::watcher::Written;
use rondo_slices::keys::Keys;
use rondo_slices::snapshot::is_sealed;
use rondo_store::records;
use rondo_store::revisions::{self, Creation};
use rondo_store::sealing::{self, Sealing};
use serde_json::Value;

use super::error::WriteFailure;
use crate::runtime::context::Context;

pub async fn patch(
    context: &Context,
    metadata: &ObjectMeta,
    patch: Value,
    notice: Option<Notice>,
) -> Result<Written, Error> {
    let synthesizer = records::patch::<Synthesizer>(&context.home, metadata, patch).await?;
    if let Some(notice) = notice {
        context.report_rollout(&synthesizer, &notice).await;
    }
    Ok(Written { synthesizer: Some(synthesizer.into()), ..Written::default() })
}

pub async fn keep_up(context: &Context, upkeep: Upkeep) -> Result<Written, WriteFailure> {
    let home = &context.home;
    let revision = match upkeep {
        Upkeep::Create(revision) => match revisions::create(home, &revision).await? {
            Creation::Created(created) => Update::Applied(created),
            Creation::Outdated(synthesizer) => return Ok(Written { synthesizer, ..Written::default() }),
        },
        Upkeep::Annotate(metadata, patch) => Update::Applied(Box::new(records::patch(home, &metadata, patch).await?)),
        Upkeep::Delete(revision) => {
            let key = Key::of(&revision.metadata);
            records::delete::<SynthesizerRevision>(home, &key, meta::uid(&revision.metadata)).await?;
            Update::Removed(revision)
        }
        // Snapshots reach the cache only through their watch, so that it never has one without those before it.
        Upkeep::TakeSnapshot(snapshot, latest) => {
            let keys = keys_for(context, &snapshot).await.map_err(WriteFailure::NoSealingKey)?;
            snapshots::take(home, &*keys, *snapshot, latest).await?;
            return Ok(Written::default());
        }
        Upkeep::DeleteSnapshot(snapshot) => {
            records::delete::<InputSnapshot>(home, &Key::of(&snapshot.metadata), meta::uid(&snapshot.metadata)).await?;
            return Ok(Written::default());
        }
    };
    Ok(Written { revision: Some(revision), ..Written::default() })
}

/// The watcher reads the sealing key only for the snapshot of a Secret, and does not keep it.
async fn keys_for(context: &Context, snapshot: &InputSnapshot) -> anyhow::Result<Arc<Keys>> {
    if !is_sealed(&snapshot.spec.input) {
        return Ok(Arc::new(sealing::stand_in()?));
    }
    Sealing::new(&context.home, &context.config.system_namespace).keys(iter::empty()).await
}
