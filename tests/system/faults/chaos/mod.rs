//! Every fault at once, in an order that a seed decides, while users keep editing.
//!
//! A run starts two processes of each role, each behind a proxy to the API server and relays to NATS ([`storm`]). One
//! thread makes random [`edits`] while another begins and ends the faults. After the last fault, the cluster has to
//! reach the [`State`] that its inputs ask for and stay there, and the [`Audit`] must find nothing forbidden.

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

/// Runs one seed, and returns a summary of it. Panics if a guarantee is broken.
fn run(rig: &mut Rig, seed: u32, size: Size) -> String {
    let world = rig.world;
    let editor = Mutex::new(Editor::new(world, rig.bus.client.clone(), size.tenants, seed));
    eventually("the first syntheses", || rig.bus.check_empty().and_then(|()| State::settled(world)));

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
    let (audit, in_order_since) = converge(rig);

    assert!(audit.turns > 0, "the audit log shows no rollout");
    assert!(audit.approved_deletions > 0, "the audit log shows no claim that left an output");
    let took = in_order_since.max(audit.last_write).duration_since(last_fault).unsigned_abs();
    assert!(size.limit.is_none_or(|limit| took <= limit), "it took {took:.0?} to converge");

    let edits = editor.lock().unwrap().edits;
    let nats_nodes = rig.bus.servers.len();
    format!("NATS x{nats_nodes}, {edits} edits, {}, at rest {took:.0?} after the last fault", audit.summary())
}

/// Waits until the state has been right, and Rondo has written nothing, for [`SILENCE`]. Returns the checked audit
/// log, and the time since which the state has been right.
fn converge(rig: &mut Rig) -> (Audit, Timestamp) {
    let Rig { plane, world, .. } = *rig;
    let mut in_order_since = None;
    eventually("converging", || {
        rig.check_alive();
        edits::release_claims(world);
        edits::approve_deletions(world);
        rollouts::finish(world);

        let began = Timestamp::now();
        if let Err(complaint) = rig.bus.check_empty().and_then(|()| State::settled(world)) {
            in_order_since = None;
            return Err(complaint);
        }
        let since = *in_order_since.get_or_insert_with(Timestamp::now);
        if since + SILENCE > began {
            return Err("it does not stay in order".into());
        }
        let audit = Audit::check(plane, true);
        if audit.last_write + SILENCE > began {
            return Err("the writes go on".into());
        }
        Ok((audit, since))
    })
}

/// Begins and ends each fault at its time.
fn inflict_faults(rig: &mut Rig, editor: &Mutex<Editor>, span: Duration, dice: &mut Dice) {
    let start = Instant::now();
    let mut remedies = Vec::<(Duration, Remedy)>::new();
    let sleep_until = |time: Duration| std::thread::sleep(time.saturating_sub(start.elapsed()));
    let mut faults = storm::schedule(span, dice).into_iter().peekable();
    // How far restarts of the API server have put off the faults that are still to come.
    let mut delay = Duration::ZERO;
    loop {
        remedies.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
        let next_remedy = remedies.last().map(|(time, _)| *time);
        if let Some((time, fault)) = faults.next_if(|(time, _)| next_remedy.is_none_or(|next| *time + delay < next)) {
            sleep_until(time + delay);
            rig.note(&format!("{fault:?}"));
            // The users' client does not retry, so they wait for a restart of the API server. So do the other faults,
            // or they would all bunch up.
            let restarts_api_server = fault == Fault::ApiServerRestart;
            let _edits_paused = if restarts_api_server { Some(editor.lock().unwrap()) } else { None };
            let (lasts, remedy) = rig.inflict(fault, dice);
            if restarts_api_server {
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

/// Runs a seed on servers of its own, and reports the outcome. An even seed has a cluster of three NATS servers.
fn passes(seed: u32, size: Size) -> bool {
    let began = Instant::now();
    let plane = recording_plane();
    let world = World::on_own_plane(&plane);
    let nats_nodes = if seed.is_multiple_of(2) { 3 } else { 1 };
    let mut rig = Rig::start(&plane, &world, nats_nodes);

    match catch_unwind(AssertUnwindSafe(|| run(&mut rig, seed, size))) {
        Ok(summary) => {
            say(&format!("seed {seed} passed in {:.0?}: {summary}", began.elapsed()));
            true
        }
        Err(panic) => {
            let why = panic.downcast_ref::<String>().map_or("", String::as_str);
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("chaos-{seed}"));
            save_logs(&rig, &folder);
            say(&format!("seed {seed} FAILED; repeat it with RONDO_SEEDS={seed}. Logs: {}\n{why}", folder.display()));
            // A violation in the audit log explains more than whatever came of it, so have any printed too.
            let _ = catch_unwind(AssertUnwindSafe(|| Audit::check(&plane, true)));
            false
        }
    }
}

fn save_logs(rig: &Rig, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("rondo.log"), rig.world.log()).unwrap();
    for (index, server) in rig.bus.servers.iter().enumerate() {
        std::fs::write(folder.join(format!("nats-{index}.log")), server.log()).unwrap();
    }
    std::fs::copy(rig.plane.audit_log().unwrap(), folder.join("audit.jsonl")).unwrap();
}

/// Runs the seeds in `RONDO_SEEDS`, or else the default ones. A seed that fails does not stop the others.
fn run_seeds(default: &str, size: Size) {
    let failed: Vec<_> = seeds(default).filter(|seed| !passes(*seed, size)).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_few_compositions_weather_every_fault() {
    run_seeds("2", Size { tenants: 20, span: Duration::from_secs(12), limit: None });
}

#[test]
#[ignore = "part of the long run"]
fn two_hundred_compositions_weather_every_fault_and_converge_within_a_minute() {
    run_seeds("1-20", Size { tenants: 200, span: Duration::from_secs(30), limit: Some(Duration::from_secs(60)) });
}
