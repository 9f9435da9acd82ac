//! A role as a NATS service, which `nats micro` finds.
//!
//! The client's own service type counts only the requests that it answers, and a role's work comes from a queue.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_nats::{Message, Subject};
use futures::future::try_join_all;
use futures::stream::{StreamExt, select_all};
use rondo_objects::json::combine;
use rondo_objects::words::shorten;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Bus, Error, Names, Stage, cannot};

/// What a service counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Endpoint {
    /// The messages of the role's queue.
    Queue,
    /// The syntheses that the watcher begins.
    Dispatch,
    /// The dead letters that the watcher is asked to replay.
    Replay,
}

#[derive(Serialize)]
struct EndpointStats {
    name: Endpoint,
    subject: String,
    queue_group: &'static str,
    num_requests: u64,
    num_errors: u64,
    last_error: String,
    /// In nanoseconds, as is the average.
    processing_time: u64,
    average_processing_time: u64,
}

/// One role of one process.
pub struct Service {
    name: String,
    id: String,
    description: String,
    started: jiff::Timestamp,
    stats: Mutex<Vec<EndpointStats>>,
}

impl Service {
    /// A service that has counted nothing yet.
    pub fn new(names: &Names, stage: Stage, host: &str) -> Self {
        let mut endpoints = vec![(Endpoint::Queue, format!("{}.>", names.queue(stage)))];
        if stage == Stage::Watcher {
            let dispatches = format!("{}.>", names.queue(Stage::Synthesizer));
            endpoints.extend([(Endpoint::Dispatch, dispatches), (Endpoint::Replay, names.replays())]);
        }

        let stats = |(name, subject)| EndpointStats {
            name,
            subject,
            queue_group: stage.as_str(),
            num_requests: 0,
            num_errors: 0,
            last_error: String::new(),
            processing_time: 0,
            average_processing_time: 0,
        };
        Self {
            name: names.service(stage),
            id: uuid::Uuid::new_v4().simple().to_string().split_off(20),
            description: format!("{} on {host}", stage.as_str()),
            started: jiff::Timestamp::now(),
            stats: Mutex::new(endpoints.into_iter().map(stats).collect()),
        }
    }

    /// Counts one piece of work.
    pub fn count(&self, endpoint: Endpoint, took: Duration, error: Option<&str>) {
        for stats in self.stats().iter_mut().filter(|stats| stats.name == endpoint) {
            stats.num_requests += 1;
            stats.processing_time = stats.processing_time.saturating_add(took.as_nanos() as u64);
            stats.average_processing_time = stats.processing_time / stats.num_requests;
            if let Some(error) = error {
                stats.num_errors += 1;
                stats.last_error = shorten(error, 500);
            }
        }
    }

    fn stats(&self) -> MutexGuard<'_, Vec<EndpointStats>> {
        self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, verb: &str) -> Option<Value> {
        let mut answer = match verb {
            "PING" => json!({}),
            "STATS" => json!({"started": self.started.to_string(), "endpoints": *self.stats()}),
            "INFO" => {
                let describe = |EndpointStats { name, subject, queue_group, .. }: &EndpointStats| json!({"name": name, "subject": subject, "queue_group": queue_group});
                json!({"description": self.description, "endpoints": Vec::from_iter(self.stats().iter().map(describe))})
            }
            _ => return None,
        };

        let kind = format!("io.nats.micro.v1.{}_response", verb.to_lowercase());
        let version = env!("CARGO_PKG_VERSION");
        let common = json!({"type": kind, "name": self.name, "id": self.id, "version": version, "metadata": {}});
        combine(&mut answer, common);
        Some(answer)
    }
}

impl Bus {
    /// Answers the clients that look for services, for as long as the connection lives.
    pub async fn advertise(&self, service: &Service) -> Result<(), Error> {
        let Service { name, id, .. } = service;
        let subjects = ["$SRV.*".into(), format!("$SRV.*.{name}"), format!("$SRV.*.{name}.{id}")];
        let subscribing = try_join_all(subjects.map(|subject: String| self.client.subscribe(subject)));
        let mut questions = select_all(subscribing.await.map_err(cannot("register as a NATS service"))?);
        while let Some(question) = questions.next().await {
            let answer = question.subject.split('.').nth(1).and_then(|verb| service.answer(verb));
            if let (Some(inbox), Some(answer)) = (inbox(&question), answer) {
                let _ = self.client.publish(inbox, answer.to_string().into()).await;
            }
        }
        Ok(())
    }
}

/// Where to answer. Only an inbox will do, or a client could have a role publish where it may not itself.
pub(crate) fn inbox(question: &Message) -> Option<Subject> {
    question.reply.clone().filter(|reply| reply.starts_with("_INBOX."))
}
