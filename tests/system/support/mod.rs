//! Shared servers, and builders with which a test reads as given, when, then.
//!
//! A system test is for what only real servers can show: server-side apply, validation, admission, watches, NATS and
//! the commands. Rondo's own decisions, timers, and claims that nothing happens are stories in `rondo-simulation`,
//! whose builders have the same names.

mod app;
mod audit;
mod http;
mod kube;
mod nats;
mod objects;
mod process;
mod world;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub use app::App;
pub use kube::{Kube, plane, remote_plane};
pub use objects::*;
use rondo_devcluster::Programs;
pub use serde_json::{Value, json};
pub use world::World;

pub use self::audit::Request;
pub use self::http::{fetch, fetch_text};
pub use self::process::Process;

/// Generous, because it is only ever reached by a test that fails. `RONDO_PATIENCE` gives other seconds.
fn patience() -> Duration {
    Duration::from_secs(std::env::var("RONDO_PATIENCE").map_or(150, |seconds| seconds.parse().unwrap()))
}

/// Where etcd, kube-apiserver and the other servers are.
pub fn programs() -> &'static Programs {
    static PROGRAMS: OnceLock<Programs> = OnceLock::new();
    PROGRAMS.get_or_init(|| Programs::locate(&|line| eprintln!("{line}")).unwrap_or_else(|error| panic!("{error}")))
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: OnceLock<tokio::runtime::Runtime> = OnceLock::new();
    RUNTIME.get_or_init(|| tokio::runtime::Runtime::new().unwrap()).block_on(future)
}

/// Waits until `look` finds something.
#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < patience(), "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(250)));
    }
}

/// Waits until `test` holds.
#[track_caller]
pub fn wait(what: &str, mut test: impl FnMut() -> bool) {
    until(what, || test().then_some(()));
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// A file that another project wrote. They are not part of this one, so tests that need one are ignored by default.
pub fn sample(name: &str) -> String {
    let folder = std::env::var_os("RONDO_SAMPLES").expect("RONDO_SAMPLES names the folder of third-party samples");
    std::fs::read_to_string(PathBuf::from(folder).join(name)).unwrap()
}

/// The objects in a stream of YAML documents.
pub fn parse(text: &str) -> Vec<Value> {
    rondo_yaml::objects(text.as_bytes()).unwrap().into_iter().map(|located| located.object).collect()
}
