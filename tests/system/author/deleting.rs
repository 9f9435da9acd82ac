//! `rondo diff --delete`

use rondo_api::keys;

use super::*;

#[test]
fn it_names_the_volumes_first_and_then_all_that_a_real_deletion_takes() {
    let world = World::new();
    let here = &world.namespace;
    let own = world.unique("own");
    let inner = world.app("inner");
    let app = world.app("app");
    world.apply(
        &inner.synthesizer.clone().with(json!({"spec": {"template": resource_list(&[&claim("nested", "3Gi")])}})),
    );
    let set = deployment("db", "db:1").with(json!({"kind": "StatefulSet"}));
    let kept = claim("kept", "1Gi").note(keys::DELETION_STRATEGY, "orphan");
    let direct = claim("direct", "2Gi");
    app.emit(&[&kv("a", "1"), &set, &kept, &direct, &namespace(&own), &inner.composition]).ready();
    inner.ready();

    // Claims that are in no output: one that the StatefulSet owns, one in the Namespace, and one with a second owner.
    let volume = object("v1", "PersistentVolume", &own).with(json!({"spec": {
        "capacity": {"storage": "4Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/none"}, "persistentVolumeReclaimPolicy": "Retain",
    }}));
    world.apply(&volume);
    let owned = claim("data-db-0", "4Gi").with(json!({"spec": {"volumeName": own}})).owned_by(&world.live(&set));
    let inside = claim("inside", "5Gi").within(&own);
    let bystander = claim("bystander", "6Gi");
    let owners = [world.live(&set), world.apply(&kv("stays", ""))]
        .map(|owner| bystander.clone().owned_by(&owner)["metadata"]["ownerReferences"][0].take());
    let bystander = bystander.with(json!({"metadata": {"ownerReferences": owners}}));
    for claim in [&owned, &inside, &bystander] {
        world.apply(claim);
    }

    let diff = |flags: &[&str], stdin: &str| run(world.command(&["diff", "-n", here, "--delete"]).args(flags), stdin);
    let shown = diff(&["app"], "").exits(1).out;
    assert!(shown.starts_with("4 volume claims would be deleted\n"), "{shown}");
    assert_has(&shown, &format!("{here}/data-db-0  4Gi, with StatefulSet {here}/db; its volume {own} is retained"));
    assert_has(&shown, &format!("{own}/inside  5Gi, with Namespace {own}"));
    assert_has(&shown, &format!("Composition {here}/inner (deleted)"));
    assert_has(&shown, &format!("PersistentVolumeClaim {here}/kept released"));

    let report = diff(&["-f", "-", "-o", "json"], &file(&[&app.composition])).exits(1).json();
    let names = Vec::from_iter(report["volumes"].as_array().unwrap().iter().map(|one| one["name"].clone()));
    assert_eq!(names, ["data-db-0", "direct", "nested", "inside"]);

    assert_has(&diff(&["none"], "").exits(2).err, "does not exist");
    assert_has(&diff(&["-f", "-"], &file(&[&kv("none", "")])).exits(0).out, "None of these objects exists");

    let doomed = [&owned, &direct, &claim("nested", ""), &inside];
    assert!(doomed.iter().all(|claim| world.alive(claim)));
    app.delete();
    for claim in &doomed {
        wait(claim.name(), || !world.alive(claim));
    }
    assert!(world.alive(&kept));
    assert!(world.alive(&bystander));
}
