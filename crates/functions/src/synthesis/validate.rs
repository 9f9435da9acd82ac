//! Validates a function's output, and turns it into the manifests that are stored.

use rondo_api::FunctionResult;
use rondo_slices::codec::Content;
use rondo_slices::mask::Mask;
use rondo_slices::output;
use rondo_slices::synthesized::{self, Run, SecretInputs};
use rondo_status::results;

use crate::lookup::SecretsRead;
use crate::{Output, Problem};

struct Validated {
    /// The function's messages, masked.
    results: Vec<FunctionResult>,
    manifests: Result<Vec<Content>, Problem>,
    /// The mask that was given, with the Secrets of the output added.
    mask: Mask,
}

/// Puts the function's messages into `run`, and returns its manifests if they are valid. `mask` learns the Secrets
/// among them. The work is done on another thread, since a large output would keep this one from its heartbeats.
pub(super) async fn in_background(
    output: Output,
    namespace: &str,
    secrets: &SecretsRead,
    run: &mut Run,
    mask: &mut Mask,
) -> Result<Vec<Content>, Problem> {
    let namespace = namespace.to_owned();
    let secret_inputs = if secrets.any() { SecretInputs::Some } else { SecretInputs::None };
    let values_read = mask.clone();
    let task = tokio::task::spawn_blocking(move || validate(output, &namespace, secret_inputs, &values_read));
    let validated = task.await.map_err(|_| Problem::transient("checking the output panicked"))?;

    run.results = validated.results;
    *mask = validated.mask;
    validated.manifests
}

fn validate(output: Output, namespace: &str, secret_inputs: SecretInputs, values_read: &Mask) -> Validated {
    let mut mask = values_read.clone();
    for item in &output.items {
        mask.learn(item);
    }

    let results = results::presentable(output.results, &mask);
    let manifests = match results::first_error(&results) {
        Some(error) => Err(Problem::permanent(error)),
        None => match output::validate(output.items, namespace) {
            Ok(objects) => Ok(synthesized::to_contents(objects, secret_inputs, values_read)),
            Err(invalid) => Err(Problem::Permanent(format!("Invalid output: {}", invalid.located(&output.origins)))),
        },
    };
    Validated { results, manifests, mask }
}
