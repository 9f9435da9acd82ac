//! The commands that read, each beside the nearest one of kubectl, and the takeover of a standby.

use std::fs;
use std::time::Instant;

use rondo_devcluster::Program;

use crate::figures::{Figures, quantile};
use crate::fleet::{app, app_at, name};
use crate::rig::{Rig, composition, locate, program, synthesizer, template};
use crate::support::*;
use crate::{floor, usage};

const SIZES: [usize; 2] = [20, 1_000];
/// How often each command is timed with the smaller fleet.
const RUNS: usize = 3;
/// Rondo's arguments, those of kubectl for the same objects, and the exit code of both.
const COMMANDS: [(&str, &str, i32); 3] = [
    ("render -f compositions.yaml -f changed.yaml", "kustomize .", 0),
    ("diff -f changed.yaml", "diff --server-side --force-conflicts -f objects.yaml", 1),
    ("status", "get compositions", 0),
];

pub fn round(figures: &mut Figures) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "default");
    let active = rig.rondo(&[], "watching");
    kube.apply(&synthesizer("app", template(&app("@"))));
    for (from, size) in [0, SIZES[0]].into_iter().zip(SIZES) {
        rig.floor.send(&floor::prepare(&kube, (from..size).map(|index| composition(&name(index), "app"))));
        rig.hear_from(size - from, "ready");
        write_files(&rig, size);
        time_commands(figures, &rig, size);
    }

    let _standby = rig.rondo(&[], "running the");
    usage::settle();
    let began = Instant::now();
    drop(active);
    kube.apply(&composition("late", "app"));
    let heard = rig.hear(|kind, name| (kind, name) == ("ready", "late"));
    figures.add("from a stop until the standby has made an app", "ms", (heard - began).as_secs_f64() * 1000.0);
}

fn write_files(rig: &Rig, size: usize) {
    let write = |file: &str, objects: Vec<Value>| {
        let documents: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
        fs::write(rig.folder.path().join(file), documents).unwrap();
    };
    write("compositions.yaml", (0..size).map(|index| composition(&name(index), "app")).collect());
    write("changed.yaml", vec![synthesizer("app", template(&app_at("@", 2)))]);
    write("objects.yaml", (0..size).flat_map(|index| app_at(&name(index), 2)).collect());
    write("kustomization.yaml", vec![json!({"resources": ["objects.yaml"]})]);
}

fn time_commands(figures: &mut Figures, rig: &Rig, size: usize) {
    let kubectl = locate(Program::Kubectl);
    for (ours, theirs, exit_code) in COMMANDS {
        let [ours, theirs] = [("rondo", program(), ours), ("kubectl", &kubectl, theirs)].map(|(name, path, line)| {
            let words: Vec<&str> = line.split(' ').collect();
            let run = |_| {
                let began = Instant::now();
                assert_eq!(rig.command(path).args(&words).status().unwrap().code(), Some(exit_code), "{line}");
                began.elapsed().as_secs_f64() * 1000.0
            };
            let row = format!("{name} {} at {size}", words[0]);
            let runs = if size == SIZES[0] { RUNS } else { 1 };
            usage::settle();
            figures.add(&row, "ms", quantile(&Vec::from_iter((0..runs).map(run)), 0.5));
            row
        });
        figures.compare(&theirs, &ours);
    }
}
