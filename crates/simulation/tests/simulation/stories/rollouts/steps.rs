//! Steps, batches, approvals and failures.

use rondo_objects::selector::Shard;

use super::*;

#[test]
fn no_other_trigger_brings_a_revision_before_its_step() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary"), step_with_approval("production")]});
    let mut fleet = Fleet::new(&world, &["canary1", "canary2", "production1", "other1"], rollout);
    fleet.publish(&[&version("2")]);
    fleet.is("AwaitingApproval", "production");

    fleet.spread_input("second");
    fleet.members[2].resynthesize();
    fleet.add("production2");
    world.restart();
    fleet.spread_input("third");

    fleet.is("AwaitingApproval", "production");
    assert_eq!(fleet.versions(), "2 2 1 1 1");
}

#[test]
fn an_approved_step_waits_while_the_rollout_is_paused() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary"), step_with_approval("production")]});
    let fleet = Fleet::new(&world, &["canary", "production"], rollout);
    fleet.publish(&[&version("2")]);
    fleet.is("AwaitingApproval", "production");

    fleet.annotate(json!({keys::PAUSE: "true", keys::APPROVE: format!("{}/production", fleet.rollout_id())}));
    fleet.is("Paused", "by hand");
    assert_eq!(fleet.versions(), "2 1");

    fleet.annotate(json!({keys::PAUSE: null}));
    fleet.is("Complete", "revision 2");
    assert_eq!(fleet.versions(), "2 2");
}

#[test]
fn no_shard_starts_a_step_while_another_is_away() {
    let shard = |prefix: &str, labels: &str| Options {
        shard: Shard { namespace: None, labels: labels.parse().unwrap() },
        prefix: prefix.into(),
        ..Options::default()
    };
    let canaries = shard("canaries", "ring=canary");
    let world = World::of_shards([canaries.clone(), shard("others", "ring!=canary")]);
    let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary")]}));

    world.restart_with(|options| *options = shard("nobody", "ring=nobody"));
    fleet.publish(&[&version("2")]);
    world.settle();
    assert_eq!(fleet.versions(), "1 1");

    world.restart_with(|options| *options = canaries);
    fleet.is("Complete", "revision 2");
    assert_eq!(fleet.versions(), "2 2");
}

#[test]
fn a_revision_that_fails_the_preflight_touches_no_composition() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({}));
    world.forget_requests();

    let broken_for_one = Function::FailFor("c".into(), vec![version("2")]);
    world.edit(&fleet.pattern.synthesizer, json!({"spec": {"template": broken_for_one.to_template()}}));

    fleet.is("Paused", "1 Composition failed the preflight");
    assert!(world.written("compositions").is_empty());
    assert!(world.written("configmaps").is_empty());
}

#[test]
fn a_deployment_that_never_comes_up_stops_the_rollout_without_any_readiness_check() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({}));

    fleet.publish(&[&version("2"), &deployment("$NAME", "absent")]);
    fleet.is("Paused", "Deployment");
    assert_eq!(fleet.versions().matches('2').count(), 1);

    fleet.publish(&[&version("3")]);
    fleet.is("Complete", "revision 3");
}

#[test]
fn an_unhealthy_canary_is_rolled_back_and_the_others_never_get_its_revision() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary")], "onFailure": "Rollback"});
    let fleet = Fleet::new(&world, &["canary", "other"], rollout);

    fleet.publish(&[&version("bad"), &kv("$NAME-extra", "1")]);

    fleet.is("RolledBack", "canary");
    assert_eq!(fleet.versions(), "1 1");
    assert_eq!(world.deleted("configmaps"), ["canary-extra"]);
}

#[test]
fn those_that_were_unhealthy_before_block_nobody_but_a_step_needs_one_that_is_healthy() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["canary", "ill", "well"], json!({"steps": [step("canary")]}));
    let canary = &fleet.members[0];
    canary.edit_spec(json!({"suspend": true})).is("Suspended", "");
    world.edit(&kv("ill", ""), json!({"data": {"down": "yes"}}));

    fleet.publish(&[&version("2")]);
    fleet.is("Paused", "no Composition of step canary has proved healthy");
    assert_eq!(fleet.versions(), "1 1 1");

    fleet.resume();
    fleet.is("Complete", "revision 2");
    canary.edit_spec(json!({"suspend": false})).ready();
    assert_eq!(fleet.versions(), "2 2 2");
}

