//! What one more match costs a Composition that has made a child for each of many.

use std::collections::BTreeMap;

use rondo_api::API_VERSION;

use crate::figures::Figures;
use crate::rig::{Rig, composition, contest, synthesizer, template};
use crate::support::*;
use crate::usage;

pub fn round(figures: &mut Figures, matches: usize) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "fan-out");
    let member = |index: usize| kv(&format!("m{index}"), "").with(json!({"metadata": {"labels": {"member": "yes"}}}));
    for index in 0..matches {
        kube.apply(&member(index));
    }
    let resource = json!({"version": "v1", "kind": "ConfigMap", "selector": {"matchLabels": {"member": "yes"}}});
    let each =
        format!("{{{{ range .Inputs.all }}}}\n---\n{}{{{{ end }}}}", composition("{{ .metadata.name }}", "child"));
    kube.apply(&synthesizer("parent", json!({"refs": [{"key": "all", "resource": resource}], "template": each})));
    kube.apply(&synthesizer("child", template(&[kv("@-out", "")])));
    let _rondo = rig.rondo(&[], "watching 0");
    contest(figures, "all children ready", || {
        kube.apply(&composition("parent", "parent"));
        rig.hear_from(matches + 1, "ready");
    });

    let versions = || -> BTreeMap<String, u64> {
        let children = kube.list(API_VERSION, "Composition").into_iter().filter(|one| one.name() != "parent");
        children.map(|child| (child.name().into(), child.version())).collect()
    };
    usage::settle();
    let before = versions();
    rig.forget_events();
    contest(figures, "one more match ready", || {
        kube.apply(&member(matches));
        rig.hear(|kind, name| kind == "ready" && name == member(matches).name());
    });
    usage::settle();
    let written = versions().into_iter().filter(|(name, version)| before.get(name) != Some(version)).count();
    figures.add("children written for it", "Compositions", written as f64);
}
