//! Loopback ports that stay free while their server is down.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::time::Duration;

use crate::error::{Doing, Error};
use crate::random;

/// Below the ports that systems hand out by themselves, one of which could be taken during a restart.
const RANGE: Range<u16> = 15_000..30_000;
const TIMEOUT: Duration = Duration::from_secs(5);
/// How often a server is started again because another program took its port.
const START_RETRIES: u32 = 4;
/// How often another random port is tried because one is in use.
const CLAIM_RETRIES: u32 = 200;

/// A port on 127.0.0.1 that no other user of this crate takes while this value lives.
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    /// The UDP port of the same number is a lock that every user of this crate, in any process, respects.
    _claim: UdpSocket,
}

impl Port {
    /// Starts a server on a free port, and again on another if some other program got there first.
    pub(crate) fn serve<T>(mut start: impl FnMut(&Port) -> Result<T, Error>) -> Result<(Port, T), Error> {
        let mut retries = 0;
        loop {
            let port = Port::claim()?;
            match start(&port) {
                Ok(server) => return Ok((port, server)),
                Err(error) if is_port_clash(&error) && retries < START_RETRIES => retries += 1,
                Err(error) => return Err(error),
            }
        }
    }

    fn claim() -> Result<Port, Error> {
        let mut retries = 0;
        loop {
            match Port::try_claim(random_address()?) {
                Ok(port) => return Ok(port),
                Err(_) if retries < CLAIM_RETRIES => retries += 1,
                Err(error) => return Err(error).doing("finding a free port on 127.0.0.1"),
            }
        }
    }

    fn try_claim(address: SocketAddr) -> io::Result<Port> {
        let claim = UdpSocket::bind(address)?;
        // Other programs know nothing of the claim, so see that the TCP port is free too.
        drop(TcpListener::bind(address)?);
        Ok(Port { address, _claim: claim })
    }

    /// Connects to the server, with a time limit on connecting and on each read and write.
    pub(crate) fn connect(&self) -> io::Result<TcpStream> {
        let stream = TcpStream::connect_timeout(&self.address, TIMEOUT)?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.set_write_timeout(Some(TIMEOUT))?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

fn random_address() -> Result<SocketAddr, Error> {
    let [low, high, ..] = random::bytes()?;
    let number = RANGE.start + u16::from_le_bytes([low, high]) % (RANGE.end - RANGE.start);
    Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, number)))
}

fn is_port_clash(error: &Error) -> bool {
    matches!(error, Error::Exited { log, .. } if log.contains("address already in use"))
}
