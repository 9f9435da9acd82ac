//! How a Composition's objects stand, by what their slices record.

use rondo_reconcile::order;
use rondo_slices::entry::Entry;
use serde::Serialize;

use super::component::{Component, Explained, State};
use super::manifest;

/// A readiness group.
#[derive(Serialize)]
pub struct Group {
    /// The group's number.
    pub group: i64,
    /// The group's objects, in the order in which they are applied.
    pub objects: Vec<Component>,
}

/// What Rondo is doing with the Composition's objects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Applying,
    Deleting,
}

/// The readiness groups in order. Objects that have been pruned are left out.
pub(super) fn groups(entries: &[Entry], phase: Phase) -> Vec<Group> {
    let mut groups = Vec::new();
    let mut blocking_group = None;
    for wave in order::waves(entries) {
        let indexes = wave.steps.iter().flatten().chain(&wave.tombstones);
        let members: Vec<&Entry> =
            indexes.map(|index| &entries[*index]).filter(|entry| !entry.stored.is_finished_tombstone()).collect();
        let Some(number) = members.first().map(|entry| entry.rules.group.number) else { continue };

        let objects: Vec<Component> = members.iter().map(|entry| component(entry, phase, blocking_group)).collect();
        let is_blocking = members.iter().zip(&objects).any(|(entry, object)| holds_up_later_groups(entry, object));
        if is_blocking && blocking_group.is_none() {
            blocking_group = Some(number);
        }
        groups.push(Group { group: number, objects });
    }
    groups
}

fn holds_up_later_groups(entry: &Entry, object: &Component) -> bool {
    !entry.stored.deleted && object.state != State::Ready && !order::lets_pass(entry)
}

/// `blocking_group` is the first earlier group that is not ready.
fn component(entry: &Entry, phase: Phase, blocking_group: Option<i64>) -> Component {
    let stored = &entry.stored;
    let state = recorded_trouble(entry).unwrap_or_else(|| untroubled_state(entry, phase, blocking_group));
    Component { id: manifest::id(stored), unwanted: stored.deleted, ..Component::new(stored.object.clone(), state) }
}

/// The state of an object for which an error or a wait is recorded.
fn recorded_trouble(entry: &Entry) -> Option<Explained> {
    let state = &entry.stored.state;
    let is_ready = state.reconciled && state.ready.is_some();
    let has_failed_for_good = state.live.as_ref().is_some_and(|live| live.failed);
    match (state.reconciliation_error.as_str(), state.waiting.as_str()) {
        ("", "") => None,
        // The error of an object that fails open holds nothing up.
        (message, "") | ("", message) if is_ready => Some(State::Ready.because(message)),
        ("", wait) if has_failed_for_good => Some(State::Failed.because(wait)),
        ("", wait) => Some(State::Waiting.because(wait)),
        (error, _) => Some(State::Failed.because(error)),
    }
}

fn untroubled_state(Entry { stored, rules }: &Entry, phase: Phase, blocking_group: Option<i64>) -> Explained {
    let state = &stored.state;
    if phase == Phase::Deleting && state.deleted {
        State::Ready.because("Rondo is done with it")
    } else if phase == Phase::Deleting {
        State::Idle.because("it is to be deleted")
    } else if stored.deleted && rules.group.explicit {
        State::Idle.because("it is to be pruned")
    } else if stored.deleted {
        State::Idle.because("it is to be pruned when all wanted objects are applied")
    } else if state.deleted {
        State::Ready.because("its reconciliation is disabled")
    } else if stored.patch && state.ready.is_some() {
        State::Ready.because("it is patched")
    } else if state.reconciled && state.ready.is_some() {
        State::Ready.unexplained()
    } else if let Some(group) = blocking_group {
        State::Idle.because(format!("it waits for group {group}"))
    } else {
        State::Idle.because("it has not been applied yet")
    }
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;
    use rondo_slices::fixtures::{entries, from};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_waits_for_the_first_earlier_group_that_is_not_ready() {
        let in_group = |group: &str| {
            let metadata = json!({"name": group, "annotations": {keys::READINESS_GROUP: group}});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        };
        let ready = json!({"reconciled": true, "ready": "2026-01-01T00:00:00Z"});
        let cases = [
            // What is recorded of the first object, its state, and what is said of the second.
            (json!({}), State::Idle, "it waits for group 1"),
            (json!({"reconciled": true, "waiting": "it starts"}), State::Waiting, "it waits for group 1"),
            (json!({"reconciliationError": "refused"}), State::Failed, "it waits for group 1"),
            (ready, State::Ready, "it has not been applied yet"),
        ];
        for (recorded, first_state, second_message) in cases {
            let mut entries = entries(vec![in_group("1"), in_group("2")]);
            entries[0].stored.state = from(recorded.clone());
            let groups = groups(&entries, Phase::Applying);
            assert_eq!(groups[0].objects[0].state, first_state, "{recorded}");
            assert_eq!(groups[1].objects[0].message, second_message, "{recorded}");
        }
    }
}
