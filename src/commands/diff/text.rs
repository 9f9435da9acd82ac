//! A preview for people.

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::describe;
use rondo_objects::words::count;
use rondo_preview::{CompositionAction, CompositionDiff, DeletedClaim, ObjectDiff, Summary};
use rondo_reconcile::plan::Action;

use super::Report;
use crate::screen::{self, BOLD, DIM, RED, YELLOW, paint};

/// The most names in one list.
const MAX_LISTED: usize = 10;

/// What the user has asked to preview.
#[derive(Clone, Copy, PartialEq)]
enum Operation {
    /// Applying files, or a rollback.
    Apply,
    Delete,
}

pub fn report(Report { heading, named_objects, volumes, groups }: &Report) -> String {
    if named_objects.is_empty() && heading.is_none() {
        return "Nothing would change: the cluster has these files already.".into();
    }
    let summary = Summary::of(groups, volumes);
    let is_deletion = named_objects.iter().any(|(_, action)| *action == Action::Deleted);
    let operation = if is_deletion { Operation::Delete } else { Operation::Apply };

    let mut sections = Vec::new();
    // The loss of data comes first, where it cannot be overlooked.
    if !summary.volumes.is_empty() {
        sections.push(volumes_section(&summary.volumes));
    }
    sections.push(named_objects_section(heading.as_deref().unwrap_or("The files"), named_objects));
    for group in groups {
        if !group[0].is_quiet() {
            sections.push(group_section(group, operation));
        }
    }
    sections.push(summary_section(summary));

    let sections: Vec<_> = sections.iter().map(|lines| lines.join("\n")).collect();
    sections.join("\n\n")
}

fn volumes_section(claims: &[&DeletedClaim]) -> Vec<String> {
    let mut lines = vec![paint(RED.bold(), &format!("{} would be deleted", count(claims.len(), "volume claim")))];
    for DeletedClaim { namespace, name, message } in claims {
        lines.push(format!("  {}", paint(RED, &format!("- PersistentVolumeClaim {namespace}/{name}  {message}"))));
    }
    lines
}

fn named_objects_section(heading: &str, objects: &[(ObjectRef, Action)]) -> Vec<String> {
    let headlines = objects.iter().map(|(object, action)| headline(*action, object)).collect();
    let mut lines = vec![paint(BOLD, heading)];
    lines.extend(abridge(headlines).iter().map(|line| format!("  {line}")));
    lines
}

/// Cuts a long list short, and ends it with the number of items that were left out.
fn abridge(mut items: Vec<String>) -> Vec<String> {
    if items.len() > MAX_LISTED {
        let left_out = items.len() - MAX_LISTED;
        items.truncate(MAX_LISTED);
        items.push(format!("and {left_out} more"));
    }
    items
}

fn headline(action: Action, object: &ObjectRef) -> String {
    let (sign, style) = screen::action_sign(action.as_str());
    paint(style.bold(), &format!("{sign} {} {}", describe(object), action.as_str()))
}

/// Shows the first Composition of a group in full, and names the others.
fn group_section(group: &[CompositionDiff], operation: Operation) -> Vec<String> {
    let CompositionDiff { composition, action, changes, errors, notes, .. } = &group[0];
    let action = match action {
        CompositionAction::Created => " (new)",
        CompositionAction::Deleted if operation == Operation::Delete => " (deleted)",
        CompositionAction::Deleted => " (deleted by its Symphony)",
        CompositionAction::Kept => "",
    };
    let mut lines = vec![paint(BOLD, &format!("Composition {composition}{action}"))];
    let others = &group[1..];
    if !others.is_empty() {
        let names = abridge(others.iter().map(|other| other.composition.to_string()).collect());
        lines.push(paint(DIM, &format!("  and {} alike: {}", count(others.len(), "other"), names.join(", "))));
    }
    lines.extend(errors.iter().map(|error| format!("  {}", paint(RED, &format!("error: {error}")))));
    lines.extend(notes.iter().map(|note| format!("  {}", paint(YELLOW, &format!("note: {note}")))));
    for ObjectDiff { object, action, held, diff, .. } in changes {
        let wait = if *held { paint(YELLOW, ", once that is approved") } else { String::new() };
        lines.push(format!("  {}{wait}", headline(*action, object)));
        if operation == Operation::Apply {
            lines.extend(screen::colour_diff(diff).iter().map(|line| format!("    {line}")));
        }
    }
    lines
}

fn summary_section(Summary { affected, changing, failing, actions, .. }: Summary) -> Vec<String> {
    let mut lines = vec![paint(BOLD, &format!("{} affected, {changing} with changes", count(affected, "Composition")))];
    for (action, verb, objects) in actions {
        let objects = Vec::from_iter(objects.into_iter().map(describe));
        let (_, style) = screen::action_sign(action.as_str());
        lines.push(format!("  {}", paint(style, &format!("{} to {verb}", objects.len()))));
        if matches!(action, Action::Deleted | Action::Recreated) {
            lines.extend(abridge(objects).iter().map(|object| format!("    {}", paint(style, object))));
        }
    }
    if failing > 0 {
        lines.push(format!("  {}", paint(RED, &format!("{} with errors", count(failing, "Composition")))));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_ends_with_the_number_left_out() {
        let items = |length| vec![String::from("item"); length];
        assert_eq!(abridge(items(MAX_LISTED)), items(MAX_LISTED));
        assert_eq!(abridge(items(MAX_LISTED + 3))[MAX_LISTED..], ["and 3 more"]);
    }
}
