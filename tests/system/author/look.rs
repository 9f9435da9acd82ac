//! `rondo status`, `events` and `synthesize`

use rondo_api::keys;
use rondo_objects::json::text;

use super::*;

/// Runs a command in the world's namespace.
fn ask(world: &World, arguments: &[&str]) -> Ran {
    run(world.command(arguments).args(["-n", &world.namespace]), "")
}

#[test]
fn status_says_what_a_composition_waits_for_and_follows_it() {
    let world = World::new();
    let app = world.app("app").input("plan", json!({})).input("extra", json!({"optional": true}));
    let gate = kv("gate", "1").gated();
    let space = &world.namespace;
    app.emit(&[&namespace(&world.unique("own")), &gate, &secret("late", json!({"k": "v"})).group(1)])
        .is("MissingInputs", "");

    let tree = ask(&world, &["status", "app"]).exits(0).out;
    assert_has(&tree, &format!("✗ plan: ConfigMap {space}/plan  it does not exist"));
    assert_has(&tree, &format!("· extra: ConfigMap {space}/extra  it is optional"));
    assert_has(&ask(&world, &["status", "none"]).exits(1).err, &format!("Composition {space}/none does not exist"));

    let table = Following::start(&mut world.command(&["status", "-w", "-n", space]));
    let tree = Following::start(&mut world.command(&["status", "-w", &format!("{space}/app")]));
    table.until("MissingInputs");
    world.apply(&kv("plan", "1"));
    tree.until(&format!("… ConfigMap {space}/gate  "));
    tree.until(&format!("✓ Namespace {space}-own"));
    tree.until(&format!("· Secret {space}/late  it waits for group -100"));
    app.is("Reconciling", "gate");
    let detail = ask(&world, &["status", "app", "-o", "json"]).exits(0).json();
    assert_eq!(detail["composition"]["groups"][0]["objects"][1]["state"], "waiting");
    assert_has(text(&detail, "/composition/groups/0/objects/1/message"), keys::READINESS);

    world.edit(&gate, json!({"data": {"ready": "yes"}}));
    table.until(" Ready ");
    assert_has(&ask(&world, &["status"]).exits(0).out, "1 Composition: 1 Ready");
    let all = run(&mut world.command(&["status", "-A", "-o", "json"]), "").exits(0).json();
    let listed = all["compositions"].as_array().unwrap();
    assert!(listed.iter().any(|one| one["namespace"] == **space && one["status"] == "Ready"));
    assert_has(&ask(&world, &["status", "-l", "a=b"]).exits(0).out, "No Compositions");

    app.delete();
    table.until(" Gone ");
    tree.until("is gone");
}

#[test]
fn synthesize_exits_with_the_outcome_of_its_own_synthesis() {
    let world = World::new();
    let app = world.app("app");
    let output_file = world.folder.path().join("output");
    let output = |text: String| std::fs::write(&output_file, text).unwrap();
    output(kv("a", "1").to_string());
    app.script(&format!("cat {}", output_file.display())).ready();
    let other = app.sibling("other").noted(keys::DISABLE_RECONCILIATION, "true");
    other.create().ready();
    let events = Following::start(&mut world.command(&["events", "-n", &world.namespace, "app", "-o", "json"]));

    output(kv("a", "2").to_string());
    ask(&world, &["synthesize", "app", "--wait"]).exits(0);
    assert_eq!(world.live(&kv("a", ""))["data"]["k"], "2");

    // Nothing tells when `rondo events` has subscribed, so ask for syntheses until it shows one.
    wait("an event", || {
        let all = ["synthesize", "--synthesizer", app.synthesizer.name(), "--wait"];
        let heard = events.text().contains("dev.rondo.ready");
        assert_eq!(run(&mut world.command(&all), "").exits(0).out.matches("is ready").count(), 2);
        heard
    });
    assert!(!events.text().contains("/other"), "{}", events.text());

    output(invalid("a").to_string());
    assert_has(&ask(&world, &["synthesize", "app", "--wait"]).exits(1).err, "not a key");
    output(kv("b", "1").gated().to_string());
    assert_has(&ask(&world, &["synthesize", "app", "--wait", "--timeout", "1s"]).exits(1).err, "is not ready after 1s");
    output(String::new());
    assert_has(&ask(&world, &["synthesize", "app", "--wait"]).exits(1).err, "the output is empty");
    assert_has(&ask(&world, &["synthesize", "none"]).exits(1).err, "does not exist");
    assert_has(&ask(&world, &["synthesize", "app", "--subject-prefix", "none"]).exits(1).err, "is Rondo running");
}

