//! Rondo asks little of the API server, and nothing while nothing changes.

use rondo_simulation::story::*;

/// A ready Composition of so many ConfigMaps. Only `m7` depends on the input `config`.
fn running_many(world: &World, count: usize) -> App<'_> {
    world.apply(&kv("config", "1"));
    let mut objects: Vec<Value> = (0..count).map(|index| kv(&format!("m{index}"), "same")).collect();
    objects[7] = kv("m7", "$INPUT(config)");

    let app = world.app("app").input("config", json!({}));
    app.function(&Function::Emit(objects)).ready();
    app
}

/// The verb and the name of each request about one of those ConfigMaps.
fn requests_about_objects(world: &World) -> Vec<(Verb, String)> {
    let calls = world.requests().into_iter().map(|request| request.call);
    let about_objects = calls.filter(|call| call.plural == "configmaps" && call.name.starts_with('m'));
    about_objects.map(|call| (call.verb, call.name)).collect()
}

#[test]
fn a_new_object_costs_one_request_and_a_restart_none() {
    let world = World::new();
    running_many(&world, 200);
    assert_eq!(requests_about_objects(&world).len(), 200);
    world.forget_requests();

    world.restart();

    world.settle();
    assert!(world.requests().is_empty(), "{:#?}", world.requests());
}

#[test]
fn one_change_among_two_thousand_objects_writes_that_object_and_one_slice() {
    let world = World::new();
    let app = running_many(&world, 2000);
    let old_slices = app.slices();
    world.forget_requests();

    world.set_value("config", "2");

    app.ready();
    assert_eq!(requests_about_objects(&world), [(Verb::Get, "m7".into()), (Verb::Apply, "m7".into())]);
    let (kept, new): (Vec<_>, Vec<_>) = app.slices().into_iter().partition(|slice| old_slices.contains(slice));
    assert_eq!([kept.len(), new.len()], [4, 1]);

    let calls = world.writes().into_iter().map(|request| request.call);
    let of_slices: Vec<_> = calls.filter(|call| call.plural == "resourceslices").map(|call| call.verb).collect();
    assert_eq!(of_slices, [Verb::Create, Verb::Replace]);
}

#[test]
fn compositions_that_are_ready_or_wait_for_something_cost_no_request_in_a_day() {
    let world = World::new();
    running_many(&world, 10);
    world.app("waiting").emit(&[&kv("gate", "1").gated(), &secret("s", json!({"k": "value"}))]).is("NotReady", "");
    world.app("starved").input("absent", json!({})).emit(&[]).is("MissingInputs", "");
    world.forget_requests();

    world.run_for(Duration::from_secs(24 * 3600));

    assert!(world.requests().is_empty(), "{:#?}", world.requests());
}
