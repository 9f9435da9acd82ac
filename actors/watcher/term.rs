//! One term as the active watcher: the state machine, its clock, and the tasks that its effects begin.
//!
//! An event is handed to the state machine at once, and puts a [`Tick`] into the mailbox. The work is done on that
//! tick, so all events that were already waiting are taken in first.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use actix::Recipient;
use futures::FutureExt;
use jiff::Timestamp;
use rondo_api::messages::Request;
use rondo_bus::Stage;
use rondo_objects::words::count;
use rondo_schedule::watcher::{self, Duty, Effect, Event, InstanceWatch, Now, Queued, WatchId};
use rondo_store::sealing::Sealing;
use rondo_telemetry::{census, metrics};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::messages::{CensusWanted, Events, Panicked, Tick};
use super::{objects, queues, requests, sources, writes};
use crate::runtime::context::Context;
use crate::runtime::worker::Work;

/// The longest that the state machine works at a stretch. The Lease is renewed on the same thread.
const LONGEST_STRETCH: Duration = Duration::from_millis(20);
/// The most messages that are being published at once.
const MAX_PUBLISHERS: usize = 64;

/// The actor's mailbox, once for each message that a term sends there.
pub struct Mailbox {
    pub events: Events,
    pub ticks: Recipient<Tick>,
    pub panics: Recipient<Panicked>,
    pub census: Recipient<CensusWanted>,
    pub requests: Recipient<Work<Request>>,
}

/// The task that sends the next tick.
struct Timer {
    time: Instant,
    task: AbortHandle,
}

/// Dropping a term ends every task that it began.
pub struct Term {
    pub machine: watcher::Watcher,
    context: Rc<Context>,
    duty: Duty,
    mailbox: Mailbox,
    began: Instant,
    tasks: JoinSet<()>,
    watches: HashMap<WatchId, AbortHandle>,
    instance_watches: HashMap<InstanceWatch, AbortHandle>,
    publishers: Rc<Semaphore>,
    sealing: Rc<Sealing>,
    timer: Option<Timer>,
    /// Whether a tick is in the mailbox, behind the events that it is to follow.
    has_tick_waiting: bool,
    /// Whether the state machine has looked at everything once.
    has_started_up: bool,
}

impl Term {
    pub fn begin(context: Rc<Context>, duty: Duty, queued: Queued, mailbox: Mailbox) -> Self {
        let seed = uuid::Uuid::new_v4().to_string();
        let mut term = Self {
            machine: watcher::Watcher::new(context.config.watcher(duty), seed, queued),
            context: context.clone(),
            duty,
            mailbox,
            began: Instant::now(),
            tasks: JoinSet::new(),
            watches: HashMap::new(),
            instance_watches: HashMap::new(),
            publishers: Rc::new(Semaphore::new(MAX_PUBLISHERS)),
            sealing: Rc::new(Sealing::new(&context.home, &context.config.system_namespace)),
            timer: None,
            has_tick_waiting: false,
            has_started_up: false,
        };

        term.spawn(sources::follow(context, duty, term.mailbox.events.clone()));
        if duty.includes_syntheses() {
            let mut questions = census::questions();
            let watcher = term.mailbox.census.clone();
            term.spawn(async move {
                while let Some(question) = questions.recv().await {
                    watcher.do_send(CensusWanted(question));
                }
            });
        }
        term
    }

    fn now(&self) -> Now {
        Now { moment: self.began.elapsed(), time: Timestamp::now() }
    }

    fn spawn(&mut self, work: impl Future<Output = ()> + 'static) -> AbortHandle {
        // The set keeps the tasks that have ended until they are joined.
        while self.tasks.try_join_next().is_some() {}

        let panics = self.mailbox.panics.clone();
        let guarded = AssertUnwindSafe(work).catch_unwind().map(move |end| {
            if end.is_err() {
                panics.do_send(Panicked);
            }
        });
        let span = tracing::info_span!(parent: None, "role", role = Stage::Watcher.as_str());
        self.tasks.spawn_local(guarded.instrument(span))
    }

    pub fn handle_event(&mut self, event: Event) {
        let now = self.now();
        if catch_unwind(AssertUnwindSafe(|| self.machine.take(event, now))).is_err() {
            self.mailbox.panics.do_send(Panicked);
        }
        if !self.has_tick_waiting {
            self.has_tick_waiting = true;
            self.mailbox.ticks.do_send(Tick);
        }
    }

