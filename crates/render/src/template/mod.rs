//! Runs a Go `text/template`.

use crate::{Error, Invocation, Output, offload, output};

/// Renders `source` and reads the result as function output. Only plain text is supported so far.
pub async fn run(source: &str, call: Invocation) -> Result<Output, Error> {
    if source.contains("{{") {
        return Err(Error::Template { line: 1, cause: "actions are not supported yet".into() });
    }
    let source = source.to_owned();
    offload::run_within(call.timeout, std::time::Duration::ZERO, move |stop| {
        output::parse(source.as_bytes(), stop)
    })
    .await
}
