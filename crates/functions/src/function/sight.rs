//! Answers the lookups of a template or a program, and remembers them so that they can be followed.

use std::cell::RefCell;
use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, LookedUp, Lookup, keys};
use rondo_manifest::marks::{self, Ownership};
use rondo_objects::identity::{self, Identity, Key, subject, text};
use rondo_objects::{builtin, lists, lookups};
use rondo_slices::conceal::without_secrets;
use rondo_slices::mask::Mask;
use rondo_slices::output::check_identity;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, mpsc};

use super::target::{Answer, Target};
use super::{Problem, Runtimes};
use crate::invocation::{Asker, Invocation};

/// The most objects and lists that one run may look up.
const MAX_LOOKUPS: usize = 1000;

/// What one run sees of its target. The same question gets the same answer throughout.
pub struct Sight<'a> {
    runtimes: &'a Runtimes<'a>,
    composition: &'a Composition,
    listed: &'a [Lookup],
    /// Most functions look nothing up, and need no connection.
    target: OnceCell<Option<Target<'a>>>,
    answers: RefCell<BTreeMap<ObjectRef, Answer>>,
    /// The secret values that have been read, as inputs or here.
    pub secrets: RefCell<Mask>,
}

impl<'a> Sight<'a> {
    pub fn new(runtimes: &'a Runtimes<'a>, composition: &'a Composition, listed: &'a [Lookup], secrets: Mask) -> Self {
        Self {
            runtimes,
            composition,
            listed,
            target: OnceCell::new(),
            answers: RefCell::default(),
            secrets: secrets.into(),
        }
    }

    /// Runs a template, and answers its lookups meanwhile. If it is `public`, it sees no secret value in them.
    pub async fn serve<T>(
        &self,
        call: Invocation,
        public: bool,
        run: impl AsyncFnOnce(Invocation) -> Result<T, crate::Error>,
    ) -> Result<T, Problem> {
        let (asker, mut questions): (Asker, _) = mpsc::unbounded_channel();
        let answering = async {
            while let Some((object, reply)) = questions.recv().await {
                let found = self.ask(object).await?;
                _ = reply.send(if public { without_secrets(found, &self.kept_from_outputs()) } else { found });
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            failed = answering => failed,
            outcome = run(Invocation { asker: Some(asker), ..call }) => Ok(outcome?),
        }
    }

    /// The secret values that outputs may not see. Their reader knows the Composition's name already.
    pub fn kept_from_outputs(&self) -> Mask {
        let mut secrets = self.secrets.borrow().clone();
        secrets.forget_shown_in(&Key::of(&self.composition.metadata).to_string());
        secrets
    }

    /// An object or a list; an empty mapping if there is none.
    pub async fn ask(&self, mut object: ObjectRef) -> Result<Value, Problem> {
        if object.namespace.is_empty() && !object.name.is_empty() {
            object.namespace = Key::of(&self.composition.metadata).namespace;
        }
        let name = if object.name.is_empty() { "all" } else { &object.name };
        let named = json!({"apiVersion": object.kind.api_version, "kind": object.kind.kind, "metadata": {"name": name, "namespace": object.namespace}});
        check_identity(&named).map_err(|why| Problem::of_function(format!("a lookup {why}")))?;
        let target = self.target().await?;
        let object = match target {
            Some(target) => target.normalise(&object).await,
            None if builtin::namespaced(identity::group(&object.kind), &object.kind.kind) == Some(false) => {
                ObjectRef { namespace: String::new(), ..object }
            }
            None => object,
        };
        let (known, count) = (self.answers.borrow().get(&object).cloned(), self.answers.borrow().len());
        let answer = match (known, target) {
            (Some(answer), _) => answer,
            _ if count == MAX_LOOKUPS => {
                let advice = "look up a list instead of its objects";
                return Err(Problem::of_function(format!(
                    "it makes more than the limit of {MAX_LOOKUPS} lookups; {advice}"
                )));
            }
            (None, Some(target)) => match target.look_up(&object).await {
                Answer::Absent => target.in_another_version(&object).await,
                answer => answer,
            },
            (None, None) => self.in_files(&object),
        };
        if let (Answer::Found(found), true) = (&answer, !self.answers.borrow().contains_key(&object)) {
            self.secrets.borrow_mut().learn(found);
        }
        self.answers.borrow_mut().insert(object.clone(), answer.clone());
        match answer {
            Answer::Found(found) => Ok(found),
            Answer::Absent => Ok(json!({})),
            // It may be an object of the Composition's own that has yet to be made. The output will tell.
            Answer::Unlisted(_) if !object.name.is_empty() => Ok(json!({})),
            Answer::Unlisted(why) | Answer::Denied(why) => Err(refusal(&object, &why)),
            Answer::Failed(problem) => Err(problem),
        }
    }

    /// `None` if there are only files.
    async fn target(&self) -> Result<Option<&Target<'a>>, Problem> {
        match self.reachable_target().await? {
            None if self.runtimes.clusters.is_some() => {
                Err(Problem::of_function("a lookup cannot cross a ManifestWork hub; bind the object as an input"))
            }
            target => Ok(target),
        }
    }

