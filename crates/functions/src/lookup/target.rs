//! Reads from the cluster that a Composition's objects go to.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, KindRef, keys};
use rondo_cluster::{Cluster, Error, Resource};
use rondo_manifest::marks::{Owner, Ownership};
use rondo_objects::target::managed_cluster;
use rondo_objects::{identity, lists, lookups};
use rondo_slices::codec::Cipher;
use rondo_store::targets::{Targets, Unavailable};
use serde_json::Value;

use super::answers::Answer;
use crate::{Problem, inputs};

/// The clusters that a run may read.
#[derive(Clone, Copy)]
pub struct Clusters<'a> {
    /// The cluster that holds the Compositions.
    pub home: &'a Cluster,
    /// The clusters that objects go to.
    pub targets: &'a Targets,
    /// The keys that open sealed slices.
    pub keys: &'a dyn Cipher,
    /// The field manager that writes objects.
    pub manager: &'a str,
    /// Whether the output is only shown, and never applied.
    pub preview: bool,
}

/// A Composition's target. It is read with the Composition's rights, and without regard to `spec.lookups`.
pub(crate) struct Target {
    pub cluster: Cluster,
    pub owner: Owner,
    /// The kinds that the cluster lacks. The client would ask about these again each time, and once a run is enough.
    unserved: RefCell<BTreeSet<KindRef>>,
}

impl Target {
    /// `None` behind a ManifestWork hub, which can say nothing about the cluster that it manages.
    pub async fn connect(clusters: &Clusters<'_>, composition: &Composition) -> Result<Option<Self>, Problem> {
        if managed_cluster(composition).is_some() {
            return Ok(None);
        }
        let cluster = clusters.targets.connect_as(composition).await.map_err(|why| match why {
            Unavailable::Failed(error) => Problem::request_failed("reach the target", &error),
            _ => Problem::Permanent(format!("cannot reach the target: {why}")),
        })?;
        let owner = Owner::of(composition, "", clusters.manager);
        Ok(Some(Self { cluster, owner, unserved: RefCell::default() }))
    }

    /// Whether a live object carries the Composition's marks.
    pub fn owns(&self, live: &Value, object: &ObjectRef) -> bool {
        self.owner.ownership(live, object, None) == Ownership::Marked
    }

    /// An object without its namespace, if the cluster says that its kind has none.
    pub async fn normalise(&self, object: &ObjectRef) -> ObjectRef {
        match self.resolve(&object.kind).await {
            Ok(Some(resource)) => resource.normalise(object),
            Ok(None) | Err(_) => object.clone(),
        }
    }

    /// Reads an object, or with an empty name a list.
    pub async fn read(&self, object: &ObjectRef) -> Answer {
        match self.try_read(object).await {
            Ok(answer) => answer,
            Err(error) if error.code() == 403 => Answer::Forbidden(error.to_string()),
            Err(error) => {
                Answer::Failed(Problem::request_failed(&format!("look up {}", lookups::asked(object)), &error))
            }
        }
    }

    /// The Composition's objects of one kind in one namespace. There are none if they may not be listed.
    pub async fn list_own(&self, list: &ObjectRef) -> Result<Vec<Value>, Problem> {
        let listing = async {
            let Some(resource) = self.resolve(&list.kind).await? else { return Ok(None) };
            inputs::list(&self.cluster, &resource, &list.namespace, &format!("{}={}", keys::SET, self.owner.set)).await
        };
        match listing.await {
            Ok(found) => Ok(found.as_ref().map(lists::each).unwrap_or_default().to_vec()),
            Err(error) if error.code() == 403 => Ok(Vec::new()),
            Err(error) => Err(Problem::request_failed(&format!("list {}", lookups::asked(list)), &error)),
        }
    }

    async fn try_read(&self, object: &ObjectRef) -> Result<Answer, Error> {
        let Some(resource) = self.resolve(&object.kind).await? else { return Ok(Answer::Absent) };
        if object.name.is_empty() {
            return Ok(match inputs::list(&self.cluster, &resource, &object.namespace, "").await? {
                Some(list) => Answer::Found(list),
                None => Answer::Failed(inputs::too_many(&format!("the lookup of {}", lookups::asked(object)))),
            });
        }
        if resource.namespaced && object.namespace.is_empty() {
            return Ok(Answer::Absent);
        }
        let found = self.cluster.get(&resource.path(&object.namespace, &object.name)).await?;
        Ok(found.map_or(Answer::Absent, Answer::Found))
    }

    /// The answer for an object that was not found. If the cluster serves its kind only in another version, the object
    /// may well exist, so the lookup fails instead of calling it absent.
    pub async fn check_other_versions(&self, object: &ObjectRef) -> Answer {
        let any_version = identity::kind(&format!("{}/", identity::group(&object.kind)), &object.kind.kind);
        if !self.is_unserved(&object.kind) || self.is_unserved(&any_version) {
            return Answer::Absent;
        }

        let doing = format!("look up {} in {}", lookups::asked(object), object.kind.api_version);
        let problem = match self.cluster.resolve_any(&any_version).await {
            Ok(None) => {
                self.unserved.borrow_mut().insert(any_version);
                return Answer::Absent;
            }
            // The kind's CRD has arrived during this run.
            Ok(Some(served)) if served.kind == object.kind => Problem::Transient(format!("cannot {doing} yet")),
            Ok(Some(served)) => {
                Problem::Permanent(format!("cannot {doing}: the cluster has {}", served.kind.api_version))
            }
            Err(error) => Problem::request_failed(&doing, &error),
        };
        Answer::Failed(problem)
    }

    fn is_unserved(&self, kind: &KindRef) -> bool {
        self.unserved.borrow().contains(kind)
    }

    async fn resolve(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        if self.is_unserved(kind) {
            return Ok(None);
        }
        let resource = self.cluster.resolve(kind).await?;
        if resource.is_none() {
            self.unserved.borrow_mut().insert(kind.clone());
        }
        Ok(resource)
    }
}
