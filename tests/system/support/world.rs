//! One test's namespace, subject prefix and Rondo processes.

use std::cell::RefCell;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use rondo_api::{Composition, InputSnapshot, Synthesizer, SynthesizerRevision};
use rondo_cluster::{OwnRecord, Path, Right, Source, Verb};
use rondo_devcluster::{ControlPlane, Nats};
use rondo_objects::json::text;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::audit::RequestLog;
use super::nats::{self, Listener};
use super::{App, Kube, Manifest, Process, Request, block_on, object, parse, plane, until, wait};

/// The stage of one test. It derefs to a client of its cluster, and prints the end of Rondo's log if the test fails.
pub struct World {
    kube: Kube,
    /// Hears all messages under the world's subject prefix.
    pub bus: Listener,
    /// Holds the log, and any file that the test needs.
    pub folder: TempDir,
    /// More variables for the processes that are started from now on.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// For the user that Rondo runs as, which no other world shares.
    pub kubeconfig: PathBuf,
    pub audit_log: Option<PathBuf>,
    request_log: Option<RefCell<RequestLog>>,
    is_on_shared_plane: bool,
    nats_url: String,
    process: RefCell<Option<Process>>,
}

impl std::ops::Deref for World {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

impl World {
    /// With all four roles running.
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// With all four roles running, and these flags.
    pub fn with(flags: &[&str]) -> Self {
        let world = Self::idle();
        world.start(flags);
        world
    }

    /// With nothing running yet.
    pub fn idle() -> Self {
        Self::on_own_nats(nats::shared())
    }

    /// With nothing running yet, and a NATS server that the test has started.
    pub fn on_own_nats(nats: &Nats) -> Self {
        let mut world = Self::on(plane(), nats);
        world.is_on_shared_plane = true;
        world
    }

    /// With nothing running yet, and a cluster that the test has started.
    pub fn on_own_plane(plane: &ControlPlane) -> Self {
        Self::on(plane, nats::shared())
    }

    fn on(plane: &ControlPlane, nats: &Nats) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("t{:03}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self {
            kube: Kube::new(plane, &name),
            bus: Listener::new(nats.url(), &name),
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
            kubeconfig: plane.kubeconfig_as(&format!("rondo-{name}")).unwrap(),
            audit_log: plane.audit_log().map(PathBuf::from),
            request_log: plane.audit_log().map(|file| RequestLog::new(file, &format!("rondo-{name}")).into()),
            is_on_shared_plane: false,
            nats_url: nats.url().into(),
            process: RefCell::new(None),
        }
    }

