//! Compares what Rondo would apply with what another tool has applied. Differences name places and never values, which
//! may be secret.

use anyhow::{Context, Result};
use rondo_api::keys;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, Path, Verb};
use rondo_manifest::policy::CHART_CRDS;
use rondo_manifest::update::{self, WriteExtent};
use rondo_manifest::{desired, marks, placeholders};
use rondo_objects::compare::changed_paths;
use rondo_objects::identity::{describe, subject};
use rondo_objects::meta::LAST_APPLIED;
use serde_json::Value;

/// The starts of the labels and annotations that a tool puts on a chart's objects for itself.
const TOOLS_OWN_KEYS: [&str; 6] = [
    keys::RONDO_PREFIX,
    "helm.toolkit.fluxcd.io/",
    "argocd.argoproj.io/",
    LAST_APPLIED,
    // Argo CD may overwrite this label with the Application's name.
    "app.kubernetes.io/instance",
    // A chart that leaves this out gets it from Helm.
    "app.kubernetes.io/managed-by",
];

/// An object in the cluster.
pub struct Live {
    pub path: Path,
    pub object: Value,
}

pub async fn read(cluster: &Cluster, object: &ObjectRef) -> Result<Option<Live>> {
    let reading = async {
        let Some(resource) = cluster.resolve(&object.kind).await? else { return Ok(None) };
        let path = resource.path(&object.namespace, &object.name);
        Ok::<_, rondo_cluster::Error>(cluster.get(&path).await?.map(|object| Live { path, object }))
    };
    reading.await.with_context(|| format!("cannot read {}", describe(object)))
}

/// Whether a rendered object comes from a `crds/` folder. Rondo leaves such an object as it is if it exists.
pub fn is_from_crds_folder(rendered: &Value) -> bool {
    marks::annotation(rendered, keys::READINESS_GROUP) == CHART_CRDS.to_string()
}

pub fn added(object: &ObjectRef) -> String {
    format!("{} would be added", describe(object))
}

/// A line for each of these objects that exists, although Rondo would not render it.
pub async fn left_out(cluster: &Cluster, objects: Vec<ObjectRef>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for object in objects {
        if read(cluster, &object).await?.is_some() {
            lines.push(format!("{} would be left out", describe(&object)));
        }
    }
    Ok(lines)
}

/// The changes that a dry run of applying a rendered object shows. It also removes what only `manager` has set.
pub async fn changes_in_dry_run(
    cluster: &Cluster,
    object: &ObjectRef,
    rendered: &Value,
    live: &Live,
    manager: &str,
) -> Result<Vec<String>, rondo_cluster::Error> {
    let mut body = desired::for_apply(&desired::clean(rendered.clone(), object));
    update::defer_to_autoscaler(&mut body, &live.object, WriteExtent::Fields);
    placeholders::defer_to_controllers(&mut body, &live.object, manager, WriteExtent::Fields);
    let path = live.path.clone().with("fieldManager", manager).with("dryRun", "All");
    let after: Value = cluster.write(Verb::Apply, &path, &body).await?;
    Ok(changes(object, &live.object, &after, &live.object))
}

/// The fields that somebody has edited since they were applied, and that Rondo would put back.
pub async fn drift(cluster: &Cluster, rendered: &[Value], namespace: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for manifest in rendered.iter().filter(|manifest| !is_from_crds_folder(manifest)) {
        let object = subject(manifest, namespace);
        if let Some(live) = read(cluster, &object).await? {
            // This is only advice, so a user without the right to write, or a manifest with a mistake, gets none.
            lines.extend(
                changes_in_dry_run(cluster, &object, manifest, &live, "rondo-import").await.unwrap_or_default(),
            );
        }
    }
    Ok(lines)
}

/// A line for each place at which `rendered` is neither as it was `applied` nor as it is `live`.
pub fn changes(object: &ObjectRef, applied: &Value, rendered: &Value, live: &Value) -> Vec<String> {
    let [applied, rendered, live] = [applied, rendered, live].map(|manifest| comparable(manifest, object));
    let differing_from_live = changed_paths(&live, &rendered);
    let is_within = |path: &str, outer: &str| {
        path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };

    let mut paths = changed_paths(&applied, &rendered);
    paths.retain(|path| differing_from_live.iter().any(|other| is_within(path, other) || is_within(other, path)));
    paths.into_iter().map(|path| format!("{}: {path} would change", describe(object))).collect()
}

/// A manifest or a live object with only what its chart decides.
fn comparable(manifest: &Value, object: &ObjectRef) -> Value {
    let mut cleaned = desired::clean(manifest.clone(), object);
    if let Some(Value::Object(metadata)) = cleaned.get_mut("metadata") {
        marks::strip_keys(metadata, |key| TOOLS_OWN_KEYS.iter().any(|start| key.starts_with(start)));
    }
    cleaned
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_may_be_as_it_was_applied_or_as_it_is_live() {
        let with =
            |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data});
        let mut applied = with(json!({"same": "1", "drifted": "1", "kept": "1", "changed": "1", "dropped": "1"}));
        applied["metadata"]["labels"] = json!({"helm.toolkit.fluxcd.io/name": "web"});
        let live = with(json!({"same": "1", "drifted": "2", "kept": "2", "changed": "1", "dropped": "1"}));
        let rendered = with(json!({"same": "1", "drifted": "1", "kept": "2", "changed": "2"}));

        let expected = ["ConfigMap shop/a: data.changed would change", "ConfigMap shop/a: data.dropped would change"];
        assert_eq!(changes(&subject(&applied, "shop"), &applied, &rendered, &live), expected);
    }
}
