use rondo_api::phases::{COMPLETE, PROGRESSING};

use super::*;
use crate::{defaults, definition};

fn crd(schema: &Value) -> Value {
    let api = serde_json::from_value(json!({"group": "a.b", "kind": "K", "schema": schema})).unwrap();
    definition::crd(&api).unwrap()
}

/// Plans a change of schema in this phase of the rollout, with one instance of this spec.
///
/// Returns the schema of `spec` that is written, or null if nothing is.
fn written(from: &Value, to: &Value, spec: &Value, phase: &str) -> Result<Value, Cause> {
    let mut synthesizer = Synthesizer::default();
    synthesizer.status.phase = phase.into();
    let instance = Instance { spec: spec.clone(), ..Default::default() };
    let write = plan(&synthesizer, crd(to), &crd(from), &[&instance])?.write;
    Ok(write.map_or(Value::Null, |crd| schema_of(&crd)["properties"]["spec"].take()))
}

#[test]
fn a_default_that_would_alter_an_instance_waits_for_the_rollout() {
    let old = json!({"a": "integer"});
    let new = json!({"a": "integer | default=1", "b": "integer | default=2 required=true"});
    let spec = json!({"a": 5});

    let waiting = written(&old, &new, &spec, PROGRESSING).unwrap();
    assert!(defaults::only(&waiting).is_empty());
    assert_eq!(waiting["required"], json!([]));

    let rolled_out = written(&old, &new, &spec, COMPLETE).unwrap();
    assert_eq!(rolled_out["properties"]["b"]["default"], 2);
}

#[test]
fn a_default_that_alters_no_instance_is_published_at_once_unless_it_replaces_another() {
    let new = json!({"a": "integer | default=1"});
    let spec = json!({"a": 5});

    let added = written(&json!({"a": "integer"}), &new, &spec, PROGRESSING).unwrap();
    assert_eq!(added["properties"]["a"]["default"], 1);

    // The instance may have its value only from the old default.
    assert_eq!(written(&json!({"a": "integer | default=5"}), &new, &spec, PROGRESSING), Ok(Value::Null));
}

#[test]
fn a_published_default_that_the_new_schema_refuses_is_not_held() {
    let old = json!({"a": "integer", "b": "integer | default=1"});
    let spec = json!({"a": 5, "b": 7});

    let required = json!({"a": "integer | required=true", "b": old["b"]});
    assert_eq!(written(&old, &required, &spec, PROGRESSING).unwrap().get("default"), None);

    let raised = json!({"a": "integer", "b": "integer | minimum=2 default=2"});
    assert_eq!(written(&old, &raised, &spec, PROGRESSING).unwrap()["properties"]["b"]["default"], 2);
}

#[test]
fn an_instance_cannot_leave_out_a_required_field_by_having_no_spec() {
    let check = |field: &str| check_spec(&crd(&json!({"a": field})), &Instance::default());
    assert_eq!(check("string"), Ok(()));
    assert_eq!(check("string | required=true").unwrap_err().message, "spec.a is missing");
}

#[test]
fn an_api_without_fields_says_so() {
    let validator = Validator::new(schema_of(&crd(&json!({})))).unwrap();
    let flaw = validator.check(&json!({"spec": {"a": 1}})).unwrap_err();
    assert_eq!(flaw.message, "spec.a is an unknown field; there are no fields here");
}

#[test]
fn a_change_that_invalidates_an_instance_or_drops_its_field_is_refused() {
    let old = json!({"a": "integer", "b": "string", "c": "object"});
    let spec = json!({"a": 5, "c": {"free": 1}});
    for (change, why) in [
        (json!({"a": null}), "spec.a is an unknown field"),
        (json!({"a": "string"}), "spec.a is not a string"),
        (json!({"a": "integer | maximum=4"}), "spec.a is invalid"),
        (json!({"a": "integer | validation=\"self < 4\""}), "spec.a breaks the rule"),
        (json!({"b": "string | required=true"}), "spec.b is missing"),
        (json!({"c": {"known": "string"}}), "spec.c.free is an unknown field"),
    ] {
        let mut new = old.clone();
        json_patch::merge(&mut new, &change);
        let refusal = written(&old, &new, &spec, COMPLETE).unwrap_err();
        assert!(refusal.message.contains(why), "{why}");
    }
    assert!(written(&old, &json!({"a": "float"}), &json!({"a": 5}), COMPLETE).is_ok());
}

#[test]
fn a_crd_from_a_later_generation_of_the_same_synthesizer_is_left_alone() {
    let synthesizer = serde_json::from_value(json!({"metadata": {"name": "s", "uid": "u", "generation": 2}})).unwrap();
    for (defined_at, is_written) in [("u/1", true), ("u/3", false), ("other/3", true)] {
        let mut live = crd(&json!({"a": "string"}));
        live["metadata"]["annotations"] = json!({keys::DEFINED_BY: "s", keys::DEFINED_AT: defined_at});
        let plan = plan(&synthesizer, crd(&json!({"b": "string"})), &live, &[]).unwrap();
        assert_eq!(plan.write.is_some(), is_written, "{defined_at}");
    }
}
