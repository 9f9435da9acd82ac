//! Runs a Go `text/template` with Helm's deterministic functions.
//!
//! The interpreter is Rondo's own because a template runs inside a shared worker. Every step must be able to stop it
//! and every allocation must count against a limit, those inside functions too. A missing value must also be able to
//! travel as far as a `default`, yet never reach the output. The existing ports each miss part of that, and part of the
//! language: gtmpl-ng lacks `else with` and can overflow the stack, and gotmpl accepts an unbalanced `end` and gives
//! run-time errors no line.

mod awaiting;
mod budget;
mod chart_values;
mod eval;
mod functions;
mod held;
mod lexer;
mod names;
mod parser;
mod pieces;
mod print;
pub(crate) mod probe;
mod rendered;
mod scope;
mod source_map;
mod stand_ins;
mod syntax;
mod text;
mod value;

use std::time::Duration;

use serde_json::{Map, Value as Json};

pub(crate) use self::chart_values::{Harmless, Values};
use self::rendered::Rendered;
use crate::offload::{self, Stop};
use crate::{Error, Invocation, Output};

/// Renders `source` and reads the result as function output. Dropping the future stops the template.
pub async fn run(source: &str, call: Invocation) -> Result<Output, Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| {
        let rendered = render(&source, call, false, stop)?;
        if let Some(why) = rendered.waits.stopping() {
            return Err(Error::Awaiting(why));
        }
        let origin = |line| Some(format!("template line {}", rendered.map.source_of(line)));
        match held::read(&rendered, stop, origin) {
            Err(Error::Blank) if rendered.may_be_empty => Ok(Output::default()),
            Err(Error::Output { origin, error }) => Err(Error::Output { origin, error: rendered.explain(error) }),
            read => read,
        }
    })
    .await
}

/// Renders the values of a chart.
pub(crate) fn values(source: &str, call: Invocation, stop: &Stop) -> Result<Values, Error> {
    let rendered = render(source, call, false, stop)?;
    if let Some(why) = rendered.waits.reasons().next() {
        return Err(Error::Awaiting(why.into()));
    }
    Values::of(&rendered, stop)
}

/// The mapping of `spec.outputs` without the fields whose value is missing, and what those await.
pub async fn outputs(source: &str, call: Invocation) -> Result<(Map<String, Json>, Vec<String>), Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| {
        let rendered = render(&source, call, true, stop)?;
        let waits = &rendered.waits;
        let reasons = Vec::from_iter(waits.reasons().map(String::from));
        let mut outputs = match rendered.mapping("outputs", None, stop) {
            _ if waits.stopping().is_some() => Json::Null,
            // The token of an awaited value may not fit where that value would.
            Err(_) if !reasons.is_empty() => Json::Null,
            read => read?,
        };
        waits.strip(&mut outputs);
        Ok((outputs.as_object().cloned().unwrap_or_default(), reasons))
    })
    .await
}

/// It needs a thread of [`offload`] to itself. If it is `lenient`, all that it prints is awaited.
fn render(source: &str, call: Invocation, lenient: bool, stop: &Stop) -> Result<Rendered, Error> {
    budget::start(stop);
    let rendered = evaluate(source, call, lenient);
    value::break_cycles();
    rendered.map_err(|Fault { line, cause }| Error::Template { line, cause })
}

fn evaluate(source: &str, mut call: Invocation, lenient: bool) -> Result<Rendered, Fault> {
    let program = parser::parse(source, None)?;
    names::check(&program, &call.names)?;
    let asker = call.asker.take();
    eval::render(&program, scope::of(call).at(1)?, asker, lenient)
}

/// The result of a step that does not know its line. A cause names expressions and types, never values.
type Outcome<T> = Result<T, String>;

struct Fault {
    line: usize,
    cause: String,
}

trait AtLine<T> {
    fn at(self, line: usize) -> Result<T, Fault>;
}

impl<T> AtLine<T> for Outcome<T> {
    fn at(self, line: usize) -> Result<T, Fault> {
        self.map_err(|cause| Fault { line, cause })
    }
}
