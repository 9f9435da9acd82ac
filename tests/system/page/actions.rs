//! Each action, taken in a browser.

use rondo_api::keys;

use super::browser::{Browser, ESCAPE};
use super::*;

#[test]
#[ignore = "needs chromedriver"]
fn a_composition_is_synthesized_suspended_resumed_and_allowed_to_prune_after_a_question() {
    let world = World::new();
    let browser = Browser::new();
    let app = world.app("app").noted(keys::PRUNE_LIMIT, "0");
    let objects = ["a", "b", "c"].map(|name| kv(name, "1"));
    app.emit(&objects.each_ref()).ready();
    let page = Page::new(&world);
    let uuid = app.uuid();

    browser.open(&page.at(&screen_of(&world, "app"))).shows("#events", "ready").act(
        "Synthesize",
        "eno.azure.io/force-resynthesis",
        "requested",
    );
    app.ready_after(&uuid);

    browser.click(".actions a", "Suspend").shows(".question", "stay as they are");
    wait("the focus", || browser.eval("document.activeElement.id") == "cancel");
    browser.press(ESCAPE).shows("h1", "app Ready");
    assert!(app.get()["spec"]["suspend"].is_null());

    browser.act("Suspend", "suspend: true", "Suspended").shows("h1", "Suspended");
    assert_eq!(app.get()["spec"]["suspend"], true);
    browser.act("Resume", "repair any drift", "Resumed").shows("h1", "Ready");

    // What is approved is what was shown, and not what has come since.
    app.emit(&[&objects[0], &objects[1]]).stalls("pruning 1 of 3");
    browser.click(".actions a", "Approve deletion").shows("#doomed", "/c").has(1, "#doomed li");
    app.emit(&[&objects[0]]).stalls("pruning 2 of");
    browser.click(".question button", "Approve deletion").shows(".blank", "it has changed since you were asked");
    assert!(app.get()["metadata"]["annotations"][keys::APPROVE_DELETION].is_null());

    browser
        .open(&page.at(&screen_of(&world, "app")))
        .act("Approve deletion", "2 objects to delete", "approved")
        .shows("h1", "Ready");
    assert_eq!(objects.each_ref().map(|object| world.exists(object)), [true, false, false]);
}

#[test]
#[ignore = "needs chromedriver"]
fn a_rollout_is_previewed_paused_resumed_approved_and_undone() {
    let world = World::new();
    let browser = Browser::new();
    let canary = canary_and_two_others(&world);
    let page = Page::new(&world);
    let values =
        || ["canary", "one", "two"].map(|name| world.live(&kv(&format!("{name}-out"), ""))["data"]["k"].take());
    browser.open(&page.at(&format!("synthesizer?name={}", canary.synthesizer.name()))).has(3, ".cells a.good");

    canary.function(version("2"));
    browser
        .shows("h1", "AwaitingApproval")
        .has(1, ".cells a.good")
        .has(2, ".cells a.idle")
        .shows(".steps > li", "2 waiting");
    browser.shows("#difference del", r#"\"k\":\"1\""#).shows("#difference ins", r#"\"k\":\"2\""#);
    browser.click("select[name=from] option", "2").shows("#difference", "They do not differ");

    browser
        .click("#revisions a", "Preview")
        .shows("#summary", "Would change 2 of 3")
        .shows("h2", "2 Compositions alike");
    browser.has(1, "details").shows("ins", "k: \"2\"").click(".crumbs a", "canary");
    assert_eq!(values(), ["2", "1", "1"]);

    browser.act("Pause", "No more Compositions", "Paused").shows("h1", "Paused");
    browser.act("Resume", "Rondo brings revision 2", "Resumed").shows("h1", "AwaitingApproval");
    browser
        .act("Approve", "Step production brings revision 2 to 2 Compositions", "approved")
        .shows("h1", "Complete")
        .has(3, ".cells a.good");
    assert_eq!(values(), ["2"; 3]);

    browser.click("#revisions a", "Preview rollback").shows("h2", "3 Compositions alike").shows("ins", "k: \"1\"");
    browser.act("Undo", "go back to revision 1", "Rolling back").shows("h1", "RolledBack");
    assert_eq!(values(), ["1"; 3]);
}

#[test]
#[ignore = "needs chromedriver"]
fn what_rbac_forbids_is_shown_as_forbidden_and_cannot_be_done() {
    let world = World::new();
    let browser = Browser::new();
    let canary = canary_and_two_others(&world);
    let page_with = |account, groups: &[&str]| {
        let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
        Page::start(world.command(&["ui"]).env("KUBECONFIG", world.kubeconfig_with(account, rules)))
    };

    let page = page_with("viewer", &["eno.azure.io", "rondo.dev"]);
    browser
        .open(&page.at(&format!("synthesizer?name={}", canary.synthesizer.name())))
        .shows("button:disabled", "Pauseforbidden");
    browser
        .open(&page.at(&screen_of(&world, "one")))
        .shows(".node.good", "one-out")
        .has(2, "button:disabled")
        .has(0, ".actions a");

    // The page can reach NATS, so it could ask for a synthesis there without the user's rights. It must not.
    let before = world.app("one").get();
    for action in ["suspend", "synthesize"] {
        browser.open(&page.at(&format!("confirm?action={action}&namespace={}&name=one", world.namespace)));
        browser.shows(".notice", "you may not patch composition").has(1, "button:disabled");
        browser.eval("document.querySelector('form').submit()");
        browser.shows("h1", "Forbidden").shows(".blank", "cannot patch resource");
    }
    world.barrier();
    assert!(world.app("one").get()["spec"]["suspend"].is_null());
    assert_eq!(world.app("one").uuid(), before["status"]["currentSynthesis"]["uuid"]);

    let page = page_with("stranger", &["example.com"]);
    browser.open(&page.url).shows("h1", "Forbidden").shows(".blank", "cannot list resource");
}
