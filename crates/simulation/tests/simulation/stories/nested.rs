//! A Composition in another's output is data if it holds some.

use rondo_simulation::story::*;

/// Creates the Synthesizer `store`, which puts out this object.
fn define_store(world: &World, object: &Value) {
    world.apply(&synthesizer("store", &Function::Emit(vec![object.clone()])));
}

#[test]
fn children_that_are_renamed_in_a_rollout_hand_their_data_over_unasked() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    define_store(&world, &disk);
    let mut app = world.app("app");
    app.synthesizer["spec"]["rollout"] = json!({});
    app.emit(&[&composition("old", "store")]).ready();

    app.emit(&[&composition("new", "store")]).ready();

    assert!(!world.exists(&composition("old", "store")));
    assert_eq!(world.live(&disk).annotation(keys::OWNER), "home/new");
    assert!(world.deleted("persistentvolumeclaims").is_empty());
}

#[test]
fn data_that_two_pruned_children_share_waits_in_the_last_of_them() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    define_store(&world, &disk);
    let app = world.running(&[&composition("one", "store"), &composition("two", "store")]);

    app.emit(&[]).settled();
    assert!(world.alive(&disk));

    let holds_disk = |one: &Value| one["status"]["heldDeletions"].to_string().contains("home/disk");
    let holder = world.records_of_kind("Composition").into_iter().find(holds_disk).unwrap();
    world.app(holder.name()).approve(Decision::Delete);
    app.ready();
    assert!(!world.exists(&disk));
}
