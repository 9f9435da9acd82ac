//! One fault at the nth call of each step of a story, for every n. Each run has to pass through the same states as
//! the undisturbed one.

use std::time::Duration;

use rondo_devcluster::ControlPlane;

use self::Step::{Delete, Want};
use super::audit::Audit;
use super::proxy::{Call, Fate, Proxy, Rule};
use super::state::State;
use super::{eventually, recording_plane, say, tenants};
use crate::support::*;

/// How many runs share the cluster at a time.
const CONCURRENT_RUNS: usize = 12;

/// What a user does to the Composition.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Asks for these parts of [`tenants::objects`], with a new value. It creates the Composition if there is none.
    Want(&'static str),
    Delete,
}

/// Create, update, prune, delete.
const LIFE: &[Step] = &[Want("abs"), Want("absg"), Want("a"), Delete];

/// Steps in pairs. The second of each comes while the first is disturbed, and undoes what that was doing.
const REVERSALS: &[Step] =
    &[Want("as"), Want("sg"), Want(""), Want("s"), Want("bs"), Want("s"), Delete, Want("s"), Want("as"), Delete];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// The process is killed when the write has taken effect.
    Crash,
    /// The write takes effect, and its connection breaks.
    LostReply,
    /// From this read or write on, the process is cut off. Another takes two steps, and then the first goes on.
    Overtaken,
    /// From this write on, the watches show nothing until the next step has been taken. Then they catch up.
    LateEvents,
    /// Like `LateEvents`, but the watches expire, so that what happened meanwhile is never seen.
    MissedEvents,
}

impl Fault {
    fn story(self) -> &'static [Step] {
        if matches!(self, Self::Crash | Self::LostReply) { LIFE } else { REVERSALS }
    }

    /// Adds a rule with which this fault strikes at the `point`th call from now, counting from 1.
    pub(super) fn at(self, point: usize, proxy: &Proxy) -> Rule {
        let mut count = 0;
        proxy.rule(move |call| {
            let counts = call == Call::Write || (call == Call::Read && self == Self::Overtaken);
            if counts {
                count += 1;
            }
            if count < point {
                return None;
            }
            let is_the_point = counts && count == point;
            match self {
                // The process gets no further until the test kills it.
                Self::Crash if is_the_point => Some(Fate::ReplyLate),
                Self::Crash if call != Call::Events => Some(Fate::Swallowed),
                Self::LostReply if is_the_point => Some(Fate::ReplyLost),
                Self::Overtaken => Some(Fate::Late),
                Self::LateEvents | Self::MissedEvents if call == Call::Events => Some(Fate::Late),
                Self::Crash | Self::LostReply | Self::LateEvents | Self::MissedEvents => None,
            }
        })
    }
}

/// One telling of a story: a namespace, and a Rondo process behind a proxy.
struct Run {
    process: Option<Process>,
    proxy: Proxy,
    world: World,
    story: &'static [Step],
}

impl Run {
    fn new(plane: &ControlPlane, story: &'static [Step]) -> Self {
        let world = World::on_own_plane(plane);
        world.apply(&tenants::synthesizer(&world.unique("app"), 0));
        world.apply(&kv("app.theirs", "theirs"));
        let mut run = Self { process: None, proxy: Proxy::new(plane, &world), world, story };
        run.restart();
        wait("Rondo to start", || run.world.log().contains("watching 0") && run.proxy.idle_for(Duration::ZERO));
        run
    }

    fn restart(&mut self) {
        self.process = None;
        let mut command = self.world.run_command(&["--leader-election=false"]);
        command.env("KUBECONFIG", &self.proxy.kubeconfig);
        self.process = Some(self.world.spawn_command(command));
    }

    fn composition(&self) -> Value {
        tenants::composition("app", &self.world.unique("app"))
    }

    fn take_step(&self, step: usize) {
        let Want(parts) = self.story[step] else { return self.world.delete(&self.composition()) };
        self.world.apply(&tenants::input("app", &tenants::objects("app", step, parts)));
        if step == 0 || self.story[step - 1] == Delete {
            self.world.until_gone(&self.composition());
            self.world.apply(&self.composition());
        }
    }

    /// The outline of the state, once no work is left: none in hand, and none in the queue for a dead process.
    fn at_rest(&self) -> Result<Value, String> {
        let jetstream = block_on(async { async_nats::jetstream::new(self.world.bus.client.clone()) });
        let work = block_on(jetstream.get_stream(format!("{}_WORK", self.world.namespace.to_uppercase())));
        if !work.is_ok_and(|work| work.cached_info().state.messages == 0) || !self.proxy.idle_for(Duration::ZERO) {
            return Err("work is left".into());
        }
        State::settled(&self.world).map(|state| state.outline())
    }

