//! A bad revision, and going back.

use super::*;

#[test]
fn a_revision_that_breaks_one_composition_or_its_prune_limit_touches_none() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({}), json!({}));
    fleet.apps[1].annotate(keys::PRUNE_LIMIT, "0").nudge();
    let written = world.written("compositions").len();
    fleet.publish(&[&version("{{ if eq .Composition.metadata.name `c` }}{{ fail `not c` }}{{ end }}")]);
    assert_has(text(&fleet.is("Paused", "1 Composition failed the preflight"), "/blockers/0/message"), "not c");
    fleet.publish(&[]);
    fleet.is("Paused", "/b: pruning 1 of 1 objects passes the limit");
    assert_eq!((world.written("compositions").len(), fleet.conditions().as_str()), (written, "Stalled"));
    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "1 1 1");
    fleet.rollout(&["status"]).exits(1);
    let default = Kube::new(plane(), "default");
    let events = || default.list("v1", "Event");
    wait("the event", || {
        events().iter().any(|event| {
            event["involvedObject"]["name"] == fleet.synthesizer().name() && event["reason"] == "RolloutPaused"
        })
    });
}

#[test]
fn a_deployment_that_never_comes_up_stops_the_rollout_without_any_readiness_check() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({"progressDeadline": "4s"}), json!({}));
    fleet.publish(&[&version("2"), &deployment("{{ .Composition.metadata.name }}", "absent")]);
    fleet.is("Paused", "Deployment");
    assert_eq!(fleet.values("k").matches('2').count(), 1);
    let mended = json!({"rollout": {"progressDeadline": "10m"}, "template": resource_list(&[&version("3")])});
    world.apply(&fleet.synthesizer().clone().with(json!({"spec": mended})));
    fleet.is("Complete", "revision 3");
}

#[test]
fn a_canary_that_falls_ill_in_its_soak_is_rolled_back_and_keeps_its_data() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary", json!({"soak": "1h"}))], "onFailure": "Rollback"});
    let fleet = Fleet::new(&world, &["canary", "other"], rollout, json!({}));
    let (disk, database, extra) = (claim("disk", "1Gi"), widget(&world.namespace, "database"), kv("extra", "1"));
    world.define(&widget_crd(&world.namespace));
    fleet.publish(&[&version("2"), &disk, &database, &extra]);
    world.set_status(&world.until(&disk, |_| true), json!({"phase": "Bound"}));
    fleet.is("Progressing", "soaking");
    world.apply(&claim("operators", "1Gi").owned_by(&world.live(&database)));
    let preview = run(&mut world.command(&["diff", "--rollback", fleet.synthesizer().name()]), "").exits(1).out;
    ["to revision 1", "extra deleted", "disk deleted, once that is approved"]
        .iter()
        .for_each(|part| assert_has(&preview, part));

    world.edit(&fleet.output("canary"), json!({"data": {"down": "yes"}}));
    fleet.is("RolledBack", "it was healthy, and then");
    world.until_gone(&extra);
    world.edit(&fleet.output("canary"), json!({"data": {"down": null}}));
    fleet.edit_input("second");
    assert_eq!((fleet.values("k").as_str(), fleet.conditions().as_str()), ("1 1", "Stalled"));
    assert_has(&fleet.rollout(&["history"]).exits(0).out, "rolled back");

    let rollout = json!({"steps": [step("canary", json!({}))]});
    world.apply(
        &fleet
            .synthesizer()
            .clone()
            .with(json!({"spec": {"rollout": rollout, "template": resource_list(&[&version("3")])}})),
    );
    fleet.is("Complete", "revision 3");
    fleet.apps[0].stalls("it holds data");
    assert!(world.alive(&disk) && world.alive(&database));
    crate::data::approve(&world, &[fleet.apps[0].composition.name()]);
    wait("the claim to go", || !world.alive(&disk));
}

#[test]
fn those_that_were_unwell_before_block_nobody_but_a_step_needs_one_that_is_healthy() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary", json!({}))]});
    let fleet = Fleet::new(&world, &["canary", "ill", "well"], rollout, json!({}));
    world.edit(&fleet.apps[0].composition, json!({"spec": {"suspend": true}}));
    fleet.apps[0].is("Suspended", "");
    world.edit(&fleet.output("ill"), json!({"data": {"down": "yes"}}));
    fleet.publish(&[&version("2")]);
    fleet.is("Paused", "no Composition of step canary has proved healthy");
    assert_eq!(fleet.values("k"), "1 1 1");
    fleet.rollout(&["resume"]).exits(0);
    fleet.is("Complete", "revision 2");
    world.edit(&fleet.apps[0].composition, json!({"spec": {"suspend": false}}));
    wait("all to have it", || fleet.values("k") == "2 2 2");
}

#[test]
fn failures_within_the_budget_are_passed_by_and_an_undo_lasts_until_it_is_resumed() {
    let world = World::new();
    let fleet =
        Fleet::new(&world, &["a", "b", "c"], json!({"maxFailures": "34%", "progressDeadline": "6s"}), json!({}));
    assert_has(&fleet.rollout(&["undo"]).exits(2).err, "no earlier revision");
    fleet.publish(&[&version("{{ if eq .Composition.metadata.name `b` }}bad{{ else }}2{{ end }}")]);
    assert_eq!(fleet.is("Complete", "revision 2")["steps"][0]["failed"], 1);
    assert_eq!(fleet.values("k"), "2 bad 2");
    assert_has(&fleet.rollout(&["undo", "--to-revision=9"]).exits(2).err, "revision 9 does not exist");
    fleet.rollout(&["undo"]).exits(0);
    fleet.is("RolledBack", "by hand");
    world.start(&[]);
    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "1 1 1");
    fleet.rollout(&["resume"]).exits(0);
    fleet.is("Complete", "revision 2");
}

#[test]
fn pinning_or_suspending_a_sick_canary_lets_nobody_else_have_its_revision() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["canary", "other"], json!({"steps": [step("canary", json!({}))]}), json!({}));
    let free = json!({"suspend": false, "synthesizer": {"revision": null}});
    for (edition, spec) in [json!({"suspend": true}), json!({"synthesizer": {"revision": 1}})].into_iter().enumerate() {
        world.edit(&fleet.apps[0].composition, json!({"spec": free}));
        fleet.publish(&[&version("bad").note("example.com/edition", &edition.to_string())]);
        world.until(&fleet.apps[0].composition, |live| live["status"]["currentSynthesis"]["revision"] == edition + 2);
        world.edit(&fleet.apps[0].composition, json!({"spec": spec}));
        fleet.is("Paused", "no Composition of step canary has proved healthy");
        assert!(fleet.values("k").ends_with(" 1"));
    }
    assert_has(&fleet.rollout(&["undo", "--to-revision=2"]).exits(2).err, "never been the stable one");
}
