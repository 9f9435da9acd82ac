//! The requests that read, change and delete an object in the target.
//!
//! Each write is *fenced*: it is sent only if a recent read of the Composition has shown that the synthesis is still
//! current. A stale write is undone by the next reconcile, so a check that is a moment old will do. A delete cannot be
//! undone, so it has a check of its own, made after the object was read.

use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Error, Path, Resource, Verb};
use rondo_manifest::client_side;
use rondo_manifest::desired::pinned;
use rondo_manifest::marks::{Owner, managed_fields};
use rondo_objects::fields::like_apply;
use rondo_objects::meta::terminating;
use serde_json::{Value, json};

use super::record::Record;
use crate::gate::Permit;
use crate::plan::Fault;

/// How old the last check that the synthesis is current may be for a write.
const MAX_FENCE_AGE: Duration = Duration::from_secs(1);

/// How often a write is tried on a fresh read when the object has changed in between.
pub const MAX_TRIES: usize = 5;

/// Repeats something that reads and then writes, while the object changes in between.
pub async fn retry_on_conflict<T, F: Future<Output = Result<T, Fault>>>(attempt: impl Fn() -> F) -> Result<T, Fault> {
    for _ in 1..MAX_TRIES {
        match attempt().await {
            Err(fault) if fault.is_conflict() => {}
            result => return result,
        }
    }
    attempt().await
}

/// Where an object is in the target cluster.
#[derive(Clone, Debug)]
pub struct Place {
    pub resource: Resource,
    /// The object, without a namespace if it has none.
    pub object: ObjectRef,
}

impl Place {
    pub fn new(resource: Resource, object: &ObjectRef) -> Self {
        Self { object: resource.normalise(object), resource }
    }

    fn path(&self) -> Path {
        self.resource.path(&self.object.namespace, &self.object.name)
    }
}

/// An object after a write, and the kind of request that it took.
pub struct Written {
    pub object: Value,
    pub verb: Verb,
}

/// What becomes of a reconcile's writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Real,
    /// The server checks each write, and stores nothing.
    DryRun,
    /// Merge patches and deletes are not sent at all, since only the gate's answers matter.
    ReadOnly,
}

/// The target cluster, behind the fence.
#[derive(Clone, Copy)]
pub struct TargetClient<'a> {
    /// For discovery and lists. Writes go through the methods.
    pub cluster: &'a Cluster,
    record: &'a dyn Record,
    /// The field manager of the writes.
    manager: &'a str,
    mode: WriteMode,
}

impl<'a> TargetClient<'a> {
    pub fn new(cluster: &'a Cluster, record: &'a dyn Record, manager: &'a str, mode: WriteMode) -> Self {
        Self { cluster, record, manager, mode }
    }

    /// A client that writes under another field manager.
    pub fn as_manager(self, manager: &'a str) -> Self {
        Self { manager, ..self }
    }

    /// Where an object is, if the cluster has its kind in that version.
    pub async fn place(&self, object: &ObjectRef) -> Result<Option<Place>, Fault> {
        Ok(self.cluster.resolve(&object.kind).await?.map(|resource| Place::new(resource, object)))
    }

    /// Reads an object in whichever version the cluster has. Returns `None` if the cluster has no such kind.
    pub async fn locate(&self, object: &ObjectRef) -> Result<Option<(Place, Option<Value>)>, Fault> {
        let attempt = async || {
            let Some(resource) = self.cluster.resolve_any(&object.kind).await? else { return Ok(None) };
            let place = Place::new(resource, object);
            self.read(&place).await.map(|live| Some((place, live)))
        };
        match attempt().await {
            // The version that discovery knew is no longer served, and has now been forgotten.
            Err(fault) if fault.rejection().is_some_and(|rejection| rejection.code == 404) => attempt().await,
            found => found,
        }
    }

    /// Like [`Self::locate`], for a caller that needs only the object.
    pub async fn read_any_version(&self, object: &ObjectRef) -> Result<Option<Value>, Fault> {
        Ok(self.locate(object).await?.and_then(|(_, live)| live))
    }

    pub async fn read(&self, place: &Place) -> Result<Option<Value>, Fault> {
        self.cluster.get(&place.path()).await.map_err(|error| self.fault(place, error))
    }

    /// Sends a write, and returns the object after it.
    pub async fn write(&self, verb: Verb, place: &Place, body: &Value) -> Result<Value, Fault> {
        self.send(verb, place, body, self.mode).await
    }

    /// Finds out what [`Self::write`] would return.
    pub async fn dry_run(&self, verb: Verb, place: &Place, body: &Value) -> Result<Value, Fault> {
        self.send(verb, place, body, WriteMode::DryRun).await
    }

