//! What Rondo asks of the API server, by its audit log.
//!
//! Stories count the requests of the stages over a whole day. These tests add those of the real actors and clients.

use crate::support::*;

/// The ConfigMaps `m0` to `m199`, of which only `m7` depends on the input `config`.
const TWO_HUNDRED: &str = r#"
{{ range until 200 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: m{{ . }}}
data: {k: {{ if eq . 7 }}{{ $.Inputs.config.data.k | quote }}{{ else }}same{{ end }}}
{{ end }}"#;

fn two_hundred(world: &World) -> App<'_> {
    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    app.template(TWO_HUNDRED).ready();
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
    world.until_idle();
    let created = world.requests();
    assert_eq!(about_objects(&created).len(), 200);

    world.start(&[]);
    world.until_idle();
    let uuid = app.uuid();
    let restarted = world.requests().split_off(created.len());
    let is_about_records = |request: &Request| request.name.starts_with("app") && request.verb != "watch";
    assert!(about_objects(&restarted).is_empty(), "{restarted:?}");
    assert!(!restarted.iter().any(is_about_records), "{restarted:?}");

    world.apply(&kv("config", "2"));
    app.ready_after(&uuid);
    world.until_idle();
    assert_eq!(about_objects(&world.requests()[created.len()..]), [("get", "m7"), ("patch", "m7")]);
}

#[test]
fn a_new_composition_costs_four_writes_and_four_reads_beside_its_objects() {
    let world = World::new();
    let first = world.app("first");
    first.template(&echo("1")).ready();
    let cost = |name: &str| {
        first.sibling(name).create().ready();
        world.until_idle();
        let mut requests = world.requests();
        requests.retain(|request| request.name.starts_with(name) && request.resource != "configmaps");
        let writes = requests.iter().filter(|request| request.writes()).count();
        (writes, requests.len() - writes)
    };

    // A step that takes over a second costs more, as does a cache that is behind. A busy machine can cause both.
    assert!((0..10).any(|index| cost(&format!("app{index}")) == (4, 4)), "each of ten Compositions cost more");
}

#[test]
#[ignore = "part of the long run"]
fn an_idle_minute_costs_only_watches_and_lease_renewals() {
    // On the shared cluster it would also tend the Synthesizers that other tests leave without Compositions.
    let plane = Kube::private_plane(rondo_devcluster::Options { audit: true, controllers: false });
    let world = World::on_own_plane(&plane);
    world.start(&[]);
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
