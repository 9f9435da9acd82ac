//! Objects that leave the output.

use rondo_api::keys;

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[test]
fn tombstones_are_carried_through_failures_syntheses_and_restarts() {
    let world = World::new();
    let (kept, last_of_its_kind) = (kv("kept", "1"), service("last"));
    let app = world.running(&[&kept, &last_of_its_kind]);
    app.template("{{ fail \"broken\" }}").fails("broken");
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    for value in ["2", "3", "4"] {
        app.emit(&[&kv("kept", value)]).is("Reconciling", "");
    }
    assert!(world.exists(&last_of_its_kind));
    world.start(&[]);
    app.ready();
    assert!(!world.exists(&last_of_its_kind));
}

#[test]
fn a_tombstone_is_done_when_its_object_is_gone_and_only_a_chosen_group_waits_for_that() {
    let world = World::new();
    let (stuck, later) =
        (kv("stuck", "1").sticky().note(keys::READINESS, "self.data.k == '1'").group(1), kv("later", "1").group(2));
    let app = world.running(&[&stuck]);
    let in_use = kv("in-use", "1").sticky();
    app.emit(&[&later, &in_use]).is("Reconciling", "stuck: it is being deleted");
    assert!(!world.exists(&later));
    world.unblock(&stuck);
    app.ready();

    // Like a claim that stays until the workload of a later group has stopped using it.
    app.emit(&[&kv("later", "2").group(2)]).is("NotReady", "in-use: it is being deleted");
    assert_eq!(world.live(&later)["data"]["k"], "2");
    world.unblock(&in_use);
    app.ready();
}

