//! The order in which objects are applied, and in which they go when their Composition is deleted.

use std::collections::BTreeMap;

use rondo_api::ResourceState;
use rondo_manifest::policy::{Group, Rules};
use rondo_objects::identity::{self, describe, is_container, is_crd, is_namespace, is_patch, subject};
use rondo_objects::kinds;
use rondo_slices::entry::{Entry, Index};
use serde_json::Value;

/// One readiness group, as indexes of entries. Its steps go one after another, and the members of a step together.
#[derive(Debug, Default, PartialEq)]
pub struct Wave {
    /// Namespaces and CRDs, other objects, Patches of those, what intercepts requests, and Patches of that.
    pub steps: [Vec<usize>; 5],
    /// The tombstones, which wait for the steps.
    pub tombstones: Vec<usize>,
}

/// The readiness groups, lowest first.
pub fn waves(entries: &[Entry]) -> Vec<Wave> {
    let mut waves: BTreeMap<i64, Wave> = BTreeMap::new();
    for (index, Entry { stored, rules }) in entries.iter().enumerate() {
        let wave = waves.entry(rules.group.number).or_default();
        match stored {
            _ if stored.deleted => wave.tombstones.push(index),
            _ if kinds::intercepts(&stored.object.kind) => wave.steps[3 + usize::from(stored.patch)].push(index),
            _ if stored.patch => wave.steps[2].push(index),
            _ if is_container(&stored.object.kind) => wave.steps[0].push(index),
            _ => wave.steps[1].push(index),
        }
    }
    waves.into_values().collect()
}

/// Parts a group's tombstones into those that are pruned with it, as their author chose, and those that wait for the end.
pub fn pruned_in_group(entries: &[Entry], index: &Index, wave: &Wave) -> (Vec<usize>, Vec<usize>) {
    let pending = || entries.iter().filter(|entry| entry.stored.deleted && !entry.stored.state.deleted);
    let goes_later =
        |entry: &Entry, than: &Entry| !entry.rules.group.explicit || entry.rules.group.number > than.rules.group.number;
    // An operator that leaves with its custom resources has to finalize them first, and needs its rights for that.
    let outlives = |entry: &Entry| {
        !kinds::is_custom(&entry.stored.object.kind)
            && pending().any(|other| index.defines(&other.stored.object) && goes_later(other, entry))
            && pending().any(|other| identity::group(&other.stored.object.kind) == "apps")
    };
    wave.tombstones.iter().partition(|at| {
        let entry = &entries[**at];
        entry.rules.group.explicit && !is_container(&entry.stored.object.kind) && !outlives(entry)
    })
}

/// Whether the groups after an entry's own may start.
pub fn lets_pass(entry: &Entry) -> bool {
    lets_pass_as(entry, &entry.stored.state)
}

/// The same, if the entry had this state.
pub fn lets_pass_as(Entry { stored, rules }: &Entry, state: &ResourceState) -> bool {
    // A CRD may need its operator before it is established, and a claim its pod before it is bound.
    let kind = &stored.object.kind;
    let needs_later = rules.checks.is_empty() && (is_crd(kind) || kinds::is_claim(kind) && !rules.group.explicit);
    // What it awaits may come from an object of a later group.
    if rules.awaits.is_some() {
        return !rules.group.explicit;
    }
    state.ready.is_some() || state.reconciled && needs_later && !stored.patch
}

/// The object of its group that a webhook or policy binding is not created before, since it could lock that out.
pub fn precedes_interceptor<'a>(entries: &'a [Entry], interceptor: &Entry) -> Option<&'a Entry> {
    entries.iter().find(|Entry { stored, rules }| {
        // A custom resource may be refused for want of the defaults that the webhook would give it.
        let may_need_it = kinds::is_custom(&stored.object.kind) && !stored.state.reconciliation_error.is_empty();
        let waits = stored.deleted
            || stored.patch
            || rules.awaits.is_some()
            || kinds::intercepts(&stored.object.kind)
            || may_need_it;
        rules.group.number == interceptor.rules.group.number && !stored.state.reconciled && !waits
    })
}

