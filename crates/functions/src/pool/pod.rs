//! One pod: its start, and its runs.

use std::io::ErrorKind;
use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::Job;
use rondo_api::{Synthesizer, Time};
use rondo_cluster::Verb;
use rondo_kube::Exec;
use rondo_objects::identity::{Key, suffixed};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::registry::{Claim, Registry};
use crate::function::Problem;
use crate::pod::{Finished, Prepared, Session};
use crate::pods::{self, Order, Phase, Pool};

/// No pod serves for longer, so that a changed policy takes effect.
const MAX_AGE: Duration = Duration::from_secs(3600);
/// How long the node may take to say why a pod has gone silent.
const EXPLANATION: Duration = Duration::from_secs(8);

/// A pod whose launcher answers. Dropping it ends the pod.
pub struct Pod {
    pub created: Option<Time>,
    session: Session,
    claim: Claim,
    started: Instant,
    _exec: Exec,
}

pub fn failed(why: impl std::fmt::Display) -> Problem {
    Problem::Lasting(format!("Synthesizer error: {why}"))
}

impl Pod {
    pub fn start(
        registry: Rc<Registry>,
        synthesizer: &Synthesizer,
        job: &Job,
        pool: &Pool,
    ) -> impl Future<Output = Result<Self, Problem>> + use<> {
        let unique = format!("{:010x}", uuid::Uuid::new_v4().as_u128() >> 88);
        let name = suffixed(&Key::of(&synthesizer.metadata).name.replace('.', "-"), &unique, 63);
        let order = Order { name: &name, prefix: &registry.prefix, worker: &registry.worker, synthesizer, job, pool };
        let manifest = pods::pod(&order, &registry.settings);
        async move {
            let started = Self::create(&registry, &name, &manifest).await;
            match &started {
                Ok(_) => tracing::info!(pod = name, "started a pod"),
                Err(problem) => tracing::warn!(pod = name, "{}", problem.message()),
            }
            started
        }
    }

    async fn create(registry: &Rc<Registry>, name: &str, manifest: &Value) -> Result<Self, Problem> {
        let (mut claim, settings) = (registry.claim(name), &registry.settings);
        let created: Value = (registry.home.write(Verb::Create, &registry.collection(), manifest).await)
            .map_err(|error| Problem::of("create the Synthesizer's pod", &error))?;
        if timeout(settings.start_timeout, running(&mut claim, settings.creation_ttl)).await.ok().transpose()?.is_none()
        {
            let cause = registry.blindness().unwrap_or_else(|| claim.phase.borrow().delay());
            return Err(failed(format!("its pod did not start within {:?}: {cause}", settings.start_timeout)));
        }
        let (exec, stdout, stdin) = (registry.https)
            .exec(&Key::new(&settings.namespace, name), pods::CONTAINER, pods::serve_command(name, settings))
            .await
            .map_err(|error| Problem::of("reach the Synthesizer's pod", &error))?;
        let session = match Session::open(stdout, stdin).await {
            Ok(session) => session,
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(failed("the launcher of --executor-image is not of this version of Rondo"));
            }
            Err(error) => return Err(explain_silence(&mut claim, &error).await),
        };
        let created = serde_json::from_value(created["metadata"]["creationTimestamp"].clone()).ok();
        Ok(Self { created, session, claim, started: Instant::now(), _exec: exec })
    }

    pub fn name(&self) -> &str {
        &self.claim.name
    }

    /// Whether it should be given another run.
    pub fn usable(&self) -> bool {
        *self.claim.phase.borrow() == Phase::Running && self.started.elapsed() < MAX_AGE
    }

    /// `None` if the pod had ended before the run began, which is no fault of the run.
    pub async fn run(&mut self, prepared: &Prepared) -> Result<Option<Finished>, Problem> {
        let result = tokio::select! {
            result = self.session.run(prepared) => result,
            // The connection to a lost node may stay open.
            why = self.claim.failure() => return Err(failed(why)),
        };
        match result {
            Ok(finished) => Ok(Some(finished)),
            Err(lost) if lost.begun => Err(explain_silence(&mut self.claim, &lost.cause).await),
            Err(_) => Ok(None),
        }
    }
}

/// Waits until the pod runs.
async fn running(claim: &mut Claim, creation_ttl: Duration) -> Result<(), Problem> {
    loop {
        let phase = claim.phase.borrow_and_update().clone();
        match phase {
            Phase::Running => return Ok(()),
            Phase::Broken(why) | Phase::Ended(why) => return Err(failed(why)),
            Phase::Unacknowledged => {
                if timeout(creation_ttl, claim.phase.changed()).await.is_err() {
                    let why = format!("Synthesizer error: its pod waited {creation_ttl:?}, and {}", phase.delay());
                    return Err(Problem::Passing(why));
                }
            }
            _ => drop(claim.phase.changed().await),
        }
    }
}

/// Why the launcher has gone silent.
async fn explain_silence(claim: &mut Claim, noticed: &std::io::Error) -> Problem {
    match timeout(EXPLANATION, claim.failure()).await {
        Ok(why) if why != pods::UNEXPLAINED => failed(why),
        // A launcher also ends when the API server restarts, which cuts every connection.
        _ => Problem::Passing(format!("Synthesizer error: lost the connection to its pod: {noticed}")),
    }
}
