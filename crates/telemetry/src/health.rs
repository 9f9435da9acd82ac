//! Whether the roles of this process are alive, and whether they have their servers.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rondo_bus::{Bus, Stage};

use crate::locked;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Far more than the longest that a role keeps its thread busy, since a failed probe costs a restart.
pub(crate) const STUCK_AFTER: Duration = Duration::from_secs(30);

struct Role {
    last_heartbeat: Instant,
    bus: Option<Bus>,
    has_cluster: bool,
}

static ROLES: Mutex<BTreeMap<Stage, Role>> = Mutex::new(BTreeMap::new());

fn update(stage: Stage, change: impl FnOnce(&mut Role)) {
    if let Some(role) = locked(&ROLES).get_mut(&stage) {
        change(role);
    }
}

/// Notes that the process has this role. The future is the role's heartbeat, and has to run on the role's thread.
pub fn register(stage: Stage) -> impl Future<Output = ()> {
    locked(&ROLES).insert(stage, Role { last_heartbeat: Instant::now(), bus: None, has_cluster: false });
    async move {
        loop {
            update(stage, |role| role.last_heartbeat = Instant::now());
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

/// Notes that a stage has its connection to NATS.
pub fn reached_bus(stage: Stage, bus: &Bus) {
    update(stage, |role| role.bus = Some(bus.clone()));
}

/// Notes that a stage has reached the API server. That is never taken back, since an outage hits all replicas alike.
pub fn reached_cluster(stage: Stage) {
    update(stage, |role| role.has_cluster = true);
}

/// Each role, and its connection if that has a server at this moment.
pub(crate) fn connections() -> Vec<(Stage, Option<Bus>)> {
    locked(&ROLES).iter().map(|(stage, role)| (*stage, role.bus.clone().filter(Bus::is_connected))).collect()
}

/// A sentence for each role whose thread has stood still for too long.
pub(crate) fn stuck_threads(tolerance: Duration) -> Vec<String> {
    let mut problems = Vec::new();
    for (stage, role) in locked(&ROLES).iter() {
        let silence = role.last_heartbeat.elapsed();
        if silence > tolerance {
            problems.push(format!("the {} has not moved for {} s", stage.as_str(), silence.as_secs()));
        }
    }
    problems
}

/// A sentence for each server that a role lacks, or cannot write to.
pub(crate) fn unready() -> Vec<String> {
    let roles = locked(&ROLES);
    if roles.is_empty() {
        return vec!["no role has started".into()];
    }

    let mut problems = Vec::new();
    for (stage, role) in roles.iter() {
        let name = stage.as_str();
        match &role.bus {
            Some(bus) if bus.is_connected() => {
                if let Some(failure) = bus.recent_write_failure() {
                    problems.push(format!("the {name} {failure}"));
                }
            }
            _ => problems.push(format!("the {name} waits for NATS")),
        }
        if !role.has_cluster {
            problems.push(format!("the {name} waits for the API server and Rondo's CRDs"));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_stands_still_is_found_until_it_moves_again() {
        let until = |wanted: usize| {
            let began = Instant::now();
            while stuck_threads(HEARTBEAT * 2).len() != wanted {
                assert!(began.elapsed() < STUCK_AFTER * 2);
                std::thread::sleep(HEARTBEAT / 20);
            }
        };
        let _system = actix::System::new();
        let arbiter = actix::Arbiter::new();
        let (release, gate) = std::sync::mpsc::channel::<()>();
        arbiter.spawn(register(Stage::Slicer));
        arbiter.spawn_fn(move || _ = gate.recv());
        until(1);
        assert!(stuck_threads(HEARTBEAT)[0].starts_with("the slicer has not moved"));
        drop(release);
        until(0);
        arbiter.stop();
    }
}
