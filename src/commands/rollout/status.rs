//! `rondo rollout status`

use std::io::IsTerminal;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use rondo_api::{Blocker, StepStatus, Synthesizer, phases};
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::rollout::{RolloutSummary, TurnCounts, summary, turn_counts};
use rondo_schedule::rollout::preflight::awaits_deletions;
use serde_json::json;

use super::{Subject, style};
use crate::screen::{self, BOLD, Format, JSON_VERSION, RED, YELLOW, paint};
use crate::{session, settings};

/// The exit status of a rollout that is paused or rolled back.
const STOPPED: u8 = 1;
/// That of one that has not ended.
const UNDER_WAY: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Go on until it is complete, paused or rolled back
    #[arg(short, long)]
    watch: bool,
    /// Stop watching after this long
    #[arg(long, value_name = "DURATION", requires = "watch", value_parser = settings::duration)]
    timeout: Option<Duration>,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn show(args: Args) -> Result<ExitCode> {
    let (cluster, _) = args.subject.kube.connect().await?;
    let (name, mut synthesizer) = (args.subject.name(), args.subject.get(&cluster).await?);
    if args.watch {
        let following = follow(&cluster, name, &mut synthesizer, args.output);
        tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), following).await.unwrap_or(Ok(()))?;
    }
    match args.output {
        Format::Json if args.watch => screen::data(&document(name, &synthesizer).to_string())?,
        Format::Json => screen::data(&format!("{:#}", document(name, &synthesizer)))?,
        Format::Text => screen::show(draw(name, &synthesizer))?,
    };
    Ok(exit_status(&synthesizer).into())
}

fn exit_status(synthesizer: &Synthesizer) -> u8 {
    match summary(synthesizer).phase {
        phases::COMPLETE => 0,
        // Without `spec.rollout`, a pause ends by itself when the Compositions are ready.
        phases::PAUSED | phases::ROLLED_BACK if synthesizer.spec.rollout.is_some() => STOPPED,
        _ => UNDER_WAY,
    }
}

/// Shows each change, as a bar on a terminal and else as a line, while the rollout is under way.
async fn follow(cluster: &Cluster, name: &str, synthesizer: &mut Synthesizer, format: Format) -> Result<()> {
    let path = Path::all::<Synthesizer>("").with("fieldSelector", &format!("metadata.name={name}"));
    let mut changes = pin!(session::changes::<Synthesizer>(cluster, Source { path, metadata_only: false }));
    let drawn = format == Format::Text && std::io::stdout().is_terminal();
    let bar = ProgressBar::with_draw_target(
        None,
        if drawn { ProgressDrawTarget::stdout() } else { ProgressDrawTarget::hidden() },
    );
    let bar = bar
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?)
        .with_finish(ProgressFinish::AndClear);
    let mut last = String::new();
    while exit_status(synthesizer) == UNDER_WAY {
        let RolloutSummary { phase, message } = summary(synthesizer);
        let TurnCounts { updated, total } = turn_counts(synthesizer);
        bar.set_length(total.unsigned_abs());
        bar.set_position(updated.unsigned_abs());
        bar.set_message(screen::printable(&format!("{phase}: {message}").replace('\n', " ")));
        let line = match format {
            Format::Json => document(name, synthesizer).to_string(),
            Format::Text => screen::printable(&format!("{updated}/{total} {phase}: {message}")),
        };
        if !drawn && line != last && !screen::data(&line)? {
            break;
        }
        last = line;
        *synthesizer = match changes.try_next().await? {
            Some(Change::Applied(next)) => next,
            Some(Change::Listed(mut all)) if !all.is_empty() => all.remove(0),
            Some(Change::Failed(_) | Change::Listing) => continue,
            _ => bail!("Synthesizer {name} is gone"),
        };
    }
    Ok(())
}

fn document(name: &str, synthesizer: &Synthesizer) -> serde_json::Value {
    let RolloutSummary { phase, message } = summary(synthesizer);
    let TurnCounts { updated, total } = turn_counts(synthesizer);
    let state = synthesizer.status.rollout.as_ref();
    let step = |step: &StepStatus| json!({"name": step.name, "phase": step.phase, "total": step.total, "updated": step.updated, "healthy": step.healthy, "failed": step.failed});
    let blocker = |one: &Blocker| json!({"composition": one.composition, "message": one.message, "failed": one.failed});
    json!({
        "version": JSON_VERSION,
        "synthesizer": name,
        "phase": phase,
        "message": message,
        "revision": synthesizer.status.revision,
        "stableRevision": state.map(|state| state.stable_revision),
        "updated": updated,
        "total": total,
        "steps": Vec::from_iter(state.iter().flat_map(|state| &state.steps).map(step)),
        "blockers": Vec::from_iter(state.iter().flat_map(|state| &state.blockers).map(blocker)),
    })
}

fn draw(name: &str, synthesizer: &Synthesizer) -> String {
    let RolloutSummary { phase, message } = summary(synthesizer);
    let mut lines = vec![
        format!("{}  {}", paint(BOLD, &format!("Synthesizer {name}")), paint(style(phase), phase)),
        format!("  {}", screen::printable(message)),
    ];
    let Some(state) = &synthesizer.status.rollout else {
        let TurnCounts { updated, total } = turn_counts(synthesizer);
        lines.extend(
            (phase != phases::COMPLETE).then(|| format!("  {updated} of {total} Compositions have had their turn")),
        );
        lines.extend(
            synthesizer
                .spec
                .rollout
                .is_none()
                .then(|| "  It has no spec.rollout, so any synthesis takes the newest revision.".into()),
        );
        return lines.join("\n");
    };
    lines.push(format!(
        "  Revision {} is the newest, and {} the stable one.",
        synthesizer.status.revision, state.stable_revision
    ));
    let row = |step: &StepStatus| {
        let phase = if step.total == 0 { "Skipped: it has no Composition to update" } else { &step.phase };
        [
            step.name.clone(),
            format!("{}/{}", step.updated, step.total),
            step.healthy.to_string(),
            step.failed.to_string(),
            phase.into(),
        ]
    };
    // The last step is not the author's, and is worth a line only if it has Compositions.
    let shown = state.steps.iter().enumerate().filter(|(index, step)| step.total > 0 || index + 1 < state.steps.len());
    let rows = Vec::from_iter(shown.map(|(_, step)| row(step)));
    lines.extend(
        (!rows.is_empty())
            .then(|| format!("\n{}", screen::table(["STEP", "UPDATED", "HEALTHY", "FAILED", "PHASE"], &rows))),
    );
    lines.extend((!state.blockers.is_empty()).then(|| format!("\n{}", paint(BOLD, "In the way"))));
    for Blocker { composition, message, failed } in &state.blockers {
        let (sign, style) = if *failed { ("✗", RED) } else { ("…", YELLOW) };
        lines.push(format!("  {} {}", paint(style, sign), screen::printable(&format!("{composition}: {message}"))));
    }
    let next = match phase {
        phases::AWAITING_APPROVAL if awaits_deletions(state) => format!("To go on: rondo approve --synthesizer {name}"),
        phases::AWAITING_APPROVAL => format!("To go on: rondo rollout approve {name}"),
        phases::PAUSED => {
            format!("Apply a new revision, or use `rondo rollout resume {name}` or `rondo rollout undo {name}`.")
        }
        phases::ROLLED_BACK => {
            format!("Apply a new revision, or try this one again with `rondo rollout resume {name}`.")
        }
        _ => return lines.join("\n"),
    };
    format!("{}\n\n{}", lines.join("\n"), screen::printable(&next))
}
