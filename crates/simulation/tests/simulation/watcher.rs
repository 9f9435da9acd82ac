//! Feeds a watcher's state machine, each stream as late as the dice say, and carries out its effects.

use std::collections::VecDeque;
use std::time::Duration;

use rondo_api::{Composition, ResourceSlice, keys};
use rondo_cluster::Update;
use rondo_manifest::marks;
use rondo_manifest::policy::{Intervals, PruneLimit};
use rondo_objects::identity::{self, Key};
use rondo_objects::target::Target;
use rondo_schedule::batches::Pace;
use rondo_schedule::watcher::tracking::{Digest, Sighting};
use rondo_schedule::watcher::{
    Duty, Effect, Event, Item, News, Scope, Settings, WatchId, Watcher, Work, Write, WriteError, Written, needs,
};
use serde_json::Value;

use crate::home;
use crate::pipeline::Message;
use crate::target::{self, MANAGER};
use crate::world::World;

pub const INTERVALS: Intervals = Intervals { default: Duration::from_secs(300), minimum: Duration::from_secs(1) };

/// A watcher, and what is on its way to it or from it.
pub struct Process {
    pub machine: Watcher,
    pub part: String,
    pub duty: Duty,
    /// Compositions, slices, and the answers and receipts.
    pub streams: [VecDeque<Event>; 3],
    /// A watch without a stream has yet to list.
    pub watches: Vec<(WatchId, Option<VecDeque<News>>)>,
    pub writes: VecDeque<(Item, Write)>,
    /// Whether it has had an event since it last worked.
    pub stirred: bool,
}

pub fn settings(duty: Duty, part: &str) -> Settings {
    Settings {
        duty,
        part: part.into(),
        shard: Default::default(),
        prefix: "rondo".into(),
        has_remote: true,
        confine_bindings: false,
        pace: Pace { cooldown: Duration::from_secs(1), max_batch: 10 },
        prune_limit: PruneLimit::None,
        intervals: INTERVALS,
        poll_interval: Duration::from_secs(5),
        namespace_cleanup: None,
    }
}

/// What a watch shows of an object, if it shows it.
pub fn sight(id: &WatchId, live: &Value) -> Option<(Key, Sighting)> {
    let key = Key::of_live(live);
    let shown = match id.scope() {
        Scope::All | Scope::Selected(..) => true,
        Scope::Marked(_) => !marks::set_label(live).is_empty(),
        Scope::Named(name) => *name == key,
    };
    shown.then(|| (key.clone(), Sighting::of(live, &identity::object(&target::kind(), &key), MANAGER)))
}

impl Process {
    pub fn composition_changed(&mut self, update: Update<Box<Composition>>, version: u64) {
        self.streams[0].push_back(Event::Compositions(update, version));
    }

    pub fn slice_changed(&mut self, update: fn(Digest) -> Update<Digest>, slice: &ResourceSlice, version: u64) {
        self.streams[1].push_back(Event::Slices(update(Digest::of(slice, &self.part)), version));
    }

    pub fn input_changed(&mut self, new: &Value, version: u64) {
        self.changed(&Target::Home, None, Some(new), version);
    }

    pub fn object_changed(&mut self, old: Option<&Value>, new: Option<&Value>, version: u64) {
        self.changed(&Target::Remote, old, new, version);
    }

    fn changed(&mut self, cluster: &Target, old: Option<&Value>, new: Option<&Value>, version: u64) {
        for (id, stream) in self.watches.iter_mut().filter(|(id, _)| id.target() == cluster) {
            let applied = new.and_then(|new| sight(id, new)).map(Update::Applied);
            let update = applied.or_else(|| sight(id, old?).map(Update::Removed));
            stream.iter_mut().zip(update).for_each(|(stream, update)| stream.push_back(News::Changed(update, version)));
        }
    }
}

impl World {
    pub fn start_watcher(&mut self, duty: Duty, part: &str) -> Process {
        let settings = settings(duty, part);
        let (mut machine, now, version) =
            (Watcher::new(settings, self.new_id(), self.queued(part)), self.now(), self.home.version);
        let compositions = self.home.composition.iter().cloned().map(Box::new).collect();
        let slices = self.home.slices.values().map(|slice| Digest::of(slice, part)).collect();
        machine.take(Event::Synthesizers(Update::Listed(vec![home::synthesizer().into()])), now);
        machine.take(Event::Revisions(Err("there are none".into())), now);
        machine.take(Event::Symphonies(Update::Listed(Vec::new())), now);
        let lists = [
            Event::Compositions(Update::Listed(compositions), version),
            Event::Slices(Update::Listed(slices), version),
        ];
        let [compositions, slices] = lists.map(|list| [list].into());
        let streams = [compositions, slices, VecDeque::new()];
        Process {
            machine,
            part: part.into(),
            duty,
            streams,
            watches: Vec::new(),
            writes: VecDeque::new(),
            stirred: false,
        }
    }

