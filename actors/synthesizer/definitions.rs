//! Finds the definition that a synthesis renders: the Synthesizer as it was when the synthesis was dispatched.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use rondo_api::{Composition, Synthesis, Synthesizer, SynthesizerRevision, keys};
use rondo_cluster::{Error, Path, Source};
use rondo_functions::chart::helm;
use rondo_functions::{Problem, Runtime};
use rondo_objects::identity::Key;
use rondo_objects::{meta, selector};
use rondo_schedule::rollout::as_synthesizer;
use rondo_store::{records, revisions};
use serde_json::json;

use crate::runtime::context::Context;

const MAX_CACHED: usize = 256;

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    uid: String,
    generation: i64,
    /// A pinned definition has its chart's range resolved, so it differs from the Synthesizer of the same generation.
    pinned: bool,
}

/// Where the definition of a synthesis is found.
#[derive(Debug, PartialEq, Eq)]
enum DefinitionSource {
    /// The Synthesizer as it is now.
    Present,
    /// The revision to which the synthesis is pinned.
    PinnedRevision,
    /// The revision that was the newest at the dispatch. The Synthesizer has been edited since.
    RevisionAtDispatch,
}

impl DefinitionSource {
    fn of(synthesis: &Synthesis, present: &Synthesizer) -> Self {
        if synthesis.pinned {
            return Self::PinnedRevision;
        }
        let is_same_object = meta::uid(&present.metadata) == synthesis.synthesizer_uid;
        if is_same_object && meta::generation(&present.metadata) == synthesis.observed_synthesizer_generation {
            return Self::Present;
        }

        // A later edit gets a synthesis of its own, so that it cannot bypass a rollout and its revision is recorded.
        let has_revision = is_same_object && synthesis.revision > 0;
        if has_revision || present.spec.rollout.is_some() || synthesis.refresh {
            Self::RevisionAtDispatch
        } else {
            Self::Present
        }
    }
}

/// A cache of definitions. An entry never goes stale, since each edit of a Synthesizer makes a new generation.
#[derive(Default)]
pub struct Definitions(RefCell<HashMap<CacheKey, Rc<Synthesizer>>>);

impl Definitions {
    /// The definition that a synthesis is to render. It is found from the status, since a message is not trusted.
    pub async fn get(
        &self,
        context: &Context,
        composition: &Composition,
        synthesis: &Synthesis,
    ) -> Result<Rc<Synthesizer>, Problem> {
        let wanted = CacheKey {
            uid: synthesis.synthesizer_uid.clone(),
            generation: synthesis.observed_synthesizer_generation,
            pinned: synthesis.pinned,
        };
        if let Some(cached) = self.0.borrow().get(&wanted) {
            return Ok(cached.clone());
        }

        let present = read_present(context, composition).await?;
        let name = Key::of(&present.metadata).name;
        let definition = match DefinitionSource::of(synthesis, &present) {
            DefinitionSource::Present => present,
            DefinitionSource::PinnedRevision => read_revision(context, &name, synthesis.revision).await?,
            DefinitionSource::RevisionAtDispatch => {
                // Several generations can share a revision, and the run must report the one that was dispatched.
                let mut definition = read_revision(context, &name, synthesis.revision).await?;
                definition.metadata.uid = Some(wanted.uid);
                definition.metadata.generation = Some(wanted.generation);
                definition
            }
        };

        let found = CacheKey {
            uid: meta::uid(&definition.metadata).into(),
            generation: meta::generation(&definition.metadata),
            pinned: synthesis.pinned,
        };
        let definition = Rc::new(definition);
        let mut cache = self.0.borrow_mut();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(found, definition.clone());
        Ok(definition)
    }
}

/// The Synthesizer that a Composition picks, as it is now.
async fn read_present(context: &Context, composition: &Composition) -> Result<Synthesizer, Problem> {
    let reference = &composition.spec.synthesizer;
    let candidates = read_candidates(context, &reference.name).await;
    let candidates = candidates.map_err(|error| Problem::request_failed("read the Synthesizer", &error))?;

    let by_name: BTreeMap<_, _> = candidates.into_iter().map(|one| (Key::of(&one.metadata).name, one)).collect();
    selector::pick_synthesizer(reference, &by_name).cloned().map_err(Problem::permanent)
}

