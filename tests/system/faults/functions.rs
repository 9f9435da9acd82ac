//! A crash after each write of a Composition that generates a password, awaits a value and has outputs.

use std::time::Duration;

use rondo_api::keys;
use rondo_devcluster::ControlPlane;

use super::points::Fault;
use super::proxy::Proxy;
use super::{eventually, recording_plane, say};
use crate::functions::{data_of, documents};
use crate::support::*;

const ABREAST: usize = 4;

/// Tells the story with a crash in each step that has so many writes, and returns how many had.
fn story(plane: &ControlPlane, point: usize) -> usize {
    let world = World::on_own_plane(plane);
    let (app, proxy) = (world.app("app"), Proxy::new(plane, &world));
    let start = || {
        let mut command = world.run_command(&["--leader-election=false"]);
        command.env("KUBECONFIG", &proxy.kubeconfig);
        Some(world.spawn_command(command))
    };
    let (stored, source) = (object("v1", "Secret", "app-rondo-generated"), kv("source", "host"));
    let login = secret("login", json!({"p": "{{ .Generated.p }}"}));
    let url = secret("url", json!({"p": format!("{{{{ .Generated.p }}}}@{{{{ await {}.k }}}}", data_of("source"))}));
    let outputs = format!("host: {{{{ {}.k }}}}", data_of("source"));
    world.apply(&app.synthesizer.clone().with(
        json!({"spec": {"generate": [{"key": "p"}], "template": documents(&[&login, &url]), "outputs": outputs}}),
    ));
    let value = |secret: &Value| world.get(secret).map(|live| plain(&live, "p"));

    // Each with whether it makes a password, and whether the awaited value is then there.
    let steps: [(&dyn Fn(), bool, bool); 4] = [
        (&|| _ = app.create(), true, false),
        (&|| _ = world.apply(&source), false, true),
        (&|| _ = app.annotate(keys::ROTATE, "p=1"), true, true),
        (&|| world.delete(&source), false, false),
    ];
    let (mut process, mut strikes, mut last_url) = (start(), 0, None);
    world.logs("watching 0");
    for (number, (take, generates, is_there)) in steps.into_iter().enumerate() {
        let (place, before) = (format!("write {point} of step {number} in {}", world.namespace), value(&stored));
        let is_done = || {
            let (status, password) = (app.get()["status"].take(), value(&stored));
            let wanted_url =
                if is_there { password.as_ref().map(|password| format!("{password}@host")) } else { last_url.clone() };
            let message = if is_there { "all objects are ready" } else { "url: it awaits" };
            let done = (password != before) == generates
                && (value(&login), value(&url)) == (password, wanted_url)
                && status["outputs"]["host"].is_string() == is_there
                && status["conditions"][0]["message"].as_str().is_some_and(|said| said.contains(message))
                && proxy.idle_for(Duration::ZERO);
            if done { Ok(()) } else { Err(status.to_string()) }
        };
        let rule = Fault::Crash.at(point, &proxy);
        take();
        eventually(&place, || if rule.struck() > 0 { Ok(()) } else { is_done() });
        let made = value(&stored).filter(|now| Some(now) != before.as_ref());
        if rule.struck() > 0 {
            drop((process.take(), rule));
            (process, strikes) = (start(), strikes + 1);
        } else {
            drop(rule);
        }
        eventually(&place, is_done);
        assert!(made.is_none() || made == value(&stored), "{place}: the password was made twice");
        last_url = value(&url);
    }
    strikes
}

#[test]
fn a_crash_after_an_early_write_changes_no_password_and_loses_no_awaited_object() {
    let _busy = super::MACHINE.read();
    let plane = &recording_plane();

    assert!(story(plane, 2) > 0);
}

#[test]
#[ignore = "part of the long run"]
fn a_crash_after_any_write_changes_no_password_and_loses_no_awaited_object() {
    let _busy = super::MACHINE.read();
    let (plane, mut strikes) = (&recording_plane(), Vec::new());
    while strikes.last().is_none_or(|last| *last > 0) {
        let points = strikes.len() + 1..=strikes.len() + ABREAST;
        std::thread::scope(|scope| {
            let runs = Vec::from_iter(points.map(|point| scope.spawn(move || story(plane, point))));
            strikes.extend(runs.into_iter().map(|run| run.join().unwrap()));
        });
    }
    say(&format!("Crash while generating and awaiting: struck at {} points", strikes.iter().sum::<usize>()));
    assert_eq!(strikes[0], 4);
}
