//! One Composition of many objects.

use std::fs;
use std::time::Instant;

use rondo_devcluster::Program;

use crate::figures::Figures;
use crate::floor;
use crate::rig::{Rig, composition, contest, locate, synthesizer, template};
use crate::support::*;

/// The data repeats, because helm has to compress a whole release into one Secret.
const TEMPLATE: &str = r#"{{- range $i := until COUNT }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: m{{ $i }}
data:
  k: {{ printf "x%07d" $i | repeat 128 }}
{{- end }}
"#;

fn config_map(index: usize) -> Value {
    kv(&format!("m{index}"), &format!("x{index:07}").repeat(128))
}

/// Times each contestant at creating `count` objects. The round's `number` decides who goes first.
pub fn round(figures: &mut Figures, number: usize, count: usize, peers: bool) {
    let mut rig = Rig::new();
    rig.floor.tune(&rig.plane, |index| vec![config_map(index)]);
    let chart = rig.folder.path();
    let stream: String = (0..count).map(|index| format!("---\n{}\n", config_map(index))).collect();
    fs::write(chart.join("objects.yaml"), stream).unwrap();
    let source = TEMPLATE.replace("COUNT", &count.to_string());

    let mut order = if peers { vec!["floor", "Rondo", "kubectl", "helm"] } else { vec!["floor", "Rondo"] };
    if count > 2_000 {
        // helm sends all of a kind at once, and runs out of sockets or time long before 20,000.
        order.retain(|name| *name != "helm");
    }
    let turn = number % order.len();
    order.rotate_left(turn);
    for name in order {
        let kube = Kube::new(&rig.plane, &name.to_lowercase());
        let peer = |figures: &mut Figures, program: Program, arguments: &[&str]| {
            let mut command = rig.command(locate(program));
            command.args(arguments).args(["--namespace", name]);
            contest(figures, name, || assert!(command.status().unwrap().success()));
        };
        match name {
            "floor" => {
                let applies = floor::prepare(&kube, (0..count).map(config_map));
                contest(figures, name, || _ = rig.floor.send(&applies));
            }
            "Rondo" => rondo(figures, &rig, &kube, &source, count),
            "kubectl" => peer(figures, Program::Kubectl, &["apply", "--server-side", "--filename", "objects.yaml"]),
            _ => {
                fs::create_dir_all(chart.join("chart/templates")).unwrap();
                fs::write(chart.join("chart/Chart.yaml"), "{apiVersion: v2, name: bulk, version: 1.0.0}").unwrap();
                fs::write(chart.join("chart/templates/objects.yaml"), &source).unwrap();
                peer(figures, Program::Helm, &["install", "bulk", "./chart"]);
            }
        }
        assert_eq!(kube.live(&config_map(count - 1))["data"], config_map(count - 1)["data"]);
    }
    figures.compare("Rondo", "floor");
    figures.compare("kubectl", "Rondo");
    figures.compare("helm", "Rondo");
}

/// Times Rondo. Beside a huge Composition, it also times a small one that comes when a quarter of the objects exist.
fn rondo(figures: &mut Figures, rig: &Rig, kube: &Kube, source: &str, count: usize) {
    let process = rig.rondo(&[], "watching");
    let small = Kube::new(&rig.plane, "small");
    kube.apply(&synthesizer("bulk", json!({"template": source})));
    kube.apply(&synthesizer("small", template(&[kv("@", "1")])));
    // Rondo has been running for a while, as it would have.
    small.apply(&composition("first", "small"));
    rig.hear_from(1, "ready");

    let mut latency = None;
    contest(figures, "Rondo", || {
        kube.apply(&composition("bulk", "bulk"));
        let mut bulk_is_ready = false;
        if count > 10_000 {
            kube.until(&config_map(count / 4), |_| true);
            let began = Instant::now();
            small.apply(&composition("second", "small"));
            let heard = rig.hear(|kind, name| {
                bulk_is_ready |= (kind, name) == ("ready", "bulk");
                (kind, name) == ("ready", "second")
            });
            latency = Some(heard - began);
        }
        if !bulk_is_ready {
            rig.hear(|kind, name| (kind, name) == ("ready", "bulk"));
        }
    });
    figures.add("Rondo: peak memory", "MiB", process.peak_memory());
    if let Some(latency) = latency {
        figures.add("a small Composition meanwhile", "ms", latency.as_secs_f64() * 1000.0);
    }
}
