//! No retry of a refused object deletes data, or an old object that is not in its way.

use rondo_simulation::story::*;

/// The model has no admission, so this stands in for it.
fn refuse_writes_of(world: &World, name: &'static str, refusal: Refusal) {
    world.intercept(move |call| call.name == name && call.verb != Verb::Get, Delivery::Refused(refusal));
}

fn exceeded_quota(resource: &str, requested: &str, used: &str, limited: &str) -> Refusal {
    let amounts = format!("requested: {resource}={requested}, used: {resource}={used}, limited: {resource}={limited}");
    Refusal::new(403, format!("\"new\" is forbidden: exceeded quota: limits, {amounts}"))
}

#[test]
fn a_claim_is_never_deleted_to_make_room() {
    let world = World::new();
    let old = claim("old", "10Gi");
    let app = world.running(&[&old]);
    refuse_writes_of(&world, "new", exceeded_quota("requests.storage", "10Gi", "10Gi", "15Gi"));

    app.emit(&[&claim("new", "10Gi")]).stalls("delete PersistentVolumeClaim home/old");
    assert!(world.alive(&old));

    world.stop_intercepting();
    app.is("DeletionHeld", "it holds data");
}

#[test]
fn what_would_take_a_claim_along_is_not_deleted_to_make_room() {
    let world = World::new();
    let owner = secret("owner", json!({}));
    let app = world.running(&[&owner]);
    let disk = world.apply(&claim("disk", "1Gi").owned_by(&world.live(&owner)));
    refuse_writes_of(&world, "new", exceeded_quota("secrets", "1", "1", "1"));

    app.emit(&[&secret("new", json!({}))]).stalls("delete Secret");

    assert!(world.alive(&owner) && world.alive(&disk));
}

#[test]
fn nothing_is_pruned_early_if_that_would_not_make_enough_room() {
    let world = World::new();
    let app = world.running(&[&kv("old", "1")]);
    refuse_writes_of(&world, "new", exceeded_quota("configmaps", "1", "5", "3"));

    app.emit(&[&kv("new", "1")]).stalls("raise the quota");

    assert!(world.alive(&kv("old", "")));
}

#[test]
fn an_old_service_stays_if_somebody_else_holds_the_port_of_the_new_one() {
    let world = World::new();
    let on_port = |name, port: u16| {
        service(name).with(json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}}))
    };
    let app = world.running(&[&on_port("old", 30011)]);
    refuse_writes_of(&world, "new", Refusal::new(422, "provided port is already allocated"));

    app.emit(&[&on_port("new", 30012)]).fails("already allocated");

    assert!(world.alive(&service("old")));
}
