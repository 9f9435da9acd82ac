//! Stores a function's output as slices, and makes its synthesis the current one.
//!
//! A commit has two halves. [`Commit::prepare`] only reads: it compares the output with the current slices, and works
//! out the next ones. [`Commit::write`] creates those slices, and then changes the Composition's status by
//! compare-and-swap. So the inventory is stored before any object is applied, and a synthesis that has been superseded
//! leaves nothing behind but unused slices, which the watcher clears.
//!
//! The slicer does both halves. A preview does the first, and then [`Commit::apply_to`] on a copy of the Composition.
//!
//! This crate is internal to Rondo, and its interface may change in any release.

mod error;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use rondo_api::messages::Job;
use rondo_api::{Composition, ResourceSlice};
use rondo_cluster::Cluster;
use rondo_objects::words::count;
use rondo_pacing::offload_if_large;
use rondo_slices::codec::{Content, Unreadable};
use rondo_slices::keys::Keys;
use rondo_slices::slicing::{self, Layout, Sliced};
use rondo_slices::synthesized::Run;
use rondo_slices::{codec, history, packing, states, stored};
use rondo_status::lifecycle;
use rondo_status::lifecycle::StoredOutput;
use rondo_store::records;
use rondo_store::sealing::Sealing;

pub use self::error::CommitError;

/// How many slices of one synthesis are created at once.
const CONCURRENT_CREATES: usize = 4;

/// Finds the keys that open some slices.
pub trait KeySource {
    /// A set of keys that includes those with which `slices` are sealed, if they can be had.
    fn keys_to_open(&self, slices: &[ResourceSlice]) -> impl Future<Output = Result<Arc<Keys>, CommitError>>;
}

impl KeySource for Sealing {
    async fn keys_to_open(&self, slices: &[ResourceSlice]) -> Result<Arc<Keys>, CommitError> {
        self.keys_for(slices).await.map_err(|error| CommitError::LoadKeys(error.into()))
    }
}

impl KeySource for Arc<Keys> {
    async fn keys_to_open(&self, _: &[ResourceSlice]) -> Result<Arc<Keys>, CommitError> {
        Ok(self.clone())
    }
}

/// What a commit starts from.
pub struct Proposal<'a, 'run> {
    /// The Composition, with the synthesis in flight.
    pub composition: &'a Composition,
    /// The synthesis.
    pub job: &'run Job,
    /// What the function's run read and reported.
    pub run: &'run Run,
    /// The function's output.
    pub manifests: Vec<Content>,
    /// Those slices of the current synthesis that exist.
    pub current_slices: Vec<ResourceSlice>,
    /// The setting `--seal-secrets`. Without it the slices are stored as Eno can read them: neither sealed nor compact.
    pub seal_secrets: bool,
}

/// The slices of a synthesis that is about to become the current one.
pub struct Commit<'a> {
    job: &'a Job,
    run: &'a Run,
    /// The new slices are in their stored form.
    sliced: Sliced,
    /// The current slices that the new synthesis uses unchanged.
    reused: Vec<ResourceSlice>,
    /// The names of the earlier slices that hold the last applied manifest of an object.
    retained: Vec<String>,
}

impl<'a> Commit<'a> {
    /// Works out the next slices, and writes nothing.
    pub async fn prepare(
        home: &Cluster,
        keys: &impl KeySource,
        proposal: Proposal<'_, 'a>,
    ) -> Result<Self, CommitError> {
        let Proposal { composition, job, run, manifests, current_slices, seal_secrets } = proposal;

        let cipher = keys.keys_to_open(&current_slices).await?;
        let owner = composition.clone();
        let uuid = job.synthesis.clone();
        let size = stored::decoded_size(&current_slices) + codec::total_size(&manifests);
        let slicing = move || slice(&owner, &uuid, manifests, current_slices, &cipher, seal_secrets);
        let (sliced, reused) = offload_if_large(size, slicing).await??;

        let mut retained = Vec::new();
        if !sliced.behind.is_empty() {
            let earlier = records::earlier_slices(home, composition).await.map_err(CommitError::ReadEarlierSlices)?;
            let cipher = keys.keys_to_open(&earlier).await?;
            let behind = sliced.behind.clone();
            let job = job.clone();
            let size = stored::decoded_size(&earlier);
            retained = offload_if_large(size, move || history::retain(&behind, &earlier, &*cipher, &job)).await?;
        }
        Ok(Self { job, run, sliced, reused, retained })
    }

    /// Creates the slices and commits. Returns the Composition as written, or `None` if the synthesis was superseded.
    pub async fn write(
        &self,
        home: &Cluster,
        composition: Composition,
        clock: &dyn Fn() -> Timestamp,
    ) -> Result<Option<Composition>, CommitError> {
        stream::iter(&self.sliced.created)
            .map(|slice| records::create_slice(home, slice))
            .buffer_unordered(CONCURRENT_CREATES)
            .try_collect::<()>()
            .await
            .map_err(CommitError::CreateSlice)?;

        let commit = |next: &mut Composition| self.apply_to(next, clock());
        records::update_status_at(home, composition, clock, commit).await.map_err(CommitError::WriteStatus)
    }

    /// Makes the synthesis the current one in `composition`. Returns false if it is no longer in flight there.
    pub fn apply_to(&self, composition: &mut Composition, now: Timestamp) -> bool {
        let small = self.sliced.created.iter().filter(|slice| states::are_in_composition(slice));
        let output = StoredOutput {
            slices: &self.sliced.names,
            small_slices: &Vec::from_iter(small.filter_map(|slice| slice.metadata.name.clone())),
            retained_slices: &self.retained,
            kinds: &self.sliced.kinds,
        };
        lifecycle::commit(composition, self.job, self.run, output, now)
    }

    /// All slices of the new synthesis, as the applier would read them back.
    pub fn into_slices(self) -> Vec<ResourceSlice> {
        let created = self.sliced.created.into_iter().map(packing::unpack);
        self.reused.into_iter().chain(created).collect()
    }

    /// The message of the event that reports the commit, such as `wrote 1 of 3 slices, 2 objects to prune`.
    pub fn describe(&self) -> String {
        let mut message = format!("wrote {} of {}", self.sliced.created.len(), count(self.sliced.names.len(), "slice"));
        if self.sliced.tombstones > 0 {
            message += &format!(", {} to prune", count(self.sliced.tombstones, "object"));
        }
        message
    }
}

/// The part of a commit that takes processor time. Returns the next slices, and those of `current` that they reuse.
fn slice(
    composition: &Composition,
    uuid: &str,
    mut manifests: Vec<Content>,
    mut current: Vec<ResourceSlice>,
    keys: &Keys,
    seal_secrets: bool,
) -> Result<(Sliced, Vec<ResourceSlice>), Unreadable> {
    let layout = if seal_secrets { Layout::Compact } else { Layout::Plain };
    if !seal_secrets {
        manifests = manifests.into_iter().map(Content::unsealed).collect();
    }
    let mut sliced = slicing::slice(composition, uuid, manifests, &current, keys, layout)?;
    sliced.created = sliced.created.into_iter().map(packing::pack).collect::<Result<_, _>>()?;
    current.retain(|slice| slice.metadata.name.as_ref().is_some_and(|name| sliced.names.contains(name)));
    Ok((sliced, current))
}
