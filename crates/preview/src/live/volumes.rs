//! Finds the PersistentVolumeClaims that deleting some objects would take along.
//!
//! A claim goes if it is deleted itself, if its namespace is, or if the garbage collector finds all its owners gone.

use std::collections::{BTreeSet, HashMap, HashSet};

use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::{self, Identity, Key, describe};
use rondo_objects::json::{items, text};
use rondo_objects::kinds;
use serde::Serialize;
use serde_json::Value;

/// How far the owners of a claim are followed: to a StatefulSet, and on to an operator's resources.
const MAX_OWNER_DEPTH: usize = 4;

/// A PersistentVolumeClaim that would be deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DeletedClaim {
    /// The claim's namespace.
    pub namespace: String,
    /// The claim's name.
    pub name: String,
    /// The claim's size, what takes it along, and what becomes of its data.
    pub message: String,
}

/// The claims that would go with the `deleted` objects. What cannot be read is reported in `notes`.
pub async fn claims_deleted_with(
    cluster: &Cluster,
    deleted: &[ObjectRef],
    notes: &mut Vec<String>,
) -> Vec<DeletedClaim> {
    let mut search =
        ClaimSearch { cluster, deleted: deleted.iter().map(Identity::from).collect(), owners: HashMap::new() };
    let mut found = Vec::new();
    for namespace in namespaces_to_search(deleted) {
        let source = Source { path: Path::collection("v1", "persistentvolumeclaims", namespace), metadata_only: false };
        let claims = match cluster.list(&source, |json| serde_json::from_str::<Value>(json).ok()).await {
            Ok((claims, _)) => claims,
            Err(error) => {
                notes.push(format!("cannot tell which claims would go: {error}"));
                continue;
            }
        };
        for claim in claims {
            match search.check(&claim).await {
                Ok(deleted_claim) => found.extend(deleted_claim),
                Err(error) => {
                    notes.push(format!("cannot tell whether claim {} would go: {error}", Key::of_live(&claim)));
                }
            }
        }
    }
    found
}

/// The namespace in which deleting an object can delete others. It is empty for any other cluster-scoped object than a
/// Namespace.
pub fn namespace_reached_by(object: &ObjectRef) -> &str {
    if identity::is_namespace(&object.kind) { &object.name } else { &object.namespace }
}

/// The namespaces whose claims are at risk. The empty name stands for all namespaces.
fn namespaces_to_search(deleted: &[ObjectRef]) -> BTreeSet<&str> {
    let namespaces: BTreeSet<_> =
        deleted.iter().filter(|object| kinds::may_hold_data(&object.kind)).map(namespace_reached_by).collect();
    // A cluster-scoped object may own claims in any namespace.
    if namespaces.contains("") { BTreeSet::from([""]) } else { namespaces }
}

struct ClaimSearch<'a> {
    cluster: &'a Cluster,
    deleted: HashSet<Identity>,
    /// The metadata of the owners that have been read. It is null for an owner that is gone.
    owners: HashMap<ObjectRef, Value>,
}

