//! Functions that see the cluster.

mod awaiting;
mod generated;
mod lookups;
mod outputs;
mod selectors;

use crate::author::{Ran, run};
use crate::support::*;

/// An expression for the `data` of a ConfigMap in the Composition's namespace.
pub fn data_of(name: &str) -> String {
    format!("(lookup `v1` `ConfigMap` $.Composition.metadata.namespace `{name}`).data")
}

/// A template that prints these objects, and runs the actions in their texts.
pub fn documents(objects: &[&Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

/// Waits until a ConfigMap has this `data.k`.
#[track_caller]
fn shows(world: &World, name: &str, value: &str) -> Value {
    world.until(&kv(name, ""), |live| live["data"]["k"] == value)
}

/// Makes a change, and waits until a refresh that began after it has ended without a synthesis.
#[track_caller]
fn refreshed(world: &World, change: impl FnOnce()) {
    let receipts = || world.heard("receipt").iter().filter(|receipt| receipt["token"] == "refreshed").count();
    world.barrier();
    let before = receipts();
    change();
    wait("a refresh", || receipts() > before);
}

/// Runs a command in the world's namespace.
fn rondo(world: &World, arguments: &[&str], stdin: &str) -> Ran {
    run(world.command(arguments).args(["-n", &world.namespace]), stdin)
}
