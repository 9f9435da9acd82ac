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
fn an_input_that_has_changed_since_a_backup_skips_no_step_after_the_restore() {
    let world = World::new();
    let fleet = fleet_of_input(&world, json!({"steps": [step("canary"), step_with_approval("other")]}));

    world.freeze(Some(Stage::Synthesizer));
    for member in &fleet.members {
        world.set_status(&member.composition, Value::Null);
    }
    world.set_value("shared", "second");
    world.restart();
    world.run_for(Duration::from_secs(5));
    world.freeze(None);

    fleet.is("AwaitingApproval", "the change of input shared");
    assert_eq!(fleet.versions(), "second first first");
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

#[test]
fn an_undo_returns_to_an_input_that_has_been_deleted() {
    let world = World::new();
    let fleet = fleet_of_input(&world, json!({"steps": [step("canary")]}));
    fleet.publish(&[&version("bad")]);
    fleet.is("Paused", "canary");

    world.delete(&kv("shared", ""));
    fleet.undo("");

    fleet.is("RolledBack", "by hand");
    assert_eq!(fleet.versions(), "first first first");
}

/// A fleet whose members each have a deferred input of their own, named `own-NAME`.
fn fleet_with_own_inputs(world: &World, rollout: Value) -> Fleet<'_> {
    let fleet = fleet_of_input(world, rollout);
    for member in &fleet.members {
        let name = format!("own-{}", member.composition.name());
        world.apply(&kv(&name, "first"));
        member.edit_spec(json!({"bindings": [{"key": "shared", "resource": {"name": name}}]})).ready();
    }
    fleet
}

#[test]
fn a_tenants_own_input_does_not_restart_the_rollout_of_a_revision() {
    let world = World::new();
    let fleet = fleet_with_own_inputs(&world, json!({"steps": [step("canary"), step_with_approval("other")]}));
    world.set_value("own-other1", "second");
    fleet.is("AwaitingApproval", "other");
    fleet.publish(&[&version("$INPUT(shared)"), &kv("$NAME-new", "1")]);
    let shown = fleet.is("AwaitingApproval", "revision 3");

    world.set_value("own-other1", "third");

    assert_eq!(fleet.is("AwaitingApproval", "revision 3")["id"], shown["id"]);
}

#[test]
fn an_input_whose_snapshot_is_refused_blocks_no_other() {
    let world = World::new();
    let fleet = fleet_with_own_inputs(&world, json!({}));
    let is_too_large = |call: &Call| call.verb == Verb::Create && call.body["spec"]["input"]["name"] == "own-canary";
    world.intercept(is_too_large, Delivery::Refused(Refusal::new(413, "it is too large")));

    world.set_value("own-canary", "second");
    world.run_for(Duration::from_secs(30));
    world.set_value("own-other1", "second");
    world.run_for(Duration::from_secs(120));

    assert_eq!(fleet.versions(), "first second first");
    assert_has(&fleet.status()["conditions"].to_string(), "it is too large");
}
