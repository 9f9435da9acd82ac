//! What each screen shows in a browser.

use rondo_api::keys;
use rondo_devcluster::{Nats, Options};

use super::browser::{Browser, ENTER, TAB};
use super::*;

#[test]
#[ignore = "needs chromedriver"]
fn the_fleet_groups_by_cause_filters_from_the_keyboard_and_is_live() {
    let world = World::new();
    let browser = Browser::new();
    let page = Page::new(&world);
    browser.open(&page.url).shows(".blank", "No Compositions yet");

    let mut fine = world.app("fine");
    fine.composition["metadata"]["labels"] = json!({"ring": "canary"});
    fine.emit(&[]).ready();
    let broken = world.app("broken");
    broken.emit(&[&invalid("{{ .Composition.metadata.name }}-out")]);
    for name in ["broken-too", "shop"] {
        broken.sibling(name).create();
    }
    world.app("lacking").input("plan", json!({})).emit(&[]).is("MissingInputs", "");

    browser
        .shows(".tile", "Ready 1")
        .shows("#causes tr", "not a key")
        .has(2, "#causes tr")
        .has(5, "#compositions tbody tr");

    browser.click("#causes .count a", "3").has(3, "#compositions tbody tr").click("#filters a", "Clear");
    browser
        .has(5, "#compositions tbody tr")
        .click(".tile", "Ready")
        .has(1, "#compositions tbody tr")
        .click(".tile", "Ready");
    browser.has(5, "#compositions tbody tr").press("/SHOP").has(1, "#compositions tbody tr");
    assert_eq!(browser.eval("location.search + ' ' + document.activeElement.name"), "?q=SHOP q");
    browser.press(TAB).press("elsewhere").shows(".blank", "Nothing matches");

    browser.open(&page.at(&format!("?synthesizer={}", broken.synthesizer.name()))).has(3, "#compositions tbody tr");
    browser.open(&page.at("?label=a%3D%3D%28")).shows(".notice", "is not a label requirement");
    browser.open(&page.at("?label=ring%3Dcanary")).has(1, "#compositions tbody tr").press("/");
    wait("the focus to reach the row", || {
        browser.press(TAB).eval("document.activeElement.matches('#compositions a')") == true
    });
    browser.press(ENTER).shows("h1", "fine Ready");

    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let before = background();
    browser.click("#theme", "").open(&page.at("nowhere")).shows("h1", "Not found");
    assert_ne!(background(), before);
}

#[test]
#[ignore = "needs chromedriver"]
fn a_composition_is_drawn_with_its_health_waits_drift_and_manifests_and_names_stay_text() {
    let world = World::new();
    let browser = Browser::new();
    let web = deployment("web", "app:1");
    let gate = kv("gate", HOSTILE).gated().group(0);
    let plan = kv("plan", "1");
    let hostile = object("rbac.authorization.k8s.io/v1", "Role", HOSTILE);
    world.apply(&plan);
    let mut app = world.app("app").input("plan", json!({}));
    app.synthesizer["spec"]["outputs"] = json!({"address": HOSTILE}).to_string().into();
    app.emit(&[&web, &hostile, &gate, &kv("late", "1").group(1)]).is("Reconciling", "gate");
    let page = Page::new(&world);

    browser.open(&page.at(&screen_of(&world, "app"))).shows(".node", "plan Input plan").shows(".node", "Group 1");
    browser
        .shows(".node", HOSTILE)
        .shows(".node.idle", "late Idle · it waits for group")
        .shows("#attention", keys::READINESS);
    browser.shows("#outputs", HOSTILE).shows("#events", "dispatched").shows(".node.bad", "web Was ready · unhealthy");

    world.set_status(&web, deployment_status(true));
    world.edit(&gate, json!({"data": {"ready": "yes"}}));
    browser.shows("h1", "Ready").shows(".node.good", "web Ready · healthy").shows("#events", "all objects are ready");

    world.edit(&app.composition, json!({"spec": {"suspend": true}}));
    app.is("Suspended", "");
    world.edit(&kv("late", ""), json!({"data": {"k": "2"}}));
    browser.shows(".node.alert", "last written by meddler").shows(".notice", "1 object has drifted").has(0, "main img");

    browser.click(".node", HOSTILE).shows("h1", HOSTILE).shows("#manifest", "kind: Role").has(0, "main img");
    browser.click(".crumbs a", "/app").click(".node", "gate").shows("#manifest", "<img src=x").has(0, "main img");

    browser.open(&page.at(&screen_of(&world, "app"))).shows("h1", "app");
    world.edit(&app.composition, json!({"spec": {"suspend": false}}));
    app.delete();
    browser.shows(".blank", "does not exist");
}

