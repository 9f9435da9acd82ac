//! Which kinds a server has, asked one API version at a time so that a broken group affects only its own kinds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::join_all;
use rondo_api::KindRef;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key};
use rondo_objects::json::text;
use serde_json::Value;
use tokio::time::Instant;

use crate::request::JSON;
use crate::{Cluster, Error, Path};

/// A kind as one server serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The kind and version.
    pub kind: KindRef,
    /// Whether the objects live in namespaces.
    pub namespaced: bool,
    /// The kind's name in paths.
    pub plural: String,
    /// Whether the objects can be listed and deleted.
    pub stored: bool,
}

impl Resource {
    /// The object of this kind that a reference means: without a namespace if the kind has none.
    pub fn normalise(&self, object: &ObjectRef) -> ObjectRef {
        identity::object(&self.kind, &Key::new(self.scope(&object.namespace), &object.name))
    }

    /// The namespace, if the kind has namespaces.
    pub fn scope<'a>(&self, namespace: &'a str) -> &'a str {
        if self.namespaced { namespace } else { "" }
    }

    /// The path of this kind's objects in a namespace, or in all namespaces if that is empty.
    pub fn collection(&self, namespace: &str) -> Path {
        Path::collection(&self.kind.api_version, &self.plural, self.scope(namespace))
    }

    /// The path of one object of this kind.
    pub fn path(&self, namespace: &str, name: &str) -> Path {
        self.collection(namespace).named(name)
    }
}

/// The last answer about each API version. Whoever asks the server holds that version's lock meanwhile.
#[derive(Default)]
pub(crate) struct DiscoveryCache(Mutex<HashMap<String, Entry>>);

type Entry = Arc<tokio::sync::Mutex<Option<Discovered>>>;

struct Discovered {
    /// When the request was sent.
    asked: Instant,
    resources: Result<Vec<Resource>, Error>,
}

impl DiscoveryCache {
    fn entries(&self) -> MutexGuard<'_, HashMap<String, Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Discovered {
    fn find(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        let resources = self.resources.as_ref().map_err(Error::clone)?;
        Ok(resources.iter().find(|resource| resource.kind == *kind).cloned())
    }
}

impl Cluster {
    /// A kind in exactly this version, if the server has it. That a kind is missing is never remembered.
    pub async fn resolve(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        let called = Instant::now();
        let entry = self.server.discovery.entries().entry(kind.api_version.clone()).or_default().clone();
        let mut cached = entry.lock().await;
        if let Some(last) = &*cached {
            let found = last.find(kind);
            // Callers that queued behind one request share the next, whatever it says. The comparison is strict,
            // since on a paused clock an earlier answer can have the same time.
            let asked_since = last.asked > called;
            if asked_since || matches!(found, Ok(Some(_))) {
                return found;
            }
        }

        let asked = Instant::now();
        let resources = self.resources(&kind.api_version).await;
        cached.insert(Discovered { asked, resources }).find(kind)
    }

    /// A kind in exactly this version, if the server has said that it has it. Nothing is asked.
    pub fn known(&self, kind: &KindRef) -> Option<Resource> {
        let entry = self.server.discovery.entries().get(&kind.api_version)?.clone();
        let cached = entry.try_lock().ok()?;
        cached.as_ref()?.find(kind).ok()?
    }

