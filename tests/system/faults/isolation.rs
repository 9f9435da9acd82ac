//! A healthy Composition beside loads that compete for every slot and queue.

use std::collections::BTreeSet;
use std::fmt;
use std::net::TcpListener;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::StreamExt;
use rondo_devcluster::Options;

use super::say;
use crate::support::*;

/// More than there are slots for functions, and for reconciles.
const STUCK: usize = 40;

/// What else Rondo has to do.
#[derive(Clone, Copy, Debug)]
enum Load {
    /// Functions that fail or hang, and a target that never answers.
    BadCompositions,
    /// Objects that hang in an admission webhook.
    SlowWebhook,
    /// Requests for one Composition. The healthy one is then asked for by a request too.
    RequestFlood,
    /// Rapid edits of an input that a fleet shares. The healthy one then has its spec changed.
    SharedInput,
}

const LOADS: [Load; 4] = [Load::BadCompositions, Load::SlowWebhook, Load::RequestFlood, Load::SharedInput];

/// The times from a change of the healthy Composition until it is ready again.
struct Latencies {
    median: Duration,
    p90: Duration,
    worst: Duration,
}

impl fmt::Display for Latencies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0?}", [self.median, self.p90, self.worst])
    }
}

/// Changes the healthy Composition `samples` times, in the way that competes with `load`.
fn latencies(world: &World, load: Load, samples: usize, pause: Duration) -> Latencies {
    let subject = format!("{0}.event.ready.{0}.healthy", world.namespace);
    let mut ready = block_on(world.bus.client.subscribe(subject)).unwrap();
    let app = world.app("healthy");
    let sample = |_| {
        // Not a wait for anything: it spreads the samples over the others' retries.
        std::thread::sleep(pause);
        let value = uuid::Uuid::new_v4().to_string();
        let before = app.uuid();
        let began = Instant::now();
        match load {
            Load::RequestFlood => request(&world.bus.client, &world.namespace, "healthy"),
            Load::SharedInput => {
                world.edit(&app.composition, json!({"spec": {"synthesisEnv": [{"name": "V", "value": value}]}}));
            }
            Load::BadCompositions | Load::SlowWebhook => {
                world.apply(&kv("config", &value));
            }
        }
        loop {
            let event = block_on(async { tokio::time::timeout(Duration::from_secs(150), ready.next()).await });
            let event: Value = serde_json::from_slice(&event.expect("no progress").unwrap().payload).unwrap();
            if event["data"]["synthesis"] != before {
                return began.elapsed();
            }
        }
    };
    let mut all: Vec<_> = (0..samples).map(sample).collect();
    all.sort();
    Latencies { median: all[samples / 2], p90: all[samples * 9 / 10], worst: all[samples - 1] }
}

/// Asks for a synthesis over the bus.
fn request(bus: &async_nats::Client, namespace: &str, name: &str) {
    let body = json!({"namespace": namespace, "name": name}).to_string();
    block_on(bus.publish(format!("{namespace}.request.synthesize"), body.into())).unwrap();
}

