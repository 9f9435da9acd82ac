//! Synthesizes a chart as Helm would install or upgrade it, and not at all if nothing has changed.
//!
//! If the digests in the recorded release still hold, the stored output is reused. Otherwise the chart is rendered,
//! and the [`Baseline`] says how to find out what the rendering means for the objects that exist.

use rondo_api::{Composition, FunctionResult, Release};
use rondo_objects::identity::digest;
use rondo_objects::json::text;
use rondo_slices::codec::{Cipher, Content};
use rondo_slices::synthesized::Run;
use serde_json::json;

use super::hooks::{self, GroupedHooks, NoContainer};
use super::keep_values::{ValueKeeper, kept_values_note, listing};
use super::objects::{ChartObject, is_ordinary};
use super::previous::PreviousObjects;
use super::release::{self, Operation, UPGRADE_NOTE};
use super::renderer::{Lookups, Renderer, Rendering};
use crate::Problem;
use crate::function::{Call, Product};
use crate::output::{info, warning};

/// What a new rendering can be compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Baseline {
    /// The recorded release, whose digests show that something has changed.
    RecordedChange,
    /// A current synthesis without a usable record: release 0.1.0 stored it, or its slices or their key are lost.
    StoredOutput,
    /// Only the target, which may have the objects after a restore or an import.
    LiveObjects,
}

impl Baseline {
    fn of(composition: &Composition, recorded: Option<&Release>, digest: &str, lookups: &str) -> Self {
        if recorded.is_some_and(|release| !is_unchanged(release, digest, lookups)) {
            Self::RecordedChange
        } else if composition.status.current_synthesis.is_some() {
            Self::StoredOutput
        } else {
            Self::LiveObjects
        }
    }
}

fn is_unchanged(release: &Release, digest: &str, lookups: &str) -> bool {
    release.digest == digest && release.lookups == lookups
}

/// One synthesis of a chart.
pub(super) struct ChartSynthesis<'a> {
    call: &'a Call<'a>,
    /// Renders with the revision that the release has now.
    renderer: Renderer<'a>,
    previous: &'a PreviousObjects<'a>,
    /// Without keys, as when rendering from files, no release is read or recorded.
    keys: Option<&'a dyn Cipher>,
    /// Covers the chart, its values and `spec.patches`.
    digest: String,
    /// The current release, opened.
    recorded: Option<Release>,
}

impl<'a> ChartSynthesis<'a> {
    pub fn new(call: &'a Call<'a>, renderer: Renderer<'a>, previous: &'a PreviousObjects<'a>) -> Self {
        let keys = call.lookups.clusters.map(|clusters| clusters.keys);
        let recorded = release::recorded(call.composition).and_then(|sealed| release::open(sealed, keys?));
        let digest = digest(&[&renderer.chart.digest, &json!(renderer.patches).to_string()], 32);
        Self { call, renderer, previous, keys, digest, recorded }
    }

    /// Gives the chart's objects, and puts the record of its release into `run`.
    pub async fn run(&self, run: &mut Run) -> Result<Product, Problem> {
        let composition = self.call.composition;

        // A release that looked nothing up is known to be unchanged without rendering.
        if let Some(reused) = self.reuse_if_unchanged("", run) {
            return Ok(reused);
        }
        let mut operation = Operation::next(composition);
        let chart_has_changed = self.recorded.as_ref().is_some_and(|release| release.digest != self.digest);
        // Whether anything else has changed is found out with the present revision, so the number alone is no change.
        let mut rendering = if chart_has_changed {
            self.next_revision().render(operation.render_as(), Lookups::Live).await?
        } else {
            render_same_chart(self.renderer, operation).await?
        };
        if let Some(reused) = self.reuse_if_unchanged(&rendering.lookups, run) {
            return Ok(reused);
        }

        match Baseline::of(composition, self.recorded.as_ref(), &self.digest, &rendering.lookups) {
            Baseline::RecordedChange => {
                if !chart_has_changed {
                    rendering = render_same_chart(self.next_revision(), operation).await?;
                }
                self.keep_for_preview(&mut rendering, operation).await?;
            }
            Baseline::StoredOutput => {
                if !self.keeper(&rendering).reproduce_stored_output(composition, &mut rendering).await? {
                    rendering = render_same_chart(self.next_revision(), operation).await?;
                    let places = self.keeper(&rendering).keep_across_change(&mut rendering.objects, operation).await?;
                    rendering.output.results.extend(kept_values_note(places));
                } else if release::is_finished(composition) {
                    operation = Operation::TakeOver;
                } else if let Some(stored) = &self.previous.output {
                    // The hooks of the stored output go on as they began.
                    run.release = release::recorded(composition).cloned();
                    return Ok(self.reuse(stored, run));
                }
            }
            Baseline::LiveObjects if self.is_installed_already(&rendering.objects).await? => {
                operation = Operation::TakeOver;
                rendering = self.take_over(&rendering).await?;
            }
            Baseline::LiveObjects => {
                // The files of an import may be applied to a cluster that never had the release.
                if rendering.revision > 1 && self.call.lookups.clusters.is_some() {
                    rendering = render_same_chart(self.at_revision(1), operation).await?;
                }
                self.keep_for_preview(&mut rendering, operation).await?;
            }
        }

        if self.renderer.is_blind() {
            let kept = self.keeper(&rendering).keep_unseen_secrets(&mut rendering.objects, operation).await?;
            rendering.output.results.extend(kept);
            rendering.output.results.push(warning("lookups find nothing behind a hub".into()));
        }
        self.finish(rendering, operation, run)
    }