    /// A kind in this version or, failing that, in any other. A version such as `apps/` asks for the preferred one.
    pub async fn resolve_any(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        let names_version = !kind.api_version.is_empty() && !kind.api_version.ends_with('/');
        if names_version && let Some(resource) = self.resolve(kind).await? {
            return Ok(Some(resource));
        }

        let versions = match identity::group(kind) {
            "" => vec!["v1".to_string()],
            group => self.document(&Path::root("/apis").join(group)).await?.iter().flat_map(versions).collect(),
        };
        for version in versions.iter().filter(|version| **version != kind.api_version) {
            if let Some(resource) = self.resolve(&identity::kind(version, &kind.kind)).await? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Forgets what is known of a kind's API version, after the server has denied having it.
    pub fn forget(&self, kind: &KindRef) {
        self.server.discovery.entries().remove(&kind.api_version);
    }

    /// Every kind that a Namespace can hold but Events, each in one version. Fails if any group does not answer.
    pub async fn namespaced_kinds(&self) -> Result<Vec<Resource>, Error> {
        let versions = self.api_versions().await?;
        let mut kinds: Vec<Resource> = Vec::new();
        for resources in join_all(versions.iter().map(|version| self.resources(version))).await {
            for resource in resources?.into_iter().filter(|resource| resource.namespaced && resource.stored) {
                let group = identity::group(&resource.kind);
                let name = resource.kind.kind.as_str();
                if name != "Event" && !kinds.iter().any(|known| identity::is_kind(&known.kind, group, name)) {
                    kinds.push(resource);
                }
            }
        }
        Ok(kinds)
    }

    pub(crate) async fn api_versions(&self) -> Result<Vec<String>, Error> {
        let listed: Value = self.fetch(&Path::root("/apis"), JSON).await?;
        let groups = listed["groups"].as_array().ok_or_else(|| Error::Garbled("it lists no API groups".into()))?;
        Ok(std::iter::once("v1".into()).chain(groups.iter().flat_map(versions)).collect())
    }

    pub(crate) async fn resources(&self, api_version: &str) -> Result<Vec<Resource>, Error> {
        let listed = self.document(&Path::api(api_version)).await?.unwrap_or_default();
        Ok(resources_in(api_version, &listed))
    }

    /// Reads a discovery document. A 404 is believed only if the server's own list of groups agrees.
    async fn document(&self, path: &Path) -> Result<Option<Value>, Error> {
        match self.fetch(path, JSON).await {
            Err(error) if error.code() == 404 => {
                let is_listed = self.api_versions().await?.iter().any(|version| Path::api(version) == *path);
                if is_listed { Err(error) } else { Ok(None) }
            }
            other => other.map(Some),
        }
    }
}

/// The versions of an API group, most preferred first.
fn versions(group: &Value) -> impl Iterator<Item = String> {
    group["versions"].as_array().into_iter().flatten().map(|version| text(version, "/groupVersion").to_string())
}

/// The kinds of a discovery document. Where several resources have one kind, the stored one comes first: OpenShift
/// lists `processedtemplates`, which only takes a `create`, before `templates`.
fn resources_in(api_version: &str, listed: &Value) -> Vec<Resource> {
    let mut resources = Vec::new();
    for entry in listed["resources"].as_array().into_iter().flatten() {
        let plural = text(entry, "/name");
        let is_subresource = plural.contains('/');
        if is_subresource {
            continue;
        }
        let has_verb = |verb: &str| entry["verbs"].as_array().is_some_and(|verbs| verbs.contains(&verb.into()));
        resources.push(Resource {
            kind: identity::kind(api_version, text(entry, "/kind")),
            namespaced: entry["namespaced"] == true,
            plural: plural.into(),
            stored: has_verb("list") && has_verb("delete"),
        });
    }
    resources.sort_by_key(|resource| !resource.stored);
    resources
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_two_resources_with_one_kind_the_stored_one_is_found_first() {
        let listed = json!({"resources": [
            {"name": "processedtemplates", "kind": "Template", "verbs": ["create"]},
            {"name": "templates/status", "kind": "Template", "verbs": ["list", "delete"]},
            {"name": "templates", "kind": "Template", "verbs": ["create", "delete", "get", "list"]},
        ]});
        let plurals = resources_in("template.openshift.io/v1", &listed).into_iter().map(|resource| resource.plural);
        assert_eq!(Vec::from_iter(plurals), ["templates", "processedtemplates"]);
    }
}
