//! What a reconcile decides when it delivers the objects as ManifestWorks.
//!
//! Nothing can be read in the managed cluster. The works that the hub has are the only record of what was delivered,
//! and taking a manifest out of a work makes the agent delete its object. So a delivery
//!
//! 1. turns the entries into manifests ([`manifests`]),
//! 2. decides what the works are to hold ([`Delivery::plan`]), asking the gate about each manifest that leaves, and
//! 3. after the writes, reads each entry's state off the works ([`record()`]).

mod record;

use std::collections::{HashMap, HashSet};

use rondo_api::messages::ObjectRef;
use rondo_api::{KindRef, Live, ResourceState, keys};
use rondo_manifest::desired;
use rondo_manifest::marks::{self, Origin};
use rondo_manifest::policy::{Deletion, Modes, Write};
use rondo_objects::health::Verdict;
use rondo_objects::identity::{Identity, is_container, is_unnamed, subject};
use rondo_objects::json::combine;
use rondo_objects::{kinds, stateful_set};
use rondo_slices::stored::Stored;
use serde_json::{Value, json};

pub use self::record::{record, record_failure};
use super::fault::Fault;
use super::inventory::{EntryRef, Inventory};
use super::scope::StateScope;
use super::task::{Goal, Task};
use super::{monitoring, prune_limit};
use crate::gate::{self, DeletedBy, DeletionRequest, Permit, Purpose, Refusal};
use crate::hub::{self, Draft, Earlier, Fate, Item, ReadyWhen, Work};
use crate::order;
use crate::reach::{self, Permission};

/// Why nothing was delivered.
pub enum DeliveryError {
    /// The entry with this index cannot be delivered.
    Entry(usize, Fault),
    /// No one entry is to blame.
    Works(Fault),
}

impl From<Fault> for DeliveryError {
    fn from(fault: Fault) -> Self {
        Self::Works(fault)
    }
}

/// For each delivered object, the work that holds it and its item there.
type Placements<'a> = HashMap<Identity, (&'a Work, &'a Item)>;

/// What the works are to hold.
pub struct Delivery {
    /// For each entry, its object as the manifest names it.
    objects: Vec<ObjectRef>,
    entry_of: HashMap<Identity, usize>,
    desired: Vec<Identity>,
    items: Vec<Item>,
    /// The entries that wait for an earlier group, or for a value.
    held_back: HashSet<usize>,
    over_prune_limit: Option<String>,
    /// The StatefulSets that keep their pods until a person approves.
    unshrunk: Vec<(usize, Refusal)>,
}

/// The manifests to deliver, each with the index of its entry. `objects` has each entry's object. Nothing is delivered
/// from an output with a part that cannot be.
pub fn manifests(inventory: &Inventory, objects: &[ObjectRef]) -> Result<Vec<(usize, Value)>, DeliveryError> {
    let mut manifests = Vec::new();
    for (entry, object) in inventory.iter().zip(objects) {
        if !entry.is_unwanted()
            && let Some(manifest) = manifest(entry, object).map_err(|fault| DeliveryError::Entry(entry.index, fault))?
        {
            manifests.push((entry.index, manifest));
        }
    }
    Ok(manifests)
}

/// An entry's manifest as it goes into a work; `None` if its name is awaited or its reconciliation is disabled.
fn manifest(entry: EntryRef, object: &ObjectRef) -> Result<Option<Value>, Fault> {
    let task = entry.task();
    let modes = entry.static_modes()?;
    if is_unnamed(&object.kind) {
        return Ok(None);
    }
    if let Some(feature) = hub::unsupported(entry.get(), &modes) {
        return Err(Fault::stalled(format!("{feature} cannot cross a ManifestWork hub")));
    }
    task.check_scope(object)?;
    if let Some(reach) = &task.owner.reach
        && reach::permission(reach, &task.owner.key.namespace, object) != Permission::Granted
    {
        return Err(Fault::stalled(reach::refusal_to_write(object)));
    }

    let mut manifest = hub::as_stored(desired::clean(entry.manifest(None)?, object));
    if modes.deletion == Deletion::Orphan {
        combine(&mut manifest, json!({"metadata": {"annotations": {keys::KEEP: marks::ORPHAN}}}));
    }
    let size = hub::size(&manifest);
    if size > hub::MAX_MANIFEST_BYTES {
        return Err(Fault::stalled(format!(
            "it has {size} bytes, and a ManifestWork holds {}",
            hub::MAX_MANIFEST_BYTES
        )));
    }
    Ok((modes.write != Write::Disabled).then_some(manifest))
}

