//! Tests of whole syntheses, with files in place of a cluster.

use std::cell::Cell;
use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_objects::identity;
use serde_json::json;

use super::*;
use crate::Files;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n";

struct Synthesized {
    result: Result<Vec<Content>, Problem>,
    run: Run,
    mask: Mask,
}

impl Synthesized {
    fn objects(&self) -> Vec<Value> {
        self.result.as_ref().unwrap().iter().map(|content| serde_json::from_str(&content.text).unwrap()).collect()
    }

    fn message(&self) -> &str {
        self.result.as_ref().unwrap_err().message()
    }
}

/// Runs a Synthesizer with this spec for the Composition `shop/web`.
async fn with_files(spec: Value, files: Files<'_>) -> Synthesized {
    let synthesizer = serde_json::from_value(json!({"metadata": {"name": "s"}, "spec": spec})).unwrap();
    let composition = serde_json::from_value(json!({"metadata": {"namespace": "shop", "name": "web"}})).unwrap();
    let job = identity::job(&composition, "1");
    let runtimes = Runtimes {
        timeout: Duration::from_secs(120),
        pods: None,
        clusters: None,
        files: Some(files),
        local_commands: true,
        chart_folders: false,
    };
    let mut run = Run::default();
    let mut mask = Mask::default();
    let result =
        synthesize(&runtimes, &synthesizer, &composition, &job, RunInputs::default(), &mut run, &mut mask).await;
    Synthesized { result, run, mask }
}

async fn without_files(spec: Value) -> Synthesized {
    with_files(spec, &|_, _| None).await
}

/// The spec of a program that prints this text.
fn printing(text: &str) -> Value {
    json!({"command": ["printf", "%s", text]})
}

#[tokio::test]
async fn patches_apply_to_templates_and_programs_alike() {
    for mut spec in [json!({"template": CONFIG_MAP}), printing(CONFIG_MAP)] {
        spec["patches"] = json!([{"target": {"kind": "ConfigMap"}, "patch": "data: {patched: 'yes'}"}]);
        assert_eq!(without_files(spec).await.objects()[0]["data"], json!({"patched": "yes"}));
    }
}

#[tokio::test]
async fn looking_up_a_secret_seals_every_object_and_is_recorded() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"password": "aHVudGVyMg=="}});
    let template = format!("{{{{ $_ := lookup `v1` `Secret` `` `s` }}}}{CONFIG_MAP}");

    let found = with_files(json!({"template": template}), &|_, _| Some(secret.clone())).await;
    assert!(found.result.unwrap()[0].sealed && found.mask.is_in("hunter2"));

    let absent = without_files(json!({"template": template})).await;
    assert!(!absent.result.unwrap()[0].sealed);
    assert_eq!(absent.run.lookups.objects[0].object.name, "s");
}

#[tokio::test]
async fn only_a_program_has_the_secrets_of_its_output_hidden_from_the_outputs() {
    let holder = json!({"data": {"password": "hunter2"}});
    for (mut spec, expected) in
        [(json!({"template": SECRET}), json!({"seen": "hunter2"})), (printing(SECRET), json!({}))]
    {
        spec["outputs"] = "seen: {{ (lookup `v1` `ConfigMap` `` `a`).data.password }}".into();
        let synthesized = with_files(spec, &|_, _| Some(holder.clone())).await;
        assert!(synthesized.result.is_ok() && synthesized.mask.is_in("hunter2"));
        assert_eq!(json!(synthesized.run.outputs), expected);
    }
}

#[tokio::test]
async fn an_unlisted_lookup_is_refused_unless_it_is_of_an_own_object() {
    let lookup = "{{ $_ := lookup `v1` `ConfigMap` `other` `a` }}";
    let refused = without_files(json!({"template": format!("{lookup}{CONFIG_MAP}")})).await;
    assert!(refused.message().contains("it may not look up ConfigMap other/a"), "{}", refused.message());

    let own = CONFIG_MAP.replace("{name: a}", "{name: a, namespace: other}");
    assert!(without_files(json!({"template": format!("{lookup}{own}")})).await.result.is_ok());

    let failed = without_files(json!({"template": format!("{lookup}{{{{ fail `no` }}}}")})).await;
    assert!(failed.message().contains("; without it: "), "{}", failed.message());
}

#[tokio::test]
async fn a_program_that_keeps_asking_for_lookups_is_stopped() {
    let lookup = "{apiVersion: rondo.dev/v1, kind: Lookup, metadata: {name: k}, \
                  resource: {apiVersion: v1, kind: ConfigMap, name: a}}";
    let synthesized = without_files(printing(&format!("---\n{lookup}"))).await;
    assert!(synthesized.message().ends_with("after the limit of 5 rounds: k"), "{}", synthesized.message());
}

#[tokio::test]
async fn a_limited_reach_covers_only_the_namespaces_that_the_output_creates() {
    let in_namespace = async |name: &str| {
        let namespace = format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}");
        let inside = CONFIG_MAP.replace("{name: a}", &format!("{{name: a, namespace: {name}}}"));
        without_files(json!({"template": format!("{namespace}\n---\n{inside}"), "writes": [{"kind": "Other"}]})).await
    };
    assert_eq!(in_namespace("fresh").await.run.reach.unwrap().namespaces, ["fresh"]);
    assert!(matches!(in_namespace("kube-public").await.result, Err(Problem::Permanent(_))));
}

#[tokio::test]
async fn the_crds_of_the_files_are_listed_once_and_decide_the_scope() {
    let listings = Cell::new(0);
    let files = |asked: &ObjectRef, _live| {
        listings.set(listings.get() + 1);
        let crd = json!({"spec": {"group": "example.com", "names": {"kind": "Global"}, "scope": "Cluster"}});
        Some(rondo_objects::lists::new(&asked.kind, vec![crd]))
    };
    let template =
        "{{ range until 3 }}\n---\napiVersion: example.com/v1\nkind: Global\nmetadata:\n  name: g{{ . }}{{ end }}";
    let synthesized = with_files(json!({"template": template, "writes": [{"kind": "Other"}]}), &files).await;
    assert!(synthesized.message().contains("{group: example.com, kind: Global}"), "{}", synthesized.message());
    assert_eq!(listings.get(), 1);
}
