//! The Patch pseudo-kind.

use crate::support::*;

#[test]
fn a_patch_is_applied_once_for_each_synthesis_and_never_deletes_its_target() {
    let world = World::new();
    let account = world.apply(&object("v1", "ServiceAccount", "same").with(json!({"secrets": [{"name": "a"}]})));
    let config = world.apply(&kv("same", "theirs"));
    let append = patch(&account, json!([{"op": "add", "path": "/secrets/-", "value": {"name": "more"}}]));
    let set_value = patch(&config, json!([{"op": "add", "path": "/data/k", "value": "patched"}]));

    let app = world.running(&[&set_value, &append]);
    app.nudge();
    assert_eq!(world.value("same"), "patched");
    assert_eq!(world.live(&account)["secrets"], json!([{"name": "a"}, {"name": "more"}]));

    world.set_value("same", "by hand");
    app.resynthesize();
    assert_eq!(world.value("same"), "patched");

    app.emit(&[&append]).ready();
    app.delete().gone();
    assert!(!world.live(&config).marked() && world.exists(&account));
}

#[test]
fn a_deleting_patch_in_an_earlier_group_has_an_object_made_anew() {
    let world = World::new();
    let old = world.apply(&job("again", "one"));

    world.running(&[&deleting_patch(&old).group(-1), &job("again", "two")]);

    assert_ne!(world.live(&old).uid(), old.uid());
}
