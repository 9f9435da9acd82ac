//! `rondo rollout` shows and steers the rollout of a Synthesizer.

mod history;
mod report;
mod status;

use std::process::ExitCode;

use anstyle::Style;
use anyhow::Result;
use rondo_api::{Synthesizer, phases};
use rondo_cluster::Cluster;
use rondo_inspect::actions::{self, OnRollout};
use rondo_inspect::records;
use rondo_objects::identity::Key;
use rondo_schedule::rollout::History;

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
    /// Show the steps and what is in the way; exits 0 (complete), 1 (paused or rolled back), 2 (error) or 3 (under way)
    Status(status::Args),
    /// List the revisions, or show how two differ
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
    /// Take all Compositions back to an earlier revision, until there is a new one
    Undo {
        #[command(flatten)]
        subject: Subject,
        /// The revision [default: the stable one, or if all have that, the one before]
        #[arg(long, value_name = "N")]
        to_revision: Option<i64>,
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
    async fn act(&self, action: OnRollout) -> Result<()> {
        let (cluster, _) = self.kube.connect().await?;
        let history = match action {
            OnRollout::Undo(_) => records::history(&cluster, self.name()).await?,
            _ => History::default(),
        };
        let done =
            actions::perform(&cluster, &Key::new("", self.name()), |current| action.plan(current, &history)).await?;
        screen::show(screen::printable(&format!("{}: {done}", self.name())))?;
        Ok(())
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    session::run(async {
        match args.command {
            Command::Status(args) => return status::show(args).await,
            Command::History(args) => history::show(args).await?,
            Command::Approve { subject, step } => subject.act(OnRollout::Approve(step)).await?,
            Command::Pause(subject) => subject.act(OnRollout::Pause).await?,
            Command::Resume(subject) => subject.act(OnRollout::Resume).await?,
            Command::Undo { subject, to_revision } => subject.act(OnRollout::Undo(to_revision)).await?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// The colour in which the phase of a rollout is shown.
pub fn phase_style(phase: &str) -> Style {
    match phase {
        phases::COMPLETE => GREEN,
        phases::PAUSED | phases::ROLLING_BACK | phases::ROLLED_BACK => RED,
        _ => YELLOW,
    }
}
