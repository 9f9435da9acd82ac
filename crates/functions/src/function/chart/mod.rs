//! Synthesizes a chart as Helm would install or upgrade it, and not at all if nothing has changed.

mod answers;
mod earlier;
mod keeping;

use rondo_api::messages::{Job, ObjectRef};
use rondo_api::{Composition, Helm, Release, Synthesizer};
use rondo_objects::identity::{Key, digest, text};
use rondo_objects::meta;
use rondo_objects::words::first_few;
use rondo_slices::codec::Content;
use rondo_slices::mask::Mask;
use serde_json::json;

use self::earlier::{Earlier, is_ordinary};
use self::keeping::kept;
use super::sight::Sight;
use super::target::{Answer, Answers, Clusters, Target};
use super::{Problem, Runtimes};
use crate::chart::objects::{self, Sourced};
use crate::chart::{self, Operation, UPGRADE_NOTE, hooks};
use crate::helm::{self, Chart};
use crate::{FunctionResult, Invocation, Output, patches};

/// What a chart gives.
pub enum Product {
    /// These objects. `true` if a Secret was looked up for them.
    New(Output, bool),
    /// What the current synthesis has.
    Same(Vec<Content>),
}

/// One synthesis of a chart.
struct Synthesis<'a> {
    chart: &'a Chart,
    synthesizer: &'a Synthesizer,
    job: &'a Job,
    clusters: Option<&'a Clusters<'a>>,
    target: Option<&'a Target<'a>>,
    earlier: Earlier<'a>,
    answers: Answers,
}

