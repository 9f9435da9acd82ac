//! Finds the Compositions that a change affects.

use std::collections::{BTreeMap, HashSet};

use rondo_api::{Composition, Symphony, Synthesizer};
use rondo_cluster::{Cluster, Path, Source};
use rondo_inspect::records::Synthesizers;
use rondo_objects::identity::Key;
use rondo_objects::json::text;
use rondo_objects::meta;
use rondo_objects::selector::{self, Shard};
use rondo_schedule::symphony;
use rondo_status::dependencies;
use rondo_store::records::{self, Kind};
use rondo_typed::member;

use super::api_check::check_api;
use super::overlay::Overlay;
use crate::Diagnostic;
use crate::instances::{self, FileInstance};

/// What a change does to a Composition itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CompositionAction {
    /// The Composition is deleted, or its Symphony drops it.
    Deleted,
    /// The Composition is new.
    Created,
    /// The Composition exists before and after the change.
    Kept,
}

/// An affected Composition, as it would be after the change.
pub struct Candidate {
    pub composition: Composition,
    /// The index in the files of the Composition, or of the Symphony or instance that it was made from.
    pub source: Option<usize>,
    pub action: CompositionAction,
}

/// What some files affect.
pub struct Affected {
    /// All Synthesizers as they are now.
    pub old_synthesizers: Synthesizers,
    /// All Synthesizers once the files are applied.
    pub synthesizers: Synthesizers,
    pub candidates: Vec<Candidate>,
}

/// Finds the Compositions that the files create, change or delete, and those whose Synthesizer or inputs they change.
pub async fn find(home: &Cluster, overlay: &Overlay, shard: &Shard) -> Result<Affected, Diagnostic> {
    let with_name = |synthesizer: Synthesizer| (Key::of(&synthesizer.metadata).name, synthesizer);
    let old_synthesizers: Synthesizers = list(home, "", |_| true).await?.into_iter().map(with_name).collect();
    let mut synthesizers = old_synthesizers.clone();
    synthesizers.extend(overlay.after.all("Synthesizer")?.into_iter().map(|(_, synthesizer)| with_name(synthesizer)));

    let search = Search { home, overlay, old_synthesizers: &old_synthesizers, synthesizers: &synthesizers };
    let mut by_key = BTreeMap::new();
    for candidate in search.candidates(shard).await? {
        by_key.insert(Key::of(&candidate.composition.metadata), candidate);
    }
    let candidates = by_key.into_values().filter(|candidate| is_active_in(shard, &candidate.composition)).collect();
    Ok(Affected { old_synthesizers, synthesizers, candidates })
}

struct Search<'a> {
    home: &'a Cluster,
    overlay: &'a Overlay,
    old_synthesizers: &'a Synthesizers,
    synthesizers: &'a Synthesizers,
}

