//! Many Compositions of a small app.

use std::time::Instant;

use rondo_api::API_VERSION;
use rondo_objects::json::text;

use crate::figures::Figures;
use crate::rig::{Rig, composition, contest, synthesizer, template};
use crate::support::*;
use crate::{floor, reaction, usage};

/// How often a restart among the fleet is timed.
const STARTS: usize = 3;

/// The four objects with which Flux measures itself.
pub fn app(name: &str) -> Vec<Value> {
    let labels = json!({"app": name});
    let container = json!({"name": "app", "image": "app:1", "ports": [{"name": "http", "containerPort": 9898}]});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}});
    let backend = json!({"service": {"name": name, "port": {"name": "http"}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    vec![
        object("v1", "ServiceAccount", name),
        object("apps/v1", "Deployment", name)
            .with(json!({"spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}})),
        object("v1", "Service", name)
            .with(json!({"spec": {"selector": labels, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}})),
        object("networking.k8s.io/v1", "Ingress", name)
            .with(json!({"spec": {"rules": [{"host": format!("{name}.example.com"), "http": {"paths": paths}}]}})),
    ]
}

/// The app with another image. Only its Deployment differs from one version to the next.
pub fn app_at(name: &str, version: usize) -> Vec<Value> {
    serde_json::from_str(&json!(app(name)).to_string().replace("app:1", &format!("app:{version}"))).unwrap()
}

pub fn round(figures: &mut Figures, number: usize, count: usize) {
    let mut order = [rondo, bare];
    order.rotate_left(number % 2);
    for contestant in order {
        // Each has servers of its own, since every Service makes the next one's address dearer to allocate.
        let mut rig = Rig::new();
        rig.floor.tune(&rig.plane, |index| app(&name(index)));
        contestant(figures, &rig, count);
    }
    figures.compare("Rondo", "floor");
}

pub fn name(index: usize) -> String {
    format!("app{index}")
}

/// Times the bare client at applying the apps' objects.
fn bare(figures: &mut Figures, rig: &Rig, count: usize) {
    let applies = floor::prepare(&Kube::new(&rig.plane, "floor"), (0..count).flat_map(|index| app(&name(index))));
    contest(figures, "floor", || _ = rig.floor.send(&applies));
}

/// Times Rondo at making the apps, then its reactions among them, and then its restarts.
fn rondo(figures: &mut Figures, rig: &Rig, count: usize) {
    let process = rig.rondo(&[], "watching");
    let kube = Kube::new(&rig.plane, "rondo");
    kube.apply(&synthesizer("app", template(&app("@"))));
    let compositions = floor::prepare(&kube, (0..count).map(|index| composition(&name(index), "app")));
    contest(figures, "Rondo", || {
        rig.floor.send(&compositions);
        rig.hear_from(count, "ready");
    });
    figures.add("Rondo: peak memory", "MiB", process.peak_memory());
    let ready = |one: &&Value| text(one, "/status/simplified/status") == "Ready";
    assert_eq!(kube.list(API_VERSION, "Composition").iter().filter(ready).count(), count);
    if count <= 1_000 {
        reaction::measure(figures, rig);
    }

    drop(process);
    for next in (count..count + STARTS).map(name) {
        usage::settle();
        let began = Instant::now();
        let _process = rig.rondo(&[], "running the");
        kube.apply(&composition(&next, "app"));
        let heard = rig.hear(|kind, name| (kind, name) == ("ready", &next));
        figures.add("a start", "ms", (heard - began).as_secs_f64() * 1000.0);
        rig.forget_events();
    }
}
