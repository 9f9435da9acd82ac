//! Groups the Compositions that would change in the same way, so that a fleet's diff is shown once.
//!
//! Two diffs are similar if they differ only where each mentions its own name or namespace. Most similar diffs are
//! found cheaply, by replacing those names with placeholders. That misses a Composition whose name is also an ordinary
//! word of the change, so the resulting buckets are then compared with each other more carefully.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use rondo_objects::identity::{Key, describe};

use crate::diff::{CompositionDiff, ObjectDiff};

/// How many of the largest groups a bucket is compared with. The limit keeps a fleet of outliers from taking long.
const MAX_GROUPS_COMPARED: usize = 32;

/// Groups the diffs that differ at most in their Compositions' own names. Groups that fail come first, and then those
/// that lose something.
pub fn group_similar(mut diffs: Vec<CompositionDiff>) -> Vec<Vec<CompositionDiff>> {
    sort_by_composition(&mut diffs);
    let mut groups = merge_similar_buckets(bucket_by_signature(diffs));
    for group in &mut groups {
        sort_by_composition(group);
    }
    groups.sort_by_key(|group| {
        let first = &group[0];
        let succeeds = first.errors.is_empty();
        let gravest_action = first.changes.first().and_then(ObjectDiff::rank).unwrap_or(usize::MAX);
        (succeeds, gravest_action, Reverse(group.len()), first.composition.clone())
    });
    groups
}

fn sort_by_composition(diffs: &mut [CompositionDiff]) {
    diffs.sort_by(|a, b| a.composition.cmp(&b.composition));
}

/// Puts together the diffs whose signatures are equal once their own names are replaced. The largest bucket is first.
fn bucket_by_signature(diffs: Vec<CompositionDiff>) -> Vec<Vec<CompositionDiff>> {
    let mut buckets: BTreeMap<String, Vec<CompositionDiff>> = BTreeMap::new();
    for diff in diffs {
        let Key { namespace, name } = &diff.known_as;
        let anonymous = signature(&diff).replace(name, "\0name").replace(namespace, "\0namespace");
        buckets.entry(anonymous).or_default().push(diff);
    }
    let mut buckets: Vec<_> = buckets.into_values().collect();
    buckets.sort_by_key(|bucket| Reverse(bucket.len()));
    buckets
}

struct Group {
    /// The signature of the first diff.
    signature: String,
    diffs: Vec<CompositionDiff>,
}

fn merge_similar_buckets(buckets: Vec<Vec<CompositionDiff>>) -> Vec<Vec<CompositionDiff>> {
    let mut groups: Vec<Group> = Vec::new();
    for bucket in buckets {
        let signature = signature(&bucket[0]);
        let similar = groups.iter_mut().take(MAX_GROUPS_COMPARED).find(|group| {
            equal_except_own_names(&signature, &bucket[0].known_as, &group.signature, &group.diffs[0].known_as)
        });
        match similar {
            Some(group) => group.diffs.extend(bucket),
            None => groups.push(Group { signature, diffs: bucket }),
        }
    }
    groups.into_iter().map(|group| group.diffs).collect()
}

/// What changes, as text. The unchanged lines of a diff are left out, since they hold each Composition's own values.
fn signature(diff: &CompositionDiff) -> String {
    let mut text = format!("{:?}\n{}\n{}\n", diff.action, diff.errors.join("\n"), diff.notes.join("\n"));
    for change in &diff.changes {
        // Paths are cut at the first list, because adding an item changes the index of every item after it.
        let paths: BTreeSet<_> = change.fields.iter().filter_map(|field| field.split('[').next()).collect();
        text.push_str(&format!("{:?} {} {paths:?}\n", change.action, describe(&change.object)));
        text.extend(change.diff.split_inclusive('\n').filter(|line| !line.starts_with(' ')));
    }
    text
}

/// Whether two texts are equal, except that where one has its name or namespace the other may have its own.
///
/// Where both texts continue with their own names, those may be names or ordinary text. So the search goes on byte by
/// byte, and keeps the position after the names to try later.
fn equal_except_own_names(a: &str, a_key: &Key, b: &str, b_key: &Key) -> bool {
    let mut own_names = vec![(&a_key.name, &b_key.name), (&a_key.namespace, &b_key.namespace)];
    own_names.retain(|(a_name, b_name)| a_name != b_name);

    let mut to_try = vec![(a.as_bytes(), b.as_bytes())];
    let mut seen_positions = HashSet::new();
    while let Some((mut a, mut b)) = to_try.pop() {
        loop {
            for (a_name, b_name) in &own_names {
                if let Some(a_rest) = a.strip_prefix(a_name.as_bytes())
                    && let Some(b_rest) = b.strip_prefix(b_name.as_bytes())
                    && seen_positions.insert((a_rest.len(), b_rest.len()))
                {
                    to_try.push((a_rest, b_rest));
                }
            }
            match (a, b) {
                ([], []) => return true,
                ([a_byte, a_rest @ ..], [b_byte, b_rest @ ..]) if a_byte == b_byte => {
                    a = a_rest;
                    b = b_rest;
                }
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
        let web = Key::new("a", "web");
        let acme = Key::new("team", "acme");
        assert!(equal_except_own_names("a/web-web: a", &web, "team/acme-web: a", &acme));
        assert!(!equal_except_own_names("a/web-web: 1", &web, "team/acme-web: 2", &acme));
        assert!(!equal_except_own_names("a/web", &web, "acme/team", &acme));
    }
}
