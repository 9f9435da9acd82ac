//! Rondo beside Eno, with one image on a real node. `benches/eno` sets that up and does the timing.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::figures::{Figures, SECONDS};
use crate::fleet::app;
use crate::support::*;

pub fn round(figures: &mut Figures, folder: &Path) {
    // Eno defaults no namespace.
    let objects: Vec<_> = app("@NAME@").into_iter().map(|object| object.within("@NAMESPACE@")).collect();
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/eno"));
    command.env("ENO", folder.canonicalize().unwrap()).env("OUTPUT", resource_list(&Vec::from_iter(&objects)));
    // The script runs Cargo, which would take these for a change and build much again.
    let is_set_by_cargo = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars().filter(|(name, _)| is_set_by_cargo(name)) {
        command.env_remove(name);
    }

    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    for result in String::from_utf8(output.stdout).unwrap().lines().filter(|line| line.starts_with('{')) {
        let result: Value = serde_json::from_str(result).unwrap();
        let name = result["name"].as_str().unwrap();
        figures.add(name, SECONDS, result["millis"].as_f64().unwrap() / 1000.0);
        figures.add(&format!("{name}: the first app"), "ms", result["first"].as_f64().unwrap());
        figures.add(&format!("{name}: peak memory"), "MiB", result["kibibytes"].as_f64().unwrap() / 1024.0);
    }
    figures.compare("Eno", "Rondo");
    figures.compare("Eno, limits raised", "Rondo");
}
