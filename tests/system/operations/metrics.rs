//! The metrics, and what names them.

use std::collections::BTreeSet;

use super::{LISTEN, metrics_of};
use crate::support::*;

/// The names of the metrics that a text mentions. The series of a histogram count as one.
fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_').filter(|word| word.starts_with("rondo_"));
    let parts = ["_bucket", "_sum", "_count"];
    words.map(|word| parts.iter().find_map(|part| word.strip_suffix(part)).unwrap_or(word)).collect()
}

/// Waits until the `nth` process has shown each of these lines, and returns its last answer.
#[track_caller]
fn shows(world: &World, nth: usize, lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        wait(line, || {
            text = metrics_of(world, nth);
            text.lines().any(|found| found == *line)
        });
    }
    text
}

#[test]
fn they_follow_the_work_and_are_those_of_the_alerts_and_the_manual() {
    let world = World::with(&[LISTEN[0], "--roles=watcher,synthesizer,slicer", "--watchdog-threshold=0"]);
    let app = world.app("fine-app");
    app.template(
        "{{ range until 120 }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: m{{ . }}}}\n{{ end }}",
    );
    let waiting = [
        r#"rondo_compositions{status="Reconciling"} 1"#,
        r#"rondo_backlog_messages{stage="applier"} 1"#,
        r#"rondo_backlog_messages{stage="slicer"} 0"#,
        "rondo_compositions_stuck 1",
        "rondo_leader 1",
    ];
    shows(&world, 0, &waiting);

    let _applier = world.spawn(&[LISTEN[0], "--roles=watcher,applier"]);
    app.ready();
    let standby = shows(&world, 1, &[r#"rondo_object_actions_total{action="created"} 120"#, "rondo_leader 0"]);
    assert!(!standby.contains("rondo_compositions"));
    assert!(!standby.contains("rondo_backlog"));
    shows(&world, 0, &["rondo_compositions_stuck 0", r#"rondo_backlog_messages{stage="applier"} 0"#]);

    world.app("broken-app").template("{{ .Env.NOBODY }}").fails("NOBODY");
    world.publish("request.synthesize", "rubbish");
    let troubled = [
        r#"rondo_messages_total{stage="synthesizer",outcome="done"} 1"#,
        r#"rondo_messages_total{stage="watcher",outcome="dead"} 1"#,
        r#"rondo_message_duration_seconds_count{stage="slicer"} 1"#,
        r#"rondo_messages_in_progress{stage="slicer"} 0"#,
        r#"rondo_compositions{status="Ready"} 1"#,
        "rondo_compositions_stalled 1",
        "rondo_dead_letters 1",
    ];
    let leader = shows(&world, 0, &troubled);
    wait("a failure", || !metrics_of(&world, 0).contains(r#"{stage="synthesizer",outcome="failed"} 0"#));
    assert!(!leader.contains("-app"));
    assert!(leader.ends_with("# EOF\n"));

    let samples =
        Vec::from_iter(leader.lines().chain(standby.lines()).filter(|line| !line.starts_with('#'))).join("\n");
    assert_eq!(metric_names(include_str!("../../../docs/operations.md")), metric_names(&samples));
    let alerted = metric_names(include_str!("../../../config/monitoring/alerts.yaml"));
    assert!(!alerted.is_empty() && alerted.is_subset(&metric_names(&samples)), "{alerted:?}");

    let dashboard: Value = serde_json::from_str(include_str!("../../../config/monitoring/dashboard.json")).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        let query = panel["targets"][0]["expr"].as_str().unwrap();
        assert!(is_answered(query, &samples), "{query}");
    }
    for wrong in
        ["sum(rondo_leaders{})", "sum by (role) (rondo_backlog_messages{})", r#"rondo_compositions{status="Fine"}"#]
    {
        assert!(!is_answered(wrong, &samples), "{wrong}");
    }
}

/// Whether there are samples of each metric of a query, with the labels that it groups by and the values that it names.
fn is_answered(query: &str, samples: &str) -> bool {
    let mut grouped_by = Vec::new();
    for rest in query.split(" by (").skip(1) {
        grouped_by.extend(rest.split(')').next().unwrap().split(", "));
    }

    let mut selectors = Vec::new();
    for rest in query.split("rondo_").skip(1) {
        let (selector, _) = rest.split_once('}').unwrap();
        selectors.push(selector.split_once('{').unwrap());
    }
    !selectors.is_empty() && selectors.iter().all(|(name, matchers)| has_samples(samples, name, matchers, &grouped_by))
}

/// Whether `rondo_NAME` has samples, among which is each value that `matchers` names and each label in `grouped_by`.
fn has_samples(samples: &str, name: &str, matchers: &str, grouped_by: &[&str]) -> bool {
    let metric = format!("rondo_{name}");
    let series = Vec::from_iter(samples.lines().filter(|line| line.split(['{', ' ']).next() == Some(&metric)));
    let has = |part: String| series.iter().any(|line| line.contains(&part));

    for (label, values) in matchers.split(',').filter_map(|matcher| matcher.split_once('=')) {
        // The scraper adds the namespace.
        if label == "namespace" {
            continue;
        }
        let label = label.trim_end_matches('!');
        let mut values = values.trim_matches(['~', '"']).split('|');
        if !values.all(|value| has(format!("{label}=\"{value}\""))) {
            return false;
        }
    }
    !series.is_empty() && grouped_by.iter().all(|label| has(format!("{label}=\"")))
}

#[test]
fn the_runbook_has_each_alert_and_no_other() {
    let rules = include_str!("../../../config/monitoring/alerts.yaml");
    let runbook = include_str!("../../../docs/runbook.md");
    let alerts = Vec::from_iter(rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")));

    assert!(!alerts.is_empty());
    assert_eq!(Vec::from_iter(runbook.lines().filter_map(|line| line.strip_prefix("### "))), alerts);
}
