//! Applies manifests as `kubectl apply --server-side` would, and remembers what it has created.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rondo_api::Composition;
use rondo_api::messages::ObjectRef;
use rondo_cluster::{Cluster, OwnRecord, Path, Verb};
use rondo_manifest::{desired, marks};
use rondo_objects::identity::{self, Identity, describe, is_container, is_own, subject, version_number};
use rondo_objects::json::text;
use rondo_objects::words::count;
use rondo_slices::mask::Mask;
use rondo_typed::definition;
use serde_json::Value;

use super::served;
use crate::files::{self, Manifest};
use crate::screen;

/// The field manager of what `dev` applies.
pub const MANAGER: &str = "rondo-dev";
/// How long the server may go on refusing an instance by its previous schema, after it has stored a new one.
const SCHEMA_DELAY: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// The objects that this run of `dev` has applied.
pub struct Inventory {
    cluster: Cluster,
    /// The namespace of the objects that name none.
    namespace: String,
    applied: BTreeMap<Identity, Applied>,
    /// The UIDs of the objects that did not exist before they were applied.
    created: HashSet<String>,
}

/// An object of the files, as it was last applied.
pub struct Applied {
    pub object: ObjectRef,
    manifest: Value,
    path: Path,
    uid: String,
    resource_version: u64,
}

/// What became of an object that has left the files.
pub enum Removal {
    Deleted,
    /// The object stays, for this reason.
    Kept(&'static str),
}

/// The order in which objects are applied, so that each finds what it needs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    NamespacesAndCrds,
    /// Synthesizers, inputs and all else.
    Others,
    /// Compositions, Symphonies and instances.
    Consumers,
}

fn is_composition_or_symphony(object: &Value) -> bool {
    is_own(object, "Composition") || is_own(object, "Symphony")
}

