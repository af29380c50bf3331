//! Items that a request names more than once.

use std::collections::HashSet;
use std::hash::Hash;

pub fn among<T: Eq + Hash + Clone>(items: impl IntoIterator<Item = T>) -> HashSet<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| !seen.insert(item.clone())).collect()
}

/// Keeps the first item with each key, and gives the keys that had more.
pub fn remove<T, K: Eq + Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) -> HashSet<K> {
    let mut seen = HashSet::new();
    items.extract_if(.., |item| !seen.insert(key(item))).map(|item| key(&item)).collect()
}
