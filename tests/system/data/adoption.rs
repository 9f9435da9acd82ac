//! What a Composition takes over, and what becomes of that.

use rondo_api::keys;

use crate::charts::{at, chart_of, with_helm};
use crate::support::*;

#[test]
fn a_bare_composition_leaves_what_another_tool_claims_until_it_is_told_to_adopt() {
    let world = World::new();
    let theirs =
        kv("a", "theirs").note("meta.helm.sh/release-name", "db").note("meta.helm.sh/release-namespace", "shop");
    let version = world.apply(&theirs).version();
    world.apply(&kv("b", "nobody's"));
    let app = world.app("app");

    let status = app.emit(&[&kv("a", "ours"), &kv("b", "ours")]).stalls("Helm release shop/db seems to manage it");
    assert_has(&status["simplified"].to_string(), keys::ADOPT);
    assert_eq!(world.live(&theirs).version(), version);
    assert_eq!(world.value("b"), "ours");

    app.emit(&[&kv("a", "ours").note(keys::ADOPT, "true")]).ready();
    assert_eq!(world.value("a"), "ours");
    assert!(!world.exists(&kv("b", "")));
}

#[test]
fn a_chart_takes_over_nothing_and_deleting_it_harms_nothing() {
    let world = with_helm(World::idle());
    let theirs = [secret("db", json!({"password": "in-use"})), claim("data", "1Gi")].map(|object| world.apply(&object));
    let server = chart_of(&[&secret("db", json!({"password": "other"})), &claim("data", "1Gi")]);
    let app = world.app("app");

    app.function(at(&server, "1")).stalls("the field manager test seems to manage it");
    app.delete().gone();

    assert!(theirs.iter().all(|object| world.live(object).version() == object.version()));
}

#[test]
fn a_hook_does_not_replace_the_hook_of_another_release() {
    let world = with_helm(World::idle());
    let hook = |password: &str| secret("db", json!({"password": password})).note("helm.sh/hook", "pre-install");
    let theirs = world.apply(&hook("in-use"));
    let server = chart_of(&[&hook("other"), &kv("main", "1")]);
    let app = world.app("app");

    app.function(at(&server, "1")).stalls("seems to manage it");
    assert_eq!(world.live(&theirs).version(), theirs.version());

    app.annotate(keys::ADOPT, "true");
    app.ready();
    assert_ne!(world.live(&theirs).uid(), theirs.uid());
}

#[test]
fn a_hook_replaces_the_one_that_an_earlier_release_ran_without_naming_the_composition() {
    let world = with_helm(World::idle());
    let hook = kv("setup", "1").note("helm.sh/hook", "pre-install");
    let earlier = world.apply(&hook.clone().note(keys::HOOK_RUN, "0123456789ab.0123.012345"));
    let server = chart_of(&[&hook, &kv("main", "1")]);

    world.app("app").function(at(&server, "1")).ready();

    assert_ne!(world.live(&hook).uid(), earlier.uid());
}

#[test]
fn an_adopted_claim_outlives_its_composition_even_without_the_mark_that_says_so() {
    let world = World::new();
    let data = claim("data", "1Gi");
    world.create_as("kubectl-create", &data);
    let app = world.running(&[&data]);

    // Only the server's `managedFields` then tell who has created it.
    world.stop();
    world.edit(&data, json!({"metadata": {"annotations": {keys::KEEP: null}}}));
    app.delete();
    world.start(&[]);

    app.gone();
    assert!(world.alive(&data));
}
