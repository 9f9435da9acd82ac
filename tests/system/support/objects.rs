//! Manifests for tests. A manifest also names its live object, wherever a test asks for one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rondo_api::{API_VERSION, keys};
use rondo_objects::json::text;
use rondo_objects::meta;
use serde_json::{Value, json};

/// Builds manifests, and reads live objects.
pub trait Manifest: Sized {
    /// With a merge patch applied.
    fn with(self, patch: Value) -> Value;

    fn note(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn within(self, namespace: &str) -> Value {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    fn group(self, group: i64) -> Value {
        self.note(keys::READINESS_GROUP, &group.to_string())
    }

    /// Not ready until somebody sets `data.ready`.
    fn gated(self) -> Value {
        self.note(keys::READINESS, "has(self.data) && has(self.data.ready)")
    }

    /// With a finalizer that nobody removes.
    fn sticky(self) -> Value {
        self.with(json!({"metadata": {"finalizers": ["example.com/hold"]}}))
    }

    /// With the annotation that lets its data go without approval.
    fn disposable(self) -> Value {
        self.note(keys::PRUNE, "true")
    }

    /// With an owner reference to a live object.
    fn owned_by(self, owner: &Value) -> Value {
        let reference =
            json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid()});
        self.with(json!({"metadata": {"ownerReferences": [reference]}}))
    }

    fn overridden(self, overrides: Value) -> Value {
        self.note(keys::OVERRIDES, &overrides.to_string())
    }

    fn name(&self) -> &str;
    fn uid(&self) -> String;
    fn version(&self) -> u64;
    fn terminating(&self) -> bool;
    /// Whether it carries any of the marks of an object that a Composition owns or claims.
    fn marked(&self) -> bool;
}

impl Manifest for Value {
    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn name(&self) -> &str {
        text(self, "/metadata/name")
    }

    fn uid(&self) -> String {
        text(self, "/metadata/uid").into()
    }

    fn version(&self) -> u64 {
        text(self, "/metadata/resourceVersion").parse().unwrap()
    }

    fn terminating(&self) -> bool {
        meta::terminating(self)
    }

    fn marked(&self) -> bool {
        let keys = ["labels", "annotations"]
            .into_iter()
            .filter_map(|field| self["metadata"][field].as_object())
            .flat_map(|map| map.keys());
        keys.into_iter().any(|key| rondo_manifest::marks::is_mark(key) && key != keys::RELEASED_BY)
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

/// A ConfigMap.
pub fn map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name).with(json!({"data": data}))
}

/// A ConfigMap with `data.k`.
pub fn kv(name: &str, value: &str) -> Value {
    map(name, json!({"k": value}))
}

pub fn secret(name: &str, string_data: Value) -> Value {
    object("v1", "Secret", name).with(json!({"stringData": string_data}))
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// One value of a live Secret.
pub fn plain(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

/// Bytes that do not compress.
pub fn noise(length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| uuid::Uuid::new_v4().into_bytes()).flatten().take(length).collect()
}

/// An object that the server rejects.
pub fn invalid(name: &str) -> Value {
    map(name, json!({"not a key": "x"}))
}

fn pod(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": image}]}})
}

/// A Deployment, whose selector is immutable.
pub fn deployment(name: &str, image: &str) -> Value {
    object("apps/v1", "Deployment", name)
        .with(json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod(image)}}))
}

/// A Job, whose image is immutable.
pub fn job(name: &str, image: &str) -> Value {
    object("batch/v1", "Job", name)
        .with(json!({"spec": {"template": pod(image).with(json!({"spec": {"restartPolicy": "Never"}}))}}))
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name).with(json!({"spec": {"ports": [{"port": 80}]}}))
}

/// A PersistentVolumeClaim.
pub fn claim(name: &str, size: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name)
        .with(json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}}))
}

/// The status of a Deployment's first generation, whose one pod is up or down.
pub fn deployment_status(up: bool) -> Value {
    let pods = u8::from(up);
    let available = if up { "True" } else { "False" };
    let conditions = [
        json!({"type": "Available", "status": available}),
        json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}),
    ];
    json!({
        "observedGeneration": 1,
        "replicas": 1,
        "updatedReplicas": 1,
        "readyReplicas": pods,
        "availableReplicas": pods,
        "conditions": conditions,
    })
}

/// The status of a Job that has failed for good.
pub fn job_failure() -> Value {
    let holds = |kind: &str| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded"});
    let conditions = [holds("FailureTarget"), holds("Failed")];
    json!({"startTime": jiff::Timestamp::now().to_string(), "failed": 1, "conditions": conditions})
}

/// A webhook with no backend, which refuses all writes of some resources in one namespace.
pub fn dead_webhook(namespace: &str, resources: &[&str]) -> Value {
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespace).with(json!({"webhooks": [{
        "name": "check.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"name": "absent", "namespace": namespace}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": resources}],
    }]}))
}

/// The definition of `Widget` in a group, which takes any content.
pub fn widget_crd(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": format!("{group}.example.com"),
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
    });
    let name = format!("widgets.{group}.example.com");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name).with(json!({"spec": spec}))
}

/// A resource of [`widget_crd`].
pub fn widget(group: &str, name: &str) -> Value {
    object(&format!("{group}.example.com/v1"), "Widget", name)
}

/// Eno's Patch pseudo-kind, aimed at an object.
pub fn patch(target: &Value, operations: Value) -> Value {
    object(API_VERSION, "Patch", target.name())
        .with(json!({"patch": {"apiVersion": target["apiVersion"], "kind": target["kind"], "ops": operations}}))
}

/// A Patch that deletes an object.
pub fn deleting_patch(target: &Value) -> Value {
    patch(target, json!([{"op": "add", "path": "/metadata/deletionTimestamp", "value": "now"}]))
}

/// A script that hangs, and ends with its worker even if that is killed.
pub const HANG: &str = "while kill -0 $PPID; do sleep 0.2; done";

/// A function's output, or a template that prints it.
pub fn resource_list(objects: &[&Value]) -> String {
    json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": objects}).to_string()
}

/// A template for the ConfigMap `NAME-out`, whose `data.k` is an expression.
pub fn echo(expression: &str) -> String {
    let metadata = "metadata: {name: {{ .Composition.metadata.name }}-out}";
    let data = "data: {k: {{ EXPRESSION | quote }}}".replace("EXPRESSION", expression);
    format!("apiVersion: v1\nkind: ConfigMap\n{metadata}\n{data}")
}

/// Whether a field manager has an entry on a live object.
pub fn managed_by(live: &Value, manager: &str) -> bool {
    rondo_manifest::marks::managed_fields(live).iter().any(|entry| entry["manager"] == manager)
}
