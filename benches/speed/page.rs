//! The screens of the web page, for a small fleet and a large one.

use std::process::Command;
use std::time::Instant;

use futures::{StreamExt, stream};
use rondo_cluster::Verb;

use crate::figures::{Figures, quantile};
use crate::rig::{Rig, composition, program, synthesizer};
use crate::support::*;
use crate::{floor, usage};

const SIZES: [usize; 2] = [100, 10_000];
/// How often each screen is loaded.
const LOADS: usize = 200;
const SCREENS: [(&str, &str); 5] = [
    ("the fleet", ""),
    ("a search", "?q=app1"),
    ("the Synthesizers", "synthesizers"),
    ("a Synthesizer", "synthesizer?name=app"),
    ("a Composition", "composition?namespace=rondo&name=app1"),
];

pub fn round(figures: &mut Figures) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "rondo");
    kube.apply(&synthesizer("app", json!({"template": "{{ nothing }}"})));
    let process = rig.start(Command::new(program()).arg("ui"), "Ctrl-C");
    let url = process.log().lines().next().unwrap().to_owned();
    for (from, size) in [0, SIZES[0]].into_iter().zip(SIZES) {
        add(&rig, &kube, from..size);
        let ready_count = format!("<b>{}</b>", size / 25 * 24);
        wait("the list", || fetch_text(&url).replace(',', "").contains(&ready_count));
        usage::settle();
        for (name, screen) in SCREENS {
            let address = format!("{url}{screen}");
            let mut bytes = 0;
            let load = |_| {
                let began = Instant::now();
                bytes = fetch_text(&address).len();
                began.elapsed().as_secs_f64() * 1000.0
            };
            figures.add(&format!("{name} at {size}"), "ms", quantile(&Vec::from_iter((0..LOADS).map(load)), 0.5));
            if size == SIZES[1] {
                figures.compare(&format!("{name} at {size}"), &format!("{name} at {}", SIZES[0]));
                figures.add(&format!("{name}: size"), "KB", bytes as f64 / 1000.0);
            }
        }
    }
    figures.add("peak memory", "MiB", process.peak_memory());
}

/// Adds Compositions, of which one in 25 has a fault. Their statuses are written here, so that no stage has to run.
fn add(rig: &Rig, kube: &Kube, indexes: std::ops::Range<usize>) {
    let all = Vec::from_iter(indexes.clone().map(|index| composition(&format!("app{index}"), "app")));
    rig.floor.send(&floor::prepare(kube, all.clone()));
    let write = async |(index, path): (usize, rondo_cluster::Path)| {
        let error = format!("Service rondo/app{index}: admission webhook \"policy\" denied the request");
        let simplified =
            if index % 25 == 0 { json!({"status": "Reconciling", "error": error}) } else { json!({"status": "Ready"}) };
        kube.cluster.write_briefly(Verb::Merge, &path, &json!({"status": {"simplified": simplified}})).await.unwrap();
    };
    let paths = Vec::from_iter(all.iter().map(|one| kube.path(one).status()));
    block_on(stream::iter(indexes.zip(paths)).for_each_concurrent(16, write));
}
