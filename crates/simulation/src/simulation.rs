//! The state of a simulation, and the ways to run it.

use std::rc::Rc;
use std::time::Duration;

use rondo_model::{Call, Delivery};
use rondo_schedule::watcher::{Now, Queued};

use crate::bus::{self, Envelope};
use crate::clock::{EPOCH, Scheduler};
use crate::dice::Dice;
use crate::process::Context;
use crate::watcher::Term;
use crate::workers::Worker;
use crate::{Clusters, Options, Record, Site, Stage, Turbulence};

/// No test needs nearly so many moves to get anywhere.
const MAX_MOVES: usize = 100_000;
/// How much time passes at once while every worker sleeps.
const NAP: Duration = Duration::from_millis(100);
/// How many records of the journal a failing test prints. With the variable `RONDO_JOURNAL` it prints as many as that
/// says, and with the bodies of the requests.
const PRINTED_RECORDS: usize = 60;

/// Two clusters, a bus, and some Rondo processes.
pub struct Simulation {
    /// The clusters and the journal.
    pub clusters: Clusters,
    /// How long a function runs.
    pub run_time: Duration,
    /// The workers of this stage take no message, and their requests stay on the way, while all else goes on.
    pub frozen: Option<Stage>,
    pub(crate) processes: Vec<Process>,
    pub(crate) bus: Vec<Envelope>,
    pub(crate) workers: Vec<Worker>,
    /// Set during a turbulence.
    pub(crate) dice: Option<Dice>,
    pub(crate) interceptions: Vec<Interception>,
    /// How many workers and terms there have been.
    pub(crate) started: usize,
    pub(crate) scheduler: Scheduler,
}

pub(crate) struct Process {
    pub context: Rc<Context>,
    pub term: Term,
}

/// Requests that do not get their usual answer.
pub(crate) struct Interception {
    pub matches: Box<dyn Fn(&Call) -> bool>,
    pub delivery: Delivery,
}

impl Simulation {
    /// With one process for each of these options. Nothing moves until it is run.
    pub fn new(processes: impl IntoIterator<Item = Options>) -> Self {
        let mut simulation = Self {
            clusters: Clusters::new(),
            run_time: Duration::ZERO,
            frozen: None,
            processes: Vec::new(),
            bus: Vec::new(),
            workers: Vec::new(),
            dice: None,
            interceptions: Vec::new(),
            started: 0,
            scheduler: Scheduler::new(),
        };
        for options in processes {
            let process = simulation.start_process(simulation.processes.len(), options);
            simulation.processes.push(process);
        }
        simulation
    }

    fn start_process(&mut self, index: usize, options: Options) -> Process {
        let term = self.start_term(index, &options);
        let context = self.scheduler.within(|| Context::new(options, &self.clusters, self.scheduler.clock));
        Process { context: Rc::new(context), term }
    }

    fn start_term(&mut self, process: usize, options: &Options) -> Term {
        self.started += 1;
        Term::new(options, self.started.to_string(), self.queued(process))
    }

    /// The options of the process with this index.
    pub fn options(&self, process: usize) -> &Options {
        &self.processes[process].context.options
    }

    /// Kills a process with all of its workers, and starts one with these options. Their messages come again.
    pub fn restart(&mut self, process: usize, options: Options) {
        for worker in self.workers.extract_if(.., |worker| worker.process == process) {
            self.bus.extend(worker.envelope.clone());
        }
        self.processes[process] = self.start_process(process, options);
        self.pass_a_moment();
    }

    /// Replaces a process's watcher with one that knows nothing. The other stages go on.
    pub fn restart_watcher(&mut self, process: usize) {
        self.workers.retain(|worker| worker.process != process || worker.stage != Stage::Watcher);
        let options = self.options(process).clone();
        self.processes[process].term = self.start_term(process, &options);
        self.pass_a_moment();
    }

    /// Loses every message that no worker has in its hands.
    pub fn erase_bus(&mut self) {
        self.bus.clear();
    }

    /// From now on, requests that match are delivered in this way.
    pub fn intercept(&mut self, matches: impl Fn(&Call) -> bool + 'static, delivery: Delivery) {
        self.interceptions.push(Interception { matches: Box::new(matches), delivery });
    }

    /// From now on, all requests are answered again.
    pub fn stop_intercepting(&mut self) {
        self.interceptions.clear();
    }

    /// Makes one move, if any is possible.
    pub fn step(&mut self) {
        if let Some(next) = self.first_move() {
            self.make(next);
        }
    }

    /// Makes every move that needs no timer to fire.
    pub fn run_until_idle(&mut self) {
        self.run(self.elapsed(), |_| false);
    }

