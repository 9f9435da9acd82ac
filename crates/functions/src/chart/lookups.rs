//! What follows from the `lookup` calls inside a chart.

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{self, Identity, subject};
use serde_json::{Value, json};

use super::objects::{ChartObject, is_ordinary};
use crate::Problem;
use crate::lookup::{Answer, Answers};

/// Refuses a lookup that `spec.lookups` does not allow, unless it is for one of the chart's ordinary `objects`. A hook
/// gets no marks, so the chart would be told that it is absent even when it is not.
pub(super) fn check_rights(answers: &Answers, objects: &[ChartObject], namespace: &str) -> Result<(), Problem> {
    let ordinary = objects.iter().map(|object| &object.manifest).filter(|manifest| is_ordinary(manifest));
    answers.check_rights(&Vec::from_iter(ordinary.map(|manifest| Identity::from(&subject(manifest, namespace)))))
}

/// A digest of what was looked up; empty if nothing was. The chart's own `objects` are left out, or every install
/// would call for an upgrade. So is what a probe has found, since nodes and namespaces change all the time.
///
/// Releases store this digest, so any change to how it is made would upgrade them.
pub(super) fn digest(answers: &Answers, objects: &[ChartObject], is_probe: impl Fn(&ObjectRef) -> bool) -> String {
    let mut entries = Vec::new();
    for (asked, answer) in answers.iter() {
        if is_among(asked, objects) {
            continue;
        }
        entries.push(match answer {
            // This is also how a refused lookup was digested, when probes were refused.
            _ if is_probe(asked) => json!([asked, false]),
            Answer::Found(found) => json!([asked, stable_content(found)]),
            other => json!([asked, matches!(other, Answer::Absent)]),
        });
    }
    if entries.is_empty() {
        return String::new();
    }
    identity::digest(&[&Value::Array(entries).to_string()], 32)
}

fn is_among(asked: &ObjectRef, objects: &[ChartObject]) -> bool {
    let wanted = Identity::from(asked);
    objects.iter().any(|object| Identity::from(&subject(&object.manifest, &asked.namespace)) == wanted)
}

/// An object, or the items of a list, without the metadata that changes with every write.
fn stable_content(found: &Value) -> Value {
    let without_versions = |object: &Value| {
        let mut object = object.clone();
        json_patch::merge(&mut object, &json!({"metadata": {"resourceVersion": null, "managedFields": null}}));
        object
    };
    match found["items"].as_array() {
        Some(items) => items.iter().map(without_versions).collect(),
        None => without_versions(found),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(version: &str, password: &str) -> Value {
        let metadata = json!({"name": "db", "resourceVersion": version});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": password}})
    }

    fn digest_of(answer: Answer, objects: &[ChartObject]) -> String {
        let mut answers = Answers::default();
        answers.insert(subject(&secret("", ""), "shop"), answer);
        digest(&answers, objects, |_| false)
    }

    #[test]
    fn the_digest_follows_content_and_not_versions() {
        let found = |version, password| digest_of(Answer::Found(secret(version, password)), &[]);
        assert_eq!(found("1", "a"), found("2", "a"));
        assert_ne!(found("1", "a"), found("1", "b"));
        assert_ne!(digest_of(Answer::Absent, &[]), digest_of(Answer::Forbidden("no".into()), &[]));
    }

    #[test]
    fn the_charts_own_objects_are_left_out_of_the_digest() {
        let own = ChartObject { manifest: secret("", "new"), file: String::new() };
        assert_eq!(digest_of(Answer::Found(secret("1", "a")), &[own]), "");
    }
}
