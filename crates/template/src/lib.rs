//! Runs a Go `text/template` with those of Helm's functions that always give the same result.
//!
//! [`render`] takes a template through these steps:
//!
//! 1. `syntax` parses the source, and resolves its variables and functions.
//! 2. `names` finds misspelt fields, by comparing the template with the [`Host`]'s outline of the data.
//! 3. `eval` runs the template on the host's data, calling `functions`.
//! 4. The caller reads the [`Rendered`] text as YAML.
//!
//! Three rules hold throughout:
//!
//! - A template runs inside a shared worker, so every step can be stopped and every allocation counts against a limit,
//!   inside functions too. See `budget`.
//! - A string that the template's author did not write stays text, and is never parsed as YAML. `text` tracks where
//!   each part of a string comes from, and `stand_ins` keeps those parts from the YAML reader.
//! - A missing value can travel as far as a `default`, but never reaches the output. Printing one is an error, unless
//!   the template waits for it. See `awaiting`.
//!
//! The existing ports of Go's templates each miss part of that, and part of the language: gtmpl-ng lacks `else with`
//! and can overflow the stack, and gotmpl accepts an unbalanced `end` and gives run-time errors no line.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod awaiting;
mod budget;
mod error;
mod eval;
mod functions;
mod host;
mod names;
mod print;
pub mod probe;
mod rendered;
mod source_map;
mod stand_ins;
mod syntax;
mod text;
mod value;

use rondo_limits::Stop;
use serde_json::Value as Json;

pub use self::awaiting::{AwaitMarker, AwaitedValues, MarkerKind, ReasonId};
use self::error::AtLine;
pub use self::error::{ErrorCause, TemplateError};
pub use self::eval::OnMissing;
use self::functions::to_yaml::ListIndent;
pub use self::host::{Host, LookupArgs, TemplateData};
pub use self::rendered::Rendered;
use self::syntax::SourceKind;
use self::text::Buffer;
pub use self::text::Origin;
use self::value::Value;

/// Parses `source`, checks its field names against the host's outline, and runs it.
///
/// A run keeps its budget in thread-locals, so it needs a new thread, with a stack of [`rondo_limits::STACK_BYTES`].
pub fn render(
    source: &str,
    host: &mut dyn Host,
    on_missing: OnMissing,
    stop: &Stop,
) -> Result<Rendered, TemplateError> {
    budget::start(stop);
    let rendered = parse_and_run(source, host, on_missing);
    value::break_cycles();
    rendered
}

fn parse_and_run(source: &str, host: &mut dyn Host, on_missing: OnMissing) -> Result<Rendered, TemplateError> {
    let program = syntax::parse(source, SourceKind::Template)?;
    names::check(&program, host)?;
    let TemplateData(dot) = host.take_data().at(1)?;
    eval::run(&program, dot, host, on_missing)
}

/// Writes a value as the function `toYaml` does. The text counts against the budget of this thread's run.
pub fn to_yaml(json: Json) -> Result<String, ErrorCause> {
    let value = Value::from_json(json, Origin::Template)?;
    let mut yaml = Buffer::default();
    functions::to_yaml::write(&mut yaml, &value, ListIndent::Flush)?;
    Ok(yaml.as_str().into())
}
