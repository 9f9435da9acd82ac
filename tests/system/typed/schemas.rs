//! Changes to an API that has instances.

use rondo_api::keys;

use super::*;

#[test]
fn a_new_default_follows_the_rollout_and_a_change_that_breaks_an_instance_is_refused() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let steps = json!([
        {"name": "canary", "selector": {"matchLabels": {"ring": "canary"}}},
        {"name": "main", "selector": {}, "approval": true},
    ]);
    let with_fields =
        |schema: Value| json!({"api": {"copyLabels": ["ring"], "schema": schema}, "rollout": {"steps": steps}});
    offer(&world, with_fields(json!({})));
    let canary = world.apply(&instance("canary", json!({})).with(json!({"metadata": {"labels": {"ring": "canary"}}})));
    is(&world, &canary, "Ready", "");
    let shop = ready(&world, "shop", json!({"note": "kept"}));

    let defaulted = json!({"replicas": "integer | default=2"});
    let definer = offer(&world, with_fields(defaulted.clone()));
    let waiting = world.until(&definer, |live| live["status"]["phase"] == "AwaitingApproval");
    assert_eq!(waiting["status"]["api"]["defaultsPending"], true);
    assert_eq!(rendered(&world, "canary")["replicas"], 2);

    // Not even its author's own edit brings the default.
    ready(&world, "shop", json!({"note": "edited"}));
    assert_eq!(rendered(&world, "shop"), json!({"size": "small", "note": "edited"}));
    assert!(world.live(&shop)["spec"].get("replicas").is_none());

    let approval = format!("{}/main", text(&waiting, "/status/rollout/id"));
    world.edit(&definer, json!({"metadata": {"annotations": {keys::APPROVE: approval}}}));
    world.until(&shop, |live| live["spec"]["replicas"] == 2);
    assert_eq!(rendered(&world, "shop")["replicas"], 2);

    let served = world.live(&crd())["spec"].take();
    let revision = world.live(&definer)["status"]["revision"].take();
    for (note, why) in [
        ("integer", "/shop: spec.note is not a whole number"),
        ("strng", "unknown type \"strng\"; did you mean string?"),
    ] {
        let changed = synthesizer(with_fields(defaulted.clone().with(json!({"note": note}))))
            .with(json!({"spec": {"outputs": "a: b"}}));
        let refused = api_is(&world, &world.apply(&changed), why);
        world.barrier();
        assert_eq!(refused["status"]["conditions"][2]["status"], "True");
        assert_eq!(world.live(&crd())["spec"], served);
        assert_eq!(world.live(&definer)["status"]["revision"], revision);
    }

    let without_note = synthesizer(with_fields(defaulted.with(json!({"note": "integer"}))));
    api_is(&world, &world.apply(&without_note), "would break 1 instance");
    world.edit(&shop, json!({"spec": {"note": null}}));
    api_is(&world, &definer, "");
}

#[test]
fn a_kind_stays_with_whoever_had_it_first() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let first = offer(&world, json!({}));
    let shop = ready(&world, "shop", json!({}));

    let second =
        synthesizer(json!({"template": kv("usurped", "").to_string()})).with(json!({"metadata": {"name": "second"}}));
    api_is(&world, &world.apply(&second), "Synthesizer webapp has defined webapps.platform.example.com first");
    ready(&world, "shop", json!({"size": "large"}));

    let uid = world.live(&crd())["metadata"]["uid"].take();
    world.delete(&crd());
    let again = world.until(&crd(), |live| live["metadata"]["uid"] != uid);
    assert_eq!(again["metadata"]["annotations"][keys::DEFINED_BY], "webapp");
    ready(&world, "shop", json!({}));
    assert!(!world.exists(&kv("usurped", "")));

    world.delete(&shop);
    world.delete(&first);
    api_is(&world, &second, "");

    let foreign = widget_crd("platform");
    world.define(&foreign);
    let before = world.live(&foreign)["spec"].take();
    let third = synthesizer(json!({"api": {"kind": "Widget"}})).with(json!({"metadata": {"name": "third"}}));
    api_is(&world, &world.apply(&third), "is not Rondo's to take over");

    world.delete(&third);
    world.until_gone(&third);
    assert_eq!(world.live(&foreign)["spec"], before);
}

#[test]
fn what_a_composition_gets_from_its_api_comes_in_its_turn() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&["--rollout-cooldown=1h"]);
    offer(&world, json!({}));
    let names = ["a", "b", "c"];
    for name in &names {
        ready(&world, name, json!({}));
    }

    world.apply(&kv("plan", ""));
    let bound = json!({
        "refs": [{"key": "plan", "resource": {"version": "v1", "kind": "ConfigMap"}}],
        "api": {"composition": {"spec": {"bindings": [{"key": "plan", "resource": {"name": "plan"}}]}}},
    });
    offer(&world, bound.clone());
    let count =
        |pointer: &str| names.iter().filter(|name| world.live(&composition(name)).pointer(pointer).is_some()).count();
    wait("the first batch", || count("/status/currentSynthesis/inputRevisions/0") == 1);
    world.barrier();
    assert_eq!(count("/spec/bindings/0"), 1);

    // The new revision takes away the label that has chosen the canary, so nobody is left to prove it.
    let steps = json!([{"name": "canary", "selector": {"matchLabels": {"ring": "canary"}}}]);
    let copying = |labels: Value| {
        bound.clone().with(json!({"api": {"copyLabels": labels}, "rollout": {"steps": steps, "cooldown": "0s"}}))
    };
    let complete = |live: &Value| {
        live["status"]["phase"] == "Complete" && live["status"]["observedGeneration"] == live["metadata"]["generation"]
    };
    world.edit(&instance("a", json!({})), json!({"metadata": {"labels": {"ring": "canary"}}}));
    world.until(&offer(&world, copying(json!(["ring"]))), complete);
    assert_eq!(count("/metadata/labels/ring"), 1);

    world.until(&offer(&world, copying(json!([]))), |live| live["status"]["phase"] == "Paused");
    assert_eq!(count("/metadata/labels/ring"), 0);
}
