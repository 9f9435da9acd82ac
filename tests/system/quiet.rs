//! What Rondo asks of the API server, by its audit log.

use crate::support::*;

const MANY: &str = "{{ range until 200 }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: m{{ . }}}, data: {k: {{ if eq . 7 }}{{ $.Inputs.config.data.k | quote }}{{ else }}same{{ end }}}}\n{{ end }}";

fn two_hundred(world: &World) -> App<'_> {
    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    app.template(MANY).ready();
    app
}

fn about_objects(requests: &[Request]) -> Vec<(&str, &str)> {
    let ours = requests.iter().filter(|request| request.resource == "configmaps" && request.name.starts_with('m'));
    ours.map(|request| (request.verb.as_str(), request.name.as_str())).collect()
}

#[test]
fn a_new_object_costs_one_request_a_changed_one_a_read_and_a_write_and_a_restart_none() {
    let world = World::new();
    let app = two_hundred(&world);
    world.barrier();
    let created = world.requests();
    assert_eq!(about_objects(&created).len(), 200);
    let own = |request: &&Request| request.name.starts_with("app") && request.verb != "watch";
    let (writes, reads): (Vec<_>, Vec<_>) = created.iter().filter(own).partition(|request| request.writes());
    assert!(
        writes.len() <= 6 && reads.iter().filter(|read| read.resource == "resourceslices").count() == 1,
        "{writes:?} {reads:?}"
    );

    world.start(&[]);
    world.barrier();
    let uuid = app.uuid();
    let restarted = world.requests().split_off(created.len());
    assert!(about_objects(&restarted).is_empty() && restarted.iter().filter(own).count() == 0, "{restarted:?}");

    world.apply(&kv("config", "2"));
    app.ready_after(&uuid);
    world.barrier();
    assert_eq!(about_objects(&world.requests()[created.len()..]), [("get", "m7"), ("patch", "m7")]);
}

#[test]
fn an_idle_minute_costs_only_watches_and_lease_renewals() {
    let world = World::new();
    two_hundred(&world);
    let waiting = world.app("waiting");
    waiting.emit(&[&kv("gate", "1").gated(), &secret("s", json!({"k": "value"}))]).is("NotReady", "");
    world.app("starved").input("absent", json!({})).emit(&[]).is("MissingInputs", "");
    // Renewals come every 4 s, and serve as the clock.
    let renewals = |requests: &[Request]| {
        requests.iter().filter(|request| request.resource == "leases" && request.writes()).count()
    };
    let after_renewals = |count: usize| {
        let wanted = renewals(&world.requests()) + count;
        until("renewals", || {
            // The log is long, and other tests need the cores.
            std::thread::sleep(std::time::Duration::from_secs(2));
            Some(world.requests()).filter(|requests| renewals(requests) >= wanted)
        })
    };
    let settled = after_renewals(2).len();
    after_renewals(8);
    let mut idle = after_renewals(8).split_off(settled);
    idle.retain(|request| request.verb != "watch" && request.resource != "leases");
    assert!(idle.is_empty(), "{idle:?}");
}