impl Search<'_> {
    /// A Composition may be found more than once. The last find is the one that has the files' changes.
    async fn candidates(&self, shard: &Shard) -> Result<Vec<Candidate>, Diagnostic> {
        let files = &self.overlay.after;
        let symphonies = self.overlay.changed_of_kind::<Symphony>("Symphony")?;
        let live = self.list_live(shard, &symphonies).await?;

        let mut found = Vec::new();
        for composition in live.iter().filter(|composition| self.reads_a_change(composition)) {
            let source = files.position("Composition", &Key::of(&composition.metadata));
            found.push(Candidate { composition: composition.clone(), source, action: CompositionAction::Kept });
        }
        for (index, symphony) in &symphonies {
            found.extend(changed_members(*index, symphony, &live)?);
        }
        for (index, composition) in self.overlay.changed_of_kind("Composition")? {
            let action = created_unless(!self.overlay.before(index).is_null());
            found.push(Candidate { composition, source: Some(index), action });
        }

        for (index, synthesizer) in self.overlay.changed_of_kind("Synthesizer")? {
            check_api(self.home, files, &synthesizer)
                .await
                .map_err(|error| Diagnostic::new(Some(index), "/spec/api", error))?;
        }
        for instance in instances::in_files(files, self.synthesizers.values()) {
            if self.overlay.changes(Some(instance.index)) {
                found.push(self.composition_of(&instance).await?);
            }
        }
        Ok(found)
    }

    /// The live Compositions that read a changed object, or are members of one of these Symphonies.
    async fn list_live(&self, shard: &Shard, symphonies: &[(usize, Symphony)]) -> Result<Vec<Composition>, Diagnostic> {
        // A fleet is slow to list, and files that change only Compositions affect no others unless those read them.
        let compositions_are_inputs =
            is_input_kind(self.synthesizers, "Composition") || self.synthesizers.values().any(may_look_up_compositions);
        let mut changed = self.overlay.changed_objects();
        if !changed.any(|(object, _)| object.kind.kind != "Composition" || compositions_are_inputs) {
            return Ok(Vec::new());
        }

        let is_affected = |composition: &Composition| {
            self.reads_a_change(composition) || symphonies.iter().any(|(_, symphony)| is_member(composition, symphony))
        };
        list(self.home, shard.namespace.as_deref().unwrap_or_default(), is_affected).await
    }

    /// Whether the files change a Composition's Synthesizer, one of its inputs, or something that it has looked up.
    fn reads_a_change(&self, composition: &Composition) -> bool {
        let old = selector::pick_synthesizer(&composition.spec.synthesizer, self.old_synthesizers).ok();
        let new = selector::pick_synthesizer(&composition.spec.synthesizer, self.synthesizers).ok();
        match (old, new) {
            (None, None) => false,
            // For example, a second Synthesizer has gained the labels that the Composition selects.
            (Some(_), None) | (None, Some(_)) => true,
            (Some(old), Some(new)) => {
                self.changes_synthesizer(old)
                    || self.changes_synthesizer(new)
                    || new.spec.refs.iter().any(|reference| self.overlay.changes_input(composition, reference))
                    || self.overlay.changes_lookup(composition)
            }
        }
    }

    fn changes_synthesizer(&self, synthesizer: &Synthesizer) -> bool {
        self.overlay.changes(self.overlay.after.position("Synthesizer", &Key::of(&synthesizer.metadata)))
    }

    async fn composition_of(&self, instance: &FileInstance<'_>) -> Result<Candidate, Diagnostic> {
        let at_name = |message: String| Diagnostic::new(Some(instance.index), "/metadata/name", message);
        let key = member::key(text(instance.object, "/kind"), &Key::of_live(instance.object));
        let existing = records::get::<Composition>(self.home, &key)
            .await
            .map_err(|error| at_name(format!("cannot read Composition {key}: {error}")))?;
        if let Some(existing) = &existing
            && member::crd_of(existing) != Some(&instance.crd)
        {
            return Err(at_name(format!("Composition {key} exists and is not this instance's")));
        }
        Ok(Candidate {
            composition: instance.composition(existing.as_ref()),
            source: Some(instance.index),
            action: created_unless(existing.is_some()),
        })
    }
}

/// The members that the Symphony at `index` of the files would create, change or delete.
fn changed_members(index: usize, symphony: &Symphony, live: &[Composition]) -> Result<Vec<Candidate>, Diagnostic> {
    let source = Some(index);
    let members: Vec<_> = live.iter().filter(|composition| is_member(composition, symphony)).cloned().collect();
    let foreseen = symphony::foresee(symphony, members.clone());
    if !foreseen.error.is_empty() {
        return Err(Diagnostic::new(source, "/spec/variations", foreseen.error));
    }

    let mut changed = Vec::new();
    for composition in foreseen.members {
        if !members.contains(&composition) {
            let action = created_unless(composition.metadata.resource_version.is_some());
            changed.push(Candidate { composition, source, action });
        }
    }
    for composition in foreseen.deleted {
        changed.push(Candidate { composition, source, action: CompositionAction::Deleted });
    }
    Ok(changed)
}

fn created_unless(exists: bool) -> CompositionAction {
    if exists { CompositionAction::Kept } else { CompositionAction::Created }
}

