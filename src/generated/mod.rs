//! Tests that the generated files in the repository are up to date. With `RONDO_UPDATE` set, the tests rewrite the files.

mod flags;
mod kinds;

use std::path::Path;

use clap::Parser;
use rondo_bus::Names;

use crate::cli::Command;
use crate::commands::manifests;

#[track_caller]
fn assert_up_to_date(file: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("RONDO_UPDATE").is_some() {
        std::fs::write(&path, expected).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == expected;
    assert!(is_current, "{file} is out of date; run: RONDO_UPDATE=1 cargo test --workspace --bin rondo generated");
}

/// A row of a Markdown table.
fn table_row(cells: &[&str]) -> String {
    String::from_iter(cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|").replace('\n', " ")))) + "|\n"
}

#[test]
fn the_reference_pages_are_up_to_date() {
    assert_up_to_date("docs/generated/kinds.md", &kinds::page());
    assert_up_to_date("docs/generated/flags.md", &flags::page());
}

#[test]
fn the_manifests_are_up_to_date() {
    for (flag, file) in [("--crds-only", "config/crds.yaml"), ("--no-crds", "config/rondo.yaml")] {
        let Command::Manifests(args) = Command::parse_from(["rondo", "manifests", flag]) else { unreachable!() };
        assert_up_to_date(file, &manifests::to_yaml(&args).unwrap());
    }
    // The chart puts its own prefix in the place of this one.
    let policies = manifests::Install::parse_from(["rondo", "--subject-prefix=subject-prefix"]).policies();
    assert_up_to_date("config/chart/policies.json", &format!("{:#}\n", serde_json::Value::from(policies)));
    assert_up_to_date(
        "config/chart/nats.conf",
        &manifests::nats::configuration(&Names::default(), manifests::nats::password_from_variable),
    );
}
