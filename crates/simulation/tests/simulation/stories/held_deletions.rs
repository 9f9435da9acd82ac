//! Data goes only when a person says so.

use rondo_simulation::story::*;

#[test]
fn a_claim_that_leaves_the_output_stays_until_its_deletion_is_approved() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    let app = world.running(&[&disk, &kv("old", "1")]);

    app.emit(&[]).is("DeletionHeld", "");
    assert_eq!(app.held_deletions(), ["PersistentVolumeClaim home/disk"]);
    assert!(world.exists(&disk) && !world.exists(&kv("old", "1")));

    app.approve(Decision::Delete).ready();
    assert!(!world.exists(&disk));
}

#[test]
fn a_claim_that_a_person_keeps_is_released() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    let app = world.running(&[&disk]);

    app.emit(&[]).is("DeletionHeld", "");
    app.approve(Decision::Keep).ready();

    assert!(!world.live(&disk).marked());
}

#[test]
fn a_claim_that_was_there_before_outlives_its_composition() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    world.create(&disk);
    let app = world.running(&[&disk, &claim("made", "1Gi")]);

    app.delete().gone();

    assert_eq!(world.deleted("persistentvolumeclaims"), ["made"]);
}

#[test]
fn a_claim_is_recreated_only_with_approval() {
    let world = World::new();
    let of_class = |class: &str| {
        claim("disk", "1Gi").note(keys::ON_IMMUTABLE, "recreate").with(json!({"spec": {"storageClassName": class}}))
    };
    let app = world.running(&[&of_class("slow")]);

    app.emit(&[&of_class("fast")]).is("DeletionHeld", "");
    assert!(world.deleted("persistentvolumeclaims").is_empty());

    app.approve(Decision::Delete).ready();
    assert_eq!(world.live(&of_class("fast"))["spec"]["storageClassName"], "fast");
}

#[test]
fn an_approval_is_for_nothing_later_and_what_is_kept_can_come_back() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    let app = world.running(&[&disk]);
    app.emit(&[]).is("DeletionHeld", "");

    // The output wants the claim again before the applier has acted on the approval.
    world.freeze(Some(Stage::Applier));
    app.approve(Decision::Delete).emit(&[&disk]).settled();
    world.freeze(None);
    app.ready();
    app.emit(&[]).is("DeletionHeld", "");

    app.approve(Decision::Keep).ready();
    assert!(!world.live(&disk).marked());
    app.emit(&[&disk]).ready();
    assert!(world.deleted("persistentvolumeclaims").is_empty());

    app.delete().gone();
    assert!(!world.exists(&disk));
}

#[test]
fn it_makes_no_difference_why_data_has_left_the_output() {
    let world = World::new();
    let disk = claim("disk", "1Gi");
    let input = world.apply(&map("storage", json!({"objects": json!([disk]).to_string()})));
    let app = world.app("app").input("storage", json!({}));
    app.function(&Function::PrintInput("storage".into())).ready();

    world.edit(&input, json!({"data": {"objects": "[]"}}));
    app.is("DeletionHeld", "it holds data");

    // A restore brings the Composition back without its status or slices.
    for slice in world.records_of_kind("ResourceSlice") {
        world.destroy(&slice);
    }
    world.destroy(&app.composition);
    app.emit(&[&claim("other", "1Gi")]);
    world.restart();
    app.is("DeletionHeld", "PersistentVolumeClaim home/disk");

    // What somebody deletes by hand needs no approval any more.
    world.delete(&disk);
    app.ready();
}

fn deleting_its_claims(set: Value) -> Value {
    let policy = json!({"whenScaled": "Delete", "whenDeleted": "Delete"});
    set.with(json!({"spec": {"persistentVolumeClaimRetentionPolicy": policy}}))
}

