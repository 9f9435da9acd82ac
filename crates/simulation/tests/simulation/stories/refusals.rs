//! Every write that the API server refuses reaches a status.

use rondo_simulation::story::*;

fn refuse(world: &World, plural: &'static str, subresource: &'static str) {
    let matches = move |call: &Call| call.is_write() && call.plural == plural && call.subresource == subresource;
    world.intercept(matches, Delivery::Refused(Refusal::new(403, "a policy forbids it")));
}

#[test]
fn a_composition_shows_that_its_finalizer_or_its_slices_cannot_be_written() {
    for (plural, subresource) in [("compositions", ""), ("resourceslices", "status")] {
        let world = World::new();
        refuse(&world, plural, subresource);
        let app = world.app("app");

        // Only the slices of a larger output have a status of their own.
        let objects = (0..20).map(|index| kv(&format!("m{index}"), "1")).collect();
        app.function(&Function::Emit(objects)).stalls("a policy forbids it");

        world.stop_intercepting();
        app.ready();
    }
}

#[test]
fn a_composition_shows_that_its_finalizer_cannot_be_removed() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    refuse(&world, "compositions", "");

    app.delete().stalls("a policy forbids it");

    world.stop_intercepting();
    app.gone();
}

#[test]
fn the_synthesizer_shows_what_no_composition_can() {
    for (plural, subresource) in [("compositions", "status"), ("synthesizerrevisions", "")] {
        let world = World::new();
        let app = world.running(&[&kv("a", "1")]);
        let status = || world.live(&app.synthesizer)["status"].take();
        refuse(&world, plural, subresource);

        app.emit(&[&kv("a", "2")]).settled();
        assert_eq!(status()["phase"], "Stalled", "{plural}");
        assert_has(&status()["conditions"].to_string(), "a policy forbids it");

        world.stop_intercepting();
        app.ready();
        assert_eq!(status()["phase"], "Complete", "{plural}");
    }
}
