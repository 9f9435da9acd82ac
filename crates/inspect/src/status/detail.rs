//! One Composition with all of its components.

use anyhow::Result;
use rondo_api::messages::ObjectRef;
use rondo_api::{Composition, Synthesizer, reasons};
use rondo_functions::chart::UPGRADE_NOTE;
use rondo_objects::meta;
use rondo_objects::words::count;
use rondo_schedule::rollout::{History, Source};
use rondo_slices::entry::Entry;
use rondo_status::{dependencies, inputs, lifecycle};
use rondo_typed::member;
use serde::Serialize;
use serde_json::{Map, Value};

use super::component::Component;
use super::objects::{self, Group, Phase};
use super::row::Row;
use super::sources;

/// What one Composition is made from and what it has made.
#[derive(Serialize)]
pub struct Detail {
    /// The Composition as a whole.
    #[serde(flatten)]
    pub row: Row,
    /// The instance that the Composition stands for, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<ObjectRef>,
    /// The Synthesizer.
    pub source: Component,
    /// The inputs of the revision that the Composition is rendered from.
    pub inputs: Vec<Component>,
    /// The Compositions that this one depends on.
    pub dependencies: Vec<Component>,
    /// The objects, by readiness group.
    pub groups: Vec<Group>,
    /// The function's warnings, and what could not be read.
    pub warnings: Vec<String>,
    /// The function's messages that are neither warnings nor errors.
    pub results: Vec<String>,
    /// What `spec.outputs` yields.
    pub outputs: Map<String, Value>,
    /// The expressions of `spec.outputs` that have no value yet.
    #[serde(rename = "awaitedOutputs")]
    pub awaited_outputs: Vec<String>,
    /// Whether all of the slices could be read.
    #[serde(skip)]
    pub complete: bool,
}

impl Detail {
    /// The detail as far as Rondo's records tell it, without the live objects.
    pub(super) fn new(
        composition: &Composition,
        synthesizer: &Result<Synthesizer>,
        history: &History,
        entries: &[Entry],
    ) -> Self {
        let phase = if meta::deleting(&composition.metadata) { Phase::Deleting } else { Phase::Applying };
        let mut detail = Self {
            row: Row::of(composition),
            instance: member::object(composition),
            source: sources::synthesizer(composition, synthesizer, history),
            inputs: Vec::new(),
            dependencies: dependencies::of(composition).map(|key| sources::dependency(composition, &key)).collect(),
            groups: objects::groups(entries, phase),
            warnings: Vec::new(),
            results: Vec::new(),
            outputs: composition.status.outputs.clone(),
            awaited_outputs: composition.status.lookups.awaited_outputs.clone(),
            complete: true,
        };

        let results = lifecycle::newest(composition).into_iter().flat_map(|synthesis| &synthesis.results);
        for result in results.filter(|result| result.message != UPGRADE_NOTE) {
            match result.severity.as_str() {
                // The row shows an error.
                "error" => {}
                "warning" => detail.warnings.push(result.message.clone()),
                _ => detail.results.push(result.message.clone()),
            }
        }
        if let Ok(synthesizer) = synthesizer {
            let rendered = Source::of(composition, &synthesizer.clone().into(), history);
            let refs = &rendered.synthesizer.spec.refs;
            detail.inputs = refs.iter().map(|reference| sources::input(composition, reference)).collect();
            detail.warnings.extend(inputs::idle_bindings(composition, refs));
        }
        detail
    }

    /// The objects of all groups.
    pub fn objects(&self) -> impl Iterator<Item = &Component> {
        self.groups.iter().flat_map(|group| &group.objects)
    }

    /// What is wrong with the live objects that the status does not show, such as `1 object is unhealthy`.
    pub fn live_trouble(&self) -> Option<String> {
        let unhealthy = self.objects().filter_map(Component::relapse).count();
        let drifted = self.objects().filter(|object| object.drift.is_some()).count();

        let mut clauses = Vec::new();
        if unhealthy > 0 && self.row.status != reasons::UNHEALTHY {
            let verb = if unhealthy == 1 { "is" } else { "are" };
            clauses.push(format!("{} {verb} unhealthy", count(unhealthy, "object")));
        }
        if drifted > 0 {
            let verb = if drifted == 1 { "has" } else { "have" };
            clauses.push(format!("{} {verb} drifted", count(drifted, "object")));
        }
        if clauses.is_empty() { None } else { Some(clauses.join(", and ")) }
    }
}
