//! Makes a plan from an Application. Nothing here does I/O.

use anyhow::{Context, Result, bail, ensure};
use rondo_api::Helm;
use rondo_api::messages::ObjectRef;
use rondo_functions::chart::helm::whole_numbers;
use rondo_objects::identity::{self, Key};
use rondo_objects::json::{combine, items, text};
use serde_json::{Value, json};

use super::parameters;
use crate::commands::import::plan::Plan;
use crate::commands::import::values;

/// The ways in which an Application names the cluster that Argo CD runs in.
const OWN_CLUSTER: [(&str, &str); 2] = [("server", "https://kubernetes.default.svc"), ("name", "in-cluster")];

/// Whether an Application's objects are in the cluster that holds it.
pub fn is_for_own_cluster(application: &Value) -> bool {
    OWN_CLUSTER.iter().any(|(field, value)| application["spec"]["destination"][field] == *value)
}

/// The ApplicationSet or the other Application that manages this one, if there is one.
pub fn manager(application: &Value) -> Option<String> {
    let metadata = &application["metadata"];
    if let Some(owner) = items(&metadata["ownerReferences"]).first() {
        return Some(format!("{} {}", text(owner, "/kind"), text(owner, "/name")));
    }
    let tracking = [
        &metadata["annotations"]["argocd.argoproj.io/tracking-id"],
        &metadata["labels"]["argocd.argoproj.io/instance"],
        &metadata["labels"]["app.kubernetes.io/instance"],
    ];
    let parent = tracking.into_iter().find_map(Value::as_str)?.split(':').next()?;
    Some(format!("Application {parent}"))
}

/// The objects that Argo CD counts as the Application's, without its hooks.
pub fn tracked_objects(application: &Value) -> Vec<ObjectRef> {
    let resources = items(&application["status"]["resources"]).iter().filter(|resource| resource["hook"] != true);
    let object = |resource: &Value| {
        let api_version = format!("{}/{}", text(resource, "/group"), text(resource, "/version"));
        let kind = identity::kind(api_version.trim_start_matches('/'), text(resource, "/kind"));
        identity::object(&kind, &Key::new(text(resource, "/namespace"), text(resource, "/name")))
    };
    resources.map(object).collect()
}

/// `files` are the contents of the Application's `valueFiles`, in order.
pub fn plan(application: &Value, files: Vec<Value>) -> Result<Plan> {
    let ChartSource { source, synced_version } = chart_source(application)?;
    let settings = &source["helm"];
    let first_of = |texts: [&str; 2]| texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default().to_owned();
    let name = text(application, "/metadata/name");
    let namespace = text(application, "/spec/destination/namespace");
    let release = Key::new(
        &first_of([text(settings, "/namespace"), namespace]),
        &first_of([text(settings, "/releaseName"), name]),
    );
    ensure!(!release.namespace.is_empty(), "it has no spec.destination.namespace");

    let mut values = values_without_parameters(settings, files)?;
    let mut from_parameters = json!({});
    for parameter in items(&settings["parameters"]) {
        let value = with_variables(text(parameter, "/value"), name, namespace);
        for values in [&mut values, &mut from_parameters] {
            parameters::set(values, text(parameter, "/name"), &value, parameter["forceString"] == true)?;
        }
    }

    let url = text(source, "/repoURL");
    let mut helm = Helm {
        version: text(source, "/targetRevision").into(),
        integers: whole_numbers(&from_parameters).into_iter().map(|(path, _)| path).collect(),
        skip_schema_validation: settings["skipSchemaValidation"] == true,
        ..Default::default()
    };
    match text(source, "/chart") {
        "" => helm.chart = url.into(),
        chart => {
            helm.chart = chart.into();
            // Argo CD spells a registry without a scheme.
            helm.repo = if url.contains("://") { url.into() } else { format!("oci://{url}") };
            // A range may mean a newer chart by now.
            helm.version = first_of([synced_version, &helm.version]);
        }
    }
    Ok(Plan { release, revision: 1, helm, values, lookups: Vec::new() })
}

/// The source of an Application that is a chart.
struct ChartSource<'a> {
    source: &'a Value,
    /// The version that was last synced; empty if the status does not say.
    synced_version: &'a str,
}

fn chart_source(application: &Value) -> Result<ChartSource<'_>> {
    let synced = &application["status"]["operationState"]["syncResult"];
    let all: Vec<(&Value, &Value)> = match items(&application["spec"]["sources"]) {
        [] => vec![(&application["spec"]["source"], &synced["revision"])],
        sources => sources.iter().enumerate().map(|(index, source)| (source, &synced["revisions"][index])).collect(),
    };
    // A source with neither a chart nor a path only provides files of values.
    let has = |source: &Value, field: &str| !text(source, field).is_empty();
    let rendered: Vec<_> =
        all.into_iter().filter(|(source, _)| has(source, "/chart") || has(source, "/path")).collect();

    let [(source, version)] = rendered[..] else {
        bail!("it has {} sources of manifests, and not one", rendered.len())
    };
    let is_chart = has(source, "/chart") || text(source, "/repoURL").starts_with("oci://");
    ensure!(is_chart, "its source is a folder in Git, and not a chart in a repository or a registry");
    Ok(ChartSource { source, synced_version: version.as_str().unwrap_or_default() })
}

