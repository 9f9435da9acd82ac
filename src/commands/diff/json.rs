//! A preview for programs. A later release may add fields; any other change raises the version.

use rondo_api::messages::ObjectRef;
use rondo_preview::{ACTIONS, CompositionAction, CompositionDiff, ObjectDiff, Summary};
use rondo_reconcile::plan::Action;
use serde_json::{Value, json};

use super::Report;
use crate::screen::JSON_VERSION;

pub fn report(report: &Report) -> Value {
    let summary = Summary::of(&report.groups, &report.volumes);
    let files: Value = report.named_objects.iter().map(|(object, action)| object_entry(object, *action)).collect();
    let mut compositions = Vec::new();
    for (index, group) in report.groups.iter().enumerate() {
        compositions.extend(group.iter().map(|diff| composition_entry(diff, index)));
    }
    json!({
        "version": JSON_VERSION,
        "summary": totals(report, &summary),
        "volumes": summary.volumes,
        "files": files,
        "compositions": compositions,
    })
}

/// The number of objects for every action, even where that is 0, and the number of errors.
fn totals(report: &Report, summary: &Summary) -> Value {
    let mut totals = json!({});
    for (action, _) in ACTIONS {
        let found = summary.actions.iter().find(|(found, ..)| *found == action);
        totals[action.as_str()] = found.map_or(0, |(.., objects)| objects.len()).into();
    }
    totals["errors"] = report.compositions().map(|diff| diff.errors.len()).sum::<usize>().into();
    totals
}

fn composition_entry(diff: &CompositionDiff, group: usize) -> Value {
    let CompositionDiff { composition, action, changes, errors, notes, .. } = diff;
    let action = match action {
        CompositionAction::Created => "created",
        CompositionAction::Deleted => "deleted",
        CompositionAction::Kept => "kept",
    };
    json!({
        "namespace": composition.namespace,
        "name": composition.name,
        "action": action,
        "group": group,
        "changes": changes.iter().map(change_entry).collect::<Value>(),
        "errors": errors,
        "notes": notes,
    })
}

fn change_entry(ObjectDiff { object, action, held, fields, diff }: &ObjectDiff) -> Value {
    let mut entry = object_entry(object, *action);
    entry["fields"] = json!(fields);
    entry["diff"] = json!(diff);
    entry["held"] = json!(held);
    entry
}

fn object_entry(ObjectRef { kind, namespace, name }: &ObjectRef, action: Action) -> Value {
    json!({
        "action": action.as_str(),
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "namespace": namespace,
        "name": name,
    })
}
