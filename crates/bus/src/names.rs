//! Every name on the bus derives from one prefix, so that shards can share a server.

use std::str::FromStr;

use rondo_api::messages::Job;

use crate::store::Store;

/// A stage that takes messages from a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stage {
    /// Takes requests.
    Watcher,
    /// Runs functions.
    Synthesizer,
    /// Writes slices.
    Slicer,
    /// Applies objects.
    Applier,
}

impl Stage {
    /// All four, in the order of the pipeline.
    pub const ALL: [Self; 4] = [Self::Watcher, Self::Synthesizer, Self::Slicer, Self::Applier];

    /// The name of the role, and of its consumer.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Watcher => "watcher",
            Self::Synthesizer => "synthesizer",
            Self::Slicer => "slicer",
            Self::Applier => "applier",
        }
    }
}

/// A text that is no stage, or no prefix.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    /// No stage has that name.
    #[error("expected watcher, synthesizer, slicer or applier")]
    Stage,
    /// The prefix would not do as a subject token, a stream name and a Lease name.
    #[error("expected up to 48 lower-case letters, digits and inner dashes")]
    Prefix,
}

impl FromStr for Stage {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|stage| stage.as_str() == text).ok_or(InvalidName::Stage)
    }
}

/// Which receipts are meant. The two differ only under `--resource-filter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiptScope {
    /// The receipts for whole Compositions, which include those of refreshes.
    Whole,
    /// The receipts for the reconciles of this process's part.
    Part,
}

/// The names of all subjects, streams and consumers of one shard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names {
    prefix: String,
    /// Under `--resource-filter`, the id of the part of each Composition that this process applies.
    part: Option<String>,
}

impl Default for Names {
    fn default() -> Self {
        Self { prefix: "rondo".into(), part: None }
    }
}

impl FromStr for Names {
    type Err = InvalidName;

    /// The prefix must do as a subject token, a stream name and a Lease name, and no two may give the same of any.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        let has_outer_dash = text.starts_with('-') || text.ends_with('-');
        if !is_plain || has_outer_dash || !(1..=48).contains(&text.len()) {
            return Err(InvalidName::Prefix);
        }
        Ok(Self { prefix: text.into(), part: None })
    }
}

impl Names {
    /// The prefix itself.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The names for the processes of one part, which has its own queue of reconciles and its own receipts. An empty
    /// id stands for the whole.
    pub fn with_part(self, part: &str) -> Self {
        let part = if part.is_empty() { None } else { Some(part.into()) };
        Self { part, ..self }
    }

    /// The id of the part; empty for the whole.
    pub fn part(&self) -> &str {
        self.part.as_deref().unwrap_or_default()
    }

    /// The name of the Lease that the active watcher holds.
    pub fn lease(&self) -> String {
        format!("{}-watcher", self.prefix)
    }

    /// The subject that forces a synthesis.
    pub fn requests(&self) -> String {
        self.subject("request.synthesize")
    }

    /// The subject of a stage's work for one Composition.
    pub fn work(&self, stage: Stage, job: &Job) -> String {
        format!("{}.{}.{}", self.queue(stage), job.namespace, job.name)
    }

    /// What the subjects of a stage's queue begin with.
    pub(crate) fn queue(&self, stage: Stage) -> String {
        match (stage, &self.part) {
            (Stage::Watcher, _) => self.subject("request"),
            (Stage::Synthesizer, _) => self.subject("work.synthesize"),
            (Stage::Slicer, _) => self.subject("work.slice"),
            (Stage::Applier, None) => self.subject("work.apply"),
            (Stage::Applier, Some(part)) => self.subject(&format!("part.{part}")),
        }
    }

    /// The stream that holds a stage's queue.
    pub(crate) fn store(&self, stage: Stage) -> Store {
        match stage {
            Stage::Watcher => Store::Requests,
            Stage::Applier if self.part.is_some() => Store::Parts,
            _ => Store::Work,
        }
    }

    /// The name of the stream that holds a stage's queue.
    pub(crate) fn queue_stream(&self, stage: Stage) -> String {
        self.stream(self.store(stage))
    }

    pub(crate) fn consumer(&self, stage: Stage) -> String {
        match (stage, &self.part) {
            (Stage::Applier, Some(part)) => format!("applier-{part}"),
            _ => stage.as_str().into(),
        }
    }

    /// The subject of receipts.
    pub(crate) fn receipts(&self, scope: ReceiptScope) -> String {
        match (scope, &self.part) {
            (ReceiptScope::Part, Some(part)) => self.subject(&format!("receipt.{part}")),
            _ => self.subject("receipt"),
        }
    }

    /// The streams that a role creates. The watcher creates all, and so does a command, which has no role.
    pub(crate) fn stores(&self, role: Option<Stage>) -> Vec<Store> {
        let mut stores = vec![Store::Work, Store::Events, Store::Dead];
        match role {
            None | Some(Stage::Watcher) => stores.extend([Store::Requests, Store::Locks, Store::Payloads]),
            Some(Stage::Synthesizer | Stage::Slicer) => stores.push(Store::Payloads),
            Some(Stage::Applier) => stores.push(Store::Locks),
        }
        if self.part.is_some() && matches!(role, None | Some(Stage::Watcher | Stage::Applier)) {
            stores.push(Store::Parts);
        }
        stores
    }

    pub(crate) fn subject(&self, rest: &str) -> String {
        format!("{}.{rest}", self.prefix)
    }

    /// The subject of the dead letters of a stage.
    pub(crate) fn dead(&self, stage: Stage) -> String {
        self.subject(&format!("dead.{}", stage.as_str()))
    }

    /// The subject that replays a dead letter.
    pub(crate) fn replays(&self) -> String {
        self.subject("replay")
    }

    /// The name of a role's connections, and of its NATS service.
    pub(crate) fn service(&self, stage: Stage) -> String {
        format!("{}-{}", self.prefix, stage.as_str())
    }

    /// Where a role gets its replies and its work. It is outside `_INBOX`, which any client may need to read.
    pub(crate) fn inbox(&self, stage: Stage) -> String {
        format!("_INBOX_{}", self.service(stage))
    }

    /// The name of a stream, or of a bucket as such.
    pub(crate) fn name(&self, store: Store) -> String {
        format!("{}_{}", self.prefix.to_ascii_uppercase(), store.as_str())
    }

    /// The name of a stream, or of the stream behind a bucket.
    pub(crate) fn stream(&self, store: Store) -> String {
        match store {
            Store::Locks => format!("KV_{}", self.name(store)),
            Store::Payloads => format!("OBJ_{}", self.name(store)),
            _ => self.name(store),
        }
    }

    /// What the subjects of a stream begin with.
    pub(crate) fn subjects(&self, store: Store) -> String {
        match store {
            Store::Work => self.subject("work"),
            Store::Parts => self.subject("part"),
            Store::Requests => self.subject("request"),
            Store::Events => self.subject("event"),
            Store::Dead => self.subject("dead"),
            Store::Locks => format!("$KV.{}", self.name(store)),
            Store::Payloads => format!("$O.{}", self.name(store)),
        }
    }
}