/// Why an output would never be applied, if an object is in an earlier group than a Namespace that it needs and that
/// does not exist otherwise.
pub fn before_its_namespace(objects: &[Value], exists: impl Fn(&str) -> bool) -> Option<String> {
    let placed = objects.iter().filter(|manifest| !is_patch(manifest)).map(|manifest| {
        let object = subject(manifest, "");
        (Rules::parse(&object.kind.kind, manifest).group.number, object)
    });
    let (namespaces, others): (Vec<_>, Vec<_>) = placed.partition(|(_, object)| is_namespace(&object.kind));
    let namespaces: BTreeMap<_, _> = namespaces.into_iter().map(|(group, object)| (object.name, group)).collect();
    others.iter().find_map(|(own, object)| {
        let later = namespaces.get(&object.namespace).filter(|later| *later > own && !exists(&object.namespace))?;
        Some(format!("{}: {}", describe(object), cannot_wait(*own, &object.namespace, *later)))
    })
}

/// What is said of an object whose Namespace is in a later group.
pub fn cannot_wait(own: i64, namespace: &str, later: i64) -> String {
    format!("it is in readiness group {own}, so it cannot wait for Namespace {namespace} in group {later}")
}

/// Objects that are deleted together, once the stage before is done.
#[derive(Debug, PartialEq)]
pub struct Stage {
    /// Their indexes.
    pub members: Vec<usize>,
    /// Whether they also wait for the objects that have no deletion group.
    pub after_ungrouped: bool,
}

/// The objects with no deletion group, which go at once, and the stages of the rest.
pub fn teardown(entries: &[Entry]) -> (Vec<usize>, Vec<Stage>) {
    let mut ungrouped = Vec::new();
    let mut stages: BTreeMap<(i64, bool, bool), Vec<usize>> = BTreeMap::new();
    let latest = entries.iter().filter_map(|entry| entry.rules.deletion_group).map(|group| group.number).max();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_hooks()) {
        let Some(Group { mut number, explicit }) = entry.rules.deletion_group else {
            ungrouped.push(index);
            continue;
        };
        // A Namespace or CRD takes its contents along, so it cannot go before them.
        let container = is_container(&entry.stored.object.kind);
        if container && latest > Some(number) {
            let contents = entries.iter().filter(|other| entry.stored.contains(&other.stored.object));
            number = contents
                .filter_map(|other| other.rules.deletion_group)
                .map(|group| group.number)
                .fold(number, i64::max);
        }
        stages.entry((number, container, container || !explicit)).or_default().push(index);
    }
    (
        ungrouped,
        stages.into_iter().map(|((_, _, after_ungrouped), members)| Stage { members, after_ungrouped }).collect(),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rondo_api::keys;
    use rondo_slices::fixtures::entries;
    use serde_json::json;

    use super::*;

    /// The first is Namespace `n0`, which holds all the rest.
    fn objects(groups: &[(usize, Option<i64>)], key: &str) -> Vec<Entry> {
        let object = |(index, (kind, group)): (usize, &(usize, Option<i64>))| {
            let kind = if index == 0 { "Namespace" } else { ["ConfigMap", "Pod"][*kind] };
            let annotations = group.map(|group| json!({key: group.to_string()}));
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": format!("n{index}"), "namespace": "n0", "annotations": annotations}})
        };
        entries(groups.iter().enumerate().map(object).collect())
    }

    fn groups() -> impl Strategy<Value = Vec<(usize, Option<i64>)>> {
        prop::collection::vec(
            (0..2usize, prop::option::of(prop::sample::select(vec![-100, -1, 0, 5, 100, 200]))),
            1..12,
        )
    }

    proptest! {
        #[test]
        fn every_object_is_applied_once_in_ascending_groups(groups in groups()) {
            let entries = objects(&groups, keys::READINESS_GROUP);
            let order: Vec<usize> = waves(&entries).into_iter().flat_map(|wave| wave.steps).flatten().collect();
            prop_assert!(order.is_sorted_by_key(|index| (entries[*index].rules.group.number, *index != 0)));
            let mut all = order;
            all.sort();
            prop_assert_eq!(all, (0..entries.len()).collect::<Vec<_>>());
        }

        #[test]
        fn a_namespace_is_deleted_after_all_that_it_holds(groups in groups()) {
            let entries = objects(&groups, keys::DELETION_GROUP);
            let (ungrouped, stages) = teardown(&entries);
            prop_assert_eq!(stages.last(), Some(&Stage { members: vec![0], after_ungrouped: true }));
            let order: Vec<usize> = stages.into_iter().flat_map(|stage| stage.members).filter(|index| *index != 0).collect();
            prop_assert!(order.is_sorted_by_key(|index| entries[*index].rules.deletion_group.map(|group| group.number)));
            prop_assert_eq!(ungrouped.len() + order.len() + 1, entries.len());
        }
    }
}
