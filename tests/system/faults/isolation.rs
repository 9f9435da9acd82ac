//! A healthy Composition among failing ones, a function that hangs and a target that never answers.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use futures::StreamExt;
use rondo_devcluster::Options;

use super::say;
use crate::support::*;

/// More than there are slots for functions, and for passes.
const STUCK: usize = 40;

/// The time from an edit of the healthy Composition's input until it is ready again, sorted.
fn latencies(world: &World, samples: usize, pause: Duration) -> Vec<Duration> {
    let subject = format!("{0}.event.ready.{0}.healthy", world.namespace);
    let mut ready = block_on(world.bus.client.subscribe(subject)).unwrap();
    let sample = |_| {
        // Not a wait for anything: it spreads the samples over the others' retries.
        std::thread::sleep(pause);
        let (value, began) = (uuid::Uuid::new_v4().to_string(), Instant::now());
        world.apply(&kv("config", &value));
        loop {
            block_on(async { tokio::time::timeout(Duration::from_secs(150), ready.next()).await })
                .expect("no progress");
            let took = began.elapsed();
            if world.live(&kv("healthy-out", ""))["data"]["k"] == value {
                return took;
            }
        }
    };
    let mut all: Vec<_> = (0..samples).map(sample).collect();
    all.sort();
    all
}

fn healthy(world: &World) {
    world.apply(&kv("config", "first"));
    world.app("healthy").input("config", json!({})).template(&echo(".Inputs.config.data.k")).ready();
}

/// Adds the bad Compositions, and waits until each that can fail has. Returns the dead target.
fn spoil(world: &World, failing: usize) -> TcpListener {
    // Connections wait in its backlog, unanswered.
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "clusters": [{"name": "dead", "cluster": {"server": format!("http://{}", dead.local_addr().unwrap())}}],
        "contexts": [{"name": "dead", "context": {"cluster": "dead"}}],
        "current-context": "dead",
    });
    world.apply(&secret("dead", json!({"kubeconfig": kubeconfig.to_string()})));
    let (broken, hung) = (world.app("broken"), world.app("hung"));
    let stranded = world.app("stranded").spec(json!({"target": {"kubeconfigSecret": {"name": "dead"}}}));
    broken.template(r#"{{ fail "always" }}"#);
    hung.script(HANG);
    stranded.template(&echo("1"));
    for (app, count) in [(&broken, failing), (&hung, STUCK), (&stranded, STUCK)] {
        (1..count).for_each(|index| {
            drop(world.apply(&app.sibling(&format!("{}{index}", app.composition.name())).composition))
        });
    }
    let reached = |kind: &str, name: &str| {
        let messages = world.bus.messages(&format!("{0}.event.{kind}.{0}.{name}", world.namespace));
        messages.into_iter().map(|message| message.subject).collect::<std::collections::BTreeSet<_>>().len()
    };
    wait("each to fail once", || reached("failed", "broken") == failing);
    wait("the others to be stuck", || reached("dispatched", "hung") == STUCK && reached("sliced", "stranded") == STUCK);
    dead
}

#[test]
fn a_healthy_composition_gets_on_among_bad_ones() {
    // Longer than the test waits, so that no slot comes free by itself.
    let world = World::with(&["--pod-timeout=10m"]);
    healthy(&world);
    let _dead = spoil(&world, 30);
    latencies(&world, 5, Duration::ZERO);
}

#[test]
#[ignore = "part of the long run"]
fn bad_compositions_leave_a_healthy_one_within_twice_its_latency() {
    let plane = Kube::private_plane(Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    healthy(&world);
    let measure = |when: &str, samples: usize| {
        let all = latencies(&world, samples, Duration::from_millis(300));
        let [median, high, worst] = [samples / 2, samples * 9 / 10, samples - 1].map(|rank| all[rank]);
        say(&format!("latency {when}: median {median:.0?}, 90th percentile {high:.0?}, worst {worst:.0?}"));
        // A stall would cost only one sample.
        assert!(worst < Duration::from_secs(2));
        median
    };
    let usual = measure("alone", 50);
    let _dead = spoil(&world, 2000);
    assert!(measure("among bad Compositions", 100) <= usual * 2);
}
