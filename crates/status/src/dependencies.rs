//! `dependsOn`: the order in which Compositions are synthesized and deleted.
//!
//! A Composition is synthesized only once its dependencies are ready, and its objects are deleted only once its
//! dependents are gone. The watcher decides both, since only it knows all Compositions, and records the answer in
//! `status.dependencyStatus`. In the functions here, `find` looks a Composition up by its key.

use std::collections::HashSet;
use std::hash::Hash;

use rondo_api::{BlockedBy, Composition, DependencyStatus, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::words::first_few;

/// The [`BlockedBy::reason`] of a dependency that does not exist.
pub const DEPENDENCY_NOT_FOUND: &str = "DependencyNotFound";
const DEPENDENCY_NOT_READY: &str = "DependencyNotReady";
const DEPENDENT_NOT_DELETED: &str = "DependentNotDeleted";

/// The most Compositions that a status lists.
const MAX_LISTED: usize = 50;

/// The Compositions that this one depends on.
pub fn of(composition: &Composition) -> impl Iterator<Item = Key> + '_ {
    let own_namespace = composition.metadata.namespace.as_deref().unwrap_or_default();
    composition.spec.depends_on.iter().filter(|dependency| !dependency.name.is_empty()).map(move |dependency| {
        let namespace = if dependency.namespace.is_empty() { own_namespace } else { &dependency.namespace };
        Key::new(namespace, &dependency.name)
    })
}

/// What keeps a Composition from being synthesized, if anything does.
pub fn blocking_synthesis<'a>(
    composition: &Composition,
    find: impl Fn(&Key) -> Option<&'a Composition>,
) -> Option<DependencyStatus> {
    if cycle(composition, &find).is_some() {
        let reason = reasons::CIRCULAR_DEPENDENCY.into();
        return Some(DependencyStatus { blocked: true, reason, blocked_by: Vec::new() });
    }
    let blockers = of(composition).filter_map(|key| match find(&key) {
        None => Some(blocker(key, DEPENDENCY_NOT_FOUND)),
        Some(dependency) if is_ready(dependency) => None,
        Some(_) => Some(blocker(key, DEPENDENCY_NOT_READY)),
    });
    blocked_by(reasons::WAITING_ON_DEPENDENCIES, blockers)
}

fn is_ready(composition: &Composition) -> bool {
    composition.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some())
}

/// What keeps a Composition from being deleted, given the Compositions that depend on it.
pub fn blocking_deletion<'a>(
    composition: &Composition,
    dependents: impl Iterator<Item = &'a Composition>,
    find: impl Fn(&Key) -> Option<&'a Composition>,
) -> Option<DependencyStatus> {
    let own_key = Key::of(&composition.metadata);
    let own_dependencies = transitive_dependencies(composition, &find);

    let blockers = dependents.filter_map(|dependent| {
        let key = Key::of(&dependent.metadata);
        let is_deleting = meta::deleting(&dependent.metadata);
        let has_finished = is_deleting && !meta::finalized(&dependent.metadata);
        // Members of one cycle that are all being deleted would wait for each other for ever.
        let would_deadlock = key == own_key || (is_deleting && own_dependencies.contains(&key));
        if has_finished || would_deadlock { None } else { Some(blocker(key, DEPENDENT_NOT_DELETED)) }
    });
    blocked_by(reasons::WAITING_ON_DEPENDENTS, blockers)
}

/// The status by which the watcher tells the applier that no dependent is left, so that objects may now be deleted.
pub fn cleared_for_deletion() -> DependencyStatus {
    DependencyStatus { blocked: false, reason: reasons::DELETING.into(), blocked_by: Vec::new() }
}

/// Whether the applier is to work on a Composition as it stands.
pub fn applicable(composition: &Composition) -> bool {
    let Composition { metadata, spec, status } = composition;
    if status.current_synthesis.is_none() || spec.suspend {
        return false;
    }
    if meta::deleting(metadata) {
        return meta::finalized(metadata) && status.dependency_status == Some(cleared_for_deletion());
    }
    true
}

fn blocker(key: Key, reason: &str) -> BlockedBy {
    BlockedBy { name: key.name, namespace: key.namespace, reason: reason.into() }
}

fn blocked_by(reason: &str, blockers: impl Iterator<Item = BlockedBy>) -> Option<DependencyStatus> {
    let blocked_by: Vec<_> = blockers.take(MAX_LISTED).collect();
    if blocked_by.is_empty() {
        return None;
    }
    Some(DependencyStatus { blocked: true, reason: reason.into(), blocked_by })
}

