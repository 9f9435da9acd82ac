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
    assert!(world.live(&theirs).version() == version && world.live(&kv("b", ""))["data"]["k"] == "ours");

    app.emit(&[&kv("a", "ours").note(keys::ADOPT, "true")]).ready();
    assert!(world.live(&theirs)["data"]["k"] == "ours" && !world.exists(&kv("b", "")));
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
fn adopted_data_and_secrets_are_released_wherever_they_would_be_deleted() {
    let world = World::new();
    let objects = ["pruned", "deleted"].map(|name| [claim(name, "1Gi"), secret(name, json!({})), kv(name, "1")]);
    objects.iter().flatten().for_each(|object| _ = world.apply(object));
    let app = world.running(&Vec::from_iter(objects.iter().flatten()));
    app.emit(&Vec::from_iter(&objects[1])).ready();
    app.delete().gone();
    let left = objects.each_ref().map(|all| all.each_ref().map(|object| world.alive(object)));
    assert_eq!(left, [[true, true, false]; 2]);

    // Taking them back does not make them Rondo's own work.
    world.running(&Vec::from_iter(&objects[1])).delete().gone();
    assert!(world.alive(&objects[1][0]) && world.alive(&objects[1][1]));
}

#[test]
fn a_claim_that_an_earlier_release_adopted_without_a_mark_is_known_by_its_creator() {
    let world = World::new();
    let data = claim("data", "1Gi");
    world.create_as("kubectl-create", &data);
    let app = world.running(&[&data]);
    world.stop();
    world.edit(&data, json!({"metadata": {"annotations": {keys::KEEP: null}}}));
    app.delete();
    world.start(&[]);
    app.gone();
    assert!(world.alive(&data));
}

#[test]
fn a_misspelt_annotation_is_an_error_on_an_object_and_on_a_composition() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    app.emit(&[&kv("a", "2").note("rondo.dev/on-immutible", "recreate")])
        .stalls("did you mean rondo.dev/on-immutable?");
    app.emit(&[&kv("a", "3")]).ready();
    app.annotate("rondo.dev/prun", "false").delete().stalls("did you mean rondo.dev/prune?");
    assert!(world.exists(&kv("a", "")));
}

#[test]
fn a_hook_does_not_replace_the_hook_of_another_release() {
    let world = with_helm(World::idle());
    let hook = |password: &str| secret("db", json!({"password": password})).note("helm.sh/hook", "pre-install");
    let theirs = world.apply(&hook("in-use"));
    let (server, app) = (chart_of(&[&hook("other"), &kv("main", "1")]), world.app("app"));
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
