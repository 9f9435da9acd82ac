use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rondo_devcluster::Program;
use rondo_functions::{Input, Invocation, Output, template};
use serde_json::json;
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(120);

/// Has the input `config`, and lacks the optional input `opt`.
pub fn call() -> Invocation {
    let object = json!({"metadata": {"name": "settings"}, "data": {"size": "large"}, "replicas": 3, "nothing": null});
    Invocation {
        composition: json!({"metadata": {"name": "shop"}}),
        inputs: vec![Input { key: "config".into(), object }],
        optional_refs: vec!["opt".into()],
        env: vec![("REGION".into(), "north".into())],
        timeout: PATIENCE,
        ..Invocation::default()
    }
}

pub async fn render(source: &str) -> Result<Output, String> {
    template::run(source, call()).await.map_err(|error| error.to_string())
}

/// The text that `source` yields.
pub async fn text(source: &str) -> Result<String, String> {
    let output =
        render(&format!(r#"{{{{ define "t" }}}}{source}{{{{ end }}}}v: {{{{ include "t" . | toJson }}}}"#)).await?;
    Ok(output.items[0]["v"].as_str().unwrap().into())
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub fn program(program: Program) -> PathBuf {
    program.locate(&|line| eprintln!("{line}")).unwrap_or_else(|error| panic!("{error}"))
}

/// The folder of a chart called `web` with these files.
pub fn chart(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in [&("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")].into_iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

/// The same values in every run.
pub fn samples<T>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}
