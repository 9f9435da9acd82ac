//! Those who write instances, Compositions, Symphonies and Synthesizers.

use rondo_api::{API_VERSION, GROUP, RONDO_GROUP, keys};

use super::*;

const SYNTHESIZERS: (&str, &str, &str) = (GROUP, "synthesizers", "");

/// Somebody who may do anything to the Compositions and Symphonies of one namespace.
fn author<'a>(installation: &'a Installation, name: &str) -> User<'a> {
    let namespace = &installation.world.namespace;
    let user = installation.user(name).may("*", (GROUP, "compositions", ""), namespace);
    user.may("*", (GROUP, "symphonies", ""), namespace)
}

/// An [`author`] who also has the installation's role that grants `use` on every Synthesizer.
fn user_of_all<'a>(installation: &'a Installation, name: &str) -> User<'a> {
    let world = installation.world;
    let role = world.unique("use-synthesizers");
    author(installation, name).bind(&role, ("use", GROUP, "synthesizers", ""), &world.namespace)
}

/// A Synthesizer that copies the password of the Secret `db`, and a Composition of it that does not exist yet.
fn copier<'a>(world: &'a World, name: &str) -> App<'a> {
    let app = world
        .app(name)
        .reference(json!({"key": "db", "optional": true, "resource": {"version": "v1", "kind": "Secret"}}));
    let template = echo(".Inputs.db.data.password | default `` | b64dec");
    world.apply(&app.synthesizer.clone().with(json!({"spec": {"template": template}})));
    app
}

fn symphony(variations: Value) -> Value {
    object(API_VERSION, "Symphony", "all").with(json!({"spec": {"variations": variations}}))
}

/// Bindings to objects of these names in the other team's namespace.
fn bindings_to(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"key": name, "resource": {"namespace": "other", "name": name}})).collect()
}

/// An instance's values cannot add an object to the output, or place one in another namespace.
pub fn of_an_instance(installation: &Installation) {
    let world = installation.world;
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Instance.metadata.name }}\n  \
                    namespace: {{ .Instance.spec.place | default .Instance.metadata.namespace }}\ndata:\n  k: {{ .Instance.spec.note }}";
    typed::offer(world, json!({"template": template, "api": {"schema": {"place": "string"}}}));
    let user = installation.user("developer").may("*", (typed::GROUP, "webapps", ""), &world.namespace);

    let binding = object(&format!("{RBAC}/v1"), "ClusterRoleBinding", "mine");
    let note = format!("a\n---\n{binding}");
    let shop = typed::instance("no", json!({"note": note}));
    until("the kind", || user.apply(&shop).ok());
    typed::is(world, &shop, "Ready", "");
    assert_eq!(world.live(&kv("no", ""))["data"]["k"], note);
    assert!(!world.exists(&binding));

    user.edit(&shop, json!({"spec": {"place": "other"}})).unwrap();
    typed::is(world, &shop, "Stalled", "{kind: ConfigMap, namespace: other}");
    assert!(!installation.other.exists(&kv("no", "")));
    assert_refused(user.edit(&typed::composition("no"), json!({"spec": {"suspend": true}})), "cannot patch");
}