    /// `None` if there are only files, or if the target is behind a hub.
    pub async fn reachable_target(&self) -> Result<Option<&Target<'a>>, Problem> {
        let Some(clusters) = &self.runtimes.clusters else { return Ok(None) };
        Ok(self.target.get_or_try_init(|| Target::of(clusters, self.composition, self.listed)).await?.as_ref())
    }

    fn in_files(&self, object: &ObjectRef) -> Answer {
        let found = self.runtimes.files.and_then(|files| files(object));
        let is_allowed = lookups::allowed(object, &Key::of(&self.composition.metadata).namespace, self.listed);
        match found {
            _ if !is_allowed => Answer::Unlisted(lookups::advice(object)),
            found => found.map_or(Answer::Absent, Answer::Found),
        }
    }

    /// Refuses the lookups that the Synthesizer does not allow, unless they are of these objects of the output.
    pub fn check_rights(&self, output: &[Identity]) -> Result<(), Problem> {
        self.answers.borrow().iter().try_for_each(|(object, answer)| match answer {
            Answer::Unlisted(why) if object.name.is_empty() || !output.iter().any(|own| covers(object, own)) => {
                Err(refusal(object, why))
            }
            _ => Ok(()),
        })
    }

    /// Whether a lookup was for one of these objects.
    pub fn has_asked_about(&self, output: &[Identity]) -> bool {
        self.answers.borrow().keys().any(|object| output.iter().any(|own| covers(object, own)))
    }

    /// Whether a lookup has found this object to be absent.
    pub fn has_missed(&self, object: &Identity) -> bool {
        let is_absent = |answer: &Answer| matches!(answer, Answer::Absent | Answer::Unlisted(_));
        self.answers.borrow().iter().any(|(asked, answer)| is_absent(answer) && covers(asked, object))
    }

    /// Whether a Secret has been read.
    pub fn has_read_a_secret(&self) -> bool {
        let is_secret = |answer: &Answer| matches!(answer, Answer::Found(found) if lists::each(found).iter().any(identity::is_secret));
        self.answers.borrow().values().any(is_secret)
    }

    /// What has been looked up, as a status records it.
    pub fn looked_up(&self) -> Vec<LookedUp> {
        let version = |live: &Value| text(live, "/metadata/resourceVersion").to_owned();
        let owner = self.target.get().and_then(Option::as_ref).map(|target| &target.owner);
        let record = |(object, answer): (&ObjectRef, &Answer)| {
            let found = match answer {
                Answer::Found(found) => found,
                Answer::Absent | Answer::Unlisted(_) => {
                    return Some(LookedUp { object: object.clone(), ..Default::default() });
                }
                Answer::Denied(_) | Answer::Failed(_) => return None,
            };
            let is_own = |live: &&Value| {
                owner.is_some_and(|owner| owner.judge(live, &subject(live, ""), None) == Ownership::Marked)
            };
            let marks = Vec::from_iter(
                lists::each(found).iter().filter(is_own).map(|live| marks::annotation(live, keys::HASH)),
            );
            Some(LookedUp {
                object: object.clone(),
                version: lists::items(found).map_or_else(|| version(found), |items| lists::version(items, version)),
                mark: if marks.is_empty() { String::new() } else { identity::digest(&marks, 8) },
                others: lists::items(found)
                    .map_or(String::new(), |items| lists::version(items.iter().filter(|live| !is_own(live)), version)),
                generated: false,
            })
        };
        self.answers.borrow().iter().filter_map(record).collect()
    }
}

/// Whether a lookup would show an object. One that has no namespace may be spelled with any.
fn covers(asked: &ObjectRef, object: &Identity) -> bool {
    identity::is_kind(&asked.kind, &object.group, &object.kind)
        && ["", &object.key.namespace].contains(&&*asked.namespace)
        && ["", &object.key.name].contains(&&*asked.name)
}

fn refusal(object: &ObjectRef, why: &str) -> Problem {
    Problem::of_function(format!("it may not look up {}: {why}", lookups::asked(object)))
}
