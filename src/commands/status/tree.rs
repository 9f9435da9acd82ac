//! One Composition, as a tree.

use std::io::IsTerminal;
use std::pin::pin;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, future, stream};
use rondo_api::{Composition, ResourceSlice};
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::status::{Detail, Health, Part, Reader, State};
use rondo_inspect::text::plain;
use rondo_objects::identity::{Key, describe};
use rondo_objects::meta;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{LOOK, missing, style};
use crate::screen::{self, BOLD, DIM, Format, GREEN, JSON_VERSION, RED, YELLOW, paint};
use crate::session::{self, Stages};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

pub async fn show(
    cluster: &Cluster,
    stages: &Stages,
    mut composition: Composition,
    format: Format,
    watch: bool,
) -> Result<()> {
    let key = &Key::of(&composition.metadata);
    let mut changes = pin!(changes(cluster, key).ready_chunks(usize::from(u8::MAX)));
    let (reader, mut last) = (Reader::new(cluster.clone(), stages.installation.clone()), String::new());
    loop {
        let (detail, (absent, effects)) = tokio::join!(reader.detail(&composition), missing(cluster, stages));
        let document = json!({"version": JSON_VERSION, "composition": detail, "missingStages": absent});
        let text = match format {
            Format::Json if watch => document.to_string(),
            Format::Json => format!("{document:#}"),
            Format::Text => draw(&detail, &effects),
        };
        let read = match format {
            _ if text == last => true,
            Format::Json => screen::data(&text)?,
            Format::Text if watch && std::io::stdout().is_terminal() => {
                screen::show(format_args!("{CLEAR_SCREEN}{text}"))?
            }
            Format::Text => screen::show(format_args!("{}{text}", if last.is_empty() { "" } else { "\n" }))?,
        };
        if !read || !watch {
            return Ok(());
        }
        last = text;
        for change in timeout(LOOK, changes.next()).await.ok().flatten().unwrap_or_default() {
            composition = match change? {
                Some(Change::Applied(next)) => next,
                Some(Change::Listed(mut all)) if !all.is_empty() => all.remove(0),
                Some(Change::Listed(_) | Change::Removed(_)) => return gone(key, format),
                _ => continue,
            };
        }
    }
}

fn gone(key: &Key, format: Format) -> Result<()> {
    match format {
        Format::Json => screen::data(&json!({"version": JSON_VERSION, "composition": null}).to_string()),
        Format::Text => screen::show(format_args!("\nComposition {key} is gone")),
    }
    .map(drop)
}

/// The changes to a Composition, and a `None` for each to its slices, where the states of its objects are.
fn changes(cluster: &Cluster, key: &Key) -> impl futures::Stream<Item = Result<Option<Change<Composition>>>> {
    let slices = Source { path: Path::all::<ResourceSlice>(&key.namespace), metadata_only: true };
    let slices = session::changes::<ResourceSlice>(cluster, slices).try_filter(|change| {
        let ours = |slice: &ResourceSlice| {
            meta::controller(&slice.metadata, "Composition").is_some_and(|one| one.name == key.name)
        };
        future::ready(!matches!(change, Change::Applied(slice) | Change::Removed(slice) if !ours(slice)))
    });
    stream::select(session::changes(cluster, session::only(key)).map_ok(Some), slices.map_ok(|_| None))
}

fn draw(detail: &Detail, missing: &[String]) -> String {
    let Detail {
        row, instance, source, inputs, dependencies, groups, warnings, results, outputs, awaited_outputs, ..
    } = detail;
    let title = match instance {
        Some(instance) => format!("{} (Composition {})", describe(instance), row.name),
        None => format!("Composition {}", row.key()),
    };
    let trouble = detail.live_trouble().map(|trouble| paint(RED, &format!(", but {trouble}"))).unwrap_or_default();
    let mut lines = vec![format!("{}  {}{trouble}", paint(BOLD, &title), paint(style(row), &row.status))];
    lines.extend((!row.message.is_empty()).then(|| format!("│  {}", paint(style(row), &row.message))));
    lines.extend(missing.iter().map(|effect| format!("│  {}", paint(RED, &format!("warning: {effect}")))));
    lines.extend(warnings.iter().map(|warning| format!("│  {}", paint(YELLOW, &format!("warning: {warning}")))));
    lines.extend(results.iter().map(|result| format!("│  {}", paint(DIM, &format!("info: {result}")))));
    let lists = [("Inputs".to_string(), inputs), ("Depends on".into(), dependencies)].into_iter();
    let lists = lists.chain(groups.iter().map(|one| (format!("Group {}", one.group), &one.objects)));
    let lists = lists.map(|(name, parts)| (name, Vec::from_iter(parts.iter().map(leaf))));
    let output = |(key, value): (&String, &Value)| screen::printable(&format!("{key}: {}", plain(value)));
    let awaited = awaited_outputs.iter().map(|why| paint(YELLOW, &format!("… {why}")).to_string());
    let lists = lists.chain([("Outputs".into(), outputs.iter().map(output).chain(awaited).collect())]);
    let mut branches = vec![(leaf(source), Vec::new())];
    branches.extend(lists.filter(|(_, leaves)| !leaves.is_empty()));
    let joint = |index: usize, length: usize| if index + 1 == length { ("└─", "  ") } else { ("├─", "│ ") };
    for (index, (name, parts)) in branches.iter().enumerate() {
        let (fork, trunk) = joint(index, branches.len());
        lines.push(format!("{fork} {name}"));
        lines.extend(parts.iter().enumerate().map(|(at, part)| format!("{trunk} {} {part}", joint(at, parts.len()).0)));
    }
    lines.join("\n")
}

fn leaf(part: &Part) -> String {
    let Part { key, object, state, message, health, drift, .. } = part;
    let (sign, style) = match state {
        State::Ready if part.relapse().is_some() || drift.is_some() => ("!", RED),
        State::Ready => ("✓", GREEN),
        State::Waiting => ("…", YELLOW),
        State::Idle => ("·", DIM),
        State::Failed => ("✗", RED),
    };
    let remarks = [
        (!message.is_empty()).then(|| paint(style, message)),
        (*state == State::Ready && *health == Some(Health::Healthy)).then(|| paint(DIM, "healthy")),
        part.relapse().map(|why| paint(RED, &format!("unhealthy: {why}"))),
        drift.as_ref().map(|what| paint(RED, &format!("drifted: {what}"))),
    ];
    let key = if key.is_empty() { String::new() } else { format!("{key}: ") };
    let remarks = String::from_iter(remarks.into_iter().flatten().map(|remark| format!("  {remark}")));
    format!("{} {}{remarks}", paint(style, sign), screen::printable(format!("{key}{}", describe(object)).trim_end()))
}
