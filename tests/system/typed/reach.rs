//! Where the objects of an instance may lie.

use std::slice::from_ref;

use rondo_api::keys;

use super::*;
use crate::author::{file, rondo, run};

fn documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// Each instance gets a Namespace of its own name, and these objects in it.
fn tenant(more: &[Value]) -> Value {
    const NAME: &str = "{{ .Instance.metadata.name }}";
    let inside = more.iter().map(|object| object.clone().within(NAME));
    json!({"template": documents(&Vec::from_iter([namespace(NAME)].into_iter().chain(inside)))})
}

#[test]
fn an_instance_may_fill_a_namespace_that_it_has_made_or_was_given_and_no_other() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let plan = kv("plan", "1");
    offer(&world, tenant(from_ref(&plan)));

    let acme = ready(&world, "acme", json!({}));
    world.delete(&composition("acme"));
    world.edit(&acme, json!({"spec": {"note": "its Composition is made again"}}));
    is(&world, &acme, "Ready", "");

    let other = Kube::new(&plane, "other");
    let thief = world.apply(&instance("other", json!({})));
    let why = &format!(
        "Namespace other; ConfigMap other/plan. It did not make the Namespace other; to hand that over, annotate it with \
         rondo.dev/released-by={}/webapp-other. To allow it for every instance, add to the Synthesizer's spec.writes: \
         {{kind: ConfigMap, namespace: other}}, {{kind: Namespace}}",
        world.namespace
    );
    is(&world, &thief, "Stalled", why);
    assert!(!other.exists(&plan));
    assert!(!world.live(&namespace("other")).marked());
    let changed = thief.clone().with(json!({"metadata": {"managedFields": null}, "spec": {"note": "a"}}));
    assert_has(&run(&mut world.command(&["diff", "-f", "-"]), &file(&[&changed])).exits(2).out, why);

    let owner = format!("{}/webapp-other", world.namespace);
    world.edit(&namespace("other"), json!({"metadata": {"annotations": {keys::RELEASED_BY: owner}}}));
    for note in ["it is handed over", "and stays so"] {
        world.edit(&thief, json!({"spec": {"note": note}}));
        is(&world, &thief, "Ready", "");
    }
    assert!(other.exists(&plan));

    // Another team's Namespace takes the place of the one that the synthesis has seen.
    world.stop();
    world.delete(&namespace("acme"));
    world.until_gone(&namespace("acme"));
    let successor = Kube::new(&plane, "acme");
    world.start(&[]);
    is(&world, &acme, "Stalled", "it is outside the namespaces of its instance");
    assert!(!successor.exists(&plan));
}

#[test]
fn what_lies_elsewhere_has_to_be_listed_even_for_a_patch_or_a_nested_composition() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let shared = Kube::new(&plane, "shared");
    let own = kv("own", "1");
    let far = kv("far", "1").within("shared");
    offer(&world, json!({"template": documents(from_ref(&own))}));
    let shop = ready(&world, "shop", json!({}));
    let emit =
        |objects: &[Value], writes: Value| offer(&world, json!({"template": documents(objects), "writes": writes}));

    let mut global = widget_crd("far");
    global["spec"]["scope"] = "Cluster".into();
    world.define(&global);
    let settings = shared.apply(&service("settings"));
    for (object, rule) in [
        (far.clone(), "{kind: ConfigMap, namespace: shared}"),
        (
            world.app("holder").spec(json!({"dependsOn": [{"namespace": "shared", "name": "a"}]})).composition,
            "{group: eno.azure.io, kind: Composition, namespace: shared}",
        ),
        (widget("far", "global"), "{group: far.example.com, kind: Widget}"),
        (deleting_patch(&settings).within("shared"), "{kind: Service, namespace: shared}"),
    ] {
        emit(&[kv("own", "2"), object], json!([{"kind": "Secret", "namespace": "shared"}]));
        is(&world, &shop, "Stalled", &format!("spec.writes: {rule}"));
    }
    assert!(world.live(&own)["data"] == own["data"]);
    assert!(!world.exists(&far));
    assert!(shared.alive(&settings));

    // A nested Composition has no more reach than the instance, for writing or for reading.
    let child = world.app("child");
    world.apply(&child.synthesizer.clone().with(json!({"spec": {"template": far.to_string()}})));
    emit(from_ref(&child.composition), json!([]));
    world.until(&child.composition, |_| true);
    child.stalls("spec.writes: {kind: ConfigMap, namespace: shared}");
    assert!(!world.exists(&far));

    shared.apply(&kv("theirs", "1"));
    let binding = json!({"bindings": [{"key": "in", "resource": {"namespace": "shared", "name": "theirs"}}]});
    let reader = world.app("reader").input("in", json!({})).spec(binding);
    let reading = |lookups: Value| {
        let spec = json!({"template": echo(".Inputs.in.data.k"), "lookups": lookups});
        world.apply(&reader.synthesizer.clone().with(json!({"spec": spec})))
    };

    reading(json!([]));
    emit(from_ref(&reader.composition), json!([]));
    world.until(&reader.composition, |_| true);
    reader.stalls("spec.lookups lacks {kind: ConfigMap, namespace: shared}");
    reading(json!([{"kind": "ConfigMap", "namespace": "shared"}]));
    reader.ready();

    emit(from_ref(&far), json!([{"kind": "ConfigMap", "namespace": "*"}]));
    world.until(&far, |_| true);

    // The second revision had no such rule, and an older revision may write what the Synthesizer lists now.
    world.edit(&composition("shop"), json!({"spec": {"synthesizer": {"revision": 2}}}));
    world.until(&own, |live| live["data"]["k"] == "2");
}

