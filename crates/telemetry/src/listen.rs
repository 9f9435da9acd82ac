//! The addresses that `--metrics-addr` and `--health-probe-addr` take.

use std::io;
use std::net::TcpListener;
use std::str::FromStr;

use anyhow::{Context as _, Result};

/// Where to listen, written as Go programs take it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Listen {
    /// `0`
    Off,
    /// `:PORT`
    Everywhere(u16),
    /// `HOST:PORT`
    At(String, u16),
}

/// A text that is no [`Listen`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected HOST:PORT, :PORT, or 0 for none")]
pub struct InvalidListen;

impl FromStr for Listen {
    type Err = InvalidListen;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "0" || text.is_empty() {
            return Ok(Self::Off);
        }
        let (host, port) = text.rsplit_once(':').ok_or(InvalidListen)?;
        let port = port.parse().map_err(|_| InvalidListen)?;
        if host.is_empty() {
            return Ok(Self::Everywhere(port));
        }
        Ok(Self::At(host.trim_matches(['[', ']']).into(), port))
    }
}

impl Listen {
    pub(crate) fn bind(&self) -> Result<Option<tokio::net::TcpListener>> {
        let listener = match self {
            Self::Off => return Ok(None),
            Self::At(host, port) => {
                TcpListener::bind((host.as_str(), *port)).with_context(|| format!("{host}:{port}"))?
            }
            Self::Everywhere(port) => bind_everywhere(*port).with_context(|| format!(":{port}"))?,
        };
        listener.set_nonblocking(true)?;
        Ok(Some(tokio::net::TcpListener::from_std(listener)?))
    }
}

/// An IPv6 socket takes IPv4 too, but not every machine has IPv6.
fn bind_everywhere(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind(("::", port)) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => TcpListener::bind(("0.0.0.0", port)),
        bound => bound,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_reads_them() {
        assert_eq!("0".parse(), Ok(Listen::Off));
        assert_eq!(":8080".parse(), Ok(Listen::Everywhere(8080)));
        assert_eq!("[::1]:0".parse(), Ok(Listen::At("::1".into(), 0)));
        assert!(["8080", ":", "host:http", ":65536"].iter().all(|text| text.parse::<Listen>().is_err()));
    }
}
