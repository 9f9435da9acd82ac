//! A NATS cluster of three.

use async_nats::jetstream;

use super::large;
use super::server::{Port, Server};
use crate::support::*;

#[test]
#[ignore = "part of the long run"]
fn replicated_streams_keep_their_work_and_rondo_moves_on_when_its_server_dies() {
    let ports = [(); 3].map(|()| Port::claim());
    let routes = ports.each_ref().map(|port| format!("nats://127.0.0.1:{}", port.number));
    // Unadvertised, so that only the URLs can lead to another server.
    let config = |port: &Port| {
        format!("cluster {{ name: c, listen: \"127.0.0.1:{}\", no_advertise: true, routes: {routes:?} }}", port.number)
    };
    let mut servers = ports.each_ref().map(|port| Server::new(&config(port)));
    let urls = format!("--nats-url={}", servers.each_ref().map(Server::address).join(","));
    let world = World::with(&[&urls, "--nats-replicas=3", "--roles=watcher,synthesizer,slicer"]);
    let app = large(&world, "app");
    app.is("Reconciling", "the applier is queued");

    let stream = |server: &Server, name: &str| {
        let name = name.replace('*', &world.namespace.to_uppercase());
        block_on(async {
            jetstream::new(async_nats::connect(server.address()).await.ok()?).get_stream(name).await.ok()
        })
    };

    for name in ["*_WORK", "*_REQUESTS", "*_EVENTS", "*_DEAD", "KV_*_LOCKS", "OBJ_*_PAYLOADS"] {
        assert_eq!(until(name, || stream(&servers[0], name)).cached_info().config.num_replicas, 3);
    }

    // Each role picks its server at random, so they are killed in turn until one had a role on it.
    for index in 0..3 {
        let seen = servers[index].log().len();
        servers[index].kill();
        let survivor = &servers[(index + 1) % 3];
        wait("the queued reconcile", || {
            stream(survivor, "*_WORK").is_some_and(|work| work.cached_info().state.messages > 0)
        });
        if world.log().contains("lost the connection to NATS") {
            break;
        }
        servers[index].start();
        wait("the server to rejoin", || servers[index].log()[seen..].contains("Route connection created"));
    }
    world.logs("lost the connection to NATS");

    let _applier = world.spawn(&[&urls, "--nats-replicas=3", "--roles=applier"]);
    app.ready();
    world.barrier();
}
