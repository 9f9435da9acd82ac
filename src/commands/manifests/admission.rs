//! The admission policies that check the authors of Compositions and Symphonies, and the roles that they ask for.
//!
//! Rondo acts with its own rights on what these authors write. So the API server checks, as they write it, that they
//! may use the Synthesizer and have rights of their own for whatever they name outside their namespace.

use rondo_api::{GROUP, RONDO_GROUP, keys};
use serde_json::{Value, json};

use super::Install;
use super::rbac::{self, RBAC};

pub const API_VERSION: &str = "admissionregistration.k8s.io/v1";
pub const COMPONENT: &str = "admission";
/// The resources whose authors are checked. Each has a policy, whose name ends with it.
pub const CHECKED: [&str; 2] = ["compositions", "symphonies"];
/// The server lets an expression ask for only two rights, and a policy for 28. So each item of a list gets an
/// expression of its own, and a longer list takes one right that covers all.
const MAX_ITEMS: usize = 10;

/// The policies with their bindings, and the roles.
pub fn objects(install: &Install) -> Vec<Value> {
    let role = |name: &str, rule: Value| {
        let metadata = json!({"name": install.name(name), "labels": install.labels(COMPONENT)});
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": metadata, "rules": [rule]})
    };
    let mut objects = vec![
        role("use-synthesizers", rbac::rule(GROUP, "synthesizers", "use")),
        role("use-kubeconfigs", rbac::rule(RONDO_GROUP, "kubeconfigs", "use")),
    ];
    let [compositions, symphonies] = CHECKED;
    objects.extend(policy(install, compositions, for_compositions(install)));
    objects.extend(policy(install, symphonies, for_symphonies(install)));
    objects
}

