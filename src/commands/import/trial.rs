//! Renders a plan against the cluster, as its first synthesis would. Rondo need not be installed for that.

use std::time::Duration;

use anyhow::{Result, bail};
use rondo_api::{Composition, Lookup, Synthesizer};
use rondo_cluster::Cluster;
use rondo_functions::{Clusters, Input, RunInputs, Runtimes, synthesize};
use rondo_objects::builtin;
use rondo_objects::identity::{self, group};
use rondo_slices::keys::Keys;
use rondo_slices::mask::Mask;
use rondo_slices::synthesized::Run;
use rondo_store::targets::Targets;
use rondo_store::{Tenancy, sealing};
use serde_json::Value;

use super::plan::Plan;
use super::values;

/// The time limit for fetching a chart and rendering it.
pub const TIMEOUT: Duration = Duration::from_secs(180);

/// Renders plans for one cluster.
pub struct Trial<'a> {
    pub cluster: &'a Cluster,
    targets: Targets,
    keys: Keys,
    /// The paths of the values that are not secret.
    public: &'a [String],
}

impl<'a> Trial<'a> {
    pub fn new(cluster: &'a Cluster, public: &'a [String]) -> Result<Self> {
        let targets = Targets::new(cluster.clone(), None, Tenancy::default(), rondo_kube::KubeconfigConnector);
        Ok(Self { cluster, targets, keys: sealing::stand_in()?, public })
    }

    /// The objects that Rondo would apply, without the hooks. The plan gains the lookups that the chart needs.
    pub async fn render(&self, plan: &mut Plan) -> Result<Vec<Value>> {
        loop {
            let mut run = Run::default();
            let rendered = self.render_once(plan, &mut run).await;

            let allowed_before = plan.lookups.len();
            for object in run.unlisted_lookups {
                let group = group(&object.kind).to_owned();
                let has_no_namespaces = builtin::namespaced(&group, &object.kind.kind) == Some(false);
                let namespace = if has_no_namespaces { String::new() } else { object.namespace };
                let rule = Lookup { group, kind: object.kind.kind, namespace };
                if !plan.lookups.contains(&rule) {
                    plan.lookups.push(rule);
                }
            }
            if plan.lookups.len() == allowed_before {
                return rendered;
            }
        }
    }

    async fn render_once(&self, plan: &Plan, run: &mut Run) -> Result<Vec<Value>> {
        let manifests = plan.manifests(self.public)?;
        let synthesizer: Synthesizer = serde_json::from_value(manifests.synthesizer)?;
        let composition: Composition = serde_json::from_value(manifests.composition)?;
        let inputs = Vec::from_iter(manifests.secret.map(|object| Input { key: values::INPUT.into(), object }));

        // No object has Rondo's marks yet, so the name of its field manager does not matter.
        let clusters =
            Clusters { home: self.cluster, targets: &self.targets, keys: &self.keys, manager: "", preview: false };
        let runtimes = Runtimes {
            timeout: TIMEOUT,
            pods: None,
            clusters: Some(clusters),
            files: None,
            local_commands: false,
            chart_folders: true,
        };
        let job = identity::job(&composition, "");
        let mut mask = Mask::default();
        let inputs = RunInputs { inputs, generated: None };
        let contents = match synthesize(&runtimes, &synthesizer, &composition, &job, inputs, run, &mut mask).await {
            Ok(contents) => contents,
            Err(problem) => bail!("Rondo could not render {}: {}", plan.release, mask.hide(problem.message())),
        };

        let mut objects = Vec::new();
        for content in contents {
            objects.push(serde_json::from_str(&content.text)?);
        }
        objects.retain(|object| !identity::is_hooks(&identity::subject(object, "").kind));
        Ok(objects)
    }
}