    /// A client whose writes are dry runs.
    pub fn in_dry_run(self) -> Self {
        Self { mode: WriteMode::DryRun, ..self }
    }

    pub fn is_dry_run(&self) -> bool {
        self.mode != WriteMode::Real
    }

    /// Applies an object over `live`, or as a new one. A chart's object that does not fit its schema is written
    /// [client-side](client_side) instead.
    pub async fn apply(
        &self,
        place: &Place,
        body: &Value,
        live: Option<&Value>,
        owner: &Owner,
    ) -> Result<Written, Fault> {
        let fault = match self.write(Verb::Apply, place, body).await {
            Ok(object) => return Ok(Written { object, verb: Verb::Apply }),
            Err(fault) => fault,
        };
        let lenient = fault.rejection().and_then(|rejection| client_side::body_after(rejection, body, live, owner));
        match (lenient, live) {
            (None, _) => Err(fault),
            (Some(body), Some(live)) => self.merge_like_apply(place, &body, live).await,
            (Some(mut body), None) => {
                json_patch::merge(&mut body, &json!({"metadata": {"resourceVersion": null}}));
                Ok(Written { object: self.write(Verb::Create, place, &body).await?, verb: Verb::Create })
            }
        }
    }

    /// Writes `body` over `live` by the merge patch that comes closest to an apply.
    pub async fn merge_like_apply(&self, place: &Place, body: &Value, live: &Value) -> Result<Written, Fault> {
        let patch = pinned(like_apply(managed_fields(live), self.manager, live, body), live);
        Ok(Written { object: self.write(Verb::Merge, place, &patch).await?, verb: Verb::Merge })
    }

    /// Changes an object by a merge patch, if the object is still as `live` shows it.
    pub async fn merge(&self, place: &Place, live: &Value, patch: Value) -> Result<Value, Fault> {
        if self.mode == WriteMode::ReadOnly {
            return Ok(live.clone());
        }
        self.write(Verb::Merge, place, &pinned(patch, live)).await
    }

    /// Deletes an object if it is still as the gate saw it, and the synthesis is still current after that read.
    /// Returns what remains of the object.
    pub async fn delete(&self, place: &Place, mut permit: Permit) -> Result<Option<Value>, Fault> {
        let path = place.path();
        let answer = match self.mode {
            WriteMode::ReadOnly => return Ok(None),
            WriteMode::DryRun => self.cluster.try_delete(&path, permit).await.map(|_| None),
            WriteMode::Real => {
                if let Some(notice) = permit.notice() {
                    permit = permit.after_notice(&self.write(Verb::Merge, place, &notice).await?);
                }
                self.fence_deletion().await?;
                self.cluster.delete(&path, permit).await.map(|answer| terminating(&answer).then_some(answer))
            }
        };
        match answer {
            Err(error) if error.absent(&path) => Ok(None),
            answer => answer.map_err(|error| self.fault(place, error)),
        }
    }

    /// Fails unless a read that begins now shows the synthesis to be current.
    pub async fn fence_deletion(&self) -> Result<(), Fault> {
        self.fence(Duration::ZERO).await
    }

    async fn fence(&self, max_age: Duration) -> Result<(), Fault> {
        if self.mode == WriteMode::Real && !self.record.is_current(max_age).await? {
            return Err(Fault::superseded());
        }
        Ok(())
    }

    async fn send(&self, verb: Verb, place: &Place, body: &Value, mode: WriteMode) -> Result<Value, Fault> {
        self.fence(MAX_FENCE_AGE).await?;

        let path = if verb == Verb::Create { place.resource.collection(&place.object.namespace) } else { place.path() };
        let mut path = path.with("fieldManager", self.manager);
        if verb == Verb::Apply {
            // An apply fails on an unknown field anyway. This saves a second parse, for keys that we never repeat.
            path = path.with("fieldValidation", "Ignore");
        }
        if mode != WriteMode::Real {
            path = path.with("dryRun", "All");
        }

        self.cluster.write(verb, &path, body).await.map_err(|error| {
            let has_vanished_since_read = error.absent(&path)
                && error.rejection().is_some_and(|rejection| rejection.missing_namespace().is_none());
            let mut fault = self.fault(place, error);
            if has_vanished_since_read {
                fault.treat_as_conflict();
            }
            fault
        })
    }

    /// A 404 that names no object is about the kind, whose discovery is then out of date.
    fn fault(&self, place: &Place, error: Error) -> Fault {
        if error.rejection().is_some_and(|rejection| rejection.code == 404 && rejection.details.name.is_empty()) {
            self.cluster.forget(&place.resource.kind);
        }
        error.into()
    }
}