    /// A name that no other test uses, for what is cluster-scoped.
    pub fn unique(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    /// `rondo` with this world's servers and settings.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rondo"));
        // As variables, so that flags can override them.
        command.args(arguments).stdin(Stdio::null()).envs([
            ("KUBECONFIG", self.kubeconfig.to_str().unwrap()),
            ("TMPDIR", self.folder.path().to_str().unwrap()),
            ("NATS_URL", &self.nats_url),
            ("RONDO_SUBJECT_PREFIX", &self.namespace),
            ("RONDO_COMPOSITION_NAMESPACE", &self.namespace),
            ("RONDO_SYSTEM_NAMESPACE", &self.unique("system")),
            ("RONDO_IMAGE_RUNTIME", "local"),
            ("RONDO_ROLLOUT_COOLDOWN", "0"),
            ("RONDO_METRICS_ADDR", "0"),
            ("RONDO_HEALTH_PROBE_ADDR", "0"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", ""),
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", ""),
        ]);
        command.envs(self.variables.clone());
        command
    }

    /// A kubeconfig for a ServiceAccount of the namespace that has these rules, in the whole cluster.
    pub fn kubeconfig_with(&self, account: &str, rules: Value) -> PathBuf {
        const RBAC: &str = "rbac.authorization.k8s.io/v1";
        let name = self.unique(account);
        self.apply(&object(RBAC, "ClusterRole", &name).with(json!({"rules": rules})));
        self.apply(&object(RBAC, "ClusterRoleBinding", &name).with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": self.namespace}],
        })));

        let first = |field: &str| text(&rules[0][field][0], "").to_owned();
        let right = Right {
            verb: first("verbs"),
            group: first("apiGroups"),
            resource: first("resources"),
            ..Default::default()
        };
        wait("the binding", || block_on(self.cluster.allows(Some((&self.namespace, account)), &right)).unwrap());

        let mut kubeconfig = parse(&std::fs::read_to_string(&self.kubeconfig).unwrap()).remove(0);
        kubeconfig["users"][0]["user"]["as"] = format!("system:serviceaccount:{}:{account}", self.namespace).into();
        kubeconfig["users"][0]["user"]["as-groups"].take();
        let file = self.folder.path().join(account);
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        file
    }

    /// A `rondo run` for this world.
    pub fn run_command(&self, flags: &[&str]) -> Command {
        let mut command = self.command(&["run"]);
        command.args(flags).env("RONDO_DEBUG", "true").stdout(Stdio::null());
        command
    }

    /// Starts a process that the caller keeps.
    pub fn spawn(&self, flags: &[&str]) -> Process {
        self.spawn_command(self.run_command(flags))
    }

    /// Starts a command, with its stderr in the world's log.
    pub fn spawn_command(&self, mut command: Command) -> Process {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        Process(command.stderr(log).spawn().unwrap())
    }

    /// Starts the world's own process without an applier, so that syntheses are committed but not applied.
    pub fn start_without_applier(&self) {
        self.start(&["--roles=watcher,synthesizer,slicer"]);
    }

    /// Starts the world's own process, in place of any that runs.
    pub fn start(&self, flags: &[&str]) {
        self.stop();
        let before = self.log().matches("running the ").count();
        self.process.replace(Some(self.spawn(flags)));
        wait("Rondo to start", || self.log().matches("running the ").count() > before);
    }

    /// Ends the world's own process in good order, if it runs.
    pub fn stop(&self) {
        if let Some(process) = self.process.take() {
            process.stop();
        }
    }

    /// What all of the world's processes have logged so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// Waits for a part of a line, since a line is often written after what it reports can be seen.
    #[track_caller]
    pub fn logs(&self, part: &str) {
        wait(&format!("the log to say {part:?}"), || self.log().contains(part));
    }

    /// A Composition with a Synthesizer of its own; neither exists yet.
    pub fn app(&self, name: &str) -> App<'_> {
        App::new(self, name)
    }

    /// A Composition `app` that outputs these objects and is ready.
    pub fn running(&self, objects: &[&Value]) -> App<'_> {
        let app = self.app("app");
        app.emit(objects).ready();
        app
    }

    /// Takes a new Composition through all four stages. That proves that Rondo works, and that the watcher has seen
    /// every earlier change of a Composition. To assert that nothing happens, see [`Self::until_idle`].
    pub fn barrier(&self) {
        let probe = self.app(&format!("probe-{}", &uuid::Uuid::new_v4().simple().to_string()[..8]));
        probe.emit(&[]).ready();
    }

    /// Waits until no stage has work. That proves two things: the queues were empty, so no message was waiting or
    /// being handled; and the watcher then took a new Composition all the way without publishing other work.
    ///
    /// It does not prove that the watcher has no timer set, because Rondo shows its timers nowhere. Nor does it prove
    /// that the watch of an applied object or an input has caught up. So a claim that nothing happens belongs in a story
    /// of `rondo-simulation`, which fires every timer. Use this only for what a real server adds to such a story.
    #[track_caller]
    pub fn until_idle(&self) {
        let published = || {
            let work = self.bus.messages(&format!("{}.work.", self.namespace));
            work.iter().filter(|message| !message.subject.contains(".probe-")).count()
        };
        wait("Rondo to be idle", || {
            let before = published();
            if self.stored("WORK") + self.stored("REQUESTS") > 0 {
                return false;
            }
            self.barrier();
            published() == before
        });
    }

    /// Publishes to a subject after the prefix, and waits until a stream has stored the message.
    pub fn publish(&self, subject: &str, body: impl ToString) {
        let jetstream = block_on(async { async_nats::jetstream::new(self.bus.client.clone()) });
        let send = async || {
            jetstream.publish(format!("{}.{subject}", self.namespace), body.to_string().into()).await.ok()?.await.ok()
        };
        // The test's own subscription hides that there is no stream yet, so look for one first.
        until("the streams", || {
            block_on(jetstream.get_stream(format!("OBJ_{}_PAYLOADS", self.namespace.to_uppercase()))).ok()
        });
        until("NATS to take the message", || block_on(send()));
    }

    /// How many messages a stream holds, such as `WORK`.
    pub fn stored(&self, stream: &str) -> u64 {
        let name = format!("{}_{stream}", self.namespace.to_uppercase());
        let jetstream = block_on(async { async_nats::jetstream::new(self.bus.client.clone()) });
        until(&name, || block_on(jetstream.get_stream(&name)).ok()).cached_info().state.messages
    }

    /// The bodies of the messages heard so far whose subjects begin so, after the prefix.
    pub fn heard(&self, subject_start: &str) -> Vec<Value> {
        self.bus.bodies(&format!("{}.{subject_start}", self.namespace))
    }

    /// Waits for an event of a type whose message has this part.
    #[track_caller]
    pub fn event(&self, kind: &str, part: &str) -> Value {
        let find = || {
            self.heard(&format!("event.{kind}.")).into_iter().find(|event| text(event, "/data/message").contains(part))
        };
        until(&format!("a {kind} event that says {part:?}"), find)
    }

    /// What this world's Rondo has asked of the API server, by the audit log.
    ///
    /// A Synthesizer without Compositions is in no shard, so any Rondo on the shared cluster may tend one that another
    /// test has left. Those requests are not included.
    pub fn requests(&self) -> Vec<Request> {
        let is_of_another_world = |request: &Request| {
            ["synthesizers", "synthesizerrevisions", "inputsnapshots"].contains(&request.resource.as_str())
                && !request.name.is_empty()
                && !request.name.starts_with(&self.unique(""))
        };
        let mut requests = self.request_log.as_ref().unwrap().borrow_mut().read();
        if self.is_on_shared_plane {
            requests.retain(|request| !is_of_another_world(request));
        }
        requests
    }

    /// The names of the objects of a resource that Rondo has written, in order.
    pub fn written(&self, resource: &str) -> Vec<String> {
        self.requests()
            .into_iter()
            .filter(|request| request.writes() && request.resource == resource)
            .map(|request| request.name)
            .collect()
    }
}

