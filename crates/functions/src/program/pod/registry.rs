//! Watches the shard's pods, and deletes those that no run holds.
//!
//! Whoever starts a pod first takes a [`Claim`] on its name, through which it learns the pod's phase. A sweep deletes
//! this worker's pods as soon as their claims are dropped. It deletes another worker's pods only when they have been
//! stuck for so long that their worker must be dead.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rondo_cluster::{Change, Cluster, OwnRecord, Path, Source};
use rondo_kube::{ConnectError, Https};
use rondo_objects::json::text;
use rondo_pacing::backoff;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::manifest::{SHARD_LABEL, WORKER_LABEL};
use super::phase::Phase;
use super::settings::Settings;
use crate::Problem;

pub(super) const SWEEP_INTERVAL: Duration = Duration::from_millis(500);
/// How long the owner of a pod that has ended is given to read why.
const POST_MORTEM: Duration = Duration::from_secs(10);
const CONCURRENT_DELETES: usize = 8;

pub(super) struct Registry {
    pub home: Cluster,
    pub settings: Settings,
    /// The shard's subject prefix.
    pub prefix: String,
    /// This worker's id. It is new with each start, so a restarted worker treats its earlier pods as a dead worker's.
    pub worker: String,
    kubeconfig: rondo_kube::Config,
    exec_client: OnceCell<Result<Https, ConnectError>>,
    observed: RefCell<HashMap<String, ObservedPod>>,
    claims: RefCell<HashMap<String, watch::Sender<Phase>>>,
    /// Why the pods cannot be watched at present.
    watch_failure: RefCell<Option<String>>,
}

/// What the watch has shown of one pod.
struct ObservedPod {
    name: String,
    phase: Phase,
    phase_since: Instant,
    /// Whether this worker created the pod.
    is_own: bool,
    is_deleted: bool,
}

/// Keeps a pod from being deleted, and follows its phase.
pub(super) struct Claim {
    pub name: String,
    pub phase: watch::Receiver<Phase>,
    registry: Rc<Registry>,
}

impl Claim {
    /// Waits until the pod is of no more use, and says why.
    pub async fn failure(&mut self) -> String {
        match self.phase.wait_for(|phase| phase.failure().is_some()).await {
            Ok(phase) => phase.failure().unwrap_or_default().into(),
            Err(_) => String::new(),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.registry.claims.borrow_mut().remove(&self.name);
    }
}

impl Registry {
    pub fn new(home: Cluster, kubeconfig: rondo_kube::Config, settings: Settings, prefix: &str) -> Self {
        Self {
            home,
            settings,
            prefix: prefix.into(),
            worker: uuid::Uuid::new_v4().to_string(),
            kubeconfig,
            exec_client: OnceCell::new(),
            observed: RefCell::default(),
            claims: RefCell::default(),
            watch_failure: RefCell::default(),
        }
    }

    pub fn collection(&self) -> Path {
        Path::collection("v1", "pods", &self.settings.namespace)
    }

    /// The client for `pods/exec`, which a [`Cluster`] cannot do. It is made when the first pod needs it.
    pub fn exec_client(&self) -> Result<&Https, Problem> {
        let client = self.exec_client.get_or_init(|| Https::new(self.kubeconfig.clone()));
        client.as_ref().map_err(|error| Problem::Permanent(format!("cannot reach the Synthesizer's pod: {error}")))
    }

    /// Claims a pod before it is created, so that no event is missed, and a create whose answer is lost leaks nothing.
    pub fn claim(self: &Rc<Self>, name: &str) -> Claim {
        let (sender, phase) = watch::channel(Phase::Unscheduled(String::new()));
        self.claims.borrow_mut().insert(name.into(), sender);
        Claim { name: name.into(), phase, registry: self.clone() }
    }

    pub fn watch_failure(&self) -> Option<String> {
        self.watch_failure.borrow().clone()
    }

    /// Never ends.
    pub async fn watch_and_sweep(&self) {
        let selector = format!("{SHARD_LABEL}={}", self.prefix);
        let source = Source { path: self.collection().with("labelSelector", &selector), metadata_only: false };
        let watching = self.home.watch_always(&source, |json| self.parse(json), |change, _| self.handle_change(change));
        tokio::select! {
            () = watching => {}
            () = self.sweep_forever() => {}
        }
    }

    pub async fn delete_own_pods(&self) {
        let may_have_pods = self.observed.borrow().values().any(|pod| pod.is_own) || !self.claims.borrow().is_empty();
        if !may_have_pods {
            return;
        }
        let own = self.collection().with("labelSelector", &format!("{WORKER_LABEL}={}", self.worker));
        if let Err(error) = self.home.delete(&own, OwnRecord::new(None)).await {
            tracing::warn!("cannot delete this worker's pods; the next one will: {error}");
        }
    }