    fn at_revision(&self, revision: i64) -> Renderer<'a> {
        Renderer { revision, ..self.renderer }
    }

    fn next_revision(&self) -> Renderer<'a> {
        self.at_revision(self.renderer.revision.saturating_add(1))
    }

    /// Keeps values by comparing with other renderings of the same revision.
    fn keeper(&self, rendering: &Rendering) -> ValueKeeper<'a> {
        ValueKeeper { renderer: self.at_revision(rendering.revision), previous: self.previous }
    }

    async fn keep_for_preview(&self, rendering: &mut Rendering, operation: Operation) -> Result<(), Problem> {
        if self.call.lookups.clusters.is_some_and(|clusters| clusters.preview) {
            let warning = self.keeper(rendering).keep_for_preview(&mut rendering.objects, operation).await?;
            rendering.output.results.extend(warning);
        }
        Ok(())
    }

    async fn is_installed_already(&self, objects: &[ChartObject]) -> Result<bool, Problem> {
        if self.renderer.is_behind_hub {
            return Ok(false);
        }
        self.previous.any_exists(objects).await
    }

    /// Renders the release as it runs. `first` is a rendering that did not know of it.
    async fn take_over(&self, first: &Rendering) -> Result<Rendering, Problem> {
        let revision = first.revision.max(self.previous.newest_marked_revision(&first.objects).await?);
        let keeper = ValueKeeper { renderer: self.at_revision(revision), previous: self.previous };
        let mut rendering = keeper.render_for_takeover(&first.objects).await?;

        let expired = self.previous.leave_out_expired_jobs(&mut rendering.objects).await?;
        let sentence = "these have a TTL and are gone, so they are taken to have run";
        rendering.output.results.extend(listing(sentence, expired).map(info));
        Ok(rendering)
    }

    /// The stored output, if it can be read and was made from the same chart, values and `lookups`.
    fn reuse_if_unchanged(&self, lookups: &str, run: &mut Run) -> Option<Product> {
        let stored = self.previous.output.as_ref()?;
        let release = self.recorded.as_ref().filter(|release| is_unchanged(release, &self.digest, lookups))?;
        run.release = self.seal(release);
        Some(self.reuse(stored, run))
    }

    fn reuse(&self, stored: &[Content], run: &mut Run) -> Product {
        let current = self.call.composition.status.current_synthesis.as_ref();
        run.results = current.map(|current| current.results.clone()).unwrap_or_default();
        Product::Reused(stored.to_vec())
    }

    fn seal(&self, release: &Release) -> Option<Release> {
        self.keys.map(|keys| release::seal(release, keys))
    }

    /// Places the hooks, and records the release.
    fn finish(&self, rendering: Rendering, operation: Operation, run: &mut Run) -> Result<Product, Problem> {
        let Rendering { objects, mut output, lookups, revision } = rendering;
        output.results.extend(self.renderer.chart.notes.clone());

        let release = Release {
            install: operation == Operation::Install,
            done: operation == Operation::TakeOver,
            revision,
            lookups,
            digest: self.digest.clone(),
        };
        let objects = self.place_hooks(objects, operation, &mut output.results).map_err(Problem::in_function)?;
        if objects.iter().all(is_delete_hook) {
            // That is more often a mistake in the values than an intent to delete everything.
            return Err(Problem::in_function("the chart yields no objects with these values"));
        }

        for ChartObject { manifest, file } in objects {
            output.items.push(manifest);
            output.origins.push(file);
        }
        run.release = self.seal(&release);
        Ok(Product::Patched(output))
    }

    fn place_hooks(
        &self,
        objects: Vec<ChartObject>,
        operation: Operation,
        results: &mut Vec<FunctionResult>,
    ) -> Result<Vec<ChartObject>, NoContainer> {
        if !self.renderer.is_behind_hub {
            return hooks::by_event(objects, operation, &self.call.job.synthesis);
        }

        // Behind a hub, nothing could record that a hook has run.
        let GroupedHooks { objects, left_out } = hooks::in_groups(objects, operation)?;
        results.extend(listing("delete hooks are left out", left_out).map(warning));
        if operation != Operation::Install {
            results.push(info(UPGRADE_NOTE.into()));
        }
        Ok(objects)
    }
}

/// Renders a chart whose files and values are not known to have changed.
async fn render_same_chart(renderer: Renderer<'_>, operation: Operation) -> Result<Rendering, Problem> {
    if operation == Operation::Upgrade {
        renderer.render_existing().await
    } else {
        renderer.render(operation.render_as(), Lookups::Live).await
    }
}

fn is_delete_hook(object: &ChartObject) -> bool {
    !is_ordinary(&object.manifest) && text(&object.manifest, "/run") == hooks::DELETION_RUN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_record_that_differs_shows_a_change() {
        let synthesized: Composition = serde_json::from_value(json!({"status": {"currentSynthesis": {}}})).unwrap();
        let release = Release { digest: "chart".into(), lookups: "seen".into(), ..Default::default() };
        let baseline = |digest, lookups| Baseline::of(&synthesized, Some(&release), digest, lookups);

        assert_eq!(baseline("other", "seen"), Baseline::RecordedChange);
        assert_eq!(baseline("chart", "other"), Baseline::RecordedChange);
        // An unchanged release gets this far only if its slices are lost.
        assert_eq!(baseline("chart", "seen"), Baseline::StoredOutput);
        assert_eq!(Baseline::of(&synthesized, None, "chart", ""), Baseline::StoredOutput);
        assert_eq!(Baseline::of(&Composition::default(), None, "chart", ""), Baseline::LiveObjects);
    }
}