    /// Has the state machine look at what is due, and carries out what comes of that.
    pub fn work(&mut self) {
        self.has_tick_waiting = false;
        let deadline = Instant::now() + LONGEST_STRETCH;
        let mut has_more = true;
        while has_more && Instant::now() < deadline {
            has_more = self.step();
        }
        for effect in self.machine.effects() {
            self.carry_out(effect);
        }

        if has_more {
            self.tick_at(Instant::now());
            return;
        }
        if !self.has_started_up && self.machine.has_listed() {
            self.finish_starting_up();
        }
        if let Some(moment) = self.machine.next_moment() {
            self.tick_at(self.began + moment);
        }
    }

    /// Looks at one item, and returns whether there was one.
    fn step(&mut self) -> bool {
        let now = self.now();
        // A panic over one item must not keep the others from being served, however often it recurs.
        catch_unwind(AssertUnwindSafe(|| self.machine.step(now))).unwrap_or_else(|_| {
            metrics::count_panic(self.context.stage);
            tracing::error!("panicked, and skips an item until it changes");
            true
        })
    }

    /// Requests are taken only from here on, since one may name a Synthesizer, whose Compositions must be known.
    fn finish_starting_up(&mut self) {
        self.has_started_up = true;
        tracing::info!("watching {}", count(self.machine.compositions().count(), "Composition"));
        if self.duty.includes_syntheses() {
            self.spawn(requests::serve(self.context.clone(), self.mailbox.requests.clone()));
        }
    }

    /// Sees to it that a tick comes at this time or sooner.
    fn tick_at(&mut self, time: Instant) {
        if let Some(timer) = &self.timer {
            let is_pending = timer.time > Instant::now() && !timer.task.is_finished();
            if is_pending && timer.time <= time {
                return;
            }
            timer.task.abort();
        }
        let ticks = self.mailbox.ticks.clone();
        let task = self.spawn(sleep_until(time).map(move |()| ticks.do_send(Tick)));
        self.timer = Some(Timer { time, task });
    }

    fn carry_out(&mut self, effect: Effect) {
        let context = self.context.clone();
        let events = self.mailbox.events.clone();
        match effect {
            Effect::Write(item, write) => {
                self.spawn(async move { events.send(Event::Written(item, writes::make(&context, write).await)) });
            }
            Effect::ReportDispatch(composition, trigger) => {
                self.spawn(async move { writes::report_dispatch(&context, &composition, trigger).await });
            }
            Effect::Publish(work, unwritten) => {
                let publishers = self.publishers.clone();
                let sealing = self.sealing.clone();
                self.spawn(async move {
                    let _turn = publishers.acquire().await;
                    queues::publish(&context, &sealing, work.clone(), unwritten.map(|status| *status)).await;
                    events.send(Event::Published(work));
                });
            }
            Effect::StartWatch(id) => {
                let task = self.spawn(objects::follow(context, events, id.clone()));
                self.watches.insert(id, task);
            }
            Effect::StopWatch(id) => {
                if let Some(task) = self.watches.remove(&id) {
                    task.abort();
                }
            }
            Effect::StartInstanceWatch(watch) => {
                let task = self.spawn(sources::follow_instances(context, events, watch.clone()));
                self.instance_watches.insert(watch, task);
            }
            Effect::StopInstanceWatch(watch) => {
                if let Some(task) = self.instance_watches.remove(&watch) {
                    task.abort();
                }
            }
            Effect::PlanCrd(planning) => {
                self.spawn(async move {
                    let failure = planning.failure();
                    let planned = spawn_blocking(|| planning.run()).await.unwrap_or_else(|error| {
                        tracing::error!("cannot work out the CRD of an API: {error}");
                        failure
                    });
                    events.send(Event::CrdPlanned(planned.into()));
                });
            }
            Effect::ListQueued => {
                self.spawn(async move {
                    let queued = queues::list(&context).await.inspect_err(|error| tracing::warn!("{error}"));
                    events.send(Event::Queued(queued.ok()));
                });
            }
            Effect::Tidy { outputs } => {
                self.spawn(async move { events.send(Event::Tidied(queues::tidy(&context, outputs).await)) });
            }
            Effect::Warn(message) => tracing::warn!("{message}"),
            Effect::Note(message) => tracing::info!("{message}"),
        }
    }
}
