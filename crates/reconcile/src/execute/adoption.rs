//! Checks that an object which is no living Composition's may be taken over.

use rondo_api::messages::ObjectRef;
use rondo_manifest::adoption;
use rondo_manifest::marks::Origin;
use rondo_objects::{identity, kinds};
use serde_json::Value;

use super::client::TargetClient;
use crate::plan::{Fault, Inventory};

/// Fails unless the object may be taken over without `rondo.dev/adopt`.
pub async fn check(
    client: &TargetClient<'_>,
    inventory: &Inventory<'_>,
    object: &ObjectRef,
    live: &Value,
) -> Result<(), Fault> {
    let Some(refusal) = adoption::refusal(inventory.task.owner, object, live) else { return Ok(()) };
    // What the cluster puts into every namespace belongs to whoever made that.
    if kinds::is_in_every_namespace(object) && has_made_namespace(client, inventory, &object.namespace).await? {
        return Ok(());
    }
    Err(Fault::stalled(refusal))
}

async fn has_made_namespace(client: &TargetClient<'_>, inventory: &Inventory<'_>, name: &str) -> Result<bool, Fault> {
    let owner = inventory.task.owner;
    let namespace = identity::namespace(name);
    let Some(live) = client.read_any_version(&namespace).await? else { return Ok(false) };
    let record = inventory.naming(&namespace).find_map(|entry| entry.stored().applied());
    let ownership = owner.ownership(&live, &namespace, record.as_ref());
    Ok(owner.origin(&live, &namespace, &ownership) == Origin::Made)
}
