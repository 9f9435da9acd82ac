//! Looks at what deleting a *container*, which is a Namespace or a CRD, would take along.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path, Resource, Source};
use rondo_objects::identity::{self, Key, defined_by, describe, is_namespace};
use rondo_objects::json::text;
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use serde_json::Value;

use super::Gatekeeper;
use crate::cascade::{Container, Content};
use crate::execute::CONCURRENCY;
use crate::execute::client::TargetClient;
use crate::gate::{Contents, Dependent};
use crate::plan::{EntryRef, Fault, removal};

/// What deleting the container of `entry` would take along.
pub(super) async fn contents(
    gatekeeper: &Gatekeeper<'_>,
    entry: EntryRef<'_>,
    container: &ObjectRef,
    live: &Value,
) -> Result<Contents, Fault> {
    let mut found = Contents { dependents: own_dependents(&gatekeeper.client, entry).await?, ..Default::default() };
    if !found.dependents.iter().all(Dependent::is_pending) {
        return Ok(found);
    }
    // While our own objects are pending, another's may belong to a nested Composition that has yet to be pruned.
    let heeds_others = found.dependents.is_empty();
    let within = if is_namespace(&container.kind) { Container::Namespace } else { Container::Crd };

    let classify = |item: &Value, object: &ObjectRef| {
        if terminating(item) || removal::is_removed_separately(entry, object, item) {
            return None;
        }
        let uid = text(item, "/metadata/uid").to_owned();
        Some((object.clone(), uid, Content::classify(item, object, entry.task().owner, within)))
    };
    let items = list_contents(gatekeeper.client.cluster, container, live, classify).await.map_err(unlistable)?;

    let mut foreign = Vec::new();
    for (object, uid, content) in items {
        // One user from Eno's time is enough, and each search takes several reads.
        let is_worth_a_search =
            heeds_others && found.dependents.is_empty() && !matches!(content, Content::Dependent(_));
        if is_worth_a_search && let Some((user, _)) = gatekeeper.record.unmarked_users(&object).await?.first() {
            found.dependents.push(Dependent::OfAnother(describe(&object), user.to_string()));
        }
        match content {
            Content::Dependent(dependent) if heeds_others => found.dependents.push(dependent),
            Content::Dependent(_) | Content::Harmless => {}
            Content::Data(loss) => found.losses.push(loss),
            Content::Foreign(loss) => foreign.push(loss),
        }
        if within == Container::Crd {
            found.claims.extend(gatekeeper.claim_owners("").await?.owned_by(&uid));
        }
    }
    // Data is named first.
    found.losses.append(&mut foreign);
    Ok(found)
}

/// A held deletion that keeps the server's rejection, which shows whether rights are lacking.
fn unlistable(error: Error) -> Fault {
    let held = Fault::deletion_held(format!("it is not deleted, because what it holds cannot be listed: {error}"));
    let mut fault = Fault::from(error);
    fault.cause = held.cause;
    fault
}

/// What this synthesis desires, keeps or has yet to prune in a container.
async fn own_dependents(client: &TargetClient<'_>, container: EntryRef<'_>) -> Result<Vec<Dependent>, Fault> {
    let mut dependents = Vec::new();
    for entry in container.inventory.iter() {
        if entry.stored().patch || !container.stored().contains(entry.object()) {
            continue;
        }
        let Some(dependent) = as_dependent(client, container, entry).await? else { continue };
        // A cluster-scoped object has the Composition's namespace only on paper.
        let resource = client.cluster.resolve_any(&entry.object().kind).await?;
        if resource.is_some_and(|resource| resource.namespaced || !is_namespace(&container.object().kind)) {
            dependents.push(dependent);
        }
    }
    Ok(dependents)
}

/// Why an entry's object keeps its container from being deleted, if it does.
async fn as_dependent(
    client: &TargetClient<'_>,
    container: EntryRef<'_>,
    entry: EntryRef<'_>,
) -> Result<Option<Dependent>, Fault> {
    let state = entry.state();
    let name = describe(entry.object());
    if entry.task().is_applying() && entry.get().wanted() {
        return Ok(Some(Dependent::Wanted(name)));
    }
    let was_released = state.deleted && state.live.as_ref().is_some_and(|live| !live.gone);
    if was_released {
        let still_exists = client.read_any_version(entry.object()).await?.is_some();
        return Ok(still_exists.then_some(Dependent::Protected(name)));
    }
    // Tombstones wait for a Patch, so a Patch cannot wait for them.
    if state.reconciled || container.stored().patch {
        return Ok(None);
    }
    Ok(Some(if entry.awaits_decision() { Dependent::Held(name) } else { Dependent::Pending(name) }))
}

/// Whether deleting an entry's CRD would leave resources waiting for their finalizers. What cannot be found out here
/// shows when the CRD's turn comes.
pub async fn has_finalizing_resources(cluster: &Cluster, crd: EntryRef<'_>) -> bool {
    let finalizing = |item: &Value, _: &ObjectRef| kinds::has_finalizers(item).then_some(());
    let found = list_contents(cluster, crd.object(), &crd.stored().head.get(), finalizing).await;
    found.is_ok_and(|found| !found.is_empty())
}

/// The objects that a Namespace or CRD holds.
pub async fn held_by(cluster: &Cluster, container: &ObjectRef) -> Result<Vec<ObjectRef>, Error> {
    let crd = if is_namespace(&container.kind) { None } else { cluster.get(&Path::crd(&container.name)).await? };
    list_contents(cluster, container, &crd.unwrap_or_default(), |_, object| Some(object.clone())).await
}

/// What `select` keeps of the objects in a container, given their metadata. `live` matters only for a CRD.
async fn list_contents<T>(
    cluster: &Cluster,
    container: &ObjectRef,
    live: &Value,
    select: impl Fn(&Value, &ObjectRef) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let (resources, namespace) = if is_namespace(&container.kind) {
        (cluster.namespaced_kinds().await?, container.name.as_str())
    } else {
        let (group, kind) = defined_by(live);
        let any_version = identity::kind(&format!("{group}/"), kind);
        (Vec::from_iter(cluster.resolve_any(&any_version).await?), "")
    };
    let list = async |resource: &Resource| {
        let parse_and_select = |json: &str| {
            let item: Value = serde_json::from_str(json).ok()?;
            select(&item, &identity::object(&resource.kind, &Key::of_live(&item)))
        };
        let source = Source { path: resource.collection(namespace), metadata_only: true };
        cluster.list(&source, parse_and_select).await.map(|(found, _)| found)
    };
    stream::iter(&resources).map(list).buffered(CONCURRENCY).try_concat().await
}
