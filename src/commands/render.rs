//! `rondo render` synthesizes the Compositions in files, with no cluster, and prints their objects.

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
    let objects = offline_objects(&manifests, &args.namespace);
    session::run(async {
        rondo_functions::limit_memory(args.function_memory_limit);
        let rendered = rondo_preview::render(&objects, args.pod_timeout, args.run_commands).await;
        if rendered.is_empty() {
            bail!(
                "there is nothing to render: the files hold no Composition, no instance of their APIs, and no Symphony with a variation"
            );
        }
        print_warnings(&rendered);
        // No object is printed after a failure, since a pipe would take a part of the output for all of it.
        if rendered.iter().any(|composition| composition.outcome.is_err()) {
            print_faults(&manifests, &rendered);
            return Ok(ExitCode::FAILURE);
        }
        for Rendered { subject, outputs, .. } in &rendered {
            if !outputs.is_empty() {
                screen::aside(&format!("{subject}: its outputs are {}", json!(outputs)));
            }
        }
        let text = match args.output {
            Format::Json => to_json_list(&rendered),
            Format::Yaml => to_yaml_stream(&rendered)?,
        };
        screen::data(&text)?;
        Ok(ExitCode::SUCCESS)
    })
}

/// The objects of the files, with the defaults that can be filled in without a cluster.
pub fn offline_objects(manifests: &[Manifest], namespace: &str) -> FileObjects {
    let objects = manifests.iter().map(|manifest| files::with_defaults(manifest.object.clone())).collect();
    FileObjects::offline(objects, namespace)
}

/// Puts the file and line of a fault before a message about it, if the fault is in one of the manifests.
pub fn locate_fault(manifests: &[Manifest], fault: &Diagnostic, message: &str) -> String {
    match fault.object.and_then(|index| manifests.get(index)) {
        Some(manifest) => manifest.locate_message(&fault.pointer, message),
        None => message.into(),
    }
}

fn objects_of(composition: &Rendered) -> &[Value] {
    composition.outcome.as_deref().unwrap_or_default()
}

fn to_json_list(rendered: &[Rendered]) -> String {
    let items: Vec<_> = rendered.iter().flat_map(objects_of).collect();
    format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

/// A YAML document for each object, under a comment that says what it was rendered for.
fn to_yaml_stream(rendered: &[Rendered]) -> Result<String> {
    let mut text = String::new();
    for composition in rendered {
        let subject = composition.subject.replace(char::is_control, " ");
        for object in objects_of(composition) {
            text += &format!("---\n# {subject}\n{}", rondo_inspect::text::yaml(object)?);
        }
    }
    // Printing adds the last newline again.
    text.pop();
    Ok(text)
}

fn print_warnings(rendered: &[Rendered]) {
    for Rendered { subject, results, .. } in rendered {
        for result in results.iter().filter(|result| result.severity == "warning") {
            screen::warning(&format!("{subject}: {}", result.message));
        }
    }
}

/// Prints each fault once, however many Compositions have it.
fn print_faults(manifests: &[Manifest], rendered: &[Rendered]) {
    let mut subjects_by_fault: BTreeMap<&Diagnostic, Vec<&str>> = BTreeMap::new();
    for composition in rendered {
        if let Err(fault) = &composition.outcome {
            subjects_by_fault.entry(fault).or_default().push(&composition.subject);
        }
    }
    for (fault, subjects) in subjects_by_fault {
        let others = match subjects.len() - 1 {
            0 => String::new(),
            others => format!(" and {}", count(others, "other")),
        };
        let message = format!("{}{others}: {}", subjects[0], fault.message);
        screen::error(&locate_fault(manifests, fault, &message));
    }
}