/// The output of a chart, and the record of its release if that can be kept. `mask` learns the Secrets that it reads.
pub async fn call(
    runtimes: &Runtimes<'_>,
    (synthesizer, spec): (&Synthesizer, &Helm),
    (composition, job): (&Composition, &Job),
    (invocation, sight): (Invocation, &Sight<'_>),
    mask: &mut Mask,
) -> Result<(Product, Option<Release>), Problem> {
    let clusters = runtimes.clusters.as_ref();
    let target = match clusters {
        Some(clusters) => Target::of(clusters, composition, &synthesizer.spec.lookups).await?,
        None => None,
    };
    let release = helm::Release {
        key: Key::of(&composition.metadata),
        capabilities: match &target {
            Some(target) => Some(target.capabilities(composition).await?),
            None => None,
        },
        revision: format!("{}/{}", meta::uid(&synthesizer.metadata), meta::generation(&synthesizer.metadata)),
        folders: runtimes.chart_folders,
    };
    let earlier = Earlier::read(clusters, target.as_ref(), composition).await?;
    let chart = sight.serve(invocation, false, async |call| Chart::open(spec, release, call).await).await?;
    let synthesis = Synthesis {
        chart: &chart,
        synthesizer,
        job,
        clusters,
        target: target.as_ref(),
        earlier,
        answers: Answers::default(),
    };
    let product = synthesis.run(composition).await;
    synthesis.secrets().iter().for_each(|secret| mask.learn(secret));
    drop(synthesis);
    chart.close().await;
    product
}

impl Synthesis<'_> {
    async fn run(&self, composition: &Composition) -> Result<(Product, Option<Release>), Problem> {
        let digest = digest(&[&self.chart.digest, &json!(self.synthesizer.spec.patches).to_string()], 32);
        let keys = self.clusters.map(|clusters| clusters.keys);
        let recorded = chart::recorded(composition).and_then(|release| chart::open(release, keys?));
        let same = |lookups: &str| recorded.as_ref().filter(|known| known.digest == digest && known.lookups == lookups);
        let seal = |release: &Release| keys.map(|keys| chart::seal(release, keys));
        let reuse = |lookups: &str| Some((Product::Same(self.earlier.output.clone()?), seal(same(lookups)?)));
        if let Some(reused) = reuse("") {
            return Ok(reused);
        }
        let mut operation = Operation::next(composition);
        let changed = recorded.as_ref().is_some_and(|known| known.digest != digest);
        let (mut objects, mut output) = match operation {
            Operation::Upgrade if !changed => self.render_in_place().await?,
            _ => self.render(operation == Operation::Upgrade, true).await?,
        };
        if let Some(reused) = reuse(&self.lookups(&objects)) {
            return Ok(reused);
        }

        let is_known = recorded.is_some() && same(&self.lookups(&objects)).is_none();
        let finished = chart::is_finished(composition);
        if !is_known && composition.status.current_synthesis.is_some() {
            // Release 0.1.0 wrote the output, or the slices or their key are lost.
            match (self.as_before(composition, &mut objects, &mut output.results).await?, &self.earlier.output) {
                (true, _) if finished => operation = Operation::TakeOver,
                // Its hooks go on as they began.
                (true, Some(stored)) => return Ok((Product::Same(stored.clone()), None)),
                _ => {}
            }
        } else if !is_known && self.runs_hooks_on_events() && self.earlier.exist(&objects).await? {
            // After a restore or an import, only the objects show what was installed.
            let installed = objects;
            self.let_time_pass().await;
            (operation, (objects, output)) = (Operation::TakeOver, self.render_in_place().await?);
            output.results.extend(kept(self.keep_unsteady(&mut objects, &installed).await?));
            self.keep_as_installed(&mut objects).await?;
        } else if self.clusters.is_some_and(|clusters| clusters.preview) {
            output.results.extend(self.steady_for_preview(&mut objects, operation).await?);
        }
        output.results.extend(self.keep_secrets_if_blind(&mut objects, operation).await?);
        output.results.extend(
            self.denials()
                .into_iter()
                .map(|denial| FunctionResult::new("warning", denial))
                .chain(self.chart.notes.clone()),
        );

        let release = Release {
            install: operation == Operation::Install,
            done: operation == Operation::TakeOver,
            lookups: self.lookups(&objects),
            digest,
        };
        (output.items, output.origins) = self
            .place_hooks(objects, operation, &mut output.results)
            .map_err(Problem::of_function)?
            .into_iter()
            .unzip();
        if output.items.iter().all(|item| !is_ordinary(item) && text(item, "/run") == "delete") {
            // More often a mistake in the values than a wish to delete everything.
            return Err(Problem::of_function("the chart yields no objects with these values"));
        }
        Ok((Product::New(output, !self.secrets().is_empty()), seal(&release)))
    }

    /// Whether hooks can run on their events. Behind a hub, nothing could record that a hook has run.
    fn runs_hooks_on_events(&self) -> bool {
        self.clusters.is_none() || self.target.is_some()
    }

    fn place_hooks(
        &self,
        objects: Vec<Sourced>,
        operation: Operation,
        results: &mut Vec<FunctionResult>,
    ) -> Result<Vec<Sourced>, String> {
        if self.runs_hooks_on_events() {
            return hooks::by_event(objects, operation, &self.job.synthesis);
        }
        let (objects, left_out) = hooks::in_groups(objects, operation != Operation::Install)?;
        results
            .extend((!left_out.is_empty()).then(|| {
                FunctionResult::new("warning", format!("delete hooks are left out: {}", first_few(left_out)))
            }));
        results.extend((operation != Operation::Install).then(|| FunctionResult::new("info", UPGRADE_NOTE.into())));
        Ok(objects)
    }

    /// Renders a release that may not have changed. Some charts refuse an upgrade until their passwords are given.
    async fn render_in_place(&self) -> Result<(Vec<Sourced>, Output), Problem> {
        match self.render(true, true).await {
            Err(Problem::Lasting(_)) => self.render(false, true).await,
            rendered => rendered,
        }
    }

    /// The objects, patched and annotated, and the rest of the output. Without `sight`, lookups find nothing.
    async fn render(&self, upgrade: bool, sight: bool) -> Result<(Vec<Sourced>, Output), Problem> {
        let lookup = async |object: ObjectRef| {
            let (target, known) = (self.target.filter(|_| sight)?, self.answers.borrow().get(&object).cloned());
            let answer = match known {
                Some(answer) => answer,
                None => target.look_up(&object).await,
            };
            self.answers.borrow_mut().insert(object, answer.clone());
            if let Answer::Found(found) = answer { Some(found) } else { None }
        };
        let rendered = match self.chart.render(upgrade, &lookup).await {
            // Many charts refuse an upgrade for which they cannot find their passwords. Those are kept afterwards.
            Err(crate::Error::Helm(_)) if upgrade && !self.denials().is_empty() => {
                self.chart.render(false, &lookup).await
            }
            rendered => rendered,
        };
        // A read that failed was passed off as absent, so nothing that came of it counts.
        self.answers
            .borrow()
            .values()
            .try_for_each(|answer| if let Answer::Failed(problem) = answer { Err(problem.clone()) } else { Ok(()) })?;
        let mut output = rendered?;
        patches::apply(&self.synthesizer.spec.patches, &mut output).map_err(Problem::of_function)?;
        let objects = std::mem::take(&mut output.items).into_iter().zip(std::mem::take(&mut output.origins));
        Ok((objects::prepare(objects.collect()), output))
    }
}
