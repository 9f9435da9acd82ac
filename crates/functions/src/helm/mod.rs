//! Renders a chart with the real `helm`.

mod cache;
mod capabilities;
mod crds;
mod fetch;
mod guard;
mod manifest;
mod program;
mod server;
mod shape;
mod source;
mod text;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use regex_automata::meta::Regex;
use rondo_api::Helm;
use rondo_api::messages::ObjectRef;
use rondo_objects::identity::{Key, digest};
use serde_json::Value;

pub use self::capabilities::Capabilities;
use self::program::Session;
pub use self::program::install_with;
use self::server::Server;
use self::source::Source;
use self::text::Text;
use crate::offload::{self, Stop};
use crate::template::{Harmless, Values};
use crate::{Error, FunctionResult, Invocation, Output, read, template};

/// The functions that give something else each time.
const CHANCE: &str = r"rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|shuffle|bcrypt|htpasswd|encryptAES";

/// What a chart is rendered for.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// `.Release.Name` and `.Release.Namespace`.
    pub key: Key,
    /// What the target serves. Without it the chart sees Helm's defaults, and its lookups find nothing.
    pub capabilities: Option<Capabilities>,
    /// A range of versions is looked up anew for each value of this.
    pub revision: String,
    /// Whether the chart may be a folder of this machine.
    pub folders: bool,
}

/// What a chart's text seems to ask for.
#[derive(Clone, Copy, Debug)]
pub struct Habits {
    /// Objects of the cluster.
    pub lookup: bool,
    /// Random values.
    pub chance: bool,
    /// The time.
    pub time: bool,
}

/// Whether a chart's version is a range, which may mean another chart tomorrow.
pub fn has_range(spec: &Helm) -> bool {
    // A tag cannot be combined with a version.
    let tagged = |chart: &str| chart.rsplit('/').next().is_some_and(|name| name.contains(':'));
    matches!(Source::parse(spec, false), Ok(Source::Remote(remote)) if !remote.exact && !tagged(&remote.chart))
}

/// The version that a chart's range means now. It is looked up anew for each value of `revision`.
pub async fn resolve(spec: &Helm, revision: &str, limit: std::time::Duration) -> Result<String, Error> {
    let Source::Remote(remote) = Source::parse(spec, false).map_err(Error::Chart)? else {
        return Ok(spec.version.clone());
    };
    let session = Session::new(program::find().await?, Instant::now(), limit).await?;
    let archive = session.within(cache::get(&remote, revision, fetch::pull(&session, &remote))).await?;
    let mut endings = archive.name.match_indices('-').map(|(at, _)| archive.name[at + 1..].replace('_', "+"));
    let version = endings.find(|ending| source::is_exact(ending));
    version.ok_or_else(|| Error::Chart(format!("the chart {} has no exact version in its name", archive.name)))
}

/// A chart with its values, ready to be rendered.
pub struct Chart {
    session: Session,
    path: PathBuf,
    values: Values,
    release: Release,
    /// Covers the chart, the values and the capabilities that they name. It is not keyed, and values may be secret.
    pub digest: String,
    /// What it seems to ask for.
    pub habits: Habits,
    /// What is to be said of where it came from.
    pub notes: Vec<FunctionResult>,
}

/// One run of `helm template`.
#[derive(Clone, Copy)]
struct Run<'a> {
    upgrade: bool,
    /// What takes the place of the real values.
    harmless: Option<&'a Harmless>,
}

