//! Reads JSON text one level at a time, and leaves the nested values as text.
//!
//! A tree of `serde_json::Value` takes about ten times the memory of its text, which is too much
//! for a large batch.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object's key, and its value as JSON text.
pub type Entry<'a> = (Cow<'a, str>, &'a str);

/// Returns the entries of `json` in their original order, or `None` if it is not an object.
pub fn entries(json: &str) -> Option<Vec<Entry<'_>>> {
    serde_json::from_str::<Entries>(json)
        .ok()
        .map(|entries| entries.0)
}

/// Returns the value of `key`. If the key is repeated, the last value wins.
pub fn find<'a>(entries: &[Entry<'a>], key: &str) -> Option<&'a str> {
    entries
        .iter()
        .rfind(|(name, _)| name == key)
        .map(|(_, json)| *json)
}

/// Returns the items of `json` as JSON text, or `None` if it is not an array.
pub fn items(json: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// Returns the decoded content of `json`, or `None` if it is not a string.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    json.starts_with('"')
        .then(|| serde_json::from_str::<Text>(json).ok())
        .flatten()
        .map(|text| text.0)
}

/// Returns the JSON text of an object with these entries.
pub fn object<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> String {
    let fields: Vec<String> = entries
        .into_iter()
        .map(|(key, json)| format!("{}:{json}", quote(key)))
        .collect();
    format!("{{{}}}", fields.join(","))
}

/// Returns `text` encoded as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A string that borrows from the input unless it contains escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The entries of an object. This type is also its own serde visitor.
struct Entries<'a>(Vec<Entry<'a>>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<Text, &RawValue>()? {
            self.0.push((key.0, value.get()));
        }
        Ok(self)
    }
}
