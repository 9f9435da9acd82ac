//! The preflight of a rollout: renders its revision for each Composition of the shard, and stores only a report.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use backon::Retryable;
use futures::{StreamExt, stream};
use rondo_api::messages::Job;
use rondo_api::{
    Blocker, Composition, HeldDeletion, InputRevision, Preflight, Synthesizer as Definition, SynthesizerRevision,
};
use rondo_cluster::{Path, Source};
use rondo_functions::function::{self, Problem};
use rondo_manifest::policy::PruneLimit;
use rondo_objects::identity::{self, Key, version_number};
use rondo_objects::words::shorten;
use rondo_objects::{meta, selector};
use rondo_pacing::backoff;
use rondo_schedule::rollout::{History, Role, Rollout, preflight};
use rondo_slices::codec::Content;
use rondo_slices::mask::Mask;
use rondo_slices::stored;
use rondo_slices::synthesized::Run;
use rondo_status::health::is_out_of_reach;
use rondo_status::inputs;
use rondo_store::records;
use rondo_typed::member;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Purpose, STILL_WANTED, Synthesizer, definitions};
use crate::runtime::worker::Failure;

const MESSAGE: usize = 500;
/// A fault that may pass is tried so often before it counts.
const RETRIES: usize = 5;
/// The longest that the watcher is waited for, until it has recorded a change of a deferred input.
const CATCH_UP: Duration = Duration::from_secs(10);

impl Synthesizer {
    pub(super) async fn preflight(&self, name: &str, number: i64) -> Result<(), Failure> {
        let Some(synthesizer) = self.awaiting(name, number).await? else { return Ok(()) };
        let abandoned = async {
            while !matches!(self.awaiting(name, number).await, Ok(None)) {
                sleep(STILL_WANTED).await;
            }
        };
        let (report, deletions) = tokio::select! {
            report = self.render_all(&synthesizer) => report?,
            () = abandoned => return Ok(()),
            // It may take longer than a process is given to stop.
            () = self.life.stopping.cancelled() => return Err(Failure::Busy),
        };
        while let Some(Definition { metadata, status, .. }) = self.awaiting(name, number).await? {
            let prefix = self.context.config.names.prefix();
            let others = status.preflights.iter().filter(|(shard, _)| *shard != prefix).map(|(_, other)| other);
            let report = preflight::with_deletions(report.clone(), &deletions, others);
            let change = rondo_objects::compare::merge_diff(&json!(status.preflights.get(prefix)), &json!(report));
            match records::patch::<Definition>(
                &self.context.home,
                &metadata,
                json!({"status": {"preflights": {prefix: change}}}),
            )
            .await
            {
                Err(error) if error.code() == 409 => {}
                written => return Ok(written.map(drop)?),
            }
        }
        Ok(())
    }

    /// The Synthesizer, if its rollout with this number waits for a preflight.
    async fn awaiting(&self, name: &str, number: i64) -> Result<Option<Definition>> {
        let found = records::get::<Definition>(&self.context.home, &Key::new("", name)).await?;
        Ok(found.filter(|found| {
            found
                .status
                .rollout
                .as_ref()
                .is_some_and(|state| state.number == number && state.ended < number && !state.position.preflighted)
        }))
    }

    async fn list<K: records::Kind>(&self, keep: impl Fn(&K) -> bool) -> Result<Vec<K>> {
        let source = Source { path: Path::all::<K>(""), metadata_only: false };
        let slim = |mut one: K| {
            one.meta_mut().managed_fields = None;
            one
        };
        Ok(self.context.home.list(&source, |json| serde_json::from_str(json).ok().filter(&keep).map(slim)).await?.0)
    }

    /// The report, and the deletions that it has yet to list.
    async fn render_all(&self, synthesizer: &Definition) -> Result<(Preflight, Vec<Vec<HeldDeletion>>)> {
        let (name, shard) = (Key::of(&synthesizer.metadata).name, &self.context.config.shard);
        let (mut history, only) = (History::default(), [(name.clone(), synthesizer)].into());
        self.list(|one: &SynthesizerRevision| one.spec.synthesizer == name)
            .await?
            .iter()
            .for_each(|one| _ = history.insert(one));
        let members =
            self.list(|one: &Composition| selector::synthesizer(&one.spec.synthesizer, &only).is_ok()).await?;
        let rollout =
            Rollout::of(synthesizer, &history).ok_or_else(|| anyhow::anyhow!("spec.rollout has been removed"))?;
        let own = Vec::from_iter(members.iter().filter(|member| shard.holds(&member.metadata)));

        let candidate = self.patiently(|| definitions::revision(&self.context, &name, rollout.state.revision)).await;
        let (patience, version) = (Instant::now() + CATCH_UP, Cell::new(0));
        let deletions = RefCell::new(Vec::new());
        let attempt = async |member: &Composition| {
            let pinned = history.get(rollout.wanted(member)).filter(|_| !Rollout::follows(member));
            let definition =
                pinned.map_or(candidate.as_ref(), |revision| Ok(&*revision.synthesizer)).map_err(Problem::clone)?;
            if rollout.role(member) != Role::Pending {
                version.set(version.get().max(self.await_record(member, definition, patience).await));
            }
            version.set(version.get().max(version_number(meta::version(&member.metadata))));
            if preflight::includes(&rollout, member) {
                let foreseen = self.patiently(|| self.try_out(member, definition, rollout.state.number)).await?;
                deletions.borrow_mut().extend(foreseen);
            }
            Ok::<_, Problem>(())
        };
        let failure = async |member: &Composition| {
            let problem = attempt(member).await.err().filter(|_| preflight::includes(&rollout, member))?;
            Some(Blocker {
                composition: Key::of(&member.metadata).to_string(),
                message: shorten(problem.message(), MESSAGE),
                failed: true,
            })
        };
        let failures = stream::iter(own)
            .map(failure)
            .buffered(self.context.config.concurrency_limit.div_ceil(2))
            .filter_map(std::future::ready);
        let mut failures: Vec<_> = failures.take(preflight::enough(&rollout, members.len())).collect().await;
        let mut deletions = deletions.into_inner();
        deletions.sort_by_cached_key(|group| {
            group.first().map(|holder| (holder.composition.clone(), holder.object.clone()))
        });
        let report = Preflight {
            number: rollout.state.number,
            namespace: shard.namespace.clone().unwrap_or_default(),
            selector: shard.labels.to_string(),
            version: version.get().to_string(),
            failed: failures.len() as i64,
            failures: failures.drain(..failures.len().min(preflight::NAMED)).collect(),
            ..Default::default()
        };
        Ok((report, deletions))
    }

