//! Tries a rollout's revision on one Composition.

use rondo_api::messages::Job;
use rondo_api::{Blocker, Composition, Synthesizer as Definition};
use rondo_cluster::Cluster;
use rondo_functions::Problem;
use rondo_manifest::policy::PruneLimit;
use rondo_objects::identity::{self, Key};
use rondo_objects::words::shorten;
use rondo_pacing::backoff;
use rondo_schedule::rollout::{History, Rollout, WantedSnapshots, preflight};
use rondo_slices::codec::Content;
use rondo_slices::mask::Mask;
use rondo_slices::stored;
use rondo_slices::synthesized::Run;
use rondo_store::records;
use rondo_typed::member;
use tokio::time::sleep;

use super::findings::{DeletionGroup, FailedTrial, Findings};
use crate::synthesizer::generated::Purpose;
use crate::synthesizer::synthesis::Subject;
use crate::synthesizer::{POLL_INTERVAL, Synthesizer};

const MAX_MESSAGE: usize = 500;
/// A transient problem is retried so often before it counts.
const RETRIES: usize = 5;

/// The trials of one preflight.
pub struct Trials<'a> {
    pub actor: &'a Synthesizer,
    pub rollout: &'a Rollout<'a>,
    pub history: &'a History,
    /// The revision that is rolled out. If it cannot be read, every trial of it fails.
    pub candidate: Result<Definition, Problem>,
    pub findings: Findings,
}

impl Trials<'_> {
    /// Why a Composition would fail, if it would and the preflight includes it.
    pub async fn failure_of(&self, member: &Composition) -> Option<Blocker> {
        if !preflight::includes(self.rollout, member) {
            return None;
        }
        let problem = self.examine(member).await.err()?;
        let composition = Key::of(&member.metadata).to_string();
        Some(Blocker { composition, message: shorten(problem.message(), MAX_MESSAGE), failed: true })
    }

    async fn examine(&self, member: &Composition) -> Result<(), Problem> {
        let definition = self.definition_for(member)?;
        let deletions = with_retries(&self.actor.context.home, || self.try_out(member, definition)).await?;
        self.findings.add_deletions(deletions);
        Ok(())
    }

    /// The candidate, unless the Composition is pinned to a revision of its own.
    fn definition_for(&self, member: &Composition) -> Result<&Definition, Problem> {
        if !Rollout::follows(member)
            && let Some(pinned) = self.history.get(self.rollout.wanted(member))
        {
            return Ok(&pinned.synthesizer);
        }
        self.candidate.as_ref().map_err(Problem::clone)
    }

    /// Renders one Composition, and returns the deletions that would need approval.
    async fn try_out(&self, member: &Composition, definition: &Definition) -> Result<Vec<DeletionGroup>, Problem> {
        let mut composition = member.clone();
        member::conform(&mut composition, definition);
        let job = identity::job(&composition, &uuid::Uuid::new_v4().to_string());

        let offered = &self.rollout.state.snapshots;
        let snapshots = WantedSnapshots::under(offered, &self.history.snapshots, &composition, definition).numbers();
        let subject = Subject { definition, composition: &composition, snapshots: &snapshots, job: &job };

        let mut mask = Mask::default();
        loop {
            let mut run = Run::default();
            let slot = self.actor.slots.take(definition.metadata.name.as_deref().unwrap_or_default()).await;
            let rendered = self.actor.render(subject, Purpose::Preflight, &mut run, &mut mask).await;
            drop(slot);

            let problem = match rendered {
                Ok(output) => return self.foresee_deletions(&composition, output, &job).await,
                Err(problem) => problem,
            };
            match FailedTrial::of(problem, &run, &mask, definition, &composition) {
                FailedTrial::TryAgain => sleep(POLL_INTERVAL).await,
                FailedTrial::Inconclusive => return Ok(Vec::new()),
                FailedTrial::Counts(problem) => return Err(problem),
            }
        }
    }

    /// The deletions that an output would need approved. This fails if the output would pass the prune limit.
    async fn foresee_deletions(
        &self,
        composition: &Composition,
        output: Vec<Content>,
        job: &Job,
    ) -> Result<Vec<DeletionGroup>, Problem> {
        let context = &*self.actor.context;
        let read = records::cached_slices(&context.home, composition).await;
        let (slices, _) = read.map_err(|error| Problem::request_failed("read the current slices", &error))?;
        let keys = self.actor.sealing.keys_for(&slices).await.map_err(Problem::transient)?;

        let next = preflight::NextEntries::new(stored::read(&slices, &*keys, job).objects, output, &job.namespace);
        let limit = PruneLimit::of(&composition.metadata, &job.synthesis, context.config.prune_limit);
        if let Some(why) = next.excess(composition, limit.unwrap_or_default()) {
            return Err(Problem::permanent(why));
        }

        let refusals = context.clusters().foresee_pruning(composition, next.entries, keys).await;
        Ok(preflight::deletions(composition, &refusals, self.rollout.state.number))
    }
}

/// Tries something until it succeeds, or has a problem that no outage of the API server explains.
///
/// A server that is starting refuses requests in ways that look permanent. So a try counts only if the server was ready
/// both before and after it. The first try is made without asking, since it nearly always succeeds.
pub async fn with_retries<T, F>(home: &Cluster, mut attempt: impl FnMut() -> F) -> Result<T, Problem>
where
    F: Future<Output = Result<T, Problem>>,
{
    let mut delays = backoff::PASSING.delays("").take(RETRIES);
    let mut was_ready = false;
    loop {
        let problem = match attempt().await {
            Ok(done) => return Ok(done),
            Err(problem) => problem,
        };
        if was_ready && home.is_ready().await {
            match (&problem, delays.next()) {
                (Problem::Transient(_), Some(delay)) => sleep(delay).await,
                _ => return Err(problem),
            }
        }
        while !home.is_ready().await {
            sleep(POLL_INTERVAL).await;
        }
        was_ready = true;
    }
}
