//! Expands a Symphony into Compositions.

mod foresee;

use std::collections::{BTreeMap, BTreeSet};

pub use foresee::{Foreseen, foresee};
use rondo_api::{
    Composition, CompositionSpec, Dependency, ObjectMeta, Symphony, SymphonyStatus, Synthesis, Time, Variation, keys,
};
use rondo_objects::identity::{digest, suffixed};
use rondo_objects::meta;
use rondo_objects::names::slot;
use rondo_objects::words::{first_few, shorten};
use rondo_status::dependencies::find_cycle;

/// One write. The writes of one plan may go out together; the next plan is made from their results.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Adds Rondo's finalizer to the Symphony, or removes it.
    Finalizer(bool),
    /// Creates a Composition.
    Create(Box<Composition>),
    /// Changes the first Composition's labels, annotations or spec to the second's.
    Update(Box<Composition>, Box<Composition>),
    /// Deletes a Composition.
    Delete(Box<Composition>),
    /// Writes the Symphony's status.
    Status(SymphonyStatus),
}

/// The next writes for a Symphony, given the Compositions that it controls.
pub fn plan(symphony: &Symphony, owned: &[&Composition]) -> Vec<Action> {
    if meta::deleting(&symphony.metadata) {
        return dissolve(symphony, owned);
    }
    if !meta::finalized(&symphony.metadata) {
        return vec![Action::Finalizer(true)];
    }
    let mut variations: BTreeMap<String, &Variation> = BTreeMap::new();
    for variation in &symphony.spec.variations {
        variations.entry(slot(&variation.synthesizer)).or_insert(variation);
    }
    let (members, unwanted) = assign(&variations, owned);
    let name_of = |slot: &str| match members.get(slot) {
        Some(member) => member.metadata.name.clone().unwrap_or_default(),
        // Derived rather than generated, so that a repeated create makes no second Composition.
        None => suffixed(slot, &digest(&[meta::uid(&symphony.metadata), slot], 8), 63),
    };

    let (mut removals, mut changes, mut errors) = (Vec::new(), Vec::new(), Vec::new());
    for (slot, variation) in &variations {
        if let Some(error) = flaw(slot, &variations) {
            errors.push(error);
            continue;
        }
        let spec = spec(symphony, variation, name_of);
        match members.get(slot).copied() {
            Some(member) if meta::deleting(&member.metadata) => {}
            Some(member) => {
                let mut next = member.clone();
                merge(&mut next.metadata.annotations, &variation.annotations, false);
                if next != *member {
                    removals.push(Action::Update(member.clone().into(), Box::new(next)));
                    continue;
                }
                dress(&mut next, variation, spec);
                changes.extend((next != *member).then(|| Action::Update(member.clone().into(), Box::new(next))));
            }
            None if siblings(variation).all(|sibling| members.contains_key(sibling)) => {
                let metadata = ObjectMeta {
                    name: Some(name_of(slot)),
                    namespace: symphony.metadata.namespace.clone(),
                    owner_references: Some(vec![meta::controlled_by("Symphony", &symphony.metadata)]),
                    ..Default::default()
                };
                let mut next = Composition { metadata, ..Default::default() };
                dress(&mut next, variation, spec);
                changes.push(Action::Create(Box::new(next)));
            }
            None => {}
        }
    }
    // Annotations leave every Composition before they arrive on any, so that a marker is never on two.
    if !removals.is_empty() {
        return removals;
    }
    changes.extend(
        unwanted
            .into_iter()
            .filter(|extra| !meta::deleting(&extra.metadata))
            .map(|extra| Action::Delete(extra.clone().into())),
    );
    if !changes.is_empty() {
        return changes;
    }
    let status = status(symphony, &variations, &members, first_few(errors));
    (status != symphony.status).then_some(Action::Status(status)).into_iter().collect()
}

/// The status of a Symphony one of whose writes the server has refused.
pub fn refused(symphony: &Symphony, refusal: &str) -> SymphonyStatus {
    let error = shorten(refusal, 1000);
    SymphonyStatus { observed_generation: meta::generation(&symphony.metadata), error, ..Default::default() }
}

/// Each variation's Composition, and the rest. Of duplicates the newest stays.
fn assign<'a>(
    variations: &BTreeMap<String, &Variation>,
    owned: &[&'a Composition],
) -> (BTreeMap<String, &'a Composition>, Vec<&'a Composition>) {
    let mut owned = owned.to_vec();
    owned.sort_by_key(|member| {
        (!meta::deleting(&member.metadata), member.metadata.creation_timestamp.clone(), member.metadata.name.clone())
    });
    let (mut members, mut unwanted) = (BTreeMap::new(), Vec::new());
    for member in owned {
        match slot(&member.spec.synthesizer) {
            slot if variations.contains_key(&slot) => unwanted.extend(members.insert(slot, member)),
            _ => unwanted.push(member),
        }
    }
    (members, unwanted)
}

