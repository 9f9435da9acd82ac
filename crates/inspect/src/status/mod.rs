//! How Compositions stand.

mod detail;
mod live;
mod manifest;
mod row;

use std::collections::HashMap;

use anyhow::{Result, anyhow};
pub use detail::{Detail, Group, Health, Part, State};
pub use manifest::{Manifest, has_unmarked_secrets};
use rondo_api::{Composition, Synthesizer};
use rondo_cluster::Cluster;
use rondo_objects::identity::{self, Key};
use rondo_objects::selector;
use rondo_schedule::rollout::History;
use rondo_slices::entry::Entry;
use rondo_slices::stored;
use rondo_store::sealing;
use rondo_store::targets::Targets;
pub use row::{Row, Standing};

use crate::{Installation, records};

/// Reads what belongs to a Composition, with a person's own credentials.
pub struct Reader {
    /// The cluster that holds the Compositions.
    pub home: Cluster,
    /// The Rondo that looks after them.
    pub installation: Installation,
    targets: Targets,
}

impl Reader {
    /// Nothing is sent yet.
    pub fn new(home: Cluster, installation: Installation) -> Self {
        let targets = Targets::new(
            home.clone(),
            installation.remote.clone(),
            rondo_store::Tenancy::default(),
            rondo_functions::read::first_as_json,
        );
        Self { home, installation, targets }
    }

    /// A Composition with all of its parts. What the reader may not see is left out, and said.
    pub async fn detail(&self, composition: &Composition) -> Detail {
        let ((synthesizer, history), entries) = tokio::join!(self.synthesizer(composition), self.entries(composition));
        let (entries, mut warnings) = match entries {
            Ok((entries, missing)) => {
                (entries, missing.iter().map(|name| format!("slice {name} is missing")).collect())
            }
            Err(error) => (Vec::new(), vec![format!("cannot read its objects: {error:#}")]),
        };
        let mut detail = Detail::new(composition, synthesizer.as_ref().map_err(String::clone), &history, &entries);
        detail.complete = warnings.is_empty();
        let mut seen = self.look(composition, &entries, &mut warnings).await;
        detail.warnings.extend(warnings);

        // A cluster-scoped object has the Composition's namespace only on paper.
        let mut served = HashMap::new();
        for part in detail.inputs.iter_mut().chain(detail.groups.iter_mut().flat_map(|group| &mut group.objects)) {
            (part.health, part.drift) = seen.remove(&part.id).unwrap_or_default();
            if !served.contains_key(&part.object.kind) {
                served.insert(part.object.kind.clone(), self.home.resolve_any(&part.object.kind).await.ok().flatten());
            }
            if let Some(Some(resource)) = served.get(&part.object.kind) {
                part.object = resource.normalise(&part.object);
            }
        }
        detail
    }

    /// The manifest of the object with this [`Part::id`].
    pub async fn manifest(&self, composition: &Composition, id: &str) -> Result<Manifest> {
        let ((synthesizer, history), entries) = tokio::join!(self.synthesizer(composition), self.entries(composition));
        let (entries, _) = entries?;
        let entry = entries.iter().find(|entry| manifest::id(&entry.stored) == id);
        let entry =
            entry.ok_or_else(|| anyhow!("Composition {} no longer has this object", Key::of(&composition.metadata)))?;
        Manifest::new(entry, &entries, has_unmarked_secrets(composition, &entries, synthesizer.ok().as_ref(), &history))
    }

    async fn synthesizer(&self, composition: &Composition) -> (Result<Synthesizer, String>, History) {
        let reference = &composition.spec.synthesizer;
        let (listed, histories) =
            tokio::join!(records::synthesizers(&self.home, &reference.name), records::histories(&self.home));
        let found = listed
            .map_err(|error| format!("{error:#}"))
            .and_then(|all| selector::synthesizer(reference, &all).cloned());
        let history = found.as_ref().ok().and_then(|one| histories.ok()?.remove(one.metadata.name.as_ref()?));
        (found, history.unwrap_or_default())
    }

    /// The entries of the current synthesis, and the names of its missing slices. Of a sealed manifest there is only
    /// the head, unless the reader may have the key.
    async fn entries(&self, composition: &Composition) -> Result<(Vec<Entry>, Vec<String>)> {
        let current = composition.status.current_synthesis.as_ref();
        let (slices, missing) = rondo_store::records::slices(&self.home, composition, current).await?;
        let mut encoded =
            slices.iter().flat_map(|slice| &slice.spec.resources).filter_map(|entry| entry.encoded.as_ref());
        let keys = match encoded.any(|encoded| !encoded.key_id.is_empty()) {
            true => sealing::peek(&self.home, &self.installation.namespace).await.or_else(|_| sealing::stand_in()),
            false => sealing::stand_in(),
        };
        let contents = stored::read(&slices, &keys?, &identity::job(composition, ""));
        Ok((contents.objects.into_iter().map(Entry::from).collect(), missing))
    }
}
