//! YAML, JSON, TOML, base64, base32 and hashes.

use std::rc::Rc;

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use data_encoding::BASE32;
use ring::digest;

use super::to_json::{self, Style};
use super::{Args, Function, encoder, keeping, plain, to_toml, to_yaml};
use crate::read;
use crate::template::Outcome;
use crate::template::budget::{self, Charge};
use crate::template::stand_ins::Skeleton;
use crate::template::text::Text;
use crate::template::value::Value;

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
    let limits = budget::reading_limits;
    let documents = match (args.any(0), format) {
        // The pieces in YAML that the author has written, as in the text of an `include`, stay text.
        (Value::Text(text), _) if !text.pieces().is_empty() && text.has_written_yaml() => {
            let mut skeleton = Skeleton::default();
            skeleton.print(text, None)?;
            read::filled_documents(skeleton.text(), &limits, &skeleton.filler())
        }
        // A ConfigMap or Secret is often made from a file, so this reads what a file may hold.
        (_, Format::Yaml) => read::decoded(args.bytes(0)?, |text| read::yaml_documents(text, limits(), None)),
        (_, Format::Json) => read::decoded(args.bytes(0)?, |text| read::json_documents(text, limits())),
    };
    let documents = documents.map_err(|error| format!("its text is invalid at {error}"))?;
    let origin = args.any(0).origin(0)?;
    documents.into_iter().next().map(|document| Value::from_json(document.value, origin)).transpose()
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
