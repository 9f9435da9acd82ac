//! Every fault at once, in an order that a seed decides, while users keep editing.

mod bus;
mod edits;
mod relay;
mod rollouts;
mod storm;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::edits::Editor;
use self::storm::{Fault, Remedy, Rig};
use super::audit::Audit;
use super::state::State;
use super::{Dice, eventually, recording_plane, say, seeds};
use crate::support::*;

const BETWEEN_EDITS: Duration = Duration::from_millis(60);
/// Writes have stopped when there has been none for this long.
const SILENCE: Duration = Duration::from_secs(5);

/// How large a run is.
#[derive(Clone, Copy)]
struct Size {
    tenants: usize,
    /// The time in which the faults begin.
    span: Duration,
    /// How long after the last fault all must be in order.
    limit: Option<Duration>,
}

fn run(rig: &mut Rig, seed: u32, size: Size) -> String {
    let Rig { plane, world, .. } = *rig;
    let editor = Mutex::new(Editor::new(world, rig.bus.client.clone(), size.tenants, seed));
    eventually("the first syntheses", || rig.bus.is_empty().and_then(|()| State::settled(world)));
    std::thread::scope(|scope| {
        // The edits go on until `_storming` is dropped.
        let (_storming, calm) = channel::<()>();
        let editor = &editor;
        let kube = &**world;
        scope.spawn(move || {
            while calm.recv_timeout(BETWEEN_EDITS) == Err(RecvTimeoutError::Timeout) {
                let mut editor = editor.lock().unwrap();
                editor.edit();
                if editor.edits.is_multiple_of(8) {
                    edits::release_claims(kube);
                }
                // Seldom enough for many a held claim to be wanted again first.
                if editor.edits.is_multiple_of(24) {
                    edits::approve_deletions(kube);
                }
            }
        });
        inflict_faults(rig, editor, size.span, &mut Dice::new(seed, "faults"));
    });

    let last_fault = Timestamp::now();
    let mut in_order = None;
    let audit = eventually("converging", || {
        rig.check_alive();
        edits::release_claims(world);
        edits::approve_deletions(world);
        rollouts::finish(world);
        let began = Timestamp::now();
        let state = rig.bus.is_empty().and_then(|()| State::settled(world));
        in_order = state.is_ok().then(|| in_order.unwrap_or_else(Timestamp::now));
        state?;
        if in_order.is_some_and(|since| since + SILENCE > began) {
            return Err("it does not stay in order".into());
        }
        let audit = Audit::check(plane, true);
        if audit.last_write + SILENCE > began { Err("the writes go on".into()) } else { Ok(audit) }
    });
    assert!(audit.turns > 0, "the audit log shows no rollout");
    assert!(audit.approved_deletions > 0, "the audit log shows no claim that left an output");
    let took = in_order.unwrap().max(audit.last_write).duration_since(last_fault).unsigned_abs();
    assert!(size.limit.is_none_or(|limit| took <= limit), "it took {took:.0?} to converge");

    let edits = editor.lock().unwrap().edits;
    let nats_nodes = rig.bus.servers.len();
    format!("NATS x{nats_nodes}, {edits} edits, {}, at rest {took:.0?} after the last fault", audit.summary())
}

/// Begins and ends each fault at its time.
fn inflict_faults(rig: &mut Rig, editor: &Mutex<Editor>, span: Duration, dice: &mut Dice) {
    let start = Instant::now();
    let mut remedies = Vec::<(Duration, Remedy)>::new();
    let sleep_until = |time: Duration| std::thread::sleep(time.saturating_sub(start.elapsed()));
    let mut faults = storm::schedule(span, dice).into_iter().peekable();
    let mut delay = Duration::ZERO;
    loop {
        remedies.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let next_remedy = remedies.last().map(|(time, _)| *time);
        if let Some((time, fault)) = faults.next_if(|(time, _)| next_remedy.is_none_or(|next| *time + delay < next)) {
            sleep_until(time + delay);
            rig.note(&format!("{fault:?}"));
            // The users' client does not try again, so they wait. So do the other faults, or they would all bunch up.
            let paused = (fault == Fault::ApiServerRestart).then(|| editor.lock().unwrap());
            let (lasts, remedy) = rig.inflict(fault, dice);
            if paused.is_some() {
                delay = start.elapsed() - time;
            }
            remedies.push((start.elapsed() + lasts, remedy));
        } else if let Some((time, remedy)) = remedies.pop() {
            sleep_until(time);
            remedy(rig);
        } else {
            return rig.note("the faults are over");
        }
    }
}

/// Runs each seed on servers of its own, and keeps the logs of those that fail.
fn run_seeds(default: &str, size: Size) {
    let fails = |seed: &u32| {
        let began = Instant::now();
        let plane = recording_plane();
        let world = World::on_own_plane(&plane);
        let mut rig = Rig::start(&plane, &world, if seed.is_multiple_of(2) { 3 } else { 1 });
        let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut rig, *seed, size)));
        match &outcome {
            Ok(summary) => say(&format!("seed {seed} passed in {:.0?}: {summary}", began.elapsed())),
            Err(panic) => {
                let why = panic.downcast_ref::<String>().map_or("", String::as_str);
                let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("chaos-{seed}"));
                std::fs::create_dir_all(&folder).unwrap();
                std::fs::write(folder.join("rondo.log"), world.log()).unwrap();
                for (index, server) in rig.bus.servers.iter().enumerate() {
                    std::fs::write(folder.join(format!("nats-{index}.log")), server.log()).unwrap();
                }
                std::fs::copy(plane.audit_log().unwrap(), folder.join("audit.jsonl")).unwrap();
                say(&format!(
                    "seed {seed} FAILED; repeat it with RONDO_SEEDS={seed}. Logs: {}\n{why}",
                    folder.display()
                ));
                // What is forbidden explains more than whatever came of it.
                let _ = catch_unwind(AssertUnwindSafe(|| Audit::check(&plane, true)));
            }
        }
        outcome.is_err()
    };
    let failed: Vec<_> = seeds(default).filter(fails).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_few_compositions_weather_every_fault() {
    let _busy = super::MACHINE.read();
    run_seeds("2", Size { tenants: 20, span: Duration::from_secs(12), limit: None });
}

#[test]
#[ignore = "part of the long run"]
fn two_hundred_compositions_weather_every_fault_and_converge_within_a_minute() {
    run_seeds("1-20", Size { tenants: 200, span: Duration::from_secs(30), limit: Some(Duration::from_secs(60)) });
}
