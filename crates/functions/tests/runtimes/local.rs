//! Programs as child processes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rondo_functions::program::local;
use rondo_functions::{Invocation, Output};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{call, until};

async fn run(command: &[&str], call: Invocation) -> Result<Output, String> {
    let command: Vec<_> = command.iter().map(|word| word.to_string()).collect();
    local::run(&command, call).await.map_err(|error| error.to_string())
}

async fn shell(script: &str, call: Invocation) -> Result<Output, String> {
    run(&["sh", "-c", script], call).await
}

/// Where a script notes the id of its background child, and its own directory.
struct Note(NamedTempFile);

impl Note {
    fn new() -> Self {
        Self(NamedTempFile::new().unwrap())
    }

    fn script(&self, then: &str) -> String {
        format!("sleep 600 & echo $! $PWD > '{}'; {then}", self.0.path().display())
    }

    fn read(&self) -> String {
        fs::read_to_string(&self.0).unwrap()
    }

    async fn until_all_is_gone(&self) {
        let note = self.read();
        let (child, scratch) = note.trim().split_once(' ').unwrap();
        let state = || Command::new("ps").args(["-o", "stat=", "-p", child]).output().unwrap().stdout;
        until("the child is dead", || matches!(state().trim_ascii(), [] | [b'Z', ..])).await;
        until("the scratch folder is gone", || !Path::new(scratch).exists()).await;
    }
}

#[tokio::test]
async fn stdin_is_a_resource_list() {
    let echo = r#"read -r line; printf '{"kind": "Echo", "stdin": %s}' "$line""#;
    let stdin = shell(echo, call()).await.unwrap().items[0]["stdin"].take();
    assert_eq!(
        stdin["items"][0]["metadata"],
        json!({"name": "settings", "annotations": {"eno.azure.io/input-key": "config"}})
    );

    let stdin = shell(echo, Invocation { inputs: vec![], ..call() }).await.unwrap().items[0]["stdin"].take();
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "optionalRefs": ["opt"]});
    assert_eq!(
        stdin,
        json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": [], "functionConfig": config})
    );
}

#[tokio::test]
async fn large_input_may_be_read_or_ignored() {
    let mut call = call();
    call.inputs[0].object["data"]["size"] = "x".repeat(2 << 20).into();
    assert_eq!(run(&["cat"], call.clone()).await.unwrap().items[0]["data"], call.inputs[0].object["data"]);
    assert_eq!(shell("echo kind: A", call).await.unwrap().items, [json!({"kind": "A"})]);
}

#[tokio::test]
async fn the_environment_is_clean_and_the_folder_is_private() {
    let script = r#"mkdir -p a/b; chmod 500 a
        env | sed -n -E 's/^([A-Z_]+)=([^"\\]*)$/\1: "\2"/p'
        echo "mode: $(ls -ld . | cut -c1-10)""#;
    let mut seen = shell(script, call()).await.unwrap().items.remove(0);
    let seen = seen.as_object_mut().unwrap();
    seen.retain(|name, _| !["PWD", "SHLVL", "_"].contains(&name.as_str()));
    let home = seen["HOME"].as_str().unwrap().to_owned();
    let path = std::env::var("PATH").unwrap();
    assert_eq!(
        json!(seen),
        json!({"HOME": home, "TMPDIR": home, "PATH": path, "REGION": "north", "mode": "drwx------"})
    );
    assert!(!Path::new(&home).exists());
}

#[tokio::test]
async fn variables_that_choose_the_program_are_refused() {
    let fair = ["NODE_COUNT", "PYTHON_VERSION", "GIT_BRANCH"].map(|name| (name.into(), "x".into()));
    shell("echo kind: A", Invocation { env: fair.into(), ..call() }).await.unwrap();
    let loaders = ["PATH", "HOME", "LD_PRELOAD", "DYLD_LIBRARY_PATH", "BASH_ENV", "ENV"];
    let interpreters = ["NODE_OPTIONS", "PYTHONPATH", "PERL5OPT", "RUBYOPT", "JAVA_TOOL_OPTIONS"];
    for name in loaders.into_iter().chain(interpreters).chain(["", "A=B", "1A", "BASH_FUNC_f%%"]) {
        let message = run(&["cat"], Invocation { env: vec![(name.into(), "x".into())], ..call() }).await.unwrap_err();
        assert!(message.starts_with(&format!("environment variable {name:?} is refused because")), "{message}");
    }
}

#[tokio::test]
async fn commands_are_found_as_the_worker_would_find_them() {
    assert_eq!(
        run(&["no-such-function"], call()).await.unwrap_err(),
        r#"command "no-such-function" was not found in PATH"#
    );
    assert_eq!(run(&[], call()).await.unwrap_err(), "the command is empty");
    let message = run(&["./Cargo.toml"], call()).await.unwrap_err();
    assert!(message.contains("Cargo.toml\" could not be started: Permission denied"), "{message}");
}

#[tokio::test]
async fn a_failure_carries_the_status_and_whole_lines_of_stderr() {
    assert_eq!(shell("echo kind: A; printf 'a\\nb' >&2; exit 2", call()).await.unwrap_err(), "exit status 2: a\nb");
    assert_eq!(shell("printf 'a\\nhalf' >&2; kill -9 $$", call()).await.unwrap_err(), "killed by signal 9: a");

    let message = shell("yes whole-secret | head -n 50000 >&2; exit 1", call()).await.unwrap_err();
    assert_eq!(message, format!("exit status 1: {}", ["whole-secret"; 157].join("\n")));
    let message = shell("printf '%05000d\\n' 1 >&2; exit 1", call()).await.unwrap_err();
    assert_eq!(message, "exit status 1: (the last line of stderr is too long to show)");
}

#[tokio::test]
async fn stdout_is_limited() {
    assert_eq!(run(&["yes"], call()).await.unwrap_err(), "the output is larger than the limit of 128 MiB");
}

#[tokio::test]
async fn the_group_is_killed_when_the_leader_exits() {
    let note = Note::new();
    assert_eq!(shell(&note.script("echo kind: A"), call()).await.unwrap().items, [json!({"kind": "A"})]);
    note.until_all_is_gone().await;
}

#[tokio::test]
async fn the_group_is_killed_at_the_time_limit() {
    let note = Note::new();
    let call = Invocation { timeout: Duration::from_secs(3), ..call() };
    assert_eq!(shell(&note.script("echo stuck >&2; wait"), call).await.unwrap_err(), "timed out after 3s: stuck");
    note.until_all_is_gone().await;
}

#[tokio::test]
async fn the_group_is_killed_when_the_future_is_dropped() {
    let note = Note::new();
    let script = note.script("wait");
    tokio::select! {
        _ = shell(&script, call()) => panic!("the script ended"),
        () = until("the script runs", || note.read().ends_with('\n')) => {}
    }
    note.until_all_is_gone().await;
}