    pub fn tell(&mut self, process: usize, event: Event) {
        let now = self.now();
        self.processes[process].machine.take(event, now);
        self.processes[process].stirred = true;
    }

    /// Delivers the next news of a watch, or begins its list.
    pub fn watch(&mut self, process: usize, watch: usize) {
        let (id, stream) = &mut self.processes[process].watches[watch];
        let news = stream.as_mut().and_then(VecDeque::pop_front).unwrap_or_else(|| {
            let (objects, version) = match id.target() {
                Target::Home => (vec![self.home.input_metadata()], self.home.version),
                _ => (self.target.objects.values().cloned().collect(), self.target.version),
            };
            let listed = Update::Listed(objects.iter().filter_map(|live| sight(id, live)).collect());
            *stream = Some([News::Served(target::kind(), true), News::Changed(listed, version)].into());
            News::Listing
        });
        let event = Event::Objects(id.clone(), news);
        self.tell(process, event);
    }

    /// Breaks the watches of the target, as its restart does.
    pub fn break_watches(&mut self) {
        for process in 0..self.processes.len() {
            let broken = self.processes[process].watches.iter_mut().filter(|(id, _)| *id.target() == Target::Remote);
            let ids = Vec::from_iter(broken.map(|(id, stream)| (id.clone(), stream.take())));
            ids.into_iter().for_each(|(id, _)| self.tell(process, Event::Objects(id, News::Failed("refused".into()))));
        }
    }

    pub fn work(&mut self, index: usize) {
        let (now, process) = (self.now(), &mut self.processes[index]);
        process.stirred = false;
        while process.machine.step(now) {}
        for effect in process.machine.effects() {
            let part = self.processes[index].part.clone();
            let answer = match effect {
                Effect::Publish(work) => {
                    self.publish(match work.clone() {
                        Work::Synthesize(work) => Message::Synthesize(work.job),
                        Work::Apply(work, _) => Message::Apply(part, work),
                    });
                    Some(Event::Published(work))
                }
                Effect::ListQueued => Some(Event::Queued(Some(self.queued(&part)))),
                Effect::Tidy { .. } => Some(Event::Tidied(true)),
                other => {
                    let process = &mut self.processes[index];
                    match other {
                        Effect::Write(item, write) => process.writes.push_back((item, write)),
                        Effect::StartWatch(id) => process.watches.push((id, None)),
                        Effect::StopWatch(id) => process.watches.retain(|(other, _)| *other != id),
                        _ => {}
                    }
                    None
                }
            };
            self.processes[index].streams[2].extend(answer);
        }
    }

    pub fn write(&mut self, process: usize) {
        let (item, write) = self.processes[process].writes.pop_front().unwrap();
        let written = self.make(write).ok_or(WriteError { conflict: true, lasting: false, message: "conflict".into() });
        self.processes[process].streams[2].push_back(Event::Written(item, written));
    }

    fn make(&mut self, write: Write) -> Option<Written> {
        match write {
            Write::AddFinalizer(mut metadata) => {
                metadata.finalizers = Some(vec![keys::FINALIZER.into()]);
                self.write_composition(Composition { metadata: *metadata, ..self.home.composition.clone()? })
                    .map(Written::from)
            }
            Write::Status(_, next, _) => self.write_composition(*next).map(Written::from),
            Write::RemoveFinalizer(composition, _) => {
                let mut next = Composition::clone(&composition);
                next.metadata.finalizers = None;
                self.write_composition(next).map(|_| Written::default())
            }
            Write::DeleteSlice(slice) => {
                if !self.home.composition.as_ref().is_some_and(|owner| needs(owner, &slice)) {
                    self.delete_slice(&slice.key.name);
                }
                Some(Written::default())
            }
            _ => unreachable!("there are no rollouts, Symphonies, APIs or vanished namespaces"),
        }
    }
}
