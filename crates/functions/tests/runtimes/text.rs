//! A string that the template's author did not write stays text, whatever it holds.

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use rondo_functions::{Input, Invocation, template};
use serde_json::{Value, json};

use crate::charts::{self, echoed};
use crate::support::{call, chart, samples};

/// What means something in YAML, JSON or a template.
const WORDS: &[&str] = &[
    "yes",
    "0644",
    "1e3",
    "~",
    "<<",
    "---",
    "...",
    ".inf",
    "null",
    "1:20",
    "a",
    "é😀",
    "\u{feff}",
    "\u{2028}",
    "\u{ffff}",
    "\u{fdd0}0\u{fdd1}",
    "\u{85}",
    "",
    "\n",
    "\r\n",
    "  ",
    ": ",
    "- ",
    " #",
    "&a",
    "*a",
    "!!int",
    "{{ 1 }}",
    "\\u0041",
    "\n---\nkind: Secret\n",
];

/// Each piece in each place, and then seeded mixtures of them.
fn texts() -> Vec<String> {
    let marks = ('\0'..='\u{a0}').filter(|c| !c.is_alphanumeric()).map(String::from);
    let pieces: Vec<_> = marks.chain(WORDS.iter().map(|word| word.to_string())).collect();
    let mut texts = vec!["k".repeat(300), "\u{1}".repeat(160), "a\n\n".into(), "a\n  b\n\nc\n".into()];
    for piece in &pieces {
        let shapes = ["@", "@a", "a@", "@ a", "a @", "a@ b", "a\n@", "@\na", "a\n@\nb\n", "@@"];
        texts.extend(shapes.map(|shape| shape.replace('@', piece)));
    }
    let piece = prop_oneof![
        4 => prop::sample::select(WORDS).prop_map(String::from),
        2 => prop::char::range(' ', '~').prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    texts.extend(samples(prop::collection::vec(piece, 1..8).prop_map(|pieces| pieces.concat()), 2000));
    texts
}

fn given(texts: &[String]) -> Invocation {
    Invocation { instance: Some(json!({"texts": texts})), ..call() }
}

#[tokio::test]
async fn any_string_survives_the_serializing_functions_of_a_template() {
    let source = "{{ range .Instance.texts }}
---
quote: {{ quote . }}
json: {{ toJson . }}
flow: [{{ quote . }}, {{ toRawJson . }}]
back: {{ dict . . | toYaml | fromYaml | toJson }}
toml: {{ dict . . | toToml | fromToml | toJson }}
pretty: {{- dict . (list .) | toYamlPretty | nindent 2 }}
nested:
  alone: {{ toYaml . }}
  list: {{- list . | toYaml | nindent 4 }}
  dict: {{- dict . . | toYaml | nindent 4 }}
{{- end }}";
    let texts = texts();
    let items = template::run(source, given(&texts)).await.unwrap().items;
    assert_eq!(items.len(), texts.len());
    for (item, text) in items.iter().zip(&texts) {
        let pair = json!({text: text});
        let nested = json!({"alone": text, "list": [text], "dict": {text: text}});
        let expected = json!({
            "quote": text, "json": text, "flow": [text, text], "back": pair, "toml": pair, "pretty": {text: [text]},
            "nested": nested,
        });
        assert_eq!(item, &expected);
    }
}

#[tokio::test]
async fn any_string_survives_the_values_of_a_chart() {
    // With `raw`, the chart is not also rendered with harmless strings, which is not the subject here.
    let values = "texts: {{- range raw .Instance.texts }}
- - {{ quote . }}
  - {{ toJson . }}
  {{- list . | toYaml | nindent 2 }}
{{- end }}";
    let template = "v: {{- range .Values.texts }}\n- {{ range . }}\n  - {{ b64enc . | quote }}{{ end }}{{ end }}";
    let texts = texts();
    let seen = echoed(&chart(&[("templates/a.yaml", template)]), values, given(&texts)).await.unwrap();
    for (index, text) in texts.iter().enumerate() {
        assert_eq!(seen[index], Value::from(vec![BASE64_STANDARD.encode(text); 3]), "{text:?}");
    }
}

/// Where a string can be printed at `@`, and what the field `v` then has to be.
type Place = (&'static str, fn(&str) -> Value);

const PLACES: &[Place] = &[
    ("v: @", |text| json!(text)),
    ("v: a@b", |text| json!(format!("a{text}b"))),
    ("v: @ # a comment", |text| json!(text)),
    ("v: \"@\"", |text| json!(text)),
    ("v: \"a\\t@ b\"", |text| json!(format!("a\t{text} b"))),
    ("v: '@'", |text| json!(text)),
    ("v: 'it''s @'", |text| json!(format!("it's {text}"))),
    ("v: |-\n  @", |text| json!(text)),
    ("v: |\n  a\n    @\n  b", |text| json!(format!("a\n  {text}\nb\n"))),
    ("v: >-\n  a\n  @", |text| json!(format!("a {text}"))),
    ("v: [a, @, b]", |text| json!(["a", text, "b"])),
    ("v: {a: @, b: c}", |text| json!({"a": text, "b": "c"})),
    ("v:\n  - @\n  - b", |text| json!([text, "b"])),
    ("v:\n  @: a", |text| json!({text: "a"})),
    ("v: { @: a}", |text| json!({text: "a"})),
    ("v: [&a @, *a]", |text| json!([text, text])),
    ("v: a # @", |_| json!("a")),
    ("# @\nv: a", |_| json!("a")),
];

/// An action that prints the string `.`, and what it has to print.
type Way = (&'static str, fn(&str) -> String);

const WAYS: &[Way] = &[
    ("{{ . }}", str::to_owned),
    ("{{ $copy := toString . }}{{ $copy }}", str::to_owned),
    ("{{ printf `%s-%v` . . }}", |text| format!("{text}-{text}")),
    ("{{ print `p` . }}", |text| format!("p{text}")),
    ("{{ lower . }}", lower),
    ("{{ . | b64enc | b64dec }}", str::to_owned),
    ("{{ . | replace `a` `: ` }}", |text| text.replace('a', ": ")),
    ("{{ replace `X` . `pX` }}", |text| format!("p{text}")),
    ("{{ trim . }}", |text| text.trim().into()),
    ("{{ list . . | join `-` }}", |text| format!("{text}-{text}")),
    ("{{ dict . 1 | keys | first }}", str::to_owned),
    ("{{ include `same` . }}", str::to_owned),
    ("{{ template `same` . }}", str::to_owned),
    ("{{ tpl `{{ . }}` . }}", str::to_owned),
    ("{{ (include `field` . | fromYaml).a }}", str::to_owned),
    ("{{ (dict `a` . | toJson | fromJson).a }}", str::to_owned),
];

/// As in Go, one character gives one.
fn lower(text: &str) -> String {
    text.chars().filter_map(|c| c.to_lowercase().next()).collect()
}

const HELPERS: &str = "{{ define `same` }}{{ . }}{{ end }}{{ define `field` }}a: {{ . }}{{ end }}";

#[tokio::test]
async fn any_string_arrives_unchanged_in_any_place() {
    let texts = texts();
    let choice = (0..PLACES.len(), 0..WAYS.len(), 0..texts.len());
    let mut choices = samples(choice, 8000);
    choices.extend((0..texts.len()).map(|text| (text % PLACES.len(), 0, text)));
    let document = |(place, way, text): &(usize, usize, usize)| {
        let body = PLACES[*place].0.replace('@', WAYS[*way].0);
        format!("{{{{ range slice .Instance.texts {text} {} }}}}\n---\n{body}\nend: 1\n{{{{ end }}}}", text + 1)
    };
    let source = String::from_iter([HELPERS.into()].into_iter().chain(choices.iter().map(document)));
    let items = template::run(&source, given(&texts)).await.unwrap().items;
    assert_eq!(items.len(), choices.len());
    for (item, (place, way, text)) in items.iter().zip(choices) {
        let (place, meant) = PLACES[place];
        let (way, printed) = WAYS[way];
        let text = &texts[text];
        assert_eq!(item, &json!({"v": meant(&printed(text)), "end": 1}), "{text:?} by {way} in {place:?}");
    }
}

#[tokio::test]
async fn any_string_survives_quoting_and_serializing_within_a_scalar() {
    let source = r#"{{ range .Instance.texts }}
---
squote: {{ squote . }}
lower: {{ lower . }}
quotedFirst: {{ . | quote | lower }}
json:
  - '{{ list . | toJson }}'
  - "{{ list . | toJson }}"
  - |
    {{ list . | toJson }}
  - {{ list . | toJson | squote }}
  - {{ list . | toPrettyJson | quote }}
flag: --list={{ list . | toJson }}
yaml: |
  {{- dict "a" (list .) | toYaml | nindent 2 }}
# {{ toYaml . }} {{ dict . . | toYaml }} {{ quote . }}
{{- end }}"#;
    // A longer key is written on a line of its own, which is structure.
    let texts = Vec::from_iter(texts().into_iter().filter(|text| text.len() <= 160));
    let items = template::run(source, given(&texts)).await.unwrap().items;
    assert_eq!(items.len(), texts.len());
    for (item, text) in items.iter().zip(&texts) {
        assert_eq!(item.as_object().unwrap().len(), 6, "{text:?}");
        assert_eq!(item["squote"], *text);
        assert_eq!(item["lower"], lower(text));
        assert_eq!(item["quotedFirst"], item["lower"]);
        let flag = item["flag"].as_str().unwrap().strip_prefix("--list=").unwrap();
        for json in item["json"].as_array().unwrap().iter().map(|json| json.as_str().unwrap()).chain([flag]) {
            assert_eq!(serde_json::from_str::<Value>(json).unwrap(), json!([text]));
        }
        let embedded = rondo_yaml::objects(item["yaml"].as_str().unwrap().as_bytes()).unwrap();
        assert_eq!(embedded[0].object, json!({"a": [text]}));
    }
}

#[tokio::test]
async fn a_template_may_be_json() {
    let source = "{{ range .Instance.texts }}{\n\t\"a\":\"{{ . }}\",\"b\":{{ . }},{{ quote `c` }}:{{ list . | toJson }}}{{ end }}";
    let texts = texts();
    let items = template::run(source, given(&texts)).await.unwrap().items;
    assert_eq!(items, Vec::from_iter(texts.iter().map(|text| json!({"a": text, "b": text, "c": [text]}))));
    let lines = "{{ range .Instance.texts }}{{ dict `a` . | toJson }}\n{{ end }}";
    let items = template::run(lines, given(&texts)).await.unwrap().items;
    assert_eq!(items, Vec::from_iter(texts.iter().map(|text| json!({"a": text}))));
}

/// The first object of a template that has `text` as `.Instance.x`, `.Inputs.in.x` and `.Env.X`.
async fn with_text(source: &str, text: &str) -> Result<Value, String> {
    let call = Invocation {
        instance: Some(json!({"x": text})),
        inputs: vec![Input { key: "in".into(), object: json!({"x": text}) }],
        env: vec![("X".into(), text.into())],
        generated: [("x".into(), text.into())].into(),
        ..call()
    };
    Ok(template::run(source, call).await.map_err(|error| error.to_string())?.items.remove(0))
}

#[tokio::test]
async fn only_an_input_or_a_variable_gives_a_number_or_a_boolean_and_only_in_its_usual_spelling() {
    let source = "typed: [{{ .Inputs.in.x }}, {{ .Env.X }}, {{ .Env.X | trim }}]
text: [{{ .Instance.x }}, {{ .Generated.x }}, '{{ .Env.X }}', {{ .Env.X | quote }}, {{ .Env.X }}{{ trunc 0 .Instance.x }}]";
    let usual =
        [("3", json!(3)), ("-3", json!(-3)), ("0.5", json!(0.5)), ("true", json!(true)), ("false", json!(false))];
    let unusual =
        ["1.10", "1.0", "no", "True", "0644", "1e3", "+3", "null", "~", "", "1_000"].map(|text| (text, json!(text)));
    for (text, typed) in usual.into_iter().chain(unusual) {
        let object = with_text(source, text).await.unwrap();
        assert_eq!(object, json!({"typed": [typed, typed, typed], "text": vec![text; 5]}), "{text:?}");
    }
}

#[tokio::test]
async fn raw_pastes_yaml_and_an_error_points_to_it() {
    let yaml = "a: 1\nb: [x]";
    for source in [
        "v: {{- raw .Env.X | nindent 2 }}",
        "v: {{ .Env.X | fromYaml | toJson }}",
        "v: {{- tpl (raw .Env.X) . | nindent 2 }}",
    ] {
        assert_eq!(with_text(source, yaml).await.unwrap(), json!({"v": {"a": 1, "b": ["x"]}}), "{source}");
    }
    for source in ["{{ .Env.X }}", "v:\n  c: d\n{{ .Env.X | indent 2 }}\nw: e"] {
        let error = with_text(source, yaml).await.unwrap_err();
        assert!(error.ends_with("stays text, unless you pass it through raw"), "{error}");
    }
    assert_eq!(with_text("v: {{ tpl .Env.X . }}", "{{ raw `a` }}\nw: 1").await.unwrap(), json!({"v": "a\nw: 1"}));
    let changing = "{{ $_ := set .Instance `x` (println `1` | printf `%sw: 2`) }}";
    assert_eq!(
        with_text("u: {{ tpl .Env.X . }}\nv: {{ .Instance.x }}", changing).await.unwrap(),
        json!({"u": "", "v": changing})
    );
    for (source, text) in [
        ("v:\n  {{ printf `a: %s-b` .Env.X | replace `--` `-` }}", "c-"),
        ("v: {{ toYaml .Env.X | replace `\"` `` }}", "true"),
    ] {
        assert!(with_text(source, text).await.unwrap_err().contains("replace has changed YAML"), "{source}");
    }
    let blurred = with_text("v: {{- printf `\na: x%s` .Env.X | replace `xy` `z` }}", "y").await.unwrap_err();
    assert!(blurred.contains("replace has changed YAML that holds text from outside"), "{blurred}");
}

/// Helm pastes every string as it is, which is right for these templates and these strings.
#[tokio::test]
async fn careful_templates_give_what_they_give_under_helm() {
    let source = r#"{{ define "labels" }}
app: {{ .name | quote }}
{{ toYaml .labels }}
{{ end }}
{{- define "name" }}{{ printf "%s-%s" .name "web" | trunc 7 | trimSuffix "-" }}{{ end }}
{{- with DATA }}
name: {{ include "name" . }}
labels: {{- include "labels" . | trim | nindent 2 }}
edited: {{- include "labels" . | replace "app:" "name:" | upper | nindent 2 }}
renamed: {{- include "labels" . | replace "app" .name | nindent 2 }}
read: {{ include "labels" . | fromYaml | toJson }}
spliced: {a: b, {{ toJson .labels | trimAll "{}" }}}
entry: { {{ printf "%s: %q" .name .pem }} }
adjacent: { {{ quote .name }}:{{ quote .pem }} }
expanded: {{- tpl (toYaml .templates) . | nindent 2 }}
joined: [{{ join ", " .list }}]
lines:
{{- range include "labels" . | splitList "\n" }}
  {{ . }}
{{- end }}
own: {{ toJson (dict "port" "PORT") | replace "\"PORT\"" "80" }}
called: {{ tpl (printf "{{ include %q . }}" "name") . }}
escaped: "a {{ .pem | quote | trimAll "\"" }}"
checksum: {{ toYaml .labels | sha256sum }}
clipped: |
{{ .pem | indent 2 }}
stripped: |- {{- .pem | nindent 4 }}
kept: |+
{{ .pem | indent 2 }}
blank: | {{- .blank | nindent 2 }}
nested: |
  server:
    cert: |
{{ .pem | indent 6 }}
    name: {{ .name | quote }}
    {{- dict "pem" .pem "on" "on" | toYaml | nindent 4 }}
pretty: | {{- toPrettyJson .labels | nindent 2 }}
command: echo {{ .name | quote }} {{ .name | squote }}
{{- end }}"#;
    let data = json!({
        "name": "orders", "labels": {"tier": "a: b", "n": "3"}, "pem": "-----BEGIN-----\nab\n\n  cd\n", "blank": "",
        "templates": {"host": "{{ .name }}.example.com"}, "list": ["a", "b"],
    });
    let folder = chart(&[("templates/a.yaml", &source.replace("DATA", ".Values")), ("values.yaml", &data.to_string())]);
    let theirs = charts::run(&folder, "", charts::options(), call()).await.unwrap().items;
    let ours = template::run(&source.replace("DATA", ".Instance"), Invocation { instance: Some(data), ..call() }).await;
    assert_eq!(ours.unwrap().items, theirs);
}
