//! Renders a chart, and refuses its output if it has taken a string for more than text.
//!
//! A chart prints values as it likes, and many print some bare or pass them to `tpl`. So if a string from outside the
//! Synthesizer has characters that mean something there, the chart is also rendered with a harmless one in its place.

use rondo_api::messages::ObjectRef;
use serde_json::Value;

use super::shape::{self, Comparison};
use super::{Chart, Run};
use crate::template::Harmless;
use crate::template::probe::TRAP;
use crate::{Error, Output};

const REMEDY: &str = "change the value, or allow this with the marker raw=true on its field or with raw in helm.values";

impl Chart {
    /// Runs `helm`, which dropping the future ends. `lookup` gives an object, or with an empty name a list.
    pub async fn render(
        &self,
        upgrade: bool,
        lookup: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> Result<Output, Error> {
        let real = Run { upgrade, harmless: None };
        let output = match &self.values.without_syntax {
            Some(harmless) => self.render_beside(harmless, real, lookup).await?,
            None => self.run(real, lookup).await?,
        };
        if let Some(harmless) = &self.values.without_types {
            match self.run(Run { harmless: Some(harmless), ..real }, lookup).await {
                Ok(other) if let Some(place) = shape::retyped(&output, &other) => {
                    return Err(refusal(harmless, &format!("{place} is no longer a string")));
                }
                // A chart may accept nothing but `on` and `off`, for example. Such a string can add no field.
                Ok(_) | Err(Error::Helm(_) | Error::Failed { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(output)
    }

    /// The harmless values go first, so that `tpl` never runs a string from outside. With the real values between the
    /// two, a field that only shows the time cannot be the same in both of them and differ in the real output.
    async fn render_beside(
        &self,
        [first, second]: &[Harmless; 2],
        real: Run<'_>,
        lookup: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> Result<Output, Error> {
        let with = async |harmless| {
            self.run(Run { harmless: Some(harmless), ..real }, lookup).await.map_err(|error| explain(error, harmless))
        };
        let expected = with(first).await?;
        let output = self.run(real, lookup).await?;
        let mut comparison = shape::compare(&output, &expected, None);
        if comparison == Comparison::Unsure {
            comparison = shape::compare(&output, &expected, Some(&with(second).await?));
        }
        match comparison {
            Comparison::Different(how) => Err(refusal(first, &how)),
            Comparison::Alike | Comparison::Unsure => Ok(output),
        }
    }
}

fn refusal(harmless: &Harmless, how: &str) -> Error {
    let how = harmless.with_real_strings(how.into());
    Error::Chart(format!("the chart does not keep {} as text: {how}; {REMEDY}", harmless.changed))
}

/// The error of a run with harmless values.
fn explain(error: Error, harmless: &Harmless) -> Error {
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
