//! How the four stages stand, by NATS where that is at hand and otherwise by what Kubernetes knows.

use std::time::Duration;

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use rondo_api::messages::DeadLetter;
use rondo_bus::{Bus, QueueState, Replica, Stage};
use rondo_cluster::{Cluster, Path};
use rondo_objects::identity::text;
use rondo_objects::words::count;
use serde_json::Value;
use tokio::time::timeout;

use crate::{Installation, records};

/// A NATS user without the permission gets no answer at all.
const PATIENCE: Duration = Duration::from_secs(4);
/// A Lease is judged by this machine's clock, which may be ahead.
const SKEW: SignedDuration = SignedDuration::from_secs(15);
const LETTERS: usize = 10;

/// The four stages.
pub struct Pipeline {
    /// In the order in which work moves.
    pub stages: Vec<StageState>,
    /// The Lease of the active watcher.
    pub lease: Lease,
    /// The dead letters, or why NATS is not at hand.
    pub dead_letters: Result<DeadLetters, String>,
}

/// One stage.
pub struct StageState {
    /// Which one.
    pub stage: Stage,
    /// How many replicas run, if that can be told.
    pub running: Option<usize>,
    /// Those that have answered over NATS.
    pub replicas: Vec<Replica>,
    /// Its queue, if NATS is at hand.
    pub queue: Option<QueueState>,
}

/// The messages that could not be handled.
pub struct DeadLetters {
    /// How many are kept.
    pub count: u64,
    /// The newest, with their sequence numbers.
    pub newest: Vec<(u64, DeadLetter)>,
}

/// The Lease of the active watcher.
#[derive(Debug, PartialEq)]
pub enum Lease {
    /// The watcher on this host renews it.
    Held(String),
    /// Nobody does.
    Lapsed,
    /// There is none.
    Absent,
    /// It cannot be read, or none is taken.
    Unknown(String),
}

impl Lease {
    fn of(lease: &Value, now: Timestamp) -> Self {
        let lasts = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(0));
        let renewed = text(lease, "/spec/renewTime").parse::<Timestamp>().unwrap_or_default();
        match text(lease, "/spec/holderIdentity") {
            holder if holder.is_empty() || now.duration_since(renewed) > lasts.saturating_add(SKEW) => Self::Lapsed,
            holder => Self::Held(holder.rsplit_once('_').map_or(holder, |(host, _)| host).into()),
        }
    }

    async fn read(home: &Cluster, installation: &Installation) -> Self {
        let Some(key) = &installation.lease else { return Self::Unknown("leader election is off".into()) };
        match home.get(&Path::collection("coordination.k8s.io/v1", "leases", &key.namespace).named(&key.name)).await {
            Ok(found) => found.map_or(Self::Absent, |lease| Self::of(&lease, Timestamp::now())),
            Err(error) => Self::Unknown(error.to_string()),
        }
    }
}

impl Pipeline {
    /// `bus` is a connection, or why there is none.
    pub async fn read(home: &Cluster, installation: &Installation, bus: Result<&Bus, String>) -> Self {
        let (lease, on_nats) = tokio::join!(Lease::read(home, installation), async { ask_nats(bus?).await });
        match on_nats {
            Ok((stages, dead_letters)) => Self { stages, lease, dead_letters: Ok(dead_letters) },
            Err(why) => Self { stages: by_deployments(home, installation).await, lease, dead_letters: Err(why) },
        }
    }

    /// The stages that are known not to run.
    pub fn missing(&self) -> impl Iterator<Item = &StageState> {
        let lapsed = |state: &StageState| state.stage == Stage::Watcher && self.lease == Lease::Lapsed;
        self.stages.iter().filter(move |state| state.running.map_or(lapsed(state), |running| running == 0))
    }
}

impl StageState {
    /// What follows if it does not run, in a sentence.
    pub fn absence(&self) -> String {
        let effect = match self.stage {
            Stage::Watcher => "no change is noticed and statuses may be out of date",
            Stage::Synthesizer => "nothing is synthesized",
            Stage::Slicer => "no synthesis is stored",
            Stage::Applier => "nothing is applied, repaired or deleted",
        };
        let backlog =
            self.queue.as_ref().map(|queue| (queue.waiting + queue.in_hand) as usize).filter(|number| *number > 0);
        let backlog =
            backlog.map(|number| format!("; its queue holds {}", count(number, "message"))).unwrap_or_default();
        format!("no {} is running, so {effect}{backlog}", self.stage.as_str())
    }
}

async fn ask_nats(bus: &Bus) -> Result<(Vec<StageState>, DeadLetters), String> {
    if !bus.is_connected() {
        return Err("the connection to NATS is lost".into());
    }
    let asking = async {
        let queues = try_join_all(Stage::ALL.map(|stage| bus.queue_state(stage)));
        tokio::try_join!(queues, bus.replicas(), bus.dead_letters(), bus.recent_dead_letters(LETTERS))
    };
    let answers = timeout(PATIENCE, asking).await.map_err(|_| "NATS does not answer this user".to_owned())?;
    let (queues, replicas, count, newest) = answers.map_err(|error| error.to_string())?;
    let state = |(stage, queue)| {
        let replicas = Vec::from_iter(replicas.iter().filter(|replica| replica.stage == stage).cloned());
        StageState { stage, running: Some(replicas.len()), replicas, queue: Some(queue) }
    };
    Ok((Stage::ALL.into_iter().zip(queues).map(state).collect(), DeadLetters { count, newest }))
}

/// By the ready pods of the Deployments that `rondo manifests` makes.
async fn by_deployments(home: &Cluster, installation: &Installation) -> Vec<StageState> {
    let labels = format!("app.kubernetes.io/name=rondo,app.kubernetes.io/instance={}", installation.names.prefix());
    let path = Path::collection("apps/v1", "deployments", &installation.namespace).with("labelSelector", &labels);
    let deployments: Vec<Value> = records::list(home, path).await.unwrap_or_default();
    let state = |stage: Stage| {
        let own =
            deployments.iter().filter(|one| one["metadata"]["labels"]["app.kubernetes.io/component"] == stage.as_str());
        let running = own.map(|one| one["status"]["readyReplicas"].as_u64().unwrap_or(0) as usize).reduce(|a, b| a + b);
        StageState { stage, running, replicas: Vec::new(), queue: None }
    };
    Stage::ALL.map(state).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_lapses_when_it_is_freed_or_long_unrenewed() {
        let at = |holder: &str, seconds| {
            let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 12, "renewTime": Timestamp::UNIX_EPOCH.to_string()});
            Lease::of(&json!({"spec": spec}), Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds))
        };
        assert_eq!(at("pod-1_uuid", 20), Lease::Held("pod-1".into()));
        assert_eq!((at("pod-1_uuid", 28), at("", 0)), (Lease::Lapsed, Lease::Lapsed));
    }
}
