//! Helm charts as functions.
//!
//! Helm renders a chart once for each install or upgrade, but Rondo may synthesize at any time. So that charts behave
//! as they do under Helm, each synthesis records a *release*: a digest of the chart, its values and its lookups.
//!
//! - [`helm`] runs the real `helm template`, and knows nothing of Compositions.
//! - `renderer` answers the chart's lookups, applies `spec.patches`, and adds the annotations of [`objects`].
//! - `synthesis` decides between an install, an upgrade, a takeover and no change, by the record in `release`.
//! - `keep_values` keeps the passwords and times that a chart would make anew, taking them from `previous`.
//! - [`hooks`] places the chart's hooks around its ordinary objects.

pub mod helm;
pub mod hooks;
mod keep_values;
mod lookups;
pub mod objects;
mod previous;
mod release;
mod renderer;
mod synthesis;
mod unstable;

use std::time::Duration;

use async_trait::async_trait;
use rondo_api::{Composition, Helm};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_slices::synthesized::Run;

use self::helm::{Capabilities, Chart, ChartOptions};
use self::previous::PreviousObjects;
pub use self::release::{Operation, UPGRADE_NOTE, has_looked_up};
use self::renderer::Renderer;
use self::synthesis::ChartSynthesis;
use crate::function::{Call, Function, Product};
use crate::lookup::{Target, Visibility};
use crate::{Invocation, Problem};

/// How long one survey of a cluster's APIs serves all the charts that are rendered for it.
const SURVEY_MAX_AGE: Duration = Duration::from_secs(10);

/// The function of a Synthesizer that has `spec.helm`.
pub(crate) struct ChartFunction<'a> {
    pub spec: &'a Helm,
    /// Whether the chart may be a folder of this machine.
    pub allow_folders: bool,
}

#[async_trait(?Send)]
impl Function for ChartFunction<'_> {
    async fn run(&self, call: &Call<'_>, invocation: Invocation, run: &mut Run) -> Result<Product, Problem> {
        let chart_lookups = call.lookups.unfollowed();
        let target = chart_lookups.target().await?;
        let capabilities = match target {
            Some(target) => Some(capabilities(target, call.composition).await?),
            None => None,
        };
        let previous = PreviousObjects::read(chart_lookups.clusters, target, call.composition).await?;

        let synthesizer = &call.synthesizer.metadata;
        let options = ChartOptions {
            release: Key::of(&call.composition.metadata),
            capabilities,
            revision: format!("{}/{}", meta::uid(synthesizer), meta::generation(synthesizer)),
            allow_folders: self.allow_folders,
        };
        // `helm.values` is a template, so its lookups are followed like those of any other.
        let open = async |invocation| Chart::open(self.spec, options, invocation).await;
        let chart = call.lookups.serve(invocation, Visibility::Everything, open).await?;

        let renderer = Renderer {
            chart: &chart,
            patches: &call.synthesizer.spec.patches,
            lookups: &chart_lookups,
            is_behind_hub: chart_lookups.clusters.is_some() && target.is_none(),
            revision: release::current_revision(call.composition),
        };
        let product = ChartSynthesis::new(call, renderer, &previous).run(run).await;
        run.unlisted_lookups = chart_lookups.answers().unlisted();
        chart.close().await;
        product
    }
}

/// The version and the APIs of a Composition's target.
async fn capabilities(target: &Target, composition: &Composition) -> Result<Capabilities, Problem> {
    // A dependency may have installed a CRD a moment ago, and nothing would bring a second synthesis.
    let must_be_fresh = composition.status.current_synthesis.is_none() && !composition.spec.depends_on.is_empty();
    let max_age = if must_be_fresh { Duration::ZERO } else { SURVEY_MAX_AGE };
    let survey = target.cluster.survey(max_age).await;
    let survey = survey.map_err(|error| Problem::request_failed("learn the target's version and APIs", &error))?;

    let mut capabilities = Capabilities { version: survey.version.clone(), ..Capabilities::default() };
    for (api, kinds) in &survey.apis {
        let kinds = match kinds {
            Ok(kinds) => kinds.iter().cloned().collect(),
            Err(error) => {
                capabilities.broken.push((api.clone(), error.to_string()));
                // The kinds of which the Composition has objects were served before the API broke.
                let used = composition.status.target.kinds.iter().filter(|kind| kind.api_version == *api);
                used.map(|kind| kind.kind.clone()).collect()
            }
        };
        capabilities.apis.insert(api.clone(), kinds);
    }
    Ok(capabilities)
}
