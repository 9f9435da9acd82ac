//! Compositions whose input lists the objects that they want, so that the right state is known without asking Rondo.
//!
//! The tenant `NAME` has the input `NAME.in`, and its objects are named `NAME.PART`.

use rondo_api::API_VERSION;
use rondo_objects::json::text;

use crate::support::*;

/// Of the tenants under `spec.rollout`, the one that goes first.
pub const CANARY: &str = "r0";

/// `edition` changes the Synthesizer without changing its output.
pub fn synthesizer(name: &str, edition: usize) -> Value {
    object(API_VERSION, "Synthesizer", name).with(json!({"spec": {
        "refs": [{"key": "in", "resource": {"version": "v1", "kind": "ConfigMap"}}],
        "template": format!("{{{{/* {edition} */}}}}{{{{ raw .Inputs.in.data.objects }}}}"),
    }}))
}

pub fn composition(name: &str, synthesizer: &str) -> Value {
    object(API_VERSION, "Composition", name).with(json!({"spec": {
        "synthesizer": {"name": synthesizer},
        "bindings": [{"key": "in", "resource": {"name": format!("{name}.in")}}],
    }}))
}

/// `NAME.main`, which holds the value, and more for each letter of `parts`.
pub fn objects(name: &str, value: usize, parts: &str) -> Vec<Value> {
    let named = |part: &str| format!("{name}.{part}");
    let value = value.to_string();
    let more = |part: char| match part {
        'a' => vec![kv(&named("a"), "constant")],
        'b' => vec![kv(&named("b"), &value).group(1)],
        's' => vec![object("v1", "Secret", &named("s")).with(json!({"data": {"k": base64(&value)}}))],
        'c' => vec![claim(&named("c"), "1Gi")],
        'h' => vec![kv(&named("held"), &value).group(7)],
        // The names of these two have the value in them, so each edit replaces them.
        'j' => vec![job(&named(&format!("job{value}")), "one")],
        'r' => vec![kv(&named(&format!("r{value}")), "constant")],
        // The gate never opens, so the slices name an object of somebody else's that Rondo has no right to.
        'g' => vec![kv(&named("gate"), "shut").gated().group(5), kv(&named("theirs"), "ours").group(6)],
        other => panic!("there is no part {other}"),
    };
    [kv(&named("main"), &value)].into_iter().chain(parts.chars().flat_map(more)).collect()
}

/// The input with which a tenant asks for these objects.
pub fn input(name: &str, objects: &[Value]) -> Value {
    map(&format!("{name}.in"), json!({"objects": resource_list(&objects.iter().collect::<Vec<_>>())}))
}

/// The objects that an input asks for.
pub fn wanted(input: &Value) -> Vec<Value> {
    let mut list: Value = serde_json::from_str(text(input, "/data/objects")).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

/// Whether an object is the test's own, which Rondo must never write.
pub fn is_foreign(name: &str) -> bool {
    [".in", ".theirs", ".copy"].iter().any(|end| name.ends_with(end))
}

/// Whether the objects of an input have the gate, which keeps that version from ever being applied whole.
pub fn has_gate(objects: &[Value]) -> bool {
    objects.iter().any(|object| object.name().ends_with(".gate"))
}

/// Whether an object's own group comes after the gate's.
pub fn is_behind_gate(name: &str) -> bool {
    name.ends_with(".held")
}

/// Whether an object's own group has it pruned even while the gate is shut.
pub fn is_pruned_before_gate(name: &str) -> bool {
    name.ends_with(".b")
}
