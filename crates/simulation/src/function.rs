//! What stands in for a Synthesizer's function. The runtimes of real ones have tests of their own.

use std::collections::BTreeMap;

use rondo_api::Synthesizer;
use rondo_api::messages::Job;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A function, which is stored as JSON in `spec.template`.
///
/// In every string of its output, `$NAME` becomes the Composition's name and `$SYNTHESIS` the UUID of the synthesis.
/// `$INPUT(key)` becomes `data.k` of the input with that key, and stays as it is if there is no such input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Function {
    /// Puts out these objects.
    Emit(Vec<Value>),
    /// Puts out the list of objects that the input with this key has as JSON in `data.objects`.
    PrintInput(String),
    /// Fails with this message.
    Fail(String),
    /// Fails for the Composition of this name, and puts out these objects for any other.
    FailFor(String, Vec<Value>),
}

/// Why a function has no output.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FunctionFailed(pub String);

impl Function {
    /// The value of `spec.template` that stands for it.
    pub fn to_template(&self) -> String {
        serde_json::to_string(self).unwrap()
    }

    pub(crate) fn of(synthesizer: &Synthesizer) -> Self {
        let template = synthesizer.spec.template.as_deref().unwrap_or_default();
        serde_json::from_str(template).expect("a simulated Synthesizer's template comes from Function::to_template")
    }

    pub(crate) fn call(self, job: &Job, inputs: &BTreeMap<String, Value>) -> Result<Vec<Value>, FunctionFailed> {
        let output = match self {
            Self::Fail(message) => return Err(FunctionFailed(message)),
            Self::FailFor(name, _) if name == job.name => return Err(FunctionFailed(format!("{name} is not served"))),
            Self::Emit(objects) | Self::FailFor(_, objects) => Value::from(objects).to_string(),
            Self::PrintInput(key) => inputs[&key]["data"]["objects"].as_str().unwrap_or_default().into(),
        };
        let mut output = output.replace("$NAME", &job.name).replace("$SYNTHESIS", &job.synthesis);
        for (key, input) in inputs {
            output = output.replace(&format!("$INPUT({key})"), input["data"]["k"].as_str().unwrap_or_default());
        }
        serde_json::from_str(&output).map_err(|error| FunctionFailed(error.to_string()))
    }
}
