//! The processes of a run, and the faults that befall them.

use std::io::Write;
use std::time::{Duration, Instant};

use rondo_devcluster::ControlPlane;
use rustix::process::Signal;

use super::bus::Bus;
use super::relay::Relay;
use crate::faults::Dice;
use crate::faults::proxy::{Call, Fate, Proxy, Rule};
use crate::support::*;

const ROLES: [&str; 4] = ["watcher", "synthesizer", "slicer", "applier"];
/// The watcher's place in [`ROLES`].
const WATCHER: usize = 0;
/// Every sort of call but the events of a watch that is already open.
const REQUESTS: &[Call] = &[Call::Read, Call::Write, Call::Chore, Call::Watch];
/// Longer than a lock and a message stay with a silent worker, and than the Lease lasts.
const FREEZE: Duration = Duration::from_secs(14);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// `SIGKILL` for a replica of this role, in the middle of its work.
    Kill(usize),
    /// `SIGSTOP` for a replica of this role, whose writes reach the server only when it goes on.
    Freeze(usize),
    /// Every NATS server is killed and started again.
    NatsRestart,
    /// Every NATS server is killed, and starts again with an empty store.
    NatsErased,
    /// Some replicas' connections to NATS go silent.
    NatsCutOff,
    /// One NATS server is down for a while.
    NatsNodeLost,
    /// All work and receipts come twice.
    Duplicates,
    /// Messages of the past are sent again.
    Replay,
    ApiServerRestart,
    /// Half of some replicas' requests get status 429.
    Throttling,
    /// Half of some replicas' requests get status 500.
    Errors,
    /// Half of some replicas' requests take effect, and their connections break.
    LostReplies,
    /// A quarter of some replicas' requests, or their replies, are held up until the fault ends.
    Stall,
    /// Every watch shows nothing for a while, and then expires.
    ExpiredWatches,
    /// An aggregated API that never answers appears in discovery.
    BrokenApiService,
}

/// Every fault, each with the time at which it begins. Those that take long begin early.
pub fn schedule(span: Duration, dice: &mut Dice) -> Vec<(Duration, Fault)> {
    use Fault::*;
    let once = [NatsRestart, NatsErased, NatsNodeLost, ApiServerRestart, BrokenApiService];
    let twice = [NatsCutOff, Duplicates, Replay, Throttling, Errors, LostReplies, Stall, ExpiredWatches];
    let all = (0..ROLES.len()).flat_map(|role| [Kill(role), Freeze(role)]).chain(once).chain(twice).chain(twice);
    let begin = |fault| {
        let latest = if matches!(fault, Freeze(_)) { span.saturating_sub(FREEZE / 2) } else { span };
        (Duration::from_millis(dice.below(latest.as_millis() as usize) as u64), fault)
    };
    let mut schedule: Vec<_> = all.map(begin).collect();
    schedule.sort_by_key(|(time, _)| *time);
    schedule
}

/// A Rondo process with its own ways to the servers, which outlast it when it is killed.
struct Replica {
    process: Option<Process>,
    proxy: Proxy,
    relays: Vec<Relay>,
}

/// Ends a fault.
pub type Remedy = Box<dyn FnOnce(&mut Rig)>;

/// The servers and the Rondo processes of one run.
pub struct Rig<'a> {
    /// Two of each role, in the order of [`ROLES`].
    replicas: Vec<Replica>,
    pub bus: Bus,
    pub plane: &'a ControlPlane,
    pub world: &'a World,
}

impl<'a> Rig<'a> {
    pub fn start(plane: &'a ControlPlane, world: &'a World, nats_nodes: usize) -> Self {
        let bus = Bus::start(nats_nodes, &world.namespace);
        let replica = |_| Replica {
            process: None,
            proxy: Proxy::new(plane, world),
            relays: bus.servers.iter().map(|server| Relay::to(server.address())).collect(),
        };
        let mut rig = Self { replicas: (0..ROLES.len() * 2).map(replica).collect(), bus, plane, world };
        for index in 0..rig.replicas.len() {
            rig.spawn(index);
        }
        wait("Rondo to start", || world.log().matches("running the ").count() == rig.replicas.len());
        rig
    }

    fn spawn(&mut self, index: usize) {
        let replica = &mut self.replicas[index];
        let urls: Vec<_> = replica.relays.iter().map(|relay| relay.url.as_str()).collect();
        let roles = format!("--roles={}", ROLES[index / 2]);
        let copies = format!("--nats-replicas={}", urls.len());
        let mut command = self.world.run_command(&[&roles, &copies]);
        command.env("KUBECONFIG", &replica.proxy.kubeconfig).env("NATS_URL", urls.join(","));
        replica.process = Some(self.world.spawn_command(command));
    }

    /// Adds a line to the processes' log.
    pub fn note(&self, line: &str) {
        let mut log = std::fs::File::options().append(true).open(self.world.folder.path().join("log")).unwrap();
        log.write_all(format!("{} CHAOS {line}\n", jiff::Timestamp::now()).as_bytes()).unwrap();
    }

    /// Panics if a process has ended by itself.
    pub fn check_alive(&mut self) {
        for (index, replica) in self.replicas.iter_mut().enumerate() {
            assert!(!replica.process.as_mut().is_some_and(Process::has_ended), "a {} has ended", ROLES[index / 2]);
        }
    }

