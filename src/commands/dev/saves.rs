//! Tells when files have been saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use crate::files;

/// An editor's save is several changes, and is taken to be over after this much quiet.
const QUIET: Duration = Duration::from_millis(100);

/// Watches the files that `dev` applies.
pub struct Saves {
    sender: UnboundedSender<PathBuf>,
    receiver: UnboundedReceiver<PathBuf>,
    watcher: Option<RecommendedWatcher>,
}

impl Saves {
    pub fn new() -> Self {
        let (sender, receiver) = unbounded_channel();
        Self { sender, receiver, watcher: None }
    }

    /// Watches these manifest paths and chart folders from now on, in place of the earlier ones.
    pub fn watch(&mut self, paths: &[PathBuf], charts: &BTreeSet<PathBuf>) -> Result<()> {
        let watched = Watched::new(paths, charts);
        let folders = watched.folders_to_watch();
        let sender = self.sender.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            let changed = match event {
                Ok(event) if matches!(event.kind, EventKind::Access(_)) => Vec::new(),
                Ok(event) if !event.need_rescan() => {
                    event.paths.into_iter().filter(|path| watched.includes(path)).collect()
                }
                // Events were lost. An empty path names no file, and still has all of them read again.
                _ => vec![PathBuf::new()],
            };
            for path in changed {
                // The receiver is gone only when `dev` is ending.
                let _ = sender.send(path);
            }
        };

        let mut watcher = notify::recommended_watcher(on_event).context("cannot watch the files")?;
        for (folder, mode) in folders {
            if let Err(error) = watcher.watch(&folder, mode)
                && folder.exists()
            {
                return Err(error).context(format!("cannot watch {}", folder.display()));
            }
        }
        // The old watcher is dropped only now, so that no save falls between the two.
        self.watcher = Some(watcher);
        Ok(())
    }

    /// The paths of the next save. There are none if no save begins `within` so long.
    pub async fn next(&mut self, within: Duration) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        let mut patience = within;
        while let Ok(Some(path)) = timeout(patience, self.receiver.recv()).await {
            paths.insert(path);
            patience = QUIET;
        }
        paths
    }
}

/// The paths whose changes matter.
struct Watched {
    /// The paths that were given, and the manifests in them, in each of their spellings.
    named: BTreeSet<PathBuf>,
    /// The folders that were given, in which a new manifest may appear.
    manifest_folders: BTreeSet<PathBuf>,
    charts: BTreeSet<PathBuf>,
}

impl Watched {
    fn new(paths: &[PathBuf], charts: &BTreeSet<PathBuf>) -> Self {
        let mut named = BTreeSet::new();
        let mut manifest_folders = BTreeSet::new();
        for path in paths.iter().filter(|path| !files::is_stdin(path)) {
            named.extend(spellings(path));
            for manifest in files::expand(path).unwrap_or_default() {
                named.extend(spellings(&manifest));
            }
            if let Ok(folder) = path.canonicalize()
                && folder.is_dir()
            {
                manifest_folders.insert(folder);
            }
        }
        Self { named, manifest_folders, charts: charts.clone() }
    }

    /// A file is watched through its folder, since many editors save by putting a new file in the old one's place.
    fn folders_to_watch(&self) -> Vec<(PathBuf, RecursiveMode)> {
        let mut plain: BTreeSet<_> = self.named.iter().filter_map(|path| path.parent()).collect();
        plain.extend(self.manifest_folders.iter().map(PathBuf::as_path));
        plain.retain(|folder| !self.charts.iter().any(|chart| folder.starts_with(chart)));

        let plain = plain.into_iter().map(|folder| (folder.to_path_buf(), RecursiveMode::NonRecursive));
        let charts = self.charts.iter().map(|chart| (chart.clone(), RecursiveMode::Recursive));
        plain.chain(charts).collect()
    }

    fn includes(&self, path: &Path) -> bool {
        let is_in_manifest_folder = path.parent().is_some_and(|parent| self.manifest_folders.contains(parent));
        let is_chart_file = self.charts.iter().any(|chart| path.strip_prefix(chart).is_ok_and(|rest| !is_hidden(rest)));
        self.named.contains(path) || (is_in_manifest_folder && files::is_manifest(path)) || is_chart_file
    }
}

fn is_hidden(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

/// A path as its folder's watch reports it and, if it is a link, the path of its target.
fn spellings(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    as_reported(path).into_iter().chain(path.canonicalize())
}

/// A path whose folder is resolved, and whose last part is left as it is.
fn as_reported(path: &Path) -> Option<PathBuf> {
    let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
    Some(folder.join(path.file_name()?))
}
