//! Live health: which objects are monitored once they are ready, and what is recorded of them.
//!
//! Monitoring changes nothing but `state.monitored`, so an outage holds back no group and runs no hook again.

use rondo_api::{KindRef, Monitored};
use rondo_manifest::policy::Write;
use rondo_manifest::readiness;
use rondo_objects::health::outage::{self, Availability, Circumstances};
use rondo_objects::health::{self, Verdict};
use rondo_objects::identity::{is_crd, is_kind};
use rondo_slices::messages::screen_message;
use rondo_status::outcome;
use serde_json::Value;

use super::health::can_be_unhealthy;
use super::inventory::{EntryRef, Inventory};

/// Whether an entry's object is monitored while it is ready.
fn is_monitored(entry: EntryRef) -> bool {
    let has_health = can_be_unhealthy(&entry.object().kind) || !entry.rules().checks.is_empty();
    entry.task().is_applying()
        && entry.get().wanted()
        && has_health
        && !is_done_once_ready(&entry.object().kind)
        && entry.static_modes().is_ok_and(|modes| modes.auto_health && modes.write != Write::Disabled)
}

fn is_done_once_ready(kind: &KindRef) -> bool {
    is_kind(kind, "batch", "Job") || is_crd(kind)
}

/// Begins and ends the monitoring of entries by their new states. Returns those that the watcher has asked about.
pub fn update(inventory: &mut Inventory) -> Vec<usize> {
    for index in inventory.select(|entry| entry.is_own()) {
        let entry = inventory.entry(index);
        let mut monitored = None;
        let state = entry.state();
        // An object that fails open counts as ready, although it may never have been created.
        let was_never_applied = state.live.is_none() && !state.reconciliation_error.is_empty();
        if state.ready.is_some() && !was_never_applied && is_monitored(entry) {
            monitored = Some(entry.state().monitored.clone().unwrap_or_else(|| Box::new(beginning(entry))));
        }
        inventory.entries[index].stored.state.monitored = monitored;
    }

    let asked_about = inventory.task.hints.health.iter().flat_map(|object| inventory.naming(object));
    asked_about.filter(|entry| entry.is_own() && entry.state().monitored.is_some()).map(|entry| entry.index).collect()
}

/// The record of an object that has just become ready. If that was by the rules of kstatus, it is known to be up.
fn beginning(entry: EntryRef) -> Monitored {
    // A StatefulSet under `OnDelete` is ready by those rules without any pod.
    let is_known_to_be_up = entry.rules().checks.is_empty()
        && entry.has_just_become_ready()
        && !is_kind(&entry.object().kind, "apps", "StatefulSet");
    match &entry.state().live {
        Some(live) if is_known_to_be_up => {
            Monitored { healthy_version: live.resource_version.clone(), ..Monitored::default() }
        }
        _ => Monitored::default(),
    }
}

/// Whether an entry's object was down at the last look.
pub fn was_down(entry: EntryRef) -> bool {
    !outcome::outage(entry.state()).is_empty()
}

/// How a monitored object stands. `pods` are those that it selects, as far as they are known.
pub fn availability(entry: EntryRef, live: Option<&Value>, pods: &[Value]) -> Availability {
    let Some(live) = live else { return Availability::Down("it does not exist".into()) };
    let checks = &entry.rules().checks;
    let now = (entry.task().clock)();

    // A workload's checks usually count its replicas, which would make an outage of every scale-up.
    let availability = if checks.is_empty() || outage::is_workload(live) {
        outage::availability(live, Circumstances { pods, was_down: was_down(entry), now })
    } else {
        match readiness::evaluate(checks, live, entry.task().composition) {
            Verdict::Ready(_) => Availability::Up,
            _ if !was_down(entry) && outage::is_at_work(live, now) => Availability::Changing,
            Verdict::Waiting(why) | Verdict::Failed(why) => Availability::Down(health::failure(live).unwrap_or(why)),
        }
    };
    match availability {
        Availability::Down(why) => Availability::Down(screen_message(why, live, entry.inventory.has_secrets)),
        other => other,
    }
}

/// The live health of a ready object in a ManifestWork. `view` is what the agent reports of it, which has no pods and
/// not the fields that a readiness check reads.
pub fn of_delivered(entry: EntryRef, view: Option<&Value>) -> Option<Box<Monitored>> {
    let view =
        view.filter(|view| is_monitored(entry) && (entry.rules().checks.is_empty() || outage::is_workload(view)))?;
    let Availability::Down(why) = availability(entry, Some(view), &[]) else { return None };
    // The view lacks the spec, by which a controller's message would be known to be free of secrets.
    Some(Box::new(Monitored { outage: screen_message(why, view, true), ..Monitored::default() }))
}

/// What a look at one monitored object has found.
pub struct Look {
    /// `None` if the object could not be read.
    pub availability: Option<Availability>,
    /// Whether the object's pods had a say. No watch shows their changes.
    pub depends_on_pods: bool,
}

/// Records what a look has found, and notes the object if it needs another without changing.
pub fn record(inventory: &mut Inventory, index: usize, Look { availability, depends_on_pods }: Look) {
    let stored = &mut inventory.entries[index].stored;
    let is_settled = match &availability {
        Some(Availability::Up) => true,
        Some(Availability::Down(_)) => !depends_on_pods,
        Some(Availability::Changing) | None => false,
    };
    if !is_settled {
        inventory.report.unsettled.push(stored.object.clone());
    }

    let (Some(monitored), Some(availability)) = (&mut stored.state.monitored, availability) else { return };
    monitored.outage = match availability {
        Availability::Down(why) => why,
        Availability::Up | Availability::Changing => String::new(),
    };
}
