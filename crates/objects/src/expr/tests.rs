use proptest::prelude::*;
use serde_json::json;

use super::*;

fn eval(source: &str) -> Result<Value, ExprError> {
    let object = json!({
        "data": {"c": "3", "a": "1", "password": "hunter2", "b": "2"},
        "spec": {"replicas": 3, "ratio": 0.5, "nothing": null, "ports": [80, 443]},
    });
    let composition = json!({"metadata": {"name": "shop", "deletionTimestamp": null}});
    let scope = Scope { object: &object, composition: &composition, path_managed: None };
    Expr::parse(source)?.eval(&scope)
}

fn assert_values(cases: &[(&str, Value)]) {
    for (source, expected) in cases {
        assert_eq!(eval(source).as_ref(), Ok(expected), "{source}");
    }
}

fn message(source: &str) -> String {
    eval(source).unwrap_err().to_string()
}

#[test]
fn reads_its_variables() {
    assert_values(&[
        ("self.spec.replicas - 1", json!(2)),
        ("self.spec.ratio * 3.0", json!(1.5)),
        ("self['spec'].ports[1]", json!(443)),
        ("size(self)", json!(2)),
        ("composition.metadata.name", json!("shop")),
        ("composition.metadata.deletionTimestamp != null", json!(false)),
        ("[has(self.spec), has(self.status), has(self.spec.nothing.x)]", json!([true, false, false])),
        ("[1].map(self, self + .self.spec.replicas)", json!([4])),
        ("self.status.ready || true", json!(true)),
    ]);
}

#[test]
fn path_managed_exists_only_where_it_is_bound() {
    let scope = Scope { object: &json!({}), composition: &json!({}), path_managed: Some(true) };
    assert_eq!(Expr::parse("!pathManagedByEno").unwrap().eval(&scope), Ok(json!(false)));
    assert_eq!(message("pathManagedByEno"), "`pathManagedByEno` is not available here");
}

#[test]
fn has_the_standard_macros_and_functions() {
    assert_values(&[
        ("self.spec.ports.all(p, p > 0) && self.spec.ports.exists(p, p == 443)", json!(true)),
        ("self.spec.ports.exists_one(p, p > 0)", json!(false)),
        ("self.spec.ports.filter(p, p > 100) + [1]", json!([443, 1])),
        ("self.spec.ports.map(p, p < 100, p + 8000)", json!([8080])),
        ("'a' in self.data && 80 in self.spec.ports", json!(true)),
        (r"'v{'.matches('v{') && matches('a.b', r'^\Qa.\E\w$') && !'é'.matches(r'\w')", json!(true)),
        ("'v1.2'.matches('^v[0-9]') && !matches('x', 'y')", json!(true)),
        ("'abc'.contains('b') && 'abc'.startsWith('a') && 'abc'.endsWith('c')", json!(true)),
        ("[int('4'), uint(4), double('0.5'), bool('true'), dyn(1)]", json!([4, 4, 0.5, true, 1])),
        ("type(self.spec) == map && type(timestamp(0)) == google.protobuf.Timestamp", json!(true)),
        ("timestamp('2024-03-01T23:00:00Z').getDate('+02:00')", json!(2)),
        ("compareResourceQuantities('1Gi', '1G')", json!(1)),
        ("compareResourceQuantities('500m', '0.5')", json!(0)),
        ("compareResourceQuantities('1', '1k')", json!(-1)),
    ]);
}

