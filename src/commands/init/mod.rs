//! `rondo init`: writes a first Synthesizer with a typed API, and an instance of it.

mod values_schema;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use rondo_api::{API_VERSION, Api};
use rondo_typed::definition;
use serde_json::{Value, json};

use crate::{files, screen};

/// The rest of a Synthesizer, from its API's schema on.
const STARTER: &str = include_str!("starter.yaml");

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to, which is created
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The kind of the new API
    #[arg(long, default_value = "WebApp")]
    kind: String,
    /// Its group
    #[arg(long, default_value = "platform.example.com")]
    group: String,
    /// Offer the chart in this folder, with the fields of its values.schema.json
    #[arg(long, value_name = "FOLDER")]
    chart: Option<PathBuf>,
}

pub fn run(Args { folder, kind, group, chart }: &Args) -> Result<ExitCode> {
    definition::crd(&Api { group: group.clone(), kind: kind.clone(), ..Api::default() })
        .map_err(|flaw| anyhow!("--{}", flaw.message.trim_start_matches("spec.api.")))?;
    let paths = ["synthesizer.yaml", "instance.yaml"].map(|name| folder.join(name));
    for path in &paths {
        ensure!(!path.exists(), "{} exists, and is not overwritten", path.display());
    }
    let api = json!({"group": group, "version": "v1", "kind": kind});
    let metadata = json!({"name": kind.to_lowercase()});
    let mut synthesizer =
        json!({"apiVersion": API_VERSION, "kind": "Synthesizer", "metadata": metadata, "spec": {"api": api}});
    let (rest, spec) = match chart {
        Some(chart) => ("", offer(chart, folder, &mut synthesizer["spec"])?),
        None => (STARTER, json!({"image": "nginxinc/nginx-unprivileged:1.29"})),
    };
    let metadata = json!({"name": "example", "labels": {"ring": "canary"}});
    let instance = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "spec": spec});
    let texts = [rondo_inspect::text::yaml(&synthesizer)? + rest, rondo_inspect::text::yaml(&instance)?];
    files::parse("the new Synthesizer", texts[0].clone().into())?;
    for (path, text) in paths.iter().zip(texts) {
        std::fs::create_dir_all(folder)
            .and_then(|()| std::fs::File::create_new(path)?.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        screen::show(format_args!("Wrote {}", path.display()))?;
    }
    screen::show(format_args!("Next, try `rondo render -f {0}` or `rondo dev -f {0}`.", folder.display()))?;
    if chart.is_some() {
        screen::show(
            "A cluster cannot read the chart's folder, so name its repository in spec.helm before you apply it there.",
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes `spec` offer a chart, and returns the spec of an instance.
fn offer(chart: &Path, folder: &Path, spec: &mut Value) -> Result<Value> {
    let read = |name: &str| {
        let path = chart.join(name);
        read_document(&path).map_err(|why| anyhow!("cannot read {}: {why}", path.display()))
    };
    // If the chart has no values.yaml, an instance has to give every value that the chart requires.
    let schema = values_schema::convert(&read("values.schema.json")?, &read("values.yaml").unwrap_or_default())?;
    let example = values_schema::example(&schema);
    let chart = std::path::absolute(chart)?;
    let folder = std::path::absolute(folder)?;
    let relative_path = Path::new(".").join(pathdiff::diff_paths(&chart, folder).unwrap_or(chart));
    spec["api"]["copyLabels"] = json!(["ring"]);
    spec["api"]["openAPIV3Schema"] = schema;
    spec["helm"] = json!({"chart": relative_path, "values": "{{ toJson .Instance.spec }}"});
    let canary = json!({"name": "canary", "selector": {"matchLabels": {"ring": "canary"}}});
    spec["rollout"] = json!({"steps": [canary], "onFailure": "Rollback"});
    Ok(example)
}

/// The first object of a YAML or JSON file.
fn read_document(path: &Path) -> Result<Value> {
    let json = rondo_yaml::first_as_json(&std::fs::read(path)?)?;
    Ok(serde_json::from_str(&json)?)
}
