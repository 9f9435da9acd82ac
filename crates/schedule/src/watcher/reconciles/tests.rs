use rondo_api::messages::{ApplyWork, ObjectRef, Receipt};
use rondo_api::{ResourceSlice, Severity};
use rondo_cluster::Update;
use rondo_manifest::marks;
use rondo_objects::identity::{self, Key};
use rondo_objects::meta;
use rondo_slices::fixtures::from;
use rondo_status::inputs;
use serde_json::json;

use crate::watcher::testing::{Harness, SECOND, Seen, ready_composition, slice};
use crate::watcher::tracking::{ObservedMarks, ObservedMetadata, SliceSummary};
use crate::watcher::{Duty, Event, News, Queued, Reason, Work};

fn config_map(name: &str) -> ObjectRef {
    identity::object(&identity::kind("v1", "ConfigMap"), &Key::new("home", name))
}

/// The slice of the Composition `a`, whose ConfigMap `applied` the applier left in this version.
fn applied_slice(version: u64, interval_millis: i64) -> ResourceSlice {
    let manifest =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "applied", "namespace": "home"}});
    let live = json!({"uid": "applied", "resourceVersion": version.to_string(), "mark": "hash", "fields": "intact"});
    let mut slice = slice("a", "a");
    slice.spec.resources = vec![from(json!({"manifest": manifest.to_string()}))];
    slice.status.resources = vec![from(json!({"reconciled": true, "live": live, "intervalMillis": interval_millis}))];
    slice
}

/// A ConfigMap with the marks of the Composition `a`.
fn observed(name: &str, version: u64, fields: &str) -> (Key, ObservedMetadata) {
    let live = json!({"metadata": {"uid": name, "resourceVersion": version.to_string()}});
    let marks =
        ObservedMarks { set: marks::set_of(&Key::new("home", "a")), mark: "hash".into(), fields: fields.into() };
    let observed = ObservedMetadata {
        revision: inputs::revision_of("", &live),
        listed_as: None,
        terminating: false,
        marks: Some(marks.into()),
    };
    (Key::new("home", name), observed)
}

/// A watcher that has found the ready Composition `a` and its ConfigMap as they should be.
fn settled() -> Harness {
    let mut harness = Harness::new();
    let mut composition = ready_composition("a");
    let progress = from(json!({"context": meta::context(&composition)}));
    composition.status.current_synthesis.as_mut().unwrap().progress = Some(progress);
    harness.put_slice(&applied_slice(1, 0));
    assert!(harness.put_composition(composition).published.is_empty());

    report(&mut harness, News::Served(config_map("").kind, true));
    let listed = Update::Listed(vec![observed("applied", 1, "intact")]);
    assert!(report(&mut harness, News::Changed(listed, 1)).published.is_empty());
    harness
}

fn report(harness: &mut Harness, news: News) -> Seen {
    harness.send(Event::Objects(harness.watches[0].clone(), news))
}

fn change(harness: &mut Harness, name: &str, version: u64, fields: &str) -> Seen {
    report(harness, News::Changed(Update::Applied(observed(name, version, fields)), version))
}

#[track_caller]
fn reconcile(seen: Seen, expected: Reason) -> ApplyWork {
    let [Work::Apply(work, reason)] = &seen.published[..] else { panic!("expected one reconcile") };
    assert_eq!(*reason, expected);
    work.clone()
}

fn receipt(work: &ApplyWork) -> Receipt {
    Receipt { job: work.job.clone(), token: work.token.clone(), ..Default::default() }
}

#[test]
fn only_a_change_to_the_applied_fields_is_drift() {
    let mut harness = settled();
    assert!(change(&mut harness, "applied", 2, "intact").published.is_empty());
    let work = reconcile(change(&mut harness, "applied", 3, "edited"), Reason::ObjectsChanged);
    assert_eq!(work.hints.changed, [config_map("applied")]);
}

#[test]
fn a_marked_object_that_no_slice_lists_is_reported_once_as_an_orphan() {
    let mut harness = settled();
    let work = reconcile(change(&mut harness, "unlisted", 2, "intact"), Reason::ObjectsChanged);
    assert_eq!(work.hints.orphans, [config_map("unlisted")]);

    harness.send(Event::Receipt(receipt(&work)));
    assert!(change(&mut harness, "unlisted", 3, "intact").published.is_empty());
}

