//! Finds out whether an unbound PersistentVolumeClaim only waits for its first use.

use rondo_api::ResourceState;
use rondo_objects::identity::{self, Key};
use rondo_objects::{health, kinds};
use serde_json::Value;

use super::client::TargetClient;
use crate::plan::EntryRef;

/// Makes a claim's new state ready if the claim is unbound only because its class binds at first use.
pub async fn excuse(client: &TargetClient<'_>, entry: EntryRef<'_>, state: &mut ResourceState) {
    let is_unready = state.reconciled && state.ready.is_none();
    let is_plain_claim =
        entry.get().wanted() && entry.rules().checks.is_empty() && kinds::is_claim(&entry.object().kind);
    if !is_unready || !is_plain_claim {
        return;
    }
    if class_if_unused(client, entry).await.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer") {
        state.ready = Some(entry.task().now());
        state.follow = !entry.rules().overrides.is_empty();
        state.waiting.clear();
    }
}

/// The StorageClass of a claim that no pod has used yet, if that can be found out.
async fn class_if_unused(client: &TargetClient<'_>, entry: EntryRef<'_>) -> Option<Value> {
    let claim = client.read_any_version(entry.object()).await.ok()??;
    let name = Key::new("", health::unused_claim_class(&claim)?);
    let class = identity::object(&identity::kind("storage.k8s.io/v1", "StorageClass"), &name);
    if let Ok(Some(live)) = client.read_any_version(&class).await {
        return Some(live);
    }
    // The class may be in the same readiness group, and a moment behind.
    entry.task().manifest(entry.inventory.wanting(&class)?, None).ok()
}
