//! The answers that one run has been given, and what follows from them. Nothing here does I/O.

use std::collections::BTreeMap;

use rondo_api::messages::ObjectRef;
use rondo_api::{LookedUp, keys};
use rondo_manifest::marks;
use rondo_objects::identity::{self, Identity};
use rondo_objects::json::text;
use rondo_objects::{lists, lookups};
use serde_json::Value;

use crate::Problem;

/// What came of a lookup.
#[derive(Clone, Debug)]
pub(crate) enum Answer {
    /// The object, or the list.
    Found(Value),
    Absent,
    /// The API server refuses the read, for this reason.
    Forbidden(String),
    /// `spec.lookups` does not allow the read. The text says which entry would.
    Unlisted(String),
    Failed(Problem),
}

/// The answer to each lookup of one run.
#[derive(Default)]
pub(crate) struct Answers(BTreeMap<ObjectRef, Answer>);

impl Answers {
    pub fn get(&self, object: &ObjectRef) -> Option<&Answer> {
        self.0.get(object)
    }

    pub fn insert(&mut self, object: ObjectRef, answer: Answer) {
        self.0.insert(object, answer);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ObjectRef, &Answer)> {
        self.0.iter()
    }

    /// Refuses the first lookup that `spec.lookups` does not allow. A lookup of a single object is excused if that
    /// object is in the `output`, since a function may see its own objects.
    pub fn check_rights(&self, output: &[Identity]) -> Result<(), Problem> {
        for (object, answer) in &self.0 {
            let Answer::Unlisted(why) = answer else { continue };
            let is_own_object = !object.name.is_empty() && output.iter().any(|own| covers(object, own));
            if !is_own_object {
                return Err(refusal(object, why));
            }
        }
        Ok(())
    }

    /// Fails with the first read that has failed, or that the API server has refused.
    pub fn check_no_failure(&self) -> Result<(), Problem> {
        for (object, answer) in &self.0 {
            match answer {
                Answer::Failed(problem) => return Err(problem.clone()),
                Answer::Forbidden(why) => return Err(refusal(object, why)),
                Answer::Found(_) | Answer::Absent | Answer::Unlisted(_) => {}
            }
        }
        Ok(())
    }

    /// A lookup that was not allowed has found nothing, which is the likely cause if the function then fails or waits.
    pub fn blame_refusal(&self, problem: Problem) -> Problem {
        if matches!(problem, Problem::Permanent(_) | Problem::Waiting(_))
            && let Err(refusal) = self.check_rights(&[])
        {
            return Problem::Permanent(format!("{}; without it: {}", refusal.message(), problem.message()));
        }
        problem
    }

    /// Whether `spec.lookups` or the API server has refused some lookup.
    pub fn has_refusal(&self) -> bool {
        self.0.values().any(|answer| matches!(answer, Answer::Unlisted(_) | Answer::Forbidden(_)))
    }

    /// The lookups that `spec.lookups` does not allow.
    pub fn unlisted(&self) -> Vec<ObjectRef> {
        let unlisted = self.iter().filter(|(_, answer)| matches!(answer, Answer::Unlisted(_)));
        unlisted.map(|(object, _)| object.clone()).collect()
    }

    /// Whether some lookup would show one of these objects.
    pub fn asked_about_any(&self, objects: &[Identity]) -> bool {
        self.0.keys().any(|asked| objects.iter().any(|object| covers(asked, object)))
    }

    /// Whether some lookup has told the function that this object is absent.
    pub fn found_absent(&self, object: &Identity) -> bool {
        self.iter()
            .any(|(asked, answer)| matches!(answer, Answer::Absent | Answer::Unlisted(_)) && covers(asked, object))
    }

    /// The lookups as the status records them. `is_own` says whether a live object is the Composition's.
    pub fn records(&self, is_own: impl Fn(&Value) -> bool) -> Vec<LookedUp> {
        let mut records = Vec::new();
        for (object, answer) in &self.0 {
            match answer {
                Answer::Found(found) => records.push(record(object, found, &is_own)),
                Answer::Absent | Answer::Unlisted(_) => {
                    records.push(LookedUp { object: object.clone(), ..Default::default() });
                }
                Answer::Forbidden(_) | Answer::Failed(_) => {}
            }
        }
        records
    }
}

/// The record of a lookup that has found something. It keeps the Composition's own objects apart from the others, so
/// that a refresh can tell when the output only reacts to itself.
fn record(object: &ObjectRef, found: &Value, is_own: &impl Fn(&Value) -> bool) -> LookedUp {
    let version_of = |live: &Value| text(live, "/metadata/resourceVersion").to_owned();
    let mut record = LookedUp { object: object.clone(), ..Default::default() };

    let (own, others): (Vec<&Value>, Vec<&Value>) = lists::each(found).iter().partition(|live| is_own(live));
    if !own.is_empty() {
        let hashes: Vec<&str> = own.iter().map(|live| marks::annotation(live, keys::HASH)).collect();
        record.mark = identity::digest(&hashes, 8);
    }
    match lists::items(found) {
        Some(items) => {
            record.version = lists::version(items, version_of);
            record.others = lists::version(others, version_of);
        }
        None => record.version = version_of(found),
    }
    record
}

/// Whether a lookup would show an object. A lookup with no namespace or no name matches any.
fn covers(asked: &ObjectRef, object: &Identity) -> bool {
    identity::is_kind(&asked.kind, &object.group, &object.kind)
        && (asked.namespace.is_empty() || asked.namespace == object.key.namespace)
        && (asked.name.is_empty() || asked.name == object.key.name)
}

pub(super) fn refusal(object: &ObjectRef, why: &str) -> Problem {
    Problem::in_function(format!("it may not look up {}: {why}", lookups::asked(object)))
}
