//! Finds the Compositions that some files bear on.

use std::collections::{BTreeMap, HashSet};

use rondo_api::{Composition, Symphony, Synthesizer};
use rondo_cluster::{Cluster, Path, Source};
use rondo_inspect::records::Synthesizers;
use rondo_objects::identity::Key;
use rondo_objects::meta;
use rondo_objects::selector::{self, Shard};
use rondo_schedule::symphony;
use rondo_status::{dependencies, inputs};
use rondo_store::records::Kind;
use rondo_typed::member;

use super::overlay::Overlay;
use super::{Diagnostic, instances};

/// What the files do to a Composition itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CompositionAction {
    /// It is deleted, or its Symphony drops it.
    Deleted,
    /// It is new.
    Created,
    /// It exists, and goes on to.
    Kept,
}

/// A Composition as it would be.
pub struct Candidate {
    pub composition: Composition,
    /// The index of the given object that it is, or is a variation or the instance of.
    pub source: Option<usize>,
    pub action: CompositionAction,
}

pub async fn list<K: Kind>(home: &Cluster, namespace: &str, keep: impl Fn(&K) -> bool) -> Result<Vec<K>, Diagnostic> {
    let source = Source { path: Path::all::<K>(namespace), metadata_only: false };
    let listed = home.list(&source, |json| serde_json::from_str(json).ok().filter(&keep)).await;
    listed
        .map(|(all, _)| all)
        .map_err(|error| Diagnostic::new(None, "", format!("cannot list {}: {error}", K::plural(&()))))
}

