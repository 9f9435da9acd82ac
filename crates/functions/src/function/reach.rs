//! Refuses an output that reaches further than its instance may.

use std::collections::{BTreeMap, BTreeSet};

use rondo_api::messages::ObjectRef;
use rondo_api::{API_VERSION, Reach, Synthesizer};
use rondo_manifest::marks::Owner;
use rondo_objects::identity::{self, Key, subject};
use rondo_objects::target::managed_cluster;
use rondo_objects::{lookups, scope};
use rondo_reconcile::reach::{self, Permission};
use rondo_slices::codec::Content;
use rondo_slices::stored;
use rondo_status::inputs;
use rondo_store::records;
use serde_json::{Value, json};

use super::target::Answer;
use super::{Call, Problem};

/// Every cluster has these.
const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

/// Whose a Namespace is that an output uses.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Itself,
    Another,
    /// It does not exist and is not in the output, or it is behind a hub.
    Unknown,
}

impl Call<'_, '_> {
    /// Checks an output against the Composition's reach, if that is limited, and passes it on to nested Compositions.
    pub(super) async fn confine(&self, manifests: &mut [Content]) -> Result<Option<Reach>, Problem> {
        let Some(mut reach) = reach::of(self.composition, self.synthesizer) else { return Ok(None) };
        let reach = match self.check_reach(reach.clone(), manifests).await {
            // A rollback has to work even if its revision was made before `writes` was written.
            Err(Problem::Lasting(_)) if let Some(later) = self.later_synthesizer().await? => {
                reach.writes.extend(later.spec.writes);
                self.check_reach(reach, manifests).await?
            }
            checked => checked?,
        };
        for content in manifests.iter_mut().filter(|content| content.text.contains(API_VERSION)) {
            if let Ok(mut manifest) = serde_json::from_str(&content.text) {
                reach::pass_on(&reach, &self.job.into(), &mut manifest);
                content.text = manifest.to_string();
            }
        }
        Ok(Some(reach))
    }

    /// Refuses an input that a parent has bound outside its reach, since an instance may have chosen the namespace.
    pub(super) async fn check_bindings(&self) -> Result<(), Problem> {
        let reach = reach::of(self.composition, self.synthesizer).unwrap_or_default();
        if reach.parents.is_empty() {
            return Ok(());
        }
        let spec = &self.synthesizer.spec;
        for reference in spec.refs.iter().filter(|reference| inputs::takes_a_binding(reference)) {
            let Some(bound) = inputs::bound(reference, self.composition) else { continue };
            let object = identity::object(&inputs::kind(reference), &bound);
            let is_allowed = lookups::allowed(&object, &self.job.namespace, &spec.lookups)
                || reach::permission(&reach, &self.job.namespace, &object) == Permission::Granted
                || self.holder(&bound.namespace, false, &reach).await? == Holder::Itself;
            if !is_allowed {
                return Err(Problem::Lasting(format!(
                    "input {:?} is bound to {bound}, beyond the namespaces of its instance, and the Synthesizer's {}",
                    reference.key,
                    lookups::advice(&object)
                )));
            }
        }
        Ok(())
    }

    /// The Synthesizer as it now is, if an earlier revision of it is being rendered.
    async fn later_synthesizer(&self) -> Result<Option<Synthesizer>, Problem> {
        let Some(clusters) = &self.runtimes.clusters else { return Ok(None) };
        let rendered = &self.synthesizer.metadata;
        let present = records::get::<Synthesizer>(clusters.home, &Key::of(rendered)).await;
        let present = present.map_err(|error| Problem::of("read the Synthesizer", &error))?;
        Ok(present.filter(|present| {
            present.metadata.generation > rendered.generation || present.metadata.uid != rendered.uid
        }))
    }

