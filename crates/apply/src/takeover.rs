//! Makes sure that a takeover from Eno is aimed at the cluster that Eno applied to.

use rondo_api::{Composition, Severity, keys, reasons};
use rondo_kube::Cluster;
use rondo_plan::apply::hub;
use rondo_plan::apply::marks::{Owner, Ownership};
use rondo_plan::apply::pass::{Fault, Settings};
use rondo_plan::object::identity::describe;
use rondo_plan::object::{meta, target};
use rondo_plan::slices::entry::Entry;
use rondo_plan::slices::stored::Stored;
use rondo_plan::slices::takeover;
use rondo_plan::status::words::first_few;

/// Fails if Eno recorded objects as applied, and has left its trace on none of them in `cluster`. Eno does not record
/// which cluster it applied to, so nothing else would show that `--remote-kubeconfig` is missing or wrong.
pub async fn check_eno_target(
    cluster: &Cluster,
    settings: &Settings,
    composition: &Composition,
    owner: &Owner,
    entries: &[Entry],
) -> Result<(), Fault> {
    let managed_cluster = hub::managed_cluster(composition);
    let is_recorded = !target::recorded(composition, settings.part_id(managed_cluster)).is_empty();
    let is_allowed = meta::annotation(&composition.metadata, keys::ADOPT) == Some("true");
    // A deletion writes nothing that is not Eno's, and must not be held up because its objects have gone first.
    if is_recorded || is_allowed || meta::deleting(&composition.metadata) {
        return Ok(());
    }
    let view = meta::cel_view(composition);
    let is_telling = |stored: &&Stored| {
        takeover::bears_enos_trace(stored, &view)
            && settings.part(managed_cluster).is_none_or(|part| part.has(stored, &view, false))
    };
    let mut missing = Vec::new();
    for stored in entries.iter().map(|entry| &entry.stored).filter(is_telling) {
        if let Some(resource) = cluster.resolve_any(&stored.object.kind).await? {
            let object = resource.normalise(&stored.object);
            let live = cluster.get_metadata(&resource.path(&object.namespace, &object.name)).await?;
            if live.is_some_and(|live| owner.judge(&live, &object, stored.applied().as_ref()) != Ownership::Free) {
                return Ok(());
            }
        }
        missing.push(describe(&stored.object));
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
