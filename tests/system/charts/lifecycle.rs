//! What becomes of a chart's objects in a cluster.

use rondo_devcluster::{ControlPlane, Options};

use super::{Server, echo, public, with_helm, with_values};
use crate::support::*;

#[test]
fn values_from_a_secret_stay_masked_and_sealed() {
    const PASSWORD: &str = "correct-horse-battery";
    let world = with_helm(World::idle());
    let server = Server::start();
    let failing = "{{ if .Values.fail }}{{ fail (print `bad password ` .Values.password) }}{{ end }}";
    server.publish("1.0.0", &[("templates/a.yaml", &echo(".Values.password")), ("templates/b.yaml", failing)]);
    world.apply(&secret("login", json!({"password": PASSWORD})));
    let app = world.app("app").input("login", json!({"resource": {"kind": "Secret"}}));
    let values = "password: {{ .Inputs.login.data.password | b64dec | quote }}";

    app.function(with_values(public(&server, "1.0.0"), values)).ready();
    assert_eq!(world.live(&kv("app", ""))["data"]["k"], PASSWORD);

    app.function(with_values(public(&server, "1.0.0"), &format!("{values}\nfail: true"))).fails("bad password ***");
    let seen = format!("{:?} {} {} {:?}", app.slices(), app.get(), world.log(), world.heard(""));
    assert!(!seen.contains(PASSWORD));
    assert!(!seen.contains(&base64(PASSWORD)));
}

#[test]
fn a_chart_sees_its_target_and_a_broken_api_prunes_nothing() {
    // A broken API would keep namespaces from being deleted in a shared cluster.
    let plane = ControlPlane::start(programs(), Options { audit: false, controllers: false }).unwrap();
    let world = with_helm(World::idle());
    let server = Server::start();
    let remote = Kube::new(&plane, &world.namespace);
    let kubeconfig = std::fs::read_to_string(plane.kubeconfig()).unwrap();
    world.apply(&secret("access", json!({"kubeconfig": kubeconfig})));
    remote.define(&widget_crd("there"));
    let asking = |api: &str| echo(&format!("list .Capabilities.KubeVersion (.Capabilities.APIVersions.Has `{api}`)"));
    server.publish("1.0.0", &[("templates/a.yaml", &asking("there.example.com/v1/Widget"))]);

    let broken = json!({"spec": {
        "group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": world.namespace, "name": "absent"},
    }});
    remote.apply(&object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com").with(broken));
    let survey = until("the API to be listed", || {
        block_on(remote.cluster.survey(Default::default()))
            .ok()
            .filter(|it| it.apis.iter().any(|(_, kinds)| kinds.is_err()))
    });

    let app = world.app("app").spec(json!({"target": {"kubeconfigSecret": {"name": "access"}}}));
    app.function(public(&server, "1.0.0")).ready();
    let seen = remote.live(&kv("app", ""))["data"]["k"].to_string();
    assert!(seen.contains(&survey.version) && seen.ends_with(" true]\""), "{seen}");

    server.publish("2.0.0", &[("templates/a.yaml", &asking("down.example.com/v1/Widget"))]);
    app.function(public(&server, "2.0.0")).fails("asks for a kind of down.example.com/v1, which is not answering");
    assert_eq!(remote.live(&kv("app", ""))["data"]["k"].to_string(), seen);
}

#[test]
fn one_survey_serves_everyone_while_it_is_fresh() {
    let cluster = Kube::new(plane(), "default").cluster;
    let survey = |seconds| block_on(cluster.survey(std::time::Duration::from_secs(seconds))).unwrap();
    let first = survey(3600);

    assert!(std::sync::Arc::ptr_eq(&first, &survey(3600)));
    assert!(!std::sync::Arc::ptr_eq(&first, &survey(0)));
}
