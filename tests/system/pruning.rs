//! Objects that leave the output.

use rondo_api::keys;

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[test]
fn a_new_version_or_spelling_deletes_nothing_and_a_new_group_does() {
    let world = World::new();
    let [old_group, new_group] = ["old", "new"].map(|name| world.unique(name));
    world.define(&widget_crd(&old_group));
    world.define(&widget_crd(&new_group));
    let scaler = |version| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let spec = json!({"maxReplicas": 3, "scaleTargetRef": target});
        object(version, "HorizontalPodAutoscaler", "web").with(json!({"spec": spec}))
    };
    let role = object(RBAC, "ClusterRole", &world.unique("role"));
    let a = kv("a", "1");
    let app =
        world.running(&[&scaler("autoscaling/v1"), &role.clone().within("nonsense"), &a, &widget(&old_group, "w")]);
    let uids = || [&scaler("autoscaling/v2"), &role, &a].map(|object| world.live(object).uid());
    let before = uids();

    app.emit(&[&scaler("autoscaling/v2"), &role, &a.clone().within(&world.namespace), &widget(&new_group, "w")])
        .ready();

    assert_eq!(uids(), before);
    assert!(!world.exists(&widget(&old_group, "w")));
    let mut deletes = world.requests();
    deletes.retain(|request| request.verb == "delete" && request.resource != "resourceslices");
    assert_eq!(deletes.len(), 1, "{deletes:?}");
}

#[test]
fn the_items_of_a_list_are_applied_and_pruned_one_by_one() {
    let world = World::new();
    let a = object(RBAC, "Role", "a");
    let b = object(RBAC, "Role", "b");
    let list =
        |items: Value| format!("# plain YAML\n{}", json!({"apiVersion": RBAC, "kind": "RoleList", "items": items}));
    let app = world.app("app");

    app.template(&list(json!([a, b, a]))).ready();
    assert!(world.exists(&b));

    app.template(&list(json!([a]))).ready();
    assert!(world.exists(&a) && !world.exists(&b));
}

#[test]
fn a_prune_finishes_after_the_crd_was_removed() {
    let world = World::new();
    let crd = widget_crd(&world.namespace);
    world.define(&crd);
    let app = world.running(&[&widget(&world.namespace, "w")]);

    world.delete(&crd);
    world.until_gone(&crd);
    app.fails("Widget");

    app.emit(&[]).ready();
}

#[test]
fn an_old_object_makes_way_for_the_new_one_that_it_blocks() {
    let world = World::new();
    let on_port = |name: &str, port: u16| {
        service(name).with(json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}}))
    };
    let app = world.running(&[&on_port("old", 30011)]);
    app.emit(&[&on_port("new", 30011)]).ready();
    assert!(!world.exists(&service("old")));

    world.apply(&on_port("strangers", 30012));
    app.emit(&[&on_port("newer", 30012)]).fails("already allocated");
    app.nudge();
    assert!(world.exists(&service("new")), "it is not what holds the port");

    app.emit(&[&secret("old", json!({}))]).ready();
    let quota = world.apply(&object("v1", "ResourceQuota", "one").with(json!({"spec": {"hard": {"secrets": "1"}}})));
    world.until(&quota, |live| live["status"]["used"]["secrets"] == "1");
    app.emit(&[&secret("new", json!({}))]).ready();
}

#[test]
fn a_protected_object_is_released_instead_of_deleted() {
    let world = World::new();
    let protected = kv("protected", "1").note(keys::PRUNE, "false");
    let app = world.running(&[&protected]);

    app.emit(&[]).ready();

    assert!(!world.live(&protected).marked());
    world.event("applied", "1 released");
}

#[test]
fn the_prune_limit_holds_prunes_until_that_synthesis_is_approved() {
    let world = World::with(&["--prune-limit=1"]);
    let a = kv("a", "1");
    let app = world.running(&[&a, &kv("b", "1")]);

    app.emit(&[]).fails("pruning 2 of 2 objects passes the limit of 1");
    assert!(world.exists(&a));

    app.annotate(keys::APPROVE_PRUNE, &app.uuid()).ready();
    assert!(!world.exists(&a));
}
