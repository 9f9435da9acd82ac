//! Installs, changes and deletes charts with Helm in one cluster and with Rondo in another, and compares the two.

mod facts;
mod side;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use self::facts::Chance;
use self::side::Side;
use super::{Server, helm_for, with_helm, with_values};
use crate::support::*;

/// The values that change in the upgrade of a chart that has no `CHART.change.yaml`.
const CHANGE: &str = "podAnnotations: {changed: 'yes'}";

#[test]
fn our_own_charts_end_as_under_helm() {
    compare_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/charts"));
}

#[test]
#[ignore = "needs RONDO_CHARTS, a folder of charts"]
fn a_folder_of_charts_ends_as_under_helm() {
    compare_all(Path::new(&std::env::var_os("RONDO_CHARTS").expect("RONDO_CHARTS names a folder of charts")));
}

fn compare_all(folder: &Path) {
    let mut charts: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    charts.retain(|chart| chart.join("Chart.yaml").exists());
    charts.sort();
    let helm = Side::start();
    let rondo = Side::start();
    let world = with_helm(World::on_own_plane(&rondo.plane));
    world.start(&["--composition-namespace="]);

    // One chart that cannot be installed must not hide what the others show.
    let agrees = |chart| catch_unwind(AssertUnwindSafe(|| compare(chart, &helm, &rondo, &world))).unwrap_or(false);
    let differing = Vec::from_iter(charts.iter().filter(|chart| !agrees(chart)));
    assert!(!charts.is_empty() && differing.is_empty(), "{differing:?}");
}

/// Prints what it finds, and returns whether the two agree. The values are in `CHART.install.yaml`, and
/// `CHART.change.yaml` is laid over them.
fn compare(chart: &Path, helm: &Side, rondo: &Side, world: &World) -> bool {
    let name = chart.file_name().unwrap().to_str().unwrap();
    let server = Server::start();
    let values = |step: &str, default: &str| {
        let text = std::fs::read_to_string(chart.with_file_name(format!("{name}.{step}.yaml")));
        parse(text.as_deref().unwrap_or(default)).remove(0)
    };
    let installed = values("install", "{unused: null}").with(json!({"unused": null}));
    let changed = installed.clone().with(values("change", CHANGE));
    server.publish_folder(chart, "1.0.0");

    let run_helm = |arguments: &[&str], values: Option<&Value>| {
        let mut command = helm_for(helm.plane.kubeconfig(), world.folder.path());
        let file = world.folder.path().join("values");
        command.args(arguments).args([name, "--namespace", name]);
        if let Some(values) = values {
            std::fs::write(&file, values.to_string()).unwrap();
            command.arg(chart).arg("--values").arg(file);
        }
        let output = command.output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };

    let theirs = Kube::new(&helm.plane, name);
    let ours = Kube::new(&rondo.plane, name);
    for kube in [&theirs, &ours] {
        kube.apply(&object("v1", "ServiceAccount", "default"));
    }
    let mut app = world.app(name);
    app.composition = app.composition.within(name);
    let function = |values: &Value| {
        // `spec.helm.values` is a template, and these values must reach the chart as they are.
        let text = values.to_string().replace("{{", r#"{{"{{"}}"#);
        app.function(with_values(super::public(&server, "1.0.0"), &text)).ready();
    };

    let render = || parse(&run_helm(&["template", "--kube-version=1.34.0"], Some(&changed)));
    let rendered = render();
    let install = || {
        // Helm reads discovery right after it has created a chart's CRDs, and discovery may not have them yet.
        let crds = helm_for(helm.plane.kubeconfig(), world.folder.path()).args(["show", "crds"]).arg(chart).output();
        side::define_all(&theirs, &parse(&String::from_utf8(crds.unwrap().stdout).unwrap()));
        run_helm(&["install"], Some(&installed));
    };
    let upgrade = || drop(run_helm(&["upgrade"], Some(&changed)));
    let uninstall = || drop(run_helm(&["uninstall"], None));
    let mut with_helm = helm.observe(&theirs, [&install, &upgrade, &uninstall]);
    let mut with_rondo =
        rondo.observe(&ours, [&|| function(&installed), &|| function(&changed), &|| app.delete().gone()]);
    let chance = Chance::between(&rendered, &render(), name);
    for steps in [&mut with_helm, &mut with_rondo] {
        chance.hide(steps);
    }

    let mut agree = true;
    for ((step, theirs), ours) in ["install", "change", "delete"].iter().zip(&with_helm).zip(&with_rondo) {
        let differences = facts::differences(theirs, ours);
        println!(
            "{name}, {step}: {} objects, hooks {:?}, {} differences",
            ours.objects.len(),
            ours.hooks,
            differences.len()
        );
        for line in differences.iter().take(10) {
            println!("  {line}");
        }
        agree &= differences.is_empty();
    }
    agree
}
