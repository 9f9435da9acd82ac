//! What follows from the lookups of one synthesis.

use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{Identity, digest, subject};
use rondo_objects::lookups;
use serde_json::{Value, json};

use super::Synthesis;
use crate::chart::objects::Sourced;
use crate::function::target::Answer;

impl Synthesis<'_> {
    /// A sentence for each lookup that was not let through.
    pub(super) fn denials(&self) -> Vec<String> {
        let denial = |(object, answer): (&ObjectRef, &Answer)| match answer {
            Answer::Denied(why) | Answer::Unlisted(why) => {
                Some(format!("the lookup of {} finds nothing: {why}", lookups::asked(object)))
            }
            _ => None,
        };
        let behind_hub = self.clusters.is_some() && self.target.is_none() && self.chart.habits.lookup;
        self.answers
            .borrow()
            .iter()
            .filter_map(denial)
            .chain(behind_hub.then(|| "lookups find nothing behind a hub".into()))
            .collect()
    }

    /// The Secrets that were looked up.
    pub(super) fn secrets(&self) -> Vec<Value> {
        let answers = self.answers.borrow();
        let secrets =
            answers.iter().filter(|(object, _)| object.kind.api_version == "v1" && object.kind.kind == "Secret");
        let found =
            secrets.filter_map(|(_, answer)| if let Answer::Found(found) = answer { Some(found) } else { None });
        let each = found.flat_map(|found| found["items"].as_array().map_or(std::slice::from_ref(found), Vec::as_slice));
        each.map(|secret| json!({"apiVersion": "v1", "kind": "Secret", "data": secret["data"]})).collect()
    }

    /// A digest of what was looked up. The chart's own objects are left out, or every install would call for an upgrade.
    pub(super) fn lookups(&self, objects: &[Sourced]) -> String {
        let own = |object: &ObjectRef| {
            let names = |(one, _): &Sourced| Identity::from(&subject(one, &object.namespace)) == object.into();
            objects.iter().any(names)
        };
        let essence = |found: &Value| {
            let mut found = found.clone();
            json_patch::merge(&mut found, &json!({"metadata": {"resourceVersion": null, "managedFields": null}}));
            found
        };
        let answer = |(object, answer): (&ObjectRef, &Answer)| match answer {
            Answer::Found(found) => json!([
                object,
                found["items"].as_array().map_or_else(|| essence(found), |items| items.iter().map(essence).collect())
            ]),
            other => json!([object, matches!(other, Answer::Absent)]),
        };
        let answers = Vec::from_iter(self.answers.borrow().iter().filter(|(object, _)| !own(object)).map(answer));
        if answers.is_empty() { String::new() } else { digest(&[&json!(answers).to_string()], 32) }
    }
}
