//! `spec.helm`, with the real `helm` and servers of the tests' own.

mod argocd;
mod comparison;
mod files;
mod hooks;
mod import;
mod lifecycle;
mod lookups;
mod server;
mod sources;
mod takeover;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use rondo_devcluster::Program;

pub use self::argocd::as_argo_cd_leaves_a_cluster;
pub use self::server::Server;
use crate::support::{Kube, Manifest, Value, World, block_on, json};

/// The path of `helm`, which is installed if the machine has none.
pub fn helm() -> &'static PathBuf {
    static HELM: OnceLock<PathBuf> = OnceLock::new();
    HELM.get_or_init(|| Program::Helm.locate(&|line| eprintln!("{line}")).unwrap_or_else(|error| panic!("{error}")))
}

/// Starts Rondo with `helm`, and with the world's folder as Helm's configuration.
pub fn with_helm(world: World) -> World {
    with_helm_and(world, &[])
}

fn with_helm_and(mut world: World, flags: &[&str]) -> World {
    world.variables.extend([("RONDO_HELM", helm().clone()), ("HELM_CONFIG_HOME", world.folder.path().into())]);
    world.start(flags);
    world
}

/// The flag with which `helm install` writes objects as Helm 3 does, unless it is Helm 3.
fn like_helm_3() -> Option<&'static str> {
    let version = std::process::Command::new(helm()).args(["version", "--short"]).output().unwrap().stdout;
    (!version.starts_with(b"v3.")).then_some("--server-side=false")
}

/// The spec of a Synthesizer for a version of the server's chart.
fn public(server: &Server, version: &str) -> Value {
    json!({"helm": {"repo": format!("http://{}/public", server.address), "chart": "web", "version": version}})
}

fn with_values(spec: Value, values: &str) -> Value {
    spec.with(json!({"helm": {"values": values}}))
}

/// Serves these objects as a chart.
pub fn chart_of(objects: &[&Value]) -> Server {
    let server = Server::start();
    let stream = String::from_iter(objects.iter().map(|object| format!("---\n{object}\n")));
    server.publish("1.0.0", &[("templates/all.yaml", &stream)]);
    server
}

/// The spec of a Synthesizer for the chart of [`chart_of`], with `v` as `.Values.v`.
pub fn at(server: &Server, v: &str) -> Value {
    with_values(public(server, "1.0.0"), &format!("v: {v}"))
}

/// `helm` for a cluster, with `home` as its own.
fn helm_for(kubeconfig: &std::path::Path, home: &std::path::Path) -> std::process::Command {
    let mut command = std::process::Command::new(helm());
    command.env_clear().env("HOME", home).env("KUBECONFIG", kubeconfig).stdin(std::process::Stdio::null());
    command
}

/// A template for a ConfigMap with the release's name, whose `data.k` is an expression.
fn echo(expression: &str) -> String {
    let data = format!("data: {{k: {{{{ {expression} | quote }}}}}}");
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {{{{ .Release.Name }}}}}}\n{data}")
}

/// Does what the Job controller does when a Job's pod has succeeded.
pub fn complete(kube: &Kube, job: &Value) {
    let time = "2025-01-01T00:00:00Z";
    let holds = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": time});
    let mut conditions = vec![holds("Complete")];
    // Kubernetes 1.30 refuses this condition, and later versions require it.
    if !block_on(kube.cluster.survey(Duration::MAX)).unwrap().version.starts_with("v1.30.") {
        conditions.insert(0, holds("SuccessCriteriaMet"));
    }
    kube.set_status(job, json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}));
}

/// Does what the Job controller does when a Job has used up its tries.
fn fail(kube: &Kube, job: &Value) {
    let conditions = ["FailureTarget", "Failed"].map(|kind| json!({"type": kind, "status": "True"}));
    kube.set_status(job, json!({"startTime": "2025-01-01T00:00:00Z", "failed": 1, "conditions": conditions}));
}
