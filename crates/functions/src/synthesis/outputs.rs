//! Renders `spec.outputs`. The result goes into the status, so the template is shown no secret value.

use std::time::Duration;

use rondo_objects::words::shorten;
use rondo_slices::synthesized::Run;
use serde_json::json;

use super::invocation;
use crate::function::Call;
use crate::lookup::Visibility;
use crate::{Input, Problem, template};

/// The most that `spec.outputs` may yield, as JSON.
const MAX_BYTES: usize = 64 << 10;
/// The status says of so many outputs what they await, in so many characters each.
const MAX_AWAITED: usize = 32;
const MAX_AWAITED_LENGTH: usize = 256;

/// Puts the outputs into `run`, with what the missing ones await.
pub(super) async fn render(
    call: &Call<'_>,
    mut inputs: Vec<Input>,
    timeout: Duration,
    run: &mut Run,
) -> Result<(), Problem> {
    let secrets = &call.lookups.secrets;
    for input in &mut inputs {
        input.object = secrets.redact_for_outputs(input.object.take());
    }
    let hint =
        if secrets.hides_values_from_outputs() { ", or that holds a value of a Secret and is hidden" } else { "" };

    let invocation = invocation::new(call, inputs, timeout);
    let run_template = async |invocation| template::outputs(&call.synthesizer.spec.outputs, invocation).await;
    let (outputs, awaited) = match call.lookups.serve(invocation, Visibility::WithoutSecrets, run_template).await {
        Err(Problem::Permanent(why)) => return Err(Problem::Permanent(format!("spec.outputs: {why}"))),
        rendered => rendered?,
    };

    run.outputs = outputs;
    run.lookups.awaited_outputs =
        awaited.iter().take(MAX_AWAITED).map(|why| shorten(why, MAX_AWAITED_LENGTH) + hint).collect();
    if json!(run.outputs).to_string().len() > MAX_BYTES {
        return Err(Problem::Permanent(format!("spec.outputs yields more than the limit of {} KiB", MAX_BYTES >> 10)));
    }
    Ok(())
}
