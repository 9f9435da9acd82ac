//! The annotations that an object takes from its Composition unless it has its own.

use std::str::FromStr;
use std::time::Duration;

use rondo_api::keys;
use rondo_objects::meta::go_bool;
use serde_json::Value;

use super::{Malformed, duration};
use crate::stub::stub;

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
    /// Deletes it, and goes on once that has begun.
    Background,
    /// Deletes it, and waits until it is gone.
    Foreground,
    /// Releases it.
    Orphan,
}

/// What is done when somebody else changes an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Drift {
    /// It is repaired.
    #[default]
    Correct,
    /// It is reported.
    Report,
    /// Nothing, until a reconcile interval comes round.
    Ignore,
}

impl FromStr for Drift {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "correct" => Ok(Self::Correct),
            "report" => Ok(Self::Report),
            "ignore" => Ok(Self::Ignore),
            _ => Err("expected correct, report or ignore"),
        }
    }
}

/// How one object is treated.
#[derive(Clone, Debug, PartialEq)]
pub struct Modes {
    /// How it is written.
    pub write: Write,
    /// What deleting the Composition does to it.
    pub deletion: Deletion,
    /// Its drift mode, if it is not the process's default.
    pub drift: Option<Drift>,
    /// Whether the kstatus rules judge it when it has no checks.
    pub auto_health: bool,
    /// Whether a change to an immutable field deletes and creates it.
    pub recreate: bool,
    /// Whether it may be deleted.
    pub prune: bool,
    /// Whether it is taken over if it exists, whoever seems to manage it.
    pub adopt: bool,
    /// Whether it gets an owner reference.
    pub owner_reference: bool,
    interval: Option<Duration>,
    default_interval: bool,
}

impl Modes {
    /// Reads them from a manifest and its Composition. Of both, only `metadata.annotations` is looked at.
    pub fn parse(manifest: &Value, composition: &Value) -> Result<Self, Malformed> {
        let source = Cascade(&manifest["metadata"]["annotations"], &composition["metadata"]["annotations"]);
        let referred = source.second_of(keys::LIFECYCLE, "managed", "referred")?;
        let (disabled, create_only) =
            (source.eno_flag(keys::DISABLE_RECONCILIATION)?, source.eno_flag(keys::DISABLE_UPDATES)?);
        let write = match source.eno_flag(keys::REPLACE)? {
            _ if disabled => Write::Disabled,
            _ if referred => Write::Referred,
            _ if create_only => Write::CreateOnly,
            true => Write::Replace,
            false => Write::Apply,
        };
        let deletion = source.read(keys::DELETION_STRATEGY, |text| match text.to_ascii_lowercase().as_str() {
            "orphan" => Ok(Deletion::Orphan),
            "foreground" => Ok(Deletion::Foreground),
            "background" => Ok(Deletion::Background),
            _ => Err("expected orphan, foreground or background"),
        })?;
        Ok(Self {
            write,
            deletion: deletion.unwrap_or(Deletion::Background),
            drift: source.read(keys::DRIFT, str::parse)?,
            auto_health: source.second_of(keys::HEALTH, "none", "auto")?,
            recreate: source.second_of(keys::ON_IMMUTABLE, "fail", "recreate")?,
            prune: !source.second_of(keys::PRUNE, "true", "false")?,
            adopt: source.second_of(keys::ADOPT, "false", "true")?,
            owner_reference: source.second_of(keys::OWNER_REFERENCE, "false", "true")?,
            interval: source.read(keys::RECONCILE_INTERVAL, duration)?,
            default_interval: source.eno_flag(keys::USE_DEFAULT_RECONCILE_INTERVAL)?,
        })
    }

    /// The modes that govern removing an object. Eno stored annotations that are malformed here, and they must not
    /// make removal impossible: the others are ignored, and one that may have been meant to protect does.
    pub fn for_removal(manifest: &Value, composition: &Value) -> Result<Self, Malformed> {
        let protected = || serde_json::json!({"metadata": {"annotations": {keys::PRUNE: "false"}}});
        Self::parse(&stub(manifest, false), composition).or_else(|_| Self::parse(&protected(), composition))
    }

    /// How often the object is compared in full.
    pub fn interval(&self, default: Duration, minimum: Duration) -> Option<Duration> {
        self.interval.or(self.default_interval.then_some(default)).map(|interval| interval.max(minimum))
    }

    /// Whether the object asks for a reconcile interval.
    pub fn timed(&self) -> bool {
        self.interval.is_some() || self.default_interval
    }

    /// Whether Rondo neither writes nor deletes the object.
    pub fn hands_off(&self) -> bool {
        matches!(self.write, Write::Referred | Write::Disabled)
    }
}

struct Cascade<'a>(&'a Value, &'a Value);

impl Cascade<'_> {
    /// An empty value on the object wins over the Composition's, and means "unset".
    fn read<T, E: ToString>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>, Malformed> {
        match self.0.get(key).or_else(|| self.1.get(key)) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if text.is_empty() => Ok(None),
            Some(Value::String(text)) => parse(text).map(Some).map_err(|problem| Malformed::new(key, text, problem)),
            Some(other) => Err(Malformed::new(key, &other.to_string(), "annotations are strings; quote it")),
        }
    }

    fn second_of(&self, key: &str, first: &str, second: &str) -> Result<bool, Malformed> {
        let parse = |text: &str| match text {
            _ if text == first => Ok(false),
            _ if text == second => Ok(true),
            _ => Err(format!("expected {first} or {second}")),
        };
        Ok(self.read(key, parse)?.unwrap_or(false))
    }

    /// Eno reads `True` as off while its author meant on, so neither reading is safe: it is refused.
    fn eno_flag(&self, key: &str) -> Result<bool, Malformed> {
        let parse = |text: &str| match go_bool(text) {
            Some(on) if !on || text == "true" => Ok(on),
            _ => Err("expected true or false"),
        };
        Ok(self.read(key, parse)?.unwrap_or(false))
    }
}

/// The bounds on reconcile intervals.
#[derive(Clone, Copy, Debug)]
pub struct Intervals {
    /// For objects that ask for the default.
    pub default: Duration,
    /// The shortest that is honoured.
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
    use serde_json::json;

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
        let (default, minimum) = (Duration::from_secs(300), Duration::from_secs(1));
        let composition = json!({keys::USE_DEFAULT_RECONCILE_INTERVAL: "true"});
        let interval = |object| parse(object, composition.clone()).unwrap().interval(default, minimum);
        assert_eq!(interval(json!({})), Some(default));
        assert_eq!(interval(json!({keys::RECONCILE_INTERVAL: "10ms"})), Some(minimum));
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
