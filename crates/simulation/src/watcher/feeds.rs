//! Turns a model cluster's log into the watcher's events. Each feed lags by itself.

use std::collections::VecDeque;
use std::sync::Arc;

use rondo_api::{Composition, InputSnapshot, KindRef, ResourceSlice, Symphony, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::Update;
use rondo_model::{Id, Kind, Selection, Server, Watch, WatchEvent, metadata_only};
use rondo_objects::identity::{self, Key};
use rondo_objects::kinds;
use rondo_objects::target::Target;
use rondo_schedule::watcher::tracking::{ObservedMetadata, SliceSummary};
use rondo_schedule::watcher::{Event, News, Scope, WatchId};
use rondo_slices::packing;
use rondo_store::records;
use serde_json::Value;

use crate::{Clusters, Options, Site};

/// What a feed is about.
#[derive(Clone, PartialEq)]
pub enum Topic {
    Compositions,
    Synthesizers,
    Revisions,
    Snapshots,
    Symphonies,
    Slices,
    /// Inputs or applied objects.
    Objects(WatchId),
}

pub struct Feed {
    pub topic: Topic,
    state: FeedState,
    /// Events that the server has sent already.
    sent: VecDeque<Event>,
}

enum FeedState {
    Unlisted,
    /// The cluster lacks the kind, and the watcher has been told so.
    AwaitingKind,
    Following(Kind, Box<Watch>),
}

impl Feed {
    pub fn new(topic: Topic) -> Self {
        Self { topic, state: FeedState::Unlisted, sent: VecDeque::new() }
    }

    pub fn is_behind(&mut self, clusters: &Clusters) -> bool {
        let server = clusters.server(self.topic.site());
        !self.sent.is_empty()
            || match &mut self.state {
                FeedState::Unlisted => true,
                FeedState::AwaitingKind => self.topic.kind(server).is_some(),
                FeedState::Following(kind, watch) => watch.is_behind(server) || !is_served(kind, server),
            }
    }

    pub fn next(&mut self, clusters: &Clusters, options: &Options) -> Option<Event> {
        if self.sent.is_empty() {
            self.ask(clusters.server(self.topic.site()), options);
        }
        self.sent.pop_front()
    }

    fn ask(&mut self, server: &Server, options: &Options) {
        let FeedState::Following(kind, watch) = &mut self.state else { return self.list(server, options) };
        let (update, version) = match watch.next(server) {
            Some(WatchEvent::Applied(object, version)) => (Update::Applied(object), version),
            Some(WatchEvent::Removed(object, version)) => (Update::Removed(object), version),
            Some(WatchEvent::Broken) => {
                self.state = FeedState::Unlisted;
                return self.tell(News::Failed("connection refused".into()));
            }
            // The kind has gone.
            None => return self.list(server, options),
        };
        self.sent.push_back(self.topic.event(kind, update, version, options));
    }

    fn list(&mut self, server: &Server, options: &Options) {
        let Some(kind) = self.topic.kind(server) else {
            self.state = FeedState::AwaitingKind;
            return self.tell(News::Unserved);
        };
        self.tell(News::Served(reference(kind), kind.scope == rondo_model::Scope::Namespaced));
        self.tell(News::Listing);

        let selection = self.topic.selection(kind);
        let all = Update::Listed(server.list(&selection));
        self.sent.push_back(self.topic.event(kind, all, server.version(), options));
        self.state = FeedState::Following(kind.clone(), server.watch(selection, server.version()).into());
    }

    /// Only the watches of other objects than Rondo's own report their state.
    fn tell(&mut self, news: News) {
        if let Topic::Objects(id) = &self.topic {
            self.sent.push_back(Event::Objects(id.clone(), news));
        }
    }
}

impl Topic {
    pub const RONDOS_OWN: [Self; 6] =
        [Self::Compositions, Self::Synthesizers, Self::Revisions, Self::Snapshots, Self::Symphonies, Self::Slices];

    fn site(&self) -> Site {
        match self {
            Self::Objects(id) if *id.target() != Target::Home => Site::Remote,
            _ => Site::Home,
        }
    }

    fn kind<'a>(&self, server: &'a Server) -> Option<&'a Kind> {
        match self {
            Self::Compositions => own_kind::<Composition>(server),
            Self::Synthesizers => own_kind::<Synthesizer>(server),
            Self::Revisions => own_kind::<SynthesizerRevision>(server),
            Self::Snapshots => own_kind::<InputSnapshot>(server),
            Self::Symphonies => own_kind::<Symphony>(server),
            Self::Slices => own_kind::<ResourceSlice>(server),
            Self::Objects(id) => server.kind(identity::group(&id.kind()), &id.kind().kind),
        }
    }

    fn selection(&self, kind: &Kind) -> Selection {
        let all: Id = kind.id("", "");
        let Self::Objects(id) = self else { return Selection::new(all, "") };
        match id.scope() {
            Scope::All => Selection::new(all, ""),
            Scope::Marked(sets) if sets.is_empty() => Selection::new(all, keys::SET),
            Scope::Marked(sets) => Selection::new(all, &format!("{} in ({sets})", keys::SET)),
            Scope::Selected(namespace, selector) => Selection::new(kind.id(namespace, ""), selector),
            Scope::Named(key) => Selection::new(kind.id(&key.namespace, &key.name), ""),
        }
    }

    fn event(&self, kind: &Kind, update: Update<Arc<Value>>, version: u64, options: &Options) -> Event {
        match self {
            Self::Compositions => Event::Compositions(convert(update, parse), version),
            Self::Synthesizers => Event::Synthesizers(convert(update, parse)),
            Self::Revisions => Event::Revisions(convert(update, parse)),
            Self::Snapshots => Event::Snapshots(convert(update, parse)),
            Self::Symphonies => Event::Symphonies(convert(update, parse)),
            Self::Slices => {
                let part = options.apply.part_id(None);
                let digest = |slice: &Value| SliceSummary::of(&packing::unpack(*parse::<ResourceSlice>(slice)), part);
                Event::Slices(convert(update, digest), version)
            }
            Self::Objects(id) => {
                let kind = reference(kind);
                let is_seen_whole = matches!(id.scope(), Scope::Selected(..)) && kinds::is_composition(&kind);
                let observe = |live: &Value| {
                    let seen = if is_seen_whole { live.clone() } else { metadata_only(live) };
                    let key = Key::of_live(live);
                    let observed = ObservedMetadata::of(&seen, &identity::object(&kind, &key), &options.field_manager);
                    (key, observed)
                };
                Event::Objects(id.clone(), News::Changed(convert(update, observe), version))
            }
        }
    }
}

fn own_kind<K: records::Kind>(server: &Server) -> Option<&Kind> {
    server.kind(&K::group(&()), &K::kind(&()))
}

fn is_served(kind: &Kind, server: &Server) -> bool {
    server.kind(kind.group(), &kind.name).is_some()
}

fn reference(kind: &Kind) -> KindRef {
    identity::kind(&kind.api_version, &kind.name)
}

fn parse<K: records::Kind>(object: &Value) -> Box<K> {
    let mut parsed: Box<K> = serde_json::from_str(&object.to_string()).unwrap();
    parsed.meta_mut().managed_fields = None;
    parsed
}

fn convert<T>(update: Update<Arc<Value>>, one: impl Fn(&Value) -> T) -> Update<T> {
    match update {
        Update::Listed(all) => Update::Listed(all.iter().map(|object| one(object)).collect()),
        Update::Applied(object) => Update::Applied(one(&object)),
        Update::Removed(object) => Update::Removed(one(&object)),
    }
}
