//! Data goes only when a person says so, and nobody's objects are taken over by mistake.

mod adoption;
mod approvals;
mod containers;
mod nested;
mod quotas;
mod recreation;

use crate::author::{Ran, run};
use crate::support::*;

/// Runs `rondo approve` in the world's namespace, with this answer to its question.
pub fn try_approve(world: &World, arguments: &[&str], answer: &str) -> Ran {
    run(world.command(&["approve", "-n", &world.namespace]).args(arguments), answer)
}

/// Approves without being asked, and returns what the command has listed.
#[track_caller]
pub fn approve(world: &World, arguments: &[&str]) -> String {
    try_approve(world, &[arguments, &["--yes"]].concat(), "").exits(0).out
}

#[track_caller]
pub fn until_deleted(world: &World, object: &Value) {
    wait(&format!("{} to be deleted", object.name()), || !world.alive(object));
}

/// A StatefulSet `db` whose claims go with it. `app` and `version` are labels in its immutable fields.
fn stateful_set(app: &str, version: &str) -> Value {
    let template = claim("data", "1Gi")
        .with(json!({"apiVersion": null, "kind": null, "metadata": {"labels": {"version": version}}}));
    deployment("db", "one").with(json!({"kind": "StatefulSet", "spec": {
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}},
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        "volumeClaimTemplates": [template],
    }}))
}
