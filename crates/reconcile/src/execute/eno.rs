//! The requests that only a takeover from Eno needs.

use rondo_api::{Composition, Severity, keys, reasons};
use rondo_cluster::{Cluster, Error};
use rondo_manifest::marks::{Owner, Ownership};
use rondo_manifest::overrides;
use rondo_manifest::policy::Write;
use rondo_objects::identity::describe;
use rondo_objects::words::first_few;
use rondo_objects::{meta, target};
use rondo_slices::eno;
use rondo_slices::entry::Entry;
use rondo_slices::stored::Stored;
use serde_json::Value;

use super::write::ObjectWriter;
use crate::plan::{Fault, Settings, changed_fields};

/// Fails if Eno recorded objects as applied, and has left its trace on none of them in `cluster`. Eno does not record
/// which cluster it applied to, so nothing else would show that `--remote-kubeconfig` is missing or wrong.
pub async fn check_eno_target(
    cluster: &Cluster,
    settings: &Settings,
    composition: &Composition,
    owner: &Owner,
    entries: &[Entry],
) -> Result<(), Fault> {
    let managed_cluster = target::managed_cluster(composition);
    let is_recorded = !target::recorded(composition, settings.part_id(managed_cluster)).is_empty();
    let is_allowed = meta::annotation(&composition.metadata, keys::ADOPT) == Some("true");
    // A deletion writes nothing that is not Eno's, and must not be held up because its objects have gone first.
    if is_recorded || is_allowed || meta::deleting(&composition.metadata) {
        return Ok(());
    }

    let view = meta::cel_view(composition);
    let part = settings.part(managed_cluster);
    let mut missing = Vec::new();
    for Entry { stored, .. } in entries {
        if eno::bears_enos_trace(stored, &view) && part.is_none_or(|part| part.has(stored, &view, false)) {
            if is_in_cluster(cluster, owner, stored).await? {
                return Ok(());
            }
            missing.push(describe(&stored.object));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }

    let message = format!(
        "none of the objects that Eno applied is in the cluster at {}: {}; give Rondo the --remote-kubeconfig that Eno \
         had, or annotate the Composition with {}=true to apply them here",
        cluster.url(),
        first_few(missing),
        keys::ADOPT,
    );
    Err(Fault::new(reasons::TARGET_UNAVAILABLE, Severity::Stalled, message))
}

/// Whether the cluster has an entry's object, and Eno or Rondo has written it.
async fn is_in_cluster(cluster: &Cluster, owner: &Owner, stored: &Stored) -> Result<bool, Error> {
    let Some(resource) = cluster.resolve_any(&stored.object.kind).await? else { return Ok(false) };
    let object = resource.normalise(&stored.object);
    let live = cluster.get_metadata(&resource.path(&object.namespace, &object.name)).await?;
    Ok(live.is_some_and(|live| owner.ownership(&live, &object, stored.applied().as_ref()) != Ownership::Free))
}

/// Whether a full comparison finds an object of Eno's as it should be, so that it need not be marked yet. Until its
/// reconcile interval comes round, only what its overrides take from the Composition counts.
pub(super) async fn is_in_order(writer: &ObjectWriter<'_>, live: &Value) -> Result<bool, Fault> {
    if writer.desired.modes.write == Write::CreateOnly {
        return Ok(true);
    }
    let after = writer.preview(live, writer.desired.manifest.content.clone()).await?;
    let source = writer.desired.source();
    if writer.desired.task().is_due(source) {
        return Ok(changed_fields(live, &after).is_empty());
    }
    let following = source.rules.overrides.iter().filter(|entry| entry.reads_composition());
    Ok(!overrides::differ_within(following, live, &after))
}
