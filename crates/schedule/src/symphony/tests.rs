use rondo_api::{Composition, Dependency, Symphony, keys};
use rondo_objects::meta;
use rondo_slices::fixtures::from;
use serde_json::{Value, json};

use super::*;

fn symphony(spec: Value) -> Symphony {
    let metadata =
        json!({"name": "s", "namespace": "home", "uid": "s-uid", "generation": 1, "finalizers": [keys::FINALIZER]});
    from(json!({"metadata": metadata, "spec": spec}))
}

/// Carries plans out until there are none, and shows every state on the way to `check`.
fn play(symphony: &mut Symphony, members: &mut Vec<Composition>, check: impl Fn(&[Composition])) {
    for _ in 0..10 {
        let before = members.clone();
        for action in plan(symphony, &before.iter().collect::<Vec<_>>()) {
            match action {
                Action::Create(new) => members.push(*new),
                Action::Update(old, new) => *members.iter_mut().find(|member| **member == *old).unwrap() = *new,
                Action::Delete(old) => members.retain(|member| *member != *old),
                Action::Status(status) => symphony.status = status,
                Action::AddFinalizer => symphony.metadata.finalizers = Some(vec![keys::FINALIZER.into()]),
                Action::RemoveFinalizer => symphony.metadata.finalizers = None,
            }
            check(members);
        }
    }
    assert_eq!(plan(symphony, &members.iter().collect::<Vec<_>>()), []);
}

#[test]
fn a_marker_that_moves_is_never_on_two_compositions() {
    let spec = |a, b| {
        let variation = |name, value| json!({"synthesizer": {"name": name}, "annotations": {"marker": value}});
        json!({"variations": [variation("a", a), variation("b", b)]})
    };
    let marked = |members: &[Composition]| -> Vec<String> {
        let marked = members.iter().filter(|member| meta::annotation(&member.metadata, "marker").is_some());
        marked.map(|member| member.spec.synthesizer.name.clone()).collect()
    };
    let mut members = Vec::new();
    for (a, b, holder) in [("", "on", "b"), ("on", "", "a"), ("", "on", "b")] {
        play(&mut symphony(spec(a, b)), &mut members, |members| assert!(marked(members).len() <= 1));
        assert_eq!(marked(&members), [holder]);
    }
}

#[test]
fn a_variation_overrides_what_the_symphony_shares() {
    let bind = |key, name| json!({"key": key, "resource": {"name": name}});
    let env = |name, value| json!({"name": name, "value": value});
    let variation = json!({
        "synthesizer": {"name": "a"},
        "bindings": [bind("z", "own"), bind("x", "own"), bind("z", "late")],
        "synthesisEnv": [env("B", "own")],
    });
    let spec = json!({
        "bindings": [bind("x", "shared"), bind("y", "shared")],
        "synthesisEnv": [env("A", "shared"), env("B", "shared")],
        "variations": [variation],
    });
    let mut members = Vec::new();
    play(&mut symphony(spec), &mut members, |_| {});
    assert_eq!(json!(members[0].spec.bindings), json!([bind("x", "own"), bind("y", "shared"), bind("z", "own")]));
    assert_eq!(json!(members[0].spec.synthesis_env), json!([env("B", "own"), env("A", "shared")]));
}

#[test]
fn dependencies_come_first_and_impossible_ones_are_reported() {
    let needs = |name, other| json!({"synthesizer": {"name": name}, "dependsOn": [{"synthesizer": other}]});
    let mut symphony = symphony(
        json!({"variations": [needs("app", "db"), needs("db", ""), needs("lost", "nobody"), needs("loop", "loop")]}),
    );
    let mut members = Vec::new();
    play(&mut symphony, &mut members, |_| {});
    assert_eq!(members.iter().map(|member| member.spec.synthesizer.name.as_str()).collect::<Vec<_>>(), ["db", "app"]);
    assert_eq!(
        members[1].spec.depends_on,
        [Dependency { name: members[0].metadata.name.clone().unwrap(), namespace: "home".into() }]
    );
    assert_eq!(
        symphony.status.error,
        "variation loop depends on a cycle: loop -> loop; variation lost depends on nobody, which is not a variation"
    );
}
