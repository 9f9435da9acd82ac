//! A change of a deferred input is rolled out and taken back as a revision is.

use super::*;

/// A fleet whose members have the value of the deferred input as their version, which is `first`.
fn fleet_of_input(world: &World, rollout: Value) -> Fleet<'_> {
    let fleet = Fleet::with_input(world, &["canary", "other1", "other2"], rollout, json!({"defer": true}));
    fleet.publish(&[&version("$INPUT(shared)")]);
    world.settle();
    fleet.approve("other");
    fleet.is("Complete", "revision 2");
    fleet
}

#[test]
fn a_bad_input_is_rolled_back_until_it_is_fixed() {
    let world = World::new();
    let fleet = fleet_of_input(&world, json!({"steps": [step("canary")], "onFailure": "Rollback"}));

    world.set_value("shared", "bad");
    fleet.is("RolledBack", "input shared (ConfigMap home/shared)");
    assert_eq!(fleet.versions(), "first first first");
    assert_eq!(world.value("shared"), "bad");

    fleet.spread_input("fixed");
    fleet.is("Complete", "revision 2");
}

#[test]
fn until_its_turn_a_composition_reads_the_earlier_content_whatever_causes_a_synthesis() {
    let world = World::new();
    let mut fleet = fleet_of_input(&world, json!({"steps": [step("canary"), step_with_approval("other")]}));
    world.set_value("shared", "second");
    fleet.is("AwaitingApproval", "the change of input shared");

    fleet.members[1].resynthesize();
    fleet.members[2].edit_spec(json!({"synthesisEnv": [{"name": "A", "value": "b"}]}));
    fleet.add("other3");
    world.restart();
    fleet.is("AwaitingApproval", "other");
    assert_eq!(fleet.versions(), "second first first first");

    fleet.approve("other");
    fleet.is("Complete", "input shared");
    assert_eq!(fleet.versions(), "second second second second");
}

#[test]
fn undoing_an_input_keeps_the_revision() {
    let world = World::new();
    let fleet = fleet_of_input(&world, json!({"steps": [step("canary")]}));
    world.set_value("shared", "bad");
    fleet.is("Paused", "canary");
    assert_eq!(fleet.versions(), "bad first first");

    fleet.undo("");

    assert_eq!(fleet.is("RolledBack", "by hand")["stableRevision"], 2);
    assert_eq!(fleet.versions(), "first first first");
}

#[test]
fn only_the_snapshots_that_an_undo_can_reach_are_kept() {
    let world = World::new();
    let fleet = fleet_of_input(&world, json!({}));

    for edit in 0..14 {
        fleet.spread_input(&edit.to_string());
    }

    assert_eq!(world.records_of_kind("InputSnapshot").len(), 11);
}

#[test]
fn a_shared_input_does_not_pass_a_canary_that_cannot_try_it() {
    let world = World::new();
    let fleet = fleet_of_input(&world, json!({"steps": [step("canary")]}));
    fleet.members[0].edit_spec(json!({"suspend": true})).is("Suspended", "");

    world.set_value("shared", "bad");

    fleet.is("Paused", "no Composition of step canary has proved healthy");
    assert_eq!(fleet.versions(), "first first first");
}