/// Measures beside a load, of which `fleet` sets the size.
fn latencies_beside(world: &World, load: Load, fleet: usize, samples: usize, pause: Duration) -> Latencies {
    let kube = &**world;
    let bus = &world.bus.client;
    let done = AtomicBool::new(false);
    let _listener = match load {
        Load::BadCompositions => Some(create_bad_compositions(world, fleet)),
        Load::SlowWebhook => Some(hang_in_webhook(world)),
        Load::RequestFlood => {
            world.app("noisy").emit(&[&kv("noisy", "1")]).ready();
            for _ in 0..2000 {
                request(bus, &kube.namespace, "noisy");
            }
            None
        }
        Load::SharedInput => {
            world.apply(&kv("shared", "0"));
            let first = world.app("member").input("shared", json!({}));
            first.template(&echo(".Inputs.shared.data.k"));
            let others = Vec::from_iter((1..fleet / 4).map(|index| first.sibling(&format!("member{index}"))));
            for member in &others {
                member.create();
            }
            for member in &others {
                member.ready();
            }
            None
        }
    };

    std::thread::scope(|scope| {
        // The bound matters only after a failure: it outlasts the wait for a sample.
        scope.spawn(|| {
            for round in (1..2000).take_while(|_| !done.load(Relaxed)) {
                match load {
                    Load::RequestFlood => {
                        for _ in 0..20 {
                            request(bus, &kube.namespace, "noisy");
                        }
                    }
                    Load::SharedInput if round % 2 == 1 => {
                        kube.apply(&kv("shared", &round.to_string()));
                    }
                    _ => {}
                }
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        let measured = latencies(world, load, samples, pause);
        done.store(true, Relaxed);
        measured
    })
}

/// Adds Compositions with more objects in a webhook than there are slots for requests. Returns the webhook.
fn hang_in_webhook(world: &World) -> TcpListener {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut webhook = dead_webhook(&world.namespace, &["services"]);
    webhook["webhooks"][0]["clientConfig"] = json!({"url": format!("https://{}", silent.local_addr().unwrap())});
    webhook["webhooks"][0]["timeoutSeconds"] = 30.into();
    world.apply(&webhook);
    let services =
        Vec::from_iter((0..16).map(|index| service(&format!("{{{{ .Composition.metadata.name }}}}-{index}"))));
    let first = world.app("slow");
    world.barrier();
    first.emit(&Vec::from_iter(&services));
    for index in 1..8 {
        first.sibling(&format!("slow{index}")).create();
    }
    wait("their reconciles", || {
        world.heard("event.sliced.").iter().filter(|event| event["subject"].to_string().contains("slow")).count() == 8
    });
    silent
}

fn create_healthy(world: &World) {
    world.apply(&kv("config", "first"));
    world.app("healthy").input("config", json!({})).template(&echo(".Inputs.config.data.k")).ready();
}

/// Adds the bad Compositions, and waits until each that can fail has. Returns the dead target.
fn create_bad_compositions(world: &World, failing: usize) -> TcpListener {
    // Connections wait in its backlog, unanswered.
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = json!({
        "clusters": [{"name": "dead", "cluster": {"server": format!("http://{}", dead.local_addr().unwrap())}}],
        "contexts": [{"name": "dead", "context": {"cluster": "dead"}}],
        "current-context": "dead",
    });
    world.apply(&secret("dead", json!({"kubeconfig": kubeconfig.to_string()})));

    let broken = world.app("broken");
    let hung = world.app("hung");
    let stranded = world.app("stranded").spec(json!({"target": {"kubeconfigSecret": {"name": "dead"}}}));
    broken.template(r#"{{ fail "always" }}"#);
    hung.script(HANG);
    stranded.template(&echo("1"));
    for (app, count) in [(&broken, failing), (&hung, STUCK), (&stranded, STUCK)] {
        for index in 1..count {
            let sibling = app.sibling(&format!("{}{index}", app.composition.name()));
            world.apply(&sibling.composition);
        }
    }

    wait("each to fail once", || reached(world, "failed", "broken") == failing);
    wait("the functions to hang", || reached(world, "dispatched", "hung") == STUCK);
    wait("the reconciles to hang", || reached(world, "sliced", "stranded") == STUCK);
    dead
}

/// How many Compositions whose names begin so have had an event of this type.
fn reached(world: &World, kind: &str, name: &str) -> usize {
    let messages = world.bus.messages(&format!("{0}.event.{kind}.{0}.{name}", world.namespace));
    messages.into_iter().map(|message| message.subject).collect::<BTreeSet<_>>().len()
}

/// The functions hang for longer than the test waits, so a Composition that needed one of their slots would fail it.
#[test]
fn a_healthy_composition_never_waits_for_a_slot_of_functions_that_hang() {
    let world = World::with(&["--pod-timeout=1h"]);
    create_healthy(&world);
    let hung = world.app("hung");
    hung.script(HANG);
    for index in 1..STUCK {
        hung.sibling(&format!("hung{index}")).create();
    }
    wait("them to be dispatched", || reached(&world, "dispatched", "hung") == STUCK);

    latencies(&world, Load::BadCompositions, 3, Duration::ZERO);

    assert_eq!(reached(&world, "failed", "hung"), 0);
}

/// Each flood goes on until the healthy Composition has been ready three times, so starving it would fail the wait.
#[test]
fn a_healthy_composition_is_not_starved_by_a_flood_of_changes() {
    for load in [Load::RequestFlood, Load::SharedInput] {
        let world = World::new();
        create_healthy(&world);
        latencies_beside(&world, load, 30, 3, Duration::ZERO);
    }
}

#[test]
#[ignore = "part of the long run"]
fn no_load_takes_a_healthy_composition_past_twice_its_latency() {
    let slowed = |load: &Load| {
        let plane = Kube::private_plane(Options { audit: false, controllers: false });
        let world = World::on_own_plane(&plane);
        let pause = Duration::from_millis(300);
        world.start(&[]);
        create_healthy(&world);
        let alone = latencies(&world, *load, 50, pause);
        let loaded = latencies_beside(&world, *load, 2000, 100, pause);
        say(&format!("{load:?}: median, 90th percentile and worst are {alone} alone, and {loaded} beside it"));
        // A stall would delay only one sample, so the worst has a limit too.
        loaded.median > alone.median * 2 || loaded.worst > Duration::from_secs(2)
    };
    let chosen = |load: &Load| std::env::var("RONDO_LOAD").map_or(true, |name| name == format!("{load:?}"));
    let failed = Vec::from_iter(LOADS.into_iter().filter(chosen).filter(slowed));
    assert!(failed.is_empty(), "{failed:?}");
}
