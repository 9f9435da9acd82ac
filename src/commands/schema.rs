//! `rondo schema` prints JSON Schema for Rondo's kinds, and for the APIs that Synthesizers define.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use rondo_api::{API_VERSION, KindRef};
use rondo_objects::identity;
use rondo_objects::words::advice;
use rondo_typed::definition;
use rondo_typed::validate::{json_schema, schema_of};
use serde_json::{Value, json};

use crate::{files, screen};

#[derive(clap::Args)]
pub struct Args {
    /// Only this kind [default: one schema that covers them all]
    kind: Option<String>,
    /// Add the APIs of the Synthesizers in a file, a folder of them, or - for stdin; may be repeated
    #[arg(short, long = "filename", value_name = "PATH")]
    files: Vec<PathBuf>,
}

/// A kind, and the schema that its CRD has.
struct KindSchema {
    kind: KindRef,
    schema: Value,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let schemas = collect_schemas(&args.files)?;
    let mut document = match &args.kind {
        Some(name) => schema_for_kind(&schemas, name)?,
        None => schema_for_all_kinds(schemas),
    };
    document["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    screen::data(&format!("{document:#}"))?;
    Ok(ExitCode::SUCCESS)
}

/// Rondo's own kinds, followed by those that the Synthesizers in the files define.
fn collect_schemas(paths: &[PathBuf]) -> Result<Vec<KindSchema>> {
    let mut schemas = Vec::new();
    for (kind, schema) in files::SCHEMAS.iter() {
        schemas.push(KindSchema { kind: identity::kind(API_VERSION, kind), schema: schema.clone() });
    }
    for path in paths {
        // Instances are not checked, since the schema may be wanted to find the mistake in one.
        for manifest in files::read_path(path)? {
            if let Some(api) = files::api_of(&manifest.object)
                && let Ok(crd) = definition::crd(&api)
            {
                schemas.push(KindSchema { kind: definition::kind(&api), schema: schema_of(&crd) });
            }
        }
    }
    Ok(schemas)
}

/// The schema of the last kind that has this name.
fn schema_for_kind(schemas: &[KindSchema], name: &str) -> Result<Value> {
    let Some(found) = schemas.iter().rfind(|entry| entry.kind.kind.eq_ignore_ascii_case(name)) else {
        let names = schemas.iter().map(|entry| entry.kind.kind.as_str());
        bail!("there is no kind {name}{}", advice(name, names, "-f adds your own APIs to"));
    };
    Ok(json_schema(found.schema.clone()))
}

/// One schema, which chooses among the kinds by the `apiVersion` and `kind` of a document.
fn schema_for_all_kinds(schemas: Vec<KindSchema>) -> Value {
    let cases = schemas.into_iter().map(|KindSchema { kind, schema }| {
        let type_fields = json!({"apiVersion": {"const": kind.api_version}, "kind": {"const": kind.kind}});
        json!({"if": {"properties": type_fields, "required": ["apiVersion", "kind"]}, "then": json_schema(schema)})
    });
    json!({"allOf": Value::from_iter(cases)})
}
