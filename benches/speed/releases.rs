//! Many releases of one chart, from Rondo and from `helm install`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use rondo_devcluster::Program;

use crate::figures::Figures;
use crate::fleet::{app, name};
use crate::rig::{RUN, Rig, composition, contest, locate, program, synthesizer};
use crate::support::*;
use crate::{archive, floor};

/// How many `helm install` run at once.
const HELMS: usize = 4;

/// Times both contestants with each chart. The round's `number` decides who goes first.
pub fn round(figures: &mut Figures, number: usize, large_chart: Option<&Path>) {
    let folder = tempfile::tempdir().unwrap();
    let mut charts = vec![("small", small_chart(folder.path()), 100)];
    charts.extend(large_chart.map(|chart| ("large", chart.canonicalize().unwrap(), 20)));
    for (size, chart, count) in charts {
        let names = ["helm", "Rondo"].map(|name| format!("{name}, {size} chart"));
        let mut order: Vec<_> = names.iter().zip([helm, rondo]).collect();
        order.rotate_left(number % 2);
        for (name, contestant) in order {
            contestant(figures, name, &chart, count);
        }
        figures.compare(&names[0], &names[1]);
    }
}

fn small_chart(parent: &Path) -> PathBuf {
    let chart = parent.join("app");
    let templates: String = app("@").iter().map(|object| format!("---\n{object}\n")).collect();
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    fs::write(chart.join("templates/app.yaml"), templates.replace('@', "{{ .Release.Name }}")).unwrap();
    chart
}

/// Serves a repository with the chart, and returns the `spec.helm` that names it.
fn publish(chart: &Path) -> Value {
    let about = parse(&fs::read_to_string(chart.join("Chart.yaml")).unwrap()).remove(0);
    let (name, version) = (about["name"].as_str().unwrap(), &about["version"]);
    let entry = json!({"apiVersion": "v2", "name": name, "version": version, "urls": ["chart.tgz"]});
    let index = json!({"apiVersion": "v1", "entries": {name: [entry]}});
    let repo = archive::serve(vec![("index.yaml", index.to_string().into()), ("chart.tgz", archive::pack(chart))]);
    json!({"repo": repo, "chart": name, "version": version})
}

fn helm(figures: &mut Figures, contestant: &str, chart: &Path, count: usize) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "releases");
    let helm = locate(Program::Helm);
    let install = |index| {
        let mut command = rig.command(&helm);
        command.arg("install").arg(name(index)).arg(chart).args(["--namespace", &kube.namespace]);
        command
    };
    let run = |mut command: Command| assert!(command.status().unwrap().success());
    // For both contestants, the first release is not timed.
    run(install(count));

    let waiting = Mutex::new(Vec::from_iter((0..count).map(install)));
    contest(figures, contestant, || {
        std::thread::scope(|scope| {
            for _ in 0..HELMS {
                scope.spawn(|| std::iter::from_fn(|| waiting.lock().unwrap().pop()).for_each(run));
            }
        });
    });
}

fn rondo(figures: &mut Figures, contestant: &str, chart: &Path, count: usize) {
    let rig = Rig::new();
    let kube = Kube::new(&rig.plane, "releases");
    let _process = rig.start(rig.command(program()).args(RUN).env("RONDO_HELM", locate(Program::Helm)), "watching");
    kube.apply(&synthesizer("chart", json!({"helm": publish(chart)})));
    kube.apply(&composition(&name(count), "chart"));
    rig.hear_from(1, "ready");

    let compositions = floor::prepare(&kube, (0..count).map(|index| composition(&name(index), "chart")));
    contest(figures, contestant, || {
        rig.floor.send(&compositions);
        rig.hear_from(count, "ready");
    });
}
