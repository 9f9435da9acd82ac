//! Reads and creates the revisions of a Synthesizer.

use rondo_api::{Synthesizer, SynthesizerRevision};
use rondo_cluster::{Cluster, Error, Path, Verb};
use rondo_objects::identity::{Key, numbered, suffixed};
use rondo_objects::meta;

use crate::records;

/// What came of [`create`].
pub enum Creation {
    /// The revision as the server has stored it.
    Created(Box<SynthesizerRevision>),
    /// The revision was made from an outdated view. This is the Synthesizer as it is now, if it still exists.
    Outdated(Option<Box<Synthesizer>>),
}

/// A Synthesizer's revision with this number, if it exists.
pub async fn get(home: &Cluster, synthesizer: &str, number: i64) -> Result<Option<SynthesizerRevision>, Error> {
    let mut names = vec![numbered(synthesizer, number)];
    // Release 0.2.0 stored the revisions of a very long name without a digest.
    names.push(suffixed(synthesizer, &number.to_string(), 253));
    names.dedup();

    for name in names {
        if let Some(found) = records::get::<SynthesizerRevision>(home, &Key::new("", &name)).await?
            && found.spec.synthesizer == synthesizer
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Creates a revision, unless its Synthesizer has changed. It would then follow a newer revision, and undo that.
pub async fn create(home: &Cluster, revision: &SynthesizerRevision) -> Result<Creation, Error> {
    let spec = &revision.spec;
    let fresh = records::get::<Synthesizer>(home, &Key::new("", &spec.synthesizer)).await?;
    let is_unchanged = fresh.as_ref().is_some_and(|Synthesizer { metadata, .. }| {
        spec.synthesizer_uid == meta::uid(metadata) && spec.generation == meta::generation(metadata)
    });
    if !is_unchanged {
        return Ok(Creation::Outdated(fresh.map(Box::new)));
    }
    let path = Path::all::<SynthesizerRevision>("").with("fieldManager", "rondo");
    Ok(Creation::Created(home.write(Verb::Create, &path, revision).await?))
}
