//! A watch is a position in the server's log.

use std::sync::Arc;

use serde_json::Value;

use crate::selector::Selection;
use crate::server::{Change, Server};

/// Follows some objects, as slowly as its owner reads it.
pub struct Watch {
    selection: Selection,
    /// The index of the first change in the log that has not been reported.
    position: usize,
    /// How often the server had been restored when the watch began.
    restores: usize,
}

/// What a watch reports. The number is the version that it has reached.
#[derive(Debug)]
pub enum WatchEvent {
    /// An object was added or changed.
    Applied(Arc<Value>, u64),
    /// An object was deleted, or is no longer selected. This is its last selected state, with the new version.
    Removed(Arc<Value>, u64),
    /// The server was restored, so the watch is over.
    Broken,
}

impl Server {
    /// A watch of what happens after a version.
    pub fn watch(&self, selection: Selection, version: u64) -> Watch {
        let later = self.log().iter().rev().take_while(|change| change.version > version).count();
        let later = later.min(self.version().saturating_sub(version) as usize);
        Watch { selection, position: self.log().len() - later, restores: self.restores() }
    }
}

impl Watch {
    /// Whether [`Watch::next`] has something to report.
    pub fn is_behind(&mut self, server: &Server) -> bool {
        if self.restores != server.restores() {
            return true;
        }
        while let Some(change) = server.log().get(self.position) {
            if self.shows(change) {
                return true;
            }
            self.position += 1;
        }
        false
    }

    /// The oldest event that has not been reported.
    pub fn next(&mut self, server: &Server) -> Option<WatchEvent> {
        if !self.is_behind(server) {
            return None;
        }
        if self.restores != server.restores() {
            return Some(WatchEvent::Broken);
        }

        let change = &server.log()[self.position];
        self.position += 1;
        if let Some(after) = change.after.as_ref().filter(|after| self.selection.has_labels(after)) {
            return Some(WatchEvent::Applied(after.clone(), change.version));
        }

        let mut last = Value::clone(change.before.as_ref()?);
        last["metadata"]["resourceVersion"] = change.version.to_string().into();
        Some(WatchEvent::Removed(Arc::new(last), change.version))
    }

    fn shows(&self, change: &Change) -> bool {
        self.selection.covers(&change.id)
            && change.before.iter().chain(&change.after).any(|object| self.selection.has_labels(object))
    }
}
