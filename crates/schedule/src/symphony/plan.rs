//! The next writes that bring a Symphony's Compositions in line with its variations.

use std::collections::BTreeMap;

use rondo_api::{Composition, ObjectMeta, Symphony, SymphonyStatus, Synthesis, Time, keys};
use rondo_objects::identity::{digest, suffixed};
use rondo_objects::meta;
use rondo_objects::names::slot;
use rondo_objects::words::{first_few, shorten};

use super::variation::{self, Variations};

/// The Composition of each slot.
type Members<'a> = BTreeMap<String, &'a Composition>;

/// One write. The writes of one plan may go out together; the next plan is made from their results.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Adds Rondo's finalizer to the Symphony.
    AddFinalizer,
    /// Removes Rondo's finalizer from the Symphony.
    RemoveFinalizer,
    /// Creates a Composition.
    Create(Box<Composition>),
    /// Changes the first Composition's labels, annotations or spec to the second's.
    Update(Box<Composition>, Box<Composition>),
    /// Deletes a Composition.
    Delete(Box<Composition>),
    /// Writes the Symphony's status.
    Status(SymphonyStatus),
}

fn update(member: &Composition, next: Composition) -> Action {
    Action::Update(Box::new(member.clone()), Box::new(next))
}

fn delete(member: &Composition) -> Action {
    Action::Delete(Box::new(member.clone()))
}

/// The next writes for a Symphony, given the Compositions that it controls.
pub fn plan(symphony: &Symphony, owned: &[&Composition]) -> Vec<Action> {
    if meta::deleting(&symphony.metadata) {
        return plan_deletion(symphony, owned);
    }
    if !meta::finalized(&symphony.metadata) {
        return vec![Action::AddFinalizer];
    }

    let variations = variation::by_slot(symphony);
    let (members, unwanted) = assign_slots(&variations, owned);
    let name_of = |slot: &str| match members.get(slot) {
        Some(member) => member.metadata.name.clone().unwrap_or_default(),
        // The name is derived rather than generated, so that a repeated create makes no second Composition.
        None => suffixed(slot, &digest(&[meta::uid(&symphony.metadata), slot], 8), 63),
    };

    let mut annotation_removals = Vec::new();
    let mut changes = Vec::new();
    let mut errors = Vec::new();
    for (slot, variation) in &variations {
        if let Some(error) = variation::unmeetable_dependency(slot, &variations) {
            errors.push(error);
            continue;
        }

        let spec = variation::composition_spec(symphony, variation, name_of);
        match members.get(slot).copied() {
            Some(member) if meta::deleting(&member.metadata) => {}
            Some(member) => {
                let mut next = member.clone();
                variation::remove_emptied(&mut next.metadata.annotations, &variation.annotations);
                if next != *member {
                    annotation_removals.push(update(member, next));
                    continue;
                }
                variation::apply(&mut next, variation, spec);
                if next != *member {
                    changes.push(update(member, next));
                }
            }
            None if variation::dependencies(variation).all(|dependency| members.contains_key(dependency)) => {
                let mut new = empty_member(symphony, name_of(slot));
                variation::apply(&mut new, variation, spec);
                changes.push(Action::Create(Box::new(new)));
            }
            None => {}
        }
    }

    // Annotations leave every Composition before they arrive on any, so that a marker is never on two.
    if !annotation_removals.is_empty() {
        return annotation_removals;
    }
    changes.extend(unwanted.into_iter().filter(|member| !meta::deleting(&member.metadata)).map(delete));
    if !changes.is_empty() {
        return changes;
    }

    let status = status(symphony, &variations, &members, first_few(errors));
    if status == symphony.status { Vec::new() } else { vec![Action::Status(status)] }
}

/// The status of a Symphony one of whose writes the server has refused.
pub fn refused(symphony: &Symphony, refusal: &str) -> SymphonyStatus {
    let error = shorten(refusal, 1000);
    SymphonyStatus { observed_generation: meta::generation(&symphony.metadata), error, ..Default::default() }
}

fn empty_member(symphony: &Symphony, name: String) -> Composition {
    let metadata = ObjectMeta {
        name: Some(name),
        namespace: symphony.metadata.namespace.clone(),
        owner_references: Some(vec![meta::controlled_by("Symphony", &symphony.metadata)]),
        ..Default::default()
    };
    Composition { metadata, ..Default::default() }
}

/// Each variation's Composition, and the Compositions that are left over. Of duplicates, the newest stays.
fn assign_slots<'a>(variations: &Variations, owned: &[&'a Composition]) -> (Members<'a>, Vec<&'a Composition>) {
    let mut best_last = owned.to_vec();
    best_last.sort_by_key(|Composition { metadata, .. }| {
        (!meta::deleting(metadata), metadata.creation_timestamp.clone(), metadata.name.clone())
    });

    let mut members = Members::new();
    let mut unwanted = Vec::new();
    for member in best_last {
        let slot = slot(&member.spec.synthesizer);
        if !variations.contains_key(&slot) {
            unwanted.push(member);
        } else if let Some(duplicate) = members.insert(slot, member) {
            unwanted.push(duplicate);
        }
    }
    (members, unwanted)
}

/// Labels each Composition so that it leaves its objects behind, and then deletes it. The finalizer goes last.
fn plan_deletion(symphony: &Symphony, owned: &[&Composition]) -> Vec<Action> {
    if owned.is_empty() && meta::finalized(&symphony.metadata) {
        return vec![Action::RemoveFinalizer];
    }

    let mut actions = Vec::new();
    for &member in owned {
        if meta::label(&member.metadata, keys::SYMPHONY_DELETING) != Some("true") {
            let mut next = member.clone();
            next.metadata.labels.get_or_insert_default().insert(keys::SYMPHONY_DELETING.into(), "true".into());
            actions.push(update(member, next));
        } else if !meta::deleting(&member.metadata) {
            actions.push(delete(member));
        }
    }
    actions
}

fn status(symphony: &Symphony, variations: &Variations, members: &Members, error: String) -> SymphonyStatus {
    let mut required = Vec::new();
    for (slot, variation) in variations {
        if !variation.optional {
            required.push(up_to_date_synthesis(slot, variations, members));
        }
    }

    // The Symphony reaches a stage when the last of its required Compositions does.
    let latest = |stage: fn(&Synthesis) -> &Option<Time>| {
        let times: Option<Vec<Time>> = required.iter().map(|synthesis| stage((*synthesis)?).clone()).collect();
        times?.into_iter().max()
    };
    SymphonyStatus {
        observed_generation: meta::generation(&symphony.metadata),
        synthesized: latest(|synthesis| &synthesis.synthesized),
        reconciled: latest(|synthesis| &synthesis.reconciled),
        ready: latest(|synthesis| &synthesis.ready),
        error,
    }
}

/// The current synthesis of a slot's Composition, if that reflects the variation as it now is.
fn up_to_date_synthesis<'a>(slot: &String, variations: &Variations, members: &Members<'a>) -> Option<&'a Synthesis> {
    let member = *members.get(slot)?;
    let current = member.status.current_synthesis.as_ref()?;
    let is_up_to_date = !meta::deleting(&member.metadata)
        && current.observed_composition_generation == meta::generation(&member.metadata)
        && variation::unmeetable_dependency(slot, variations).is_none();
    is_up_to_date.then_some(current)
}