/// The Synthesizer of this name. A Composition that gives no name selects by labels, so then these are all of them.
async fn read_candidates(context: &Context, name: &str) -> Result<Vec<Synthesizer>, Error> {
    if name.is_empty() {
        let source = Source { path: Path::all::<Synthesizer>(""), metadata_only: false };
        let (all, _) = context.home.list(&source, |json| serde_json::from_str(json).ok()).await?;
        return Ok(all);
    }
    Ok(records::get(&context.home, &Key::new("", name)).await?.into_iter().collect())
}

/// A Synthesizer at a revision. If its chart's version is a range, the first worker that needs the revision resolves
/// the range and records the version, so that all Compositions get the same chart.
pub async fn read_revision(context: &Context, synthesizer: &str, number: i64) -> Result<Synthesizer, Problem> {
    loop {
        let revision = match revisions::get(&context.home, synthesizer, number).await {
            Ok(Some(revision)) => revision,
            Ok(None) => {
                return Err(Problem::Permanent(format!(
                    "revision {number} of Synthesizer {synthesizer} does not exist"
                )));
            }
            Err(error) => return Err(Problem::request_failed(&format!("read revision {number}"), &error)),
        };

        let definition = as_synthesizer(&revision);
        let Runtime::Chart(chart) = Runtime::of(&definition.spec) else { return Ok(definition) };
        let is_resolved = meta::annotation(&revision.metadata, keys::CHART_VERSION).is_some();
        if is_resolved || !helm::has_range(chart) {
            return Ok(definition);
        }

        // Whether this worker's version is recorded or another's, the next round reads it back.
        let version = helm::resolve_range(chart, meta::uid(&revision.metadata), context.config.run_timeout).await?;
        let patch = json!({"metadata": {"annotations": {keys::CHART_VERSION: version}}});
        if let Err(error) = records::patch::<SynthesizerRevision>(&context.home, &revision.metadata, patch).await
            && error.code() != 409
        {
            return Err(Problem::request_failed("record the chart's version", &error));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn present(uid: &str, generation: i64, spec: Value) -> Synthesizer {
        serde_json::from_value(json!({"metadata": {"uid": uid, "generation": generation}, "spec": spec})).unwrap()
    }

    /// A synthesis that was dispatched for generation 1 of the Synthesizer `a`.
    fn dispatched(revision: i64) -> Synthesis {
        Synthesis { synthesizer_uid: "a".into(), observed_synthesizer_generation: 1, revision, ..Default::default() }
    }

    #[test]
    fn an_unchanged_synthesizer_is_rendered_as_it_is_unless_the_synthesis_is_pinned() {
        let unchanged = present("a", 1, json!({}));
        assert_eq!(DefinitionSource::of(&dispatched(1), &unchanged), DefinitionSource::Present);
        let pinned = Synthesis { pinned: true, ..dispatched(1) };
        assert_eq!(DefinitionSource::of(&pinned, &unchanged), DefinitionSource::PinnedRevision);
    }

    #[test]
    fn a_later_edit_is_not_rendered_early() {
        let refresh = Synthesis { refresh: true, ..dispatched(0) };
        for (synthesis, present) in [
            (dispatched(1), present("a", 2, json!({}))),
            (dispatched(0), present("a", 2, json!({"rollout": {}}))),
            (refresh, present("b", 1, json!({}))),
        ] {
            assert_eq!(DefinitionSource::of(&synthesis, &present), DefinitionSource::RevisionAtDispatch);
        }
    }

    #[test]
    fn without_a_revision_to_go_back_to_the_present_synthesizer_is_rendered() {
        assert_eq!(DefinitionSource::of(&dispatched(0), &present("a", 2, json!({}))), DefinitionSource::Present);
        assert_eq!(DefinitionSource::of(&dispatched(1), &present("b", 1, json!({}))), DefinitionSource::Present);
    }
}
