//! YAML, JSON, TOML, base64, base32 and hashes.

use std::rc::Rc;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use data_encoding::BASE32;
use ring::digest;
use rondo_yaml::{self as read, Document, ReadError};
use serde_json::Value as Json;

use super::to_json::{self, Style};
use super::{Args, Function, encoder, keeping, plain, to_toml, to_yaml};
use crate::Outcome;
use crate::budget::{self, Charge};
use crate::pieces::Origin;
use crate::probe::Probe;
use crate::stand_ins::Skeleton;
use crate::text::Text;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    keeping("toYaml", 1..=1, |a| Value::written(|out| to_yaml::write(out, a.any(0), 0))),
    keeping("toYamlPretty", 1..=1, |a| Value::written(|out| to_yaml::write(out, a.any(0), 2))),
    plain("toToml", 1..=1, |a| Value::written(|out| to_toml::write(out, a.dict(0)?))),
    plain("fromToml", 1..=1, from_toml),
    keeping("toJson", 1..=1, |a| Value::written(|out| to_json::write(out, a.any(0), Style::Compact))),
    keeping("toRawJson", 1..=1, |a| Value::written(|out| to_json::write(out, a.any(0), Style::Raw))),
    keeping("toPrettyJson", 1..=1, |a| Value::written(|out| to_json::write(out, a.any(0), Style::Pretty))),
    keeping("fromYaml", 1..=1, |a| from_yaml(a)?.map_or_else(|| Value::dict([]), Ok)),
    keeping("fromYamlArray", 1..=1, |a| from_yaml(a)?.map_or_else(|| Value::list([]), Ok)),
    keeping("fromJson", 1..=1, from_json),
    keeping("fromJsonArray", 1..=1, from_json),
    encoder("b64enc", |a| Value::text(BASE64.encode(a.bytes(0)?))),
    plain("b64dec", 1..=1, b64dec),
    encoder("b32enc", |a| Value::text(BASE32.encode(a.bytes(0)?))),
    plain("b32dec", 1..=1, b32dec),
    plain("adler32sum", 1..=1, |a| Value::text(adler2::adler32_slice(a.bytes(0)?).to_string())),
    encoder("sha1sum", |a| hash(a, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    encoder("sha256sum", |a| hash(a, &digest::SHA256)),
    encoder("sha512sum", |a| hash(a, &digest::SHA512)),
];

/// The parser cannot be stopped, and its memory is not counted.
const MAX_TOML_BYTES: usize = 1 << 20;

/// As lenient as Go's.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

#[derive(Clone, Copy)]
enum Format {
    Yaml,
    Json,
}

fn first_document(args: Args<'_>, format: Format) -> Outcome<Option<Value>> {
    if let Value::Text(text) = args.any(0)
        && !text.pieces().is_empty()
        && text.has_written_yaml()
    {
        return first_with_pieces(text);
    }
    // A ConfigMap or Secret is often made from a file, so this reads what a file may hold.
    let documents = read::decoded(args.bytes(0)?, |text| match format {
        Format::Yaml => read::yaml_documents(text, budget::reading_limits(), None),
        Format::Json => read::json_documents(text, budget::reading_limits()),
    });
    let origin = args.any(0).origin(0)?;
    first(documents)?.map(|json| Value::from_json(json, origin)).transpose()
}

fn first(documents: Result<Vec<Document>, ReadError>) -> Outcome<Option<Json>> {
    let documents = documents.map_err(|error| format!("its text is invalid at {error}"))?;
    Ok(documents.into_iter().next().map(|document| document.value))
}

/// Reads YAML that the author has written, as in the text of an `include`. The pieces in it stay text.
fn first_with_pieces(text: &Text) -> Outcome<Option<Value>> {
    let mut skeleton = Skeleton::default();
    skeleton.print(text, None)?;
    let read_with = |probe| {
        let mut filler = skeleton.filler();
        filler.probe = probe;
        first(read::filled_documents(skeleton.text(), &budget::reading_limits, &filler))
    };
    let harmless = read_with(Some(Probe::SYNTAX[0]))?.unwrap_or_default();
    read_with(None)?.map(|json| with_origins(json, &harmless, text.origin())).transpose()
}

/// A string that is the same among `harmless` pieces has its syntax from the author, so a chart may expand it.
fn with_origins(json: Json, harmless: &Json, origin: Origin) -> Outcome<Value> {
    match json {
        Json::String(text) if *harmless == text && Probe::SYNTAX[0].apply(&text) != text => {
            Value::from_json(text.into(), origin.min(Origin::Allowed))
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

fn from_yaml(args: Args<'_>) -> Outcome<Option<Value>> {
    first_document(args, Format::Yaml)
}

fn from_json(args: Args<'_>) -> Outcome<Value> {
    Ok(first_document(args, Format::Json)?.unwrap_or_else(|| args.missing()))
}

fn from_toml(args: Args<'_>) -> Outcome<Value> {
    let text = args.text(0)?;
    if text.len() > MAX_TOML_BYTES {
        return Err(format!("its text is longer than the limit of {} MiB", MAX_TOML_BYTES >> 20));
    }
    // The parser's own message quotes the text.
    let line = |error: toml::de::Error| {
        1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count()
    };
    toml_value(toml::Value::Table(
        text.parse().map_err(|error| format!("its text is invalid at line {}", line(error)))?,
    ))
}

fn toml_value(value: toml::Value) -> Outcome<Value> {
    match value {
        toml::Value::String(text) => Value::text(text),
        toml::Value::Integer(int) => Ok(Value::Int(int)),
        toml::Value::Float(float) => super::numbers::finite(float),
        toml::Value::Boolean(truth) => Ok(Value::Bool(truth)),
        toml::Value::Datetime(time) => Value::text(time.to_string()),
        toml::Value::Array(items) => Value::try_list(items.into_iter().map(toml_value)),
        toml::Value::Table(table) => {
            Value::dict(table.into_iter().map(|(key, value)| Ok((Text::new(key)?, toml_value(value)?))))
        }
    }
}

fn b64dec(args: Args<'_>) -> Outcome<Value> {
    text_or_binary(BASE64.decode(args.text(0)?.replace(['\r', '\n'], "")).map_err(|_| "the text is not base64")?)
}

fn b32dec(args: Args<'_>) -> Outcome<Value> {
    text_or_binary(
        BASE32.decode(args.text(0)?.replace(['\r', '\n'], "").as_bytes()).map_err(|_| "the text is not base32")?,
    )
}

fn text_or_binary(bytes: Vec<u8>) -> Outcome<Value> {
    match String::from_utf8(bytes) {
        Ok(text) => Value::text(text),
        Err(error) => {
            let charge = Charge::new(error.as_bytes().len() + 64)?;
            Ok(Value::Binary(Rc::new((error.into_bytes(), charge))))
        }
    }
}

fn hash(args: Args<'_>, algorithm: &'static digest::Algorithm) -> Outcome<Value> {
    let mut context = digest::Context::new(algorithm);
    for chunk in args.bytes(0)?.chunks(1 << 20) {
        budget::step()?;
        context.update(chunk);
    }
    Value::text(super::printf::hex(context.finish().as_ref()))
}
