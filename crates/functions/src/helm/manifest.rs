//! Reads what `helm template` printed.

use std::path::Path;

use super::crds;
use crate::chart::objects::is_in_crds_folder;
use crate::offload::Stop;
use crate::read::stream::breaks;
use crate::{Error, Output, output};

/// What Helm prints before each file of `crds/`, and before each document of a template.
const HEADER: &str = "---\n# Source: ";
/// Each object gets a copy of its file's name.
const MAX_NAME: usize = 256;

pub(super) fn read(stdout: &[u8], chart: &Path, stop: &Stop) -> Result<Output, Error> {
    let text = String::from_utf8_lossy(stdout);
    let files = files(&text, chart)?;
    let file_at =
        |line| files[..files.partition_point(|(start, _)| *start <= line)].last().map_or("", |(_, file)| file);
    match output::parse_traced(stdout, stop, |line| Some(file_at(line).chars().take(MAX_NAME).collect())) {
        Err(Error::Blank) => Ok(Output::default()),
        other => other,
    }
}

/// The files of the output, each with the line at which it begins. A manifest may hold what looks like a header.
fn files<'a>(text: &'a str, chart: &Path) -> Result<Vec<(usize, &'a str)>, Error> {
    let header = |at: usize| text.get(at..)?.strip_prefix(HEADER)?.split_once('\n');
    let crds_file = |at| header(at).filter(|(file, _)| is_in_crds_folder(file));
    let (mut starts, mut at) = (Vec::new(), text.find(HEADER).unwrap_or(text.len()));
    let known = crds_file(at).map(|_| crds::texts(chart)).transpose().map_err(Error::worker("read the chart"))?;
    while let Some((file, rest)) = crds_file(at) {
        let follows = |known: &String| {
            let after = rest.strip_prefix(known.trim_end())?.trim_start();
            (after.is_empty() || after.starts_with(HEADER)).then_some(text.len() - after.len())
        };
        starts.push((at, file));
        let end = known.iter().flatten().filter_map(follows).max();
        at =
            end.ok_or_else(|| Error::Chart(format!("helm printed {file:.MAX_NAME$} otherwise than the chart has it")))?;
    }
    // Helm splits a template at each separator, so only the very start of a document can pose as a header.
    let mut body = None;
    for start in text[at..].match_indices(HEADER).map(|(offset, _)| at + offset) {
        let begins_line = start == 0 || text[..start].ends_with('\n');
        if let Some((file, rest)) = header(start).filter(|_| begins_line && body != Some(start)) {
            starts.push((start, file));
            body = Some(text.len() - rest.len());
        }
    }
    let (mut line, mut counted) = (1, 0);
    let numbered = |(start, file): (usize, &'a str)| {
        (line, counted) = (line + breaks(&text[counted..start]), start);
        (line, file)
    };
    Ok(starts.into_iter().map(numbered).collect())
}
