//! Faults that the random histories have found, each as a story.

use std::time::Duration;

use rondo_simulation::Simulation;
use rondo_simulation::story::*;

use crate::histories::Layout;

#[test]
fn data_that_is_kept_while_the_next_synthesis_commits_does_not_go_with_its_composition() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    let app = world.running(&[&disk]);
    app.emit(&[]).settled();

    app.approve(Decision::Keep);
    world.run_until_request(|call| call.is_write() && call.name == "disk");
    world.freeze(Some(Stage::Applier));
    app.emit(&[&invalid("a")]);
    world.run_for(Duration::from_secs(2));
    world.freeze(None);
    world.settle();
    assert!(!world.live(&disk).marked());

    app.delete().gone();
    assert!(world.exists(&disk));
}

#[test]
fn kept_data_that_a_restore_gives_its_marks_back_does_not_go_with_its_composition() {
    let ten_minutes = Duration::from_secs(600);
    let mut simulation = Simulation::new(Layout::RemoteTarget.processes());
    let emit = |simulation: &mut Simulation, objects: Vec<Value>| {
        simulation.clusters.apply(Site::Home, &synthesizer("app", &Function::Emit(objects))).unwrap();
        simulation.run_to_rest(ten_minutes);
    };
    let app = composition("app", "app");
    let disk = claim("disk", "1Gi");
    simulation.clusters.create(Site::Home, &app).unwrap();
    emit(&mut simulation, vec![disk.clone()]);
    let backup = simulation.clusters.server(Site::Remote).snapshot();
    emit(&mut simulation, Vec::new());
    let id = simulation.clusters.get(Site::Home, &app).unwrap()["status"]["heldDeletions"][0]["id"].clone();
    let keep = json!({"metadata": {"annotations": {Decision::Keep.annotation(): id}}});
    simulation.clusters.edit(Site::Home, &app, keep).unwrap();
    simulation.run_to_rest(ten_minutes);

    simulation.clusters.restore(Site::Remote, backup);
    simulation.run_to_rest(ten_minutes);
    assert!(!simulation.clusters.get(Site::Remote, &disk).unwrap().marked());

    simulation.clusters.delete(Site::Home, &app).unwrap();
    simulation.run_to_rest(ten_minutes);
    assert!(simulation.clusters.get(Site::Home, &app).is_none());
    assert!(simulation.clusters.get(Site::Remote, &disk).is_some());
}

#[test]
fn a_synthesizer_gets_its_status_when_its_last_composition_has_gone() {
    let world = World::new();
    let sticky = kv("a", "1").sticky().note(keys::DELETION_STRATEGY, "foreground");
    let app = world.running(&[&sticky]);
    app.delete().settled();
    world.edit(&app.synthesizer, json!({"spec": {"template": Function::Emit(Vec::new()).to_template()}}));
    world.settle();

    world.unblock(&sticky);
    app.gone();

    assert_eq!(world.live(&app.synthesizer)["status"]["observedGeneration"], 2);
}

#[test]
fn a_shared_object_goes_if_its_heir_is_deleted_during_the_handover() {
    let world = World::new();
    let shared = kv("a", "1");
    let owner = world.running(&[&shared]);
    let heir = owner.sibling("heir");
    heir.create().ready();

    owner.delete();
    world.run_until_request(|call| call.verb == Verb::Get && call.name == "heir");
    world.simulation().step();
    heir.delete().gone();

    owner.gone();
    assert!(!world.exists(&shared));
}

#[test]
fn two_parts_do_not_fight_over_the_status_while_an_orphaned_object_is_held() {
    let ten_minutes = Duration::from_secs(600);
    let mut simulation = Simulation::new(Layout::TwoParts.processes());
    let emit = |simulation: &mut Simulation, object: &Value| {
        let of_one_part = object.clone().with(json!({"spec": {"odd": false}}));
        simulation.clusters.apply(Site::Home, &synthesizer("app", &Function::Emit(vec![of_one_part]))).unwrap();
        simulation.run_to_rest(ten_minutes);
    };
    let app = composition("app", "app");
    let disk = claim("disk", "1Gi");
    simulation.clusters.create(Site::Home, &app).unwrap();
    emit(&mut simulation, &disk);
    let backup = simulation.clusters.server(Site::Remote).snapshot();
    emit(&mut simulation, &service("web"));
    simulation.clusters.delete(Site::Remote, &disk).unwrap();
    simulation.run_to_rest(ten_minutes);

    simulation.clusters.restore(Site::Remote, backup);
    simulation.run_to_rest(ten_minutes);
    let held = simulation.clusters.get(Site::Home, &app).unwrap();
    assert_eq!(held["status"]["simplified"]["status"], "DeletionHeld");

    simulation.run_to_rest(ten_minutes);
    assert_eq!(simulation.clusters.get(Site::Home, &app).unwrap().version(), held.version());
}

#[test]
fn retries_back_off_while_an_earlier_group_keeps_them_from_the_object_that_failed() {
    let world = World::new();
    let gate = kv("gate", "1").gated().sticky();
    world.app("owner").emit(&[&kv("later", "theirs")]).ready();
    let app = world.app("app");
    app.emit(&[&gate, &kv("later", "ours").group(1)]).settled();
    world.open_gate("gate");
    app.fails("wants other content");

    world.delete(&gate);
    world.settle();
    world.unblock(&gate);
    world.settle();
    world.forget_requests();
    world.run_for(Duration::from_secs(3600));

    let reconciles = world.requests().iter().filter(|request| request.call.name == "app").count();
    let one_every_ten_seconds = 360;
    assert!(reconciles < one_every_ten_seconds, "{reconciles} reconciles in an hour");
}
