//! Apps that each have a target of their own, beside as many in the home cluster.
//!
//! All kubeconfigs lead to one server. Rondo cannot know that, so it connects, discovers and watches for each.

use crate::figures::Figures;
use crate::fleet::{app, name};
use crate::floor;
use crate::rig::{Rig, composition, contest, synthesizer, template};
use crate::support::*;

const TARGETS: usize = 200;

pub fn round(figures: &mut Figures) {
    for contestant in ["at home", "with targets"] {
        let rig = Rig::new();
        let kube = Kube::new(&rig.plane, "targets");
        let kubeconfig = json!({"kubeconfig": std::fs::read_to_string(rig.plane.kubeconfig()).unwrap()});
        rig.floor.send(&floor::prepare(&kube, (0..TARGETS).map(|index| secret(&name(index), kubeconfig.clone()))));
        kube.apply(&synthesizer("app", template(&app("@"))));
        let process = rig.rondo(&[], "watching");

        let one = |index| {
            let plain = composition(&name(index), "app");
            let target = json!({"spec": {"target": {"kubeconfigSecret": {"name": name(index)}}}});
            if contestant == "at home" { plain } else { plain.with(target) }
        };
        let compositions = floor::prepare(&kube, (0..TARGETS).map(one));
        contest(figures, contestant, || {
            rig.floor.send(&compositions);
            rig.hear_from(TARGETS, "ready");
        });
        figures.add(&format!("{contestant}: peak memory"), "MiB", process.peak_memory());
    }
    figures.compare("with targets", "at home");
}
