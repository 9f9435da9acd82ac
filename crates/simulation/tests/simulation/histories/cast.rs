//! The Compositions and objects of a history. No two have the same name, so a name is enough to tell them apart.

use rondo_api::keys;
use rondo_simulation::Function;
use rondo_simulation::objects::{self, Manifest, object};
use serde_json::{Value, json};

/// The Job of the hook before an upgrade.
pub const MIGRATION: &str = "migration";
/// The Job of the hook before a deletion.
pub const FAREWELL: &str = "farewell";
/// The label of an object that somebody else's tool manages.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// A Composition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    /// The only one that has hooks, Patches and a prune limit.
    App,
    /// Competes with the app for objects.
    Peer,
    /// An object of the app's output.
    Child,
}

/// An object that any Composition may want.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// A Deployment.
    Web,
    /// A custom resource, which is data while it has a finalizer.
    Database,
    /// A PersistentVolumeClaim.
    Disk,
    /// Another Deployment.
    Worker,
}

/// The manifest of a slot's object.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub slot: Slot,
    pub value: u8,
    /// The value of an immutable field, whose change recreates the object.
    pub shape: u8,
    pub group: Option<u8>,
    /// Whether it is unready after a change of its value, until its controller gets to it.
    pub is_slow: bool,
    pub has_finalizer: bool,
    /// Whether its data may go without approval.
    pub is_disposable: bool,
}

/// A Patch, each aimed at an object of somebody else's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patch {
    /// Writes the UUID of the synthesis into a ConfigMap.
    EditSettings,
    /// Deletes a ConfigMap.
    DeleteJunk,
    /// Would delete a claim, which Rondo has to refuse.
    DeleteVault,
}

/// One run of the hook before an upgrade.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub run: u32,
    pub is_deleted_after_success: bool,
}

/// What a Composition's input asks for.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub objects: Vec<Spec>,
    pub migration: Option<Migration>,
    pub has_delete_hook: bool,
    pub patch: Option<Patch>,
    pub has_child: bool,
}

/// The Synthesizer of all Compositions, which prints their inputs.
pub fn synthesizer() -> Value {
    let input = json!({"key": "output", "resource": {"version": "v1", "kind": "ConfigMap"}});
    objects::synthesizer("print", &Function::PrintInput("output".into())).with(json!({"spec": {"refs": [input]}}))
}

pub fn widget_definition() -> Value {
    objects::widget_crd("cast")
}

impl Who {
    pub const ALL: [Self; 3] = [Self::App, Self::Peer, Self::Child];

    pub fn name(self) -> &'static str {
        match self {
            Self::App => "app",
            Self::Peer => "peer",
            Self::Child => "child",
        }
    }

    pub fn composition(self) -> Value {
        let binding = json!({"key": "output", "resource": {"name": self.input().name()}});
        objects::composition(self.name(), "print").with(json!({"spec": {"bindings": [binding]}}))
    }

    pub fn input(self) -> Value {
        object("v1", "ConfigMap", &format!("{}-input", self.name()))
    }
}

impl Slot {
    pub const ALL: [Self; 4] = [Self::Web, Self::Database, Self::Disk, Self::Worker];

    pub fn object(self) -> Value {
        match self {
            Self::Web => object("apps/v1", "Deployment", "web"),
            Self::Database => objects::widget("cast", "database"),
            Self::Disk => object("v1", "PersistentVolumeClaim", "disk"),
            Self::Worker => object("apps/v1", "Deployment", "worker"),
        }
    }

    pub fn has_name(name: &str) -> bool {
        ["web", "database", "disk", "worker"].contains(&name)
    }

    /// The model has no schemas, so every kind takes the same fields. `odd` divides the slots into two parts.
    fn with_content(self, value: Value, shape: u8) -> Value {
        let mut spec = json!({"value": value, "odd": self as u8 % 2 == 1});
        match self {
            Self::Web | Self::Worker => spec["selector"] = json!({"matchLabels": {"shape": shape.to_string()}}),
            Self::Disk => spec["accessModes"] = json!([format!("Shape{shape}")]),
            Self::Database => {}
        }
        self.object().with(json!({"spec": spec}))
    }

    /// An object of this name that somebody else makes.
    pub fn foreign(self) -> Value {
        self.with_content("theirs".into(), 0)
    }
}

impl Spec {
    pub fn plain(slot: Slot) -> Self {
        Self { slot, value: 0, shape: 0, group: None, is_slow: false, has_finalizer: false, is_disposable: false }
    }

    pub fn manifest(&self) -> Value {
        let mut manifest = self.slot.with_content(self.value.into(), self.shape).note(keys::ON_IMMUTABLE, "recreate");
        if let Some(group) = self.group {
            manifest = manifest.group(group.into());
        }
        if self.is_slow {
            manifest = manifest.note(keys::READINESS, "self.status.seen == self.spec.value");
        }
        if self.has_finalizer {
            manifest = manifest.sticky();
        }
        if self.is_disposable {
            manifest = manifest.disposable();
        }
        manifest
    }
}

impl Patch {
    pub const ALL: [Self; 3] = [Self::EditSettings, Self::DeleteJunk, Self::DeleteVault];

    pub fn target(self) -> Value {
        match self {
            Self::EditSettings => objects::kv("settings", "theirs"),
            Self::DeleteJunk => objects::kv("junk", "theirs"),
            Self::DeleteVault => objects::claim("vault", "1Gi"),
        }
    }

    fn manifest(self) -> Value {
        if self == Self::EditSettings {
            objects::patch(&self.target(), json!([{"op": "add", "path": "/data/patched", "value": "$SYNTHESIS"}]))
        } else {
            objects::deleting_patch(&self.target())
        }
    }
}

impl Output {
    pub fn manifests(&self) -> Vec<Value> {
        let mut manifests: Vec<Value> = self.objects.iter().map(Spec::manifest).collect();
        if let Some(Migration { run, is_deleted_after_success }) = self.migration {
            let policy = if is_deleted_after_success { "hook-succeeded" } else { "before-hook-creation" };
            manifests.push(hook("pre-upgrade", &run.to_string(), MIGRATION, policy));
        }
        if self.has_delete_hook {
            manifests.push(hook("pre-delete", "delete", FAREWELL, "hook-succeeded"));
        }
        if let Some(patch) = self.patch {
            manifests.push(patch.manifest());
        }
        if self.has_child {
            manifests.push(Who::Child.composition());
        }
        manifests
    }
}

/// The Job says in `spec.run` which run it belongs to.
fn hook(event: &str, run: &str, name: &str, policy: &str) -> Value {
    let job = objects::job(name, run).note("helm.sh/hook-delete-policy", policy).with(json!({"spec": {"run": run}}));
    objects::hooks(event, run, &[&job])
}

/// Whether deleting a live object of the cast loses data.
pub fn is_data(live: &Value) -> bool {
    live["kind"] == "PersistentVolumeClaim" || live["kind"] == "Widget" && live["metadata"]["finalizers"].is_array()
}

/// Whether a live object can get to a manifest only by being recreated.
pub fn differs_in_shape(live: &Value, manifest: &Value) -> bool {
    ["selector", "accessModes"].iter().any(|field| live["spec"][field] != manifest["spec"][field])
}

/// The readiness group of a manifest.
pub fn group(manifest: &Value) -> i64 {
    let default = if manifest["kind"] == "PersistentVolumeClaim" { -100 } else { 0 };
    manifest.annotation(keys::READINESS_GROUP).parse().unwrap_or(default)
}
