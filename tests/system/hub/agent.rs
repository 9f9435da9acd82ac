//! A stand-in for Open Cluster Management's work agent, which really applies works to a second API server.
//!
//! It does one round when it is told to. Like the real one it reads objects apart from applying them, and here it
//! always reads first, so that its report of an object's status is a round behind its report that it applied the object.

use std::collections::HashMap;

use rondo_cluster::{Error, Verb};
use rondo_objects::expr::{Expr, Scope};
use rondo_objects::identity::{group, subject};
use rondo_objects::json::text;

use super::{WORK, manifests, orphaned};
use crate::support::*;

pub struct Agent<'a> {
    hub: &'a World,
    /// The managed cluster.
    pub spoke: Kube,
    /// The objects that it deletes when they leave their work, by the name of that work.
    owned: HashMap<String, Vec<Value>>,
}

/// The items of an array, or none if the value is absent.
fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is_same_object(a: &Value, b: &Value) -> bool {
    a["kind"] == b["kind"] && a.name() == b.name()
}

impl<'a> Agent<'a> {
    pub fn new(hub: &'a World) -> Self {
        Self { hub, spoke: Kube::new(remote_plane(), &hub.namespace), owned: HashMap::new() }
    }

    /// Does rounds until `done`.
    #[track_caller]
    pub fn until(&mut self, what: &str, done: impl Fn(&Kube) -> bool) {
        wait(what, || {
            self.round();
            done(&self.spoke)
        });
    }

    /// Deletes the objects that have left their works, and then applies every work and reports on it.
    pub fn round(&mut self) {
        let works = self.hub.list(WORK, "ManifestWork");
        for (name, owned) in &mut self.owned {
            let held = works.iter().find(|work| work.name() == name).map(manifests).unwrap_or_default();
            let left = owned.extract_if(.., |object| !held.iter().any(|manifest| is_same_object(manifest, object)));
            for object in left.filter(|object| self.spoke.exists(object)) {
                self.spoke.delete(&object);
            }
        }
        for work in &works {
            self.sync(work);
        }
    }

    /// Applies a work, and writes its status.
    fn sync(&mut self, work: &Value) {
        let mut reports = Vec::new();
        for (ordinal, manifest) in manifests(work).iter().enumerate() {
            reports.push(self.sync_manifest(work, ordinal, manifest));
        }

        let overall = [(0, "Applied"), (1, "Available")].map(|(index, kind)| {
            let holds_for_all = reports.iter().all(|report| report["conditions"][index]["status"] == "True");
            condition(work, kind, kind, holds_for_all, "not all")
        });
        let status = json!({"status": {"conditions": overall, "resourceStatus": {"manifests": reports}}});
        if let Err(error) = self.hub.write(Verb::Merge, self.hub.path(work).status(), "agent", &status) {
            assert_eq!(error.code(), 404, "{error}");
        }
    }

    /// Applies one manifest of a work, and returns its entry in the work's status.
    fn sync_manifest(&mut self, work: &Value, ordinal: usize, manifest: &Value) -> Value {
        let object = subject(manifest, "");
        let resource = block_on(self.spoke.cluster.resolve(&object.kind)).unwrap().unwrap().plural;
        let identifier = json!({
            "group": group(&object.kind), "resource": resource, "namespace": object.namespace, "name": object.name,
        });
        let config = list(&work["spec"]["manifestConfigs"]).find(|config| config["resourceIdentifier"] == identifier);
        let config = config.unwrap_or(&Value::Null);
        let seen = self.spoke.get(manifest);

        let applied = match self.apply(work, manifest, &config["updateStrategy"], seen.as_ref()) {
            Ok(()) => condition(work, "Applied", "Applied", true, ""),
            Err(error) => condition(work, "Applied", "Applied", false, &format!("Failed to apply manifest: {error}")),
        };
        let available =
            condition(work, "Available", "Available", self.spoke.exists(manifest), "Resource is not available");

        let mut conditions = vec![applied, available];
        let mut values = Vec::new();
        if let Some(seen) = &seen {
            for rule in list(&config["conditionRules"]) {
                let holds = list(&rule["celExpressions"]).all(|source| is_true(text(source, ""), seen));
                conditions.push(condition(work, text(rule, "/condition"), "ConditionRuleEvaluated", holds, ""));
            }
            let paths = list(&config["feedbackRules"]).flat_map(|rule| list(&rule["jsonPaths"]));
            values.extend(paths.filter_map(|path| feedback(path, seen)));
        }
        let meta = identifier.with(json!({"ordinal": ordinal, "kind": object.kind.kind}));
        json!({"resourceMeta": meta, "conditions": conditions, "statusFeedback": {"values": values}})
    }

    fn apply(&mut self, work: &Value, manifest: &Value, strategy: &Value, live: Option<&Value>) -> Result<(), Error> {
        let write =
            |verb, body: &Value| self.spoke.write(verb, self.spoke.path(manifest), "work-agent", body).map(drop);
        match (text(strategy, "/type"), live) {
            ("ReadOnly", _) => return Ok(()),
            ("CreateOnly", Some(_)) => {}
            ("ServerSideApply", _) | (_, None) => write(Verb::Apply, manifest)?,
            (_, Some(live)) => {
                let version = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
                write(Verb::Replace, &manifest.clone().with(version))?;
            }
        }

        let owned = self.owned.entry(work.name().into()).or_default();
        owned.retain(|object| !is_same_object(object, manifest));
        if !orphaned(work).contains(&manifest.name().into()) {
            owned.push(manifest.clone());
        }
        Ok(())
    }
}

/// A condition about a work's present generation. It has the message `complaint` if it does not hold.
fn condition(work: &Value, kind: &str, reason: &str, holds: bool, complaint: &str) -> Value {
    json!({
        "type": kind,
        "status": if holds { "True" } else { "False" },
        "reason": reason,
        "message": if holds { "" } else { complaint },
        "observedGeneration": work["metadata"]["generation"],
        "lastTransitionTime": "2024-05-06T07:08:09Z",
    })
}

/// Evaluates a rule's CEL expression, in which the object is called `object`.
fn is_true(source: &str, object: &Value) -> bool {
    let scope = Scope { object, composition: &Value::Null, path_managed: None };
    Expr::parse(&format!("[self].all(object, {source})")).unwrap().eval(&scope) == Ok(json!(true))
}

/// The feedback value for a JSONPath. The path has only fields, and at most one filter such as `[?(@.type=="Ready")]`.
fn feedback(path: &Value, object: &Value) -> Option<Value> {
    let follow = |from: &Value, fields: &str| {
        let pointer = fields.replace('/', "~1").replace('.', "/").replace("\\/", ".");
        from.pointer(&pointer).cloned()
    };
    let found = match text(path, "/path").split_once("[?(@") {
        None => follow(object, text(path, "/path"))?,
        Some((items, rest)) => {
            let (filter, after) = rest.split_once("\")]")?;
            let (key, wanted) = filter.split_once("==\"")?;
            let items = follow(object, items)?;
            let item = list(&items).find(|item| follow(item, key) == Some(json!(wanted)))?;
            follow(item, after)?
        }
    };
    let (kind, field) = if found.is_string() { ("String", "string") } else { ("Integer", "integer") };
    Some(json!({"name": path["name"], "fieldValue": {"type": kind, field: found}}))
}
