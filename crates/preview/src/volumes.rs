//! Finds the claims that deleting some objects would take along.

use std::collections::{BTreeSet, HashMap, HashSet};

use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::{self, Identity, Key, describe};
use rondo_objects::json::text;
use rondo_objects::kinds;
use serde::Serialize;
use serde_json::Value;

/// How far the owners of a claim are followed: to a StatefulSet, and on to an operator's resources.
const GENERATIONS: usize = 4;

/// A PersistentVolumeClaim that would be deleted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DeletedClaim {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its size, what takes it along, and what becomes of its data.
    pub message: String,
}

/// The claims among these objects, in those that are Namespaces, and owned by any. What cannot be read goes to `notes`.
pub async fn taken_by(cluster: &Cluster, deleted: &[ObjectRef], notes: &mut Vec<String>) -> Vec<DeletedClaim> {
    let place = |object: &ObjectRef| {
        if identity::is_namespace(&object.kind) { object.name.clone() } else { object.namespace.clone() }
    };
    let may_take = |object: &&ObjectRef| kinds::may_hold_data(&object.kind);
    let mut namespaces: BTreeSet<_> = deleted.iter().filter(may_take).map(place).collect();
    // What has no namespace may own claims in any.
    if namespaces.contains("") {
        namespaces.retain(String::is_empty);
    }
    let mut search = Search { cluster, deleted: deleted.iter().map(Identity::from).collect(), read: HashMap::new() };
    let mut volumes = Vec::new();
    for namespace in namespaces {
        let source =
            Source { path: Path::collection("v1", "persistentvolumeclaims", &namespace), metadata_only: false };
        let listed = cluster.list(&source, |json| serde_json::from_str::<Value>(json).ok()).await;
        let listed = listed.inspect_err(|error| notes.push(format!("cannot tell which claims would go: {error}")));
        for claim in listed.unwrap_or_default().0 {
            match search.volume(&claim).await {
                Ok(volume) => volumes.extend(volume),
                Err(error) => {
                    notes.push(format!("cannot tell whether claim {} would go: {error}", Key::of_live(&claim)))
                }
            }
        }
    }
    volumes
}

struct Search<'a> {
    cluster: &'a Cluster,
    deleted: HashSet<Identity>,
    /// The metadata of owners; null for one that is gone.
    read: HashMap<ObjectRef, Value>,
}

impl Search<'_> {
    /// A claim, if it would go.
    async fn volume(&mut self, claim: &Value) -> Result<Option<DeletedClaim>, Error> {
        let key = Key::of_live(claim);
        let own = [("PersistentVolumeClaim", key.clone()), ("Namespace", Key::new("", &key.namespace))];
        let own = own.map(|(kind, key)| identity::object(&identity::kind("v1", kind), &key));
        let taker = match own.into_iter().find(|one| self.is_deleted(one)) {
            None => self.taker_of(owners_of(claim, &key.namespace), GENERATIONS).await?,
            taker => taker,
        };
        let Some(taker) = taker else { return Ok(None) };
        let along = if kinds::is_claim(&taker.kind) { String::new() } else { format!(", with {}", describe(&taker)) };
        let message = format!("{}{along}; {}", text(claim, "/spec/resources/requests/storage"), self.data(claim).await);
        Ok(Some(DeletedClaim { namespace: key.namespace, name: key.name, message }))
    }

    /// The deleted object that takes along what has these owners. That stays for as long as one of them does.
    async fn taker_of(&mut self, owners: Vec<ObjectRef>, generations: usize) -> Result<Option<ObjectRef>, Error> {
        let mut taker = None;
        for owner in owners.into_iter().filter(|_| generations > 0) {
            taker = match self.doom(&owner).await? {
                None => {
                    let above = owners_of(self.metadata(owner.clone()).await?, &owner.namespace);
                    Box::pin(self.taker_of(above, generations - 1)).await?
                }
                doom => doom,
            };
            if taker.is_none() {
                break;
            }
        }
        Ok(taker)
    }

    /// The object itself or its CRD, if that is deleted.
    async fn doom(&self, object: &ObjectRef) -> Result<Option<ObjectRef>, Error> {
        let resource = self.cluster.resolve_any(&object.kind).await?;
        let name = resource.map(|one| format!("{}.{}", one.plural, identity::group(&one.kind))).unwrap_or_default();
        let crd = identity::object(
            &identity::kind("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
            &Key::new("", &name),
        );
        Ok([object.clone(), crd].into_iter().find(|one| self.is_deleted(one)))
    }

    /// An owner reference does not say whether its object has a namespace.
    fn is_deleted(&self, object: &ObjectRef) -> bool {
        let without = ObjectRef { namespace: String::new(), ..object.clone() };
        self.deleted.contains(&object.into()) || self.deleted.contains(&(&without).into())
    }

    async fn metadata(&mut self, object: ObjectRef) -> Result<&Value, Error> {
        if !self.read.contains_key(&object)
            && let Some(resource) = self.cluster.resolve_any(&object.kind).await?
        {
            let found = self.cluster.get_metadata(&resource.path(&object.namespace, &object.name)).await?;
            self.read.insert(object.clone(), found.unwrap_or_default());
        }
        Ok(self.read.entry(object).or_default())
    }

    /// What becomes of a claim's data, by its volume's reclaim policy.
    async fn data(&self, claim: &Value) -> String {
        let name = text(claim, "/spec/volumeName");
        if name.is_empty() {
            return "it has no volume yet".into();
        }
        match self.cluster.get::<Value>(&Path::collection("v1", "persistentvolumes", "").named(name)).await {
            Ok(Some(volume)) if volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain" => {
                format!("its volume {name} is retained")
            }
            Ok(Some(_)) => format!("its volume {name} is deleted, with its data"),
            _ => format!("its volume {name} cannot be read, and may be deleted with its data"),
        }
    }
}

fn owners_of(object: &Value, namespace: &str) -> Vec<ObjectRef> {
    let owner = |one: &Value| {
        identity::object(
            &identity::kind(text(one, "/apiVersion"), text(one, "/kind")),
            &Key::new(namespace, text(one, "/name")),
        )
    };
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten().map(owner).collect()
}
