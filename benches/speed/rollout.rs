//! A change to the Synthesizer of a fleet, and the preflight of one.

use rondo_api::API_VERSION;

use crate::figures::Figures;
use crate::rig::{Rig, composition, contest, synthesizer, template};
use crate::support::*;
use crate::{fleet, floor};

/// Only the Deployment differs from one version to the next.
fn version(number: usize) -> Value {
    let spec = template(&fleet::app("@")).to_string().replace("app:1", &format!("app:{number}"));
    synthesizer("app", serde_json::from_str(&spec).unwrap())
}

pub fn round(figures: &mut Figures, count: usize) {
    let rig = Rig::new();
    let _process = rig.rondo(&["--rollout-cooldown=0"], "watching");
    let kube = Kube::new(&rig.plane, "rondo");
    kube.apply(&version(1));
    rig.floor.send(&floor::prepare(&kube, (0..count).map(|index| composition(&format!("app{index}"), "app"))));
    rig.hear_from(count, "ready");
    contest(figures, "applying it, with no spec.rollout", || {
        kube.apply(&version(2));
        rig.hear_from(count, "ready");
    });

    let versions = || {
        let records = ["Composition", "ResourceSlice"].map(|kind| kube.list(API_VERSION, kind)).concat();
        Vec::from_iter(records.iter().map(Value::version))
    };
    let before = versions();
    let held = version(3).with(json!({"spec": {"rollout": {"steps": [{"name": "all", "approval": true}]}}}));
    contest(figures, "preflight", || {
        kube.apply(&held);
        kube.until(&held, |live| live["status"]["phase"] == "AwaitingApproval");
    });
    assert!(versions() == before, "the preflight has written something");
    figures.compare("preflight", "applying it, with no spec.rollout");
}
