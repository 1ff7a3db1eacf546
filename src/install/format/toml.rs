//! Parses TOML config files, and edits them without changing their comments or layout.

use serde_json::{Map, Value};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

use super::list::list_changes;

/// Parses TOML into a JSON value. The error includes the line number.
pub fn parse(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(|cause: toml::de::Error| {
        let before = cause
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        format!(
            "{} at line {}",
            cause.message(),
            1 + before.matches('\n').count()
        )
    })
}

/// Edits `text`, whose value is `old`, so that its value becomes `new`. Returns `None` if that is
/// not possible.
pub fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut comments = String::new();
    edit_table(
        document.as_table_mut(),
        old.as_object()?,
        new.as_object()?,
        &mut comments,
    )?;
    Some(document.to_string() + &comments)
}

/// Changes `table` from `old` to `new`. Removing a table would also remove the comments above it,
/// so those are collected in `comments` and later appended to the file.
fn edit_table(
    table: &mut dyn TableLike,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
    comments: &mut String,
) -> Option<()> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        gather_comments(&table.remove(key)?, comments);
    }
    for (key, value) in new
        .iter()
        .filter(|&(key, value)| old.get(key) != Some(value))
    {
        match (old.get(key), value) {
            (Some(Value::Object(old)), Value::Object(new)) => {
                let inner = table.get_mut(key)?;
                edit_table(inner.as_table_like_mut()?, old, new, comments)?;
                // An implicit or dotted table is not written once it is empty, so give it a header.
                if let Some(emptied) = inner.as_table_mut().filter(|_| new.is_empty()) {
                    emptied.set_implicit(false);
                    emptied.set_dotted(false);
                }
            }
            (Some(Value::Array(old)), Value::Array(new)) => {
                edit_array(table.get_mut(key)?.as_array_mut()?, old, new)?
            }
            (Some(_), _) => {
                let slot = table.get_mut(key)?;
                let mut replacement = to_toml(value)?;
                if let (Some(replaced), Some(replacement)) =
                    (slot.as_value(), replacement.as_value_mut())
                {
                    *replacement.decor_mut() = replaced.decor().clone();
                }
                *slot = replacement;
            }
            (None, _) => drop(table.insert(key, to_toml(value)?)),
        }
    }
    Some(())
}

fn edit_array(array: &mut Array, old: &[Value], new: &[Value]) -> Option<()> {
    let (dropped, added) = list_changes(old, new);
    for index in dropped.into_iter().rev() {
        array.remove(index);
    }
    for value in added {
        array.push(to_toml(value)?.into_value().ok()?);
    }
    Some(())
}

/// Appends the comments above a removed table and its subtables to `comments`.
fn gather_comments(removed: &Item, comments: &mut String) {
    let Some(table) = removed.as_table() else {
        return;
    };
    comments.extend(
        table
            .decor()
            .prefix()
            .and_then(|above| above.as_str())
            .filter(|above| above.contains('#')),
    );
    table
        .iter()
        .for_each(|(_, child)| gather_comments(child, comments));
}

/// Converts a JSON value to TOML. Returns `None` for null, which TOML cannot represent.
fn to_toml(value: &Value) -> Option<Item> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number
            .as_i64()
            .map(Item::from)
            .or(number.as_f64().map(Item::from))?,
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => {
            let mut array = Array::new();
            edit_array(&mut array, &[], items)?;
            toml_edit::value(array)
        }
        Value::Object(map) => {
            let mut table = Table::new();
            table.set_implicit(!map.is_empty());
            edit_table(&mut table, &Map::new(), map, &mut String::new())?;
            Item::Table(table)
        }
    })
}
