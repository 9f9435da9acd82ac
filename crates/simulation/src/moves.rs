//! The smallest steps of a simulation, and the faults that can befall them.

use std::rc::Rc;
use std::time::Duration;

use rondo_api::messages::Receipt;
use rondo_model::{Delivery, Refusal, Server};
use rondo_objects::identity::Key;
use rondo_pacing::backoff;
use rondo_schedule::watcher::{Effect, Event, Work};

use crate::bus::{Envelope, Message};
use crate::process::sealing_keys;
use crate::stages::{self, Sent};
use crate::watcher::writes;
use crate::workers::{Worker, WorkerEnd};
use crate::{Actor, Fault, Record, Request, Simulation, Site, Stage};

const SITES: [Site; 2] = [Site::Home, Site::Remote];
const REQUEST_FAULTS: [Fault; 4] =
    [Fault::RequestRefused, Fault::AnswerLost, Fault::CrashBeforeRequest, Fault::CrashAfterRequest];
const MESSAGE_FAULTS: [Fault; 2] = [Fault::MessageLost, Fault::MessageDoubled];

/// Something that can happen next.
#[derive(Clone, Copy, Hash)]
pub enum Move {
    /// A server takes the waiting request with this index.
    Serve(Site, usize),
    /// A watcher gets the next event of one of its watches.
    Notify { process: usize, feed: usize },
    /// A watcher gets its next receipt, or the answer to one of its effects.
    Answer { process: usize },
    /// A watcher looks at what is due.
    Work { process: usize },
    /// A worker takes the message with this index from the bus.
    Take(usize),
    /// One of Kubernetes' controllers makes a write.
    Control(Site),
}

/// Moves that are all fast or all slow during one turbulence.
#[derive(Hash)]
enum Lane {
    Worker(Actor),
    Queue(Stage),
    Other(Move),
}

impl Simulation {
    /// The move that an undisturbed run makes. Requests go first, so each worker runs to its end without a break.
    pub(crate) fn first_move(&mut self) -> Option<Move> {
        self.servable_requests().first().copied().or_else(|| self.possible_moves().first().copied())
    }

    fn servable_requests(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for site in SITES {
            let waiting = self.clusters.model(site).waiting().len();
            for index in 0..waiting {
                if Some(self.workers[self.sender(site, index)].stage) != self.frozen {
                    moves.push(Move::Serve(site, index));
                }
            }
        }
        moves
    }

    fn possible_moves(&mut self) -> Vec<Move> {
        let now = self.now();
        let mut moves = self.servable_requests();

        for process in 0..self.processes.len() {
            let term = &mut self.processes[process].term;
            moves.extend(term.feeds_behind(&self.clusters).into_iter().map(|feed| Move::Notify { process, feed }));
            if !term.answers.is_empty() {
                moves.push(Move::Answer { process });
            }
            if term.has_work(now) {
                moves.push(Move::Work { process });
            }
        }

        for (index, envelope) in self.bus.iter().enumerate() {
            let is_frozen = Some(envelope.message.stage()) == self.frozen;
            if envelope.due <= now.moment && !is_frozen && !self.is_locked(envelope) {
                moves.push(Move::Take(index));
            }
        }
        for site in SITES {
            if self.clusters.model_mut(site).server.has_controller_work() {
                moves.push(Move::Control(site));
            }
        }
        moves
    }

    /// The applier's lock lets one worker of a process reconcile a Composition at a time.
    fn is_locked(&self, wanted: &Envelope) -> bool {
        let lock = |envelope: &Envelope| match &envelope.message {
            Message::Apply(work) => Some((envelope.process, Key::from(&work.job))),
            _ => None,
        };
        let mut in_hand = self.workers.iter().filter_map(|worker| worker.envelope.as_ref());
        lock(wanted).is_some() && in_hand.any(|other| lock(other) == lock(wanted))
    }

