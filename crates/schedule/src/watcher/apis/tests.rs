use rondo_api::{Cause, GROUP, keys, reasons};
use rondo_cluster::Update;
use rondo_slices::fixtures::from;
use rondo_typed::instance::{Action, Instance, is_held};
use serde_json::{Value, json};

use crate::watcher::testing::{Harness, SECOND, Seen, synthesizer};
use crate::watcher::{Event, Write};

fn with_api() -> Value {
    json!({"api": {"group": "example.com", "kind": "App", "schema": {"size": "integer"}}})
}

fn own_crd() -> Value {
    json!({"metadata": {"name": format!("synthesizers.{GROUP}")}})
}

fn installed() -> Harness {
    let mut harness = Harness::new();
    harness.send(Event::Definitions(Update::Listed(vec![own_crd()])));
    harness
}

/// A watcher that serves the API of `s`, which has no instances yet.
fn serving() -> Harness {
    let mut harness = installed();
    harness.put_synthesizer(synthesizer(1, with_api()));
    send_instances(&mut harness, Update::Listed(Vec::new()));
    harness
}

fn instance(version: &str, finalizers: &[&str]) -> Box<Instance> {
    let metadata =
        json!({"name": "a", "namespace": "home", "uid": "a", "resourceVersion": version, "finalizers": finalizers});
    from(json!({"apiVersion": "example.com/v1", "kind": "App", "metadata": metadata, "spec": {}}))
}

fn send_instances(harness: &mut Harness, update: Update<Box<Instance>>) -> Seen {
    harness.send(Event::Instances(harness.instance_watches[0].clone(), Ok(update)))
}

fn cause(harness: &Harness, synthesizer: &str) -> Option<Cause> {
    harness.synthesizer(synthesizer).status.api.unwrap().cause
}

fn defines(seen: &Seen) -> bool {
    seen.writes.iter().any(|write| matches!(write, Write::Define(_)))
}

fn undefines(seen: &Seen) -> bool {
    seen.writes.iter().any(|write| matches!(write, Write::Undefine(_)))
}

#[test]
fn a_synthesizer_gets_its_finalizer_before_its_crd() {
    let mut harness = installed();
    harness.refuses = |write| matches!(write, Write::ApiFinalizer(..));
    assert!(!defines(&harness.put_synthesizer(synthesizer(1, with_api()))));

    harness.refuses = |_| false;
    assert!(defines(&harness.wait(SECOND)));
    assert!(is_held(&harness.synthesizer("s").metadata));

    send_instances(&mut harness, Update::Listed(Vec::new()));
    assert_eq!(cause(&harness, "s"), None);
}

#[test]
fn a_refused_crd_stalls_the_api_and_is_tried_again_after_a_pause() {
    let mut harness = installed();
    harness.refuses = |write| matches!(write, Write::Define(_));
    harness.put_synthesizer(synthesizer(1, with_api()));
    assert_eq!(cause(&harness, "s").unwrap().message, "cannot write its CRD: forbidden");

    assert!(!defines(&harness.wait(SECOND * 4)));
    assert!(defines(&harness.wait(SECOND)));
}

#[test]
fn an_instance_that_appears_while_a_change_is_planned_is_checked_too() {
    let mut harness = serving();
    harness.held_plannings = Some(Vec::new());
    let mut without_size = with_api();
    without_size["api"]["schema"] = json!({"colour": "string"});
    harness.edit_synthesizer(without_size);
    let mut sized = instance("1", &[]);
    sized.spec = json!({"size": 3});
    send_instances(&mut harness, Update::Applied(sized));

    let planned = harness.held_plannings.take().unwrap().remove(0).run();
    assert!(!defines(&harness.send(Event::CrdPlanned(planned.into()))));

    assert!(!defines(&harness.wait(SECOND)));
    assert_eq!(cause(&harness, "s").unwrap().reason, reasons::BREAKS_INSTANCES);
}

#[test]
fn a_plan_that_has_failed_stalls_the_api_until_its_next_edit() {
    let mut harness = installed();
    harness.held_plannings = Some(Vec::new());
    harness.put_synthesizer(synthesizer(1, with_api()));

    while let Some(planning) = harness.held_plannings.as_mut().unwrap().pop() {
        harness.send(Event::CrdPlanned(planning.failure().into()));
    }
    assert_eq!(cause(&harness, "s").unwrap().reason, reasons::INVALID_API);

    harness.held_plannings = None;
    assert!(defines(&harness.edit_synthesizer(with_api())));
}

#[test]
fn a_second_synthesizer_does_not_get_the_same_kind() {
    let mut harness = serving();
    let mut second = synthesizer(1, with_api());
    second.metadata.name = Some("second".into());
    assert!(!defines(&harness.put_synthesizer(second)));
    assert_eq!(cause(&harness, "second").unwrap().message, "Synthesizer s has defined apps.example.com first");
}

#[test]
fn a_crd_that_is_no_longer_wanted_stays_until_its_last_instance_has_gone() {
    let mut harness = serving();
    send_instances(&mut harness, Update::Applied(instance("1", &[])));
    assert!(!undefines(&harness.edit_synthesizer(json!({}))));
    assert_eq!(cause(&harness, "s").unwrap().reason, reasons::WAITING_FOR_INSTANCES);

    send_instances(&mut harness, Update::Removed(instance("2", &[])));
    assert!(undefines(&harness.wait(SECOND)));
}

#[test]
fn an_instance_gets_its_finalizer_before_its_composition() {
    let mut harness = serving();
    let seen = send_instances(&mut harness, Update::Applied(instance("1", &[])));
    assert!(matches!(seen.writes[..], [Write::Instance(.., Action::Hold)]));

    let seen = send_instances(&mut harness, Update::Applied(instance("2", &[keys::API_FINALIZER])));
    assert!(matches!(&seen.writes[..], [Write::Instance(.., Action::Create(new))] if new.spec.synthesizer.name == "s"));
}

#[test]
fn instances_are_let_go_when_rondo_is_uninstalled() {
    let mut harness = serving();
    send_instances(&mut harness, Update::Applied(instance("1", &[keys::API_FINALIZER])));
    let seen = harness.send(Event::Definitions(Update::Removed(own_crd())));
    assert!(seen.writes.iter().any(|write| matches!(write, Write::Instance(.., Action::LetGo(None)))));
}
