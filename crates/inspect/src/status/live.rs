//! Reads a Composition's live objects, for their health and, while the Composition is suspended, for their drift.
//!
//! A person is waiting, so the reads are bounded in number and in time. An object that is not read keeps what its slice
//! records, its health is unknown, and one warning says why.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use rondo_api::{Composition, Live, Monitored};
use rondo_cluster::Cluster;
use rondo_objects::health::Verdict;
use rondo_objects::health::outage::{self, Availability, Circumstances};
use rondo_objects::meta;
use rondo_objects::target::{self, Target};
use rondo_objects::words::{count, shorten};
use rondo_reconcile::plan::health;
use rondo_slices::entry::{self, Entry};
use rondo_slices::mask::Mask;
use rondo_slices::messages;
use rondo_status::drift;
use rondo_store::targets::{self, Targets};
use serde_json::Value;
use tokio::time::timeout;

use super::component::Health;
use super::manifest;

const CONCURRENT_READS: usize = 16;
const TIME_LIMIT: Duration = Duration::from_secs(5);
const MAX_OBJECTS: usize = 2000;
/// The longest explanation of bad health, in bytes.
const MAX_MESSAGE: usize = 400;

/// What is known of one live object.
#[derive(Default)]
pub(super) struct LiveState {
    pub health: Option<Health>,
    pub drift: Option<String>,
}

/// What is known of all live objects of a Composition.
pub(super) struct LiveStates {
    /// The states, by [`manifest::id`].
    pub by_id: HashMap<String, LiveState>,
    /// How many objects could not be read, and why.
    pub warning: Option<String>,
}

/// Why some objects have not been read.
#[derive(Debug, thiserror::Error)]
enum Unread {
    #[error("at most {MAX_OBJECTS} are read, for at most {} s", TIME_LIMIT.as_secs())]
    Limit,
    #[error("they are behind a hub")]
    ManifestWorkDelivery,
    #[error("they are in another cluster; give the --remote-kubeconfig that Rondo runs with")]
    OtherCluster,
    /// The target cannot be reached, or has refused a request.
    #[error("{0}")]
    Target(String),
}

impl Unread {
    fn target(error: impl ToString) -> Self {
        Self::Target(error.to_string())
    }
}

/// What the reads have brought so far. It outlives them, so that it survives when they run out of time.
struct Findings {
    by_id: HashMap<String, LiveState>,
    unread: usize,
    why_unread: Unread,
}

/// The cluster that the person's settings lead to.
struct Connection {
    cluster: Cluster,
    /// The `--resource-filter` parts that are recorded to be in that cluster. The undivided whole has an empty name.
    parts: Vec<String>,
}

pub(super) struct LiveReader<'a> {
    composition: &'a Composition,
    entries: &'a [Entry],
    field_manager: &'a str,
    /// The Composition as CEL expressions see it.
    view: Value,
    mask: Mask,
    has_secrets: bool,
}

impl<'a> LiveReader<'a> {
    pub fn new(composition: &'a Composition, entries: &'a [Entry], field_manager: &'a str) -> Self {
        let mut mask = Mask::default();
        entry::learn_secrets(&mut mask, entries);
        let has_secrets = messages::has_secrets(entries);
        Self { composition, entries, field_manager, view: meta::cel_view(composition), mask, has_secrets }
    }

    pub async fn read(&self, home: &Cluster, targets: &Targets) -> LiveStates {
        let by_id =
            self.entries.iter().map(|entry| (manifest::id(&entry.stored), self.recorded_state(entry))).collect();
        let mut to_read: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|entry| self.has_health(entry) || self.drift_baseline(entry).is_some())
            .collect();
        if to_read.is_empty() {
            return LiveStates { by_id, warning: None };
        }
        // If not all can be read, health matters more than drift.
        to_read.sort_by_key(|entry| !self.has_health(entry));

        let mut findings = Findings { by_id, unread: to_read.len(), why_unread: Unread::Limit };
        let _ = timeout(TIME_LIMIT, self.read_objects(home, targets, to_read, &mut findings)).await;

