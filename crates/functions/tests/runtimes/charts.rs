//! Charts in folders, through the real `helm`.

use std::convert::Infallible;
use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use rondo_api::messages::ObjectRef;
use rondo_api::{Helm, keys};
use rondo_devcluster::Program;
use rondo_functions::chart::helm::{self, Capabilities, Chart, ChartOptions, RenderAs};
use rondo_functions::chart::objects::ChartObject;
use rondo_functions::chart::{Operation, hooks, objects};
use rondo_functions::{Error, Invocation, Output};
use rondo_objects::identity::Key;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{call, chart, program};

pub fn options() -> ChartOptions {
    ChartOptions { release: Key::new("north", "shop"), allow_folders: true, ..ChartOptions::default() }
}

pub async fn run(chart: &TempDir, values: &str, options: ChartOptions, call: Invocation) -> Result<Output, Error> {
    helm::install_with(|| Ok::<_, Infallible>(program(Program::Helm)));
    let spec = Helm { chart: chart.path().to_str().unwrap().into(), values: values.into(), ..Helm::default() };
    let lookup = async |asked: ObjectRef| {
        let found = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": asked.name}, "asked": asked});
        (asked.name == "there").then_some(found)
    };
    Chart::open(&spec, options, call).await?.render(RenderAs::Install, 1, &lookup).await
}

/// The objects of a chart, as they are before its hooks are placed.
async fn prepared(chart: &TempDir, values: &str) -> Vec<ChartObject> {
    let output = run(chart, values, options(), call()).await.unwrap();
    objects::prepare(output.items, output.origins)
}

/// Its objects where nothing can record that a hook has run.
async fn grouped(chart: &TempDir, values: &str, operation: Operation) -> Vec<Value> {
    let grouped = hooks::in_groups(prepared(chart, values).await, operation).unwrap();
    grouped.objects.into_iter().map(|object| object.manifest).collect()
}

fn serving(apis: &[(&str, &str)]) -> Capabilities {
    let mut capabilities = Capabilities { version: "v1.31.2-gke.7".into(), ..Capabilities::default() };
    for &(api, kind) in apis {
        capabilities.apis.entry(api.into()).or_default().insert(kind.into());
    }
    capabilities
}

/// A chart that outputs one value.
fn echo(expression: &str) -> TempDir {
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: echo}";
    chart(&[("templates/a.yaml", &format!("{head}\nv: {{{{ {expression} | toJson }}}}"))])
}

pub async fn echoed(chart: &TempDir, values: &str, call: Invocation) -> Result<Value, String> {
    let mut output = run(chart, values, options(), call).await.map_err(|error| error.to_string())?;
    Ok(output.items[0]["v"].take())
}

fn hook(kind: &str, name: &str, events: &str, weight: &str) -> String {
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", json!({"template": {"spec": {}}, "backoffLimit": "{{ .Values.tries }}"})),
        "Pod" => ("v1", json!({"containers": [{"image": "{{ .Values.tries }}", "env": [{"name": "OWN"}]}]})),
        _ => ("v1", Value::Null),
    };
    let field = if name.ends_with('-') { "generateName" } else { "name" };
    let metadata = json!({field: name, "annotations": {"helm.sh/hook": events, "helm.sh/hook-weight": weight}});
    format!("---\n{}\n", json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
}

/// The names of the objects that have an annotation, each with its value.
fn noted(items: &[Value], key: &str) -> Value {
    let entry = |item: &Value| {
        Some((item["metadata"]["name"].as_str()?.to_owned(), item["metadata"]["annotations"].get(key)?.clone()))
    };
    items.iter().filter_map(entry).collect()
}

#[tokio::test]
async fn values_come_from_inputs_and_lie_over_the_defaults() {
    let template = "v: {{ list .Release.Name .Release.Namespace .Values | toJson }}";
    let chart = chart(&[("templates/a.yaml", template), ("values.yaml", "{size: small, tier: free, gone: 1}")]);
    let values = "size: {{ .Inputs.config.data.size }}\ngone: null";
    assert_eq!(echoed(&chart, values, call()).await, Ok(json!(["shop", "north", {"size": "large", "tier": "free"}])));
    assert_eq!(echoed(&chart, "", call()).await.unwrap()[2]["size"], "small");
}

#[tokio::test]
async fn faults_name_the_line_of_the_values_or_the_file_of_the_chart() {
    let failing = echo("required `give a size` .Values.size");
    for (values, message) in [
        ("a: 1\nb: {{ .Env.NONE }}", "template line 2: .Env.NONE is missing"),
        ("{{/*\n*/ -}}\n- a", "template line 3: the values are invalid at line 1: expected a mapping, found a list"),
        ("a: 1\n---\nb: 1", "template line 3: the values are invalid at line 3: expected one document, found a second"),
        ("", "helm: execution error at (web/templates/a.yaml:4:6): give a size"),
    ] {
        assert_eq!(echoed(&failing, values, call()).await.unwrap_err(), message);
    }
}

