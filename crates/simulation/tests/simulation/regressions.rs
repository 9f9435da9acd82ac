//! Faults that the random histories have found, each as a story.

use std::time::Duration;

use rondo_simulation::story::*;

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
