//! Parses what `helm template` printed, and finds the file that each object came from.
//!
//! Helm prints a header before each file. The file decides how an object is treated, and a manifest may itself hold
//! text that looks like a header, so not every header can be believed.

use std::path::Path;

use rondo_limits::Stop;
use rondo_yaml::stream::breaks;

use super::crds::{self, CrdFile};
use crate::chart::objects::is_in_crds_folder;
use crate::{Error, Output, output};

/// What Helm prints before each file of `crds/`, and before each document of a template. The file's name follows.
const HEADER: &str = "---\n# Source: ";
/// Each object gets a copy of its file's name, so the name is cut to this length.
const MAX_NAME: usize = 256;

/// A header that Helm has printed.
struct Header<'a> {
    /// Where the header begins in the output, in bytes.
    offset: usize,
    file: &'a str,
    /// All of the output after the header.
    rest: &'a str,
}

impl<'a> Header<'a> {
    fn at(text: &'a str, offset: usize) -> Option<Self> {
        let (file, rest) = text.get(offset..)?.strip_prefix(HEADER)?.split_once('\n')?;
        Some(Self { offset, file, rest })
    }

    fn of_crds_file_at(text: &'a str, offset: usize) -> Option<Self> {
        Self::at(text, offset).filter(|header| is_in_crds_folder(header.file))
    }
}

pub(super) fn parse(stdout: &[u8], chart: &Path, stop: &Stop) -> Result<Output, Error> {
    let text = String::from_utf8_lossy(stdout);
    let (mut headers, templates_offset) = crds_headers(&text, chart)?;
    headers.extend(template_headers(&text, templates_offset));
    let first_lines = first_lines(&text, &headers);

    let file_at = |line| {
        let begun = first_lines.partition_point(|first| *first <= line);
        let file = headers[..begun].last().map_or("", |header| header.file);
        Some(file.chars().take(MAX_NAME).collect())
    };
    match output::parse_traced(stdout, stop, file_at) {
        Err(Error::Blank) => Ok(Output::default()),
        other => other,
    }
}

/// The headers of the files of `crds/`, which come first, and the offset at which those files end. Helm prints them as
/// they are, so the end of each is found by comparing the output with the chart's own files.
fn crds_headers<'a>(text: &'a str, chart: &Path) -> Result<(Vec<Header<'a>>, usize), Error> {
    let mut headers = Vec::new();
    let mut offset = text.find(HEADER).unwrap_or(text.len());
    if Header::of_crds_file_at(text, offset).is_none() {
        return Ok((headers, offset));
    }

    let files = crds::files(chart).map_err(Error::worker("read the chart"))?;
    while let Some(header) = Header::of_crds_file_at(text, offset) {
        let end_of = |file: &CrdFile| {
            let after = header.rest.strip_prefix(file.text.trim_end())?.trim_start();
            (after.is_empty() || after.starts_with(HEADER)).then_some(text.len() - after.len())
        };
        let Some(end) = files.iter().filter_map(end_of).max() else {
            return Err(Error::Chart(format!(
                "helm printed {:.MAX_NAME$} otherwise than the chart has it",
                header.file
            )));
        };
        offset = end;
        headers.push(header);
    }
    Ok((headers, offset))
}

/// The headers from an offset on. Helm splits a template at each separator, so only the very start of a document can
/// pose as a header.
fn template_headers(text: &str, from: usize) -> Vec<Header<'_>> {
    let mut headers: Vec<Header> = Vec::new();
    for (found, _) in text[from..].match_indices(HEADER) {
        let offset = from + found;
        let begins_line = offset == 0 || text[..offset].ends_with('\n');
        let begins_document = headers.last().is_some_and(|last| offset == text.len() - last.rest.len());
        if begins_line && !begins_document {
            headers.extend(Header::at(text, offset));
        }
    }
    headers
}

/// The line of each header, counted from 1 as the YAML reader counts.
fn first_lines(text: &str, headers: &[Header]) -> Vec<usize> {
    let mut lines = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    for header in headers {
        line += breaks(&text[counted_to..header.offset]);
        counted_to = header.offset;
        lines.push(line);
    }
    lines
}
