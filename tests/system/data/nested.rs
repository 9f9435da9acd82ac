//! A Composition in another's output is data if it holds some.

use super::{approve, until_deleted};
use crate::support::*;

/// A Composition for an output, whose own Synthesizer outputs these objects.
fn child(world: &World, name: &str, objects: &[&Value]) -> Value {
    let app = world.app(name);
    world.apply(&app.synthesizer.clone().with(json!({"spec": {"template": resource_list(objects)}})));
    app.composition
}

fn until_ready(world: &World, composition: &Value) {
    world.until(composition, |live| live["status"]["simplified"]["status"] == "Ready");
}

#[test]
fn a_fan_out_shrinks_by_itself_but_for_the_children_that_hold_data_at_any_depth() {
    let world = World::new();
    let data = claim("data", "1Gi");
    let settings = kv("settings", "1");
    let plain = child(&world, "plain", &[&settings, &namespace(&world.unique("empty"))]);
    let inner = child(&world, "inner", &[&data]);
    let outer = child(&world, "outer", &[&inner]);
    let app = world.running(&[&plain, &outer]);
    until_ready(&world, &plain);
    until_ready(&world, &inner);

    app.emit(&[]).stalls(&format!("/inner; PersistentVolumeClaim {}/data", world.namespace));
    world.until_gone(&settings);
    assert!([&outer, &inner, &data].iter().all(|object| world.alive(object)));

    assert_has(&approve(&world, &["app"]), &format!("(it goes with Composition {}/outer)", world.namespace));
    until_deleted(&world, &data);
    app.ready();
}
