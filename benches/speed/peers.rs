//! The same apps from Rondo, kro and Flux. Each has servers of its own, and is timed by a watch of what was created.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use rondo_api::keys;
use rondo_cluster::{Change, Source};

use crate::archive::{pack, serve};
use crate::figures::{Figures, SECONDS};
use crate::fleet::app;
use crate::floor;
use crate::rig::{PATIENCE, Program, Rig, composition, contest, synthesizer, template};
use crate::support::*;

const APPS: usize = 500;
const GROUP: &str = "bench.example.com";
const TYPED: &str = "Rondo, typed";
/// kro is timed until it calls each instance `ACTIVE`. Its condition `Ready` follows later, and has this row.
const KRO_READY: &str = "kro, until Ready";

/// A running engine, and an object that asks it for an app, with `@` in place of the app's name.
type Entrant = (Program, Value);

pub fn round(figures: &mut Figures, number: usize, kro_folder: Option<&Path>, flux_folder: Option<&Path>) {
    let mut order = vec![("Rondo", None), (TYPED, None)];
    for (peer, folder) in [("kro", kro_folder), ("Flux", flux_folder)] {
        if folder.is_some() {
            order.push((peer, folder));
        }
    }
    let turn = number % order.len();
    order.rotate_left(turn);
    for (name, folder) in order {
        let rig = Rig::new();
        let kube = Kube::new(&rig.plane, "apps");
        let folder = folder.map(|folder| folder.canonicalize().unwrap());
        if let Some(folder) = &folder {
            for crd in parse(&std::fs::read_to_string(folder.join("crds.yaml")).unwrap()) {
                kube.define(&crd);
            }
        }
        let (program, pattern) = match (name, &folder) {
            ("kro", Some(folder)) => kro(&rig, &kube, folder),
            (_, Some(folder)) => flux(&rig, &kube, folder),
            (_, None) => rondo(&rig, &kube, name == TYPED),
        };

        let named =
            |index: usize| serde_json::from_str(&pattern.to_string().replace('@', &format!("app{index}"))).unwrap();
        // The first is not timed, so that each has its caches and watches.
        kube.until(&kube.apply(&named(APPS)), is_ready);
        let applies = floor::prepare(&kube, (0..APPS).map(named));
        let all_done = watch(&kube, &pattern, if name == "kro" { is_active } else { is_ready });
        let all_ready = (name == "kro").then(|| watch(&kube, &pattern, is_ready));
        let seconds = contest(figures, name, || {
            rig.floor.send(&applies);
            all_done.recv_timeout(PATIENCE).unwrap();
        });
        if let Some(all_ready) = all_ready {
            let done = Instant::now();
            all_ready.recv_timeout(PATIENCE).unwrap();
            figures.add(KRO_READY, SECONDS, seconds + done.elapsed().as_secs_f64());
        }
        figures.add(&format!("{name}: peak memory"), "MiB", program.peak_memory());
        for part in app("") {
            assert!(kube.list(part["apiVersion"].as_str().unwrap(), part["kind"].as_str().unwrap()).len() > APPS);
        }
    }
    figures.compare("kro", TYPED);
    figures.compare(KRO_READY, TYPED);
    figures.compare("Flux", "Rondo");
}

fn is_active(live: &Value) -> bool {
    live["status"]["state"] == "ACTIVE"
}

