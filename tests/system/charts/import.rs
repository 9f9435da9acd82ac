//! `rondo import helm` checks itself.

use std::process::Output;

use super::{Server, chart_of, helm_for, like_helm_3, with_helm};
use crate::support::*;

const SETTINGS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  image: {{ quote .Values.image }}
  set: {{ quote .Values.set }}
  fromFile: {{ quote .Values.fromFile }}
  chart: {{ quote .Chart.Version }}
  revision: {{ quote .Release.Revision }}
  shared: {{ lookup "v1" "ConfigMap" .Values.elsewhere "shared" | dig "data" "k" "unseen" }}
"#;

/// Runs `helm` on the release `app` of the server's chart.
fn helm(world: &World, server: &Server, arguments: &[&str]) {
    let mut command = helm_for(plane().kubeconfig(), world.folder.path());
    command.args(arguments).args(["app", "web", "-n", &world.namespace]);
    let output = command.arg(format!("--repo=http://{}/public", server.address)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn import(world: &World, namespace: &str, arguments: &[&str]) -> Output {
    world.command(&["import", "helm", "app", "-n", namespace]).args(arguments).output().unwrap()
}

/// Applies what an import has printed, and waits until the Composition `app` is ready.
pub fn take_over(world: &World, import: Output) -> Vec<Value> {
    assert!(import.status.success(), "{}", String::from_utf8_lossy(&import.stderr));
    let objects = parse(&String::from_utf8(import.stdout).unwrap());
    for object in &objects {
        world.apply(object);
    }
    world.app("app").ready();
    objects
}

#[test]
fn a_release_as_flux_and_reused_values_leave_it_is_taken_over_unchanged() {
    let world = with_helm(World::idle());
    let elsewhere = Kube::new(plane(), &world.unique("flux"));
    elsewhere.apply(&kv("shared", "seen"));
    let files = |image| [("templates/a.yaml", SETTINGS), ("values.yaml", image)];
    let of_flux = Server::start();
    of_flux.publish("1.0.0", &files("image: db:15"));
    of_flux.publish("2.0.0+0123456789ab", &files("image: db:17"));
    let published = Server::start();
    published.publish("2.0.0", &files("image: db:17"));

    let values = world.folder.path().join("values.json");
    std::fs::write(&values, json!({"fromFile": 20_000_000, "elsewhere": elsewhere.namespace}).to_string()).unwrap();
    helm(&world, &of_flux, &["install", "--version=1.0.0", "--values", values.to_str().unwrap()]);
    helm(&world, &of_flux, &["upgrade", "--reuse-values", "--set=set=10485760"]);
    for record in world.list("v1", "Secret") {
        world.delete(&object("v1", "Secret", record.name()));
        let copy = json!({"metadata": {"labels": record["metadata"]["labels"]}, "data": record["data"]});
        elsewhere.apply(&object("v1", "Secret", record.name()).with(copy));
    }
    let settings = || world.live(&kv("settings", ""));
    let before = settings()["data"].take();
    assert_eq!([&before["image"], &before["set"], &before["fromFile"]], ["db:15", "10485760", "2e+07"]);

    let output = import(&world, &world.namespace, &[&format!("--chart=oci://{}/public/web", published.address)]);
    assert_has(&String::from_utf8_lossy(&output.stderr), &format!("kubectl delete secret -n {}", elsewhere.namespace));
    let objects = take_over(&world, output);

    assert_eq!(settings()["data"], before);
    assert!(settings().marked());
    assert_eq!(objects[1]["spec"]["helm"]["integers"], json!(["set"]));
}

#[test]
fn another_chart_is_refused_and_the_differences_are_named_without_their_values() {
    let world = with_helm(World::idle());
    let installed = chart_of(&[&secret("login", json!({"password": "first-secret"})), &kv("old", "")]);
    let other = chart_of(&[&secret("login", json!({"password": "other-secret"})), &kv("new", "")]);
    helm(&world, &installed, &["install"]);
    let chart = ["--chart=web", &format!("--repo=http://{}/public", other.address)];

    let refused = import(&world, &world.namespace, &chart);
    let said = String::from_utf8(refused.stderr).unwrap();
    assert!(!refused.status.success() && refused.stdout.is_empty() && !said.contains("-secret"), "{said}");
    for difference in ["login: data.password would change", "new would be added", "old would be left out"] {
        assert_has(&said, difference);
    }

    let allowed = import(&world, &world.namespace, &[&chart[..], &["--allow-changes"]].concat());
    assert!(allowed.status.success());
    assert_has(&String::from_utf8_lossy(&allowed.stderr), "data.password would change");
}

#[test]
fn a_job_that_has_expired_does_not_run_again_and_an_edit_by_hand_is_pointed_out() {
    let migrate = job("migrate", "tool").with(json!({"spec": {"ttlSecondsAfterFinished": 60}}));
    let world = with_helm(World::idle());
    let server = chart_of(&[&migrate, &kv("main", "1")]);
    helm(&world, &server, &["install"]);
    world.delete(&migrate);
    world.until_gone(&migrate);
    world.set_value("main", "by hand");

    let output =
        import(&world, &world.namespace, &["--chart=web", &format!("--repo=http://{}/public", server.address)]);
    assert_has(&String::from_utf8_lossy(&output.stderr), "main: data.k would change");
    take_over(&world, output);

    assert!(!world.exists(&migrate));
}

#[test]
fn an_object_that_only_helm_3_accepts_is_taken_over_with_a_warning_and_repaired() {
    let mut web = deployment("web", "web:1");
    let container = &mut web["spec"]["template"]["spec"]["containers"][0];
    container["env"] = json!([{"name": "LEVEL", "value": "info"}, {"name": "LEVEL", "value": "debug"}]);
    container["securityContext"] = json!({"fsGroup": 1000});
    web["spec"]["minReadySeconds"] = 3.into();
    let world = with_helm(World::idle());
    let server = chart_of(&[&web]);
    helm(&world, &server, &Vec::from_iter(["install"].into_iter().chain(like_helm_3())));
    let before = world.live(&web)["spec"].take();

    take_over(
        &world,
        import(&world, &world.namespace, &["--chart=web", &format!("--repo=http://{}/public", server.address)]),
    );

    assert_eq!(world.live(&web)["spec"], before);
    assert!(world.live(&web)["metadata"]["annotations"]["meta.helm.sh/release-name"].is_null());
    let status = world.command(&["status", "app", "-n", &world.namespace]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&status.stdout), "written as Helm 3 would write it");

    world.edit(&web, json!({"spec": {"minReadySeconds": 9}}));
    world.until(&web, |live| live["spec"] == before);

    // A repair writes the list of containers whole, and keeps what others have put there.
    let mut injected = before.clone();
    injected["template"]["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "sidecar", "image": "mesh"}));
    world.edit(&web, json!({"spec": injected.with(json!({"minReadySeconds": 9}))}));
    let repaired = world.until(&web, |live| live["spec"]["minReadySeconds"] == 3);
    assert_eq!(repaired["spec"]["template"]["spec"]["containers"][1]["name"], "sidecar");
}
