//! A preview for programs. A later release may add fields; any other change raises the version.

use rondo_api::messages::ObjectRef;
use rondo_preview::{ACTIONS, CompositionAction, CompositionDiff, ObjectDiff, Summary};
use rondo_reconcile::plan::Action;
use serde_json::{Value, json};

use super::Report;
use crate::screen::JSON_VERSION;

pub fn report(Report { given, volumes, groups, .. }: &Report) -> Value {
    let files = given.iter().map(|(object, action)| entry(object, *action));
    let grouped = groups.iter().enumerate().flat_map(|(group, all)| all.iter().map(move |one| composition(one, group)));
    let Summary { actions, volumes, .. } = Summary::of(groups, volumes);
    let total = |action| actions.iter().find(|one| one.0 == action).map_or(0, |(.., objects)| objects.len());
    let mut summary: Value = ACTIONS.iter().map(|(action, _)| (action.as_str(), total(*action))).collect();
    summary["errors"] = groups.iter().flatten().map(|one| one.errors.len()).sum::<usize>().into();
    json!({
        "version": JSON_VERSION,
        "summary": summary,
        "volumes": volumes,
        "files": files.collect::<Value>(),
        "compositions": grouped.collect::<Value>(),
    })
}

fn composition(
    CompositionDiff { composition, action, changes, errors, notes, .. }: &CompositionDiff,
    group: usize,
) -> Value {
    let change = |ObjectDiff { object, action, held, fields, diff }: &ObjectDiff| {
        let mut entry = entry(object, *action);
        (entry["fields"], entry["diff"]) = (json!(fields), json!(diff));
        entry["held"] = json!(held);
        entry
    };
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
        "changes": changes.iter().map(change).collect::<Value>(),
        "errors": errors,
        "notes": notes,
    })
}

fn entry(ObjectRef { kind, namespace, name }: &ObjectRef, action: Action) -> Value {
    json!({"action": action.as_str(), "apiVersion": kind.api_version, "kind": kind.kind, "namespace": namespace, "name": name})
}
