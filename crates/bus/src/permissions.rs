//! The subjects that each kind of NATS user needs, and no others.

use crate::store::Store;
use crate::{Names, Stage};

/// What a NATS user must be allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permissions {
    /// The subjects that the user publishes to.
    pub publish: Vec<String>,
    /// The subjects that the user subscribes to.
    pub subscribe: Vec<String>,
}

/// Where clients other than the roles get their replies.
const INBOXES: &str = "_INBOX.>";

impl Names {
    /// What a process needs for one role.
    pub fn permissions(&self, stage: Stage) -> Permissions {
        let publish = [
            self.for_own_job(stage),
            self.for_every_stage(stage),
            self.for_parts(stage),
            self.for_stream_management(stage),
        ];
        Permissions { publish: publish.concat(), subscribe: self.subscriptions(stage) }
    }

    fn for_own_job(&self, stage: Stage) -> Vec<String> {
        let [work, requests, dead, locks, payloads] =
            [Store::Work, Store::Requests, Store::Dead, Store::Locks, Store::Payloads].map(|store| self.stream(store));
        let objects = self.subjects(Store::Payloads);
        match stage {
            // The watcher repairs the queues. It replays dead letters, so it may send whatever can become one.
            Stage::Watcher => vec![
                self.subject("work.>"),
                self.requests(),
                format!("$JS.API.CONSUMER.INFO.{work}.*"),
                format!("$JS.API.CONSUMER.DELETE.{work}.*"),
                format!("$JS.API.STREAM.MSG.GET.{work}"),
                format!("$JS.API.STREAM.MSG.DELETE.{work}"),
                format!("$JS.API.STREAM.MSG.GET.{dead}"),
                format!("$JS.API.STREAM.MSG.DELETE.{dead}"),
                format!("$JS.API.CONSUMER.DELETE.{requests}.watcher"),
                format!("$JS.API.STREAM.MSG.GET.{requests}"),
                format!("$JS.API.STREAM.MSG.DELETE.{requests}"),
                format!("$JS.API.STREAM.PURGE.{payloads}"),
            ],
            Stage::Synthesizer => vec![
                format!("{}.>", self.queue(Stage::Slicer)),
                self.subject("receipt"),
                format!("{objects}.>"),
                format!("$JS.API.DIRECT.GET.{payloads}.>"),
            ],
            Stage::Slicer => vec![
                format!("{}.>", self.queue(Stage::Applier)),
                format!("{objects}.M.>"),
                format!("$JS.API.DIRECT.GET.{payloads}.>"),
                format!("$JS.API.CONSUMER.CREATE.{payloads}"),
                format!("$JS.API.STREAM.PURGE.{payloads}"),
                format!("$JS.FC.{payloads}.>"),
                format!("$JS.FC.*.*.{payloads}.>"),
            ],
            Stage::Applier => vec![
                self.subject("receipt"),
                format!("{}.>", self.subjects(Store::Locks)),
                format!("$JS.API.DIRECT.GET.{locks}.>"),
            ],
        }
    }

    /// Every stage reports events, reads and answers its own queue, and answers as a service.
    fn for_every_stage(&self, stage: Stage) -> Vec<String> {
        let stream = self.stream(if stage == Stage::Watcher { Store::Requests } else { Store::Work });
        let consumer = format!("{stream}.{}", stage.as_str());
        vec![
            self.subject("event.>"),
            self.dead(stage),
            format!("$JS.API.CONSUMER.CREATE.{consumer}.{}.>", self.queue(stage)),
            format!("$JS.API.CONSUMER.INFO.{consumer}"),
            format!("$JS.API.CONSUMER.MSG.NEXT.{consumer}"),
            format!("$JS.ACK.{consumer}.>"),
            // Newer servers may put a domain and an account first, here and in flow control.
            format!("$JS.ACK.*.*.{consumer}.>"),
            INBOXES.into(),
        ]
    }

    /// Nobody knows yet which values of `--resource-filter` will be used, so this covers every part.
    fn for_parts(&self, stage: Stage) -> Vec<String> {
        let parts = self.stream(Store::Parts);
        match stage {
            Stage::Watcher => vec![
                format!("$JS.API.CONSUMER.INFO.{parts}.*"),
                format!("$JS.API.CONSUMER.DELETE.{parts}.*"),
                format!("$JS.API.STREAM.MSG.GET.{parts}"),
                format!("$JS.API.STREAM.MSG.DELETE.{parts}"),
                self.subject("part.>"),
            ],
            Stage::Applier => vec![
                format!("$JS.API.CONSUMER.CREATE.{parts}.>"),
                format!("$JS.API.CONSUMER.INFO.{parts}.*"),
                format!("$JS.API.CONSUMER.MSG.NEXT.{parts}.*"),
                format!("$JS.ACK.{parts}.>"),
                format!("$JS.ACK.*.*.{parts}.>"),
                self.subject("receipt.*"),
            ],
            Stage::Synthesizer | Stage::Slicer => Vec::new(),
        }
    }

    /// A stage creates the streams that it uses, and the watcher resizes them all.
    fn for_stream_management(&self, stage: Stage) -> Vec<String> {
        let mut subjects = Vec::new();
        for store in self.clone().with_part("any").stores(Some(stage)) {
            subjects.extend(["INFO", "CREATE"].map(|verb| format!("$JS.API.STREAM.{verb}.{}", self.stream(store))));
        }
        if stage == Stage::Watcher {
            subjects.extend(Store::ALL.map(|store| format!("$JS.API.STREAM.UPDATE.{}", self.stream(store))));
        }
        subjects
    }

    fn subscriptions(&self, stage: Stage) -> Vec<String> {
        let service = self.service(stage);
        let mut subjects = vec![
            format!("{}.>", self.inbox(stage)),
            "$SRV.*".into(),
            format!("$SRV.*.{service}"),
            format!("$SRV.*.{service}.*"),
        ];
        if stage == Stage::Watcher {
            subjects.extend([self.subject("receipt"), self.subject("receipt.*"), self.replays()]);
        }
        subjects
    }

    /// What a program needs to ask for syntheses, and to follow what comes of them.
    pub fn publisher_permissions(&self) -> Permissions {
        Permissions { publish: vec![self.requests()], subscribe: vec![self.subject("event.>"), INBOXES.into()] }
    }

    /// What a program needs to read services, backlogs, events and dead letters.
    pub fn monitor_permissions(&self) -> Permissions {
        let mut publish = ["$SRV.>", "$JS.API.INFO", "$JS.API.STREAM.NAMES"].map(String::from).to_vec();
        for stream in [Store::Work, Store::Requests, Store::Parts].map(|store| self.stream(store)) {
            publish.extend([
                format!("$JS.API.STREAM.INFO.{stream}"),
                format!("$JS.API.CONSUMER.LIST.{stream}"),
                format!("$JS.API.CONSUMER.INFO.{stream}.*"),
            ]);
        }
        for stream in [Store::Events, Store::Dead].map(|store| self.stream(store)) {
            publish.extend(["INFO", "MSG.GET"].map(|verb| format!("$JS.API.STREAM.{verb}.{stream}")));
        }
        Permissions { publish, subscribe: vec![self.subject("event.>"), self.subject("dead.>"), INBOXES.into()] }
    }
}