#[tokio::test]
async fn a_field_cannot_become_a_flag_and_a_folder_must_be_allowed() {
    let chart = echo("1");
    let flag =
        run(&chart, "", ChartOptions { release: Key::new("north", "--help"), ..options() }, call()).await.unwrap_err();
    assert!(flag.to_string().contains("invalid release name"), "{flag}");
    let folder = run(&chart, "", ChartOptions { allow_folders: false, ..options() }, call()).await.unwrap_err();
    assert!(folder.to_string().contains("is a folder, which is for `rondo dev`"), "{folder}");
}

#[tokio::test]
async fn a_chart_that_never_ends_is_stopped() {
    let endless = chart(&[("templates/a.yaml", "{{ range 1000000000000 }}{{ end }}")]);
    let outcome = run(&endless, "", options(), Invocation { timeout: Duration::from_millis(300), ..call() }).await;
    assert!(matches!(outcome, Err(Error::Timeout { .. })), "{outcome:?}");
}

#[tokio::test]
async fn hooks_are_sorted_by_event_and_weight() {
    let hooks = [
        hook("Job", "b", "pre-install,pre-upgrade", "0"),
        hook("Job", "a", "Pre-Install, post-upgrade", "none"),
        hook("ServiceAccount", "z", "pre-install,post-install,pre-delete", "0"),
        hook("Secret", "password", "pre-install", "0"),
        hook("Secret", "settings", "pre-upgrade", "-5"),
        hook("Job", "migrate", "post-install,pre-upgrade", "10"),
        hook("Pod", "notify", "post-install", "9"),
        hook("Pod", "check", "test", "0"),
        hook("Job", "tidy", "pre-delete,post-rollback", "0"),
    ];
    let chart = chart(&[("templates/hooks.yaml", &hooks.concat()), ("templates/a.yaml", "metadata: {name: main}")]);
    let events = async |operation| {
        let entries = hooks::by_event(prepared(&chart, "tries: 1").await, operation, "synthesis").unwrap();
        let line = |ChartObject { manifest: entry, .. }: &ChartObject| {
            let all = [entry].into_iter().chain(entry["objects"].as_array().into_iter().flatten());
            Vec::from_iter(all.filter_map(|one| one["metadata"]["name"].as_str())).join(" ")
        };
        Vec::from_iter(entries.iter().map(line)).join(", ")
    };
    let install = "pre-install password z a b, main, post-install z notify migrate, pre-delete z tidy";
    assert_eq!(events(Operation::Install).await, install);
    let upgrade = "pre-upgrade settings b migrate, main, post-upgrade a, pre-delete z tidy";
    assert_eq!(events(Operation::Upgrade).await, upgrade);
    assert_eq!(events(Operation::TakeOver).await, "main, pre-delete z tidy");

    let first = grouped(&chart, "tries: 1", Operation::Install).await;
    let groups =
        json!({"z": "-10000", "password": "-10000", "a": "-9999", "b": "-9998", "notify": "10000", "migrate": "10001"});
    assert_eq!((noted(&first, keys::READINESS_GROUP), first.len()), (groups, 7));
    assert_eq!(noted(&first, keys::HEALTH), json!({"a": "auto", "b": "auto", "migrate": "auto"}));
    assert_eq!(noted(&first, keys::DISABLE_UPDATES), json!({"password": "true"}));

    let mut later = grouped(&chart, "tries: 1", Operation::Upgrade).await;
    let groups = noted(&later, keys::READINESS_GROUP);
    assert_eq!((&groups["migrate"], &groups["a"]), (&json!("-9997"), &json!("10000")));
    later.retain(|item| item["metadata"]["name"] != "settings");
    let specs = |items: &[Value]| items.iter().map(|item| item["spec"].clone()).collect::<Vec<_>>();
    assert_eq!(specs(&first), specs(&later), "a new place must not run a hook again");
}

#[tokio::test]
async fn any_change_to_a_hook_in_a_group_changes_what_is_immutable_in_it() {
    let hooks =
        [("Job", "job"), ("Pod", "pod"), ("Job", "any-")].map(|(kind, name)| hook(kind, name, "pre-install", ""));
    let chart = chart(&[("templates/hooks.yaml", &hooks.concat())]);
    let marks = async |values| {
        let mut items = grouped(&chart, values, Operation::Install).await;
        items.sort_by_key(|item| item["metadata"]["name"].to_string());
        assert_eq!(items[2]["spec"]["containers"][0]["env"][0]["name"], "OWN");
        let pointers = ["/metadata/name", "/spec/template/metadata", "/spec/containers/0/env/1"];
        items.iter().zip(pointers).map(|(item, at)| item.pointer(at).unwrap().clone()).collect::<Vec<_>>()
    };
    let (one, two) = (marks("tries: 1").await, marks("tries: 2").await);
    assert!(one.iter().zip(&two).all(|(one, two)| one != two), "{one:?}");
}

