//! Runs each role as a supervised actor on a thread of its own.

use std::panic::AssertUnwindSafe;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, Arbiter, AsyncContext, Handler, Message, ResponseFuture, Supervised,
    Supervisor, WrapFuture,
};
use anyhow::{Context as _, Result};
use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all, try_join_all};
use rondo_bus::Stage;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::context::Context;
use crate::telemetry::{health, metrics};
use crate::{Config, applier, slicer, synthesizer, watcher};

const RESTART_PAUSE: Duration = Duration::from_secs(1);

/// Does an actor's work, until the token says to stop.
type Work = Box<dyn Fn(CancellationToken) -> LocalBoxFuture<'static, ()>>;

/// One of the four actors. Its work takes messages from JetStream alone; its mailbox is for supervision.
struct Role {
    stage: Stage,
    work: Work,
    stopping: CancellationToken,
    stopped: CancellationToken,
}

impl Role {
    fn supervise(stage: Stage, work: Work) -> Addr<Self> {
        Supervisor::start(move |_| Self { stage, work, stopping: Default::default(), stopped: Default::default() })
    }
}

async fn work(context: Rc<Context>, stopping: CancellationToken) {
    match context.stage {
        Stage::Watcher => watcher::run(context.clone(), &stopping).await,
        Stage::Synthesizer => synthesizer::run(context.clone(), &stopping).await,
        Stage::Slicer => slicer::run(context.clone(), &stopping).await,
        Stage::Applier => applier::run(context.clone(), &stopping).await,
    }
    context.bus.flush().await;
}

impl Actor for Role {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        let (stage, work) = (self.stage, (self.work)(self.stopping.clone()));
        let span = tracing::info_span!("role", role = stage.as_str());
        let life = async move {
            // The supervisor restarts an actor that stops, but not one that panics.
            if AssertUnwindSafe(work).catch_unwind().await.is_err() {
                metrics::count_panic(stage);
                tracing::error!("panicked, and will start again");
                tokio::time::sleep(RESTART_PAUSE).await;
            }
        };
        mailbox.spawn(life.instrument(span).into_actor(self).map(
            |(), role, mailbox| match role.stopping.is_cancelled() {
                true => role.stopped.cancel(),
                false => mailbox.stop(),
            },
        ));
    }
}

impl Supervised for Role {}

/// Asks an actor to finish what it has begun and take no more. The answer comes when it has.
struct Drain;

impl Message for Drain {
    type Result = ();
}

impl Handler<Drain> for Role {
    type Result = ResponseFuture<()>;

    fn handle(&mut self, _: Drain, _: &mut Self::Context) -> Self::Result {
        self.stopping.cancel();
        Box::pin(self.stopped.clone().cancelled_owned())
    }
}

/// The actors of this process.
pub struct Running(Vec<(Addr<Role>, Arbiter)>);

/// Starts the given roles, once their servers answer. It must be called inside an actix system.
pub async fn start(config: Config, roles: &[Stage]) -> Result<Running> {
    let config = Arc::new(config);
    let launch = |stage: &Stage| {
        let (stage, config, arbiter) = (*stage, config.clone(), Arbiter::new());
        let (sender, receiver) = oneshot::channel();
        metrics::enrol(stage);
        arbiter.spawn(health::enrol(stage));
        // Connections belong to the runtime that makes them, so they are made on the actor's thread.
        arbiter.spawn_fn(move || {
            actix::spawn(async move {
                let context = match Context::connect(stage, config).await {
                    Ok(context) => Rc::new(context),
                    Err(error) => return drop(sender.send(Err(error))),
                };
                let own = context.clone();
                let _ = sender
                    .send(Ok(Role::supervise(stage, Box::new(move |stop| work(own.clone(), stop).boxed_local()))));
                context.advertise().await;
            });
        });
        async move { anyhow::Ok((receiver.await.context("an actor's thread ended")??, arbiter)) }
    };
    try_join_all(roles.iter().map(launch)).await.map(Running)
}

impl Running {
    /// Gives the actors so long to finish what they have begun, and ends their threads. What is cut off comes again.
    pub async fn stop(self, grace: Duration) {
        let _ = tokio::time::timeout(grace, join_all(self.0.iter().map(|(role, _)| role.send(Drain)))).await;
        for (_, arbiter) in self.0 {
            arbiter.stop();
            // Joining lets the runtime drop its tasks, which ends the processes of unfinished functions.
            let _ = arbiter.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn an_actor_that_panics_starts_again_and_can_still_be_drained() {
        actix::System::new().block_on(async {
            let (lives, (steps, mut taken)) = (Cell::new(0), tokio::sync::mpsc::unbounded_channel());
            let work = move |stopping: CancellationToken| {
                let (life, steps) = (lives.replace(lives.get() + 1), steps.clone());
                let work = async move {
                    assert!(life > 0, "the first life ends so");
                    steps.send("works").unwrap();
                    stopping.cancelled().await;
                    steps.send("drained").unwrap();
                };
                work.boxed_local()
            };
            let role = Role::supervise(Stage::Applier, Box::new(work));
            assert_eq!(tokio::time::timeout(RESTART_PAUSE * 60, taken.recv()).await, Ok(Some("works")));
            role.send(Drain).await.unwrap();
            assert_eq!(taken.try_recv(), Ok("drained"));
        });
    }
}
