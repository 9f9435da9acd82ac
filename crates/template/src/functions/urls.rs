//! URLs, as in Go's package `net/url`. Nothing here reaches the network.
//!
//! Like Go, and unlike a browser or the crate `url`, this takes relative URLs and leaves hosts, ports and paths as they
//! are.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::args::Args;
use super::function::{Function, making};
use crate::error::ErrorCause;
use crate::print;
use crate::text::Text;
use crate::value::Value;

pub(super) static ALL: &[Function] =
    &[making("urlParse", 1..=1, url_parse), making("urlJoin", 1..=1, url_join), making("urlquery", 1..=1, urlquery)];

// The characters that Go escapes in each part of a URL.
const ANYWHERE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_USER: &AsciiSet = &ANYWHERE.remove(b'$').remove(b'&').remove(b'+').remove(b',').remove(b';').remove(b'=');
const IN_PATH: &AsciiSet = &IN_USER.remove(b'/').remove(b':').remove(b'@');
const IN_FRAGMENT: &AsciiSet = &IN_PATH.remove(b'?').remove(b'!').remove(b'(').remove(b')').remove(b'*');

/// Splits `scheme://userinfo@host/path?query#fragment`, or `scheme:opaque?query#fragment`, into a dict.
fn url_parse(args: Args<'_>) -> Result<Value, ErrorCause> {
    let url: &str = args.text(0)?;
    if url.contains(|c: char| c.is_ascii_control()) {
        return Err(ErrorCause::new("a URL may hold no control character"));
    }

    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (scheme, rest) = match rest.split_once(':') {
        Some((scheme, after)) if is_scheme(scheme) => (scheme, after),
        _ => ("", rest),
    };
    let (opaque, rest) = if scheme.is_empty() || rest.starts_with('/') { ("", rest) } else { (rest, "") };
    let (authority, path) = match rest.strip_prefix("//") {
        Some(after) => after.split_at(after.find('/').unwrap_or(after.len())),
        None => ("", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));

    let fields = [
        ("scheme", scheme.to_ascii_lowercase()),
        ("userinfo", respell_user_info(user)),
        ("host", host.into()),
        ("hostname", hostname(host)?.into()),
        ("path", decode(path)),
        ("opaque", opaque.into()),
        ("query", query.into()),
        ("fragment", decode(fragment)),
    ];
    Value::dict(fields.map(|(key, text)| Ok((Text::new(key)?, Value::text(text)?))))
}

fn is_scheme(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

/// A host without its port, and without the brackets of an IPv6 address.
fn hostname(host: &str) -> Result<&str, ErrorCause> {
    let (name, port) = match host.rsplit_once(':') {
        Some(name_and_port) if !host.ends_with(']') => name_and_port,
        _ => (host, ""),
    };
    if !port.bytes().all(|byte| byte.is_ascii_digit()) || name.contains(' ') {
        return Err(ErrorCause::new("the URL's host or port is invalid"));
    }
    Ok(name.trim_matches(['[', ']']))
}

/// The reverse of [`url_parse`].
fn url_join(args: Args<'_>) -> Result<Value, ErrorCause> {
    let parts = args.dict(0)?;
    let part = |key| match parts.get(key) {
        Some(value) => print::to_text(&value).map(|text| text.to_string()),
        None => Ok(String::new()),
    };
    let scheme = part("scheme")?;
    let path = utf8_percent_encode(&part("path")?, IN_PATH).to_string();
    let authority = delimited("", &respell_user_info(&part("userinfo")?), "@") + &part("host")?;
    let opaque = part("opaque")?;
    let fragment = utf8_percent_encode(&part("fragment")?, IN_FRAGMENT).to_string();
    let query = part("query")?;

    let middle = if !opaque.is_empty() {
        opaque
    } else if authority.is_empty() {
        delimited(if scheme.is_empty() { "" } else { "//" }, &path, "")
    } else if path.is_empty() || path.starts_with('/') {
        format!("//{authority}{path}")
    } else {
        format!("//{authority}/{path}")
    };
    Value::text(
        [delimited("", &scheme, ":"), middle, delimited("?", &query, ""), delimited("#", &fragment, "")].concat(),
    )
}

/// A part of a URL with its delimiters, which an empty part does not have.
fn delimited(before: &str, part: &str, after: &str) -> String {
    if part.is_empty() { String::new() } else { format!("{before}{part}{after}") }
}

/// The name and the password, each in its usual spelling.
fn respell_user_info(text: &str) -> String {
    let parts = text.splitn(2, ':').map(|part| utf8_percent_encode(&decode(part), IN_USER).to_string());
    parts.collect::<Vec<_>>().join(":")
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn urlquery(args: Args<'_>) -> Result<Value, ErrorCause> {
    let escape = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' | '~' => None,
        ' ' => Some("+".into()),
        _ => Some(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")).collect()),
    };
    Value::build_text(|out| print::escaped(out, &args.printed(0)?, escape))
}
