//! The order in which objects are applied, and in which they go when their Composition is deleted.
//!
//! Objects are applied by readiness group, lowest first, and a group starts when the one before is ready. Within a
//! group there are five phases, which do not wait for readiness. A Composition is torn down by deletion group.
//!
//! Objects are named by their indexes in the list of entries.

use std::collections::BTreeMap;

use rondo_api::ResourceState;
use rondo_manifest::policy::{Group, Rules};
use rondo_objects::identity::{self, describe, is_container, is_crd, is_namespace, is_patch, subject};
use rondo_objects::kinds;
use rondo_slices::entry::{Entry, Index};
use serde_json::Value;

/// The phases of one readiness group, in order.
#[derive(Clone, Copy)]
enum Phase {
    /// Namespaces and CRDs, which other objects need.
    Containers,
    Objects,
    Patches,
    /// Webhooks and policy bindings. They come late, since they could refuse the objects that they depend on.
    Interceptors,
    PatchesOfInterceptors,
}

impl Phase {
    fn of(entry: &Entry) -> Self {
        let kind = &entry.stored.object.kind;
        if entry.stored.patch {
            return if kinds::intercepts(kind) { Self::PatchesOfInterceptors } else { Self::Patches };
        }
        if kinds::intercepts(kind) {
            Self::Interceptors
        } else if is_container(kind) {
            Self::Containers
        } else {
            Self::Objects
        }
    }
}

/// One readiness group.
#[derive(Debug, Default, PartialEq)]
pub struct Wave {
    /// The members of each phase, which are applied together: Namespaces and CRDs, other objects, Patches of those,
    /// webhooks and policy bindings, and Patches of those.
    pub steps: [Vec<usize>; 5],
    /// The tombstones, which wait for all phases.
    pub tombstones: Vec<usize>,
}

/// The readiness groups, lowest first.
pub fn waves(entries: &[Entry]) -> Vec<Wave> {
    let mut groups: BTreeMap<i64, Wave> = BTreeMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let group = groups.entry(entry.rules.group.number).or_default();
        if entry.stored.deleted {
            group.tombstones.push(index);
        } else {
            group.steps[Phase::of(entry) as usize].push(index);
        }
    }
    groups.into_values().collect()
}

/// Splits a group's tombstones into those that are pruned with the group, because their author chose it, and those that
/// wait until all groups are applied.
pub fn pruned_in_group(entries: &[Entry], index: &Index, group: &Wave) -> (Vec<usize>, Vec<usize>) {
    group.tombstones.iter().partition(|position| {
        let tombstone = &entries[**position];
        tombstone.rules.group.explicit
            && !is_container(&tombstone.stored.object.kind)
            && !may_serve_leaving_operator(entries, index, tombstone)
    })
}

/// An operator that leaves together with its custom resources has to finalize them first. Until they are gone, it needs
/// its workload and its rights, which may be any built-in object.
fn may_serve_leaving_operator(entries: &[Entry], index: &Index, tombstone: &Entry) -> bool {
    if kinds::is_custom(&tombstone.stored.object.kind) {
        return false;
    }
    let unpruned = || entries.iter().filter(|entry| entry.stored.deleted && !entry.stored.state.deleted);
    let goes_later =
        |other: &Entry| !other.rules.group.explicit || other.rules.group.number > tombstone.rules.group.number;

    let custom_resource_goes_later = unpruned().any(|other| index.defines(&other.stored.object) && goes_later(other));
    custom_resource_goes_later && unpruned().any(|other| identity::group(&other.stored.object.kind) == "apps")
}

/// Whether the groups after an entry's own may start, as far as this entry is concerned.
pub fn lets_pass(entry: &Entry) -> bool {
    lets_pass_as(entry, &entry.stored.state)
}

/// Whether the groups after an entry's own could start, if the entry had this state.
pub fn lets_pass_as(entry: &Entry, state: &ResourceState) -> bool {
    // What an object awaits may come from one of a later group.
    if entry.rules.awaits.is_some() {
        return !entry.rules.group.explicit;
    }
    state.ready.is_some() || (state.reconciled && may_need_later_group(entry))
}

