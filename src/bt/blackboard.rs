//! The blackboard: the key-value store through which the leaves of a tree share data during a tick.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// JSON values by key, in nested scopes.
///
/// A subtree gets its own scope, so it can read its parent's values but its writes are discarded
/// when it ends. Only the innermost scope is serialized.
#[derive(Clone, Debug, Default)]
pub struct Blackboard {
    /// The innermost scope, which receives all writes.
    values: Map<String, Value>,
    /// The enclosing scopes, outermost first.
    outer: Vec<Map<String, Value>>,
    /// The default values (the file's `blackboard` key) of each active subtree, outermost first.
    defaults: Vec<Arc<Map<String, Value>>>,
}

impl Blackboard {
    /// Looks `key` up from the innermost scope outwards, and then in the subtrees' defaults.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let written = std::iter::once(&self.values).chain(self.outer.iter().rev());
        written
            .chain(self.defaults.iter().map(Arc::as_ref))
            .find_map(|scope| scope.get(key))
    }

    /// Returns the string stored under `key`, or `""` if the value is missing or not a string.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// Returns the first string that is not blank among the values of `keys`.
    pub fn first_text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .map(|key| self.text(key))
            .find(|text| !text.trim().is_empty())
    }

    /// Returns whether the value under `key` is the boolean `true`.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key) == Some(&Value::Bool(true))
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.values.insert(key.into(), value.into());
    }

    /// Inserts each default whose key has no value yet.
    pub(super) fn insert_defaults(&mut self, defaults: &Map<String, Value>) {
        for (key, value) in defaults {
            self.values.entry(key).or_insert_with(|| value.clone());
        }
    }

    /// Opens the scope of a subtree that has these default values.
    pub(super) fn enter_subtree(&mut self, defaults: &Arc<Map<String, Value>>) {
        self.open_scope();
        self.defaults.push(Arc::clone(defaults));
    }

    /// Closes the scope of the current subtree, and discards what the subtree wrote.
    pub(super) fn leave_subtree(&mut self) {
        self.close_scope();
        self.defaults.pop();
    }

    /// Calls `write`, and keeps the values that it set only if it succeeds.
    pub(super) fn all_or_nothing<E>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.open_scope();
        let result = write(self);
        let written = self.close_scope();
        result.map(|()| self.values.extend(written))
    }

    fn open_scope(&mut self) {
        self.outer.push(std::mem::take(&mut self.values));
    }

    /// Removes the innermost scope and returns its values.
    fn close_scope(&mut self) -> Map<String, Value> {
        std::mem::replace(&mut self.values, self.outer.pop().unwrap_or_default())
    }
}

impl From<Map<String, Value>> for Blackboard {
    fn from(values: Map<String, Value>) -> Self {
        Self {
            values,
            ..Self::default()
        }
    }
}

impl Serialize for Blackboard {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values.serialize(serializer)
    }
}
