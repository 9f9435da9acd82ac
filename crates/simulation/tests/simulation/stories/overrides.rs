//! Manifests that depend on the live object.

use rondo_simulation::story::*;

#[test]
fn later_overrides_win_objects_replace_and_only_a_null_value_deletes() {
    let world = World::new();
    let a = map("a", json!({"twice": "0", "kept": "1", "removed": "1"}))
        .with(json!({"metadata": {"labels": {"old": "x"}}}))
        .overridden(json!([
            {"path": "self.data.twice", "value": "1"},
            {"path": "self.data['twice']", "value": "2"},
            {"path": "self.metadata.labels", "value": {"new": "x"}},
            {"path": "self.data.kept", "valueExpression": "null"},
            {"path": "self.data.removed", "value": null},
            {"path": "self.data.copy", "valueExpression": "self.data.kept + composition.metadata.name"},
        ]));

    world.running(&[&a]);

    let live = world.live(&a);
    assert_eq!(live["data"], json!({"twice": "2", "kept": "1", "copy": "1app"}));
    assert_eq!(live["metadata"]["labels"]["new"], "x");
    assert!(live["metadata"]["labels"]["old"].is_null());
}

#[test]
fn a_path_picks_the_items_of_a_list_by_name_or_all_of_them_and_skips_a_missing_one() {
    let world = World::new();
    let web = deployment("web", "one").overridden(json!([
        {"path": "self.spec.template.spec.containers[name=\"main\"].image", "value": "two"},
        {"path": "self.spec.template.spec.containers[*].workingDir", "value": "/work"},
        {"path": "self.spec.template.spec.containers[7].image", "value": "skipped"},
    ]));

    world.running(&[&web]);

    let containers = &world.live(&web)["spec"]["template"]["spec"]["containers"];
    assert_eq!(*containers, json!([{"name": "main", "image": "two", "workingDir": "/work"}]));
}

#[test]
fn an_override_that_disables_reconciliation_saves_the_object_from_pruning_and_deletion() {
    let world = World::new();
    let guard = json!([{
        "path": format!("self.metadata.annotations[\"{}\"]", keys::DISABLE_RECONCILIATION),
        "value": "true",
        "condition": "composition.metadata.annotations.keep == 'yes'",
    }]);
    let pruned = kv("pruned", "1").overridden(guard.clone());
    let deleted = secret("deleted", json!({"k": "value"})).overridden(guard);
    let app = world.running(&[&pruned, &deleted]);

    // The applier first sees the annotation together with the tombstone and the deletion.
    world.freeze(Some(Stage::Applier));
    app.annotate("keep", "yes").emit(&[&deleted]).is("Reconciling", "");
    app.delete();
    world.freeze(None);

    app.gone();
    assert!(!world.live(&pruned).marked() && !world.live(&deleted).marked());
}

#[test]
fn expressions_do_not_see_the_marks() {
    let world = World::new();
    let is_unmarked = "has(self.metadata) && !has(self.metadata.labels) && !has(self.metadata.annotations)";
    let overrides = json!([{"path": "self.data.['k']", "value": "2", "condition": is_unmarked}]);

    world.running(&[&kv("a", "1").overridden(overrides).note(keys::READINESS, is_unmarked)]);

    assert_eq!(world.value("a"), "2");
}
