//! The language and its functions, with the real `helm template` as the oracle.

use std::fs;
use std::process::Command;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rondo_devcluster::Program;
use tempfile::TempDir;

use crate::support::text;

/// The folder of a chart that has one template.
fn chart(template: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}").unwrap();
    fs::create_dir(folder.path().join("templates")).unwrap();
    fs::write(folder.path().join("templates/a.yaml"), template).unwrap();
    folder
}

/// Random values that are the same in every run.
fn samples<T>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn compare(cases: &[String]) {
    let defined = cases.iter().enumerate().map(|(n, case)| format!("{{{{ define `{n}` }}}}{case}{{{{ end }}}}"));
    let included = (0..cases.len()).map(|n| format!("\n- {{{{ include `{n}` . | toJson }}}}"));
    let template: String = defined.chain(["v:".into()]).chain(included).collect();
    let chart = chart(&template);
    let mut helm = Command::new(Program::locate_current_helm(&|line| eprintln!("{line}")).unwrap());
    let output = helm.arg("template").arg(chart.path()).env_clear().env("HOME", chart.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let theirs = rondo_yaml::objects(&output.stdout).unwrap()[0].object["v"].take();
    let mut differences = Vec::new();
    for (n, case) in cases.iter().enumerate() {
        let (ours, theirs) = (text(case), theirs[n].as_str().unwrap());
        if ours.as_deref() != Ok(theirs) {
            differences.push(format!("{case}\n  Helm:     {theirs:?}\n  Rondo: {ours:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn every_function_yields_what_helms_does() {
    let lines = include_str!("helm.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    compare(&lines.map(String::from).collect::<Vec<_>>());
}

#[test]
fn ranges_of_versions_admit_what_helms_do() {
    let versions = "0.0.0 0.0.3 0.0.4 0.1.0 0.2.3 0.2.9 1.0.0 1.2 1.2.2 v1.2.3 1.2.3+b 1.2.3-a 1.2.3-c.1 1.2.4-gke.1 1.3.0 2.0.0-0 2";
    let bounds = ["1.2.3", "1.2", "1", "v1.2.x", "1.*", "*", "0.2.3", "0.0.3", "0.0", "0", "0.0.0", "1.2.3-b", "1.2-0"];
    let operators = ["", "=", "!=", ">", "<", ">=", "<=", "=>", "~", "~>", "^", ">= "];
    let simple = operators.iter().flat_map(|operator| bounds.map(|bound| format!("{operator}{bound}")));
    let joined =
        [">=1.2, <2", ">1 <3 || 0.2.x", "1.2 - 1.3", "0.1 - 1.2.3 || >=2-0", ">=1.2.0-0 <2", " >=1.2-0,<1.3-0"];
    let case = |range| {
        format!(
            "{{{{ range splitList ` ` `{versions}` }}}}{{{{ if semverCompare `{range}` . }}}}{{{{ . }}}} {{{{ end }}}}{{{{ end }}}}"
        )
    };
    compare(&simple.chain(joined.map(String::from)).map(case).collect::<Vec<_>>());
}

#[test]
fn words_and_paths_are_cut_where_helm_cuts_them() {
    let piece = prop::sample::select(&["a", "bc", "D", "EF", "1", "23", "-", "_", " ", ".", "..", "/"][..]);
    let words = samples(prop::collection::vec(piece, 1..7).prop_map(|pieces| pieces.concat() + "z"), 300);
    let functions =
        ["snakecase", "kebabcase", "camelcase", "title", "untitle", "swapcase", "clean", "dir", "ext", "wrap 3"];
    let case = |word| functions.map(|function| format!("{{{{ {function} `{word}` }}}}")).join("|");
    compare(&words.iter().map(case).collect::<Vec<_>>());
}
