//! The dispatches and the cleared deletions that have been sent along with their work, and not written.
//!
//! The controllers see a Composition as if its [`UnwrittenStatus`] were stored. That lasts until the Composition
//! changes. Usually the change is the next stage's write, which stores the status. The watcher stores it only with
//! another change of the status, or when it is due as an [interim](super::interim) status.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rondo_api::Composition;
use rondo_objects::identity::Key;
use rondo_slices::unwritten::UnwrittenStatus;
use rondo_status::lifecycle;

use super::context::Context;
use super::effect::Write;
use super::queue::{Item, Priority};

/// The most bytes that a change may add to a message.
const MAX_SIZE: usize = 32 << 10;

struct Unwritten {
    status: UnwrittenStatus,
    /// The UUID of the synthesis that the status dispatches; `None` if it clears a deletion.
    dispatches: Option<String>,
}

impl Unwritten {
    fn is_stored_in(&self, composition: &Composition) -> bool {
        let newest = lifecycle::newest(composition).map(|newest| &newest.uuid);
        self.dispatches.is_some() && self.dispatches.as_ref() == newest
    }
}

#[derive(Default)]
pub struct UnwrittenStatuses {
    statuses: HashMap<Key, Unwritten>,
    /// The Compositions whose last unwritten status was lost to somebody else's write. Their next one is written, or a
    /// Composition that keeps changing would never get anywhere.
    overtaken: HashSet<Key>,
}

impl UnwrittenStatuses {
    pub fn get(&self, key: &Key) -> Option<&UnwrittenStatus> {
        self.statuses.get(key).map(|unwritten| &unwritten.status)
    }

    /// Takes note that a Composition's status is being written.
    pub fn write_began(&mut self, key: &Key) {
        self.overtaken.remove(key);
    }
}

/// Keeps the status of `next` unwritten if that is possible, and returns whether it was.
pub fn keep(cx: &mut Context, stored: &Composition, next: &Composition) -> bool {
    let key = Key::of(&stored.metadata);
    let item = Item::Composition(key.clone());
    let is_first_try = !cx.unwritten.statuses.contains_key(&key) && !cx.unwritten.overtaken.contains(&key);
    // A write that is under way is about to change the Composition.
    if !cx.settings.postpones_writes || !is_first_try || cx.queue.is_writing(&item) {
        return false;
    }
    let status = UnwrittenStatus::between(stored, next);
    if status.size() > MAX_SIZE {
        return false;
    }

    let dispatches = lifecycle::running(next).map(|running| running.uuid.clone());
    cx.unwritten.statuses.insert(key.clone(), Unwritten { status, dispatches });
    cx.queue.add_promptly(key);
    true
}

/// A Composition as the controllers are to see it. `stored` is `None` if it is gone.
pub fn view(cx: &mut Context, key: &Key, stored: Option<&Rc<Composition>>) -> Option<Rc<Composition>> {
    let Some(stored) = stored else {
        cx.unwritten.statuses.remove(key);
        cx.unwritten.overtaken.remove(key);
        cx.interim.forget(&Item::Composition(key.clone()));
        return None;
    };
    let Some(unwritten) = cx.unwritten.statuses.get(key) else { return Some(stored.clone()) };

    if unwritten.status.is_for(stored) {
        let mut view = Composition::clone(stored);
        unwritten.status.apply_to(&mut view);
        return Some(view.into());
    }
    if !unwritten.is_stored_in(stored) {
        cx.unwritten.overtaken.insert(key.clone());
    }
    cx.unwritten.statuses.remove(key);
    cx.interim.forget(&Item::Composition(key.clone()));
    Some(stored.clone())
}

/// Whether a Composition has an unwritten status that has waited long enough for the next stage.
pub fn is_overdue(cx: &mut Context, key: &Key) -> bool {
    cx.unwritten.statuses.contains_key(key) && cx.interim.is_due(&mut cx.queue, &Item::Composition(key.clone()))
}

/// Writes the status of a Composition's `view`.
pub fn write(cx: &mut Context, stored: Rc<Composition>, view: &Composition) {
    let item = Item::Composition(Key::of(&stored.metadata));
    cx.write(item, Priority::Status, Write::Status(stored, view.clone().into(), None));
}
