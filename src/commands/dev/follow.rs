//! Keeps the cluster in step with the files as they are saved.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rondo_api::messages::Request;
use rondo_bus::Bus;
use rondo_objects::identity::describe;
use rondo_objects::json::text;

use super::apply::{Inventory, Removal};
use super::saves::Saves;
use crate::files::{self, Manifest};
use crate::screen;

/// How long an object must stay out of the files before it is deleted, since a checkout or a slow save takes files
/// away for a moment.
const ABSENCE: Duration = Duration::from_secs(1);

/// Applies the files again after each save, and deletes the objects that have left them.
pub struct Follower<'a> {
    paths: &'a [PathBuf],
    /// The manifests as they were when the files could last be read.
    manifests: Vec<Manifest>,
    inventory: Inventory,
    bus: &'a Bus,
    /// Whether the cluster ends when `dev` does, so that nothing of worth can be deleted.
    private: bool,
}

impl<'a> Follower<'a> {
    pub fn new(
        paths: &'a [PathBuf],
        manifests: Vec<Manifest>,
        inventory: Inventory,
        bus: &'a Bus,
        private: bool,
    ) -> Self {
        Self { paths, manifests, inventory, bus, private }
    }

    /// Runs until the files cannot be watched.
    pub async fn run(mut self) -> Result<()> {
        let mut saves = Saves::new();
        let mut saved = BTreeSet::new();
        loop {
            saves.watch(self.paths, &self.charts())?;
            let result = self.reload(&mut saves, &saved).await;
            if let Err(error) = &result {
                screen::error(&format!("{error:#}"));
            }
            if result.is_ok() && self.inventory.has_more_than(&self.manifests) {
                saved = saves.next(ABSENCE).await;
                if !saved.is_empty() {
                    continue;
                }
                self.delete_dropped().await;
            }
            saved = saves.next(Duration::MAX).await;
        }
    }

    fn charts(&self) -> BTreeSet<PathBuf> {
        self.manifests.iter().filter_map(Manifest::chart_folder).map(PathBuf::from).collect()
    }

    /// While any file is broken nothing is applied, and so nothing is taken to be gone.
    async fn reload(&mut self, saves: &mut Saves, saved: &BTreeSet<PathBuf>) -> Result<()> {
        let previous_charts = self.charts();
        let mut manifests = Vec::new();
        for path in self.paths {
            if files::is_stdin(path) {
                manifests.extend(self.manifests.iter().filter(|one| one.is_piped()).cloned());
            } else {
                manifests.extend(files::read_path(path)?);
            }
        }
        files::check_instances(&manifests)?;
        self.manifests = manifests;
        if self.charts() != previous_charts {
            saves.watch(self.paths, &self.charts())?;
        }
        self.inventory.apply(&self.manifests).await?;
        // The cluster knows only the path of a chart, and cannot tell that what is there has changed.
        for manifest in &self.manifests {
            if manifest.chart_folder().is_some_and(|chart| saved.iter().any(|path| path.starts_with(chart))) {
                let synthesizer = text(&manifest.object, "/metadata/name").to_string();
                screen::heading(&format!("The chart of Synthesizer {synthesizer} has changed"));
                self.bus.request(&Request { synthesizer, ..Default::default() }).await?;
            }
        }
        Ok(())
    }

    async fn delete_dropped(&mut self) {
        for dropped in self.inventory.take_dropped(&self.manifests) {
            let name = describe(&dropped.object);
            let removal = if self.private {
                self.inventory.delete(&dropped).await
            } else {
                Ok(Removal::Kept("dev deletes nothing in a cluster that is not its own"))
            };
            match removal {
                Ok(Removal::Deleted) => screen::heading(&format!("Deleted {name}, which has left the files")),
                Ok(Removal::Kept(why)) => screen::heading(&format!("{name} has left the files, and stays: {why}")),
                Err(error) => screen::error(&format!("cannot delete {name}: {error:#}")),
            }
        }
    }
}
