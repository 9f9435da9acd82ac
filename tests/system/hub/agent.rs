//! A stand-in for Open Cluster Management's work agent, which really applies works to a second API server.
//!
//! It does one round when it is told to. Like the real one it reads objects apart from applying them, and here it
//! always reads first, so that its word on an object's status is a round behind its word that it was applied.

use std::collections::HashMap;

use rondo_cluster::Verb;
use rondo_objects::expr::{Expr, Scope};
use rondo_objects::identity::{group, subject, text};

use super::{WORK, manifests, orphaned};
use crate::support::*;

pub struct Agent<'a> {
    hub: &'a World,
    pub spoke: Kube,
    /// By the name of their work.
    owned: HashMap<String, Vec<Value>>,
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn same(a: &Value, b: &Value) -> bool {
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

    pub fn round(&mut self) {
        let works = self.hub.list(WORK, "ManifestWork");
        for (name, owned) in &mut self.owned {
            let held = works.iter().find(|work| work.name() == name).map(manifests).unwrap_or_default();
            let left = owned.extract_if(.., |object| !held.iter().any(|manifest| same(manifest, object)));
            left.filter(|object| self.spoke.exists(object)).for_each(|object| self.spoke.delete(&object));
        }
        works.iter().for_each(|work| self.sync(work));
    }

    fn sync(&mut self, work: &Value) {
        let condition = |kind: &str, outcome: Result<(), String>, reason: &str| {
            let (status, generation) =
                (if outcome.is_ok() { "True" } else { "False" }, &work["metadata"]["generation"]);
            let message = outcome.err().unwrap_or_default();
            json!({"type": kind, "status": status, "reason": reason, "message": message, "observedGeneration": generation, "lastTransitionTime": "2024-05-06T07:08:09Z"})
        };
        let mut reports = Vec::new();
        for (ordinal, manifest) in manifests(work).iter().enumerate() {
            let object = subject(manifest, "");
            let resource = block_on(self.spoke.cluster.resolve(&object.kind)).unwrap().unwrap().plural;
            let identifier = json!({"group": group(&object.kind), "resource": resource, "namespace": object.namespace, "name": object.name});
            let config =
                list(&work["spec"]["manifestConfigs"]).find(|config| config["resourceIdentifier"] == identifier);
            let (config, seen) = (config.unwrap_or(&Value::Null), self.spoke.get(manifest));

            let applied = self.apply(work, manifest, &config["updateStrategy"], seen.as_ref());
            let exists = self.spoke.get(manifest).map(drop).ok_or("Resource is not available".into());
            let mut conditions =
                vec![condition("Applied", applied, "Applied"), condition("Available", exists, "Available")];
            let mut values = Vec::new();
            if let Some(seen) = &seen {
                for rule in list(&config["conditionRules"]) {
                    let holds = list(&rule["celExpressions"]).all(|source| is_true(text(source, ""), seen));
                    let outcome = holds.then_some(()).ok_or(String::new());
                    conditions.push(condition(text(rule, "/condition"), outcome, "ConditionRuleEvaluated"));
                }
                let paths = list(&config["feedbackRules"]).flat_map(|rule| list(&rule["jsonPaths"]));
                values.extend(paths.filter_map(|path| feedback(path, seen)));
            }
            let meta = identifier.with(json!({"ordinal": ordinal, "kind": object.kind.kind}));
            reports.push(json!({"resourceMeta": meta, "conditions": conditions, "statusFeedback": {"values": values}}));
        }
        let overall = [(0, "Applied"), (1, "Available")].map(|(at, kind)| {
            let all = reports.iter().all(|report| report["conditions"][at]["status"] == "True");
            condition(kind, all.then_some(()).ok_or("not all".into()), kind)
        });
        let status = json!({"status": {"conditions": overall, "resourceStatus": {"manifests": reports}}});
        if let Err(error) = self.hub.write(Verb::Merge, self.hub.path(work).status(), "agent", &status) {
            assert_eq!(error.code(), 404, "{error}");
        }
    }

    fn apply(&mut self, work: &Value, manifest: &Value, strategy: &Value, live: Option<&Value>) -> Result<(), String> {
        let write =
            |verb, body: &Value| self.spoke.write(verb, self.spoke.path(manifest), "work-agent", body).map(drop);
        match (text(strategy, "/type"), live) {
            ("ReadOnly", _) => return Ok(()),
            ("CreateOnly", Some(_)) => Ok(()),
            ("ServerSideApply", _) | (_, None) => write(Verb::Apply, manifest),
            (_, Some(live)) => {
                let version = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
                write(Verb::Replace, &manifest.clone().with(version))
            }
        }
        .map_err(|error| format!("Failed to apply manifest: {error}"))?;
        let owned = self.owned.entry(work.name().into()).or_default();
        owned.retain(|object| !same(object, manifest));
        owned.extend((!orphaned(work).contains(&manifest.name().into())).then(|| manifest.clone()));
        Ok(())
    }
}

fn is_true(source: &str, object: &Value) -> bool {
    let scope = Scope { object, composition: &Value::Null, path_managed: None };
    Expr::parse(&format!("[self].all(object, {source})")).unwrap().eval(&scope) == Ok(json!(true))
}

/// Follows a JSONPath of fields, with at most one filter.
fn feedback(path: &Value, object: &Value) -> Option<Value> {
    let follow = |from: &Value, fields: &str| {
        let pointer = fields.replace('/', "~1").replace('.', "/").replace("\\/", ".");
        from.pointer(&pointer).cloned()
    };
    let found = match text(path, "/path").split_once("[?(@") {
        None => follow(object, text(path, "/path"))?,
        Some((items, rest)) => {
            let ((key, wanted), after) = rest.split_once("\")]").and_then(|(a, b)| Some((a.split_once("==\"")?, b)))?;
            follow(list(&follow(object, items)?).find(|item| follow(item, key) == Some(json!(wanted)))?, after)?
        }
    };
    let (kind, field) = if found.is_string() { ("String", "string") } else { ("Integer", "integer") };
    Some(json!({"name": path["name"], "fieldValue": {"type": kind, field: found}}))
}
