//! The status of one Composition, printed once or whenever it changes.

use std::io::IsTerminal;
use std::pin::pin;

use anyhow::Result;
use futures::{Stream, StreamExt, TryStreamExt, future, stream};
use rondo_api::{Composition, ResourceSlice};
use rondo_cluster::{Change, Cluster, Path, Source};
use rondo_inspect::status::StatusReader;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use serde_json::json;
use tokio::time::timeout;

use super::{POLL_INTERVAL, missing_stages, stage_names, tree};
use crate::screen::{self, Format, JSON_VERSION, Stdout};
use crate::session::{self, Stages};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
/// The most updates that are taken in at once, before the status is read again.
const MAX_BATCH: usize = 255;

/// A reason to read the status again.
enum StatusUpdate {
    CompositionChanged(Box<Composition>),
    CompositionGone,
    /// One of the Composition's slices has changed. Those hold the states of its objects.
    SliceChanged,
}

pub async fn show(
    cluster: &Cluster,
    stages: &Stages,
    mut composition: Composition,
    format: Format,
    watch: bool,
) -> Result<()> {
    let key = Key::of(&composition.metadata);
    let mut batches = pin!(updates(cluster, &key).ready_chunks(MAX_BATCH));
    let reader = StatusReader::new(cluster.clone(), stages.installation.clone());
    let mut last_text = String::new();
    loop {
        let (detail, missing) = tokio::join!(reader.detail(&composition), missing_stages(cluster, stages));
        let text = match format {
            Format::Json => {
                let document =
                    json!({"version": JSON_VERSION, "composition": detail, "missingStages": stage_names(&missing)});
                if watch { document.to_string() } else { format!("{document:#}") }
            }
            Format::Text => tree::draw(&detail, &missing),
        };
        let stdout = match format {
            _ if text == last_text => Stdout::Open,
            Format::Json => screen::data(&text)?,
            Format::Text if watch && std::io::stdout().is_terminal() => {
                screen::show(format_args!("{CLEAR_SCREEN}{text}"))?
            }
            Format::Text if last_text.is_empty() => screen::show(&text)?,
            Format::Text => screen::show(format_args!("\n{text}"))?,
        };
        if !watch || stdout == Stdout::Closed {
            return Ok(());
        }
        last_text = text;

        let Ok(Some(batch)) = timeout(POLL_INTERVAL, batches.next()).await else { continue };
        for update in batch {
            match update? {
                StatusUpdate::CompositionChanged(changed) => composition = *changed,
                StatusUpdate::CompositionGone => return print_gone(&key, format),
                StatusUpdate::SliceChanged => {}
            }
        }
    }
}

fn print_gone(key: &Key, format: Format) -> Result<()> {
    match format {
        Format::Json => screen::data(&json!({"version": JSON_VERSION, "composition": null}).to_string())?,
        Format::Text => screen::show(format_args!("\nComposition {key} is gone"))?,
    };
    Ok(())
}

/// Watches a Composition and its slices.
fn updates(cluster: &Cluster, key: &Key) -> impl Stream<Item = Result<StatusUpdate>> {
    let of_composition = session::watch(cluster, session::composition_source(key))
        .try_filter_map(|change| future::ok(composition_update(change)));
    let slices = Source { path: Path::all::<ResourceSlice>(&key.namespace), metadata_only: true };
    let of_slices = session::watch(cluster, slices)
        .try_filter(|change| future::ready(may_concern(change, &key.name)))
        .map_ok(|_| StatusUpdate::SliceChanged);
    stream::select(of_composition, of_slices)
}

fn composition_update(change: Change<Composition>) -> Option<StatusUpdate> {
    let current = match change {
        Change::Applied(composition) => Some(composition),
        Change::Listed(listed) => listed.into_iter().next(),
        Change::Removed(_) => None,
        Change::Failed(_) | Change::Listing => return None,
    };
    Some(match current {
        Some(composition) => StatusUpdate::CompositionChanged(Box::new(composition)),
        None => StatusUpdate::CompositionGone,
    })
}

/// Whether a change to the slices of a namespace may concern the Composition of this name.
fn may_concern(change: &Change<ResourceSlice>, composition_name: &str) -> bool {
    match change {
        Change::Applied(slice) | Change::Removed(slice) => {
            meta::controller(&slice.metadata, "Composition").is_some_and(|owner| owner.name == composition_name)
        }
        Change::Listed(_) | Change::Failed(_) | Change::Listing => true,
    }
}
