//! Places a chart's hooks around its ordinary objects.
//!
//! Usually the hooks of each event become one `Hooks` entry, which the applier runs once ([`by_event`]). Behind a
//! ManifestWork hub nothing can record that a hook has run, so there they become ordinary objects in readiness groups
//! of their own, and run again when they change ([`in_groups`]).

use rondo_api::keys;
use rondo_manifest::marks::annotation;
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::{digest, subject};
use rondo_objects::json::text;
use rondo_objects::kinds;
use rondo_reconcile::hooks::{self, POST_DELETE, PRE_DELETE};
use serde_json::{Value, json};

use super::objects::{ChartObject, set_default};
use super::release::Operation;

/// The name of the run to which delete hooks belong.
pub(super) const DELETION_RUN: &str = "delete";
/// A variable in a hook Pod's first container, since few other fields of a Pod are both immutable and free to use.
const DIGEST_VARIABLE: &str = "RONDO_HOOK_DIGEST";
/// The readiness group of the first hook before the ordinary objects.
const GROUP_BEFORE: i64 = -10_000;
/// The readiness group of the first hook after them.
const GROUP_AFTER: i64 = 10_000;
/// The longest name of a Job, less a digest.
const MAX_PREFIX: usize = 55;

/// A hook's Job or Pod has nowhere to put the digest that makes it run again.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {kind} {name} has no container")]
pub struct NoContainer {
    file: String,
    kind: String,
    name: String,
}

/// The result of [`in_groups`].
pub struct GroupedHooks {
    /// The ordinary objects, and then the hooks.
    pub objects: Vec<ChartObject>,
    /// The kinds and names of the delete hooks, which cannot run in this way.
    pub left_out: Vec<String>,
}

/// The order of the hooks of one event. Hooks of equal rank are applied together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    weight: i64,
    /// The name of a Job or Pod. Those run one by one, after the other hooks of their weight, which they may need.
    workload: Option<String>,
}

impl Rank {
    fn of(hook: &Value) -> Self {
        let weight = annotation(hook, "helm.sh/hook-weight").trim().parse().unwrap_or(0);
        let is_workload =
            matches!((text(hook, "/apiVersion"), text(hook, "/kind")), ("batch/v1", "Job") | ("v1", "Pod"));
        let name = [text(hook, "/metadata/name"), text(hook, "/metadata/generateName")].concat();
        Self { weight, workload: is_workload.then_some(name) }
    }
}

/// Hands out consecutive readiness groups to hooks that come in order, one group for each rank.
struct GroupCounter {
    group: i64,
    last: Option<Rank>,
}

impl GroupCounter {
    fn starting_at(group: i64) -> Self {
        Self { group, last: None }
    }

    fn group_for(&mut self, hook: &Value) -> i64 {
        let rank = Rank::of(hook);
        if self.last.as_ref().is_some_and(|last| *last != rank) {
            self.group += 1;
        }
        self.last = Some(rank);
        self.group
    }
}

/// Whether a hook runs before or after the ordinary objects.
enum Timing {
    Before,
    After,
}

/// The ordinary objects, with a `Hooks` entry for each event of this operation and of deletion. The hooks of an
/// upgrade run once for each `synthesis`.
pub fn by_event(
    objects: Vec<ChartObject>,
    operation: Operation,
    synthesis: &str,
) -> Result<Vec<ChartObject>, NoContainer> {
    let (ordinary, hooks) = split(objects)?;
    let entry = |event, run, group| hooks_entry(&hooks, event, run, group);
    let (before, after) = match operation {
        Operation::Install => {
            (entry("pre-install", "install", GROUP_BEFORE), entry("post-install", "install", GROUP_AFTER))
        }
        Operation::Upgrade => {
            (entry("pre-upgrade", synthesis, GROUP_BEFORE), entry("post-upgrade", synthesis, GROUP_AFTER))
        }
        Operation::TakeOver => (None, None),
    };

    let mut placed = Vec::new();
    placed.extend(before);
    placed.extend(ordinary);
    placed.extend(after);
    placed.extend(entry(PRE_DELETE, DELETION_RUN, 0));
    placed.extend(entry(POST_DELETE, DELETION_RUN, 0));
    Ok(placed)
}

/// The entry for one event, if any hook runs on it.
fn hooks_entry(all: &[ChartObject], event: &str, run: &str, group: i64) -> Option<ChartObject> {
    let chosen: Vec<_> = all.iter().filter(|hook| runs_on(&hook.manifest, event)).collect();
    let file = chosen.first()?.file.clone();

    let mut manifests = Vec::new();
    for (position, hook) in chosen.into_iter().enumerate() {
        let mut manifest = hook.manifest.clone();
        generate_name(&mut manifest, &digest(&[run, event, &position.to_string()], 8));
        manifests.push(manifest);
    }
    Some(ChartObject { manifest: hooks::manifest(event, run, group, manifests), file })
}

