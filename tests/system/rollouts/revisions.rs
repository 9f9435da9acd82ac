//! Revisions and pins.

use super::*;
use crate::charts::{Server, with_helm};

fn pin(fleet: &Fleet, index: usize, revision: Value) {
    fleet.world.edit(&fleet.apps[index].composition, json!({"spec": {"synthesizer": {"revision": revision}}}));
}

#[test]
fn a_pin_holds_without_a_rollout_too_and_a_missing_revision_deletes_nothing() {
    let world = World::new();
    let fleet = Fleet::new(&world, &["pinned", "free"], Value::Null);
    pin(&fleet, 0, 1.into());
    fleet.apps[0].until("pinned", |status| status["currentSynthesis"]["pinned"] == true);

    for number in 2..=12 {
        fleet.publish(&[&version(&number.to_string())]);
        world.until_exists(&fleet.revision(number));
    }
    world.until_gone(&fleet.revision(2));
    assert_eq!(fleet.apps[1].ready()["currentSynthesis"]["revision"], 12);
    fleet.edit_input("second");
    assert_eq!(fleet.values("k"), "1 12");

    let edit = json!({"spec": {"source": {"template": "other"}}});
    let refusal = world.write(rondo_cluster::Verb::Merge, world.path(&fleet.revision(1)), "test", &edit).unwrap_err();
    assert_has(&refusal.to_string(), "immutable");

    let uid = world.live(&fleet.revision(12)).uid();
    world.delete(&fleet.revision(1));
    world.delete(&fleet.revision(12));
    world.until(&fleet.revision(12), |live| live.uid() != uid);
    for revision in [99, 1] {
        pin(&fleet, 0, revision.into());
        fleet.apps[0].stalls(&format!("revision {revision} of Synthesizer"));
    }
    assert_eq!(fleet.values("k"), "1 12");

    pin(&fleet, 0, Value::Null);
    fleet.apps[0].ready();
    world.delete(fleet.synthesizer());
    fleet.apps[1].is("MissingSynthesizer", "");
    assert!(world.exists(&fleet.revision(11)) && fleet.values("k") == "12 12");

    for app in &fleet.apps {
        app.delete().gone();
    }
    world.until_gone(&fleet.revision(12));
}

#[test]
fn an_edit_that_overtakes_a_queued_synthesis_ends_with_its_revision_in_the_status() {
    let world = World::with(&["--roles=watcher"]);
    let app = world.app("app");
    app.emit(&[&kv("out", "1")]).is("Synthesizing", "");
    app.emit(&[&kv("out", "2")]);
    let _workers = world.spawn(&["--roles=synthesizer,slicer,applier"]);
    assert_eq!(app.ready()["currentSynthesis"]["revision"], 2);
    assert_eq!(world.value("out"), "2");
}

#[test]
fn a_charts_range_is_resolved_once_for_each_revision() {
    let world = with_helm(World::idle());
    let server = Server::start();
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/helm/chart");
    server.publish_folder(&folder, "1.0.0");
    let chart = format!("oci://{}/public/web", server.address);
    let helm = |values: &str| json!({"rollout": {}, "helm": {"chart": chart, "version": "^1", "values": values}});
    let app = world.app("app");
    app.function(helm("megabytes: 1")).ready();

    server.publish_folder(&folder, "1.1.0");
    let fleet = Fleet { world: &world, apps: vec![app] };
    fleet.apps[0].function(helm("megabytes: 2"));

    for (revision, version) in [(2, "1.1.0"), (1, "1.0.0")] {
        world.until(&fleet.revision(revision), |live| live["metadata"]["annotations"][keys::CHART_VERSION] == version);
    }
}
