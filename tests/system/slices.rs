//! Storing, keeping, cleaning up and healing slices.

use rondo_api::{API_VERSION, keys};

use crate::support::*;

#[test]
fn unchanged_output_keeps_its_slices_and_old_ones_are_removed() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1"), &secret("s", json!({"k": "value"}))]);
    let slices = app.slices();

    app.resynthesize();
    assert_eq!(app.slices(), slices);

    for value in ["2", "3", "4"] {
        app.emit(&[&kv("a", value)]).ready();
    }
    wait("only the current and previous slices", || world.list(API_VERSION, "ResourceSlice").len() == 2);
}

#[test]
fn the_objects_of_a_lost_slice_are_found_by_their_marks() {
    let world = World::new();
    let kept = kv("kept", "1");
    let dropped = service("dropped");
    let orphan = kv("orphan", "1").note(keys::DELETION_STRATEGY, "orphan");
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
    let file = world.folder.path().join("output");
    let app = world.app("app");
    for round in ["1", "2"] {
        let quotes = kv("quotes", &format!("{round}{}", "\"<\\".repeat(170_000)));
        let mut crd = widget_crd(&world.namespace);
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = round.repeat(300_000).into();
        std::fs::write(&file, resource_list(&[&quotes, &crd])).unwrap();

        app.script(&format!("cat {} # {round}", file.display())).ready();

        // `assert_eq` would print megabytes.
        assert!(world.live(&quotes)["data"] == quotes["data"]);
        assert!(world.live(&crd)["spec"]["versions"] == crd["spec"]["versions"]);
    }
}

/// So many ConfigMaps, with names from `many0` on.
pub fn many(count: usize) -> String {
    format!("{{{{ range until {count} }}}}\n---\n{}\n{{{{ end }}}}", kv("many{{ . }}", "1"))
}

#[test]
fn a_large_output_is_packed_and_is_repaired_pruned_healed_and_unpacked_for_eno() {
    let world = World::new();
    let app = world.app("app");
    // How many entries and how many states each slice has. A packed one has one entry, and its states elsewhere.
    let shapes = || {
        let length = |list: &Value| list.as_array().map_or(0, Vec::len);
        let shape = |one: &Value| (length(&one["spec"]["resources"]), length(&one["status"]["resources"]));
        Vec::from_iter(app.slices().iter().map(shape))
    };
    app.template(&many(420)).ready();
    assert_eq!(shapes(), [(1, 0); 2]);

    world.delete(&kv("many7", ""));
    world.until_exists(&kv("many7", ""));
    app.template(&many(410)).ready();
    assert!(world.exists(&kv("many409", "")) && !world.exists(&kv("many410", "")));

    let uuid = app.uuid();
    world.edit(&app.slices()[0], json!({"spec": {"resources": [{"encoded": {"version": 2, "data": "AAAA"}}]}}));
    app.nudge();
    app.ready_after(&uuid);
    assert_eq!(world.list("v1", "ConfigMap").iter().filter(|one| one.name().starts_with("many")).count(), 410);

    let written = world.written("configmaps").len();
    world.start(&["--seal-secrets=false"]);
    app.resynthesize();
    assert_eq!(shapes(), [(400, 400), (10, 10)]);
    assert_eq!(world.written("configmaps").len(), written);
}