/// Whether an object may become ready only once a later group has been applied. A CRD may need its operator before it
/// is established, and a claim its pod before it is bound.
fn may_need_later_group(Entry { stored, rules }: &Entry) -> bool {
    if stored.patch || !rules.checks.is_empty() {
        return false;
    }
    let kind = &stored.object.kind;
    is_crd(kind) || (kinds::is_claim(kind) && !rules.group.explicit)
}

/// An object of the same group that has to be applied before a webhook or policy binding is created, since that could
/// lock the object out.
pub fn precedes_interceptor<'a>(entries: &'a [Entry], interceptor: &Entry) -> Option<&'a Entry> {
    entries.iter().find(|entry| {
        entry.rules.group.number == interceptor.rules.group.number
            && !entry.stored.state.reconciled
            && holds_back_interceptors(entry)
    })
}

fn holds_back_interceptors(Entry { stored, rules }: &Entry) -> bool {
    let kind = &stored.object.kind;
    if stored.deleted || stored.patch || rules.awaits.is_some() || kinds::intercepts(kind) {
        return false;
    }
    // A custom resource may have been refused for want of the defaults that the webhook would give it.
    let may_need_webhook = kinds::is_custom(kind) && !stored.state.reconciliation_error.is_empty();
    !may_need_webhook
}

/// Why an output would never be applied, if one of its objects is in an earlier group than its Namespace. `exists` says
/// whether a Namespace is there already.
pub fn before_its_namespace(objects: &[Value], exists: impl Fn(&str) -> bool) -> Option<String> {
    let mut namespace_groups = BTreeMap::new();
    let mut others = Vec::new();
    for manifest in objects.iter().filter(|manifest| !is_patch(manifest)) {
        let object = subject(manifest, "");
        let group = Rules::parse(&object.kind.kind, manifest).group.number;
        if is_namespace(&object.kind) {
            namespace_groups.insert(object.name, group);
        } else {
            others.push((object, group));
        }
    }

    for (object, group) in others {
        if let Some(&namespace_group) = namespace_groups.get(&object.namespace)
            && namespace_group > group
            && !exists(&object.namespace)
        {
            return Some(format!("{}: {}", describe(&object), cannot_wait(group, &object.namespace, namespace_group)));
        }
    }
    None
}

/// The message for an object whose Namespace is in a later group.
pub fn cannot_wait(own: i64, namespace: &str, later: i64) -> String {
    format!("it is in readiness group {own}, so it cannot wait for Namespace {namespace} in group {later}")
}

/// Objects that a teardown deletes together, once the stage before is done.
#[derive(Debug, PartialEq)]
pub struct Stage {
    /// The indexes of the objects.
    pub members: Vec<usize>,
    /// Whether the stage also waits for the objects that have no deletion group.
    pub after_ungrouped: bool,
}

/// The stages within one deletion group, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Objects that their author put into the group.
    Chosen,
    /// Objects that are in the group because of their kind.
    ByKind,
    /// Namespaces and CRDs.
    Container,
}

/// The order of a teardown: the objects with no deletion group, which go at once, and the stages of the rest.
pub fn teardown(entries: &[Entry]) -> (Vec<usize>, Vec<Stage>) {
    let mut ungrouped = Vec::new();
    let mut stages: BTreeMap<(i64, Rank), Vec<usize>> = BTreeMap::new();
    let last_group = last_deletion_group(entries.iter());

    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_hooks()) {
        let Some(Group { mut number, explicit }) = entry.rules.deletion_group else {
            ungrouped.push(index);
            continue;
        };
        let rank = if is_container(&entry.stored.object.kind) {
            Rank::Container
        } else if explicit {
            Rank::Chosen
        } else {
            Rank::ByKind
        };
        // A Namespace or CRD takes its contents along, so it cannot go before them.
        if rank == Rank::Container && last_group.is_some_and(|last| last > number) {
            let contents = entries.iter().filter(|other| entry.stored.contains(&other.stored.object));
            number = number.max(last_deletion_group(contents).unwrap_or(number));
        }
        stages.entry((number, rank)).or_default().push(index);
    }

    let stages =
        stages.into_iter().map(|((_, rank), members)| Stage { members, after_ungrouped: rank != Rank::Chosen });
    (ungrouped, stages.collect())
}