    fn parse(&self, json: &str) -> Option<ObservedPod> {
        let pod: Value = serde_json::from_str(json).ok()?;
        Some(ObservedPod {
            name: text(&pod, "/metadata/name").into(),
            phase: Phase::of(&pod),
            phase_since: Instant::now(),
            is_own: pod["metadata"]["labels"][WORKER_LABEL] == *self.worker,
            is_deleted: !pod["metadata"]["deletionTimestamp"].is_null(),
        })
    }

    fn handle_change(&self, change: Change<ObservedPod>) {
        match change {
            // A new attempt at listing does not yet show that the watch works again.
            Change::Listing => return,
            Change::Failed(error) => {
                let why = format!("cannot watch the pods in {}: {error}", self.settings.namespace);
                if self.watch_failure.replace(Some(why.clone())).is_none() {
                    tracing::warn!("{why}");
                }
                return;
            }
            Change::Listed(pods) => self.replace_all(pods),
            Change::Applied(pod) => self.observe(pod),
            Change::Removed(pod) => {
                // The pod's last state may say why it ended.
                self.notify_claim(&pod.name, &pod.phase);
                self.forget(&pod.name);
            }
        }
        self.watch_failure.replace(None);
    }

    fn replace_all(&self, pods: Vec<ObservedPod>) {
        let listed: HashSet<&String> = pods.iter().map(|pod| &pod.name).collect();
        let gone: Vec<String> = self.observed.borrow().keys().filter(|name| !listed.contains(name)).cloned().collect();
        for name in gone {
            self.forget(&name);
        }
        for pod in pods {
            self.observe(pod);
        }
    }

    fn observe(&self, mut pod: ObservedPod) {
        self.notify_claim(&pod.name, &pod.phase);
        let mut observed = self.observed.borrow_mut();
        if let Some(before) = observed.get(&pod.name)
            && before.phase == pod.phase
        {
            pod.phase_since = before.phase_since;
        }
        observed.insert(pod.name.clone(), pod);
    }

    fn forget(&self, name: &str) {
        self.notify_claim(name, &Phase::deleted());
        self.observed.borrow_mut().remove(name);
    }

    fn notify_claim(&self, name: &str, phase: &Phase) {
        let claims = self.claims.borrow();
        let Some(claim) = claims.get(name) else { return };
        claim.send_if_modified(|known| {
            // The first cause of a pod's end is the real one, so nothing replaces it.
            if known.failure().is_some() || known == phase {
                return false;
            }
            *known = phase.clone();
            true
        });
    }

    async fn sweep_forever(&self) {
        let mut failures = 0;
        loop {
            if self.sweep().await {
                failures = 0;
                sleep(SWEEP_INTERVAL).await;
            } else {
                failures += 1;
                sleep(backoff::PASSING.delay(failures, "")).await;
            }
        }
    }

    /// Deletes the pods that nobody wants, and returns whether every delete succeeded.
    async fn sweep(&self) -> bool {
        let unwanted: Vec<String> =
            self.observed.borrow().values().filter(|pod| self.should_delete(pod)).map(|pod| pod.name.clone()).collect();
        let deletes = stream::iter(unwanted).map(|name| self.delete(name)).buffer_unordered(CONCURRENT_DELETES);
        deletes.fold(true, async |all_succeeded, succeeded| all_succeeded && succeeded).await
    }

    fn should_delete(&self, pod: &ObservedPod) -> bool {
        if pod.is_deleted {
            false
        } else if pod.is_own {
            !self.claims.borrow().contains_key(&pod.name)
        } else {
            is_abandoned(&pod.phase, pod.phase_since.elapsed(), &self.settings)
        }
    }

    /// Returns whether the pod is now deleted.
    async fn delete(&self, name: String) -> bool {
        let path = self.collection().named(&name);
        if let Err(error) = self.home.delete(&path, OwnRecord::new(None)).await
            && !error.absent(&path)
        {
            tracing::warn!(pod = name, "cannot delete the pod: {error}");
            return false;
        }
        if let Some(pod) = self.observed.borrow_mut().get_mut(&name) {
            pod.is_deleted = true;
        }
        true
    }
}

/// Whether another worker's pod has been in its phase for so long that the worker must be dead.
pub(super) fn is_abandoned(phase: &Phase, unchanged_for: Duration, settings: &Settings) -> bool {
    match phase {
        // A running launcher ends its pod by itself when its worker is gone.
        Phase::Running => false,
        Phase::Broken(_) | Phase::Ended(_) => unchanged_for > POST_MORTEM,
        Phase::Unscheduled(_) | Phase::Unacknowledged | Phase::Starting => {
            unchanged_for > settings.start_timeout + POST_MORTEM
        }
    }
}
