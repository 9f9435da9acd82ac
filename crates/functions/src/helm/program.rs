//! Finds `helm`, and runs it apart from the worker's configuration.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::Error;
use crate::local::scratch::Scratch;
use crate::local::{command, process};
use crate::offload::{self, Stop};

const VARIABLE: &str = "RONDO_HELM";

type Installer = fn() -> Result<PathBuf, String>;

static INSTALLER: OnceLock<Installer> = OnceLock::new();

/// Has this process get `helm` from `installer`, which may block, when a chart first needs it. Otherwise it is the
/// program that `RONDO_HELM` names, or the one on `PATH`.
pub fn install_with(installer: Installer) {
    INSTALLER.get_or_init(|| installer);
}

pub(super) async fn find() -> Result<PathBuf, Error> {
    static FOUND: Mutex<Option<PathBuf>> = Mutex::new(None);
    offload::run(|_| {
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        let path = found.take().map_or_else(|| INSTALLER.get().map_or_else(search, |install| install()), Ok);
        Ok(found.insert(path.map_err(Error::Chart)?).clone())
    })
    .await
}

fn search() -> Result<PathBuf, String> {
    let name = env::var(VARIABLE).ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "helm".into());
    command::locate(&name, &command::search_path())
        .map_err(|error| format!("{error}; install Helm 3.17 or later, or name it in {VARIABLE}"))
}

/// The private folder and the time limit of one run.
pub(super) struct Session {
    helm: PathBuf,
    scratch: Scratch,
    started: Instant,
    limit: Duration,
}

impl Session {
    pub(super) async fn new(helm: PathBuf, started: Instant, limit: Duration) -> Result<Self, Error> {
        let scratch = offload::run(|_| Scratch::create().map_err(Error::worker("create a scratch folder"))).await?;
        Ok(Self { helm, scratch, started, limit })
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// `helm` with no cluster, plugins or credentials, and nowhere to write but the private folder.
    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.helm);
        command.args(arguments).env_clear().env("PATH", command::search_path()).env("HELM_NO_PLUGINS", "1");
        command.env("HOME", self.scratch.path()).env("TMPDIR", self.scratch.path());
        let private = [("KUBECONFIG", "no-kubeconfig"), ("HELM_CACHE_HOME", "cache"), ("HELM_DATA_HOME", "data")];
        command.envs(private.map(|(variable, name)| (variable, self.path(name))));
        command
    }

    pub(super) async fn run(&self, command: Command, stdin: &[u8]) -> Result<Vec<u8>, Error> {
        process::run(command, stdin, self.limit, self.started.elapsed()).await.map_err(|error| match error {
            Error::Failed { stderr, .. } if let Some(complaint) = complaint(&stderr) => Error::Helm(complaint),
            other => other,
        })
    }

    pub(super) async fn is_helm_3(&self) -> Result<bool, Error> {
        static KNOWN: tokio::sync::OnceCell<bool> = tokio::sync::OnceCell::const_new();
        let ask = async || Ok(self.run(self.command(&["version", "--short"]), b"").await?.starts_with(b"v3."));
        KNOWN.get_or_try_init(ask).await.copied()
    }

    pub(super) async fn within<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let outcome = tokio::time::timeout(self.limit.saturating_sub(self.started.elapsed()), work).await;
        outcome.unwrap_or(Err(Error::Timeout { limit: self.limit, stderr: "the chart is still being fetched".into() }))
    }

    pub(super) async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Stop) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        offload::run_within(self.limit, self.started.elapsed(), work).await
    }

    pub(super) async fn close(self) {
        self.scratch.remove().await;
    }
}

/// Helm's last word, without the log before it and the advice about flags that nobody here can pass.
fn complaint(stderr: &str) -> Option<String> {
    let mut lines = stderr.lines().skip_while(|line| !line.starts_with("Error: "));
    let first = lines.next()?.strip_prefix("Error: ")?;
    let rest = lines.filter(|line| !line.starts_with("Use --debug flag"));
    Some([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim_end().into())
}
