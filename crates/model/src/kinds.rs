//! The kinds that the server serves: a few of Kubernetes' own, and those of its CRDs.

use serde_json::{Value, json};

use crate::object::{Id, group_of, items, text};

/// Where the objects of a kind live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// In namespaces.
    Namespaced,
    /// Outside of any namespace.
    Cluster,
}

/// A kind in one API version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub name: String,
    /// Its name in paths.
    pub plural: String,
    /// Where its objects live.
    pub scope: Scope,
    /// Whether `status` is written only through the subresource.
    pub has_status: bool,
}

/// The API version, kind, plural and scope of the built-in kinds that have a status.
const WITH_STATUS: [(&str, &str, &str, Scope); 11] = [
    ("v1", "Namespace", "namespaces", Scope::Cluster),
    ("v1", "PersistentVolume", "persistentvolumes", Scope::Cluster),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Scope::Namespaced),
    ("v1", "Pod", "pods", Scope::Namespaced),
    ("v1", "Service", "services", Scope::Namespaced),
    ("apps/v1", "Deployment", "deployments", Scope::Namespaced),
    ("apps/v1", "StatefulSet", "statefulsets", Scope::Namespaced),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", Scope::Namespaced),
    ("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", Scope::Namespaced),
    ("batch/v1", "Job", "jobs", Scope::Namespaced),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", Scope::Cluster),
];

/// The built-in kinds that have no status.
const WITHOUT_STATUS: [(&str, &str, &str, Scope); 8] = [
    ("v1", "ConfigMap", "configmaps", Scope::Namespaced),
    ("v1", "Secret", "secrets", Scope::Namespaced),
    ("v1", "ServiceAccount", "serviceaccounts", Scope::Namespaced),
    ("rbac.authorization.k8s.io/v1", "Role", "roles", Scope::Namespaced),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", Scope::Namespaced),
    ("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", Scope::Cluster),
    ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", Scope::Cluster),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
        Scope::Cluster,
    ),
];

impl Kind {
    pub(crate) fn built_in() -> Vec<Self> {
        let mut kinds = Vec::new();
        for (table, has_status) in [(&WITH_STATUS[..], true), (&WITHOUT_STATUS[..], false)] {
            for &(api_version, name, plural, scope) in table {
                let api_version = api_version.into();
                kinds.push(Self { api_version, name: name.into(), plural: plural.into(), scope, has_status });
            }
        }
        kinds
    }

    /// The kind that a CRD defines, once for each version that it serves.
    pub(crate) fn defined_by(crd: &Value) -> Vec<Self> {
        let spec = &crd["spec"];
        let in_version = |version: &Value| Self {
            api_version: format!("{}/{}", text(&spec["group"]), text(&version["name"])),
            name: text(&spec["names"]["kind"]).into(),
            plural: text(&spec["names"]["plural"]).into(),
            scope: if spec["scope"] == "Cluster" { Scope::Cluster } else { Scope::Namespaced },
            has_status: version["subresources"]["status"].is_object(),
        };
        items(&spec["versions"]).iter().filter(|version| version["served"] == true).map(in_version).collect()
    }

    /// The API group.
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// An object of this kind. The namespace is dropped if the kind has none.
    pub fn id(&self, namespace: &str, name: &str) -> Id {
        let namespace = if self.scope == Scope::Namespaced { namespace } else { "" };
        Id { group: self.group().into(), kind: self.name.clone(), namespace: namespace.into(), name: name.into() }
    }

    /// The plural with the group, as error messages and the names of CRDs have it.
    pub(crate) fn resource(&self) -> String {
        if self.group().is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group()) }
    }

    /// Whether the server counts the changes of an object in `metadata.generation`.
    pub(crate) fn has_generation(&self) -> bool {
        !["", "rbac.authorization.k8s.io"].contains(&self.group())
    }
}

/// A CRD with the version `v1` and a status subresource, which takes any content.
pub fn definition(group: &str, kind: &str, plural: &str, scope: Scope) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": if scope == Scope::Cluster { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    })
}
