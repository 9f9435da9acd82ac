//! Finds `helm`, and runs it apart from the worker's own configuration.

use std::env;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rondo_limits::Stop;
use tokio::sync::OnceCell;

use crate::process::{self, Scratch};
use crate::{Error, offload};

/// The variable that names the program.
const HELM_VARIABLE: &str = "RONDO_HELM";

/// The variables that say which certificates to trust, and how to reach the network. Every command needs them, since
/// a chart's schema may refer to a URL.
const NETWORK_VARIABLES: [&str; 8] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"];

type Installer = Box<dyn Fn() -> Result<PathBuf, Error> + Send + Sync>;

static INSTALLER: OnceLock<Installer> = OnceLock::new();

/// Has this process get `helm` from `installer`, which may block, when a chart first needs it. Without an installer,
/// it is the program that `RONDO_HELM` names, or the one on `PATH`.
pub fn install_with<E: Display>(installer: impl Fn() -> Result<PathBuf, E> + Send + Sync + 'static) {
    INSTALLER.get_or_init(|| Box::new(move || installer().map_err(|error| Error::Chart(error.to_string()))));
}

/// The path of `helm`. It is looked for until it has been found once.
pub(super) async fn find_helm() -> Result<PathBuf, Error> {
    static FOUND: Mutex<Option<PathBuf>> = Mutex::new(None);
    offload::run(|_| {
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = &*found {
            return Ok(path.clone());
        }
        let path = match INSTALLER.get() {
            Some(install) => install()?,
            None => search_for_helm()?,
        };
        Ok(found.insert(path).clone())
    })
    .await
}

fn search_for_helm() -> Result<PathBuf, Error> {
    let name = env::var(HELM_VARIABLE).ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "helm".into());
    process::locate(&name, &process::search_path())
        .map_err(|error| Error::Chart(format!("{error}; install Helm 3.17 or later, or name it in {HELM_VARIABLE}")))
}

/// The private folder and the time limit that all `helm` commands of one synthesis share.
pub(super) struct Session {
    helm: PathBuf,
    scratch: Scratch,
    started: Instant,
    limit: Duration,
}

impl Session {
    pub async fn new(helm: PathBuf, started: Instant, limit: Duration) -> Result<Self, Error> {
        let scratch = offload::run(|_| Scratch::create().map_err(Error::worker("create a scratch folder"))).await?;
        Ok(Self { helm, scratch, started, limit })
    }

    /// A file in the private folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// `helm` with no cluster, plugins or credentials, and nowhere to write but the private folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.helm);
        command.args(arguments).env_clear().env("PATH", process::search_path()).env("HELM_NO_PLUGINS", "1");
        command.env("HOME", self.scratch.path()).env("TMPDIR", self.scratch.path());
        command.env("KUBECONFIG", self.path("no-kubeconfig"));
        command.env("HELM_CACHE_HOME", self.path("cache")).env("HELM_DATA_HOME", self.path("data"));
        pass_on(&mut command, &NETWORK_VARIABLES);
        command
    }

    /// Runs a command in the time that is left, and returns its stdout.
    pub async fn run(&self, command: Command, stdin: &[u8]) -> Result<Vec<u8>, Error> {
        process::run(command, stdin, self.limit, self.started.elapsed()).await.map_err(|error| match error {
            Error::Failed { stderr, .. } if let Some(complaint) = complaint(&stderr) => Error::Helm(complaint),
            other => other,
        })
    }

    pub async fn is_helm_3(&self) -> Result<bool, Error> {
        static KNOWN: OnceCell<bool> = OnceCell::const_new();
        let ask = async || Ok(self.run(self.command(&["version", "--short"]), b"").await?.starts_with(b"v3."));
        KNOWN.get_or_try_init(ask).await.copied()
    }

    /// Awaits a download in the time that is left.
    pub async fn within_limit<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let result = tokio::time::timeout(self.limit.saturating_sub(self.started.elapsed()), work).await;
        result.unwrap_or(Err(Error::Timeout { limit: self.limit, stderr: "the chart is still being fetched".into() }))
    }

    /// Does blocking work on another thread, in the time that is left.
    pub async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Stop) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        offload::run_within(self.limit, self.started.elapsed(), work).await
    }

    pub async fn close(self) {
        self.scratch.remove().await;
    }
}

/// Gives a command those of these variables that this process has.
pub(super) fn pass_on(command: &mut Command, names: &[&str]) {
    for name in names {
        if let Some(value) = env::var_os(name) {
            command.env(name, value);
        }
    }
}

/// Helm's error message, without the log before it and the advice about flags that nobody here can pass.
fn complaint(stderr: &str) -> Option<String> {
    let mut lines = stderr.lines().skip_while(|line| !line.starts_with("Error: "));
    let first = lines.next()?.strip_prefix("Error: ")?;
    let rest = lines.filter(|line| !line.starts_with("Use --debug flag"));
    Some([first].into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim_end().into())
}
