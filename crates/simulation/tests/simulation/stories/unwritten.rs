//! The watcher leaves a dispatch, or the clearing of a deletion, to the next stage's write.

use rondo_simulation::story::*;

/// What Rondo has written to Compositions and slices since this was last asked.
fn bookkeeping(world: &World) -> Vec<String> {
    let calls = world.writes().into_iter().map(|request| request.call);
    let of_records = calls.filter(|call| ["compositions", "resourceslices"].contains(&call.plural.as_str()));
    let described = of_records.map(|call| format!("{:?} {} {}", call.verb, call.plural, call.subresource));
    let writes = described.map(|text| text.trim_end().to_owned()).collect();
    world.forget_requests();
    writes
}

fn copying_its_input(world: &World) -> App<'_> {
    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    app.emit(&[&kv("copy", "$INPUT(config)")]).ready();
    app
}

fn is_status_write(call: &Call) -> bool {
    call.plural == "compositions" && call.subresource == "status"
}

#[test]
fn a_small_composition_is_recorded_with_a_slice_a_commit_and_an_outcome() {
    const STATUS: &str = "Merge compositions status";
    let world = World::new();
    let app = copying_its_input(&world);
    assert_eq!(bookkeeping(&world), ["Merge compositions", "Create resourceslices", STATUS, STATUS]);

    world.set_value("config", "2");
    app.ready();
    assert_eq!(bookkeeping(&world), ["Create resourceslices", STATUS, STATUS]);

    app.delete().gone();
    assert!(!bookkeeping(&world).contains(&STATUS.into()));
}

#[test]
fn a_synthesis_that_takes_longer_than_a_second_shows_in_the_status() {
    let world = World::new();
    let app = copying_its_input(&world);
    world.freeze(Some(Stage::Synthesizer));

    world.set_value("config", "2");
    world.run_for(Duration::from_millis(1500));

    let in_flight = app.get()["status"]["inFlightSynthesis"]["uuid"].take();
    assert_eq!(app.get()["status"]["simplified"]["status"], "Synthesizing");
    world.freeze(None);
    app.ready();
    assert_eq!(app.uuid(), in_flight);
}

#[test]
fn a_deletion_that_takes_longer_than_a_second_shows_in_the_status() {
    let world = World::new();
    let app = copying_its_input(&world);
    world.freeze(Some(Stage::Applier));

    app.delete();
    world.run_for(Duration::from_millis(1500));

    assert_eq!(app.get()["status"]["simplified"]["status"], "Deleting");
    world.freeze(None);
    app.gone();
}

#[test]
fn a_suspension_just_before_the_commit_keeps_the_output_from_being_applied() {
    let world = World::new();
    let app = copying_its_input(&world);
    let before = app.uuid();
    world.set_value("config", "2");
    world.run_until_request(is_status_write);

    app.edit_spec(json!({"suspend": true})).settled();

    assert_eq!((app.uuid(), world.value("copy")), (before, "1".into()));
    assert_eq!(world.records_of_kind("ResourceSlice").len(), 1);
}

#[test]
fn a_dispatch_that_another_write_has_overtaken_is_written_the_next_time() {
    let world = World::new();
    let app = copying_its_input(&world);
    world.set_value("config", "2");
    world.run_until_request(is_status_write);
    world.freeze(Some(Stage::Slicer));

    app.nudge();
    world.run_for(Duration::from_millis(500));

    assert!(app.get()["status"]["inFlightSynthesis"].is_object());
    world.freeze(None);
    app.ready();
    assert_eq!(world.value("copy"), "2");
}

#[test]
fn the_slice_of_an_unwritten_dispatch_is_kept_until_its_commit() {
    let world = World::new();
    let app = copying_its_input(&world);
    world.set_value("config", "2");
    world.run_until_request(is_status_write);
    world.freeze(Some(Stage::Slicer));

    world.run_for(Duration::from_millis(500));

    assert!(app.get()["status"]["inFlightSynthesis"].is_null());
    assert_eq!(world.records_of_kind("ResourceSlice").len(), 2);
}

#[test]
fn a_turn_in_a_rollout_is_written_before_the_function_runs() {
    let world = World::with(|options| options.pace.cooldown = Duration::from_secs(60));
    let app = world.running(&[&kv("a", "1")]);
    world.freeze(Some(Stage::Synthesizer));

    app.emit(&[&kv("a", "2")]);
    world.run_for(Duration::from_millis(500));

    assert!(app.get()["status"]["inFlightSynthesis"].is_object());
}
