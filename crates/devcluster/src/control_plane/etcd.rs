//! etcd, reachable only through sockets in the private folder.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, io};

use crate::process::{Folder, Server};
use crate::{Error, Program};

/// etcd 3.4 insists on `host:port` even for a socket, and makes a file of that name in its working folder.
pub(super) const URL: &str = "unix://localhost:2379";
const PEER_URL: &str = "unix://localhost:2380";

pub(super) fn start(program: &Path, folder: &Arc<Folder>) -> Result<Server, Error> {
    let mut command = Command::new(program);
    command.arg("--data-dir").arg(folder.path().join("etcd")).args([
        &format!("--listen-client-urls={URL}"),
        &format!("--advertise-client-urls={URL}"),
        &format!("--listen-peer-urls={PEER_URL}"),
        &format!("--initial-advertise-peer-urls={PEER_URL}"),
        &format!("--initial-cluster=default={PEER_URL}"),
        "--enable-grpc-gateway=false",
        // The most that etcd advises. The largest benchmark comes close to the default of 2 GiB.
        "--quota-backend-bytes=8589934592",
        // The only member still waits out an election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=200",
    ]);
    // etcd refuses to start when a variable and a flag set the same thing.
    for (variable, _) in env::vars_os() {
        if variable.as_encoded_bytes().starts_with(b"ETCD_") {
            command.env_remove(variable);
        }
    }
    if cfg!(target_arch = "aarch64") {
        // etcd 3.4 asks for this consent on Arm.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    // The socket's full path may be too long to connect to. The API server's readiness covers the rest.
    let socket = folder.path().join(URL.trim_start_matches("unix://"));
    Server::start(Program::Etcd, &command, folder, || {
        if fs::metadata(&socket)?.file_type().is_socket() { Ok(()) } else { Err(io::Error::other("no socket")) }
    })
}
