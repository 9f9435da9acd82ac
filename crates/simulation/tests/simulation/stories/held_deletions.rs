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
