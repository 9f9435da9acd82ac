//! The requests that read, change and delete an object, each fenced by a check that the synthesis is current.

use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_cluster::{Path, Resource, Verb};
use rondo_manifest::desired::pinned;
use rondo_objects::meta::terminating;
use serde_json::Value;

use crate::execute::Executor;
use crate::gate::Permit;
use crate::pass::Fault;

/// How old the last check that the synthesis is current may be for a write. A stale write is undone; a delete
/// could not be, and has a check of its own.
const FRESH_ENOUGH: Duration = Duration::from_secs(1);

/// How often a write is tried on a fresh read when the object has changed in between.
pub const TRIES: usize = 5;

/// Repeats something that reads and then writes, while the object changes in between.
pub async fn on_conflict<T, F: Future<Output = Result<T, Fault>>>(attempt: impl Fn() -> F) -> Result<T, Fault> {
    for _ in 1..TRIES {
        match attempt().await {
            Err(fault) if fault.conflict() => {}
            result => return result,
        }
    }
    attempt().await
}

/// Where an object is in the target cluster.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub resource: Resource,
    /// The object, without a namespace if it has none.
    pub object: ObjectRef,
}

impl Place {
    pub fn new(resource: Resource, object: &ObjectRef) -> Self {
        Self { object: resource.normalise(object), resource }
    }

    pub fn path(&self) -> Path {
        self.resource.path(&self.object.namespace, &self.object.name)
    }
}

impl Executor<'_> {
    /// Where an object is, if the cluster has its kind in that version.
    pub(crate) async fn place(&self, object: &ObjectRef) -> Result<Option<Place>, Fault> {
        Ok(self.cluster.resolve(&object.kind).await?.map(|resource| Place::new(resource, object)))
    }

    /// An object in whichever version the cluster has. `None` if it has no such kind, and so no such object.
    pub(crate) async fn locate(&self, object: &ObjectRef) -> Result<Option<(Place, Option<Value>)>, Fault> {
        let attempt = async || {
            let Some(resource) = self.cluster.resolve_any(&object.kind).await? else { return Ok(None) };
            let place = Place::new(resource, object);
            self.read(&place).await.map(|live| Some((place, live)))
        };
        match attempt().await {
            Err(Fault { rejection: Some(rejection), .. }) if rejection.code == 404 => attempt().await,
            found => found,
        }
    }

    pub(crate) async fn read(&self, place: &Place) -> Result<Option<Value>, Fault> {
        self.cluster.get(&place.path()).await.map_err(|error| self.fault(place, error))
    }

    fn fault(&self, place: &Place, error: rondo_cluster::Error) -> Fault {
        if error.rejection().is_some_and(|rejection| rejection.code == 404 && rejection.details.name.is_empty()) {
            self.cluster.forget(&place.resource.kind);
        }
        error.into()
    }

    pub(crate) async fn fence(&self, age: Duration) -> Result<(), Fault> {
        match self.task.dry_run || self.record.is_current(age).await? {
            true => Ok(()),
            false => Err(Fault { superseded: true, ..Fault::default() }),
        }
    }

    /// Sends a write as `manager`. An object that vanished since it was read counts as a conflict.
    pub(crate) async fn send_as(
        &self,
        manager: &str,
        verb: Verb,
        place: &Place,
        body: &Value,
        dry_run: bool,
    ) -> Result<Value, Fault> {
        self.fence(FRESH_ENOUGH).await?;
        let path = if verb == Verb::Create { place.resource.collection(&place.object.namespace) } else { place.path() };
        let mut path = path.with("fieldManager", manager);
        if verb == Verb::Apply {
            // An apply fails on an unknown field anyway. This saves a second parse, for keys that we never repeat.
            path = path.with("fieldValidation", "Ignore");
        }
        if dry_run || self.task.dry_run {
            path = path.with("dryRun", "All");
        }
        self.cluster.write(verb, &path, body).await.map_err(|error| {
            let vanished = error.absent(&path)
                && error.rejection().is_some_and(|rejection| rejection.missing_namespace().is_none());
            let mut fault = self.fault(place, error);
            fault.rejection.iter_mut().filter(|_| vanished).for_each(|rejection| rejection.code = 409);
            fault
        })
    }

    /// Changes an object by a merge patch, if it is still as `live` shows it.
    pub(crate) async fn merge(&self, place: &Place, live: &Value, patch: Value) -> Result<Value, Fault> {
        if self.only_reads {
            return Ok(live.clone());
        }
        self.send_as(&self.task.owner.manager, Verb::Merge, place, &pinned(patch, live), false).await
    }

    /// Deletes an object if it is still as the gate saw it, and the synthesis is still current after that read.
    /// Returns what remains of it.
    pub(crate) async fn delete(&self, place: &Place, mut permit: Permit) -> Result<Option<Value>, Fault> {
        if self.only_reads {
            return Ok(None);
        }
        if !self.task.dry_run
            && let Some(notice) = permit.notice()
        {
            let patched = self.send_as(&self.task.owner.manager, Verb::Merge, place, &notice, false).await?;
            permit = permit.after_notice(&patched);
        }
        self.fence(Duration::ZERO).await?;
        let path = place.path();
        let answer = match self.task.dry_run {
            true => self.cluster.try_delete(&path, permit).await.map(|_| None),
            false => self.cluster.delete(&path, permit).await.map(|answer| Some(answer).filter(terminating)),
        };
        match answer {
            Err(error) if error.absent(&path) => Ok(None),
            answer => answer.map_err(|error| self.fault(place, error)),
        }
    }
}
