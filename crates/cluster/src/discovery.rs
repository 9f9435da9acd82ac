//! Which kinds a server has, asked one API version at a time so that a broken group affects only its own kinds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use http::Method;
use rondo_api::KindRef;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Key, text};
use serde_json::Value;
use tokio::time::Instant;

use crate::{Cluster, Error, JSON, Path};

/// A kind as one server serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    /// The kind and version.
    pub kind: KindRef,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Its name in paths.
    pub plural: String,
    /// Whether its objects can be listed and deleted.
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

    /// Its objects in a namespace; in all of them if that is empty.
    pub fn collection(&self, namespace: &str) -> Path {
        Path::collection(&self.kind.api_version, &self.plural, self.scope(namespace))
    }

    /// One of its objects.
    pub fn path(&self, namespace: &str, name: &str) -> Path {
        self.collection(namespace).named(name)
    }
}

/// One answer about an API version, and when it was asked for.
type Answer = Option<(Instant, Result<Vec<Resource>, Error>)>;

#[derive(Default)]
pub(crate) struct Cache(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Answer>>>>);

impl Cache {
    fn slots(&self) -> std::sync::MutexGuard<'_, HashMap<String, Arc<tokio::sync::Mutex<Answer>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cluster {
    /// A kind in exactly this version, if the server has it. Only "yes" is remembered.
    pub async fn resolve(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        let asked = Instant::now();
        let slot = self.shared.discovery.slots().entry(kind.api_version.clone()).or_default().clone();
        let mut answer = slot.lock().await;
        let find = |resources: &[Resource]| resources.iter().find(|resource| resource.kind == *kind).cloned();
        match &*answer {
            Some((_, Ok(resources))) if find(resources).is_some() => return Ok(find(resources)),
            // Those who queued behind one request share the next.
            Some((time, known)) if *time > asked => return known.clone().map(|_| None),
            _ => {}
        }
        let (time, fresh) = (Instant::now(), self.resources(&kind.api_version).await);
        *answer = Some((time, fresh.clone()));
        fresh.map(|resources| find(&resources))
    }

    /// A kind in exactly this version, if the server has said that it has it. Nothing is asked.
    pub fn known(&self, kind: &KindRef) -> Option<Resource> {
        let slot = self.shared.discovery.slots().get(&kind.api_version)?.clone();
        let answer = slot.try_lock().ok()?;
        answer.as_ref()?.1.as_ref().ok()?.iter().find(|resource| resource.kind == *kind).cloned()
    }

    /// A kind in this version or, failing that, in any other. A version such as `apps/` asks for the preferred one.
    pub async fn resolve_any(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        let named = !kind.api_version.is_empty() && !kind.api_version.ends_with('/');
        if named && let Some(resource) = self.resolve(kind).await? {
            return Ok(Some(resource));
        }
        let versions = match identity::group(kind) {
            "" => vec!["v1".to_string()],
            group => self.optional(&Path::root("/apis").join(group)).await?.iter().flat_map(versions).collect(),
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
        self.shared.discovery.slots().remove(&kind.api_version);
    }

    /// Every kind that a Namespace can hold, each in one version. A group that does not answer fails it.
    pub async fn namespaced_kinds(&self) -> Result<Vec<Resource>, Error> {
        let versions = self.api_versions().await?;
        let mut kinds: Vec<Resource> = Vec::new();
        for resources in join_all(versions.iter().map(|version| self.resources(version))).await {
            for resource in resources?.into_iter().filter(|resource| resource.namespaced && resource.stored) {
                let (group, name) = (identity::group(&resource.kind), resource.kind.kind.as_str());
                if name != "Event" && !kinds.iter().any(|known| identity::is_kind(&known.kind, group, name)) {
                    kinds.push(resource);
                }
            }
        }
        Ok(kinds)
    }

    pub(crate) async fn api_versions(&self) -> Result<Vec<String>, Error> {
        let groups: Value = self.call(Method::GET, &Path::root("/apis"), JSON, None).await?;
        let groups = groups["groups"].as_array().ok_or_else(|| Error::Garbled("it lists no API groups".into()))?;
        Ok(std::iter::once("v1".into()).chain(groups.iter().flat_map(versions)).collect())
    }

    pub(crate) async fn resources(&self, api_version: &str) -> Result<Vec<Resource>, Error> {
        let listed = self.optional(&Path::api(api_version)).await?.unwrap_or_default();
        Ok(resources_in(api_version, &listed))
    }

    /// Reads a discovery document. A 404 is believed only if the server's own list of groups agrees.
    async fn optional(&self, path: &Path) -> Result<Option<Value>, Error> {
        match self.call(Method::GET, path, JSON, None).await {
            Err(error) if error.code() == 404 => {
                let listed = self.api_versions().await?;
                if listed.iter().any(|version| Path::api(version) == *path) { Err(error) } else { Ok(None) }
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
    let resource = |entry: &Value| Resource {
        kind: identity::kind(api_version, text(entry, "/kind")),
        namespaced: entry["namespaced"] == true,
        plural: text(entry, "/name").into(),
        stored: ["list", "delete"]
            .iter()
            .all(|verb| entry["verbs"].as_array().is_some_and(|verbs| verbs.contains(&(*verb).into()))),
    };
    let all = listed["resources"].as_array().into_iter().flatten().map(resource);
    let mut resources: Vec<_> = all.filter(|resource| !resource.plural.contains('/')).collect();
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
