//! Deleting a Composition.

use rondo_api::{API_VERSION, keys};
use rondo_cluster::Verb;
use rondo_devcluster::Options;

use crate::support::*;

fn in_group(name: &str, group: i64) -> Value {
    kv(name, "1").note(keys::DELETION_GROUP, &group.to_string())
}

#[test]
fn deletion_needs_no_synthesizer_input_or_installed_kind() {
    let world = World::new();
    let (input, a) = (world.apply(&kv("config", "1")), kv("a", "1"));
    let app = world.app("app").input("config", json!({}));
    app.emit(&[&a, &widget("nowhere", "w")]).fails("the cluster has no kind Widget in nowhere.example.com/v1");
    world.delete(&app.synthesizer);
    world.delete(&input);
    app.delete().gone();
    assert!(!world.exists(&a));
    let never_ran = world.app("never-ran");
    never_ran.create().is("MissingSynthesizer", "does not exist");
    never_ran.delete().gone();
}

#[test]
fn deletion_groups_wait_for_a_foreground_object_and_for_nothing_else() {
    let world = World::new();
    let (first, stuck) =
        (in_group("first", 1), in_group("stuck", 123).sticky().note(keys::DELETION_STRATEGY, "Foreground"));
    let (later, last, bystander) = (in_group("later", 234), in_group("last", 345), kv("bystander", "1").sticky());
    let app = world.running(&[&last, &later, &stuck, &first, &bystander]);
    app.delete().is("Deleting", "stuck: it is being deleted, and waits for the finalizers example.com/hold");
    assert!(!world.exists(&first) && world.live(&stuck).terminating() && world.live(&bystander).terminating());
    assert!(world.exists(&later) && world.exists(&last));
    world.unblock(&stuck);
    app.gone();
    assert!(!world.exists(&later) && !world.exists(&last));
}

#[test]
fn the_default_deletion_group_waits_until_ungrouped_objects_are_done() {
    let world = World::new();
    let (web, config) =
        (deployment("web", "one").sticky().note(keys::DELETION_STRATEGY, "foreground"), kv("config", "1"));
    let app = world.running(&[&web, &config]);
    app.delete().is("Deleting", "Deployment");
    assert!(!world.live(&config).terminating());
    world.unblock(&web);
    app.gone();
}

#[test]
fn disabled_orphaned_and_failing_members_of_groups_let_deletion_complete() {
    let world = World::new();
    let disabled = in_group("disabled", 1).note(keys::DISABLE_RECONCILIATION, "true");
    let orphan = in_group("orphan", 2).note(keys::DELETION_STRATEGY, "orphan");
    let (failing, last) =
        (invalid("failing").note(keys::DELETION_GROUP, "3").note(keys::FAIL_OPEN, "true"), in_group("last", 4));
    world.apply(&kv("disabled", "theirs"));
    world.running(&[&disabled, &orphan, &failing, &last]).delete().gone();
    assert!(world.exists(&disabled) && !world.live(&orphan).marked() && !world.exists(&last));
}

#[test]
fn orphan_on_the_composition_saves_objects_from_deletion_but_not_from_pruning() {
    let world = World::new();
    let (kept, dropped) = (kv("kept", "1"), kv("dropped", "1"));
    let app = world.app("app").noted(keys::DELETION_STRATEGY, "orphan");
    app.emit(&[&kept, &dropped]).ready();
    app.emit(&[&kept]).ready();
    app.delete().gone();
    assert!(!world.exists(&dropped) && !world.live(&kept).marked());
}

#[test]
fn foreground_cascading_deletion_of_the_composition_completes() {
    let world = World::new();
    let (a, orphan) = (kv("a", "1"), kv("orphan", "1").note(keys::DELETION_STRATEGY, "orphan"));
    let app = world.running(&[&a, &orphan]);
    let delete = ::kube::api::DeleteParams::foreground();
    let config = rondo_kube::Config::load(Some(plane().kubeconfig()), None).unwrap();
    let client = block_on(async { rondo_kube::Https::new(config).unwrap().client().await }).unwrap();
    let compositions = ::kube::Api::<rondo_api::Composition>::namespaced(client, &world.namespace);
    block_on(compositions.delete("app", &delete)).unwrap();
    app.gone();
    assert!(!world.exists(&a) && world.exists(&orphan));
}

#[test]
fn a_restored_composition_takes_its_objects_back() {
    let world = World::new();
    let (kept, dropped) = (kv("kept", "1"), kv("dropped", "1"));
    let app = world.running(&[&kept, &dropped]);
    let (uid, old) = (world.live(&kept).uid(), app.get().uid());
    world.stop();
    app.slices().iter().for_each(|slice| world.destroy(slice));
    world.destroy(&app.composition);
    world.start(&[]);
    world.app("other").emit(&[&kv("other", "1")]).ready();
    world.logs("carry the marks of a Composition that this cluster does not have");
    assert!(world.exists(&dropped));

    app.emit(&[&kept]).ready();
    world.until_gone(&dropped);
    assert!(app.get().uid() != old && world.live(&kept).uid() == uid);
    app.delete().gone();
    assert!(!world.exists(&kept));
}

#[test]
fn uninstalling_rondo_deletes_no_workload() {
    let plane = Kube::private_plane(Options::default());
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let (web, owned) = (deployment("web", "one"), kv("owned", "1").note(keys::OWNER_REFERENCE, "true"));
    world.running(&[&web, &owned]);
    let crds = rondo_api::crds();
    crds.iter().rev().for_each(|crd| world.delete(crd));
    crds.iter().for_each(|crd| world.until_gone(crd));
    assert!(!world.live(&web).marked() && world.live(&owned)["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_force_finalized_namespace_is_cleared() {
    // With no namespace controller, nothing else can clear it.
    let plane = Kube::private_plane(Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let foreign = world.apply(&namespace(&world.unique("foreign")).note(keys::RECREATION_REASON, "OrphanedResources"));
    let member = world.app("member");
    world.apply(
        &member
            .synthesizer
            .clone()
            .with(json!({"spec": {"template": resource_list(&[&kv("a", "1").within("default")])}})),
    );
    let symphony = object(API_VERSION, "Symphony", "all")
        .with(json!({"spec": {"variations": [{"synthesizer": {"name": member.synthesizer.name()}}]}}));
    world.apply(&symphony);
    world.until(&symphony, |live| live["status"]["ready"].is_string());

    let own = namespace(&world.namespace);
    world.delete(&own);
    let finalize = rondo_cluster::Path::collection("v1", "finalize", &world.namespace);
    world.write(Verb::Replace, finalize, "test", &world.live(&own).with(json!({"spec": {"finalizers": []}}))).unwrap();
    for kind in ["Symphony", "Composition", "ResourceSlice"] {
        wait(kind, || world.list(API_VERSION, kind).is_empty());
    }
    assert!(world.live(&own).terminating() && !world.live(&foreign).terminating());
}
