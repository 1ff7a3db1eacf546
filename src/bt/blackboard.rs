//! The values a tick's leaves share.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Blackboard {
    /// Where writes go.
    values: Map<String, Value>,
    /// The scopes around it, outermost first.
    outer: Vec<Map<String, Value>>,
    /// The `blackboard` of each subtree being ticked, outermost first.
    defaults: Vec<Arc<Map<String, Value>>>,
}

impl Blackboard {
    pub fn get(&self, key: &str) -> Option<&Value> {
        let written = std::iter::once(&self.values).chain(self.outer.iter().rev());
        written
            .chain(self.defaults.iter().map(Arc::as_ref))
            .find_map(|scope| scope.get(key))
    }

    /// Anything but a string reads as `""`.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// The first of `keys` that holds text that is not blank.
    pub fn first_text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .map(|key| self.text(key))
            .find(|text| !text.trim().is_empty())
    }

    /// Anything but `true` reads as `false`.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key) == Some(&Value::Bool(true))
    }

    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.values.insert(key.into(), value.into());
    }

    pub(super) fn fill_gaps(&mut self, defaults: &Map<String, Value>) {
        for (key, value) in defaults {
            self.values.entry(key).or_insert_with(|| value.clone());
        }
    }

    pub(super) fn enter_subtree(&mut self, defaults: &Arc<Map<String, Value>>) {
        self.open_scope();
        self.defaults.push(Arc::clone(defaults));
    }

    pub(super) fn leave_subtree(&mut self) {
        self.close_scope();
        self.defaults.pop();
    }

    /// Keeps what `write` wrote only if it succeeds.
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
