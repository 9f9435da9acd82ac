//! Storing, keeping, cleaning up and healing slices.

use rondo_api::{API_VERSION, keys};

use crate::support::*;

#[test]
fn unchanged_output_keeps_its_slices_and_old_ones_are_removed() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1"), &secret("s", json!({"k": "value"}))]);
    let (slices, first) = (app.slices(), app.uuid());
    app.resynthesize();
    assert_eq!((app.slices(), slices[0]["spec"]["synthesisUUID"].as_str()), (slices.clone(), Some(first.as_str())));
    assert_eq!(
        (world.written("configmaps").len(), world.written("secrets").iter().filter(|name| *name == "s").count()),
        (1, 1)
    );

    for value in ["2", "3", "4"] {
        app.emit(&[&kv("a", value)]).ready();
    }
    wait("only the current and previous slices", || world.list(API_VERSION, "ResourceSlice").len() == 2);
}

#[test]
fn lost_slices_are_healed_unless_side_effects_are_ignored() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    for lose in [Kube::destroy, Kube::destroy, Kube::delete] {
        let (uuid, slice) = (app.uuid(), app.slices().remove(0));
        lose(&world, &slice);
        app.ready_after(&uuid);
        world.until_gone(&slice);
    }
    let uuid = app.annotate(keys::IGNORE_SIDE_EFFECTS, "true").uuid();
    app.nudge();
    world.destroy(&app.slices()[0]);
    app.fails("side effects are ignored");
    world.barrier();
    assert!(app.uuid() == uuid && world.exists(&kv("a", "")));
}

#[test]
fn the_objects_of_a_lost_slice_are_found_by_their_marks() {
    let world = World::new();
    let (kept, dropped, orphan) =
        (kv("kept", "1"), service("dropped"), kv("orphan", "1").note(keys::DELETION_STRATEGY, "orphan"));
    let app = world.running(&[&kept, &dropped, &orphan]);
    world.stop();
    world.destroy(&app.slices()[0]);
    app.emit(&[&kept, &orphan]);
    world.start(&[]);
    world.until_gone(&dropped);
    app.ready();

    world.stop();
    world.destroy(&app.slices()[0]);
    app.delete();
    world.start(&[]);
    app.gone();
    assert!(!world.exists(&kept) && !world.live(&orphan).marked());
}

#[test]
fn large_objects_are_created_and_updated() {
    let world = World::new();
    let (file, app) = (world.folder.path().join("output"), world.app("app"));
    for round in ["1", "2"] {
        let quotes = kv("quotes", &format!("{round}{}", "\"<\\".repeat(170_000)));
        let mut crd = widget_crd(&world.namespace);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = round.repeat(300_000).into();
        std::fs::write(&file, resource_list(&[&quotes, &crd])).unwrap();
        app.script(&format!("cat {} # {round}", file.display())).ready();
        assert!(
            world.live(&quotes)["data"] == quotes["data"]
                && world.live(&crd)["spec"]["versions"] == crd["spec"]["versions"]
        );
    }
}
