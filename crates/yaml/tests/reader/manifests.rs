//! Reading manifests.

use rondo_yaml::objects;
use serde_json::{Value, json};

fn read(text: impl AsRef<[u8]>) -> Vec<(usize, Value)> {
    objects(text.as_ref()).unwrap().into_iter().map(|located| (located.line, located.object)).collect()
}

fn error(text: impl AsRef<[u8]>) -> String {
    objects(text.as_ref()).unwrap_err().to_string()
}

#[test]
fn encodings_and_line_ends_do_not_matter() {
    let text = "\u{feff}a: |\r\n  é\r\n---\r\nb: 1\r\n";
    let expected = [(1, json!({"a": "é\n"})), (4, json!({"b": 1}))];
    assert_eq!(read(text), expected);
    assert_eq!(read(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), expected);
    assert_eq!(read(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), expected);
    assert_eq!(error(b"a: 1\nb: \xff"), "line 2: the text is not valid UTF-8");
}

#[test]
fn empty_documents_are_skipped() {
    assert_eq!(read(""), []);
    assert_eq!(read("---\n# note\n---\nnull\n--- # note\na: 1\n...\n---\n"), [(6, json!({"a": 1}))]);
}

/// Versions of kubectl disagree on the mixtures, so it is no oracle here.
#[test]
fn json_may_be_concatenated_or_mixed_with_yaml() {
    let found = read("\u{feff}{\"a\": 1.0}{\"b\":\n\"\\ud83d\\ude00\"}\n\t{\"c\": 1e3}");
    assert_eq!(found, [(1, json!({"a": 1})), (1, json!({"b": "😀"})), (3, json!({"c": 1000}))]);
    assert_eq!(read("{\"a\": 1}\n---\n{b: 2}"), [(1, json!({"a": 1})), (3, json!({"b": 2}))]);
    assert_eq!(read("{\"a\": 1}\r\n\u{feff}{\"b\": [2,]} # note"), [(1, json!({"a": 1})), (2, json!({"b": [2]}))]);
    assert_eq!(error("{\"a\": 1}\n{\"b\": 2}\n{\"c\" 3}"), "line 3, column 6: expected `:`");
}

#[test]
fn lines_are_counted_across_documents() {
    assert_eq!(
        read("{\"a\": 1}\nb: 1\n---#\n\nc: 'x'#d"),
        [(1, json!({"a": 1})), (2, json!({"b": 1})), (5, json!({"c": "x"}))]
    );
    assert_eq!(read("%YAML 1.1\n---\na: 1\n--- {b: 1}"), [(3, json!({"a": 1})), (4, json!({"b": 1}))]);
    assert!(error("a: 1\n---\n---\nb: 'x'#c\nd: @").starts_with("line 5, column 4: "));
}

#[test]
fn lists_are_expanded() {
    let yaml = "kind: List\nitems:\n- kind: A\n- apiVersion: r/v1\n  kind: RoleList\n  items: [{x: 1}]\n- kind: List\n";
    assert_eq!(read(yaml), [(3, json!({"kind": "A"})), (4, json!({"apiVersion": "r/v1", "kind": "Role", "x": 1}))]);
    let json = "{\"items\": [\n{\"kind\": \"A\"},\n{\"kind\": \"B\"}],\n\"kind\": \"List\"}";
    assert_eq!(read(json), [(2, json!({"kind": "A"})), (3, json!({"kind": "B"}))]);
}

#[test]
fn a_named_object_is_no_list_whatever_its_kind() {
    let object = json!({"kind": "AllowList", "metadata": {"name": "a"}, "items": ["x"]});
    assert_eq!(read(object.to_string()), [(1, object)]);
}

#[test]
fn errors_give_a_position_and_none_of_the_input() {
    assert_eq!(error("a: 1\n---\nhunter2"), "line 3: the document is a string, not an object");
    assert_eq!(error("kind: List\nitems:\n- {}\n- hunter2"), "line 4: items[1] is a string, not an object");
    assert_eq!(error("a:\n  b: .inf"), "line 2, column 6: infinity and NaN have no JSON form");
    for value in ["\"hunter2", "*hunter2", "@hunter2", "!!int hunter2", "!hunter2!x y", "hunter2: x", "{[hunter2]: 1}"]
    {
        let message = error(format!("a: 1\nb: {value}"));
        assert!(message.starts_with("line 2, column ") && !message.contains("hunter"), "{message}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |key: &str, depth: usize| format!("{key} {}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let [(_, deepest)] = &read(nested("a:", 100))[..] else { panic!("expected one object") };
    serde_json::from_str::<Value>(&json!({"items": [{"manifest": deepest}]}).to_string()).unwrap();
    let through_aliases =
        (0..200).fold("a0: &a0 []".to_owned(), |text, n| format!("{text}\na{0}: &a{0} [*a{n}]", n + 1));
    let block = format!("a:\n{}x", "- ".repeat(100_000));
    for text in [nested("a:", 101), nested("a:", 100_000), nested("{\"a\":", 100_000) + "}", through_aliases, block] {
        assert!(error(text).ends_with("the nesting is deeper than the limit of 100 levels"));
    }
}

#[test]
fn alias_expansion_is_limited() {
    let bomb = (0..40).fold("a0: &a0 x".to_owned(), |text, n| format!("{text}\na{0}: &a{0} [*a{n}, *a{n}]", n + 1));
    assert!(error(bomb).ends_with("aliases expand to more than the limit of 32 MiB plus 100 times the text"));
    assert!(error("a: &a [*a]").ends_with("an alias refers to a value that contains it"));
    assert_eq!(read(format!("a: &a {{k: v}}\nb: [{}]", "*a,".repeat(5000)))[0].1["b"][4999], json!({"k": "v"}));
}

#[test]
fn twenty_thousand_objects_in_64_mib() {
    let filler = "x".repeat(3400);
    let text: String =
        (0..20_000).map(|n| format!("---\nmetadata:\n  name: c{n}\ndata:\n  a: |\n    {filler}\n")).collect();
    assert!(text.len() > 64 << 20);
    let found = read(text);
    assert_eq!(
        (found.len(), found[19_999].0, &found[19_999].1["metadata"]["name"]),
        (20_000, 119_996, &json!("c19999"))
    );
}
