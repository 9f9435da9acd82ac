//! Runs each stage as a supervised actor on a thread of its own.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorContext, ActorFutureExt, Arbiter, AsyncContext, Supervised, Supervisor};
use anyhow::{Context as _, Result};
use futures::FutureExt;
use futures::future::try_join_all;
use rondo_bus::Stage;
use rondo_config::Config;
use rondo_schedule::watcher::Duty;
use rondo_telemetry::{health, metrics};
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::context::Context;
use crate::applier::Applier;
use crate::slicer::Slicer;
use crate::synthesizer::Synthesizer;
use crate::watcher::Watcher;

pub const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Ties an actor to the stop of its process.
#[derive(Clone)]
pub struct Life {
    stage: Stage,
    /// Says to finish what has been begun, and to take no more.
    pub stopping: CancellationToken,
    running: TaskTracker,
}

impl Life {
    /// Runs what brings an actor its messages. If that ends or panics before it is told to, the actor starts again.
    pub fn run<A: Actor<Context = actix::Context<A>>>(
        &self,
        mailbox: &mut A::Context,
        work: impl Future<Output = ()> + 'static,
    ) {
        let stage = self.stage;
        let life = async move {
            // The supervisor restarts an actor that stops, but not one that panics.
            if AssertUnwindSafe(work).catch_unwind().await.is_err() {
                metrics::count_panic(stage);
                tracing::error!("panicked, and will start again");
                tokio::time::sleep(RESTART_PAUSE).await;
            }
        };
        let life = self.running.track_future(life.instrument(tracing::info_span!("role", role = stage.as_str())));

        let stopping = self.stopping.clone();
        mailbox.spawn(actix::fut::wrap_future::<_, A>(life).map(move |(), _, mailbox| {
            if !stopping.is_cancelled() {
                mailbox.stop();
            }
        }));
    }
}

/// The actors of this process.
pub struct Running {
    arbiters: Vec<Arbiter>,
    stopping: CancellationToken,
    running: TaskTracker,
}

/// Starts the given roles, once their servers answer. It must be called inside an actix system.
pub async fn start(config: Config, roles: &[Stage]) -> Result<Running> {
    let config = Arc::new(config);
    let crds_found = Arc::new(OnceCell::new());
    let stopping = CancellationToken::new();
    let running = TaskTracker::new();

    let launch = |stage: &Stage| {
        let life = Life { stage: *stage, stopping: stopping.clone(), running: running.clone() };
        let arbiter = Arbiter::new();
        metrics::register(life.stage);
        arbiter.spawn(health::register(life.stage));

        let config = config.clone();
        let crds_found = crds_found.clone();
        let (sender, receiver) = oneshot::channel();
        // Connections belong to the runtime that makes them, so they are made on the actor's thread.
        arbiter.spawn_fn(move || drop(actix::spawn(host(config, crds_found, life, sender))));
        async move {
            receiver.await.context("an actor's thread ended")??;
            anyhow::Ok(arbiter)
        }
    };
    let arbiters = try_join_all(roles.iter().map(launch)).await?;
    Ok(Running { arbiters, stopping, running })
}

/// Connects, starts a stage's actor, and answers for it as a NATS service.
async fn host(config: Arc<Config>, crds_found: Arc<OnceCell<()>>, life: Life, started: oneshot::Sender<Result<()>>) {
    let context = match Context::connect(life.stage, config, &crds_found).await {
        Ok(context) => Rc::new(context),
        Err(error) => {
            let _ = started.send(Err(error));
            return;
        }
    };

    let own = context.clone();
    let watcher = |duty| supervise(Watcher::new(own.clone(), life.clone(), duty));
    // A supervisor restarts an actor only while somebody has its address.
    let _addresses = match life.stage {
        Stage::Watcher if context.config.apply.part.is_some() => {
            vec![watcher(Duty::Syntheses), watcher(Duty::Reconciles)]
        }
        Stage::Watcher => vec![watcher(Duty::All)],
        Stage::Synthesizer => vec![supervise(Synthesizer::new(own, life))],
        Stage::Slicer => vec![supervise(Slicer::new(own, life))],
        Stage::Applier => vec![supervise(Applier::new(own, life))],
    };
    let _ = started.send(Ok(()));

    context.advertise().await;
    std::future::pending().await
}

fn supervise<A: Supervised<Context = actix::Context<A>>>(actor: A) -> Box<dyn Any> {
    Box::new(Supervisor::start(|_| actor))
}

impl Running {
    /// Gives the actors `grace` to finish their work, and ends their threads. A message that is cut off comes again.
    pub async fn stop(self, grace: Duration) {
        self.stopping.cancel();
        tracing::info!("finishing the work in hand");
        self.running.close();
        let _ = tokio::time::timeout(grace, self.running.wait()).await;
        for arbiter in self.arbiters {
            arbiter.stop();
            // Joining lets the runtime drop its tasks, which ends the processes of unfinished functions.
            let _ = arbiter.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

    use super::*;

    /// An actor that panics the first time that it starts.
    struct Fragile {
        life: Life,
        starts: u32,
        steps: UnboundedSender<&'static str>,
    }

    impl actix::Supervised for Fragile {}

    impl Actor for Fragile {
        type Context = actix::Context<Self>;

        fn started(&mut self, mailbox: &mut Self::Context) {
            self.starts += 1;
            let starts = self.starts;
            let stopping = self.life.stopping.clone();
            let steps = self.steps.clone();
            self.life.run::<Self>(mailbox, async move {
                assert!(starts > 1, "the first life ends so");
                steps.send("works").unwrap();
                stopping.cancelled().await;
                steps.send("drained").unwrap();
            });
        }
    }

    #[test]
    fn an_actor_that_panics_starts_again_and_can_still_be_drained() {
        actix::System::new().block_on(async {
            let stopping = CancellationToken::new();
            let running = TaskTracker::new();
            let (steps, mut taken) = unbounded_channel();
            let life = Life { stage: Stage::Applier, stopping: stopping.clone(), running: running.clone() };
            let _address = Supervisor::start(|_| Fragile { life, starts: 0, steps });
            assert_eq!(tokio::time::timeout(RESTART_PAUSE * 60, taken.recv()).await, Ok(Some("works")));
            Running { arbiters: Vec::new(), stopping, running }.stop(RESTART_PAUSE * 60).await;
            assert_eq!(taken.try_recv(), Ok("drained"));
        });
    }
}
