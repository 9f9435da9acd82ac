//! Installs, changes and deletes charts with Helm in one cluster and with Rondo in another, and compares the two.

mod chart;
mod facts;
mod import;
mod side;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use self::chart::{Chart, Helm};
use self::facts::Chance;
use self::side::Side;
use super::{Server, with_helm_and};
use crate::support::*;

#[test]
#[ignore = "part of the long run"]
fn our_own_charts_end_as_under_helm() {
    compare_all(&own_charts());
}

#[test]
#[ignore = "needs RONDO_CHARTS, a folder of charts"]
fn a_folder_of_charts_ends_as_under_helm() {
    compare_all(&users_charts());
}

fn own_charts() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/charts")
}

fn users_charts() -> PathBuf {
    std::env::var_os("RONDO_CHARTS").expect("RONDO_CHARTS names a folder of charts").into()
}

/// Starts Rondo for all namespaces, with a proxy that has a schema for charts to refer to.
fn start_rondo(side: &Side) -> (World, Server) {
    let proxy = Server::start();
    proxy.put("/schema.json", r#"{"type": "object"}"#);
    let mut world = World::on_own_plane(&side.plane);
    world.variables.push(("HTTP_PROXY", format!("http://{}", proxy.address).into()));
    (with_helm_and(world, &["--composition-namespace="]), proxy)
}

/// Fails unless `passes` holds for each chart in a folder. One that panics must not hide what the others show.
fn for_each_chart(folder: &Path, passes: impl Fn(&Chart) -> bool) {
    let mut charts: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    charts.retain(|chart| chart.join("Chart.yaml").exists());
    charts.sort();

    let fails = |chart: &&PathBuf| !catch_unwind(AssertUnwindSafe(|| passes(&Chart::read(chart)))).unwrap_or(false);
    let failing = Vec::from_iter(charts.iter().filter(fails));
    assert!(!charts.is_empty() && failing.is_empty(), "{failing:?}");
}

fn compare_all(folder: &Path) {
    let helm = Side::start();
    let rondo = Side::start();
    let (world, _proxy) = start_rondo(&rondo);
    for_each_chart(folder, |chart| compare(chart, &helm, &rondo, &world));
}

/// Prints what it finds, and returns whether the two agree.
fn compare(chart: &Chart, helms_side: &Side, rondos_side: &Side, world: &World) -> bool {
    let name = chart.name.as_str();
    let upgrade_fails = chart.says("upgrade-fails");

    let theirs = helms_side.namespace(name);
    let helm = Helm { chart, kubeconfig: helms_side.plane.kubeconfig(), world };
    let upgrade = || {
        let output = helm.try_run(&["upgrade"], Some(&chart.changed));
        assert_eq!(output.status.success(), !upgrade_fails, "{name}: {}", String::from_utf8_lossy(&output.stderr));
    };
    let uninstall = || drop(helm.run(&["uninstall"], None));
    let mut with_helm = helms_side.observe(&theirs, [&|| helm.install(&theirs), &upgrade, &uninstall]);

    let ours = rondos_side.namespace(name);
    let mut app = world.app(name);
    app.composition = app.composition.within(name);
    let install = || drop(app.function(chart.function(&chart.installed)).ready());
    let upgrade = || {
        app.function(chart.function(&chart.changed));
        if upgrade_fails {
            app.stalls("a new synthesis runs it again");
            // Earlier Jobs are deleted only after the failure is recorded.
            app.nudge();
        } else {
            app.ready();
        }
    };
    let mut with_rondo = rondos_side.observe(&ours, [&install, &upgrade, &|| app.delete().gone()]);

    let render = || parse(&helm.run(&["template", "--kube-version=1.34.0"], Some(&chart.changed)));
    let chance = Chance::between(&render(), &render(), name);
    for steps in [&mut with_helm, &mut with_rondo] {
        chance.hide(steps);
    }

    let mut agree = true;
    for ((step, theirs), ours) in ["install", "change", "delete"].iter().zip(&with_helm).zip(&with_rondo) {
        agree &= facts::report(&format!("{name}, {step}"), theirs, ours);
    }
    agree
}
