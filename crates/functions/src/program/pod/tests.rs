//! Tests of which runs share a pod, what the pod looks like, and when it counts as ended or abandoned.

use std::time::Duration;

use rondo_api::messages::Job;
use rondo_api::{Composition, Synthesizer};
use serde_json::{Value, json};

use super::manifest::{CONTAINER, PodRequest, WORKER_LABEL, pod};
use super::phase::Phase;
use super::pool_key::PoolKey;
use super::registry::is_abandoned;
use super::settings::{Pair, Settings};

fn synthesizer(spec: Value) -> Synthesizer {
    serde_json::from_value(json!({"metadata": {"name": "s", "uid": "u", "generation": 1}, "spec": spec})).unwrap()
}

fn job(namespace: &str, synthesis: &str) -> Job {
    let composition = serde_json::from_value(json!({"metadata": {"namespace": namespace, "name": "c"}})).unwrap();
    rondo_objects::identity::job(&composition, synthesis)
}

fn manifest(spec: Value, settings: &Settings) -> Value {
    let synthesizer = synthesizer(spec);
    let job = job("a", "1");
    let pool = PoolKey::of(&synthesizer, &Composition::default(), &job);
    pod(
        &PodRequest { pool: &pool, name: "p", prefix: "rondo", worker: "w", synthesizer: &synthesizer, job: &job },
        settings,
    )
}

#[test]
fn isolation_decides_who_shares_a_pod() {
    for (isolation, same_namespace, other_namespace) in
        [("shared", true, true), ("namespace", true, false), ("run", false, false)]
    {
        let pool = |namespace, synthesis| {
            PoolKey::of(
                &synthesizer(json!({"isolation": isolation})),
                &Composition::default(),
                &job(namespace, synthesis),
            )
        };
        assert_eq!(pool("a", "1") == pool("a", "2"), same_namespace, "{isolation}");
        assert_eq!(pool("a", "1") == pool("b", "2"), other_namespace, "{isolation}");
    }
}

#[test]
fn a_run_whose_author_sets_variables_shares_no_pod_with_another_namespace() {
    let pool = |spec: &Value, namespace| {
        let composition = serde_json::from_value(json!({"spec": spec})).unwrap();
        PoolKey::of(&synthesizer(json!({})), &composition, &job(namespace, "1"))
    };
    let plain = json!({});
    let with_variables = json!({"synthesisEnv": [{"name": "LD_PRELOAD", "value": "x"}]});
    assert_ne!(pool(&with_variables, "a"), pool(&with_variables, "b"));
    assert_ne!(pool(&with_variables, "a"), pool(&plain, "b"));
    let of_instance = json!({"synthesisEnv": with_variables["synthesisEnv"], "instance": {"kind": "WebApp"}});
    assert_eq!(pool(&of_instance, "a"), pool(&plain, "b"));
}

#[test]
fn a_synthesizer_overrides_the_operators_labels_but_not_ours() {
    let labels = [("team", "operator"), ("zone", "operator")].map(|(key, value)| (key.into(), value.into())).into();
    let overrides = json!({"labels": {"team": "author", WORKER_LABEL: "forged"}});
    let pod = manifest(json!({"podOverrides": overrides}), &Settings { labels, ..Default::default() });
    let labels = &pod["metadata"]["labels"];
    assert_eq!([&labels["team"], &labels["zone"], &labels[WORKER_LABEL]], ["author", "operator", "w"]);
    assert!(labels["eno.azure.io/composition-namespace"].is_null());
}

#[test]
fn a_synthesizer_cannot_escape_the_operators_nodes() {
    let settings = Settings { node_affinity: Pair::parse("pool=functions").ok(), ..Default::default() };
    let rule = json!({"key": "pool", "operator": "In", "values": ["functions"]});
    let own = json!({"key": "gpu", "operator": "Exists"});
    let required = |terms| json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    for (wanted, expected) in [
        (json!({}), json!([{"matchExpressions": [rule]}])),
        (
            required(json!([{"matchExpressions": [own]}, {}])),
            json!([{"matchExpressions": [own, rule]}, {"matchExpressions": [rule]}]),
        ),
    ] {
        let pod = manifest(json!({"podOverrides": {"affinity": {"nodeAffinity": wanted}}}), &settings);
        assert_eq!(pod["spec"]["affinity"]["nodeAffinity"], required(expected));
    }
}

#[test]
fn only_a_named_service_account_gives_a_token() {
    let token = |settings| manifest(json!({}), &settings)["spec"]["automountServiceAccountToken"].clone();
    assert_eq!(token(Settings::default()), false);
    assert_eq!(token(Settings { service_account: Some("reader".into()), ..Default::default() }), true);
}

#[test]
fn the_cause_of_an_end_beats_the_deletion_that_follows() {
    let why = |status| Phase::of(&json!({"metadata": {"deletionTimestamp": "t"}, "status": status}));
    let killed = json!([{"name": CONTAINER, "state": {"terminated": {"reason": "OOMKilled"}}}]);
    assert_eq!(why(json!({"containerStatuses": killed})).failure(), Some(rondo_launcher::OUT_OF_MEMORY));
    let pressure = json!({"reason": "Evicted", "message": "The node was low on resource: memory. "});
    assert_eq!(why(pressure).failure(), Some("its pod was evicted: The node was low on resource: memory."));
    assert_eq!(why(json!({})), Phase::deleted());
}

#[test]
fn another_workers_pod_is_left_while_its_worker_could_still_want_it() {
    let settings = Settings { start_timeout: Duration::from_secs(60), ..Default::default() };
    let after = |phase: Phase, seconds| is_abandoned(&phase, Duration::from_secs(seconds), &settings);
    assert!(!after(Phase::Running, 100_000));
    assert!(!after(Phase::Starting, 60) && after(Phase::Starting, 71));
    assert!(!after(Phase::deleted(), 1) && after(Phase::deleted(), 11));
}
