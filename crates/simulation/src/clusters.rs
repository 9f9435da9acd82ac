//! The two model clusters, and what people do to them.

use std::sync::{Arc, LazyLock};

use rondo_model::{Call, Id, Model, Refusal, Server, Snapshot, Verb};
use serde_json::{Value, json};

use crate::clock::EPOCH;
use crate::journal::{Actor, Record};
use crate::objects;

/// The namespace of every object that names none.
pub const NAMESPACE: &str = "home";
/// The field manager of the test's own writes.
pub const PERSON: &str = "kubectl";

/// One of the two clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    /// Holds the Compositions.
    Home,
    /// Receives the objects, if [`crate::Options::target`] says so.
    Remote,
}

/// The clusters, with the journal of all that has happened to them.
pub struct Clusters {
    home: Model,
    remote: Model,
    pub(crate) journal: Vec<Record>,
}

static HOME: LazyLock<Server> = LazyLock::new(|| {
    let mut installed = rondo_api::crds();
    // The model reads no schema, and they are large.
    for crd in &mut installed {
        crd["spec"]["versions"][0]["schema"].take();
    }
    installed.push(objects::namespace(NAMESPACE));
    server_with("home", &installed)
});

static REMOTE: LazyLock<Server> = LazyLock::new(|| server_with("remote", &[objects::namespace(NAMESPACE)]));

fn server_with(name: &str, objects: &[Value]) -> Server {
    let mut server = Server::new(name, EPOCH);
    for object in objects {
        let call = call_about(&server, Verb::Create, object, PERSON, object.clone());
        server.answer(&call.unwrap()).unwrap();
    }
    server
}

fn call_about(server: &Server, verb: Verb, object: &Value, manager: &str, body: Value) -> Result<Call, Refusal> {
    let id = locate(server, object).ok_or_else(|| Refusal::new(404, format!("there is no kind {}", object["kind"])))?;
    Ok(Call::new(verb, server.kind(&id.group, &id.kind).unwrap(), &id, manager, body))
}

/// The object that a manifest means, if its kind is served.
fn locate(server: &Server, object: &Value) -> Option<Id> {
    let Id { group, kind, namespace, name } = Id::of(object);
    let namespace = if namespace.is_empty() { NAMESPACE } else { &namespace };
    Some(server.kind(&group, &kind)?.id(namespace, &name))
}

impl Clusters {
    pub(crate) fn new() -> Self {
        Self {
            home: Model::new(HOME.clone(), "https://home.invalid"),
            remote: Model::new(REMOTE.clone(), "https://remote.invalid"),
            journal: Vec::new(),
        }
    }

    pub(crate) fn model(&self, site: Site) -> &Model {
        match site {
            Site::Home => &self.home,
            Site::Remote => &self.remote,
        }
    }

    pub(crate) fn model_mut(&mut self, site: Site) -> &mut Model {
        match site {
            Site::Home => &mut self.home,
            Site::Remote => &mut self.remote,
        }
    }

    /// A cluster's server, to look at.
    pub fn server(&self, site: Site) -> &Server {
        &self.model(site).server
    }

    /// All that has happened so far.
    pub fn journal(&self) -> &[Record] {
        &self.journal
    }

    /// The live object that a manifest names, if it exists.
    pub fn get(&self, site: Site, object: &Value) -> Option<Arc<Value>> {
        let server = self.server(site);
        server.get(&locate(server, object)?).cloned()
    }

    /// Creates an object.
    pub fn create(&mut self, site: Site, object: &Value) -> Result<Value, Refusal> {
        self.send_as(PERSON, site, Verb::Create, object, object.clone())
    }

    /// Creates or updates an object by server-side apply.
    pub fn apply(&mut self, site: Site, object: &Value) -> Result<Value, Refusal> {
        self.send_as(PERSON, site, Verb::Apply, object, object.clone())
    }

    /// Changes an object by a merge patch.
    pub fn edit(&mut self, site: Site, object: &Value, patch: Value) -> Result<Value, Refusal> {
        self.send_as(PERSON, site, Verb::Merge, object, patch)
    }

    /// Asks for an object to be deleted.
    pub fn delete(&mut self, site: Site, object: &Value) -> Result<Value, Refusal> {
        self.send_as(PERSON, site, Verb::Delete, object, Value::Null)
    }

    /// Merges something into an object's status, as its controller would.
    pub fn set_status(&mut self, site: Site, object: &Value, status: Value) -> Result<Value, Refusal> {
        let call = call_about(self.server(site), Verb::Merge, object, "controller", json!({"status": status}))?;
        self.change(Actor::Person, site, |server| server.answer(&Call { subresource: "status".into(), ..call }))
    }

    /// Any write to the object that a manifest names, by any field manager.
    pub fn send_as(
        &mut self,
        manager: &str,
        site: Site,
        verb: Verb,
        object: &Value,
        body: Value,
    ) -> Result<Value, Refusal> {
        let call = call_about(self.server(site), verb, object, manager, body)?;
        self.change(Actor::Person, site, |server| server.answer(&call))
    }

    /// Makes an object vanish in spite of its finalizers, as when its storage is lost.
    pub fn erase(&mut self, site: Site, object: &Value) {
        if let Some(id) = locate(self.server(site), object) {
            self.change(Actor::Person, site, |server| server.erase(&id));
        }
    }

    /// Takes a cluster back to a snapshot, versions and all.
    pub fn restore(&mut self, site: Site, snapshot: Snapshot) {
        self.change(Actor::Person, site, |server| server.restore(snapshot));
        self.journal.push(Record::Restored(site, self.server(site).objects().values().cloned().collect()));
    }

    /// Does something to a server without a request, and writes the changes into the journal.
    pub(crate) fn change<T>(&mut self, actor: Actor, site: Site, change: impl FnOnce(&mut Server) -> T) -> T {
        let model = self.model_mut(site);
        let logged = model.server.log().len();
        let result = change(&mut model.server);
        model.feed_streams();

        let changes = model.server.log()[logged..].to_vec();
        self.journal.extend(changes.into_iter().map(|change| Record::Changed(actor.clone(), site, change)));
        result
    }
}