#[test]
fn the_tree_shows_health_apart_from_readiness_and_drift_while_suspended() {
    let world = World::new();
    let web = deployment("web", "app:1").note(keys::HEALTH, "auto");
    let space = &world.namespace;
    let app = world.app("app");
    let [a, b] = ["a", "b"].map(|name| kv(name, "1"));
    app.emit(&[&web, &a, &b]).is("NotReady", "");
    world.set_status(&web, deployment_status(true));
    app.ready();
    assert_has(&ask(&world, &["status", "app"]).exits(0).out, &format!("✓ Deployment {space}/web  healthy"));

    let tree = Following::start(&mut world.command(&["status", "-w", &format!("{space}/app")]));
    tree.until("healthy");
    world.set_status(&web, deployment_status(false));
    tree.until("Ready, but 1 object is unhealthy");
    tree.until(&format!("! Deployment {space}/web  unhealthy: "));

    ask(&world, &["suspend", "app", "none"]).exits(1);
    assert!(app.get()["spec"]["suspend"].is_null());
    assert_has(&ask(&world, &["suspend", "app"]).exits(0).out, "app is suspended");
    app.is("Suspended", "");

    world.edit(&a, json!({"data": {"k": "2"}}));
    world.edit(&web, json!({"metadata": {"labels": {"theirs": "x"}}}));
    world.delete(&b);
    let shown = ask(&world, &["status", "app"]).exits(0).out;
    assert_has(&shown, "2 objects have drifted");
    assert_has(
        &shown,
        &format!("! ConfigMap {space}/a  drifted: it has been changed, and was last written by meddler"),
    );
    assert_has(&shown, &format!("! ConfigMap {space}/b  drifted: it has been deleted"));

    assert_has(&ask(&world, &["resume", "app"]).exits(0).out, "app is resumed");
    world.until(&a, |live| live["data"]["k"] == "1");

    let rules = json!([{"apiGroups": ["eno.azure.io"], "resources": ["*"], "verbs": ["get", "list"]}]);
    let mut as_viewer = world.command(&["status", &format!("{space}/app"), "-o", "json"]);
    let detail = run(as_viewer.env("KUBECONFIG", world.kubeconfig_with("viewer", rules)), "").exits(0).out;
    assert_has(&detail, "the live state of 1 object is unknown");
    assert_has(&detail, r#""state": "unknown""#);
}

#[test]
fn events_since_gives_the_kept_ones_in_order_and_then_each_new_one_once() {
    let world = World::new();
    let app = world.running(&[]);
    world.app("other.with.dots").emit(&[]).ready();
    let kept = |flags: &[&str]| {
        let ran = run(world.command(&["events", "--no-follow", "-o", "json"]).args(flags), "").exits(0);
        Vec::from_iter(ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
    };

    wait("all to be kept", || world.heard("event.ready.").len() == 2 && kept(&["--since=1h"]) == world.heard("event."));
    let of =
        |name: &str| Vec::from_iter(world.heard("event.").into_iter().filter(|event| event["data"]["name"] == name));
    assert_eq!(kept(&["--since=1h", "other.with.dots"]), of("other.with.dots"));
    assert_eq!([kept(&["--since=0"]), kept(&["--since=1h", "-n", "elsewhere"])], [[Value::Null; 0], []]);

    let events = Following::start(&mut world.command(&["events", "--since=1h", "app", "-o", "json"]));
    app.resynthesize();
    wait("each event once", || {
        world.heard("event.ready.").len() == 3 && events.text().lines().count() == of("app").len()
    });
}
