//! Parses and edits DSH's patch file, which is a YAML list.
//!
//! Only whole items of the top-level list are added or removed, so the text can be edited line by
//! line.

use serde_json::{Value, json};
use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use super::list::list_changes;

/// Parses a YAML list into a JSON value. An empty file is an empty list.
pub fn parse(text: &str) -> Result<Value, String> {
    match YamlLoader::load_from_str(text)
        .map_err(|cause| cause.to_string())?
        .as_slice()
    {
        [] | [Yaml::Null | Yaml::BadValue] => Ok(json!([])),
        [list @ Yaml::Array(_)] => Ok(to_json(list)),
        _ => Err("the file must contain exactly one list".into()),
    }
}

/// Edits `text`, whose value is `old`, so that its value becomes `new`. Comment lines are kept,
/// even inside a removed item.
pub fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let old = old.as_array()?;
    let new = new.as_array()?;
    let (dropped, added) = list_changes(old, new);
    let first_item = text
        .lines()
        .find(|line| starts_item(line.trim_start()))
        .unwrap_or_default();
    let indent = &first_item[..first_item.len() - first_item.trim_start().len()];

    let mut edited = String::new();
    let mut items_seen = 0;
    for line in text.split_inclusive('\n') {
        items_seen += usize::from(line.strip_prefix(indent).is_some_and(starts_item));
        let content = line.trim_start();
        match content.strip_prefix("[]") {
            // Remove the `[]` of an empty list, but keep a comment that follows it.
            Some(comment) if old.is_empty() => edited += comment.trim_start(),
            // Skip the lines of a removed item.
            _ if items_seen > 0
                && dropped.contains(&(items_seen - 1))
                && !content.starts_with('#') => {}
            _ => edited += line,
        }
    }
    if !edited.is_empty() && !edited.ends_with('\n') {
        edited.push('\n');
    }
    if new.is_empty() || !added.is_empty() {
        let mut items = String::new();
        YamlEmitter::new(&mut items)
            .dump(&Yaml::Array(added.iter().map(to_yaml).collect()))
            .ok()?;
        // Skip the first line, which is the document marker `---`.
        edited.extend(items.lines().skip(1).flat_map(|line| [indent, line, "\n"]));
    }
    Some(edited)
}

/// Returns whether `line` is the first line of a list item.
fn starts_item(line: &str) -> bool {
    line.starts_with("- ") || line.trim_end() == "-"
}

fn to_json(yaml: &Yaml) -> Value {
    match yaml {
        Yaml::String(text) => json!(text),
        Yaml::Real(_) => json!(yaml.as_f64()),
        Yaml::Integer(number) => json!(number),
        Yaml::Boolean(flag) => json!(flag),
        Yaml::Array(items) => items.iter().map(to_json).collect(),
        Yaml::Hash(map) => {
            let name = |key: &Yaml| {
                key.as_str()
                    .map_or_else(|| to_json(key).to_string(), str::to_owned)
            };
            map.iter()
                .map(|(key, item)| (name(key), to_json(item)))
                .collect()
        }
        Yaml::Alias(_) | Yaml::Null | Yaml::BadValue => Value::Null,
    }
}

fn to_yaml(value: &Value) -> Yaml {
    match value {
        Value::String(text) => Yaml::String(text.clone()),
        Value::Array(items) => Yaml::Array(items.iter().map(to_yaml).collect()),
        Value::Object(map) => Yaml::Hash(
            map.iter()
                .map(|(key, item)| (Yaml::String(key.clone()), to_yaml(item)))
                .collect(),
        ),
        scalar => Yaml::from_str(&scalar.to_string()),
    }
}
