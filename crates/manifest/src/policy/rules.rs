//! The annotations that belong to an object alone, and that overrides cannot change.

use std::ops::Range;

use rondo_api::keys;
use rondo_objects::expr::Expr;
use rondo_objects::json::members;
use rondo_objects::meta::go_bool;
use serde_json::Value;

use super::malformed::{Malformed, ValueError};
use crate::overrides::{self, Override};
use crate::readiness::Check;
use crate::stub::{CARRIED, HELM_HOOK};

/// Kinds that other objects depend on: by default they are applied first and deleted last.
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
    /// Groups with lower numbers go first.
    pub number: i64,
    /// Whether the author chose the group. Otherwise Rondo chose it, by the object's kind or because it is a hook.
    pub explicit: bool,
}

/// When an object is applied and deleted, and when it is ready.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The readiness checks, all of which must pass.
    pub checks: Vec<Check>,
    /// The object's place in the order of applying.
    pub group: Group,
    /// The object's place in the order in which its Composition is torn down.
    pub deletion_group: Option<Group>,
    /// Whether the object's errors are ignored, unless that is left to the process's default.
    pub fail_open: Option<bool>,
    /// Changes to the manifest that depend on the live object.
    pub overrides: Vec<Override>,
    /// What the object waits for, if the function has held it back. Its manifest is then incomplete, and is never
    /// applied.
    pub awaits: Option<String>,
    /// The annotations that make no sense. The other fields are as if these were absent.
    pub malformed: Vec<Malformed>,
}

impl Rules {
    /// Reads the rules from the manifest of an object of this kind.
    pub fn parse(kind: &str, manifest: &Value) -> Self {
        let mut rules = Self::default();
        if FOUNDATIONS.contains(&kind) {
            rules.group.number = -100;
            rules.deletion_group = Some(Group { number: 100, explicit: false });
        }

        let annotations = &manifest["metadata"]["annotations"];
        for (key, value) in members(annotations) {
            match value {
                Value::String(text) => {
                    if let Err(problem) = rules.read(key, text) {
                        rules.malformed.push(Malformed::new(key, text, problem));
                    }
                }
                Value::Null => {}
                other => rules.malformed.push(Malformed::new(key, &other.to_string(), ValueError::NotString)),
            }
        }

        // The group of a hook or of a carried manifest is in the annotation too, but is not the author's choice.
        let is_hook = annotations[HELM_HOOK].is_string() && is_hook_group(rules.group.number);
        let is_carried = !annotations[CARRIED].is_null();
        if is_hook || is_carried {
            rules.group.explicit = false;
        }
        rules
    }

    /// Whether the object is a hook that was applied as an ordinary object, in a group that Rondo chose.
    pub fn is_hook_in_group(&self) -> bool {
        !self.group.explicit && is_hook_group(self.group.number)
    }

    fn read(&mut self, key: &str, text: &str) -> Result<(), ValueError> {
        match key {
            keys::READINESS_GROUP => self.group = parse_group(text)?,
            keys::DELETION_GROUP => self.deletion_group = Some(parse_group(text)?),
            keys::AWAIT if !text.is_empty() => self.awaits = Some(text.into()),
            keys::FAIL_OPEN => self.fail_open = Some(go_bool(text).ok_or(ValueError::ExpectedEither("true", "false"))?),
            keys::OVERRIDES => self.overrides = overrides::parse(text)?,
            _ if key.starts_with(keys::READINESS) => {
                self.checks.push(Check { name: key.into(), expr: Expr::parse(text)? });
            }
            _ => {}
        }
        Ok(())
    }
}

fn parse_group(text: &str) -> Result<Group, ValueError> {
    let number = text.parse().map_err(|_| ValueError::Expected("a whole number"))?;
    Ok(Group { number, explicit: true })
}

fn is_hook_group(number: i64) -> bool {
    HOOK_GROUPS.iter().any(|groups| groups.contains(&number))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_group_is_explicit_only_if_the_author_chose_it() {
        for (kind, annotations, number, explicit) in [
            ("Deployment", json!({}), 0, false),
            ("Secret", json!({}), -100, false),
            ("Secret", json!({keys::READINESS_GROUP: "3"}), 3, true),
            ("Secret", json!({keys::READINESS_GROUP: "soon"}), -100, false),
            ("Secret", json!({keys::READINESS_GROUP: "3", CARRIED: "true"}), 3, false),
            ("Job", json!({keys::READINESS_GROUP: "10000", HELM_HOOK: "post-install"}), 10_000, false),
            ("Job", json!({keys::READINESS_GROUP: "3", HELM_HOOK: "post-install"}), 3, true),
        ] {
            let rules = Rules::parse(kind, &json!({"metadata": {"annotations": annotations}}));
            assert_eq!(rules.group, Group { number, explicit }, "{kind} with {annotations}");
        }
    }
}
