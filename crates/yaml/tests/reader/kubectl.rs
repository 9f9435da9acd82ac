//! Files as people save them, with the real `kubectl` as the oracle.

use std::fs;
use std::process::Command;

use rondo_devcluster::Program;
use serde_json::{Deserializer, Value};

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0644", "089", "0o17", "0x1F", "-0x1F", "0b101", "1_000", "+1", "1e3", "1.0", "1.", ".5", "-.5", "1.5e-3",
    "12e03456", "1e400", "18446744073709551615", "123456789012345678901234567890", "9223372036854775807", "1:20",
    "2024-01-02", "0x", "1.2.3", "+inf", "yes", "Off", "n", "yEs", "tRUE", "~", "Null", "", r#""yes""#, "'0644'",
    "!!str 12", r#"!!int "12""#, "!!float 1", "! 12", "!custom 12", "!!binary aGk=", "<<", "=",
    r#"{on: 1, 0644: 2, 1.5: 3, "y": 4}"#, "{a: 1, a: 2}", "{a: 1, <<: {a: 2, b: 2}, b: 3}",
    "{<<: [{a: 1}, {a: 2, b: 2}]}", r#"{"<<": 1}"#, "[&a {k: 1}, *a, {<<: *a, m: 2}]", "[&s text, *s]", "|\n  a\n  b",
    "|+\n  a\n\n", ">-\n  a\n  b\n", r#""a\x41\u00e9\_""#, "a #b", "a#b", "[a,\nb]", "\"a\nb\"", "{a:1}", "a\tb",
    "[a, b,]", "\t1", "|\n  x", "|+\n  x", "|2\n    a\n", ">\n a\n\n  b\n c\n", r##""a"#c"##, "'a'#c\nw: 'é#'#d",
    "[a]#c", "[a,#c\n b]", "|#c\n x", "a\r  b", "{1e3: 1, 1.10: 2}", "1__0", "_1", "0_8", "+.5", "1e+3", "0x_1", "-0",
    "-0.0", "1e21", "0o8", ".1_0", "2001-01-01T00:00:00Z", "!!timestamp 2001-01-01", "!!set {a}", "[a: b, ? c, d:e]",
    "{a: }", "[\n \ta]", r#"{"a":1}"#, "\n- a\n-\n  - b", "a\n  b\n\n  c",
];

/// Of the files, with `YAML` for the first lines of an object, and `JSON` for the start of one.
fn spelled(file: &str) -> String {
    file.replace("YAML", "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n")
        .replace("JSON", r#"{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "v": "#)
}

/// What kubectl reads from the files, with no cluster, or why it refuses one.
fn kubectl(files: &[Vec<u8>]) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    for (index, file) in files.iter().enumerate() {
        fs::write(folder.path().join(format!("{index:04}.yaml")), file).unwrap();
    }
    let mut command = Command::new(Program::Kubectl.locate(&|line| eprintln!("{line}")).unwrap());
    command.args(["label", "--local", "--output=json", "absent-", "--filename"]).arg(folder.path());
    let output = command.env_clear().env("HOME", folder.path()).output().unwrap();
    let objects = Deserializer::from_slice(&output.stdout).into_iter().map(|object| content(object.unwrap()));
    if output.status.success() { Ok(objects.collect()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// Without the labels that the command adds.
fn content(mut object: Value) -> Value {
    object["metadata"].as_object_mut().unwrap().remove("labels");
    object
}

fn compare(files: &[Vec<u8>]) {
    let mut theirs = kubectl(files).unwrap().into_iter();
    for file in files {
        let shown = String::from_utf8_lossy(&file[..file.len().min(300)]);
        for ours in rondo_yaml::objects(file).unwrap_or_else(|error| panic!("{error} in {shown:?}")) {
            assert_eq!(Some(ours.object), theirs.next(), "{shown:?}");
        }
    }
    assert_eq!(theirs.next(), None);
}

#[test]
fn values_have_kubectls_types() {
    compare(&VALUES.iter().map(|value| (spelled("YAMLv: ") + value).into_bytes()).collect::<Vec<_>>());
}

#[test]
fn files_are_read_in_every_encoding_and_with_either_line_end() {
    let files = [
        "YAMLv: |\n  é😀\n\n  b\nw: \"a\n  b\"\n",
        "---\n# note\n---\n\n--- # note\nYAML...\n---\nnull\n---#note\nYAML---",
        "YAML---\n\u{feff}YAML",
        "YAMLa: &a {k: 1}\nb:\n  <<: *a\n  m: 2\n",
        "JSON1.0}JSON1e3}\n\tJSON\"\\ud83d\\ude00\\/\"}\n",
        "YAML---\nJSON[\n\t1\n]}",
        "JSON{\"a\": 1, \"a\": 2}} null",
        "apiVersion: v1\nkind: List\nitems:\n- JSON1}\n- JSON2}\n",
    ];
    let texts = files.map(spelled).into_iter().flat_map(|text| [text.replace('\n', "\r\n"), text]);
    let encodings = |text: String| {
        let marked = format!("\u{feff}{text}");
        let wide = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        [wide(u16::to_le_bytes), wide(u16::to_be_bytes), marked.into_bytes(), text.into_bytes()]
    };
    let latin_comment = [b"# M\xfcller\n", spelled("YAML").as_bytes()].concat();
    compare(&texts.flat_map(encodings).chain([latin_comment]).collect::<Vec<_>>());
}

#[test]
fn large_files_are_read_whole() {
    let many = (0..3000).map(|n| format!("---\nYAMLv: {n}\n")).collect();
    let aliases = format!("YAMLa: &a {{k: v}}\nv: [{}]", "*a,".repeat(200));
    let deep = format!("YAMLv: {}{}", "[".repeat(70), "]".repeat(70));
    compare(&[many, aliases, deep].map(|file| spelled(&file).into_bytes()));
}

#[test]
fn what_kubectl_refuses_is_refused() {
    let bomb = (0..40).fold("YAMLa0: &a0 x".to_owned(), |text, n| format!("{text}\na{0}: &a{0} [*a{n}, *a{n}]", n + 1));
    let files = [
        "YAMLv: .inf",
        "YAMLv: {~: 1}",
        "YAMLv: \"a\n---\nb\"",
        "YAMLv:\n\t- a",
        "YAMLv: a: b",
        "YAMLv: &a 1\n---\nYAMLv: *a",
        "YAMLv: {<<: 1}",
        "JSON1e400}x",
        "JSON1",
        "[JSON1}]",
        &bomb,
    ];
    for file in files.map(spelled) {
        assert!(kubectl(&[file.clone().into()]).is_err() && rondo_yaml::objects(file.as_bytes()).is_err(), "{file}");
    }
}