#[test]
fn a_stateful_set_gets_its_new_version_but_keeps_its_pods_until_their_claims_may_go() {
    let world = World::new();
    let set = |replicas, image| deleting_its_claims(stateful_set(replicas, image, "1Gi"));
    let pods = || {
        let spec = world.live(&set(0, ""))["spec"].take();
        format!("{} of {}", spec["replicas"], text(&spec, "/template/spec/containers/0/image"))
    };
    let old = kv("old", "1");
    let later = kv("later", "1").group(1);
    let app = world.running(&[&set(3, "one"), &old]);
    for ordinal in 0..3 {
        world.apply(&claim(&format!("data-db-{ordinal}"), "1Gi"));
    }

    let status = app.emit(&[&set(2, "two"), &later]).is("DeletionHeld", "shrinking would delete PersistentVolumeClaim");
    assert_eq!(pods(), "3 of two");
    assert!(world.exists(&later) && !world.exists(&old));
    let held = status["heldDeletions"].to_string();
    assert!(held.contains("data-db-2") && !held.contains("data-db-1"), "{held}");

    app.approve(Decision::Delete).ready();
    assert_eq!(pods(), "2 of two");

    // Undoing somebody's scaling would delete a claim as well.
    world.apply(&claim("data-db-3", "1Gi"));
    world.edit(&set(0, ""), json!({"spec": {"replicas": 4}}));
    app.is("DeletionHeld", "data-db-3");
    assert_eq!(pods(), "4 of two");

    app.emit(&[&later]).is("DeletionHeld", "data-db-0");
    assert!(world.alive(&set(0, "")));
}

#[test]
fn a_stateful_set_does_not_get_rid_of_claims_by_being_recreated_with_fewer_replicas() {
    let world = World::new();
    let set = |replicas, size| {
        let policy = json!({"whenScaled": "Delete"});
        stateful_set(replicas, "one", size).with(json!({"spec": {"persistentVolumeClaimRetentionPolicy": policy}}))
    };
    let app = world.app("app").noted(keys::ON_IMMUTABLE, "recreate");
    app.emit(&[&set(2, "1Gi")]).ready();
    let old = world.live(&set(2, "1Gi"));
    let labels = json!({"app": "web", "statefulset.kubernetes.io/pod-name": "db-1"});
    world.apply(&object("v1", "Pod", "db-1").with(json!({"metadata": {"labels": labels}})));
    world.apply(&claim("data-db-1", "1Gi"));

    app.emit(&[&set(1, "2Gi")]).is("DeletionHeld", "data-db-1");
    assert_ne!(world.live(&old).uid(), old.uid());
    assert_eq!(world.live(&old)["spec"]["replicas"], 2);

    app.approve(Decision::Delete).ready();
    assert_eq!(world.live(&old)["spec"]["replicas"], 1);
}

#[test]
fn an_owner_of_a_claim_and_a_finalized_custom_resource_are_data_and_a_patch_is_no_way_round() {
    let world = World::new();
    let crd = widget_crd("shop");
    let database = widget("shop", "db").sticky();
    let owner = kv("owner", "1");
    let disk = claim("disk", "1Gi");
    let app = world.running(&[&crd, &database, &owner, &disk, &widget("shop", "plain"), &kv("dropped", "1")]);
    let owned = world.apply(&claim("owned", "1Gi").owned_by(&world.live(&owner)));

    let status = app.emit(&[&crd, &deleting_patch(&disk)]).is("DeletionHeld", "");
    for part in ["/db", "/owner", "/owned", "a Patch deletes it"] {
        assert_has(&status["heldDeletions"].to_string(), part);
    }
    assert!([&database, &owner, &owned, &disk].iter().all(|object| world.alive(object)));
    assert_eq!([world.deleted("widgets"), world.deleted("configmaps")], [["plain"], ["dropped"]]);

    app.approve(Decision::Delete);
    world.run_for(Duration::from_secs(1));
    assert!(!world.alive(&database) && !world.alive(&disk));

    world.unblock(&database);
    app.ready();
    assert!(!world.exists(&owner));
}

#[test]
fn keeping_a_claim_keeps_its_namespace_and_a_crd_waits_for_the_resources_of_others() {
    let world = World::new();
    let tenant = namespace("tenant");
    let disk = claim("disk", "1Gi").within("tenant");
    let crd = widget_crd("shop");
    let app = world.running(&[&tenant, &disk, &crd]);
    let theirs = world.apply(&widget("shop", "theirs"));

    app.emit(&[]).is("DeletionHeld", "that would delete Widget home/theirs");
    app.approve(Decision::Keep).ready();

    for object in [&tenant, &disk, &crd, &theirs] {
        assert!(world.alive(object) && !world.live(object).marked(), "{object}");
    }
}

#[test]
fn a_patch_that_deletes_a_namespace_does_not_take_along_the_data_that_has_left_the_output() {
    let world = World::new();
    let old = world.apply(&namespace("old"));
    let disk = claim("disk", "1Gi").within("old");
    let app = world.running(&[&disk]);

    app.emit(&[&deleting_patch(&old)]).stalls("Rondo did not make it");

    assert!(world.alive(&old) && world.alive(&disk));
}
