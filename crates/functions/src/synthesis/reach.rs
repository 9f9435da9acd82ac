//! Refuses inputs and objects that lie beyond the reach of an instance.
//!
//! The rules are in `rondo_reconcile::reach`. This module gathers the facts that they need: whether a kind has
//! namespaces, and who holds each Namespace that the output uses.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, Reach, Synthesizer};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{self, Key, subject};
use rondo_objects::target::managed_cluster;
use rondo_objects::{lists, lookups, scope};
use rondo_reconcile::reach::{self, Permission};
use rondo_slices::codec::Content;
use rondo_slices::stored;
use rondo_status::inputs;
use rondo_store::records;
use serde_json::{Value, json};

use crate::Problem;
use crate::function::Call;
use crate::lookup::{Answer, Files};

/// The namespaces that every cluster has.
pub const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// Who holds a Namespace that an output uses.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    ThisComposition,
    SomebodyElse,
    Unknown,
}

/// What can be seen of a Namespace.
enum LiveNamespace {
    Exists(Value),
    Absent,
    /// The API server refuses the read, for this reason.
    Forbidden(String),
    BehindHub,
}

/// Refuses an input that a parent has bound beyond its reach, since an instance may have chosen the namespace.
pub(super) async fn check_bindings(call: &Call<'_>) -> Result<(), Problem> {
    let reach = reach::of(call.composition, call.synthesizer).unwrap_or_default();
    if reach.parents.is_empty() {
        return Ok(());
    }

    let spec = &call.synthesizer.spec;
    let namespace = &call.job.namespace;
    for reference in spec.refs.iter().filter(|reference| inputs::takes_a_binding(reference)) {
        let Some(bound) = inputs::bound(reference, call.composition) else { continue };
        let object = identity::object(&inputs::kind(reference), &bound);
        let is_allowed = lookups::allowed(&object, namespace, &spec.lookups)
            || reach::permission(&reach, namespace, &object) == Permission::Granted
            || holder(call, &bound.namespace, &BTreeSet::new(), &reach).await? == Holder::ThisComposition;
        if !is_allowed {
            return Err(Problem::Permanent(format!(
                "input {:?} is bound to {bound}, beyond the namespaces of its instance, and the Synthesizer's {}",
                reference.key,
                lookups::advice(&object)
            )));
        }
    }
    Ok(())
}

/// Checks an output against the Composition's reach, and passes that reach on to nested Compositions. Returns `None`
/// if the reach is unlimited.
pub(super) async fn confine(call: &Call<'_>, manifests: &mut [Content]) -> Result<Option<Reach>, Problem> {
    let Some(mut reach) = reach::of(call.composition, call.synthesizer) else { return Ok(None) };
    let heads = heads(manifests);
    reach.namespaces = match check_objects(call, &reach, &heads).await {
        // A rollback has to work even if its revision was made before `spec.writes` was written.
        Err(Problem::Permanent(_)) if let Some(later) = later_synthesizer(call).await? => {
            reach.writes.extend(later.spec.writes);
            check_objects(call, &reach, &heads).await?
        }
        checked => checked?,
    };

    for content in manifests {
        if content.text.contains(API_VERSION)
            && let Ok(mut manifest) = serde_json::from_str(&content.text)
        {
            reach::pass_on(&reach, &Key::from(call.job), &mut manifest);
            content.text = manifest.to_string();
        }
    }
    Ok(Some(reach))
}

/// The Synthesizer as it is now, if an earlier revision of it is being rendered.
async fn later_synthesizer(call: &Call<'_>) -> Result<Option<Synthesizer>, Problem> {
    let Some(clusters) = &call.lookups.clusters else { return Ok(None) };
    let rendered = &call.synthesizer.metadata;
    let present = records::get::<Synthesizer>(clusters.home, &Key::of(rendered)).await;
    let present = present.map_err(|error| Problem::request_failed("read the Synthesizer", &error))?;
    Ok(present
        .filter(|present| present.metadata.generation > rendered.generation || present.metadata.uid != rendered.uid))
}

/// Fails if an object lies beyond the reach. Otherwise returns the Namespaces that the Composition was found to hold.
async fn check_objects(call: &Call<'_>, reach: &Reach, heads: &[Value]) -> Result<Vec<String>, Problem> {
    let output_namespaces = namespaces_created(heads);
    let output_crds: Vec<&Value> = heads.iter().filter(|head| identity::is_crd(&subject(head, "").kind)).collect();
    let file_crds = LazyCell::new(|| crds_in(call.lookups.files));

    let mut holders = BTreeMap::new();
    let mut refused = Vec::new();
    for head in heads {
        let object = with_real_scope(call, subject(head, &call.job.namespace), &output_crds, || &file_crds).await?;
        let is_allowed = match reach::permission(reach, &call.job.namespace, &object) {
            Permission::Granted => true,
            Permission::Refused => false,
            Permission::IfOwn(name) => {
                if !holders.contains_key(name) {
                    holders.insert(name.to_owned(), holder(call, name, &output_namespaces, reach).await?);
                }
                holders[name] == Holder::ThisComposition
            }
        };
        if !is_allowed {
            refused.push(object);
        }
    }

    let held_by = |wanted: Holder| -> Vec<String> {
        holders.iter().filter(|(_, holder)| **holder == wanted).map(|(name, _)| name.clone()).collect()
    };
    if !refused.is_empty() {
        return Err(Problem::permanent(reach::refusal(&Key::from(call.job), &refused, &held_by(Holder::SomebodyElse))));
    }
    Ok(held_by(Holder::ThisComposition))
}

