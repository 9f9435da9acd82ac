//! Follows the shard's pods, and deletes those that no run holds: this worker's at once, a dead worker's in time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rondo_cluster::{Change, Cluster, OwnRecord, Path, Source};
use rondo_kube::Https;
use rondo_objects::identity::text;
use rondo_pacing::backoff;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::pods::{self, Phase, Settings};

pub const TICK: Duration = Duration::from_millis(500);

pub struct Registry {
    pub home: Cluster,
    /// The same cluster, for `pods/exec`.
    pub https: Https,
    pub settings: Settings,
    pub prefix: String,
    /// New with each start, so that a restarted worker treats its earlier pods as a dead worker's.
    pub worker: String,
    seen: RefCell<HashMap<String, Seen>>,
    claims: RefCell<HashMap<String, watch::Sender<Phase>>>,
    /// Why the pods cannot be watched.
    blindness: RefCell<Option<String>>,
}

struct Seen {
    phase: Phase,
    since: Instant,
    own: bool,
    deleted: bool,
}

/// Keeps a pod from being deleted, and follows its phase.
pub struct Claim {
    pub name: String,
    pub phase: watch::Receiver<Phase>,
    registry: Rc<Registry>,
}

impl Claim {
    /// Waits until the pod is of no more use, and says why.
    pub async fn failure(&mut self) -> String {
        let phase = self.phase.wait_for(|phase| phase.failure().is_some()).await;
        phase.ok().and_then(|phase| phase.failure().map(String::from)).unwrap_or_default()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.registry.claims.borrow_mut().remove(&self.name);
    }
}

impl Registry {
    pub fn new(home: Cluster, https: Https, settings: Settings, prefix: &str) -> Self {
        let (worker, prefix) = (uuid::Uuid::new_v4().to_string(), prefix.into());
        let (seen, claims, blindness) = Default::default();
        Self { home, https, settings, prefix, worker, seen, claims, blindness }
    }

    pub fn collection(&self) -> Path {
        Path::collection("v1", "pods", &self.settings.namespace)
    }

    /// Made before the pod is, so that no news of it is missed, and a create whose answer is lost leaks nothing.
    pub fn claim(self: &Rc<Self>, name: &str) -> Claim {
        let (sender, phase) = watch::channel(Phase::Unscheduled(String::new()));
        self.claims.borrow_mut().insert(name.into(), sender);
        Claim { name: name.into(), phase, registry: self.clone() }
    }

    pub fn blindness(&self) -> Option<String> {
        self.blindness.borrow().clone()
    }

    /// Never ends.
    pub async fn keep(&self) {
        let selector = format!("{}={}", pods::POOL, self.prefix);
        let source = Source { path: self.collection().with("labelSelector", &selector), metadata_only: false };
        let follow = self.home.watch_always(&source, |json| self.read(json), |change, _| self.note(change));
        let sweep = async {
            let mut failures = 0;
            loop {
                failures = if self.sweep().await { 0 } else { failures + 1 };
                sleep(if failures == 0 { TICK } else { backoff::PASSING.delay(failures, "") }).await;
            }
        };
        tokio::select! { () = follow => {}, never = sweep => never }
    }

    /// Deletes all of this worker's pods.
    pub async fn close(&self) {
        if self.seen.borrow().values().any(|seen| seen.own) || !self.claims.borrow().is_empty() {
            let own = self.collection().with("labelSelector", &format!("{}={}", pods::WORKER, self.worker));
            if let Err(error) = self.home.delete(&own, OwnRecord::new(None)).await {
                tracing::warn!("cannot delete this worker's pods; the next one will: {error}");
            }
        }
    }

    fn read(&self, json: &str) -> Option<(String, Seen)> {
        let pod: Value = serde_json::from_str(json).ok()?;
        let own = pod["metadata"]["labels"][pods::WORKER] == *self.worker;
        let deleted = !pod["metadata"]["deletionTimestamp"].is_null();
        Some((
            text(&pod, "/metadata/name").into(),
            Seen { phase: Phase::of(&pod), since: Instant::now(), own, deleted },
        ))
    }

    fn note(&self, change: Change<(String, Seen)>) {
        let before = self.blindness.take();
        match change {
            Change::Listed(all) => {
                let known = Vec::from_iter(self.seen.borrow().keys().cloned());
                known
                    .iter()
                    .filter(|name| all.iter().all(|(listed, _)| listed != *name))
                    .for_each(|name| self.gone(name));
                all.into_iter().for_each(|(name, seen)| self.saw(name, seen));
            }
            Change::Applied((name, seen)) => self.saw(name, seen),
            Change::Removed((name, seen)) => {
                self.saw(name.clone(), seen);
                self.gone(&name);
            }
            Change::Failed(error) => {
                let why = format!("cannot watch the pods in {}: {error}", self.settings.namespace);
                if before.is_none() {
                    tracing::warn!("{why}");
                }
                self.blindness.replace(Some(why));
            }
            Change::Listing => drop(self.blindness.replace(before)),
        }
    }

    fn saw(&self, name: String, mut seen: Seen) {
        self.tell(&name, &seen.phase);
        let mut all = self.seen.borrow_mut();
        if let Some(before) = all.get(&name).filter(|before| before.phase == seen.phase) {
            seen.since = before.since;
        }
        all.insert(name, seen);
    }

    fn gone(&self, name: &str) {
        self.tell(name, &Phase::deleted());
        self.seen.borrow_mut().remove(name);
    }

    /// The first cause of a pod's end stands.
    fn tell(&self, name: &str, phase: &Phase) {
        if let Some(claim) = self.claims.borrow().get(name) {
            claim.send_if_modified(|known| {
                known.failure().is_none() && std::mem::replace(known, phase.clone()) != *phase
            });
        }
    }

    /// Whether all went well.
    async fn sweep(&self) -> bool {
        let unwanted = |(name, seen): &(&String, &Seen)| match seen.own {
            true => !self.claims.borrow().contains_key(*name),
            false => pods::abandoned(&seen.phase, seen.since.elapsed(), &self.settings),
        };
        let names: Vec<_> = (self.seen.borrow().iter())
            .filter(|entry| !entry.1.deleted && unwanted(entry))
            .map(|(name, _)| name.clone())
            .collect();
        let delete = async |name: String| {
            let path = self.collection().named(&name);
            let error = self.home.delete(&path, OwnRecord::new(None)).await.err();
            let error = error.filter(|error| !error.absent(&path));
            match (&error, self.seen.borrow_mut().get_mut(&name)) {
                (Some(error), _) => tracing::warn!(pod = name, "cannot delete the pod: {error}"),
                (None, Some(seen)) => seen.deleted = true,
                (None, None) => {}
            }
            error.is_none()
        };
        stream::iter(names).map(delete).buffer_unordered(8).fold(true, async |all, one| all && one).await
    }
}
