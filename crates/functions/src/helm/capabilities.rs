//! What a chart is told about its cluster.

use std::collections::{BTreeMap, BTreeSet};

use regex_automata::meta::Regex;
use rondo_objects::identity::{defined_by, text};
use serde_json::Value;

use super::text::Text;
use crate::Error;

/// What a cluster serves.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    /// Such as `v1.34.1`.
    pub version: String,
    /// The kinds of each API version, such as `apps/v1`.
    pub apis: BTreeMap<String, BTreeSet<String>>,
    /// The API versions that did not list their kinds, each with the reason.
    pub broken: Vec<(String, String)>,
}

impl Capabilities {
    /// Adds what a CRD serves.
    pub(super) fn define(&mut self, crd: &Value) {
        let (group, kind) = defined_by(crd);
        for version in crd["spec"]["versions"].as_array().into_iter().flatten().filter(|one| one["served"] == true) {
            self.apis.entry(format!("{group}/{}", text(version, "/name"))).or_default().insert(kind.into());
        }
    }

    /// All that can matter to a chart: the version, and the APIs of the groups that it names.
    pub(super) fn relevant(&self, text: &Text) -> String {
        let named = |(api, _): &(&String, _)| api.split_once('/').is_none_or(|(group, _)| text.has(group));
        format!("{} {:?}", self.version, Vec::from_iter(self.apis.iter().filter(named)))
    }

    /// A chart that asks for a kind of a broken API would be told no, and leave out objects that would then be pruned.
    /// Other charts must go on, since an API that is down is common, and a chart may be its cure.
    pub(super) fn check_enough_for(&self, text: &Text) -> Result<(), Error> {
        // A kind follows, or a verb of `printf`.
        let asks = |api: &str| {
            Regex::new(&format!("{}/[A-Z%]", api.replace('.', r"\."))).map_or(true, |asks| text.matches(&asks))
        };
        self.broken.iter().find(|(api, _)| asks(api)).map_or(Ok(()), |(api, why)| {
            Err(Error::Discovery(format!("the chart asks for a kind of {api}, which is not answering: {why}")))
        })
    }
}