#[test]
#[ignore = "needs chromedriver"]
fn a_synthesizer_shows_its_api_and_a_preview_runs_no_command() {
    let plane = crate::typed::plane();
    let world = World::on_own_plane(&plane);
    let browser = Browser::new();
    world.start(&[]);
    let page = Page::new(&world);
    browser.open(&page.url).click("header a", "Synthesizers").shows(".blank", "No Synthesizers yet");

    crate::typed::offer(&world, json!({}));
    crate::typed::ready(&world, "shop", json!({}));
    browser.shows("#synthesizers", "1 of 1").click("#synthesizers a", "webapp").shows("#api", "small,large");
    browser.has(1, ".cells a.good").click(".cells a", "").shows(".node", "WebApp shop");

    let mark = world.folder.path().join("ran");
    let mut app = world.app("program");
    app.synthesizer["spec"]["rollout"] = json!({"steps": [{"name": "all", "approval": true}]});
    let script = |value: &str| format!("touch {}; echo '{}'", mark.display(), kv("out", value));
    app.script(&script("1")).ready();
    world.until(&app.script(&script("2")).synthesizer, |live| live["status"]["phase"] == "AwaitingApproval");
    std::fs::remove_file(&mark).unwrap();

    browser.open(&page.at(&format!("preview?name={}&revision=2", app.synthesizer.name())));
    browser.shows("#summary", "Would fail 1").shows(".notice", "is not run on this machine");
    assert!(!mark.exists());
}

#[test]
#[ignore = "needs chromedriver"]
fn the_pipeline_names_a_missing_stage_and_each_lost_connection_is_said() {
    let nats = Nats::start(programs()).unwrap();
    let browser = Browser::new();
    let world = World::on_own_nats(&nats);
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    let page = Page::new(&world);
    let app = world.app("app");
    app.emit(&[&kv("a", "1")]).is("Reconciling", "");
    world.publish("request.synthesize", "rubbish");

    browser.open(&page.url).shows("#alerts", "No applier is running").click("#alerts a", "pipeline");
    browser.shows("#applier", "Not running").shows("#applier .waiting", "1").shows("#slicer", "1 replica");
    browser.shows("#lease", "The active watcher is on").shows("#dead", "request.synthesize");

    let _applier = world.spawn(&["--roles=applier"]);
    wait("a rate", || {
        // A single delivery can be rounded away in the mean.
        app.nudge();
        browser.texts("#applier .rate").iter().any(|rate| rate.parse().is_ok_and(|rate: f64| rate > 0.0))
    });
    browser.shows("#applier", "1 replica").has(0, "#alerts .notice");

    nats.stop();
    browser
        .shows(".notice", "NATS is not at hand")
        .open(&page.at(&screen_of(&world, "app")))
        .shows(".node.good", "ConfigMap a");
    let uuid = app.uuid();
    browser.shows(".nothing", "NATS, which is not at hand").act("Synthesize", keys::FORCE_RESYNTHESIS, "requested");

    nats.restart().unwrap();
    app.ready_after(&uuid);
    browser.shows("#events", "ready").has(0, "#lost");

    drop(page);
    browser.shows("#lost", "is lost").shows("#pulse", "Offline").shows("h1", "app");
}

#[test]
#[ignore = "needs chromedriver"]
fn it_says_when_it_has_lost_the_cluster_and_recovers() {
    let plane = Kube::private_plane(Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    let browser = Browser::new();
    let page = Page::new(&world);
    world.app("before").create();
    browser.open(&page.url).shows("#compositions", "before").has(0, "#alerts .notice");

    plane.stop_api_server();
    browser.shows("#alerts", "The connection to the cluster is lost").shows("#compositions", "before");
    browser.click("#compositions a", "before").shows("h1", "The cluster does not answer").click("header a", "Fleet");

    plane.restart_api_server().unwrap();
    world.app("after").create();
    browser.shows("#compositions", "after").has(0, "#alerts .notice");
}
