//! A NATS server with JetStream.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, fs};

use serde_json::Value;

use crate::error::{Doing, Error};
use crate::port::Port;
use crate::process::{Folder, Server};
use crate::{Program, Programs, random};

const CONFIG: &str = "nats.conf";
const STORE: &str = "store";

/// A NATS server on 127.0.0.1 with JetStream on file storage. Dropping it stops it and removes the store.
pub struct Nats {
    server: Mutex<Option<Server>>,
    port: Port,
    folder: Arc<Folder>,
    program: PathBuf,
    name: String,
    url: String,
    version: String,
}

impl Nats {
    /// Starts a server and waits until it takes clients.
    pub fn start(programs: &Programs) -> Result<Nats, Error> {
        let folder = Folder::on_disk()?;
        let name = format!("rondo-{}", random::token()?);
        let user = random::token()?;
        let password = random::token()?;
        // The password goes into a file, because every local user can read a command line.
        let config = format!(
            "server_name: {name:?}\n\
             jetstream {{ store_dir: {STORE:?} }}\n\
             authorization {{ user: {user:?}, password: {password:?}, timeout: 10 }}\n"
        );
        folder.write(CONFIG, &config)?;

        let program = programs.nats.path.clone();
        let (port, server) = Port::serve(|port| launch(&program, &folder, port, &name))?;
        let url = format!("nats://{user}:{password}@{}", port.address);
        let version = programs.nats.version.to_string();
        Ok(Nats { server: Mutex::new(Some(server)), port, folder, program, name, url, version })
    }

    /// `nats://user:password@127.0.0.1:port`, the same across restarts.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The server's version, such as `2.9.10`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The folder in which JetStream keeps its files.
    pub fn store(&self) -> PathBuf {
        self.folder.path().join(STORE)
    }

    /// Shuts the server down, if it is running, and keeps its store.
    pub fn stop(&self) {
        drop(self.stop_and_lock());
    }

    /// Stops the server, if it is running, and starts it with the same port and store.
    pub fn restart(&self) -> Result<(), Error> {
        let mut server = self.stop_and_lock();
        *server = Some(launch(&self.program, &self.folder, &self.port, &self.name)?);
        Ok(())
    }

    /// Stops the server, if it is running, and starts it on the same port with an empty store.
    pub fn erase(&self) -> Result<(), Error> {
        let mut server = self.stop_and_lock();
        let store = self.store();
        if store.exists() {
            fs::remove_dir_all(&store).doing(format!("erasing {}", store.display()))?;
        }
        *server = Some(launch(&self.program, &self.folder, &self.port, &self.name)?);
        Ok(())
    }

    /// Stops the server, and keeps others from starting one while the guard lives.
    fn stop_and_lock(&self) -> MutexGuard<'_, Option<Server>> {
        let mut server = self.server.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(running) = server.take() {
            running.shut_down();
        }
        server
    }
}

impl fmt::Debug for Nats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Nats").field("address", &self.port.address).finish_non_exhaustive()
    }
}

fn launch(program: &Path, folder: &Arc<Folder>, port: &Port, name: &str) -> Result<Server, Error> {
    let mut command = Command::new(program);
    command.arg("--config").arg(folder.path().join(CONFIG));
    command.args(["--addr", "127.0.0.1", "--port", &port.address.port().to_string()]);
    Server::start(Program::Nats, &command, folder, || check_greeting(name, port))
}

/// Succeeds if the server on the port greets as `name`, which it does only once JetStream has recovered its store.
fn check_greeting(name: &str, port: &Port) -> io::Result<()> {
    let mut greeting = String::new();
    BufReader::new(port.connect()?.take(64 << 10)).read_line(&mut greeting)?;
    let info: Value = serde_json::from_str(greeting.trim_start_matches("INFO"))?;
    if info["server_name"] == name { Ok(()) } else { Err(io::Error::other("another server has the port")) }
}
