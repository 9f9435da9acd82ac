//! The control planes, and a blocking client that names objects by their manifests.

use std::sync::OnceLock;

use rondo_cluster::{Cluster, Error, OwnRecord, Path, Source, Verb};
use rondo_devcluster::{ControlPlane, Options};
use rondo_objects::identity::{self, describe, subject};
use rondo_objects::json::text;
use serde_json::{Value, json};

use super::{Manifest, block_on, kv, programs, until, wait};

/// The cluster that holds the Compositions of most tests. It has an installation's admission policies.
pub fn plane() -> &'static ControlPlane {
    static PLANE: OnceLock<ControlPlane> = OnceLock::new();
    PLANE.get_or_init(|| {
        let plane = Kube::private_plane(Options { audit: true, controllers: true });
        let kube = Kube::new(&plane, "default");
        for object in super::parse(include_str!("../../../config/rondo.yaml")) {
            if object["metadata"]["labels"]["app.kubernetes.io/component"] == "admission" {
                kube.apply(&object);
            }
        }
        plane
    })
}

/// A second cluster, to apply objects to.
pub fn remote_plane() -> &'static ControlPlane {
    static PLANE: OnceLock<ControlPlane> = OnceLock::new();
    PLANE.get_or_init(|| ControlPlane::start(programs(), Options { audit: false, controllers: false }).unwrap())
}

/// A blocking client. A manifest names its live object, and a request that fails panics unless a method returns it.
pub struct Kube {
    pub cluster: Cluster,
    /// For manifests that name none.
    pub namespace: String,
}

impl Kube {
    /// A cluster with Rondo's CRDs.
    pub fn private_plane(options: Options) -> ControlPlane {
        let plane = ControlPlane::start(programs(), options).unwrap();
        let kube = Self::new(&plane, "default");
        for crd in rondo_api::crds() {
            kube.define(&crd);
        }
        plane
    }

    /// A client, with its namespace created.
    pub fn new(plane: &ControlPlane, namespace: &str) -> Self {
        let cluster = block_on(async {
            rondo_kube::connect(rondo_kube::Config::load(Some(plane.kubeconfig()), None).unwrap()).unwrap()
        });
        let kube = Self { cluster, namespace: namespace.into() };
        kube.apply(&super::namespace(namespace));
        kube
    }

    /// The path of an object. Waits until its kind is served.
    pub fn path(&self, object: &Value) -> Path {
        let object = subject(object, &self.namespace);
        until("the kind", || block_on(self.cluster.resolve(&object.kind)).ok()?).path(&object.namespace, &object.name)
    }

    /// Any write, by any field manager.
    pub fn write(&self, verb: Verb, path: Path, manager: &str, body: &Value) -> Result<Value, Error> {
        block_on(self.cluster.write(verb, &path.with("fieldManager", manager), body))
    }

    /// Applies a CRD, and waits until its kind is served.
    pub fn define(&self, crd: &Value) {
        self.apply(crd);
        let (group, kind) = rondo_objects::identity::defined_by(crd);
        until("the kind", || block_on(self.cluster.resolve_any(&identity::kind(&format!("{group}/"), kind))).ok()?);
    }

    /// Creates or updates an object by server-side apply, as the field manager `test`.
    pub fn apply(&self, object: &Value) -> Value {
        self.apply_as("test", object)
    }

    pub fn apply_as(&self, manager: &str, object: &Value) -> Value {
        self.write(Verb::Apply, self.path(object), manager, object).unwrap()
    }

    /// Creates an object as a client that knows nothing of server-side apply.
    pub fn create_as(&self, manager: &str, object: &Value) -> Value {
        let named = subject(object, &self.namespace);
        let resource = block_on(self.cluster.resolve(&named.kind)).unwrap().unwrap();
        self.write(Verb::Create, resource.collection(&named.namespace), manager, object).unwrap()
    }

    /// Merge-patches an object as the field manager `meddler`.
    pub fn edit(&self, object: &Value, patch: Value) -> Value {
        self.write(Verb::Merge, self.path(object), "meddler", &patch).unwrap()
    }

    /// Merges something into an object's status, as its controller would.
    pub fn set_status(&self, object: &Value, status: Value) -> Value {
        self.write(Verb::Merge, self.path(object).status(), "meddler", &json!({"status": status})).unwrap()
    }

    pub fn delete(&self, object: &Value) {
        self.try_delete(object).unwrap();
    }

    pub fn try_delete(&self, object: &Value) -> Result<Value, Error> {
        block_on(self.cluster.delete(&self.path(object), OwnRecord::new(None)))
    }

    /// Deletes an object whatever its finalizers.
    pub fn destroy(&self, object: &Value) {
        self.unblock(object);
        self.delete(object);
    }

    /// Removes an object's finalizers.
    pub fn unblock(&self, object: &Value) {
        self.edit(object, json!({"metadata": {"finalizers": null}}));
    }

    pub fn get(&self, object: &Value) -> Option<Value> {
        block_on(self.cluster.get(&self.path(object))).unwrap()
    }

    /// The live object, which has to exist.
    #[track_caller]
    pub fn live(&self, object: &Value) -> Value {
        self.get(object).unwrap_or_else(|| panic!("{} does not exist", describe(&subject(object, ""))))
    }

    pub fn exists(&self, object: &Value) -> bool {
        self.get(object).is_some()
    }

    /// Whether it exists, and is not being deleted.
    pub fn alive(&self, object: &Value) -> bool {
        self.get(object).is_some_and(|live| !live.terminating())
    }

    /// `data.k` of the ConfigMap with this name, which has to exist.
    #[track_caller]
    pub fn value(&self, name: &str) -> String {
        text(&self.live(&kv(name, "")), "/data/k").into()
    }

    /// Sets `data.k` of a ConfigMap.
    pub fn set_value(&self, name: &str, value: &str) -> Value {
        self.edit(&kv(name, ""), json!({"data": {"k": value}}))
    }

    /// Makes the [gated](Manifest::gated) ConfigMap with this name ready.
    pub fn open_gate(&self, name: &str) -> Value {
        self.edit(&kv(name, ""), json!({"data": {"ready": "yes"}}))
    }

    /// Waits until the ConfigMap with this name has this `data.k`.
    #[track_caller]
    pub fn until_value(&self, name: &str, value: &str) {
        self.until(&kv(name, ""), |live| live["data"]["k"] == value);
    }

    /// Waits until an object exists, and returns it.
    #[track_caller]
    pub fn until_exists(&self, object: &Value) -> Value {
        self.until(object, |_| true)
    }

    /// Waits until an object exists and passes a test, and returns it.
    #[track_caller]
    pub fn until(&self, object: &Value, test: impl Fn(&Value) -> bool) -> Value {
        until(&describe(&subject(object, "")), || self.get(object).filter(&test))
    }

    #[track_caller]
    pub fn until_gone(&self, object: &Value) {
        wait(&format!("{} to go", object.name()), || !self.exists(object));
    }

    /// The objects of a kind in the namespace.
    pub fn list(&self, api_version: &str, kind: &str) -> Vec<Value> {
        let resource = block_on(self.cluster.resolve(&identity::kind(api_version, kind))).unwrap().unwrap();
        let source = Source { path: resource.collection(&self.namespace), metadata_only: false };
        block_on(self.cluster.list(&source, |json| serde_json::from_str(json).ok())).unwrap().0
    }
}
