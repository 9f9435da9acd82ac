//! What people do, and which stage moves next.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::Decision;
use rondo_objects::meta;
use rondo_objects::meta::stamp;
use rondo_reconcile::pass::Part;
use rondo_schedule::watcher::{Duty, Moment, Now};

use crate::checks::Facts;
use crate::home::Home;
use crate::pipeline::Message;
use crate::target::{Name, Spec, Target};
use crate::watcher::Process;

/// No history needs nearly so many moves, timers or edits to get anywhere.
const ENOUGH: usize = 500;

/// After this long, nothing happens but the retries of a Composition that is stalled.
const LONG_ENOUGH: Duration = Duration::from_secs(900);

#[derive(Clone, Debug)]
pub enum Action {
    EditInput(Vec<Spec>),
    EditSpec,
    /// The input changes faster than a run lasts.
    KeepEditingInput,
    DeleteComposition,
    /// Somebody decides about all the deletions that the status lists.
    Decide(Decision),
    BecomeReady(Name),
    Finalize(Name),
    Tamper(Name),
    Delete(Name),
    PutOwnInPlace(Name),
    /// The target's etcd goes back to one of its snapshots, versions and all.
    RestoreTarget(u8),
    RestartWatchers,
    EraseBus,
}

/// Something that can happen next. The first number is a watcher's.
#[derive(Clone, Copy)]
enum Move {
    Deliver(usize, usize),
    Watch(usize, usize),
    Work(usize),
    Write(usize),
    Handle(usize),
}

pub struct World {
    pub moment: Moment,
    pub home: Home,
    pub target: Target,
    pub parts: &'static [Part],
    pub processes: Vec<Process>,
    /// Each message with the time from which it can be handled.
    pub bus: Vec<(Moment, Message)>,
    pub in_hand: Vec<Message>,
    pub run_time: Duration,
    pub facts: Facts,
    snapshots: Vec<Target>,
    dice: VecDeque<u8>,
    ids: u32,
}

impl World {
    pub fn new(input: Vec<Spec>, parts: &'static [Part]) -> Self {
        let (moment, target, processes, bus, in_hand, run_time, facts, snapshots, dice, ids) = Default::default();
        let mut world = Self {
            home: Home::new(input),
            parts,
            moment,
            target,
            processes,
            bus,
            in_hand,
            run_time,
            facts,
            snapshots,
            dice,
            ids,
        };
        world.restart_watchers();
        world
    }

    pub fn now(&self) -> Now {
        Now { moment: self.moment, time: Timestamp::constant(1_900_000_000, 0) + self.moment }
    }

    pub fn new_id(&mut self) -> String {
        self.ids += 1;
        format!("id-{}", self.ids)
    }

    pub fn act(&mut self, action: Action, dice: Vec<u8>) {
        self.snapshots.push(self.target.clone());
        let (now, staying) =
            (self.now().time, self.home.composition.as_ref().is_some_and(|one| !meta::deleting(&one.metadata)));
        match action {
            Action::EditInput(input) => self.edit_input(input),
            Action::EditSpec => {
                _ = self.update(|next| next.metadata.generation.as_mut().map(|generation| *generation += 1).is_some())
            }
            Action::KeepEditingInput if staying => self.keep_editing(),
            Action::DeleteComposition => {
                _ = self.update(|next| next.metadata.deletion_timestamp.replace(stamp(now)).is_none())
            }
            Action::Decide(decision) => _ = self.decide(decision),
            Action::BecomeReady(name) => self.make_ready(name),
            Action::Finalize(name) => self.finalize(name),
            Action::Tamper(name) => self.tamper(name),
            Action::Delete(name) => _ = self.delete(name),
            Action::PutOwnInPlace(name) => self.put_own_in_place(name),
            // Objects that come back after their Composition has gone are nobody's to delete.
            Action::RestoreTarget(snapshot) if staying => self.restore(usize::from(snapshot) % self.snapshots.len()),
            Action::RestartWatchers => self.restart_watchers(),
            Action::EraseBus => self.bus.clear(),
            Action::KeepEditingInput | Action::RestoreTarget(_) => {}
        }
        if dice.is_empty() {
            return self.run_until_idle();
        }
        self.dice = dice.into();
        while !self.dice.is_empty() {
            self.random_move();
        }
    }

    /// Every controller does its work, and no more faults come, until no timer is left.
    pub fn calm_down(&mut self) {
        // Readiness comes last, since the passes that it causes would make up for any that were missed.
        self.come_to_rest(Self::finalize);
        self.check_tombstones();
        for _ in 0..ENOUGH {
            self.come_to_rest(|world, name| {
                world.finalize(name);
                world.make_ready(name);
            });
            self.check_held_deletions();
            if !self.decide(Decision::Delete) {
                return;
            }
        }
        panic!("it keeps asking for approval");
    }

