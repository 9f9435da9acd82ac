//! Rondo as operators run and watch it.

mod doctor;
mod events;
mod guide;
mod lifetime;
mod limited_nats;
mod login;
mod metrics;
pub mod permissions;
pub mod pki;
mod replicas;
pub mod server;
mod traces;

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// Serves metrics and probes on ports that the system picks.
pub const LISTEN: [&str; 2] = ["--metrics-addr=127.0.0.1:0", "--health-probe-addr=127.0.0.1:0"];

/// The status code and body from the process that was the `nth` to log that it serves this path.
pub fn get(world: &World, nth: usize, path: &str) -> (u16, String) {
    let address = until("the address in the log", || {
        let log = world.log();
        let line = log.lines().filter(|line| line.contains("serving ") && line.contains(path)).nth(nth)?;
        Some(line.rsplit(' ').next()?.to_string())
    });

    let mut stream = TcpStream::connect(address).unwrap();
    let mut answer = String::new();
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: rondo\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();

    let status = answer.split(' ').nth(1).unwrap().parse().unwrap();
    let (_, body) = answer.split_once("\r\n\r\n").unwrap();
    (status, body.into())
}

/// What the `nth` process that serves metrics answers at `/metrics`.
fn metrics_of(world: &World, nth: usize) -> String {
    let (_, body) = get(world, nth, "/metrics");
    body
}

/// Starts a process that must fail, and returns the one line with which it gives up.
#[track_caller]
fn refusal(world: &World, flags: &[&str]) -> String {
    let before = world.log().len();
    assert!(!world.spawn(&[flags, &["--debug=false"]].concat()).succeeds());
    let said = world.log().split_off(before);
    let errors: Vec<_> = said.lines().filter(|line| !line.contains(" INFO ") && !line.contains(" WARN ")).collect();
    assert!(errors.len() == 1 && errors[0].starts_with("error: "), "{said}");
    errors[0].into()
}

/// Writes a file into the world's folder, and returns its path.
pub fn file(world: &World, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = world.folder.path().join(name);
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().into()
}

/// Has a Composition output more than one NATS message holds.
fn large<'a>(world: &'a World, name: &str) -> App<'a> {
    let app = world.app(name);
    let objects = ["one", "two", "three", "four"].map(|name| kv(name, &base64(noise(600_000))));
    let output = file(world, "large.json", resource_list(&objects.each_ref()));
    app.script(&format!("cat {output}"));
    app
}
