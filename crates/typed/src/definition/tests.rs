use serde_json::{Value, json};

use super::*;
use crate::schema::{LIST_MAP_KEYS, LIST_TYPE};

fn api(more: Value) -> Api {
    let mut api = json!({"group": "example.com", "kind": "Thing"});
    json_patch::merge(&mut api, &more);
    serde_json::from_value(api).unwrap()
}

/// The schema of a `spec` whose one field, `f`, is defined by this text.
fn field(text: &str) -> Result<Value, Flaw> {
    let types = json!({"Port": {"number": "integer | required=true"}, "Name": "string | required=true minLength=1"});
    let made = crd(&api(json!({"schema": {"f": text}, "types": types})))?;
    Ok(schema_of(&made)["properties"]["spec"].take())
}

#[test]
fn types_and_markers_become_rules() {
    let port = json!({"type": "object", "required": ["number"], "properties": {"number": {"type": "integer"}}});
    for (text, expected) in [
        ("float | minimum=0.5 | maximum=2", json!({"type": "number", "minimum": 0.5, "maximum": 2})),
        (
            r#"string | enum="a, b" default=a description="say \"a b\"""#,
            json!({"type": "string", "enum": ["a", "b"], "default": "a", "description": "say \"a b\""}),
        ),
        (
            r#"string | pattern="^(a|\\d)\.$" maxLength=2"#,
            json!({"type": "string", "pattern": r"^(a|\d)\.$", "maxLength": 2}),
        ),
        (
            r#"[]string | default=["a b", "]"] uniqueItems=true"#,
            json!({"type": "array", "items": {"type": "string"}, "default": ["a b", "]"], LIST_TYPE: "set"}),
        ),
        (
            "map[string][]boolean",
            json!({"type": "object", "additionalProperties": {"type": "array", "items": {"type": "boolean"}}}),
        ),
        (
            "[]Port | listType=map listMapKey=number",
            json!({"type": "array", "items": port, LIST_TYPE: "map", LIST_MAP_KEYS: ["number"]}),
        ),
        (
            r#"integer | enum="1,2" validation="self > 0" immutable=false"#,
            json!({"type": "integer", "enum": [1, 2], "x-kubernetes-validations": [{"rule": "self > 0"}]}),
        ),
    ] {
        assert_eq!(field(text).unwrap()["properties"]["f"], expected, "{text}");
    }
    assert_eq!(field("Name").unwrap()["required"], json!(["f"]));
}

#[test]
fn a_mistake_names_the_field_and_what_is_allowed() {
    for (text, problem) in [
        ("strng", "has the unknown type \"strng\"; did you mean string?"),
        ("[]", "the types are []TYPE, map[string]TYPE, string, integer, float, boolean, object, Name, Port"),
        ("map[int]string", "write map[string]TYPE"),
        ("string | requried=true", "did you mean required?"),
        ("string | required", "write required=VALUE"),
        ("string | default=\"a", "not closed"),
        ("integer | default=one", "that takes a whole number"),
        ("integer | minLength=1", "that is for a string"),
        ("integer | default=9 maximum=5", "has a default that is refused"),
        ("string | enum=\"a,b\" default=c", "it is not one of a, b"),
        ("string | pattern=\"(\"", "is invalid"),
        ("[]Port | listMapKey=number", "needs both"),
    ] {
        let said = field(text).unwrap_err().message;
        assert!(said.starts_with("spec.api.schema.f ") && said.contains(problem), "{text}: {said}");
    }
    let said = |more| crd(&api(more)).unwrap_err().message;
    assert!(said(json!({"types": {"A": {"b": "[]B"}, "B": {"a": "A"}}})).ends_with("A -> B -> A"));
    assert!(said(json!({"group": "apps"})).starts_with("spec.api.group is to be a domain"));
    assert!(
        said(json!({"composition": {"metadata": {"annotations": {"rondo.dev/health": "on"}}}}))
            .contains("rondo.dev/health")
    );
    let doubling = (0..40).map(|n| (format!("T{n}"), json!({"a": format!("T{}", n + 1), "b": format!("T{}", n + 1)})));
    assert!(said(json!({"types": Value::from_iter(doubling)})).contains("passes the limit"));
}

#[test]
fn nested_defaults_apply_without_their_parent_and_a_revision_has_only_defaults_and_names() {
    let whole = api(json!({
        "schema": {
            "name": "string",
            "a": {"b": {"c": "integer | default=1"}},
            "by": "map[string]Item",
            "strict": {"x": "string | required=true", "y": "integer | default=2"},
        },
        "types": {"Item": {"n": "integer | default=3"}},
    }));
    for api in [&whole, &for_revision(&whole), &for_revision(&for_revision(&whole))] {
        let mut spec = json!({"by": {"k": {}}});
        fill(&mut spec, api);
        assert_eq!(spec, json!({"a": {"b": {"c": 1}}, "by": {"k": {"n": 3}}}));
    }
    let described = |text: &str| for_revision(&api(json!({"schema": {"f": text}})));
    assert_eq!(described("integer | default=1"), described("integer | default=1 minimum=0 description=x"));
    assert_ne!(described("integer | default=1"), described("integer | default=2"));
    assert_ne!(described("integer"), for_revision(&api(json!({"schema": {"g": "integer"}}))));
    assert_eq!(for_revision(&whole), for_revision(&for_revision(&whole)));
}

proptest::proptest! {
    #[test]
    fn no_text_is_a_cause_for_panic(
        text in r#"(string|\[\]|map\[|Port|integer| |\||=|"|\\|é|\]|\{|default|enum|pattern|,|1){0,12}"#,
    ) {
        let _ = field(&text);
    }
}

#[test]
fn a_repeated_list_key_and_an_unquoted_value_are_named() {
    let api = |field: &str| {
        let types = json!({"P": {"k": "integer | required=true"}});
        serde_json::from_value(json!({"group": "a.b", "kind": "K", "types": types, "schema": {"l": field}})).unwrap()
    };
    let rules = Validator::new(schema_of(&crd(&api("[]P | listType=map listMapKey=k")).unwrap())).unwrap();
    let check =
        |second: i64| rules.check(&json!({"spec": {"l": [{"k": 1}, {"k": second}]}})).map_err(|flaw| flaw.message);
    assert_eq!(check(2), Ok(()));
    assert_eq!(check(1), Err("spec.l[1] has the key of an earlier item".into()));
    assert!(crd(&api("string | default=IRSA role")).unwrap_err().message.contains("in double quotes"));
}