impl ClaimSearch<'_> {
    /// Describes a claim if it would be deleted.
    async fn check(&mut self, claim: &Value) -> Result<Option<DeletedClaim>, Error> {
        let Some(cause) = self.cause_of_deletion(claim).await? else { return Ok(None) };
        let mut message = text(claim, "/spec/resources/requests/storage").to_owned();
        if !kinds::is_claim(&cause.kind) {
            message += &format!(", with {}", describe(&cause));
        }
        message += &format!("; {}", self.describe_fate_of_data(claim).await);

        let Key { namespace, name } = Key::of_live(claim);
        Ok(Some(DeletedClaim { namespace, name, message }))
    }

    /// The deleted object that takes a claim along, which may be the claim itself.
    async fn cause_of_deletion(&mut self, claim: &Value) -> Result<Option<ObjectRef>, Error> {
        let key = Key::of_live(claim);
        let itself = identity::object(&identity::kind("v1", "PersistentVolumeClaim"), &key);
        if self.is_deleted(&itself) {
            return Ok(Some(itself));
        }
        let namespace = identity::object(&identity::kind("v1", "Namespace"), &Key::new("", &key.namespace));
        if self.is_deleted(&namespace) {
            return Ok(Some(namespace));
        }
        self.cause_among_owners(owners_of(claim, &key.namespace), MAX_OWNER_DEPTH).await
    }

    /// The deleted object that takes along an object with these owners. The object stays if any owner stays.
    async fn cause_among_owners(&mut self, owners: Vec<ObjectRef>, depth: usize) -> Result<Option<ObjectRef>, Error> {
        if depth == 0 {
            return Ok(None);
        }
        let mut cause = None;
        for owner in owners {
            cause = self.deleted_object_or_crd(&owner).await?;
            if cause.is_none() {
                let next_owners = owners_of(self.owner_metadata(&owner).await?, &owner.namespace);
                cause = Box::pin(self.cause_among_owners(next_owners, depth - 1)).await?;
            }
            if cause.is_none() {
                return Ok(None);
            }
        }
        Ok(cause)
    }

    /// The object if it is deleted, or else its CRD if that is.
    async fn deleted_object_or_crd(&self, object: &ObjectRef) -> Result<Option<ObjectRef>, Error> {
        let crd_name = match self.cluster.resolve_any(&object.kind).await? {
            Some(resource) => format!("{}.{}", resource.plural, identity::group(&resource.kind)),
            None => String::new(),
        };
        let crd_kind = identity::kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let crd = identity::object(&crd_kind, &Key::new("", &crd_name));
        Ok([object.clone(), crd].into_iter().find(|candidate| self.is_deleted(candidate)))
    }

    /// An owner reference does not say whether its object has a namespace, so both forms are tried.
    fn is_deleted(&self, object: &ObjectRef) -> bool {
        let cluster_scoped = ObjectRef { namespace: String::new(), ..object.clone() };
        self.deleted.contains(&Identity::from(object)) || self.deleted.contains(&Identity::from(&cluster_scoped))
    }

    async fn owner_metadata(&mut self, owner: &ObjectRef) -> Result<&Value, Error> {
        if !self.owners.contains_key(owner)
            && let Some(resource) = self.cluster.resolve_any(&owner.kind).await?
        {
            let found = self.cluster.get_metadata(&resource.path(&owner.namespace, &owner.name)).await?;
            self.owners.insert(owner.clone(), found.unwrap_or_default());
        }
        Ok(self.owners.entry(owner.clone()).or_default())
    }

    /// What becomes of a claim's data, by its volume's reclaim policy.
    async fn describe_fate_of_data(&self, claim: &Value) -> String {
        let name = text(claim, "/spec/volumeName");
        if name.is_empty() {
            return "it has no volume yet".into();
        }
        match self.cluster.get::<Value>(&Path::collection("v1", "persistentvolumes", "").named(name)).await {
            Ok(Some(volume)) if volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain" => {
                format!("its volume {name} is retained")
            }
            Ok(Some(_)) => format!("its volume {name} is deleted, with its data"),
            Ok(None) | Err(_) => format!("its volume {name} cannot be read, and may be deleted with its data"),
        }
    }
}

fn owners_of(object: &Value, namespace: &str) -> Vec<ObjectRef> {
    let to_object = |owner: &Value| {
        let kind = identity::kind(text(owner, "/apiVersion"), text(owner, "/kind"));
        identity::object(&kind, &Key::new(namespace, text(owner, "/name")))
    };
    items(&object["metadata"]["ownerReferences"]).iter().map(to_object).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> ObjectRef {
        identity::object(&identity::kind(api_version, kind), &Key::new(namespace, name))
    }

    #[test]
    fn claims_are_looked_for_only_where_a_deletion_can_reach() {
        let mut deleted = vec![
            object("v1", "Namespace", "", "shop"),
            object("apps/v1", "StatefulSet", "bank", "database"),
            object("v1", "ConfigMap", "other", "settings"),
        ];
        assert_eq!(namespaces_to_search(&deleted), BTreeSet::from(["bank", "shop"]));

        deleted.push(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "databases.example.com"));
        assert_eq!(namespaces_to_search(&deleted), BTreeSet::from([""]));
    }
}
