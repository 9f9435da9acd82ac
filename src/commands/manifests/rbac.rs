//! What each role may do in Kubernetes.

use rondo_api::{GROUP, RONDO_GROUP, keys};
use rondo_bus::Stage;
use serde_json::{Value, json};

use super::{Install, admission};

pub const RBAC: &str = "rbac.authorization.k8s.io";
const READ: &str = "get list watch";

/// The rights that depend on what Synthesizers do, and not on Rondo.
#[derive(clap::Args)]
#[command(next_help_heading = "Rights")]
pub struct Rights {
    /// The resources that Synthesizers may read, as in configmaps,ingresses.networking.k8s.io [default: *]
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',')]
    inputs: Option<Vec<String>>,
    /// The resources that they may write [default: *]
    #[arg(long, value_name = "RESOURCES", value_delimiter = ',')]
    outputs: Option<Vec<String>>,
    /// The names of the ServiceAccounts that Compositions may act as [default: *]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    service_accounts: Option<Vec<String>>,
    /// The API groups in which Synthesizers may define kinds [default: * if --outputs is, and otherwise none]
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    api_groups: Option<Vec<String>>,
}

pub fn rule(group: &str, resources: &str, verbs: &str) -> Value {
    let words = |text: &str| json!(Vec::from_iter(text.split(' ')));
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

fn only(mut rule: Value, names: impl serde::Serialize) -> Value {
    rule["resourceNames"] = json!(names);
    rule
}

/// What a role needs for Rondo's own kinds, whatever the Synthesizers are.
pub fn own(stage: Stage) -> Vec<Value> {
    let crds = Vec::from_iter(
        rondo_api::crds().iter().map(|crd| rondo_objects::identity::text(crd, "/metadata/name").to_string()),
    );
    let mut rules = vec![
        only(rule("apiextensions.k8s.io", "customresourcedefinitions", "get"), crds),
        rule(GROUP, "compositions/status", "patch"),
        rule("", "events", "create patch"),
    ];
    rules.extend(match stage {
        Stage::Watcher => vec![
            rule(GROUP, "compositions", "get list watch create patch delete deletecollection"),
            rule(GROUP, "symphonies", "get list watch patch deletecollection"),
            rule(GROUP, "resourceslices", "list watch patch delete deletecollection"),
            // With `escalate`, the admission policy lets it write the Compositions of instances and Symphonies.
            rule(GROUP, "synthesizers", "get list watch patch escalate"),
            rule(RONDO_GROUP, "synthesizerrevisions", "list watch create patch delete"),
            rule(GROUP, "symphonies/status synthesizers/status", "patch"),
            // Some clusters demand this of whoever names an owner whose deletion must wait.
            rule(GROUP, "symphonies/finalizers", "update"),
            rule("", "namespaces", "get list watch create delete"),
            rule("apiextensions.k8s.io", "customresourcedefinitions", "list watch"),
            rule("apiregistration.k8s.io", "apiservices", "list watch"),
        ],
        Stage::Synthesizer => vec![
            rule(GROUP, "resourceslices", "get"),
            // A preflight lists the Compositions, and reports to their Synthesizer.
            rule(GROUP, "compositions synthesizers", "get list"),
            rule(GROUP, "synthesizers/status", "patch"),
            rule(RONDO_GROUP, "synthesizerrevisions", "get list patch"),
        ],
        Stage::Slicer => vec![
            rule(GROUP, "compositions", "get"),
            rule(GROUP, "resourceslices", "get create"),
            rule(GROUP, "compositions/finalizers", "update"),
        ],
        Stage::Applier => vec![
            rule(GROUP, "compositions", "get patch"),
            rule(GROUP, "symphonies", "get"),
            // Only a list shows which other Compositions want an object that Eno applied.
            rule(GROUP, "resourceslices", "get list"),
            rule(GROUP, "resourceslices/status", "update"),
            rule("", "namespaces", "get"),
        ],
    });
    rules
}

/// What it needs in the system namespace.
pub fn local(stage: Stage) -> Vec<Value> {
    match stage {
        // Each part of a --resource-filter has a Lease, whose name is not known here.
        Stage::Watcher => vec![rule("coordination.k8s.io", "leases", "get list watch create patch")],
        // The name of what is created cannot be restricted.
        _ => vec![only(rule("", "secrets", READ), [rondo_store::sealing::SECRET]), rule("", "secrets", "create")],
    }
}

impl Rights {
    /// Those of its flags that were given.
    fn flags(&self) -> String {
        let all = [
            ("inputs", &self.inputs),
            ("outputs", &self.outputs),
            ("service-accounts", &self.service_accounts),
            ("api-groups", &self.api_groups),
        ];
        let given = all.iter().filter_map(|(name, list)| Some(format!("--{name}={}", list.as_ref()?.join(","))));
        Vec::from_iter(given).join(" ")
    }

    /// What a role needs for inputs and outputs.
    fn rules(&self, stage: Stage) -> Vec<Value> {
        let any = ["*".to_owned()];
        let [inputs, outputs, service_accounts] =
            [&self.inputs, &self.outputs, &self.service_accounts].map(|list| list.as_deref().unwrap_or(&any));
        let over = |resources: &[String], verbs: &str| -> Vec<Value> {
            let rule = |name: &String| match name.split_once('.') {
                Some((resource, group)) => rule(group, resource, verbs),
                None => rule(if name == "*" { "*" } else { "" }, name, verbs),
            };
            resources.iter().filter(|name| !name.is_empty()).map(rule).collect()
        };
        let has = |list: &[String], wanted: &str| list.iter().any(|name| name == wanted || name == "*");
        let names = Vec::from_iter(service_accounts.iter().filter(|name| !name.is_empty()));
        let impersonate = rule("", "serviceaccounts", "impersonate");
        let impersonate = match has(service_accounts, "*") {
            true => Some(impersonate),
            false => (!names.is_empty()).then(|| only(impersonate, names)),
        };
        let mut rules = Vec::new();
        match stage {
            Stage::Watcher => rules.extend(over(inputs, READ).into_iter().chain(over(outputs, READ))),
            Stage::Synthesizer => {
                // A function looks up its own objects.
                rules.extend([inputs, outputs].into_iter().flat_map(|list| over(list, "get list")));
                rules.extend(impersonate);
                // Generated values are stored in Secrets.
                if has(outputs, "secrets") {
                    rules.push(rule("", "secrets", "create update"));
                }
            }
            Stage::Slicer => {}
            Stage::Applier => {
                rules.extend(over(outputs, "get list create update patch delete"));
                rules.extend(impersonate);
                // Kubeconfigs are read from Secrets.
                if has(inputs, "secrets") {
                    rules.push(rule("", "secrets", "get"));
                }
                // A Namespace is deleted only when nothing in it is wanted, whatever its kind.
                if has(outputs, "namespaces") {
                    rules.push(rule("*", "*", "list"));
                }
                // Nobody may grant what they lack, without these. A list of outputs is meant as a bound.
                if has(outputs, "*") {
                    rules.push(rule(RBAC, "roles clusterroles", "bind escalate"));
                }
                // The author of a Synthesizer answers for the Compositions that it outputs.
                if ["compositions", "symphonies"].iter().any(|plural| has(outputs, &format!("{plural}.{GROUP}"))) {
                    rules.push(rule(GROUP, "synthesizers", "escalate"));
                }
            }
        }
        let groups = self.api_groups.clone().unwrap_or_else(|| Vec::from_iter(has(outputs, "*").then(|| "*".into())));
        let groups = Vec::from_iter(groups.iter().filter(|group| !group.is_empty()));
        let crds = |verbs| rule("apiextensions.k8s.io", "customresourcedefinitions", verbs);
        match stage {
            _ if groups.is_empty() => {}
            // RBAC cannot bound the CRDs that are written by their group.
            Stage::Watcher => {
                rules.push(crds("get create update delete"));
                rules.extend(groups.iter().map(|group| rule(group, "*", "get list watch patch")));
            }
            // A deleted Composition's objects go only if its instance does.
            Stage::Applier => {
                rules.push(crds("get"));
                rules.extend(groups.iter().map(|group| rule(group, "*", "get")));
            }
            Stage::Synthesizer | Stage::Slicer => {}
        }
        let mut seen = std::collections::HashSet::new();
        rules.retain(|rule| seen.insert(rule.to_string()));
        rules
    }
}

/// A role with its binding to a component's ServiceAccount; in a namespace, or else for the whole cluster.
pub fn grant(install: &Install, component: &str, name: &str, namespace: Option<&str>, rules: Vec<Value>) -> [Value; 2] {
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    let mut metadata = json!({"name": name, "labels": install.labels(component)});
    if let Some(namespace) = namespace {
        metadata["namespace"] = namespace.into();
    }
    let account =
        json!({"kind": "ServiceAccount", "name": install.name(component), "namespace": install.system_namespace});
    [
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [account],
        }),
    ]
}

