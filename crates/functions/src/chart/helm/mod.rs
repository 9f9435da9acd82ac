//! Renders a chart with the real `helm`.
//!
//! [`Chart::open`] renders the values, fetches the chart (`source`, `cache`, `fetch`) and digests both. Each
//! [`Chart::render`] then runs `helm template` (`command`) against a local `stand_in` for the API server, and checks
//! that the chart has kept outside strings as text (`text_check`). Helm never gets a cluster's credentials.

mod cache;
mod capabilities;
mod chart_text;
mod command;
mod crds;
mod fetch;
mod session;
mod shape;
mod source;
mod stand_in;
mod stdout;
mod text_check;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rondo_api::messages::ObjectRef;
use rondo_api::{FunctionResult, Helm};
use rondo_objects::identity::{Key, digest};
use serde_json::Value;

pub use self::capabilities::Capabilities;
use self::chart_text::ChartText;
pub use self::chart_text::FunctionsCalled;
pub use self::command::RenderAs;
use self::command::TemplateCommand;
use self::fetch::Archive;
use self::session::Session;
pub use self::session::install_with;
use self::source::{Remote, Source};
use crate::output::info;
use crate::template::{self, Values};
use crate::{Error, Invocation, Output, offload};

/// What a chart is rendered for.
#[derive(Clone, Debug, Default)]
pub struct ChartOptions {
    /// `.Release.Name` and `.Release.Namespace`.
    pub release: Key,
    /// What the target serves. Without this, the chart sees Helm's defaults and its lookups find nothing.
    pub capabilities: Option<Capabilities>,
    /// Names the Synthesizer's revision. A range of versions is resolved anew for each revision.
    pub revision: String,
    /// Whether the chart may be a folder of this machine.
    pub allow_folders: bool,
}

/// Whether a chart's version is a range, which may mean another chart tomorrow.
pub fn has_range(spec: &Helm) -> bool {
    // A tag such as `latest` is not exact either, but it cannot be combined with a version, so it cannot be pinned.
    matches!(Source::parse(spec), Ok(Source::Remote(remote)) if !remote.exact && source::tag(&remote.chart).is_none())
}

/// The version that a chart's range means now. It is resolved anew for each `revision`.
pub async fn resolve_range(spec: &Helm, revision: &str, limit: Duration) -> Result<String, Error> {
    let source = Source::parse(spec)?;
    source.check_folder(false)?;
    let Source::Remote(remote) = source else { return Ok(spec.version.clone()) };

    let session = Session::new(session::find_helm().await?, Instant::now(), limit).await?;
    let archive = download(&session, &remote, revision).await?;
    archive
        .version()
        .ok_or_else(|| Error::Chart(format!("the chart {} has no exact version in its name", archive.name)))
}

/// A chart with its values, ready to be rendered.
pub struct Chart {
    session: Session,
    /// The chart's folder or archive.
    path: PathBuf,
    values: Values,
    release: Key,
    capabilities: Option<Capabilities>,
    /// Covers the chart, the values and the capabilities that they name. It is not keyed, and values may be secret.
    pub digest: String,
    /// The functions that the chart seems to call.
    pub calls: FunctionsCalled,
    /// What the status should say about where the chart came from.
    pub notes: Vec<FunctionResult>,
}

impl Chart {
    /// Renders `spec.values`, and fetches the chart. This and all renderings share the invocation's time limit.
    pub async fn open(spec: &Helm, options: ChartOptions, invocation: Invocation) -> Result<Self, Error> {
        let ChartOptions { release, mut capabilities, revision, allow_folders } = options;
        let source = Source::parse(spec)?;
        source.check_folder(allow_folders)?;
        let helm = session::find_helm().await?;

        let started = Instant::now();
        let limit = invocation.timeout;
        let template = spec.values.clone();
        let values =
            offload::run_within(limit, started.elapsed(), move |stop| template::values(&template, invocation, stop))
                .await?;

        let session = Session::new(helm, started, limit).await?;
        let mut notes = Vec::new();
        let path = match source {
            Source::Folder(path) => path,
            Source::Remote(remote) => {
                let archive = download(&session, &remote, &revision).await?;
                if !remote.exact {
                    notes.push(info(format!("the version resolved to {}", archive.name)));
                }
                store(&session, archive).await?
            }
        };

        let inspecting = session.offload(move |_| {
            let inspection = inspect(&path, &values, capabilities.as_mut())?;
            Ok((inspection, path, values, capabilities))
        });
        let (Inspection { digest, calls }, path, values, capabilities) = inspecting.await?;
        Ok(Self { session, path, values, release, capabilities, digest, calls, notes })
    }

    /// Renders the chart. Dropping the future ends `helm`. `look_up` gives an object, or with an empty name a list.
    pub async fn render(
        &self,
        render_as: RenderAs,
        look_up: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> Result<Output, Error> {
        let command = TemplateCommand {
            session: &self.session,
            chart: &self.path,
            release: &self.release,
            capabilities: self.capabilities.as_ref(),
            render_as,
            values: &self.values,
            look_up,
        };
        text_check::render(&command).await
    }

    /// Removes the chart's files.
    pub async fn close(self) {
        self.session.close().await;
    }
}

async fn download(session: &Session, remote: &Remote, revision: &str) -> Result<Arc<Archive>, Error> {
    session.within_limit(cache::get(remote, revision, fetch::pull(session, remote))).await
}

/// Writes an archive into the session's folder, and returns its path.
async fn store(session: &Session, archive: Arc<Archive>) -> Result<PathBuf, Error> {
    let path = session.path("chart.tgz");
    let writing = session.offload(move |_| {
        fs::write(&path, &archive.bytes).map_err(Error::worker("store the chart"))?;
        Ok(path)
    });
    writing.await
}

struct Inspection {
    digest: String,
    calls: FunctionsCalled,
}

/// Reads a chart's files. The `capabilities` gain the kinds of its `crds/` folders, which are applied before the rest.
fn inspect(chart: &Path, values: &Values, capabilities: Option<&mut Capabilities>) -> Result<Inspection, Error> {
    let text = ChartText::read(chart, &values.digested)
        .map_err(|error| Error::Chart(format!("cannot read the chart {}: {error}", chart.display())))?;

    let mut relevant_capabilities = String::new();
    if let Some(capabilities) = capabilities {
        // A file that cannot be read here is reported when the chart is rendered.
        for file in crds::texts(chart).unwrap_or_default() {
            for crd in rondo_yaml::objects(file.as_bytes()).unwrap_or_default() {
                capabilities.add_crd(&crd.object);
            }
        }
        capabilities.check_broken_apis(&text)?;
        relevant_capabilities = capabilities.relevant_to(&text);
    }
    Ok(Inspection { digest: digest(&[text.as_str(), &relevant_capabilities], 64), calls: text.functions_called() })
}
