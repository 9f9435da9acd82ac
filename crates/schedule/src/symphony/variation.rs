//! What one variation says of its Composition.

use std::collections::{BTreeMap, BTreeSet};

use rondo_api::{Binding, Composition, CompositionSpec, Dependency, Symphony, Variation};
use rondo_objects::names::slot;
use rondo_status::dependencies::find_cycle;

/// The variation of each slot.
pub type Variations<'a> = BTreeMap<String, &'a Variation>;

/// A Symphony's variations. Of two with the same slot, the first counts.
pub fn by_slot(symphony: &Symphony) -> Variations<'_> {
    let mut variations = Variations::new();
    for variation in &symphony.spec.variations {
        variations.entry(slot(&variation.synthesizer)).or_insert(variation);
    }
    variations
}

/// The slots that a variation depends on.
pub fn dependencies(variation: &Variation) -> impl Iterator<Item = &String> {
    variation.depends_on.iter().map(|dependency| &dependency.synthesizer).filter(|name| !name.is_empty())
}

/// Why a variation's dependencies can never be met, if they cannot.
pub fn unmeetable_dependency(slot: &String, variations: &Variations) -> Option<String> {
    let edges = |slot: &&String| match variations.get(*slot) {
        Some(variation) => dependencies(variation).collect(),
        None => Vec::new(),
    };
    if let Some(unknown) = edges(&slot).into_iter().find(|dependency| !variations.contains_key(*dependency)) {
        return Some(format!("variation {slot} depends on {unknown}, which is not a variation"));
    }

    let cycle: Vec<&str> = find_cycle(slot, edges(&slot), edges)?.into_iter().map(String::as_str).collect();
    Some(format!("variation {slot} depends on a cycle: {}", cycle.join(" -> ")))
}

/// The spec of a variation's Composition. `name_of` gives the name of a slot's Composition.
pub fn composition_spec(
    symphony: &Symphony,
    variation: &Variation,
    name_of: impl Fn(&str) -> String,
) -> CompositionSpec {
    let own_env = &variation.synthesis_env;
    let shared_env = symphony.spec.synthesis_env.iter().filter(|env| own_env.iter().all(|own| own.name != env.name));
    let namespace = symphony.metadata.namespace.clone().unwrap_or_default();
    let dependency = |slot: &String| Dependency { name: name_of(slot), namespace: namespace.clone() };
    CompositionSpec {
        synthesizer: variation.synthesizer.clone(),
        bindings: bindings(symphony, variation),
        synthesis_env: own_env.iter().chain(shared_env).cloned().collect(),
        depends_on: dependencies(variation).map(dependency).collect(),
        ..Default::default()
    }
}

/// The Symphony's bindings, each replaced by the variation's if that has the same key, and then the variation's others.
fn bindings(symphony: &Symphony, variation: &Variation) -> Vec<Binding> {
    let own = &variation.bindings;
    let shared = symphony.spec.bindings.iter();
    let overridden = shared.map(|binding| own.iter().find(|own| own.key == binding.key).unwrap_or(binding));

    let mut seen = BTreeSet::new();
    overridden.chain(own).filter(|binding| seen.insert(&binding.key)).cloned().collect()
}

/// Gives a Composition what its variation says. Fields that a variation cannot express stay as they are.
pub fn apply(member: &mut Composition, variation: &Variation, spec: CompositionSpec) {
    merge(&mut member.metadata.labels, &variation.labels);
    merge(&mut member.metadata.annotations, &variation.annotations);
    let CompositionSpec { target, service_account_name, suspend, .. } = std::mem::take(&mut member.spec);
    member.spec = CompositionSpec { target, service_account_name, suspend, ..spec };
}

/// Removes the labels or annotations to which a variation gives an empty value.
pub fn remove_emptied(map: &mut Option<BTreeMap<String, String>>, wanted: &BTreeMap<String, String>) {
    if let Some(map) = map {
        map.retain(|key, _| wanted.get(key).is_none_or(|value| !value.is_empty()));
    }
}

fn merge(map: &mut Option<BTreeMap<String, String>>, wanted: &BTreeMap<String, String>) {
    remove_emptied(map, wanted);
    for (key, value) in wanted {
        if !value.is_empty() {
            map.get_or_insert_default().insert(key.clone(), value.clone());
        }
    }
}
