//! Manifests for tests. A manifest also names its live object, wherever a test asks for one.

use rondo_api::{API_VERSION, keys};
use rondo_manifest::marks;
use rondo_model::{Scope, definition};
use rondo_objects::identity::RONDO_VERSION;
use rondo_objects::json::text;
use serde_json::{Value, json};

use crate::Function;

/// Builds manifests, and reads live objects.
pub trait Manifest: Sized {
    /// With a merge patch applied.
    fn with(self, patch: Value) -> Value;

    /// With an annotation.
    fn note(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// In a namespace.
    fn within(self, namespace: &str) -> Value {
        self.with(json!({"metadata": {"namespace": namespace}}))
    }

    /// In a readiness group.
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

    /// With Eno's conditional edits.
    fn overridden(self, overrides: Value) -> Value {
        self.note(keys::OVERRIDES, &overrides.to_string())
    }

    /// `metadata.name`.
    fn name(&self) -> &str;
    /// `metadata.uid`.
    fn uid(&self) -> String;
    /// `metadata.resourceVersion`.
    fn version(&self) -> u64;
    /// An annotation, or an empty string.
    fn annotation(&self, key: &str) -> &str;
    /// Whether its deletion has begun.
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
        self["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn uid(&self) -> String {
        self["metadata"]["uid"].as_str().unwrap_or_default().into()
    }

    fn version(&self) -> u64 {
        text(self, "/metadata/resourceVersion").parse().unwrap()
    }

    fn annotation(&self, key: &str) -> &str {
        self["metadata"]["annotations"][key].as_str().unwrap_or_default()
    }

    fn terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn marked(&self) -> bool {
        let maps = ["labels", "annotations"].into_iter().filter_map(|field| self["metadata"][field].as_object());
        maps.flat_map(|map| map.keys()).any(|key| marks::is_mark(key) && key != keys::RELEASED_BY)
    }
}

/// An object that has only a name.
pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// A Namespace.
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

/// An object that the server refuses.
pub fn invalid(name: &str) -> Value {
    map(name, json!({"not a key": "x"}))
}

/// A Secret. Rondo folds `stringData` into `data`, but the model server does not.
pub fn secret(name: &str, string_data: Value) -> Value {
    object("v1", "Secret", name).with(json!({"stringData": string_data}))
}

fn pod_template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": image}]}})
}

/// A Deployment, whose selector is immutable.
pub fn deployment(name: &str, image: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": pod_template(image)});
    object("apps/v1", "Deployment", name).with(json!({"spec": spec}))
}

/// A StatefulSet `db` with the claim template `data`, which is immutable.
pub fn stateful_set(replicas: u8, image: &str, size: &str) -> Value {
    let template = claim("data", size).with(json!({"apiVersion": null, "kind": null}));
    let spec = json!({"replicas": replicas, "volumeClaimTemplates": [template]});
    deployment("db", image).with(json!({"kind": "StatefulSet", "spec": spec}))
}

/// A Job, whose image is immutable.
pub fn job(name: &str, image: &str) -> Value {
    let template = pod_template(image).with(json!({"spec": {"restartPolicy": "Never"}}));
    object("batch/v1", "Job", name).with(json!({"spec": {"template": template}}))
}

/// The status of a Job that has succeeded.
pub fn job_success() -> Value {
    json!({"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]})
}

/// The status of a Job that has failed for good.
pub fn job_failure() -> Value {
    json!({"failed": 1, "conditions": [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]})
}

/// A Service.
pub fn service(name: &str) -> Value {
    object("v1", "Service", name).with(json!({"spec": {"ports": [{"port": 80}]}}))
}

/// A PersistentVolumeClaim, whose access modes and storage class are immutable.
pub fn claim(name: &str, size: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    object("v1", "PersistentVolumeClaim", name).with(json!({"spec": spec}))
}

/// The definition of `Widget` in the group `GROUP.example.com`.
pub fn widget_crd(group: &str) -> Value {
    definition(&format!("{group}.example.com"), "Widget", "widgets", Scope::Namespaced)
}

/// A resource of [`widget_crd`].
pub fn widget(group: &str, name: &str) -> Value {
    object(&format!("{group}.example.com/v1"), "Widget", name)
}

/// Eno's Patch pseudo-kind, aimed at an object.
pub fn patch(target: &Value, operations: Value) -> Value {
    let patch = json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "ops": operations});
    object(API_VERSION, "Patch", target.name()).with(json!({"patch": patch}))
}

/// A Patch that deletes an object.
pub fn deleting_patch(target: &Value) -> Value {
    patch(target, json!([{"op": "add", "path": "/metadata/deletionTimestamp", "value": "now"}]))
}

/// The hooks of one event such as `pre-upgrade`, as the chart runtime puts them out. They run once for each value of
/// `run`, which for a real chart is `install`, `delete` or, in an upgrade, `$SYNTHESIS`.
pub fn hooks(event: &str, run: &str, objects: &[&Value]) -> Value {
    let group = match event {
        "pre-install" | "pre-upgrade" => -10_000,
        "post-install" | "post-upgrade" => 10_000,
        _ => 0,
    };
    let objects: Vec<Value> = objects.iter().map(|hook| Value::clone(hook).note("helm.sh/hook", event)).collect();
    object(RONDO_VERSION, "Hooks", event).group(group).with(json!({"run": run, "objects": objects}))
}

/// A Synthesizer.
pub fn synthesizer(name: &str, function: &Function) -> Value {
    object(API_VERSION, "Synthesizer", name).with(json!({"spec": {"template": function.to_template()}}))
}

/// A Composition.
pub fn composition(name: &str, synthesizer: &str) -> Value {
    object(API_VERSION, "Composition", name).with(json!({"spec": {"synthesizer": {"name": synthesizer}}}))
}
