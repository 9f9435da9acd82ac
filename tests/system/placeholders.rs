//! Fields that controllers fill in, and ownership that others leave behind.

use rondo_api::keys;

use crate::support::*;

#[test]
fn what_a_controller_has_filled_in_stays_in_every_mode() {
    let certificate = base64(rcgen::generate_simple_self_signed([String::from("example.com")]).unwrap().cert.pem());
    for (flags, mode) in [(&[][..], "example.com/none"), (&[], keys::REPLACE), (&["--disable-ssa"], "example.com/none")]
    {
        let world = World::with(flags);
        let aggregation = json!({"clusterRoleSelectors": [{"matchLabels": {"part-of": world.namespace}}]});
        let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", &world.namespace)
            .with(json!({"aggregationRule": aggregation, "rules": []}));
        let client = json!({"caBundle": "Cg==", "service": {"name": "absent", "namespace": world.namespace}});
        let conversion =
            json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
        let mut webhook = dead_webhook(&world.namespace, &["podtemplates"]);
        webhook["webhooks"][0]["clientConfig"] = client;
        // Each object, with the field that its controller fills in and the value.
        let filled = [
            (role, "/rules", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}])),
            (
                widget_crd(&world.namespace).with(json!({"spec": {"conversion": conversion}})),
                "/spec/conversion/webhook/clientConfig/caBundle",
                json!(certificate),
            ),
            (webhook, "/webhooks/0/clientConfig/caBundle", json!(certificate)),
            (secret("tls", json!({"key": ""})), "/data/key", json!(base64("issued"))),
            (claim("data", "1Gi").with(json!({"spec": {"volumeName": ""}})), "/spec/volumeName", json!("volume")),
            (
                object("v1", "ServiceAccount", "app").with(json!({"imagePullSecrets": []})),
                "/imagePullSecrets",
                json!([{"name": "pull"}]),
            ),
        ];
        let round = |label: &str| {
            filled.each_ref().map(|(object, ..)| {
                object.clone().note(mode, "true").with(json!({"metadata": {"labels": {"round": label}}}))
            })
        };
        let app = world.running(&round("1").each_ref());
        assert_eq!(world.live(&filled[3].0)["data"]["key"], "");

        for (object, pointer, value) in &filled {
            let fill = json!([{"op": "add", "path": pointer, "value": value}]);
            world.write(rondo_cluster::Verb::JsonPatch, world.path(object), "controller", &fill).unwrap();
        }
        app.nudge();
        app.emit(&round("2").each_ref()).ready();

        for (object, pointer, value) in &filled {
            let live = world.live(object);
            assert_eq!(live.pointer(pointer), Some(value), "{mode} {flags:?}");
            assert_eq!(live["metadata"]["labels"]["round"], "2", "{mode} {flags:?}");
        }
        world.until_idle();
        assert!(world.heard("event.drifted").is_empty());
        app.delete().gone();
    }
}

#[test]
fn a_custom_resource_moves_through_versions_and_loses_the_fields_that_it_drops() {
    let world = World::new();
    let group = &world.namespace;
    let crd = |versions: &[&str]| {
        let version = |name: &&str| {
            let mut fields = json!({"port": {"type": "string"}, "old": {"type": "string"}});
            fields[format!("since-{name}")] = json!({"type": "string", "default": "on"});
            let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
            let is_stored = Some(name) == versions.last();
            json!({"name": name, "served": true, "storage": is_stored, "schema": {"openAPIV3Schema": schema}})
        };
        widget_crd(group).with(json!({"spec": {"versions": Value::from_iter(versions.iter().map(version))}}))
    };
    let at = |version: &str, spec: Value| {
        object(&format!("{group}.example.com/{version}"), "Widget", "w").with(json!({"spec": spec}))
    };
    let app = world.running(&[&crd(&["v1", "v2", "v3"]), &at("v1", json!({"port": "a", "old": "a"}))]);
    world.edit(&at("v1", json!({})), json!({"metadata": {"labels": {"theirs": "x"}}}));
    app.emit(&[&crd(&["v1", "v2", "v3"]), &at("v2", json!({"port": "b", "old": "b"}))]).ready();
    let uid = world.live(&at("v2", json!({}))).uid();

    world.stop();
    world.apply_as("eno", &crd(&["v3"]));
    let served = || block_on(world.cluster.get::<Value>(&world.path(&at("v2", json!({}))))).is_ok();
    wait("v2 to go", || !served());
    world.start(&["--drift=ignore"]);
    app.emit(&[&crd(&["v3"]), &at("v3", json!({"port": "c"}))]).ready();

    let live = world.live(&at("v3", json!({})));
    assert_eq!(live.uid(), uid);
    assert_eq!(live["spec"], json!({"port": "c", "since-v3": "on"}));
    assert_eq!(live["metadata"]["labels"]["theirs"], "x");
}

#[test]
fn what_others_own_under_a_dropped_subtree_goes_with_it_only_if_it_would_block_the_update() {
    let world = World::new();
    let web = |pod: Value| deployment("web", "one").with(json!({"spec": {"template": {"spec": pod}}}));
    let app = world.running(&[&web(json!({
        "nodeSelector": {"ours": "x"},
        "containers": [
            {"name": "main", "image": "one", "livenessProbe": {"httpGet": {"port": 80}}},
            {"name": "side", "image": "one"},
        ],
        "volumes": [{"name": "config", "configMap": {"name": "a"}}],
    }))]);
    let theirs = json!({
        "nodeSelector": {"theirs": "x"},
        "containers": [{"name": "main", "livenessProbe": {"timeoutSeconds": 9}}, {"name": "side", "workingDir": "/"}],
        "volumes": [{"name": "config", "configMap": {"optional": true}}],
    });
    world.apply_as(
        "tuner",
        &object("apps/v1", "Deployment", "web").with(json!({"spec": {"template": {"spec": theirs}}})),
    );

    let next = web(json!({"volumes": [{"name": "config", "emptyDir": {}}]}));
    app.emit(&[&next]).ready();

    let pod = world.live(&next)["spec"]["template"]["spec"].take();
    assert_eq!(pod["volumes"], json!([{"name": "config", "emptyDir": {}}]));
    assert!(pod["containers"][0]["livenessProbe"].is_null() && pod["containers"][1].is_null(), "{pod}");
}
