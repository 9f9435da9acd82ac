//! Reads what `helm template` printed.

use super::hooks;
use crate::{Error, Output, offload::Stop, output};

const SOURCE: &str = "# Source: ";
/// Each object gets a copy of its file's name.
const MAX_NAME: usize = 256;

pub(super) fn read(stdout: &[u8], installed: bool, stop: &Stop) -> Result<Output, Error> {
    let text = String::from_utf8_lossy(stdout);
    let follows_separator = text.lines().zip(text.lines().skip(1)).enumerate().filter(|(_, (line, _))| *line == "---");
    let files: Vec<(usize, &str)> =
        follows_separator.filter_map(|(index, (_, next))| Some((index + 1, next.strip_prefix(SOURCE)?))).collect();
    let file_at =
        |line| files[..files.partition_point(|(start, _)| *start <= line)].last().map_or("", |(_, file)| file);
    let mut output =
        match output::parse_traced(stdout, stop, |line| Some(file_at(line).chars().take(MAX_NAME).collect())) {
            Err(Error::Blank) => Output::default(),
            other => other?,
        };
    hooks::translate(&mut output, installed).map_err(Error::Chart)?;
    if output.items.is_empty() {
        // More often a mistake in the values than a wish to delete everything.
        return Err(Error::Chart("the chart yields no objects with these values".into()));
    }
    Ok(output)
}
