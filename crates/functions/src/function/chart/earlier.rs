//! What a chart's objects have been so far: in the current slices, or else in the cluster.

use std::collections::HashMap;

use rondo_api::Composition;
use rondo_manifest::desired::fold_string_data;
use rondo_manifest::marks::{self, Ownership};
use rondo_manifest::stub::HELM_HOOK;
use rondo_objects::identity::{self, Identity, is_crd, is_hooks, is_secret, subject};
use rondo_slices::codec::Content;
use rondo_slices::stored;
use rondo_store::records;
use serde_json::Value;

use crate::chart::objects::Sourced;
use crate::function::Problem;
use crate::function::target::{Answer, Clusters, Target};

/// So many of a chart's objects are looked for, to tell whether it is installed.
const SAMPLE: usize = 5;

pub struct Earlier<'a> {
    target: Option<&'a Target<'a>>,
    namespace: &'a str,
    /// The output of the current synthesis, if all of it can be read.
    pub output: Option<Vec<Content>>,
    manifests: HashMap<Identity, Value>,
    hooks: HashMap<Identity, Value>,
}

/// Whether an object is neither a hook nor a list of them.
pub fn is_ordinary(object: &Value) -> bool {
    marks::annotation(object, HELM_HOOK).is_empty() && !is_hooks(&subject(object, "").kind)
}

/// An object in the form in which two of them can be compared.
pub fn comparable(mut object: Value) -> Value {
    if is_secret(&object) {
        fold_string_data(&mut object);
    }
    object
}

impl<'a> Earlier<'a> {
    pub async fn read(
        clusters: Option<&Clusters<'_>>,
        target: Option<&'a Target<'a>>,
        composition: &'a Composition,
    ) -> Result<Self, Problem> {
        let namespace = composition.metadata.namespace.as_deref().unwrap_or_default();
        let mut earlier = Self { target, namespace, output: None, manifests: HashMap::new(), hooks: HashMap::new() };
        let Some((clusters, current)) = clusters.zip(composition.status.current_synthesis.as_ref()) else {
            return Ok(earlier);
        };
        let (slices, missing) = match records::slices(clusters.home, composition, Some(current)).await {
            // The roles of an earlier release did not allow it.
            Err(error) if error.code() == 403 => return Ok(earlier),
            read => read.map_err(|error| Problem::of("read the current slices", &error))?,
        };
        let contents = stored::read(&slices, clusters.keys, &identity::job(composition, ""));
        let wanted = contents.objects.into_iter().filter(|stored| !stored.deleted).map(|stored| stored.content.ok());
        earlier.output = wanted.collect::<Option<_>>().filter(|_| missing.is_empty() && contents.unreadable.is_empty());
        let manifests =
            earlier.output.iter().flatten().filter_map(|content| serde_json::from_str::<Value>(&content.text).ok());
        for manifest in Vec::from_iter(manifests).iter().flat_map(identity::unwrapped) {
            let known = if is_ordinary(manifest) { &mut earlier.manifests } else { &mut earlier.hooks };
            known.insert((&subject(manifest, namespace)).into(), comparable(manifest.clone()));
        }
        Ok(earlier)
    }

    /// What an object has been; null if it is new.
    pub async fn of(&self, object: &Value) -> Result<Value, Problem> {
        let named = subject(object, self.namespace);
        let known = if is_ordinary(object) { &self.manifests } else { &self.hooks };
        match (known.get(&(&named).into()), self.target) {
            (None, Some(target)) => match target.read(&named).await.1 {
                Answer::Found(live) => Ok(live),
                Answer::Absent => Ok(Value::Null),
                // It cannot be written over either, or it is new.
                Answer::Denied(_) if self.output.is_some() || !is_secret(object) => Ok(Value::Null),
                Answer::Denied(why) | Answer::Unlisted(why) => {
                    Err(Problem::Lasting(format!("cannot keep the values of {}: {why}", identity::describe(&named))))
                }
                Answer::Failed(problem) => Err(problem),
            },
            (stored, _) => Ok(stored.cloned().unwrap_or_default()),
        }
    }

    /// Whether the current synthesis has other ordinary objects than these. False if that cannot be told.
    pub fn differs(&self, objects: &[Sourced]) -> bool {
        let objects = Vec::from_iter(objects.iter().map(|(object, _)| object).filter(|object| is_ordinary(object)));
        let same = |object: &&Value| {
            self.manifests.get(&(&subject(object, self.namespace)).into()) == Some(&comparable(Value::clone(object)))
        };
        self.output.is_some() && !(objects.len() == self.manifests.len() && objects.iter().all(same))
    }

    /// Whether some of these objects exist as this Composition's, or as those of a Helm release of its name. What is
    /// kept when a release goes is no sign of one.
    pub async fn exist(&self, objects: &[Sourced]) -> Result<bool, Problem> {
        let Some(target) = self.target else { return Ok(false) };
        let telling =
            |object: &&Value| is_ordinary(object) && !marks::protected(object) && !is_crd(&subject(object, "").kind);
        let telling = Vec::from_iter(objects.iter().map(|(object, _)| object).filter(telling));
        for object in telling.iter().step_by(telling.len().div_ceil(SAMPLE).max(1)) {
            match target.read(&subject(object, self.namespace)).await {
                (named, Answer::Found(live))
                    if target.owner.was_helms(&live)
                        || target.owner.judge(&live, &named, None) == Ownership::Marked =>
                {
                    return Ok(true);
                }
                (_, Answer::Failed(problem)) => return Err(problem),
                _ => {}
            }
        }
        Ok(false)
    }
}
