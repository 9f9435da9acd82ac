//! Ties the container's life to one session, so that a pod ends by itself when its worker is gone.

use std::io::{self, Read};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// The container counts as running a moment before its first process listens.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The container's first process. It returns when the session has ended, or if none begins in time.
pub fn wait(address: &str, timeout: Duration) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&socket(address)?)?;
    let (sender, receiver) = mpsc::channel();
    // The listener closes after one connection, so nothing else can keep the container alive.
    thread::Builder::new().spawn(move || sender.send(listener.accept()).is_ok())?;
    let accepted = receiver.recv_timeout(timeout).map_err(|_| io::Error::other("no worker came"))?;
    let (mut session, _) = accepted?;

    // The session sends nothing, so this read returns when the session ends.
    session.read(&mut [0]).map(drop)
}

/// Connects to the container's first process. The container lives for as long as the connection does.
pub fn hold(address: &str) -> io::Result<UnixStream> {
    let socket = socket(address)?;
    let began = Instant::now();
    loop {
        match UnixStream::connect_addr(&socket) {
            Err(_) if began.elapsed() < CONNECT_TIMEOUT => thread::sleep(Duration::from_millis(5)),
            result => return result,
        }
    }
}

/// An abstract address needs no writable folder, and belongs to the pod's network.
#[cfg(target_os = "linux")]
fn socket(address: &str) -> io::Result<SocketAddr> {
    use std::os::linux::net::SocketAddrExt;
    SocketAddr::from_abstract_name(address)
}

#[cfg(not(target_os = "linux"))]
fn socket(_: &str) -> io::Result<SocketAddr> {
    Err(io::ErrorKind::Unsupported.into())
}
