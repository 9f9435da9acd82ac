//! Draws one Composition as a tree of its Synthesizer, inputs, dependencies, objects and outputs.

use rondo_inspect::status::{Component, Detail, Health, State};
use rondo_inspect::text::plain;
use rondo_objects::identity::describe;

use super::{MissingStage, status_style};
use crate::screen::{self, BOLD, DIM, GREEN, RED, YELLOW, paint};

struct Branch {
    label: String,
    leaves: Vec<String>,
}

impl Branch {
    fn of_parts(label: impl Into<String>, parts: &[Component]) -> Self {
        Self { label: label.into(), leaves: parts.iter().map(describe_part).collect() }
    }
}

pub fn draw(detail: &Detail, missing_stages: &[MissingStage]) -> String {
    let mut lines = vec![title(detail)];
    lines.extend(remarks(detail, missing_stages).iter().map(|remark| format!("│  {remark}")));
    lines.extend(draw_branches(&branches(detail)));
    lines.join("\n")
}

fn title(detail: &Detail) -> String {
    let row = &detail.row;
    let name = match &detail.instance {
        Some(instance) => format!("{} (Composition {})", describe(instance), row.name),
        None => format!("Composition {}", row.key()),
    };
    let mut title = format!("{}  {}", paint(BOLD, &name), paint(status_style(row), &row.status));
    if let Some(trouble) = detail.live_trouble() {
        title += &paint(RED, &format!(", but {trouble}"));
    }
    title
}

/// The lines between the title and the first branch.
fn remarks(detail: &Detail, missing_stages: &[MissingStage]) -> Vec<String> {
    let mut remarks = Vec::new();
    if !detail.row.message.is_empty() {
        remarks.push(paint(status_style(&detail.row), &detail.row.message));
    }
    remarks.extend(missing_stages.iter().map(|stage| paint(RED, &format!("warning: {}", stage.consequence))));
    remarks.extend(detail.warnings.iter().map(|warning| paint(YELLOW, &format!("warning: {warning}"))));
    remarks.extend(detail.results.iter().map(|result| paint(DIM, &format!("info: {result}"))));
    remarks
}

/// A branch for the Synthesizer, and one for each list that is not empty.
fn branches(detail: &Detail) -> Vec<Branch> {
    let mut lists =
        vec![Branch::of_parts("Inputs", &detail.inputs), Branch::of_parts("Depends on", &detail.dependencies)];
    for group in &detail.groups {
        lists.push(Branch::of_parts(format!("Group {}", group.group), &group.objects));
    }
    lists.push(outputs_branch(detail));

    let mut branches = vec![Branch { label: describe_part(&detail.source), leaves: Vec::new() }];
    branches.extend(lists.into_iter().filter(|list| !list.leaves.is_empty()));
    branches
}

fn outputs_branch(detail: &Detail) -> Branch {
    let known = detail.outputs.iter().map(|(key, value)| screen::printable(&format!("{key}: {}", plain(value))));
    let awaited = detail.awaited_outputs.iter().map(|reason| paint(YELLOW, &format!("… {reason}")));
    Branch { label: "Outputs".into(), leaves: known.chain(awaited).collect() }
}

fn draw_branches(branches: &[Branch]) -> Vec<String> {
    let fork = |is_last: bool| if is_last { "└─" } else { "├─" };
    let mut lines = Vec::new();
    for (index, Branch { label, leaves }) in branches.iter().enumerate() {
        let is_last_branch = index + 1 == branches.len();
        lines.push(format!("{} {label}", fork(is_last_branch)));
        let trunk = if is_last_branch { "  " } else { "│ " };
        for (index, leaf) in leaves.iter().enumerate() {
            lines.push(format!("{trunk} {} {leaf}", fork(index + 1 == leaves.len())));
        }
    }
    lines
}

/// A line with a sign for the state of a part, its name, and whatever else is known about it.
fn describe_part(part: &Component) -> String {
    let Component { key, object, state, message, health, drift, .. } = part;
    let (sign, style) = match state {
        State::Ready if part.relapse().is_some() || drift.is_some() => ("!", RED),
        State::Ready => ("✓", GREEN),
        State::Waiting => ("…", YELLOW),
        State::Idle => ("·", DIM),
        State::Failed => ("✗", RED),
    };
    let name = if key.is_empty() { describe(object) } else { format!("{key}: {}", describe(object)) };

    let mut pieces = vec![format!("{} {}", paint(style, sign), screen::printable(name.trim_end()))];
    if !message.is_empty() {
        pieces.push(paint(style, message));
    }
    if *state == State::Ready && *health == Some(Health::Healthy) {
        pieces.push(paint(DIM, "healthy"));
    }
    if let Some(reason) = part.relapse() {
        pieces.push(paint(RED, &format!("unhealthy: {reason}")));
    }
    if let Some(drift) = drift {
        pieces.push(paint(RED, &format!("drifted: {drift}")));
    }
    pieces.join("  ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trunk_ends_at_the_last_branch() {
        let branch = |label: &str| Branch { label: label.into(), leaves: vec!["a".into(), "b".into()] };
        let lines = draw_branches(&[branch("Inputs"), branch("Outputs")]);
        assert_eq!(lines, ["├─ Inputs", "│  ├─ a", "│  └─ b", "└─ Outputs", "   ├─ a", "   └─ b"]);
    }
}
