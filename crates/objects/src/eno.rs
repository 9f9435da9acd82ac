//! What exists only for Eno's users.

use rondo_api::{Composition, keys};

/// The value of one of Eno's log fields, such as `eno.azure.io/operationID`. It comes from the Composition's annotation
/// `key`, or else from the variable in `spec.synthesisEnv` that has the same name without Eno's prefix.
pub fn log_field<'a>(composition: &'a Composition, key: &str) -> Option<&'a str> {
    if let Some(annotations) = &composition.metadata.annotations
        && let Some(value) = annotations.get(key)
    {
        return Some(value);
    }
    let name = key.strip_prefix(keys::ENO_PREFIX)?;
    let variable = composition.spec.synthesis_env.iter().find(|variable| variable.name == name)?;
    Some(&variable.value)
}
