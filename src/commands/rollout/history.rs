//! `rondo rollout history` lists the revisions of a Synthesizer, or shows how two differ.

use anyhow::Result;
use rondo_api::Synthesizer;
use rondo_cluster::Cluster;
use rondo_inspect::records;
use rondo_inspect::rollout::{self, Revision};
use rondo_schedule::rollout::History;
use serde_json::json;

use super::Subject;
use crate::screen::{self, Format, JSON_VERSION};
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Show how two revisions differ, or one and the newest
    #[arg(long, value_names = ["FROM", "TO"], num_args = 1..=2, conflicts_with = "output")]
    diff: Vec<i64>,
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

    let revisions = list_revisions(&cluster, name, &synthesizer, &history).await?;
    match args.output {
        Format::Json => screen::data(&format!("{:#}", json!({"version": JSON_VERSION, "revisions": revisions})))?,
        Format::Text if revisions.is_empty() => {
            screen::show(screen::printable(&format!("Synthesizer {name} has no revisions yet.")))?
        }
        Format::Text => {
            let rows: Vec<_> = revisions.iter().map(revision_row).collect();
            screen::show(screen::table(["REVISION", "CREATED", "COMPOSITIONS", "STATE", "CHANGES"], &rows))?
        }
    };
    Ok(())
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
async fn list_revisions(
    cluster: &Cluster,
    name: &str,
    synthesizer: &Synthesizer,
    history: &History,
) -> Result<Vec<Revision>> {
    let synthesizers = records::synthesizers(cluster, "").await?;
    let compositions = session::compositions_using(cluster, name, &synthesizers).await?;
    let in_use: Vec<i64> =
        compositions.iter().filter_map(|composition| rollout::revision_of(composition, synthesizer, history)).collect();
    let count_users = |revision| in_use.iter().filter(|used| **used == revision).count();
    Ok(rollout::revisions(synthesizer, history, count_users))
}

fn revision_row(Revision { revision, created, compositions, state, changes }: &Revision) -> [String; 5] {
    let created = created.as_ref().map(|time| time.0.to_string()).unwrap_or_default();
    let changes: Vec<_> = changes.iter().cloned().collect();
    [revision.to_string(), created, compositions.to_string(), state.to_string(), changes.join(", ")]
}
