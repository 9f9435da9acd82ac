//! A preview for people.

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::describe;
use rondo_objects::words::count;
use rondo_preview::{CompositionAction, CompositionDiff, DeletedClaim, ObjectDiff, Summary};
use rondo_reconcile::plan::Action;

use super::Report;
use crate::screen::{self, BOLD, DIM, RED, YELLOW, paint};

/// The most names in one list.
const NAMED: usize = 10;

pub fn report(Report { heading, given, volumes, groups }: &Report) -> String {
    if given.is_empty() && heading.is_none() {
        return "Nothing would change: the cluster has these files already.".into();
    }
    let (totals, mut lines) = (Summary::of(groups, volumes), Vec::new());
    if !totals.volumes.is_empty() {
        let line = |DeletedClaim { namespace, name, message }: &&DeletedClaim| {
            format!("  {}", paint(RED, &format!("- PersistentVolumeClaim {namespace}/{name}  {message}")))
        };
        lines.push(paint(RED.bold(), &format!("{} would be deleted", count(totals.volumes.len(), "volume claim"))));
        lines.extend(totals.volumes.iter().map(line).chain([String::new()]));
    }
    lines.push(paint(BOLD, heading.as_deref().unwrap_or("The files")));
    let headlines = given.iter().map(|(object, action)| headline(*action, object));
    lines.extend(listed(headlines.collect()).map(|line| format!("  {line}")));
    let deleting = given.iter().any(|(_, action)| *action == Action::Deleted);
    for group in groups.iter().filter(|group| !group[0].is_quiet()) {
        lines.push(String::new());
        lines.extend(section(group, deleting));
    }
    lines.push(String::new());
    lines.extend(summary(totals));
    lines.join("\n")
}

fn listed(mut names: Vec<String>) -> impl Iterator<Item = String> {
    let more = names.len().saturating_sub(NAMED);
    names.truncate(NAMED);
    names.into_iter().chain((more > 0).then(|| format!("and {more} more")))
}

fn headline(action: Action, object: &ObjectRef) -> String {
    let (sign, style) = screen::sign(action.as_str());
    paint(style.bold(), &format!("{sign} {} {}", describe(object), action.as_str()))
}

/// A group, by the example of its first member.
fn section(group: &[CompositionDiff], deleting: bool) -> Vec<String> {
    let CompositionDiff { composition, action, changes, errors, notes, .. } = &group[0];
    let action = match action {
        CompositionAction::Created => " (new)",
        CompositionAction::Deleted if deleting => " (deleted)",
        CompositionAction::Deleted => " (deleted by its Symphony)",
        CompositionAction::Kept => "",
    };
    let mut lines = vec![paint(BOLD, &format!("Composition {composition}{action}"))];
    if let [_, others @ ..] = group
        && !others.is_empty()
    {
        let names: Vec<_> = listed(others.iter().map(|one| one.composition.to_string()).collect()).collect();
        lines.push(paint(DIM, &format!("  and {} alike: {}", count(others.len(), "other"), names.join(", "))));
    }
    lines.extend(errors.iter().map(|error| format!("  {}", paint(RED, &format!("error: {error}")))));
    lines.extend(notes.iter().map(|note| format!("  {}", paint(YELLOW, &format!("note: {note}")))));
    for ObjectDiff { object, action, held, diff, .. } in changes {
        let wait = if *held { paint(YELLOW, ", once that is approved") } else { String::new() };
        lines.push(format!("  {}{wait}", headline(*action, object)));
        lines.extend(screen::coloured(if deleting { "" } else { diff }).into_iter().map(|line| format!("    {line}")));
    }
    lines
}

fn summary(Summary { affected, changing, failing, actions, .. }: Summary) -> Vec<String> {
    let mut lines = vec![paint(BOLD, &format!("{} affected, {changing} with changes", count(affected, "Composition")))];
    for (action, verb, objects) in actions {
        let objects = Vec::from_iter(objects.into_iter().map(describe));
        let (_, style) = screen::sign(action.as_str());
        lines.push(format!("  {}", paint(style, &format!("{} to {verb}", objects.len()))));
        if matches!(action, Action::Deleted | Action::Recreated) {
            lines.extend(listed(objects).map(|object| format!("    {}", paint(style, &object))));
        }
    }
    lines.extend(
        (failing > 0).then(|| format!("  {}", paint(RED, &format!("{} with errors", count(failing, "Composition"))))),
    );
    lines
}