    /// Runs until no timer is left, and then returns true, or until the next timer lies beyond `patience`.
    pub fn run_to_rest(&mut self, patience: Duration) -> bool {
        self.run(self.elapsed() + patience, |_| false);
        self.next_timer().is_none()
    }

    /// Lets time pass until the next timer is due. False if there is none.
    pub fn wait_for_timer(&mut self) -> bool {
        let Some(timer) = self.next_timer() else { return false };
        self.pass(timer.saturating_sub(self.elapsed()));
        true
    }

    /// Runs until a request that matches is about to reach its server. False if none comes within `patience`.
    pub fn run_until_request(&mut self, patience: Duration, matches: impl Fn(&Call) -> bool) -> bool {
        let is_waiting = |simulation: &Self| {
            let waits_at = |site| simulation.clusters.model(site).waiting().iter().any(|one| matches(&one.call));
            waits_at(Site::Home) || waits_at(Site::Remote)
        };
        self.run(self.elapsed() + patience, is_waiting);
        is_waiting(self)
    }

    /// Makes the first possible move again and again, and fires the timers up to `deadline` when there is none.
    fn run(&mut self, deadline: Duration, should_stop: impl Fn(&Self) -> bool) {
        for _ in 0..MAX_MOVES {
            if should_stop(self) {
                return;
            }
            if let Some(next) = self.first_move() {
                self.make(next);
            } else if self.workers.iter().any(|worker| Some(worker.stage) != self.frozen) {
                self.pass(NAP);
            } else if let Some(timer) = self.next_timer().filter(|timer| *timer <= deadline) {
                self.pass(timer.saturating_sub(self.elapsed()));
            } else {
                return;
            }
        }
        panic!("Rondo keeps moving, and does not come to rest");
    }

    /// Lets dice choose some moves and faults. It may end with workers in the middle of their work.
    pub fn run_turbulently(&mut self, turbulence: Turbulence) {
        self.dice = Some(Dice::new(turbulence));
        for _ in 0..turbulence.moves {
            self.make_random_move();
        }
        self.dice = None;
    }

    /// Has the watchers see all changes of Rondo's own records so far, while nothing else moves.
    pub fn catch_up_on_records(&mut self) {
        let now = self.now();
        for Process { term, .. } in &mut self.processes {
            while let Some(feed) = term.feeds_behind(&self.clusters).into_iter().find(|feed| Term::is_of_records(*feed))
            {
                term.deliver_from_feed(feed, &self.clusters, now);
            }
        }
    }

    /// Whether a message is on the bus, also one that waits to come again after a failure.
    pub fn has_messages(&self) -> bool {
        !self.bus.is_empty()
    }

    /// How many processes there are.
    pub fn process_count(&self) -> usize {
        self.processes.len()
    }

    /// How long the simulation has run. Each request takes a millisecond.
    pub fn elapsed(&self) -> Duration {
        self.scheduler.elapsed
    }

    /// Lets time pass without a move.
    pub fn pass(&mut self, time: Duration) {
        self.scheduler.pass(time);
        let now = self.now().time;
        for site in [Site::Home, Site::Remote] {
            self.clusters.model_mut(site).server.now = now;
        }
        self.collect_from_workers();
    }

    /// Lets each worker go on to its next request.
    pub(crate) fn pass_a_moment(&mut self) {
        self.pass(Duration::from_millis(1));
    }

    pub(crate) fn now(&self) -> Now {
        Now { moment: self.elapsed(), time: EPOCH + self.elapsed() }
    }

    pub(crate) fn next_timer(&self) -> Option<Duration> {
        let of_watchers = self.processes.iter().filter_map(|process| process.term.next_timer());
        let messages = self.bus.iter().filter(|envelope| Some(envelope.message.stage()) != self.frozen);
        of_watchers.chain(messages.map(|envelope| envelope.due)).min()
    }

    pub(crate) fn queued(&self, process: usize) -> Queued {
        let in_hand = self.workers.iter().filter_map(|worker| worker.envelope.as_ref());
        bus::queued(self.bus.iter().chain(in_hand).filter(|envelope| envelope.process == process))
    }

    /// The last entries of the journal, for the report of a failure.
    pub fn end_of_journal(&self) -> String {
        self.journal_before(self.clusters.journal().len())
    }

    /// The entries of the journal that lead up to this index.
    pub fn journal_before(&self, index: usize) -> String {
        let wanted = std::env::var("RONDO_JOURNAL").ok().and_then(|lines| lines.parse().ok());
        let line = |record: &Record| if wanted.is_some() { format!("{record:#}") } else { record.to_string() };
        let journal = &self.clusters.journal()[..index];
        let end = &journal[journal.len().saturating_sub(wanted.unwrap_or(PRINTED_RECORDS))..];
        end.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}