        let Findings { by_id, unread, why_unread } = findings;
        let warning =
            (unread > 0).then(|| format!("the live state of {} is unknown: {why_unread}", count(unread, "object")));
        LiveStates { by_id, warning }
    }

    async fn read_objects(&self, home: &Cluster, targets: &Targets, mut to_read: Vec<&Entry>, findings: &mut Findings) {
        let Connection { cluster, parts } = match self.connect(home, targets).await {
            Ok(connection) => connection,
            Err(why) => {
                findings.why_unread = why;
                return;
            }
        };
        to_read.retain(|entry| parts.contains(&entry.stored.state.part));
        if to_read.len() < findings.unread {
            findings.why_unread = Unread::OtherCluster;
        }

        let mut reads = Vec::new();
        for entry in to_read.into_iter().take(MAX_OBJECTS) {
            let cluster = &cluster;
            reads.push(async move { (entry, self.read_object(cluster, entry).await) });
        }
        let mut answers = stream::iter(reads).buffer_unordered(CONCURRENT_READS);
        while let Some((entry, answer)) = answers.next().await {
            match answer {
                Ok(live) => {
                    self.update_state(findings.by_id.entry(manifest::id(&entry.stored)).or_default(), entry, &live);
                    findings.unread -= 1;
                }
                Err(error) => findings.why_unread = Unread::target(error),
            }
        }
    }

    async fn connect(&self, home: &Cluster, targets: &Targets) -> Result<Connection, Unread> {
        let composition = self.composition;
        if target::managed_cluster(composition).is_some() {
            return Err(Unread::ManifestWorkDelivery);
        }
        let target = targets.of(composition);
        let cluster = targets.connect(&target, home).await.map_err(Unread::target)?;
        let identity = match target {
            Target::Home => target::LOCAL.into(),
            _ => targets::identity(&cluster).await.map_err(Unread::target)?,
        };

        let mut parts: Vec<String> = composition.status.target.parts.keys().cloned().collect();
        parts.push(String::new());
        parts.retain(|part| {
            let recorded = target::recorded(composition, part);
            recorded.is_empty() || recorded == identity
        });
        Ok(Connection { cluster, parts })
    }

    /// Reads an object, which is null if it does not exist. For drift alone, its metadata is enough.
    async fn read_object(&self, cluster: &Cluster, entry: &Entry) -> Result<Value, rondo_cluster::Error> {
        let object = &entry.stored.object;
        let Some(resource) = cluster.resolve(&object.kind).await? else { return Ok(Value::Null) };
        let path = resource.path(&object.namespace, &object.name);
        let found =
            if self.has_health(entry) { cluster.get(&path).await? } else { cluster.get_metadata(&path).await? };
        Ok(found.unwrap_or_default())
    }

    fn has_health(&self, entry: &Entry) -> bool {
        !meta::deleting(&self.composition.metadata) && health::is_telling(entry, &self.view)
    }

    /// What to compare a live object with. Unless the Composition is suspended, an applier repairs or records drift.
    fn drift_baseline<'e>(&self, entry: &'e Entry) -> Option<&'e Live> {
        if self.composition.spec.suspend { drift::baseline(entry, &self.view) } else { None }
    }

    /// What the applier has recorded of an object that it monitors. Nothing is monitored while it is suspended.
    fn monitored<'e>(&self, entry: &'e Entry) -> Option<&'e Monitored> {
        if self.composition.spec.suspend {
            return None;
        }
        entry.stored.state.monitored.as_deref()
    }

    /// The outage that the applier has found. It has seen the pods too, so its word counts.
    fn recorded_outage(&self, entry: &Entry) -> Option<Health> {
        let outage = &self.monitored(entry)?.outage;
        (!outage.is_empty()).then(|| Health::Unhealthy(outage.clone()))
    }

    /// Whether a monitored object is only on its way somewhere, as in a scale-up.
    fn is_only_changing(&self, entry: &Entry, live: &Value) -> bool {
        let circumstances = Circumstances { pods: &[], was_down: false, now: Timestamp::now() };
        self.monitored(entry).is_some() && outage::availability(live, circumstances) == Availability::Changing
    }

    /// What is known of an object before it is read.
    fn recorded_state(&self, entry: &Entry) -> LiveState {
        LiveState {
            health: self.recorded_outage(entry).or_else(|| self.has_health(entry).then_some(Health::Unknown)),
            drift: drift::baseline(entry, &self.view).and_then(drift::recorded),
        }
    }

    fn update_state(&self, state: &mut LiveState, entry: &Entry, live: &Value) {
        if self.has_health(entry) && self.recorded_outage(entry).is_none() {
            state.health = Some(match health::evaluate(entry, live, &self.view, self.has_secrets) {
                Verdict::Ready(_) => Health::Healthy,
                _ if self.is_only_changing(entry, live) => Health::Healthy,
                Verdict::Waiting(why) | Verdict::Failed(why) => {
                    Health::Unhealthy(shorten(&self.mask.hide(&why), MAX_MESSAGE))
                }
            });
        }
        if let Some(baseline) = self.drift_baseline(entry)
            && let Some(drift) = drift::since(baseline, live, self.field_manager)
        {
            state.drift = Some(drift);
        }
    }
}
