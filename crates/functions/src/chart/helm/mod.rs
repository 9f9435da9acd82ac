//! Renders a chart with the real `helm`.
//!
//! [`Chart::open`] renders the values, fetches the chart (`source`, `location`, `fetch`) and digests both. Each
//! [`Chart::render`] then runs `helm template` (`command`) against a local `stand_in` for the API server, and checks
//! that the chart has kept outside strings as text (`text_check`). Helm never gets a cluster's credentials.

mod archive;
mod cache;
mod capabilities;
mod chart_text;
mod command;
mod crds;
mod fetch;
mod index;
mod integers;
mod location;
mod own_crds;
mod session;
mod shape;
mod source;
mod stand_in;
mod stdout;
mod text_check;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rondo_api::messages::ObjectRef;
use rondo_api::{FunctionResult, Helm};
use rondo_limits::Stop;
use rondo_objects::identity::{Key, digest};
use serde_json::Value;

pub use self::capabilities::Capabilities;
use self::chart_text::ChartText;
pub use self::chart_text::FunctionsCalled;
pub use self::command::RenderAs;
use self::command::TemplateCommand;
pub use self::integers::whole_numbers;
use self::session::Session;
pub use self::session::install_with;
use self::source::Source;
use crate::output::info;
use crate::template::{self, Values};
use crate::{Error, Invocation, Output, offload};

/// The most bytes that a small chart has, unpacked and with its values.
const MAX_SMALL_CHART: usize = 1 << 20;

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
    Ok(location::download(&session, &remote, revision).await?.version.clone())
}

/// The values that a chart has by default. It may be a folder of this machine.
pub async fn default_values(spec: &Helm, limit: Duration) -> Result<Value, Error> {
    let source = Source::parse(spec)?;
    source.check_folder(true)?;
    let session = Session::new(session::find_helm().await?, Instant::now(), limit).await?;
    let (path, _) = location::of(&session, &source, "").await?;

    let mut show = session.command(&["show", "values", "--"]);
    show.arg(path);
    let documents = rondo_yaml::documents(&session.run(show, b"").await?, &Stop::default());
    let documents = documents.map_err(|error| Error::Chart(format!("the chart's values are invalid at {error}")))?;
    Ok(documents.into_iter().next().map(|document| document.value).unwrap_or_default())
}

/// A chart with its values, ready to be rendered.
pub struct Chart {
    session: Session,
    /// The chart's folder or archive.
    path: PathBuf,
    is_small: bool,
    values: Values,
    /// The flags of `helm template` that `spec.helm` asks for.
    flags: Vec<String>,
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
        let (mut path, archive) = location::of(&session, &source, &revision).await?;
        let mut notes = Vec::new();
        if let (Source::Remote(remote), Some(archive)) = (&source, archive)
            && !remote.exact
        {
            notes.push(info(format!("the version resolved to {}-{}", archive.name, archive.version)));
        }
        let digested_capabilities = match &mut capabilities {
            Some(capabilities) => Some(own_crds::add_to(capabilities, &session, &path, &values.yaml).await?),
            None => None,
        };

        let mut flags = integers::flags(&values.json, &spec.integers);
        // Releases store the digest, so what is empty must add nothing to it.
        let settings = [flags.concat(), spec.build_metadata.clone()].concat();
        if spec.skip_schema_validation {
            flags.push("--skip-schema-validation".into());
        }
        let original = path.clone();
        let inspecting = session.offload(move |_| {
            let inspection = inspect(&original, &values, digested_capabilities.as_ref(), &settings)?;
            Ok((inspection, values))
        });
        let (Inspection { digest, calls, is_small }, values) = inspecting.await?;

        if !spec.build_metadata.is_empty() {
            let build = spec.build_metadata.clone();
            path = location::of_copy(&session, &path, "build", move |files| files.set_build_metadata(&build)).await?;
        }
        Ok(Self { session, path, is_small, values, flags, release, capabilities, digest, calls, notes })
    }

    /// Renders the chart, with `revision` as `.Release.Revision`. Dropping the future ends `helm`. `look_up` gives an
    /// object, or with an empty name a list.
    pub async fn render(
        &self,
        render_as: RenderAs,
        revision: i64,
        look_up: &impl AsyncFn(ObjectRef) -> Option<Value>,
    ) -> Result<Output, Error> {
        let mut path = self.path.clone();
        if revision > 1 {
            let number = move |files: &mut archive::ChartFiles| {
                files.set_revision(revision);
                Ok(())
            };
            path = location::of_copy(&self.session, &path, &format!("revision-{revision}"), number).await?;
        }
        let command = TemplateCommand {
            session: &self.session,
            chart: &path,
            is_small: self.is_small,
            release: &self.release,
            capabilities: self.capabilities.as_ref(),
            render_as,
            values: &self.values,
            flags: &self.flags,
            look_up,
        };
        text_check::render(&command).await
    }

    /// Removes the chart's files.
    pub async fn close(self) {
        self.session.close().await;
    }
}

struct Inspection {
    digest: String,
    calls: FunctionsCalled,
    is_small: bool,
}

/// Reads a chart's files, and digests them with all else that decides its output.
fn inspect(
    chart: &Path,
    values: &Values,
    capabilities: Option<&Capabilities>,
    settings: &str,
) -> Result<Inspection, Error> {
    let text = ChartText::read(chart, &values.digested)
        .map_err(|error| Error::Chart(format!("cannot read the chart {}: {error}", chart.display())))?;

    let mut context = settings.to_owned();
    if let Some(capabilities) = capabilities {
        capabilities.check_broken_apis(&text)?;
        context.push_str(&capabilities.relevant_to(&text));
    }
    let is_small = text.as_str().len() <= MAX_SMALL_CHART;
    Ok(Inspection { digest: digest(&[text.as_str(), &context], 64), calls: text.functions_called(), is_small })
}
