//! Delivers the objects as ManifestWorks instead of applying them, as [`crate::plan::delivery`] decides.

use std::collections::HashSet;

use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Resource, Source, Verb};
use rondo_manifest::desired;
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{self, Identity, Key, subject, suffixed};
use rondo_objects::json::{combine, text};
use serde_json::{Value, json};

use super::client::{Place, TargetClient};
use super::gatekeeper::delete_leftover;
use crate::hub::{self, Draft, Item, Work};
use crate::plan::delivery::{self, Delivery, DeliveryError};
use crate::plan::{EntryRef, Fault, Goal, Inventory, Task};

/// Delivers the whole inventory to a managed cluster, and records the result in it.
pub async fn deliver(client: &TargetClient<'_>, inventory: &mut Inventory<'_>, managed_cluster: &str) {
    if let Err(error) = try_deliver(client, inventory, managed_cluster).await {
        let name = work_name_prefix(inventory.task.owner) + "*";
        delivery::record_failure(inventory, error, identity::object(&hub::kind(), &Key::new(managed_cluster, &name)));
    }
}

async fn try_deliver(
    client: &TargetClient<'_>,
    inventory: &mut Inventory<'_>,
    managed_cluster: &str,
) -> Result<(), DeliveryError> {
    let task = inventory.task;
    let mut objects = Vec::new();
    for entry in inventory.iter() {
        objects.push(name_in_manifest(client, entry).await?);
    }
    let manifests = delivery::manifests(inventory, &objects)?;

    let resource = client.cluster.resolve(&hub::kind()).await.map_err(Fault::from)?;
    let works = resource.map(|resource| ManifestWorks { client, task: &task, resource, namespace: managed_cluster });
    let before = match &works {
        Some(works) => works.read(&manifests).await?,
        None if task.is_applying() => {
            return Err(Fault::stalled("this cluster is not an Open Cluster Management hub").into());
        }
        None => Vec::new(),
    };

    let plural = |kind: &_| Some(client.cluster.known(kind)?.plural);
    let delivery = Delivery::plan(inventory, objects, manifests, &before, plural)?;
    let mut after = Vec::new();
    if let Some(works) = &works {
        if task.goal == Goal::Release {
            works.release(&before).await?;
        } else {
            after = works.write(&before, delivery.drafts(inventory, &before)).await?;
        }
    }
    delivery::record(inventory, delivery, &before, &after);
    Ok(())
}

/// An entry's object as its manifest is to name it. Where neither the output nor the hub knows a kind's scope, the
/// manifest has to say whether it has a namespace.
async fn name_in_manifest(client: &TargetClient<'_>, entry: EntryRef<'_>) -> Result<ObjectRef, Fault> {
    let mut object = entry.object().clone();
    let is_namespaced = if let Some(is_namespaced) = entry.inventory.is_defined_as_namespaced(&object) {
        is_namespaced
    } else if let Some(resource) = client.cluster.resolve(&object.kind).await? {
        resource.namespaced
    } else {
        !text(&entry.stored().head.get(), "/metadata/namespace").is_empty()
    };
    if !is_namespaced {
        object.namespace.clear();
    }
    Ok(object)
}

/// A work's name is this, followed by its number.
fn work_name_prefix(owner: &Owner) -> String {
    suffixed(&owner.key.name, owner.set.get(..8).unwrap_or_default(), 42) + "-"
}

/// The ManifestWorks of one Composition on a hub.
struct ManifestWorks<'a> {
    client: &'a TargetClient<'a>,
    task: &'a Task<'a>,
    resource: Resource,
    /// The hub's namespace for the managed cluster.
    namespace: &'a str,
}

impl ManifestWorks<'_> {
    /// The works, in order. If they lack some of `desired`, works that were once released are taken back first.
    async fn read(&self, desired: &[(usize, Value)]) -> Result<Vec<Work>, Fault> {
        let all = self.resource.collection(self.namespace);
        let labelled = all.clone().with("labelSelector", &format!("{}={}", keys::SET, self.task.owner.set));
        let mut works = self.list(&Source { path: labelled, metadata_only: false }).await?;

        let delivered: HashSet<_> = works.iter().flat_map(Work::items).map(Item::identity).collect();
        if desired.iter().any(|(_, manifest)| !delivered.contains(&Identity::from(&subject(manifest, "")))) {
            let unlabelled = all.with("labelSelector", &format!("!{}", keys::SET));
            for Work { number, live, .. } in self.list(&Source { path: unlabelled, metadata_only: true }).await? {
                works.push(Work::new(number, self.client.merge(&self.place(number), &live, self.marks()).await?));
            }
        }
        works.sort_by_key(|work| work.number);
        Ok(works)
    }

    /// Those of the listed works that are ours. A work's name holds a digest of the set, which is proof enough.
    async fn list(&self, source: &Source) -> Result<Vec<Work>, Fault> {
        let prefix = work_name_prefix(self.task.owner);
        let own_work = |json: &str| {
            let live: Value = serde_json::from_str(json).ok()?;
            let number = text(&live, "/metadata/name").strip_prefix(&prefix)?.parse().ok()?;
            Some(Work::new(number, live))
        };
        Ok(self.client.cluster.list(source, own_work).await?.0)
    }

    /// Leaves the works where they are, without our marks.
    async fn release(&self, works: &[Work]) -> Result<(), Fault> {
        for work in works {
            self.client.merge(&self.place(work.number), &work.live, self.task.owner.release(&work.live, None)).await?;
        }
        Ok(())
    }

    /// Makes the writes that the drafts call for, and returns the works after them.
    async fn write(&self, before: &[Work], drafts: Vec<Draft<'_>>) -> Result<Vec<Work>, Fault> {
        let mut after: Vec<Work> = before.iter().filter(|work| work.leaving()).cloned().collect();
        for draft in drafts {
            if let Some(live) = self.write_draft(&draft).await? {
                after.push(Work::new(draft.number, live));
            }
        }
        after.sort_by_key(|work| work.number);
        Ok(after)
    }

    /// Returns the work as it is afterwards, unless it is gone.
    async fn write_draft(&self, draft: &Draft<'_>) -> Result<Option<Value>, Fault> {
        let place = self.place(draft.number);
        let Some(work) = draft.live else {
            let mut body = desired::clean(json!({}), &place.object);
            combine(&mut body, self.marks());
            combine(&mut body, draft.patch().unwrap_or_default());
            return self.client.write(Verb::Create, &place, &body).await.map(Some);
        };
        if draft.items.is_empty() {
            return delete_leftover(self.client, self.task, &place, &work.live).await;
        }
        let Some(patch) = draft.patch() else { return Ok(Some(work.live.clone())) };
        // Taking a manifest out deletes its object, so the patch is fenced as a delete is.
        self.client.fence_deletion().await?;
        self.client.merge(&place, &work.live, patch).await.map(Some)
    }

    fn marks(&self) -> Value {
        let owner = self.task.owner;
        json!({"metadata": {"labels": {keys::SET: owner.set}, "annotations": {keys::OWNER: owner.key.to_string()}}})
    }

    fn place(&self, number: u64) -> Place {
        let name = format!("{}{number}", work_name_prefix(self.task.owner));
        Place::new(self.resource.clone(), &identity::object(&self.resource.kind, &Key::new(self.namespace, &name)))
    }
}
