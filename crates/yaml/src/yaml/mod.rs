//! Reads a YAML stream.
//!
//! This uses the parser beneath serde-saphyr directly. kubectl's types depend on how a scalar or key was written
//! (`12e03456`, `089`, `on:`), which serde does not pass on, and the parser's errors quote no input.

mod builder;
mod tags;

use std::borrow::Cow;

use granit_parser::{ErrorKind, Marker, Parser, ScanError};

use self::builder::ValueBuilder;
use crate::document::Document;
use crate::error::{Invalid, ReadError};
use crate::fill::FillStandIns;
use crate::limits::{LimitExceeded, ReadLimits};
use crate::stream::{self, StreamPart};

/// Each tight comment costs another reading of its document.
const MAX_TIGHT_COMMENTS: usize = 100;

pub(crate) fn documents(
    text: &str,
    limits: ReadLimits,
    filler: Option<&dyn FillStandIns>,
) -> Result<Vec<Document>, ReadError> {
    let mut builder = ValueBuilder::new(text.len(), limits, filler);
    for part in stream::parts(text) {
        read_part(&mut builder, &part).map_err(|error| error.moved_down(part.lines_before))?;
    }
    Ok(builder.into_documents())
}

/// kubectl accepts a "tight" comment with no space before it, as in `'a'#b`, and YAML does not. So when the parser
/// stops at one, this inserts the space and reads the part again.
fn read_part(builder: &mut ValueBuilder<'_>, part: &StreamPart<'_>) -> Result<(), ReadError> {
    let documents_before = builder.document_count();
    let mut text = Cow::Borrowed(part.text);
    let mut spaces_inserted = 0;
    while let Some(error) = read_until_syntax_error(builder, &text, part.lines_before)? {
        match find_tight_comment(&text, &error) {
            Some(at) if spaces_inserted < MAX_TIGHT_COMMENTS => text.to_mut().insert(at, ' '),
            _ => return Err(syntax_error(&error)),
        }
        spaces_inserted += 1;
        builder.rewind_to(documents_before);
    }
    Ok(())
}

fn read_until_syntax_error(
    builder: &mut ValueBuilder<'_>,
    text: &str,
    lines_before: usize,
) -> Result<Option<ScanError>, ReadError> {
    // kubectl's parser descends from libyaml.
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_indent_at_least_one: true,
    };
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = match event {
            Ok(event) => event,
            Err(error) => return Ok(Some(error)),
        };
        builder.accept(event, lines_before + span.start.line()).map_err(|cause| error_at(&span.start, cause))?;
    }
    Ok(None)
}

/// The offset of the `#`, if the error is about a tight comment.
fn find_tight_comment(text: &str, error: &ScanError) -> Option<usize> {
    if !matches!(error.kind(), ErrorKind::CommentNotSeparated) {
        return None;
    }
    let from = error.marker().byte_offset()?;
    Some(from + text.get(from..)?.find('#')?)
}

fn syntax_error(error: &ScanError) -> ReadError {
    let cause = match error.kind() {
        // The parser's own message would quote the character.
        ErrorKind::UnexpectedCharacter { .. } => Invalid::Syntax("unexpected character".into()),
        ErrorKind::RecursionLimitExceeded => LimitExceeded::Depth.into(),
        other => Invalid::Syntax(other.to_string()),
    };
    error_at(error.marker(), cause)
}

fn error_at(marker: &Marker, cause: Invalid) -> ReadError {
    cause.at(marker.line(), marker.col() + 1)
}
