//! A crash after each write of a Composition that generates a password, awaits a value and has outputs.

use std::time::Duration;

use rondo_api::keys;
use rondo_devcluster::ControlPlane;

use super::points::Fault;
use super::proxy::Proxy;
use super::{eventually, recording_plane, say};
use crate::functions::{data_of, documents};
use crate::support::*;

const CONCURRENT_RUNS: usize = 4;

/// What a user does, and what has to come of it.
struct Step<'a> {
    take: &'a dyn Fn(),
    makes_password: bool,
    /// Whether the awaited value exists after the step.
    has_source: bool,
}

/// Tells the story with a crash after write `point` of each step. Returns how many steps made enough writes to crash.
fn story(plane: &ControlPlane, point: usize) -> usize {
    let world = World::on_own_plane(plane);
    let app = world.app("app");
    let proxy = Proxy::new(plane, &world);
    let start = || {
        let mut command = world.run_command(&["--leader-election=false"]);
        command.env("KUBECONFIG", &proxy.kubeconfig);
        world.spawn_command(command)
    };
    let stored = object("v1", "Secret", "app-rondo-generated");
    let source = kv("source", "host");
    let login = secret("login", json!({"p": "{{ .Generated.p }}"}));
    let url = secret("url", json!({"p": format!("{{{{ .Generated.p }}}}@{{{{ await {}.k }}}}", data_of("source"))}));
    let outputs = format!("host: {{{{ {}.k }}}}", data_of("source"));
    world.apply(&app.synthesizer.clone().with(
        json!({"spec": {"generate": [{"key": "p"}], "template": documents(&[&login, &url]), "outputs": outputs}}),
    ));
    let value = |secret: &Value| world.get(secret).map(|live| plain(&live, "p"));

    let steps = [
        Step { take: &|| _ = app.create(), makes_password: true, has_source: false },
        Step { take: &|| _ = world.apply(&source), makes_password: false, has_source: true },
        Step { take: &|| _ = app.annotate(keys::ROTATE, "p=1"), makes_password: true, has_source: true },
        Step { take: &|| world.delete(&source), makes_password: false, has_source: false },
    ];
    let mut process = start();
    let mut strikes = 0;
    let mut last_url = None;
    world.logs("watching 0");

    for (number, step) in steps.into_iter().enumerate() {
        let place = format!("write {point} of step {number} in {}", world.namespace);
        let before = value(&stored);
        let is_done = || {
            let status = app.get()["status"].take();
            let password = value(&stored);
            // While the awaited value is missing, the object that needs it stays as it was.
            let wanted_url = if step.has_source {
                password.as_ref().map(|password| format!("{password}@host"))
            } else {
                last_url.clone()
            };
            let message = if step.has_source { "all objects are ready" } else { "url: it awaits" };
            let done = (password != before) == step.makes_password
                && value(&login) == password
                && value(&url) == wanted_url
                && status["outputs"]["host"].is_string() == step.has_source
                && status["conditions"][0]["message"].as_str().is_some_and(|said| said.contains(message))
                && proxy.idle_for(Duration::ZERO);
            if done { Ok(()) } else { Err(status.to_string()) }
        };

        let rule = Fault::Crash.at(point, &proxy);
        (step.take)();
        eventually(&place, || if rule.struck() > 0 { Ok(()) } else { is_done() });
        let made_before_crash = value(&stored).filter(|now| Some(now) != before.as_ref());
        if rule.struck() > 0 {
            // The process must be dead before the rule is lifted, or it would get its reply.
            drop(process);
            drop(rule);
            process = start();
            strikes += 1;
        } else {
            drop(rule);
        }

        eventually(&place, is_done);
        assert!(
            made_before_crash.is_none() || made_before_crash == value(&stored),
            "{place}: the password was made twice"
        );
        last_url = value(&url);
    }
    strikes
}

#[test]
#[ignore = "part of the long run"]
fn a_crash_after_any_write_changes_no_password_and_loses_no_awaited_object() {
    let plane = &recording_plane();
    let mut strikes = Vec::new();

    while strikes.last().is_none_or(|last| *last > 0) {
        let points = strikes.len() + 1..=strikes.len() + CONCURRENT_RUNS;
        std::thread::scope(|scope| {
            let runs = Vec::from_iter(points.map(|point| scope.spawn(move || story(plane, point))));
            strikes.extend(runs.into_iter().map(|run| run.join().unwrap()));
        });
    }

    say(&format!("Crash while generating and awaiting: struck at {} points", strikes.iter().sum::<usize>()));
    assert_eq!(strikes[0], 4);
}