impl World {
    /// Every Rondo lists all Compositions and Synthesizers as it starts, so those of ended tests would slow the rest.
    fn delete_own_records(&self) -> Result<(), rondo_cluster::Error> {
        let no_finalizers = json!({"metadata": {"finalizers": null}});
        let is_own = |record: &&Value| {
            record["metadata"]["namespace"] == self.namespace || record.name().starts_with(&self.unique(""))
        };
        for path in [
            Path::all::<Composition>(&self.namespace),
            Path::all::<Synthesizer>(""),
            Path::all::<SynthesizerRevision>(""),
            Path::all::<InputSnapshot>(""),
        ] {
            let source = Source { path, metadata_only: true };
            let (listed, _) = block_on(self.cluster.list(&source, |json| serde_json::from_str::<Value>(json).ok()))?;
            for record in listed.iter().filter(is_own) {
                let path = source.path.clone().named(record.name());
                // The garbage collector may be deleting the same record, so an error says nothing.
                if !record["metadata"]["finalizers"].is_null() {
                    let _ = block_on(self.cluster.write_briefly(Verb::Merge, &path, &no_finalizers));
                }
                let _ = block_on(self.cluster.delete(&path, OwnRecord::new(None)));
            }
        }
        Ok(())
    }

    /// Deletes the streams of a `--subject-prefix`. A NATS server sets room aside for each stream, and hundreds of
    /// worlds would use it up.
    pub fn delete_streams(&self, prefix: &str) {
        let prefix = prefix.to_uppercase();
        for pattern in ["*_WORK", "*_REQUESTS", "*_EVENTS", "*_DEAD", "*_PARTS", "KV_*_LOCKS", "OBJ_*_PAYLOADS"] {
            let subject = format!("$JS.API.STREAM.DELETE.{}", pattern.replace('*', &prefix));
            let _ = block_on(self.bus.client.request(subject, "".into()));
        }
    }

    fn print_end_of_log(&self) {
        let log = self.log();
        eprintln!("the end of the log:");
        for line in log.lines().skip(log.lines().count().saturating_sub(40)) {
            eprintln!("{line:.400}");
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.process.take();
        if self.nats_url == nats::shared().url() {
            self.delete_streams(&self.namespace);
        }
        if std::thread::panicking() {
            return self.print_end_of_log();
        }

        if self.is_on_shared_plane {
            self.delete_own_records().unwrap();
        }
        assert!(!self.log().contains("panicked"), "{}", self.log());
    }
}
