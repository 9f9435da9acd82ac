use rondo_api::{ResourceState, keys};
use rondo_slices::entry::Entry;

use super::*;
use crate::gate::DeletedBy;
use crate::hooks::{POST_DELETE, PRE_DELETE};
use crate::plan::testing::*;
use crate::plan::{EntryOutcome, Fault, states};

const DELETE: Goal = Goal::Delete(DeletedBy::Person);

/// The operations of a whole reconcile, in words. Everything goes well, except for the objects of these names:
/// `slow` does not become ready or go, `broken` fails, `stale` finds the synthesis superseded, and `blocker` is found
/// to be in the way.
fn steps(goal: Goal, entries: Vec<Entry>) -> Vec<String> {
    let given = Given { goal, ..Given::default() };
    let mut inventory = given.inventory(entries);
    let mut sequencer = Sequencer::new();
    let mut words = Vec::new();
    while let Some(step) = sequencer.next_step(&mut inventory) {
        let name = |index: &usize| inventory.entry(*index).object().name.as_str();
        match step {
            ReconcileStep::Each(operation, entries) => {
                let verb = match operation {
                    Operation::Apply => "apply",
                    Operation::Repair => "repair",
                    Operation::Remove(_) => "remove",
                    Operation::Watch => "watch",
                };
                let open: Vec<usize> = entries.into_iter().filter(|at| !inventory.entry(*at).state().deleted).collect();
                if !open.is_empty() {
                    words.push(format!("{verb} {}", Vec::from_iter(open.iter().map(name)).join(" ")));
                }
                let outcomes = open.iter().map(|index| (*index, outcome(inventory.entry(*index), operation))).collect();
                inventory.record(outcomes);
            }
            ReconcileStep::FindBlockers(entries) => {
                sequencer.found(entries.into_iter().filter(|index| name(index) == "blocker").collect());
            }
            _ => {}
        }
    }
    words.dedup();
    words
}

fn outcome(entry: EntryRef, operation: Operation) -> EntryOutcome {
    match (entry.object().name.as_str(), operation) {
        ("broken", _) => states::failed(entry, Fault::stalled("no"), None),
        ("stale", _) => states::failed(entry, Fault::superseded(), None),
        ("slow", _) => EntryOutcome::of(ResourceState { reconciled: true, ..Default::default() }),
        (_, Operation::Remove(_)) => EntryOutcome::of(states::finished(entry.task(), None)),
        (_, Operation::Watch) => EntryOutcome::default(),
        (_, Operation::Apply | Operation::Repair) => EntryOutcome::of(ready(entry.get().clone()).stored.state),
    }
}

fn map(name: &str) -> Entry {
    desired("ConfigMap", name, &[])
}

fn in_group(name: &str, group: &str) -> Entry {
    desired("ConfigMap", name, &[(keys::READINESS_GROUP, group)])
}

fn in_deletion_group(name: &str, group: &str) -> Entry {
    desired("ConfigMap", name, &[(keys::DELETION_GROUP, group)])
}

#[test]
fn a_group_starts_only_when_the_one_before_is_ready() {
    assert_eq!(steps(APPLY, vec![in_group("b", "2"), in_group("a", "1")]), ["apply a", "apply b"]);
    assert_eq!(steps(APPLY, vec![in_group("b", "2"), in_group("slow", "1")]), ["apply slow"]);
}

#[test]
fn a_prune_waits_until_everything_is_applied_unless_it_is_in_the_way() {
    for (new, old, expected) in [
        ("new", "old", ["apply new", "remove old"]),
        ("slow", "old", ["apply slow", "remove old"]),
        ("broken", "old", ["apply broken", "watch old"]),
        ("broken", "blocker", ["apply broken", "remove blocker"]),
    ] {
        assert_eq!(steps(APPLY, vec![unwanted(map(old)), map(new)]), expected);
    }
}

#[test]
fn a_tombstone_in_a_chosen_group_goes_before_the_next_group_starts() {
    let with_tombstone =
        |name| steps(APPLY, vec![in_group("a", "1"), unwanted(in_group(name, "1")), in_group("b", "2")]);
    assert_eq!(with_tombstone("old"), ["apply a", "remove old", "apply b"]);
    assert_eq!(with_tombstone("slow"), ["apply a", "remove slow"]);
}

#[test]
fn nothing_follows_once_the_synthesis_is_superseded() {
    assert_eq!(steps(APPLY, vec![in_group("stale", "1"), in_group("b", "2"), unwanted(map("old"))]), ["apply stale"]);
}

#[test]
fn an_operator_outlasts_its_webhook_and_its_custom_resources() {
    let operator = |widget| {
        let webhook = desired("ValidatingWebhookConfiguration", "webhook", &[]);
        vec![widget_crd(), desired("Deployment", "operator", &[]), desired("Widget", widget, &[]), webhook]
    };
    let pruned = |widget| operator(widget).into_iter().map(unwanted).collect();
    let in_full = ["remove webhook", "remove widget", "remove operator", "remove widgets.example.com"];
    assert_eq!(steps(APPLY, pruned("widget")), in_full);
    assert_eq!(steps(DELETE, operator("widget")), in_full);
    assert_eq!(steps(APPLY, pruned("slow")), ["remove webhook", "remove slow"]);
    assert_eq!(steps(DELETE, operator("slow")), ["remove webhook", "remove slow"]);
}

#[test]
fn a_deletion_goes_through_its_groups_between_its_hooks() {
    let deletion = |first| {
        let hooks = [POST_DELETE, PRE_DELETE].map(hooks_entry);
        steps(DELETE, [hooks, [in_deletion_group("second", "2"), in_deletion_group(first, "1")]].concat())
    };
    assert_eq!(deletion("first"), ["remove pre-delete", "remove first", "remove second", "remove post-delete"]);
    assert_eq!(deletion("slow"), ["remove pre-delete", "remove slow"]);
}