impl Chart {
    /// Renders `spec.values` for `call`, and fetches the chart. All that is done with it shares the call's time limit.
    pub async fn open(spec: &Helm, mut release: Release, call: Invocation) -> Result<Self, Error> {
        let source = Source::parse(spec, release.folders).map_err(Error::Chart)?;
        let helm = program::find().await?;
        let (started, limit, values) = (Instant::now(), call.timeout, spec.values.clone());
        let values =
            offload::run_within(limit, started.elapsed(), move |stop| template::values(&values, call, stop)).await?;
        let (session, mut notes) = (Session::new(helm, started, limit).await?, Vec::new());
        let path = match source {
            Source::Folder(path) => path,
            Source::Remote(remote) => {
                let archive =
                    session.within(cache::get(&remote, &release.revision, fetch::pull(&session, &remote))).await?;
                notes.extend(
                    (!remote.exact)
                        .then(|| FunctionResult::new("info", format!("the version resolved to {}", archive.name))),
                );
                let path = session.path("chart.tgz");
                session
                    .offload(move |_| {
                        fs::write(&path, &archive.bytes).map(|()| path).map_err(Error::worker("store the chart"))
                    })
                    .await?
            }
        };
        let read = move |_: &Stop| {
            let text = Text::of(&path, &values.digested)
                .map_err(|error| Error::Chart(format!("cannot read the chart {}: {error}", path.display())))?;
            if let Some(capabilities) = &mut release.capabilities {
                // What cannot be read here is named when it is rendered.
                let files = crds::texts(&path).unwrap_or_default();
                files
                    .iter()
                    .filter_map(|file| read::objects(file.as_bytes()).ok())
                    .flatten()
                    .for_each(|crd| capabilities.define(&crd.object));
                capabilities.check_enough_for(&text)?;
            }
            let relevant =
                release.capabilities.as_ref().map(|capabilities| capabilities.relevant(&text)).unwrap_or_default();
            let habits = Habits { lookup: text.calls("lookup"), chance: text.calls(CHANCE), time: text.calls("now") };
            Ok((path, values, release, digest(&[&text.0, &relevant], 64), habits))
        };
        let (path, values, release, digest, habits) = session.offload(read).await?;
        Ok(Self { session, path, values, release, digest, habits, notes })
    }

    /// Runs `helm` once.
    async fn run(&self, run: Run<'_>, lookup: &impl AsyncFn(ObjectRef) -> Option<Value>) -> Result<Output, Error> {
        let stdout = match self.release.capabilities.clone() {
            None => self.template(run, &[], None).await?,
            Some(mut capabilities) => match self.template_against(run, &capabilities, lookup).await {
                // Helm stops at a kind that is not served. Rondo applies what it can, and the kind may come with that.
                Err(Error::Helm(why)) if add_unserved(&why, &mut capabilities) => {
                    self.template_against(run, &capabilities, lookup).await?
                }
                other => other?,
            },
        };
        let chart = self.path.clone();
        self.session.offload(move |stop| manifest::read(&stdout, &chart, stop)).await
    }

    /// Removes its files.
    pub async fn close(self) {
        self.session.close().await;
    }

    async fn template_against(
        &self,
        run: Run<'_>,
        capabilities: &Capabilities,
        lookup: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> Result<Vec<u8>, Error> {
        let (failed, file) = (|| Error::worker("serve helm"), self.session.path("kubeconfig"));
        let server = Server::bind().await.map_err(failed())?;
        tokio::fs::write(&file, server.kubeconfig().map_err(failed())?).await.map_err(failed())?;
        // Helm 3 takes the server's capabilities only with one more flag, which Helm 4 refuses.
        let flags = ["--dry-run=server", "--disable-openapi-validation", "--validate"];
        let flags = &flags[..if self.session.is_helm_3().await? { 3 } else { 2 }];
        tokio::select! {
            stdout = self.template(run, flags, Some(file)) => stdout,
            error = server.serve(capabilities, lookup) => Err(failed()(error)),
        }
    }

    async fn template(&self, run: Run<'_>, flags: &[&str], kubeconfig: Option<PathBuf>) -> Result<Vec<u8>, Error> {
        let mut command = self.session.command(&["template", "--include-crds", "--values=-"]);
        command
            .args(flags)
            .args(run.upgrade.then_some("--is-upgrade"))
            .envs(kubeconfig.map(|file| ("KUBECONFIG", file)));
        // A harmless string need not fit the pattern that the real one fits.
        if run.harmless.is_some() {
            command.arg("--skip-schema-validation");
        }
        // The server is this process, which needs no sparing.
        command.env("HELM_QPS", "1000").env("HELM_BURST_LIMIT", "1000");
        command
            .arg(format!("--namespace={}", self.release.key.namespace))
            .arg("--")
            .arg(&self.release.key.name)
            .arg(&self.path);
        let values = run.harmless.map_or(&self.values.yaml, |harmless| &harmless.yaml);
        self.session.run(command, values.as_bytes()).await
    }
}

/// Adds the kinds that Helm's complaint misses. Returns whether there are any.
fn add_unserved(complaint: &str, capabilities: &mut Capabilities) -> bool {
    let Ok(missed) = Regex::new(r#"no matches for kind "([^"]+)" in version "([^"]+)""#) else { return false };
    let add = |found: regex_automata::util::captures::Captures| {
        let [kind, api] = [1, 2].map(|group| found.get_group(group).map_or("", |span| &complaint[span]));
        capabilities.apis.entry(api.into()).or_default().insert(kind.into())
    };
    missed.captures_iter(complaint).map(add).filter(|added| *added).count() > 0
}
