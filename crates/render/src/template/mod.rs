//! Runs a Go `text/template` with Helm's deterministic functions.
//!
//! The interpreter is Rondo's own because a template runs inside a shared worker. Every step must be able to stop it
//! and every allocation must count against a limit, those inside functions too. A missing value must also be able to
//! travel as far as a `default`, yet never reach the output. The existing ports each miss part of that, and part of the
//! language: gtmpl-ng lacks `else with` and can overflow the stack, and gotmpl accepts an unbalanced `end` and gives
//! run-time errors no line.

mod awaiting;
mod budget;
mod eval;
mod functions;
mod held;
mod lexer;
mod names;
mod parser;
mod print;
mod source_map;
mod syntax;
mod text;
mod value;

use std::time::Duration;

use rondo_plan::object::lists;
use serde_json::{Map, Value as Json, json};

use self::eval::Rendered;
use self::source_map::SourceMap;
use self::value::Value;
use crate::offload::{self, Stop};
use crate::read::{self, ReadError};
use crate::{Error, Invocation, Output};

/// Renders `source` and reads the result as function output. Dropping the future stops the template.
pub async fn run(source: &str, call: Invocation) -> Result<Output, Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| {
        let Rendered { text, map, waits, may_be_empty } = render(&source, call, false, stop)?;
        if let Some(why) = waits.stopping() {
            return Err(Error::Awaiting(why));
        }
        let origin = |line| Some(format!("template line {}", map.source_of(line)));
        match held::read(&text.into_string(), &waits, stop, origin) {
            Err(Error::Blank) if may_be_empty => Ok(Output::default()),
            read => read,
        }
    })
    .await
}

/// The text of a chart's values. It is read here first, because Helm's complaints would not name the template's line.
pub(crate) fn values(source: &str, call: Invocation, stop: &Stop) -> Result<String, Error> {
    let Rendered { text, map, waits, .. } = render(source, call, false, stop)?;
    if let Some(why) = waits.reasons().next() {
        return Err(Error::Awaiting(why.into()));
    }
    let text = text.into_string();
    mapping(&text, &map, "values", stop)?;
    Ok(if text.ends_with('\n') { text } else { text + "\n" })
}

/// The mapping of `spec.outputs` without the fields whose value is missing, and what those await.
pub async fn outputs(source: &str, call: Invocation) -> Result<(Map<String, Json>, Vec<String>), Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| {
        let Rendered { text, map, waits, .. } = render(&source, call, true, stop)?;
        let reasons = Vec::from_iter(waits.reasons().map(String::from));
        let mut outputs = match mapping(&waits.only_values(text.as_str()).0, &map, "outputs", stop) {
            _ if waits.stopping().is_some() => Json::Null,
            // The stand-in of a value may not fit where that value would.
            Err(_) if !reasons.is_empty() => Json::Null,
            read => read?,
        };
        waits.strip(&mut outputs);
        Ok((outputs.as_object().cloned().unwrap_or_default(), reasons))
    })
    .await
}

/// The one mapping that a text holds; null if it is blank.
fn mapping(text: &str, map: &SourceMap, what: &str, stop: &Stop) -> Result<Json, Error> {
    let invalid = |error: ReadError| Error::Template {
        line: map.source_of(error.line()),
        cause: format!("the {what} are invalid at {error}"),
    };
    let misfit = match &mut read::documents(text.as_bytes(), stop).map_err(invalid)?[..] {
        [] => return Ok(Json::Null),
        [only] if only.value.is_object() => return Ok(only.value.take()),
        [only] => {
            ReadError::on_line(only.line, format!("expected a mapping, found {}", read::list::describe(&only.value)))
        }
        [_, second, ..] => ReadError::on_line(second.line, "expected one document, found a second"),
    };
    Err(invalid(misfit))
}

/// It needs a thread of [`offload`] to itself. If it is `lenient`, all that it prints is awaited.
fn render(source: &str, call: Invocation, lenient: bool, stop: &Stop) -> Result<Rendered, Error> {
    budget::start(stop);
    let rendered = evaluate(source, call, lenient);
    value::break_cycles();
    rendered.map_err(|Fault { line, cause }| Error::Template { line, cause })
}

fn evaluate(source: &str, call: Invocation, lenient: bool) -> Result<Rendered, Fault> {
    let program = parser::parse(source, None)?;
    names::check(&program, &call.names)?;
    let plain = |mut object: Json| if lists::items(&object).is_some() { object["items"].take() } else { object };
    let mut scope = json!({});
    scope["Inputs"] =
        call.inputs.into_iter().map(|input| (input.key, plain(input.object))).collect::<Map<_, _>>().into();
    scope["Env"] = call.env.into_iter().collect();
    scope["Composition"] = call.composition;
    call.instance.into_iter().for_each(|instance| scope["Instance"] = instance);
    if !call.generated.is_empty() {
        scope["Generated"] = call.generated.into_iter().collect();
    }
    eval::render(&program, Value::from_json(scope).at(1)?, call.asker, lenient)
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
