//! Runs a Go `text/template` with Helm's deterministic functions.
//!
//! This crate is internal to Rondo, and its interface may change in any release.
#![allow(missing_docs)]

mod awaiting;
mod budget;
mod eval;
mod functions;
mod host;
mod lexer;
mod names;
mod parser;
mod pieces;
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

pub use self::awaiting::{Mark, Token, Waits};
pub use self::host::{Data, Host, Lookup};
pub use self::pieces::Origin;
pub use self::rendered::Rendered;

/// What happens when a template prints a missing value without `await`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnMissing {
    /// The template fails.
    Fail,
    /// The value is awaited, as if the template had called `await`.
    Await,
}

/// Parses `source`, checks its field names against the host's outline, and runs it.
///
/// The run keeps its budget in thread-locals, so it needs a new thread with a stack of [`rondo_limits::STACK_BYTES`].
pub fn render(
    source: &str,
    host: &mut dyn Host,
    on_missing: OnMissing,
    stop: &Stop,
) -> Result<Rendered, TemplateError> {
    budget::start(stop);
    let rendered = parse_and_evaluate(source, host, on_missing);
    value::break_cycles();
    rendered
}

fn parse_and_evaluate(source: &str, host: &mut dyn Host, on_missing: OnMissing) -> Result<Rendered, TemplateError> {
    let program = parser::parse(source, None)?;
    names::check(&program, host)?;
    let Data(dot) = host.take_data().at(1)?;
    eval::render(&program, dot, host, on_missing)
}

/// Writes a value as the function `toYaml` does. The text counts against the budget of this thread's run.
pub fn to_yaml(json: Json) -> Result<String, Cause> {
    let mut yaml = text::Buffer::default();
    functions::to_yaml::write(&mut yaml, &value::Value::from_json(json, Origin::Template)?, 0)?;
    Ok(yaml.as_str().into())
}

pub type Cause = String;
type Outcome<T> = Result<T, String>;

#[derive(Debug, thiserror::Error)]
#[error("template line {line}: {cause}")]
pub struct TemplateError {
    pub line: usize,
    pub cause: String,
}

trait AtLine<T> {
    fn at(self, line: usize) -> Result<T, TemplateError>;
}

impl<T> AtLine<T> for Outcome<T> {
    fn at(self, line: usize) -> Result<T, TemplateError> {
        self.map_err(|cause| TemplateError { line, cause })
    }
}
