//! Functions that read YAML, JSON and TOML.

use rondo_yaml::{Document, ReadError};
use serde_json::Value as Json;

use super::args::Args;
use super::function::{Function, keeping, making};
use super::numbers;
use crate::budget;
use crate::error::{CauseKind, ErrorCause};
use crate::probe::Probe;
use crate::stand_ins::{Filler, Skeleton};
use crate::text::{Origin, Text};
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    keeping("fromYaml", 1..=1, |a| first_document(a, Format::Yaml)?.map_or_else(|| Value::dict([]), Ok)),
    keeping("fromYamlArray", 1..=1, |a| first_document(a, Format::Yaml)?.map_or_else(|| Value::list([]), Ok)),
    keeping("fromJson", 1..=1, from_json),
    keeping("fromJsonArray", 1..=1, from_json),
    making("fromToml", 1..=1, from_toml),
];

/// The TOML parser cannot be stopped, and its memory is not counted.
const MAX_TOML_BYTES: usize = 1 << 20;

/// Shows which strings of a document have their syntax from a piece.
const PROBE: Probe = Probe::SYNTAX[0];

#[derive(Clone, Copy)]
enum Format {
    Yaml,
    Json,
}

fn from_json(args: Args<'_>) -> Result<Value, ErrorCause> {
    Ok(first_document(args, Format::Json)?.unwrap_or_else(|| args.missing()))
}

fn first_document(args: Args<'_>, format: Format) -> Result<Option<Value>, ErrorCause> {
    if let Value::Text(text) = args.any(0)
        && !text.pieces().is_empty()
        && text.has_written_yaml()
    {
        return first_document_with_pieces(text);
    }

    // A ConfigMap or Secret is often made from a file, so this reads the encodings that a file may have.
    let documents = match format {
        Format::Yaml => rondo_yaml::yaml_documents(args.bytes(0)?, budget::read_limits()),
        Format::Json => rondo_yaml::json_documents(args.bytes(0)?, budget::read_limits()),
    };
    let origin = args.any(0).origin()?;
    first_value(documents)?.map(|json| Value::from_json(json, origin)).transpose()
}

fn first_value(documents: Result<Vec<Document>, ReadError>) -> Result<Option<Json>, ErrorCause> {
    let documents = documents.map_err(CauseKind::InvalidText)?;
    Ok(documents.into_iter().next().map(|document| document.value))
}

/// Reads YAML that the author has written, as in the text of an `include`. The pieces in it stay text.
///
/// The strings of the result no longer know their pieces, so each counts as coming from outside. A string such as
/// `"{{ .Release.Name }}"` that the author has written for a chart would then be refused. To find those, the text is
/// also read with harmless pieces: what still has its syntax then has it from the author.
fn first_document_with_pieces(text: &Text) -> Result<Option<Value>, ErrorCause> {
    let skeleton = Skeleton::of(text)?;
    let read = |probe| {
        let filler = Filler::new(&skeleton).with_probe(probe);
        first_value(rondo_yaml::filled_documents(skeleton.text(), budget::read_limits(), &filler))
    };

    let (real, harmless) = if PROBE.may_change_pieces_of(text) {
        let harmless = read(Some(PROBE))?;
        (read(None)?, harmless)
    } else {
        let real = read(None)?;
        (real.clone(), real)
    };
    real.map(|real| with_origins(real, &harmless.unwrap_or_default(), text.origin())).transpose()
}

/// Converts `real`. Its strings get `origin`, except for those whose syntax is the author's.
fn with_origins(real: Json, harmless: &Json, origin: Origin) -> Result<Value, ErrorCause> {
    match real {
        Json::String(text) => {
            let has_authors_syntax = *harmless == text && PROBE.apply(&text) != text;
            let origin = if has_authors_syntax { origin.min(Origin::Allowed) } else { origin };
            Text::of_origin(text, origin).map(Value::Text)
        }
        Json::Array(items) => Value::try_list(
            items.into_iter().enumerate().map(|(index, item)| with_origins(item, &harmless[index], origin)),
        ),
        Json::Object(fields) => Value::dict(fields.into_iter().map(|(key, field)| {
            let field = with_origins(field, &harmless[&key], origin)?;
            Ok((Text::of_origin(key, origin)?, field))
        })),
        scalar => Value::from_json(scalar, origin),
    }
}

fn from_toml(args: Args<'_>) -> Result<Value, ErrorCause> {
    let text = args.text(0)?;
    if text.len() > MAX_TOML_BYTES {
        return Err(ErrorCause::new(format!("its text is longer than the limit of {} MiB", MAX_TOML_BYTES >> 20)));
    }

    match text.parse::<toml::Table>() {
        Ok(table) => toml_value(toml::Value::Table(table)),
        // The parser's own message would quote the text.
        Err(error) => {
            let offset = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            Err(ErrorCause::new(format!("its text is invalid at line {line}")))
        }
    }
}

fn toml_value(value: toml::Value) -> Result<Value, ErrorCause> {
    match value {
        toml::Value::String(text) => Value::text(text),
        toml::Value::Integer(int) => Ok(Value::Int(int)),
        toml::Value::Float(float) => numbers::finite(float),
        toml::Value::Boolean(truth) => Ok(Value::Bool(truth)),
        toml::Value::Datetime(time) => Value::text(time.to_string()),
        toml::Value::Array(items) => Value::try_list(items.into_iter().map(toml_value)),
        toml::Value::Table(table) => {
            Value::dict(table.into_iter().map(|(key, value)| Ok((Text::new(key)?, toml_value(value)?))))
        }
    }
}
