//! Groups the Compositions that would change alike.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use rondo_objects::identity::{Key, describe};

use super::outcome::CompositionDiff;

/// How many of the largest groups an outlier is tried against, which keeps a fleet of outliers from taking long.
const TRIED: usize = 32;

/// Outcomes that differ at most in their Compositions' own names. Failures come first, then what loses something.
pub fn group_similar(mut outcomes: Vec<CompositionDiff>) -> Vec<Vec<CompositionDiff>> {
    outcomes.sort_by(|a, b| a.composition.cmp(&b.composition));
    let mut buckets: BTreeMap<String, Vec<CompositionDiff>> = BTreeMap::new();
    for outcome in outcomes {
        let (text, Key { namespace, name }) = (signature(&outcome), &outcome.known_as);
        buckets.entry(text.replace(name, "\0name").replace(namespace, "\0namespace")).or_default().push(outcome);
    }
    let mut buckets: Vec<_> = buckets.into_values().collect();
    buckets.sort_by_key(|bucket| Reverse(bucket.len()));

    // A Composition whose name is also a word of the change has fallen into a bucket of its own.
    let mut groups: Vec<(String, Vec<CompositionDiff>)> = Vec::new();
    for bucket in buckets {
        let (text, key) = (signature(&bucket[0]), &bucket[0].known_as);
        match groups.iter_mut().take(TRIED).find(|(other, group)| same(&text, key, other, &group[0].known_as)) {
            Some((_, group)) => group.extend(bucket),
            None => groups.push((text, bucket)),
        }
    }
    let mut groups: Vec<_> = groups.into_iter().map(|(_, group)| group).collect();
    groups.iter_mut().for_each(|group| group.sort_by(|a, b| a.composition.cmp(&b.composition)));
    groups.sort_by_key(|group| {
        let gravest = group[0].changes.first().and_then(|change| change.rank()).unwrap_or(usize::MAX);
        (group[0].errors.is_empty(), gravest, Reverse(group.len()), group[0].composition.clone())
    });
    groups
}

/// What changes, without the lines around it, which hold each Composition's own values.
fn signature(outcome: &CompositionDiff) -> String {
    let mut text = format!("{:?}\n{}\n{}\n", outcome.action, outcome.errors.join("\n"), outcome.notes.join("\n"));
    for change in &outcome.changes {
        // An item that is added to a list moves as many others as follow it.
        let places: BTreeSet<_> = change.fields.iter().filter_map(|field| field.split('[').next()).collect();
        text.push_str(&format!("{:?} {} {places:?}\n", change.action, describe(&change.object)));
        text.extend(change.diff.split_inclusive('\n').filter(|line| !line.starts_with(' ')));
    }
    text
}

/// Whether two texts are equal, except that where one has its name or namespace the other may have its own.
fn same(a: &str, a_key: &Key, b: &str, b_key: &Key) -> bool {
    let swaps = [(&a_key.name, &b_key.name), (&a_key.namespace, &b_key.namespace)];
    let (mut open, mut tried) = (vec![(a.as_bytes(), b.as_bytes())], HashSet::new());
    while let Some((mut a, mut b)) = open.pop() {
        loop {
            let swapped = swaps
                .iter()
                .filter(|(one, other)| one != other)
                .filter_map(|(one, other)| a.strip_prefix(one.as_bytes()).zip(b.strip_prefix(other.as_bytes())));
            open.extend(swapped.filter(|(a, b)| tried.insert((a.len(), b.len()))));
            match (a, b) {
                ([], []) => return true,
                ([x, a_rest @ ..], [y, b_rest @ ..]) if x == y => (a, b) = (a_rest, b_rest),
                _ => break,
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_compositions_own_names_may_differ() {
        let (web, acme) = (Key::new("a", "web"), Key::new("team", "acme"));
        assert!(same("a/web-web: a", &web, "team/acme-web: a", &acme));
        assert!(!same("a/web-web: 1", &web, "team/acme-web: 2", &acme));
        assert!(!same("a/web", &web, "acme/team", &acme));
    }
}
