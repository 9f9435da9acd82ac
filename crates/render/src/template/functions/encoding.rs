//! YAML, JSON, base64 and hashes.

use std::rc::Rc;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, GeneralPurposeConfig},
};
use ring::digest;

use super::{
    Args, Function, plain,
    to_json::{self, Style},
    to_yaml,
};
use crate::{
    read::{self, Document, Limits, ReadError},
    template::{
        Outcome,
        budget::{self, Charge},
        value::Value,
    },
};

pub(super) static ALL: &[Function] = &[
    plain("toYaml", 1..=1, |a| Value::written(|out| to_yaml::write(out, a.any(0)))),
    plain("toJson", 1..=1, |a| Value::written(|out| to_json::write(out, a.any(0), Style::Compact))),
    plain("toRawJson", 1..=1, |a| Value::written(|out| to_json::write(out, a.any(0), Style::Raw))),
    plain("toPrettyJson", 1..=1, |a| Value::written(|out| to_json::write(out, a.any(0), Style::Pretty))),
    plain("fromYaml", 1..=1, |a| from_yaml(a)?.map_or_else(|| Value::dict([]), Ok)),
    plain("fromYamlArray", 1..=1, |a| from_yaml(a)?.map_or_else(|| Value::list([]), Ok)),
    plain("fromJson", 1..=1, from_json),
    plain("fromJsonArray", 1..=1, from_json),
    plain("b64enc", 1..=1, |a| Value::text(BASE64.encode(a.bytes(0)?))),
    plain("b64dec", 1..=1, b64dec),
    plain("sha1sum", 1..=1, |a| hash(a, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    plain("sha256sum", 1..=1, |a| hash(a, &digest::SHA256)),
    plain("sha512sum", 1..=1, |a| hash(a, &digest::SHA512)),
];

/// As lenient as Go's.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

type Reader = fn(&str, Limits) -> Result<Vec<Document>, ReadError>;

fn first_document(text: &str, reader: Reader) -> Outcome<Option<Value>> {
    let documents =
        reader(text, budget::reading_limits()).map_err(|error| format!("its text is invalid at {error}"))?;
    documents.into_iter().next().map(|document| Value::from_json(document.value)).transpose()
}

fn from_yaml(args: Args<'_>) -> Outcome<Option<Value>> {
    first_document(args.text(0)?, read::yaml_documents)
}

fn from_json(args: Args<'_>) -> Outcome<Value> {
    Ok(first_document(args.text(0)?, read::json_documents)?.unwrap_or_else(|| args.missing()))
}

fn b64dec(args: Args<'_>) -> Outcome<Value> {
    let bytes = BASE64.decode(args.text(0)?.replace(['\r', '\n'], "")).map_err(|_| "the text is not base64")?;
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