impl Delivery {
    /// Decides what the works are to hold. `plural` names the resources that the hub has.
    pub fn plan(
        inventory: &Inventory,
        objects: Vec<ObjectRef>,
        mut manifests: Vec<(usize, Value)>,
        works: &[Work],
        plural: impl Fn(&KindRef) -> Option<String>,
    ) -> Result<Self, DeliveryError> {
        let placements = staying_placements(works);
        let unshrunk = keep_from_shrinking(&inventory.task, &mut manifests, &placements);
        let new_items = items(inventory, manifests, &placements, plural)?;
        let desired = new_items.iter().map(|(_, item)| item.identity()).collect();

        let mut held_back = behind_unready_group(inventory, &new_items, &placements);
        if inventory.task.is_applying() {
            held_back.extend(inventory.select(|entry| entry.get().awaits().is_some()));
        }
        let mut items = Vec::new();
        for (index, item) in new_items {
            if !held_back.contains(&index) {
                items.push(item);
            } else if let Some(&(_, delivered)) = placements.get(&item.identity()) {
                items.push(delivered.clone());
            }
        }

        let entry_of = objects.iter().enumerate().map(|(index, object)| (object.into(), index)).collect();
        let mut delivery = Self { objects, entry_of, desired, items, held_back, over_prune_limit: None, unshrunk };
        delivery.over_prune_limit = delivery.check_prune_limit(inventory, works);
        Ok(delivery)
    }

    /// The works as they are to be written.
    pub fn drafts<'a>(&'a self, inventory: &Inventory, works: &'a [Work]) -> Vec<Draft<'a>> {
        let fate = |manifest: &Value| {
            if self.held_back.is_empty() {
                Fate::from(self.ask_gate(inventory, manifest, inventory.task.goal.removal_purpose()))
            } else {
                // What runs of the old version may need what the new one drops.
                Fate::Hold
            }
        };
        let outlives_its_work = |manifest: &Value| {
            let answer = self.ask_gate(inventory, manifest, Purpose::Teardown(DeletedBy::Person));
            matches!(answer, Err(Refusal::Protected | Refusal::InDoubt))
        };
        hub::lay_out(works, &self.items, outlives_its_work, fate)
    }

    /// Whether the agent may be made to delete the object of a delivered manifest.
    fn ask_gate(&self, inventory: &Inventory, manifest: &Value, purpose: Purpose) -> Result<Permit, Refusal> {
        let index = self.entry_of.get(&Identity::from(&subject(manifest, "")));
        let stored = index.map(|index| inventory.entry(*index).stored());
        let over_limit = if purpose == Purpose::Prune { self.over_prune_limit.as_deref() } else { None };
        ask_gate(&inventory.task, stored, manifest, purpose, over_limit)
    }

    /// How the prune limit is passed, if it is.
    fn check_prune_limit(&self, inventory: &Inventory, works: &[Work]) -> Option<String> {
        let Goal::Apply(limit) = inventory.task.goal else { return None };
        let is_pruned =
            |item: &Item| Fate::from(self.ask_gate(inventory, &item.manifest, Purpose::Prune)) != Fate::Release;
        let pruned = self.unwanted(works).values().filter(|(_, item)| is_pruned(item)).count();
        prune_limit::check(inventory, limit, pruned)
    }

    /// The objects in these works that are no longer desired.
    fn unwanted<'a>(&self, works: &'a [Work]) -> Placements<'a> {
        let mut unwanted = staying_placements(works);
        for object in &self.desired {
            unwanted.remove(object);
        }
        unwanted
    }
}

/// Whether the agent may be made to delete an object of which only the manifest can be seen. `stored` is the entry that
/// names the object, if one does.
pub fn ask_gate(
    task: &Task,
    stored: Option<&Stored>,
    manifest: &Value,
    purpose: Purpose,
    over_limit: Option<&str>,
) -> Result<Permit, Refusal> {
    let object = subject(manifest, "");
    let head = stored.map(|stored| stored.head.get());
    let head = head.as_deref().unwrap_or(manifest);
    let modes = Modes::for_removal(head, task.composition).map_err(|_| Refusal::InDoubt)?;

    let outlives_composition =
        modes.deletion == Deletion::Orphan || stored.is_none() && marks::Keep::of(manifest).orphan;
    let is_kept_by_annotation = marks::protected(manifest)
        || !modes.prune
        || modes.hands_off()
        || outlives_composition && purpose != Purpose::Prune;
    // From here nobody can see what a Namespace or CRD would take along.
    let protected = is_kept_by_annotation || is_container(&object.kind) || stored.is_some_and(|stored| stored.patch);

    let request = DeletionRequest::new(purpose, &object, manifest, Origin::Made, task.approvals);
    gate::decide_blindly(&DeletionRequest { protected, disposable: gate::is_disposable(head), over_limit, ..request })
}

/// Where each delivered object is. Of two works that hold one, the later counts.
fn placements<'a>(works: impl IntoIterator<Item = &'a Work>) -> Placements<'a> {
    works.into_iter().flat_map(|work| work.items().iter().map(move |item| (item.identity(), (work, item)))).collect()
}

/// Where each delivered object is, among the works that are not being deleted.
fn staying_placements(works: &[Work]) -> Placements<'_> {
    placements(works.iter().filter(|work| !work.leaving()))
}

