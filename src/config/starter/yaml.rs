//! Parses a project's YAML files, within limits.

use std::collections::HashMap;

use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

/// The limits for a YAML file. Aliases can make a small file expand to any size.
const MAX_YAML_BYTES: usize = 16 << 20;
const MAX_YAML_DEPTH: usize = 64;

/// Returns a string, or the strings in a list and in its nested lists.
pub fn strings(node: &Yaml) -> Vec<&str> {
    match node {
        Yaml::Array(items) => items.iter().flat_map(strings).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

/// Parses the documents in `text`. Returns `None` if it is invalid, or too large or too deep once
/// its aliases are expanded.
pub fn parse_yaml(text: &str) -> Option<Vec<Yaml>> {
    let mut parser = Parser::new_from_str(text);
    let mut bytes = 0;
    let mut bytes_by_anchor = HashMap::new();
    // The anchor of each open list or mapping, and the value of `bytes` at its start.
    let mut open = Vec::new();
    while bytes <= MAX_YAML_BYTES && open.len() <= MAX_YAML_DEPTH {
        bytes += size_of::<Yaml>();
        match parser.next_token().ok()?.0 {
            Event::StreamEnd => return YamlLoader::load_from_str(text).ok(),
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, bytes));
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, start) = open.pop()?;
                bytes_by_anchor.insert(anchor, bytes - start);
            }
            Event::Scalar(value, _, anchor, _) => {
                bytes += value.len();
                bytes_by_anchor.insert(anchor, value.len());
            }
            Event::Alias(anchor) => bytes += bytes_by_anchor.get(&anchor)?,
            _ => {}
        }
    }
    None
}
