//! Applies manifests as `kubectl apply --server-side` would, and remembers what it has created.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use clap::Parser;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Synthesizer, reasons};
use rondo_cluster::{Cluster, OwnRecord, Path, Verb};
use rondo_manifest::{desired, marks};
use rondo_objects::identity::{self, Identity, Key, describe, is_container, is_own, subject, version_number};
use rondo_objects::json::text;
use rondo_objects::meta;
use rondo_objects::words::count;
use rondo_slices::mask::Mask;
use rondo_typed::definition;
use serde_json::Value;

use crate::commands::manifests::{Install, admission};
use crate::files::{self, Manifest};
use crate::screen;

/// The field manager of what `dev` applies.
pub const MANAGER: &str = "rondo-dev";
/// How long a kind may take to be served after its CRD was applied.
const ESTABLISHING: Duration = Duration::from_secs(30);
const NEW_SCHEMA: Duration = Duration::from_secs(2);
const LOOK: Duration = Duration::from_millis(20);

/// What has been applied in this session.
pub struct Inventory {
    cluster: Cluster,
    /// For objects that name none.
    namespace: String,
    applied: BTreeMap<Identity, Applied>,
    /// The UIDs of the objects that did not exist before.
    created: HashSet<String>,
}

/// One object of the files.
pub struct Applied {
    pub object: ObjectRef,
    manifest: Value,
    path: Path,
    uid: String,
    version: u64,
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

    /// Of an object that is given twice, the later counts.
    fn by_identity<'a>(&self, manifests: &'a [Manifest]) -> BTreeMap<Identity, &'a Manifest> {
        manifests.iter().map(|one| (Identity::from(&subject(&one.object, &self.namespace)), one)).collect()
    }

    /// Applies what is new or changed: Namespaces and CRDs first, and Compositions, Symphonies and instances last, so
    /// that they find what they need.
    pub async fn apply(&mut self, manifests: &[Manifest]) -> Result<()> {
        let mut owed = Vec::from_iter(self.by_identity(manifests));
        owed.retain(|(identity, next)| self.applied.get(identity).is_none_or(|last| last.manifest != next.object));
        let apis = manifests.iter().filter_map(|one| files::api_of(&one.object));
        let kinds = Vec::from_iter(apis.map(|api| definition::kind(&api)));
        let is_instance = |object: &Value| kinds.contains(&subject(object, "").kind);
        owed.sort_by_key(|(_, Manifest { object, .. })| {
            let is_last = is_own(object, "Composition") || is_own(object, "Symphony") || is_instance(object);
            (!is_container(&subject(object, "").kind), is_last)
        });
        match owed.as_slice() {
            [] => {}
            [(_, only)] => screen::heading(&format!("Applying {}", describe(&subject(&only.object, "")))),
            all => screen::heading(&format!("Applying {}", count(all.len(), "object"))),
        }
        for (identity, manifest) in owed {
            let (mut applied, began) = (self.apply_one(&manifest.object).await, Instant::now());
            // The server takes up a new schema a moment after it has stored it.
            while applied.is_err() && is_instance(&manifest.object) && began.elapsed() < NEW_SCHEMA {
                tokio::time::sleep(LOOK).await;
                applied = self.apply_one(&manifest.object).await;
            }
            let applied = applied.map_err(|error| {
                let mut mask = Mask::default();
                mask.learn(&manifest.object);
                let why = mask.hide(&format!("{error:#}"));
                anyhow!("{}: cannot apply {}: {why}", manifest.origin(), describe(&subject(&manifest.object, "")))
            })?;
            self.applied.insert(identity, applied);
        }
        Ok(())
    }

    async fn apply_one(&mut self, manifest: &Value) -> Result<Applied> {
        let named = subject(manifest, &self.namespace);
        let resource = self.cluster.resolve(&named.kind).await?;
        let resource =
            resource.with_context(|| format!("the cluster has no such kind in {}", named.kind.api_version))?;
        let path = resource.path(&named.namespace, &named.name);
        let existed = self.cluster.get_metadata(&path).await?.is_some();
        let written: Value = self
            .cluster
            .write(Verb::Apply, &path.clone().with("fieldManager", MANAGER), &desired::for_apply(manifest))
            .await?;
        let uid = text(&written, "/metadata/uid").to_string();
        let version = version_number(text(&written, "/metadata/resourceVersion"));
        self.created.extend((!existed).then(|| uid.clone()));
        if identity::is_crd(&named.kind) {
            served(&self.cluster, manifest).await?;
        } else if files::api_of(manifest).is_some() {
            defined(&self.cluster, &path).await?;
        }
        Ok(Applied { object: resource.normalise(&named), manifest: manifest.clone(), path, uid, version })
    }

    /// Tells whether a Composition's status knows of the inputs as they were applied.
    pub fn is_seen(&self) -> impl Fn(&Composition) -> bool {
        let versions: BTreeMap<_, _> = self.applied.values().map(|one| (&one.uid, one.version)).collect();
        move |composition| {
            let mut inputs = composition.status.input_revisions.iter();
            inputs.all(|input| versions.get(&input.uid).is_none_or(|at| *at <= version_number(&input.resource_version)))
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
        dropped.sort_by_key(|one| !is_own(&one.manifest, "Composition") && !is_own(&one.manifest, "Symphony"));
        dropped
    }

    /// Deletes an object if that can lose nothing but what this session made. Otherwise it returns why not.
    pub async fn delete(&self, Applied { object, path, uid, .. }: &Applied) -> Result<Option<&'static str>> {
        let Some(live) = self.cluster.get_metadata(path).await? else { return Ok(None) };
        if !self.created.contains(text(&live, "/metadata/uid")) {
            return Ok(Some("dev did not create it"));
        } else if is_container(&object.kind) {
            return Ok(Some("deleting it would delete all that it holds"));
        } else if marks::protected(&live) || !marks::set_label(&live).is_empty() {
            return Ok(Some("it is protected, or a Composition's"));
        }
        match self.cluster.delete(path, OwnRecord::new(Some(uid))).await {
            Err(error) if !error.absent(path) => Err(error.into()),
            _ => Ok(None),
        }
    }
}

