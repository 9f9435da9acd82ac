//! Finds the Synthesizer as it was when a synthesis was dispatched.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use rondo_api::{Composition, Synthesis, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::{Path, Source};
use rondo_functions::function::Problem;
use rondo_functions::helm;
use rondo_objects::identity::Key;
use rondo_objects::{meta, selector};
use rondo_schedule::rollout::{History, as_synthesizer};
use rondo_store::records;
use serde_json::json;

use crate::runtime::context::Context;

const CACHED: usize = 256;

/// A Synthesizer's UID and generation, and whether its chart's range is resolved.
type Version = (String, i64, bool);

#[derive(Default)]
pub struct Definitions(RefCell<HashMap<Version, Rc<Synthesizer>>>);

impl Definitions {
    /// What a synthesis is to render. The message's word for it is not trusted.
    pub async fn of(
        &self,
        context: &Context,
        composition: &Composition,
        synthesis: &Synthesis,
    ) -> Result<Rc<Synthesizer>, Problem> {
        let version = |one: &Synthesizer| {
            (meta::uid(&one.metadata).to_owned(), meta::generation(&one.metadata), synthesis.pinned)
        };
        let wanted = (synthesis.synthesizer_uid.clone(), synthesis.observed_synthesizer_generation, synthesis.pinned);
        if let Some(cached) = self.0.borrow().get(&wanted) {
            return Ok(cached.clone());
        }
        let present = present(context, composition).await?;
        let name = Key::of(&present.metadata).name;
        let is_recorded = synthesis.revision > 0 && meta::uid(&present.metadata) == wanted.0;
        let found = match synthesis.pinned {
            true => revision(context, &name, synthesis.revision).await?,
            // A later edit gets a synthesis of its own, so that it passes no rollout and its revision is recorded.
            false
                if version(&present) != wanted
                    && (is_recorded || present.spec.rollout.is_some() || synthesis.refresh) =>
            {
                let found = revision(context, &name, synthesis.revision).await?;
                Synthesizer {
                    metadata: rondo_api::ObjectMeta {
                        uid: Some(wanted.0),
                        generation: Some(wanted.1),
                        ..found.metadata
                    },
                    ..found
                }
            }
            false => present,
        };
        let (found, mut cache) = (Rc::new(found), self.0.borrow_mut());
        if cache.len() >= CACHED {
            cache.clear();
        }
        cache.insert(version(&found), found.clone());
        Ok(found)
    }
}

/// The Synthesizer that a Composition picks, as it now is.
async fn present(context: &Context, composition: &Composition) -> Result<Synthesizer, Problem> {
    let (home, reference) = (&context.home, &composition.spec.synthesizer);
    let candidates = match reference.name.as_str() {
        "" => {
            let source = Source { path: Path::all::<Synthesizer>(""), metadata_only: false };
            home.list(&source, |json| serde_json::from_str(json).ok()).await.map(|(all, _)| all)
        }
        name => records::get(home, &Key::new("", name)).await.map(Vec::from_iter),
    };
    let candidates = candidates.map_err(|error| Problem::of("read the Synthesizer", &error))?;
    let candidates: BTreeMap<_, _> =
        candidates.into_iter().map(|one: Synthesizer| (Key::of(&one.metadata).name, one)).collect();
    selector::synthesizer(reference, &candidates).cloned().map_err(Problem::Lasting)
}

/// A Synthesizer at a revision. Whoever needs it first resolves its chart's range, for all who come later.
pub async fn revision(context: &Context, synthesizer: &str, number: i64) -> Result<Synthesizer, Problem> {
    let key = Key::new("", &History::name(synthesizer, number));
    loop {
        let found = records::get::<SynthesizerRevision>(&context.home, &key).await;
        let found = found.map_err(|error| Problem::of(&format!("read revision {number}"), &error))?;
        let found = found.ok_or_else(|| {
            Problem::Lasting(format!("revision {number} of Synthesizer {synthesizer} does not exist"))
        })?;
        let definition = as_synthesizer(&found);
        let is_resolved = meta::annotation(&found.metadata, keys::CHART_VERSION).is_some();
        let Some(chart) = definition.spec.helm.as_ref().filter(|chart| !is_resolved && helm::has_range(chart)) else {
            return Ok(definition);
        };
        let version = helm::resolve(chart, meta::uid(&found.metadata), context.config.run_timeout).await?;
        let patch = json!({"metadata": {"annotations": {keys::CHART_VERSION: version}}});
        match records::patch::<SynthesizerRevision>(&context.home, &found.metadata, patch).await {
            Err(error) if error.code() != 409 => return Err(Problem::of("record the chart's version", &error)),
            _ => {}
        }
    }
}
