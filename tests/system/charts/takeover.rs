//! Objects that are there already, from Helm or from before a restore.

use super::lookups::generated;
use super::{Server, at, chart_of, complete, helm_for, with_helm};
use crate::support::*;

/// A Deployment that restarts at every rendering, with one variable that only the value `old` asks for.
fn restless() -> Value {
    let mut web = deployment("web", "web:1");
    web["spec"]["template"]["metadata"]["annotations"] = json!({"roll": "{{ randAlpha 9 }} {{ now }}"});
    web["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "{{ .Values.v | upper }}", "value": "1"}]);
    web
}

/// Makes a Composition anew as from a backup, with no status and no slices, and waits until it is ready.
pub fn restore(world: &World, app: &App) {
    world.stop();
    for slice in &app.slices() {
        world.destroy(slice);
    }
    world.destroy(&app.composition);
    world.start(&[]);
    app.create().ready();
}

#[test]
fn an_imported_release_stays_as_it_is_and_then_changes_as_under_helm() {
    let mut web = restless();
    let login = generated(".Release.Namespace");
    web["spec"]["template"]["metadata"]["annotations"]["checksum"] = login["data"]["password"].clone();
    let token = secret("token", json!({"given": "{{ .Values.smtp.auth }}", "made": "{{ randAlpha 9 }}"}));
    let seed = kv("seed", "{{ now }}").note("helm.sh/hook", "post-install,pre-upgrade");
    let world = with_helm(World::idle());
    let server = chart_of(&[&web, &login, &token, &seed]);
    let repo = format!("--repo=http://{}/public", server.address);
    let mut install = helm_for(plane().kubeconfig(), world.folder.path());
    install.args([
        "install",
        "app",
        "web",
        &repo,
        "-n",
        &world.namespace,
        "--set=v=old,smtp.auth=hunter2-hunter2,pin=48151623",
    ]);
    assert!(install.output().unwrap().status.success());
    let state = || [&web, &login, &token, &seed].map(|object| world.live(object).with(json!({"metadata": null})));
    let before = state();

    let import = |public| {
        world
            .command(&["import", "helm", "app", "-n", &world.namespace, "--chart=web", &repo, public])
            .output()
            .unwrap()
    };

    assert_has(&String::from_utf8_lossy(&import("--public=smtp.user").stderr), "the release has no such value");
    let output = import("--public=v");
    let printed = String::from_utf8(output.stdout).unwrap();
    let advice = String::from_utf8(output.stderr).unwrap();
    assert_has(&advice, &format!("kubectl delete secret -n {} -l owner=helm,name=app", world.namespace));
    assert!(!printed.contains("hunter2") && !printed.contains("48151623"), "{printed}");

    let objects = parse(&printed);
    for object in &objects {
        world.apply(object);
    }
    let app = world.app("app");
    app.ready();
    assert_eq!(state(), before);
    assert!(world.live(&web).marked());
    assert!(!managed_by(&world.live(&web), "helm"));

    let values = objects[1]["spec"]["helm"]["values"].as_str().unwrap().replace("v: old", "v: new");
    app.function(objects[1]["spec"].clone().with(json!({"helm": {"values": values}}))).ready();
    let [web_after, login_after, _, seed_after] = state();
    let [_, login_before, _, seed_before] = before;
    assert_eq!(web_after["spec"]["template"]["spec"]["containers"][0]["env"], json!([{"name": "NEW", "value": "1"}]));
    assert_eq!(login_after, login_before);
    assert_ne!(seed_after, seed_before);

    let absent = world.command(&["import", "helm", "other", "-n", &world.namespace, "--chart=web"]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&absent.stderr), "has no Helm release other");
}

#[test]
fn without_its_record_of_the_release_a_composition_runs_no_hook_and_changes_nothing() {
    let web = restless();
    let login = secret("login", json!({"password": "{{ randAlpha 20 }}"}));
    let seed = job("seed", "tool").note("helm.sh/hook", "post-install,pre-upgrade");
    let world = with_helm(World::idle());
    let server = Server::start();
    let at_first = secret("first", json!({"password": "{{ randAlpha 20 }}"}));
    let templates =
        format!("{web}\n---\n{login}\n---\n{seed}\n---\n{{{{ if .Release.IsInstall }}}}{at_first}{{{{ end }}}}");
    let refusal = "{{ if .Release.IsUpgrade }}{{ fail `give the password` }}{{ end }}";
    server.publish("1.0.0", &[("templates/all.yaml", &templates), ("templates/NOTES.txt", refusal)]);
    let app = world.app("app");
    app.function(at(&server, "one"));
    world.until(&seed, |_| true);
    complete(&world, &seed);
    app.ready();
    let state = || json!([world.live(&web)["spec"], world.live(&login)["data"], world.live(&seed).uid()]);
    let before = state();

    // A status that 0.1.0 wrote has no record of the release.
    world.set_status(&app.composition, json!({"currentSynthesis": {"release": null}}));
    app.resynthesize();
    assert!(state() == before);
    assert!(world.alive(&at_first));

    restore(&world, &app);
    assert_eq!(state(), before);
}

#[test]
fn a_diff_leaves_out_what_comes_by_chance_and_says_so() {
    let world = with_helm(World::idle());
    let server = chart_of(&[&restless()]);
    let app = world.app("app");

    let file = world.folder.path().join("new.json");
    app.function(at(&server, "one")).ready();
    std::fs::write(&file, app.synthesizer.clone().with(json!({"spec": at(&server, "two")})).to_string()).unwrap();

    let output = world.command(&["diff", "-f"]).arg(file).output().unwrap();
    let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_has(&shown, "TWO");
    assert_has(&shown, "the chart asks for the time or for chance");
    assert!(!shown.lines().any(|line| line.trim_start().starts_with(['+', '-']) && line.contains("roll:")), "{shown}");
}

#[test]
fn an_unfinished_hook_is_not_dropped_with_the_record() {
    let migrate = job("migrate", "tool").note("helm.sh/hook", "pre-upgrade");
    let main = kv("main", "{{ .Values.v }}");
    let world = with_helm(World::idle());
    let server = chart_of(&[&migrate, &main]);
    let app = world.app("app");
    app.function(at(&server, "one")).ready();
    app.function(at(&server, "two")).is("Reconciling", "migrate");

    let uuid = app.uuid();
    for slice in &app.slices() {
        world.destroy(slice);
    }

    app.until("synthesized again", |status| status["currentSynthesis"]["uuid"] != uuid);
    app.is("Reconciling", "migrate");
    assert_eq!(world.live(&main)["data"]["k"], "one");
}
