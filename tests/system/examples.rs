//! Every example, rendered and then run. There are no nodes, so a test writes the status that pods would cause.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::author::{rondo, run};
use crate::charts::{Server, complete, helm, with_helm};
use crate::support::*;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples")
}

/// `PATH`, with the Python example's function on it.
fn search_path() -> PathBuf {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths([root().join("python")].into_iter().chain(std::env::split_paths(&inherited))).unwrap().into()
}

/// The entries of a folder, or the path itself if it is a file.
fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The objects in an example's YAML files.
fn manifests(example: &str) -> Vec<Value> {
    let files = files(&root().join(example)).into_iter().filter(|file| file.extension().is_some_and(|it| it == "yaml"));
    files.flat_map(|file| parse(&fs::read_to_string(file).unwrap())).collect()
}

fn apply(world: &World, example: &str) {
    for manifest in manifests(example) {
        world.apply(&manifest);
    }
}

/// Applies an example, and returns what `rondo render` makes of it.
fn start(world: &World, example: &str) -> Vec<Value> {
    apply(world, example);
    rendered(world, example)
}

/// What `rondo render` makes of an example, about which it must have nothing to warn.
fn rendered(world: &World, example: &str) -> Vec<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rondo"));
    command
        .args(["render", "--run-commands", "-n", &world.namespace, "-f"])
        .arg(root().join(example))
        .env("PATH", search_path());
    if example == "helm" {
        command.env("RONDO_HELM", helm());
    }
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    parse(&String::from_utf8(output.stdout).unwrap())
}

/// Checks that an example rendered `count` objects, and that the cluster has each.
#[track_caller]
fn assert_all_exist(kube: &Kube, rendered: Vec<Value>, count: usize) {
    assert_eq!(rendered.len(), count);
    for object in &rendered {
        kube.live(object);
    }
}

/// The first container of a workload.
fn container(live: &Value) -> &Value {
    &live["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn every_example_has_a_test_and_is_listed() {
    let index = fs::read_to_string(root().join("README.md")).unwrap();
    for path in files(&root()).into_iter().filter(|path| !path.ends_with("README.md")) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert_has(include_str!("examples.rs"), &format!("#[test]\nfn {}_example() {{", name.replace('-', "_")));
        assert_has(&index, &format!("]({name}"));
        assert!(path.is_file() || path.join("README.md").is_file(), "{name} has no README");
    }
}

#[test]
fn hello_example() {
    let world = World::new();
    let rendered = start(&world, "hello.yaml");

    world.app("hello").ready();
    assert_eq!(world.live(&kv("hello-greeting", ""))["data"], json!({"text": "Hello, world"}));
    assert_all_exist(&world, rendered, 1);
}

#[test]
fn typed_example() {
    programs();
    assert_has(include_str!("../../README.md"), include_str!("../../examples/typed.yaml"));
    let ran = run(&mut rondo(&root(), &["dev", "--once", "-f", "typed.yaml"]), "").exits(0);
    assert_has(&ran.out, "+ ResourceQuota default/acme");
}

#[test]
fn tenants_example() {
    let world = World::new();
    let rendered = start(&world, "tenants");
    for tenant in ["bakery", "bank"] {
        world.app(tenant).ready();
    }
    assert_all_exist(&world, rendered, 7);

    world.edit(&kv("large", ""), json!({"data": {"pods": "200", "network": null}}));
    world.until(&object("v1", "ResourceQuota", "plan").within("tenant-bank"), |live| {
        live["spec"]["hard"]["pods"] == "200"
    });
    world.until_gone(&object("networking.k8s.io/v1", "NetworkPolicy", "isolated").within("tenant-bank"));

    world.app("bakery").delete().gone();
    assert!(world.get(&namespace("tenant-bakery")).is_none_or(|live| live.terminating()));
}

