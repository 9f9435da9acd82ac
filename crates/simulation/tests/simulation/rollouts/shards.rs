//! The watcher of each shard, which sees each kind as late as the dice say.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use rondo_api::keys;
use rondo_cluster::Update;
use rondo_objects::identity::{self, Key};
use rondo_objects::{meta, selector};
use rondo_schedule::rollout::Upkeep;
use rondo_schedule::watcher::tracking::Sighting;
use rondo_schedule::watcher::{
    Duty, Effect, Event, Item, News, Now, Queued, Settings, WatchId, Watcher, Work, Write, WriteError, Written,
};

use super::cluster::Cluster;

/// No history needs nearly so many moves to come to rest.
const ENOUGH: usize = 20_000;

pub struct Shard {
    machine: Watcher,
    /// Compositions, the Synthesizer, revisions, answers and receipts, inputs, and slices.
    pub streams: [VecDeque<Event>; 6],
    inputs: Option<WatchId>,
    writes: VecDeque<(Item, Write)>,
    stirred: bool,
}

#[derive(Clone, Copy)]
enum Move {
    Deliver(usize, usize),
    Work(usize),
    Write(usize),
    Handle(usize),
}

impl Cluster {
    pub fn now(&self) -> Now {
        Now { moment: self.moment, time: Timestamp::constant(1_900_000_000, 0) + self.moment }
    }

    pub fn start_watcher(&mut self, index: usize) -> Shard {
        let shard = selector::Shard { namespace: None, labels: format!("shard={index}").parse().unwrap() };
        let settings = Settings { shard, prefix: index.to_string(), ..crate::watcher::settings(Duty::All, "") };
        let mut machine = Watcher::new(settings, self.next_version().unwrap(), self.queued(index));
        machine.take(Event::Symphonies(Update::Listed(Vec::new())), self.now());
        let streams = [
            [Event::Compositions(
                Update::Listed(self.compositions.values().cloned().map(Box::new).collect()),
                self.version,
            )]
            .into(),
            [Event::Synthesizers(Update::Listed(vec![self.synthesizer.clone().into()]))].into(),
            [Event::Revisions(Ok(Update::Listed(self.revisions.values().cloned().map(Box::new).collect())))].into(),
            VecDeque::new(),
            VecDeque::new(),
            [Event::Slices(Update::Listed(Vec::new()), 0)].into(),
        ];
        Shard { machine, streams, inputs: None, writes: VecDeque::new(), stirred: false }
    }

    fn queued(&self, shard: usize) -> Queued {
        let mut queued = Queued::default();
        for (_, work) in self.bus.iter().filter(|(of, _)| *of == shard) {
            if matches!(work, Work::Synthesize(_)) { &mut queued.syntheses } else { &mut queued.passes }
                .insert(work.job().into());
        }
        queued
    }

    fn sighting(&self, index: usize) -> (Key, Sighting) {
        let (live, kind) = (self.input(index), identity::kind("v1", "ConfigMap"));
        (Key::of_live(&live), Sighting::of(&live, &identity::object(&kind, &Key::of_live(&live)), ""))
    }

    pub fn edit_input(&mut self, deferred: bool) {
        self.next_version();
        self.inputs[usize::from(deferred)] = self.version;
        let seen = self.sighting(deferred.into());
        for Shard { streams, inputs, .. } in &mut self.shards {
            streams[4].extend(
                inputs.clone().map(|id| Event::Objects(id, News::Changed(Update::Applied(seen.clone()), self.version))),
            );
        }
    }

    pub fn come_to_rest(&mut self) {
        for _ in 0..ENOUGH {
            match (self.moves().first(), self.shards.iter().filter_map(|shard| shard.machine.next_moment()).min()) {
                (Some(next), _) => self.make_move(*next),
                (None, Some(moment)) => self.moment = moment,
                (None, None) => return,
            }
        }
        panic!("it does not come to rest: {:?}", self.synthesizer.status);
    }

