//! What a chart's objects have been so far: in the current slices, or else in the target.

use std::collections::{BTreeSet, HashMap};

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, keys};
use rondo_manifest::{marks, update};
use rondo_objects::identity::{self, Identity, is_crd, is_secret, subject};
use rondo_slices::codec::Content;
use rondo_slices::stored;
use rondo_store::records;
use serde_json::Value;

use super::objects::{ChartObject, comparable, is_ordinary};
use crate::Problem;
use crate::lookup::{Answer, Clusters, Target};

/// So many of a chart's objects are looked for, to tell whether it is installed.
const SAMPLE_SIZE: usize = 5;

pub(super) struct PreviousObjects<'a> {
    target: Option<&'a Target>,
    namespace: &'a str,
    /// The output of the current synthesis, if all of it can be read.
    pub output: Option<Vec<Content>>,
    ordinary: HashMap<Identity, Value>,
    hooks: HashMap<Identity, Value>,
}

impl<'a> PreviousObjects<'a> {
    pub async fn read(
        clusters: Option<Clusters<'_>>,
        target: Option<&'a Target>,
        composition: &'a Composition,
    ) -> Result<Self, Problem> {
        let namespace = composition.metadata.namespace.as_deref().unwrap_or_default();
        let output = match clusters {
            Some(clusters) => read_current_output(clusters, composition).await?,
            None => None,
        };

        let mut ordinary = HashMap::new();
        let mut hooks = HashMap::new();
        for content in output.iter().flatten() {
            let Ok(entry) = serde_json::from_str(&content.text) else { continue };
            for manifest in identity::unwrapped(&entry) {
                let known = if is_ordinary(manifest) { &mut ordinary } else { &mut hooks };
                known.insert(Identity::from(&subject(manifest, namespace)), comparable(manifest.clone()));
            }
        }
        Ok(Self { target, namespace, output, ordinary, hooks })
    }

    /// What an object has been; null if it is new.
    pub async fn get(&self, manifest: &Value) -> Result<Value, Problem> {
        let object = subject(manifest, self.namespace);
        let known = if is_ordinary(manifest) { &self.ordinary } else { &self.hooks };
        if let Some(stored) = known.get(&Identity::from(&object)) {
            return Ok(stored.clone());
        }

        let Some(target) = self.target else { return Ok(Value::Null) };
        match target.read(&object).await {
            Answer::Found(live) => Ok(live),
            Answer::Absent => Ok(Value::Null),
            // Either the stored output shows that the object is new, or it cannot be written over any more than read.
            Answer::Forbidden(_) if self.output.is_some() || !is_secret(manifest) => Ok(Value::Null),
            Answer::Forbidden(why) | Answer::Unlisted(why) => {
                Err(Problem::Permanent(format!("cannot keep the values of {}: {why}", identity::describe(&object))))
            }
            Answer::Failed(problem) => Err(problem),
        }
    }

    /// Whether the current synthesis has other ordinary objects than these. False if its output cannot be read.
    pub fn differs_from(&self, objects: &[ChartObject]) -> bool {
        if self.output.is_none() {
            return false;
        }
        let ordinary: Vec<_> = objects.iter().map(|object| &object.manifest).filter(|one| is_ordinary(one)).collect();
        let is_stored = |manifest: &Value| {
            let stored = self.ordinary.get(&Identity::from(&subject(manifest, self.namespace)));
            stored == Some(&comparable(manifest.clone()))
        };
        ordinary.len() != self.ordinary.len() || !ordinary.into_iter().all(is_stored)
    }

    /// Whether a sample of these objects has one that exists as this Composition's, or as that of the release that it
    /// replaces.
    pub async fn any_exists(&self, objects: &[ChartObject]) -> Result<bool, Problem> {
        let Some(target) = self.target else { return Ok(false) };
        let manifests = objects.iter().map(|object| &object.manifest);
        let candidates: Vec<_> = manifests.filter(|manifest| goes_with_its_release(manifest)).collect();

        let step = candidates.len().div_ceil(SAMPLE_SIZE).max(1);
        for manifest in candidates.into_iter().step_by(step) {
            let object = subject(manifest, self.namespace);
            match target.read(&object).await {
                Answer::Found(live) => {
                    if target.owner.replaces_manager_of(&live) || target.owns(&live, &target.normalise(&object).await) {
                        return Ok(true);
                    }
                }
                Answer::Failed(problem) => return Err(problem),
                Answer::Absent | Answer::Forbidden(_) | Answer::Unlisted(_) => {}
            }
        }
        Ok(false)
    }

    /// The highest revision that the Composition has marked any of its objects of these kinds with, or 0. Nothing else
    /// tells it after a restore. The objects are listed, since their names may depend on the revision.
    pub async fn newest_marked_revision(&self, objects: &[ChartObject]) -> Result<i64, Problem> {
        let Some(target) = self.target else { return Ok(0) };
        let ordinary = objects.iter().map(|object| &object.manifest).filter(|manifest| is_ordinary(manifest));
        let list_of = |manifest| ObjectRef { name: String::new(), ..subject(manifest, self.namespace) };

        let mut newest = 0;
        for list in BTreeSet::from_iter(ordinary.map(list_of)) {
            for live in target.list_own(&list).await? {
                newest = newest.max(marks::annotation(&live, keys::RELEASE_REVISION).parse().unwrap_or(0));
            }
        }
        Ok(newest)
    }

    /// Removes the Jobs that have a TTL and do not exist, and returns their names.
    pub async fn leave_out_expired_jobs(&self, objects: &mut Vec<ChartObject>) -> Result<Vec<String>, Problem> {
        let mut expired = Vec::new();
        for object in std::mem::take(objects) {
            let manifest = &object.manifest;
            if is_ordinary(manifest) && update::expires(manifest) && self.get(manifest).await?.is_null() {
                expired.push(identity::describe(&subject(manifest, "")));
            } else {
                objects.push(object);
            }
        }
        Ok(expired)
    }
}

/// Hooks, CRDs and protected objects stay when a release is removed, so they are no sign that it is installed.
fn goes_with_its_release(manifest: &Value) -> bool {
    is_ordinary(manifest) && !marks::protected(manifest) && !is_crd(&subject(manifest, "").kind)
}

/// The manifests of the current synthesis. `None` if there is none, or if any part of it is lost.
async fn read_current_output(
    clusters: Clusters<'_>,
    composition: &Composition,
) -> Result<Option<Vec<Content>>, Problem> {
    let Some(current) = &composition.status.current_synthesis else { return Ok(None) };
    let read = records::slices(clusters.home, composition, Some(current)).await;
    let (slices, missing) = read.map_err(|error| Problem::request_failed("read the current slices", &error))?;

    let contents = stored::read(&slices, clusters.keys, &identity::job(composition, ""));
    if !missing.is_empty() || !contents.unreadable.is_empty() {
        return Ok(None);
    }
    let desired = contents.objects.into_iter().filter(|stored| !stored.deleted);
    Ok(desired.map(|stored| stored.content.ok()).collect())
}
