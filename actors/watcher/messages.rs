//! What the tasks of a term send to the watcher.

use actix::{Addr, Message};
use rondo_schedule::watcher::Event;

use super::Watcher;

/// An event for the term with this number.
pub struct Observed(pub u64, pub Event);

/// The machine may have something to do.
pub struct Tick;

/// A task has panicked.
pub struct Panicked;

impl Message for Observed {
    type Result = ();
}

impl Message for Tick {
    type Result = ();
}

impl Message for Panicked {
    type Result = ();
}

/// Where the tasks of a term send their events.
#[derive(Clone)]
pub struct Events(pub Addr<Watcher>, pub u64);

impl Events {
    pub fn send(&self, event: Event) {
        self.0.do_send(Observed(self.1, event));
    }
}
