//! One pod whose launcher answers: how it is started, and how a run in it can end.

use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::Job;
use rondo_api::{Synthesizer, Time};
use rondo_cluster::Verb;
use rondo_kube::Exec;
use rondo_objects::identity::{Key, suffixed};
use rondo_objects::rejection::Rejection;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::manifest::{self, PodRequest};
use super::phase::{ENDED_WITHOUT_REASON, Phase};
use super::pool_key::PoolKey;
use super::registry::{Claim, Registry};
use super::session::{EncodedRun, FinishedRun, LauncherLost, Session};
use crate::Problem;

/// No pod serves for longer, so that a changed policy takes effect.
const MAX_AGE: Duration = Duration::from_secs(3600);
/// How long the node may take to say why a pod has gone silent.
const WAIT_FOR_CAUSE: Duration = Duration::from_secs(8);
const MAX_NAME: usize = 63;

/// A pod whose launcher answers. Dropping this ends the pod.
pub(super) struct ConnectedPod {
    /// The pod's `creationTimestamp`.
    pub created: Option<Time>,
    session: Session,
    claim: Claim,
    started: Instant,
    _exec: Exec,
}

impl ConnectedPod {
    /// Creates a pod and connects to its launcher. The future borrows nothing, so it can outlive the run that asked.
    pub fn start(
        registry: Rc<Registry>,
        synthesizer: &Synthesizer,
        job: &Job,
        pool: &PoolKey,
    ) -> impl Future<Output = Result<Self, Problem>> + use<> {
        let name = unique_name(synthesizer);
        let request =
            PodRequest { name: &name, prefix: &registry.prefix, worker: &registry.worker, synthesizer, job, pool };
        let manifest = manifest::pod(&request, &registry.settings);
        async move {
            let started = Self::create(&registry, &name, manifest).await;
            match &started {
                Ok(_) => tracing::info!(pod = name, "started a pod"),
                Err(problem) => tracing::warn!(pod = name, "{}", problem.message()),
            }
            started
        }
    }

    async fn create(registry: &Rc<Registry>, name: &str, manifest: Value) -> Result<Self, Problem> {
        let settings = &registry.settings;
        let exec_client = registry.exec_client()?;
        let mut claim = registry.claim(name);

        let created = create_pod(registry, manifest).await;
        let created = created.map_err(|error| Problem::request_failed("create the Synthesizer's pod", &error))?;

        let limit = settings.start_timeout;
        let Ok(running) = timeout(limit, wait_until_running(&mut claim, settings.creation_ttl)).await else {
            let cause = registry.watch_failure().unwrap_or_else(|| claim.phase.borrow().waiting_for());
            return Err(Problem::in_function(format!("its pod did not start within {limit:?}: {cause}")));
        };
        running?;

        let (exec, stdout, stdin) = exec_client
            .exec(&Key::new(&settings.namespace, name), manifest::CONTAINER, manifest::serve_command(name, settings))
            .await
            .map_err(|error| Problem::request_failed("reach the Synthesizer's pod", &error))?;
        let session = match Session::open(stdout, stdin).await {
            Ok(session) => session,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(Problem::in_function("the launcher of --executor-image is not of this version of Rondo"));
            }
            Err(error) => return Err(explain_silence(&mut claim, &error).await),
        };

        let created = serde_json::from_value(created["metadata"]["creationTimestamp"].clone()).ok();
        Ok(Self { created, session, claim, started: Instant::now(), _exec: exec })
    }

    pub fn name(&self) -> &str {
        &self.claim.name
    }

    /// Whether the pod should be given another run.
    pub fn is_usable(&self) -> bool {
        *self.claim.phase.borrow() == Phase::Running && self.started.elapsed() < MAX_AGE
    }

    /// Runs the function once. `None` if the pod had ended before the run began, which is no fault of the run.
    pub async fn run(&mut self, run: &EncodedRun) -> Result<Option<FinishedRun>, Problem> {
        let result = tokio::select! {
            result = self.session.run(run) => result,
            // The connection to a lost node may stay open.
            why = self.claim.failure() => return Err(Problem::in_function(why)),
        };
        match result {
            Ok(finished) => Ok(Some(finished)),
            Err(LauncherLost::BeforeRun) => Ok(None),
            Err(LauncherLost::DuringRun(cause)) => Err(explain_silence(&mut self.claim, &cause).await),
        }
    }
}

/// Creates a pod. Most clusters need to be told its user, since an image may name root or none. Others, such as
/// OpenShift, refuse a user of the pod's own choice, and assign one.
async fn create_pod(registry: &Registry, pod: Value) -> Result<Value, rondo_cluster::Error> {
    let create = async |pod: &Value| registry.home.write(Verb::Create, &registry.collection(), pod).await;
    match create(&pod).await {
        Err(error) if error.rejection().is_some_and(Rejection::is_about_user_id) => {
            create(&manifest::with_assigned_user(pod)).await
        }
        created => created,
    }
}

/// The Synthesizer's name with ten random hex digits.
fn unique_name(synthesizer: &Synthesizer) -> String {
    let random = format!("{:010x}", uuid::Uuid::new_v4().as_u128() >> 88);
    suffixed(&Key::of(&synthesizer.metadata).name.replace('.', "-"), &random, MAX_NAME)
}

/// Fails if the pod will never run, or if its node does not acknowledge it within `creation_ttl`.
async fn wait_until_running(claim: &mut Claim, creation_ttl: Duration) -> Result<(), Problem> {
    loop {
        let phase = claim.phase.borrow_and_update().clone();
        match phase {
            Phase::Running => return Ok(()),
            Phase::Broken(why) | Phase::Ended(why) => return Err(Problem::in_function(why)),
            Phase::Unacknowledged => {
                if timeout(creation_ttl, claim.phase.changed()).await.is_err() {
                    let why = phase.waiting_for();
                    let why = format!("Synthesizer error: its pod waited {creation_ttl:?}, and {why}");
                    return Err(Problem::Transient(why));
                }
            }
            Phase::Unscheduled(_) | Phase::Starting => drop(claim.phase.changed().await),
        }
    }
}

/// Why the launcher has gone silent: the node's reason if it gives one in time, and otherwise what was `noticed`.
async fn explain_silence(claim: &mut Claim, noticed: &io::Error) -> Problem {
    match timeout(WAIT_FOR_CAUSE, claim.failure()).await {
        Ok(why) if why != ENDED_WITHOUT_REASON => Problem::in_function(why),
        // A launcher also ends when the API server restarts, which cuts every connection.
        _ => Problem::Transient(format!("Synthesizer error: lost the connection to its pod: {noticed}")),
    }
}
