//! The instances among an author's files, and those that a change of an API bears on.

use rondo_api::{Composition, Synthesizer};
use rondo_cluster::{Cluster, Path, Source};
use rondo_objects::identity::{self, Key, subject};
use rondo_objects::words::count;
use rondo_typed::instance::Instance;
use rondo_typed::{definition, member, upkeep};
use serde::Deserialize;
use serde_json::Value;

use super::{Diagnostic, FileObjects};

/// The index of each given instance, with the Synthesizer that defines its kind and the name of its CRD.
pub fn among<'a>(
    given: &FileObjects,
    synthesizers: impl Iterator<Item = &'a Synthesizer> + Clone,
) -> Vec<(usize, &'a Synthesizer, String)> {
    let defined = |index: usize| {
        let kind = subject(given.object(index), "").kind;
        let apis = synthesizers.clone().filter_map(|one| Some((one, one.spec.api.as_ref()?)));
        let claimants = apis.filter(|(_, api)| identity::is_kind(&kind, &api.group, &api.kind));
        let is_refused = |one: &Synthesizer| one.status.api.as_ref().is_some_and(|api| api.cause.is_some());
        let (synthesizer, api) = claimants.min_by_key(|(one, _)| is_refused(one))?;
        Some((index, synthesizer, definition::name(api)))
    };
    given.indexes().into_iter().filter_map(defined).collect()
}

/// The Composition that an instance would have, before its API has had its say.
pub fn composition(instance: &Value, crd: &str, synthesizer: &Synthesizer, own: Option<&Composition>) -> Composition {
    let mut composition = member::of(instance, crd, &Key::of(&synthesizer.metadata).name, own);
    let changed = own.is_none_or(|own| own.spec != composition.spec);
    *composition.metadata.generation.get_or_insert(0) += i64::from(changed);
    composition.metadata.uid.get_or_insert_with(|| rondo_objects::json::text(instance, "/metadata/uid").into());
    composition
}

/// Refuses the given Synthesizer at `index` if Rondo would not serve its API.
pub async fn check_api(
    home: &Cluster,
    given: &FileObjects,
    index: usize,
    synthesizer: &Synthesizer,
) -> Result<(), Diagnostic> {
    let fault = |why: String| Diagnostic::new(Some(index), "/spec/api", why);
    let Some(api) = &synthesizer.spec.api else { return Ok(()) };
    let (name, wanted) = (definition::name(api), definition::crd(api).map_err(|flaw| fault(flaw.message))?);
    let unreadable = |error| fault(format!("cannot tell what would become of {name}: {error}"));
    let Some(live) = home.get::<Value>(&Path::crd(&name)).await.map_err(unreadable)? else { return Ok(()) };
    match upkeep::owner(&live) {
        "" => return Err(fault(format!("{name} exists, and is not Rondo's to take over"))),
        first if first != Key::of(&synthesizer.metadata).name => {
            return Err(fault(format!("Synthesizer {first} has defined {name} first")));
        }
        _ => {}
    }
    let kind = upkeep::kind(&live);
    let path = Path::collection(&kind.api_version, rondo_objects::json::text(&live, "/spec/names/plural"), "");
    let as_given = |json: &str| {
        let one: Instance = serde_json::from_str(json).ok()?;
        given.find(&kind, &Key::of(&one.metadata)).map_or(Some(one), |(_, one)| Instance::deserialize(one).ok())
    };
    let (instances, _) = home.list(&Source { path, metadata_only: false }, as_given).await.map_err(unreadable)?;
    match upkeep::broken(&wanted, &live, instances.iter()).as_slice() {
        [] => Ok(()),
        broken => {
            Err(fault(format!("the schema would break {}: {}", count(broken.len(), "instance"), broken.join("; "))))
        }
    }
}
