use rondo_slices::entry::Entry;
use rondo_slices::fixtures::from;
use serde_json::json;

use super::*;
use crate::gate::{self, Refusal};
use crate::plan::removal::UnwantedObject;
use crate::plan::testing::*;
use crate::plan::{Fault, Part, states};

fn composition(uuid: &str) -> Composition {
    from(json!({
        "metadata": {"name": "c", "namespace": "home", "uid": "c-uid", "finalizers": [rondo_api::keys::FINALIZER]},
        "status": {"currentSynthesis": {"uuid": uuid, "synthesized": "2030-01-01T00:00:00Z"}},
    }))
}

fn deleted() -> Composition {
    let mut composition = composition("1");
    composition.metadata.deletion_timestamp = Some(meta::stamp(now()));
    composition
}

/// The report on these entries, of which the first ones have met these faults.
fn report(given: &Given, entries: Vec<Entry>, faults: Vec<Fault>) -> Report {
    let mut inventory = given.inventory(entries);
    let failed = |(index, fault)| (index, states::failed(inventory.entry(index), fault, None));
    let outcomes = faults.into_iter().enumerate().map(failed).collect();
    inventory.record(outcomes);
    inventory.finish(|_| Some(true))
}

fn map(name: &str) -> Entry {
    desired("ConfigMap", name, &[])
}

fn recorded(report: &Report) -> Composition {
    let before = composition("1");
    let mut after = before.clone();
    assert!(Conclusion::of(report, &before, &[], now()).record(&before, &mut after, now()));
    after
}

#[test]
fn the_mildest_fault_sets_the_pace_and_a_deletion_never_waits_long() {
    let (stalled, transient) = (Fault::stalled("no"), Fault::transient("later"));
    for (composition, faults, expected) in [
        (composition("1"), vec![], None),
        (composition("1"), vec![stalled.clone()], Some(Severity::Stalled)),
        (composition("1"), vec![stalled.clone(), transient], Some(Severity::Retrying)),
        (deleted(), vec![stalled], Some(Severity::Retrying)),
    ] {
        let report = report(&Given::default(), vec![map("a"), map("b")], faults);
        assert_eq!(Conclusion::of(&report, &composition, &[], now()).retry, expected);
    }
}

#[test]
fn a_held_prune_shows_but_leaves_the_synthesis_ready() {
    let given = Given::default();
    let (claim, live) = given.applied(desired("PersistentVolumeClaim", "data", &[]));
    let entries = vec![unwanted(claim), ready(map("a"))];
    let refusal: Refusal = {
        let inventory = given.inventory(entries.clone());
        let entry = inventory.entry(0);
        let request = UnwantedObject { entry, object: entry.object(), live: &live }.gate_request().unwrap();
        gate::decide_blindly(&request).unwrap_err()
    };

    let status = recorded(&report(&given, entries, vec![refusal.into()])).status;
    let current = status.current_synthesis.unwrap();
    let cause = current.progress.unwrap().cause.unwrap();
    assert!(current.ready.is_some());
    assert_eq!((cause.reason.as_str(), status.held_deletions.len()), (reasons::DELETION_HELD, 1));
    assert!(cause.message.ends_with("run `rondo approve -n home c` to delete, or add --keep to release"));
}

#[test]
fn an_object_that_no_part_has_taken_up_is_named() {
    let mut given = Given::default();
    given.settings.part = Some(Part::parse("self.metadata.name == 'ours'").unwrap());
    let after = recorded(&report(&given, vec![ready(map("ours")), map("nobodys")], vec![]));
    let cause = after.status.current_synthesis.unwrap().progress.unwrap().cause.unwrap();
    assert!(cause.message.contains("nobodys: waiting for a process whose --resource-filter"), "{cause:?}");
}

#[test]
fn nothing_is_recorded_for_another_synthesis() {
    let before = composition("1");
    let conclusion = Conclusion::of(&report(&Given::default(), vec![ready(map("a"))], vec![]), &before, &[], now());
    let mut newer = composition("2");
    assert!(!conclusion.record(&before, &mut newer, now()));
    assert_eq!(newer.status, composition("2").status);
}

#[test]
fn a_deletion_ends_only_when_every_entry_is_done_and_no_other_part_is_left() {
    let gone = || with(map("a"), |stored| stored.state.deleted = true);
    let mut with_other_part = deleted();
    with_other_part.status.target.parts.insert("other".into(), "cluster".into());
    for (composition, entries, faults, expected) in [
        (deleted(), vec![gone()], vec![], true),
        (deleted(), vec![gone(), map("b")], vec![], false),
        (deleted(), vec![gone()], vec![Fault::superseded()], false),
        (with_other_part, vec![gone()], vec![], false),
        (composition("1"), vec![gone()], vec![], false),
    ] {
        assert_eq!(report(&Given::default(), entries, faults).ends(&composition), expected);
    }
}
