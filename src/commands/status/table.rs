//! The fleet, a line for each Composition.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;

use anstyle::Style;
use anyhow::Result;
use futures::TryStreamExt;
use rondo_api::Composition;
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::records;
use rondo_inspect::rollout::{RolloutSummary, summary};
use rondo_inspect::status::Row;
use rondo_objects::identity::Key;
use rondo_objects::selector;
use rondo_objects::words::{count, shorten};
use serde_json::json;

use super::{LOOK, missing, style};
use crate::commands::rollout;
use crate::screen::{self, BOLD, Format, JSON_VERSION, RED, paint};
use crate::session::{self, Stages};

const HEADER: [&str; 6] = ["NAMESPACE", "NAME", "SYNTHESIZER", "STATUS", "SYNTHESIZED", "MESSAGE"];
const STATUS: usize = 3;
/// The tree has the whole of a message.
const MESSAGE: usize = 160;

/// An empty `namespace` stands for all.
pub async fn show(
    cluster: &Cluster,
    stages: &Stages,
    namespace: &str,
    selector: Option<&str>,
    format: Format,
    watch: bool,
) -> Result<()> {
    let path = Path::all::<Composition>(namespace).with("labelSelector", selector.unwrap_or_default());
    let mut table = Table { first: usize::from(!namespace.is_empty()), widths: HEADER.map(str::len), headed: false };
    if watch {
        // Later rows cannot widen the earlier ones.
        table.widths[STATUS] = rondo_api::reasons::SYNTHESIS_BACKOFF.len();
        let absent = RefCell::default();
        return tokio::select! {
            ended = follow(cluster, path, table, format, &absent) => ended,
            never = follow_stages(cluster, stages, &absent) => match never {},
        };
    }
    let (absent, effects) = missing(cluster, stages).await;
    let compositions = records::list(cluster, path).await?;
    let rows: Vec<_> = compositions.iter().map(Row::of).collect();
    match (format, namespace) {
        (Format::Json, _) => screen::data(&format!(
            "{:#}",
            json!({"version": JSON_VERSION, "compositions": rows, "missingStages": absent})
        )),
        (Format::Text, "") if rows.is_empty() => screen::show("No Compositions found."),
        (Format::Text, _) if rows.is_empty() => {
            screen::show(format_args!("No Compositions found in namespace {namespace}; -A looks in all."))
        }
        (Format::Text, _) => screen::show(format_args!(
            "{}\n\n{}{}",
            table.lines(&rows),
            totals(&rows),
            rollouts(cluster, &compositions).await
        )),
    }?;
    let warn = |effect: &String| screen::show(paint(RED, &format!("warning: {effect}"))).map(drop);
    effects.iter().filter(|_| format == Format::Text).try_for_each(warn)
}

/// Warns of each stage as it goes missing, and keeps their names in `absent`.
async fn follow_stages(cluster: &Cluster, stages: &Stages, absent: &RefCell<Vec<&str>>) -> Infallible {
    loop {
        let (names, effects) = missing(cluster, stages).await;
        let known = absent.replace(names.clone());
        names
            .iter()
            .zip(effects)
            .filter(|(name, _)| !known.contains(name))
            .for_each(|(_, effect)| screen::warning(&effect));
        tokio::time::sleep(LOOK).await;
    }
}

/// Prints every row, then each that changes.
async fn follow(
    cluster: &Cluster,
    path: Path,
    mut table: Table,
    format: Format,
    absent: &RefCell<Vec<&str>>,
) -> Result<()> {
    let mut changes = pin!(session::changes::<Composition>(cluster, Source { path, metadata_only: false }));
    let mut shown: BTreeMap<Key, Row> = BTreeMap::new();
    while let Some(change) = changes.try_next().await? {
        let (mut rows, gone) = match change {
            Change::Listed(all) => {
                let rows: BTreeMap<_, _> = all.iter().map(|one| (Key::of(&one.metadata), Row::of(one))).collect();
                let gone = shown.keys().filter(|key| !rows.contains_key(key)).cloned().collect();
                (rows.into_values().collect(), gone)
            }
            Change::Applied(one) => (vec![Row::of(&one)], Vec::new()),
            Change::Removed(one) => (Vec::new(), vec![Key::of(&one.metadata)]),
            Change::Failed(_) | Change::Listing => continue,
        };
        rows.retain(|row| shown.insert(row.key(), row.clone()).as_ref() != Some(row));
        for mut row in gone.iter().filter_map(|key| shown.remove(key)) {
            (row.status, row.message, row.stalled) = ("Gone".into(), String::new(), false);
            rows.push(row);
        }
        let read = match format {
            _ if rows.is_empty() && table.headed => true,
            Format::Json => screen::data(
                &json!({"version": JSON_VERSION, "compositions": rows, "missingStages": absent}).to_string(),
            )?,
            Format::Text => screen::show(table.lines(&rows))?,
        };
        table.headed = true;
        if !read {
            break;
        }
    }
    Ok(())
}

struct Table {
    /// The first column that is shown.
    first: usize,
    widths: [usize; HEADER.len()],
    headed: bool,
}

impl Table {
    fn lines(&mut self, rows: &[Row]) -> String {
        let header = (!self.headed).then(|| (HEADER.map(String::from), [BOLD; HEADER.len()]));
        let styles = |row: &Row| std::array::from_fn(|column| if column == STATUS { style(row) } else { Style::new() });
        let lines: Vec<_> = header.into_iter().chain(rows.iter().map(|row| (cells(row), styles(row)))).collect();
        for (cells, _) in &lines {
            self.widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.len().max(*width));
        }
        let line = |(cells, styles): &([String; 6], [Style; 6])| {
            let cell = |column: usize| match &cells[column] {
                cell if cell.is_empty() => String::new(),
                cell => format!("{}{:2$}", paint(styles[column], cell), "", self.widths[column] + 2 - cell.len()),
            };
            (self.first..HEADER.len()).map(cell).collect::<String>().trim_end().to_string()
        };
        lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

fn cells(row: &Row) -> [String; HEADER.len()] {
    let synthesizer = if row.synthesizer.is_empty() { "(selected)" } else { &row.synthesizer };
    let message = shorten(&row.message.replace('\n', " "), MESSAGE);
    [row.namespace.clone(), row.name.clone(), synthesizer.into(), row.status.clone(), row.age(), message]
}

fn totals(rows: &[Row]) -> String {
    let mut words: BTreeMap<&str, usize> = BTreeMap::new();
    rows.iter().for_each(|row| *words.entry(&row.status).or_default() += 1);
    let words: Vec<_> = words.into_iter().map(|(word, number)| format!("{number} {word}")).collect();
    screen::printable(&format!("{}: {}", count(rows.len(), "Composition"), words.join(", ")))
}

/// A line for each of these Compositions' Synthesizers whose rollout is not complete, if the reader may see those.
async fn rollouts(cluster: &Cluster, compositions: &[Composition]) -> String {
    let all = records::synthesizers(cluster, "").await.unwrap_or_default();
    let used = compositions.iter().filter_map(|one| selector::pick_synthesizer(&one.spec.synthesizer, &all).ok());
    let used: BTreeMap<_, _> = used
        .filter(|one| !one.status.phase.is_empty())
        .map(|one| (Key::of(&one.metadata).name, summary(one)))
        .collect();
    let unfinished = used.into_iter().filter(|(_, rollout)| rollout.phase != rondo_api::phases::COMPLETE);
    unfinished
        .map(|(name, RolloutSummary { phase, message })| {
            format!("\n{}", paint(rollout::style(phase), &format!("The rollout of {name} is {phase}: {message}")))
        })
        .collect()
}
