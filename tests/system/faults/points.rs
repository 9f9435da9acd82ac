//! One fault at the nth call of each step of a story, for every n. Each run has to pass through the same states as
//! the undisturbed one.

use std::time::Duration;

use rondo_devcluster::ControlPlane;

use super::audit::Audit;
use super::proxy::{Call, Fate, Proxy, Rule};
use super::state::State;
use super::{Dice, eventually, recording_plane, say, seeds, tenants};
use crate::support::*;

/// How many runs share the cluster at a time.
const ABREAST: usize = 12;

/// The parts that the Composition wants after a step, or `None` if the step deletes it. Each step changes the value.
type Step = Option<&'static str>;

/// Create, update, prune, delete.
const LIFE: &[Step] = &[Some("abs"), Some("absg"), Some("a"), None];

/// Steps in pairs. The second of each comes while the first is disturbed, and undoes what that was doing.
const REVERSALS: &[Step] =
    &[Some("as"), Some("sg"), Some(""), Some("s"), Some("bs"), Some("s"), None, Some("s"), Some("as"), None];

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
    /// The same, but they expire, so that what happened meanwhile is never seen.
    MissedEvents,
}

impl Fault {
    fn story(self) -> &'static [Step] {
        if matches!(self, Self::Crash | Self::LostReply) { LIFE } else { REVERSALS }
    }

    pub(super) fn at(self, point: usize, proxy: &Proxy) -> Rule {
        let mut count = 0;
        proxy.rule(move |call| {
            let counts = call == Call::Write || call == Call::Read && self == Self::Overtaken;
            count += usize::from(counts);
            match self {
                _ if count < point => None,
                Self::Crash if counts && count == point => Some(Fate::ReplyLate),
                Self::Crash => (call != Call::Events).then_some(Fate::Swallowed),
                Self::LostReply => (counts && count == point).then_some(Fate::ReplyLost),
                Self::Overtaken => Some(Fate::Late),
                Self::LateEvents | Self::MissedEvents => (call == Call::Events).then_some(Fate::Late),
            }
        })
    }
}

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

    fn take(&self, step: usize) {
        let Some(parts) = self.story[step] else { return self.world.delete(&self.composition()) };
        self.world.apply(&tenants::input("app", &tenants::objects("app", step, parts)));
        if step == 0 || self.story[step - 1].is_none() {
            self.world.until_gone(&self.composition());
            self.world.apply(&self.composition());
        }
    }

    /// The state, once no work is left: none in hand, and none in the queue for a dead process.
    fn at_rest(&self) -> Result<Value, String> {
        let jetstream = block_on(async { async_nats::jetstream::new(self.world.bus.client.clone()) });
        let work = block_on(jetstream.get_stream(format!("{}_WORK", self.world.namespace.to_uppercase())));
        if !work.is_ok_and(|work| work.cached_info().state.messages == 0) || !self.proxy.idle_for(Duration::ZERO) {
            return Err("work is left".into());
        }
        State::settled(&self.world).map(|state| state.outline())
    }

    fn is_like(&self, expected: &Value) -> Result<(), String> {
        let found = self.at_rest()?;
        if found == *expected { Ok(()) } else { Err(format!("the state is\n{found}\nand should be\n{expected}")) }
    }

    /// Tells the story with a fault in each step that has so many calls, and returns how many had.
    fn disturbed(&mut self, fault: Fault, point: usize, expected: &[Value]) -> usize {
        let (stride, mut strikes) = (if self.story == LIFE { 1 } else { 2 }, 0);
        for first in (0..self.story.len()).step_by(stride) {
            let (rule, last) = (fault.at(point, &self.proxy), first + stride - 1);
            let place = format!("{fault:?} at call {point} of step {first} in {}", self.world.namespace);
            self.take(first);
            eventually(&place, || if rule.struck() > 0 { Ok(()) } else { self.is_like(&expected[first]) });
            strikes += usize::from(rule.struck() > 0);
            match fault {
                Fault::Crash if rule.struck() > 0 => {
                    self.process = None;
                    drop(rule);
                    self.restart();
                }
                Fault::Crash | Fault::LostReply => drop(rule),
                Fault::Overtaken => self.overtake(rule, first, &place),
                Fault::LateEvents | Fault::MissedEvents => self.blindly(rule, last, fault),
            }
            eventually(&place, || self.is_like(&expected[last]));
        }
        strikes
    }

    /// The other process has a bus of its own, as if NATS had lost the first one's lock and messages.
    fn overtake(&self, _cut_off: Rule, step: usize, place: &str) {
        let prefix = format!("--subject-prefix={}x{step}", self.world.namespace);
        let _other = self.world.spawn(&["--leader-election=false", &prefix]);
        eventually(place, || State::settled(&self.world));
        self.take(step + 1);
        eventually(place, || State::settled(&self.world));
    }

    fn blindly(&self, blind: Rule, step: usize, fault: Fault) {
        // However long this takes, the run is a valid one: the pause only lets the process get as far as it can.
        let pause = || wait("a pause", || self.proxy.idle_for(Duration::from_millis(300)));
        pause();
        let possible = self.story[step - 1].is_some() || !self.world.exists(&self.composition());
        if possible {
            self.take(step);
            pause();
        }
        if fault == Fault::MissedEvents {
            self.proxy.expire_watches();
        }
        drop(blind);
        if !possible {
            self.take(step);
        }
    }
}

