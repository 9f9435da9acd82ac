//! The preflight of a rollout: renders its revision for each Composition of the shard, and stores only a report.
//!
//! The report goes into the Synthesizer's status, under the shard's prefix. It names the Compositions that would fail,
//! and the deletions that would need approval. The watcher starts the rollout when every shard has reported.

mod findings;
mod trial;

use anyhow::{Context as _, Result};
use futures::{StreamExt, stream};
use rondo_api::{Composition, InputSnapshot, RolloutState, Synthesizer as Definition, SynthesizerRevision};
use rondo_cluster::{Path, Source};
use rondo_objects::compare::merge_diff;
use rondo_objects::identity::Key;
use rondo_objects::selector;
use rondo_schedule::rollout::{History, Rollout, preflight};
use rondo_store::records;
use serde_json::json;
use tokio::time::sleep;

use self::findings::{Findings, ShardReport};
use self::trial::{Trials, with_retries};
use super::{POLL_INTERVAL, Synthesizer, definitions};
use crate::runtime::worker::Failure;

impl Synthesizer {
    /// Runs the preflight for the rollout with this number of the Synthesizer `name`.
    pub(super) async fn preflight(&self, name: &str, number: i64) -> Result<(), Failure> {
        let Some(synthesizer) = self.read_if_awaiting(name, number).await? else { return Ok(()) };
        let abandoned = async {
            while !matches!(self.read_if_awaiting(name, number).await, Ok(None)) {
                sleep(POLL_INTERVAL).await;
            }
        };
        let report = tokio::select! {
            report = self.try_all_members(&synthesizer) => report?,
            () = abandoned => return Ok(()),
            // A preflight may take longer than a process is given to stop.
            () = self.life.stopping.cancelled() => return Err(Failure::Busy),
        };
        Ok(self.write_report(name, number, &report).await?)
    }

    /// The Synthesizer, if its rollout with this number waits for a preflight.
    async fn read_if_awaiting(&self, name: &str, number: i64) -> Result<Option<Definition>> {
        let found = records::get::<Definition>(&self.context.home, &Key::new("", name)).await?;
        Ok(found.filter(|found| found.status.rollout.as_ref().is_some_and(|state| awaits_preflight(state, number))))
    }

    /// Renders for the shard's Compositions, until all are done or so many have failed that the rest cannot matter.
    async fn try_all_members(&self, synthesizer: &Definition) -> Result<ShardReport> {
        let config = &self.context.config;
        let name = Key::of(&synthesizer.metadata).name;

        let mut history = History::default();
        for revision in self.list(|revision: &SynthesizerRevision| revision.spec.synthesizer == name).await? {
            history.insert(&revision);
        }
        for snapshot in self.list(|snapshot: &InputSnapshot| snapshot.spec.synthesizer == name).await? {
            history.snapshots.insert(snapshot);
        }
        let only_this = [(name.clone(), synthesizer)].into();
        let is_member = |one: &Composition| selector::pick_synthesizer(&one.spec.synthesizer, &only_this).is_ok();
        let members = self.list(is_member).await?;
        let rollout = Rollout::of(synthesizer, &history).context("spec.rollout has been removed")?;

        let read_candidate = || definitions::read_revision(&self.context, &name, rollout.state.revision);
        let candidate = with_retries(&self.context.home, read_candidate).await;
        let trials =
            Trials { actor: self, rollout: &rollout, history: &history, candidate, findings: Findings::default() };

        // Half of the slots stay free for syntheses.
        let failures = stream::iter(members.iter().filter(|member| config.shard.holds(&member.metadata)))
            .map(|member| trials.failure_of(member))
            .buffered(config.concurrency_limit.div_ceil(2))
            .filter_map(std::future::ready)
            .take(preflight::enough(&rollout, members.len()))
            .collect()
            .await;
        Ok(trials.findings.into_report(rollout.state.number, &config.shard, failures))
    }

    /// All objects of a kind that `keep` accepts, without their managed fields, which only take memory.
    async fn list<K: records::Kind>(&self, keep: impl Fn(&K) -> bool) -> Result<Vec<K>> {
        let source = Source { path: Path::all::<K>(""), metadata_only: false };
        let parse = |json: &str| {
            let mut object: K = serde_json::from_str(json).ok().filter(&keep)?;
            object.meta_mut().managed_fields = None;
            Some(object)
        };
        let (objects, _) = self.context.home.list(&source, parse).await?;
        Ok(objects)
    }

    /// Writes the report by compare-and-swap, for as long as the rollout waits for it.
    async fn write_report(&self, name: &str, number: i64, report: &ShardReport) -> Result<()> {
        let prefix = self.context.config.names.prefix();
        while let Some(Definition { metadata, status, .. }) = self.read_if_awaiting(name, number).await? {
            let others = status.preflights.iter().filter(|(shard, _)| *shard != prefix).map(|(_, other)| other);
            let own = preflight::with_deletions(report.summary.clone(), &report.deletions, others);
            let change = merge_diff(&json!(status.preflights.get(prefix)), &json!(own));

            let patch = json!({"status": {"preflights": {prefix: change}}});
            match records::patch::<Definition>(&self.context.home, &metadata, patch).await {
                Ok(_) => break,
                Err(error) if error.code() == 409 => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

fn awaits_preflight(state: &RolloutState, number: i64) -> bool {
    state.number == number && state.ended < number && !state.position.preflighted
}
