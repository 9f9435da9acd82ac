//! What `kubectl describe` shows.

use rondo_objects::json::text;

use crate::support::*;

#[test]
fn each_kind_of_trouble_has_one_event_and_success_has_none() {
    let world = World::new();
    let events_about = |name: &str| {
        Vec::from_iter(world.list("v1", "Event").into_iter().filter(|event| event["involvedObject"]["name"] == name))
    };
    let await_event = |name: &str, reason: &str, part: &str| {
        let matches = |event: &Value| event["reason"] == reason && text(event, "/message").contains(part);
        until(reason, || events_about(name).into_iter().find(matches))
    };
    let writes = |name: &str| {
        let event = events_about(name).remove(0);
        world.written("events").iter().filter(|written| *written == event.name()).count()
    };

    world.running(&[&kv("a", "1")]).delete().gone();
    assert_eq!(world.written("events"), [""; 0]);

    let broken = world.app("broken");
    broken.template("{{ .Env.NOBODY }}");
    world.app("rejected").emit(&[&invalid("bad")]);
    world.app("circle").spec(json!({"dependsOn": [{"name": "circle", "namespace": world.namespace}]})).emit(&[]);

    assert_eq!(await_event("rejected", "ApplyFailed", "bad")["type"], "Warning");
    await_event("circle", "CircularDependency", "circle");
    assert_eq!(await_event("broken", "SynthesisFailed", "NOBODY")["involvedObject"]["uid"], broken.get().uid());

    // A failure that repeats is not written again, until its message changes.
    broken.until("tried a third time", |status| status["inFlightSynthesis"]["attempts"].as_i64() > Some(2));
    assert_eq!(["broken", "rejected", "circle"].map(writes), [1; 3]);

    broken.template("{{ .Env.NOTHING }}");
    assert!(await_event("broken", "SynthesisFailed", "NOTHING")["count"].as_i64() > Some(2));
    assert_eq!(events_about("broken").len(), 1);
}
