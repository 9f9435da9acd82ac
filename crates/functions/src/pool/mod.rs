//! The warm pods in which images run.

mod idle;
mod pod;
mod registry;

use std::rc::Rc;

use rondo_api::messages::Job;
use rondo_api::{Composition, Synthesizer};
use rondo_cluster::Cluster;
use rondo_kube::Https;
use rondo_objects::meta;
use rondo_pacing::Slots;
use rondo_slices::synthesized::Run;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::idle::{Idle, PATIENCE};
use self::pod::Pod;
use self::registry::{Registry, TICK};
use crate::function::Problem;
use crate::pod::Prepared;
use crate::pods::{Pool, Settings};
use crate::{Error, Invocation, Output};

/// How many pods may turn out to be dead before one run gives up.
const STALE_PODS: usize = 3;

/// The pods of one worker.
pub struct Pods {
    registry: Rc<Registry>,
    idle: Rc<Idle<Pod>>,
    /// Empty pools get half of the slots between them, so that pods which never start cannot hold up the rest.
    cold: Slots,
    closing: CancellationToken,
}

impl Pods {
    /// For a worker that runs so many functions at once.
    pub fn new(home: &Cluster, https: Https, settings: &Settings, prefix: &str, concurrency_limit: usize) -> Self {
        Self {
            registry: Rc::new(Registry::new(home.clone(), https, settings.clone(), prefix)),
            idle: Rc::new(Idle::new(settings.max_idle)),
            cold: Slots::new(concurrency_limit.div_ceil(2)),
            closing: CancellationToken::new(),
        }
    }

    /// Looks after the pods while `work` goes on, and then ends them.
    pub async fn kept_during(&self, work: impl Future<Output = ()>) {
        let settings = &self.registry.settings;
        if settings.executor_image.is_none() {
            return work.await;
        }
        let closing = self.closing.clone().drop_guard();
        let expire = async {
            loop {
                sleep(TICK).await;
                self.idle.retain(|_, pod, idle_for| idle_for < settings.idle_timeout && pod.usable());
            }
        };
        tokio::select! { () = work => {}, never = self.registry.keep() => never, never = expire => never }
        drop(closing);
        self.idle.retain(|_, _, _| false);
        self.registry.close().await;
    }

    /// Runs the Synthesizer's command in a pod of its image. The outer error is the pod's, the inner the function's.
    pub async fn run(
        &self,
        synthesizer: &Synthesizer,
        composition: &Composition,
        job: &Job,
        invocation: Invocation,
        run: &mut Run,
    ) -> Result<Result<Output, Error>, Problem> {
        if synthesizer.spec.image.is_empty() {
            return Err(pod::failed("it has no template, chart or image"));
        }
        if self.registry.settings.executor_image.is_none() {
            return Err(pod::failed(
                "images cannot run until Rondo is given --executor-image, or --image-runtime=local",
            ));
        }
        let prepared = match Prepared::new(&synthesizer.spec.command, invocation).await {
            Ok(prepared) => prepared,
            Err(error) => return Ok(Err(error)),
        };
        let pool = Pool::of(synthesizer, composition, job);
        self.idle.retain(|other, pod, _| !pool.supersedes(other) && pod.usable());
        for _ in 0..STALE_PODS {
            let (mut pod, member) = self.take(&pool, synthesizer, job).await?;
            run.pod_creation = pod.created.clone();
            let Some(finished) = pod.run(&prepared).await? else { continue };
            match &finished.residue {
                Some(residue) => tracing::info!(pod = pod.name(), "ending the pod, since the run left {residue}"),
                None if pool.reuses() && pod.usable() => self.idle.put(&pool, (pod, member)),
                None => {}
            }
            return Ok(finished.output().await);
        }
        Err(Problem::Passing("Synthesizer error: its pods end before they can be used".into()))
    }

    /// Whichever comes first: a pod that another run is done with, or a new one.
    async fn take(&self, pool: &Pool, synthesizer: &Synthesizer, job: &Job) -> Result<idle::Held<Pod>, Problem> {
        let (mut turn, began) = (self.idle.ask(pool), Instant::now());
        let mut first_in_line = false;
        loop {
            if let Some(problem) = (!first_in_line && turn.is_empty()).then(|| self.idle.refusal(pool)).flatten() {
                return Err(problem);
            }
            let cold = match self.idle.is_empty(pool) && turn.is_empty() {
                true => Some(self.cold.take_unless_stuck(meta::uid(&synthesizer.metadata)).await.ok_or(Problem::Busy)?),
                false => None,
            };
            if let Some((member, cold)) = self.idle.grow(pool, began.elapsed()).zip(Some(cold)) {
                first_in_line |= cold.is_some();
                let starting = Pod::start(self.registry.clone(), synthesizer, job, pool);
                let (idle, pool) = (self.idle.clone(), pool.clone());
                // Apart from this run, which may be replaced or served by another pod meanwhile.
                let start = async move {
                    idle.started(&pool, starting.await, member);
                    drop(cold);
                };
                spawn_local(self.closing.clone().run_until_cancelled_owned(start).in_current_span());
            }
            if let Ok(answer) = timeout(PATIENCE, &mut turn).await {
                return answer.unwrap_or_else(|_| Err(Problem::Passing("the worker is stopping".into())));
            }
        }
    }
}
