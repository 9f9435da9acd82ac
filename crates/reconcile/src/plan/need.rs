//! What a desired entry needs, going by the inventory alone. Most entries of most reconciles need no request.

use rondo_api::messages::ObjectRef;
use rondo_api::{ResourceState, Severity};
use rondo_manifest::desired;
use rondo_manifest::policy::{Modes, Write};
use rondo_objects::identity;
use rondo_slices::output::same_but_for_namespace;
use serde_json::Value;

use super::fault::Fault;
use super::inventory::EntryRef;
use super::outcome::{Change, EntryOutcome};
use super::{eno, states};

/// What it takes to reconcile a desired entry.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    /// The entry's state stays as it is.
    Nothing,
    /// The entry has to wait, for this reason.
    Wait(String),
    /// The manifest has to be worked out, and may show that the record of the last write still holds.
    Manifest,
    /// The live object has to be read, since not even the manifest is known without it.
    LiveObject,
}

pub fn of(entry: EntryRef) -> Result<Need, Fault> {
    let state = entry.state();
    let needs_a_look = entry.needs_a_look();
    let has_overrides = !entry.rules().overrides.is_empty();
    // For these, a look at the manifest alone could not tell that nothing has changed.
    let relies_on_hints = eno::is_at_rest(entry.get()) || state.reconciled && has_overrides;
    if eno::is_ready_and_patched(entry) || relies_on_hints && !needs_a_look {
        return Ok(Need::Nothing);
    }

    let modes = entry.static_modes()?;
    if modes.write == Write::Disabled {
        if !needs_a_look && state.deleted && state.reconciled {
            return Ok(Need::Nothing);
        }
    } else if let Some(why) = entry.awaits_definition() {
        return Ok(Need::Wait(why));
    }

    if has_overrides || modes.hands_off() || entry.get().is_left_by_eno() {
        Ok(Need::LiveObject)
    } else {
        Ok(Need::Manifest)
    }
}

/// The outcome for an entry that awaits a value from a lookup, if it does.
pub fn awaiting_value(entry: EntryRef) -> Option<EntryOutcome> {
    let state = states::postponed(entry, entry.get().awaits()?.into());
    Some(EntryOutcome::of(ResourceState { interval_millis: entry.task().declared_interval(entry.get()), ..state }))
}

/// The outcome for an entry whose kind the cluster does not have.
pub fn kind_not_served(entry: EntryRef) -> Result<EntryOutcome, Fault> {
    let task = entry.task();
    let object = entry.object();
    let manifest = entry.manifest(None)?;
    let modes = Modes::parse(&manifest, task.composition)?;
    if modes.write == Write::Disabled {
        return Ok(EntryOutcome::of(ResourceState { deleted: true, ..states::observed(entry, &modes, None) }));
    }

    let inventory = entry.inventory;
    let own_crd = inventory.index.definition(object).map(|crd| inventory.entries[crd].stored.head.get());
    let defines = |crd: &&Value| identity::defined_by(crd) == (identity::group(&object.kind), &object.kind.kind);
    let Some(crd) = own_crd.as_deref().or_else(|| task.promised.iter().find(defines)) else {
        return Err(Fault::no_such_kind(object, Severity::Stalled));
    };
    if !task.dry_run {
        // Discovery trails the CRD's own status by a moment.
        return Err(Fault::no_such_kind(object, Severity::Retrying));
    }

    let mut object = object.clone();
    if crd["spec"]["scope"] == "Cluster" {
        object.namespace.clear();
    }
    Ok(EntryOutcome::default().with(Change::created(task, &object, &desired::clean(manifest, &object))))
}

/// The outcome for a cluster-scoped `object` that an earlier entry has too, under another namespace, if one has.
pub fn duplicate(entry: EntryRef, object: &ObjectRef) -> Result<Option<EntryOutcome>, Fault> {
    let is_twin = |other: &EntryRef| other.index < entry.index && other.get().wanted();
    let Some(twin) = entry.inventory.naming(object).find(is_twin) else { return Ok(None) };
    if !same_but_for_namespace(&entry.manifest(None)?, &twin.manifest(None)?) {
        return Err(Fault::stalled("it is cluster-scoped and is in the output twice, with different content"));
    }
    let state = ResourceState { reconciled: true, ready: Some(entry.ready_or_now()), ..Default::default() };
    Ok(Some(EntryOutcome::of(state)))
}

#[cfg(test)]
mod tests {
    use rondo_api::keys;

    use super::*;
    use crate::plan::testing::*;

    #[test]
    fn an_object_is_read_first_only_if_its_manifest_cannot_tell() {
        let disabled = || desired("ConfigMap", "a", &[(keys::DISABLE_RECONCILIATION, "true")]);
        let left_by_eno = || with(ready(desired("ConfigMap", "a", &[])), |stored| stored.from_eno = true);
        let left_alone = || with(ready(disabled()), |stored| stored.state.deleted = true);
        for (case, entry, is_hinted, expected) in [
            ("new", desired("ConfigMap", "a", &[]), false, Need::Manifest),
            ("referred", desired("ConfigMap", "a", &[(keys::LIFECYCLE, "referred")]), false, Need::LiveObject),
            ("newly disabled", disabled(), false, Need::LiveObject),
            ("disabled", left_alone(), false, Need::Nothing),
            ("disabled and changed", left_alone(), true, Need::LiveObject),
            ("Eno's", left_by_eno(), false, Need::Nothing),
            ("Eno's and changed", left_by_eno(), true, Need::LiveObject),
        ] {
            let mut given = Given::default();
            given.hints.all = is_hinted;
            assert_eq!(of(given.inventory(vec![entry]).entry(0)).unwrap(), expected, "{case}");
        }
    }

    #[test]
    fn a_custom_resource_waits_until_its_crd_is_ready() {
        let given = Given::default();
        let need = |crd| of(given.inventory(vec![crd, desired("Widget", "w", &[])]).entry(1)).unwrap();
        assert!(matches!(need(widget_crd()), Need::Wait(_)));
        assert_eq!(need(ready(widget_crd())), Need::Manifest);
    }
}
