//! Finds the claims that the garbage collector would delete along with an object.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use rondo_api::KindRef;
use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::identity::{self, text};
use rondo_objects::meta::terminating;
use rondo_objects::stateful_set;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::execute::Executor;
use crate::pass::Fault;

/// How far up from a claim its owners are followed.
const GENERATIONS: usize = 5;

/// What a pass has read, by namespace, so that pruning many objects takes one list of claims.
#[derive(Default)]
pub(crate) struct Cache(RefCell<HashMap<String, Rc<OnceCell<Rc<ClaimOwners>>>>>);

/// The claims of a namespace, and all that owns them, directly or not.
#[derive(Default)]
pub(crate) struct ClaimOwners {
    claims: Vec<Value>,
    /// By an owner's UID, the positions of its claims.
    owned: HashMap<String, BTreeSet<usize>>,
    /// Whether the server has refused to list some of that.
    pub is_blind: bool,
}

impl ClaimOwners {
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

    async fn read(&mut self, cluster: &Cluster, namespace: &str) -> Result<(), Error> {
        self.claims = list(cluster, Path::collection("v1", "persistentvolumeclaims", namespace)).await?;
        self.claims.retain(|claim| !terminating(claim));
        let mut generation: Vec<(usize, Owner)> = Vec::new();
        for (position, claim) in self.claims.iter().enumerate() {
            generation.extend(owners_of(claim).map(|owner| (position, owner)));
        }
        // One list for each kind, since there may be an owner for each claim.
        let mut listed_kinds = HashSet::new();
        let mut by_uid: HashMap<String, Value> = HashMap::new();
        for _ in 0..GENERATIONS {
            for (position, owner) in &generation {
                self.owned.entry(owner.uid.clone()).or_default().insert(*position);
            }
            for (position, owner) in std::mem::take(&mut generation) {
                if listed_kinds.insert(owner.kind.clone())
                    && let Some(resource) = cluster.resolve_any(&owner.kind).await?
                {
                    let all = list(cluster, resource.collection(namespace)).await?;
                    by_uid.extend(all.into_iter().map(|one| (text(&one, "/metadata/uid").into(), one)));
                }
                generation.extend(by_uid.get(&owner.uid).into_iter().flat_map(owners_of).map(|next| (position, next)));
            }
        }
        Ok(())
    }
}

struct Owner {
    kind: KindRef,
    uid: String,
}

/// A pod's own claims are only scratch space, so a pod is no owner here.
fn owners_of(object: &Value) -> impl Iterator<Item = Owner> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.filter(|reference| reference["kind"] != "Pod").map(|reference| Owner {
        kind: identity::kind(text(reference, "/apiVersion"), text(reference, "/kind")),
        uid: text(reference, "/uid").into(),
    })
}

/// The metadata of a collection's objects.
async fn list(cluster: &Cluster, path: Path) -> Result<Vec<Value>, Error> {
    let slim = |json: &str| {
        let mut object: Value = serde_json::from_str(json).ok()?;
        let mut metadata = object.get_mut("metadata")?.take();
        metadata.as_object_mut()?.remove("managedFields");
        Some(json!({"metadata": metadata}))
    };
    Ok(cluster.list(&Source { path, metadata_only: true }, slim).await?.0)
}

impl Executor<'_> {
    /// Those of a namespace, or of all if that is empty, since a cluster-scoped object may own claims in any.
    pub(crate) async fn claim_owners(&self, namespace: &str) -> Result<Rc<ClaimOwners>, Fault> {
        let cell = self.claim_owners.0.borrow_mut().entry(namespace.into()).or_default().clone();
        let read = async || {
            let mut owners = ClaimOwners::default();
            match owners.read(self.cluster, namespace).await {
                Err(error) if error.code() == 403 => owners.is_blind = true,
                read => read?,
            }
            Ok::<_, Error>(Rc::new(owners))
        };
        let found = cell.get_or_try_init(read).await.map_err(|error| {
            let why = format!("cannot tell whether volume claims would go with it: {error}");
            let mut fault = Fault::from(error);
            fault.cause.message = why;
            fault
        });
        found.cloned()
    }
}
