//! Whether each stage has the rights that it needs for Rondo's own kinds.

use futures::{StreamExt, TryStreamExt, stream};
use rondo_bus::Stage;
use rondo_cluster::{Cluster, Error, Path, Right};
use rondo_inspect::Installation;
use rondo_objects::words::first_few;
use serde::Deserialize;
use serde_json::Value;

use super::Finding;
use crate::commands::manifests::rbac;

const CHECK: &str = "Rights";
const WIDTH: usize = 16;

pub async fn check(cluster: &Cluster, installation: &Installation) -> Finding {
    try_check(cluster, installation).await.unwrap_or_else(|error| Finding::unknown(CHECK, error))
}

async fn try_check(cluster: &Cluster, Installation { namespace, names, .. }: &Installation) -> Result<Finding, Error> {
    let (mut accounts, mut absent) = (Vec::new(), Vec::new());
    for stage in Stage::ALL {
        let name = format!("{}-{}", names.prefix(), stage.as_str());
        let found = cluster.get_metadata(&Path::collection("v1", "serviceaccounts", namespace).named(&name)).await?;
        absent.extend(found.is_none().then(|| format!("ServiceAccount {namespace}/{name} is missing")));
        accounts.push((stage, name));
    }
    // Then it was not installed by `rondo manifests`, and may be running with this very kubeconfig.
    let as_caller = absent.len() == accounts.len();
    let mut flaws = if as_caller { Vec::new() } else { absent };
    for (stage, name) in &accounts {
        let account = (!as_caller).then_some((namespace.as_str(), name.as_str()));
        let needs = rights(&rbac::own(*stage), "").into_iter().chain(rights(&rbac::local(*stage), namespace));
        let refusal = async |right: Right| {
            let allowed = cluster.allows(account, &right).await?;
            Ok((!allowed).then(|| format!("the {} may not {} {}", stage.as_str(), right.verb, right.resource)))
        };
        let refusals: Vec<_> = stream::iter(needs).map(refusal).buffered(WIDTH).try_collect::<Vec<_>>().await?;
        flaws.extend(refusals.into_iter().flatten());
    }
    let unmade = format!("namespace {namespace} has no ServiceAccounts for the stages");
    Ok(match (as_caller, flaws.is_empty()) {
        (false, true) => Finding::ok(CHECK, "each stage's ServiceAccount has what it needs for Rondo's own kinds"),
        (true, true) => Finding::ok(CHECK, format!("{unmade}, and your own rights would do for them")),
        (true, false) => Finding::unknown(CHECK, format!("{unmade}, and your own rights would not do for them")),
        (false, false) => Finding::fault(
            CHECK,
            first_few(flaws),
            "Apply `rondo manifests` again, with the flags that you installed with.",
        ),
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    api_groups: [String; 1],
    resources: Vec<String>,
    verbs: Vec<String>,
    resource_names: Option<Vec<String>>,
}

/// Each thing that some rules allow.
fn rights(rules: &[Value], namespace: &str) -> Vec<Right> {
    let mut rights = Vec::new();
    for Rule { api_groups: [group], resources, verbs, resource_names } in rules.iter().flat_map(Rule::deserialize) {
        for name in resource_names.unwrap_or(vec![String::new()]) {
            for (resource, verb) in resources.iter().flat_map(|resource| verbs.iter().map(move |verb| (resource, verb)))
            {
                let [verb, group, resource, name] = [verb, &group, resource, &name].map(String::clone);
                rights.push(Right { verb, group, resource, namespace: namespace.into(), name });
            }
        }
    }
    rights
}
