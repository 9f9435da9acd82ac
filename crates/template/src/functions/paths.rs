//! Paths with slashes, and URLs. Nothing here looks at a file or the network.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Args, Function, plain};
use crate::text::Text;
use crate::value::Value;
use crate::{Outcome, print};

pub(super) static ALL: &[Function] = &[
    plain("base", 1..=1, |a| Value::text(base(a.text(0)?))),
    plain("dir", 1..=1, |a| a.text(0).and_then(|path| Value::text(clean(path.trim_end_matches(|c| c != '/'))))),
    plain("ext", 1..=1, |a| {
        let name = a.text(0)?.rsplit('/').next().unwrap_or_default();
        Value::text(name.rfind('.').map_or("", |dot| &name[dot..]))
    }),
    plain("clean", 1..=1, |a| Value::text(clean(a.text(0)?))),
    plain("isAbs", 1..=1, |a| Ok(Value::Bool(a.text(0)?.starts_with('/')))),
    plain("urlParse", 1..=1, url_parse),
    plain("urlJoin", 1..=1, url_join),
];

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_USER: &AsciiSet = &UNRESERVED.remove(b'$').remove(b'&').remove(b'+').remove(b',').remove(b';').remove(b'=');
const IN_PATH: &AsciiSet = &IN_USER.remove(b'/').remove(b':').remove(b'@');
const IN_FRAGMENT: &AsciiSet = &IN_PATH.remove(b'?').remove(b'!').remove(b'(').remove(b')').remove(b'*');

fn base(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn clean(path: &str) -> String {
    let mut out = String::from(if path.starts_with('/') { "/" } else { "" });
    // What `..` cannot take back: the root, or the `..` before it.
    let mut fixed = out.len();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." && (out.len() > fixed || out == "/") {
            out.truncate(out.rfind('/').unwrap_or(0).max(fixed));
            continue;
        }
        out.push_str(if out.is_empty() || out == "/" { "" } else { "/" });
        out.push_str(name);
        fixed = if name == ".." { out.len() } else { fixed };
    }
    if out.is_empty() { ".".into() } else { out }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

/// The name and the password, each in its usual spelling.
fn user_info(text: &str) -> String {
    let parts = text.splitn(2, ':').map(|part| utf8_percent_encode(&decoded(part), IN_USER).to_string());
    parts.collect::<Vec<_>>().join(":")
}

/// Like Go, and unlike a browser, this takes relative URLs and leaves hosts, ports and paths as they are.
fn url_parse(args: Args<'_>) -> Outcome<Value> {
    let url: &str = args.text(0)?;
    if url.contains(|c: char| c.is_ascii_control()) {
        return Err("a URL may hold no control character".into());
    }
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", rest));
    let (opaque, rest) = if scheme.is_empty() || rest.starts_with('/') { ("", rest) } else { (rest, "") };
    let (authority, path) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, port) = host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
    if !port.bytes().all(|byte| byte.is_ascii_digit()) || name.contains(' ') {
        return Err("the URL's host or port is invalid".into());
    }
    let fields = [
        ("scheme", scheme.to_ascii_lowercase()),
        ("userinfo", user_info(user)),
        ("host", host.into()),
        ("hostname", name.trim_matches(['[', ']']).into()),
        ("path", decoded(path)),
        ("opaque", opaque.into()),
        ("query", query.into()),
        ("fragment", decoded(fragment)),
    ];
    Value::dict(fields.map(|(key, text)| Ok((Text::new(key)?, Value::text(text)?))))
}

fn url_join(args: Args<'_>) -> Outcome<Value> {
    let parts = args.dict(0)?;
    let part =
        |key| parts.get(key).map_or(Ok(String::new()), |value| print::to_text(&value).map(|text| text.to_string()));
    let around =
        |before: &str, text: String, after: &str| if text.is_empty() { text } else { format!("{before}{text}{after}") };
    let (scheme, path) = (around("", part("scheme")?, ":"), utf8_percent_encode(&part("path")?, IN_PATH).to_string());
    let authority = around("", user_info(&part("userinfo")?), "@") + &part("host")?;
    let middle = match part("opaque")? {
        opaque if !opaque.is_empty() => opaque,
        _ if authority.is_empty() => around(if scheme.is_empty() { "" } else { "//" }, path, ""),
        _ if path.starts_with('/') => format!("//{authority}{path}"),
        _ => format!("//{authority}{}", around("/", path, "")),
    };
    let fragment = utf8_percent_encode(&part("fragment")?, IN_FRAGMENT).to_string();
    Value::text([scheme, middle, around("?", part("query")?, ""), around("#", fragment, "")].concat())
}