fn values_without_parameters(settings: &Value, files: Vec<Value>) -> Result<Value> {
    // The chart's own `values.yaml` counts anyway.
    let named = items(&settings["valueFiles"]).iter().filter_map(Value::as_str).filter(|file| *file != "values.yaml");
    let named: Vec<&str> = named.collect();
    if files.is_empty() && !named.is_empty() && settings["ignoreMissingValueFiles"] != true {
        bail!("it takes values from {}; give each such file with --values, in that order", named.join(" and "));
    }
    if let Some(first) = items(&settings["fileParameters"]).first() {
        ensure!(!files.is_empty(), "it takes {} from a file; give that value with --values", text(first, "/name"));
    }

    let inline = match &settings["valuesObject"] {
        Value::Null => values::parse(text(settings, "/values").as_bytes()).context("its helm.values are invalid")?,
        object => object.clone(),
    };
    let mut merged = json!({});
    for layer in files.into_iter().chain([inline]) {
        combine(&mut merged, layer);
    }
    Ok(merged)
}

/// A parameter's value with the two of Argo CD's variables that charts are usually given. `$$` stands for `$`.
fn with_variables(value: &str, application: &str, namespace: &str) -> String {
    let expand = |part: &str| {
        let mut part = part.to_owned();
        // The longer name goes first, since the other is its start.
        for (variable, value) in [("ARGOCD_APP_NAMESPACE", namespace), ("ARGOCD_APP_NAME", application)] {
            part = part.replace(&format!("${{{variable}}}"), value).replace(&format!("${variable}"), value);
        }
        part
    };
    Vec::from_iter(value.split("$$").map(expand)).join("$")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn application(spec: Value) -> Value {
        let mut application = json!({"metadata": {"name": "shop"}, "spec": {"destination": {"namespace": "north"}}});
        combine(&mut application["spec"], spec);
        application
    }

    #[test]
    fn parameters_lie_over_inline_values_and_those_over_files() {
        let helm = json!({
            "releaseName": "web",
            "valueFiles": ["$values/prod.yaml"],
            "values": "{b: inline, c: inline}",
            "parameters": [{"name": "c", "value": "2000000"}, {"name": "d", "value": "$ARGOCD_APP_NAMESPACE$$1"}],
        });
        let chart =
            json!({"repoURL": "registry.example.com/charts", "chart": "web", "targetRevision": "1.*", "helm": helm});
        let mut application =
            application(json!({"sources": [{"repoURL": "https://git.example.com", "ref": "values"}, chart]}));
        application["status"] = json!({"operationState": {"syncResult": {"revisions": ["0a1b", "1.4.0"]}}});

        let plan = plan(&application, vec![json!({"a": "file", "b": "file"})]).unwrap();
        assert_eq!(plan.release, Key::new("north", "web"));
        assert_eq!(plan.values, json!({"a": "file", "b": "inline", "c": 2_000_000, "d": "north$1"}));
        let expected =
            json!({"repo": "oci://registry.example.com/charts", "chart": "web", "version": "1.4.0", "integers": ["c"]});
        assert_eq!(json!(plan.helm), expected);
    }

    #[test]
    fn a_set_or_a_parent_is_named_as_the_manager() {
        let of = |metadata: Value| manager(&json!({"metadata": metadata}));
        assert_eq!(
            of(json!({"ownerReferences": [{"kind": "ApplicationSet", "name": "all"}]})).unwrap(),
            "ApplicationSet all"
        );
        assert_eq!(
            of(json!({"annotations": {"argocd.argoproj.io/tracking-id": "root:a/b:c/d"}})).unwrap(),
            "Application root"
        );
        assert_eq!(of(json!({"labels": {"team": "shop"}})), None);
    }

    #[test]
    fn what_cannot_be_imported_is_named() {
        for (spec, cause) in [
            (json!({"source": {"repoURL": "https://git.example.com", "path": "web"}}), "a folder in Git"),
            (json!({"sources": [{"chart": "a"}, {"chart": "b"}]}), "2 sources of manifests"),
            (json!({"source": {"chart": "a", "helm": {"valueFiles": ["prod.yaml"]}}}), "values from prod.yaml"),
            (json!({"source": {"chart": "a", "helm": {"values": "- 1"}}}), "helm.values are invalid"),
        ] {
            let error = plan(&application(spec), Vec::new()).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
