//! Finds the claims that the garbage collector would delete along with an object.

use std::collections::{BTreeSet, HashMap, HashSet};

use rondo_api::KindRef;
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::json::text;
use rondo_objects::meta::terminating;
use rondo_objects::{identity, stateful_set};
use serde_json::{Value, json};

/// How far up from a claim its owners are followed.
const MAX_GENERATIONS: usize = 5;

/// The claims of a namespace, and all that owns them, directly or not.
#[derive(Default)]
pub struct ClaimOwners {
    /// The metadata of the claims that are not being deleted.
    claims: Vec<Value>,
    /// By an owner's UID, the positions of its claims.
    owned: HashMap<String, BTreeSet<usize>>,
    /// Whether the server has refused to list the claims, or some of their owners.
    pub is_incomplete: bool,
}

/// One owner of the claim at a position, direct or not.
struct Ancestor {
    claim: usize,
    kind: KindRef,
    uid: String,
}

impl ClaimOwners {
    /// Reads as much as the server allows.
    pub async fn read(cluster: &Cluster, namespace: &str) -> Result<Self, Error> {
        let mut owners = Self::default();
        match owners.fill(cluster, namespace).await {
            Err(error) if error.code() == 403 => owners.is_incomplete = true,
            result => result?,
        }
        Ok(owners)
    }

    /// The claims that would go with the object of this UID.
    pub fn owned_by(&self, uid: &str) -> Vec<Value> {
        let positions = self.owned.get(uid).into_iter().flatten();
        positions.map(|position| self.claims[*position].clone()).collect()
    }

    /// The claims of those pods of a StatefulSet whose ordinals are `included`.
    pub fn of_stateful_set(&self, live: &Value, included: impl Fn(i64) -> bool) -> Vec<Value> {
        let is_included =
            |claim: &&Value| stateful_set::ordinal_of_claim(live, text(claim, "/metadata/name")).is_some_and(&included);
        self.claims.iter().filter(is_included).cloned().collect()
    }

    async fn fill(&mut self, cluster: &Cluster, namespace: &str) -> Result<(), Error> {
        self.claims = list_metadata(cluster, Path::collection("v1", "persistentvolumeclaims", namespace)).await?;
        self.claims.retain(|claim| !terminating(claim));
        let mut generation: Vec<Ancestor> =
            self.claims.iter().enumerate().flat_map(|(position, claim)| owners_of(claim, position)).collect();

        // One list for each kind, since there may be an owner for each claim.
        let mut listed_kinds = HashSet::new();
        let mut by_uid: HashMap<String, Value> = HashMap::new();
        for _ in 0..MAX_GENERATIONS {
            for ancestor in &generation {
                self.owned.entry(ancestor.uid.clone()).or_default().insert(ancestor.claim);
            }
            for ancestor in std::mem::take(&mut generation) {
                if listed_kinds.insert(ancestor.kind.clone())
                    && let Some(resource) = cluster.resolve_any(&ancestor.kind).await?
                {
                    let all = list_metadata(cluster, resource.collection(namespace)).await?;
                    by_uid.extend(all.into_iter().map(|one| (text(&one, "/metadata/uid").into(), one)));
                }
                if let Some(owner) = by_uid.get(&ancestor.uid) {
                    generation.extend(owners_of(owner, ancestor.claim));
                }
            }
        }
        Ok(())
    }
}

/// The owners of an object that is, or owns, the claim at a position. A pod's own claims are only scratch space, so a
/// pod is no owner here.
fn owners_of(object: &Value, claim: usize) -> impl Iterator<Item = Ancestor> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.filter(|reference| reference["kind"] != "Pod").map(move |reference| Ancestor {
        claim,
        kind: identity::kind(text(reference, "/apiVersion"), text(reference, "/kind")),
        uid: text(reference, "/uid").into(),
    })
}

/// The metadata of a collection's objects, without their bulky managed fields.
async fn list_metadata(cluster: &Cluster, path: Path) -> Result<Vec<Value>, Error> {
    let slim = |json: &str| {
        let mut object: Value = serde_json::from_str(json).ok()?;
        let mut metadata = object.get_mut("metadata")?.take();
        metadata.as_object_mut()?.remove("managedFields");
        Some(json!({"metadata": metadata}))
    };
    Ok(cluster.list(&Source { path, metadata_only: true }, slim).await?.0)
}
