use rondo_api::keys;
use rondo_slices::entry::Entry;
use serde_json::json;

use super::*;
use crate::plan::testing::*;

fn config_map(annotations: &[(&str, &str)]) -> Entry {
    desired("ConfigMap", "a", annotations)
}

/// The live object after somebody has taken a field from us.
fn edited(mut live: Value) -> Value {
    live["metadata"]["managedFields"][0]["fieldsV1"].as_object_mut().unwrap().remove("f:data");
    live
}

fn fought_over() -> Given {
    let mut given = Given::default();
    given.hints.delayed.push(config_map(&[]).stored.object);
    given
}

#[test]
fn only_a_managed_object_is_written() {
    for (entry, expected) in [
        (config_map(&[]), Involvement::Manage),
        (config_map(&[(keys::LIFECYCLE, "referred")]), Involvement::HandsOff),
        (config_map(&[(keys::DISABLE_RECONCILIATION, "true")]), Involvement::HandsOff),
        (with(ready(config_map(&[])), |stored| stored.from_eno = true), Involvement::Observe),
        (with(config_map(&[]), |stored| stored.from_eno = true), Involvement::Manage),
    ] {
        assert_eq!(Given::default().with_desired(&entry, |desired| involvement(desired, None)), expected);
    }
}

#[test]
fn an_absent_object_is_created_unless_it_was_applied_and_may_stay_away() {
    let applied = |entry| Given::default().applied(entry).0;
    let job = entry(json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"ttlSecondsAfterFinished": 1},
    }));
    for (given, entry, expected) in [
        (Given::default(), config_map(&[(keys::DRIFT, "ignore")]), WhenAbsent::Create),
        (Given::default(), applied(config_map(&[])), WhenAbsent::Create),
        (Given::default(), applied(config_map(&[(keys::DRIFT, "report")])), WhenAbsent::ReportDeletion),
        (Given::default(), applied(config_map(&[(keys::DRIFT, "ignore")])), WhenAbsent::IgnoreDeletion),
        (fought_over(), applied(config_map(&[])), WhenAbsent::DelayRepair),
        (fought_over(), config_map(&[]), WhenAbsent::Create),
        (Given::default(), job.clone(), WhenAbsent::Create),
        (Given::default(), applied(job), WhenAbsent::Expired),
    ] {
        assert_eq!(given.with_desired(&entry, when_absent), expected);
    }
}

#[test]
fn a_webhook_is_not_created_before_the_rest_of_its_group() {
    let given = Given::default();
    let decide = |backend| {
        let inventory = given.inventory(vec![desired("ValidatingWebhookConfiguration", "w", &[]), backend]);
        let entry = inventory.entry(0);
        when_absent(&DesiredObject::new(entry, crate::plan::desired::Version::Current, entry.object(), None).unwrap())
    };
    assert!(matches!(decide(desired("Deployment", "backend", &[])), WhenAbsent::Wait(_)));
    assert_eq!(decide(ready(desired("Deployment", "backend", &[]))), WhenAbsent::Create);
}

#[test]
fn an_object_that_is_not_ours_is_shared_or_has_to_be_adoptable() {
    let other = Key::new("home", "other");
    let others = Ownership::Other(Some(other.clone()));
    let mut chart_crd = widget_crd();
    chart_crd.rules.group.number = CHART_CRDS;
    for (entry, ownership, expected, is_checked) in [
        (config_map(&[]), &Ownership::Marked, WhenPresent::Write, false),
        (config_map(&[]), &Ownership::Free, WhenPresent::Write, true),
        (config_map(&[(keys::ADOPT, "true")]), &Ownership::Free, WhenPresent::Write, false),
        (config_map(&[]), &others, WhenPresent::Share(Some(&other)), true),
        (chart_crd.clone(), &others, WhenPresent::Observe, true),
        (chart_crd, &Ownership::Marked, WhenPresent::Write, false),
    ] {
        Given::default().with_desired(&entry, |desired| {
            assert_eq!(when_present(desired, ownership), expected);
            assert_eq!(needs_adoption_check(desired, ownership), is_checked, "{ownership:?}");
        });
    }
}

#[test]
fn drift_is_met_as_the_drift_mode_says() {
    for (given, mode, expected) in [
        (Given::default(), "correct", Update::Write(Purpose::Repair)),
        (fought_over(), "correct", Update::Compare(Purpose::Repair)),
        (Given::default(), "report", Update::Compare(Purpose::Report)),
        (Given::default(), "ignore", Update::IgnoreDrift),
    ] {
        let (entry, live) = given.applied(config_map(&[(keys::DRIFT, mode)]));
        given.with_desired(&entry, |desired| {
            assert_eq!(update(desired, &live, &Ownership::Marked), Update::Keep);
            assert_eq!(update(desired, &edited(live.clone()), &Ownership::Marked), expected);
        });
    }
}

#[test]
fn an_object_whose_updates_are_disabled_only_gets_its_marks() {
    let (entry, live) = Given::default().applied(config_map(&[(keys::DISABLE_UPDATES, "true")]));
    let unmarked = somebody_elses(&live);
    let decide = |given: Given| given.with_desired(&entry, |desired| update(desired, &unmarked, &Ownership::Free));
    assert_eq!(decide(Given::default()), Update::Mark);
    assert_eq!(decide(fought_over()), Update::DelayRepair);
}

#[test]
fn a_field_that_was_taken_over_is_taken_back_but_not_reported() {
    let (_, ours) = Given::default().applied(config_map(&[]));
    let mut changed = ours.clone();
    changed["data"] = json!({"k": "theirs"});
    for (live, purpose, expected) in [
        (ours.clone(), Purpose::Repair, Comparison::Same),
        (edited(ours.clone()), Purpose::Repair, Comparison::Write),
        (edited(ours.clone()), Purpose::Report, Comparison::Same),
        (changed.clone(), Purpose::Change, Comparison::Write),
        (changed, Purpose::Report, Comparison::ReportDrift),
    ] {
        assert_eq!(comparison(&live, &ours, purpose, MANAGER), expected, "{purpose:?}");
    }
}
