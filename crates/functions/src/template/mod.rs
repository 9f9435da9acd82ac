//! Runs a Synthesizer's templates with the engine in `rondo-template`.

mod chart_values;
mod held;
mod scope;

use std::time::Duration;

// MIGRATE: callers should use rondo_template::probe.
pub(crate) use rondo_template::probe;
use rondo_template::{OnMissing, Rendered, TemplateError};
use serde_json::{Map, Value as Json};

pub(crate) use self::chart_values::{Harmless, Values};
use self::scope::Scope;
use crate::offload::{self, Stop};
use crate::{Error, Invocation, Output};

/// Renders `source` and reads the result as function output. Dropping the future stops the template.
pub async fn run(source: &str, call: Invocation) -> Result<Output, Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| {
        let rendered = render(&source, call, OnMissing::Fail, stop)?;
        if let Some(why) = rendered.waits.stopping() {
            return Err(Error::Awaiting(why));
        }
        let origin = |line| Some(format!("template line {}", rendered.template_line(line)));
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
    let rendered = render(source, call, OnMissing::Fail, stop)?;
    if let Some(why) = rendered.waits.reasons().next() {
        return Err(Error::Awaiting(why.into()));
    }
    Values::of(&rendered, stop)
}

/// The mapping of `spec.outputs` without the fields whose value is missing, and what those await.
pub async fn outputs(source: &str, call: Invocation) -> Result<(Map<String, Json>, Vec<String>), Error> {
    let source = source.to_owned();
    offload::run_within(call.timeout, Duration::ZERO, move |stop| {
        let rendered = render(&source, call, OnMissing::Await, stop)?;
        let waits = &rendered.waits;
        let reasons = Vec::from_iter(waits.reasons().map(String::from));
        let mut outputs = match rendered.mapping("outputs", None, stop) {
            _ if waits.stopping().is_some() => Json::Null,
            // The token of an awaited value may not fit where that value would.
            Err(_) if !reasons.is_empty() => Json::Null,
            read => read.map_err(template_failed)?,
        };
        waits.strip(&mut outputs);
        Ok((outputs.as_object().cloned().unwrap_or_default(), reasons))
    })
    .await
}

/// Needs a thread of [`offload`] to itself.
fn render(source: &str, call: Invocation, on_missing: OnMissing, stop: &Stop) -> Result<Rendered, Error> {
    rondo_template::render(source, &mut Scope::new(call), on_missing, stop).map_err(template_failed)
}

fn template_failed(error: TemplateError) -> Error {
    Error::Template { line: error.line, cause: error.cause.to_string() }
}
