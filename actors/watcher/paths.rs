//! The collections that the watcher both watches and writes, and that have no Rust type.

use rondo_api::keys;
use rondo_cluster::Path;
use rondo_schedule::watcher::InstanceWatch;

pub fn namespaces() -> Path {
    Path::collection("v1", "namespaces", "")
}

pub fn crds() -> Path {
    Path::collection("apiextensions.k8s.io/v1", "customresourcedefinitions", "")
}

/// The CRDs that Rondo has made for APIs, and its own CRD of Synthesizers.
pub fn crds_of_apis() -> Path {
    crds().with("labelSelector", keys::API)
}

/// The instances of an API, in all namespaces.
pub fn instances(watch: &InstanceWatch) -> Path {
    Path::defined_by(&watch.crd, &watch.kind.api_version, "")
}
