//! The check that a synthesis is still current, which stands before each write.

use std::time::{Duration, Instant};

use super::proxy::{Call, Fate, Proxy};
use crate::support::*;

#[test]
fn a_target_that_is_slow_to_answer_is_not_written_after_a_suspension() {
    let world = World::idle();
    let remote = Kube::new(remote_plane(), &world.namespace);
    let proxy = Proxy::new(remote_plane(), &world);
    let _applier = world.spawn(&["--roles=applier", &format!("--remote-kubeconfig={}", proxy.kubeconfig.display())]);
    world.start(&[
        "--roles=watcher,synthesizer,slicer",
        &format!("--remote-kubeconfig={}", remote_plane().kubeconfig().display()),
    ]);
    let app = world.running(&[&kv("a", "1")]);

    let slow = proxy.rule(|call| (call == Call::Read).then_some(Fate::Late));
    app.emit(&[&kv("a", "2")]);
    wait("the reconcile to reach the target", || slow.struck() > 0);
    let reached = Instant::now();
    world.edit(&app.composition, json!({"spec": {"suspend": true}}));
    wait("the applier's read to be too old for a write", || reached.elapsed() > Duration::from_secs(1));
    drop(slow);

    wait("the reconcile to end", || world.stored("WORK") == 0);
    assert_eq!(remote.live(&kv("a", ""))["data"]["k"], "1");
}
