//! Parses JSON config files, and edits them without changing their comments or layout.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Map, Value, json};

use super::list::list_changes;

/// Parses strict JSON. Comments and trailing commas are errors, because Claude Code silently
/// ignores a settings file that has them. Blank text is an empty object.
pub fn parse(text: &str) -> Result<Value, String> {
    match serde_json::from_str(text) {
        Ok(value @ Value::Object(_)) => Ok(value),
        Ok(_) => Err("the top-level value must be an object".into()),
        Err(_) if text.trim().is_empty() => Ok(json!({})),
        Err(cause) if CstRootNode::parse(text, &ParseOptions::default()).is_ok() => Err(format!(
            "{cause} (comments and trailing commas are not allowed)"
        )),
        Err(cause) => Err(cause.to_string()),
    }
}

/// Parses JSON that may have comments and trailing commas.
pub fn parse_with_comments(text: &str) -> Result<Value, String> {
    // By default the parser also accepts unquoted keys and missing commas, which no host does.
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let root = CstRootNode::parse(text, &options).map_err(|cause| cause.to_string())?;
    match root.to_serde_value() {
        Some(value @ Value::Object(_)) => Ok(value),
        Some(_) => Err("the top-level value must be an object".into()),
        None => Ok(json!({})),
    }
}

/// Edits `text`, whose value is `old`, so that its value becomes `new`. Returns `None` if that is
/// not possible.
pub fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    let root = CstRootNode::parse(text, &ParseOptions::default()).ok()?;
    edit_object(
        &root.object_value_or_set(),
        old.as_object()?,
        new.as_object()?,
    )?;
    Some(root.to_string())
}

/// Changes `node` from `old` to `new` in place. Returns `None` if the caller must replace the whole
/// node instead.
fn edit(node: &CstNode, old: &Value, new: &Value) -> Option<()> {
    match (old, new) {
        _ if old == new => Some(()),
        (Value::Object(old), Value::Object(new)) => edit_object(&node.as_object()?, old, new),
        (Value::Array(old), Value::Array(new)) => edit_array(&node.as_array()?, old, new),
        _ => None,
    }
}

fn edit_object(
    object: &CstObject,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
) -> Option<()> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        object.get(key)?.remove();
    }
    for (key, value) in new {
        let empty = empty_like(value);
        let property = object
            .get(key)
            .unwrap_or_else(|| object.append(key, to_cst_value(&empty)));
        if edit(&property.value()?, old.get(key).unwrap_or(&empty), value).is_none() {
            property.set_value(to_cst_value(value));
        }
    }
    Some(())
}

fn edit_array(array: &CstArray, old: &[Value], new: &[Value]) -> Option<()> {
    let (dropped, added) = list_changes(old, new);
    let elements = array.elements();
    for index in dropped {
        elements.get(index)?.clone().remove();
    }
    if old.is_empty() && added.len() > 1 {
        array.ensure_multiline();
    }
    for item in added {
        array.append(to_cst_value(item));
    }
    Some(())
}

/// Returns an empty object or list of the same type as `value`, or a copy of a scalar. A new
/// container is inserted empty and then filled, so that each list item gets its own line.
fn empty_like(value: &Value) -> Value {
    match value {
        Value::Object(_) => json!({}),
        Value::Array(_) => json!([]),
        _ => value.clone(),
    }
}

/// Converts a value to the type that the parser's editing functions take.
fn to_cst_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst_value).collect()),
        Value::Object(map) => CstInputValue::Object(
            map.iter()
                .map(|(key, item)| (key.clone(), to_cst_value(item)))
                .collect(),
        ),
    }
}
