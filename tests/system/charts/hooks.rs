//! Hooks run on their events, once.

use super::{at, chart_of, complete, with_helm};
use crate::support::*;

fn hook(name: &str, events: &str) -> Value {
    job(name, "tool:{{ .Values.v }}").note("helm.sh/hook", events)
}

/// Waits for a hook's Job of this version.
fn started(world: &World, hook: &Value, version: &str) -> Value {
    world.until(hook, |live| live["spec"].to_string().contains(&format!("tool:{version}")))
}

#[test]
fn each_runs_on_its_event_and_gates_what_follows() {
    let [seed, migrate, drain, sweep] =
        [("seed", "post-install"), ("migrate", "pre-upgrade"), ("drain", "pre-delete"), ("sweep", "post-delete")]
            .map(|(name, event)| hook(name, event));
    let main = kv("main", "{{ .Values.v }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ randAlpha 9 }}");
    let world = with_helm(World::idle());
    let server = chart_of(&[&seed, &migrate, &drain, &sweep, &main]);
    let app = world.app("app");
    let shown = || world.live(&main)["data"]["k"].to_string();

    app.function(at(&server, "one")).is("NotReady", "Job");
    complete(&world, &seed);
    app.ready();
    let installed = shown();
    assert_has(&installed, "one true false");
    app.resynthesize();
    assert_eq!(shown(), installed);
    assert!(!world.exists(&migrate) && !world.exists(&drain));

    app.function(at(&server, "two"));
    started(&world, &migrate, "two");
    assert_eq!(shown(), installed);
    complete(&world, &migrate);
    app.ready();
    assert_has(&shown(), "two false true");
    app.resynthesize();

    // Deletion needs no chart.
    world.delete(&app.synthesizer);
    app.delete();
    started(&world, &drain, "two");
    assert!(world.alive(&main) && !world.exists(&sweep));
    complete(&world, &drain);
    started(&world, &sweep, "two");
    assert!(!world.exists(&main) && world.exists(&app.composition));
    complete(&world, &sweep);
    app.gone();
    assert_eq!(world.written("jobs"), ["seed", "migrate", "drain", "sweep"]);

    app.function(at(&server, "three"));
    started(&world, &seed, "three");
}

#[test]
fn a_failed_upgrade_hook_holds_the_objects_back_until_a_later_upgrade_succeeds() {
    let migrate = hook("migrate", "post-install,pre-upgrade");
    let main = kv("main", "{{ .Values.v }}");
    let world = with_helm(World::idle());
    let server = chart_of(&[&migrate, &main]);
    let app = world.app("app");
    for (version, succeeds, shown) in [("1", true, "1"), ("2", false, "1"), ("3", false, "1"), ("4", true, "4")] {
        app.function(at(&server, version));
        started(&world, &migrate, version);
        if succeeds {
            complete(&world, &migrate);
            app.ready();
        } else {
            world.set_status(&migrate, job_failure());
            app.stalls("a new synthesis runs it again");
        }
        assert_eq!(world.live(&main)["data"]["k"], shown);
    }
}

#[test]
fn a_hook_may_share_its_name_with_an_object_and_one_that_holds_data_is_not_replaced() {
    let early = kv("same", "hook").note("helm.sh/hook", "pre-install,pre-upgrade");
    let late = kv("same", "{{ .Values.v }}");
    let data = claim("data", "1Gi").note("helm.sh/hook", "pre-install,pre-upgrade");
    let world = with_helm(World::idle());
    let server = chart_of(&[&early, &late, &data]);
    let app = world.app("app");
    app.function(at(&server, "one")).ready();
    let uids = || [&late, &data].map(|object| world.live(object).uid());
    let before = uids();

    app.function(at(&server, "two")).ready();

    assert_eq!(world.value("same"), "two");
    assert_eq!(uids(), before);
}
