//! Stands in for the nodes and the cloud that the private cluster lacks, by writing the statuses that they would cause.

mod statuses;

use std::collections::HashMap;

use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::join_all;
use jiff::Timestamp;
use rondo_cluster::{Change, Cluster, Path, Source, Verb};
use rondo_objects::json::text;
use serde_json::{Value, json};

use self::statuses::{KINDS, Kind, Outcome, adapt_to_server};

const FIELD_MANAGER: &str = "rondo-dev";
/// How many statuses of one kind are written at once.
const CONCURRENCY: usize = 8;

/// Pretends that workloads start, for ever.
pub async fn run(cluster: Cluster, server_version: String) {
    join_all(KINDS.iter().map(|kind| follow(&cluster, &server_version, kind))).await;
}

/// Writes a status once for each spec and outcome of an object, so that one that a person writes by hand stays.
async fn follow(cluster: &Cluster, server_version: &str, kind: &Kind) {
    let (sender, receiver) = mpsc::unbounded();
    let mut answered: HashMap<String, (Value, Outcome)> = HashMap::new();
    let report = |change: Change<Value>, _| {
        let objects = match change {
            Change::Listed(objects) => objects,
            Change::Applied(object) => vec![object],
            Change::Removed(object) => return drop(answered.remove(text(&object, "/metadata/uid"))),
            Change::Listing | Change::Failed(_) => return,
        };
        for object in objects {
            let asked = (object["spec"].clone(), Outcome::of(&object));
            // A Deployment gets a new generation with each annotation, and its status has to name that.
            let is_behind = object["status"]["observedGeneration"].as_i64() < object["metadata"]["generation"].as_i64()
                && kind.observes_generation;
            let before = answered.insert(text(&object, "/metadata/uid").into(), asked.clone());
            if is_behind || before != Some(asked) {
                drop(sender.unbounded_send(object));
            }
        }
    };

    let source = Source { path: Path::collection(kind.api_version, kind.plural, ""), metadata_only: false };
    let write = async |object| write_status(cluster, server_version, kind, &object).await;
    tokio::join!(
        cluster.watch_always(&source, |json| serde_json::from_str(json).ok(), report),
        receiver.for_each_concurrent(CONCURRENCY, write),
    );
}

/// Writes the status for the object as it is when the write goes through.
async fn write_status(cluster: &Cluster, server_version: &str, kind: &Kind, object: &Value) {
    let collection = Path::collection(kind.api_version, kind.plural, text(object, "/metadata/namespace"));
    let path = collection.named(text(object, "/metadata/name"));
    let mut latest = Some(object.clone());

    while let Some(object) = latest.take() {
        let Some(mut status) = kind.status(&object, Timestamp::now()) else { return };
        adapt_to_server(&mut status, server_version);
        let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
        let status_path = path.clone().status().with("fieldManager", FIELD_MANAGER);
        match cluster.write_briefly(Verb::Merge, &status_path, &patch).await {
            Err(error) if error.code() == 409 => latest = cluster.get(&path).await.unwrap_or_default(),
            Err(error) if error.code() != 404 => {
                tracing::error!("cannot pretend that {} starts: {error}", path.as_str())
            }
            _ => {}
        }
    }
}