    pub fn random_move(&mut self, die: u8) {
        let moves = self.moves();
        match moves.get(usize::from(die) % moves.len().max(1)) {
            Some(Move::Handle(index)) if die > 220 => _ = self.bus.remove(*index),
            Some(Move::Handle(index)) if die > 200 => self.bus.push(self.bus[*index].clone()),
            Some(next) if die < 245 => self.make_move(*next),
            _ => self.moment += Duration::from_millis(5 * u64::from(die)),
        }
    }

    fn moves(&self) -> Vec<Move> {
        let mut moves = Vec::new();
        for (at, shard) in self.shards.iter().enumerate() {
            moves.extend(
                (0..6).filter(|stream| !shard.streams[*stream].is_empty()).map(|stream| Move::Deliver(at, stream)),
            );
            let due = shard.machine.next_moment().is_some_and(|time| time <= self.moment);
            moves.extend((shard.stirred || due).then_some(Move::Work(at)));
            moves.extend((!shard.writes.is_empty()).then_some(Move::Write(at)));
        }
        moves.into_iter().chain((0..self.bus.len()).map(Move::Handle)).collect()
    }

    fn make_move(&mut self, next: Move) {
        let now = self.now();
        match next {
            Move::Deliver(at, stream) => {
                let shard = &mut self.shards[at];
                shard.machine.take(shard.streams[stream].pop_front().unwrap(), now);
                shard.stirred = true;
            }
            Move::Work(at) => {
                while self.shards[at].machine.step(now) {}
                self.shards[at].stirred = false;
                self.shards[at].machine.effects().into_iter().for_each(|effect| self.carry_out(at, effect));
            }
            Move::Write(at) => {
                let (item, write) = self.shards[at].writes.pop_front().unwrap();
                let written =
                    self.make(write).ok_or(WriteError { conflict: true, lasting: false, message: "conflict".into() });
                self.shards[at].streams[3].push_back(Event::Written(item, written));
            }
            Move::Handle(index) => {
                let (shard, work) = self.bus.remove(index);
                self.handle(shard, work);
            }
        }
    }

    fn carry_out(&mut self, at: usize, effect: Effect) {
        let (queued, inputs) = (self.queued(at), [0, 1].map(|index| self.sighting(index)));
        let shard = &mut self.shards[at];
        match effect {
            Effect::Publish(work) => {
                self.bus.push((at, work.clone()));
                shard.streams[3].push_back(Event::Published(work));
            }
            Effect::ListQueued => shard.streams[3].push_back(Event::Queued(Some(queued))),
            Effect::Tidy { .. } => shard.streams[3].push_back(Event::Tidied(true)),
            Effect::Write(item, write) => shard.writes.push_back((item, write)),
            Effect::StartWatch(id) => {
                shard.streams[4] =
                    [Event::Objects(id.clone(), News::Changed(Update::Listed(inputs.into()), self.version))].into();
                shard.inputs = Some(id);
            }
            _ => {}
        }
    }

    /// `None` after a conflict.
    fn make(&mut self, write: Write) -> Option<Written> {
        let revision = match write {
            Write::Status(read, next, _) => {
                let stored = &self.compositions[meta::uid(&read.metadata)];
                return (stored.metadata == read.metadata).then(|| self.store(*next).into());
            }
            Write::Rollout(metadata, patch, _) => {
                (*metadata == self.synthesizer.metadata).then(|| self.patch(&patch))?;
                return Some(Written { synthesizer: Some(self.synthesizer.clone().into()), ..Written::default() });
            }
            Write::Revision(Upkeep::Create(new)) => Some(*new).filter(|new| {
                !self.revisions.contains_key(&new.spec.revision)
                    && Some(new.spec.generation) == self.synthesizer.metadata.generation
            })?,
            Write::Revision(Upkeep::Mark(metadata, mark)) => {
                let mut marked = self.revisions.values().find(|one| one.metadata == *metadata)?.clone();
                marked.metadata.annotations = Some([(keys::STABLE.into(), mark.to_string())].into());
                marked
            }
            _ => unreachable!("there are none"),
        };
        self.revisions.insert(revision.spec.revision, revision.clone());
        self.shards.iter_mut().for_each(|shard| {
            shard.streams[2].push_back(Event::Revisions(Ok(Update::Applied(revision.clone().into()))))
        });
        Some(Written { revision: Some(Update::Applied(revision.into())), ..Written::default() })
    }
}