/// Tries every point, or only so many that the seed picks.
fn explore(faults: &[Fault], sample: Option<usize>) {
    let _busy = super::MACHINE.read();
    let (plane, story, seed) = (&recording_plane(), faults[0].story(), *seeds("1").start());
    let (calm, mut dice) = (Run::new(plane, story), Dice::new(seed, "points"));
    let outline = |step| {
        calm.take(step);
        eventually("the undisturbed run", || calm.at_rest())
    };
    let expected = &(0..story.len()).map(outline).collect::<Vec<_>>();
    drop(calm);

    let abreast = |fault: Fault, points: Vec<usize>| -> Vec<_> {
        std::thread::scope(|scope| {
            let run = |point| scope.spawn(move || Run::new(plane, story).disturbed(fault, point, expected));
            points.into_iter().map(run).collect::<Vec<_>>().into_iter().map(|run| run.join().ok()).collect()
        })
    };
    for &fault in faults {
        let mut strikes = Vec::new();
        match sample {
            Some(count) => {
                let calls = if fault == Fault::Overtaken { 15 } else { 6 };
                strikes =
                    abreast(fault, (0..count).map(|part| 1 + (part * calls + dice.below(calls)) / count).collect());
            }
            // Until a run's steps all end before its point.
            None => {
                while strikes.last().is_none_or(|last| *last > Some(0)) {
                    strikes.extend(abreast(fault, (1..=ABREAST).map(|point| strikes.len() + point).collect()));
                }
            }
        }
        say(&format!("{fault:?}, seed {seed}: struck at {} points", strikes.iter().flatten().sum::<usize>()));
        Audit::check(plane, false);
        assert!(strikes.iter().all(Option::is_some) && strikes[0] > Some(0), "{fault:?} with RONDO_SEEDS={seed}");
    }
}

const STALE: &[Fault] = &[Fault::Overtaken, Fault::LateEvents, Fault::MissedEvents];

#[test]
fn a_crash_or_a_lost_reply_after_a_write_changes_nothing() {
    explore(&[Fault::Crash, Fault::LostReply], Some(2));
}

#[test]
#[ignore = "part of the long run"]
fn a_crash_or_a_lost_reply_after_any_write_changes_nothing() {
    explore(&[Fault::Crash, Fault::LostReply], None);
}

#[test]
fn stale_views_and_missed_events_change_nothing() {
    explore(STALE, Some(2));
}

#[test]
#[ignore = "part of the long run"]
fn stale_views_and_missed_events_change_nothing_at_any_point() {
    explore(STALE, None);
}
