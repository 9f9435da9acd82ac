//! The annotations that belong to an object alone, and that overrides cannot change.

use std::ops::Range;

use rondo_api::keys;
use rondo_objects::expr::Expr;
use rondo_objects::meta::go_bool;
use serde_json::Value;

use super::Malformed;
use crate::overrides::{self, Override};
use crate::readiness::Check;
use crate::stub::{CARRIED, HELM_HOOK};

/// Kinds that others lean on: by default they are applied first and deleted last.
const FOUNDATIONS: &[&str] = &[
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "ClusterRoleList",
    "ConfigMap",
    "CustomResourceDefinition",
    "EtcdCluster",
    "LimitRange",
    "Namespace",
    "NetworkPolicy",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "PodDisruptionBudget",
    "PodSecurityPolicy",
    "PriorityClass",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "RoleBindingList",
    "RoleList",
    "Secret",
    "SecretList",
    "Service",
    "ServiceAccount",
    "StorageClass",
];

/// The readiness group of the files in a chart's `crds/`.
pub const CHART_CRDS: i64 = -20_000;
/// The readiness groups that Rondo gives to a chart's hooks.
const HOOK_GROUPS: [Range<i64>; 2] = [-10_000..-5_000, 10_000..15_000];

/// A place in an order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Group {
    /// Lower goes first.
    pub number: i64,
    /// Whether the author chose it, rather than Rondo by the kind or for a hook.
    pub explicit: bool,
}

/// When an object is applied and deleted, and when it is ready.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// All must pass for it to be ready.
    pub checks: Vec<Check>,
    /// Its place in the order of applying.
    pub group: Group,
    /// Its place in the order of deleting the Composition.
    pub deletion_group: Option<Group>,
    /// Whether its errors are swallowed, if that is not left to the process's default.
    pub fail_open: Option<bool>,
    /// Changes to its manifest that depend on the live object.
    pub overrides: Vec<Override>,
    /// Why it is held back, if it is. Its manifest is then incomplete, and is never applied.
    pub awaits: Option<String>,
    /// The annotations that make no sense, and are left out of the rest.
    pub malformed: Vec<Malformed>,
}

impl Rules {
    /// Reads them from the manifest of an object of this kind.
    pub fn parse(kind: &str, manifest: &Value) -> Self {
        let mut rules = Self::default();
        if FOUNDATIONS.contains(&kind) {
            rules.group.number = -100;
            rules.deletion_group = Some(Group { number: 100, explicit: false });
        }
        let mut malformed = Vec::new();
        for (key, value) in manifest["metadata"]["annotations"].as_object().into_iter().flatten() {
            match value {
                Value::String(text) => {
                    malformed.extend(rules.read(key, text).err().map(|problem| Malformed::new(key, text, problem)));
                }
                Value::Null => {}
                other => malformed.push(Malformed::new(key, &other.to_string(), "annotations are strings; quote it")),
            }
        }
        let hook = manifest["metadata"]["annotations"][HELM_HOOK].is_string();
        rules.group.explicit &= !(hook && HOOK_GROUPS.iter().any(|groups| groups.contains(&rules.group.number)));
        rules.group.explicit &= manifest["metadata"]["annotations"][CARRIED].is_null();
        Self { malformed, ..rules }
    }

    /// Whether it is a hook that was applied as an ordinary object, in a group that Rondo chose.
    pub fn is_hook_in_group(&self) -> bool {
        !self.group.explicit && HOOK_GROUPS.iter().any(|groups| groups.contains(&self.group.number))
    }

    fn read(&mut self, key: &str, text: &str) -> Result<(), String> {
        let group =
            || text.parse().map(|number| Group { number, explicit: true }).map_err(|_| "expected a whole number");
        match key {
            keys::READINESS_GROUP => self.group = group()?,
            keys::DELETION_GROUP => self.deletion_group = Some(group()?),
            keys::AWAIT => self.awaits = (!text.is_empty()).then(|| text.into()),
            keys::FAIL_OPEN => self.fail_open = Some(go_bool(text).ok_or("expected true or false")?),
            keys::OVERRIDES => self.overrides = overrides::parse(text).map_err(|error| error.to_string())?,
            _ if key.starts_with(keys::READINESS) => {
                let expr = Expr::parse(text).map_err(|error| error.to_string())?;
                self.checks.push(Check { name: key.into(), expr });
            }
            _ => {}
        }
        Ok(())
    }
}
