//! A NATS server with a configuration of the test's own.

use std::fs::File;
use std::net::{TcpListener, UdpSocket};
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::support::*;

/// A loopback port below those that the system hands out. Its UDP twin keeps other tests from picking it.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (30_000..32_000).find_map(claim).unwrap()
    }
}

/// A NATS server on loopback. Dropping it kills it.
pub struct Server {
    port: Port,
    folder: TempDir,
    child: Option<Child>,
}

impl Server {
    /// A server with this configuration, which is not running yet.
    pub fn idle(config: &str) -> Self {
        Self::with_jetstream("", config)
    }

    /// Like [`idle`](Self::idle), with more `settings` inside the `jetstream` block.
    pub fn with_jetstream(settings: &str, config: &str) -> Self {
        let port = Port::claim();
        let folder = tempfile::tempdir().unwrap();
        let own = format!(
            "listen: \"127.0.0.1:{0}\"\nserver_name: n{0}\njetstream {{ store_dir: store\n{settings} }}",
            port.number
        );
        std::fs::write(folder.path().join("nats.conf"), format!("{own}\n{config}\n")).unwrap();
        Self { port, folder, child: None }
    }

    /// A server with this configuration, which is running.
    pub fn new(config: &str) -> Self {
        let mut server = Self::idle(config);
        server.start();
        server
    }

    pub fn start(&mut self) {
        let before = self.log().matches("Server is ready").count();
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = Command::new(programs().path(rondo_devcluster::Program::Nats).unwrap());
        command.args(["--config", "nats.conf"]).current_dir(self.folder.path()).stderr(log);
        self.child = Some(command.spawn().unwrap());
        wait("NATS", || {
            assert!(self.child.as_mut().unwrap().try_wait().unwrap().is_none(), "{}", self.log());
            self.log().matches("Server is ready").count() > before
        });
    }

    pub fn runs(&self) -> bool {
        self.child.is_some()
    }

    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    /// Kills the server, and starts it with an empty store.
    pub fn erase(&mut self) {
        self.kill();
        std::fs::remove_dir_all(self.folder.path().join("store")).unwrap();
        self.start();
    }

    /// The folder of a stream's messages. Its consumers are saved elsewhere.
    pub fn messages_of(&self, stream: &str) -> std::path::PathBuf {
        self.folder.path().join(format!("store/jetstream/$G/streams/{stream}/msgs"))
    }

    /// Ends it in good order, so that all is saved.
    pub fn stop(&mut self) {
        let mut child = self.child.take().unwrap();
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
        child.wait().unwrap();
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number)
    }

    /// The flag that has Rondo use it.
    pub fn flag(&self) -> String {
        format!("--nats-url=nats://{}", self.address())
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// The lines of its log about what a user may not do.
    pub fn violations(&self) -> Vec<String> {
        self.log().lines().filter(|line| line.contains("Violation")).map(String::from).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("violations at NATS: {:#?}", self.violations());
        }
    }
}
