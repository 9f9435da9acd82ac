//! Reads the result of a delivery off the ManifestWorks.

use std::collections::{HashMap, HashSet};

use rondo_api::ResourceState;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{Identity, subject};
use serde_json::Value;

use super::{Delivery, DeliveryError, Placements, delivered_state, placements, staying_placements};
use crate::gate::Refusal;
use crate::hub::{Fate, Work};
use crate::plan::fault::Fault;
use crate::plan::inventory::{EntryRef, Inventory};
use crate::plan::outcome::{Action, Change, EntryOutcome, changed_fields};
use crate::plan::task::Goal;
use crate::plan::{orphans, states};

/// Takes in what the works were before a delivery, and are after it.
pub fn record(inventory: &mut Inventory, delivery: Delivery, before: &[Work], after: &[Work]) {
    inventory.report.changes = changes(inventory, &delivery, before, after);
    let mut refusals = held_deletions(inventory, &delivery, after);

    let Delivery { mut objects, desired, held_back, unshrunk, .. } = delivery;
    let works = WrittenWorks { works: after, placements: placements(after), held_back: &held_back };
    for object in works.objects_other_than(&objects) {
        inventory.push(orphans::tombstone(object.clone(), Value::Null));
        objects.push(object);
    }

    let desired: HashSet<Identity> = desired.into_iter().collect();
    for (index, object) in objects.iter().enumerate() {
        let entry = inventory.entry(index);
        let identity = Identity::from(object);
        let mut refusal = None;
        let state = if entry.task().is_applying()
            && let Some(why) = entry.get().awaits()
        {
            ResourceState { waiting: why.into(), ..Default::default() }
        } else if desired.contains(&identity) {
            works.state_of_desired(entry, &identity)
        } else if let Some(held) = refusals.remove(&identity) {
            refusal = Some(held);
            ResourceState::default()
        } else {
            works.state_of_unwanted(entry, &identity)
        };
        inventory.entries[index].stored.state = state;
        if let Some(refusal) = refusal {
            inventory.set_fault(index, refusal.into());
        }
    }

    for (index, refusal) in unshrunk {
        if !held_back.contains(&index) {
            inventory.set_fault(index, Fault::shrinking_refused(refusal));
        }
    }
}

/// Takes in that a delivery failed. A fault of no one entry is shown on `works`, which names the works as a whole.
pub fn record_failure(inventory: &mut Inventory, error: DeliveryError, works: ObjectRef) {
    let (index, fault) = match error {
        DeliveryError::Entry(index, fault) => (index, fault),
        DeliveryError::Works(fault) => (inventory.push(orphans::tombstone(works, Value::Null)), fault),
    };
    let state = ResourceState { reconciliation_error: fault.cause.message.clone(), ..Default::default() };
    inventory.record(vec![(index, EntryOutcome { fault: Some(fault), ..EntryOutcome::of(state) })]);
}

/// The works as a delivery has left them.
struct WrittenWorks<'a> {
    works: &'a [Work],
    placements: Placements<'a>,
    held_back: &'a HashSet<usize>,
}

impl WrittenWorks<'_> {
    /// What the works hold that no entry names, in order.
    fn objects_other_than(&self, named: &[ObjectRef]) -> Vec<ObjectRef> {
        let named: HashSet<Identity> = named.iter().map(Identity::from).collect();
        let unnamed = self.placements.iter().filter(|(identity, _)| !named.contains(identity));
        let mut unnamed: Vec<_> = unnamed.map(|(_, (_, item))| subject(&item.manifest, "")).collect();
        unnamed.sort();
        unnamed
    }

    fn state_of_desired(&self, entry: EntryRef, identity: &Identity) -> ResourceState {
        let is_up_to_date = || entry.state().reconciled && entry.has_current_scope();
        if self.held_back.contains(&entry.index) && !is_up_to_date() {
            return ResourceState::default();
        }
        match self.placements.get(identity) {
            Some((work, item)) if !entry.stored().deleted => delivered_state(entry, work, item),
            _ => finished(entry),
        }
    }

    fn state_of_unwanted(&self, entry: EntryRef, identity: &Identity) -> ResourceState {
        let holder = self.placements.get(identity).map(|(work, _)| *work);
        // The agent goes on reporting an object until it has removed it.
        let Some(work) = holder.or_else(|| self.works.iter().find(|work| work.report(identity).is_some())) else {
            return finished(entry);
        };
        if !self.held_back.is_empty() {
            return ResourceState::default();
        }
        let waiting = format!("it leaves ManifestWork {} when the agent has caught up", work.name());
        ResourceState { reconciled: true, waiting, ..Default::default() }
    }
}

fn finished(entry: EntryRef) -> ResourceState {
    ResourceState { ready: Some(entry.ready_or_now()), ..states::finished(entry.task(), None) }
}

/// The unwanted objects that are still in the works because the gate holds their deletion.
fn held_deletions(inventory: &Inventory, delivery: &Delivery, works: &[Work]) -> HashMap<Identity, Refusal> {
    let mut held = HashMap::new();
    for (identity, (_, item)) in delivery.unwanted(works) {
        if let Err(refusal) = delivery.ask_gate(inventory, &item.manifest, inventory.task.goal.removal_purpose())
            && !refusal.is_final()
        {
            held.insert(identity, refusal);
        }
    }
    held
}

/// What two states of the works mean for the objects in them.
fn changes(inventory: &Inventory, delivery: &Delivery, before: &[Work], after: &[Work]) -> Vec<Change> {
    let task = &inventory.task;
    let mut before = staying_placements(before);
    let mut changes = Vec::new();
    for (identity, (_, item)) in staying_placements(after) {
        let new = &item.manifest;
        let object = subject(new, "");
        changes.push(match before.remove(&identity).map(|(_, item)| &item.manifest) {
            None => Change::created(task, &object, new),
            Some(old) if old == new => Change::new(Action::Unchanged, &object),
            Some(old) => {
                Change::new(Action::Updated, &object).with_fields(changed_fields(old, new)).showing(task, old, new)
            }
        });
    }

    for (_, item) in before.into_values() {
        let is_deleted = task.goal != Goal::Release
            && Fate::from(delivery.ask_gate(inventory, &item.manifest, task.goal.removal_purpose())) == Fate::Delete;
        let action = if is_deleted { Action::Deleted } else { Action::Released };
        changes.push(Change::new(action, &subject(&item.manifest, "")));
    }
    changes.sort_by(|a, b| a.object.cmp(&b.object));
    changes
}
