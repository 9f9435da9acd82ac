//! The Helm chart that installs Rondo. tests/cluster/install runs it in pods.

use std::collections::BTreeMap;
use std::process::Command;

use rondo_objects::json::text;

use crate::author::{Ran, rondo, run};
use crate::charts::helm;
use crate::support::*;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/chart");

/// Runs `helm template` on the chart.
fn render(namespace: &str, values: &Value) -> Ran {
    run(Command::new(helm()).args(["template", "any", CHART, "--values=-", "-n", namespace]), &values.to_string())
}

/// The objects of a YAML stream, by `KIND NAMESPACE NAME`.
fn by_name(stream: &str) -> BTreeMap<String, Value> {
    let name = |one: &Value| ["/kind", "/metadata/namespace", "/metadata/name"].map(|path| text(one, path)).join(" ");
    parse(stream).into_iter().map(|object| (name(&object), object)).collect()
}

#[test]
fn it_gives_what_rondo_manifests_prints() {
    let narrow = json!({
        "inputs": ["configmaps", "secrets"],
        "outputs": ["configmaps", "ingresses.networking.k8s.io", "namespaces"],
        "serviceAccounts": ["a", "b"],
    });
    for (namespace, values, flags) in [
        ("rondo-system", json!({}), ""),
        (
            "rondo-system",
            json!({"crds": false, "image": "a/b:c", "nats": {"url": "tls://a,tls://b"}}),
            "--no-crds --image=a/b:c --nats-url=tls://a,tls://b",
        ),
        ("123", json!({"subjectPrefix": "east-1", "nats": {"tls": true}}), "--subject-prefix=east-1 --nats-tls"),
        (
            "ops",
            json!({"rights": narrow}),
            "--inputs=configmaps,secrets --outputs=configmaps,ingresses.networking.k8s.io,namespaces --service-accounts=a,b",
        ),
        (
            "ops",
            json!({"rights": {"inputs": [], "outputs": ["secrets"], "serviceAccounts": [], "apiGroups": ["a.example.com"]}}),
            "--inputs= --outputs=secrets --service-accounts= --api-groups=a.example.com",
        ),
        ("ops", json!({"rights": {"apiGroups": []}}), "--api-groups="),
        (
            "ops",
            json!({"assignedUser": true, "nats": {"image": "a.example.com/nats:2"}}),
            "--assigned-user --nats-image=a.example.com/nats:2",
        ),
    ] {
        let mut command = rondo(CHART.as_ref(), &["manifests", "--system-namespace", namespace]);
        let mut wanted = by_name(&run(command.args(flags.split_whitespace()), "").exits(0).out);
        // The chart has no Namespace, because Helm keeps its record there and so needs it first.
        wanted.remove(&format!("Namespace  {namespace}"));
        // Without this annotation, uninstalling the chart would delete the CRDs.
        for crd in wanted.values_mut().filter(|object| object["kind"] == "CustomResourceDefinition") {
            crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
        }

        let given = by_name(&render(namespace, &values).exits(0).out);
        assert_eq!(Vec::from_iter(given.keys()), Vec::from_iter(wanted.keys()), "{flags}");
        for (name, object) in &wanted {
            assert_eq!(&given[name], object, "{name} with {flags}");
        }
    }

    let version = env!("CARGO_PKG_VERSION");
    let about = include_str!("../../config/chart/Chart.yaml");
    assert_has(about, &format!("\nversion: {version}\nappVersion: {version}\n"));
}

#[test]
fn on_openshift_no_pod_chooses_its_user_and_every_image_names_its_registry() {
    let mut template = Command::new(helm());
    template.args([
        "template",
        "any",
        CHART,
        "--api-versions=security.openshift.io/v1",
        "--set=image=a.example.com/rondo:1",
    ]);
    let objects = by_name(&run(&mut template, "").exits(0).out);

    let deployments = objects.values().filter(|object| object["kind"] == "Deployment");
    let pods = Vec::from_iter(deployments.map(|deployment| &deployment["spec"]["template"]["spec"]));
    assert_eq!(pods.len(), 5);
    for pod in pods {
        assert_eq!(pod["securityContext"], json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}));
        let (registry, _) = text(pod, "/containers/0/image").split_once('/').unwrap();
        assert!(registry.contains('.'), "{registry}");
    }
}

#[test]
fn settings_restart_the_stages_and_pods_take_more_fields() {
    let with = |limit: Value| {
        let values = json!({
            "settings": {"RONDO_PRUNE_LIMIT": limit, "RONDO_DEBUG": true},
            "podSpec": {"nodeSelector": {"pool": "ops"}},
            "volumes": [{"name": "edge", "secret": {"secretName": "edge"}}],
            "volumeMounts": [{"name": "edge", "mountPath": "/edge"}],
            "stages": {"applier": {"replicas": 3}},
        });
        by_name(&render("ops", &values).exits(0).out)
    };

    let [before, after] = [json!("25%"), json!(1_000_000)].map(with);
    assert_eq!(
        after["ConfigMap ops rondo-settings"]["data"],
        json!({"RONDO_PRUNE_LIMIT": "1000000", "RONDO_DEBUG": "true"})
    );

    let [before, after] = [before, after].map(|all| all["Deployment ops rondo-applier"]["spec"].clone());
    assert_ne!(before["template"]["metadata"], after["template"]["metadata"]);
    assert!(after["replicas"] == 3);
    assert!(after["template"]["spec"]["nodeSelector"]["pool"] == "ops");
    let pod = &after["template"]["spec"];
    assert!(pod["volumes"][2]["name"] == "edge");
    assert!(pod["containers"][0]["volumeMounts"][2]["mountPath"] == "/edge");
}

#[test]
fn a_mistake_in_the_values_is_named() {
    for (namespace, values, part) in [
        ("ops", json!({"rights": {"output": []}}), "output"),
        ("ops", json!({"podSpec": {"volumes": []}}), "volumes"),
        ("ops", json!({"subjectPrefix": "a.b"}), "subjectPrefix"),
        ("ops", json!({"nats": {"url": "nats://me:sesame@a"}}), "nats.url has credentials"),
        ("ops", json!({"nats": {"url": "nats://a", "tls": true}}), "nats.tls is for the bundled server"),
        ("rondo-functions", json!({}), "where functions run"),
    ] {
        assert_has(&render(namespace, &values).exits(1).err, part);
    }
}
