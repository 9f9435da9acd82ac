//! Very many apps of one small object, beside far fewer.

use crate::figures::Figures;
use crate::floor;
use crate::rig::{Rig, composition, contest, synthesizer, template};
use crate::support::*;

const SIZES: [usize; 2] = [5_000, 100_000];

pub fn round(figures: &mut Figures) {
    for count in SIZES {
        let rig = Rig::new();
        let name = format!("{count} apps");
        let process = rig.rondo(&[], "watching");
        let kube = Kube::new(&rig.plane, "rondo");
        kube.apply(&synthesizer("app", template(&[kv("@", &base64(noise(1536)))])));
        let compositions = floor::prepare(&kube, (0..count).map(|index| composition(&format!("app{index}"), "app")));
        let seconds = contest(figures, &name, || {
            rig.floor.send(&compositions);
            rig.hear_from(count, "ready");
        });
        figures.add(&format!("each of {count}"), "ms", seconds * 1000.0 / count as f64);
        figures.add(&format!("{name}: peak memory"), "MiB", process.peak_memory());
    }
    figures.compare(&format!("each of {}", SIZES[1]), &format!("each of {}", SIZES[0]));
}