/// Without `use`, an author can edit a Composition but cannot choose what it runs or what it reads.
pub fn without_use(installation: &Installation) {
    let world = installation.world;
    let user = author(installation, "editor");
    let app = copier(world, "edited");
    let refusal = format!("you may not use {}", app.synthesizer.name());

    // The server takes up a policy a moment after it has stored it.
    for object in [&app.composition, &symphony(json!([{"synthesizer": {"name": app.synthesizer.name()}}]))] {
        let dry_run = world.path(object).with("fieldManager", "editor").with("dryRun", "All");
        wait("the policy", || block_on(user.cluster.write::<Value>(Verb::Apply, &dry_run, object)).is_err());
        assert_refused(user.apply(object), &refusal);
    }

    // What an administrator has written is not checked again, until its Synthesizer or bindings change.
    let app = app.spec(json!({"bindings": bindings_to(&["db"])}));
    app.create().ready();
    user.edit(&app.composition, json!({"metadata": {"labels": {"a": "b"}}, "spec": {"suspend": true}})).unwrap();
    assert_refused(
        user.edit(&app.composition, json!({"spec": {"synthesizer": {"name": "webapp"}}})),
        "you may not use webapp",
    );
    assert_refused(user.edit(&app.composition, json!({"spec": {"bindings": null}})), &refusal);
    assert_refused(user.edit(&app.composition, json!({"spec": {"serviceAccountName": "admin"}})), &refusal);

    let variation = json!({"synthesizer": {"name": app.synthesizer.name()}, "annotations": {keys::REACH: "{}"}});
    let nested = world.apply(&symphony(json!([variation])).with(json!({"metadata": {"name": "nested"}})));
    user.edit(&nested, json!({"spec": {"synthesisEnv": [{"name": "REGION"}]}})).unwrap();
    assert_refused(
        user.edit(&nested, json!({"spec": {"synthesisEnv": [{"name": "BASH_ENV"}]}})),
        "you may not set a variable",
    );
    assert_refused(
        user.edit(&nested, json!({"spec": {"variations": [variation.with(json!({"annotations": null}))]}})),
        &refusal,
    );

    let of_instance = typed::composition("no");
    user.edit(&of_instance, json!({"spec": {"suspend": true}})).unwrap();
    for (edit, part) in [
        (json!({"spec": {"instance": {"spec": {"size": "huge"}}}}), "only Rondo sets spec.instance"),
        (json!({"metadata": {"annotations": {keys::INSTANCE_OF: null}}}), "only Rondo sets spec.instance"),
        (json!({"spec": {"synthesisEnv": [{"name": "REGION"}]}}), "belongs to an instance"),
    ] {
        assert_refused(user.edit(&of_instance, edit), part);
    }
}

/// With `use` on a Synthesizer, an author can name in a Composition only what their own rights reach.
pub fn with_use(installation: &Installation) {
    let world = installation.world;
    let app = copier(world, "own");
    let name = app.synthesizer.name();
    let user = author(installation, "user").may("use", (GROUP, "synthesizers", name), &world.namespace);
    let with = |spec: Value| app.composition.clone().with(json!({"spec": spec}));
    let dependencies = json!({"dependsOn": [{"name": "edited"}, {"namespace": "other", "name": "theirs"}]});
    let managed = json!({"target": {"manifestWork": {"cluster": "other"}}});

    for (spec, part) in [
        (json!({"synthesizer": {"name": "webapp"}}), "you may not use webapp"),
        (json!({"synthesizer": {"name": null, "labelSelector": {}}}), "you may not use every Synthesizer"),
        (json!({"bindings": bindings_to(&["db"])}), "you may not bind other/db"),
        (json!({"synthesisEnv": [{"name": "LD_PRELOAD", "value": "a"}]}), "you may not set a variable"),
        (dependencies.clone(), "you may not depend on other/theirs"),
        (managed.clone(), "you may not deliver to the managed cluster other"),
        (json!({"target": {"kubeconfigSecret": {"name": "far"}}}), "you may not use the kubeconfig far"),
        (json!({"instance": typed::instance("forged", json!({}))}), "only Rondo sets spec.instance"),
    ] {
        assert_refused(user.apply(&with(spec)), part);
    }

    let variation = json!({"synthesizer": {"name": name}});
    let nosy = symphony(json!([variation.clone().with(json!({"bindings": bindings_to(&["db"])}))]));
    assert_refused(user.apply(&nosy), "you may not bind other/db");
    let shared = symphony(json!([variation])).with(json!({"spec": {"bindings": bindings_to(&["db"])}}));
    assert_refused(user.apply(&shared), "you may not bind other/db");

    user.apply(&app.composition).unwrap();
    app.ready();

    // With rights of their own, the same is allowed.
    let user = user.may("get", ("", "secrets", "db"), "other").may("patch", (GROUP, "compositions", "theirs"), "other");
    let user = user.may("create", ("work.open-cluster-management.io", "manifestworks", ""), "other");
    user.apply(&with(json!({"bindings": bindings_to(&["db"])}))).unwrap();
    world.until(&kv("own-out", ""), |live| live["data"]["k"] == PASSWORD);
    user.apply(&nosy).unwrap();
    world.until(&nosy, |live| live["status"]["ready"].is_string());
    let far = with(dependencies.with(managed).with(json!({"suspend": true})));
    user.apply(&far.with(json!({"metadata": {"name": "far"}}))).unwrap();

    // Every item of a list is checked, and the longest list stays within what a policy may cost.
    let ten = ["db"; 10];
    let last = [&ten[1..], &["more"]].concat();
    assert_refused(user.apply(&with(json!({"bindings": bindings_to(&last)}))), "you may not bind other/more");
    assert_refused(user.apply(&with(json!({"bindings": bindings_to(&["db"; 11])}))), "more than 10 bindings");
    let dependencies = vec![json!({"namespace": "other", "name": "theirs"}); 10];
    let most = json!({
        "bindings": bindings_to(&ten),
        "dependsOn": dependencies,
        "target": {"manifestWork": {"cluster": "other"}},
        "suspend": true,
    });
    user.apply(&with(most).with(json!({"metadata": {"name": "most"}}))).unwrap();
}

