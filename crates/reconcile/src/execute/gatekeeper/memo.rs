//! Lets the entries that are in flight together share a read.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use tokio::sync::OnceCell;

/// Values that are found out once for each key. A failure is not remembered.
pub struct Memo<K, V>(RefCell<HashMap<K, Rc<OnceCell<V>>>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(RefCell::default())
    }

    /// The value for a key. Callers that come while `find` runs wait for its result.
    pub async fn get_or_try_init<E>(&self, key: K, find: impl AsyncFnOnce() -> Result<V, E>) -> Result<V, E> {
        let cell = self.0.borrow_mut().entry(key).or_default().clone();
        cell.get_or_try_init(|| find()).await.cloned()
    }
}
