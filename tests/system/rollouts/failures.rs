//! A bad revision, and going back.

use super::*;

#[test]
fn a_revision_that_breaks_one_composition_or_its_prune_limit_touches_none() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b", "c"], json!({}));
    fleet.apps[1].annotate(keys::PRUNE_LIMIT, "0").nudge();
    let written = world.written("compositions").len();

    fleet.publish(&[&version("{{ if eq .Composition.metadata.name `c` }}{{ fail `not c` }}{{ end }}")]);
    assert_has(text(&fleet.is("Paused", "1 Composition failed the preflight"), "/blockers/0/message"), "not c");

    fleet.publish(&[]);
    fleet.is("Paused", "/b: pruning 1 of 1 objects passes the limit");
    assert_eq!(world.written("compositions").len(), written);
    assert_eq!(fleet.conditions(), "Stalled");

    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "1 1 1");
    fleet.rollout(&["status"]).exits(1);
    let default = Kube::new(plane(), "default");
    let tells_of_it = |event: &Value| {
        event["involvedObject"]["name"] == fleet.synthesizer().name() && event["reason"] == "RolloutPaused"
    };
    wait("a Kubernetes Event", || default.list("v1", "Event").iter().any(tells_of_it));
}

#[test]
fn a_canary_that_falls_ill_in_its_soak_is_rolled_back_and_keeps_its_data() {
    let world = World::new();
    let rollout = json!({"steps": [step("canary", json!({"soak": "1h"}))], "onFailure": "Rollback"});
    let fleet = Fleet::new(&world, &["canary", "other"], rollout);
    let disk = claim("disk", "1Gi");
    let database = widget(&world.namespace, "database");
    let extra = kv("extra", "1");
    world.define(&widget_crd(&world.namespace));
    fleet.publish(&[&version("2"), &disk, &database, &extra]);
    world.set_status(&world.until_exists(&disk), json!({"phase": "Bound"}));
    fleet.is("Progressing", "soaking");
    world.apply(&claim("operators", "1Gi").owned_by(&world.live(&database)));
    let preview = run(&mut world.command(&["diff", "--rollback", fleet.synthesizer().name()]), "").exits(1).out;
    for part in ["to revision 1", "extra deleted", "disk deleted, once that is approved"] {
        assert_has(&preview, part);
    }

    world.edit(&fleet.output("canary"), json!({"data": {"down": "yes"}}));
    fleet.is("RolledBack", "it was healthy, and then");
    world.until_gone(&extra);
    world.edit(&fleet.output("canary"), json!({"data": {"down": null}}));
    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "1 1");
    assert_eq!(fleet.conditions(), "Stalled");
    assert_has(&fleet.rollout(&["history"]).exits(0).out, "rolled back");

    let without_soak = json!({"steps": [step("canary", json!({}))]});
    let spec = json!({"rollout": without_soak, "template": resource_list(&[&version("3")])});
    world.apply(&fleet.synthesizer().clone().with(json!({"spec": spec})));
    fleet.is("Complete", "revision 3");
    assert_has(&fleet.rollout(&["undo", "--to-revision=3"]).exits(2).err, "revision 3 is the newest");
    fleet.apps[0].stalls("it holds data");
    assert!(world.alive(&disk) && world.alive(&database));
    crate::data::approve(&world, &[fleet.apps[0].composition.name()]);
    wait("the claim to go", || !world.alive(&disk));
}

#[test]
fn the_commands_undo_a_rollout_and_resume_it() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["a", "b"], json!({}));
    assert_has(&fleet.rollout(&["undo"]).exits(2).err, "no earlier revision");
    fleet.publish(&[&version("2")]);
    fleet.is("Complete", "revision 2");
    assert_has(&fleet.rollout(&["undo", "--to-revision=9"]).exits(2).err, "revision 9 does not exist");

    fleet.rollout(&["undo"]).exits(0);
    fleet.is("RolledBack", "by hand");
    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "1 1");

    fleet.rollout(&["resume"]).exits(0);
    fleet.is("Complete", "revision 2");
}
