//! How the four stages stand. NATS is asked where it is at hand, and otherwise Kubernetes tells what it knows.

use std::fmt::Display;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use rondo_api::messages::DeadLetter;
use rondo_bus::{Bus, QueueState, Replica, Stage};
use rondo_cluster::{Cluster, Path};
use rondo_objects::json::text;
use rondo_objects::words::count;
use serde_json::Value;
use tokio::time::timeout;

use crate::installation::Installation;
use crate::records;

/// How long to wait for NATS. A user without the permission gets no answer at all.
const NATS_TIMEOUT: Duration = Duration::from_secs(4);
/// A Lease is checked against this machine's clock, which may be ahead by so much.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(15);
const SHOWN_DEAD_LETTERS: usize = 10;

/// The four stages.
pub struct Pipeline {
    /// The stages, in the order in which work moves through them.
    pub stages: Vec<StageState>,
    /// The Lease of the active watcher.
    pub lease: Lease,
    /// The dead letters, or why NATS could not be asked.
    pub dead_letters: Result<DeadLetters, NatsUnavailable>,
}

/// Why NATS could not be asked about the stages.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NatsUnavailable {
    /// No connection could be made, for this reason.
    #[error("{0}")]
    NotConnected(String),
    /// There was a connection, and it is down at present.
    #[error("the connection to NATS is lost")]
    ConnectionLost,
    /// NATS did not answer in time, which is how it treats a user without the permission.
    #[error("NATS does not answer this user")]
    NoAnswer,
    /// A request has failed with this message.
    #[error("{0}")]
    RequestFailed(String),
}

/// How one stage stands.
pub struct StageState {
    /// Which stage it is.
    pub stage: Stage,
    /// How many replicas run, if that can be told.
    pub running: Option<usize>,
    /// The replicas that have answered over NATS.
    pub replicas: Vec<Replica>,
    /// The stage's queue, if NATS is at hand.
    pub queue: Option<QueueState>,
}

/// The messages that could not be handled.
pub struct DeadLetters {
    /// How many are kept.
    pub count: u64,
    /// The newest few, each with its sequence number.
    pub newest: Vec<(u64, DeadLetter)>,
}

/// The Lease of the active watcher.
#[derive(Debug, PartialEq)]
pub enum Lease {
    /// The watcher on this host renews the Lease.
    Held(String),
    /// The Lease exists, and nobody renews it.
    Lapsed,
    /// The Lease does not exist.
    Absent,
    /// The Lease cannot be read or is not used, for this reason.
    Unknown(String),
}

