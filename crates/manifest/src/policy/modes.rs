//! The annotations that an object takes from its Composition unless it has its own.

use std::str::FromStr;
use std::time::Duration;

use rondo_api::keys;
use rondo_objects::meta::go_bool;
use serde_json::{Value, json};

use super::duration::parse_duration;
use super::malformed::{Malformed, ValueError};
use crate::stub;

/// How an object is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// Created and kept up to date.
    Apply,
    /// Created, then written whole.
    Replace,
    /// Created, then left as it is.
    CreateOnly,
    /// Never written, and must exist.
    Referred,
    /// Never written.
    Disabled,
}

/// What deleting the Composition does to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// The object is deleted, and the teardown goes on once that has begun.
    Background,
    /// The object is deleted, and the teardown waits until it is gone.
    Foreground,
    /// The object is released, and stays.
    Orphan,
}

impl FromStr for Deletion {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "orphan" => Ok(Self::Orphan),
            "foreground" => Ok(Self::Foreground),
            "background" => Ok(Self::Background),
            _ => Err(ValueError::Expected("orphan, foreground or background")),
        }
    }
}

/// What is done when somebody else changes an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Drift {
    /// The object is repaired.
    #[default]
    Correct,
    /// The change is reported, and stays.
    Report,
    /// Nothing is done until a reconcile interval comes round.
    Ignore,
}

impl FromStr for Drift {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "correct" => Ok(Self::Correct),
            "report" => Ok(Self::Report),
            "ignore" => Ok(Self::Ignore),
            _ => Err(ValueError::Expected("correct, report or ignore")),
        }
    }
}

/// How one object is treated.
#[derive(Clone, Debug, PartialEq)]
pub struct Modes {
    /// How the object is written.
    pub write: Write,
    /// What deleting the Composition does to the object.
    pub deletion: Deletion,
    /// The object's drift mode, unless that is left to the process's default.
    pub drift: Option<Drift>,
    /// Whether the kstatus rules decide the object's readiness when it has no checks.
    pub auto_health: bool,
    /// Whether a change to an immutable field deletes the object and creates it again.
    pub recreate: bool,
    /// Whether the object may be deleted.
    pub prune: bool,
    /// Whether an existing object is taken over, whoever seems to manage it.
    pub adopt: bool,
    /// Whether the object gets an owner reference to its Composition.
    pub owner_reference: bool,
    interval: ReconcileInterval,
}

/// How often an object asks to be compared in full.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ReconcileInterval {
    Never,
    ProcessDefault,
    Every(Duration),
}

impl Modes {
    /// Reads the modes from the `metadata.annotations` of a manifest and of its Composition.
    pub fn parse(manifest: &Value, composition: &Value) -> Result<Self, Malformed> {
        let annotations = Annotations {
            own: &manifest["metadata"]["annotations"],
            inherited: &composition["metadata"]["annotations"],
        };
        Ok(Self {
            write: annotations.write()?,
            deletion: annotations.read(keys::DELETION_STRATEGY, str::parse)?.unwrap_or(Deletion::Background),
            drift: annotations.read(keys::DRIFT, str::parse)?,
            auto_health: annotations.choice(keys::HEALTH, "none", "auto")? == "auto",
            recreate: annotations.choice(keys::ON_IMMUTABLE, "fail", "recreate")? == "recreate",
            prune: annotations.choice(keys::PRUNE, "true", "false")? == "true",
            adopt: annotations.choice(keys::ADOPT, "false", "true")? == "true",
            owner_reference: annotations.choice(keys::OWNER_REFERENCE, "false", "true")? == "true",
            interval: annotations.interval()?,
        })
    }

    /// The modes that govern removing an object.
    ///
    /// Eno has stored annotations that Rondo finds malformed, and those must not make the removal fail. So only the
    /// annotations that bear on deletion are read. If one of those is malformed it may have been meant to protect the
    /// object, which then counts as protected.
    pub fn for_removal(manifest: &Value, composition: &Value) -> Result<Self, Malformed> {
        Self::parse(&stub::minimal(manifest), composition).or_else(|_| {
            let protected = json!({"metadata": {"annotations": {keys::PRUNE: "false"}}});
            Self::parse(&protected, composition)
        })
    }

    /// How often the object is compared in full.
    pub fn interval(&self, default: Duration, minimum: Duration) -> Option<Duration> {
        match self.interval {
            ReconcileInterval::Never => None,
            ReconcileInterval::ProcessDefault => Some(default.max(minimum)),
            ReconcileInterval::Every(interval) => Some(interval.max(minimum)),
        }
    }

    /// Whether the object asks for a reconcile interval.
    pub fn timed(&self) -> bool {
        self.interval != ReconcileInterval::Never
    }

    /// Whether Rondo neither writes nor deletes the object.
    pub fn hands_off(&self) -> bool {
        matches!(self.write, Write::Referred | Write::Disabled)
    }
}

/// An object's annotations, with those of its Composition to fall back on.
struct Annotations<'a> {
    own: &'a Value,
    inherited: &'a Value,
}