#[test]
fn failures_within_the_budget_are_passed_by() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "bad", "c"], json!({"maxFailures": "34%"}));

    fleet.publish(&[&version("$NAME")]);

    assert_eq!(fleet.is("Complete", "revision 2")["steps"][0]["failed"], 1);
    assert_eq!(fleet.versions(), "a bad c");
}

#[test]
fn pinning_or_suspending_an_unhealthy_canary_lets_nobody_else_have_its_revision() {
    for spec in [json!({"suspend": true}), json!({"synthesizer": {"revision": 1}})] {
        let world = World::new();
        let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary")]}));
        fleet.publish(&[&version("bad")]);
        world.run_for(Duration::from_secs(30));
        assert_eq!(fleet.versions(), "bad 1");

        fleet.members[0].edit_spec(spec);

        fleet.is("Paused", "no Composition of step canary has proved healthy");
        assert_eq!(world.value("other"), "1");
    }
}

#[test]
fn the_edit_that_adds_a_rollout_is_rolled_out_and_a_restore_without_statuses_skips_no_step() {
    let world = World::new();
    let mut fleet = Fleet::new(&world, &["canary", "other"], Value::Null);

    fleet.set_rollout(json!({"steps": [step("canary"), step_with_approval("other")]}));
    fleet.publish(&[&version("2")]);
    fleet.is("AwaitingApproval", "other");
    assert_ne!(world.records_of_kind("SynthesizerRevision")[0].annotation(keys::STABLE), "");
    assert_eq!(fleet.versions(), "2 1");

    for member in &fleet.members {
        world.set_status(&member.composition, Value::Null);
    }
    world.set_status(&fleet.pattern.synthesizer, Value::Null);
    world.restart();
    fleet.spread_input("second");
    fleet.is("RolledBack", "a restore");
    assert_eq!(fleet.versions(), "1 1");

    fleet.resume();
    assert_eq!(fleet.is("AwaitingApproval", "other")["stableRevision"], 1);
    assert_eq!(fleet.versions(), "2 1");
}

#[test]
fn no_batch_follows_one_that_only_awaits_a_value() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c", "d"], json!({}));
    let revisions = || fleet.members.iter().filter(|member| member.current()["revision"] == 3).count();
    let awaiting = |value| version(value).note(keys::AWAIT, "$INPUT(shared)");
    fleet.spread_input("");
    fleet.publish(&[&awaiting("2")]);
    fleet.is("Complete", "revision 2");
    world.set_value("shared", "an address");
    world.settle();

    fleet.publish(&[&awaiting("bad")]);

    fleet.is("Paused", "has proved healthy");
    assert_eq!(revisions(), 1);
}

#[test]
fn an_approval_does_not_hold_for_steps_that_were_edited_after_it_was_shown() {
    let world = World::new();
    let rollout = json!({"steps": [step_with_approval("few"), step_with_approval("many")]});
    let fleet = Fleet::new(&world, &["few", "many1", "many2"], rollout);
    fleet.publish(&[&version("2")]);
    let shown = fleet.is("AwaitingApproval", "few");

    let everybody = json!([{"name": "few", "approval": true}]);
    world.edit(&fleet.pattern.synthesizer, json!({"spec": {"rollout": {"steps": everybody}}}));
    fleet.annotate(json!({keys::APPROVE: format!("{}/few", text(&shown, "/id"))}));

    fleet.is("AwaitingApproval", "few");
    assert_eq!(fleet.versions(), "1 1 1");
}

#[test]
fn old_revisions_go_although_the_rollout_never_comes_to_rest() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));

    for edit in 2..30 {
        fleet.publish(&[&version(&edit.to_string())]);
        world.run_for(Duration::from_millis(200));
        // Beyond the newest ten, the stable revision and those of the two members may stay.
        assert!(world.records_of_kind("SynthesizerRevision").len() <= 13);
    }
}
