//! Whether each stage has the rights that it needs for Rondo's own kinds.

use anyhow::Result;
use clap::Parser;
use futures::{StreamExt, TryStreamExt, stream};
use rondo_bus::Stage;
use rondo_cluster::{Cluster, Path, Right};
use rondo_inspect::Installation;
use rondo_objects::json::text;
use rondo_objects::words::first_few;
use serde::Deserialize;
use serde_json::Value;

use super::Finding;
use crate::commands::manifests::{Install, Part};

const CHECK: &str = "Rights";
const CONCURRENT_REVIEWS: usize = 16;

pub async fn check(cluster: &Cluster, installation: &Installation) -> Finding {
    try_check(cluster, installation).await.unwrap_or_else(|error| Finding::unknown(CHECK, error))
}

async fn try_check(cluster: &Cluster, Installation { namespace, names, .. }: &Installation) -> Result<Finding> {
    let install =
        Install::try_parse_from(["rondo", "--system-namespace", namespace, "--subject-prefix", names.prefix()])?;
    let roles = install.render(Part::Rights)?;

    let mut missing_accounts = Vec::new();
    for stage in Stage::ALL {
        let name = install.name(stage.as_str());
        let path = Path::collection("v1", "serviceaccounts", namespace).named(&name);
        if cluster.get_metadata(&path).await?.is_none() {
            missing_accounts.push(format!("ServiceAccount {namespace}/{name} is missing"));
        }
    }
    // With no account at all, `rondo manifests` did not install Rondo, and it may be running with this very kubeconfig.
    let has_accounts = missing_accounts.len() < Stage::ALL.len();

    let mut flaws = if has_accounts { missing_accounts } else { Vec::new() };
    for stage in Stage::ALL {
        let name = install.name(stage.as_str());
        let account = has_accounts.then_some((namespace.as_str(), name.as_str()));
        let review = async |right: Right| cluster.allows(account, &right).await.map(|allowed| (right, allowed));
        let reviews = stream::iter(own_rights(&roles, &name, namespace)).map(review).buffered(CONCURRENT_REVIEWS);
        for (right, allowed) in reviews.try_collect::<Vec<_>>().await? {
            if !allowed {
                flaws.push(format!("the {} may not {} {}", stage.as_str(), right.verb, right.resource));
            }
        }
    }

    let no_accounts = format!("namespace {namespace} has no ServiceAccounts for the stages");
    Ok(match (has_accounts, flaws.is_empty()) {
        (true, true) => Finding::ok(CHECK, "each stage's ServiceAccount has what it needs for Rondo's own kinds"),
        (true, false) => Finding::fault(
            CHECK,
            first_few(flaws),
            "Apply `rondo manifests` again, with the flags that you installed with.",
        ),
        (false, true) => Finding::ok(CHECK, format!("{no_accounts}, and your own rights would do for them")),
        (false, false) => Finding::unknown(CHECK, format!("{no_accounts}, and your own rights would not do for them")),
    })
}

/// A rule of a role, as the chart writes them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    api_groups: [String; 1],
    resources: Vec<String>,
    verbs: Vec<String>,
    resource_names: Option<Vec<String>>,
}

/// Each right that the ClusterRole called `name` grants, or the Role of that name in the system namespace.
fn own_rights(objects: &[Value], name: &str, system_namespace: &str) -> Vec<Right> {
    let mut rights = Vec::new();
    for role in objects.iter().filter(|object| text(object, "/metadata/name") == name) {
        let namespace = text(role, "/metadata/namespace");
        if namespace.is_empty() || namespace == system_namespace {
            let rules = role["rules"].as_array().into_iter().flatten().flat_map(Rule::deserialize);
            rights.extend(rules.flat_map(|rule| rule.rights(namespace)));
        }
    }
    rights
}

impl Rule {
    fn rights(self, namespace: &str) -> Vec<Right> {
        let [group] = self.api_groups;
        let mut rights = Vec::new();
        for name in self.resource_names.unwrap_or(vec![String::new()]) {
            for resource in &self.resources {
                for verb in &self.verbs {
                    rights.push(Right {
                        verb: verb.clone(),
                        group: group.clone(),
                        resource: resource.clone(),
                        namespace: namespace.into(),
                        name: name.clone(),
                    });
                }
            }
        }
        rights
    }
}
