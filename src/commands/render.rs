//! `rondo render`

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use rondo_objects::words::count;
use rondo_preview::{Diagnostic, FileObjects, Rendered};
use serde_json::{Value, json};

use crate::files::{self, Manifest};
use crate::{screen, session, settings};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    paths: files::Paths,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// A YAML stream, or one JSON List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    /// Run the commands of Synthesizers on this machine, outside their images
    #[arg(long)]
    run_commands: bool,
    /// The time limit of one run of a function
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = settings::duration)]
    pod_timeout: Duration,
    /// The memory of helm or a local program, and for reading one output
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = crate::settings::size)]
    function_memory_limit: usize,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let manifests = files::read(&args.paths.files)?;
    let given = given(&manifests, &args.namespace);
    session::run(async {
        rondo_functions::limit_memory(args.function_memory_limit);
        let rendered = rondo_preview::render(&given, args.pod_timeout, args.run_commands).await;
        if rendered.is_empty() {
            bail!(
                "there is nothing to render: the files hold no Composition, no instance of their APIs, and no Symphony with a variation"
            );
        }
        for Rendered { subject, results, .. } in &rendered {
            let warnings = results.iter().filter(|result| result.severity == "warning");
            warnings.for_each(|result| screen::warning(&format!("{subject}: {}", result.message)));
        }
        // A part of the output must not reach a pipe as if it were all.
        if complain(&manifests, &rendered) {
            return Ok(ExitCode::FAILURE);
        }
        for Rendered { subject, outputs, .. } in rendered.iter().filter(|one| !one.outputs.is_empty()) {
            screen::aside(&format!("{subject}: its outputs are {}", json!(outputs)));
        }
        let outputs = rendered.iter().filter_map(|one| Some((one.subject.as_str(), one.outcome.as_ref().ok()?)));
        screen::data(&match args.output {
            Format::Json => {
                let items: Vec<_> = outputs.flat_map(|(_, objects)| objects).collect();
                format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items}))
            }
            Format::Yaml => stream(outputs)?,
        })?;
        Ok(ExitCode::SUCCESS)
    })
}

/// The objects of the files, as far as no cluster is needed to tell.
pub fn given(manifests: &[Manifest], namespace: &str) -> FileObjects {
    FileObjects::offline(manifests.iter().map(|one| files::with_defaults(one.object.clone())).collect(), namespace)
}

/// A message about a fault, led by its file and line if it has any.
pub fn locate(manifests: &[Manifest], fault: &Diagnostic, message: &str) -> String {
    let manifest = fault.object.and_then(|index| manifests.get(index));
    manifest.map_or_else(|| message.into(), |manifest| manifest.blame(&fault.pointer, message))
}

fn stream<'a>(outputs: impl Iterator<Item = (&'a str, &'a Vec<Value>)>) -> Result<String> {
    let mut text = String::new();
    for (subject, objects) in outputs {
        let subject = subject.replace(char::is_control, " ");
        for object in objects {
            text.push_str(&format!("---\n# {subject}\n{}", rondo_inspect::text::yaml(object)?));
        }
    }
    text.pop();
    Ok(text)
}

/// Prints each fault once, however many Compositions meet it. False if there is none.
fn complain(manifests: &[Manifest], rendered: &[Rendered]) -> bool {
    let mut faults: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for one in rendered {
        one.outcome.as_ref().err().into_iter().for_each(|fault| faults.entry(fault).or_default().push(&one.subject));
    }
    for (fault, subjects) in &faults {
        let others = match subjects.len() - 1 {
            0 => String::new(),
            others => format!(" and {}", count(others, "other")),
        };
        let message = format!("{}{others}: {}", subjects[0], fault.message);
        screen::error(&locate(manifests, fault, &message));
    }
    !faults.is_empty()
}
