//! Eno's Patch edits or deletes an object that the Composition need not own.

use rondo_simulation::story::*;

#[test]
fn a_patch_is_applied_once_for_each_synthesis_and_dropping_it_undoes_nothing() {
    let world = World::new();
    let theirs = kv("theirs", "1");
    world.create(&theirs);
    let edit = patch(&theirs, json!([{"op": "add", "path": "/data/mode", "value": "fast"}]));

    let app = world.running(&[&edit]);
    assert_eq!(world.live(&theirs)["data"], json!({"k": "1", "mode": "fast"}));

    world.edit(&theirs, json!({"data": {"mode": "slow"}}));
    app.ready();
    assert_eq!(world.live(&theirs)["data"]["mode"], "slow");

    app.resynthesize().ready();
    app.emit(&[]).ready();
    assert_eq!(world.live(&theirs)["data"]["mode"], "fast");
}

#[test]
fn a_patch_deletes_what_is_nobodys_unless_that_holds_data() {
    let world = World::new();
    let settings = world.create(&kv("settings", "1"));
    let disk = world.create(&claim("disk", "1Gi"));

    world.app("app").emit(&[&deleting_patch(&settings), &deleting_patch(&disk)]).stalls("the Patch would delete it");

    assert!(!world.exists(&settings) && world.exists(&disk));
}
