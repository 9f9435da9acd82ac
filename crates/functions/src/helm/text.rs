//! All the text of a chart and its values, in which to look for what it may ask.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use regex_automata::meta::Regex;

/// Helm unpacks no more.
pub(super) const MAX_UNPACKED_BYTES: u64 = 100 << 20;
/// Charts within charts, and folders within folders.
pub(super) const MAX_DEPTH: usize = 32;

pub(super) struct Text(pub String);

impl Text {
    pub(super) fn of(chart: &Path, values: &str) -> io::Result<Self> {
        let mut bytes = values.as_bytes().to_vec();
        gather(chart, 0, &mut bytes)?;
        Ok(Self(String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub(super) fn has(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    pub(super) fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.0)
    }

    /// Whether a template seems to call one of these functions, which are given as a pattern.
    pub(super) fn calls(&self, functions: &str) -> bool {
        Regex::new(&format!(r"(?-u)(\{{\{{-?|[(|=]|\b(if|with|range))\s*({functions})\b"))
            .is_ok_and(|call| self.matches(&call))
    }
}

fn gather(path: &Path, depth: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
    if path.is_dir() {
        let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        return entries.iter().filter(|_| depth < MAX_DEPTH).try_for_each(|entry| {
            bytes.extend(entry.file_name().unwrap_or_default().as_encoded_bytes());
            gather(entry, depth + 1, bytes)
        });
    }
    let (file, room) = (fs::File::open(path)?, MAX_UNPACKED_BYTES.saturating_sub(bytes.len() as u64));
    match path.extension().is_some_and(|extension| extension == "tgz") {
        // An archive holds its files as they are, those of its subcharts too. A damaged one is for Helm to name.
        true => _ = GzDecoder::new(file).take(room).read_to_end(bytes),
        false => _ = file.take(room).read_to_end(bytes)?,
    }
    Ok(())
}
