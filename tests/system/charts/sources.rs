//! Where charts come from, and how often.

use std::fs;

use rondo_cluster::Verb;

use super::server::{PASSWORD, USER};
use super::{Server, echo, public, with_helm, with_values};
use crate::support::*;

/// A server with these versions of a chart that outputs its own version, followed by `.Values.suffix`.
fn serving(versions: &[&str]) -> Server {
    let server = Server::start();
    let template = echo("print .Chart.Version (.Values.suffix | default ``)");
    for version in versions {
        server.publish(version, &[("templates/a.yaml", &template)]);
    }
    server
}

/// What the chart has output for a Composition.
fn shown(world: &World, name: &str) -> Value {
    world.live(&kv(name, ""))["data"]["k"].take()
}

#[test]
fn a_fleet_downloads_an_exact_version_once() {
    let world = with_helm(World::idle());
    let server = serving(&["1.0.0", "1.1.0"]);
    let first = world.app("a");
    let fleet = ["b", "c", "d"].map(|name| first.sibling(name));
    for app in &fleet {
        app.create();
    }

    for suffix in ["x", "z"] {
        first.function(with_values(public(&server, "1.0.0"), &format!("suffix: {suffix}")));
        for app in fleet.iter().chain([&first]) {
            app.ready();
            assert_eq!(shown(&world, app.composition.name()), format!("1.0.0{suffix}"));
        }
    }

    assert_eq!(server.downloads(), 1);
}

#[test]
fn a_range_moves_with_its_synthesizer_and_a_missing_version_prunes_nothing() {
    let world = with_helm(World::idle());
    let server = serving(&["1.0.0", "2.0.0"]);
    let app = world.app("app");
    app.function(public(&server, "^1")).ready();
    assert_eq!(app.current()["results"][0]["message"], "the version resolved to web-1.0.0");

    server.publish("1.1.0", &[("templates/a.yaml", &echo(".Chart.Version"))]);
    app.function(with_values(public(&server, "^1"), "a: 1")).ready();
    assert_eq!(shown(&world, "app"), "1.1.0");

    assert_has(&app.function(public(&server, "3.0.0")).fails("cannot fetch the chart"), "\"3.0.0\" not found");
    app.function(json!({"helm": {"chart": world.folder.path()}})).fails("is a folder, which is for `rondo dev`");
    assert_eq!(shown(&world, "app"), "1.1.0");

    let both = app.synthesizer.clone().with(json!({"spec": {"helm": {"chart": "web"}, "template": "a"}}));
    let refusal = world.write(Verb::Apply, world.path(&both), "test", &both).unwrap_err();
    assert_has(&refusal.to_string(), "at most one of template, helm and image");
}

#[test]
fn under_a_rollout_a_range_resolves_to_the_charts_own_version() {
    let world = with_helm(World::idle());
    let server = serving(&["1.4.0"]);

    world.app("app").function(public(&server, "^1").with(json!({"rollout": {}}))).ready();

    assert_eq!(shown(&world, "app"), "1.4.0");
}

#[test]
#[ignore = "part of the long run"]
fn an_index_of_fifty_megabytes_is_within_the_limit_of_memory() {
    let world = with_helm(World::idle());
    let server = serving(&["1.0.0"]);
    let mut index = String::from(
        "apiVersion: v1\nentries:\n  web:\n  - {name: web, version: 1.0.0, urls: [1.0.0/chart.tgz]}\n  other:\n",
    );
    let keywords = "    - keyword\n".repeat(30);
    while index.len() < 50 << 20 {
        let version = format!("1.0.{}", index.len());
        index.push_str(&format!(
            "  - name: other\n    version: {version}\n    urls:\n    - other.tgz\n    keywords:\n{keywords}"
        ));
    }
    server.put("/index.yaml", index);

    world.app("app").function(public(&server, "1.0.0")).ready();
}

#[test]
fn private_repositories_and_registries_take_the_operators_credentials() {
    let world = with_helm(World::idle());
    let server = serving(&["1.0.0", "1.1.0"]);
    let url = format!("http://{}/private", server.address);
    let reference = format!("oci://{}/private/web", server.address);
    let repository = world.app("repository");
    let registry = world.app("registry");

    repository.function(json!({"helm": {"repo": url, "chart": "web", "version": "1.0.0"}}));
    registry.function(json!({"helm": {"chart": reference, "version": "1.x"}}));
    repository.fails("401");
    registry.fails("credential");

    let entries = json!([
        {"name": "other", "url": format!("http://{}/public", server.address)},
        {"name": "ours", "url": format!("{url}/"), "username": USER, "password": PASSWORD},
    ]);
    fs::write(world.folder.path().join("repositories.yaml"), json!({"repositories": entries}).to_string()).unwrap();
    let logins = json!({"auths": {&server.address: {"auth": base64(format!("{USER}:{PASSWORD}"))}}});
    fs::create_dir_all(world.folder.path().join("registry")).unwrap();
    fs::write(world.folder.path().join("registry/config.json"), logins.to_string()).unwrap();

    repository.ready();
    registry.ready();
    assert_eq!(shown(&world, "repository"), "1.0.0");
    assert_eq!(shown(&world, "registry"), "1.1.0");
    assert!(!world.log().contains(PASSWORD));
}