    /// One of a role's replicas. Of the watchers, the one that has the Lease.
    fn victim(&self, role: usize, dice: &mut Dice) -> usize {
        let either = dice.below(2);
        if role != WATCHER {
            return role * 2 + either;
        }
        let renewed = |index: usize| self.replicas[index].proxy.last_lease_write();
        if renewed(1) > renewed(0) { 1 } else { 0 }
    }

    fn signal(&self, index: usize, signal: Signal) {
        if let Some(process) = &self.replicas[index].process {
            process.signal(signal);
        }
    }

    fn relays<'s>(&'s self, replicas: &'s [usize]) -> impl Iterator<Item = &'s Relay> {
        replicas.iter().flat_map(|index| &self.replicas[*index].relays)
    }

    /// Begins a fault, and returns how long it lasts and what ends it.
    pub fn inflict(&mut self, fault: Fault, dice: &mut Dice) -> (Duration, Remedy) {
        self.check_alive();
        let mut lasts = Duration::from_millis(500 + dice.below(3000) as u64);
        let everyone = dice.one_in(3);
        let mut affected = Vec::new();
        for index in 0..self.replicas.len() {
            if dice.one_in(2) || everyone {
                affected.push(index);
            }
        }
        // Gives a fate to one in `share` of the affected replicas' requests.
        let disturb_requests = |fate: Fate, share: usize| -> Remedy {
            let mut rules = Vec::new();
            for &index in &affected {
                let mut dice = Dice::new(index as u32, &format!("{lasts:?}"));
                let choose_fate = move |call| (REQUESTS.contains(&call) && dice.one_in(share)).then_some(fate);
                rules.push(self.replicas[index].proxy.rule(choose_fate));
            }
            Box::new(|_| drop(rules))
        };

        let remedy: Remedy = match fault {
            Fault::Kill(role) => {
                let index = self.victim(role, dice);
                let _held = self.hold_writes(index, Fate::ReplyLate);
                self.replicas[index].process = None;
                Box::new(move |rig| rig.spawn(index))
            }
            Fault::Freeze(role) => {
                let index = self.victim(role, dice);
                let held = self.hold_writes(index, Fate::Late);
                self.signal(index, Signal::STOP);
                lasts = FREEZE;
                Box::new(move |rig| {
                    drop(held);
                    rig.signal(index, Signal::CONT);
                })
            }
            Fault::NatsRestart | Fault::NatsErased => {
                for server in &mut self.bus.servers {
                    server.kill();
                }
                for server in &mut self.bus.servers {
                    if fault == Fault::NatsErased { server.erase() } else { server.start() }
                }
                Box::new(|_| {})
            }
            Fault::NatsNodeLost => {
                let node = dice.below(self.bus.servers.len());
                self.bus.servers[node].kill();
                lasts *= 3;
                Box::new(move |rig| {
                    // A restart of all of them may have brought it back.
                    if !rig.bus.servers[node].runs() {
                        rig.bus.servers[node].start();
                    }
                })
            }
            Fault::NatsCutOff => {
                self.relays(&affected).for_each(Relay::cut);
                lasts *= 2;
                Box::new(move |rig| rig.relays(&affected).for_each(Relay::restore))
            }
            Fault::Duplicates => {
                self.bus.start_doubling();
                Box::new(|rig| rig.bus.stop_doubling())
            }
            Fault::Replay => {
                self.bus.replay(200, &mut Dice::new(dice.below(1000) as u32, "replay"));
                Box::new(|_| {})
            }
            Fault::ApiServerRestart => {
                self.plane.restart_api_server().unwrap();
                Box::new(|_| {})
            }
            Fault::Throttling => disturb_requests(Fate::Refused(429), 2),
            Fault::Errors => disturb_requests(Fate::Refused(500), 2),
            Fault::LostReplies => disturb_requests(Fate::ReplyLost, 2),
            Fault::Stall => disturb_requests(if everyone { Fate::ReplyLate } else { Fate::Late }, 4),
            Fault::ExpiredWatches => {
                let blind: Vec<_> = (self.replicas.iter())
                    .map(|replica| replica.proxy.rule(|call| (call == Call::Events).then_some(Fate::Late)))
                    .collect();
                Box::new(|rig| {
                    for replica in &rig.replicas {
                        replica.proxy.expire_watches();
                    }
                    drop(blind);
                })
            }
            // The APIService stays to the end. Its Service does not exist.
            Fault::BrokenApiService => {
                let api_service = object("apiregistration.k8s.io/v1", "APIService", "v1.broken.example.com");
                self.world.apply(&api_service.with(json!({"spec": {
                    "group": "broken.example.com",
                    "version": "v1",
                    "groupPriorityMinimum": 100,
                    "versionPriority": 1,
                    "service": {"namespace": self.world.namespace, "name": "absent"},
                    "insecureSkipTLSVerify": true,
                }})));
                Box::new(|_| {})
            }
        };
        (lasts, remedy)
    }

    /// Holds up a replica's writes, and gives it a moment to make one.
    fn hold_writes(&self, index: usize, fate: Fate) -> Rule {
        let rule = self.replicas[index].proxy.rule(move |call| (call == Call::Write).then_some(fate));
        let began = Instant::now();
        wait("a write", || rule.struck() > 0 || began.elapsed() > Duration::from_millis(300));
        rule
    }
}
