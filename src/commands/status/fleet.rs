//! The status of many Compositions, printed once or as it changes. An empty namespace or selector stands for all.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;

use anyhow::Result;
use futures::TryStreamExt;
use rondo_api::{Composition, phases};
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::records;
use rondo_inspect::rollout::{RolloutSummary, summary};
use rondo_inspect::status::Row;
use rondo_objects::identity::Key;
use rondo_objects::selector;
use rondo_objects::words::count;
use serde_json::{Value, json};

use super::table::Table;
use super::{POLL_INTERVAL, missing_stages, stage_names};
use crate::commands::rollout::phase_style;
use crate::screen::{self, Format, JSON_VERSION, RED, Stdout, paint};
use crate::session::{self, Stages};

/// Prints a row for each Composition, the totals, the unfinished rollouts and the stages that do not run.
pub async fn show(cluster: &Cluster, stages: &Stages, namespace: &str, selector: &str, format: Format) -> Result<()> {
    let missing = missing_stages(cluster, stages).await;
    let compositions = records::list(cluster, list_path(namespace, selector)).await?;
    let rows: Vec<_> = compositions.iter().map(Row::of).collect();
    if format == Format::Json {
        screen::data(&format!("{:#}", to_json(&rows, &stage_names(&missing))))?;
        return Ok(());
    }

    if !rows.is_empty() {
        let mut lines = vec![Table::new(namespace).format(&rows), String::new(), totals(&rows)];
        lines.extend(unfinished_rollouts(cluster, &compositions).await);
        screen::show(lines.join("\n"))?;
    } else if namespace.is_empty() {
        screen::show("No Compositions found.")?;
    } else {
        screen::show(format_args!("No Compositions found in namespace {namespace}; -A looks in all."))?;
    }
    for stage in missing {
        screen::show(paint(RED, &format!("warning: {}", stage.consequence)))?;
    }
    Ok(())
}

/// Prints a row for each Composition, and then each row that changes.
pub async fn watch(cluster: &Cluster, stages: &Stages, namespace: &str, selector: &str, format: Format) -> Result<()> {
    let path = list_path(namespace, selector);
    let table = Table::for_watching(namespace);
    let missing_names = RefCell::default();
    tokio::select! {
        result = follow_compositions(cluster, path, table, format, &missing_names) => result,
        never = follow_stages(cluster, stages, &missing_names) => match never {},
    }
}

fn list_path(namespace: &str, selector: &str) -> Path {
    Path::all::<Composition>(namespace).with("labelSelector", selector)
}

fn to_json(rows: &[Row], missing_stages: &[&str]) -> Value {
    json!({"version": JSON_VERSION, "compositions": rows, "missingStages": missing_stages})
}

/// Warns of each stage when it goes missing, and keeps `missing_names` up to date.
async fn follow_stages(cluster: &Cluster, stages: &Stages, missing_names: &RefCell<Vec<&str>>) -> Infallible {
    loop {
        let missing = missing_stages(cluster, stages).await;
        let missing_before = missing_names.replace(stage_names(&missing));
        for stage in missing {
            if !missing_before.contains(&stage.name) {
                screen::warning(&stage.consequence);
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn follow_compositions(
    cluster: &Cluster,
    path: Path,
    mut table: Table,
    format: Format,
    missing_names: &RefCell<Vec<&str>>,
) -> Result<()> {
    let mut changes = pin!(session::watch::<Composition>(cluster, Source { path, metadata_only: false }));
    let mut shown = ShownRows::default();
    let mut has_printed = false;
    while let Some(change) = changes.try_next().await? {
        let rows = shown.update(change);
        // The first list is printed even if it is empty, to show that the watch has begun.
        if rows.is_empty() && has_printed {
            continue;
        }
        let stdout = match format {
            Format::Json => screen::data(&to_json(&rows, &missing_names.borrow()).to_string())?,
            Format::Text => screen::show(table.format(&rows))?,
        };
        if stdout == Stdout::Closed {
            break;
        }
        has_printed = true;
    }
    Ok(())
}

/// The row that was last printed for each Composition.
#[derive(Default)]
struct ShownRows(BTreeMap<Key, Row>);

impl ShownRows {
    /// Takes in a change, and returns the rows to print for it: those that differ, and then those that are gone.
    fn update(&mut self, change: Change<Composition>) -> Vec<Row> {
        let mut current = BTreeMap::new();
        let mut gone = Vec::new();
        match change {
            Change::Listed(listed) => {
                current.extend(listed.iter().map(|composition| (Key::of(&composition.metadata), Row::of(composition))));
                gone.extend(self.0.keys().filter(|key| !current.contains_key(*key)).cloned());
            }
            Change::Applied(composition) => {
                current.insert(Key::of(&composition.metadata), Row::of(&composition));
            }
            Change::Removed(composition) => gone.push(Key::of(&composition.metadata)),
            Change::Failed(_) | Change::Listing => {}
        }

        let mut to_print = Vec::new();
        for row in current.into_values() {
            let previous = self.0.insert(row.key(), row.clone());
            if previous.as_ref() != Some(&row) {
                to_print.push(row);
            }
        }
        for key in gone {
            if let Some(last) = self.0.remove(&key) {
                to_print.push(Row { status: "Gone".into(), message: String::new(), stalled: false, ..last });
            }
        }
        to_print
    }
}

/// A line that says how many Compositions have each status.
fn totals(rows: &[Row]) -> String {
    let mut by_status: BTreeMap<&str, usize> = BTreeMap::new();
    for row in rows {
        *by_status.entry(&row.status).or_default() += 1;
    }
    let counts: Vec<_> = by_status.into_iter().map(|(status, number)| format!("{number} {status}")).collect();
    screen::printable(&format!("{}: {}", count(rows.len(), "Composition"), counts.join(", ")))
}

/// A line for each Synthesizer of these Compositions whose rollout is not complete. A user who may not list
/// Synthesizers gets no lines.
async fn unfinished_rollouts(cluster: &Cluster, compositions: &[Composition]) -> Vec<String> {
    let synthesizers = records::synthesizers(cluster, "").await.unwrap_or_default();
    let in_use: BTreeMap<_, _> = compositions
        .iter()
        .filter_map(|composition| selector::pick_synthesizer(&composition.spec.synthesizer, &synthesizers).ok())
        .map(|synthesizer| (Key::of(&synthesizer.metadata).name, synthesizer))
        .collect();

    let mut lines = Vec::new();
    for (name, synthesizer) in in_use {
        let RolloutSummary { phase, message } = summary(synthesizer);
        if !synthesizer.status.phase.is_empty() && phase != phases::COMPLETE {
            lines.push(paint(phase_style(phase), &format!("The rollout of {name} is {phase}: {message}")));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn composition(name: &str) -> Composition {
        let mut composition = Composition::default();
        composition.metadata.namespace = Some("shop".into());
        composition.metadata.name = Some(name.into());
        composition
    }

    #[test]
    fn a_new_list_prints_only_what_has_changed_or_gone() {
        let mut shown = ShownRows::default();
        assert_eq!(shown.update(Change::Listed(vec![composition("db"), composition("web")])).len(), 2);

        let rows = shown.update(Change::Listed(vec![composition("web")]));
        assert_eq!(rows.len(), 1);
        assert_eq!(rows[0].name, "db");
        assert_eq!(rows[0].status, "Gone");
    }
}
