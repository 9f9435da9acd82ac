//! Inputs that are all the objects with some labels.

use rondo_api::{API_VERSION, keys};

use super::rondo;
use crate::author::file;
use crate::support::*;
use crate::tenancy::grant;

/// A Service that the selector of [`fan_out`] matches.
fn member(name: &str) -> Value {
    service(name).with(json!({"metadata": {"labels": {"member": "yes"}}}))
}

/// A Composition that makes a child for each member.
fn fan_out(world: &World) -> App<'_> {
    let selector = json!({"matchExpressions": [{"key": "member", "operator": "In", "values": ["yes", "too"]}]});
    let resource = json!({"version": "v1", "kind": "Service", "namespace": world.namespace, "selector": selector});
    let mut parent = world.app("parent").reference(json!({"key": "members", "resource": resource}));
    let child = world.app("child");
    world.apply(&child.synthesizer.clone().with(json!({"spec": {"template": echo("`made`")}})));
    let child = child.sibling("{{ .metadata.name }}").composition;
    parent.synthesizer["spec"]["template"] =
        format!("{{{{ range .Inputs.members }}}}\n---\n{child}{{{{ else }}}}{{{{ nothing }}}}{{{{ end }}}}").into();
    parent
}

/// The names of the Compositions that another has made, and that are not being deleted.
fn children(world: &World) -> Vec<String> {
    let all = world.list(API_VERSION, "Composition").into_iter();
    all.filter(|one| one.marked() && !one.terminating()).map(|one| one.name().into()).collect()
}

#[test]
fn a_new_match_writes_one_child_and_the_prune_limit_keeps_the_fleet() {
    let world = World::new();
    let parent = fan_out(&world).noted(keys::PRUNE_LIMIT, "1");
    parent.function(json!({})).ready();
    for name in ["a", "b", "c"] {
        world.apply(&member(name));
    }
    world.apply(&service("outsider"));
    let versions = |names: &[&str]| {
        let ready = |name: &&str| {
            world
                .until(&world.app(name).composition, |live| live["status"]["simplified"]["status"] == "Ready")
                .version()
        };
        Vec::from_iter(names.iter().map(ready))
    };
    let before = versions(&["a", "b", "c"]);

    assert_has(
        &rondo(&world, &["diff", "-f", "-"], &file(&[&member("d")])).out,
        &format!("Composition {}/d", world.namespace),
    );
    world.apply(&member("d"));
    assert_eq!(versions(&["d", "a", "b", "c"])[1..], before);

    // Without its label, `d` no longer matches.
    world.apply(&service("d"));
    world.until_gone(&kv("d-out", ""));

    // Rondo is stopped so that it sees all three go at once.
    world.stop();
    for name in ["a", "b", "c"] {
        world.delete(&member(name));
    }
    world.start(&[]);
    parent.stalls("pruning 3 of 3 objects passes the limit of 1");
    assert_eq!(children(&world), ["a", "b", "c"]);

    parent.annotate(keys::APPROVE_PRUNE, &parent.uuid()).ready();
    world.until_gone(&kv("a-out", ""));
}

#[test]
fn a_list_that_cannot_be_read_is_not_taken_as_shorter() {
    let world = World::new();
    world.apply(&member("a"));
    grant(&world, "tenant", &["services"]);
    let rights = |resources: &[&str]| {
        let verbs = ["get", "list", "create", "patch", "delete"];
        let uses = json!({"apiGroups": ["eno.azure.io"], "resources": ["synthesizers"], "verbs": ["use"]});
        world.edit(
            &object("rbac.authorization.k8s.io/v1", "Role", "tenant"),
            json!({"rules": [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}, uses]}),
        );
    };
    rights(&["services", "compositions"]);
    let parent = fan_out(&world).spec(json!({"serviceAccountName": "tenant"}));
    parent.function(json!({})).ready();

    rights(&["compositions"]);
    // The server learns of a changed role a moment later.
    until("the refusal", || {
        world.edit(&member("a"), json!({"metadata": {"annotations": {"n": uuid::Uuid::new_v4().to_string()}}}));
        parent.get()["status"]["simplified"]["error"].as_str()?.contains("cannot list resource").then_some(())
    });
    assert_eq!(children(&world), ["a"]);
}