    async fn patiently<T, F: Future<Output = Result<T, Problem>>>(
        &self,
        attempt: impl FnMut() -> F,
    ) -> Result<T, Problem> {
        attempt
            .retry(backoff::PASSING.delays("").take(RETRIES))
            .when(|problem| matches!(problem, Problem::Passing(_)))
            .await
    }

    /// The watcher records a shared input's change in one Composition after another. If the rollout began before it was
    /// done, a step would be taken for empty. Returns the version of the Composition that has the record.
    async fn await_record(&self, member: &Composition, definition: &Definition, patience: Instant) -> u64 {
        let (context, mut version) = (&*self.context, 0);
        for reference in definition.spec.refs.iter().filter(|reference| reference.defer && member.status.hold.is_none())
        {
            let Ok(Some(input)) =
                function::inputs::read_one(&context.home, &context.config.tenancy, member, reference).await
            else {
                continue;
            };
            let now = inputs::revision_of(&input.key, &input.object);
            let lacks = |all: &[InputRevision]| inputs::advanced(all.iter().find(|one| one.key == now.key), Some(&now));
            let mut behind = lacks(&member.status.input_revisions) && member.status.current_synthesis.is_some();
            while behind && Instant::now() < patience {
                sleep(backoff::BUSY.delay(3, "")).await;
                let Ok(Some(fresh)) = records::get::<Composition>(&context.home, &Key::of(&member.metadata)).await
                else {
                    break;
                };
                (behind, version) =
                    (lacks(&fresh.status.input_revisions), version_number(meta::version(&fresh.metadata)));
            }
        }
        version
    }

    /// Renders one Composition, and returns the deletions that would need approval, grouped by deleted object.
    async fn try_out(
        &self,
        composition: &Composition,
        definition: &Definition,
        rollout: i64,
    ) -> Result<Vec<Vec<HeldDeletion>>, Problem> {
        let mut mask = Mask::default();
        let mut composition = composition.clone();
        member::conform(&mut composition, definition);
        let composition = &composition;
        let job = identity::job(composition, &uuid::Uuid::new_v4().to_string());
        let output = loop {
            let _slot = self.slots.take(definition.metadata.name.as_deref().unwrap_or_default()).await;
            let mut run = Run::default();
            match self.render(definition, composition, (&job, Purpose::Preflight), &mut run, &mut mask).await {
                Ok(output) => break output,
                Err(Problem::Waiting(_)) => return Ok(Vec::new()),
                Err(Problem::Busy) => drop(_slot),
                // Inputs that are made for one generation are to follow it.
                Err(_)
                    if run
                        .inputs
                        .is_some_and(|read| inputs::out_of_lockstep(&read, definition, composition).is_some()) =>
                {
                    return Ok(Vec::new());
                }
                Err(Problem::Passing(_)) if is_out_of_reach(composition) => return Ok(Vec::new()),
                Err(Problem::Passing(why)) => return Err(Problem::Passing(mask.hide(&why))),
                Err(Problem::Lasting(why)) => return Err(Problem::Lasting(mask.hide(&why))),
            }
            sleep(STILL_WANTED).await;
        };
        self.check_deletions(composition, output, &job, rollout).await
    }

    /// Fails if an output would pass the prune limit. Otherwise it returns what [`Self::try_out`] does.
    async fn check_deletions(
        &self,
        composition: &Composition,
        output: Vec<Content>,
        job: &Job,
        rollout: i64,
    ) -> Result<Vec<Vec<HeldDeletion>>, Problem> {
        let context = &*self.context;
        let read = records::slices(&context.home, composition, composition.status.current_synthesis.as_ref()).await;
        let (slices, _) = read.map_err(|error| Problem::of("read the current slices", &error))?;
        let keys = self.sealing.keys_for(&slices).await.map_err(|error| Problem::Passing(format!("{error:#}")))?;
        let next = preflight::NextEntries::new(stored::read(&slices, &*keys, job).objects, output, &job.namespace);
        let limit = PruneLimit::of(&composition.metadata, &job.synthesis, context.config.prune_limit);
        if let Some(why) = next.excess(composition, limit.unwrap_or_default()) {
            return Err(Problem::Lasting(why));
        }
        let refusals = context.clusters().foresee_pruning(composition, next.entries, keys).await;
        Ok(preflight::deletions(composition, &refusals, rollout))
    }
}
