//! What the author of a Composition may do.

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Lets a ServiceAccount do anything to some core resources of the namespace except watch them, and waits until it can.
pub fn grant(kube: &Kube, account: &str, resources: &[&str]) {
    let verbs = ["get", "list", "create", "update", "patch", "delete"];
    kube.apply(
        &object(RBAC, "Role", account)
            .with(json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": verbs}]})),
    );
    kube.apply(&object(RBAC, "RoleBinding", account).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": account},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": kube.namespace}],
    })));
    for resource in resources {
        let verb = "get".into();
        let resource = resource.to_string();
        let namespace = kube.namespace.clone();
        let right = rondo_cluster::Right { verb, resource, namespace, ..Default::default() };
        wait("the grant", || block_on(kube.cluster.allows(Some((&kube.namespace, account)), &right)).unwrap());
    }
}

#[test]
fn a_service_account_reads_the_inputs_and_writes_the_objects() {
    let world = World::with(&["--default-service-account=nobody"]);
    world.apply(&kv("config", "1"));
    let unnamed = world.app("unnamed").input("config", json!({}));
    unnamed.emit(&[&kv("a", "1"), &service("web")]).fails(":nobody\" cannot get resource \"configmaps\"");

    grant(&world, "tenant", &["configmaps"]);
    let app = unnamed.sibling("app").spec(json!({"serviceAccountName": "tenant"}));
    assert_has(&app.create().fails("Service "), ":tenant\" cannot");
    assert!(world.exists(&kv("a", "")));
    assert!(!world.exists(&service("web")));

    grant(&world, "tenant", &["configmaps", "services"]);
    app.ready();

    app.delete().gone();
    assert!(!world.exists(&service("web")));
}

#[test]
fn objects_are_released_when_the_namespace_took_the_service_accounts_rights() {
    let world = World::with(&["--release-deadline=1s"]);
    let elsewhere = Kube::new(plane(), &world.unique("elsewhere"));
    grant(&elsewhere, "tenant", &["configmaps"]);
    let binding = object(RBAC, "RoleBinding", "tenant");
    elsewhere.edit(
        &binding,
        json!({"subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": world.namespace}]}),
    );
    let app = world.app("app").spec(json!({"serviceAccountName": "tenant"}));
    let a = kv("a", "1").within(&elsewhere.namespace);
    app.emit(&[&a]).ready();

    elsewhere.delete(&binding);
    let tenant = elsewhere.cluster.impersonating(&world.namespace, "tenant");
    wait("the rights to go", || block_on(tenant.get::<Value>(&elsewhere.path(&a))).is_err());
    world.delete(&namespace(&world.namespace));

    world.event("deleted", "1 released");
    assert!(!world.live(&a).marked());
}

#[test]
fn flags_confine_bindings_and_objects_to_namespaces() {
    let world = World::with(&["--no-cross-namespace-bindings", "--no-cluster-scoped"]);
    let elsewhere = Kube::new(plane(), &world.unique("elsewhere"));
    elsewhere.apply(&kv("config", "1"));
    let binding =
        json!({"bindings": [{"key": "config", "resource": {"name": "config", "namespace": elsewhere.namespace}}]});
    world
        .app("nosy")
        .input("config", json!({}))
        .spec(binding)
        .emit(&[])
        .fails("bindings to other namespaces are forbidden");

    let global = namespace(&world.unique("global"));
    let chosen_by_the_synthesizer =
        json!({"key": "config", "resource": {"kind": "ConfigMap", "name": "config", "namespace": elsewhere.namespace}});
    world
        .app("app")
        .reference(chosen_by_the_synthesizer)
        .emit(&[&global, &kv("a", "1")])
        .fails("--no-cluster-scoped forbids");
    assert!(world.exists(&kv("a", "")));
    assert!(!world.exists(&global));

    world
        .app("patcher")
        .emit(&[&deleting_patch(&namespace(&elsewhere.namespace))])
        .fails("--no-cluster-scoped forbids");
}
