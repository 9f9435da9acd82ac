//! Checks NATS, the stages, the Lease, the queues and the dead letters.

use std::time::Duration;

use rondo_inspect::Installation;
use rondo_inspect::pipeline::{Lease, Pipeline, StageState};
use rondo_objects::words::{count, first_few};

use super::Finding;

/// Work that waits while nothing has been taken for this long is not moving.
const STANDSTILL: Duration = Duration::from_secs(60);
/// A stream that has used this percentage of its limit is a fault.
const NEARLY_FULL: u64 = 90;
const NO_NATS: &str = "NATS is not at hand";

pub fn check(pipeline: &Pipeline, installation: &Installation) -> Vec<Finding> {
    let mut findings = vec![nats(pipeline, installation)];
    findings.extend(pipeline.stages.iter().map(|state| stage(pipeline, state, installation)));
    findings.extend([lease(&pipeline.lease, installation), queues(pipeline), dead_letters(pipeline, installation)]);
    findings
}

fn nats(pipeline: &Pipeline, Installation { namespace, names, .. }: &Installation) -> Finding {
    let prefix = names.prefix();
    match &pipeline.dead_letters {
        Ok(_) => Finding::ok("NATS", format!("it answers, and has the streams of the prefix {prefix}")),
        Err(why) => Finding::fault(
            "NATS",
            why.to_string(),
            format!(
                "If NATS is down, start it; Rondo then catches up by itself. Otherwise check --nats-url, --subject-prefix \
                 and the monitor's credentials. `kubectl -n {namespace} port-forward service/{prefix}-nats 4222` reaches the bundled one."
            ),
        ),
    }
}

fn stage(pipeline: &Pipeline, state: &StageState, Installation { namespace, names, .. }: &Installation) -> Finding {
    let role = state.stage.as_str();
    let hosts = first_few(state.replicas.iter().map(|one| format!("{} ({})", one.host, one.version)).collect());
    match state.running {
        _ if pipeline.missing().any(|missing| missing.stage == state.stage) => Finding::fault(
            role,
            state.absence(),
            format!(
                "See why with `kubectl -n {namespace} describe deployment {}-{role}`, or start `rondo run --roles={role}`.",
                names.prefix()
            ),
        ),
        None => {
            Finding::unknown(role, format!("{NO_NATS}, and no Deployment of it can be seen in namespace {namespace}"))
        }
        Some(running) if hosts.is_empty() => {
            Finding::ok(role, format!("its Deployment has {}", count(running, "ready pod")))
        }
        Some(running) => Finding::ok(role, format!("{}: {hosts}", count(running, "replica"))),
    }
}

fn lease(lease: &Lease, installation: &Installation) -> Finding {
    let name = installation.lease.as_ref().map(ToString::to_string).unwrap_or_default();
    let remedy = "Start a watcher. If one runs, its log says why it cannot take the Lease.";
    match lease {
        Lease::Held(host) => Finding::ok("Lease", format!("the watcher on {host} holds {name}")),
        Lease::Lapsed => Finding::fault("Lease", format!("no watcher holds {name}"), remedy),
        Lease::Absent => Finding::fault(
            "Lease",
            format!("{name} does not exist"),
            format!("{remedy} If Rondo runs with other --leader-election flags, give them here too."),
        ),
        Lease::Unknown(why) => Finding::unknown("Lease", why),
    }
}

fn queues(pipeline: &Pipeline) -> Finding {
    let queues = Vec::from_iter(pipeline.stages.iter().filter_map(|state| Some((state, state.queue.as_ref()?))));
    for (state, queue) in &queues {
        let role = state.stage.as_str();
        if queue.full >= NEARLY_FULL {
            let message = format!("the stream of the {role}'s queue is {}% full", queue.full);
            return Finding::fault(
                "Queues",
                message,
                "Add replicas of that stage, or raise the limit with --nats-max-bytes.",
            );
        }
        let stands_still = state.running == Some(0) || queue.idle.is_some_and(|idle| idle > STANDSTILL);
        if queue.waiting > 0 && stands_still {
            let waiting = count(queue.waiting as usize, "message");
            let remedy =
                format!("Start the {role}. If it runs, its log says what takes all its slots, or why NATS refuses it.");
            return Finding::fault("Queues", format!("the {role}'s queue holds {waiting} that nothing takes"), remedy);
        }
    }
    match queues.iter().map(|(_, queue)| queue.waiting + queue.in_hand).reduce(|a, b| a + b) {
        None => Finding::unknown("Queues", NO_NATS),
        Some(0) => Finding::ok("Queues", "all are empty"),
        Some(total) => Finding::ok("Queues", format!("they hold {}, and are moving", count(total as usize, "message"))),
    }
}

fn dead_letters(pipeline: &Pipeline, installation: &Installation) -> Finding {
    const CHECK: &str = "Dead letters";
    let Ok(dead) = &pipeline.dead_letters else { return Finding::unknown(CHECK, NO_NATS) };
    if dead.count == 0 {
        return Finding::ok(CHECK, "there are none");
    }
    let (sequence, reason) =
        dead.newest.first().map_or((1, "it cannot be read"), |(sequence, letter)| (*sequence, &letter.reason));
    let prefix = installation.names.prefix();
    Finding::fault(
        CHECK,
        format!("{} could not be handled; the last because {reason}", count(dead.count as usize, "message")),
        format!(
            "Mend the cause and run `nats request {prefix}.replay {sequence}`, or drop them all with `nats stream purge {}_DEAD`.",
            prefix.to_uppercase()
        ),
    )
}

#[cfg(test)]
mod tests {
    use rondo_bus::{QueueState, Stage};

    use super::super::State;
    use super::*;

    #[test]
    fn a_queue_is_at_fault_only_if_it_stands_still_or_is_nearly_full() {
        let state_of = |waiting, idle, full| {
            let queue = QueueState { waiting, idle: Some(Duration::from_secs(idle)), full, ..Default::default() };
            let stages =
                vec![StageState { stage: Stage::Applier, running: Some(1), replicas: Vec::new(), queue: Some(queue) }];
            queues(&Pipeline {
                stages,
                lease: Lease::Absent,
                dead_letters: Err(rondo_inspect::pipeline::NatsUnavailable::NoAnswer),
            })
            .state
        };
        assert_eq!([state_of(5000, 1, 10), state_of(0, 3600, 0)], [State::Ok; 2]);
        assert_eq!([state_of(1, 61, 0), state_of(0, 0, 90)], [State::Fault; 2]);
    }
}