fn last_deletion_group<'a>(entries: impl Iterator<Item = &'a Entry>) -> Option<i64> {
    entries.filter_map(|entry| entry.rules.deletion_group).map(|group| group.number).max()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rondo_api::keys;
    use rondo_slices::fixtures::entries;
    use serde_json::json;

    use super::*;

    fn manifest(api_version: &str, kind: &str, name: &str, annotations: Value) -> Value {
        let metadata = json!({"name": name, "namespace": "n0", "annotations": annotations});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }

    fn in_group(number: i64) -> Value {
        json!({keys::READINESS_GROUP: number.to_string()})
    }

    #[test]
    fn a_webhook_comes_after_the_objects_of_its_group() {
        let entries = entries(vec![
            manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "a", in_group(1)),
            manifest("v1", "Pod", "a", in_group(1)),
            manifest("v1", "Namespace", "n0", in_group(1)),
        ]);
        let order = waves(&entries)[0].steps.concat();
        let kinds: Vec<&str> = order.iter().map(|index| entries[*index].stored.object.kind.kind.as_str()).collect();
        assert_eq!(kinds, ["Namespace", "Pod", "ValidatingWebhookConfiguration"]);
        assert!(precedes_interceptor(&entries, &entries[order[2]]).is_some());
    }

    #[test]
    fn only_what_may_need_a_later_group_lets_it_start_before_being_ready() {
        let applied = ResourceState { reconciled: true, ..Default::default() };
        for (kind, annotations, expected) in [
            ("Pod", json!({}), false),
            ("Pod", json!({keys::AWAIT: "a value"}), true),
            ("PersistentVolumeClaim", json!({}), true),
            ("PersistentVolumeClaim", in_group(1), false),
            ("PersistentVolumeClaim", json!({keys::READINESS: "true"}), false),
        ] {
            let entries = entries(vec![manifest("v1", kind, "a", annotations.clone())]);
            assert_eq!(lets_pass_as(&entries[0], &applied), expected, "{kind} with {annotations}");
        }
    }

    #[test]
    fn an_object_cannot_precede_a_namespace_that_does_not_exist() {
        let output =
            |group| [manifest("v1", "Namespace", "n0", in_group(2)), manifest("v1", "Pod", "a", in_group(group))];
        assert!(before_its_namespace(&output(1), |_| false).is_some());
        assert_eq!(before_its_namespace(&output(1), |_| true), None);
        assert_eq!(before_its_namespace(&output(2), |_| false), None);
    }

    /// Entries with these kinds, and with these groups in the annotation `key`. The first is always the Namespace `n0`,
    /// which holds all the rest.
    fn objects(groups: &[(usize, Option<i64>)], key: &str) -> Vec<Entry> {
        let object = |(index, (kind, group)): (usize, &(usize, Option<i64>))| {
            let kind = if index == 0 { "Namespace" } else { ["ConfigMap", "Pod"][*kind] };
            let annotations = group.map(|group| json!({key: group.to_string()}));
            manifest("v1", kind, &format!("n{index}"), json!(annotations))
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
            let members = stages.into_iter().flat_map(|stage| stage.members);
            let order: Vec<usize> = members.filter(|index| *index != 0).collect();
            let deletion_group = |index: &usize| entries[*index].rules.deletion_group.map(|group| group.number);
            prop_assert!(order.iter().is_sorted_by_key(deletion_group));
            prop_assert_eq!(ungrouped.len() + order.len() + 1, entries.len());
        }
    }
}
