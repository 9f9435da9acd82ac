//! Runs programs in warm pods of their images.
//!
//! A pod takes seconds to start, so one pod serves many runs, one at a time. Its init container installs Rondo's
//! launcher, and the worker talks to that launcher over `pods/exec`. A run goes through these modules:
//!
//! - `pool_key` says which runs may share a pod.
//! - `pools` gives the run an idle pod, or says that a new one should be started.
//! - `manifest` describes the new pod, and `connected` creates it and waits for its launcher.
//! - `session` sends the run to the launcher, and collects the output.
//! - `registry` watches the pods, reads their `phase`, and deletes those that nobody holds.

mod connected;
mod manifest;
mod phase;
mod pool_key;
mod pools;
mod registry;
mod session;
mod settings;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use rondo_cluster::Cluster;
use rondo_objects::meta;
use rondo_pacing::{Slot, Slots};
use rondo_slices::synthesized::Run;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::connected::ConnectedPod;
use self::pool_key::PoolKey;
use self::pools::{Lease, Membership, Pools, WAIT_BEFORE_GROWING};
use self::registry::{Registry, SWEEP_INTERVAL};
use self::session::EncodedRun;
pub use self::settings::{InvalidPair, Pair, Settings};
use crate::function::Call;
use crate::{Invocation, Output, Problem};

/// How many pods may turn out to be dead before one run gives up.
const MAX_DEAD_PODS: usize = 3;

/// The pods of one worker.
pub struct Pods {
    registry: Rc<Registry>,
    pools: Rc<Pools<ConnectedPod>>,
    /// Empty pools get half of the slots between them, so that pods which never start cannot hold up the rest.
    cold_starts: Slots,
    closing: CancellationToken,
}

impl Pods {
    /// The pods of a worker that runs `concurrency_limit` functions at once. `kubeconfig` must be that of `home`, and
    /// `prefix` is the shard's subject prefix.
    pub fn new(
        home: &Cluster,
        kubeconfig: &rondo_kube::Config,
        settings: &Settings,
        prefix: &str,
        concurrency_limit: usize,
    ) -> Self {
        Self {
            registry: Rc::new(Registry::new(home.clone(), kubeconfig.clone(), settings.clone(), prefix)),
            pools: Rc::new(Pools::new(settings.max_idle)),
            cold_starts: Slots::new(concurrency_limit.div_ceil(2)),
            closing: CancellationToken::new(),
        }
    }

    /// Watches and expires the pods while `work` goes on, and then deletes them.
    pub async fn maintain_during(&self, work: impl Future<Output = ()>) {
        if self.registry.settings.executor_image.is_none() {
            return work.await;
        }

        let closing = self.closing.clone().drop_guard();
        tokio::select! {
            () = work => {}
            () = self.registry.watch_and_sweep() => {}
            () = self.expire_idle_pods() => {}
        }
        drop(closing);

        self.pools.retain_idle(|_, _, _| false);
        self.registry.delete_own_pods().await;
    }

    /// Never ends.
    async fn expire_idle_pods(&self) {
        let idle_timeout = self.registry.settings.idle_timeout;
        loop {
            sleep(SWEEP_INTERVAL).await;
            self.pools.retain_idle(|_, pod, idle_for| idle_for < idle_timeout && pod.is_usable());
        }
    }

    /// Runs `command` in a pod of the Synthesizer's image.
    pub(super) async fn run(
        &self,
        call: &Call<'_>,
        command: &[String],
        invocation: Invocation,
        run: &mut Run,
    ) -> Result<Output, Problem> {
        if self.registry.settings.executor_image.is_none() {
            return Err(Problem::in_function(
                "images cannot run until Rondo is given --executor-image, or --image-runtime=local",
            ));
        }

        let encoded = EncodedRun::new(command, invocation).await?;
        let key = PoolKey::of(call.synthesizer, call.composition, call.job);
        self.pools.retain_idle(|other, pod, _| !key.supersedes(other) && pod.is_usable());

        for _ in 0..MAX_DEAD_PODS {
            let mut lease = self.acquire(&key, call).await?;
            run.pod_creation = lease.pod.created.clone();
            let Some(finished) = lease.pod.run(&encoded).await? else { continue };

            if let Some(residue) = &finished.residue {
                tracing::info!(pod = lease.pod.name(), "ending the pod, since the run left {residue}");
            } else if key.reuses_pods() && lease.pod.is_usable() {
                self.pools.release(&key, lease);
            }
            return Ok(finished.output().await?);
        }
        Err(Problem::transient("Synthesizer error: its pods end before they can be used"))
    }

    /// Waits for whichever comes first: a pod that another run is done with, or a new one.
    async fn acquire(&self, key: &PoolKey, call: &Call<'_>) -> Result<Lease<ConnectedPod>, Problem> {
        let mut turn = self.pools.enqueue(key);
        let waiting_since = Instant::now();
        let mut started_first_pod = false;
        loop {
            if !started_first_pod
                && turn.is_empty()
                && let Some(problem) = self.pools.reason_not_to_wait(key)
            {
                return Err(problem);
            }

            let mut cold_slot = None;
            if self.pools.is_empty(key) && turn.is_empty() {
                let synthesizer = meta::uid(&call.synthesizer.metadata);
                cold_slot = Some(self.cold_starts.take_unless_stuck(synthesizer).await.ok_or(Problem::Busy)?);
            }
            match self.pools.try_grow(key, waiting_since.elapsed()) {
                Some(membership) => {
                    started_first_pod |= cold_slot.is_some();
                    self.start_pod(key, call, membership, cold_slot);
                }
                None => drop(cold_slot),
            }

            if let Ok(answer) = timeout(WAIT_BEFORE_GROWING, &mut turn).await {
                return answer.unwrap_or_else(|_| Err(Problem::transient("the worker is stopping")));
            }
        }
    }

    /// Starts a pod in a task of its own, since the run that asked may be cancelled or served by another pod meanwhile.
    fn start_pod(&self, key: &PoolKey, call: &Call<'_>, membership: Membership, cold_slot: Option<Slot>) {
        let starting = ConnectedPod::start(self.registry.clone(), call.synthesizer, call.job, key);
        let pools = self.pools.clone();
        let key = key.clone();
        let task = async move {
            pools.finish_start(&key, starting.await, membership);
            drop(cold_slot);
        };
        spawn_local(self.closing.clone().run_until_cancelled_owned(task).in_current_span());
    }
}
