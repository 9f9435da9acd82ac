//! Groups the Compositions that reach their target through the same kubeconfig Secret, so that they share watches.
//!
//! Several Secrets may lead to one cluster. Watching all marked objects through each of them would hold every object
//! once for each Secret, so such a watch selects only the sets of the Secret's own Compositions.

use std::collections::{BTreeSet, HashMap};

use rondo_objects::identity::Key;

/// About the most sets that one watch selects.
const SETS_PER_WATCH: usize = 100;
/// The most leading hexadecimal digits by which a Secret's sets are divided into groups.
const MAX_DIGITS: usize = 4;

/// The sets of the Compositions that each Secret serves.
#[derive(Default)]
pub struct SecretSets(HashMap<Key, BTreeSet<String>>);

impl SecretSets {
    pub fn insert(&mut self, secret: &Key, set: &str) {
        self.0.entry(secret.clone()).or_default().insert(set.into());
    }

    pub fn remove(&mut self, secret: &Key, set: &str) {
        let Some(sets) = self.0.get_mut(secret) else { return };
        sets.remove(set);
        if sets.is_empty() {
            self.0.remove(secret);
        }
    }

    /// The sets that share their watches with `set`.
    pub fn group_of<'a>(&'a self, secret: &Key, set: &'a str) -> impl Iterator<Item = &'a String> + use<'a> {
        self.0.get(secret).into_iter().flat_map(move |sets| {
            // Sets are digests, so each further digit of a common prefix divides them by 16.
            let is_enough = |digits: &usize| sets.len() >> (4 * digits) <= SETS_PER_WATCH;
            let digits = (0..MAX_DIGITS).find(is_enough).unwrap_or(MAX_DIGITS);
            let prefix = set.get(..digits).unwrap_or_default();
            sets.range(prefix.to_owned()..).take_while(move |other| other.starts_with(prefix))
        })
    }
}