impl Inventory {
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            applied: BTreeMap::new(),
            created: HashSet::new(),
        }
    }

    /// If the files have an object twice, the later manifest counts.
    fn by_identity<'a>(&self, manifests: &'a [Manifest]) -> BTreeMap<Identity, &'a Manifest> {
        manifests.iter().map(|one| (Identity::from(&subject(&one.object, &self.namespace)), one)).collect()
    }

    /// Applies the manifests that are new or have changed.
    pub async fn apply(&mut self, manifests: &[Manifest]) -> Result<()> {
        let mut changed = Vec::from_iter(self.by_identity(manifests));
        changed.retain(|(identity, next)| self.applied.get(identity).is_none_or(|last| last.manifest != next.object));

        let apis = manifests.iter().filter_map(|manifest| files::api_of(&manifest.object));
        let instance_kinds = Vec::from_iter(apis.map(|api| definition::kind(&api)));
        let is_instance = |object: &Value| instance_kinds.contains(&subject(object, "").kind);
        changed.sort_by_key(|(_, Manifest { object, .. })| {
            if is_container(&subject(object, "").kind) {
                Turn::NamespacesAndCrds
            } else if is_composition_or_symphony(object) || is_instance(object) {
                Turn::Consumers
            } else {
                Turn::Others
            }
        });

        match changed.as_slice() {
            [] => {}
            [(_, only)] => screen::heading(&format!("Applying {}", describe(&subject(&only.object, "")))),
            all => screen::heading(&format!("Applying {}", count(all.len(), "object"))),
        }
        for (identity, manifest) in changed {
            let mut result = self.apply_one(&manifest.object).await;
            let began = Instant::now();
            while result.is_err() && is_instance(&manifest.object) && began.elapsed() < SCHEMA_DELAY {
                tokio::time::sleep(RETRY_INTERVAL).await;
                result = self.apply_one(&manifest.object).await;
            }
            let applied = result.map_err(|error| explain_refusal(manifest, &error))?;
            self.applied.insert(identity, applied);
        }
        Ok(())
    }

    /// Applies one manifest. If it defines a kind, this waits until the kind is served.
    pub async fn apply_one(&mut self, manifest: &Value) -> Result<Applied> {
        let named = subject(manifest, &self.namespace);
        let resource = self.cluster.resolve(&named.kind).await?;
        let resource =
            resource.with_context(|| format!("the cluster has no such kind in {}", named.kind.api_version))?;
        let path = resource.path(&named.namespace, &named.name);
        let existed = self.cluster.get_metadata(&path).await?.is_some();

        let request = path.clone().with("fieldManager", MANAGER);
        let written: Value = self.cluster.write(Verb::Apply, &request, &desired::for_apply(manifest)).await?;
        let uid = text(&written, "/metadata/uid").to_string();
        if !existed {
            self.created.insert(uid.clone());
        }

        if identity::is_crd(&named.kind) {
            served::wait_for_crd(&self.cluster, manifest).await?;
        } else if files::api_of(manifest).is_some() {
            served::wait_for_api(&self.cluster, &path).await?;
        }
        let resource_version = version_number(text(&written, "/metadata/resourceVersion"));
        Ok(Applied { object: resource.normalise(&named), manifest: manifest.clone(), path, uid, resource_version })
    }

    /// Returns a test of whether a Composition's status has caught up with the inputs as they were applied.
    pub fn is_seen(&self) -> impl Fn(&Composition) -> bool {
        let applied_versions: BTreeMap<_, _> =
            self.applied.values().map(|applied| (&applied.uid, applied.resource_version)).collect();
        move |composition| {
            composition.status.input_revisions.iter().all(|input| match applied_versions.get(&input.uid) {
                Some(applied_version) => version_number(&input.resource_version) >= *applied_version,
                None => true,
            })
        }
    }

    /// Whether something that was applied is not among these manifests.
    pub fn has_more_than(&self, manifests: &[Manifest]) -> bool {
        let wanted = self.by_identity(manifests);
        self.applied.keys().any(|identity| !wanted.contains_key(identity))
    }

    /// Forgets and returns what is not among these manifests, with Compositions and Symphonies first.
    pub fn take_dropped(&mut self, manifests: &[Manifest]) -> Vec<Applied> {
        let wanted = self.by_identity(manifests);
        let dropped = self.applied.extract_if(.., |identity, _| !wanted.contains_key(identity));
        let mut dropped: Vec<_> = dropped.map(|(_, applied)| applied).collect();
        // A cluster-scoped object may only have changed the namespace that it is spelled with.
        dropped.retain(|one| self.applied.values().all(|kept| kept.uid != one.uid));
        dropped.sort_by_key(|one| !is_composition_or_symphony(&one.manifest));
        dropped
    }

    /// Deletes an object, unless that could lose something that this run of `dev` did not make.
    pub async fn delete(&self, Applied { object, path, uid, .. }: &Applied) -> Result<Removal> {
        let Some(live) = self.cluster.get_metadata(path).await? else {
            return Ok(Removal::Deleted);
        };
        if !self.created.contains(text(&live, "/metadata/uid")) {
            return Ok(Removal::Kept("dev did not create it"));
        }
        if is_container(&object.kind) {
            return Ok(Removal::Kept("deleting it would delete all that it holds"));
        }
        if marks::protected(&live) || !marks::set_label(&live).is_empty() {
            return Ok(Removal::Kept("it is protected, or a Composition's"));
        }
        match self.cluster.delete(path, OwnRecord::new(Some(uid))).await {
            Err(error) if !error.absent(path) => Err(error.into()),
            _ => Ok(Removal::Deleted),
        }
    }
}

/// Names the file and the object. The server may quote the values of a Secret, so those are masked.
fn explain_refusal(manifest: &Manifest, error: &anyhow::Error) -> anyhow::Error {
    let mut mask = Mask::default();
    mask.learn(&manifest.object);
    let cause = mask.hide(&format!("{error:#}"));
    anyhow!("{}: cannot apply {}: {cause}", manifest.origin(), describe(&subject(&manifest.object, "")))
}

/// Whether `dev` has applied a live object, in this run or an earlier one.
pub fn is_ours(live: &Value) -> bool {
    marks::managed_fields(live).iter().any(|entry| entry["manager"] == MANAGER)
}
