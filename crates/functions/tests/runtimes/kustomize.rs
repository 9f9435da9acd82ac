//! `spec.patches` gives what `kubectl kustomize` gives, for generated objects, patches and targets.

use std::collections::BTreeMap;
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use rondo_devcluster::Program;
use rondo_functions::{RunInputs, Runtimes, synthesize};
use rondo_objects::compare::changed_paths;
use rondo_objects::identity::{self, describe, subject};
use rondo_objects::json::members;
use serde_json::{Value, json};

use crate::support::{PATIENCE, program, samples};

/// Whether an object or a patch is being generated. Only a patch has nulls and directives.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Object,
    Patch,
}

/// A mapping with some of these fields.
fn some_of(fields: Vec<(&'static str, BoxedStrategy<Value>)>, side: Side) -> BoxedStrategy<Value> {
    let field = move |(name, value): (&'static str, BoxedStrategy<Value>)| {
        (0..8, value).prop_map(move |(dice, value)| match (dice, side) {
            (0, Side::Patch) => Some((name, Value::Null)),
            (0..=2, _) => None,
            _ => Some((name, value)),
        })
    };
    Vec::from_iter(fields.into_iter().map(field)).prop_map(|fields| fields.into_iter().flatten().collect()).boxed()
}

/// A list of items with some of these keys, in any order. The rest of each item comes from `content`.
fn keyed(keys: Value, content: BoxedStrategy<Value>, side: Side) -> BoxedStrategy<Value> {
    let keys = keys.as_array().unwrap().clone();
    let count = keys.len();
    let item = move |(mut item, (dice, content)): (Value, (i32, Value))| {
        let more = if side == Side::Patch && dice == 0 { json!({"$patch": "delete"}) } else { content };
        rondo_objects::json::combine(&mut item, more);
        item
    };
    let parts = (subsequence(keys, 1..=count).prop_shuffle(), prop::collection::vec((0..5, content), count));
    parts.prop_map(move |(keys, contents)| keys.into_iter().zip(contents).map(item).collect()).boxed()
}

fn one_of(values: Value) -> BoxedStrategy<Value> {
    select(values.as_array().unwrap().clone()).boxed()
}

fn named(content: BoxedStrategy<Value>, side: Side) -> BoxedStrategy<Value> {
    keyed(json!([{"name": "a"}, {"name": "b"}, {"name": "c"}]), content, side)
}

fn ports(key: &str, side: Side) -> BoxedStrategy<Value> {
    let keys =
        [(53, "TCP"), (53, "UDP"), (80, "TCP")].map(|(number, protocol)| json!({key: number, "protocol": protocol}));
    keyed(json!(keys), some_of(vec![("name", one_of(json!(["x", "y"])))], side), side)
}

fn pod_spec(side: Side) -> BoxedStrategy<Value> {
    let text = || one_of(json!(["one", "two"]));
    let flag = || some_of(vec![("readOnly", one_of(json!([true, false])))], side);
    let container = vec![
        ("image", text()),
        ("args", one_of(json!([["-a"], ["-b", "-c"]]))),
        ("env", named(some_of(vec![("value", text())], side), side)),
        ("ports", ports("containerPort", side)),
        ("volumeMounts", keyed(json!([{"mountPath": "/a"}, {"mountPath": "/b"}]), flag(), side)),
    ];
    let spreads =
        ["DoNotSchedule", "ScheduleAnyway"].map(|rule| json!({"topologyKey": "zone", "whenUnsatisfiable": rule}));
    let fields = vec![
        ("containers", named(some_of(container, side), side)),
        ("imagePullSecrets", named(Just(json!({})).boxed(), side)),
        (
            "topologySpreadConstraints",
            keyed(json!(spreads), some_of(vec![("maxSkew", one_of(json!([1, 2])))], side), side),
        ),
        ("tolerations", one_of(json!([[{"key": "a"}], [{"key": "b"}, {"key": "c"}]]))),
        ("nodeSelector", some_of(vec![("disk", text()), ("zone", text())], side)),
    ];
    some_of(fields, side)
}

const CUSTOM_KIND: usize = 4;

/// An object or a patch of the kind with this number, without a name.
fn manifest(kind: usize, side: Side) -> BoxedStrategy<Value> {
    let (api_version, kind, spec) = match kind {
        0 => ("apps/v1", "Deployment", pod_spec(side).prop_map(|pod| json!({"template": {"spec": pod}})).boxed()),
        1 => ("v1", "Pod", pod_spec(side)),
        2 => ("v1", "Service", some_of(vec![("ports", ports("port", side))], side)),
        3 => (
            "networking.k8s.io/v1",
            "NetworkPolicy",
            ports("port", Side::Object).prop_map(|ports| json!({"ingress": [{"ports": ports}]})).boxed(),
        ),
        _ => ("example.com/v1", "Widget", pod_spec(Side::Object)),
    };
    let finalizers = subsequence(vec!["example.com/a", "example.com/b", "example.com/c"], 1..=3).prop_shuffle();
    let whole = move |(spec, finalizers)| json!({"apiVersion": api_version, "kind": kind, "metadata": {"finalizers": finalizers}, "spec": spec});
    (spec, finalizers).prop_map(whole).boxed()
}

/// The JSON pointer of each value within `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    let children = members(value).map(|(key, member)| (key.clone(), member)).chain(items);
    let within = children.flat_map(|(step, child)| pointers(child, &format!("{at}/{step}")));
    [at.to_owned()].into_iter().chain(within).collect()
}

