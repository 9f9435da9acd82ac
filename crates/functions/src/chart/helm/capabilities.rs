//! What a chart is told about its cluster.

use std::collections::{BTreeMap, BTreeSet};

use regex_automata::meta::Regex;
use rondo_objects::identity::defined_by;
use rondo_objects::json::text;
use serde_json::Value;

use super::chart_text::ChartText;
use crate::Error;

/// What a cluster serves.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    /// The version of Kubernetes, such as `v1.34.1`.
    pub version: String,
    /// The kinds of each API version, such as `apps/v1`.
    pub apis: BTreeMap<String, BTreeSet<String>>,
    /// The API versions that did not list their kinds, each with the reason.
    pub broken: Vec<(String, String)>,
}

impl Capabilities {
    /// Returns whether the kind is new.
    pub(super) fn add_kind(&mut self, api: String, kind: &str) -> bool {
        self.apis.entry(api).or_default().insert(kind.into())
    }

    /// Adds the kind of a CRD, in each version that the CRD serves. Returns whether any of that is new.
    pub(super) fn add_crd(&mut self, crd: &Value) -> bool {
        let (group, kind) = defined_by(crd);
        let mut is_new = false;
        for version in crd["spec"]["versions"].as_array().into_iter().flatten() {
            if version["served"] == true {
                is_new |= self.add_kind(format!("{group}/{}", text(version, "/name")), kind);
            }
        }
        is_new
    }

    /// All that can matter to a chart: the version, the core API, and the APIs of the groups that the chart names.
    ///
    /// This text goes into the digest that a release stores, so any change to its form would upgrade every release.
    pub(super) fn relevant_to(&self, chart: &ChartText) -> String {
        let is_relevant = |api: &str| api.split_once('/').is_none_or(|(group, _)| chart.as_str().contains(group));
        let apis: Vec<_> = self.apis.iter().filter(|(api, _)| is_relevant(api)).collect();
        format!("{} {apis:?}", self.version)
    }

    /// Fails if the chart asks for a kind of a broken API. It would be told no, and leave out objects that would then
    /// be pruned. Other charts must go on, since an API that is down is common, and a chart may be its fix.
    pub(super) fn check_broken_apis(&self, chart: &ChartText) -> Result<(), Error> {
        for (api, why) in &self.broken {
            if may_ask_for_a_kind(chart, api) {
                let message = format!("the chart asks for a kind of {api}, which is not answering: {why}");
                return Err(Error::Discovery(message));
            }
        }
        Ok(())
    }
}

/// Whether the chart's text has the API version with a kind after it, or with a verb of `printf`.
fn may_ask_for_a_kind(chart: &ChartText, api: &str) -> bool {
    match Regex::new(&format!("{}/[A-Z%]", api.replace('.', r"\."))) {
        Ok(pattern) => pattern.is_match(chart.as_str()),
        Err(_) => true,
    }
}