    pub(crate) fn make_random_move(&mut self) {
        let moves = self.possible_moves();
        let lanes: Vec<Lane> = moves.iter().map(|next| self.lane(*next)).collect();
        let is_at_rest = moves.is_empty() && self.workers.is_empty() && self.next_timer().is_none();
        let dice = self.dice.as_mut().expect("there is a turbulence");

        if is_at_rest {
            return;
        }
        if moves.is_empty() || dice.roll(50) == 0 {
            let pause = Duration::from_millis(dice.roll(2500));
            self.pass(pause);
        } else {
            let chosen = moves[dice.choose(&lanes)];
            self.make(chosen);
        }
    }

    fn lane(&self, next: Move) -> Lane {
        match next {
            Move::Serve(site, index) => Lane::Worker(self.workers[self.sender(site, index)].actor.clone()),
            Move::Take(index) => Lane::Queue(self.bus[index].message.stage()),
            other => Lane::Other(other),
        }
    }

    pub(crate) fn make(&mut self, next: Move) {
        let now = self.now();
        match next {
            Move::Serve(site, index) => self.serve(site, index),
            Move::Notify { process, feed } => self.processes[process].term.deliver_from_feed(feed, &self.clusters, now),
            Move::Answer { process } => self.processes[process].term.deliver_answer(now),
            Move::Work { process } => {
                for effect in self.processes[process].term.work(now) {
                    self.carry_out(process, effect);
                }
            }
            Move::Take(index) => self.take_message(index),
            Move::Control(site) => self.clusters.change(Actor::Kubernetes, site, Server::run_controller),
        }
    }

    /// The index of the worker that has sent a waiting request.
    fn sender(&self, site: Site, request: usize) -> usize {
        let task = self.clusters.model(site).waiting()[request].task;
        self.workers.iter().position(|worker| worker.has_sent(task)).expect("only workers send requests")
    }

    fn serve(&mut self, site: Site, index: usize) {
        let worker = self.sender(site, index);
        let fault = self.roll_fault(&REQUEST_FAULTS);
        if fault == Some(Fault::CrashBeforeRequest) {
            return self.crash(worker);
        }

        let request = self.clusters.model(site).waiting().remove(index);
        let interception = self.interceptions.iter().find(|interception| (interception.matches)(&request.call));
        let usual = interception.map_or(Delivery::Answered, |interception| interception.delivery.clone());
        let delivery = match fault {
            Some(Fault::RequestRefused) => Delivery::Refused(Refusal::internal()),
            Some(Fault::AnswerLost) => Delivery::AnswerLost,
            _ if request.call.allows_cache() && self.roll_fault(&[Fault::CacheBehind]).is_some() => {
                Delivery::CacheBehind
            }
            _ => usual,
        };
        let exchange = self.clusters.model_mut(site).serve(request, &delivery);

        let actor = self.workers[worker].actor.clone();
        let journal = &mut self.clusters.journal;
        journal.push(Record::Request(Request { actor: actor.clone(), site, call: exchange.call, code: exchange.code }));
        if let Some(change) = exchange.change {
            journal.push(Record::Changed(actor, site, change));
        }

        if fault == Some(Fault::CrashAfterRequest) { self.crash(worker) } else { self.pass_a_moment() }
    }

    /// A worker's message comes again. A watcher's write has no message, so the whole watcher starts over.
    fn crash(&mut self, worker: usize) {
        let worker = self.workers.remove(worker);
        let process = worker.process;
        let envelope = worker.envelope.clone();
        drop(worker);

        match envelope {
            Some(envelope) => {
                self.bus.push(envelope);
                self.pass_a_moment();
            }
            None => self.restart_watcher(process),
        }
    }

    fn roll_fault(&mut self, faults: &[Fault]) -> Option<Fault> {
        let fault = self.dice.as_mut()?.fault(faults)?;
        self.clusters.journal.push(Record::Fault(fault));
        Some(fault)
    }

