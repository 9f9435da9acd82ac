//! The prune limit, which holds back a synthesis that would delete too many objects.

use std::str::FromStr;

use rondo_api::{ObjectMeta, keys};
use rondo_objects::meta::annotation;

use super::malformed::{Malformed, ValueError};

/// The most that one synthesis may prune without approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PruneLimit {
    /// No limit.
    #[default]
    None,
    /// At most this many objects.
    Count(u32),
    /// At most this share of the objects that the Composition had before.
    Percent(u32),
}

impl FromStr for PruneLimit {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "none" {
            return Ok(Self::None);
        }
        let parsed = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        parsed.ok_or(ValueError::Expected("none, a count such as 10, or a percentage such as 25%"))
    }
}

impl PruneLimit {
    /// The limit for one synthesis of a Composition: none if that synthesis is approved.
    pub fn of(composition: &ObjectMeta, synthesis: &str, default: Self) -> Result<Self, Malformed> {
        let limit = match annotation(composition, keys::PRUNE_LIMIT) {
            None | Some("") => default,
            Some(text) => text.parse().map_err(|problem| Malformed::new(keys::PRUNE_LIMIT, text, problem))?,
        };
        let is_approved = annotation(composition, keys::APPROVE_PRUNE) == Some(synthesis);
        Ok(if is_approved { Self::None } else { limit })
    }

    /// If pruning `pruned` objects and keeping `kept` passes the limit, a message that says so and how to approve it.
    pub fn exceeded(self, pruned: usize, kept: usize, synthesis: &str) -> Option<String> {
        let excess = self.excess(pruned, kept)?;
        Some(format!("{excess}, which the annotation {}={synthesis} on the Composition lifts", keys::APPROVE_PRUNE))
    }

    /// If pruning `pruned` objects and keeping `kept` passes the limit, a message that says only that.
    pub fn excess(self, pruned: usize, kept: usize) -> Option<String> {
        let before = pruned + kept;
        let limit = match self {
            Self::Count(count) if pruned > count as usize => count.to_string(),
            Self::Percent(percent) if pruned * 100 > before * percent as usize => {
                format!("{percent}%")
            }
            _ => return None,
        };
        Some(format!("pruning {pruned} of {before} objects passes the limit of {limit}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_allowed() {
        for (limit, pruned, kept, is_exceeded) in [
            ("2", 2, 0, false),
            ("2", 3, 100, true),
            ("0", 1, 9, true),
            ("25%", 1, 3, false),
            ("25%", 2, 5, true),
            ("none", 1000, 0, false),
        ] {
            let message = limit.parse::<PruneLimit>().unwrap().exceeded(pruned, kept, "u");
            assert_eq!(message.is_some(), is_exceeded, "{pruned} pruned and {kept} kept under {limit}");
        }
    }

    #[test]
    fn a_limit_out_of_range_is_refused() {
        assert!("101%".parse::<PruneLimit>().is_err());
        assert!("-1".parse::<PruneLimit>().is_err());
    }
}
