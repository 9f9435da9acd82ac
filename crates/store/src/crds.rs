//! Finds out whether a cluster has the CRDs of this release. Under older ones, or Eno's, the API server would silently
//! drop fields that Rondo stores.

use rondo_cluster::{Cluster, Error, Path};
use rondo_objects::health;
use rondo_objects::health::Verdict;
use rondo_objects::json::text;
use serde_json::Value;

/// The command that installs or upgrades the CRDs.
pub const INSTALL: &str = "rondo manifests --crds-only | kubectl apply --server-side --force-conflicts -f -";
const SCHEMA_POINTER: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// A sentence for each of Rondo's CRDs that is missing or out of date.
pub async fn flaws(cluster: &Cluster) -> Result<Vec<String>, Error> {
    let check = async |desired: Value| {
        let name = text(&desired, "/metadata/name");
        let live = cluster.get::<Value>(&Path::crd(name)).await?.unwrap_or_default();
        Ok::<_, Error>(flaw(&desired, &live).map(|why| format!("{name} {why}")))
    };
    let found = futures::future::try_join_all(rondo_api::crds().into_iter().map(check)).await?;
    Ok(found.into_iter().flatten().collect())
}

/// What is wrong with a live CRD, as the end of a sentence. `live` is null if the CRD does not exist.
fn flaw(desired: &Value, live: &Value) -> Option<String> {
    if live.is_null() {
        return Some("is missing".into());
    }
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Some("is being deleted".into());
    }
    if let Verdict::Waiting(why) | Verdict::Failed(why) = health::established(live) {
        return Some(format!("is not served: {why}"));
    }
    let live_schema = live.pointer(SCHEMA_POINTER).unwrap_or(&Value::Null);
    let field = first_missing_field(desired.pointer(SCHEMA_POINTER)?, live_schema)?;
    Some(format!("is of an earlier release, and lacks {}", field.trim_matches('.')))
}

/// The path of the first field that the desired schema has and the live one lacks. The live schema may have more
/// fields, as that of a later release does.
fn first_missing_field(desired: &Value, live: &Value) -> Option<String> {
    for (name, desired_field) in desired["properties"].as_object().into_iter().flatten() {
        let live_field = &live["properties"][name];
        if live_field.is_null() {
            return Some(format!(".{name}"));
        }
        if let Some(path) = first_missing_field(desired_field, live_field) {
            return Some(format!(".{name}{path}"));
        }
    }
    ["items", "additionalProperties"].into_iter().find_map(|key| first_missing_field(desired.get(key)?, &live[key]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_field_that_the_live_schema_lacks_is_a_flaw() {
        let older = json!({"properties": {"refs": {"items": {"properties": {"key": {}}}}}});
        let newer = json!({"properties": {"refs": {"items": {"properties": {"key": {}, "defer": {}}}}}});
        assert_eq!(first_missing_field(&newer, &older).as_deref(), Some(".refs.defer"));
        assert_eq!(first_missing_field(&older, &newer), None);
    }
}