    fn check_state(&self, expected: &Value) -> Result<(), String> {
        let found = self.at_rest()?;
        if found == *expected { Ok(()) } else { Err(format!("the state is\n{found}\nand should be\n{expected}")) }
    }

    /// Tells the story with a fault at call `point` of each step. Returns how many steps made enough calls to be
    /// struck.
    fn disturbed(&mut self, fault: Fault, point: usize, expected: &[Value]) -> usize {
        let stride = if self.story == LIFE { 1 } else { 2 };
        let mut strikes = 0;
        for first in (0..self.story.len()).step_by(stride) {
            let rule = fault.at(point, &self.proxy);
            let last = first + stride - 1;
            let place = format!("{fault:?} at call {point} of step {first} in {}", self.world.namespace);
            self.take_step(first);
            eventually(&place, || if rule.struck() > 0 { Ok(()) } else { self.check_state(&expected[first]) });
            if rule.struck() > 0 {
                strikes += 1;
            }

            match fault {
                Fault::Crash if rule.struck() > 0 => {
                    self.process = None;
                    drop(rule);
                    self.restart();
                }
                Fault::Crash | Fault::LostReply => drop(rule),
                Fault::Overtaken => self.overtake(rule, first, &place),
                Fault::LateEvents | Fault::MissedEvents => self.take_step_unseen(rule, last, fault),
            }
            eventually(&place, || self.check_state(&expected[last]));
        }
        strikes
    }

    /// Has another process finish `step` and the next while the first is cut off. The other has a bus of its own, as if
    /// NATS had lost the first one's lock and messages.
    fn overtake(&self, _cut_off: Rule, step: usize, place: &str) {
        let prefix = format!("{}x{step}", self.world.namespace);
        let other = self.world.spawn(&["--leader-election=false", &format!("--subject-prefix={prefix}")]);
        eventually(place, || State::settled(&self.world));
        self.take_step(step + 1);
        eventually(place, || State::settled(&self.world));
        drop(other);
        self.world.delete_streams(&prefix);
    }

    /// Takes a step while `blind` holds up the watches, and then lets them catch up or expire.
    fn take_step_unseen(&self, blind: Rule, step: usize, fault: Fault) {
        // However long this takes, the run is a valid one: the pause only lets the process get as far as it can.
        let pause = || wait("a pause", || self.proxy.idle_for(Duration::from_millis(300)));
        pause();
        // A Composition cannot be created again until it has gone, and it may not go while the process sees nothing.
        let possible = self.story[step - 1] != Delete || !self.world.exists(&self.composition());
        if possible {
            self.take_step(step);
            pause();
        }
        if fault == Fault::MissedEvents {
            self.proxy.expire_watches();
        }
        drop(blind);
        if !possible {
            self.take_step(step);
        }
    }
}

/// The outline of the state after each step of a story, when nothing goes wrong.
fn undisturbed_states(plane: &ControlPlane, story: &'static [Step]) -> Vec<Value> {
    let run = Run::new(plane, story);
    let mut states = Vec::new();
    for step in 0..story.len() {
        run.take_step(step);
        states.push(eventually("the undisturbed run", || run.at_rest()));
    }
    states
}

/// Makes a run for each point, all at once. Returns how many steps each struck, or `None` for one that failed.
fn run_concurrently(plane: &ControlPlane, fault: Fault, points: Vec<usize>, expected: &[Value]) -> Vec<Option<usize>> {
    std::thread::scope(|scope| {
        let start = |point| scope.spawn(move || Run::new(plane, fault.story()).disturbed(fault, point, expected));
        let runs: Vec<_> = points.into_iter().map(start).collect();
        runs.into_iter().map(|run| run.join().ok()).collect()
    })
}

/// Tries each of these faults, which must all have the same story, at every point.
fn explore(faults: &[Fault]) {
    let plane = &recording_plane();
    let expected = &undisturbed_states(plane, faults[0].story());

    for &fault in faults {
        // Go on until a run fails, or all its steps end before its point.
        let mut strikes = Vec::new();
        while matches!(strikes.last(), None | Some(Some(1..))) {
            let next_points = (1..=CONCURRENT_RUNS).map(|offset| strikes.len() + offset).collect();
            strikes.extend(run_concurrently(plane, fault, next_points, expected));
        }

        say(&format!("{fault:?}: struck at {} points", strikes.iter().flatten().sum::<usize>()));
        Audit::check(plane, false);
        assert!(strikes.iter().all(Option::is_some) && strikes[0] > Some(0), "{fault:?}");
    }
}

#[test]
#[ignore = "part of the long run"]
fn a_crash_or_a_lost_reply_after_any_write_changes_nothing() {
    explore(&[Fault::Crash, Fault::LostReply]);
}

#[test]
#[ignore = "part of the long run"]
fn stale_views_and_missed_events_change_nothing_at_any_point() {
    explore(&[Fault::Overtaken, Fault::LateEvents, Fault::MissedEvents]);
}
