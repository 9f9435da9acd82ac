//! Objects in another cluster.

use rondo_api::keys;
use rondo_cluster::Verb;
use rondo_devcluster::ControlPlane;

use crate::support::*;

fn kubeconfig(plane: &ControlPlane) -> String {
    std::fs::read_to_string(plane.kubeconfig()).unwrap()
}

/// Puts a kubeconfig into the Secret `access`.
fn give_access(world: &World, kubeconfig: &str) {
    world.apply(&object("v1", "Secret", "access").with(json!({"data": {"kubeconfig": base64(kubeconfig)}})));
}

/// A Composition whose target is the cluster in the Secret `access`.
fn remote_app<'a>(world: &'a World, name: &str) -> App<'a> {
    world.app(name).spec(json!({"target": {"kubeconfigSecret": {"name": "access"}}}))
}

/// Takes a Composition through its life, and checks at each step that it acts on the remote cluster.
fn waits_repairs_and_prunes(app: &App, world: &World, remote: &Kube) {
    let gate = kv("gate", "1").gated();
    let later = deployment("later", "one");
    app.emit(&[&gate, &later]).is("Reconciling", "gate");
    remote.edit(&gate, json!({"data": {"ready": "yes"}}));
    app.ready();

    remote.delete(&later);
    remote.until(&later, |_| true);

    app.emit(&[&gate]).ready();
    assert!(!remote.exists(&later));
    assert!(!world.exists(&gate));

    app.delete().gone();
    assert!(!remote.exists(&gate));
}

#[test]
fn a_kubeconfig_secret_leads_to_another_cluster() {
    let world = World::new();
    let remote = Kube::new(remote_plane(), &world.namespace);
    let app = remote_app(&world, "app");
    app.emit(&[]).fails("access does not exist");

    let retarget = world.write(Verb::Merge, world.path(&app.composition), "test", &json!({"spec": {"target": null}}));
    assert_has(&retarget.unwrap_err().to_string(), "immutable");

    give_access(&world, &kubeconfig(remote_plane()));
    waits_repairs_and_prunes(&app, &world, &remote);
}

#[test]
fn the_remote_kubeconfig_is_the_default_target_and_may_be_rotated() {
    let world = World::idle();
    let good = kubeconfig(remote_plane());
    let file = world.folder.path().join("remote");
    let app = world.app("app");
    let mut expired = parse(&good).remove(0);
    expired["users"][0]["user"]["token"] = "expired".into();
    std::fs::write(&file, expired.to_string()).unwrap();

    world.start(&["--remote-kubeconfig", file.to_str().unwrap()]);
    app.emit(&[&kv("gate", "1")]).fails("Unauthorized");

    std::fs::write(&file, good).unwrap();
    waits_repairs_and_prunes(&app, &world, &Kube::new(remote_plane(), &world.namespace));
}

#[test]
fn a_dead_forbidden_or_different_target_stalls_only_its_own_and_deletes_nothing() {
    let world = World::with(&["--max-concurrent-reconciles=2"]);
    let remote = Kube::new(remote_plane(), &world.namespace);
    let app = remote_app(&world, "remote");
    let good = kubeconfig(remote_plane());
    let kept = kv("kept", "1");
    let dropped = kv("dropped", "1");
    give_access(&world, &good);
    app.emit(&[&kept, &dropped]).ready();

    // It accepts connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    give_access(&world, &good.replace(remote_plane().url(), &format!("https://{}", silent.local_addr().unwrap())));
    for number in 0..4 {
        remote_app(&world, &format!("waiting{number}")).emit(&[]).get();
    }
    world.running(&[&kv("local", "1")]);
    drop(silent);
    app.fails("cannot reach the API server");
    app.emit(&[&kept]).fails("cannot reach the API server");

    let mut running_a_program = parse(&good).remove(0);
    running_a_program["users"][0]["user"] =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "true"}});
    give_access(&world, &running_a_program.to_string());
    app.fails("it sets exec");

    give_access(&world, &kubeconfig(plane()));
    app.fails("but the target is now cluster");
    assert!(remote.exists(&dropped));
    assert!(!world.exists(&kept));

    give_access(&world, &std::fs::read_to_string(remote_plane().kubeconfig_as("rotated").unwrap()).unwrap());
    app.ready();
    assert!(!remote.exists(&dropped));
    remote.delete(&kept);
    remote.until(&kept, |_| true);
}

#[test]
fn objects_are_left_after_a_deadline_when_the_namespace_took_the_credentials() {
    let world = World::with(&["--release-deadline=2s"]);
    let remote = Kube::new(remote_plane(), &world.namespace);
    let app = remote_app(&world, "app");
    let a = kv("a", "1");
    give_access(&world, &kubeconfig(remote_plane()));
    app.emit(&[&a]).ready();

    world.delete(&object("v1", "Secret", "access"));
    app.delete().fails("access does not exist");

    world.delete(&namespace(&world.namespace));
    world.event("deleted", &format!("ConfigMap {}/a", world.namespace));
    world.until_gone(&namespace(&world.namespace));
    assert!(remote.live(&a)["metadata"]["annotations"][keys::HOME].is_string());
}