pub fn objects(install: &Install) -> Vec<Value> {
    let mut objects = Vec::new();
    for stage in Stage::ALL {
        let (role, name) = (stage.as_str(), install.name(stage.as_str()));
        objects.push(install.object("v1", "ServiceAccount", role, json!({})));
        objects.extend(grant(install, role, &name, None, own(stage)));
        // Even an empty role is made, since only an existing one can be guarded.
        if stage != Stage::Slicer {
            let [mut objects_role, binding] =
                grant(install, role, &format!("{name}-objects"), None, install.rights.rules(stage));
            objects_role["metadata"]["annotations"] = json!({keys::RIGHTS: install.rights.flags()});
            objects.extend([objects_role, binding]);
        }
        objects.extend(grant(install, role, &name, Some(&install.system_namespace), local(stage)));
        if stage == Stage::Synthesizer {
            let pods = vec![
                rule("", "pods", "list watch create delete deletecollection"),
                rule("", "pods/exec", "get create"),
            ];
            objects.extend(grant(install, role, &name, Some(&install.function_namespace()), pods));
        }
    }
    objects
}

/// An admission policy that keeps an upgrade from widening the stages' rights because a flag was forgotten.
pub fn guard(install: &Install) -> [Value; 2] {
    let flags = |object: &str| format!("{object}.metadata.?annotations[?'{}'].orValue('')", keys::RIGHTS);
    let is_repeated = format!("{}.contains(flag.split('=')[0] + '=')", flags("object"));
    let expression =
        format!("{}.split(' ').all(flag, flag == '' || flag.endsWith('=*') || {is_repeated})", flags("oldObject"));
    let message = format!(
        "'Rondo was installed with ' + {} + ', and keeps those rights. Give each of these flags, or of the values \
         under rights in the chart, again; * lifts a limit'",
        flags("oldObject")
    );
    let rule = json!({
        "apiGroups": [RBAC],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["clusterroles"],
        "resourceNames": Value::from_iter(["watcher", "synthesizer", "applier"].map(|role| install.name(&format!("{role}-objects")))),
    });
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [admission::validation(&expression, &message)]});
    admission::policy(install, "rights", spec)
}