fn is_member(composition: &Composition, symphony: &Symphony) -> bool {
    meta::controller(&composition.metadata, "Symphony").is_some_and(|owner| owner.uid == meta::uid(&symphony.metadata))
}

/// Whether a Composition belongs to the shard and is not being deleted.
fn is_active_in(shard: &Shard, composition: &Composition) -> bool {
    shard.holds(&composition.metadata) && !meta::deleting(&composition.metadata)
}

/// Whether a Synthesizer's function could look up a Composition. Only a template shows what it asks for.
fn may_look_up_compositions(synthesizer: &Synthesizer) -> bool {
    let spec = &synthesizer.spec;
    spec.template.as_ref().is_none_or(|template| template.contains("lookup")) || spec.outputs.contains("lookup")
}

/// Whether any Synthesizer has a ref to this kind.
pub fn is_input_kind(synthesizers: &Synthesizers, kind: &str) -> bool {
    let mut refs = synthesizers.values().flat_map(|synthesizer| &synthesizer.spec.refs);
    refs.any(|reference| reference.resource.kind == kind)
}

/// The Compositions that use the Synthesizer of this name.
pub async fn users_of(
    home: &Cluster,
    shard: &Shard,
    synthesizers: &Synthesizers,
    name: &str,
) -> Result<Vec<Candidate>, Diagnostic> {
    let is_user = |composition: &Composition| {
        let picked = selector::pick_synthesizer(&composition.spec.synthesizer, synthesizers);
        picked.is_ok_and(|picked| Key::of(&picked.metadata).name == name) && is_active_in(shard, composition)
    };
    let users = list(home, shard.namespace.as_deref().unwrap_or_default(), is_user).await?;
    let kept = |composition| Candidate { composition, source: None, action: CompositionAction::Kept };
    Ok(users.into_iter().map(kept).collect())
}

/// Lists one of Rondo's kinds. `keep` is applied page by page, so that a whole fleet is never in memory.
pub async fn list<K: Kind>(home: &Cluster, namespace: &str, keep: impl Fn(&K) -> bool) -> Result<Vec<K>, Diagnostic> {
    let source = Source { path: Path::all::<K>(namespace), metadata_only: false };
    match home.list(&source, |json| serde_json::from_str(json).ok().filter(&keep)).await {
        Ok((objects, _)) => Ok(objects),
        Err(error) => Err(Diagnostic::general(format!("cannot list {}: {error}", K::plural(&())))),
    }
}

/// Sorts candidates into rounds, so that each comes after those that it depends on. Cycles share the last round.
pub fn in_rounds(mut waiting: Vec<Candidate>) -> Vec<Vec<Candidate>> {
    let mut rounds = Vec::new();
    while !waiting.is_empty() {
        let keys: HashSet<_> = waiting.iter().map(|candidate| Key::of(&candidate.composition.metadata)).collect();
        let is_unblocked =
            |candidate: &mut Candidate| dependencies::of(&candidate.composition).all(|key| !keys.contains(&key));
        let round: Vec<_> = waiting.extract_if(.., is_unblocked).collect();
        if round.is_empty() {
            rounds.push(waiting);
            break;
        }
        rounds.push(round);
    }
    rounds
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depending_on(name: &str, dependency: Option<&str>) -> Candidate {
        let mut composition = Composition::default();
        composition.metadata.name = Some(name.into());
        if let Some(dependency) = dependency {
            composition.spec.depends_on.push(Default::default());
            composition.spec.depends_on[0].name = dependency.into();
        }
        Candidate { composition, source: None, action: CompositionAction::Kept }
    }

    #[test]
    fn dependencies_come_first_and_cycles_last() {
        let rounds = in_rounds(vec![
            depending_on("hen", Some("egg")),
            depending_on("egg", Some("hen")),
            depending_on("web", Some("database")),
            depending_on("database", None),
        ]);
        let name = |candidate: &Candidate| Key::of(&candidate.composition.metadata).name;
        let names: Vec<Vec<_>> = rounds.iter().map(|round| round.iter().map(name).collect()).collect();
        assert_eq!(names, [vec!["database"], vec!["web"], vec!["hen", "egg"]]);
    }
}