    fn carry_out(&mut self, process: usize, effect: Effect) {
        let answer = match effect {
            Effect::Write(item, write) => {
                let home = self.processes[process].context.home.clone();
                let task =
                    async move { WorkerEnd::Wrote(Event::Written(item, writes::make(&home, write).await).into()) };
                self.start_worker(process, None, task);
                return self.pass_a_moment();
            }
            Effect::Publish(work, unwritten) => {
                let sent = match unwritten {
                    Some(status) => work.clone().carrying(&status, &sealing_keys()),
                    None => work.clone(),
                };
                let message = match sent {
                    Work::Synthesize(work) => Message::Synthesize(work),
                    Work::Apply(work, _) => Message::Apply(work),
                };
                self.publish(process, message);
                Event::Published(work)
            }
            Effect::ListQueued => Event::Queued(Some(self.queued(process))),
            Effect::Tidy { .. } => Event::Tidied(true),
            _ => return,
        };
        self.processes[process].term.answers.push_back(answer);
    }

    fn take_message(&mut self, index: usize) {
        let envelope = self.bus.remove(index);
        let message = envelope.message.clone();
        let output = if let Message::Slice { objects, .. } = &message { Some(Rc::clone(objects)) } else { None };

        let context = self.processes[envelope.process].context.clone();
        let task = async move { WorkerEnd::Handled(stages::handle(&context, message).await) };
        let actor = self.start_worker(envelope.process, Some(envelope), Box::pin(task));
        if let Some(objects) = output {
            self.clusters.journal.push(Record::Output(actor, objects));
        }
        self.pass_a_moment();
    }

    fn start_worker(
        &mut self,
        process: usize,
        envelope: Option<Envelope>,
        task: impl Future<Output = WorkerEnd> + 'static,
    ) -> Actor {
        let (stage, composition) = match &envelope {
            Some(Envelope { message, .. }) => (message.stage(), Key::from(message.job())),
            None => (Stage::Watcher, Key::default()),
        };
        self.started += 1;
        let actor = Actor::Worker { number: self.started, stage, composition };
        self.workers.push(Worker { actor: actor.clone(), stage, process, envelope, task: self.scheduler.spawn(task) });
        actor
    }

    /// Passes on what the workers have reported, and what those that are done have sent.
    pub(crate) fn collect_from_workers(&mut self) {
        for process in &self.processes {
            self.clusters.journal.append(&mut process.context.events.borrow_mut());
        }

        let finished: Vec<Worker> = self.workers.extract_if(.., |worker| worker.task.is_finished()).collect();
        for mut worker in finished {
            match worker.end() {
                WorkerEnd::Wrote(answer) => self.processes[worker.process].term.answers.push_back(*answer),
                WorkerEnd::Handled(Ok(Sent::Nothing)) => {}
                WorkerEnd::Handled(Ok(Sent::Message(message))) => self.publish(worker.process, *message),
                WorkerEnd::Handled(Ok(Sent::Receipt(receipt))) => self.send_receipt(worker.process, &receipt),
                WorkerEnd::Handled(Err(_)) => self.retry(worker.envelope.take().expect("it had a message")),
            }
        }
    }

    fn retry(&mut self, mut envelope: Envelope) {
        envelope.failures += 1;
        envelope.due = self.elapsed() + backoff::PASSING.delay(envelope.failures, "");
        self.bus.push(envelope);
    }

    fn publish(&mut self, process: usize, message: Message) {
        let delay = if message.stage() == Stage::Slicer { self.run_time } else { Duration::ZERO };
        let envelope = Envelope { message, process, due: self.elapsed() + delay, failures: 0 };
        for _ in 0..self.copies_that_arrive() {
            self.bus.push(envelope.clone());
        }
    }

    fn send_receipt(&mut self, process: usize, receipt: &Receipt) {
        for _ in 0..self.copies_that_arrive() {
            self.processes[process].term.answers.push_back(Event::Receipt(receipt.clone()));
        }
    }

    fn copies_that_arrive(&mut self) -> usize {
        match self.roll_fault(&MESSAGE_FAULTS) {
            Some(Fault::MessageLost) => 0,
            Some(_) => 2,
            None => 1,
        }
    }
}
