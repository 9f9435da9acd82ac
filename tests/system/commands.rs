//! The command line.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

fn rondo(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rondo"));
    command.current_dir(folder).args(arguments).stdin(Stdio::null());
    command
}

/// A command's stdout, followed by its stderr.
fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[output.stdout.as_slice(), &output.stderr].concat()).into_owned()
}

#[test]
fn the_printed_crds_are_those_of_the_types() {
    let printed = said(&rondo(Path::new("."), &["manifests", "--crds-only"]).output().unwrap());
    assert_eq!(parse(&printed), rondo_api::crds());
}

#[test]
fn flags_beat_variables_which_beat_the_file_and_mistakes_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |file: &str, variable: Option<&str>, flags: &[&str]| {
        std::fs::write(folder.path().join("rondo.toml"), file).unwrap();
        let mut command = rondo(folder.path(), &["run", "--config=rondo.toml"]);
        let output = command.args(flags).envs(variable.map(|value| ("RONDO_KUBECONFIG", value))).output().unwrap();
        assert!(!output.status.success() && said(&output).lines().count() == 1, "{}", said(&output));
        said(&output)
    };

    let file = "kubeconfig = 'from-file'\nroles = ['slicer']\nfail-open = true";
    assert_has(&refusal(file, None, &[]), "kubeconfig from-file");
    assert_has(&refusal(file, Some("from-variable"), &[]), "kubeconfig from-variable");
    assert_has(&refusal(file, Some("from-variable"), &["--kubeconfig=from-flag"]), "kubeconfig from-flag");

    assert_has(&refusal("rolls = []", None, &[]), "rolls is not a setting; did you mean roles?");
    assert_has(&refusal("", None, &["--rolls=x"]), "'--rolls' found; tip: a similar argument exists: '--roles'");
    assert_has(&refusal("", None, &["--drift"]), "'--drift <MODE>'");
    assert_has(&refusal("\ndrift = ", None, &[]), "rondo.toml: line 2");
    assert_has(
        &refusal("drift = 'maybe'", None, &[]),
        "rondo.toml: invalid value 'maybe' for '--drift <MODE>': expected correct",
    );

    let output = rondo(folder.path(), &["render", "-f", "x"]).env("RONDO_POD_TIMEOUT", "soon").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_has(&said(&output), "error: RONDO_POD_TIMEOUT: invalid value 'soon'");
    assert_has(
        &refusal("", plane().kubeconfig().to_str(), &["--resource-filter=object.kind"]),
        "--resource-filter is invalid: there is no variable named `object`",
    );
}

#[test]
fn every_command_has_examples_and_is_completed() {
    let print = |arguments: &[&str]| said(&rondo(Path::new("."), arguments).output().unwrap());
    let help = print(&["--help"]);
    let script = print(&["completions", "bash"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();

    assert!(names.contains(&"synthesize"), "{help}");
    for name in names.into_iter().filter(|name| !["", "help"].contains(name)) {
        assert_has(&print(&[name, "--help"]), &format!("Examples:\n  rondo {name}"));
        assert_has(&script, &format!("rondo,{name})"));
    }
}

#[test]
fn the_demo_creates_updates_and_prunes_and_leaves_nothing_after_ctrl_c() {
    programs();
    let folder = tempfile::tempdir().unwrap();
    let mut child = rondo(folder.path(), &["dev", "--demo"]).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let story = lines.take_while(|line| !line.starts_with("Following")).collect::<Vec<_>>().join("\n");

    let variable = |name: &str| {
        story
            .lines()
            .find_map(|line| line.trim().strip_prefix(&format!("export {name}=")))
            .unwrap_or_default()
            .to_string()
    };
    let private = Path::new(&variable("KUBECONFIG")).parent().map(Path::to_path_buf).unwrap_or_default();
    let mode = private.metadata().map(|metadata| metadata.permissions().mode() & 0o777);

    let page = story.lines().find_map(|line| line.trim().strip_prefix("The web page is at ")).unwrap();
    wait("the page", || fetch_text(page).contains("tenant-globex"));
    let mut doctor = rondo(folder.path(), &["doctor"]);
    let findings =
        said(&doctor.env("KUBECONFIG", variable("KUBECONFIG")).env("NATS_URL", variable("NATS_URL")).output().unwrap());

    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(child.wait().unwrap().success());

    assert_has(&findings, "a policy checks the authors of Compositions");
    for line in ["+ Namespace tenant-globex", "~ ResourceQuota tenant-acme/plan", "- Service tenant-acme/cache"] {
        assert_has(&story, line);
    }
    assert_eq!(mode.unwrap(), 0o700);
    assert!(!private.exists());
    let processes = said(&Command::new("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap());
    assert!(!processes.contains(private.to_str().unwrap()));
    assert!(std::net::TcpStream::connect(variable("NATS_URL").rsplit('@').next().unwrap()).is_err());
}

#[test]
fn dev_once_fails_with_the_cause_unless_all_becomes_ready() {
    programs();
    let folder = tempfile::tempdir().unwrap();
    let dev = |text: &str| {
        std::fs::write(folder.path().join("app.yaml"), text).unwrap();
        // No variable makes it use another cluster than its own.
        let output =
            rondo(folder.path(), &["dev", "--once", "-f", "."]).env("RONDO_KUBECONFIG", "none").output().unwrap();
        (output.status.code(), said(&output))
    };

    let (status, output) = dev("apiVersion: v1\nkind: ConfigMap\n");
    assert_eq!(status, Some(1));
    assert_eq!(output.trim(), "error: ./app.yaml:1: the object has no metadata.name");

    let example = include_str!("../../examples/hello.yaml");
    let (status, output) = dev(example);
    assert_eq!(status, Some(0), "{output}");
    assert_has(&output, "+ ConfigMap default/hello-greeting");

    let (status, output) = dev(&example.replace(".Env.WHO", ".Env.NOBODY"));
    assert_eq!(status, Some(1));
    assert_has(output.rsplit("error: not everything became ready").next().unwrap(), "NOBODY");
}
