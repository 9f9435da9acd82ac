//! One term of a watcher: the real state machine, and the events that are on their way to it.

mod feeds;
pub mod writes;

use std::collections::VecDeque;
use std::time::Duration;

use rondo_cluster::Update;
use rondo_schedule::watcher::{Effect, Event, Now, Queued, Watcher};

use self::feeds::{Feed, Topic};
use crate::clock::EPOCH;
use crate::{Clusters, Options};

pub struct Term {
    machine: Watcher,
    options: Options,
    feeds: Vec<Feed>,
    /// Receipts, and the answers to the machine's effects.
    pub answers: VecDeque<Event>,
    /// Whether the machine has had an event since it last worked.
    has_news: bool,
}

impl Term {
    /// `seed` must differ from that of every other term.
    pub fn new(options: &Options, seed: String, queued: Queued) -> Self {
        let mut machine = Watcher::new(options.watcher(), seed, queued);
        // The simulation serves no typed APIs. A watcher that sees none of its CRDs refuses every API.
        machine.take(Event::Definitions(Update::Listed(Vec::new())), Now { moment: Duration::ZERO, time: EPOCH });
        Self {
            machine,
            options: options.clone(),
            feeds: Topic::RONDOS_OWN.into_iter().map(Feed::new).collect(),
            answers: VecDeque::new(),
            has_news: false,
        }
    }

    /// The indexes of the feeds that have an event to deliver.
    pub fn feeds_behind(&mut self, clusters: &Clusters) -> Vec<usize> {
        (0..self.feeds.len()).filter(|index| self.feeds[*index].is_behind(clusters)).collect()
    }

    /// Whether the feed with this index is about one of Rondo's own kinds.
    pub fn is_of_records(index: usize) -> bool {
        index < Topic::RONDOS_OWN.len()
    }

    pub fn deliver_from_feed(&mut self, index: usize, clusters: &Clusters, now: Now) {
        if let Some(event) = self.feeds[index].next(clusters, &self.options) {
            self.take(event, now);
        }
    }

    pub fn deliver_answer(&mut self, now: Now) {
        if let Some(event) = self.answers.pop_front() {
            self.take(event, now);
        }
    }

    fn take(&mut self, event: Event, now: Now) {
        self.machine.take(event, now);
        self.has_news = true;
    }

    pub fn next_timer(&self) -> Option<Duration> {
        self.machine.next_moment()
    }

    pub fn has_work(&self, now: Now) -> bool {
        self.has_news || self.next_timer().is_some_and(|timer| timer <= now.moment)
    }

    /// Has the machine look at all that is due. Returns the effects that concern more than its own watches.
    pub fn work(&mut self, now: Now) -> Vec<Effect> {
        self.has_news = false;
        while self.machine.step(now) {}

        let mut others = Vec::new();
        for effect in self.machine.effects() {
            match effect {
                Effect::StartWatch(id) => self.feeds.push(Feed::new(Topic::Objects(id))),
                Effect::StopWatch(id) => {
                    let stopped = Topic::Objects(id);
                    self.feeds.retain(|feed| feed.topic != stopped);
                }
                other => others.push(other),
            }
        }
        others
    }
}
