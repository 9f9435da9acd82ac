//! Looks into a Composition or instance that is an object of another Composition's output.

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, KindRef};
use rondo_cluster::{Cluster, Error};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::Key;
use rondo_objects::kinds::{self, is_composition};
use rondo_status::summary;
use rondo_store::records;
use rondo_typed::member;
use serde_json::Value;

use crate::execute::record::Record;
use crate::gate::Loss;
use crate::plan::{Fault, Inventory};

/// The data that deleting a nested Composition or instance would lose. Where that cannot be told, the nested object
/// itself stands for its data.
pub async fn losses(
    cluster: &Cluster,
    record: &dyn Record,
    parent: &Owner,
    object: &ObjectRef,
    live: &Value,
) -> Result<Vec<Loss>, Fault> {
    let itself = || vec![Loss::of(object, live)];
    let Some(nested) = composition_behind(cluster, object).await? else { return Ok(Vec::new()) };
    let is_served_here = parent.home.is_empty();
    if is_served_here {
        return Ok(record.losses_with(&nested).await?.unwrap_or_else(itself));
    }

    // Another installation serves the nested Composition, with targets and rights of its own.
    let applied_kinds = &nested.status.target.kinds;
    let is_unknown = applied_kinds.is_empty() && nested.status.current_synthesis.is_some();
    Ok(if is_unknown || applied_kinds.iter().any(kinds::may_hold_data) { itself() } else { Vec::new() })
}

/// A new nested Composition, or a new instance of this kind, that has yet to lay claim to its objects.
pub async fn awaited_successor(
    cluster: &Cluster,
    inventory: &Inventory<'_>,
    kind: &KindRef,
) -> Result<Option<ObjectRef>, Error> {
    for entry in inventory.iter() {
        let object = entry.object();
        let is_nested = is_composition(&object.kind) || object.kind.kind == kind.kind;
        if !entry.get().wanted() || !is_nested || !entry.stored().is_new_in(inventory.task.synthesis) {
            continue;
        }
        let composition = composition_behind(cluster, object).await?;
        if !composition.is_some_and(|composition| summary::has_come_to_rest(&composition)) {
            return Ok(Some(object.clone()));
        }
    }
    Ok(None)
}

/// A nested Composition, or the Composition of a nested instance.
async fn composition_behind(cluster: &Cluster, object: &ObjectRef) -> Result<Option<Composition>, Error> {
    let key = Key::new(&object.namespace, &object.name);
    let key = if is_composition(&object.kind) { key } else { member::key(&object.kind.kind, &key) };
    records::get(cluster, &key).await
}
