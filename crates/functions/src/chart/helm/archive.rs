//! Reads a packed chart, and packs it again with the changes that `helm template` has no flag for.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use rondo_objects::json::text;
use serde_json::Value;

use super::chart_text::{MAX_DEPTH, MAX_UNPACKED_BYTES};

/// The files of a chart's archive.
pub(super) struct ChartFiles(Vec<File>);

struct File {
    /// The path within the chart's folder.
    path: String,
    bytes: Vec<u8>,
}

impl ChartFiles {
    pub fn unpack(archive: &[u8]) -> io::Result<Self> {
        let mut files = Vec::new();
        for entry in tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED_BYTES)).entries()? {
            let mut entry = entry?;
            // Helm also accepts names with backslashes, as Windows writes them.
            let name = entry.path()?.to_string_lossy().replace('\\', "/");
            if let Some((_folder, path)) = name.split_once('/')
                && entry.header().entry_type().is_file()
            {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                files.push(File { path: path.into(), bytes });
            }
        }
        Ok(Self(files))
    }

    /// The archive is only handed to Helm, so it is not compressed.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
        for File { path, bytes } in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            archive.append_data(&mut header, format!("chart/{path}"), &bytes[..])?;
        }
        archive.into_inner()?.finish()
    }

    /// The content of `Chart.yaml`.
    pub fn metadata(&self) -> io::Result<Value> {
        let file = self.0.iter().find(|file| file.path == "Chart.yaml");
        let documents = rondo_yaml::objects(&file.ok_or_else(|| io::Error::other("it has no Chart.yaml"))?.bytes);
        let first = documents.map_err(|error| io::Error::other(format!("Chart.yaml is invalid at {error}")))?.pop();
        let mut metadata = first.ok_or_else(|| io::Error::other("its Chart.yaml is empty"))?.object;
        // Helm reads an unquoted `1.2` as text here.
        if metadata["version"].is_number() {
            metadata["version"] = metadata["version"].to_string().into();
        }
        Ok(metadata)
    }

    /// Replaces what follows the `+` in the chart's version.
    pub fn set_build_metadata(&mut self, build: &str) -> io::Result<()> {
        let mut metadata = self.metadata()?;
        let version = text(&metadata, "/version").split('+').next().unwrap_or_default();
        metadata["version"] = format!("{version}+{build}").into();

        self.0.retain(|file| file.path != "Chart.yaml");
        self.0.push(File { path: "Chart.yaml".into(), bytes: metadata.to_string().into() });
        Ok(())
    }

    /// Adds a template that sets `.Release.Revision`, which `helm template` leaves at 1. All templates of a chart and
    /// its subcharts share one `.Release`, and Helm runs the one in the deepest folder first.
    pub fn set_revision(&mut self, revision: i64) {
        let path = format!("templates/{}revision.yaml", "r/".repeat(3 * MAX_DEPTH));
        self.0.push(File { path, bytes: format!(r#"{{{{ $_ := set .Release "Revision" {revision} }}}}"#).into() });
    }

    /// Removes the templates of the chart and of its subcharts, so that Helm prints nothing but their CRDs.
    pub fn remove_templates(&mut self) -> io::Result<()> {
        self.remove_templates_within(MAX_DEPTH)
    }

    fn remove_templates_within(&mut self, levels: usize) -> io::Result<()> {
        self.0.retain(|file| !path_in_own_chart(&file.path).starts_with("templates/"));
        for file in &mut self.0 {
            let is_subchart = path_in_own_chart(&file.path).starts_with("charts/") && file.path.ends_with(".tgz");
            if is_subchart && let Some(levels) = levels.checked_sub(1) {
                let mut subchart = Self::unpack(&file.bytes)?;
                subchart.remove_templates_within(levels)?;
                file.bytes = subchart.pack()?;
            }
        }
        Ok(())
    }
}

/// A path without the `charts/NAME/` of the subcharts that it lies in.
fn path_in_own_chart(mut path: &str) -> &str {
    while let Some((_subchart, inner)) = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        path = inner;
    }
    path
}
