//! `rondo rollout history`

use anyhow::Result;
use rondo_api::Composition;
use rondo_cluster::Path;
use rondo_inspect::records;
use rondo_inspect::rollout::{self, Revision};
use rondo_objects::selector;
use serde_json::json;

use super::Subject;
use crate::screen::{self, Format, JSON_VERSION};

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
    let (name, synthesizer, history) = (
        args.subject.name(),
        args.subject.get(&cluster).await?,
        records::history(&cluster, args.subject.name()).await?,
    );
    if let [from, rest @ ..] = args.diff.as_slice() {
        let to = rest.first().copied().unwrap_or(synthesizer.status.revision);
        let diff = rollout::difference(&synthesizer, &history, *from, to)?;
        return screen::show(if diff.is_empty() {
            "They do not differ.".into()
        } else {
            screen::coloured(&diff).join("\n")
        })
        .map(drop);
    }
    let (all, mut members) = (
        records::synthesizers(&cluster, "").await?,
        records::list::<Composition>(&cluster, Path::all::<Composition>("")).await?,
    );
    members.retain(|one| {
        selector::pick_synthesizer(&one.spec.synthesizer, &all)
            .is_ok_and(|picked| picked.metadata.name == synthesizer.metadata.name)
    });
    let own = Vec::from_iter(members.iter().filter_map(|member| rollout::revision_of(member, &synthesizer, &history)));
    let entries = rollout::revisions(&synthesizer, &history, |number| own.iter().filter(|own| **own == number).count());
    let cells = |Revision { revision, created, compositions, state, changes }: &Revision| {
        let created = created.as_ref().map(|time| time.0.to_string()).unwrap_or_default();
        [
            revision.to_string(),
            created,
            compositions.to_string(),
            state.to_string(),
            Vec::from_iter(changes.iter().cloned()).join(", "),
        ]
    };
    match args.output {
        Format::Json => screen::data(&format!("{:#}", json!({"version": JSON_VERSION, "revisions": entries}))),
        Format::Text if entries.is_empty() => {
            screen::show(screen::printable(&format!("Synthesizer {name} has no revisions yet.")))
        }
        Format::Text => screen::show(screen::table(
            ["REVISION", "CREATED", "COMPOSITIONS", "STATE", "CHANGES"],
            &Vec::from_iter(entries.iter().map(cells)),
        )),
    }
    .map(drop)
}
