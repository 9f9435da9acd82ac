//! A map from keys to ordered sets of values, which keeps no empty set.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

pub struct Index<K, V>(HashMap<K, Set<V>>);

/// Most sets have one member, which is kept apart because a tree's smallest node has room for eleven.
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

    pub fn insert(&mut self, key: K, value: &V) {
        match self.0.entry(key) {
            Entry::Vacant(entry) => _ = entry.insert(Set { least: value.clone(), rest: BTreeSet::new() }),
            Entry::Occupied(entry) => {
                let Set { least, rest } = entry.into_mut();
                if value < least {
                    rest.insert(std::mem::replace(least, value.clone()));
                } else if value > least {
                    rest.insert(value.clone());
                }
            }
        }
    }

    pub fn remove(&mut self, key: K, value: &V) {
        let Entry::Occupied(mut entry) = self.0.entry(key) else { return };
        let set = entry.get_mut();
        if set.least != *value {
            set.rest.remove(value);
        } else if let Some(next) = set.rest.pop_first() {
            set.least = next;
        } else {
            entry.remove();
        }
    }

    pub fn edit(&mut self, edit: IndexEdit, key: K, value: &V) {
        match edit {
            IndexEdit::Insert => self.insert(key, value),
            IndexEdit::Remove => self.remove(key, value),
        }
    }
}

/// Lets one function both add an object's entries to several indexes and take them out again.
#[derive(Clone, Copy)]
pub enum IndexEdit {
    Insert,
    Remove,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set_after_any_five_changes() {
        for history in 0..6_u32.pow(5) {
            let mut index = Index::default();
            let mut plain = BTreeSet::new();
            for change in (0..5).map(|step| history / 6_u32.pow(step) % 6) {
                let value = change / 2;
                if change % 2 == 0 {
                    index.insert((), &value);
                    plain.insert(value);
                } else {
                    index.remove((), &value);
                    plain.remove(&value);
                }
                assert!(index.get(&()).eq(plain.iter().copied()) && index.0.is_empty() == plain.is_empty());
            }
        }
    }
}