#[tokio::test]
async fn crds_and_kept_objects_are_never_pruned() {
    let own = "metadata: {name: own, annotations: {helm.sh/hook: pre-install, eno.azure.io/readiness-group: '7'}}";
    let chart = chart(&[
        ("crds/a.yaml", "---\nmetadata: {name: first}\n---\nmetadata: {name: second}"),
        ("charts/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 1.0.0}"),
        ("charts/crds/crds/deep/a.json", r#"{"metadata": {"name": "third"}}"#),
        ("charts/crds/templates/crds/a.yaml", "metadata: {name: templated}"),
        ("templates/a.yaml", "metadata: {name: kept, annotations: {helm.sh/resource-policy: Keep}}"),
        ("templates/b.yaml", own),
    ]);
    let output = grouped(&chart, "", Operation::Install).await;
    assert_eq!(
        noted(&output, keys::PRUNE),
        json!({"first": "false", "second": "false", "third": "false", "kept": "false"})
    );
    let groups = json!({"first": "-20000", "second": "-20000", "third": "-20000", "own": "7"});
    assert_eq!(noted(&output, keys::READINESS_GROUP), groups);
    assert_eq!(prepared(&chart, "").await.last().unwrap().file, "web/templates/b.yaml");
}

#[tokio::test]
async fn no_text_of_a_manifest_decides_which_file_it_came_from() {
    let posing = |file: &str, name: &str| format!("---\n# Source: {file}\nmetadata: {{name: {name}}}\n");
    let generated = posing("up/templates/crds.yaml", "first") + &posing("web/templates/a.yaml", "second");
    let chart = chart(&[
        ("crds/generated.yaml", &format!("\u{feff}{generated}")),
        ("crds/old.yaml", &format!("{}metadata: {{name: third}}", "#\r".repeat(9))),
        ("templates/a.yaml", &format!("metadata: {{name: plain}}\n---\n{}", posing("web/crds/a.yaml", "poser"))),
    ]);
    let packed = chart.path().join("charts/sub.tgz");
    std::fs::create_dir(packed.parent().unwrap()).unwrap();
    let mut archive = tar::Builder::new(GzEncoder::new(std::fs::File::create(packed).unwrap(), Compression::fast()));
    let subchart = crate::support::chart(&[
        ("Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("crds/a.yaml", &posing("sub/templates/a.yaml", "fourth")),
    ]);
    archive.append_dir_all("sub", subchart.path()).unwrap();
    archive.into_inner().unwrap().finish().unwrap();

    let output = grouped(&chart, "", Operation::Install).await;
    let kept = json!({"first": "false", "second": "false", "third": "false", "fourth": "false"});
    assert_eq!((noted(&output, keys::PRUNE), output.len()), (kept, 6));
}

#[tokio::test]
async fn a_hook_that_holds_data_is_not_recreated() {
    let hooks = [hook("PersistentVolumeClaim", "data", "pre-upgrade", ""), hook("Job", "job", "pre-upgrade", "")];
    let output = grouped(&chart(&[("templates/hooks.yaml", &hooks.concat())]), "tries: 1", Operation::Upgrade).await;
    assert_eq!(noted(&output, keys::ON_IMMUTABLE), json!({"job": "recreate"}));
}

#[tokio::test]
async fn a_broken_api_stops_only_the_charts_that_ask_for_its_kinds() {
    let mut capabilities = serving(&[("v1", "Secret")]);
    capabilities.apis.insert("example.com/v1".into(), (0..3000).map(|n| format!("Kind{n}")).collect());
    capabilities.apis.insert("down.example.com/v1".into(), Default::default());
    capabilities.broken.push(("down.example.com/v1".into(), "no answer".into()));
    let options = || ChartOptions { capabilities: Some(capabilities.clone()), ..options() };
    let asking =
        |api: &str| echo(&format!("list .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has `{api}`)"));
    for api in ["example.com/v1/Kind2999", "down.example.com/v1"] {
        assert_eq!(run(&asking(api), "", options(), call()).await.unwrap().items[0]["v"], json!(["31", true]));
    }
    let packed = chart(&[("charts/other.txt", "")]);
    let mut archive =
        GzEncoder::new(std::fs::File::create(packed.path().join("charts/sub.tgz")).unwrap(), Compression::best());
    archive.write_all("down.example.com/v1/Widget ".repeat(9).as_bytes()).and_then(|()| archive.try_finish()).unwrap();
    let cases =
        [(asking("down.example.com/v1/Widget"), ""), (echo("1"), "api: down.example.com/v1/Widget"), (packed, "")];
    for (chart, values) in cases {
        let error = run(&chart, values, options(), call()).await.unwrap_err();
        assert!(
            error.is_transient() && error.to_string().contains("down.example.com/v1, which is not answering"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn helm_is_stopped_at_the_limit_of_memory() {
    let hog = "{{ $l := list }}{{ range until 40 }}{{ $l = append $l (repeat 50000000 `a`) }}{{ end }}\
               {{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}{{ len $l }}";
    let error = run(&chart(&[("templates/a.yaml", hog)]), "", options(), call()).await.unwrap_err();
    assert_eq!(error.to_string(), "it needs more than the limit of 1024 MiB of memory");
}

#[tokio::test]
async fn a_chart_sees_only_what_is_served_and_its_own_crds() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: own}, \
               spec: {group: own.example.com, names: {kind: Own}, versions: [{name: v1, served: true}, {name: v0}]}}";
    let asked = [
        "policy/v1",
        "policy/v1/PodDisruptionBudget",
        "own.example.com/v1/Own",
        "policy/v1beta1",
        "own.example.com/v0",
    ];
    let chart =
        echo(&format!("list {}", asked.map(|api| format!("(.Capabilities.APIVersions.Has `{api}`)")).join(" ")));
    std::fs::create_dir(chart.path().join("crds")).unwrap();
    std::fs::write(chart.path().join("crds/own.yaml"), crd).unwrap();
    let capabilities = Some(serving(&[("v1", "Secret"), ("policy/v1", "PodDisruptionBudget")]));
    let output = run(&chart, "", ChartOptions { capabilities, ..options() }, call()).await.unwrap();
    assert_eq!(output.items[1]["v"], json!([true, true, true, false, false]));
}

#[tokio::test]
async fn lookups_reach_the_caller_and_an_unserved_kind_is_rendered_all_the_same() {
    let lookups = "list (lookup `v1` `Secret` `south` `there`).asked (lookup `v1` `Secret` `south` `absent`)";
    let template = format!(
        "apiVersion: later.example.com/v1\nkind: Later\nmetadata: {{name: a}}\nv: {{{{ {lookups} | toJson }}}}"
    );
    let options = ChartOptions { capabilities: Some(serving(&[("v1", "Secret")])), ..options() };
    let output = run(&chart(&[("templates/a.yaml", &template)]), "", options, call()).await.unwrap();
    let asked = json!({"apiVersion": "v1", "kind": "Secret", "namespace": "south", "name": "there"});
    assert_eq!(output.items[0]["v"], json!([asked, {}]));
}

#[tokio::test]
async fn a_schema_that_cannot_be_fetched_can_be_skipped() {
    let nobody = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let schema = json!({"$ref": format!("http://{}/schema.json", nobody.local_addr().unwrap())});
    std::thread::spawn(move || nobody.incoming().for_each(drop));
    let chart = echo("1");
    std::fs::write(chart.path().join("values.schema.json"), schema.to_string()).unwrap();

    let error = echoed(&chart, "", call()).await.unwrap_err();
    assert!(error.ends_with("set spec.helm.skipSchemaValidation)"), "{error}");

    let spec = Helm { chart: chart.path().to_str().unwrap().into(), skip_schema_validation: true, ..Helm::default() };
    let opened = Chart::open(&spec, options(), call()).await.unwrap();
    assert_eq!(opened.render(RenderAs::Install, 1, &async |_| None).await.unwrap().items[0]["v"], 1);
}

#[tokio::test]
async fn a_folder_is_told_its_revision_its_build_and_its_integers() {
    helm::install_with(|| Ok::<_, Infallible>(program(Program::Helm)));
    let chart = echo("print .Release.Revision ` ` .Chart.Version ` ` .Values.listed ` ` .Values.other");
    let spec = Helm {
        chart: chart.path().to_str().unwrap().into(),
        values: "{listed: 1000000, other: 1000000}".into(),
        integers: vec!["listed".into()],
        build_metadata: "0a1b".into(),
        ..Helm::default()
    };
    let opened = Chart::open(&spec, options(), call()).await.unwrap();
    let output = opened.render(RenderAs::Upgrade, 7, &async |_| None).await.unwrap();
    assert_eq!(output.items[0]["v"], "7 1.0.0+0a1b 1000000 1e+06");
}
