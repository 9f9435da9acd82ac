//! The messages that a function reports beside its output.

use rondo_api::FunctionResult;
use rondo_objects::words::shorten;
use rondo_slices::mask::Mask;

/// The severity that fails a synthesis.
const ERROR: &str = "error";

// Limits that keep a talkative function from filling the status. Lengths are in bytes.
const MAX_RESULTS: usize = 32;
const MAX_MESSAGE: usize = 4096;
const MAX_SEVERITY: usize = 32;
const MAX_TAGS: usize = 8;
const MAX_TAG_KEY: usize = 64;
const MAX_TAG_VALUE: usize = 256;

/// An error, in the form in which a function would report it.
pub fn error_result(message: impl ToString) -> FunctionResult {
    FunctionResult { message: message.to_string(), severity: ERROR.into(), ..Default::default() }
}

/// The message of the first error among the results.
pub fn first_error(results: &[FunctionResult]) -> Option<&str> {
    results.iter().find(|result| result.severity == ERROR).map(|result| result.message.as_str())
}

/// The results as the status may show them: masked and bounded, with errors first so that those are never cut off.
pub fn presentable(mut results: Vec<FunctionResult>, mask: &Mask) -> Vec<FunctionResult> {
    results.sort_by_key(|result| result.severity != ERROR);
    results.iter().take(MAX_RESULTS).map(|result| masked_and_bounded(result, mask)).collect()
}

fn masked_and_bounded(result: &FunctionResult, mask: &Mask) -> FunctionResult {
    let show = |text: &str, limit| shorten(&mask.hide(text), limit);
    let severity = match result.severity.as_str() {
        // A secret value that happens to be `error` must not turn a failure into a success.
        known @ (ERROR | "warning" | "info") => known.into(),
        other => show(other, MAX_SEVERITY),
    };
    let tags = result.tags.iter().take(MAX_TAGS);
    FunctionResult {
        message: show(&result.message, MAX_MESSAGE),
        severity,
        tags: tags.map(|(key, value)| (show(key, MAX_TAG_KEY), show(value, MAX_TAG_VALUE))).collect(),
    }
}