#[test]
fn a_new_version_or_spelling_deletes_nothing_and_a_new_group_does() {
    let world = World::new();
    let [old_group, new_group] = ["old", "new"].map(|name| world.unique(name));
    [&old_group, &new_group].into_iter().for_each(|group| world.define(&widget_crd(group)));
    let scaler = |version| {
        object(version, "HorizontalPodAutoscaler", "web").with(json!({"spec": {"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}}))
    };
    let (role, a) = (object(RBAC, "ClusterRole", &world.unique("role")), kv("a", "1"));
    let app =
        world.running(&[&scaler("autoscaling/v1"), &role.clone().within("nonsense"), &a, &widget(&old_group, "w")]);
    let uids = || [&scaler("autoscaling/v2"), &role, &a].map(|object| world.live(object).uid());
    let before = uids();
    app.emit(&[&scaler("autoscaling/v2"), &role, &a.clone().within(&world.namespace), &widget(&new_group, "w")])
        .ready();
    assert_eq!(uids(), before);
    let deleted: Vec<_> = world
        .requests()
        .into_iter()
        .filter(|request| request.verb == "delete" && request.resource != "resourceslices")
        .collect();
    assert!(deleted.len() == 1 && !world.exists(&widget(&old_group, "w")), "{deleted:?}");
}

#[test]
fn the_items_of_a_list_are_applied_and_pruned_one_by_one() {
    let world = World::new();
    let (a, b) = (object(RBAC, "Role", "a"), object(RBAC, "Role", "b"));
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
fn protected_objects_are_released_instead_of_deleted() {
    let world = World::new();
    let (declared, by_hand, wrangled) =
        (kv("declared", "1").note(keys::PRUNE, "false"), kv("by-hand", "1"), kv("wrangled", "1"));
    let app = world.running(&[&declared, &by_hand, &wrangled]);
    world.edit(&by_hand, json!({"metadata": {"annotations": {keys::PRUNE: "false"}}}));
    world.edit(&wrangled, json!({"metadata": {"labels": {"objectset.rio.cattle.io/prune": "false"}}}));
    app.emit(&[]).ready();
    assert!([&declared, &by_hand, &wrangled].iter().all(|object| !world.live(object).marked()));
    world.event("applied", "3 released");
}

#[test]
fn the_prune_limit_holds_prunes_until_that_synthesis_is_approved() {
    let world = World::with(&["--prune-limit=1"]);
    let objects = ["a", "b", "c", "d", "e"].map(|name| kv(name, "1"));
    let all = objects.each_ref();
    let app = world.running(&all);
    app.emit(&all[..4]).ready();
    let error = app.emit(&[all[0], &kv("b", "2")]).fails("pruning 2 of 4 objects passes the limit of 1");
    assert_has(&error, &format!("{}={}", keys::APPROVE_PRUNE, app.uuid()));
    assert!(world.exists(all[2]) && world.live(all[1])["data"]["k"] == "2");
    app.annotate(keys::APPROVE_PRUNE, &app.uuid()).ready();
    assert!(!world.exists(all[2]));

    app.annotate(keys::PRUNE_LIMIT, "49%").emit(&all[..1]).fails("passes the limit of 49%");
    for newcomers in [&all[2..4], &all[2..]] {
        app.emit(&[&all[..1], newcomers].concat()).fails("pruning 1 of 2 objects");
    }
    app.delete().gone();
}

#[test]
fn a_namespace_stays_while_it_holds_what_is_wanted_protected_or_anothers() {
    let world = World::new();
    let space = namespace(&world.unique("made"));
    let inside = |name: &str| kv(name, "1").within(space.name());
    let app = world.running(&[&space, &inside("wanted")]);
    let other = world.app("other");
    other.emit(&[&inside("others")]).ready();
    let protected = world.apply(&inside("protected").note(keys::PRUNE, "false"));
    app.emit(&[&inside("wanted")]).fails("wanted, which is still wanted");
    assert_has(&app.emit(&[]).fails("others, which belongs to Composition"), "protected, which is protected");
    assert!(!world.live(&space).terminating());
    other.delete().gone();
    world.delete(&protected);
    app.nudge();
    world.until_gone(&space);
    app.ready();
}

#[test]
fn a_crd_stays_while_another_set_has_objects_of_it_and_what_was_adopted_stays_for_good() {
    let world = World::new();
    let (crd, adopted, sheltering) =
        (widget_crd(&world.namespace), world.apply(&namespace(&world.unique("old"))), namespace(&world.unique("new")));
    let orphan = kv("orphan", "1").within(sheltering.name()).note(keys::DELETION_STRATEGY, "orphan");
    let app = world.running(&[&crd, &namespace(adopted.name()), &sheltering, &orphan]);
    let other = world.app("other");
    other.emit(&[&widget(&world.namespace, "w")]).ready();
    app.delete().fails("w, which belongs to Composition");
    other.delete().gone();
    app.gone();
    world.until_gone(&crd);
    assert!(
        [&adopted, &sheltering, &orphan]
            .iter()
            .map(|object| world.live(object))
            .all(|live| !live.terminating() && !live.marked())
    );
}

#[test]
fn a_namespace_outlives_an_object_that_was_kept_several_syntheses_ago() {
    let world = World::new();
    let space = namespace(&world.unique("made"));
    let kept = kv("kept", "1").within(space.name());
    let app = world.running(&[&space, &kept]);
    app.emit(&[&space, &kept.clone().note(keys::DISABLE_RECONCILIATION, "true")]).ready();
    app.emit(&[&space, &kv("a", "1")]).ready();
    for value in ["2", "3"] {
        app.emit(&[&kv("a", value)]).fails("kept, which is protected");
    }
    assert!(!world.live(&space).terminating());
    world.delete(&kept);
    app.nudge();
    world.until_gone(&space);
}

#[test]
fn an_object_that_is_wanted_again_while_it_terminates_comes_back_in_any_drift_mode() {
    let world = World::with(&["--drift=ignore"]);
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    let uid = world.edit(&a, json!({}).sticky()).uid();
    app.emit(&[]).is("NotReady", "it is being deleted");
    app.emit(&[&a]).is("NotReady", "will be created again");
    app.emit(&[&a, &kv("b", "1")]).is("NotReady", "will be created again");
    world.unblock(&a);
    app.ready();
    assert_ne!(world.live(&a).uid(), uid);
}
