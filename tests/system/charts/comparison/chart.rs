//! One chart of a folder, and how `helm` is run on it.

use std::path::{Path, PathBuf};
use std::process::Output;

use crate::charts::{Server, helm_for, public, with_values};
use crate::support::*;

/// The values that change in the upgrade of a chart that has no `CHART.change.yaml`.
const CHANGE: &str = "podAnnotations: {changed: 'yes'}";

pub struct Chart {
    pub folder: PathBuf,
    /// The name of the folder, which the release and its namespace get too.
    pub name: String,
    /// Serves the chart.
    pub server: Server,
    /// The values of `CHART.install.yaml`.
    pub installed: Value,
    /// Those with `CHART.change.yaml` laid over them.
    pub changed: Value,
    metadata: Value,
}

impl Chart {
    pub fn read(folder: &Path) -> Self {
        let name = folder.file_name().unwrap().to_str().unwrap().to_owned();
        let file =
            |path: PathBuf, default: &str| parse(std::fs::read_to_string(path).as_deref().unwrap_or(default)).remove(0);
        let values = |step: &str, default: &str| file(folder.with_file_name(format!("{name}.{step}.yaml")), default);
        let installed = values("install", "{unused: null}").with(json!({"unused": null}));
        let changed = installed.clone().with(values("change", CHANGE));

        let metadata = file(folder.join("Chart.yaml"), "");
        let server = Server::start();
        server.publish_folder(folder, metadata["version"].as_str().unwrap());
        Self { folder: folder.into(), name, server, installed, changed, metadata }
    }

    /// Whether `Chart.yaml` has this annotation under `comparison/`.
    pub fn says(&self, annotation: &str) -> bool {
        self.metadata["annotations"][format!("comparison/{annotation}")] == "true"
    }

    /// The spec of a Synthesizer for the chart with these values.
    pub fn function(&self, values: &Value) -> Value {
        // `spec.helm.values` is a template, and these values must reach the chart as they are.
        let text = values.to_string().replace("{{", r#"{{"{{"}}"#);
        with_values(public(&self.server, self.metadata["version"].as_str().unwrap()), &text)
    }
}

/// `helm` for one chart and one cluster.
pub struct Helm<'a> {
    pub chart: &'a Chart,
    pub kubeconfig: &'a Path,
    /// Has the folder and the proxy to use.
    pub world: &'a World,
}

impl Helm<'_> {
    /// Runs a command on the release, and with `values` on the chart too.
    pub fn try_run(&self, arguments: &[&str], values: Option<&Value>) -> Output {
        let home = self.world.folder.path();
        let mut command = helm_for(self.kubeconfig, home);
        command.envs(self.world.variables.iter().filter(|(name, _)| *name == "HTTP_PROXY").cloned());
        command.args(arguments).args([&self.chart.name, "--namespace", &self.chart.name]);
        if let Some(values) = values {
            std::fs::write(home.join("values"), values.to_string()).unwrap();
            command.arg(&self.chart.folder).arg("--values").arg(home.join("values"));
        }
        command.output().unwrap()
    }

    pub fn run(&self, arguments: &[&str], values: Option<&Value>) -> String {
        let output = self.try_run(arguments, values);
        assert!(output.status.success(), "{}: {}", self.chart.name, String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Installs the chart in the cluster of `kube`.
    pub fn install(&self, kube: &Kube) {
        // Helm reads discovery right after it has created a chart's CRDs, and discovery may not have them yet.
        let printed = self.run(&["template", "--include-crds", "--kube-version=1.34.0"], Some(&self.chart.installed));
        let crds_end = printed.match_indices("# Source: ").find(|(at, _)| !is_of_crds_folder(&printed[*at..]));
        super::side::define_all(kube, &parse(&printed[..crds_end.map_or(printed.len(), |(at, _)| at)]));

        let mut arguments = vec!["install"];
        if self.chart.says("client-side") {
            arguments.extend(crate::charts::like_helm_3());
        }
        self.run(&arguments, Some(&self.chart.installed));
    }
}

fn is_of_crds_folder(from_header: &str) -> bool {
    !from_header.lines().next().unwrap_or_default().contains("/templates/")
}
