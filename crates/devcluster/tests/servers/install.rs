//! Finding and installing programs. Each search runs in a child process, with the environment of a bare machine.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use rondo_devcluster::{Program, Programs};
use tempfile::TempDir;

use crate::mirror::{Fault, Mirror};
use crate::support::{assert_contains, child, eventually, is_child, processes_with, script};

const INSTALLED: &str = "/nats-server/2.15.3/nats-server\n";

/// An empty cache, a `PATH` without package managers, and a mirror.
struct Machine {
    home: TempDir,
    mirror: Mirror,
}

impl Machine {
    fn new(fault: Fault) -> Machine {
        let machine = Machine { home: TempDir::new().unwrap(), mirror: Mirror::start(fault) };
        fs::create_dir(machine.path("bin")).unwrap();
        for tool in ["curl", "tar", "gzip", "rm"] {
            let real =
                env::split_paths(&env::var_os("PATH").unwrap()).map(|bin| bin.join(tool)).find(|path| path.exists());
            symlink(real.unwrap(), machine.path("bin").join(tool)).unwrap();
        }
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// A search for the servers.
    fn command(&self) -> Command {
        self.running("install::a_second_search_uses_the_cache")
    }

    /// The child's part of `test`, on this machine.
    fn running(&self, test: &str) -> Command {
        let mut command = child(test);
        for variable in ["ETCD", "KUBE_APISERVER", "KUBE_CONTROLLER_MANAGER", "NATS_SERVER", "HELM", "KUBECTL"] {
            command.env_remove(format!("RONDO_{variable}"));
        }
        command.env("PATH", self.path("bin")).env("RONDO_CACHE_DIR", self.path("cache"));
        command.env("RONDO_DOWNLOAD_MIRROR", &self.mirror.url).env("no_proxy", "127.0.0.1");
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        command
    }

    fn locate(&self) -> String {
        report(self.command().spawn().unwrap())
    }

    fn cached(&self) -> Vec<String> {
        let platform = self.path("cache").read_dir().unwrap().next().unwrap().unwrap().path();
        platform.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[track_caller]
    fn assert_no_trace_of_nats(&self) {
        let cached = self.cached();
        assert!(cached.iter().all(|name| name != "nats-server" && !name.starts_with("rondo-")), "{cached:?}");
    }
}

/// Waits for a search to end, and returns what it printed.
fn report(search: Child) -> String {
    String::from_utf8(search.wait_with_output().unwrap().stderr).unwrap()
}

/// As a child, this is the search that every test here runs.
#[test]
fn a_second_search_uses_the_cache() {
    if is_child() {
        return match Programs::locate(&|line| eprintln!("{line}")) {
            Ok(programs) => eprintln!("using {}", programs.path(Program::Nats).unwrap().display()),
            Err(error) => eprintln!("{error}"),
        };
    }
    let machine = Machine::new(Fault::None);
    let first = machine.locate();
    assert_contains(&first, "installing etcd from its publisher's release\n");
    assert_contains(&first, INSTALLED);

    let second = machine.locate();
    assert_contains(&second, INSTALLED);
    assert!(!second.contains("installing"), "{second}");
}

#[test]
fn clients_are_installed_only_on_demand() {
    if is_child() {
        for client in [Program::Helm, Program::Kubectl] {
            eprintln!("using {}", client.locate(&|line| eprintln!("{line}")).unwrap().display());
        }
        return;
    }
    let machine = Machine::new(Fault::None);
    machine.locate();
    assert_eq!(machine.mirror.downloads("helm"), 0);

    script(&machine.path("bin/helm"), "echo v3.2.4+g0ad800e");
    let report = report(machine.running("install::clients_are_installed_only_on_demand").spawn().unwrap());
    for part in ["version 3.2.4 is older than", "/helm/4.2.0/helm\n", "/kubectl/1.34.1/kubectl\n"] {
        assert_contains(&report, part);
    }
}

#[test]
fn parallel_callers_download_each_archive_once() {
    let machine = Machine::new(Fault::None);
    for search in [(); 4].map(|()| machine.command().spawn().unwrap()) {
        assert_contains(&report(search), INSTALLED);
    }
    assert_eq!(machine.mirror.downloads("envtest"), 1);
    assert_eq!(machine.mirror.downloads("nats"), 1);
}

#[test]
fn a_bad_download_is_refused_with_every_reason_and_advice() {
    for (fault, reason) in [
        (Fault::Altered, ".tar.gz has checksum"),
        (Fault::Truncated, "curl: (18)"),
        (Fault::Missing, "error: 404"),
        (Fault::Unlisted, "SHA256SUMS has no checksum for nats-server-"),
    ] {
        let machine = Machine::new(fault);
        let report = machine.locate();
        let (_, error) = report.split_once("cannot find or install nats-server:").expect(&report);
        for part in
            [reason, "PATH: not found", "no apt-get on PATH", "nats-server 2.9.10 or later", "RONDO_NATS_SERVER"]
        {
            assert_contains(error, part);
        }
        machine.assert_no_trace_of_nats();
    }
}

#[test]
fn an_interrupted_install_is_done_again() {
    let machine = Machine::new(Fault::Stalled);
    let mut search = machine.command().spawn().unwrap();
    eventually("the download begins", || machine.mirror.downloads("nats") == 1);
    search.kill().unwrap();
    search.wait().unwrap();
    eventually("the download ends", || processes_with(machine.home.path().to_str().unwrap()).is_empty());
    machine.assert_no_trace_of_nats();

    *machine.mirror.fault.lock().unwrap() = Fault::None;
    assert_contains(&machine.locate(), INSTALLED);
}

#[test]
fn unsuitable_versions_are_passed_over() {
    let machine = Machine::new(Fault::None);
    script(&machine.path("bin/kube-controller-manager"), "echo Kubernetes v1.35.0");
    script(&machine.path("bin/nats-server"), "echo nats-server: v2.9.9");
    script(&machine.path("sbin/nats-server"), "echo nats-server: v2.10.0-beta.1");

    let report = machine.locate();
    assert_contains(&report, "version 1.35.0 is newer than kube-apiserver 1.34.1");
    assert_contains(&report, "version 2.9.9 is older than 2.9.10");
    assert_contains(&report, &format!("using {}", machine.path("sbin/nats-server").display()));
}

#[test]
fn an_override_wins_or_is_an_error() {
    let machine = Machine::new(Fault::None);
    script(&machine.path("bin/nats-server"), "echo nats-server: v2.11.0");
    script(&machine.path("mine"), "echo nats-server: v2.10.0");
    let with = |name| report(machine.command().env("RONDO_NATS_SERVER", machine.path(name)).spawn().unwrap());
    assert_contains(&with("mine"), &format!("using {}", machine.path("mine").display()));
    assert_contains(&with("absent"), "using nats-server from RONDO_NATS_SERVER: ");
}

#[test]
fn failing_package_managers_are_reported_in_order_and_left_behind() {
    let machine = Machine::new(Fault::None);
    for tool in ["conda", "apt-get", "dpkg", "go"] {
        script(&machine.path("bin").join(tool), "echo offline; exit 1");
    }

    let report = machine.locate();
    assert_contains(&report, "etcd: passing over conda-forge: conda failed (exit status: 1): offline\n");
    let routes: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("installing nats-server from ")).collect();
    assert_eq!(routes, ["apt", "its Go module", "its publisher's release"]);
    assert_contains(&report, INSTALLED);
}
