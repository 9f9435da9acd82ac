//! Clears a Composition's deletion for the applier, or ends it if there is nothing for an applier to do.

use std::rc::Rc;

use rondo_api::{Composition, CompositionStatus, DependencyStatus, keys};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_status::dependencies;

use super::status::{pass_status_on, write_or_show_refusal, write_status};
use crate::watcher::context::Context;
use crate::watcher::effect::Write;
use crate::watcher::queue::Priority;
use crate::watcher::settings::Duty;

/// Looks at a Composition that is being deleted and still has its finalizer.
pub fn look(cx: &mut Context, key: &Key, read: &Rc<Composition>, mut next: Composition) {
    let vanished_symphony = vanished_symphony(cx, key, read);
    let blocked = blocking_dependents(cx, key, read);
    let has_nothing_to_wait_for = blocked.is_none() && read.status.current_synthesis.is_none();
    if vanished_symphony.is_some() || leaves_objects_untouched(read) || has_nothing_to_wait_for {
        let remove = Write::RemoveFinalizer(read.clone(), vanished_symphony);
        write_or_show_refusal(cx, read, Priority::Status, remove);
        return;
    }

    next.status.hold = None;
    next.status.in_flight_synthesis = None;
    next.status.dependency_status = match blocked {
        None if !read.spec.suspend => Some(dependencies::cleared_for_deletion()),
        blocked => blocked,
    };
    if cx.settings.duty == Duty::All && only_clears_deletion(read, &next) {
        pass_status_on(cx, read, next, None);
    } else {
        write_status(cx, read, next, None);
    }
}

/// Whether `next` differs from `read` in nothing but that its deletion is cleared, which the applier can record itself.
fn only_clears_deletion(read: &Composition, next: &Composition) -> bool {
    let dependency_status = Some(dependencies::cleared_for_deletion());
    read.status != next.status && next.status == CompositionStatus { dependency_status, ..read.status.clone() }
}

/// The name and UID of the Composition's Symphony, if that is gone and the Composition asks to be let go then.
fn vanished_symphony(cx: &Context, key: &Key, composition: &Composition) -> Option<(Key, String)> {
    if meta::annotation(&composition.metadata, keys::FORCE_DELETE_WHEN_SYMPHONY_GONE) != Some("true") {
        return None;
    }
    let owner = meta::controller(&composition.metadata, "Symphony")?;
    let symphony = Key::new(&key.namespace, &owner.name);
    let exists = cx.cache.symphonies.get(&symphony).is_some_and(|known| meta::uid(&known.metadata) == owner.uid);
    (!exists).then(|| (symphony, owner.uid.clone()))
}

/// Whether the Composition goes with its Symphony, and its objects can stay just as they are.
fn leaves_objects_untouched(composition: &Composition) -> bool {
    if meta::label(&composition.metadata, keys::SYMPHONY_DELETING) != Some("true") {
        return false;
    }
    // Owner references would make the garbage collector delete what is to stay, so an applier has to remove them.
    let syntheses = composition.status.current_synthesis.iter().chain(&composition.status.previous_synthesis);
    !syntheses.filter_map(|synthesis| synthesis.progress.as_ref()).any(|progress| progress.owner_references)
}

/// The status that names the Compositions which have to go first. Once a deletion is cleared, nothing stops it.
fn blocking_dependents(cx: &Context, key: &Key, composition: &Composition) -> Option<DependencyStatus> {
    let is_cleared = composition.status.dependency_status == Some(dependencies::cleared_for_deletion());
    let dependents: Vec<Key> = if is_cleared { Vec::new() } else { cx.cache.dependents.get(key).collect() };
    let find = |key: &Key| cx.cache.composition(key);
    dependencies::blocking_deletion(composition, dependents.iter().filter_map(find), find)
}
