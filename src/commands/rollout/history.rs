//! `rondo rollout history` lists the revisions and snapshots of a Synthesizer, or shows how two differ.

use anyhow::Result;
use rondo_api::{Composition, Synthesizer};
use rondo_inspect::inputs::{self, SnapshotLine};
use rondo_inspect::records;
use rondo_inspect::rollout::{self, Revision};
use rondo_schedule::rollout::History;
use serde_json::json;

use super::{Subject, report};
use crate::screen::{self, Format, JSON_VERSION};
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Show how two revisions differ, or one and the newest
    #[arg(long, value_names = ["FROM", "TO"], num_args = 1..=2, conflicts_with = "output")]
    diff: Vec<i64>,
    /// Show how a snapshot of a deferred input differs from the one before
    #[arg(long, value_name = "N", conflicts_with_all = ["diff", "output"])]
    diff_snapshot: Option<i64>,
    /// Text for people, or JSON for programs
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn show(args: Args) -> Result<()> {
    let (cluster, _) = args.subject.kube.connect().await?;
    let name = args.subject.name();
    let synthesizer = args.subject.get(&cluster).await?;
    let history = records::history(&cluster, name).await?;

    if let Some(&from) = args.diff.first() {
        let to = args.diff.get(1).copied().unwrap_or(synthesizer.status.revision);
        return print_diff(&rollout::difference(&synthesizer, &history, from, to)?);
    }

    if let Some(number) = args.diff_snapshot {
        screen::show(report::differences_to_text(&[inputs::difference_of(&cluster, name, &history, number).await?]))?;
        return Ok(());
    }

    let members = session::compositions_using(&cluster, name, &records::synthesizers(&cluster, "").await?).await?;
    let revisions = list_revisions(&synthesizer, &history, &members);
    let snapshots = inputs::snapshot_lines(&synthesizer, &history, &members);
    match args.output {
        Format::Json => {
            let all = json!({"version": JSON_VERSION, "revisions": revisions, "snapshots": snapshots});
            screen::data(&format!("{all:#}"))?
        }
        Format::Text if revisions.is_empty() => {
            screen::show(screen::printable(&format!("Synthesizer {name} has no revisions yet.")))?
        }
        Format::Text => screen::show(tables(&revisions, &snapshots))?,
    };
    Ok(())
}

fn tables(revisions: &[Revision], snapshots: &[SnapshotLine]) -> String {
    let rows: Vec<_> = revisions.iter().map(revision_row).collect();
    let mut text = screen::table(["REVISION", "CREATED", "COMPOSITIONS", "STATE", "CHANGES"], &rows);
    if !snapshots.is_empty() {
        let rows: Vec<_> = snapshots.iter().map(snapshot_row).collect();
        text += "\n\n";
        text += &screen::table(["SNAPSHOT", "CREATED", "COMPOSITIONS", "STATE", "INPUT"], &rows);
    }
    text
}

fn print_diff(diff: &str) -> Result<()> {
    if diff.is_empty() {
        screen::show("They do not differ.")?;
    } else {
        screen::show(screen::colour_diff(diff).join("\n"))?;
    }
    Ok(())
}

/// The revisions of a Synthesizer, each with the number of Compositions that have it.
fn list_revisions(synthesizer: &Synthesizer, history: &History, compositions: &[Composition]) -> Vec<Revision> {
    let in_use: Vec<i64> =
        compositions.iter().filter_map(|composition| rollout::revision_of(composition, synthesizer, history)).collect();
    let count_users = |revision| in_use.iter().filter(|used| **used == revision).count();
    rollout::revisions(synthesizer, history, count_users)
}

fn revision_row(Revision { revision, created, compositions, state, changes }: &Revision) -> [String; 5] {
    let created = created.as_ref().map(|time| time.0.to_string()).unwrap_or_default();
    let changes: Vec<_> = changes.iter().cloned().collect();
    [revision.to_string(), created, compositions.to_string(), state.to_string(), changes.join(", ")]
}

fn snapshot_row(SnapshotLine { snapshot, created, compositions, state, input }: &SnapshotLine) -> [String; 5] {
    let created = created.as_ref().map(|time| time.0.to_string()).unwrap_or_default();
    [snapshot.to_string(), created, compositions.to_string(), state.to_string(), input.clone()]
}