    /// Returns the reach with the Namespaces that the output has been found to own.
    async fn check_reach(&self, mut reach: Reach, manifests: &[Content]) -> Result<Reach, Problem> {
        let heads = heads(manifests);
        let crds = Vec::from_iter(heads.iter().filter(|head| identity::is_crd(&subject(head, "").kind)));
        let made = heads.iter().filter(|head| !identity::is_patch(head)).map(|head| subject(head, ""));
        let made = BTreeSet::from_iter(made.filter(|one| identity::is_namespace(&one.kind)).map(|one| one.name));

        let mut holders = BTreeMap::new();
        let mut refused = Vec::new();
        for head in &heads {
            let object = self.with_real_scope(subject(head, &self.job.namespace), &crds).await?;
            let is_allowed = match reach::permission(&reach, &self.job.namespace, &object) {
                Permission::Granted => true,
                Permission::Refused => false,
                Permission::IfOwn(name) => {
                    if !holders.contains_key(name) {
                        holders.insert(name.to_owned(), self.holder(name, made.contains(name), &reach).await?);
                    }
                    holders[name] == Holder::Itself
                }
            };
            if !is_allowed {
                refused.push(object);
            }
        }

        let held_by = |wanted| {
            Vec::from_iter(holders.iter().filter(|(_, holder)| **holder == wanted).map(|(name, _)| name.clone()))
        };
        if !refused.is_empty() {
            return Err(Problem::Lasting(reach::refusal(&self.job.into(), &refused, &held_by(Holder::Another))));
        }
        reach.namespaces = held_by(Holder::Itself);
        Ok(reach)
    }

    /// An object without its namespace if its kind is known to have none. The applier knows the rest.
    async fn with_real_scope(&self, object: ObjectRef, crds: &[&Value]) -> Result<ObjectRef, Problem> {
        let is_namespaced = match scope::namespaced(&object.kind, crds) {
            Some(known) => known,
            None if let Some(target) = self.sight.reachable_target().await? => {
                return Ok(target.normalise(&object).await);
            }
            None => {
                let all_crds = identity::object(
                    &identity::kind("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
                    &Key::default(),
                );
                let given = self.runtimes.files.and_then(|files| files(&all_crds)).unwrap_or_default();
                scope::namespaced(&object.kind, &Vec::from_iter(given["items"].as_array().into_iter().flatten()))
                    != Some(false)
            }
        };
        Ok(if is_namespaced { object } else { ObjectRef { namespace: String::new(), ..object } })
    }

    async fn holder(&self, name: &str, is_in_output: bool, reach: &Reach) -> Result<Holder, Problem> {
        let namespace = identity::namespace(name);
        let live = match (self.sight.reachable_target().await?, self.runtimes.files) {
            (Some(target), _) => match target.read(&namespace).await.1 {
                Answer::Found(live) => Some(live),
                Answer::Absent => None,
                Answer::Denied(why) | Answer::Unlisted(why) if is_in_output => {
                    return Err(Problem::Lasting(format!("cannot tell whose the Namespace {name} is: {why}")));
                }
                Answer::Denied(_) | Answer::Unlisted(_) => return Ok(Holder::Unknown),
                Answer::Failed(problem) => return Err(problem),
            },
            (None, _) if managed_cluster(self.composition).is_some() => return Ok(Holder::Unknown),
            (None, Some(_)) if BUILT_IN_NAMESPACES.contains(&name) || name == self.job.namespace => Some(json!({})),
            (None, files) => files.and_then(|files| files(&namespace)),
        };
        Ok(match live {
            Some(live) if reach::counts_as_own(reach, &Owner::of(self.composition, "", ""), &live) => Holder::Itself,
            Some(_) => Holder::Another,
            None if is_in_output => Holder::Itself,
            None => Holder::Unknown,
        })
    }
}

/// What names each object of an output, each of its hooks, and each Composition whose deletion it would hold up.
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

/// The dependencies of a nested Composition that name a namespace.
fn dependencies(manifest: &Value) -> impl Iterator<Item = Value> {
    let all = manifest["spec"]["dependsOn"].as_array().into_iter().flatten();
    all.filter(|dependency| identity::is_own(manifest, "Composition") && dependency["namespace"].is_string())
        .map(|dependency| json!({"apiVersion": API_VERSION, "kind": "Composition", "metadata": dependency}))
}
