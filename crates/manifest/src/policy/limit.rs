//! The brake on pruning.

use std::str::FromStr;

use rondo_api::{ObjectMeta, keys};
use rondo_objects::meta::annotation;

use super::Malformed;

/// The most that one synthesis may prune without approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PruneLimit {
    /// No limit.
    #[default]
    None,
    /// So many objects.
    Count(u32),
    /// This share of the objects that there were.
    Percent(u32),
}

impl FromStr for PruneLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = match text.strip_suffix('%') {
            _ if text == "none" => Some(Self::None),
            Some(number) => number.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        parsed.ok_or("expected none, a count such as 10, or a percentage such as 25%")
    }
}

impl PruneLimit {
    /// The limit for one synthesis of a Composition: none if that synthesis is approved.
    pub fn of(composition: &ObjectMeta, synthesis: &str, default: Self) -> Result<Self, Malformed> {
        let limit = match annotation(composition, keys::PRUNE_LIMIT) {
            None | Some("") => default,
            Some(text) => text.parse().map_err(|problem| Malformed::new(keys::PRUNE_LIMIT, text, problem))?,
        };
        Ok(if annotation(composition, keys::APPROVE_PRUNE) == Some(synthesis) { Self::None } else { limit })
    }

    /// Why pruning `pruned` objects and keeping `kept` needs approval, if it does.
    pub fn exceeded(self, pruned: usize, kept: usize, synthesis: &str) -> Option<String> {
        let excess = self.excess(pruned, kept)?;
        Some(format!("{excess}, which the annotation {}={synthesis} on the Composition lifts", keys::APPROVE_PRUNE))
    }

    /// The same without the advice.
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
        let exceeded =
            |limit: &str, pruned, kept| limit.parse::<PruneLimit>().unwrap().exceeded(pruned, kept, "u").is_some();
        assert!(!exceeded("2", 2, 0) && exceeded("2", 3, 100) && exceeded("0", 1, 9));
        assert!(!exceeded("25%", 1, 3) && exceeded("25%", 2, 5));
        assert!(!exceeded("none", 1000, 0));
        assert!("101%".parse::<PruneLimit>().is_err() && "-1".parse::<PruneLimit>().is_err());
    }
}
