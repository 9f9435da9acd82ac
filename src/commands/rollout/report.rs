//! What `rondo rollout status` prints about a rollout, as JSON and as text.

use rondo_api::{Blocker, RolloutState, StepStatus, Synthesizer, phases};
use rondo_inspect::inputs::InputDifference;
use rondo_inspect::rollout::{RolloutSummary, TurnCounts, summary, turn_counts};
use rondo_schedule::rollout::preflight::awaits_deletions;
use serde_json::{Value, json};

use super::phase_style;
use crate::screen::{self, BOLD, JSON_VERSION, RED, YELLOW, paint};

pub fn to_json(name: &str, synthesizer: &Synthesizer) -> Value {
    let RolloutSummary { phase, message } = summary(synthesizer);
    let TurnCounts { updated, total } = turn_counts(synthesizer);
    let rollout = synthesizer.status.rollout.as_ref();
    let steps: Vec<_> = rollout.iter().flat_map(|rollout| &rollout.steps).map(step_to_json).collect();
    let blockers: Vec<_> = rollout.iter().flat_map(|rollout| &rollout.blockers).map(blocker_to_json).collect();
    json!({
        "version": JSON_VERSION,
        "synthesizer": name,
        "phase": phase,
        "message": message,
        "revision": synthesizer.status.revision,
        "stableRevision": rollout.map(|rollout| rollout.stable_revision),
        "changedInputs": rollout.map_or(&[][..], |rollout| &rollout.changed_inputs),
        "updated": updated,
        "total": total,
        "steps": steps,
        "blockers": blockers,
    })
}

fn step_to_json(step: &StepStatus) -> Value {
    json!({
        "name": step.name,
        "phase": step.phase,
        "total": step.total,
        "updated": step.updated,
        "healthy": step.healthy,
        "failed": step.failed,
    })
}

fn blocker_to_json(blocker: &Blocker) -> Value {
    json!({"composition": blocker.composition, "message": blocker.message, "failed": blocker.failed})
}

pub fn to_text(name: &str, synthesizer: &Synthesizer, differences: &[InputDifference]) -> String {
    let RolloutSummary { phase, message } = summary(synthesizer);
    let mut lines = vec![
        format!("{}  {}", paint(BOLD, &format!("Synthesizer {name}")), paint(phase_style(phase), phase)),
        format!("  {}", screen::printable(message)),
    ];
    let Some(rollout) = &synthesizer.status.rollout else {
        if phase != phases::COMPLETE {
            let TurnCounts { updated, total } = turn_counts(synthesizer);
            lines.push(format!("  {updated} of {total} Compositions have had their turn"));
        }
        if synthesizer.spec.rollout.is_none() {
            lines.push("  It has no spec.rollout, so any synthesis takes the newest revision.".into());
        }
        return lines.join("\n");
    };

    lines.push(format!(
        "  Revision {} is the newest, and {} the stable one.",
        synthesizer.status.revision, rollout.stable_revision
    ));
    if phase == phases::STALLED {
        lines.push(format!("  Its rollout is {}: {}", rollout.phase, screen::printable(&rollout.message)));
    }
    let rows: Vec<_> = steps_to_show(&rollout.steps).iter().map(step_row).collect();
    if !rows.is_empty() {
        lines.push(String::new());
        lines.push(screen::table(["STEP", "UPDATED", "HEALTHY", "FAILED", "PHASE"], &rows));
    }
    if !rollout.blockers.is_empty() {
        lines.push(String::new());
        lines.push(paint(BOLD, "In the way"));
        lines.extend(rollout.blockers.iter().map(blocker_line));
    }
    if !differences.is_empty() {
        lines.push(String::new());
        lines.push(differences_to_text(differences));
    }
    if let Some(advice) = how_to_go_on(name, synthesizer, rollout) {
        lines.push(String::new());
        lines.push(screen::printable(&advice));
    }
    lines.join("\n")
}

pub fn differences_to_text(differences: &[InputDifference]) -> String {
    let mut lines = Vec::new();
    for InputDifference { input, diff } in differences {
        lines.push(paint(BOLD, &format!("Input {input}")));
        match diff {
            Some(diff) => lines.extend(screen::colour_diff(diff).iter().map(|line| format!("  {line}"))),
            None => lines.push("  Its content is secret or no longer kept, and is not shown.".into()),
        }
    }
    lines.join("\n")
}

/// Rondo adds a last step for the Compositions that the author's steps leave. It is shown only if there are any.
fn steps_to_show(steps: &[StepStatus]) -> &[StepStatus] {
    match steps {
        [authored @ .., last] if last.total <= 0 => authored,
        _ => steps,
    }
}

fn step_row(step: &StepStatus) -> [String; 5] {
    let phase = if step.total == 0 { "Skipped: it has no Composition to update" } else { &step.phase };
    let updated = format!("{}/{}", step.updated, step.total);
    [step.name.clone(), updated, step.healthy.to_string(), step.failed.to_string(), phase.into()]
}

fn blocker_line(Blocker { composition, message, failed }: &Blocker) -> String {
    let sign = if *failed { paint(RED, "✗") } else { paint(YELLOW, "…") };
    format!("  {sign} {}", screen::printable(&format!("{composition}: {message}")))
}

/// The commands that move a rollout on, if it waits for a person.
fn how_to_go_on(name: &str, synthesizer: &Synthesizer, rollout: &RolloutState) -> Option<String> {
    // Under a refused edit, the rollout of an earlier revision may still wait for somebody.
    let shown = summary(synthesizer).phase;
    let phase = if shown == phases::STALLED { &rollout.phase } else { shown };
    let brings_only_inputs = rollout.revision == rollout.stable_revision && !rollout.changed_inputs.is_empty();
    let is_about_inputs = brings_only_inputs && (phase == phases::PAUSED || rollout.rejected_revision == 0);
    let fix = if is_about_inputs { "Fix the input" } else { "Apply a new revision" };

    let advice = match phase {
        phases::AWAITING_APPROVAL if awaits_deletions(rollout) => {
            format!("To go on: rondo approve --synthesizer {name}")
        }
        phases::AWAITING_APPROVAL => format!("To go on: rondo rollout approve {name}"),
        phases::PAUSED => {
            format!("{fix}, or use `rondo rollout resume {name}` or `rondo rollout undo {name}`.")
        }
        phases::ROLLED_BACK => {
            format!("{fix}, or try this one again with `rondo rollout resume {name}`.")
        }
        _ => return None,
    };
    Some(advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_step_is_hidden_when_it_has_no_compositions() {
        let shown =
            |totals: [i64; 2]| steps_to_show(&totals.map(|total| StepStatus { total, ..Default::default() })).len();
        assert_eq!(shown([0, 3]), 2);
        assert_eq!(shown([3, 0]), 1);
        assert_eq!(shown([0, 0]), 1);
    }
}
