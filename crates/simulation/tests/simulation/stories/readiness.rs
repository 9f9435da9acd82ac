//! When objects are ready, and what waits for that.

use rondo_simulation::story::*;

#[test]
fn groups_are_written_in_order_on_update_as_on_create() {
    let world = World::new();
    for value in ["1", "2"] {
        let objects = [4, -2, 2, 0].map(|group| kv(&format!("g{group}"), value).group(group));
        world.forget_requests();

        world.running(&objects.each_ref());

        assert_eq!(world.written("configmaps"), ["g-2", "g0", "g2", "g4"]);
    }
}

#[test]
fn readiness_lasts_for_one_synthesis_and_the_next_starts_afresh() {
    let world = World::new();
    let gate = kv("gate", "1").gated();
    let app = world.app("app");
    app.emit(&[&deployment("web", "one"), &gate]).is("Reconciling", "ConfigMap home/gate: ");
    assert!(world.written("deployments").is_empty(), "ConfigMaps are in group -100");
    world.open_gate("gate");
    app.ready();
    world.forget_requests();

    world.edit(&gate, json!({"data": {"ready": null}}));
    app.nudge().ready();

    app.emit(&[&deployment("web", "two"), &gate]).is("Reconciling", keys::READINESS);
    assert!(world.written("deployments").is_empty());

    world.open_gate("gate");
    app.ready();
}

#[test]
fn a_condition_gives_its_time_and_an_error_is_the_reason_for_waiting() {
    let world = World::new();
    world.create(&widget_crd("shop"));
    let is_big =
        "compareResourceQuantities(self.status.size, '1Gi') > 0 && composition.metadata.name.upperAscii() == 'APP'";
    let thing = widget("shop", "w")
        .note("eno.azure.io/readiness-condition", "self.status.conditions.filter(c, c.type == 'Up')")
        .note("eno.azure.io/readiness-size", is_big);
    let app = world.app("app");

    let status = app.emit(&[&thing]).is("NotReady", "status");
    assert!(status["currentSynthesis"]["reconciled"].is_string());
    assert!(status["simplified"]["error"].is_null());

    let up = json!({"type": "Up", "status": "True", "reason": "Up", "lastTransitionTime": "2020-01-02T03:04:05Z"});
    world.set_status(&thing, json!({"conditions": [up], "size": "big"}));
    app.is("NotReady", "quantity");

    world.set_status(&thing, json!({"size": "2000Mi"}));
    assert_eq!(app.ready()["currentSynthesis"]["ready"], up["lastTransitionTime"]);
}

#[test]
fn a_deployment_whose_rollout_has_failed_stalls_until_it_changes() {
    let world = World::new();
    let web = deployment("web", "one");
    let app = world.app("app").noted(keys::HEALTH, "auto");
    app.emit(&[&web]).is("NotReady", "Deployment");

    let late = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    world.set_status(&web, json!({"observedGeneration": 1, "conditions": [late]}));
    app.stalls("its rollout has failed");

    let status = app.emit(&[&deployment("web", "two")]).is("NotReady", "has seen generation 1");
    assert!(status["simplified"]["error"].is_null());
}

#[test]
fn fail_open_swallows_an_error_but_not_a_check_and_an_object_overrules_the_flag() {
    let world = World::with(|options| options.apply.fail_open = true);
    let app = world.running(&[&invalid("a")]);

    let status = app.emit(&[&invalid("a").note(keys::READINESS, "true")]).is("NotReady", "does not exist");
    assert!(status["currentSynthesis"]["reconciled"].is_string());

    app.emit(&[&invalid("a").note(keys::FAIL_OPEN, "false")]).fails("not a key");

    world.restart_with(|options| options.apply.fail_open = false);
    app.emit(&[&invalid("a").note(keys::FAIL_OPEN, "1")]).ready();
}

#[test]
fn a_referred_object_gates_later_groups_and_is_never_written_or_deleted() {
    let world = World::new();
    let referred = kv("theirs", "ignored").note(keys::LIFECYCLE, "referred").gated();
    let later = kv("later", "1").group(1);
    let app = world.app("app");

    app.emit(&[&referred, &later]).is("Reconciling", "it is referred to, and does not exist");
    world.apply(&kv("theirs", "own"));
    app.is("Reconciling", keys::READINESS);
    assert!(!world.exists(&later));

    let theirs = world.open_gate("theirs");
    app.ready();
    app.delete().gone();
    assert_eq!(world.live(&theirs), theirs);
}
