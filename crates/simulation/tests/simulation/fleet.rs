//! A watcher alone, whose syntheses commit at once.

use std::time::Duration;

use rondo_api::messages::{Job, REFRESHED, Receipt};
use rondo_api::{Composition, LookedUp, Synthesis, keys};
use rondo_cluster::Update;
use rondo_objects::identity::{self, Key};
use rondo_schedule::watcher::{Duty, Effect, Event, News, Now, Queued, WatchId, Watcher, Work, Write, Written};

use crate::home::{self, Home};
use crate::{target, watcher};

const MEMBERS: usize = 200;

struct Fleet {
    machine: Watcher,
    home: Home,
    /// That of the input, and then that of the lookups.
    watches: Vec<WatchId>,
    /// What each synthesis looks up.
    lookups: Vec<LookedUp>,
    refreshes: Vec<Job>,
}

impl Fleet {
    /// Its input has yet to be listed.
    fn of(members: usize) -> Self {
        let (home, settings) = (Home::new(Vec::new()), watcher::settings(Duty::Syntheses, ""));
        let member = |index: usize| {
            let mut member: Composition = home.composition.clone().unwrap();
            let name = format!("{}{index}", Key::of(&member.metadata).name);
            (member.metadata.name, member.metadata.finalizers) = (Some(name), Some(vec![keys::FINALIZER.into()]));
            Box::new(member)
        };
        let mut machine = Watcher::new(settings, "seed".into(), Default::default());
        // Slices are never listed, which holds no synthesis up.
        for event in [
            Event::Synthesizers(Update::Listed(vec![home::synthesizer().into()])),
            Event::Revisions(Err("there are none".into())),
            Event::Symphonies(Update::Listed(Vec::new())),
            Event::Compositions(Update::Listed((0..members).map(member).collect()), 1),
        ] {
            machine.take(event, Now::default());
        }
        let mut fleet = Self { machine, home, watches: Vec::new(), lookups: Vec::new(), refreshes: Vec::new() };
        fleet.work();
        fleet
    }

    /// Works until nothing is due, while no time passes. Each synthesis commits at once, and gets no pass.
    /// Returns how many were dispatched.
    fn work(&mut self) -> usize {
        let (now, mut looks, mut dispatched) = (Now::default(), 0, 0);
        while self.machine.step(now) {
            looks += 1;
            assert!(looks < 20 * MEMBERS, "the watcher does not come to rest");
            for effect in self.machine.effects() {
                match effect {
                    Effect::StartWatch(id) => self.watches.push(id),
                    Effect::Publish(Work::Synthesize(work)) if !work.refreshes.is_empty() => {
                        self.refreshes.push(work.job);
                    }
                    Effect::Write(item, Write::Status(_, mut next, _)) => {
                        if let Some(synthesis) = next.status.in_flight_synthesis.take() {
                            let input_revisions = next.status.input_revisions.clone();
                            next.status.current_synthesis = Some(Synthesis { input_revisions, ..synthesis });
                            next.status.lookups.objects.clone_from(&self.lookups);
                            dispatched += 1;
                        }
                        self.home.version += 1;
                        next.metadata.resource_version = Some(self.home.version.to_string());
                        self.machine.take(Event::Written(item, Ok(Written::from(*next))), now);
                    }
                    _ => {}
                }
            }
        }
        dispatched
    }

    /// Has a watch list the input, or nothing.
    fn list(&mut self, watch: usize, found: bool) {
        let id = self.watches[watch].clone();
        let listed = Update::Listed(Vec::from_iter(watcher::sight(&id, &self.home.input_metadata()).filter(|_| found)));
        for news in [News::Served(target::kind(), true), News::Changed(listed, self.home.version)] {
            self.machine.take(Event::Objects(id.clone(), news), Now::default());
        }
    }

    fn edit_input(&mut self) {
        self.home.version += 1;
        self.home.input.1 = self.home.version;
        self.list(0, true);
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
    let object = identity::object(&target::kind(), &Key::of_live(&fleet.home.input_metadata()));
    fleet.lookups = vec![LookedUp { object, version: fleet.home.input.1.to_string(), ..Default::default() }];
    fleet.work();
    let refreshes = [false, true, false].map(|found| {
        fleet.list(1, found);
        fleet.work();
        let asked = fleet.refreshes.pop();
        let answer = |job| Event::Receipt(Receipt { job, token: REFRESHED.into(), ..Default::default() });
        asked.map(|job| fleet.machine.take(answer(job), Now::default())).is_some()
    });
    assert_eq!(refreshes, [true, false, true]);
}

#[test]
fn work_that_stays_in_the_queue_for_five_minutes_is_published_once_more() {
    let (mut fleet, mut now, mut minutes) = (Fleet::of(1), Now::default(), Vec::new());
    fleet.edit_input();
    let (mut machine, mut syntheses) = (fleet.machine, std::collections::HashSet::new());
    for minute in 0..30 {
        now.moment = Duration::from_secs(60 * minute);
        while machine.step(now) {
            while let effects @ [_, ..] = &machine.effects()[..] {
                for effect in effects {
                    let answer = match effect {
                        Effect::Write(item, Write::Status(_, next, _)) => {
                            let mut next = Composition::clone(next);
                            fleet.home.version += 1;
                            next.metadata.resource_version = Some(fleet.home.version.to_string());
                            Event::Written(item.clone(), Ok(Written::from(next)))
                        }
                        Effect::Publish(work) => {
                            minutes.push(minute);
                            syntheses.insert(Key::from(work.job()));
                            Event::Published(work.clone())
                        }
                        Effect::ListQueued => {
                            Event::Queued(Some(Queued { syntheses: syntheses.clone(), ..Default::default() }))
                        }
                        _ => continue,
                    };
                    machine.take(answer, now);
                }
            }
        }
    }
    assert_eq!(minutes, [0, 5]);
}

#[test]
fn an_idle_watcher_tidies_the_bus_until_nothing_can_be_left() {
    let (mut machine, mut now) = (Fleet::of(0).machine, Now::default());
    let mut tidies_after = |is_done| {
        machine.take(Event::Tidied(is_done), now);
        now.moment += Duration::from_secs(10);
        while machine.step(now) {}
        machine.effects().iter().filter(|effect| matches!(effect, Effect::Tidy { .. })).count()
    };
    assert_eq!([false; 200].map(&mut tidies_after), [1; 200]);
    assert_eq!(tidies_after(true), 0);
}