/// The Synthesizers before and after the files are applied, and the Compositions that a changed object bears on.
pub async fn find(
    home: &Cluster,
    overlay: &Overlay,
    shard: &Shard,
) -> Result<([Synthesizers; 2], Vec<Candidate>), Diagnostic> {
    let (given, named) = (&overlay.given, |one: Synthesizer| (Key::of(&one.metadata).name, one));
    let before: Synthesizers = list(home, "", |_| true).await?.into_iter().map(named).collect();
    let mut after = before.clone();
    after.extend(given.all("Synthesizer")?.into_iter().map(|(_, one)| named(one)));

    let reads_a_change = |composition: &Composition| {
        let picked = [&before, &after].map(|all| selector::pick_synthesizer(&composition.spec.synthesizer, all).ok());
        let mut refs = picked[1].iter().flat_map(|synthesizer| &synthesizer.spec.refs);
        picked.iter().flatten().any(|one| overlay.changes(given.position("Synthesizer", &Key::of(&one.metadata))))
            // Another Synthesizer has gained its labels too.
            || picked[0].is_some() != picked[1].is_some()
            || refs.any(|reference| {
                if reference.resource.selector.is_some() {
                    return overlay.changed().any(|(object, _)| object.kind.kind == reference.resource.kind);
                }
                let bound = inputs::bound(reference, composition);
                overlay.changes(bound.and_then(|key| given.find(&inputs::kind(reference), &key)).map(|(index, _)| index))
            })
    };
    let mut symphonies = given.all::<Symphony>("Symphony")?;
    symphonies.retain(|(index, _)| overlay.changes(Some(*index)));
    let belongs = |composition: &Composition, symphony: &Symphony| {
        meta::controller(&composition.metadata, "Symphony").is_some_and(|one| one.uid == meta::uid(&symphony.metadata))
    };
    let keep = |one: &Composition| reads_a_change(one) || symphonies.iter().any(|(_, owner)| belongs(one, owner));
    let is_input = |kind: &str| after.values().flat_map(|one| &one.spec.refs).any(|one| one.resource.kind == kind);
    let live = match overlay.changed().any(|(object, _)| object.kind.kind != "Composition" || is_input("Composition")) {
        true => list(home, shard.namespace.as_deref().unwrap_or_default(), keep).await?,
        false => Vec::new(),
    };

    let mut found = BTreeMap::new();
    let mut add = |composition: Composition, source, action| {
        found.insert(Key::of(&composition.metadata), Candidate { composition, source, action });
    };
    for composition in live.iter().filter(|one| reads_a_change(one)) {
        add(
            composition.clone(),
            given.position("Composition", &Key::of(&composition.metadata)),
            CompositionAction::Kept,
        );
    }
    for (index, symphony) in &symphonies {
        let members: Vec<_> = live.iter().filter(|one| belongs(one, symphony)).cloned().collect();
        let foreseen = symphony::foresee(symphony, members.clone());
        if !foreseen.error.is_empty() {
            return Err(Diagnostic::new(Some(*index), "/spec/variations", foreseen.error));
        }
        for member in foreseen.members.into_iter().filter(|member| !members.contains(member)) {
            let action = if member.metadata.resource_version.is_none() {
                CompositionAction::Created
            } else {
                CompositionAction::Kept
            };
            add(member, Some(*index), action);
        }
        foreseen.deleted.into_iter().for_each(|member| add(member, Some(*index), CompositionAction::Deleted));
    }
    for (index, composition) in given.all("Composition")?.into_iter().filter(|(at, _)| overlay.changes(Some(*at))) {
        add(
            composition,
            Some(index),
            if overlay.before[index].is_null() { CompositionAction::Created } else { CompositionAction::Kept },
        );
    }
    for (index, synthesizer) in given.all("Synthesizer")?.into_iter().filter(|(at, _)| overlay.changes(Some(*at))) {
        instances::check_api(home, given, index, &synthesizer).await?;
    }
    for (index, synthesizer, crd) in instances::among(given, after.values()) {
        let (instance, fault) =
            (given.object(index), |why: String| Diagnostic::new(Some(index), "/metadata/name", why));
        if !overlay.changes(Some(index)) {
            continue;
        }
        let key = member::key(rondo_objects::json::text(instance, "/kind"), &Key::of_live(instance));
        let existing = home.get::<Composition>(&Path::of::<Composition>(&key)).await;
        let existing = existing.map_err(|error| fault(format!("cannot read Composition {key}: {error}")))?;
        if existing.as_ref().is_some_and(|one| member::crd_of(one) != Some(&crd)) {
            return Err(fault(format!("Composition {key} exists and is not this instance's")));
        }
        let action = if existing.is_some() { CompositionAction::Kept } else { CompositionAction::Created };
        add(instances::composition(instance, &crd, synthesizer, existing.as_ref()), Some(index), action);
    }
    let ours = |one: &Candidate| shard.holds(&one.composition.metadata) && !meta::deleting(&one.composition.metadata);
    Ok(([before, after], found.into_values().filter(ours).collect()))
}

/// The Compositions of one Synthesizer.
pub async fn members(
    home: &Cluster,
    shard: &Shard,
    all: &Synthesizers,
    name: &str,
) -> Result<Vec<Candidate>, Diagnostic> {
    let picks = |one: &Composition| {
        selector::pick_synthesizer(&one.spec.synthesizer, all)
            .is_ok_and(|picked| Key::of(&picked.metadata).name == name)
    };
    let keep = |one: &Composition| picks(one) && shard.holds(&one.metadata) && !meta::deleting(&one.metadata);
    let members = list(home, shard.namespace.as_deref().unwrap_or_default(), keep).await?;
    Ok(members
        .into_iter()
        .map(|composition| Candidate { composition, source: None, action: CompositionAction::Kept })
        .collect())
}

/// The candidates in rounds, each after those that it depends on. A cycle goes last.
pub fn in_rounds(mut waiting: Vec<Candidate>) -> Vec<Vec<Candidate>> {
    let mut rounds = Vec::new();
    while !waiting.is_empty() {
        let keys: HashSet<_> = waiting.iter().map(|one| Key::of(&one.composition.metadata)).collect();
        let free = |one: &mut Candidate| dependencies::of(&one.composition).all(|key| !keys.contains(&key));
        let round: Vec<_> = waiting.extract_if(.., free).collect();
        rounds.push(if round.is_empty() { std::mem::take(&mut waiting) } else { round });
    }
    rounds
}