#[test]
fn app_example() {
    let world = World::new();
    let rendered = start(&world, "app");
    let app = world.app("shop");
    let database = object("apps/v1", "StatefulSet", "shop-db");
    let migration = job("shop-migrate", "");
    let web = deployment("shop", "");
    app.is("Reconciling", "shop-db");
    assert!(!world.exists(&migration));
    world.set_status(&database, json!({"replicas": 1, "readyReplicas": 1}));

    for image in ["registry.example.com/shop:1.0", "registry.example.com/shop:2.0"] {
        world.edit(&kv("shop-release", ""), json!({"data": {"image": image}}));
        world.until(&migration, |live| container(live)["image"] == image);
        app.is("Reconciling", "shop-migrate");
        assert_ne!(container(&world.get(&web).unwrap_or_default())["image"], image);
        complete(&world, &migration);

        let generation = world.until(&web, |live| container(live)["image"] == image)["metadata"]["generation"].take();
        let finished = json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"});
        let status = json!({
            "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1,
            "availableReplicas": 1, "conditions": [finished, {"type": "Available", "status": "True"}],
        });
        world.set_status(&web, status);
        app.ready();
    }
    assert_all_exist(&world, rendered, 4);

    app.delete().gone();
    assert!(world.exists(&database));
    assert!(!world.exists(&web));
}

#[test]
fn database_example() {
    let world = World::new();
    apply(&world, "database");

    let preview =
        run(rondo(&root(), &["render", "-n", &world.namespace, "-f", "database"]).env("NO_COLOR", "1"), "").exits(0);
    assert_has(
        &preview.err,
        "orders-connection is left out: it awaits (index $service.status.loadBalancer.ingress 0).hostname",
    );

    let app = world.app("orders");
    let connection = secret("orders-connection", json!({}));
    app.is("Reconciling", "orders-connection: it awaits");
    assert_all_exist(&world, parse(&preview.out), 3);
    assert!(!world.exists(&connection));

    world.set_status(&service("orders"), json!({"loadBalancer": {"ingress": [{"hostname": "orders.example.com"}]}}));
    assert_eq!(app.ready()["outputs"], json!({"address": "orders.example.com:5432", "secret": "orders-connection"}));
    let password = plain(&world.live(&secret("orders-login", json!({}))), "password");
    assert_eq!(
        plain(&world.live(&connection), "url"),
        format!("postgres://postgres:{password}@orders.example.com:5432")
    );

    // The claim outlives the StatefulSet, so the password has to as well.
    app.delete().gone();
    apply(&world, "database");
    assert_eq!(plain(&world.until(&secret("orders-login", json!({})), |_| true), "password"), password);
}

#[test]
fn each_namespace_example() {
    let world = World::new();
    let rendered = start(&world, "each-namespace");
    let range = |namespace| object("v1", "LimitRange", "standard").within(namespace);
    world.until(&range("checkout"), |_| true);
    assert_all_exist(&world, rendered, 1);

    world.edit(&namespace("research"), json!({"metadata": {"labels": {"example.com/limits": "standard"}}}));
    world.until(&range("research"), |_| true);

    for name in ["checkout", "research"] {
        world.edit(&namespace(name), json!({"metadata": {"labels": {"example.com/limits": null}}}));
        world.until_gone(&range(name));
    }
    world.app("limits").ready();
}

