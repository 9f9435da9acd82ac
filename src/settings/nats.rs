//! The flags that say where NATS is. They are the NATS CLI's with a prefix, and take its variables.

use anyhow::{Result, bail};
use rondo_bus::{Address, Login};

use super::values::{non_empty, non_empty_path};

/// The files are strings, because clap refuses an empty path and an empty variable must count as unset.
#[derive(clap::Args)]
#[command(next_help_heading = "NATS", about = None, long_about = None)]
pub struct NatsFlags {
    /// The NATS servers, separated by commas
    #[arg(long, value_name = "URLS", env = "NATS_URL", hide_env_values = true)]
    #[arg(default_value = "nats://127.0.0.1:4222")]
    nats_url: String,
    /// A credentials file, with a JWT and its seed
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    nats_creds: Option<String>,
    /// The user; without a password, a token
    #[arg(long, value_name = "NAME", env = "NATS_USER", hide_env_values = true)]
    nats_user: Option<String>,
    /// The user's password
    #[arg(long, value_name = "PASSWORD", env = "NATS_PASSWORD", hide_env_values = true, allow_hyphen_values = true)]
    nats_password: Option<String>,
    /// A token
    #[arg(long, value_name = "TOKEN", env = "NATS_TOKEN", hide_env_values = true, allow_hyphen_values = true)]
    nats_token: Option<String>,
    /// A file with the seed of an nkey
    #[arg(long, value_name = "FILE", env = "NATS_NKEY")]
    nats_nkey: Option<String>,
    /// The certificates that vouch for the servers [default: the system's]
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    nats_tlsca: Option<String>,
    /// A client certificate, for mutual TLS
    #[arg(long, value_name = "FILE", env = "NATS_CERT")]
    nats_tlscert: Option<String>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", env = "NATS_KEY")]
    nats_tlskey: Option<String>,
}

impl NatsFlags {
    /// Fails on flags that contradict each other, and on a URL or file that cannot be read.
    pub fn address(self) -> Result<Address> {
        let login = self.login()?;
        let identity = match (non_empty_path(self.nats_tlscert), non_empty_path(self.nats_tlskey)) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("--nats-tlscert and --nats-tlskey work only together"),
        };
        let authority = non_empty_path(self.nats_tlsca);
        let address = Address { login, identity, authority, ..Address::from(self.nats_url.as_str()) };
        address.check()?;
        Ok(address)
    }

    /// The way to log in that the flags choose. They may choose at most one.
    fn login(&self) -> Result<Option<Login>> {
        let mut logins = Vec::new();
        if let Some(file) = non_empty_path(self.nats_creds.as_ref()) {
            logins.push(("--nats-creds", Login::Credentials(file)));
        }
        if let Some(file) = non_empty_path(self.nats_nkey.as_ref()) {
            logins.push(("--nats-nkey", Login::Nkey(file)));
        }
        if let Some(token) = non_empty(self.nats_token.clone()) {
            logins.push(("--nats-token", Login::Token(token)));
        }
        match (non_empty(self.nats_user.clone()), non_empty(self.nats_password.clone())) {
            (Some(user), Some(password)) => logins.push(("--nats-user", Login::Password(user, password))),
            // As in the NATS CLI, a user without a password is a token.
            (Some(token), None) => logins.push(("--nats-user", Login::Token(token))),
            (None, Some(_)) => bail!("--nats-password needs --nats-user"),
            (None, None) => {}
        }

        if let [(first, _), (second, _), ..] = logins.as_slice() {
            bail!("{first} and {second} are both set, as flags or variables");
        }
        Ok(logins.pop().map(|(_, login)| login))
    }
}
