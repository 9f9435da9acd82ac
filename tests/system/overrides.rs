//! Manifests that depend on the live object.

use crate::support::*;

#[test]
fn a_foreign_value_survives_and_removing_it_restores_the_default() {
    let world = World::new();
    let overrides =
        json!([{"path": "self.data.k", "value": null, "condition": "has(self.data.k) && !pathManagedByEno"}]);
    let a = map("a", json!({"k": "default", "other": "1"})).overridden(overrides);
    let app = world.running(&[&a]);

    for _ in 0..2 {
        let edited = world.set_value("a", "theirs");
        world.until(&a, |live| live.version() > edited.version());
        app.resynthesize();
        assert_eq!(world.value("a"), "theirs");

        world.edit(&a, json!({"data": {"k": null}}));
        world.until_value("a", "default");
    }
}
