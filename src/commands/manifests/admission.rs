//! The admission policies that check the authors of Compositions and Symphonies, and the roles that they ask for.
//!
//! Rondo acts with its own rights on what these authors write. So the API server checks, as they write it, that they
//! may use the Synthesizer and have rights of their own for whatever they name outside their namespace.

use rondo_api::{GROUP, RONDO_GROUP, keys};
use serde_json::{Value, json};

use super::Install;

pub const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io";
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
    let may_use =
        |group: &str, resource: &str| json!({"apiGroups": [group], "resources": [resource], "verbs": ["use"]});
    let mut objects = vec![
        role("use-synthesizers", may_use(GROUP, "synthesizers")),
        role("use-kubeconfigs", may_use(RONDO_GROUP, "kubeconfigs")),
    ];
    let [compositions, symphonies] = CHECKED;
    objects.extend(policy(install, compositions, for_compositions(install)));
    objects.extend(policy(install, symphonies, for_symphonies(install)));
    objects
}

/// An admission policy that keeps an upgrade from widening the stages' rights because a flag was forgotten.
pub fn rights_guard(install: &Install) -> [Value; 2] {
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
    let spec =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation(&expression, &message)]});
    policy(install, "rights", spec)
}

/// A policy that refuses what fails its validations, and its binding.
fn policy(install: &Install, name: &str, mut spec: Value) -> [Value; 2] {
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
fn validation(expression: &str, message: &str) -> Value {
    json!({"expression": expression, "messageExpression": message, "reason": "Forbidden"})
}

fn for_compositions(install: &Install) -> Value {
    let same = |path: &str| format!("variables.now{path} == variables.before{path}");
    let same_annotation = |key: &str| {
        format!(
            "object.metadata.?annotations[?'{key}'] == (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'{key}'])"
        )
    };
    // Whoever changes what a Composition reads, whom it acts as, or the limits that it inherits, uses its Synthesizer anew.
    let mut unchanged = Vec::from(
        [".?synthesizer.?name", ".?synthesizer.?labelSelector", ".?bindings", ".?serviceAccountName"].map(same),
    );
    unchanged.push(same_annotation(keys::REACH));
    let variables = [
        ("sameUse", format!("oldObject != null && {}", unchanged.join(" && "))),
        ("synthesizers", "variables.sameUse ? [] : [variables.now.?synthesizer.?name.orValue('')]".into()),
        ("bindings", format!("variables.sameUse ? [] : {}", foreign_bindings("variables.now"))),
        (
            "dependencies",
            "variables.now.?dependsOn.orValue([]).filter(one, !(one.?namespace.orValue('') in ['', request.namespace]) \
             && !(one in variables.before.?dependsOn.orValue([]))).map(one, one.namespace + '/' + one.?name.orValue(''))"
                .into(),
        ),
        ("kubeconfig", "variables.now.?target.?kubeconfigSecret.?name.orValue('')".into()),
        ("cluster", "variables.now.?target.?manifestWork.?cluster.orValue('')".into()),
    ];
    let set_by_api = [".?synthesisEnv", ".?dependsOn"].map(same).join(" && ");
    let mut validations = vec![
        validation(
            &format!("{} && {}", same(".?instance"), same_annotation(keys::INSTANCE_OF)),
            "'only Rondo sets spec.instance; write the instance itself. A restore needs the verb escalate on synthesizers'",
        ),
        validation(
            &format!("!has(variables.before.instance) || variables.sameUse && {set_by_api}"),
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
    // A Composition has one Synthesizer, so the first of these validations is enough.
    validations.extend(may_use_synthesizers(install).into_iter().take(1));
    validations.push(sets_no_loader_variable("[variables.now]", "[variables.before]"));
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
    let variations = |spec: &str| format!("variables.{spec}.?variations.orValue([])");
    let parts = |spec: &str| format!("([variables.{spec}] + {})", variations(spec));
    let same_use = [
        ".?synthesizer.?name",
        ".?synthesizer.?labelSelector",
        ".?bindings",
        &format!(".?annotations[?'{}']", keys::REACH),
    ]
    .map(|path| format!("old{path} == one{path}"));
    let is_new_use = format!(
        "variables.now.?bindings != variables.before.?bindings || !{}.exists(old, {})",
        variations("before"),
        same_use.join(" && ")
    );
    let variables = [
        ("changed", format!("{}.filter(one, {is_new_use})", variations("now"))),
        ("synthesizers", "variables.changed.map(one, one.?synthesizer.?name.orValue(''))".into()),
        (
            // Not every server can flatten a list of lists. No name of an object has a percent sign.
            "bindings",
            format!(
                "size(variables.changed) == 0 ? [] : ([variables.now] + variables.changed).map(part, {}.join('%'))\
                 .join('%').split('%').filter(one, one != '')",
                foreign_bindings("part")
            ),
        ),
    ];
    let mut validations = [may_use_synthesizers(install), may_bind()].concat();
    validations.push(sets_no_loader_variable(&parts("now"), &parts("before")));
    spec("symphonies", &variables, validations)
}

/// Whoever runs code in a program's pod writes that program's output. `now` and `before` list what has a `synthesisEnv`.
fn sets_no_loader_variable(now: &str, before: &str) -> Value {
    let is_loader = format!("one.name.matches('{}')", rondo_functions::program::local::variables::refused_names());
    let was_there = format!(
        "{before}.exists(old, old.?synthesizer.?name == part.?synthesizer.?name && one in old.?synthesisEnv.orValue([]))"
    );
    validation(
        &format!("{now}.all(part, part.?synthesisEnv.orValue([]).all(one, !{is_loader} || {was_there}))"),
        "'you may not set a variable such as LD_PRELOAD, PATH or NODE_OPTIONS, which changes what a program executes'",
    )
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
