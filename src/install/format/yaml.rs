//! DSH's patch list. Only whole items of the top-level list are added or removed, so lines are enough to edit by.

use serde_json::{Value, json};
use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use super::list::list_changes;

pub fn parse(text: &str) -> Result<Value, String> {
    match YamlLoader::load_from_str(text)
        .map_err(|cause| cause.to_string())?
        .as_slice()
    {
        [] | [Yaml::Null | Yaml::BadValue] => Ok(json!([])),
        [list @ Yaml::Array(_)] => Ok(to_json(list)),
        _ => Err("it must hold one list".into()),
    }
}

pub fn rewrite(text: &str, old: &Value, new: &Value) -> Option<String> {
    let (old, new) = (old.as_array()?, new.as_array()?);
    let (dropped, added) = list_changes(old, new);
    let first_item = text
        .lines()
        .find(|line| opens_item(line.trim_start()))
        .unwrap_or_default();
    let indent = &first_item[..first_item.len() - first_item.trim_start().len()];

    let (mut edited, mut opened) = (String::new(), 0);
    for line in text.split_inclusive('\n') {
        opened += usize::from(line.strip_prefix(indent).is_some_and(opens_item));
        let content = line.trim_start();
        match content.strip_prefix("[]") {
            Some(comment) if old.is_empty() => edited += comment.trim_start(),
            _ if opened > 0 && dropped.contains(&(opened - 1)) && !content.starts_with('#') => {}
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
        // The first line is the document marker.
        edited.extend(items.lines().skip(1).flat_map(|line| [indent, line, "\n"]));
    }
    Some(edited)
}

fn opens_item(line: &str) -> bool {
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
