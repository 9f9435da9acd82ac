//! A map to sets, without empty ones.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

pub struct Index<K, V>(HashMap<K, Set<V>>);

/// Most sets have one member, and a tree's smallest node has room for eleven.
struct Set<V> {
    least: V,
    rest: BTreeSet<V>,
}

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, V: Ord + Clone> Index<K, V> {
    pub fn get(&self, key: &K) -> impl Iterator<Item = V> + use<'_, K, V> {
        self.0.get(key).into_iter().flat_map(|set| std::iter::once(&set.least).chain(&set.rest)).cloned()
    }

    pub fn set(&mut self, key: K, value: &V, present: bool) {
        match (self.0.entry(key), present) {
            (Entry::Vacant(entry), true) => _ = entry.insert(Set { least: value.clone(), rest: BTreeSet::new() }),
            (Entry::Vacant(_), false) => {}
            (Entry::Occupied(entry), true) => {
                let Set { least, rest } = entry.into_mut();
                if value < least {
                    rest.insert(std::mem::replace(least, value.clone()));
                } else if value > least {
                    rest.insert(value.clone());
                }
            }
            (Entry::Occupied(mut entry), false) if entry.get().least == *value => {
                match entry.get_mut().rest.pop_first() {
                    Some(next) => entry.into_mut().least = next,
                    None => _ = entry.remove(),
                }
            }
            (Entry::Occupied(entry), false) => _ = entry.into_mut().rest.remove(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_after_any_five_changes() {
        for history in 0..6_u32.pow(5) {
            let (mut index, mut plain) = (Index::default(), BTreeSet::new());
            for change in (0..5).map(|step| history / 6_u32.pow(step) % 6) {
                let (value, present) = (change / 2, change % 2 == 0);
                index.set((), &value, present);
                _ = if present { plain.insert(value) } else { plain.remove(&value) };
                assert!(index.get(&()).eq(plain.iter().copied()) && index.0.is_empty() == plain.is_empty());
            }
        }
    }
}
