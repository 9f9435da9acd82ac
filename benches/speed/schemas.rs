//! What typed APIs cost the watcher: one large schema, and many Synthesizers.

use rondo_api::API_VERSION;

use crate::figures::Figures;
use crate::floor;
use crate::rig::{Rig, contest, synthesizer, template};
use crate::support::*;

const SIZES: [usize; 2] = [40, 200];

/// A Synthesizer whose API has so many fields, in groups of 100.
fn typed(kind: &str, fields: usize) -> Value {
    let mut schema = json!({});
    for index in 0..fields {
        schema[format!("g{}", index / 100)][format!("f{}", index % 100)] = "string | default=x".into();
    }
    let api = json!({"group": "bench.example.com", "kind": kind, "schema": schema});
    synthesizer(&kind.to_lowercase(), template(&[kv("@", "1")]).with(json!({"api": api})))
}

fn is_served(live: &Value) -> bool {
    let status = &live["status"];
    status["api"].is_object()
        && status["api"]["cause"].is_null()
        && status["api"]["observedGeneration"] == live["metadata"]["generation"]
}

pub fn round(figures: &mut Figures) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "schemas");
    let _process = rig.rondo(&[], "watching");
    let serve = |synthesizers: Vec<Value>| {
        rig.floor.send(&floor::prepare(&kube, synthesizers.clone()));
        for synthesizer in &synthesizers {
            kube.until(synthesizer, is_served);
        }
    };

    let kinds = |size, fields| (0..size).map(|index| typed(&format!("Kind{index}"), fields)).collect();
    for (fields, size) in [10, 20].into_iter().zip(SIZES) {
        serve(kinds(size, fields));
        contest(figures, &format!("editing {size} APIs"), || serve(kinds(size, fields + 1)));
    }
    figures.compare(&format!("editing {} APIs", SIZES[1]), &format!("editing {} APIs", SIZES[0]));

    contest(figures, "a small API", || serve(vec![typed("First", 1)]));
    contest(figures, "an API of 19,000 fields", || serve(vec![typed("Large", 19_000)]));
    contest(figures, "a small API beside it", || serve(vec![typed("Second", 1)]));
    assert_eq!(kube.list(API_VERSION, "Synthesizer").len(), SIZES[1] + 3);
}
