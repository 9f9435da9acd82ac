//! Applies `spec.patches` to an output, as Kustomize applies its `patches`.

use regex_automata::meta::Regex;
use rondo_api::{OutputPatch, PatchTarget};
use rondo_objects::identity::{describe, group, subject, text};
use rondo_objects::selector::Labels;
use rondo_objects::strategic;
use rondo_slices::awaited;
use serde_json::Value;

use crate::offload::Stop;
use crate::{FunctionResult, Output, read};

/// Applies them in order. One that selects nothing is a warning, since a chart's values may have turned its object off.
pub(crate) fn apply(patches: &[OutputPatch], output: &mut Output) -> Result<(), String> {
    for (index, patch) in patches.iter().enumerate() {
        if apply_one(patch, output).map_err(|why| format!("spec.patches[{index}]: {why}"))? == 0 {
            output.results.push(FunctionResult::new("warning", format!("spec.patches[{index}] selects no object")));
        }
    }
    Ok(())
}

/// Returns how many objects it has selected.
fn apply_one(OutputPatch { target, patch }: &OutputPatch, output: &mut Output) -> Result<usize, String> {
    let documents = read::documents(patch.as_bytes(), &Stop::default())
        .map_err(|error| format!("the patch is invalid at {error}"))?;
    let [read::Document { value: patch, .. }] = &documents[..] else { return Err("expected one document".into()) };
    let operations: Option<json_patch::Patch> = match patch {
        Value::Array(_) => {
            Some(serde_json::from_value(patch.clone()).map_err(|error| format!("an operation is invalid: {error}"))?)
        }
        Value::Object(_) => None,
        _ => return Err("expected a mapping, or a list of operations".into()),
    };
    let selects = selector(target.as_ref(), patch)?;
    let selected = Vec::from_iter((0..output.items.len()).filter(|index| selects(&output.items[*index])));
    for &index in selected.iter().rev() {
        let item = &mut output.items[index];
        let name = describe(&subject(item, ""));
        match &operations {
            // The field may be the very one that is awaited.
            Some(operations) if awaited::is_held(item) => _ = json_patch::patch(item, operations),
            Some(operations) => json_patch::patch(item, operations).map_err(|error| format!("{name}: {error}"))?,
            None if patch["$patch"] == "delete" => {
                output.items.remove(index);
                output.origins.drain(index.min(output.origins.len())..(index + 1).min(output.origins.len()));
            }
            None => strategic::patch(item, patch),
        }
    }
    Ok(selected.len())
}

fn selector(target: Option<&PatchTarget>, patch: &Value) -> Result<impl Fn(&Value) -> bool + use<>, String> {
    let (named, namespace) = (subject(patch, ""), target.map_or(text(patch, "/metadata/namespace"), |_| "").to_owned());
    let target = match target {
        Some(target) => target.clone(),
        None if named.name.is_empty() || named.kind.kind.is_empty() => {
            return Err("it needs a target, or a patch with a kind and a name".into());
        }
        None => PatchTarget {
            group: group(&named.kind).into(),
            name: named.name.replace('.', r"\."),
            kind: named.kind.kind,
            ..Default::default()
        },
    };
    let name = Regex::new(&format!("^(?:{})$", target.name)).map_err(|_| "target.name is not a regular expression")?;
    let labels: Labels = target.label_selector.parse().map_err(|why| format!("target.labelSelector: {why}"))?;
    Ok(move |item: &Value| {
        let (object, own) = (subject(item, &namespace), item["metadata"]["labels"].as_object().into_iter().flatten());
        let own = own.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into()));
        ["", group(&object.kind)].contains(&&*target.group)
            && ["", &object.kind.kind].contains(&&*target.kind)
            && ["", &object.namespace].contains(&&*namespace)
            && (target.name.is_empty() || name.is_match(&object.name))
            && labels.selects(&own.collect())
    })
}