#[test]
fn the_appliers_own_write_is_not_taken_for_drift_while_the_cache_of_slices_is_behind() {
    let mut harness = settled();
    let work = reconcile(change(&mut harness, "applied", 2, "edited"), Reason::ObjectsChanged);
    assert!(change(&mut harness, "applied", 3, "new").published.is_empty());

    let receipt = Receipt { slice_version: "1000".into(), ..receipt(&work) };
    assert!(harness.send(Event::Receipt(receipt)).published.is_empty());
    // The slice never shows that version, so the wait has a limit.
    reconcile(harness.wait(SECOND * 5), Reason::ObjectsChanged);
}

#[test]
fn a_lost_slice_is_reported_again_if_a_new_synthesis_has_reused_it() {
    let mut harness = settled();
    let removal = Event::Slices(Update::Removed(SliceSummary::of(&slice("a", "a"), "")), 1000);
    let work = reconcile(harness.send(removal), Reason::SlicesLost);
    assert!(harness.send(Event::Receipt(receipt(&work))).published.is_empty());

    let mut composition = harness.composition("a");
    composition.status.current_synthesis.as_mut().unwrap().uuid = "second".into();
    reconcile(harness.put_composition(composition), Reason::SlicesLost);
}

#[test]
fn a_failed_reconcile_is_retried_after_a_backoff_with_its_hints() {
    let mut harness = settled();
    let work = reconcile(change(&mut harness, "applied", 2, "edited"), Reason::ObjectsChanged);
    let failure = Receipt { retry: Some(Severity::Stalled), ..receipt(&work) };
    assert!(harness.send(Event::Receipt(failure)).published.is_empty());
    // A late receipt of success does not call the retry off.
    assert!(harness.send(Event::Receipt(receipt(&work))).published.is_empty());

    assert_eq!(reconcile(harness.wait(SECOND), Reason::Retry).hints.changed, [config_map("applied")]);
}

#[test]
fn the_fourth_repair_in_a_row_waits_and_the_applier_is_told_so() {
    let mut harness = settled();
    for version in 2..5 {
        let work = reconcile(change(&mut harness, "applied", version, "edited"), Reason::ObjectsChanged);
        assert_eq!(work.hints.delayed, []);
        harness.send(Event::Receipt(receipt(&work)));
    }

    let work = reconcile(change(&mut harness, "applied", 5, "edited"), Reason::ObjectsChanged);
    assert_eq!(work.hints.changed, []);
    assert_eq!(work.hints.delayed, [config_map("applied")]);
    harness.send(Event::Receipt(receipt(&work)));

    let work = reconcile(harness.wait(SECOND), Reason::ObjectsChanged);
    assert_eq!(work.hints.changed, [config_map("applied")]);
    assert_eq!(work.hints.delayed, []);
}

#[test]
fn a_reconcile_interval_comes_round_and_is_named() {
    let mut harness = settled();
    assert!(harness.put_slice(&applied_slice(1, 10_000)).published.is_empty());
    assert!(harness.wait(SECOND * 9).published.is_empty());
    assert_eq!(reconcile(harness.wait(SECOND * 2), Reason::Interval).hints.due, [10_000]);
}

#[test]
fn objects_that_cannot_be_watched_are_polled() {
    let mut harness = settled();
    assert!(report(&mut harness, News::Denied("forbidden".into())).published.is_empty());
    assert!(reconcile(harness.wait(SECOND * 660), Reason::Interval).hints.all);
}

#[test]
fn a_suspended_composition_gets_no_reconcile_until_it_is_resumed() {
    let mut harness = settled();
    let mut composition = harness.composition("a");
    composition.spec.suspend = true;
    harness.put_composition(composition.clone());
    assert!(change(&mut harness, "applied", 2, "edited").published.is_empty());

    composition.spec.suspend = false;
    assert_eq!(reconcile(harness.put_composition(composition), Reason::Resumed).hints.changed, [config_map("applied")]);
}

#[test]
fn a_new_watcher_reconciles_what_is_unfinished_unless_a_message_for_it_is_on_the_bus() {
    let mut harness =
        Harness::with(Duty::All, Queued { reconciles: [Key::new("home", "a")].into(), ..Queued::default() });
    let mut put_unfinished = |name| {
        let mut composition = ready_composition(name);
        composition.status.current_synthesis.as_mut().unwrap().ready = None;
        harness.put_composition(composition)
    };
    assert!(put_unfinished("a").published.is_empty());
    reconcile(put_unfinished("b"), Reason::Unfinished);
}
