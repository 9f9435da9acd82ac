//! How soon Rondo reacts to a change in the cluster: `cargo bench --bench reaction`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/system/support/mod.rs"]
#[allow(dead_code, unused_imports)]
mod support;

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rondo_apply::cluster::{Change, Path, Source};
use support::*;

const ROUNDS: usize = 100;

/// Every change to a ConfigMap of the namespace, with the time at which a watch showed it.
fn changes(world: &World) -> Receiver<(Instant, Value)> {
    let (sender, receiver) = channel();
    let cluster = world.cluster.clone();
    let source = Source { path: Path::collection("v1", "configmaps", &world.namespace), metadata_only: false };
    let report = move |change, _| match change {
        Change::Applied(live) => drop(sender.send((Instant::now(), live))),
        _ => drop(sender.send((Instant::now(), Value::Null))),
    };
    std::thread::spawn(move || block_on(cluster.watch(&source, |json| serde_json::from_str(json).ok(), report)));
    receiver.recv().unwrap();
    receiver
}

/// For each round, the time from sending `act`'s write until the watch shows the ConfigMap that it names with `k: v`.
fn measure(title: &str, world: &World, app: &App, act: impl Fn(usize) -> String) {
    let changes = changes(world);
    let round = |round| {
        let began = Instant::now();
        let name = act(round);
        let next = || changes.recv_timeout(Duration::from_secs(60)).unwrap();
        let (seen, _) =
            std::iter::repeat_with(next).find(|(_, live)| live.name() == name && live["data"]["k"] == "v").unwrap();
        // So that the next round does not begin while this one's pass still runs.
        app.nudge();
        seen - began
    };
    let mut times: Vec<Duration> = (0..ROUNDS).map(round).collect();
    times.sort();
    let at = |percent: usize| times[(ROUNDS * percent / 100).min(ROUNDS - 1)].as_secs_f64() * 1000.0;
    println!("{title:<42} median {:>6.1} ms   p90 {:>6.1} ms   worst {:>6.1} ms", at(50), at(90), at(100));
}

fn main() {
    let name = |number: usize| format!("m{number}");
    let objects = |make: &dyn Fn(usize) -> Value| (0..=ROUNDS).map(make).collect::<Vec<_>>();

    let world = World::new();
    let app = world.running(&objects(&|number| kv(&name(number), "v")).iter().collect::<Vec<_>>());
    measure("one bare write", &world, &app, |round| world.apply(&kv(&format!("bare{round}"), "v")).name().into());
    measure("an object tampered with until repaired", &world, &app, |round| {
        world.edit(&kv(&name(round), ""), json!({"data": {"k": "tampered"}})).name().into()
    });
    drop(world);

    let world = World::new();
    let app = world.app("app");
    let chain = objects(&|number| kv(&name(number), "v").gated().group(number as i64));
    app.emit(&chain.iter().collect::<Vec<_>>()).is("Reconciling", "m0");
    measure("a group ready until the next is created", &world, &app, |round| {
        world.edit(&chain[round], json!({"data": {"ready": "yes"}}));
        name(round + 1)
    });
}
