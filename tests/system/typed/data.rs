//! An instance's data and passwords, and the objects of others.

use rondo_api::keys;
use rondo_objects::json::text;

use super::{apply_when_served, composition, instance, is, offer, plane, ready};
use crate::data::{approve, until_deleted};
use crate::support::*;

const NAME: &str = "{{ .Instance.metadata.name }}";

/// Offers an API whose instances have a password, and a claim unless they are large.
fn offer_storage(world: &World) {
    let login = secret(NAME, json!({"password": "{{ .Generated.password }}"}));
    let data = claim(NAME, "1Gi").note(keys::HEALTH, "none");
    let template = format!("{login}\n{{{{ if eq .Instance.spec.size `small` }}}}\n---\n{data}\n{{{{ end }}}}");
    offer(world, json!({"generate": [{"key": "password"}], "template": template}));
}

/// The UID of an instance's claim, and its password.
fn storage(world: &World, name: &str) -> (String, String) {
    let data = world.live(&claim(name, ""));
    assert!(!data.terminating());
    (data.uid(), plain(&world.live(&secret(name, json!({}))), "password"))
}

#[test]
fn the_objects_outlive_the_composition_of_a_living_instance_and_still_go_with_the_instance() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    offer_storage(&world);
    let shop = ready(&world, "shop", json!({}));
    let before = storage(&world, "shop");
    let uid = world.live(&composition("shop")).uid();

    world.delete(&composition("shop"));
    world.until(&composition("shop"), |live| live.uid() != uid && live["status"]["simplified"]["status"] == "Ready");
    assert_eq!(storage(&world, "shop"), before);

    world.apply(&instance("shop", json!({"size": "large"})));
    is(&world, &shop, "Stalled", &format!("rondo approve -n {} webapp/shop", world.namespace));
    approve(&world, &["webapp/shop"]);
    until_deleted(&world, &claim("shop", ""));

    world.delete(&shop);
    world.until_gone(&shop);
    assert!(!world.exists(&secret("shop", json!({}))));
}

#[test]
fn annotations_on_an_instance_protect_its_objects_and_a_returning_tenant_gets_them_back() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    offer_storage(&world);

    for (name, key, value) in [("one", keys::PRUNE, "false"), ("two", keys::DELETION_STRATEGY, "orphan")] {
        let tenant = ready(&world, name, json!({}));
        let before = storage(&world, name);

        // Rondo is stopped, so that it cannot copy the annotation before the instance is deleted.
        world.stop();
        world.apply(&tenant.clone().note(key, value));
        world.delete(&tenant);
        world.start(&[]);
        world.until_gone(&tenant);
        assert_eq!(storage(&world, name), before);

        ready(&world, name, json!({}));
        assert_eq!(storage(&world, name), before);
    }

    world.apply(&instance("one", json!({"size": "large"})).note(keys::PRUNE, "false"));
    world.until(&claim("one", ""), |live| !live.marked() && !live.terminating());

    let misspelt = world.apply(&instance("two", json!({})).note("rondo.dev/prun", "false"));
    world.delete(&misspelt);
    is(&world, &misspelt, "Stalled", "did you mean rondo.dev/prune?");
    assert!(world.alive(&composition("two")));
}

#[test]
fn an_instance_takes_over_nothing_but_what_kubernetes_puts_in_its_own_namespace() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let account =
        object("v1", "ServiceAccount", "default").within(NAME).with(json!({"automountServiceAccountToken": false}));
    let gate = kv(NAME, "1").gated().group(1);
    offer(&world, json!({"template": resource_list(&[&namespace(NAME), &gate, &account.clone().group(2)])}));

    let theirs = world.apply(&kv("taken", "theirs"));
    let taken = instance("taken", json!({})).note(keys::ADOPT, "true");
    apply_when_served(&world, &taken);
    is(&world, &taken, "Stalled", "it exists, and the field manager test seems to manage it");

    world.delete(&taken);
    world.until_gone(&taken);
    assert_eq!(world.live(&theirs).version(), theirs.version());

    let own = world.apply(&instance("own", json!({})));
    world.until(&kv("own", ""), |_| true);
    let account = world.apply(&object("v1", "ServiceAccount", "default").within("own"));
    world.edit(&kv("own", ""), json!({"data": {"ready": "yes"}}));
    is(&world, &own, "Ready", "");
    assert_eq!(world.live(&account)["automountServiceAccountToken"], false);
}

#[test]
fn a_typo_fails_the_preflight_and_an_older_revision_is_judged_by_its_own_schema() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let naming = |field: &str| format!("{}\n{{{{ if .Instance.spec.{field} }}}}{{{{ end }}}}", kv(NAME, "1"));
    offer(&world, json!({"rollout": {}, "template": naming("note")}));
    ready(&world, "shop", json!({}));

    // The schema loses the field that the stable revision names, and the new template misspells another.
    let synthesizer =
        offer(&world, json!({"rollout": {}, "template": naming("sise"), "api": {"schema": {"note": null}}}));

    let paused = world.until(&synthesizer, |live| live["status"]["phase"] == "Paused");
    assert_has(
        text(&paused, "/status/rollout/message"),
        "template line 2: .Instance.spec.sise: the API's schema has no such field; did you mean size?",
    );
    ready(&world, "shop", json!({"size": "large"}));
}

#[test]
fn a_nested_instance_is_pruned_unasked_without_data_and_after_one_approval_with_it() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    offer_storage(&world);
    let with_data = instance("shop", json!({"size": "small"}));
    let without = instance("blog", json!({"size": "large"}));
    let parent = world.running(&[&with_data, &without]);
    for name in ["shop", "blog"] {
        world.until(&composition(name), |live| live["status"]["simplified"]["status"] == "Ready");
    }

    parent.emit(&[]).stalls(&format!("that would delete PersistentVolumeClaim {}/shop", world.namespace));
    world.until_gone(&without);
    assert!(world.alive(&with_data));
    assert!(world.alive(&claim("shop", "")));

    approve(&world, &[parent.composition.name()]);
    until_deleted(&world, &claim("shop", ""));
    world.until_gone(&with_data);
    parent.ready();
}
