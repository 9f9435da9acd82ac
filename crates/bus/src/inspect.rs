//! Finds the replicas of the stages, and reads how their queues stand. A monitor's permissions are enough.

use std::time::{Duration, SystemTime};

use async_nats::jetstream::consumer;
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use tokio::time::{Instant, timeout, timeout_at};

use crate::store::Store;
use crate::{Bus, Error, Stage, cannot};

/// How long a stage has to answer before it counts as absent.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long further replicas have, once each stage has answered.
const STRAGGLER_TIMEOUT: Duration = Duration::from_millis(150);

/// One role of one process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Replica {
    /// The role.
    pub stage: Stage,
    /// The pod or machine.
    pub host: String,
    /// The release of Rondo.
    pub version: String,
}

/// How a stage's queue stands.
#[derive(Clone, Debug, Default)]
pub struct QueueState {
    /// The messages that no replica has taken.
    pub waiting: u64,
    /// The messages that are being handled, or wait out a backoff.
    pub in_hand: u64,
    /// The deliveries so far.
    pub delivered: u64,
    /// The time since the last delivery, if any message waits.
    pub idle: Option<Duration>,
    /// How much of the stream's limit is used, in percent.
    pub full: u64,
}

impl QueueState {
    fn add(&mut self, consumer: &consumer::Info) {
        self.waiting += consumer.num_pending;
        self.in_hand += consumer.num_ack_pending as u64;
        self.delivered += consumer.delivered.consumer_sequence;
        if consumer.num_pending > 0 {
            let last_delivery = SystemTime::from(consumer.delivered.last_active.unwrap_or(consumer.created));
            self.idle = self.idle.max(last_delivery.elapsed().ok());
        }
    }
}

#[derive(Deserialize)]
struct ServiceInfo {
    name: String,
    description: String,
    version: String,
}

impl Bus {
    /// The replicas that answer.
    pub async fn replicas(&self) -> Result<Vec<Replica>, Error> {
        const DOING: &str = "look for the stages";
        let inbox = self.client.new_inbox();
        let mut answers = self.client.subscribe(inbox.clone()).await.map_err(cannot(DOING))?;
        self.client.publish_with_reply("$SRV.INFO", inbox, "".into()).await.map_err(cannot(DOING))?;

        let mut found: Vec<Replica> = Vec::new();
        let mut deadline = Instant::now() + ANSWER_TIMEOUT;
        while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
            let Some(replica) = self.replica_in(&answer.payload) else { continue };
            found.push(replica);
            if Stage::ALL.iter().all(|stage| found.iter().any(|replica| replica.stage == *stage)) {
                deadline = deadline.min(Instant::now() + STRAGGLER_TIMEOUT);
            }
        }
        found.sort();
        Ok(found)
    }

    /// The replica that has sent this answer, if it is a stage of this shard.
    fn replica_in(&self, answer: &[u8]) -> Option<Replica> {
        let ServiceInfo { name, description, version } = serde_json::from_slice(answer).ok()?;
        let stage = Stage::ALL.into_iter().find(|stage| self.names.service(*stage) == name)?;
        let host = description.rsplit(' ').next().unwrap_or_default().into();
        Some(Replica { stage, host, version })
    }

    /// How a stage's queue stands. This creates nothing, and fails where no Rondo has run with this prefix.
    pub async fn queue_state(&self, stage: Stage) -> Result<QueueState, Error> {
        let name = self.names.queue_stream(stage);
        let stream = self.jetstream.get_stream(&name).await.map_err(cannot(format!("read the stream {name}")))?;
        let info = stream.cached_info();
        let limit = u64::try_from(info.config.max_bytes).unwrap_or(0);
        let mut state =
            QueueState { full: (info.state.bytes * 100).checked_div(limit).unwrap_or(0), ..Default::default() };

        match stream.consumer_info(&self.names.consumer(stage)).await {
            Ok(consumer) => state.add(&consumer),
            Err(_) => state.waiting = self.backlog(stage).await?,
        }
        if stage == Stage::Applier
            && self.names.part().is_empty()
            && let Ok(Some(consumers)) = timeout(ANSWER_TIMEOUT, self.consumers_of_parts()).await
        {
            for consumer in &consumers {
                state.add(consumer);
            }
        }
        Ok(state)
    }

    /// Under `--resource-filter`, the appliers of each part have a queue of their own.
    async fn consumers_of_parts(&self) -> Option<Vec<consumer::Info>> {
        let stream = self.jetstream.get_stream(self.names.stream(Store::Parts)).await.ok()?;
        stream.consumers().try_collect().await.ok()
    }
}