/// A policy that refuses what fails its validations, and its binding.
pub fn policy(install: &Install, name: &str, mut spec: Value) -> [Value; 2] {
    let name = install.name(name);
    let metadata = json!({"name": name, "labels": install.labels(COMPONENT)});
    spec["failurePolicy"] = "Fail".into();
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [
        json!({"apiVersion": API_VERSION, "kind": "ValidatingAdmissionPolicy", "metadata": metadata, "spec": spec}),
        json!({"apiVersion": API_VERSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": metadata, "spec": binding}),
    ]
}

/// `message` is an expression too.
pub fn validation(expression: &str, message: &str) -> Value {
    json!({"expression": expression, "messageExpression": message, "reason": "Forbidden"})
}

fn for_compositions(install: &Install) -> Value {
    let same = |path: &str| format!("variables.now{path} == variables.before{path}");
    let same_annotation = |key: &str| {
        format!(
            "object.metadata.?annotations[?'{key}'] == (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'{key}'])"
        )
    };
    // Whoever lifts the limits of a nested Composition uses its Synthesizer anew.
    let same_synthesizer =
        [same(".?synthesizer.?name"), same(".?synthesizer.?labelSelector"), same_annotation(keys::REACH)];
    let variables = [
        ("sameSynthesizer", format!("oldObject != null && {}", same_synthesizer.join(" && "))),
        ("synthesizers", "variables.sameSynthesizer ? [] : [variables.now.?synthesizer.?name.orValue('')]".into()),
        (
            "bindings",
            format!("variables.sameSynthesizer && {} ? [] : {}", same(".?bindings"), foreign_bindings("variables.now")),
        ),
        (
            "dependencies",
            "variables.now.?dependsOn.orValue([]).filter(one, !(one.?namespace.orValue('') in ['', request.namespace]) \
             && !(one in variables.before.?dependsOn.orValue([]))).map(one, one.namespace + '/' + one.?name.orValue(''))"
                .into(),
        ),
        ("kubeconfig", "variables.now.?target.?kubeconfigSecret.?name.orValue('')".into()),
        ("cluster", "variables.now.?target.?manifestWork.?cluster.orValue('')".into()),
    ];
    let set_by_api = [".?bindings", ".?synthesisEnv", ".?dependsOn", ".?serviceAccountName"].map(same).join(" && ");
    let mut validations = vec![
        validation(
            &format!("{} && {}", same(".?instance"), same_annotation(keys::INSTANCE_OF)),
            "'only Rondo sets spec.instance; write the instance itself. A restore needs the verb escalate on synthesizers'",
        ),
        validation(
            &format!("!has(variables.before.instance) || variables.sameSynthesizer && {set_by_api}"),
            "'this Composition belongs to an instance, and its spec comes from the API; you may only suspend or pin it'",
        ),
        validation(
            &format!(
                "variables.kubeconfig == '' || {} || {}",
                same(".?target"),
                may("use", RONDO_GROUP, "kubeconfigs", ".namespace(request.namespace).name(variables.kubeconfig)")
            ),
            &format!(
                "'you may not use the kubeconfig ' + variables.kubeconfig + ': that takes the verb use on \
                 kubeconfigs.{RONDO_GROUP}, which the ClusterRole {} grants'",
                install.name("use-kubeconfigs")
            ),
        ),
        validation(
            &format!(
                "variables.cluster in ['', request.namespace] || {} || {}",
                same(".?target"),
                may("create", "work.open-cluster-management.io", "manifestworks", ".namespace(variables.cluster)")
            ),
            "'you may not deliver to the managed cluster ' + variables.cluster + ': that takes the right to create \
             ManifestWorks in its namespace'",
        ),
    ];
    validations.extend(may_use_synthesizers(install).into_iter().take(1));
    validations.extend(may_bind());
    validations.extend(for_each_object(
        "dependencies",
        |place| may("patch", GROUP, "compositions", place),
        |what| {
            format!(
                "'you may not depend on ' + {what} + ': that holds up its deletion, and takes the right to patch it'"
            )
        },
    ));
    spec("compositions", &variables, validations)
}

fn for_symphonies(install: &Install) -> Value {
    let of_variations =
        |spec: &str, field: &str| format!("variables.{spec}.?variations.orValue([]).map(one, one.?{field})");
    let same = |field: &str| format!("{} == {}", of_variations("now", field), of_variations("before", field));
    let variables = [
        (
            "synthesizers",
            format!(
                "variables.now.?variations.orValue([]).filter(one, !(one.?synthesizer in {}))\
                 .map(one, one.?synthesizer.?name.orValue(''))",
                of_variations("before", "synthesizer")
            ),
        ),
        (
            // Not every server can flatten a list of lists. No name of an object has a percent sign.
            "bindings",
            format!(
                "variables.now.?bindings == variables.before.?bindings && {} && {} ? [] : \
                 ([variables.now] + variables.now.?variations.orValue([])).map(part, {}.join('%')).join('%').split('%')\
                 .filter(one, one != '')",
                same("synthesizer"),
                same("bindings"),
                foreign_bindings("part")
            ),
        ),
    ];
    spec("symphonies", &variables, [may_use_synthesizers(install), may_bind()].concat())
}

/// The spec of a policy. Its expressions see the object's spec as `now`, and as `before` the edit.
fn spec(resource: &str, variables: &[(&str, String)], validations: Vec<Value>) -> Value {
    let specs = [
        ("now", "dyn(object.?spec.orValue({}))".to_owned()),
        ("before", "dyn(oldObject == null ? {} : oldObject.?spec.orValue({}))".to_owned()),
    ];
    let variables =
        specs.iter().chain(variables).map(|(name, expression)| json!({"name": name, "expression": expression}));
    let rule = json!({"apiGroups": [GROUP], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
    json!({
        "matchConstraints": {"resourceRules": [rule]},
        // Rondo's own stages have this right, and so does an administrator.
        "matchConditions": [{"name": "may-not-escalate", "expression": format!("!{}", may("escalate", GROUP, "synthesizers", ""))}],
        "variables": Value::from_iter(variables),
        "validations": validations,
    })
}

/// Whether the author has a right. `place` adds the namespace and the name.
fn may(verb: &str, group: &str, resource: &str, place: &str) -> String {
    format!("authorizer.group('{group}').resource('{resource}'){place}.check('{verb}').allowed()")
}

/// The objects in other namespaces that the bindings of `holder` name, as `NAMESPACE/NAME`.
fn foreign_bindings(holder: &str) -> String {
    format!(
        "{holder}.?bindings.orValue([]).filter(one, !(one.resource.?namespace.orValue('') in ['', request.namespace]))\
         .map(one, one.resource.namespace + '/' + one.resource.name)"
    )
}

/// A label selector gives an empty name, and so takes the right to use all.
fn may_use_synthesizers(install: &Install) -> Vec<Value> {
    let role = install.name("use-synthesizers");
    for_each(
        "synthesizers",
        |name| {
            may("use", GROUP, "synthesizers", &format!(".namespace(request.namespace).name({})", name.unwrap_or("''")))
        },
        |what| {
            format!(
                "'you may not use ' + ({what} == '' ? 'every Synthesizer' : {what}) + ': that takes the verb use on \
                 synthesizers.{GROUP}, which the ClusterRole {role} grants'"
            )
        },
    )
}

/// Only the Synthesizer says which kind a binding names, and a policy cannot read that. So it asks for the right to the
/// most sensitive one.
fn may_bind() -> Vec<Value> {
    for_each_object(
        "bindings",
        |place| may("get", "", "secrets", place),
        |what| {
            format!(
                "'you may not bind ' + {what} + ': that takes the right to get a Secret of that namespace and name'"
            )
        },
    )
}

/// The same as [`for_each`] for items of the form `NAMESPACE/NAME`.
fn for_each_object(list: &str, right: impl Fn(&str) -> String, message: impl Fn(&str) -> String) -> Vec<Value> {
    let place = |item: &str| format!(".namespace({item}.split('/', 2)[0]).name({item}.split('/', 2)[1])");
    for_each(list, |item| right(&item.map(place).unwrap_or_default()), message)
}

/// Validations that ask for a right on each item of the variable `list`. With no item, `right` is that on all.
fn for_each(list: &str, right: impl Fn(Option<&str>) -> String, message: impl Fn(&str) -> String) -> Vec<Value> {
    let count = format!("size(variables.{list})");
    let for_one = |index| {
        let item = format!("variables.{list}[{index}]");
        validation(&format!("{count} <= {index} || {count} > {MAX_ITEMS} || {}", right(Some(&item))), &message(&item))
    };
    let too_many =
        format!("'more than {MAX_ITEMS} {list} need a right of yours, so you need that right on all objects'");
    let for_all = validation(&format!("{count} <= {MAX_ITEMS} || {}", right(None)), &too_many);
    (0..MAX_ITEMS).map(for_one).chain([for_all]).collect()
}
