//! Renders the Helm chart in `config/chart` with Rondo's own template engine, so that `rondo manifests` and
//! `helm install` have one source. A test compares the result with Helm's.

use std::thread;

use anyhow::{Context, Result, anyhow};
use rondo_bus::Names;
use rondo_limits::{STACK_BYTES, Stop};
use rondo_template::{ErrorCause, Host, LookupArgs, OnMissing, Origin, TemplateData};
use serde_json::{Value, json};

use super::nats;

macro_rules! chart_file {
    ($path:literal) => {
        include_str!(concat!("../../../config/chart/", $path))
    };
}

/// The named templates that the parts share. The last two stand for `_helm.tpl`, which needs Helm's own objects.
const DEFINITIONS: [&str; 4] = [
    chart_file!("templates/_helpers.tpl"),
    chart_file!("templates/_rules.tpl"),
    r#"{{ define "rondo.natsConfiguration" }}{{ .NatsConfiguration }}{{ end }}"#,
    r#"{{ define "rondo.isOpenShift" }}{{ end }}"#,
];

/// One of the chart's templates. Its CRDs and admission policies are files that Rondo generates, so they are not here.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// The namespace of functions, and the stages' ServiceAccounts and roles.
    Rights,
    /// The bundled NATS server, unless the values name another.
    Nats,
    /// The stages' Deployments and disruption budgets.
    Stages,
}

impl Part {
    fn source(self) -> &'static str {
        match self {
            Self::Rights => chart_file!("templates/rights.yaml"),
            Self::Nats => chart_file!("templates/nats.yaml"),
            Self::Stages => chart_file!("templates/stages.yaml"),
        }
    }
}

/// The objects of one part, for a release in `namespace` whose `values` are merged into the chart's defaults.
pub fn render(part: Part, namespace: &str, values: &Value) -> Result<Vec<Value>> {
    let defaults = rondo_yaml::documents(chart_file!("values.yaml").as_bytes(), &Stop::default())?;
    let mut merged = defaults.into_iter().next().context("the chart has no values")?.value;
    rondo_objects::json::combine(&mut merged, values.clone());
    let mut scope = ChartScope(json!({
        "Values": merged,
        "Release": {"Namespace": namespace},
        "NatsConfiguration": nats::configuration(&Names::default(), nats::password_from_variable),
    }));
    let source = format!("{}\n{}", DEFINITIONS.concat(), part.source());

    let run = move || -> Result<Vec<Value>> {
        let stop = Stop::default();
        let rendered = rondo_template::render(&source, &mut scope, OnMissing::Fail, &stop)?;
        let documents = rendered.read(rendered.skeleton(), &stop)?;
        Ok(documents.into_iter().map(|document| document.value).filter(Value::is_object).collect())
    };
    let ended = thread::Builder::new().stack_size(STACK_BYTES).spawn(run)?.join();
    ended.map_err(|_| anyhow!("the template engine has failed"))?.with_context(|| format!("cannot render {part:?}"))
}

/// What the chart's templates see as `.`.
struct ChartScope(Value);

impl Host for ChartScope {
    fn take_data(&mut self) -> Result<TemplateData, ErrorCause> {
        // The chart is written for Helm, where every string is pasted as it is.
        TemplateData::json(self.0.take(), Origin::Template)
    }

    fn lookup(&self, _: LookupArgs<'_>) -> Result<TemplateData, ErrorCause> {
        TemplateData::json(json!({}), Origin::Template)
    }
}
