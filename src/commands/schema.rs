//! `rondo schema`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use rondo_api::API_VERSION;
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

pub fn run(args: &Args) -> Result<ExitCode> {
    let own = files::SCHEMAS.iter().map(|(kind, schema)| (identity::kind(API_VERSION, kind), schema.clone()));
    let mut all = Vec::from_iter(own);
    // An instance with a mistake is what the editor is wanted for, so none is checked.
    for path in &args.files {
        let apis = files::read_path(path)?.into_iter().filter_map(|one| files::api_of(&one.object));
        all.extend(apis.filter_map(|api| Some((definition::kind(&api), schema_of(&definition::crd(&api).ok()?)))));
    }
    let mut document = match &args.kind {
        Some(wanted) => match all.iter().rfind(|(kind, _)| kind.kind.eq_ignore_ascii_case(wanted)) {
            Some((_, schema)) => json_schema(schema.clone()),
            None => {
                let kinds = all.iter().map(|(kind, _)| kind.kind.as_str());
                bail!("there is no kind {wanted}{}", advice(wanted, kinds, "-f adds your own APIs to"))
            }
        },
        None => {
            let cases = all.into_iter().map(|(kind, schema)| {
                let head = json!({"apiVersion": {"const": kind.api_version}, "kind": {"const": kind.kind}});
                json!({"if": {"properties": head, "required": ["apiVersion", "kind"]}, "then": json_schema(schema)})
            });
            json!({"allOf": Value::from_iter(cases)})
        }
    };
    document["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    screen::data(&format!("{document:#}")).map(|_| ExitCode::SUCCESS)
}