impl Lease {
    fn of(lease: &Value, now: Timestamp) -> Self {
        let holder = text(lease, "/spec/holderIdentity");
        let duration = SignedDuration::from_secs(lease["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(0));
        let renewed = text(lease, "/spec/renewTime").parse::<Timestamp>().unwrap_or_default();
        if holder.is_empty() || now.duration_since(renewed) > duration.saturating_add(CLOCK_SKEW) {
            return Self::Lapsed;
        }
        // A holder is named `HOST_UUID`.
        Self::Held(holder.rsplit_once('_').map_or(holder, |(host, _)| host).into())
    }

    async fn read(home: &Cluster, installation: &Installation) -> Self {
        let Some(key) = &installation.lease else { return Self::Unknown("leader election is off".into()) };
        let path = Path::collection("coordination.k8s.io/v1", "leases", &key.namespace).named(&key.name);
        match home.get(&path).await {
            Ok(Some(lease)) => Self::of(&lease, Timestamp::now()),
            Ok(None) => Self::Absent,
            Err(error) => Self::Unknown(error.to_string()),
        }
    }
}

impl Pipeline {
    /// Asks how the stages stand. `bus` is a connection to NATS, or why there is none.
    pub async fn read(home: &Cluster, installation: &Installation, bus: Result<&Bus, impl Display>) -> Self {
        let bus = bus.map_err(|why| NatsUnavailable::NotConnected(why.to_string()));
        let (lease, from_nats) = tokio::join!(Lease::read(home, installation), async { ask_nats(bus?).await });
        match from_nats {
            Ok((stages, dead_letters)) => Self { stages, lease, dead_letters: Ok(dead_letters) },
            Err(why) => Self { stages: ask_kubernetes(home, installation).await, lease, dead_letters: Err(why) },
        }
    }

    /// The stages that are known not to run.
    pub fn missing(&self) -> impl Iterator<Item = &StageState> {
        self.stages.iter().filter(|state| match state.running {
            Some(running) => running == 0,
            None => state.stage == Stage::Watcher && self.lease == Lease::Lapsed,
        })
    }
}

impl StageState {
    /// A sentence on what follows if the stage does not run.
    pub fn absence(&self) -> String {
        let effect = match self.stage {
            Stage::Watcher => "no change is noticed and statuses may be out of date",
            Stage::Synthesizer => "nothing is synthesized",
            Stage::Slicer => "no synthesis is stored",
            Stage::Applier => "nothing is applied, repaired or deleted",
        };
        let mut sentence = format!("no {} is running, so {effect}", self.stage.as_str());

        let backlog = self.queue.as_ref().map_or(0, |queue| (queue.waiting + queue.in_hand) as usize);
        if backlog > 0 {
            sentence += &format!("; its queue holds {}", count(backlog, "message"));
        }
        sentence
    }
}

async fn ask_nats(bus: &Bus) -> Result<(Vec<StageState>, DeadLetters), NatsUnavailable> {
    if !bus.is_connected() {
        return Err(NatsUnavailable::ConnectionLost);
    }
    let requests = async {
        let queues = try_join_all(Stage::ALL.map(|stage| bus.queue_state(stage)));
        tokio::try_join!(queues, bus.replicas(), bus.dead_letters(), bus.recent_dead_letters(SHOWN_DEAD_LETTERS))
    };
    let answers = timeout(NATS_TIMEOUT, requests).await.map_err(|_| NatsUnavailable::NoAnswer)?;
    let (queues, all_replicas, count, newest) =
        answers.map_err(|error| NatsUnavailable::RequestFailed(error.to_string()))?;

    let mut stages = Vec::new();
    for (stage, queue) in Stage::ALL.into_iter().zip(queues) {
        let replicas: Vec<Replica> = all_replicas.iter().filter(|replica| replica.stage == stage).cloned().collect();
        stages.push(StageState { stage, running: Some(replicas.len()), replicas, queue: Some(queue) });
    }
    Ok((stages, DeadLetters { count, newest }))
}

/// Counts the ready pods of the Deployments that Rondo's chart makes.
async fn ask_kubernetes(home: &Cluster, installation: &Installation) -> Vec<StageState> {
    let labels = format!("app.kubernetes.io/name=rondo,app.kubernetes.io/instance={}", installation.names.prefix());
    let path = Path::collection("apps/v1", "deployments", &installation.namespace).with("labelSelector", &labels);
    let deployments: Vec<Value> = records::list(home, path).await.unwrap_or_default();

    let state =
        |stage| StageState { stage, running: ready_pods(&deployments, stage), replicas: Vec::new(), queue: None };
    Stage::ALL.map(state).into()
}

/// How many pods of a stage are ready, or `None` if the stage has no Deployment.
fn ready_pods(deployments: &[Value], stage: Stage) -> Option<usize> {
    deployments
        .iter()
        .filter(|deployment| deployment["metadata"]["labels"]["app.kubernetes.io/component"] == stage.as_str())
        .map(|deployment| deployment["status"]["readyReplicas"].as_u64().unwrap_or(0) as usize)
        .reduce(|sum, ready| sum + ready)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_lapses_when_it_is_freed_or_long_unrenewed() {
        let renewed = Timestamp::UNIX_EPOCH;
        let after = |holder: &str, seconds| {
            let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 12, "renewTime": renewed.to_string()});
            Lease::of(&json!({"spec": spec}), renewed + SignedDuration::from_secs(seconds))
        };
        assert_eq!(after("pod-1_uuid", 20), Lease::Held("pod-1".into()));
        assert_eq!(after("pod-1_uuid", 28), Lease::Lapsed);
        assert_eq!(after("", 0), Lease::Lapsed);
    }
}
