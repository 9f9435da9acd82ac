//! Imports each chart of a folder from a release at its third revision, and checks that nothing changes.

use std::path::Path;

use super::chart::{Chart, Helm};
use super::side::Side;
use super::{facts, for_each_chart, own_charts, start_rondo, users_charts};
use crate::support::*;

#[test]
#[ignore = "part of the long run"]
fn our_own_charts_come_through_an_import() {
    import_all(&own_charts());
}

#[test]
#[ignore = "needs RONDO_CHARTS, a folder of charts"]
fn a_folder_of_charts_comes_through_an_import() {
    import_all(&users_charts());
}

fn import_all(folder: &Path) {
    let side = Side::start();
    let (world, _proxy) = start_rondo(&side);
    // A release whose last upgrade has failed is refused.
    for_each_chart(folder, |chart| chart.says("upgrade-fails") || import(chart, &side, &world));
}

/// Prints what it finds, and returns whether the import has left everything as it was.
fn import(chart: &Chart, side: &Side, world: &World) -> bool {
    let name = chart.name.as_str();
    let kube = side.namespace(name);
    let helm = Helm { chart, kubeconfig: side.plane.kubeconfig(), world };
    let mut app = world.app(name);
    app.composition = app.composition.within(name);

    let release = || {
        helm.install(&kube);
        helm.run(&["upgrade"], Some(&chart.changed));
        helm.run(&["upgrade", "--reuse-values"], Some(&json!({})));
    };
    let take_over = || {
        let repo = format!("--repo=http://{}/public", chart.server.address);
        let output = world.command(&["import", "helm", name, "-n", name, "--chart=web", &repo]).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        for object in parse(&String::from_utf8(output.stdout).unwrap()) {
            kube.apply(&object);
        }
        assert_eq!(app.ready()["currentSynthesis"]["release"]["revision"], 3);
    };
    let [mut before, mut after, _] = side.observe(&kube, [&release, &take_over, &|| app.delete().gone()]);

    before.hooks.clear();
    after.objects.remove(&format!("Secret {name}/{name}-values"));
    facts::report(&format!("{name}, import"), &before, &after)
}
