//! `dependsOn`: the order in which Compositions are synthesized and deleted.

use std::collections::HashSet;

use rondo_api::{BlockedBy, Composition, DependencyStatus, reasons};
use rondo_objects::identity::Key;
use rondo_objects::meta;

/// The most Compositions that a status lists.
const LISTED: usize = 50;

/// The Compositions that this one depends on.
pub fn of(composition: &Composition) -> impl Iterator<Item = Key> + '_ {
    let own = composition.metadata.namespace.as_deref().unwrap_or_default();
    let named = composition.spec.depends_on.iter().filter(|dependency| !dependency.name.is_empty());
    named.map(move |other| Key::new(if other.namespace.is_empty() { own } else { &other.namespace }, &other.name))
}

/// What keeps a Composition from being synthesized, if anything does.
pub fn blocking_synthesis<'a>(
    composition: &Composition,
    find: impl Fn(&Key) -> Option<&'a Composition>,
) -> Option<DependencyStatus> {
    if cycle(composition, &find).is_some() {
        return Some(DependencyStatus {
            blocked: true,
            reason: reasons::CIRCULAR_DEPENDENCY.into(),
            blocked_by: Vec::new(),
        });
    }
    let blocker = |key: Key| match find(&key) {
        None => Some((key, "DependencyNotFound")),
        Some(other) if other.status.current_synthesis.as_ref().is_some_and(|current| current.ready.is_some()) => None,
        Some(_) => Some((key, "DependencyNotReady")),
    };
    status(reasons::WAITING_ON_DEPENDENCIES, of(composition).filter_map(blocker))
}

/// What keeps a Composition from being deleted, given those that depend on it.
pub fn blocking_deletion<'a>(
    composition: &Composition,
    dependents: impl Iterator<Item = &'a Composition>,
    find: impl Fn(&Key) -> Option<&'a Composition>,
) -> Option<DependencyStatus> {
    let (own, below) = (Key::of(&composition.metadata), closure(composition, &find));
    // Deleting members of one cycle would wait for each other for ever.
    let waits = |other: &&Composition| {
        let key = Key::of(&other.metadata);
        key != own && !(meta::deleting(&other.metadata) && (!meta::finalized(&other.metadata) || below.contains(&key)))
    };
    status(
        reasons::WAITING_ON_DEPENDENTS,
        dependents.filter(waits).map(|other| (Key::of(&other.metadata), "DependentNotDeleted")),
    )
}

/// The watcher's word that a Composition's objects may now be deleted. Without it the applier cannot know that no
/// dependent is left.
pub fn cleared_for_deletion() -> DependencyStatus {
    DependencyStatus { blocked: false, reason: reasons::DELETING.into(), blocked_by: Vec::new() }
}

/// Whether the applier is to work on a Composition as it stands.
pub fn applicable(composition: &Composition) -> bool {
    let (metadata, status) = (&composition.metadata, &composition.status);
    let cleared = meta::finalized(metadata) && status.dependency_status == Some(cleared_for_deletion());
    status.current_synthesis.is_some() && !composition.spec.suspend && (!meta::deleting(metadata) || cleared)
}

fn status(reason: &str, blockers: impl Iterator<Item = (Key, &'static str)>) -> Option<DependencyStatus> {
    let entry =
        |(key, reason): (Key, &str)| BlockedBy { name: key.name, namespace: key.namespace, reason: reason.into() };
    let blocked_by: Vec<_> = blockers.take(LISTED).map(entry).collect();
    (!blocked_by.is_empty()).then(|| DependencyStatus { blocked: true, reason: reason.into(), blocked_by })
}

fn closure<'a>(composition: &Composition, find: &impl Fn(&Key) -> Option<&'a Composition>) -> HashSet<Key> {
    let (mut seen, mut open) = (HashSet::new(), of(composition).collect::<Vec<_>>());
    while let Some(key) = open.pop() {
        if seen.insert(key.clone()) {
            open.extend(find(&key).into_iter().flat_map(of));
        }
    }
    seen
}

/// A cycle that the Composition is in or depends on, with its first member repeated at the end.
pub fn cycle<'a>(composition: &Composition, find: &impl Fn(&Key) -> Option<&'a Composition>) -> Option<Vec<Key>> {
    let edges = |key: &Key| find(key).into_iter().flat_map(of).collect();
    find_cycle(Key::of(&composition.metadata), of(composition).collect(), edges)
}

/// A cycle that can be reached from `start`, whose own edges are `first`. It walks without recursion.
pub fn find_cycle<N: Clone + Eq + std::hash::Hash>(
    start: N,
    first: Vec<N>,
    edges: impl Fn(&N) -> Vec<N>,
) -> Option<Vec<N>> {
    let (mut on_path, mut finished) = (HashSet::from([start.clone()]), HashSet::new());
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

/// A dependency status in a sentence.
pub fn explain(status: &DependencyStatus, cycle: Option<&[Key]>) -> String {
    if let Some(cycle) = cycle {
        return format!(
            "dependsOn leads to a cycle: {}",
            cycle.iter().map(Key::to_string).collect::<Vec<_>>().join(" -> ")
        );
    }
    let line = |other: &BlockedBy| {
        let why = match other.reason.as_str() {
            "DependencyNotFound" => "does not exist",
            "DependencyNotReady" => "is not ready",
            _ => "depends on this one",
        };
        format!("Composition {}/{} {why}", other.namespace, other.name)
    };
    rondo_objects::words::first_few(status.blocked_by.iter().map(line).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cycle_is_found_exactly_when_walks_never_end(graph in prop::collection::vec(prop::collection::vec(0..7usize, 0..3), 7)) {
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