/// Installs those of Rondo's CRDs that the cluster lacks. One that somebody else installed has to be this version's.
pub async fn install_crds(cluster: &Cluster) -> Result<()> {
    for crd in rondo_api::crds() {
        let name = text(&crd, "/metadata/name");
        let path = Path::crd(name).with("fieldManager", MANAGER);
        match cluster.get::<Value>(&Path::crd(name)).await? {
            Some(live) if !is_ours(&live) => {
                let ours: Value = cluster.write(Verb::Apply, &path.with("dryRun", "All"), &crd).await?;
                if ours["spec"] != live["spec"] {
                    bail!(
                        "the cluster has another version of the CRD {name}, which dev does not replace; to do so, run \
                         `rondo manifests --crds-only | kubectl apply --server-side --force-conflicts -f -`"
                    );
                }
            }
            _ => drop(cluster.write::<Value>(Verb::Apply, &path, &crd).await?),
        }
        served(cluster, &crd).await.with_context(|| name.to_string())?;
    }
    Ok(())
}

/// Installs the admission policies for the authors of Compositions, with the roles that they ask for.
pub async fn install_policies(cluster: &Cluster) -> Result<()> {
    let mut inventory = Inventory::new(cluster, "");
    for object in admission::objects(&Install::try_parse_from(["rondo"])?) {
        inventory.apply_one(&object).await?;
    }
    Ok(())
}

/// Whether `dev` has applied a live object, in this session or an earlier one.
pub fn is_ours(live: &Value) -> bool {
    marks::managed_fields(live).iter().any(|entry| entry["manager"] == MANAGER)
}

/// Waits until Rondo has served a Synthesizer's API, or refused it. The instances that follow may mend a refusal.
async fn defined(cluster: &Cluster, path: &Path) -> Result<()> {
    let began = Instant::now();
    while let Some(Synthesizer { metadata, status, .. }) = cluster.get(path).await? {
        match status.api.filter(|api| api.observed_generation == meta::generation(&metadata)).map(|api| api.cause) {
            Some(None) => break,
            Some(Some(why)) if why.reason != reasons::RECONCILING => {
                screen::warning(&format!("Synthesizer {}: {}", Key::of(&metadata), why.message));
                break;
            }
            _ if began.elapsed() > ESTABLISHING => bail!("its API is not served after {} s", ESTABLISHING.as_secs()),
            _ => tokio::time::sleep(LOOK).await,
        }
    }
    Ok(())
}

async fn served(cluster: &Cluster, crd: &Value) -> Result<()> {
    let ((group, kind), began) = (rondo_objects::identity::defined_by(crd), Instant::now());
    loop {
        match cluster.resolve_any(&identity::kind(&format!("{group}/"), kind)).await {
            Ok(Some(_)) => return Ok(()),
            _ if began.elapsed() > ESTABLISHING => bail!("its kind is not served after {} s", ESTABLISHING.as_secs()),
            _ => tokio::time::sleep(LOOK).await,
        }
    }
}
