//! Functions that write YAML, JSON and TOML, and those for base64, base32 and hashes.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use data_encoding::{BASE32, HEXLOWER};
use ring::digest;

use super::args::Args;
use super::function::{Function, encoding, keeping, making};
use super::to_json::{self, JsonStyle};
use super::to_toml;
use super::to_yaml::{self, ListIndent};
use crate::budget;
use crate::error::ErrorCause;
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    keeping("toYaml", 1..=1, |a| Value::build_text(|out| to_yaml::write(out, a.any(0), ListIndent::Flush))),
    keeping("toYamlPretty", 1..=1, |a| Value::build_text(|out| to_yaml::write(out, a.any(0), ListIndent::Indented))),
    making("toToml", 1..=1, |a| Value::build_text(|out| to_toml::write(out, a.dict(0)?))),
    keeping("toJson", 1..=1, |a| Value::build_text(|out| to_json::write(out, a.any(0), JsonStyle::Compact))),
    keeping("toRawJson", 1..=1, |a| Value::build_text(|out| to_json::write(out, a.any(0), JsonStyle::Raw))),
    keeping("toPrettyJson", 1..=1, |a| Value::build_text(|out| to_json::write(out, a.any(0), JsonStyle::Pretty))),
    encoding("b64enc", |a| Value::text(BASE64.encode(a.bytes(0)?))),
    making("b64dec", 1..=1, b64dec),
    encoding("b32enc", |a| Value::text(BASE32.encode(a.bytes(0)?))),
    making("b32dec", 1..=1, b32dec),
    making("adler32sum", 1..=1, |a| Value::text(adler2::adler32_slice(a.bytes(0)?).to_string())),
    encoding("sha1sum", |a| hash(a, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    encoding("sha256sum", |a| hash(a, &digest::SHA256)),
    encoding("sha512sum", |a| hash(a, &digest::SHA512)),
];

/// Like Go's decoder, this ignores leftover bits at the end.
const BASE64: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

fn b64dec(args: Args<'_>) -> Result<Value, ErrorCause> {
    let encoded = without_line_breaks(args.text(0)?);
    text_or_binary(BASE64.decode(encoded).map_err(|_| ErrorCause::new("the text is not base64"))?)
}

fn b32dec(args: Args<'_>) -> Result<Value, ErrorCause> {
    let encoded = without_line_breaks(args.text(0)?);
    text_or_binary(BASE32.decode(encoded.as_bytes()).map_err(|_| ErrorCause::new("the text is not base32"))?)
}

fn without_line_breaks(text: &str) -> String {
    text.replace(['\r', '\n'], "")
}

fn text_or_binary(bytes: Vec<u8>) -> Result<Value, ErrorCause> {
    match String::from_utf8(bytes) {
        Ok(text) => Value::text(text),
        Err(error) => Value::binary(error.into_bytes()),
    }
}

fn hash(args: Args<'_>, algorithm: &'static digest::Algorithm) -> Result<Value, ErrorCause> {
    let mut context = digest::Context::new(algorithm);
    for chunk in args.bytes(0)?.chunks(1 << 20) {
        budget::check_stop()?;
        context.update(chunk);
    }
    Value::text(HEXLOWER.encode(context.finish().as_ref()))
}
