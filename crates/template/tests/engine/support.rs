//! Runs a template with fixed data.

use std::thread;

use rondo_limits::{STACK_BYTES, Stop};
use rondo_template::{ErrorCause, Host, LookupArgs, OnMissing, Origin, TemplateData};
use serde_json::{Value, json};

struct FixedData;

impl Host for FixedData {
    fn take_data(&mut self) -> Result<TemplateData, ErrorCause> {
        let config = json!({"data": {"size": "large"}, "replicas": 3, "nothing": null});
        TemplateData::json(json!({"Inputs": {"config": config}, "Env": {"REGION": "north"}}), Origin::Untyped)
    }

    fn lookup(&self, _: LookupArgs<'_>) -> Result<TemplateData, ErrorCause> {
        TemplateData::dict([])
    }
}

/// The documents that `source` writes, or the message of its error. Panics if the engine does.
pub fn render(source: &str) -> Result<Vec<Value>, String> {
    let run = || {
        let stop = Stop::default();
        let rendered = rondo_template::render(source, &mut FixedData, OnMissing::Fail, &stop);
        let rendered = rendered.map_err(|error| error.to_string())?;
        let documents = rendered.read(rendered.skeleton(), &stop).map_err(|error| error.to_string())?;
        Ok(documents.into_iter().map(|document| document.value).collect())
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).unwrap();
        thread.join().unwrap_or_else(|_| panic!("the engine panicked on {source:.200}"))
    })
}

/// The text that `source` yields.
pub fn text(source: &str) -> Result<String, String> {
    let documents =
        render(&format!(r#"{{{{ define "t" }}}}{source}{{{{ end }}}}v: {{{{ include "t" . | toJson }}}}"#))?;
    Ok(documents[0]["v"].as_str().unwrap().into())
}