fn transitive_dependencies<'a>(
    composition: &Composition,
    find: &impl Fn(&Key) -> Option<&'a Composition>,
) -> HashSet<Key> {
    let mut seen = HashSet::new();
    let mut to_visit: Vec<Key> = of(composition).collect();
    while let Some(key) = to_visit.pop() {
        if seen.insert(key.clone())
            && let Some(dependency) = find(&key)
        {
            to_visit.extend(of(dependency));
        }
    }
    seen
}

/// A cycle that the Composition is in or depends on, with its first member repeated at the end.
pub fn cycle<'a>(composition: &Composition, find: &impl Fn(&Key) -> Option<&'a Composition>) -> Option<Vec<Key>> {
    let edges = |key: &Key| find(key).into_iter().flat_map(of).collect();
    find_cycle(Key::of(&composition.metadata), of(composition).collect(), edges)
}

/// A cycle that can be reached from `start`, whose own edges are `first`.
///
/// The search is depth-first with a stack of its own, since users decide how long a chain is.
pub fn find_cycle<N: Clone + Eq + Hash>(start: N, first: Vec<N>, edges: impl Fn(&N) -> Vec<N>) -> Option<Vec<N>> {
    let mut on_path = HashSet::from([start.clone()]);
    let mut finished = HashSet::new();
    // Each node from the start to here, with the edges that have yet to be followed from it.
    let mut path = vec![(start, first)];
    while let Some((_, remaining)) = path.last_mut() {
        match remaining.pop() {
            Some(next) if on_path.contains(&next) => {
                let members = path.into_iter().map(|(node, _)| node).skip_while(|node| *node != next);
                return Some(members.chain([next.clone()]).collect());
            }
            Some(next) if finished.contains(&next) => {}
            Some(next) => {
                on_path.insert(next.clone());
                let remaining = edges(&next);
                path.push((next, remaining));
            }
            None => {
                let (node, _) = path.pop()?;
                on_path.remove(&node);
                finished.insert(node);
            }
        }
    }
    None
}

/// A dependency status in a sentence. If the `cycle` behind it is given, the sentence spells that out.
pub fn explain(status: &DependencyStatus, cycle: Option<&[Key]>) -> String {
    if let Some(cycle) = cycle {
        let members: Vec<String> = cycle.iter().map(Key::to_string).collect();
        return format!("dependsOn leads to a cycle: {}", members.join(" -> "));
    }
    first_few(status.blocked_by.iter().map(explain_blocker).collect())
}

fn explain_blocker(blocker: &BlockedBy) -> String {
    let why = match blocker.reason.as_str() {
        DEPENDENCY_NOT_FOUND => "does not exist",
        DEPENDENCY_NOT_READY => "is not ready",
        _ => "depends on this one",
    };
    format!("Composition {}/{} {why}", blocker.namespace, blocker.name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rondo_api::keys::FINALIZER;
    use rondo_slices::fixtures::from;
    use serde_json::json;

    use super::*;

    #[test]
    fn deletion_waits_for_a_dependent_unless_that_has_finished_or_would_wait_in_turn() {
        let time = "2026-01-01T00:00:00Z";
        let alive = json!({"name": "b", "finalizers": [FINALIZER]});
        let deleting = json!({"name": "b", "finalizers": [FINALIZER], "deletionTimestamp": time});
        let finished = json!({"name": "b", "deletionTimestamp": time});
        let in_a_cycle = json!([{"name": "b"}]);
        let cases = [
            // The dependent, what the deleted Composition itself depends on, and whether it waits.
            (&alive, json!([]), true),
            (&deleting, json!([]), true),
            (&finished, json!([]), false),
            (&alive, in_a_cycle.clone(), true),
            (&deleting, in_a_cycle, false),
        ];
        for (metadata, depends_on, waits) in cases {
            let deleted = from(json!({"metadata": {"name": "a"}, "spec": {"dependsOn": depends_on}}));
            let dependent: Composition = from(json!({"metadata": metadata, "spec": {"dependsOn": [{"name": "a"}]}}));
            let status = blocking_deletion(&deleted, [&dependent].into_iter(), |_| Some(&dependent));
            assert_eq!(status.is_some(), waits, "{metadata} and {depends_on}");
        }
    }

    proptest! {
        #[test]
        fn a_cycle_is_found_exactly_when_walks_never_end(
            graph in prop::collection::vec(prop::collection::vec(0..7usize, 0..3), 7),
        ) {
            let mut frontier = HashSet::from([0]);
            for _ in 0..graph.len() {
                frontier = frontier.iter().flat_map(|node| graph[*node].clone()).collect();
            }
            let found = find_cycle(0, graph[0].clone(), |node| graph[*node].clone());
            prop_assert_eq!(found.is_some(), !frontier.is_empty());
            if let Some(cycle) = found {
                prop_assert_eq!(cycle.first(), cycle.last());
                prop_assert!(cycle.windows(2).all(|step| graph[step[0]].contains(&step[1])));
            }
        }
    }
}
