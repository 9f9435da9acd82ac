//! Finds what is not ready in the cluster of `rondo dev`.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use rondo_api::{Composition, Symphony, Synthesizer, phases, reasons};
use rondo_cluster::{Cluster, Path};
use rondo_inspect::status::Row;
use rondo_inspect::{records, rollout};
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::selector::{self, Shard};
use rondo_schedule::owed::{self, Surroundings};
use rondo_schedule::rollout::{History, Source};
use rondo_typed::definition;
use rondo_typed::instance::Instance;

use crate::screen;

/// One look at all of Rondo's objects in a shard.
pub struct Survey {
    /// How many Compositions there are.
    pub compositions: usize,
    pub unready: Vec<Unready>,
}

/// An API, instance, Symphony, rollout or Composition that is not ready.
pub struct Unready {
    pub description: String,
    /// Whether waiting will not help.
    pub needs_a_person: bool,
}

impl Unready {
    fn new(description: &str, needs_a_person: bool) -> Self {
        Self { description: screen::printable(description), needs_a_person }
    }
}

impl Survey {
    /// A Composition counts as ready only if it also passes `test`.
    pub async fn take(cluster: &Cluster, shard: &Shard, test: &impl Fn(&Composition) -> bool) -> Result<Self> {
        let namespace = shard.namespace.as_deref().unwrap_or_default();
        // Instances and Symphonies are read first, because one that is up to date has created its Compositions.
        let mut unready = unready_apis_and_instances(cluster, namespace).await?;
        let mut symphonies = records::list::<Symphony>(cluster, Path::all::<Symphony>(namespace)).await?;
        let mut compositions = records::list::<Composition>(cluster, Path::all::<Composition>(namespace)).await?;
        let synthesizers = records::synthesizers(cluster, "").await?;
        let synthesizers: BTreeMap<_, _> = synthesizers.into_iter().map(|(name, one)| (name, Rc::new(one))).collect();
        let histories = records::histories(cluster).await?;
        symphonies.retain(|symphony| shard.holds(&symphony.metadata));
        compositions.retain(|composition| shard.holds(&composition.metadata));

        unready.extend(symphonies.iter().filter_map(unready_symphony));

        let synthesizer_of =
            |composition: &Composition| selector::pick_synthesizer(&composition.spec.synthesizer, &synthesizers).ok();
        for (name, synthesizer) in &synthesizers {
            let mut in_use = compositions.iter().filter_map(synthesizer_of);
            if synthesizer.spec.rollout.is_some() && in_use.any(|used| used.metadata.name.as_ref() == Some(name)) {
                unready.extend(unfinished_rollout(name, synthesizer));
            }
        }

        let no_history = History::default();
        for composition in &compositions {
            // In a cluster that outlives `dev`, a ready Composition may owe a synthesis to a changed Synthesizer.
            let is_behind = synthesizer_of(composition).is_some_and(|synthesizer| {
                let history = histories.get(&Key::of(&synthesizer.metadata).name).unwrap_or(&no_history);
                owes_a_synthesis(composition, &Source::of(composition, synthesizer, history))
            });
            let row = Row::of(composition);
            if row.status != reasons::READY || is_behind || !test(composition) {
                let needs_a_person = composition.status.hold.is_some() || composition.spec.suspend || row.stalled;
                let description = format!("Composition {}: {}: {}", row.key(), row.status, row.message);
                unready.push(Unready::new(&description, needs_a_person));
            }
        }
        Ok(Self { compositions: compositions.len(), unready })
    }
}

/// The APIs that are not served as they are written, and the instances that are not ready.
async fn unready_apis_and_instances(cluster: &Cluster, namespace: &str) -> Result<Vec<Unready>> {
    let mut unready = Vec::new();
    for (name, Synthesizer { spec, status, .. }) in records::synthesizers(cluster, "").await? {
        let Some((api, api_status)) = spec.api.zip(status.api) else { continue };
        if let Some(cause) = api_status.cause {
            let description = format!("Synthesizer {name}: {}: {}", cause.reason, cause.message);
            unready.push(Unready::new(&description, cause.reason != reasons::RECONCILING));
        } else if let Some(resource) = cluster.resolve(&definition::kind(&api)).await? {
            let instances: Vec<Instance> = records::list(cluster, resource.collection(namespace)).await?;
            unready.extend(instances.iter().filter_map(unready_instance));
        }
    }
    Ok(unready)
}

fn unready_instance(Instance { kind, metadata, status, .. }: &Instance) -> Option<Unready> {
    let name = format!("{kind} {}", Key::of(metadata));
    let is_seen = status.observed_generation == meta::generation(metadata) && !status.conditions.is_empty();
    match status.conditions.iter().find(|condition| condition.status == "True") {
        Some(condition) if is_seen && condition.r#type == "Ready" => None,
        Some(condition) if is_seen => {
            let description = format!("{name}: {}: {}", condition.reason, condition.message);
            Some(Unready::new(&description, condition.reason != reasons::RECONCILING))
        }
        _ => Some(Unready::new(&format!("{name}: Unseen: Rondo has not seen this generation yet"), is_seen)),
    }
}

fn unready_symphony(Symphony { metadata, status, .. }: &Symphony) -> Option<Unready> {
    let has_failed = !status.error.is_empty();
    if status.observed_generation == meta::generation(metadata) && !has_failed {
        return None;
    }
    Some(Unready::new(&format!("Symphony {}: {}", Key::of(metadata), status.error), has_failed))
}

fn unfinished_rollout(name: &str, synthesizer: &Synthesizer) -> Option<Unready> {
    let rollout::RolloutSummary { phase, message } = rollout::summary(synthesizer);
    if phase == phases::COMPLETE {
        return None;
    }
    let is_moving = phase == phases::PROGRESSING || phase == phases::ROLLING_BACK;
    Some(Unready::new(&format!("Synthesizer {name}: {phase}: {message}"), !is_moving))
}

fn owes_a_synthesis(composition: &Composition, source: &Source) -> bool {
    let surroundings = Surroundings {
        source,
        inputs: &composition.status.input_revisions,
        missing: Vec::new(),
        rewound: Vec::new(),
        blocked: None,
    };
    owed::trigger(composition, &surroundings).is_some()
}