/// Gives each StatefulSet that may not shrink the pods that it has, and returns the gate's refusals.
fn keep_from_shrinking(
    task: &Task,
    manifests: &mut [(usize, Value)],
    placements: &Placements,
) -> Vec<(usize, Refusal)> {
    let mut refusals = Vec::new();
    for (index, manifest) in manifests {
        let object = subject(manifest, "");
        let Some((_, delivered)) = placements.get(&(&object).into()) else { continue };
        if !kinds::is_stateful_set(&object.kind) || !stateful_set::sheds_claims(&delivered.manifest, manifest) {
            continue;
        }
        let request = DeletionRequest {
            disposable: gate::is_disposable(manifest),
            ..DeletionRequest::new(Purpose::Shrink, &object, &delivered.manifest, Origin::Made, task.approvals)
        };
        if let Err(refusal) = gate::decide_blindly(&request) {
            stateful_set::keep_pods(manifest, &delivered.manifest);
            refusals.push((*index, refusal));
        }
    }
    refusals
}

/// The desired manifests as items, each with the index of its entry.
fn items(
    inventory: &Inventory,
    manifests: Vec<(usize, Value)>,
    placements: &Placements,
    plural: impl Fn(&KindRef) -> Option<String>,
) -> Result<Vec<(usize, Item)>, DeliveryError> {
    let scaled: HashSet<_> = manifests.iter().filter_map(|(_, manifest)| hub::scale_target(manifest)).collect();
    let crd_plurals: HashMap<usize, String> = manifests
        .iter()
        .filter_map(|(index, crd)| Some((*index, crd["spec"]["names"]["plural"].as_str()?.into())))
        .collect();

    let item = |entry: EntryRef, manifest: Value| {
        let object = subject(&manifest, "");
        let own_plural = inventory.index.definition(&object).and_then(|crd| crd_plurals.get(&crd).cloned());
        let plural = own_plural.or_else(|| plural(&object.kind));
        let desired = hub::DesiredObject {
            entry: entry.get(),
            modes: &entry.static_modes()?,
            manifest,
            plural: plural.as_deref(),
            autoscaled: scaled.contains(&(object.kind.kind.clone(), object.namespace.clone(), object.name.clone())),
            composition: inventory.task.composition,
            hash_key: inventory.task.hash_key_for(entry.get())?,
        };
        Item::new(desired, placements.get(&(&object).into()).copied())
            .map_err(|error| Fault::stalled(error.to_string()))
    };

    let mut items = Vec::new();
    for (index, manifest) in manifests {
        let item = item(inventory.entry(index), manifest).map_err(|fault| DeliveryError::Entry(index, fault))?;
        items.push((index, item));
    }
    Ok(items)
}

/// The entries behind the first readiness group that is not ready. Their objects stay in the works as they are.
fn behind_unready_group(inventory: &Inventory, items: &[(usize, Item)], placements: &Placements) -> HashSet<usize> {
    let asks_for_order = |entry: EntryRef| entry.static_modes().is_ok_and(|modes| hub::is_ordered(entry.get(), &modes));
    if inventory.task.dry_run || !items.iter().any(|(index, _)| asks_for_order(inventory.entry(*index))) {
        return HashSet::new();
    }

    let items: HashMap<usize, &Item> = items.iter().map(|(index, item)| (*index, item)).collect();
    let lets_next_group_start = |index: &usize| {
        let entry = inventory.entry(*index);
        if entry.get().awaits().is_some() {
            return order::lets_pass(entry.get());
        }
        let Some(item) = items.get(index) else { return true };
        let Some((work, delivered)) = placements.get(&item.identity()) else { return false };
        delivered.shares_readiness_with(item)
            && order::lets_pass_as(entry.get(), &delivered_state(entry, work, delivered))
    };
    let groups = order::waves(&inventory.entries).into_iter().map(|wave| wave.steps.concat());
    groups.skip_while(|members| members.iter().all(lets_next_group_start)).skip(1).flatten().collect()
}

/// The state of an entry whose manifest is in a work.
fn delivered_state(entry: EntryRef, work: &Work, item: &Item) -> ResourceState {
    let auto_health = entry.static_modes().is_ok_and(|modes| modes.auto_health);
    let ready_since = entry.ready_since();
    let scope = entry.current_scope();
    let was_ready = ready_since.is_some() && scope != StateScope::AnySynthesis;
    let earlier = if was_ready { Earlier::Ready } else { Earlier::NotReady };
    let verdict = hub::item_readiness(work, item, ReadyWhen::of(&entry.rules().checks, auto_health), earlier);

    let state = ResourceState { reconciled: true, synthesis: scope.to_string(), ..Default::default() };
    match hub::screened(verdict, work, item, entry.inventory.has_secrets) {
        Verdict::Ready(_) => ResourceState {
            monitored: monitoring::of_delivered(entry, hub::current_view(work, item).as_ref()),
            ready: ready_since.or_else(|| Some(entry.task().now())),
            ..state
        },
        Verdict::Waiting(waiting) => ResourceState { waiting, ..state },
        Verdict::Failed(waiting) => {
            ResourceState { waiting, live: Some(Live { failed: true, ..Default::default() }), ..state }
        }
    }
}