/// With `use` on kubeconfigs, an author can apply to another cluster.
pub fn with_a_kubeconfig(installation: &Installation) {
    let world = installation.world;
    let remote = Kube::new(remote_plane(), &world.namespace);
    let kubeconfig = std::fs::read_to_string(remote_plane().kubeconfig()).unwrap();
    world.apply(&secret("far", json!({"kubeconfig": kubeconfig})));
    let role = world.unique("use-kubeconfigs");
    let user =
        user_of_all(installation, "connector").bind(&role, ("use", RONDO_GROUP, "kubeconfigs", ""), &world.namespace);
    let app = copier(world, "remote").spec(json!({"target": {"kubeconfigSecret": {"name": "far"}}}));

    user.apply(&app.composition).unwrap();
    app.ready();
    assert!(remote.exists(&kv("remote-out", "")));
}

/// `escalate` skips the checks, but only if it is granted in the whole cluster.
pub fn with_escalate(installation: &Installation) {
    let world = installation.world;
    let app = copier(world, "restored").spec(json!({"bindings": bindings_to(&["db"]), "instance": {"kind": "Any"}}));
    let user = author(installation, "restorer").may("escalate", SYNTHESIZERS, &world.namespace);

    assert_refused(user.apply(&app.composition), "only Rondo sets spec.instance");
    user.may("escalate", SYNTHESIZERS, "").apply(&app.composition).unwrap();
    world.until(&kv("restored-out", ""), |live| live["data"]["k"] == PASSWORD);
}

/// The author of a Synthesizer can read and write whatever Rondo can, but cannot read the worker's environment.
pub fn of_a_synthesizer(installation: &Installation) {
    let world = installation.world;
    let app = world.app("platform");
    app.emit(&[]).ready();
    let user = installation.user("platform").may("patch", SYNTHESIZERS, "");
    let reference =
        json!({"key": "db", "resource": {"version": "v1", "kind": "Secret", "namespace": "other", "name": "db"}});
    let copy = kv("taken", "{{ .Inputs.db.data.password | b64dec }}").within("kube-public");

    user.edit(&app.synthesizer, json!({"spec": {"refs": [reference], "template": copy.to_string()}})).unwrap();
    world.until(&copy, |live| live["data"]["k"] == PASSWORD);

    user.edit(&app.synthesizer, json!({"spec": {"template": echo("env `NATS_PASSWORD`")}})).unwrap();
    app.stalls("templates cannot read the worker's environment");
}