/// An object without its namespace, if its kind is known to have none. The applier checks the other kinds again.
async fn with_real_scope<'a>(
    call: &Call<'_>,
    mut object: ObjectRef,
    output_crds: &[&Value],
    file_crds: impl FnOnce() -> &'a Value,
) -> Result<ObjectRef, Problem> {
    let mut is_namespaced = scope::namespaced(&object.kind, output_crds);
    if is_namespaced.is_none() {
        if let Some(target) = call.lookups.target().await? {
            return Ok(target.normalise(&object).await);
        }
        let file_crds: Vec<&Value> = lists::items(file_crds()).unwrap_or_default().iter().collect();
        is_namespaced = scope::namespaced(&object.kind, &file_crds);
    }
    if is_namespaced == Some(false) {
        object.namespace.clear();
    }
    Ok(object)
}

/// The list of the CRDs among a user's files; null if there are no files.
fn crds_in(files: Option<Files<'_>>) -> Value {
    let kind = identity::kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    files.and_then(|files| files(&identity::object(&kind, &Key::default()), None)).unwrap_or_default()
}

async fn holder(
    call: &Call<'_>,
    name: &str,
    output_namespaces: &BTreeSet<String>,
    reach: &Reach,
) -> Result<Holder, Problem> {
    let is_in_output = output_namespaces.contains(name);
    let owner = Owner::of(call.composition, "", "");
    match read_namespace(call, name).await? {
        LiveNamespace::Exists(live) if reach::counts_as_own(reach, &owner, &live) => Ok(Holder::ThisComposition),
        LiveNamespace::Exists(_) => Ok(Holder::SomebodyElse),
        LiveNamespace::Absent if is_in_output => Ok(Holder::ThisComposition),
        LiveNamespace::Forbidden(why) if is_in_output => {
            Err(Problem::Permanent(format!("cannot tell whose the Namespace {name} is: {why}")))
        }
        LiveNamespace::Absent | LiveNamespace::Forbidden(_) | LiveNamespace::BehindHub => Ok(Holder::Unknown),
    }
}

async fn read_namespace(call: &Call<'_>, name: &str) -> Result<LiveNamespace, Problem> {
    let namespace = identity::namespace(name);
    if let Some(target) = call.lookups.target().await? {
        return match target.read(&namespace).await {
            Answer::Found(live) => Ok(LiveNamespace::Exists(live)),
            Answer::Absent => Ok(LiveNamespace::Absent),
            Answer::Forbidden(why) | Answer::Unlisted(why) => Ok(LiveNamespace::Forbidden(why)),
            Answer::Failed(problem) => Err(problem),
        };
    }
    if managed_cluster(call.composition).is_some() {
        return Ok(LiveNamespace::BehindHub);
    }

    let Some(files) = call.lookups.files else { return Ok(LiveNamespace::Absent) };
    if BUILT_IN_NAMESPACES.contains(&name) || name == call.job.namespace {
        return Ok(LiveNamespace::Exists(json!({})));
    }
    Ok(files(&namespace, None).map_or(LiveNamespace::Absent, LiveNamespace::Exists))
}

fn namespaces_created(heads: &[Value]) -> BTreeSet<String> {
    let created = heads.iter().filter(|head| !identity::is_patch(head)).map(|head| subject(head, ""));
    created.filter(|object| identity::is_namespace(&object.kind)).map(|object| object.name).collect()
}

/// The kind and metadata of everything that an output touches: its objects, its hooks, and the dependencies of its
/// nested Compositions, whose deletion it would hold up.
fn heads(manifests: &[Content]) -> Vec<Value> {
    let mut heads = Vec::new();
    for content in manifests {
        let head = stored::head(&content.text).unwrap_or_default();
        let kind = subject(&head, "").kind;
        if identity::is_hooks(&kind) || identity::is_own(&head, "Composition") {
            for manifest in identity::unwrapped(&serde_json::from_str(&content.text).unwrap_or_default()) {
                heads.push(manifest.clone());
                heads.extend(dependencies(manifest));
            }
        } else if !identity::is_unnamed(&kind) {
            heads.push(head);
        }
    }
    heads
}

/// The dependencies that name a namespace, if the manifest is a nested Composition.
fn dependencies(manifest: &Value) -> Vec<Value> {
    if !identity::is_own(manifest, "Composition") {
        return Vec::new();
    }
    let all = manifest["spec"]["dependsOn"].as_array().into_iter().flatten();
    all.filter(|dependency| dependency["namespace"].is_string())
        .map(|dependency| json!({"apiVersion": API_VERSION, "kind": "Composition", "metadata": dependency}))
        .collect()
}