/// The objects, with the hooks as ordinary objects in readiness groups of their own.
pub fn in_groups(objects: Vec<ChartObject>, operation: Operation) -> Result<GroupedHooks, NoContainer> {
    let (mut objects, hooks) = split(objects)?;
    let mut left_out = Vec::new();
    let mut before = GroupCounter::starting_at(GROUP_BEFORE);
    let mut after = GroupCounter::starting_at(GROUP_AFTER);

    for mut hook in hooks {
        let manifest = &hook.manifest;
        let group = match timing(manifest, operation) {
            Some(Timing::Before) => before.group_for(manifest),
            Some(Timing::After) => after.group_for(manifest),
            None => {
                if runs_on(manifest, PRE_DELETE) || runs_on(manifest, POST_DELETE) {
                    left_out.push(format!("{} {}", text(manifest, "/kind"), text(manifest, "/metadata/name")));
                }
                continue;
            }
        };
        make_ordinary(&mut hook)?;
        set_default(&mut hook.manifest, keys::READINESS_GROUP, &group.to_string());
        objects.push(hook);
    }
    Ok(GroupedHooks { objects, left_out })
}

/// Where a hook goes among the readiness groups. After the install, its upgrade events decide. A migration is often
/// `post-install,pre-upgrade`: at first it needs the chart's database, and later it goes first.
fn timing(hook: &Value, operation: Operation) -> Option<Timing> {
    let is_installed = operation != Operation::Install;
    if is_installed && runs_on(hook, "pre-upgrade") {
        Some(Timing::Before)
    } else if is_installed && runs_on(hook, "post-upgrade") {
        Some(Timing::After)
    } else if runs_on(hook, "pre-install") {
        Some(Timing::Before)
    } else if runs_on(hook, "post-install") {
        Some(Timing::After)
    } else {
        None
    }
}

/// The ordinary objects, and the hooks in order.
///
/// A hook to which its author gave a readiness group counts as an ordinary object. It is dropped unless it runs on an
/// install or an upgrade.
fn split(objects: Vec<ChartObject>) -> Result<(Vec<ChartObject>, Vec<ChartObject>), NoContainer> {
    let mut ordinary = Vec::new();
    let mut hooks = Vec::new();
    for mut object in objects {
        let events = events(&object.manifest);
        if events.is_empty() {
            ordinary.push(object);
        } else if annotation(&object.manifest, keys::READINESS_GROUP).is_empty() {
            hooks.push(object);
        } else if events.iter().any(|event| event.ends_with("-install") || event.ends_with("-upgrade")) {
            make_ordinary(&mut object)?;
            ordinary.push(object);
        }
    }
    hooks.sort_by_cached_key(|hook| (Rank::of(&hook.manifest), text(&hook.manifest, "/metadata/name").to_owned()));
    Ok((ordinary, hooks))
}

fn events(manifest: &Value) -> Vec<String> {
    let events = annotation(manifest, HELM_HOOK).split(',').map(|event| event.trim().to_lowercase());
    events.filter(|event| !event.is_empty()).collect()
}

fn runs_on(hook: &Value, event: &str) -> bool {
    events(hook).iter().any(|named| named == event)
}

/// Gives a name to an object that has only `generateName`.
fn generate_name(manifest: &mut Value, suffix: &str) {
    let prefix: String = text(manifest, "/metadata/generateName").chars().take(MAX_PREFIX).collect();
    if text(manifest, "/metadata/name").is_empty() && !prefix.is_empty() {
        manifest["metadata"]["name"] = format!("{prefix}{suffix}").into();
    }
}

/// Makes a hook's Job or Pod hold up the later groups, and run again when anything in it changes.
fn make_ordinary(ChartObject { manifest, file }: &mut ChartObject) -> Result<(), NoContainer> {
    // Live Jobs carry this digest, so another kind of digest would run them all again.
    let hash = ring::digest::digest(&ring::digest::SHA256, manifest.to_string().as_bytes());
    let hash = data_encoding::HEXLOWER.encode(&hash.as_ref()[..4]);
    generate_name(manifest, &hash);

    let no_container = NoContainer {
        file: file.clone(),
        kind: text(manifest, "/kind").into(),
        name: text(manifest, "/metadata/name").into(),
    };
    match (text(manifest, "/apiVersion"), text(manifest, "/kind")) {
        ("batch/v1", "Job") => {
            let template = manifest.pointer_mut("/spec/template").filter(|template| template.is_object());
            set_default(template.ok_or(no_container)?, keys::HOOK_DIGEST, &hash);
            set_default(manifest, keys::HEALTH, "auto");
        }
        ("v1", "Pod") => {
            let container = manifest.pointer_mut("/spec/containers/0").filter(|container| container.is_object());
            let container = container.ok_or(no_container)?;
            let mut variables = container["env"].as_array().cloned().unwrap_or_default();
            variables.push(json!({"name": DIGEST_VARIABLE, "value": hash}));
            container["env"] = variables.into();
            set_default(manifest, &format!("{}-hook", keys::READINESS), "self.status.phase == 'Succeeded'");
        }
        // A Secret that is a hook of the install alone is how charts keep a random password from changing.
        ("v1", "Secret") if !events(manifest).iter().any(|event| event.ends_with("-upgrade")) => {
            set_default(manifest, keys::DISABLE_UPDATES, "true");
        }
        _ => {}
    }

    // Helm, too, deletes a hook's object before it creates the next. Data goes only if the chart itself says so.
    let kind = subject(manifest, "").kind;
    if !kinds::may_hold_data(&kind) || kinds::is_stateful_set(&kind) {
        set_default(manifest, keys::ON_IMMUTABLE, "recreate");
    }
    Ok(())
}
