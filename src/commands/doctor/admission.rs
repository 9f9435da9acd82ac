//! Whether the API server checks the authors of Compositions and Symphonies.

use rondo_cluster::{Cluster, Error, Path, Source};
use rondo_objects::json::text;
use serde_json::Value;

use super::Finding;
use crate::commands::manifests::admission::{API_VERSION, CHECKED, COMPONENT};

const CHECK: &str = "Admission";

pub async fn check(cluster: &Cluster) -> Finding {
    let listed = tokio::try_join!(
        list(cluster, "validatingadmissionpolicies"),
        list(cluster, "validatingadmissionpolicybindings")
    );
    let (policies, bindings) = match listed {
        Ok(listed) => listed,
        Err(error) => return Finding::unknown(CHECK, error),
    };
    let is_enforced = |name: &str| {
        let denies =
            |spec: &Value| spec["validationActions"].as_array().is_some_and(|all| all.contains(&"Deny".into()));
        bindings.iter().any(|binding| binding["spec"]["policyName"] == name && denies(&binding["spec"]))
    };
    // The policy of any shard covers the whole cluster.
    let is_checked = |resource: &str| {
        let mut names = policies.iter().map(|policy| text(policy, "/metadata/name"));
        names.any(|name| name.ends_with(resource) && is_enforced(name))
    };
    let unchecked = Vec::from_iter(CHECKED.into_iter().filter(|resource| !is_checked(resource)));
    if unchecked.is_empty() {
        return Finding::ok(CHECK, "a policy checks the authors of Compositions and Symphonies");
    }
    Finding::fault(
        CHECK,
        format!("no admission policy checks {}, so whoever may write them has Rondo's rights", unchecked.join(" and ")),
        "Apply `rondo manifests` again, with the flags that you installed with.",
    )
}

async fn list(cluster: &Cluster, resource: &str) -> Result<Vec<Value>, Error> {
    let selector = format!("app.kubernetes.io/name=rondo,app.kubernetes.io/component={COMPONENT}");
    let path = Path::collection(API_VERSION, resource, "").with("labelSelector", &selector);
    Ok(cluster.list(&Source { path, metadata_only: false }, |json| serde_json::from_str(json).ok()).await?.0)
}
