//! Applies an author's files in dry runs, to learn what the cluster would then hold.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, KindRef, Ref, Synthesizer};
use rondo_cluster::{Cluster, Verb};
use rondo_manifest::{desired, marks};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::{self, Key, describe, is_crd, subject, version_number};
use rondo_objects::json::{combine, set, text};
use rondo_objects::meta;
use rondo_slices::conceal::essence;
use rondo_slices::mask::Mask;
use rondo_status::inputs;
use rondo_store::records;
use rondo_typed::definition;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Files;
use crate::{Diagnostic, FileObjects};

const CONCURRENT_DRY_RUNS: usize = 16;

/// The files, laid over the cluster. All three lists are indexed by an object's position in the files.
pub struct Overlay {
    /// Each object once the files are applied.
    pub after: FileObjects,
    /// Each object as it is now, or null if it does not exist.
    before: Vec<Value>,
    /// Whether the files create or change each object.
    changed: Vec<bool>,
}

impl Overlay {
    pub async fn new(home: &Cluster, files: &Files<'_>) -> Result<Self, Diagnostic> {
        let apply = async |(index, manifest): (usize, &Value)| match dry_apply(home, manifest, files).await {
            Ok(DryApply::Applied { before, after }) => Ok((before, after)),
            Ok(DryApply::NeedsOtherFiles) => Ok((Value::Null, files.offline.object(index).clone())),
            Err(error) => Err(error.into_diagnostic(index, manifest)),
        };
        let manifests = stream::iter(files.manifests.iter().enumerate());
        let (before, mut after): (Vec<_>, Vec<_>) =
            manifests.map(apply).buffered(CONCURRENT_DRY_RUNS).try_collect().await?;

        let mut changed = Vec::new();
        for (before, after) in before.iter().zip(&mut after) {
            let is_changed = essence(before.clone()) != essence(after.clone());
            set(after, "/metadata/resourceVersion", next_resource_version(before, is_changed));
            changed.push(is_changed);
        }
        Ok(Self { after: FileObjects::new(after), before, changed })
    }

    /// An object of the files as it is now, or null if it does not exist.
    pub fn before(&self, index: usize) -> &Value {
        &self.before[index]
    }

    /// Whether this is the index of an object that the files would create or change.
    pub fn changes(&self, index: Option<usize>) -> bool {
        index.is_some_and(|index| self.changed[index])
    }

    /// Whether the files change what fills a ref for a Composition.
    pub fn changes_input(&self, composition: &Composition, reference: &Ref) -> bool {
        let Some(key) = inputs::bound(reference, composition) else { return false };
        self.changes_object_or_list(&identity::object(&inputs::kind(reference), &key))
    }

    /// Whether the files change something that a Composition's last run has looked up.
    pub fn changes_lookup(&self, composition: &Composition) -> bool {
        composition.status.lookups.objects.iter().any(|lookup| self.changes_object_or_list(&lookup.object))
    }

    fn changes_object_or_list(&self, asked: &ObjectRef) -> bool {
        // Any object of the kind may enter or leave a list.
        if asked.name.is_empty() {
            return self.changed_objects().any(|(object, _)| object.kind.kind == asked.kind.kind);
        }
        self.changes(self.after.find(&asked.kind, &Key::new(&asked.namespace, &asked.name)).map(|(index, _)| index))
    }

    /// The objects that the files would create or change, each with whether it is new.
    pub fn changed_objects(&self) -> impl Iterator<Item = (ObjectRef, bool)> {
        let indexes = self.after.indexes().into_iter().filter(|index| self.changed[*index]);
        indexes.map(|index| (subject(self.after.object(index), ""), self.before[index].is_null()))
    }

    /// The objects of one of Rondo's kinds that the files would create or change, with their indexes.
    pub fn changed_of_kind<K: DeserializeOwned>(&self, kind: &str) -> Result<Vec<(usize, K)>, Diagnostic> {
        let mut objects = self.after.all(kind)?;
        objects.retain(|(index, _)| self.changed[*index]);
        Ok(objects)
    }
}

/// A dry run leaves the resource version as it is, but that version is how a change to an input is noticed.
fn next_resource_version(before: &Value, is_changed: bool) -> Value {
    if before.is_null() {
        return Value::Null;
    }
    let version = version_number(text(before, "/metadata/resourceVersion"));
    let next = if is_changed { version.saturating_add(1) } else { version };
    next.to_string().into()
}

/// The result of applying one manifest in a dry run.
enum DryApply {
    /// `before` is null if the object is new.
    Applied { before: Value, after: Value },
    /// The server cannot take the object until a Namespace, CRD or API of the same files exists.
    NeedsOtherFiles,
}

#[derive(Debug, thiserror::Error)]
enum DryApplyError {
    #[error(transparent)]
    ResolveKind(rondo_cluster::Error),
    #[error("the cluster at {url} has no such kind in {api_version}")]
    UnknownKind { url: String, api_version: String },
    #[error(transparent)]
    ReadLive(rondo_cluster::Error),
    #[error(transparent)]
    Write(rondo_cluster::Error),
}

impl DryApplyError {
    /// The server may quote the manifest, so its secret values are masked.
    fn into_diagnostic(self, index: usize, manifest: &Value) -> Diagnostic {
        let mut mask = Mask::default();
        mask.learn(manifest);
        let message = format!("{}: {}", describe(&subject(manifest, "")), mask.hide(&self.to_string()));
        Diagnostic::new(Some(index), "", message)
    }
}

