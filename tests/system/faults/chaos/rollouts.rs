//! A few tenants whose Synthesizer has `spec.rollout`, and gets a good and a bad version by turns.

use rondo_api::keys;

use crate::faults::tenants::{self, CANARY};
use crate::support::*;

const TENANTS: [&str; 4] = [CANARY, "r1", "r2", "r3"];

/// An odd edition adds an object that never becomes ready.
fn synthesizer(kube: &Kube, edition: usize) -> Value {
    let mut synthesizer = tenants::synthesizer(&format!("{}-rolled", kube.namespace), edition);
    if edition % 2 == 1 {
        let bad = kv("{{ .Composition.metadata.name }}.bad", "").gated();
        let objects = "{{ range (fromJson .Inputs.in.data.objects).items }}{{ toJson . }}\n---\n{{ end }}";
        let template = format!("{{{{/* {edition} */}}}}{objects}{bad}");
        synthesizer["spec"]["template"] = template.into();
    }
    let steps = json!([{"name": "canary", "selector": {"matchLabels": {"name": CANARY}}, "soak": "1s"}]);
    synthesizer.with(json!({"spec": {"rollout": {"steps": steps, "progressDeadline": "5s", "onFailure": "Rollback"}}}))
}

/// Creates the Synthesizer in a good version, and its tenants.
pub fn create(kube: &Kube) {
    let synthesizer = kube.apply(&synthesizer(kube, 0));
    for name in TENANTS {
        kube.apply(&tenants::input(name, &tenants::objects(name, 0, "a")));
        kube.apply(
            &tenants::composition(name, synthesizer.name()).with(json!({"metadata": {"labels": {"name": name}}})),
        );
    }
}

/// Of every hundred edits, one changes the Synthesizer and three change an input. `edits` is the number so far.
pub fn edit(kube: &Kube, edits: usize) {
    let name = TENANTS[edits / 10 % TENANTS.len()];
    match edits % 100 {
        1 => {
            kube.apply(&synthesizer(kube, edits / 100 + 1));
        }
        5 | 35 | 65 => {
            kube.apply(&tenants::input(name, &tenants::objects(name, edits, "a")));
        }
        _ => {}
    }
}

/// Has a good version rolled out. A fault can outlast its deadline, so the rollout may have to be resumed.
pub fn finish(kube: &Kube) {
    let live = kube.apply(&synthesizer(kube, 1_000_000));
    let is_current = live["status"]["observedGeneration"] == live["metadata"]["generation"];
    if is_current && live["status"]["phase"] == "RolledBack" {
        kube.edit(&live, json!({"metadata": {"annotations": {keys::RESUME: live["status"]["rollout"]["id"]}}}));
    }
}
