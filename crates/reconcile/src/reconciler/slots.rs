//! Shares the reconciles that may run at once among tenants.

use rondo_api::Composition;
use rondo_objects::target::Target;
use rondo_pacing::{Slot, Slots};

/// The reconciles that may run at once.
#[derive(Clone)]
pub struct ReconcileSlots {
    /// Shared by Synthesizer, and then by namespace. All clusters of kubeconfig Secrets count as one tenant, so that
    /// dead ones hold up no others.
    all: Slots,
    /// How the clusters of kubeconfig Secrets divide their share: by namespace, and then by Secret.
    remote: Slots,
}

/// The slots of one reconcile, which are free again when this is dropped.
pub(super) struct TakenSlots {
    _remote: Option<Slot>,
    _slot: Slot,
}

impl ReconcileSlots {
    /// Slots for at most `width` reconciles.
    pub fn new(width: usize) -> Self {
        Self { all: Slots::new(width), remote: Slots::new(width.div_ceil(2)) }
    }

    /// Waits for a Composition's turn. Returns `None` if its tenant's slots are stuck.
    pub(super) async fn take(&self, composition: &Composition, target: &Target) -> Option<TakenSlots> {
        let (remote, tenant) = match target {
            Target::Secret(secret, _) => {
                (Some(self.remote.take_unless_stuck(&secret.to_string()).await?), "remote".into())
            }
            Target::Home | Target::Remote => (None, tenant(composition)),
        };
        Some(TakenSlots { _remote: remote, _slot: self.all.take_unless_stuck(&tenant).await? })
    }
}

/// Whose share of reconciles and requests a Composition uses.
pub(super) fn tenant(composition: &Composition) -> String {
    let synthesizer = composition.status.current_synthesis.as_ref().map_or("", |current| &current.synthesizer_uid);
    format!("synthesizer {synthesizer}/{}", composition.metadata.namespace.as_deref().unwrap_or_default())
}
