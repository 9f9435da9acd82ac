//! How soon an idle Rondo reacts to a change, from sending that write until a watch shows the result.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rondo_cluster::{Change, Path, Source};

use crate::figures::{Figures, quantile};
use crate::rig::{Rig, composition, synthesizer, template};
use crate::support::*;
use crate::usage;

/// How often each kind of change is timed.
const TIMES: usize = 100;
const FOLLOWERS: usize = 10;
/// Between two changes, so that each meets an idle system.
const PAUSE: Duration = Duration::from_millis(60);

/// Every change to a ConfigMap of the namespace, with the time at which a watch showed it.
fn changes(kube: &Kube) -> Receiver<(Instant, Value)> {
    let (sender, receiver) = channel();
    let cluster = kube.cluster.clone();
    let source = Source { path: Path::collection("v1", "configmaps", &kube.namespace), metadata_only: false };
    std::thread::spawn(move || {
        let ended = tokio::sync::Notify::new();
        let report = |change, _| {
            let live = if let Change::Applied(live) = change { live } else { Value::Null };
            sender.send((Instant::now(), live)).unwrap_or_else(|_| ended.notify_one());
        };
        let watch = cluster.watch(&source, |json| serde_json::from_str(json).ok(), report);
        block_on(async {
            tokio::select! { _ = watch => {}, () = ended.notified() => {} }
        });
    });
    // The first message is the end of the list, after which the watch runs.
    receiver.recv().unwrap();
    receiver
}

/// Times the reactions to a changed input, a changed lookup and drift, each beside a bare write.
pub fn measure(figures: &mut Figures, rig: &Rig) {
    let kube = Kube::new(&rig.plane, "reaction");
    let refs = json!([
        {"key": "in", "resource": {"version": "v1", "kind": "ConfigMap", "name": "input", "namespace": "reaction"}},
    ]);
    let victims: Vec<_> = (0..TIMES).map(|index| kv(&format!("victim{index}"), "0")).collect();
    kube.apply(&kv("input", "0"));
    kube.apply(&kv("bare", "0"));
    kube.apply(&synthesizer("copy", template(&[kv("copy", "{{ .Inputs.in.data.k }}")]).with(json!({"refs": refs}))));
    kube.apply(&synthesizer("victim", template(&[kv("@", "0")])));
    kube.apply(&composition("copy", "copy"));
    let seen =
        "{{ dig `data` `k` `0` (lookup `v1` `ConfigMap` `reaction` (print .Composition.metadata.name `-seen`)) }}";
    kube.apply(&synthesizer("follower", template(&[kv("@", seen)])));
    // Each follows ten changes, since Rondo paces one that has to follow many in a row.
    let follower = |index: usize| format!("follower{}", index % FOLLOWERS);
    for index in 0..FOLLOWERS {
        kube.apply(&composition(&follower(index), "follower"));
    }
    // Each is tampered with once, since Rondo backs off from a fight.
    for victim in &victims {
        kube.apply(&composition(victim.name(), "victim"));
    }
    rig.hear_from(TIMES + FOLLOWERS + 1, "ready");

    let changes = changes(&kube);
    usage::settle();
    let value = |index: usize| (index + 1).to_string();
    let write = |index| {
        std::thread::sleep(PAUSE);
        let began = Instant::now();
        kube.apply(&kv("bare", &value(index)));
        began.elapsed().as_secs_f64() * 1000.0
    };
    figures.add("a bare write", "ms", quantile(&Vec::from_iter((0..TIMES).map(write)), 0.5));
    // `act` makes one change, and returns the object that Rondo should write because of it.
    let mut time = |name: &str, act: &dyn Fn(usize) -> Value| {
        usage::settle();
        let once = |index| {
            std::thread::sleep(PAUSE);
            let began = Instant::now();
            let wanted = act(index);
            let next = || changes.recv_timeout(Duration::from_secs(60)).unwrap();
            let shown = |(_, live): &(_, Value)| live.name() == wanted.name() && live["data"] == wanted["data"];
            let (shown_at, _) = std::iter::repeat_with(next).find(shown).unwrap();
            (shown_at - began).as_secs_f64() * 1000.0
        };
        let times: Vec<_> = (0..TIMES).map(once).collect();
        figures.add(name, "ms", quantile(&times, 0.5));
        figures.add(&format!("{name}, p99"), "ms", quantile(&times, 0.99));
    };
    time("input to object", &|index| {
        kube.apply(&kv("input", &value(index)));
        kv("copy", &value(index))
    });
    time("lookup to object", &|index| {
        kube.apply(&kv(&format!("{}-seen", follower(index)), &value(index)));
        kv(&follower(index), &value(index))
    });
    time("a repair", &|index| {
        kube.edit(&victims[index], json!({"data": {"k": "tampered"}}));
        victims[index].clone()
    });

    figures.compare("input to object", "a bare write");
    figures.compare("lookup to object", "a bare write");
    figures.compare("a repair", "a bare write");
}