/// An operation that Kustomize can apply to `object`.
fn operation(object: &Value, place: Index, choice: Index) -> Value {
    let places = pointers(&object["spec"], "/spec");
    let path = place.get(&places);
    let mut choices = vec![
        json!({"op": "add", "path": "/metadata/annotations/example.com~1port", "value": 8080}),
        json!({"op": "copy", "from": path, "path": "/copied"}),
        json!({"op": "move", "from": path, "path": "/moved"}),
        json!({"op": "replace", "path": path, "value": "other"}),
        json!({"op": "remove", "path": path}),
    ];
    match object.pointer(path).unwrap() {
        Value::Object(_) => choices.extend([
            json!({"op": "replace", "path": format!("{path}/absent"), "value": "new"}),
            json!({"op": "test", "path": format!("{path}/absent"), "value": null}),
        ]),
        Value::Array(_) => choices.extend([
            json!({"op": "add", "path": format!("{path}/-"), "value": "last"}),
            json!({"op": "add", "path": format!("{path}/-1"), "value": "last"}),
            json!({"op": "remove", "path": format!("{path}/-1")}),
        ]),
        _ => {}
    }
    choice.get(&choices).clone()
}

/// Checks that both tools make the same of these objects and patches.
async fn assert_alike(objects: &[Value], patches: &[Value]) {
    let by_name =
        |objects: Vec<Value>| BTreeMap::from_iter(objects.into_iter().map(|one| (describe(&subject(&one, "")), one)));
    let theirs = by_name(with_kustomize(objects, patches));
    let ours = by_name(with_rondo(objects, patches).await);

    assert!(theirs.keys().eq(ours.keys()));
    assert_ne!(theirs, by_name(objects.to_vec()), "the patches have changed nothing");
    for (name, expected) in &theirs {
        let original = objects.iter().find(|one| describe(&subject(one, "")) == *name).unwrap();
        let patch = patches.iter().find(|patch| patch["target"]["name"] == original["metadata"]["name"]);
        let patch = patch.map_or("", |patch| patch["patch"].as_str().unwrap());
        let places = changed_paths(expected, &ours[name]);
        assert!(places.is_empty(), "{places:?}\nobject: {original}\npatch: {patch}\nKustomize: {expected}");
    }
}