    /// Does what `rondo approve` would. False if nothing is held.
    fn decide(&mut self, decision: Decision) -> bool {
        let Some(composition) = self.home.composition.clone() else { return false };
        let held = &composition.status.held_deletions;
        if held.is_empty() {
            return false;
        }
        self.note_decision(&composition, decision);
        let ids = Vec::from_iter(held.iter().map(|one| one.id.as_str())).join(",");
        self.update(|next| {
            next.metadata.annotations.get_or_insert_default().insert(decision.annotation().into(), ids);
            true
        });
        true
    }

    fn holds_deletions(&self) -> bool {
        self.home.composition.as_ref().is_some_and(|one| !one.status.held_deletions.is_empty())
    }

    fn come_to_rest(&mut self, controller: impl Fn(&mut Self, Name)) {
        let began = self.moment;
        for _ in 0..ENOUGH {
            self.run_until_idle();
            let version = self.target.version;
            (0..crate::NAMES).for_each(|name| controller(self, name));
            let timers = self.processes.iter().filter_map(|process| process.machine.next_moment());
            match timers.chain(self.bus.iter().map(|(time, _)| *time)).min() {
                _ if version != self.target.version => {}
                // A held deletion is tried again for ever.
                Some(next) if next > began + LONG_ENOUGH && self.holds_deletions() => return,
                Some(next) => self.moment = next,
                None => return,
            }
        }
        panic!("it does not come to rest");
    }

    /// Lets others move while a worker is between two requests. `None` if the worker crashes there.
    pub fn meanwhile(&mut self) -> Option<()> {
        let die = self.dice.pop_front().unwrap_or(0);
        (0..[0, 0, 1, 8][usize::from(die % 4)]).for_each(|_| self.random_move());
        (die < 240).then_some(())
    }

    /// How many copies of a message arrive.
    pub fn copies(&mut self) -> usize {
        match self.dice.pop_front() {
            Some(230..) => 0,
            Some(200..) => 2,
            _ => 1,
        }
    }

    fn restart_watchers(&mut self) {
        let own = self.parts.first().map_or((Duty::All, ""), |part| (Duty::Syntheses, part.id()));
        let duties = [own].into_iter().chain(self.parts.iter().map(|part| (Duty::Passes, part.id())));
        self.processes = duties.map(|(duty, part)| self.start_watcher(duty, part)).collect();
    }

    /// A restore takes long enough for the watchers to see what was recorded before it.
    fn restore(&mut self, snapshot: usize) {
        while let Some(next) = self.moves().into_iter().find(|next| matches!(next, Move::Deliver(..))) {
            self.make_move(next);
        }
        self.target = self.snapshots[snapshot].clone();
        self.break_watches();
    }

    fn keep_editing(&mut self) {
        let (before, mut edits) = (self.facts.outputs.len(), 0);
        self.run_time = Duration::from_secs(3);
        while self.facts.outputs.len() < before + 2 {
            assert!(edits < ENOUGH, "a busy input starves the Composition");
            self.edit_input(self.home.input.0.clone());
            self.run_until_idle();
            (self.moment, edits) = (self.moment + self.run_time * 2 / 3, edits + 1);
        }
        self.run_time = Duration::ZERO;
    }

    fn run_until_idle(&mut self) {
        for _ in 0..ENOUGH {
            let Some(next) = self.moves().first().copied() else { return };
            self.make_move(next);
        }
        panic!("it keeps moving");
    }

    fn random_move(&mut self) {
        let (Some(die), moves) = (self.dice.pop_front(), self.moves()) else { return };
        match moves.get(usize::from(die) % moves.len().max(1)) {
            Some(next) if die < 240 => self.make_move(*next),
            _ => self.moment += Duration::from_millis(10 * u64::from(die)),
        }
    }

    fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (at, process) in self.processes.iter().enumerate() {
            let streams = process.streams.iter().enumerate().filter(|(_, stream)| !stream.is_empty());
            moves.extend(streams.map(|(stream, _)| Move::Deliver(at, stream)));
            let watches = process
                .watches
                .iter()
                .enumerate()
                .filter(|(_, (_, news))| news.as_ref().is_none_or(|news| !news.is_empty()));
            moves.extend(watches.map(|(watch, _)| Move::Watch(at, watch)));
            let due = process.machine.next_moment().is_some_and(|time| time <= self.moment);
            moves.extend((process.stirred || due).then_some(Move::Work(at)));
            moves.extend((!process.writes.is_empty()).then_some(Move::Write(at)));
        }
        // Each stage has one worker, as the lock sees to for passes.
        let is_free = |message| self.in_hand.iter().all(|other| discriminant(other) != discriminant(message));
        let messages =
            self.bus.iter().enumerate().filter(|(_, (time, message))| *time <= self.moment && is_free(message));
        moves.extend(messages.map(|(index, _)| Move::Handle(index)));
        moves
    }

    fn make_move(&mut self, next: Move) {
        match next {
            Move::Deliver(process, stream) => {
                let event = self.processes[process].streams[stream].pop_front().unwrap();
                self.tell(process, event);
            }
            Move::Watch(process, watch) => self.watch(process, watch),
            Move::Work(process) => self.work(process),
            Move::Write(process) => self.write(process),
            Move::Handle(index) => self.handle(index),
        }
    }
}
