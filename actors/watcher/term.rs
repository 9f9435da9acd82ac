//! One term as the active watcher: the state machine, its clock, and the tasks that its effects begin.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use actix::Addr;
use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;
use rondo_bus::Stage;
use rondo_objects::words::count;
use rondo_schedule::watcher::{self, Duty, Effect, Event, InstanceWatch, Now, Queued, WatchId, Work};
use rondo_telemetry::{census, metrics};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::messages::{Events, Panicked, Tick};
use super::{Asked, Watcher, apis, objects, requests, sources, writes};
use crate::runtime::context::Context;

/// The longest that the machine works at a stretch. The Lease is renewed on the same thread.
const STRETCH: Duration = Duration::from_millis(20);
const PUBLISHERS: usize = 64;

/// Dropping it ends every task that it began.
pub struct Term {
    pub machine: watcher::Watcher,
    context: Rc<Context>,
    duty: Duty,
    events: Events,
    began: Instant,
    tasks: JoinSet<()>,
    watches: HashMap<WatchId, AbortHandle>,
    instance_watches: HashMap<InstanceWatch, AbortHandle>,
    publishers: Rc<Semaphore>,
    /// The task that sends the next tick, and when.
    timer: Option<(Instant, AbortHandle)>,
    /// Whether a tick is in the mailbox, behind the events that it is to follow.
    ticking: bool,
    has_listed: bool,
}

impl Term {
    pub fn begin(context: Rc<Context>, duty: Duty, queued: Queued, watcher: Addr<Watcher>, number: u64) -> Self {
        let mut term = Self {
            machine: watcher::Watcher::new(context.config.watcher(duty), uuid::Uuid::new_v4().to_string(), queued),
            events: Events(watcher.clone(), number),
            began: Instant::now(),
            tasks: JoinSet::new(),
            watches: HashMap::new(),
            instance_watches: HashMap::new(),
            publishers: Rc::new(Semaphore::new(PUBLISHERS)),
            timer: None,
            ticking: false,
            has_listed: false,
            context: context.clone(),
            duty,
        };
        term.spawn(sources::follow(context, duty, term.events.clone()));
        if duty != Duty::Passes {
            let mut questions = census::questions();
            term.spawn(async move {
                while let Some(question) = questions.recv().await {
                    watcher.do_send(Asked(question));
                }
            });
        }
        term
    }

    fn now(&self) -> Now {
        Now { moment: self.began.elapsed(), time: Timestamp::now() }
    }

    fn spawn(&mut self, work: impl Future<Output = ()> + 'static) -> AbortHandle {
        while self.tasks.try_join_next().is_some() {}
        let watcher = self.events.0.clone();
        let guarded =
            AssertUnwindSafe(work).catch_unwind().map(move |end| end.unwrap_or_else(|_| watcher.do_send(Panicked)));
        self.tasks
            .spawn_local(guarded.instrument(tracing::info_span!(parent: None, "role", role = Stage::Watcher.as_str())))
    }

    pub fn take(&mut self, event: Event) {
        let now = self.now();
        if catch_unwind(AssertUnwindSafe(|| self.machine.take(event, now))).is_err() {
            self.events.0.do_send(Panicked);
        }
        if !std::mem::replace(&mut self.ticking, true) {
            self.events.0.do_send(Tick);
        }
    }

    /// Has the machine look at what is due, and carries out what comes of that.
    pub fn work(&mut self) {
        let (deadline, mut more) = (Instant::now() + STRETCH, true);
        self.ticking = false;
        while more && Instant::now() < deadline {
            let now = self.now();
            // A panic over one item must not keep the others from being served, however often it recurs.
            more = catch_unwind(AssertUnwindSafe(|| self.machine.step(now))).unwrap_or_else(|_| {
                metrics::count_panic(self.context.stage);
                tracing::error!("panicked, and skips an item until it changes");
                true
            });
        }
        self.machine.effects().into_iter().for_each(|effect| self.carry_out(effect));
        if !more && self.machine.has_listed() && !std::mem::replace(&mut self.has_listed, true) {
            tracing::info!("watching {}", count(self.machine.compositions().count(), "Composition"));
            if self.duty != Duty::Passes {
                self.spawn(requests::serve(self.context.clone(), self.events.0.clone().recipient()));
            }
        }
        let next =
            if more { Some(Instant::now()) } else { self.machine.next_moment().map(|moment| self.began + moment) };
        next.into_iter().for_each(|time| self.tick_at(time));
    }

    fn tick_at(&mut self, time: Instant) {
        if self.timer.as_ref().is_some_and(|(set, task)| *set <= time && *set > Instant::now() && !task.is_finished()) {
            return;
        }
        let watcher = self.events.0.clone();
        let task = self.spawn(sleep_until(time).map(move |()| watcher.do_send(Tick)));
        self.timer.replace((time, task)).into_iter().for_each(|(_, old)| old.abort());
    }

    fn carry_out(&mut self, effect: Effect) {
        let (context, events) = (self.context.clone(), self.events.clone());
        match effect {
            Effect::Write(item, write) => {
                self.spawn(async move { events.send(Event::Written(item, writes::make(&context, write).await)) });
            }
            Effect::Publish(work) => {
                let publishers = self.publishers.clone();
                self.spawn(async move {
                    let _turn = publishers.acquire().await;
                    publish(&context, &work).await;
                    events.send(Event::Published(work));
                });
            }
            Effect::StartWatch(id) => {
                let task = self.spawn(objects::follow(context, events, id.clone()));
                self.watches.insert(id, task);
            }
            Effect::StopWatch(id) => self.watches.remove(&id).iter().for_each(AbortHandle::abort),
            Effect::WatchInstances(watch, true) => {
                let task = self.spawn(apis::follow(context, events, watch.clone()));
                self.instance_watches.insert(watch, task);
            }
            Effect::WatchInstances(watch, false) => {
                self.instance_watches.remove(&watch).iter().for_each(AbortHandle::abort)
            }
            Effect::ListQueued => {
                self.spawn(async move {
                    events.send(Event::Queued(
                        queued(&context).await.inspect_err(|error| tracing::warn!("{error}")).ok(),
                    ));
                });
            }
            Effect::Tidy { outputs } => {
                self.spawn(async move { events.send(Event::Tidied(tidy(&context, outputs).await)) });
            }
            Effect::Warn(message) => tracing::warn!("{message}"),
            Effect::Note(message) => tracing::info!("{message}"),
        }
    }
}

async fn publish(context: &Context, work: &Work) {
    let sent = match work {
        Work::Synthesize(work) => context.bus.send(Stage::Synthesizer, &work.job, work).await,
        Work::Apply(work, reason) => {
            tracing::debug!(namespace = work.job.namespace, name = work.job.name, ?reason, "asking for a pass");
            context.bus.send_pass(work).await
        }
    };
    if let Err(error) = sent {
        tracing::warn!("will publish again: {error}");
    }
}

/// Whether it is certain that nothing is left to remove.
async fn tidy(context: &Context, outputs: bool) -> bool {
    let mut results = join_all(Stage::ALL.map(|stage| context.bus.drop_stranded(stage))).await;
    if outputs {
        results.push(context.bus.discard_all_outputs().await.map(|()| true));
    }
    results.into_iter().all(|done| done.inspect_err(|error| tracing::debug!("{error}")).unwrap_or(false))
}

/// The Compositions that have a message on the bus.
pub async fn queued(context: &Context) -> Result<Queued, rondo_bus::Error> {
    let queued = context.bus.queued().await?;
    Ok(Queued { syntheses: queued.syntheses, passes: queued.passes })
}
