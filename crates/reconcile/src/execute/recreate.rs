//! Deletes and creates an object whose immutable fields have to change.

use rondo_api::{Live, keys};
use rondo_cluster::{Path, Source, Verb};
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::update::observe;
use rondo_objects::identity::{self, Key};
use rondo_objects::kinds;
use rondo_objects::meta::terminating;
use serde_json::Value;

use crate::execute::Executor;
use crate::execute::requests::Place;
use crate::execute::write::Wish;
use crate::gate::{self, Purpose, Refusal, Request};
use crate::pass::{Action, Fault, Outcome};
use crate::recreate;

impl Executor<'_> {
    /// Recreates an object, or adds to the `fault` of its update why that is not allowed.
    pub(crate) async fn recreate(
        &self,
        wish: &Wish<'_>,
        live: &Value,
        ownership: &Ownership,
        mut fault: Fault,
    ) -> Result<Outcome, Fault> {
        let (object, manager) = (&wish.place.object, &self.task.owner.manager);
        let mut explained = |why: String| {
            fault.cause.message = format!("{} ({why})", fault.cause.message);
            Err(std::mem::take(&mut fault))
        };
        if !wish.modes.recreate && !identity::is_container(&object.kind) {
            return explained(format!("{}: recreate would delete and create it", keys::ON_IMMUTABLE));
        }
        let origin = self.task.owner.origin(live, object, ownership);
        let request = Request {
            protected: !wish.modes.prune || marks::protected(live),
            disposable: gate::is_disposable(&wish.desired.content),
            ..Request::new(Purpose::Recreate, object, live, origin, self.task.approvals)
        };
        let verdict = match self.ask_gate(wish.index, &request).await? {
            Err(refusal) if refusal.is_final() => return explained(format!("it is not recreated, because {refusal}")),
            verdict => verdict,
        };
        // The server validates before it finds the name taken, so a conflict shows that the new object is valid.
        let body = self.first_body(wish);
        if let Err(fault) = self.send_as(manager, Verb::Create, wish.place, &body, true).await
            && !fault.conflict()
            && !fault.rejection.as_ref().is_some_and(|rejection| rejection.blocked_only_by((object, &body), live))
        {
            return Err(fault);
        }
        let remains = match verdict {
            Ok(permit) => self.delete(wish.place, permit).await?,
            Err(Refusal::AlreadyGoing) => Some(live.clone()),
            Err(refusal) => {
                return Err(Fault::refused("an immutable field has changed, but it is not recreated", refusal));
            }
        };
        let replaced = |old: &Value| Live {
            awaited: true,
            failed: false,
            ..observe(old, marks::annotation(old, keys::HASH), manager)
        };
        let outcome = match remains {
            None if self.task.dry_run => Outcome::default(),
            None => match self.create(wish).await {
                Ok(created) => self.done(wish, &created),
                Err(fault) => {
                    let mut failed = self.failed(wish.index, fault).await;
                    failed.state.live = Some(Live { gone: true, ..replaced(live) });
                    failed
                }
            },
            Some(remains) => {
                let mut state =
                    self.postponed(wish.index, "it is being deleted so that an immutable field can change".into());
                (state.live, state.follow) = (Some(replaced(&remains)), true);
                Outcome::of(state)
            }
        };
        if terminating(live) {
            return Ok(outcome);
        }
        // Beside the live object, the new manifest would seem to drop all of the server's defaults.
        let previous = if self.task.dry_run { self.previous(wish, live).await? } else { None };
        let outcome = outcome.with(Action::Recreated, object, Vec::new());
        Ok(outcome.showing(&self.task, previous.as_ref().unwrap_or(live), &wish.desired.content))
    }

    /// Before a StatefulSet is created again, deletes the pods of its forerunner that it will not select.
    pub(crate) async fn remove_stranded_pods(&self, wish: &Wish<'_>) -> Result<(), Fault> {
        let object = &wish.place.object;
        if !kinds::is_stateful_set(&object.kind) {
            return Ok(());
        }
        let Some(pods) = self.cluster.resolve(&identity::kind("v1", "Pod")).await? else { return Ok(()) };
        let all = self.pods_of_stateful_sets(&object.namespace).await?;
        for pod in all.iter().filter(|pod| recreate::is_stranded(pod, &wish.desired.content)) {
            let place = Place::new(pods.clone(), &identity::object(&pods.kind, &Key::of_live(pod)));
            self.delete_leftover(&place, pod).await?;
        }
        Ok(())
    }

    /// The metadata of the pods that StatefulSets have made in a namespace.
    pub(crate) async fn pods_of_stateful_sets(&self, namespace: &str) -> Result<Vec<Value>, Fault> {
        let path = Path::collection("v1", "pods", namespace).with("labelSelector", recreate::POD_NAME_LABEL);
        match self.cluster.list(&Source { path, metadata_only: true }, |json| serde_json::from_str(json).ok()).await {
            // They matter only when one is left from an earlier StatefulSet, so that right is not demanded.
            Err(error) if error.code() == 403 => Ok(Vec::new()),
            listed => Ok(listed?.0),
        }
    }
}
