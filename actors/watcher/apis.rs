//! Watches the instances of APIs, and writes them, their Compositions and their CRDs.

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use rondo_api::{Composition, ObjectMeta, Severity, Synthesizer, keys, reasons};
use rondo_cluster::{Change, Cluster, Error, OwnRecord, Path, Source, Verb};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key, text};
use rondo_objects::meta;
use rondo_objects::words::cause;
use rondo_schedule::watcher::{Event, Holding, InstanceWatch, Written};
use rondo_store::records;
use rondo_telemetry::events::Warning;
use rondo_typed::instance::{self, Action, Instance, Status};
use rondo_typed::{member, upkeep};
use serde_json::{Value, json};

use super::messages::Events;
use crate::runtime::context::Context;

/// A refusal that no server gave, and that somebody has to mend.
#[derive(Debug)]
pub struct Refusal(String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The CRDs that Rondo follows.
pub fn definitions() -> Source {
    Source {
        path: Path::collection("apiextensions.k8s.io/v1", "customresourcedefinitions", "")
            .with("labelSelector", keys::API),
        metadata_only: false,
    }
}

/// Never ends.
pub async fn follow(context: Rc<Context>, events: Events, watch: InstanceWatch) {
    let source = Source { path: Path::defined_by(&watch.crd, &watch.kind.api_version, ""), metadata_only: false };
    let report = |change: Change<_>, _| match change.into_update() {
        Ok(update) => update.into_iter().for_each(|update| events.send(Event::Instances(watch.clone(), Ok(update)))),
        Err(error) if error.code() == 403 => {
            tracing::warn!("cannot watch {}: {error}", watch.crd);
            events.send(Event::Instances(watch.clone(), Err(error.to_string())));
        }
        Err(error) => tracing::debug!(path = source.path.as_str(), "cannot watch: {error}"),
    };
    context.home.watch_always(&source, |json| serde_json::from_str(json).ok(), report).await;
}

pub async fn define(home: &Cluster, crd: Value) -> Result<Written> {
    let name = text(&crd, "/metadata/name");
    // RBAC cannot bound CRDs by their group, so the right to their objects decides.
    let (group, resource) = (text(&crd, "/spec/group"), text(&crd, "/spec/names/plural"));
    let review = json!({"spec": {"resourceAttributes": {"verb": "patch", "group": group, "resource": resource}}});
    let reviews = Path::collection("authorization.k8s.io/v1", "selfsubjectaccessreviews", "");
    ensure!(
        home.write::<Value>(Verb::Create, &reviews, &review).await?["status"]["allowed"] == true,
        Refusal(format!("Rondo has no rights in the group {group}; add it to --api-groups of `rondo manifests`"))
    );
    let (verb, path) = match crd["metadata"].get("resourceVersion") {
        Some(_) => (Verb::Replace, Path::crd(name)),
        None => (Verb::Create, Path::collection("apiextensions.k8s.io/v1", "customresourcedefinitions", "")),
    };
    match home.write(verb, &path.with("fieldManager", "rondo").with("fieldValidation", "Strict"), &crd).await {
        Ok(written) => Ok(Written { definition: Some(written), ..Written::default() }),
        Err(error) if error.code() == 409 => {
            let is_ours =
                |live: &Value| !upkeep::owner(live).is_empty() && live["metadata"]["labels"][keys::API].is_string();
            ensure!(
                home.get_metadata(&Path::crd(name)).await?.as_ref().is_none_or(is_ours),
                Refusal(format!("{name} exists, and is not Rondo's to take over"))
            );
            Err(error.into())
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn undefine(home: &Cluster, watch: InstanceWatch) -> Result<()> {
    // The watch may be behind. A kind that was never served has none.
    match home.get::<Value>(&Path::defined_by(&watch.crd, &watch.kind.api_version, "").with("limit", "1")).await {
        Ok(Some(list)) if list["items"].get(0).is_some() => {
            bail!("{} has an instance that is not in the cache yet", watch.crd)
        }
        Err(error) if error.code() != 404 => return Err(error.into()),
        _ => {}
    }
    Ok(home.delete(&Path::crd(&watch.crd), OwnRecord::new(Some(&watch.uid))).await.map(drop)?)
}

fn finalizers(metadata: &ObjectMeta, present: bool) -> Value {
    let others = metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != keys::API_FINALIZER);
    json!({"metadata": {"finalizers": Vec::from_iter(others.chain(present.then_some(keys::API_FINALIZER)))}})
}

pub async fn hold_synthesizer(home: &Cluster, metadata: &ObjectMeta, holding: Holding) -> Result<Written> {
    if holding == Holding::LetGo {
        let (name, source) = (Key::of(metadata).name, Source { metadata_only: true, ..definitions() });
        let (own, _) =
            home.list(&source, |json| serde_json::from_str(json).ok().filter(|crd| upkeep::owner(crd) == name)).await?;
        ensure!(own.is_empty(), "Synthesizer {name} has a CRD that is not in the cache yet");
    }
    let written = records::patch::<Synthesizer>(home, metadata, finalizers(metadata, holding == Holding::Hold)).await?;
    Ok(Written { synthesizer: Some(written.into()), ..Written::default() })
}

pub async fn conform(home: &Cluster, read: &Composition, next: &Composition) -> Result<Written, Error> {
    records::patch::<Composition>(home, &read.metadata, merge_diff(&json!(read), &json!(next))).await.map(Written::from)
}

/// One instance, with the name of its CRD.
pub struct Writer<'a>(pub &'a Context, pub &'a str, pub &'a Instance);

impl Writer<'_> {
    pub async fn carry_out(&self, action: Action) -> Result<Written> {
        let Self(Context { home, .. }, crd, one) = *self;
        let written = match action {
            Action::Hold => return self.patch(finalizers(&one.metadata, true)).await,
            Action::Status(status) => return self.status(status).await,
            Action::LetGo(key) => {
                if let Some(key) = key {
                    let found = records::get_if_served::<Composition>(home, &key).await?;
                    ensure!(
                        found.is_none_or(|found| member::crd_of(&found) != Some(crd)),
                        "Composition {key} is not in the cache yet"
                    );
                }
                return self.patch(finalizers(&one.metadata, false)).await.map(|_| Written::default());
            }
            Action::Create(composition) => {
                let path = Path::all::<Composition>(&Key::of(&one.metadata).namespace).with("fieldManager", "rondo");
                home.write::<Composition>(Verb::Create, &path, &composition).await.map(Written::from)
            }
            Action::Update(both) => conform(home, &both[0], &both[1]).await,
            Action::Delete(metadata) => {
                let remains = records::delete::<Composition>(home, &Key::of(&metadata), meta::uid(&metadata)).await;
                remains.map(|remains| remains.map(Written::from).unwrap_or_default())
            }
        };
        if let Some(refusal) =
            written.as_ref().err().filter(|error| error.severity() == Severity::Stalled && error.code() != 409)
        {
            let why =
                cause(reasons::APPLY_FAILED, Severity::Stalled, format!("cannot write its Composition: {refusal}"));
            self.status(instance::with_cause(one, &why, Timestamp::now())).await?;
        }
        Ok(written?)
    }

    /// Its author may have no right to see the Composition, so a stall is also an Event of the instance.
    async fn status(&self, status: Status) -> Result<Written> {
        let Self(context, _, one) = *self;
        if status == one.status {
            return Ok(Written::default());
        }
        let written = self.patch(json!({"status": merge_diff(&json!(one.status), &json!(status))})).await?;
        if let Some(stall) = status.conditions.iter().find(|one| one.r#type == "Stalled" && one.status == "True") {
            let warning = Warning { reason: &stall.reason, message: &stall.message, related: None };
            context.warn_of(&identity::kind(&one.api_version, &one.kind), &one.metadata, warning).await;
        }
        Ok(written)
    }

    async fn patch(&self, patch: Value) -> Result<Written> {
        let (Self(context, crd, one), key) = (self, Key::of(&self.2.metadata));
        let path = Path::defined_by(crd, &one.api_version, &key.namespace).named(&key.name);
        Ok(Written {
            instance: Some(records::patch_at(&context.home, path, &one.metadata, patch).await?),
            ..Written::default()
        })
    }
}
