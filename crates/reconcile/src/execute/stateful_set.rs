//! Keeps a StatefulSet from deleting claims by shrinking until a person has approved that, and sees to the pods that
//! outlive a recreated one.

use rondo_cluster::{Path, Source};
use rondo_manifest::marks::Origin;
use rondo_manifest::update;
use rondo_objects::identity::{self, Key};
use rondo_objects::meta::terminating;
use rondo_objects::{kinds, stateful_set};
use serde_json::Value;

use super::client::{Place, TargetClient};
use super::gatekeeper::{Gatekeeper, delete_leftover};
use crate::gate::{self, DeletionRequest, Purpose, Refusal};
use crate::plan::Fault;
use crate::plan::desired::DesiredObject;
use crate::stranded_pods;

/// The gate's refusal, if writing `desired` over `live` would make a StatefulSet delete claims and may not.
pub async fn refusal_to_shrink(
    gatekeeper: &Gatekeeper<'_>,
    desired: &DesiredObject<'_>,
    live: &Value,
) -> Result<Option<Refusal>, Fault> {
    let object = desired.object;
    if !kinds::is_stateful_set(&object.kind) {
        return Ok(None);
    }
    let task = desired.task();
    let manifest = &desired.manifest.content;
    let after = update::with_resulting_pods(manifest, live, desired.modes.write, &task.owner.manager);
    if !stateful_set::sheds_claims(live, &after) {
        return Ok(None);
    }

    let had = stateful_set::ordinals(live);
    let keeps = stateful_set::ordinals(&after);
    let is_shed = |ordinal| had.contains(&ordinal) && !keeps.contains(&ordinal);
    let claims = gatekeeper.claim_owners(&object.namespace).await?.of_stateful_set(live, is_shed);
    // The claims are the StatefulSet's own work, whoever has made it.
    let request = DeletionRequest {
        disposable: gate::is_disposable(manifest),
        ..DeletionRequest::new(Purpose::Shrink, object, live, Origin::Made, task.approvals)
    };
    Ok(match gatekeeper.ask_about_claims(desired.entry, &request, claims).await? {
        Ok(_) | Err(Refusal::AlreadyGoing) => None,
        Err(refusal) => Some(refusal),
    })
}

/// A new StatefulSet adopts the pods that its forerunner has left, and deletes the claims of those that it does not
/// want. If there are such pods, this returns the StatefulSet with all of them, which then shrinks like any other.
pub async fn with_remaining_pods<'a>(
    client: &TargetClient<'_>,
    desired: &DesiredObject<'a>,
) -> Result<Option<Box<DesiredObject<'a>>>, Fault> {
    let manifest = &desired.manifest.content;
    let deletes_claims =
        kinds::is_stateful_set(&desired.object.kind) && stateful_set::deletes_claims_when_scaled(manifest);
    if !deletes_claims || desired.task().dry_run {
        return Ok(None);
    }
    let pods = list_pods(client, &desired.object.namespace).await?;
    match stateful_set::with_pods(manifest, pods.iter().filter(|pod| !terminating(pod))) {
        Some(before) => Ok(Some(Box::new(desired.with_pods_of(&before, None)?))),
        None => Ok(None),
    }
}

/// Before a StatefulSet is created again, deletes the pods of its forerunner that it will not select.
pub async fn delete_stranded_pods(client: &TargetClient<'_>, desired: &DesiredObject<'_>) -> Result<(), Fault> {
    if !kinds::is_stateful_set(&desired.object.kind) {
        return Ok(());
    }
    let Some(resource) = client.cluster.resolve(&identity::kind("v1", "Pod")).await? else { return Ok(()) };
    for pod in list_pods(client, &desired.object.namespace).await? {
        if stranded_pods::is_stranded(&pod, &desired.manifest.content) {
            let place = Place::new(resource.clone(), &identity::object(&resource.kind, &Key::of_live(&pod)));
            delete_leftover(client, desired.task(), &place, &pod).await?;
        }
    }
    Ok(())
}

/// The metadata of the pods that StatefulSets have made in a namespace.
async fn list_pods(client: &TargetClient<'_>, namespace: &str) -> Result<Vec<Value>, Fault> {
    let path = Path::collection("v1", "pods", namespace).with("labelSelector", stranded_pods::POD_NAME_LABEL);
    match client.cluster.list(&Source { path, metadata_only: true }, |json| serde_json::from_str(json).ok()).await {
        Ok((pods, _)) => Ok(pods),
        // The pods matter only when one is left from an earlier StatefulSet, so the right to list is not demanded.
        Err(error) if error.code() == 403 => Ok(Vec::new()),
        Err(error) => Err(error.into()),
    }
}
