//! The files in a chart's `crds/` folders. `helm template` prints them first and as they are, so its output alone does
//! not show where one ends.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;

use super::chart_text::{MAX_DEPTH, MAX_UNPACKED_BYTES};

/// One of those files.
pub(super) struct CrdFile {
    pub text: String,
    /// Whether the file is a subchart's, which the values may turn off.
    pub is_in_subchart: bool,
}

/// The files in a chart's folder or archive, and in its subcharts.
pub(super) fn files(chart: &Path) -> io::Result<Vec<CrdFile>> {
    let mut search =
        CrdSearch { files: Vec::new(), allowance: MAX_UNPACKED_BYTES, depth_of_chart: usize::from(!chart.is_dir()) };
    if chart.is_dir() {
        search.folder(chart, Path::new(""))?;
    } else {
        search.archive(&mut fs::File::open(chart)?, 0)?;
    }
    Ok(search.files)
}

struct CrdSearch {
    files: Vec<CrdFile>,
    /// How many more bytes may be read.
    allowance: u64,
    /// In how many archives the chart's own files lie.
    depth_of_chart: usize,
}

impl CrdSearch {
    fn folder(&mut self, chart: &Path, inner: &Path) -> io::Result<()> {
        if inner.iter().count() >= MAX_DEPTH {
            return Ok(());
        }
        for entry in fs::read_dir(chart.join(inner))? {
            let entry = entry?;
            let name = inner.join(entry.file_name());
            let place = entry.path();
            if place.is_dir() && (name.starts_with("crds") || name.starts_with("charts")) {
                self.folder(chart, &name)?;
            } else if place.is_file() {
                self.file(&name, &mut fs::File::open(place)?, 0)?;
            }
        }
        Ok(())
    }

    fn archive(&mut self, packed: &mut dyn Read, depth: usize) -> io::Result<()> {
        if depth >= MAX_DEPTH {
            return Ok(());
        }
        for entry in tar::Archive::new(GzDecoder::new(packed)).entries()? {
            let mut entry = entry?;
            // Helm also accepts names with backslashes, as Windows writes them.
            let name = entry.path()?.to_string_lossy().replace('\\', "/");
            self.file(Path::new(&name), &mut entry, depth + 1)?;
        }
        Ok(())
    }

    fn file(&mut self, name: &Path, content: &mut dyn Read, depth: usize) -> io::Result<()> {
        let is_in = |folder: &str| name.iter().any(|part| part == folder);
        if name.extension().is_some_and(|extension| extension == "tgz") {
            if is_in("charts") {
                // To Helm, too, an archive that is not a chart is only a file.
                let _ = self.archive(content, depth);
            }
        } else if is_in("crds") {
            let mut bytes = Vec::new();
            self.allowance -= content.take(self.allowance).read_to_end(&mut bytes)? as u64;
            let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into();
            self.files.push(CrdFile { text, is_in_subchart: is_in("charts") || depth > self.depth_of_chart });
        }
        Ok(())
    }
}
