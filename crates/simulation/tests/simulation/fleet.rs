//! A watcher alone, whose syntheses commit at once.

use std::collections::HashSet;
use std::time::Duration;

use rondo_api::messages::{Job, REFRESHED, Receipt};
use rondo_api::{Composition, KindRef, LookedUp, Synthesis, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::Update;
use rondo_objects::identity::{self, Key};
use rondo_schedule::rollout::Upkeep;
use rondo_schedule::watcher::tracking::ObservedMetadata;
use rondo_schedule::watcher::{Duty, Effect, Event, News, Now, Queued, WatchId, Watcher, Work, Write, Written};
use rondo_simulation::objects::Manifest;
use rondo_simulation::{NAMESPACE, Options};
use serde_json::{Value, json};

const MEMBERS: usize = 200;

struct Fleet {
    machine: Watcher,
    synthesizer: Value,
    /// The version of the last write to the cluster.
    version: u64,
    /// The version of the one input that all members share.
    input_version: u64,
    /// The watch of the input, and then the watch of the lookups.
    watches: Vec<WatchId>,
    /// What each synthesis looks up.
    lookups: Vec<LookedUp>,
    refreshes: Vec<Job>,
}

fn looked_up_kind() -> KindRef {
    identity::kind("example.com/v1", "Widget")
}

fn member(index: usize) -> Box<Composition> {
    let metadata = json!({
        "name": format!("app{index}"),
        "namespace": NAMESPACE,
        "uid": "app",
        "generation": 1,
        "resourceVersion": "1",
        "finalizers": [keys::FINALIZER],
    });
    serde_json::from_value(json!({"metadata": metadata, "spec": {"synthesizer": {"name": "print"}}})).unwrap()
}

impl Fleet {
    /// A fleet whose input has yet to be listed.
    fn of(members: usize) -> Self {
        let input = json!({"key": "input", "resource": {"version": "v1", "kind": "ConfigMap", "name": "input"}});
        let metadata = json!({"name": "print", "uid": "print", "generation": 1, "resourceVersion": "1"});
        let synthesizer = json!({"metadata": metadata, "spec": {"refs": [input]}});

        let mut settings = Options { duty: Duty::Syntheses, ..Options::default() }.watcher();
        // The write of a dispatch stands in for the commit.
        settings.postpones_writes = false;
        let mut machine = Watcher::new(settings, "seed".into(), Default::default());
        // Slices are never listed, which holds no synthesis up.
        for event in [
            Event::Synthesizers(Update::Listed(vec![serde_json::from_value(synthesizer.clone()).unwrap()])),
            Event::Revisions(Update::Listed(Vec::new())),
            Event::Snapshots(Update::Listed(Vec::new())),
            Event::Symphonies(Update::Listed(Vec::new())),
            Event::Compositions(Update::Listed((0..members).map(member).collect()), 1),
        ] {
            machine.take(event, Now::default());
        }

        let mut fleet = Self {
            machine,
            synthesizer,
            version: 1,
            input_version: 1,
            watches: Vec::new(),
            lookups: Vec::new(),
            refreshes: Vec::new(),
        };
        fleet.work();
        fleet
    }

    /// Works until nothing is due, while no time passes. Each synthesis commits at once, and is never reconciled.
    /// Returns how many were dispatched.
    fn work(&mut self) -> usize {
        let now = Now::default();
        let mut looks = 0;
        let mut dispatched = 0;
        while self.machine.step(now) {
            looks += 1;
            assert!(looks < 20 * MEMBERS, "the watcher does not come to rest");
            for effect in self.machine.effects() {
                match effect {
                    Effect::StartWatch(id) => self.watches.push(id),
                    Effect::Publish(Work::Synthesize(work), _) if !work.refreshes.is_empty() => {
                        self.refreshes.push(work.job);
                    }
                    Effect::Write(item, mut write) => {
                        if let Write::Status(_, next, _) = &mut write
                            && let Some(synthesis) = next.status.in_flight_synthesis.take()
                        {
                            let input_revisions = next.status.input_revisions.clone();
                            next.status.current_synthesis = Some(Synthesis { input_revisions, ..synthesis });
                            next.status.lookups.objects.clone_from(&self.lookups);
                            dispatched += 1;
                        }
                        let written = self.store(write);
                        self.machine.take(Event::Written(item, Ok(written)), now);
                    }
                    _ => {}
                }
            }
        }
        dispatched
    }

    /// What a server would answer to a write.
    fn store(&mut self, write: Write) -> Written {
        self.version += 1;
        let version = Some(self.version.to_string());
        let revision_written = |mut revision: Box<SynthesizerRevision>| {
            revision.metadata.resource_version = version.clone();
            Written { revision: Some(Update::Applied(revision)), ..Written::default() }
        };

        match write {
            Write::Status(_, mut next, _) => {
                next.metadata.resource_version = version;
                Written::from(*next)
            }
            Write::Rollout(_, patch, _) => {
                self.synthesizer = self.synthesizer.take().with(patch);
                self.synthesizer["metadata"]["resourceVersion"] = json!(version);
                let synthesizer: Box<Synthesizer> = serde_json::from_value(self.synthesizer.clone()).unwrap();
                Written { synthesizer: Some(synthesizer), ..Written::default() }
            }
            Write::Upkeep(Upkeep::Create(revision)) => revision_written(revision),
            _ => panic!("a fleet needs no other write"),
        }
    }

    /// Has a watch list these objects.
    fn list(&mut self, watch: usize, objects: &[Value]) {
        let observe = |live: &Value| {
            let key = Key::of_live(live);
            let observed = ObservedMetadata::of(live, &identity::object(&looked_up_kind(), &key), "eno");
            (key, observed)
        };
        let listed = Update::Listed(objects.iter().map(observe).collect());
        for news in [News::Served(looked_up_kind(), true), News::Changed(listed, self.version)] {
            self.machine.take(Event::Objects(self.watches[watch].clone(), news), Now::default());
        }
    }

    fn input(&self) -> Value {
        let version = self.input_version.to_string();
        json!({"metadata": {"name": "input", "namespace": NAMESPACE, "uid": "input", "resourceVersion": version}})
    }

    fn edit_input(&mut self) {
        self.version += 1;
        self.input_version = self.version;
        self.list(0, &[self.input()]);
    }

    /// Answers the refresh that the watcher has asked for. False if it has asked for none.
    fn answer_refresh(&mut self) -> bool {
        let Some(job) = self.refreshes.pop() else { return false };
        let receipt = Receipt { job, token: REFRESHED.into(), ..Default::default() };
        self.machine.take(Event::Receipt(receipt), Now::default());
        true
    }
}

#[test]
fn a_watcher_rests_while_a_fleet_waits_for_room() {
    let mut fleet = Fleet::of(MEMBERS);
    fleet.edit_input();
    assert_eq!(fleet.work(), MEMBERS);

    // This overtakes their passes, so only a few go ahead.
    fleet.edit_input();
    assert!(fleet.work() < MEMBERS / 4);
}

#[test]
fn the_deletion_of_what_was_looked_up_counts_although_a_late_watch_has_shown_it_absent_before() {
    let mut fleet = Fleet::of(1);
    fleet.edit_input();
    let object = identity::object(&looked_up_kind(), &Key::of_live(&fleet.input()));
    fleet.lookups = vec![LookedUp { object, version: fleet.input_version.to_string(), ..Default::default() }];
    fleet.work();

    let refreshes = [vec![], vec![fleet.input()], vec![]].map(|found| {
        fleet.list(1, &found);
        fleet.work();
        fleet.answer_refresh()
    });
    assert_eq!(refreshes, [true, false, true]);
}

#[test]
fn work_that_stays_in_the_queue_for_five_minutes_is_published_once_more() {
    let mut fleet = Fleet::of(1);
    fleet.edit_input();

    let mut minutes = Vec::new();
    let mut syntheses = HashSet::new();
    for minute in 0..30 {
        let now = Now { moment: Duration::from_secs(60 * minute), ..Now::default() };
        while fleet.machine.step(now) {
            let mut effects = fleet.machine.effects();
            while !effects.is_empty() {
                for effect in effects {
                    let answer = match effect {
                        Effect::Write(item, write) => Event::Written(item, Ok(fleet.store(write))),
                        Effect::Publish(work, _) => {
                            minutes.push(minute);
                            syntheses.insert(Key::from(work.job()));
                            Event::Published(work)
                        }
                        Effect::ListQueued => {
                            Event::Queued(Some(Queued { syntheses: syntheses.clone(), ..Default::default() }))
                        }
                        _ => continue,
                    };
                    fleet.machine.take(answer, now);
                }
                effects = fleet.machine.effects();
            }
        }
    }
    assert_eq!(minutes, [0, 5]);
}

#[test]
fn an_idle_watcher_tidies_the_bus_until_nothing_can_be_left() {
    let mut machine = Fleet::of(0).machine;
    let mut now = Now::default();
    let mut tidies_after = |is_done| {
        machine.take(Event::Tidied(is_done), now);
        now.moment += Duration::from_secs(10);
        while machine.step(now) {}
        machine.effects().iter().filter(|effect| matches!(effect, Effect::Tidy { .. })).count()
    };
    assert_eq!([false; 200].map(&mut tidies_after), [1; 200]);
    assert_eq!(tidies_after(true), 0);
}