fn dissolve(symphony: &Symphony, owned: &[&Composition]) -> Vec<Action> {
    if owned.is_empty() {
        return meta::finalized(&symphony.metadata).then_some(Action::Finalizer(false)).into_iter().collect();
    }
    let step = |member: &&Composition| {
        if meta::label(&member.metadata, keys::SYMPHONY_DELETING) == Some("true") {
            return (!meta::deleting(&member.metadata)).then(|| Action::Delete(Composition::clone(member).into()));
        }
        let mut next = (*member).clone();
        next.metadata.labels.get_or_insert_default().insert(keys::SYMPHONY_DELETING.into(), "true".into());
        Some(Action::Update(Composition::clone(member).into(), Box::new(next)))
    };
    owned.iter().filter_map(step).collect()
}

fn siblings(variation: &Variation) -> impl Iterator<Item = &String> {
    variation.depends_on.iter().map(|sibling| &sibling.synthesizer).filter(|name| !name.is_empty())
}

/// Why a variation's dependencies can never be met.
fn flaw(slot: &String, variations: &BTreeMap<String, &Variation>) -> Option<String> {
    let edges = |slot: &&String| {
        variations.get(*slot).into_iter().flat_map(|variation| siblings(variation)).collect::<Vec<_>>()
    };
    if let Some(unknown) = edges(&slot).into_iter().find(|sibling| !variations.contains_key(*sibling)) {
        return Some(format!("variation {slot} depends on {unknown}, which is not a variation"));
    }
    let cycle: Vec<&str> = find_cycle(slot, edges(&slot), edges)?.into_iter().map(String::as_str).collect();
    Some(format!("variation {slot} depends on a cycle: {}", cycle.join(" -> ")))
}

fn spec(symphony: &Symphony, variation: &Variation, name_of: impl Fn(&str) -> String) -> CompositionSpec {
    let shared = &symphony.spec;
    let mut bindings: Vec<_> = (shared.bindings.iter())
        .map(|binding| variation.bindings.iter().find(|own| own.key == binding.key).unwrap_or(binding))
        .chain(&variation.bindings)
        .cloned()
        .collect();
    let mut keys = BTreeSet::new();
    bindings.retain(|binding| keys.insert(binding.key.clone()));
    let inherited =
        shared.synthesis_env.iter().filter(|env| variation.synthesis_env.iter().all(|own| own.name != env.name));
    let namespace = symphony.metadata.namespace.clone().unwrap_or_default();
    CompositionSpec {
        synthesizer: variation.synthesizer.clone(),
        bindings,
        synthesis_env: variation.synthesis_env.iter().chain(inherited).cloned().collect(),
        depends_on: siblings(variation)
            .map(|sibling| Dependency { name: name_of(sibling), namespace: namespace.clone() })
            .collect(),
        ..Default::default()
    }
}

/// Gives a Composition what its variation says. Fields that a variation cannot express stay as they are.
fn dress(member: &mut Composition, variation: &Variation, spec: CompositionSpec) {
    merge(&mut member.metadata.labels, &variation.labels, true);
    merge(&mut member.metadata.annotations, &variation.annotations, true);
    let CompositionSpec { target, service_account_name, suspend, .. } = std::mem::take(&mut member.spec);
    member.spec = CompositionSpec { target, service_account_name, suspend, ..spec };
}

fn merge(map: &mut Option<BTreeMap<String, String>>, wanted: &BTreeMap<String, String>, add: bool) {
    for (key, value) in wanted {
        if value.is_empty() {
            map.as_mut().map(|map| map.remove(key));
        } else if add {
            map.get_or_insert_default().insert(key.clone(), value.clone());
        }
    }
}

fn status(
    symphony: &Symphony,
    variations: &BTreeMap<String, &Variation>,
    members: &BTreeMap<String, &Composition>,
    error: String,
) -> SymphonyStatus {
    let current = |slot: &String| {
        let member = members.get(slot).filter(|member| !meta::deleting(&member.metadata))?;
        let current = member.status.current_synthesis.as_ref()?;
        (current.observed_composition_generation == meta::generation(&member.metadata)).then_some(current)
    };
    let latest = |time: fn(&Synthesis) -> &Option<Time>| {
        let required = variations.iter().filter(|(_, variation)| !variation.optional);
        let time = |(slot, _)| time(current(slot).filter(|_| flaw(slot, variations).is_none())?).clone();
        required.map(time).collect::<Option<Vec<_>>>()?.into_iter().max()
    };
    SymphonyStatus {
        observed_generation: meta::generation(&symphony.metadata),
        synthesized: latest(|synthesis| &synthesis.synthesized),
        reconciled: latest(|synthesis| &synthesis.reconciled),
        ready: latest(|synthesis| &synthesis.ready),
        error,
    }
}

#[cfg(test)]
mod tests;
