//! What becomes of objects that were there before their Composition.

use rondo_simulation::story::*;

#[test]
fn an_object_that_another_tool_claims_is_never_written() {
    let world = World::new();
    let claimed =
        kv("a", "theirs").note("meta.helm.sh/release-name", "db").note("meta.helm.sh/release-namespace", "shop");
    let theirs = world.apply(&claimed);
    let app = world.app("app");

    app.emit(&[&kv("a", "ours")]).stalls("Helm release shop/db seems to manage it");
    app.delete().gone();

    assert_eq!(world.live(&theirs), theirs);
}

#[test]
fn adopted_data_and_secrets_are_released_wherever_they_would_be_deleted() {
    for is_pruned in [true, false] {
        let world = World::new();
        let disk = claim("disk", "1Gi");
        let login = object("v1", "Secret", "login");
        let settings = kv("settings", "1");
        for object in [&disk, &login, &settings] {
            world.apply(object);
        }
        let app = world.running(&[&disk, &login, &settings]);

        if is_pruned {
            app.emit(&[]).ready();
        }
        app.delete().gone();
        assert!(world.alive(&disk) && world.alive(&login));
        assert!(!world.exists(&settings));

        // Taking them back does not make them Rondo's own work.
        world.running(&[&disk, &login]).delete().gone();
        assert!(world.alive(&disk) && world.alive(&login));
    }
}

#[test]
fn a_claim_that_an_earlier_release_adopted_without_a_mark_is_known_by_its_creator() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    world.write_as("kubectl-create", Verb::Create, &disk, disk.clone());
    let app = world.running(&[&disk]);

    world.edit(&disk, json!({"metadata": {"annotations": {keys::KEEP: null}}}));
    app.delete();
    world.restart();

    app.gone();
    assert!(world.alive(&disk));
}
