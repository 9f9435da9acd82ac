//! Edits, crashes and lost messages all at once.

use rondo_api::API_VERSION;
use rondo_devcluster::Nats;
use rondo_plan::backoff::fraction;

use crate::support::*;

const APPS: usize = 6;
const STEPS: u32 = 150;

/// One object that is always wanted, and one that is renamed with every change of the input.
const TEMPLATE: &str = r#"{{ $name := .Composition.metadata.name }}{{ $k := .Inputs.config.data.k }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: stable-{{ $name }}}, data: {k: {{ quote $k }}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: {{ $name }}-{{ $k }}}, stringData: {k: value}}"#;

#[test]
fn everything_converges_nothing_leaks_and_nothing_wanted_is_deleted() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    // With no Lease both watchers are active, which has to be safe too.
    let start = || world.spawn(&["--leader-election=false"]);
    let mut processes = [start(), start()];
    let set = |app: usize, value: u32| world.apply(&kv(&format!("in{app}"), &value.to_string()));
    let stable = |app: usize| kv(&format!("stable-app{app}"), "");
    let shared = world.app("app").reference(json!({"key": "config", "resource": {"kind": "ConfigMap"}}));
    let apps: Vec<_> =
        (0..APPS).map(|app| shared.sibling(&format!("app{app}")).bind("config", &format!("in{app}"))).collect();
    for (index, app) in apps.iter().enumerate() {
        set(index, 0);
        app.template(TEMPLATE).ready();
    }
    let uids = || (0..APPS).map(|app| world.live(&stable(app)).uid()).collect::<Vec<_>>();
    let before = uids();

    let seed = std::env::var("RONDO_SEED").unwrap_or_default();
    for step in 0..STEPS {
        let pick =
            |what: &str, among: usize| (fraction(&format!("{seed}{what}"), step) * among as f64) as usize % among;
        let app = pick("app", APPS);
        match pick("fault", 30) {
            0 => nats.erase().unwrap(),
            1 | 2 => processes[pick("process", 2)] = start(),
            3..6 => drop(world.edit(&stable(app), json!({"data": {"k": "tampered"}}))),
            // Few values, so that pruned objects are often wanted again.
            _ => drop(set(app, pick("value", 3) as u32)),
        }
        // Not a wait for anything: it spreads the faults over the stages of a synthesis.
        std::thread::sleep(std::time::Duration::from_millis(pick("pause", 120) as u64));
    }

    let mut wanted = Vec::new();
    for (index, app) in apps.iter().enumerate() {
        let input = world.live(&kv(&format!("in{index}"), ""));
        let made_from = |status: &Value| {
            status["currentSynthesis"]["inputRevisions"][0]["resourceVersion"] == input["metadata"]["resourceVersion"]
        };
        app.until("ready on its last input", |status| status["simplified"]["status"] == "Ready" && made_from(status));
        world.until(&stable(index), |live| live["data"] == input["data"]);
        wanted.push(format!("app{index}-{}", input["data"]["k"].as_str().unwrap()));
    }
    wait("only the wanted Secrets", || world.list("v1", "Secret").iter().map(Manifest::name).eq(&wanted));
    assert_eq!(uids(), before);

    apps.iter().map(App::delete).collect::<Vec<_>>().into_iter().for_each(App::gone);
    assert!(world.list("v1", "Secret").is_empty());
    wait("the slices to go", || world.list(API_VERSION, "ResourceSlice").is_empty());
}
