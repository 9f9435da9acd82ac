//! Tests that keep files equal to what the code gives. With `RONDO_UPDATE` set, they rewrite them.

mod flags;
mod kinds;

use std::path::Path;

use clap::Parser;
use rondo_bus::Names;

use crate::cli::Command;
use crate::commands::manifests;

#[track_caller]
fn keep(file: &str, wanted: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("RONDO_UPDATE").is_some() {
        std::fs::write(&path, wanted).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == wanted;
    assert!(is_current, "{file} is out of date; run: RONDO_UPDATE=1 cargo test --workspace --bin rondo generated");
}

/// A row of a Markdown table.
fn row(cells: &[&str]) -> String {
    String::from_iter(cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|").replace('\n', " ")))) + "|\n"
}

#[test]
fn the_reference_pages() {
    keep("docs/generated/kinds.md", &kinds::page());
    keep("docs/generated/flags.md", &flags::page());
}

#[test]
fn the_manifests() {
    for (flag, file) in [("--crds-only", "config/crds.yaml"), ("--no-crds", "config/rondo.yaml")] {
        let Command::Manifests(args) = Command::parse_from(["rondo", "manifests", flag]) else { unreachable!() };
        keep(file, &manifests::stream(&args).unwrap());
    }
    // The chart puts its own prefix in the place of this one.
    let policies = manifests::Install::parse_from(["rondo", "--subject-prefix=subject-prefix"]).policies();
    keep("config/chart/policies.json", &format!("{:#}\n", serde_json::Value::from(policies)));
    keep("config/chart/nats.conf", &manifests::nats::configuration(&Names::default(), manifests::nats::from_variable));
}
