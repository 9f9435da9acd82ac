//! The index of a chart repository.
//!
//! Helm needs over 20 times the size of an index to read it, and real ones have tens of megabytes. So Helm only
//! downloads the index, and is then shown one that has nothing but the wanted chart.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The largest index that is read.
pub(super) const MAX_INDEX_BYTES: u64 = 256 << 20;

/// An index could not be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum InvalidIndex {
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Yaml(#[from] Box<serde_saphyr::Error>),
}

#[derive(Deserialize)]
struct Index {
    /// The versions of each chart. Helm passes over any part that is null.
    entries: Option<HashMap<String, Option<Vec<Option<Entry>>>>>,
}

/// What Helm needs to know of a version to choose it and to download it.
#[derive(Deserialize, Serialize)]
pub(super) struct Entry {
    pub version: Option<String>,
    pub urls: Option<Vec<String>>,
}

/// The versions that an index lists for a chart.
pub(super) fn versions(index: &[u8], chart: &str) -> Result<Vec<Entry>, InvalidIndex> {
    let index: Index = if index.trim_ascii_start().starts_with(b"{") {
        serde_json::from_slice(index)?
    } else {
        // The size of the file is limited already, and a snippet could quote a page that some proxy has sent.
        let options = serde_saphyr::options! { budget: None, with_snippet: false };
        serde_saphyr::from_slice_with_options(index, options).map_err(Box::new)?
    };
    let versions = index.entries.and_then(|mut entries| entries.remove(chart)).flatten();
    Ok(versions.into_iter().flatten().flatten().collect())
}

/// An index with these versions of one chart.
pub(super) fn of_one_chart(chart: &str, versions: &[Entry]) -> Value {
    let entry = |entry: &Entry| json!({"name": chart, "version": entry.version, "urls": entry.urls});
    json!({"apiVersion": "v1", "entries": {chart: Value::from_iter(versions.iter().map(entry))}})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wanted_chart_is_kept_and_its_versions_stay_text() {
        let yaml = "\u{feff}apiVersion: v1\nentries:\n  gone:\n  other: [{version: 1.0.0}]\n  web:\n  - null\n  \
                    - {version: 1.10, urls: [a.tgz], created: 2024-01-01T00:00:00Z, maintainers: [{name: x}]}\n";
        let json = r#"{"entries": {"web": [{"version": "1.10", "urls": ["a.tgz"], "keywords": []}]}}"#;
        for index in [yaml, json] {
            let kept = of_one_chart("web", &versions(index.as_bytes(), "web").unwrap());
            assert_eq!(kept["entries"], json!({"web": [{"name": "web", "version": "1.10", "urls": ["a.tgz"]}]}));
        }
        assert!(versions(b"<html>Sign in</html>", "web").is_err());
    }
}
