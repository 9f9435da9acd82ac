//! Sorts a chart's hooks by event and weight.

use rondo_api::keys;
use rondo_manifest::marks::annotation;
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::{digest, subject, text};
use rondo_objects::kinds;
use rondo_reconcile::hooks::{self, POST_DELETE, PRE_DELETE};
use serde_json::{Value, json};

use super::Operation;
use super::objects::{Sourced, set_default};

/// In a hook Pod's first container, since few other fields of a Pod are immutable and free to use.
const DIGEST_VARIABLE: &str = "RONDO_HOOK_DIGEST";
/// The readiness groups of the first hooks before and after the ordinary objects.
const GROUPS: [i64; 2] = [-10_000, 10_000];
/// The longest name of a Job, less a digest.
const MAX_PREFIX: usize = 55;

fn events(object: &Value) -> Vec<String> {
    let events = annotation(object, HELM_HOOK).split(',').map(|event| event.trim().to_lowercase());
    events.filter(|event| !event.is_empty()).collect()
}

/// Whether an object is a hook that runs on its events. One to which its author gave a readiness group is not.
pub fn is_hook(object: &Value) -> bool {
    !events(object).is_empty() && annotation(object, keys::READINESS_GROUP).is_empty()
}

fn runs(object: &Value) -> bool {
    matches!((text(object, "/apiVersion"), text(object, "/kind")), ("batch/v1", "Job") | ("v1", "Pod"))
}

/// Jobs and Pods run one by one, after the other hooks of their weight, which they may need.
fn place(object: &Value) -> (i64, Option<String>) {
    let name = [text(object, "/metadata/name"), text(object, "/metadata/generateName")].concat();
    (annotation(object, "helm.sh/hook-weight").trim().parse().unwrap_or(0), runs(object).then_some(name))
}

fn generate_name(object: &mut Value, suffix: &str) {
    let prefix: String = text(object, "/metadata/generateName").chars().take(MAX_PREFIX).collect();
    if text(object, "/metadata/name").is_empty() && !prefix.is_empty() {
        object["metadata"]["name"] = format!("{prefix}{suffix}").into();
    }
}

