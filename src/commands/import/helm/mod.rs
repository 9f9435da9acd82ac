//! `rondo import helm`, for a release of Helm's or of Flux's.

mod adjustments;
mod record;

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use rondo_api::Helm;
use rondo_functions::chart::helm::default_values;
use rondo_objects::identity::{Identity, Key, subject};
use rondo_objects::json::text;
use serde_json::{Value, json};

use self::adjustments::Adjustment;
use self::record::Record;
use super::plan::Plan;
use super::trial::{TIMEOUT, Trial};
use super::{CommonFlags, Import, compare, values};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// The chart's name in --repo, or an oci:// reference; a release does not record where its chart came from
    #[arg(long, value_name = "REF")]
    chart: String,
    /// The URL of the chart's repository
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// Leave the values unchecked by the chart's schema, which may refer to a URL that is out of reach
    #[arg(long)]
    skip_schema_validation: bool,
    #[command(flatten)]
    pub(super) common: CommonFlags,
}

pub async fn import(args: &Args) -> Result<Import> {
    let (cluster, namespace) = args.common.kube.connect().await?;
    let record = Record::find(&cluster, &Key::new(&namespace, &args.release)).await?;
    let release = &record.release;

    let recorded = Helm {
        chart: args.chart.clone(),
        repo: args.repo.clone().unwrap_or_default(),
        version: text(release, "/chart/metadata/version").into(),
        skip_schema_validation: args.skip_schema_validation,
        ..Default::default()
    };
    let (helm, chart_defaults) = find_chart(recorded).await?;
    let values = if release["config"].is_object() { release["config"].clone() } else { json!({}) };
    let candidates = adjustments::candidates(&values, &release["chart"]["values"], &chart_defaults);
    let revision = release["version"].as_i64().unwrap_or(1);
    let plan = Plan { release: record.key(), revision, helm, values, lookups: Vec::new() };
    values::check_public(&adjustments::apply(&plan, &candidates).values, &args.common.public)?;

    let stored =
        rondo_yaml::objects(text(release, "/manifest").as_bytes()).context("cannot read the release's manifest")?;
    let checker = Checker {
        trial: Trial::new(&cluster, &args.common.public)?,
        stored: stored.into_iter().map(|located| located.object).collect(),
    };
    let Tried { plan, outcome } = checker.best_fit(&plan, candidates).await;
    let Compared { rendered, differences } = outcome?;
    let drift = compare::drift(&cluster, &rendered, &plan.release.namespace).await?;

    let next_steps = format!(
        "Apply these before you change anything. When the Composition is ready, retire Helm's record:\n\n  \
         kubectl delete secret -n {} -l {}\n\nNever run `helm uninstall`: it deletes the objects.",
        record.stored_in,
        record::selector(&args.release),
    );
    Ok(Import { plan, differences, drift, next_steps })
}

/// The chart that has the recorded version, and its default values.
///
/// Flux puts build metadata of its own into a chart's version, as in `1.2.3+0123456789ab`. No repository has that
/// version, but the release's labels do.
async fn find_chart(recorded: Helm) -> Result<(Helm, Value)> {
    let as_recorded = default_values(&recorded, TIMEOUT).await;
    if as_recorded.is_err()
        && let Some((version, build)) = recorded.version.split_once('+')
    {
        let published = Helm { version: version.into(), build_metadata: build.into(), ..recorded.clone() };
        if let Ok(defaults) = default_values(&published, TIMEOUT).await {
            return Ok((published, defaults));
        }
    }
    // An error of a function names its causes itself.
    Ok((recorded, as_recorded.map_err(|error| anyhow!("{error}"))?))
}

/// Compares plans with the manifest that Helm has stored.
struct Checker<'a> {
    trial: Trial<'a>,
    stored: Vec<Value>,
}

struct Tried {
    plan: Plan,
    outcome: Result<Compared>,
}

struct Compared {
    rendered: Vec<Value>,
    differences: Vec<String>,
}

impl Tried {
    /// How far the plan is from the release.
    fn distance(&self) -> usize {
        self.outcome.as_ref().map_or(usize::MAX, |compared| compared.differences.len())
    }
}

impl Checker<'_> {
    /// The plan with those of the adjustments that bring it closest to the release.
    async fn best_fit(&self, plan: &Plan, mut kept: Vec<Adjustment>) -> Tried {
        let plain = self.try_plan(plan.clone()).await;
        if plain.distance() == 0 || kept.is_empty() {
            return plain;
        }

        // A difference may need several adjustments at once, so this starts from all, and drops what does not help.
        let mut best = self.try_plan(adjustments::apply(&plain.plan, &kept)).await;
        for adjustment in kept.clone() {
            let fewer: Vec<_> = kept.iter().filter(|other| **other != adjustment).cloned().collect();
            let tried = self.try_plan(adjustments::apply(&plain.plan, &fewer)).await;
            if tried.distance() <= best.distance() {
                best = tried;
                kept = fewer;
            }
        }
        if best.distance() < plain.distance() { best } else { plain }
    }

    async fn try_plan(&self, mut plan: Plan) -> Tried {
        let outcome = self.compare(&mut plan).await;
        Tried { plan, outcome }
    }

    async fn compare(&self, plan: &mut Plan) -> Result<Compared> {
        let rendered = self.trial.render(plan).await?;
        let object_of = |manifest| subject(manifest, &plan.release.namespace);
        let mut stored = BTreeMap::from_iter(self.stored.iter().map(|one| (Identity::from(&object_of(one)), one)));

        let mut differences = Vec::new();
        for manifest in &rendered {
            let object = object_of(manifest);
            let applied = stored.remove(&Identity::from(&object));
            match (applied, compare::read(self.trial.cluster, &object).await?) {
                (Some(applied), Some(live)) => {
                    differences.extend(compare::changes(&object, applied, manifest, &live.object))
                }
                (None, _) if compare::is_from_crds_folder(manifest) => {}
                _ => differences.push(compare::added(&object)),
            }
        }
        differences.extend(compare::left_out(self.trial.cluster, stored.into_values().map(object_of).collect()).await?);
        Ok(Compared { rendered, differences })
    }
}
