//! Writes the status of a Synthesizer, and its revisions.

use rondo_api::{ObjectMeta, RevisionSpec, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::{Cluster, Error, Path, Update, Verb};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_schedule::rollout::{Notice, Upkeep};
use rondo_schedule::watcher::Written;
use rondo_store::records;
use serde_json::{Value, json};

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

pub async fn write_revision(home: &Cluster, upkeep: Upkeep) -> Result<Written, Error> {
    let update = match upkeep {
        Upkeep::Create(revision) => {
            // A revision that was made from an outdated view would follow a newer revision, and undo that.
            let fresh = records::get::<Synthesizer>(home, &Key::new("", &revision.spec.synthesizer)).await?;
            if !fresh.as_ref().is_some_and(|fresh| is_made_from(&revision.spec, fresh)) {
                return Ok(Written { synthesizer: fresh.map(Box::new), ..Written::default() });
            }
            let path = Path::all::<SynthesizerRevision>("").with("fieldManager", "rondo");
            Update::Applied(home.write(Verb::Create, &path, &revision).await?)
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
    Ok(Written { revision: Some(update), ..Written::default() })
}

fn is_made_from(revision: &RevisionSpec, synthesizer: &Synthesizer) -> bool {
    revision.synthesizer_uid == meta::uid(&synthesizer.metadata)
        && revision.generation == meta::generation(&synthesizer.metadata)
}