/// The ordinary objects, and the hooks in order.
fn part(objects: Vec<Sourced>) -> Result<(Vec<Sourced>, Vec<Sourced>), String> {
    let (mut hooks, mut ordinary): (Vec<_>, Vec<_>) = objects.into_iter().partition(|(object, _)| is_hook(object));
    hooks.sort_by_cached_key(|(hook, _)| (place(hook), text(hook, "/metadata/name").to_owned()));
    ordinary.retain(|(object, _)| {
        events(object).is_empty()
            || events(object).iter().any(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
    });
    for (object, file) in ordinary.iter_mut().filter(|(object, _)| !events(object).is_empty()) {
        as_ordinary(object).map_err(|why| format!("{file}: {why}"))?;
    }
    Ok((ordinary, hooks))
}

/// The ordinary objects, with an entry for each event of this operation and of deletion. `synthesis` names an upgrade.
pub fn by_event(objects: Vec<Sourced>, operation: Operation, synthesis: &str) -> Result<Vec<Sourced>, String> {
    let ((ordinary, hooks), [before, after]) = (part(objects)?, GROUPS);
    let entry = |event: &str, run: &str, group: i64| {
        let chosen = Vec::from_iter(hooks.iter().filter(|(hook, _)| events(hook).iter().any(|named| named == event)));
        let (file, mut objects) =
            (chosen.first()?.1.clone(), Vec::from_iter(chosen.into_iter().map(|(hook, _)| hook.clone())));
        objects
            .iter_mut()
            .enumerate()
            .for_each(|(at, hook)| generate_name(hook, &digest(&[run, event, &at.to_string()], 8)));
        Some((hooks::manifest(event, run, group, objects), file))
    };
    let (first, last) = match operation {
        Operation::Install => (entry("pre-install", "install", before), entry("post-install", "install", after)),
        Operation::Upgrade => (entry("pre-upgrade", synthesis, before), entry("post-upgrade", synthesis, after)),
        Operation::TakeOver => (None, None),
    };
    let for_deletion = [PRE_DELETE, POST_DELETE].map(|event| entry(event, "delete", 0));
    Ok(first.into_iter().chain(ordinary).chain(last).chain(for_deletion.into_iter().flatten()).collect())
}

/// For where nothing can record that a hook has run: hooks as ordinary objects in readiness groups of their own, which
/// run again when they change. Also returns the names of those that are left out.
pub fn in_groups(objects: Vec<Sourced>, installed: bool) -> Result<(Vec<Sourced>, Vec<String>), String> {
    let ((mut all, hooks), mut left_out) = (part(objects)?, Vec::new());
    // A migration is often `post-install,pre-upgrade`: at first it needs the chart's database, and later it goes first.
    let (install, upgrade) = (["pre-install", "post-install"], ["pre-upgrade", "post-upgrade"]);
    let operations = if installed { vec![upgrade, install] } else { vec![install] };
    let (mut next, mut last) = (GROUPS.map(|group| group - 1), [None, None]);
    for (mut hook, file) in hooks {
        let events = events(&hook);
        let names = |event: &&str| events.iter().any(|named| named == event);
        match operations.iter().find_map(|phases| phases.iter().position(names)) {
            Some(phase) => {
                next[phase] += i64::from(last[phase].replace(place(&hook)) != Some(place(&hook)));
                as_ordinary(&mut hook).map_err(|why| format!("{file}: {why}"))?;
                set_default(&mut hook, keys::READINESS_GROUP, &next[phase].to_string());
                all.push((hook, file));
            }
            None if [PRE_DELETE, POST_DELETE].iter().any(names) => {
                left_out.push(format!("{} {}", text(&hook, "/kind"), text(&hook, "/metadata/name")))
            }
            None => {}
        }
    }
    Ok((all, left_out))
}

/// Makes a hook's Job or Pod gate what follows, and run again when anything in it changes.
fn as_ordinary(item: &mut Value) -> Result<(), String> {
    // Live Jobs carry this digest, so another kind of it would run them all again.
    let hash = ring::digest::digest(&ring::digest::SHA256, item.to_string().as_bytes());
    let hash = data_encoding::HEXLOWER.encode(&hash.as_ref()[..4]);
    generate_name(item, &hash);
    let misshapen = format!("{} {} has no container", text(item, "/kind"), text(item, "/metadata/name"));
    match (text(item, "/apiVersion"), text(item, "/kind")) {
        ("batch/v1", "Job") => {
            let template = item.pointer_mut("/spec/template").filter(|template| template.is_object());
            set_default(template.ok_or(misshapen)?, keys::HOOK_DIGEST, &hash);
            set_default(item, keys::HEALTH, "auto");
        }
        ("v1", "Pod") => {
            let container = item.pointer_mut("/spec/containers/0").filter(|container| container.is_object());
            let variables = &mut container.ok_or(misshapen)?["env"];
            let ours = json!({"name": DIGEST_VARIABLE, "value": hash});
            *variables = variables.as_array().into_iter().flatten().cloned().chain([ours]).collect();
            set_default(item, &format!("{}-hook", keys::READINESS), "self.status.phase == 'Succeeded'");
        }
        // That is how charts keep a random password from changing.
        ("v1", "Secret") if !events(item).iter().any(|event| event.ends_with("-upgrade")) => {
            set_default(item, keys::DISABLE_UPDATES, "true");
        }
        _ => {}
    }
    // Helm, too, deletes a hook's object before it creates the next. Data goes only if the chart itself says so.
    let kind = subject(item, "").kind;
    if !kinds::may_hold_data(&kind) || kinds::is_stateful_set(&kind) {
        set_default(item, keys::ON_IMMUTABLE, "recreate");
    }
    Ok(())
}
