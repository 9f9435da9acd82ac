//! Finds out whether a cluster has the CRDs of this release. Under older ones, or Eno's, the API server would silently
//! drop fields that Rondo stores.

use rondo_cluster::{Cluster, Error, Path};
use rondo_objects::health;
use rondo_objects::health::Verdict;
use rondo_objects::json::text;
use serde_json::Value;

/// The command that installs or upgrades the CRDs.
pub const INSTALL: &str = "rondo manifests --crds-only | kubectl apply --server-side --force-conflicts -f -";

/// A sentence for each of Rondo's CRDs that is missing or out of date.
pub async fn flaws(cluster: &Cluster) -> Result<Vec<String>, Error> {
    let check = async |wanted: Value| {
        let name = text(&wanted, "/metadata/name");
        let live = cluster.get::<Value>(&Path::crd(name)).await?.unwrap_or_default();
        Ok::<_, Error>(flaw(&wanted, &live).map(|why| format!("{name} {why}")))
    };
    let found = futures::future::try_join_all(rondo_api::crds().into_iter().map(check)).await?;
    Ok(found.into_iter().flatten().collect())
}

fn flaw(wanted: &Value, live: &Value) -> Option<String> {
    const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
    match health::established(live) {
        _ if live.is_null() => Some("is missing".into()),
        _ if !live["metadata"]["deletionTimestamp"].is_null() => Some("is being deleted".into()),
        Verdict::Waiting(why) | Verdict::Failed(why) => Some(format!("is not served: {why}")),
        Verdict::Ready(_) => {
            let field = lacking(wanted.pointer(SCHEMA)?, live.pointer(SCHEMA).unwrap_or(&Value::Null))?;
            Some(format!("is of an earlier release, and lacks {}", field.trim_matches('.')))
        }
    }
}

/// The path of the first field that one schema has and the other has not. A later release's has more, which is no flaw.
fn lacking(wanted: &Value, live: &Value) -> Option<String> {
    let mut fields = wanted["properties"].as_object().into_iter().flatten();
    let within = |key: &str| lacking(wanted.get(key)?, &live[key]);
    let own = fields.find_map(|(name, schema)| match &live["properties"][name] {
        Value::Null => Some(format!(".{name}")),
        live => Some(format!(".{name}{}", lacking(schema, live)?)),
    });
    own.or_else(|| within("items")).or_else(|| within("additionalProperties"))
}
