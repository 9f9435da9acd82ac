//! Each role as a NATS user of its own.

use async_nats::{Client, ConnectOptions};
use rondo_bus::{Names, Permissions, Stage};
use rondo_objects::json::text;

use super::server::Server;
use super::{LISTEN, large, metrics_of};
use crate::support::*;

/// A user for each stage, a publisher and a monitor, in the syntax of the server's configuration.
fn users(names: &Names) -> String {
    let user = |(name, Permissions { publish, subscribe })| {
        format!(
            "{{ user: {name}, password: secret, permissions: {{ publish: {publish:?}, subscribe: {subscribe:?} }} }}\n"
        )
    };
    let others = [("publisher", names.publisher_permissions()), ("monitor", names.monitor_permissions())];
    Stage::ALL.map(|stage| (stage.as_str(), names.permissions(stage))).into_iter().chain(others).map(user).collect()
}

/// A server with those users, and `admin`. Each has the password `secret`.
pub fn server(prefix: &str) -> Server {
    let users = users(&prefix.parse().unwrap());
    Server::new(&format!("authorization {{ timeout: 10, users: [\n{users}{{ user: admin, password: secret }}\n] }}"))
}

/// A process for each role, logged in as that role.
pub fn roles(world: &World, server: &Server, flags: &[&str]) -> [Process; 4] {
    let processes = Stage::ALL.map(Stage::as_str).map(|role| {
        let own = [&server.flag(), "--nats-password=secret", "--nats-user", role, "--roles", role];
        let listen: &[&str] = if role == "watcher" { &LISTEN } else { &[] };
        world.spawn(&[&own[..], listen, flags].concat())
    });
    wait("the roles", || world.log().matches("running the ").count() == 4);
    processes
}

pub fn client(server: &Server, user: &str) -> Client {
    block_on(ConnectOptions::with_user_and_password(user.into(), "secret".into()).connect(server.address())).unwrap()
}

#[test]
fn they_suffice_for_a_whole_life_and_a_publisher_can_only_ask() {
    let world = World::idle();
    let prefix = &world.namespace;
    let mut server = server(&world.namespace);
    let _roles = roles(&world, &server, &[]);

    // A create, an update, a repair, and an output that goes through the object store.
    let app = world.app("app");
    let a = kv("a", "2");
    app.emit(&[&kv("a", "1")]).ready();
    app.emit(&[&a]).ready();
    world.delete(&a);
    world.until(&a, |live| live["data"] == a["data"]);
    let large = large(&world, "large");
    large.ready();

    let [publisher, monitor, admin] = ["publisher", "monitor", "admin"].map(|user| client(&server, user));
    let ask = |client: &Client, subject: &str, body: String| -> Value {
        serde_json::from_slice(&block_on(client.request(subject.to_string(), body.into())).unwrap().payload).unwrap()
    };
    let request = |name: &str| {
        let body = json!({"namespace": prefix, "name": name, "id": "asked"});
        assert!(ask(&publisher, &format!("{prefix}.request.synthesize"), body.to_string())["seq"].is_u64());
    };
    let uuid = app.uuid();
    request("app");
    app.ready_after(&uuid);

    // A request that comes too early becomes a dead letter, and is replayed.
    let dead = |count: usize| {
        wait("dead letters", || metrics_of(&world, 0).contains(&format!("rondo_dead_letters {count}\n")));
    };
    let replay = |body: &str| ask(&admin, &format!("{prefix}.replay"), body.into());
    request("late");
    dead(1);
    let late = app.sibling("late");
    late.create().ready();
    assert_eq!(replay("1")["subject"], format!("{prefix}.request.synthesize"));
    late.until("asked", |status| status["currentSynthesis"]["requestIDs"] == json!(["asked"]));
    dead(0);
    assert_has(text(&replay("1"), "/error"), "there is no dead letter 1");
    assert_has(text(&replay("all"), "/error"), "expected the sequence number");

    // Each worker dead-letters rubbish, and does so again after a replay, so each takes two sequence numbers.
    for (index, stage) in ["synthesize", "slice", "apply"].into_iter().enumerate() {
        let subject = format!("{prefix}.work.{stage}.a.b");
        ask(&admin, &subject, "rubbish".into());
        dead(index + 1);
        assert_eq!(replay(&(2 * index + 2).to_string())["subject"], subject);
        let again = json!({"seq": 2 * index + 3}).to_string();
        let stream = format!("$JS.API.STREAM.MSG.GET.{}_DEAD", prefix.to_uppercase());
        wait("it to die again", || ask(&monitor, &stream, again.clone())["message"].is_object());
    }
    let stats = ask(&monitor, &format!("$SRV.STATS.{prefix}-slicer"), String::new());
    assert_eq!(text(&stats, "/endpoints/0/last_error"), "it is not a JSON object");
    assert!(stats["endpoints"][0]["num_errors"] == 2);
    assert!(stats["endpoints"][0]["num_requests"].as_u64() > Some(2));

    // The roles may also make the streams again.
    server.erase();
    large.resynthesize();
    late.delete().gone();
    app.delete().gone();
    assert!(!world.exists(&a));
    assert_eq!(server.violations(), [""; 0]);

    // The publisher is refused everything but requests.
    let publisher = client(&server, "publisher");
    let work = ["synthesize", "slice", "apply"].map(|stage| format!("work.{stage}.{prefix}.late"));
    for rest in work.iter().map(String::as_str).chain(["replay", "receipt", "dead.applier", "event.ready.a.b"]) {
        let subject = format!("{prefix}.{rest}");
        block_on(publisher.publish(subject.clone(), "{}".into())).unwrap();
        wait(&subject, || server.violations().iter().any(|line| line.contains(&subject)));
    }
    for subject in [format!("{prefix}.work.>"), format!("_INBOX_{prefix}-slicer.>")] {
        let refused = block_on(publisher.subscribe(subject.clone())).unwrap();
        wait(&subject, || server.violations().iter().any(|line| line.contains(&subject)));
        // A subscription that lived on would be repeated at the next test's server on this port. Dropping it needs a
        // runtime.
        block_on(async { drop(refused) });
    }
}