#[test]
fn instances_of_different_namespaces_share_only_what_is_listed() {
    let plane = plane();
    let mut world = World::on_own_plane(&plane);
    world.variables.push(("RONDO_COMPOSITION_NAMESPACE", "".into()));
    world.start(&[]);
    let common = kv("common", "1").within(&world.namespace);
    let elsewhere = Kube::new(&plane, "elsewhere");
    let owner = world.app("owner");
    world.apply(&owner.synthesizer.clone().with(json!({"spec": {"template": common.to_string()}})));
    elsewhere.apply(&owner.composition);
    world.until(&common, |_| true);

    offer(&world, json!({"template": common.to_string()}));
    let shop = instance("shop", json!({}));
    apply_when_served(&world, &shop);
    is(&world, &shop, "Stalled", "a Composition of another namespace owns it");

    offer(
        &world,
        json!({"template": common.to_string(), "writes": [{"kind": "ConfigMap", "namespace": world.namespace}]}),
    );
    is(&world, &shop, "Ready", "");
}

#[test]
fn render_says_the_same_with_no_cluster() {
    let folder = tempfile::tempdir().unwrap();
    let render = |spec: Value, name: &str| {
        let files = file(&[&synthesizer(spec), &instance(name, json!({})), &namespace("team-b")]);
        run(&mut rondo(folder.path(), &["render", "-f", "-"]), &files)
    };

    render(tenant(&[kv("plan", "1")]), "acme").exits(0);
    for taken in ["team-b", "kube-system"] {
        assert_has(
            &render(tenant(&[kv("plan", "1")]), taken).exits(1).err,
            &format!("It did not make the Namespace {taken}"),
        );
    }

    let role = json!({"template": object("rbac.authorization.k8s.io/v1", "ClusterRole", "a").to_string()});
    assert_has(
        &render(role.clone(), "a").exits(1).err,
        "spec.writes: {group: rbac.authorization.k8s.io, kind: ClusterRole}",
    );
    render(role.with(json!({"writes": [{"group": "rbac.authorization.k8s.io", "kind": "ClusterRole"}]})), "a").exits(0);
}

#[test]
fn the_marker_raw_lets_a_chart_expand_a_field_and_stays_out_of_the_crd() {
    let plane = plane();
    let world = crate::charts::with_helm(World::on_own_plane(&plane));
    let server = crate::charts::chart_of(&[&kv("out", "{{ tpl .Values.note . }}")]);
    let chart = crate::charts::at(&server, "").with(json!({"helm": {"values": "{{ toJson .Instance.spec }}"}}));
    let offer_with = |note: &str| {
        offer(&world, json!({"api": {"schema": {"note": note}}, "template": null, "helm": chart["helm"]}));
    };

    offer_with("string");
    let shop = ready(&world, "shop", json!({"note": "plain"}));
    world.edit(&shop, json!({"spec": {"note": "{{ .Release.Name }}"}}));
    is(&world, &shop, "Stalled", "the chart does not keep .Values.note as text: it runs that as a template");

    offer_with("string | raw=true");
    world.until(&kv("out", ""), |live| live["data"]["k"] == "webapp-shop");
}
