//! Writes the state of a rollout, and revisions.

use anyhow::Result;
use rondo_api::{ObjectMeta, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::{Cluster, Path, Update, Verb};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::{Notice, Upkeep};
use rondo_schedule::watcher::Written;
use rondo_store::records;
use serde_json::{Value, json};

use crate::runtime::context::Context;

pub async fn record(context: &Context, metadata: &ObjectMeta, patch: Value, notice: Option<Notice>) -> Result<Written> {
    let synthesizer = records::patch::<Synthesizer>(&context.home, metadata, patch).await?;
    if let Some(notice) = notice {
        context.report_rollout(&synthesizer, &notice).await;
    }
    Ok(Written { synthesizer: Some(synthesizer.into()), ..Written::default() })
}

pub async fn tend(home: &Cluster, upkeep: Upkeep) -> Result<Written> {
    let change = match upkeep {
        Upkeep::Create(revision) => {
            // Made from an outdated view, it would follow a newer revision and undo that.
            let fresh = records::get::<Synthesizer>(home, &Key::new("", &revision.spec.synthesizer)).await?;
            let made_from = (revision.spec.synthesizer_uid.as_str(), revision.spec.generation);
            if fresh
                .as_ref()
                .is_none_or(|fresh| (meta::uid(&fresh.metadata), meta::generation(&fresh.metadata)) != made_from)
            {
                return Ok(Written { synthesizer: fresh.map(Box::new), ..Written::default() });
            }
            let all = Path::all::<SynthesizerRevision>("").with("fieldManager", "rondo");
            Update::Applied(home.write(Verb::Create, &all, &revision).await?)
        }
        Upkeep::Mark(metadata, mark) => {
            let patch = json!({"metadata": {"annotations": {keys::STABLE: mark.to_string()}}});
            Update::Applied(Box::new(records::patch(home, &metadata, patch).await?))
        }
        Upkeep::Delete(revision) => {
            records::delete::<SynthesizerRevision>(home, &Key::of(&revision.metadata), meta::uid(&revision.metadata))
                .await?;
            Update::Removed(revision)
        }
    };
    Ok(Written { revision: Some(change), ..Written::default() })
}