#[test]
fn each_cluster_example() {
    let world = World::with(&["--release-deadline=1s"]);
    let remote = Kube::new(remote_plane(), "kube-public");
    // The world's process looks after only its own namespace.
    for manifest in manifests("each-cluster").into_iter().filter(|manifest| manifest["kind"] != "Namespace") {
        let in_json =
            manifest.to_string().replace("namespace\":\"clusters", &format!("namespace\":\"{}", world.namespace));
        let in_template = in_json.replace("namespace: clusters", &format!("namespace: {}", world.namespace));
        world.apply(&serde_json::from_str(&in_template).unwrap());
    }
    assert_eq!(rendered(&world, "each-cluster"), [Value::Null; 0]);

    let kubeconfig = json!({"kubeconfig": fs::read_to_string(remote_plane().kubeconfig()).unwrap()});
    let [porto, faro] = ["porto", "faro"].map(|name| secret(name, kubeconfig.clone()));
    for cluster in [&porto, &faro] {
        world.apply(&cluster.clone().with(json!({"metadata": {"labels": {"example.com/cluster": "edge"}}})));
        remote.until(&kv(&format!("identity-{}", cluster.name()), ""), |live| live["data"]["name"] == cluster.name());
    }

    // `porto` loses its label and can still be reached. `faro` takes its credentials with it, so its object stays.
    world.apply(&porto);
    world.delete(&faro);
    for name in ["identity-porto", "identity-faro"] {
        world.app(name).gone();
    }
    assert!(!remote.exists(&kv("identity-porto", "")));
    assert!(remote.exists(&kv("identity-faro", "")));
    world.app("identities").ready();
}

#[test]
fn helm_example() {
    let world = with_helm(World::idle());
    let server = Server::start();
    server.publish_folder(&root().join("helm/chart"), "1.0.0");
    // As its README says for a real cluster.
    let pushed =
        json!({"spec": {"helm": {"chart": format!("oci://{}/public/web", server.address), "version": "1.0.0"}}});
    for manifest in manifests("helm") {
        world.apply(&if manifest["kind"] == "Synthesizer" { manifest.with(pushed.clone()) } else { manifest });
    }

    let app = world.app("sessions");
    let cache = deployment("sessions", "");
    app.ready();
    assert_all_exist(&world, rendered(&world, "helm"), 2);

    world.edit(&kv("sessions-settings", ""), json!({"data": {"megabytes": "512", "check": "true"}}));
    app.is("Reconciling", "sessions-check");
    assert_eq!(container(&world.live(&cache))["args"][0], "--memory-limit=256");

    complete(&world, &job("sessions-check", ""));
    world.until(&cache, |live| container(live)["args"][0] == "--memory-limit=512");
}

#[test]
fn python_example() {
    Command::new("python3").arg("--version").output().expect("the Python example needs python3");
    let mut world = World::idle();
    world.variables.push(("PATH", search_path()));
    world.start(&[]);
    let rendered = start(&world, "python");
    let app = world.app("office");
    app.ready();
    assert_eq!(world.live(&kv("office-south", ""))["data"], json!({"cidr": "10.8.32.0/19", "gateway": "10.8.32.1"}));

    world.edit(&kv("office-network", ""), json!({"data": {"cidr": "10.8.0.1/16"}}));
    app.fails("10.8.0.1/16 has host bits set");
    assert_all_exist(&world, rendered, 2);
}

#[test]
fn symphony_example() {
    let world = World::new();
    let rendered = start(&world, "symphony");
    let symphony = object(rondo_api::API_VERSION, "Symphony", "payments");
    world.until(&symphony, |live| live["status"]["ready"].is_string());
    assert_all_exist(&world, rendered, 2);

    world.edit(&symphony, json!({"spec": {"variations": [{"synthesizer": {"name": "team-space"}}]}}));
    world.until_gone(&object("v1", "ServiceAccount", "builder").within("team-payments"));
    assert!(!world.live(&namespace("team-payments")).terminating());
}

#[test]
fn remote_example() {
    let world = World::new();
    let remote = Kube::new(remote_plane(), "default");
    let rendered = start(&world, "remote");
    let app = world.app("lisbon");
    app.fails("lisbon-access does not exist");

    world.apply(&secret(
        "lisbon-access",
        json!({"kubeconfig": fs::read_to_string(remote_plane().kubeconfig()).unwrap()}),
    ));
    app.ready();
    assert_all_exist(&remote, rendered, 2);
    assert!(!world.exists(&namespace("agent")));
}
