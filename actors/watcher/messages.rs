//! What the watcher's tasks send to its actor.

use actix::{Message, Recipient};
use rondo_schedule::watcher::{Event, Queued};
use rondo_telemetry::census;

/// This watcher is the active one from now on. The bus holds these messages from earlier watchers.
pub struct Elected(pub Queued);

/// This watcher is no longer the active one.
pub struct Deposed;

/// A task of the term with this number has an event for the state machine.
pub struct Observed {
    pub term: u64,
    pub event: Event,
}

/// The state machine may have something to do.
pub struct Tick;

/// A task, or the state machine, has panicked.
pub struct Panicked;

/// The metrics want a census of the Compositions.
pub struct CensusWanted(pub census::Question);

impl Message for Elected {
    type Result = ();
}

impl Message for Deposed {
    type Result = ();
}

impl Message for Observed {
    type Result = ();
}

impl Message for Tick {
    type Result = ();
}

impl Message for Panicked {
    type Result = ();
}

impl Message for CensusWanted {
    type Result = ();
}

/// Where the tasks of a term send their events.
#[derive(Clone)]
pub struct Events {
    pub watcher: Recipient<Observed>,
    pub term: u64,
}

impl Events {
    pub fn send(&self, event: Event) {
        self.watcher.do_send(Observed { term: self.term, event });
    }
}
