//! Deleting a Composition.

use rondo_api::{API_VERSION, keys};
use rondo_cluster::Verb;
use rondo_devcluster::Options;

use crate::support::*;

fn in_group(name: &str, group: i64) -> Value {
    kv(name, "1").note(keys::DELETION_GROUP, &group.to_string())
}

#[test]
fn deletion_groups_wait_for_a_foreground_object_and_for_nothing_else() {
    let world = World::new();
    let first = in_group("first", 1);
    let stuck = in_group("stuck", 123).sticky().note(keys::DELETION_STRATEGY, "Foreground");
    let later = in_group("later", 234);
    let last = in_group("last", 345);
    let bystander = kv("bystander", "1").sticky();
    let app = world.running(&[&last, &later, &stuck, &first, &bystander]);

    app.delete().is("Deleting", "stuck: it is being deleted, and waits for the finalizers example.com/hold");
    assert!(!world.exists(&first));
    assert!(world.live(&stuck).terminating() && world.live(&bystander).terminating());
    assert!(world.exists(&later) && world.exists(&last));

    world.unblock(&stuck);
    app.gone();
    assert!(!world.exists(&later) && !world.exists(&last));
}

#[test]
fn foreground_cascading_deletion_of_the_composition_completes() {
    let world = World::new();
    let a = kv("a", "1");
    let orphan = kv("orphan", "1").note(keys::DELETION_STRATEGY, "orphan");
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
    let kept = kv("kept", "1");
    let dropped = kv("dropped", "1");
    let app = world.running(&[&kept, &dropped]);
    let object_uid = world.live(&kept).uid();
    let composition_uid = app.get().uid();

    world.stop();
    for slice in app.slices() {
        world.destroy(&slice);
    }
    world.destroy(&app.composition);
    world.start(&[]);
    // Rondo watches ConfigMaps only while a Composition has some.
    world.app("other").emit(&[&kv("other", "1")]).ready();
    world.logs("carry the marks of a Composition that this cluster does not have");
    assert!(world.exists(&dropped));

    app.emit(&[&kept]).ready();
    world.until_gone(&dropped);
    assert_ne!(app.get().uid(), composition_uid);
    assert_eq!(world.live(&kept).uid(), object_uid);

    app.delete().gone();
    assert!(!world.exists(&kept));
}

#[test]
fn uninstalling_rondo_deletes_no_workload() {
    let plane = Kube::private_plane(Options::default());
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let web = deployment("web", "one");
    let owned = kv("owned", "1").note(keys::OWNER_REFERENCE, "true");
    world.running(&[&web, &owned]);

    let crds = rondo_api::crds();
    for crd in crds.iter().rev() {
        world.delete(crd);
    }

    for crd in &crds {
        world.until_gone(crd);
    }
    assert!(!world.live(&web).marked());
    assert!(world.live(&owned)["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_force_finalized_namespace_is_cleared() {
    // With no namespace controller, nothing else can clear it.
    let plane = Kube::private_plane(Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let foreign = world.apply(&namespace(&world.unique("foreign")).note(keys::RECREATION_REASON, "OrphanedResources"));
    let member = world.app("member");
    let template = resource_list(&[&kv("a", "1").within("default")]);
    world.apply(&member.synthesizer.clone().with(json!({"spec": {"template": template}})));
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
