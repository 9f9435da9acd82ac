//! Why a kubeconfig cannot be used.
//!
//! These messages end up in statuses and logs, so no error holds a token, a key, a proxy's URL or a plugin's output.
//! That is why some variants drop their cause. The others show it in their own message, and not as a `source`.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use kube::config::InClusterError;

/// Why there is no client.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ConnectError(#[from] SetupError);

#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("cannot use the kubeconfig {}: {cause}", file.display())]
    GivenFile { file: PathBuf, cause: ConfigError },
    #[error("cannot use the kubeconfig: {0}")]
    DefaultFiles(ConfigError),
    /// The caller says which Secret held the kubeconfig.
    #[error(transparent)]
    Untrusted(ConfigError),
    #[error("cannot make a client for {url}: {cause}")]
    Client { url: String, cause: ClientError },
}

/// Why a kubeconfig gives no server.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    /// The first line of kube-client's message. The further lines quote the kubeconfig.
    #[error("{first_line}")]
    Library { first_line: String },
    #[error("{}: {cause}", file.display())]
    InFile { file: PathBuf, cause: Box<ConfigError> },
    #[error("it is not a valid kubeconfig")]
    Malformed,
    #[error("it sets {0}, but may not run a program or name a file; embed the credentials")]
    ForbiddenField(&'static str),
    #[error("none names a current context, and this is no pod: {0}")]
    NoContext(InClusterError),
    #[error("its server is not a URL such as https://HOST:PORT")]
    InvalidServer,
    #[error("its server's URL has a user in it, or is longer than 2048 bytes")]
    UnsafeServer,
    #[error(transparent)]
    Proxy(#[from] InvalidProxy),
}

impl From<kube::config::KubeconfigError> for ConfigError {
    fn from(error: kube::config::KubeconfigError) -> Self {
        Self::Library { first_line: error.to_string().lines().next().unwrap_or_default().into() }
    }
}

/// The address of a proxy cannot be read.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{setting} is not a URL that begins with http://, https:// or socks5://")]
pub struct InvalidProxy {
    /// The variable or field that holds the address.
    pub(crate) setting: &'static str,
}

/// Why a kubeconfig's user and TLS settings give no client.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
    #[error("its credential plugin {command:?} {cause}")]
    Plugin { command: String, cause: PluginError },
    #[error("{0}")]
    Tls(Box<kube::Error>),
    #[error("its client certificate is not in PEM form")]
    CertificateNotPem,
    #[error("its client key is not an unencrypted key in PEM form")]
    KeyNotPem,
    #[error("its client key is not RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    UnsupportedKey,
    #[error("its tls-server-name is no host name")]
    InvalidServerName,
    #[error("a name that it impersonates has a line end or control character")]
    InvalidImpersonation,
    #[error("it impersonates with more than {0} names")]
    TooManyImpersonations(usize),
}

/// Why a token or a certificate cannot be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CredentialsError {
    #[error("its {what} is not base64")]
    NotBase64 { what: &'static str },
    #[error("its {what} file {file}: {cause}")]
    UnreadableFile { what: &'static str, file: String, cause: io::Error },
    #[error("a client certificate and its key work only together")]
    IncompleteIdentity,
    #[error("its auth-provider {0} holds no token; use a credential plugin")]
    ProviderWithoutToken(String),
    #[error("its token has a line end or control character inside")]
    InvalidToken,
}

/// Why a credential plugin gave no credentials. Each message follows the plugin's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PluginError {
    #[error("cannot be started: {cause}{}", hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default())]
    Start { cause: io::Error, hint: Option<String> },
    #[error("gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("failed: {0}")]
    Wait(io::Error),
    #[error("failed with {0}")]
    Failed(ExitStatus),
    #[error("printed no ExecCredential in JSON")]
    NotJson,
    #[error("gave neither a token nor a certificate")]
    NoCredentials,
    #[error(transparent)]
    Credentials(#[from] CredentialsError),
}
