//! One run of `helm template`.

use std::path::Path;
use std::process::Command;

use regex_automata::meta::Regex;
use rondo_api::messages::ObjectRef;
use rondo_limits::max_run_bytes;
use rondo_objects::identity::Key;
use serde_json::Value;

use super::capabilities::Capabilities;
use super::session::Session;
use super::stand_in::StandInServer;
use super::stdout;
use crate::template::{Harmless, Values};
use crate::{Error, Output};

/// What a chart is told about the operation, in `.Release.IsInstall` and `.Release.IsUpgrade`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RenderAs {
    /// The release is new.
    Install,
    /// The release exists.
    Upgrade,
}

/// Which values a run is given.
#[derive(Clone, Copy)]
pub(super) enum WithValues<'a> {
    Real,
    /// The values with harmless strings in place of those from outside the Synthesizer.
    Harmless(&'a Harmless),
}

/// The arguments of `helm template`. `L` answers the chart's lookups.
pub(super) struct TemplateCommand<'a, L> {
    pub session: &'a Session,
    pub chart: &'a Path,
    pub is_small: bool,
    pub release: &'a Key,
    pub capabilities: Option<&'a Capabilities>,
    pub render_as: RenderAs,
    pub values: &'a Values,
    /// The flags that `spec.helm` asks for.
    pub flags: &'a [String],
    pub look_up: &'a L,
}

impl<L: AsyncFn(ObjectRef) -> Option<Value>> TemplateCommand<'_, L> {
    pub async fn run(&self, values: WithValues<'_>) -> Result<Output, Error> {
        let printed = match self.capabilities {
            None => self.execute(self.base_command(), values).await?,
            Some(capabilities) => self.run_with_missing_kinds(capabilities.clone(), values).await?,
        };
        let chart = self.chart.to_owned();
        self.session.offload(move |stop| stdout::parse(&printed, &chart, stop)).await
    }

    /// Helm stops at an object whose kind is not served. Rondo applies what it can, and the kind may come with that,
    /// so the chart is rendered once more as if the kind were served.
    async fn run_with_missing_kinds(
        &self,
        mut capabilities: Capabilities,
        values: WithValues<'_>,
    ) -> Result<Vec<u8>, Error> {
        let first = self.run_against_server(&capabilities, values).await;
        if let Err(Error::Helm(complaint)) = &first
            && add_missing_kinds(complaint, &mut capabilities)
        {
            return self.run_against_server(&capabilities, values).await;
        }
        first
    }

    async fn run_against_server(&self, capabilities: &Capabilities, values: WithValues<'_>) -> Result<Vec<u8>, Error> {
        let failed = |cause| Error::Worker { doing: "serve helm", cause };
        let server = StandInServer::bind().await.map_err(failed)?;
        let kubeconfig = self.session.path("kubeconfig");
        tokio::fs::write(&kubeconfig, server.kubeconfig().map_err(failed)?).await.map_err(failed)?;

        let mut command = self.base_command();
        command.env("KUBECONFIG", kubeconfig).args(["--dry-run=server", "--disable-openapi-validation"]);
        // Helm 3 takes the server's capabilities only with this flag, which Helm 4 refuses.
        if self.session.is_helm_3().await? {
            command.arg("--validate");
        }
        tokio::select! {
            printed = self.execute(command, values) => printed,
            error = server.serve(capabilities, self.look_up) => Err(failed(error)),
        }
    }

    fn base_command(&self) -> Command {
        let mut command = self.session.command(&["template", "--include-crds", "--values=-"]);
        // The server is this process, which needs no rate limit.
        command.env("HELM_QPS", "1000").env("HELM_BURST_LIMIT", "1000");
        // Helm would write a file for each API version, which no later run reads. It does without where it cannot.
        command.env("KUBECACHEDIR", "/dev/null");
        // Collecting garbage is a quarter of a short run. With a large chart, saving that would take too much memory.
        if self.is_small {
            command.env("GOGC", "400").env("GOMEMLIMIT", (max_run_bytes() / 4 * 3).to_string());
        }
        command
    }

    async fn execute(&self, mut command: Command, values: WithValues<'_>) -> Result<Vec<u8>, Error> {
        if self.render_as == RenderAs::Upgrade {
            command.arg("--is-upgrade");
        }
        let yaml = match values {
            WithValues::Real => &self.values.yaml,
            WithValues::Harmless(harmless) => {
                // A harmless string need not fit the pattern that the real one fits.
                command.arg("--skip-schema-validation");
                &harmless.yaml
            }
        };
        command.args(self.flags).arg(format!("--namespace={}", self.release.namespace));
        command.arg("--").arg(&self.release.name).arg(self.chart);
        self.session.run(command, yaml.as_bytes()).await.map_err(advise_on_schema)
    }
}

/// Adds the way out to Helm's complaint that it cannot load what a schema refers to.
fn advise_on_schema(error: Error) -> Error {
    match error {
        Error::Helm(complaint) if complaint.contains("of the schema(s)") && complaint.contains("\"http") => {
            Error::Helm(format!("{complaint} (if a URL is out of reach, set spec.helm.skipSchemaValidation)"))
        }
        other => other,
    }
}

/// Adds the kinds that Helm's complaint misses, and returns whether any of them is new.
fn add_missing_kinds(complaint: &str, capabilities: &mut Capabilities) -> bool {
    let Ok(missing) = Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#) else { return false };
    let mut added = false;
    for captures in missing.captures_iter(complaint) {
        let [kind, api] = [1, 2].map(|group| captures.get_group(group).map_or("", |span| &complaint[span]));
        added |= capabilities.add_kind(api.into(), kind);
    }
    added
}
