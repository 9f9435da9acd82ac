//! Typed APIs. Every watcher keeps the CRD of every API, so each test has a cluster of its own.

mod commands;
mod data;
mod ends;
mod instances;
mod reach;
mod schemas;

use rondo_api::API_VERSION;
use rondo_cluster::Verb;
use rondo_devcluster::{ControlPlane, Options};
use rondo_objects::json::text;

use crate::support::*;

pub const GROUP: &str = "platform.example.com";

/// A cluster for one test, with an audit log and garbage collection.
pub fn plane() -> ControlPlane {
    Kube::private_plane(Options { audit: true, controllers: true })
}

/// Defines `WebApp`. Each instance gets a ConfigMap of its own name, whose `k` is its spec.
pub fn synthesizer(more: Value) -> Value {
    let schema = json!({"size": "string | enum=\"small,large\" default=small", "note": "string"});
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Instance.metadata.name }}},\n\
                    data: {k: {{ toJson .Instance.spec | quote }}}}";
    let spec = json!({"api": {"group": GROUP, "kind": "WebApp", "schema": schema}, "template": template});
    object(API_VERSION, "Synthesizer", "webapp").with(json!({"spec": spec.with(more)}))
}

fn crd() -> Value {
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("webapps.{GROUP}"))
}

pub fn instance(name: &str, spec: Value) -> Value {
    object(&format!("{GROUP}/v1"), "WebApp", name).with(json!({"spec": spec}))
}

/// The Composition that Rondo makes for the instance of this name.
pub fn composition(name: &str) -> Value {
    object(API_VERSION, "Composition", &format!("webapp-{name}"))
}

/// Waits until a Synthesizer's API has a cause with this part in its message or, for an empty part, none.
#[track_caller]
pub fn api_is(kube: &Kube, synthesizer: &Value, part: &str) -> Value {
    kube.until(synthesizer, |live| {
        let api = &live["status"]["api"];
        let message = text(api, "/cause/message");
        api["observedGeneration"] == live["metadata"]["generation"]
            && message.contains(part)
            && message.is_empty() == part.is_empty()
    })
}

/// Applies the [`synthesizer`] with `more` in its spec, and waits until its API is served.
#[track_caller]
pub fn offer(kube: &Kube, more: Value) -> Value {
    api_is(kube, &kube.apply(&synthesizer(more)), "")
}

/// Waits until a condition of an instance holds, with this part in its message.
#[track_caller]
pub fn is(kube: &Kube, instance: &Value, condition: &str, part: &str) -> Value {
    kube.until(instance, |live| {
        let holds =
            |one: &Value| one["type"] == condition && one["status"] == "True" && text(one, "/message").contains(part);
        live["status"]["observedGeneration"] == live["metadata"]["generation"]
            && live["status"]["conditions"].as_array().is_some_and(|all| all.iter().any(holds))
    })
}

/// Applies an instance, for which the server may need a moment after its kind or schema has changed.
#[track_caller]
fn apply_when_served(kube: &Kube, instance: &Value) {
    until("the server to take it", || kube.write(Verb::Apply, kube.path(instance), "test", instance).ok());
}

/// Applies an instance, and waits until it is ready.
#[track_caller]
pub fn ready(kube: &Kube, name: &str, spec: Value) -> Value {
    let wanted = instance(name, spec);
    apply_when_served(kube, &wanted);
    is(kube, &wanted, "Ready", "");
    wanted
}

/// The spec that an instance's object was rendered from.
fn rendered(kube: &Kube, name: &str) -> Value {
    serde_json::from_str(text(&kube.live(&kv(name, "")), "/data/k")).unwrap()
}