fn is_ready(live: &Value) -> bool {
    live["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|one| one["type"] == "Ready" && one["status"] == "True")
}

/// Starts to watch the objects of `like`'s kind. The receiver gets a message when all the timed ones have been ready.
fn watch(kube: &Kube, like: &Value, is_ready: fn(&Value) -> bool) -> Receiver<()> {
    let (sender, receiver) = channel();
    let cluster = kube.cluster.clone();
    let kind = rondo_objects::identity::subject(like, "").kind;
    let path = block_on(cluster.resolve(&kind)).unwrap().unwrap().collection(&kube.namespace);
    std::thread::spawn(move || {
        let mut ready = HashSet::new();
        let done = tokio::sync::Notify::new();
        let name_if_ready =
            |json: &str| serde_json::from_str(json).ok().filter(is_ready).map(|live: Value| live.name().to_owned());
        let report = |change, _| match change {
            Change::Listed(first) => {
                ready.extend(first);
                sender.send(()).unwrap();
            }
            Change::Applied(name) => {
                ready.insert(name);
                if ready.len() > APPS {
                    done.notify_one();
                }
            }
            _ => {}
        };
        let source = Source { path, metadata_only: false };
        block_on(async {
            tokio::select! { error = cluster.watch(&source, name_if_ready, report) => panic!("{error}"), () = done.notified() => {} }
        });
        sender.send(()).unwrap();
    });
    // The first message says that the watch has begun.
    receiver.recv().unwrap();
    receiver
}

fn instance() -> Value {
    object(&format!("{GROUP}/v1"), "App", "@").with(json!({"spec": {"image": "app:1"}}))
}

/// The objects of an app, with these expressions for its name and its image.
fn objects(name: &str, image: &str) -> Vec<Value> {
    serde_json::from_str(&json!(app(name)).to_string().replace("app:1", image)).unwrap()
}

fn rondo(rig: &Rig, kube: &Kube, typed: bool) -> Entrant {
    // No controller runs here that would make the objects healthy, and the peers are not asked to wait for that either.
    let composition_pattern = json!({"metadata": {"annotations": {keys::HEALTH: "none"}}});
    let api = json!({"group": GROUP, "kind": "App", "schema": {"image": "string"}, "composition": composition_pattern});
    let api = json!({"api": api});
    let typed_spec = template(&objects("{{ .Instance.metadata.name }}", "{{ .Instance.spec.image }}")).with(api);
    let program = rig.rondo(&[], "watching");
    kube.apply(&synthesizer("app", if typed { typed_spec } else { template(&app("@")) }));
    (program, if typed { instance() } else { composition("@", "app") })
}

/// Starts kro with the limits that its guide to tuning names, raised until they hold nothing back.
fn kro(rig: &Rig, kube: &Kube, folder: &Path) -> Entrant {
    let mut command = Command::new(folder.join("kro"));
    command.args([
        "--metrics-bind-address=0",
        "--health-probe-bind-address=0",
        "--zap-log-level=error",
        "--client-qps=5000",
        "--client-burst=10000",
        "--dynamic-controller-concurrent-reconciles=32",
        "--dynamic-controller-rate-limiter-rate-limit=5000",
        "--dynamic-controller-rate-limiter-burst-limit=10000",
    ]);
    let program = rig.start(&mut command, "");
    let resource = |(index, template): (usize, Value)| json!({"id": format!("part{index}"), "template": template});
    let resources = Vec::from_iter(
        objects("${schema.metadata.name}", "${schema.spec.image}").into_iter().enumerate().map(resource),
    );
    let schema = json!({"group": GROUP, "apiVersion": "v1", "kind": "App", "spec": {"image": "string"}});
    let graph = object("kro.run/v1alpha1", "ResourceGraphDefinition", "app")
        .with(json!({"spec": {"schema": schema, "resources": resources}}));
    kube.until(&kube.apply(&graph), is_ready);
    (program, instance())
}

/// Starts Flux as its guide to scaling advises: more workers, no rate limit, and builds in memory. The benchmark stands
/// in for its source-controller.
fn flux(rig: &Rig, kube: &Kube, folder: &Path) -> Entrant {
    let manifests = String::from_iter(app("${name}").iter().map(|object| format!("---\n{object}\n")));
    std::fs::write(rig.folder.path().join("app.yaml"), manifests).unwrap();
    let archive = pack(&rig.folder.path().join("app.yaml"));
    let digest = data_encoding::HEXLOWER.encode(ring::digest::digest(&ring::digest::SHA256, &archive).as_ref());
    let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", "app");
    kube.apply(&source.clone().with(json!({"spec": {"interval": "1h", "url": "https://example.com/app"}})));
    let url = serve(vec![("app.tar.gz", archive)]) + "/app.tar.gz";
    let artifact = json!({
        "url": url, "path": "app.tar.gz", "revision": "main", "digest": format!("sha256:{digest}"),
        "lastUpdateTime": jiff::Timestamp::UNIX_EPOCH.to_string(),
    });
    kube.set_status(&source, json!({"artifact": artifact}));

    let mut command = Command::new(folder.join("kustomize-controller"));
    command.args([
        "--metrics-addr=0",
        "--health-addr=0",
        "--log-level=error",
        "--concurrent=20",
        "--kube-api-qps=5000",
        "--kube-api-burst=10000",
    ]);
    let spec = json!({
        "interval": "1h", "prune": true, "targetNamespace": kube.namespace,
        "sourceRef": {"kind": "GitRepository", "name": "app"}, "postBuild": {"substitute": {"name": "@"}},
    });
    let program = rig.start(command.env("TMPDIR", "/dev/shm"), "");
    (program, object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "@").with(json!({"spec": spec})))
}
