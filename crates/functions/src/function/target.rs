//! What a function may see of the cluster that its objects go to.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, KindRef, Lookup};
use rondo_cluster::{Cluster, Error, Resource};
use rondo_manifest::marks::{Owner, Ownership};
use rondo_objects::target::managed_cluster;
use rondo_objects::{identity, lookups};
use rondo_slices::codec::Cipher;
use rondo_store::targets::{Targets, Unavailable};
use serde_json::Value;

use super::{Problem, inputs};
use crate::helm::Capabilities;

/// How long one survey of a cluster serves a fleet.
const SURVEY_LIFE: Duration = Duration::from_secs(10);
const DOING: &str = "learn the target's version and APIs";
const REACHING: &str = "reach the target";

/// The clusters around a run.
#[derive(Clone, Copy)]
pub struct Clusters<'a> {
    /// The one that holds the Compositions.
    pub home: &'a Cluster,
    /// Those that objects go to.
    pub targets: &'a Targets,
    /// What opens the slices.
    pub keys: &'a dyn Cipher,
    /// The field manager that writes objects.
    pub manager: &'a str,

    /// Whether the output is only shown.
    pub preview: bool,
}

/// A Composition's target, read with its rights.
pub struct Target<'a> {
    cluster: Cluster,
    pub owner: Owner,
    listed: &'a [Lookup],
    /// The client asks the server anew for each of these, which once in a run is enough.
    unserved: RefCell<BTreeSet<KindRef>>,
}

/// What came of a lookup.
#[derive(Clone)]
pub enum Answer {
    Found(Value),
    Absent,
    /// The server refuses it, for this reason.
    Denied(String),
    /// The Synthesizer does not allow it, and this would.
    Unlisted(String),
    Failed(Problem),
}

/// The lookups of one run. The same question gets the same answer throughout.
pub type Answers = RefCell<BTreeMap<ObjectRef, Answer>>;

impl<'a> Target<'a> {
    /// `None` behind a hub, which can say nothing about the cluster that it manages.
    pub async fn of(
        clusters: &Clusters<'_>,
        composition: &Composition,
        listed: &'a [Lookup],
    ) -> Result<Option<Self>, Problem> {
        if managed_cluster(composition).is_some() {
            return Ok(None);
        }
        let cluster = clusters.targets.connect_as(composition).await.map_err(|why| match why {
            Unavailable::Failed(error) => Problem::of(REACHING, &error),
            _ => Problem::Lasting(format!("cannot {REACHING}: {why}")),
        })?;
        Ok(Some(Self {
            cluster,
            owner: Owner::of(composition, "", clusters.manager),
            listed,
            unserved: RefCell::default(),
        }))
    }

    pub async fn capabilities(&self, composition: &Composition) -> Result<Capabilities, Problem> {
        // A dependency may have installed a CRD a moment ago, and nothing would bring a second synthesis.
        let eager = composition.status.current_synthesis.is_none() && !composition.spec.depends_on.is_empty();
        let survey = self.cluster.survey(if eager { Duration::ZERO } else { SURVEY_LIFE }).await;
        let survey = survey.map_err(|error| Problem::of(DOING, &error))?;
        let mut found = Capabilities { version: survey.version.clone(), ..Capabilities::default() };
        for (api, kinds) in &survey.apis {
            let kinds = kinds.clone().unwrap_or_else(|error| {
                found.broken.push((api.clone(), error.to_string()));
                // Those that the Composition has objects of were there before it broke.
                let used = composition.status.target.kinds.iter().filter(|kind| kind.api_version == *api);
                used.map(|kind| kind.kind.clone()).collect()
            });
            found.apis.insert(api.clone(), kinds.into_iter().collect());
        }
        Ok(found)
    }

    async fn resolve(&self, kind: &KindRef) -> Result<Option<Resource>, Error> {
        let resource = if self.unserved.borrow().contains(kind) { None } else { self.cluster.resolve(kind).await? };
        self.unserved.borrow_mut().extend(resource.is_none().then(|| kind.clone()));
        Ok(resource)
    }

    /// Reads an object, or with an empty name a list, for Rondo's own use. Also returns it without a false namespace.
    pub async fn read(&self, object: &ObjectRef) -> (ObjectRef, Answer) {
        let refusal = |error: Error| match error.code() {
            403 => Answer::Denied(error.to_string()),
            _ => Answer::Failed(Problem::of(&format!("look up {}", lookups::asked(object)), &error)),
        };
        let resource = match self.resolve(&object.kind).await {
            Ok(Some(resource)) if !resource.namespaced || !object.namespace.is_empty() || object.name.is_empty() => {
                resource
            }
            other => return (object.clone(), other.map_or_else(refusal, |_| Answer::Absent)),
        };
        let answer = if object.name.is_empty() {
            match inputs::list(&self.cluster, &resource, &object.namespace, "").await {
                Ok(Some(list)) => Answer::Found(list),
                Ok(None) => Answer::Failed(inputs::too_many(&format!("the lookup of {}", lookups::asked(object)))),
                Err(error) => refusal(error),
            }
        } else {
            let found = self.cluster.get(&resource.path(&object.namespace, &object.name)).await;
            found.map_or_else(refusal, |found| found.map_or(Answer::Absent, Answer::Found))
        };
        (resource.normalise(object), answer)
    }

    /// The answer for an object that was not found. It is not absent if the cluster has its kind in another version.
    pub async fn in_another_version(&self, object: &ObjectRef) -> Answer {
        let any = identity::kind(&format!("{}/", identity::group(&object.kind)), &object.kind.kind);
        if !self.unserved.borrow().contains(&object.kind) || self.unserved.borrow().contains(&any) {
            return Answer::Absent;
        }
        let doing = format!("look up {} in {}", lookups::asked(object), object.kind.api_version);
        match self.cluster.resolve_any(&any).await {
            Ok(None) => {
                self.unserved.borrow_mut().insert(any);
                Answer::Absent
            }
            // Its CRD has come just now.
            Ok(Some(served)) if served.kind == object.kind => {
                Answer::Failed(Problem::Passing(format!("cannot {doing} yet")))
            }
            Ok(Some(served)) => {
                Answer::Failed(Problem::Lasting(format!("cannot {doing}: the cluster has {}", served.kind.api_version)))
            }
            Err(error) => Answer::Failed(Problem::of(&doing, &error)),
        }
    }

    /// An object without a namespace if its kind has none.
    pub async fn normalise(&self, object: &ObjectRef) -> ObjectRef {
        let resource = self.resolve(&object.kind).await.ok().flatten();
        resource.map_or(object.clone(), |resource| resource.normalise(object))
    }

    /// Reads for the function, which may see its Composition's namespace and objects, and what its Synthesizer lists.
    pub async fn look_up(&self, object: &ObjectRef) -> Answer {
        let real = self.normalise(object).await;
        let denied = || Answer::Unlisted(lookups::advice(&real));
        match lookups::allowed(&real, &self.owner.key.namespace, self.listed) {
            true => self.read(object).await.1,
            false if object.name.is_empty() => denied(),
            false => match self.read(object).await.1 {
                Answer::Found(live) if self.owner.judge(&live, &real, None) == Ownership::Marked => Answer::Found(live),
                failed @ Answer::Failed(_) => failed,
                _ => denied(),
            },
        }
    }
}