#[test]
fn where_watching_is_forbidden_rondo_polls_and_says_so() {
    let world = World::with(&["--readiness-poll-interval=1s", "--default-reconcile-interval=1s"]);
    let remote = Kube::new(remote_plane(), &world.namespace);
    crate::tenancy::grant(&remote, "limited", &["configmaps"]);
    let mut limited = parse(&kubeconfig(remote_plane())).remove(0);
    limited["users"][0]["user"]["as"] = format!("system:serviceaccount:{}:limited", world.namespace).into();
    give_access(&world, &limited.to_string());

    let app = remote_app(&world, "app");
    let gate = kv("gate", "1").gated();
    app.emit(&[&gate]).is("NotReady", "");
    remote.edit(&gate, json!({"data": {"ready": "yes"}}));
    app.ready();

    remote.edit(&gate, json!({"data": {"k": "by hand"}}));
    remote.until(&gate, |live| live["data"]["k"] == "1");
    world.logs("are polled");
    app.delete().gone();
}

#[test]
fn a_composition_that_never_reached_its_target_can_be_deleted() {
    let world = World::new();
    let app = remote_app(&world, "app");
    app.emit(&[&kv("a", "1")]).fails("access does not exist");
    app.delete().gone();
}

#[test]
fn the_objects_of_a_namesake_in_another_cluster_are_not_pruned() {
    let world = World::new();
    let remote = Kube::new(remote_plane(), &world.namespace);
    let app = remote_app(&world, "app");
    let theirs = kv("theirs", "1");
    give_access(&world, &kubeconfig(remote_plane()));
    app.emit(&[&theirs]).ready();

    // While no applier runs, the object leaves the output, and a Composition of the same name elsewhere takes it.
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    app.emit(&[]).is("Reconciling", "");
    let taken = json!({"metadata": {"annotations": {keys::HOME: "another cluster"}}});
    let taken = remote.write(Verb::Merge, remote.path(&theirs), "eno", &taken).unwrap();

    world.start(&[]);
    app.ready();
    app.delete().gone();
    assert_eq!(remote.live(&theirs), taken);
}

#[test]
fn a_kubeconfig_secret_watches_the_objects_of_its_own_compositions_alone() {
    let world = World::new();
    let a = kv("a", "1");
    let user = world.unique("tenant");
    give_access(&world, &std::fs::read_to_string(plane().kubeconfig_as(&user).unwrap()).unwrap());
    remote_app(&world, "app").emit(&[&a]).ready();
    let set = rondo_manifest::marks::set_label(&world.live(&a)).to_owned();

    world.delete(&a);
    world.until(&a, |_| true);

    let log = std::fs::read_to_string(world.audit_log.as_ref().unwrap()).unwrap();
    let lists = Vec::from_iter(log.lines().filter(|line| line.contains(&user) && line.contains("/api/v1/configmaps?")));
    assert!(!lists.is_empty() && lists.iter().all(|line| line.contains(&set)), "{lists:?}");
}

/// Starts Rondo with a soft limit of open files, and has it apply and repair objects in so many target clusters. Each
/// kubeconfig Secret counts as a cluster of its own.
fn serve_targets_under_file_limit(targets: usize, soft_limit: usize) {
    let world = World::idle();
    let remote = Kube::new(remote_plane(), &world.namespace);
    let run = world.run_command(&[]);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", &format!(r#"ulimit -S -n {soft_limit} && exec "$0" run"#)]).arg(run.get_program());
    limited.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let _rondo = world.spawn_command(limited);

    let name = "{{ .Composition.metadata.name }}";
    let objects =
        [kv(name, "1"), secret(name, json!({})), object("v1", "ServiceAccount", name), deployment(name, "web")];
    let first = world.app("app");
    world.apply(&first.synthesizer.clone().with(json!({"spec": {"template": resource_list(&objects.each_ref())}})));
    let names = Vec::from_iter((0..targets).map(|number| format!("to-{number}")));
    for name in &names {
        world.apply(&secret(name, json!({"kubeconfig": kubeconfig(remote_plane())})));
        first.sibling(name).spec(json!({"target": {"kubeconfigSecret": {"name": name}}})).create();
    }

    for name in &names {
        first.sibling(name).ready();
        remote.delete(&kv(name, ""));
    }
    for name in &names {
        remote.until_exists(&kv(name, ""));
    }
    assert!(!world.log().contains("Too many open files"));
}

#[test]
fn a_low_limit_of_open_files_is_raised() {
    serve_targets_under_file_limit(8, 40);
}

#[test]
#[ignore = "part of the long run"]
fn three_hundred_targets_are_served_under_a_containers_limit_of_open_files() {
    serve_targets_under_file_limit(300, 1024);
}
