//! `rondo rollout status` shows a rollout, and can follow it until it ends or stops.

use std::io::IsTerminal;
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use rondo_api::{Synthesizer, phases};
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::rollout::{RolloutSummary, TurnCounts, summary, turn_counts};
use rondo_inspect::{inputs, records};
use rondo_objects::identity::Key;
use rondo_schedule::rollout::deferred_refs;

use super::{Subject, input_differences, report};
use crate::screen::{self, Format, Stdout};
use crate::{session, settings};

/// How long a watch of the Synthesizer may be silent before its deferred inputs are compared again.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);

/// How far a rollout has come, as far as the exit status tells.
#[derive(Clone, Copy, PartialEq)]
enum RolloutOutcome {
    Complete,
    /// Paused, stalled or rolled back, until a person acts.
    Stopped,
    UnderWay,
}

impl RolloutOutcome {
    fn of(synthesizer: &Synthesizer) -> Self {
        match summary(synthesizer).phase {
            phases::COMPLETE => Self::Complete,
            phases::STALLED => Self::Stopped,
            // Without `spec.rollout`, a pause ends by itself when the Compositions are ready.
            phases::PAUSED | phases::ROLLED_BACK if synthesizer.spec.rollout.is_some() => Self::Stopped,
            _ => Self::UnderWay,
        }
    }

    fn exit_code(self) -> ExitCode {
        match self {
            Self::Complete => ExitCode::SUCCESS,
            Self::Stopped => ExitCode::from(1),
            Self::UnderWay => ExitCode::from(3),
        }
    }
}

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
    let name = args.subject.name();
    let mut synthesizer = with_unseen_input(&cluster, args.subject.get(&cluster).await?).await;
    if args.watch {
        let following = follow(&cluster, name, &mut synthesizer, args.output);
        // A timeout is no error. The exit status then says that the rollout is under way.
        if let Ok(result) = tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), following).await {
            result?;
        }
    }
    match args.output {
        Format::Json if args.watch => screen::data(&report::to_json(name, &synthesizer).to_string())?,
        Format::Json => screen::data(&format!("{:#}", report::to_json(name, &synthesizer)))?,
        Format::Text => {
            screen::show(report::to_text(name, &synthesizer, &input_differences(&cluster, &synthesizer).await))?
        }
    };
    Ok(RolloutOutcome::of(&synthesizer).exit_code())
}

/// Keeps `synthesizer` up to date while its rollout is under way. Progress is shown as a bar on a terminal, and
/// otherwise as a line for each change.
async fn follow(cluster: &Cluster, name: &str, synthesizer: &mut Synthesizer, format: Format) -> Result<()> {
    let path = Path::all::<Synthesizer>("").with("fieldSelector", &format!("metadata.name={name}"));
    let mut changes = pin!(session::watch::<Synthesizer>(cluster, Source { path, metadata_only: false }));
    let bar = if format == Format::Text && std::io::stdout().is_terminal() { Some(new_bar()?) } else { None };
    let mut last_line = String::new();
    while RolloutOutcome::of(synthesizer) == RolloutOutcome::UnderWay {
        if let Some(bar) = &bar {
            update_bar(bar, synthesizer);
        } else {
            let line = progress_line(name, synthesizer, format);
            if line != last_line && screen::data(&line)? == Stdout::Closed {
                break;
            }
            last_line = line;
        }
        // An edit that turns out to change nothing in an input begins no rollout, and so brings no event.
        let changed = match tokio::time::timeout(RECHECK_INTERVAL, changes.try_next()).await {
            Err(_) => records::get(cluster, &Key::new("", name)).await.unwrap_or_else(|_| synthesizer.clone()),
            Ok(change) => match change? {
                Some(Change::Applied(changed)) => changed,
                Some(Change::Listed(mut listed)) if !listed.is_empty() => listed.remove(0),
                Some(Change::Failed(_) | Change::Listing) => continue,
                Some(Change::Listed(_) | Change::Removed(_)) | None => bail!("Synthesizer {name} is gone"),
            },
        };
        *synthesizer = with_unseen_input(cluster, changed).await;
    }
    Ok(())
}

/// The Synthesizer as progressing, if its rollout has ended and a deferred input has changed since.
async fn with_unseen_input(cluster: &Cluster, mut synthesizer: Synthesizer) -> Synthesizer {
    let has_ended = matches!(summary(&synthesizer).phase, phases::COMPLETE | phases::ROLLED_BACK);
    if !has_ended || deferred_refs(&synthesizer).next().is_none() {
        return synthesizer;
    }

    let name = Key::of(&synthesizer.metadata).name;
    let search = async {
        let members = session::compositions_using(cluster, &name, &records::synthesizers(cluster, "").await?).await?;
        inputs::unseen_change(cluster, &synthesizer, &records::history(cluster, &name).await?, &members).await
    };
    // Somebody who may read only the Synthesizer is shown what that says.
    if let Ok(Some(key)) = search.await
        && let Some(ready) = synthesizer.status.conditions.first_mut()
    {
        ready.message = format!("Rondo has yet to see the last change of input {key:?}");
        synthesizer.status.phase = phases::PROGRESSING.into();
    }
    synthesizer
}

fn new_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
    Ok(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}

fn update_bar(bar: &ProgressBar, synthesizer: &Synthesizer) {
    let RolloutSummary { phase, message } = summary(synthesizer);
    let TurnCounts { updated, total } = turn_counts(synthesizer);
    bar.set_length(total.unsigned_abs());
    bar.set_position(updated.unsigned_abs());
    bar.set_message(screen::printable(&format!("{phase}: {message}").replace('\n', " ")));
}

fn progress_line(name: &str, synthesizer: &Synthesizer, format: Format) -> String {
    match format {
        Format::Json => report::to_json(name, synthesizer).to_string(),
        Format::Text => {
            let RolloutSummary { phase, message } = summary(synthesizer);
            let TurnCounts { updated, total } = turn_counts(synthesizer);
            screen::printable(&format!("{updated}/{total} {phase}: {message}"))
        }
    }
}