#[test]
fn has_the_extensions() {
    assert_values(&[
        ("'héllo'.charAt(1) + 'héllo'.substring(3) + 'abc'.substring(0, 1)", json!("éloa")),
        ("['abab'.indexOf('b'), 'abab'.indexOf('b', 2), 'abab'.lastIndexOf('a')]", json!([1, 3, 2])),
        ("' Ab '.trim().lowerAscii() + 'c'.upperAscii() + 'xy'.reverse()", json!("abCyx")),
        ("'aaa'.replace('a', 'b') + 'aaa'.replace('a', 'c', 1)", json!("bbbcaa")),
        ("'a,b,c'.split(',').join('-') + 'a,b,c'.split(',', 2).join()", json!("a-b-cab,c")),
        ("'%s has %d at %.1f'.format(['x', 2, 0.5])", json!("x has 2 at 0.5")),
        ("strings.quote('a\"b')", json!(r#""a\"b""#)),
        ("[3, 1, 3, 2].distinct().sort().reverse().slice(0, 2)", json!([3, 2])),
        ("[[1, [2]], [3]].flatten() + [[[4]]].flatten(2)", json!([1, [2], 3, 4])),
        ("['ccc', 'a', 'bb'].sortBy(s, s.size())", json!(["a", "bb", "ccc"])),
        ("lists.range(3)", json!([0, 1, 2])),
        ("base64.encode(bytes('hi')) + string(base64.decode('aGk'))", json!("aGk=hi")),
    ]);
}

#[test]
fn maps_are_walked_in_key_order() {
    assert_eq!(eval("self.data.map(k, k)"), Ok(json!(["a", "b", "c", "password"])));
}

#[test]
fn results_become_json() {
    assert_values(&[
        ("{'a': [null, 2.0, b'hi']}", json!({"a": [null, 2, "aGk="]})),
        ("timestamp('2024-01-01T01:00:00.5+01:00')", json!("2024-01-01T00:00:00.5Z")),
        ("[duration('1m30s'), duration('-250ms')]", json!(["90s", "-0.25s"])),
    ]);
    assert!(matches!(eval("1.0 / 0.0"), Err(ExprError::NotJson(_))));
    assert!(matches!(eval("{1: 2}"), Err(ExprError::NotJson(_))));
}

#[test]
fn unknown_names_are_refused_when_parsing() {
    for (source, expected) in [
        ("true || slef.spec", "there is no variable named `slef`"),
        ("[1].all(x, true) && x", "there is no variable named `x`"),
        ("self.name.toUpper()", "there is no function named `toUpper`"),
        ("_private(1)", "there is no function named `_private`"),
        ("math.abs(1)", "there is no function named `abs`"),
        ("trim('a')", "`trim` cannot be called with these arguments"),
        ("'a'.replace('a')", "`replace` cannot be called with these arguments"),
        ("[1].all(true)", "`all` cannot be called with these arguments"),
        ("Pod{name: 1}", "there is no message type named `Pod`"),
    ] {
        assert_eq!(Expr::parse(source).unwrap_err().to_string(), expected);
    }
    assert!(matches!(Expr::parse("1 +\n  )"), Err(ExprError::Syntax { line: 2, column: 3, .. })));
    assert!(matches!(Expr::parse("self.?spec"), Err(ExprError::Syntax { .. })));
    assert!(matches!(Expr::parse(""), Err(ExprError::Syntax { .. })));
}

#[test]
fn errors_give_the_cause_and_no_data() {
    for (source, expected) in [
        ("self.status.ready", "no such key: status"),
        ("self.data.password + 1", "`add` does not apply to string and int"),
        ("int(self.data.password)", "`int` cannot convert its argument"),
        ("duration(self.data.password)", "`duration` cannot convert its argument"),
        ("''.matches(self.data.password + '(')", "`matches` was given an invalid regular expression"),
        ("self.spec.ports[2]", "an index is out of range"),
        ("1 / 0", "division by zero"),
        ("9223372036854775807 + 1", "`add` overflowed"),
        (
            "compareResourceQuantities('1', self.data.password)",
            "`compareResourceQuantities` failed: the second argument is not a quantity",
        ),
    ] {
        assert_eq!(message(source), expected);
    }
}

#[test]
fn runaway_work_meets_the_cost_limit() {
    let text = "lists.range(20000).map(i, 'aaaaaaaaaa').join()";
    for source in [
        "lists.range(9223372036854775807)".to_owned(),
        "lists.range(2000).all(a, lists.range(2000).all(b, true)) || true".to_owned(),
        "[lists.range(2000)].all(l, l.all(a, l.all(b, true)))".to_owned(),
        "lists.range(100000).distinct()".to_owned(),
        format!("'a'.matches(r'(?i){}')", r"\pL".repeat(200)),
        format!("['ab']{}", ".map(s, s + s)".repeat(60)),
        format!("[1]{}", ".map(x, [x, x])".repeat(60)),
        format!("[{text}].map(s, s.replace('a', s))"),
        format!("[{text}].map(s, s.split('').join(s))"),
        format!("[{text}].map(s, s.indexOf(s.substring(100000) + 'b'))"),
        format!("{text}.matches('(a{{100}}){{100}}b')"),
    ] {
        assert_eq!(eval(&source), Err(ExprError::TooCostly), "{source}");
    }
    assert_eq!(eval("1 + 1"), Ok(json!(2)));
}

#[test]
fn ordinary_work_on_a_large_object_is_affordable() {
    let items: Vec<_> = (0..5000).map(|i| json!({"name": format!("n{i}"), "up": true})).collect();
    let object = json!({"items": items, "text": "x".repeat(1 << 20)});
    let scope = Scope { object: &object, composition: &Value::Null, path_managed: None };
    for source in [
        "self.items.filter(i, i.up && i.name.startsWith('n')).map(i, i.name).size() == 5000",
        "lists.range(5000).all(i, i < size(self.items) && self.items[i].up)",
        "self.text.replace('y', 'z').indexOf('needle') == -1 && self.text.matches('^x')",
    ] {
        assert_eq!(Expr::parse(source).unwrap().eval(&scope), Ok(json!(true)), "{source}");
    }
}

#[test]
fn nothing_overflows_a_small_stack() {
    let shapes = [
        ("(", "1", ")"),
        ("[", "1", "]"),
        ("{'a':", "1", "}"),
        ("", "1", "+1"),
        ("", "self", ".a"),
        ("", "self", "[0]"),
        ("", "'a'", ".trim()"),
        ("", "'a'", ".replace('a','a')"),
        ("", "[1]", ".map(x,x)"),
        ("", "[1]", ".sortBy(x,x)"),
        ("dyn(", "1", ")"),
        ("-(", "1", ")"),
        ("false?1:", "1", ""),
        ("[1].all(x,", "true", ")"),
        ("[1].map(x,", "1", ")"),
    ];
    let run = move || {
        for (open, core, close) in shapes {
            let nest = |n: usize| format!("{}{core}{}", open.repeat(n), close.repeat(n));
            let longest = (MAX_LENGTH - core.len()) / (open.len() + close.len());
            assert_eq!(eval(&nest(longest)), Err(ExprError::TooNested), "{}", nest(2));
            assert_eq!(eval(&nest(longest + 1)), Err(ExprError::TooLong));
            let deepest = (1..=MAX_NESTING).rfind(|n| Expr::parse(&nest(*n)).is_ok()).unwrap();
            assert!(deepest >= 24, "{} stops at {deepest}", nest(2));
            assert_eq!(eval(&nest(deepest)).is_ok(), core != "self", "{}", nest(2));
        }
        let wrap = format!(".map(x, {}x{})", "[".repeat(20), "]".repeat(20));
        assert_eq!(eval(&format!("[1]{}", wrap.repeat(20))), Err(ExprError::ValueTooDeep));
        let matches = |groups: usize| {
            let pattern = format!("{}a{}", "(b|c?".repeat(groups), ")+".repeat(groups));
            eval(&format!("{}'a'.matches('{pattern}'){}", "dyn(".repeat(90), ")".repeat(90)))
        };
        assert_eq!(matches(MAX_PATTERN_DEPTH), Ok(json!(true)));
        assert_eq!(matches(MAX_PATTERN_DEPTH + 1), Err(ExprError::PatternTooDeep));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn long_flat_conditions_are_not_nesting() {
    assert_eq!(eval(&["self.spec.replicas > 0"; 300].join(" && ")), Ok(json!(true)));
}

proptest! {
    #[test]
    fn no_text_trips_the_library(
        source in concat!(
            r#"(self|\.spec|\.all|\.map|has|x|1|0x|1u|1e9|null|in|[br]?'|"|\\[ux0]?|é|`"#,
            r#"|[-+*/%!?:.,<=&| ()\[\]{}]){0,12}"#,
        )
    ) {
        let fault = ExprError::Failed("the CEL library failed on this expression".to_owned());
        prop_assert_ne!(eval(&source), Err(fault));
    }
}
