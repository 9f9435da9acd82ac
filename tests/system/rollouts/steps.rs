//! A good revision on its way.

use super::*;
use crate::author::{Following, file};

#[test]
fn a_revision_goes_step_by_step_and_the_commands_show_and_steer_it() {
    let world = World::new();
    let steps = [
        step("nobody", json!({"approval": true})),
        step("canary", json!({"soak": "1s"})),
        step("production", json!({"approval": true})),
    ];
    let fleet = Fleet::new(&world, &["canary1", "canary2", "production1", "other1"], json!({"steps": steps}));
    assert_eq!(fleet.conditions(), "Ready");
    let next = fleet.synthesizer().clone().with(json!({"spec": {"template": resource_list(&[&version("2")])}}));

    let diff = run(&mut world.command(&["diff", "-f", "-"]), &file(&[&next])).exits(1).out;
    for part in ["in step canary", "in step production", "after all steps"] {
        assert_has(&diff, part);
    }

    world.apply(&next);
    fleet.is("AwaitingApproval", "production");
    // The synthesizer has to render the old revision for those whose turn has not come.
    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "2 2 1 1");
    assert_eq!(fleet.conditions(), "Reconciling");

    let shown = fleet.rollout(&["status"]).exits(3).out;
    for part in ["Skipped: it has no Composition", "canary      2/2", "rondo rollout approve"] {
        assert_has(&shown, part);
    }
    let status_of = |names: &[&str]| run(world.command(&["status", "-n", &world.namespace]).args(names), "").out;
    assert_has(&status_of(&[]), "is AwaitingApproval");
    assert_has(&status_of(&["other1"]), "revision 1; it awaits its turn");

    fleet.rollout(&["pause"]).exits(0);
    fleet.rollout(&["approve", "--step=production"]).exits(0);
    fleet.is("Paused", "by hand");
    assert_eq!(fleet.conditions(), "");

    fleet.rollout(&["resume"]).exits(0);
    assert_has(&fleet.rollout(&["status", "--watch"]).exits(0).out, "revision 2 is rolled out");
    assert_eq!(fleet.values("k"), "2 2 2 2");
    assert_eq!(fleet.conditions(), "Ready");
    world.event("rollout", "step nobody has no Composition to update, and was skipped");
    assert_has(&fleet.rollout(&["history", "--diff", "1", "2"]).exits(0).out, "+ ");
    assert_has(&fleet.rollout(&["resume"]).exits(2).err, "neither paused nor rolled back");
}

#[test]
fn no_shard_starts_a_step_before_all_have_finished_the_one_before() {
    let world = World::with(&["--composition-label-selector=ring!=canary"]);
    let other_shard = || {
        let prefix = format!("--subject-prefix={}x", world.namespace);
        world.spawn(&["--composition-label-selector=ring=canary", &prefix])
    };
    let canaries = other_shard();
    let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary", json!({}))]}));

    canaries.stop();
    fleet.publish(&[&version("2")]);
    let watching = Following::start(&mut world.command(&["rollout", "status", "--watch", fleet.synthesizer().name()]));
    world.until(fleet.synthesizer(), |live| live["status"]["preflights"][&world.namespace].is_object());
    world.until_idle();
    assert_eq!(
        fleet.is("Progressing", "preflight")["blockers"][0]["composition"],
        format!("{}/canary", world.namespace)
    );
    assert_eq!(fleet.values("k"), "1 1");

    let _canaries = other_shard();
    watching.until("revision 2 is rolled out");
    assert_eq!(fleet.values("k"), "2 2");
    assert_eq!(world.live(fleet.synthesizer())["status"]["rollouts"][&world.namespace]["phase"], "Complete");
}

#[test]
fn the_server_refuses_a_malformed_rollout() {
    let world = World::idle();
    let expression = |operator: &str| json!({"selector": {"matchExpressions": [{"key": "k", "operator": operator}]}});
    let steps = [
        json!({"soak": "soon"}),
        json!({"maxBatch": 0}),
        json!({"name": null}),
        json!({"name": "a/b"}),
        expression("In"),
        expression("Is"),
    ];
    let others = [
        json!({"steps": [{"name": "a"}, {"name": "a"}]}),
        json!({"maxFailures": "ten"}),
        json!({"maxFailures": -1}),
        json!({"onFailure": "Go"}),
    ];

    for rollout in steps.map(|more| json!({"steps": [step("a", more)]})).into_iter().chain(others) {
        let synthesizer = world.app("app").synthesizer.with(json!({"spec": {"rollout": rollout}}));
        let refusal =
            world.write(rondo_cluster::Verb::Apply, world.path(&synthesizer), "test", &synthesizer).unwrap_err();
        assert_has(&refusal.to_string(), "spec.rollout");
    }
}
