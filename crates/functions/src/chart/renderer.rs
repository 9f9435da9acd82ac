//! Renders a chart for one Composition, as often as its synthesis needs.

use std::cell::RefCell;
use std::mem;
use std::time::Duration;

use rondo_api::OutputPatch;

use super::helm::{Chart, RenderAs};
use super::lookups;
use super::objects::{self, ChartObject};
use crate::lookup::{Answer, Answers, Resolver};
use crate::{Error, Output, Problem, patches};

/// So long after one rendering, another shows a different time.
const CLOCK_TICK: Duration = Duration::from_millis(1100);

/// What the chart's `lookup` calls find.
#[derive(Clone, Copy)]
pub(super) enum Lookups {
    /// What the target has, as far as the chart may see it.
    Live,
    /// Nothing, as in a cluster that has none of the chart's objects.
    Empty,
}

/// One rendering of a chart.
pub(super) struct Rendering {
    /// The objects, patched and annotated. Hooks are still among them.
    pub objects: Vec<ChartObject>,
    /// The rest of the output, such as its results. It has no items.
    pub output: Output,
    /// The digest of what the chart has looked up.
    pub lookups: String,
    /// The `.Release.Revision` that the chart has seen.
    pub revision: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Renderer<'a> {
    pub chart: &'a Chart,
    pub patches: &'a [OutputPatch],
    /// Answers the lookups inside the chart, in the same way for every rendering.
    pub lookups: &'a Resolver<'a>,
    /// Whether the objects are delivered as ManifestWorks, so that their cluster cannot be read.
    pub is_behind_hub: bool,
    /// `.Release.Revision`.
    pub revision: i64,
}

impl Renderer<'_> {
    pub async fn render(&self, render_as: RenderAs, lookups: Lookups) -> Result<Rendering, Problem> {
        let answers = RefCell::new(Answers::default());
        let look_up = async |object| {
            if matches!(lookups, Lookups::Empty) {
                return None;
            }
            let answer = self.lookups.look_up_for_helm(&object).await;
            answers.borrow_mut().insert(object, answer.clone());
            if let Answer::Found(found) = answer { Some(found) } else { None }
        };
        let mut rendered = self.chart.render(render_as, self.revision, &look_up).await;
        // Many charts refuse an upgrade for which they cannot find their passwords. Those are kept afterwards.
        if matches!(rendered, Err(Error::Helm(_))) && render_as == RenderAs::Upgrade && self.is_blind() {
            rendered = self.chart.render(RenderAs::Install, self.revision, &look_up).await;
        }
        // Whatever was not found was passed off as absent, so nothing that came of a refusal or a failure counts.
        let answers = answers.take();
        answers.check_no_failure()?;
        let mut output = rendered.map_err(|error| answers.blame_refusal(error.into()))?;

        // The patches come first, so that they can select and change hooks before those are sorted.
        let namespace = self.lookups.namespace();
        patches::apply(self.patches, &mut output, namespace).map_err(Problem::in_function)?;
        let objects = objects::prepare(mem::take(&mut output.items), mem::take(&mut output.origins));
        lookups::check_rights(&answers, &objects, namespace)?;

        let lookups = lookups::digest(&answers, &objects, |asked| self.lookups.is_probe(asked));
        Ok(Rendering { objects, output, lookups, revision: self.revision })
    }

    /// Renders a release that may not have changed. Some charts refuse an upgrade until their passwords are given, so
    /// this falls back to an install. It does not after a refused lookup, which an install might never make.
    pub async fn render_existing(&self) -> Result<Rendering, Problem> {
        match self.render(RenderAs::Upgrade, Lookups::Live).await {
            Err(Problem::Permanent(_)) if !self.lookups.answers().has_refusal() => {
                self.render(RenderAs::Install, Lookups::Live).await
            }
            rendered => rendered,
        }
    }

    /// The objects of one more rendering, in which any time that the chart prints has changed.
    pub async fn render_later(&self, render_as: RenderAs, lookups: Lookups) -> Result<Vec<ChartObject>, Problem> {
        self.let_time_pass().await;
        Ok(self.render(render_as, lookups).await?.objects)
    }

    /// Waits until `now` gives another value, if the chart calls it.
    pub async fn let_time_pass(&self) {
        if self.chart.calls.now {
            tokio::time::sleep(CLOCK_TICK).await;
        }
    }

    /// Whether the chart seems to look something up in a cluster that cannot be read.
    pub fn is_blind(&self) -> bool {
        self.is_behind_hub && self.chart.calls.lookup
    }
}
