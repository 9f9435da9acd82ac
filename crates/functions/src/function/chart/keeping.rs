//! Keeps what a chart would make anew, when Helm would not have rendered it again or would have seen more.

use std::time::Duration;

use rondo_api::Composition;
use rondo_objects::identity::{describe, is_secret, subject};
use rondo_objects::words::first_few;

use super::Synthesis;
use super::earlier::{comparable, is_ordinary};
use crate::FunctionResult;
use crate::chart::objects::Sourced;
use crate::chart::{self, Operation, values};
use crate::function::Problem;

/// So long after one rendering, another shows a different time.
const TICK: Duration = Duration::from_millis(1100);
/// Where a chart puts the checksums that restart its pods at a change.
const CHECKSUMS: &str = "/spec/template/metadata/annotations";

fn naming(severity: &str, sentence: &str, places: Vec<String>) -> Option<FunctionResult> {
    (!places.is_empty()).then(|| FunctionResult::new(severity, format!("{sentence}: {}", first_few(places))))
}

/// Says which places have kept their values.
pub fn kept(places: Vec<String>) -> Option<FunctionResult> {
    naming("info", "the chart makes these anew each time, and they keep their values until its next change", places)
}

impl Synthesis<'_> {
    pub(super) async fn let_time_pass(&self) {
        if self.chart.habits.time {
            tokio::time::sleep(TICK).await;
        }
    }

    async fn render_again(&self, upgrade: bool, sight: bool) -> Result<Vec<Sourced>, Problem> {
        self.let_time_pass().await;
        Ok(self.render(upgrade, sight).await?.0)
    }

    /// For a current synthesis with no record to compare: keeps its values, and returns whether nothing else has changed.
    pub(super) async fn as_before(
        &self,
        composition: &Composition,
        objects: &mut Vec<Sourced>,
        results: &mut Vec<FunctionResult>,
    ) -> Result<bool, Problem> {
        // Release 0.1.0 rendered each chart as an install, and its lookups found nothing.
        let recorded = chart::recorded(composition);
        let (upgrade, sight) = (recorded.is_some_and(|release| !release.install), recorded.is_some());
        match self.render(upgrade, sight).await {
            Ok((mut again, _)) => {
                let places = self.keep_unsteady(&mut again, &self.render_again(upgrade, sight).await?).await?;
                if sight {
                    self.keep_as_installed(&mut again).await?;
                }
                if !self.earlier.differs(&again) {
                    *objects = again;
                    results.extend(kept(places));
                    return Ok(true);
                }
            }
            // Then it is not the chart that gave the stored output.
            Err(Problem::Lasting(_)) => {}
            Err(passing) => return Err(passing),
        }
        results.extend(kept(self.keep_for_change(objects, Operation::next(composition)).await?));
        Ok(false)
    }

    /// Keeps what depends on lookups. At the install they found nothing, and a checksum may still tell of that.
    pub(super) async fn keep_as_installed(&self, objects: &mut [Sourced]) -> Result<(), Problem> {
        match self.render(false, false).await {
            Ok((blind, _)) => self.keep_unsteady(objects, &blind).await.map(drop),
            Err(Problem::Lasting(_)) => Ok(()),
            Err(passing) => Err(passing),
        }
    }

    /// Keeps values in all objects, since a Secret's certificate may have to fit a webhook's, and lets pods restart.
    async fn keep_for_change(&self, objects: &mut [Sourced], operation: Operation) -> Result<Vec<String>, Problem> {
        let fresh = Vec::from_iter(objects.iter().map(|(object, _)| object.pointer(CHECKSUMS).cloned()));
        let places =
            self.keep_unsteady(objects, &self.render_again(operation != Operation::Install, true).await?).await?;
        for ((object, _), fresh) in objects.iter_mut().zip(fresh) {
            object.pointer_mut(CHECKSUMS).zip(fresh).into_iter().for_each(|(place, fresh)| *place = fresh);
        }
        Ok(places)
    }

    /// New random values would make each Composition's difference unlike all the others, and bury the real one.
    pub(super) async fn steady_for_preview(
        &self,
        objects: &mut [Sourced],
        operation: Operation,
    ) -> Result<Option<FunctionResult>, Problem> {
        if !self.chart.habits.chance && !self.chart.habits.time {
            return Ok(None);
        }
        let places =
            self.keep_unsteady(objects, &self.render_again(operation != Operation::Install, true).await?).await?;
        Ok(naming(
            "warning",
            "the chart asks for the time or for chance, so these get new values that are not shown",
            places,
        ))
    }

    /// Keeps the places at which the two renderings differ, and returns them.
    pub(super) async fn keep_unsteady(
        &self,
        objects: &mut [Sourced],
        others: &[Sourced],
    ) -> Result<Vec<String>, Problem> {
        let mut places = Vec::new();
        for (object, _) in objects.iter_mut().filter(|(object, _)| is_ordinary(object)) {
            let named = subject(object, "");
            let other =
                others.iter().map(|(other, _)| other).find(|other| is_ordinary(other) && subject(other, "") == named);
            if let Some(other) = other.filter(|other| *other != object) {
                *object = comparable(object.take());
                let earlier = self.earlier.of(object).await?;
                let paths = values::keep_unsteady(object, &comparable(other.clone()), &earlier);
                places.extend(
                    paths.into_iter().map(|path| format!("{} of {}", path.trim_start_matches('.'), named.kind.kind)),
                );
            }
        }
        Ok(places)
    }

    /// A chart that could not see its Secrets would give them new values.
    pub(super) async fn keep_secrets_if_blind(
        &self,
        objects: &mut [Sourced],
        operation: Operation,
    ) -> Result<Option<FunctionResult>, Problem> {
        let (blind, mut kept) = (!self.denials().is_empty(), Vec::new());
        for (object, _) in objects.iter_mut().filter(|(object, _)| blind && is_secret(object)) {
            let earlier = match self.earlier.of(object).await {
                // Nothing suggests that it exists, and a chart has to be installable without the right to read.
                Err(Problem::Lasting(_)) if operation == Operation::Install => continue,
                earlier => earlier?,
            };
            let mut secret = comparable(object.clone());
            if values::keep_secret(&mut secret, &earlier) {
                kept.push(describe(&subject(object, "")));
                *object = secret;
            }
        }
        if !kept.is_empty() {
            self.keep_for_change(objects, operation).await?;
        }
        Ok(naming("warning", "since a lookup found nothing that it might have, these keep their values", kept))
    }
}
