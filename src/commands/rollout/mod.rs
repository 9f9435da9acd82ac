//! `rondo rollout` shows and steers the rollout of a Synthesizer.

mod history;
mod report;
mod status;

use std::io::IsTerminal;
use std::process::ExitCode;

use anstyle::Style;
use anyhow::{Result, ensure};
use rondo_api::{Synthesizer, phases};
use rondo_cluster::Cluster;
use rondo_inspect::actions::{self, OnRollout};
use rondo_inspect::inputs::{self, InputDifference};
use rondo_inspect::records;
use rondo_objects::identity::Key;
use rondo_schedule::rollout::{History, UndoError, UndoRequest, deferred_refs, undo_target};

use crate::screen::{self, GREEN, RED, YELLOW};
use crate::session::{self, KubeFlags};

/// The exit status when the command itself fails.
pub const EXIT_ERROR: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the steps and what is in the way; exits 0 (complete), 1 (paused, stalled or rolled back), 2 (error) or 3 (under way)
    Status(status::Args),
    /// List the revisions and the snapshots of deferred inputs, or show how two differ
    History(history::Args),
    /// Let a step begin that waits for approval
    Approve {
        #[command(flatten)]
        subject: Subject,
        /// The step, which may be a later one [default: the one that waits]
        #[arg(long, value_name = "NAME")]
        step: Option<String>,
    },
    /// Give no more Compositions their turn, in this rollout or a later one
    Pause(Subject),
    /// Go on after a pause, a failure or a rollback
    Resume(Subject),
    /// Take all Compositions back to the revision and the deferred inputs that ran before
    Undo {
        #[command(flatten)]
        subject: Subject,
        /// Go to this revision instead, with the stable inputs
        #[arg(long, value_name = "N")]
        to_revision: Option<i64>,
        /// Do not ask, even if that revision has failed before or the rollout has just gone back
        #[arg(short, long, requires = "to_revision")]
        yes: bool,
    },
}

#[derive(clap::Args)]
struct Subject {
    /// The Synthesizer
    synthesizer: String,
    #[command(flatten)]
    kube: KubeFlags,
}

impl Subject {
    /// The Synthesizer's name. The argument may have the kind before it, as kubectl prints it.
    fn name(&self) -> &str {
        self.synthesizer.rsplit('/').next().unwrap_or_default()
    }

    async fn get(&self, cluster: &Cluster) -> Result<Synthesizer> {
        records::get(cluster, &Key::new("", self.name())).await
    }

    /// Records an action on the Synthesizer, and prints what was done.
    async fn act(&self, cluster: &Cluster, action: OnRollout, history: &History) -> Result<()> {
        let done =
            actions::perform(cluster, &Key::new("", self.name()), |current| action.plan(current, history)).await?;
        screen::show(screen::printable(&format!("{}: {done}", self.name())))?;
        Ok(())
    }

    async fn act_without_history(&self, action: OnRollout) -> Result<()> {
        let (cluster, _) = self.kube.connect().await?;
        self.act(&cluster, action, &History::default()).await
    }

    /// Shows the changes of inputs that a step brings, and approves it unless the rollout has moved on since.
    async fn approve(&self, step: Option<String>) -> Result<()> {
        let (cluster, _) = self.kube.connect().await?;
        let shown = self.get(&cluster).await?;
        let differences = input_differences(&cluster, &shown).await;
        if !differences.is_empty() {
            screen::show(report::differences_to_text(&differences))?;
            if std::io::stdin().is_terminal() {
                ensure!(screen::ask_to_go_ahead().await?, "nothing is approved");
            }
        }

        let id = |synthesizer: &Synthesizer| synthesizer.status.rollout.as_ref().map(|state| state.id.clone());
        let action = OnRollout::Approve(step);
        let plan = |current: &Synthesizer| {
            ensure!(id(current) == id(&shown), "its rollout has changed meanwhile; look at it again");
            action.plan(current, &History::default())
        };
        let done = actions::perform(&cluster, &Key::new("", self.name()), plan).await?;
        screen::show(screen::printable(&format!("{}: {done}", self.name())))?;
        Ok(())
    }

    /// Goes back. A revision that has failed needs a yes, and so does an undo right after a rollback.
    async fn undo(&self, to_revision: Option<i64>, yes: bool) -> Result<()> {
        let (cluster, _) = self.kube.connect().await?;
        let history = records::history(&cluster, self.name()).await?;
        let mut request = to_revision.map_or(UndoRequest::Back, UndoRequest::To);

        let status = self.get(&cluster).await?.status;
        let state = status.rollout.unwrap_or_default();
        if request == UndoRequest::Back
            && actions::has_just_gone_back(&state, status.revision)
            && undo_target(&state, &history, request).is_ok()
        {
            if !yes {
                screen::show(format!(
                    "It is back at revision {} already, and would go further.",
                    state.stable_revision
                ))?;
                ensure!(screen::ask_to_go_ahead().await?, "nothing is undone; answer yes, or pass --yes");
            }
            request = UndoRequest::FurtherBack;
        }
        if let Err(UndoError::Unconfirmed(revision)) = undo_target(&state, &history, request) {
            if !yes {
                screen::show(format!(
                    "Revision {revision} has failed before, and all Compositions would get it at once."
                ))?;
                ensure!(screen::ask_to_go_ahead().await?, "nothing is undone; answer yes, or pass --yes");
            }
            request = UndoRequest::Confirmed(revision);
        }
        self.act(&cluster, OnRollout::Undo(request), &history).await
    }
}

/// How a rollout changes deferred inputs. Somebody who may not read snapshots is only told the inputs' names.
async fn input_differences(cluster: &Cluster, synthesizer: &Synthesizer) -> Vec<InputDifference> {
    if deferred_refs(synthesizer).next().is_none() {
        return Vec::new();
    }
    let history = records::history(cluster, &Key::of(&synthesizer.metadata).name).await.unwrap_or_default();
    inputs::differences(cluster, synthesizer, &history).await.unwrap_or_default()
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        match args.command {
            Command::Status(args) => return status::show(args).await,
            Command::History(args) => history::show(args).await?,
            Command::Approve { subject, step } => subject.approve(step).await?,
            Command::Pause(subject) => subject.act_without_history(OnRollout::Pause).await?,
            Command::Resume(subject) => subject.act_without_history(OnRollout::Resume).await?,
            Command::Undo { subject, to_revision, yes } => subject.undo(to_revision, yes).await?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// The colour in which the phase of a rollout is shown.
pub fn phase_style(phase: &str) -> Style {
    match phase {
        phases::COMPLETE => GREEN,
        phases::PAUSED | phases::ROLLING_BACK | phases::ROLLED_BACK | phases::STALLED => RED,
        _ => YELLOW,
    }
}
