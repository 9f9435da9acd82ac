//! Where NATS is, and how to log in. No password, token or key gets into an error or reaches the client's own logs.

use std::fmt;
use std::path::{Path, PathBuf};

use async_nats::rustls::pki_types::pem::PemObject;
use async_nats::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::{Error, Sizes, cannot};

/// Where NATS is, and how to log in.
#[derive(Clone)]
pub struct Address {
    /// One or more URLs, separated by commas. They may hold a user and password, or a token.
    pub urls: String,
    /// Takes the place of what the URLs hold.
    pub login: Option<Login>,
    /// The certificates that vouch for the servers, in place of the system's.
    pub authority: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// How many servers hold each stream that is created.
    pub replicas: u8,
    /// The limits of the streams that are not to have their default.
    pub sizes: Sizes,
}

/// A way to log in.
#[derive(Clone)]
pub enum Login {
    /// A user and a password.
    Password(String, String),
    /// A token.
    Token(String),
    /// A file with the seed of an nkey.
    Nkey(PathBuf),
    /// A file with a JWT and its seed.
    Credentials(PathBuf),
}

/// Names the login, without what is secret.
impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Password(user, _) => write!(f, "the user {user} and its password"),
            Self::Token(_) => write!(f, "a token"),
            Self::Nkey(file) => write!(f, "the nkey {}", file.display()),
            Self::Credentials(file) => write!(f, "the credentials {}", file.display()),
        }
    }
}

impl From<&str> for Address {
    fn from(urls: &str) -> Self {
        Self { urls: urls.into(), login: None, authority: None, identity: None, replicas: 1, sizes: Sizes::default() }
    }
}

/// All that one attempt to connect needs.
pub(crate) struct ConnectAttempt {
    pub servers: Vec<ServerAddr>,
    pub options: ConnectOptions,
    /// The servers and the credentials, in words.
    pub description: String,
}

impl Address {
    /// Finds the mistakes in URLs and files that show without a server.
    pub fn check(&self) -> Result<(), Error> {
        self.attempt().map(drop)
    }

    pub(crate) fn attempt(&self) -> Result<ConnectAttempt, Error> {
        let (servers, in_url) = parse_urls(&self.urls).map_err(cannot("read the NATS URL"))?;
        let login = self.login.clone().or(in_url);
        let mut options = match &login {
            Some(login) => login.options()?,
            None => ConnectOptions::new(),
        };
        let mut shown: Vec<_> = login.iter().map(Login::to_string).collect();

        // The client reads these files at each connection, so renewed certificates need no restart.
        if let Some(file) = &self.authority {
            read_pem::<CertificateDer>("CA certificate", file)?;
            options = options.add_root_certificates(file.clone());
            shown.push(format!("the CA {}", file.display()));
        }
        if let Some((certificate, key)) = &self.identity {
            read_pem::<CertificateDer>("client certificate", certificate)?;
            read_pem::<PrivateKeyDer>("client key", key)?;
            options = options.add_client_certificate(certificate.clone(), key.clone());
            shown.push(format!("the certificate {}", certificate.display()));
        }

        let hosts: Vec<_> = servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
        let shown = if shown.is_empty() { "no credentials".into() } else { shown.join(", ") };
        Ok(ConnectAttempt { description: format!("NATS at {} (with {shown})", hosts.join(",")), servers, options })
    }
}

impl Login {
    fn options(&self) -> Result<ConnectOptions, Error> {
        let doing = format!("read {self} for NATS");
        let read = |file: &Path| std::fs::read_to_string(file).map_err(cannot(&doing));
        Ok(match self {
            Self::Password(user, password) => ConnectOptions::with_user_and_password(user.clone(), password.clone()),
            Self::Token(token) => ConnectOptions::with_token(token.clone()),
            Self::Nkey(file) => {
                let text = read(file)?;
                let seed = text.lines().map(str::trim).find(|line| line.starts_with("SU"));
                ConnectOptions::with_nkey(seed.ok_or_else(|| Error::new(&doing, "it holds no user's seed"))?.into())
            }
            Self::Credentials(file) => ConnectOptions::with_credentials(&read(file)?)
                .map_err(|_| Error::new(&doing, "it does not hold a user's JWT and seed"))?,
        })
    }
}

fn read_pem<T: PemObject>(what: &str, file: &Path) -> Result<T, Error> {
    let doing = format!("read the {what} {} for NATS", file.display());
    let bytes = std::fs::read(file).map_err(cannot(&doing))?;
    T::from_pem_slice(&bytes).map_err(|_| Error::new(doing, "it holds none in PEM form"))
}

/// The error has no details, since a URL may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("expected nats://HOST:PORT or tls://HOST:PORT, with any user and password percent-encoded")]
struct InvalidUrl;

/// Separates the servers from the first login that their URLs hold.
fn parse_urls(urls: &str) -> Result<(Vec<ServerAddr>, Option<Login>), InvalidUrl> {
    let mut servers = Vec::new();
    let mut login = None;
    for text in urls.split(',').map(str::trim) {
        let mut url = text.parse::<ServerAddr>().map_err(|_| InvalidUrl)?.into_inner();
        // A secret with a bare comma, slash, question mark or hash would be taken for a host, and so be shown.
        let was_split_at_a_comma = !servers.is_empty() && text.contains('@') && !text.contains("://");
        let has_trailer = url.path().len() > 1 || url.query().is_some() || url.fragment().is_some();
        if was_split_at_a_comma || has_trailer || !url.has_host() || !["nats", "tls"].contains(&url.scheme()) {
            return Err(InvalidUrl);
        }

        login = login.or(login_in_url(url.username(), url.password()));
        url.set_username("").and(url.set_password(None)).map_err(|()| InvalidUrl)?;
        servers.push(ServerAddr::from_url(url).map_err(|_| InvalidUrl)?);
    }
    Ok((servers, login))
}

fn login_in_url(user: &str, password: Option<&str>) -> Option<Login> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    match (user, password) {
        (user, Some(password)) => Some(Login::Password(decode(user), decode(password))),
        ("", None) => None,
        (token, None) => Some(Login::Token(decode(token))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_in_a_url_is_shown_or_left_in_it() {
        let attempt = Address::from("nats://ann:hunter%2F2@a:1, tls://b").attempt().unwrap();
        assert_eq!(attempt.description, "NATS at a:1,b:4222 (with the user ann and its password)");
        assert!(!format!("{:?}", attempt.servers).contains("hunter"));
        for urls in ["nats://hunter,2@a", "nats://hunter/2@a", "nats://hunter#2@a", "hunter://a", "a:hunter", "", "a,"]
        {
            let error = Address::from(urls).check().unwrap_err().to_string();
            assert!(error.starts_with("cannot read the NATS URL") && !error.contains("hunter"), "{error}");
        }
    }
}
