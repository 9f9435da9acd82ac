//! Resolves the lookups of every kind of function.
//!
//! A lookup names an object or, with an empty name, a list. The [`Resolver`] checks that the function may see it,
//! reads it from the target or from the user's files, and notes any secret values in it. It remembers each answer, so
//! the same lookup gets the same answer throughout a run, and the status can record what the output depends on.
//!
//! A function may see its Composition's namespace, the Composition's own objects, and what `spec.lookups` lists. A
//! chart may also probe for what sort of cluster it is in.

mod answers;
mod secrets;
mod target;

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, LookedUp, Lookup};
use rondo_objects::{builtin, identity, lookups};
use rondo_slices::output::check_identity;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, mpsc};

use self::answers::refusal;
pub(crate) use self::answers::{Answer, Answers};
pub(crate) use self::secrets::SecretsRead;
pub use self::target::Clusters;
pub(crate) use self::target::Target;
use crate::{Error, Invocation, Problem};

/// The most objects and lists that one run may look up.
const MAX_LOOKUPS: usize = 1000;

/// Lays a user's files over what a lookup has found in a cluster, if anything. An empty name asks for a list.
pub type Files<'a> = &'a dyn Fn(&ObjectRef, Option<Value>) -> Option<Value>;

/// What a template may see of the objects that it looks up.
#[derive(Clone, Copy)]
pub(crate) enum Visibility {
    Everything,
    /// For `spec.outputs`, whose result is readable in the status.
    WithoutSecrets,
}

