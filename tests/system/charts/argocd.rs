//! `rondo import argocd`. Argo CD does not run here: the test writes the objects as it would.

use rondo_objects::meta::LAST_APPLIED;

use super::import::take_over;
use super::{Server, helm_for, with_helm};
use crate::support::*;

const MANAGER: &str = "argocd-controller";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// Renders the server's chart as Argo CD does, and applies the ConfigMaps server-side and the rest client-side.
fn sync(world: &World, server: &Server) -> Vec<Value> {
    let mut template = helm_for(plane().kubeconfig(), world.folder.path());
    template.args(["template", "app", "web", "--no-hooks", "--set=bytes=10485760,tier=gold"]);
    let printed = template.arg(format!("--repo=http://{}/public", server.address)).output().unwrap().stdout;

    let objects = parse(&String::from_utf8(printed).unwrap());
    for object in &objects {
        let tracked = object.clone().note(TRACKING_ID, "shop:object");
        if object["kind"] == "ConfigMap" {
            world.apply_as(MANAGER, &tracked);
        } else {
            world.create_as(MANAGER, &tracked.clone().note(LAST_APPLIED, &tracked.to_string()));
        }
    }
    objects
}

/// Steps for the reader of the guide, after which the Application `web` has deployed a chart.
pub fn as_argo_cd_leaves_a_cluster() -> String {
    let server = Server::start();
    let web = deployment("web", "web:1").with(json!({"spec": {"replicas": "REPLICAS"}}));
    server.publish(
        "1.0.0",
        &[("templates/a.yaml", &web.to_string().replace(r#""REPLICAS""#, "{{ .Values.replicaCount }} "))],
    );
    let deployed = web.with(json!({"spec": {"replicas": 2}})).note(TRACKING_ID, "web:apps/Deployment:shop/web");

    let mut crd = widget_crd("any").with(json!({"metadata": {"name": "applications.argoproj.io"}}));
    crd["spec"]["group"] = "argoproj.io".into();
    crd["spec"]["names"] = json!({"kind": "Application", "plural": "applications"});
    crd["spec"]["versions"][0]["name"] = "v1alpha1".into();
    let helm = json!({"parameters": [{"name": "replicaCount", "value": "2"}]});
    let application = object("argoproj.io/v1alpha1", "Application", "web").with(json!({
        "metadata": {"namespace": "argocd", "finalizers": ["resources-finalizer.argocd.argoproj.io"]},
        "spec": {
            "source": {"repoURL": format!("http://{}/public", server.address), "chart": "web", "targetRevision": "1.*", "helm": helm},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"},
        },
    }));

    let files = [
        ("given", format!("{}\n---\n{}\n---\n{crd}", namespace("argocd"), namespace("shop"))),
        ("application", application.to_string()),
        ("deployed", deployed.to_string()),
    ];
    let commands = [
        "kubectl apply -f given.yaml",
        "kubectl wait crd/applications.argoproj.io --for condition=Established",
        "kubectl create -f application.yaml",
        &format!("kubectl -n shop apply --field-manager {MANAGER} -f deployed.yaml"),
    ];
    let files = files.map(|(name, text)| format!("```yaml\n# {name}.yaml\n{text}\n```\n"));
    format!("{}```console\n{}```", files.concat(), commands.map(|command| format!("$ {command}\n…\n")).concat())
}

#[test]
fn an_application_is_taken_over_with_no_hook_and_no_change() {
    let mut web = deployment("web", "web:{{ .Values.tier }}");
    web["spec"]["template"]["metadata"]["annotations"] = json!({"installed": "{{ .Release.IsInstall }}"});
    let settings = kv("settings", "{{ .Values.bytes }} {{ .Values.tier }}");
    let login = secret("login", json!({"password": "{{ randAlpha 20 }}"}));
    let seed = job("seed", "tool").note("helm.sh/hook", "pre-install,pre-upgrade");
    let world = with_helm(World::idle());
    let server = super::chart_of(&[&web, &settings, &login, &seed]);
    let objects = sync(&world, &server);
    let state = || Vec::from_iter(objects.iter().map(|object| world.live(object).with(json!({"metadata": null}))));
    let before = state();

    let import = |tier: &str| {
        let parameters = json!([{"name": "bytes", "value": "10485760"}]);
        let helm = json!({"releaseName": "app", "valuesObject": {"tier": tier}, "parameters": parameters});
        let source = json!({"repoURL": format!("http://{}/public", server.address), "chart": "web", "targetRevision": "1.0.0", "helm": helm});
        let spec = json!({"source": source, "destination": {"namespace": world.namespace}});
        let file = world.folder.path().join("application.json");
        std::fs::write(
            &file,
            object("argoproj.io/v1alpha1", "Application", "shop").with(json!({"spec": spec})).to_string(),
        )
        .unwrap();
        world.command(&["import", "argocd", "-f"]).arg(file).output().unwrap()
    };
    let refusal = String::from_utf8(import("silver").stderr).unwrap();
    assert_has(&refusal, "settings: data.k would change");
    assert_has(&refusal, "web: spec.template.spec.containers[0].image would change");

    take_over(&world, import("gold"));

    assert_eq!(state(), before);
    assert!(!world.exists(&seed));
    for live in objects.iter().map(|object| world.live(object)) {
        assert!(live.marked() && !managed_by(&live, MANAGER) && live["metadata"]["annotations"][TRACKING_ID].is_null());
    }
}
