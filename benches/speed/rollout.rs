//! The preflight of a change to a fleet's Synthesizer, the change itself, and the change undone.

use rondo_api::API_VERSION;

use crate::figures::Figures;
use crate::fleet::name;
use crate::floor;
use crate::rig::{Rig, composition, contest, program, synthesizer, template};
use crate::support::*;

/// Each app is four ConfigMaps. A rollout would wait for a Deployment to be healthy, and no controller runs here.
fn version(number: usize) -> Value {
    let objects = [kv("@", &number.to_string()), kv("@-b", "1"), kv("@-c", "1"), kv("@-d", "1")];
    let rollout = json!({"steps": [{"name": "all", "approval": true}], "cooldown": "0s"});
    synthesizer("app", template(&objects).with(json!({"rollout": rollout})))
}

pub fn round(figures: &mut Figures, count: usize) {
    let rig = Rig::new();
    let _process = rig.rondo(&[], "watching");
    let kube = Kube::new(&rig.plane, "rondo");
    let until_phase = |phase: &str| kube.until(&version(1), |live| live["status"]["phase"] == phase);
    let order = |verb: &str| {
        assert!(rig.command(program()).args(["rollout", verb, "app"]).status().unwrap().success());
        rig.hear_from(count, "ready");
    };
    kube.apply(&version(1));
    rig.floor.send(&floor::prepare(&kube, (0..count).map(|index| composition(&name(index), "app"))));
    rig.hear_from(count, "ready");
    until_phase("Complete");

    let versions = || {
        let records = ["Composition", "ResourceSlice"].map(|kind| kube.list(API_VERSION, kind)).concat();
        Vec::from_iter(records.iter().map(Value::version))
    };
    let before = versions();
    contest(figures, "preflight", || {
        kube.apply(&version(2));
        until_phase("AwaitingApproval");
    });
    assert!(versions() == before, "the preflight has written something");

    contest(figures, "rollout", || order("approve"));
    until_phase("Complete");
    contest(figures, "undo", || order("undo"));
    figures.compare("preflight", "rollout");
    figures.compare("undo", "rollout");
}