async fn dry_apply(home: &Cluster, manifest: &Value, files: &Files<'_>) -> Result<DryApply, DryApplyError> {
    let object = subject(manifest, files.namespace);
    let definer = synthesizer_defining(files.offline, &object.kind);
    let Some(resource) = home.resolve(&object.kind).await.map_err(DryApplyError::ResolveKind)? else {
        let defined_kind = definer.and_then(|definer| definer.spec.api).map(|api| definition::kind(&api));
        if defined_kind.as_ref() == Some(&object.kind) || has_crd_for(files.offline, &object.kind) {
            return Ok(DryApply::NeedsOtherFiles);
        }
        return Err(DryApplyError::UnknownKind { url: home.url().into(), api_version: object.kind.api_version });
    };

    let path = resource.path(&object.namespace, &object.name);
    let before = home.get::<Value>(&path).await.map_err(DryApplyError::ReadLive)?.unwrap_or_default();
    let ApplyRequest { verb, manager, body } = ApplyRequest::like_the_last(&before, manifest);
    // As in kubectl, an unknown field is an error.
    let path = path.with("fieldManager", manager).with("fieldValidation", "Strict").with("dryRun", "All");
    let error = match home.write(verb, &path, &body).await {
        Ok(after) => return Ok(DryApply::Applied { before, after }),
        Err(error) => error,
    };

    // The server knows only the old schema of an API. The files have already been checked against the one they bring.
    if error.code() != 403
        && let Some(definer) = &definer
        && changes_its_api(home, definer).await
    {
        if !before.is_object() {
            return Ok(DryApply::NeedsOtherFiles);
        }
        let mut after = before.clone();
        combine(&mut after, body);
        return Ok(DryApply::Applied { before, after });
    }

    let missing_namespace = error.rejection().and_then(|rejection| rejection.missing_namespace());
    if missing_namespace.is_some_and(|name| files.offline.has_namespace(name)) {
        return Ok(DryApply::NeedsOtherFiles);
    }
    Err(DryApplyError::Write(error))
}

/// The Synthesizer of the files whose `spec.api` defines a kind.
fn synthesizer_defining(files: &FileObjects, kind: &KindRef) -> Option<Synthesizer> {
    let mut synthesizers =
        files.all::<Synthesizer>("Synthesizer").ok()?.into_iter().map(|(_, synthesizer)| synthesizer);
    synthesizers.find(|synthesizer| synthesizer.spec.api.as_ref().is_some_and(|api| definition::may_serve(api, kind)))
}

fn has_crd_for(files: &FileObjects, kind: &KindRef) -> bool {
    files.indexes().into_iter().map(|index| files.object(index)).any(|object| {
        is_crd(&subject(object, "").kind) && identity::defined_by(object) == (identity::group(kind), &kind.kind)
    })
}

/// Whether a Synthesizer of the files is new, or has a different API from its live version.
async fn changes_its_api(home: &Cluster, synthesizer: &Synthesizer) -> bool {
    match records::get::<Synthesizer>(home, &Key::of(&synthesizer.metadata)).await {
        Ok(Some(live)) => live.spec.api != synthesizer.spec.api,
        Ok(None) => true,
        Err(_) => false,
    }
}

struct ApplyRequest<'a> {
    verb: Verb,
    manager: &'a str,
    body: Value,
}

impl<'a> ApplyRequest<'a> {
    /// The write that whoever last applied the object would send next. Only that write removes the fields which the
    /// file no longer has.
    fn like_the_last(live: &'a Value, manifest: &Value) -> Self {
        let mut body = desired::for_apply(manifest);
        let Ok(last_applied) = serde_json::from_str(marks::annotation(live, meta::LAST_APPLIED)) else {
            return Self { verb: Verb::Apply, manager: main_apply_manager(live).unwrap_or("kubectl"), body };
        };

        // kubectl never removes the map of annotations, since it keeps the last applied manifest there.
        set(&mut body, "/metadata/annotations", json!({}));
        let mut patch = merge_diff(&desired::for_apply(&last_applied), &body);
        combine(&mut patch, body);
        Self { verb: Verb::Merge, manager: "kubectl-client-side-apply", body: patch }
    }
}

/// The field manager that owns the most of an object by server-side apply.
fn main_apply_manager(live: &Value) -> Option<&str> {
    marks::managed_fields(live)
        .iter()
        .filter(|entry| entry["operation"] == "Apply" && entry["subresource"].is_null())
        .max_by_key(|entry| entry["fieldsV1"].to_string().len())
        .map(|entry| text(entry, "/manager"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_advances_the_resource_version() {
        let live = json!({"metadata": {"resourceVersion": "7"}});
        assert_eq!(next_resource_version(&live, false), "7");
        assert_eq!(next_resource_version(&live, true), "8");
        assert_eq!(next_resource_version(&Value::Null, true), Value::Null);
    }

    #[test]
    fn the_main_manager_has_applied_the_most_fields() {
        let live = json!({"metadata": {"managedFields": [
            {"manager": "flux", "operation": "Apply", "fieldsV1": {"f:spec": {}}},
            {"manager": "small", "operation": "Apply", "fieldsV1": {}},
            {"manager": "editor", "operation": "Update", "fieldsV1": {"f:spec": {}, "f:data": {}}},
        ]}});
        assert_eq!(main_apply_manager(&live), Some("flux"));
        assert_eq!(main_apply_manager(&Value::Null), None);
    }
}
