//! Runs a Synthesizer's templates with the engine in `rondo-template`.
//!
//! A Synthesizer has up to three: `spec.template` gives objects, `spec.helm.values` the values of a chart, and
//! `spec.outputs` the fields of an instance's status. All three see the data in `scope`. They differ in how their text
//! is read, and in what an awaited value does: it holds back some objects, the whole chart, or one field.

mod chart_values;
mod held;
mod scope;

use std::time::Duration;

use rondo_limits::Stop;
use rondo_template::{OnMissing, Rendered, TemplateError};
use serde_json::{Map, Value as Json};

pub(crate) use self::chart_values::{Harmless, Values};
use self::scope::TemplateScope;
use crate::{Error, Invocation, Output, offload};

/// Renders `source` and reads the result as function output. Dropping the future stops the template.
pub async fn run(source: &str, call: Invocation) -> Result<Output, Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| render_objects(&source, call, stop)).await
}

/// The mapping of `spec.outputs` without the fields whose value is missing, and what those fields await.
pub async fn outputs(source: &str, call: Invocation) -> Result<(Map<String, Json>, Vec<String>), Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| render_outputs(&source, call, stop)).await
}

/// Renders the values of a chart. This needs a thread of [`offload`] to itself.
pub(crate) fn values(source: &str, call: Invocation, stop: &Stop) -> Result<Values, Error> {
    let rendered = render(source, call, OnMissing::Fail, stop)?;
    // Nobody can tell which of a chart's objects depend on a value, so all of them wait.
    if let Some(reason) = rendered.awaited.reasons().next() {
        return Err(Error::Awaiting(rendered.awaited.message(reason).into()));
    }
    Values::read(&rendered, stop).map_err(template_failed)
}

fn render_objects(source: &str, call: Invocation, stop: &Stop) -> Result<Output, Error> {
    let rendered = render(source, call, OnMissing::Fail, stop)?;
    if let Some(reason) = rendered.awaited.blocker() {
        return Err(Error::Awaiting(rendered.awaited.message(reason).into()));
    }

    match held::read_output(&rendered, stop) {
        Err(Error::Blank) if rendered.may_be_empty => Ok(Output::default()),
        Err(Error::Output { origin, error }) => Err(Error::Output { origin, error: rendered.add_advice(error) }),
        result => result,
    }
}

fn render_outputs(source: &str, call: Invocation, stop: &Stop) -> Result<(Map<String, Json>, Vec<String>), Error> {
    let rendered = render(source, call, OnMissing::Await, stop)?;
    let awaited = &rendered.awaited;
    let reasons = awaited.reasons().map(|reason| awaited.message(reason).to_owned()).collect();
    if awaited.blocker().is_some() {
        return Ok((Map::new(), reasons));
    }

    let mut outputs = match rendered.read_mapping("outputs", None, stop) {
        Ok(outputs) => outputs,
        // The marker of an awaited value may not fit where that value would.
        Err(_) if !awaited.is_empty() => Json::Null,
        Err(error) => return Err(template_failed(error)),
    };
    awaited.remove_marked(&mut outputs);
    match outputs {
        Json::Object(fields) => Ok((fields, reasons)),
        _ => Ok((Map::new(), reasons)),
    }
}

fn render(source: &str, call: Invocation, on_missing: OnMissing, stop: &Stop) -> Result<Rendered, Error> {
    rondo_template::render(source, &mut TemplateScope::new(call), on_missing, stop).map_err(template_failed)
}

fn template_failed(error: TemplateError) -> Error {
    Error::Template { line: error.line, cause: error.cause.to_string() }
}
