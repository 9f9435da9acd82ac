//! Paths with slashes, as in Go's package `path`. Nothing here looks at a file.

use super::function::{Function, making};
use crate::value::Value;

pub(super) static ALL: &[Function] = &[
    making("base", 1..=1, |a| Value::text(base(a.text(0)?))),
    making("dir", 1..=1, |a| Value::text(clean(a.text(0)?.trim_end_matches(|c| c != '/')))),
    making("ext", 1..=1, |a| Value::text(extension(a.text(0)?))),
    making("clean", 1..=1, |a| Value::text(clean(a.text(0)?))),
    making("isAbs", 1..=1, |a| Ok(Value::Bool(a.text(0)?.starts_with('/')))),
];

fn base(path: &str) -> &str {
    if path.is_empty() {
        return ".";
    }
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or("/")
}

fn extension(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rfind('.').map_or("", |dot| &name[dot..])
}

/// Removes each `.`, each repeated slash, and each `..` together with the name before it.
fn clean(path: &str) -> String {
    let mut out = String::from(if path.starts_with('/') { "/" } else { "" });
    // The length of what `..` cannot take back: the root, or the `..` before it.
    let mut fixed = out.len();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name == ".." && (out.len() > fixed || out == "/") {
            out.truncate(out.rfind('/').unwrap_or(0).max(fixed));
            continue;
        }

        if !out.is_empty() && out != "/" {
            out.push('/');
        }
        out.push_str(name);
        if name == ".." {
            fixed = out.len();
        }
    }
    if out.is_empty() { ".".into() } else { out }
}
