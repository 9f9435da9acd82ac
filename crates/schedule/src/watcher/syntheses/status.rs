//! Asks for the write that turns a Composition into what a look has worked out.

use std::rc::Rc;

use rondo_api::{Composition, Severity, reasons};
use rondo_objects::identity::Key;
use rondo_objects::words::cause;
use rondo_status::eno::left_ready_by_eno;
use rondo_status::lifecycle;
use rondo_status::summary::summarize;

use crate::owed::Trigger;
use crate::watcher::context::Context;
use crate::watcher::effect::Effect;
use crate::watcher::effect::Write;
use crate::watcher::queue::{Item, Priority};
use crate::watcher::refusals::WriteKind;
use crate::watcher::unwritten;

/// Writes the status of `next`, if it differs from what was read. `trigger` is set if that dispatches a synthesis.
pub fn write_status(cx: &mut Context, read: &Rc<Composition>, mut next: Composition, trigger: Option<Trigger>) {
    // An in-flight synthesis that has not failed and still does not count as running can no longer commit.
    let is_in_flight = next.status.in_flight_synthesis.as_ref().is_some_and(|synthesis| synthesis.canceled.is_none());
    if is_in_flight && lifecycle::running(&next).is_none() {
        lifecycle::withdraw(&mut next);
    }

    // A Composition that Eno left ready is not written only to add Rondo's summary.
    if next.status == read.status && left_ready_by_eno(read) {
        return;
    }
    summarize(&mut next, cx.now.time);
    if next.status == read.status {
        return;
    }

    // What was read may include an unwritten status, which this write has to store too.
    let key = Key::of(&read.metadata);
    let Some(stored) = cx.cache.compositions.get(&key).cloned() else { return };
    let priority = trigger.map_or(Priority::Status, Priority::Dispatch);
    if cx.write(Item::Composition(key.clone()), priority, Write::Status(stored, next.into(), trigger)) {
        cx.unwritten.write_began(&key);
    }
}

/// Like [`write_status`], but leaves the write to the stage that gets the Composition next, if that is possible.
pub fn pass_status_on(cx: &mut Context, read: &Rc<Composition>, mut next: Composition, trigger: Option<Trigger>) {
    summarize(&mut next, cx.now.time);
    if !unwritten::keep(cx, read, &next) {
        write_status(cx, read, next, trigger);
    } else if let Some(trigger) = trigger {
        cx.effects.push(Effect::ReportDispatch(next.into(), trigger));
    }
}

/// Gives the Composition of an instance what its revision says. If `next` has a new turn, that is recorded first,
/// because the new labels may put the Composition into a later step.
pub fn write_conformed(cx: &mut Context, read: &Rc<Composition>, conformed: Composition, next: Composition) {
    if next.status.turn != read.status.turn {
        let mut with_turn = Composition::clone(read);
        with_turn.status.turn = next.status.turn;
        with_turn.status.health = next.status.health;
        write_status(cx, read, with_turn, None);
        return;
    }
    write_or_show_refusal(cx, read, Priority::Status, Write::Conform(read.clone(), conformed.into()));
}

/// Asks for a write of a Composition's spec or metadata. While the server refuses that, the status says so.
pub fn write_or_show_refusal(cx: &mut Context, read: &Rc<Composition>, priority: Priority, write: Write) {
    let item = Item::Composition(Key::of(&read.metadata));
    let refusal = WriteKind::of(&write).and_then(|kind| cx.refusals.get(&item, kind));
    let hold = refusal.map(|refusal| cause(reasons::WRITE_REFUSED, Severity::Stalled, &refusal.message));
    if !cx.write(item, priority, write) && hold.is_some() {
        let mut next = Composition::clone(read);
        next.status.hold = hold;
        write_status(cx, read, next, None);
    }
}
