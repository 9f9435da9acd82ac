//! Reads the monitored objects that the watcher has asked about, and their pods.

use futures::{StreamExt, stream};
use rondo_cluster::{Path, Source};
use rondo_objects::health::outage;
use rondo_objects::json::text;
use serde_json::{Value, json};

use super::CONCURRENCY;
use super::client::TargetClient;
use crate::plan::monitoring::{self, Look};
use crate::plan::{EntryRef, Inventory};
use crate::stranded_pods::selector_of;

/// Brings the live health of the entries up to date.
pub async fn update(client: &TargetClient<'_>, inventory: &mut Inventory<'_>) {
    let asked_about = monitoring::update(inventory);
    let looks = stream::iter(asked_about).map(async |index| (index, look(client, inventory.entry(index)).await));
    let looks: Vec<_> = looks.buffered(CONCURRENCY).collect().await;
    for (index, look) in looks {
        monitoring::record(inventory, index, look);
    }
}

async fn look(client: &TargetClient<'_>, entry: EntryRef<'_>) -> Look {
    let Ok(live) = client.read_any_version(entry.object()).await else {
        return Look { availability: None, depends_on_pods: false };
    };
    let Some(workload) = live.as_ref().filter(|live| outage::needs_pods(live, monitoring::was_down(entry))) else {
        let availability = Some(monitoring::availability(entry, live.as_ref(), &[]));
        return Look { availability, depends_on_pods: live.is_some_and(|live| outage::is_workload(&live)) };
    };

    let pods = pods_of(client, workload).await;
    let availability = pods.map(|pods| monitoring::availability(entry, Some(workload), &pods));
    Look { availability, depends_on_pods: true }
}

/// The pods that a workload selects; none if Rondo may not list pods, and `None` if the list fails otherwise.
///
/// They are read with Rondo's own rights, so that a tenant's ServiceAccount needs none for pods.
async fn pods_of(client: &TargetClient<'_>, workload: &Value) -> Option<Vec<Value>> {
    let Some(selector) = selector_of(workload) else { return Some(Vec::new()) };
    let path = Path::collection("v1", "pods", text(workload, "/metadata/namespace"));
    let source = Source { path: path.with("labelSelector", &selector.to_string()), metadata_only: false };
    match client.cluster.as_itself().list(&source, without_spec).await {
        Ok((pods, _)) => Some(pods),
        Err(error) => (error.code() == 403).then(Vec::new),
    }
}

fn without_spec(json: &str) -> Option<Value> {
    let pod: Value = serde_json::from_str(json).ok()?;
    let metadata = &pod["metadata"];
    let times =
        json!({"creationTimestamp": metadata["creationTimestamp"], "deletionTimestamp": metadata["deletionTimestamp"]});
    Some(json!({"metadata": times, "status": pod["status"]}))
}
