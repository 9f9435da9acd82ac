//! What follows the creation of a fleet: changing one object in each app, and deleting the apps.

use rondo_api::API_VERSION;

use crate::figures::Figures;
use crate::fleet::{app, app_at, name};
use crate::floor;
use crate::rig::{Rig, composition, contest, synthesizer, template};
use crate::support::*;

const APPS: usize = 500;
/// The first change is not timed. It leaves no old slice to remove, so it is cheaper than all later ones.
const TIMED_VERSION: usize = 3;

/// Times both contestants. The round's `number` decides who goes first.
pub fn round(figures: &mut Figures, number: usize) {
    let mut order = [rondo, bare];
    order.rotate_left(number % 2);
    for contestant in order {
        // Each has servers of its own, since a server whose heap another has grown collects garbage less often.
        let mut rig = Rig::new();
        rig.floor.tune(&rig.plane, |index| app(&name(index)));
        contestant(figures, &rig);
    }
    figures.compare("Rondo changes", "the floor changes");
    figures.compare("Rondo deletes", "the floor deletes");
}

fn bare(figures: &mut Figures, rig: &Rig) {
    let kube = Kube::new(&rig.plane, "floor");
    let objects = |version| (0..APPS).flat_map(move |index| app_at(&name(index), version));
    let deployments = |version| floor::prepare(&kube, objects(version).filter(|one| one["kind"] == "Deployment"));
    rig.floor.send(&floor::prepare(&kube, objects(1)));
    rig.floor.send(&deployments(2));

    let changes = deployments(TIMED_VERSION);
    contest(figures, "the floor changes", || _ = rig.floor.send(&changes));
    let deletions = floor::prepare_deletions(&kube, objects(1));
    contest(figures, "the floor deletes", || _ = rig.floor.send(&deletions));
}

fn rondo(figures: &mut Figures, rig: &Rig) {
    let _process = rig.rondo(&["--rollout-cooldown=0"], "watching");
    let kube = Kube::new(&rig.plane, "rondo");
    let compositions = || (0..APPS).map(|index| composition(&name(index), "app"));
    let roll_out = |version| {
        kube.apply(&synthesizer("app", template(&app_at("@", version))));
        rig.hear_from(APPS, "ready");
    };
    rig.floor.send(&floor::prepare(&kube, compositions()));
    roll_out(1);
    roll_out(2);

    contest(figures, "Rondo changes", || roll_out(TIMED_VERSION));
    let deletions = floor::prepare_deletions(&kube, compositions());
    contest(figures, "Rondo deletes", || {
        rig.floor.send(&deletions);
        rig.hear_from(APPS, "deleted");
        wait("the slices to go", || kube.list(API_VERSION, "ResourceSlice").is_empty());
    });
    assert!(kube.list("apps/v1", "Deployment").is_empty());
}