impl Annotations<'_> {
    fn write(&self) -> Result<Write, Malformed> {
        // All four are read first, so that a malformed one is refused even where another would win.
        let is_referred = self.choice(keys::LIFECYCLE, "managed", "referred")? == "referred";
        let is_disabled = self.flag(keys::DISABLE_RECONCILIATION)?;
        let is_create_only = self.flag(keys::DISABLE_UPDATES)?;
        let is_replaced = self.flag(keys::REPLACE)?;

        Ok(if is_disabled {
            Write::Disabled
        } else if is_referred {
            Write::Referred
        } else if is_create_only {
            Write::CreateOnly
        } else if is_replaced {
            Write::Replace
        } else {
            Write::Apply
        })
    }

    fn interval(&self) -> Result<ReconcileInterval, Malformed> {
        let explicit = self.read(keys::RECONCILE_INTERVAL, parse_duration)?;
        let uses_default = self.flag(keys::USE_DEFAULT_RECONCILE_INTERVAL)?;
        Ok(match explicit {
            Some(interval) => ReconcileInterval::Every(interval),
            None if uses_default => ReconcileInterval::ProcessDefault,
            None => ReconcileInterval::Never,
        })
    }

    /// Parses one annotation. An empty value on the object wins over the Composition's value, and means "unset".
    fn read<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, ValueError>) -> Result<Option<T>, Malformed> {
        match self.own.get(key).or_else(|| self.inherited.get(key)) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if text.is_empty() => Ok(None),
            Some(Value::String(text)) => parse(text).map(Some).map_err(|problem| Malformed::new(key, text, problem)),
            Some(other) => Err(Malformed::new(key, &other.to_string(), ValueError::NotString)),
        }
    }

    /// The value of an annotation that takes one of two words.
    fn choice(&self, key: &str, default: &'static str, other: &'static str) -> Result<&'static str, Malformed> {
        let parse = |text: &str| {
            [default, other].into_iter().find(|word| *word == text).ok_or(ValueError::ExpectedEither(default, other))
        };
        Ok(self.read(key, parse)?.unwrap_or(default))
    }

    /// A flag under `eno.azure.io/`. Only `true` turns it on. Eno reads `True` or `1` as off although the author meant
    /// on, so neither reading of those is safe, and they are refused.
    fn flag(&self, key: &str) -> Result<bool, Malformed> {
        let parse = |text: &str| match go_bool(text) {
            Some(true) if text == "true" => Ok(true),
            Some(false) => Ok(false),
            _ => Err(ValueError::ExpectedEither("true", "false")),
        };
        Ok(self.read(key, parse)?.unwrap_or(false))
    }
}

/// The bounds on reconcile intervals.
#[derive(Clone, Copy, Debug)]
pub struct Intervals {
    /// The interval of objects that ask for the default.
    pub default: Duration,
    /// The shortest interval that is honoured.
    pub minimum: Duration,
}

impl Intervals {
    /// An object's interval in milliseconds; 0 if it has none.
    pub fn millis(self, modes: &Modes) -> i64 {
        let interval = modes.interval(self.default, self.minimum.max(Duration::from_millis(1)));
        interval.map_or(0, |interval| i64::try_from(interval.as_millis()).unwrap_or(i64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(object: Value, composition: Value) -> Result<Modes, Malformed> {
        Modes::parse(&json!({"metadata": {"annotations": object}}), &json!({"metadata": {"annotations": composition}}))
    }

    #[test]
    fn the_object_wins_over_the_composition_even_when_empty() {
        let composition = json!({keys::DELETION_STRATEGY: "Orphan", keys::REPLACE: "true"});
        let modes = parse(json!({keys::DELETION_STRATEGY: ""}), composition.clone()).unwrap();
        assert_eq!((modes.deletion, modes.write), (Deletion::Background, Write::Replace));
        assert_eq!(parse(json!({}), composition).unwrap().deletion, Deletion::Orphan);
    }

    #[test]
    fn an_explicit_interval_beats_the_default_and_is_clamped() {
        let default = Duration::from_secs(300);
        let minimum = Duration::from_secs(1);
        let composition = json!({keys::USE_DEFAULT_RECONCILE_INTERVAL: "true"});
        let interval = |object| parse(object, composition.clone()).unwrap().interval(default, minimum);
        assert_eq!(interval(json!({})), Some(default));
        assert_eq!(interval(json!({keys::RECONCILE_INTERVAL: "10ms"})), Some(minimum));
    }

    #[test]
    fn a_malformed_annotation_never_prevents_a_removal_and_may_protect() {
        for (key, may_prune) in [(keys::RECONCILE_INTERVAL, true), (keys::DELETION_STRATEGY, false)] {
            let manifest = json!({"metadata": {"annotations": {key: "nonsense"}}});
            assert_eq!(Modes::for_removal(&manifest, &Value::Null).unwrap().prune, may_prune, "{key}");
        }
    }

    #[test]
    fn a_malformed_value_is_named_with_its_key() {
        for (key, value) in [
            (keys::RECONCILE_INTERVAL, "5"),
            (keys::RECONCILE_INTERVAL, "-5s"),
            (keys::DISABLE_UPDATES, "True"),
            (keys::DELETION_STRATEGY, "orphaned"),
            (keys::PRUNE, "no"),
        ] {
            let error = parse(json!({key: value}), json!({})).unwrap_err().to_string();
            assert!(error.starts_with(&format!("annotation {key} is \"{value}\": expected")), "{error}");
        }
    }
}
