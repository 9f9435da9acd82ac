//! Renders a chart, and refuses its output if it has taken a string for more than text.
//!
//! A chart prints values as it likes, and many print some bare or pass them to `tpl`. So if a string from outside the
//! Synthesizer has characters that mean something there, the chart is also rendered with a harmless one in its place.
//! The two outputs must have the same `shape`.

use rondo_api::messages::ObjectRef;
use rondo_template::probe::TRAP;
use serde_json::Value;

use super::command::{TemplateCommand, WithValues};
use super::shape::{self, Comparison};
use crate::template::Harmless;
use crate::{Error, Output};

const REMEDY: &str = "change the value, or allow this with the marker raw=true on its field or with raw in helm.values";

/// The output for the real values, if it passes the checks.
pub(super) async fn render(
    command: &TemplateCommand<'_, impl AsyncFn(ObjectRef) -> Option<Value>>,
) -> Result<Output, Error> {
    let output = match &command.values.without_syntax {
        Some(harmless) => render_and_compare_shapes(command, harmless).await?,
        None => command.run(WithValues::Real).await?,
    };

    if let Some(harmless) = &command.values.without_types {
        match command.run(WithValues::Harmless(harmless)).await {
            Ok(other) => {
                if let Some(place) = shape::first_retyped(&output, &other) {
                    return Err(refusal(harmless, &format!("{place} is no longer a string")));
                }
            }
            // A chart may accept nothing but `on` and `off`, for example. Such a string can add no field.
            Err(Error::Helm(_) | Error::Failed { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(output)
}

/// The harmless values go first, so that `tpl` never runs a string from outside. With the real values between the two
/// harmless ones, a field that only shows the time cannot be the same in both of those and differ in the real output.
async fn render_and_compare_shapes(
    command: &TemplateCommand<'_, impl AsyncFn(ObjectRef) -> Option<Value>>,
    [first, second]: &[Harmless; 2],
) -> Result<Output, Error> {
    let run_harmless = async |harmless| {
        let result = command.run(WithValues::Harmless(harmless)).await;
        result.map_err(|error| explain_trial_error(error, harmless))
    };

    let expected = run_harmless(first).await?;
    let output = command.run(WithValues::Real).await?;
    let mut comparison = shape::compare(&output, &expected, None);
    if comparison == Comparison::Unsure {
        comparison = shape::compare(&output, &expected, Some(&run_harmless(second).await?));
    }
    match comparison {
        Comparison::Different(how) => Err(refusal(first, &how)),
        Comparison::Alike | Comparison::Unsure => Ok(output),
    }
}

fn refusal(harmless: &Harmless, how: &str) -> Error {
    let how = harmless.with_real_strings(how.into());
    Error::Chart(format!("the chart does not keep {} as text: {how}; {REMEDY}", harmless.changed))
}

/// Rewords the error of a run with harmless values, which the user knows nothing of.
fn explain_trial_error(error: Error, harmless: &Harmless) -> Error {
    let why = match error {
        Error::Helm(why) => why,
        // Helm quotes the whole text that it gave to `tpl`, and only the end of so long a complaint is kept.
        Error::Failed { stderr, .. } => stderr.trim().into(),
        other => return other,
    };
    if why.contains(&format!("function {TRAP:?} not defined")) {
        return refusal(harmless, "it runs that as a template");
    }
    Error::Helm(format!(
        "{} (this was a trial with harmless characters in {}; if those are the cause, {REMEDY})",
        harmless.with_real_strings(why),
        harmless.changed
    ))
}