/// The lookups of one run.
pub(crate) struct Resolver<'a> {
    pub clusters: Option<Clusters<'a>>,
    pub files: Option<Files<'a>>,
    pub secrets: Rc<SecretsRead>,
    composition: &'a Composition,
    /// `spec.lookups`.
    allowed: &'a [Lookup],
    /// Connected on first use, since most functions look nothing up.
    target: OnceCell<Option<Target>>,
    answers: RefCell<Answers>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        clusters: Option<Clusters<'a>>,
        files: Option<Files<'a>>,
        composition: &'a Composition,
        allowed: &'a [Lookup],
        secrets: Rc<SecretsRead>,
    ) -> Self {
        Self { clusters, files, secrets, composition, allowed, target: OnceCell::new(), answers: RefCell::default() }
    }

    /// A resolver with the same rights and secrets, whose answers are not recorded in the status. It serves the
    /// `lookup` calls inside a chart, which Rondo does not follow.
    pub fn unfollowed(&self) -> Self {
        Self::new(self.clusters, self.files, self.composition, self.allowed, self.secrets.clone())
    }

    /// A lookup of a template or a program. It gives an empty mapping if there is no such object, and it fails if the
    /// lookup is malformed, passes the limit, or cannot be answered.
    pub async fn look_up(&self, object: ObjectRef) -> Result<Value, Problem> {
        let object = with_default_namespace(object, self.namespace());
        check_well_formed(&object)?;
        let target = self.target().await?;
        if target.is_none() && self.clusters.is_some() {
            return Err(Problem::in_function("a lookup cannot cross a ManifestWork hub; bind the object as an input"));
        }
        let object = match target {
            Some(target) => target.normalise(&object).await,
            None => with_builtin_scope(object),
        };

        let read = async {
            self.check_limit()?;
            Ok(match (self.read_if_allowed(&object, target).await, target) {
                (Answer::Absent, Some(target)) => target.check_other_versions(&object).await,
                (answer, _) => answer,
            })
        };
        match self.remembered(&object, read).await? {
            Answer::Found(found) => Ok(found),
            Answer::Absent => Ok(json!({})),
            // This may be an object of the Composition's own that has yet to be created. The output will tell.
            Answer::Unlisted(_) if !object.name.is_empty() => Ok(json!({})),
            Answer::Unlisted(why) | Answer::Forbidden(why) => Err(refusal(&object, &why)),
            Answer::Failed(problem) => Err(problem),
        }
    }

    /// A lookup of Helm's. It is taken as the chart spelled it, and finds nothing without a target, as under
    /// `helm template`. The caller must check the answer for a failure or a refusal.
    pub async fn look_up_for_helm(&self, object: &ObjectRef) -> Answer {
        let Some(Some(target)) = self.target.get() else { return Answer::Absent };
        let read = async {
            if self.is_probe(object) {
                return Ok(self.with_files(&target.normalise(object).await, target.read(object).await));
            }
            Ok(self.read_if_allowed(object, Some(target)).await)
        };
        self.remembered(object, read).await.unwrap_or_else(Answer::Failed)
    }

    /// Whether a lookup is allowed only because a chart makes it.
    pub fn is_probe(&self, object: &ObjectRef) -> bool {
        lookups::is_probe(object, self.namespace(), self.allowed)
    }

    /// Runs a template, and answers its lookups meanwhile.
    pub async fn serve<T>(
        &self,
        invocation: Invocation,
        visibility: Visibility,
        run: impl AsyncFnOnce(Invocation) -> Result<T, Error>,
    ) -> Result<T, Problem> {
        let (asker, mut requests) = mpsc::unbounded_channel();
        let invocation = Invocation { asker: Some(asker), ..invocation };
        let answer_until_failure = async {
            while let Some((object, reply)) = requests.recv().await {
                let found = self.look_up(object).await?;
                let _ = reply.send(match visibility {
                    Visibility::Everything => found,
                    Visibility::WithoutSecrets => self.secrets.redact_for_outputs(found),
                });
            }
            std::future::pending().await
        };
        // A failed lookup also fails the template, with a less useful message, so the lookup's failure goes first.
        tokio::select! {
            biased;
            failure = answer_until_failure => failure,
            result = run(invocation) => Ok(result?),
        }
    }

    /// The Composition's target. `None` if there are only files, or if the target is behind a ManifestWork hub.
    pub async fn target(&self) -> Result<Option<&Target>, Problem> {
        let Some(clusters) = &self.clusters else { return Ok(None) };
        let target = self.target.get_or_try_init(|| Target::connect(clusters, self.composition)).await?;
        Ok(target.as_ref())
    }

    /// The answers so far. Drop the result before the next lookup.
    pub fn answers(&self) -> Ref<'_, Answers> {
        self.answers.borrow()
    }

    /// What has been looked up, as the status records it.
    pub fn records(&self) -> Vec<LookedUp> {
        let target = self.target.get().and_then(Option::as_ref);
        self.answers().records(|live| target.is_some_and(|target| target.owns(live, &identity::subject(live, ""))))
    }

    /// The Composition's namespace.
    pub fn namespace(&self) -> &str {
        self.composition.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn check_limit(&self) -> Result<(), Problem> {
        if self.answers().len() < MAX_LOOKUPS {
            return Ok(());
        }
        Err(Problem::in_function(format!(
            "it makes more than the limit of {MAX_LOOKUPS} lookups; look up a list instead of its objects"
        )))
    }

    /// The earlier answer to a lookup. If there is none, `read` gives it, and it is kept for the rest of the run.
    async fn remembered(
        &self,
        object: &ObjectRef,
        read: impl Future<Output = Result<Answer, Problem>>,
    ) -> Result<Answer, Problem> {
        if let Some(answer) = self.answers().get(object) {
            return Ok(answer.clone());
        }
        let answer = read.await?;
        if let Answer::Found(found) = &answer {
            self.secrets.learn(found);
        }
        self.answers.borrow_mut().insert(object.clone(), answer.clone());
        Ok(answer)
    }

    /// Reads with the function's rights: from the target, or from the files if there is none.
    async fn read_if_allowed(&self, object: &ObjectRef, target: Option<&Target>) -> Answer {
        let is_allowed = |object| lookups::allowed(object, self.namespace(), self.allowed);
        let unlisted = |object| Answer::Unlisted(lookups::advice(object));

        let Some(target) = target else {
            if !is_allowed(object) {
                return unlisted(object);
            }
            return self.with_files(object, Answer::Absent);
        };

        let normalised = target.normalise(object).await;
        if is_allowed(&normalised) {
            return self.with_files(&normalised, target.read(object).await);
        }
        if object.name.is_empty() {
            return unlisted(&normalised);
        }
        // The Composition's own objects may be seen wherever they lie, and only the object can say whose it is.
        match target.read(object).await {
            Answer::Found(live) if target.owns(&live, &normalised) => Answer::Found(live),
            Answer::Failed(problem) => Answer::Failed(problem),
            _ => unlisted(&normalised),
        }
    }

    /// An answer as it would be once the user's files are applied.
    fn with_files(&self, object: &ObjectRef, answer: Answer) -> Answer {
        let Some(files) = self.files else { return answer };
        let found = match answer {
            Answer::Found(live) => files(object, Some(live)),
            Answer::Absent => files(object, None),
            refusal => return refusal,
        };
        found.map_or(Answer::Absent, Answer::Found)
    }
}

/// A single object defaults to the Composition's namespace. A list with no namespace spans all of them.
fn with_default_namespace(mut object: ObjectRef, namespace: &str) -> ObjectRef {
    if object.namespace.is_empty() && !object.name.is_empty() {
        object.namespace = namespace.into();
    }
    object
}

/// Drops the namespace if the kind is a built-in one that has none.
fn with_builtin_scope(mut object: ObjectRef) -> ObjectRef {
    if builtin::namespaced(identity::group(&object.kind), &object.kind.kind) == Some(false) {
        object.namespace.clear();
    }
    object
}

fn check_well_formed(object: &ObjectRef) -> Result<(), Problem> {
    // A list has no name, so any valid one stands in for it.
    let name = if object.name.is_empty() { "all" } else { &object.name };
    let manifest = json!({
        "apiVersion": object.kind.api_version,
        "kind": object.kind.kind,
        "metadata": {"name": name, "namespace": object.namespace},
    });
    check_identity(&manifest).map_err(|why| Problem::in_function(format!("a lookup {why}")))
}

#[cfg(test)]
mod tests;
