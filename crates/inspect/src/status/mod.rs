//! How a Composition stands: in one [`Row`], or in a [`Detail`] with everything that it is made from and has made.
//!
//! A row needs only the Composition. For a detail, the [`StatusReader`] also reads the Synthesizer, the slices and the
//! live objects, with the person's own credentials. Whatever that person may not read is left out, with a warning.

mod component;
mod detail;
mod live;
mod manifest;
mod objects;
mod row;
mod sources;

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use rondo_api::{Composition, Synthesizer};
use rondo_cluster::Cluster;
use rondo_objects::identity::{self, Key};
use rondo_objects::selector;
use rondo_schedule::rollout::History;
use rondo_slices::entry::Entry;
use rondo_slices::keys::Keys;
use rondo_slices::{codec, stored};
use rondo_store::targets::Targets;
use rondo_store::{Tenancy, sealing};

pub use self::component::{Component, Health, State};
pub use self::detail::Detail;
use self::live::LiveReader;
pub use self::manifest::{Manifest, has_unmarked_secrets};
pub use self::objects::Group;
pub use self::row::{CompositionState, Row};
use crate::installation::Installation;
use crate::records;

/// Reads what belongs to a Composition, with a person's own credentials.
pub struct StatusReader {
    /// The cluster that holds the Compositions.
    pub home: Cluster,
    /// The Rondo that looks after them.
    pub installation: Installation,
    targets: Targets,
}

/// What could be read of a Composition's current synthesis.
#[derive(Default)]
struct CurrentObjects {
    /// Of a sealed manifest there is only the head, unless the person may read the sealing key.
    entries: Vec<Entry>,
    missing_slices: Vec<String>,
}

impl StatusReader {
    /// Makes a reader. This sends no request.
    pub fn new(home: Cluster, installation: Installation) -> Self {
        let targets = Targets::new(
            home.clone(),
            installation.remote.clone(),
            Tenancy::default(),
            rondo_kube::KubeconfigConnector,
        );
        Self { home, installation, targets }
    }

    /// A Composition with all of its components.
    pub async fn detail(&self, composition: &Composition) -> Detail {
        let ((synthesizer, history), current) =
            tokio::join!(self.synthesizer(composition), self.current_objects(composition));
        let slice_warnings = match &current {
            Ok(current) => current.missing_slices.iter().map(|name| format!("slice {name} is missing")).collect(),
            Err(error) => vec![format!("cannot read its objects: {error:#}")],
        };
        let entries = current.unwrap_or_default().entries;

        let mut detail = Detail::new(composition, &synthesizer, &history, &entries);
        detail.complete = slice_warnings.is_empty();
        detail.warnings.extend(slice_warnings);

        let field_manager = &self.installation.field_manager;
        let mut live = LiveReader::new(composition, &entries, field_manager).read(&self.home, &self.targets).await;
        detail.warnings.extend(live.warning);
        for object in detail.groups.iter_mut().flat_map(|group| &mut group.objects) {
            let state = live.by_id.remove(&object.id).unwrap_or_default();
            object.health = state.health;
            object.drift = state.drift;
        }

        self.drop_namespaces_of_cluster_scoped(&mut detail).await;
        detail
    }

    /// In slices and bindings, even a cluster-scoped object has the Composition's namespace. Only discovery can tell.
    async fn drop_namespaces_of_cluster_scoped(&self, detail: &mut Detail) {
        let mut resources = HashMap::new();
        let objects = detail.groups.iter_mut().flat_map(|group| &mut group.objects);
        let components: Vec<&mut Component> = detail.inputs.iter_mut().chain(objects).collect();
        for component in components {
            let kind = &component.object.kind;
            if !resources.contains_key(kind) {
                resources.insert(kind.clone(), self.home.resolve_any(kind).await.ok().flatten());
            }
            if let Some(Some(resource)) = resources.get(kind) {
                component.object = resource.normalise(&component.object);
            }
        }
    }

    /// The manifest of the object with this [`Component::id`].
    pub async fn manifest(&self, composition: &Composition, id: &str) -> Result<Manifest> {
        let ((synthesizer, history), current) =
            tokio::join!(self.synthesizer(composition), self.current_objects(composition));
        let entries = current?.entries;
        let Some(entry) = entries.iter().find(|entry| manifest::id(&entry.stored) == id) else {
            bail!("Composition {} no longer has this object", Key::of(&composition.metadata))
        };

        if has_unmarked_secrets(composition, &entries, synthesizer.ok().as_ref(), &history) {
            Manifest::hiding_all_values(entry)
        } else {
            Manifest::hiding_known_secrets(entry, &entries)
        }
    }

    /// The Synthesizer that the Composition picks, and its revisions. The history is empty if it cannot be read.
    async fn synthesizer(&self, composition: &Composition) -> (Result<Synthesizer>, History) {
        let reference = &composition.spec.synthesizer;
        let (listed, histories) =
            tokio::join!(records::synthesizers(&self.home, &reference.name), records::histories(&self.home));
        let picked =
            listed.and_then(|all| selector::pick_synthesizer(reference, &all).cloned().map_err(|why| anyhow!("{why}")));

        let mut history = None;
        if let (Ok(synthesizer), Ok(mut histories)) = (&picked, histories) {
            history = histories.remove(&Key::of(&synthesizer.metadata).name);
        }
        (picked, history.unwrap_or_default())
    }

    async fn current_objects(&self, composition: &Composition) -> Result<CurrentObjects> {
        let current = composition.status.current_synthesis.as_ref();
        let (slices, missing_slices) = rondo_store::records::slices(&self.home, composition, current).await?;

        let mut stored_entries = slices.iter().flat_map(|slice| &slice.spec.resources);
        let has_sealed_entries = stored_entries.any(|entry| codec::sealing_key(entry).is_some());
        let keys = if has_sealed_entries { self.sealing_keys().await? } else { sealing::stand_in()? };

        let contents = stored::read(&slices, &keys, &identity::job(composition, ""));
        Ok(CurrentObjects { entries: contents.objects.into_iter().map(Entry::from).collect(), missing_slices })
    }

    /// The installation's sealing keys or, if the person may not read those, keys that open nothing.
    async fn sealing_keys(&self) -> Result<Keys> {
        sealing::peek(&self.home, &self.installation.namespace).await.or_else(|_| sealing::stand_in())
    }
}