fn with_kustomize(objects: &[Value], patches: &[Value]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, content: Value| std::fs::write(folder.path().join(name), content.to_string()).unwrap();
    write("objects.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    write("kustomization.yaml", json!({"resources": ["objects.json"], "patches": patches}));

    let mut kubectl = Command::new(program(Program::Kubectl));
    let output =
        kubectl.env("KUBECONFIG", folder.path().join("none")).arg("kustomize").arg(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    rondo_yaml::objects(&output.stdout).unwrap().into_iter().map(|located| located.object).collect()
}

async fn with_rondo(objects: &[Value], patches: &[Value]) -> Vec<Value> {
    let template = format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    let synthesizer = serde_json::from_value(json!({"spec": {"template": template, "patches": patches}})).unwrap();
    let composition = serde_json::from_value(json!({"metadata": {"name": "app", "namespace": "default"}})).unwrap();
    let runtimes = Runtimes {
        timeout: PATIENCE,
        pods: None,
        clusters: None,
        files: None,
        local_commands: false,
        chart_folders: false,
    };

    let job = identity::job(&composition, "");
    let (run, mask) = &mut Default::default();
    let contents = synthesize(&runtimes, &synthesizer, &composition, &job, RunInputs::default(), run, mask).await;
    let parse = |text: &str| {
        let mut object: Value = serde_json::from_str(text).unwrap();
        // Rondo writes the Composition's namespace out.
        if object["metadata"]["namespace"] == "default" {
            object["metadata"].as_object_mut().unwrap().remove("namespace");
        }
        object
    };
    contents.unwrap().iter().map(|content| parse(&content.text)).collect()
}

/// Gives each object a name of its own, and its patch a target.
async fn assert_each_alike(cases: Vec<(Value, Value)>) {
    let mut objects = Vec::new();
    let mut patches = Vec::new();
    for (number, (mut object, mut patch)) in cases.into_iter().enumerate() {
        let name = format!("n{number}");
        object["metadata"]["name"] = json!(name);
        if patch.is_object() {
            patch["metadata"]["name"] = json!(name);
        }
        objects.push(object);
        patches.push(json!({"target": {"name": name}, "patch": patch.to_string()}));
    }
    assert_alike(&objects, &patches).await;
}

#[tokio::test]
async fn strategic_merges_end_as_under_kustomize() {
    let case = (0..=CUSTOM_KIND).prop_flat_map(|kind| (manifest(kind, Side::Object), manifest(kind, Side::Patch)));
    assert_each_alike(samples(case, 150)).await;
}

#[tokio::test]
async fn operations_end_as_under_kustomize() {
    // Only a custom resource may have any value anywhere. Kustomize looks for names in the others.
    let case = (manifest(CUSTOM_KIND, Side::Object), any::<[Index; 2]>());
    let with_operation = |(object, [place, choice]): (Value, [Index; 2])| {
        let patch = json!([operation(&object, place, choice)]);
        (object, patch)
    };
    assert_each_alike(samples(case.prop_map(with_operation), 150)).await;
}

#[tokio::test]
async fn targets_select_as_under_kustomize() {
    let object = |api_version, kind, metadata| json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "seen": {}});
    let objects = [
        object("apps/v1", "Deployment", json!({"name": "web", "labels": {"tier": "front"}})),
        object(
            "apps/v1",
            "StatefulSet",
            json!({"name": "web-db", "namespace": "data", "annotations": {"backup": "daily"}}),
        ),
        object("v1", "Service", json!({"name": "web"})),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", json!({"name": "reader"})),
        object("example.com/v1beta1", "Widget", json!({"name": "w1", "namespace": "data"})),
    ];
    let choices = [
        ("group", json!(["apps", ".*k8s.io", r"example\.com|apps"])),
        ("version", json!(["v1", r"v\d.+"])),
        ("kind", json!(["Service", "(Deployment|StatefulSet)", ".*e.*"])),
        ("name", json!(["web", "web.*", r"\w+"])),
        ("namespace", json!(["default", "data", "d.*"])),
        ("labelSelector", json!(["tier=front", "!tier"])),
        ("annotationSelector", json!(["backup", "backup notin (daily)"])),
    ];
    let target = subsequence(choices.to_vec(), 1..=2).prop_flat_map(|fields| {
        Vec::from_iter(fields.into_iter().map(|(name, values)| (Just(name), one_of(values)))).prop_map(Value::from_iter)
    });

    let marking = |(number, target)| {
        let patch = json!([{"op": "add", "path": format!("/seen/p{number}"), "value": true}]);
        json!({"target": target, "patch": patch.to_string()})
    };
    let mut patches = Vec::from_iter(samples(target, 60).into_iter().enumerate().map(marking));
    let without_target = [&objects[0], &objects[3]].map(|named| format!("---\n{}\n", json!({
        "apiVersion": named["apiVersion"], "kind": named["kind"], "metadata": named["metadata"], "seen": {"named": true},
    })));
    patches.push(json!({"patch": without_target.concat()}));
    assert_alike(&objects, &patches).await;
}
