//! Writes the CRDs of APIs, and the finalizer that keeps a Synthesizer until its CRDs have gone.

use rondo_api::{ObjectMeta, Synthesizer, keys};
use rondo_cluster::{Cluster, Error, OwnRecord, Path, Source, Verb};
use rondo_objects::identity::Key;
use rondo_objects::json::text;
use rondo_schedule::watcher::{FinalizerChange, InstanceWatch, Written};
use rondo_store::records;
use rondo_typed::upkeep;
use serde_json::{Value, json};

use super::error::WriteFailure;
use crate::watcher::paths;

/// Creates a CRD, or replaces it if it has a resource version.
pub async fn define(home: &Cluster, crd: &Value) -> Result<Written, WriteFailure> {
    // RBAC cannot bound CRDs by their group, so the right to their objects decides.
    let group = text(crd, "/spec/group");
    if !may_patch(home, group, text(crd, "/spec/names/plural")).await? {
        return Err(WriteFailure::NoRightsInGroup(group.into()));
    }

    let name = text(crd, "/metadata/name");
    let (verb, path) = match crd["metadata"].get("resourceVersion") {
        Some(_) => (Verb::Replace, Path::crd(name)),
        None => (Verb::Create, paths::crds()),
    };
    match home.write(verb, &path.with("fieldManager", "rondo").with("fieldValidation", "Strict"), crd).await {
        Ok(written) => Ok(Written { definition: Some(written), ..Written::default() }),
        Err(error) if error.code() == 409 && is_foreign(home, name).await? => {
            Err(WriteFailure::ForeignCrd(name.into()))
        }
        Err(error) => Err(error.into()),
    }
}

async fn may_patch(home: &Cluster, group: &str, resource: &str) -> Result<bool, Error> {
    let reviews = Path::collection("authorization.k8s.io/v1", "selfsubjectaccessreviews", "");
    let review = json!({"spec": {"resourceAttributes": {"verb": "patch", "group": group, "resource": resource}}});
    let answer: Value = home.write(Verb::Create, &reviews, &review).await?;
    Ok(answer["status"]["allowed"] == true)
}

/// Whether a CRD exists that Rondo has not made for an API.
async fn is_foreign(home: &Cluster, name: &str) -> Result<bool, Error> {
    let Some(live) = home.get_metadata(&Path::crd(name)).await? else { return Ok(false) };
    Ok(upkeep::owner(&live).is_empty() || !live["metadata"]["labels"][keys::API].is_string())
}

/// Deletes a CRD, unless a fresh read shows an instance that the watch has yet to report.
pub async fn undefine(home: &Cluster, watch: InstanceWatch) -> Result<Written, WriteFailure> {
    match home.get::<Value>(&paths::instances(&watch).with("limit", "1")).await {
        Ok(Some(list)) if list["items"].get(0).is_some() => return Err(WriteFailure::UncachedInstance(watch.crd)),
        Ok(_) => {}
        // A kind that was never served has no instances.
        Err(error) if error.code() == 404 => {}
        Err(error) => return Err(error.into()),
    }
    home.delete(&Path::crd(&watch.crd), OwnRecord::new(Some(&watch.uid))).await?;
    Ok(Written::default())
}

pub async fn change_finalizer(
    home: &Cluster,
    synthesizer: &ObjectMeta,
    change: FinalizerChange,
) -> Result<Written, WriteFailure> {
    let name = Key::of(synthesizer).name;
    let patch = match change {
        FinalizerChange::Add => adding_finalizer(synthesizer),
        FinalizerChange::RemoveUnlessDefined if has_crd(home, &name).await? => {
            return Err(WriteFailure::UncachedCrd(name));
        }
        FinalizerChange::RemoveUnlessDefined | FinalizerChange::Remove => removing_finalizer(synthesizer),
    };
    let written = records::patch::<Synthesizer>(home, synthesizer, patch).await?;
    Ok(Written { synthesizer: Some(written.into()), ..Written::default() })
}

async fn has_crd(home: &Cluster, synthesizer: &str) -> Result<bool, Error> {
    let source = Source { path: paths::crds_of_apis(), metadata_only: true };
    let if_own = |json: &str| serde_json::from_str(json).ok().filter(|crd| upkeep::owner(crd) == synthesizer);
    let (own, _) = home.list(&source, if_own).await?;
    Ok(!own.is_empty())
}

/// The patch that gives a Synthesizer or an instance the finalizer of APIs.
pub fn adding_finalizer(metadata: &ObjectMeta) -> Value {
    let mut finalizers = other_finalizers(metadata);
    finalizers.push(keys::API_FINALIZER);
    json!({"metadata": {"finalizers": finalizers}})
}

pub fn removing_finalizer(metadata: &ObjectMeta) -> Value {
    json!({"metadata": {"finalizers": other_finalizers(metadata)}})
}

fn other_finalizers(metadata: &ObjectMeta) -> Vec<&str> {
    metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != keys::API_FINALIZER).collect()
}
