use super::*;

fn applied(overrides: Value, live: Option<&Value>) -> Value {
    let mut manifest = json!({"data": {"foo": "default", "bar": "kept"}});
    let composition = json!({"metadata": {"name": "shop"}});
    apply(&parse(&overrides.to_string()).unwrap(), &mut manifest, live, &composition, "eno").unwrap();
    manifest["data"]["foo"].take()
}

fn live(manager: &str, subresource: &str, fields: Value) -> Value {
    let entry = json!({"manager": manager, "subresource": subresource, "fieldsV1": fields});
    json!({"data": {"foo": "live"}, "metadata": {"managedFields": [entry]}})
}

#[test]
fn errors_name_the_entry_and_the_cause() {
    for (entry, cause) in [
        (json!(1), "it is not a JSON object"),
        (json!({"value": 1}), "`path` is missing"),
        (json!({"path": "self.a", "condition": true}), "`condition` is not a string"),
        (json!({"path": "data.a"}), "`path` is not valid: expected `self` at character 1"),
        (
            json!({"path": "self.a", "valueExpression": "nope"}),
            "`valueExpression` is not valid: there is no variable named `nope`",
        ),
        (json!({"path": "self.a", "value": 1, "valueExpression": "1"}), "it has both `value` and `valueExpression`"),
    ] {
        let error = parse(&json!([{"path": "self.a"}, entry]).to_string()).unwrap_err();
        assert_eq!(error.to_string(), format!("override 2: {cause}"));
    }
    assert!(matches!(parse("[{"), Err(OverrideError::Json(_))));
    assert_eq!(parse("{}"), Err(OverrideError::NotArray));
}

#[test]
fn accepts_what_go_programs_write() {
    assert_eq!(parse("null"), Ok(Vec::new()));
    let entry = json!({"Path": "self.data.foo", "Value": 1, "condition": "", "valueExpression": ""});
    assert_eq!(applied(json!([entry]), None), json!(1));
}

#[test]
fn the_last_override_wins() {
    let set = |value| json!({"path": "self.data.foo", "value": value});
    assert_eq!(applied(json!([set(1), set(2)]), None), json!(2));
}

#[test]
fn only_a_true_condition_applies() {
    let object = json!({"data": {"foo": "live"}});
    for (condition, live, expected) in [
        ("self.data.foo == 'live'", Some(&object), "set"),
        ("self.data.foo == 'default'", Some(&object), "default"),
        ("self.data.foo == 'live'", None, "default"),
        ("self == {} && composition.metadata.name == 'shop'", None, "set"),
        ("'true'", None, "default"),
    ] {
        let overrides = json!([{"path": "self.data.foo", "condition": condition, "value": "set"}]);
        assert_eq!(applied(overrides, live), expected, "{condition}");
    }
}

#[test]
fn a_value_expression_needs_a_live_object_and_a_result() {
    let object = json!({"data": {"foo": "live"}});
    for (source, live, expected) in [
        ("self.data.foo + '!'", Some(&object), "live!"),
        ("'constant'", None, "default"),
        ("null", Some(&object), "default"),
        ("self.missing", Some(&object), "default"),
    ] {
        let overrides = json!([{"path": "self.data.foo", "valueExpression": source}]);
        assert_eq!(applied(overrides, live), expected, "{source}");
    }
}

#[test]
fn a_field_that_someone_else_took_is_left_to_them() {
    let condition = "has(self.data.foo) && !pathManagedByEno";
    let yielded = |live| applied(json!([{"path": "self.data.foo", "condition": condition}]), live);
    let fields = || json!({"f:data": {"f:foo": {}}});
    let ours = live("eno", "", fields());
    let theirs = live("kubectl", "", fields());
    let through_status = live("eno", "status", fields());
    assert_eq!(yielded(None), "default");
    assert_eq!(yielded(Some(&ours)), "default");
    assert_eq!(yielded(Some(&theirs)), Value::Null);
    assert_eq!(yielded(Some(&through_status)), Value::Null);
}

#[test]
fn a_path_is_managed_only_if_exactly_it_is_owned() {
    // The server escapes `<` where serde does not.
    let fields = json!({"f:list": {r#"k:{"name":"a\u003cb"}"#: {".": {}, "f:image": {}}}});
    let object = live("eno", "", fields);
    for (path, expected) in [
        ("self.list[name='a<b'].image", true),
        ("self.list[name='a<b']", true),
        ("self.list[name='other'].image", false),
        ("self.list[0].image", false),
        ("self.list[*].image", false),
        ("self.list", false),
    ] {
        let overrides = json!([{"path": path, "condition": "pathManagedByEno", "value": 1}]);
        let before = json!({"list": [{"name": "a<b"}, {"name": "other"}]});
        let mut manifest = before.clone();
        let overrides = parse(&overrides.to_string()).unwrap();
        apply(&overrides, &mut manifest, Some(&object), &Value::Null, "eno").unwrap();
        assert_eq!(manifest != before, expected, "{path}");
    }
}

#[test]
fn knows_whether_it_touches_annotations() {
    for (path, expected) in [
        ("self.metadata", true),
        ("self['metadata'].annotations", true),
        ("self.metadata.annotations['eno.azure.io/replace']", true),
        ("self.metadata.labels", false),
        ("self.spec.template.metadata.annotations", false),
    ] {
        let overrides = parse(&json!([{"path": path}]).to_string()).unwrap();
        assert_eq!(overrides[0].touches_annotations(), expected, "{path}");
    }
}

#[test]
fn passing_a_limit_is_an_error_and_no_reason_to_skip() {
    let refusal = |overrides: Vec<Value>| {
        let overrides = parse(&json!(overrides).to_string()).unwrap();
        apply(&overrides, &mut json!({}), None, &Value::Null, "eno").unwrap_err().to_string()
    };
    let when = |condition: &str| json!({"path": "self.a", "condition": condition});
    assert_eq!(
        refusal(vec![when("lists.range(9000000) == []")]),
        "override 1: the evaluation costs more than the limit of 2000000 units"
    );
    assert!(refusal(vec![when("true"); 1100]).ends_with("together cost more than the limit of 4000000 units"));
    let nested = |depth| json!({"path": format!("self.a{}", "[*]".repeat(depth)), "value": vec![0; 1000]});
    assert_eq!(refusal((0..4).map(nested).collect()), "override 3: the overrides write more than the limit of 3 MiB");
}
