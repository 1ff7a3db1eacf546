//! From a file's text to a `Tree`, or to the list of what is wrong with it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tree::{Action, Composite, Node, Tree};

pub(super) const MAX_NODES: usize = 10_000;
pub(super) const MAX_DEPTH: usize = 64;
/// A level of the tree is two of JSON; the rest is room for properties.
const MAX_NESTING: usize = 2 * MAX_DEPTH + 32;
const MAX_PROBLEMS: usize = 100;
/// Text from the file is cut to this wherever it is repeated.
const MAX_QUOTED_CHARS: usize = 500;

const TYPES: [&str; 11] = [
    "Sequence",
    "Fallback",
    "ReactiveSequence",
    "ReactiveFallback",
    "Inverter",
    "Retry",
    "Log",
    "Wait",
    "Condition",
    "Action",
    "SubTree",
];

/// The function names a tree may use.
pub struct Vocabulary {
    pub conditions: Vec<&'static str>,
    pub actions: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub path: String,
    pub code: &'static str,
    pub message: String,
}

impl Problem {
    fn invalid_json(message: String) -> Self {
        Self {
            path: "$".into(),
            code: "invalid_json",
            message,
        }
    }

    fn at(path: &str, message: String) -> Self {
        Self {
            path: path.into(),
            code: "validation_error",
            message,
        }
    }
}

impl Tree {
    pub fn parse(text: &str, vocabulary: &Vocabulary) -> Result<Self, Vec<Problem>> {
        let source =
            read_object(text.trim_start_matches('\u{FEFF}')).map_err(|problem| vec![problem])?;
        let mut builder = Builder {
            vocabulary,
            nodes: 0,
            problems: Vec::new(),
        };
        let root = match &source["tree"] {
            Value::Null => builder.refuse(
                "$.tree",
                r#"There is no "tree"; write {"tree": {"type": …}}."#.into(),
            ),
            root => builder.node(root, "$.tree", 1),
        };
        let defaults = builder.object(&source["blackboard"], "$.blackboard", "blackboard");
        let (Some(root), Some(defaults), []) = (root, defaults, builder.problems.as_slice()) else {
            return Err(builder.problems);
        };
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        Ok(Self {
            root,
            defaults: Arc::new(defaults),
            revision: hasher.finish(),
            source,
        })
    }
}

fn read_object(text: &str) -> Result<Value, Problem> {
    let not_json = |cause: serde_json::Error| {
        let line = text
            .lines()
            .nth(cause.line().saturating_sub(1))
            .unwrap_or_default()
            .trim();
        let excerpt = if line.len() <= MAX_QUOTED_CHARS {
            format!(", which reads {line:?}")
        } else {
            String::new()
        };
        Problem::invalid_json(format!("Not JSON: {cause}{excerpt}."))
    };
    let no_object = || {
        Problem::invalid_json(r#"A tree file is one JSON object: {"tree": {"type": …}}."#.into())
    };
    if nesting(text) > MAX_NESTING {
        // Skipping a value takes no recursion, so this is safe at any depth.
        serde_json::from_str::<IgnoredAny>(text).map_err(not_json)?;
        return Err(if text.trim_start().starts_with('{') {
            Problem::at("$.tree", too_deep())
        } else {
            no_object()
        });
    }
    let mut json = serde_json::Deserializer::from_str(text);
    json.disable_recursion_limit();
    let value = Value::deserialize(&mut json)
        .and_then(|value| json.end().map(|()| value))
        .map_err(not_json)?;
    if value.is_object() {
        Ok(value)
    } else {
        Err(no_object())
    }
}

/// How deep the brackets go, outside strings.
fn nesting(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', _) => drop(bytes.next()),
            (b'"', _) => in_string = !in_string,
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn too_deep() -> String {
    format!(
        "The tree is deeper than the limit of {MAX_DEPTH} levels; move part of it to a SubTree."
    )
}

/// Each method gives `None` after recording why.
struct Builder<'a> {
    vocabulary: &'a Vocabulary,
    nodes: usize,
    problems: Vec<Problem>,
}

impl Builder<'_> {
    fn node(&mut self, json: &Value, path: &str, depth: usize) -> Option<Node> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return self.refuse(
                "$.tree",
                format!("The tree has more than the limit of {MAX_NODES} nodes; split it."),
            );
        }
        if depth > MAX_DEPTH {
            return self.refuse(path, too_deep());
        }
        if !json.is_object() {
            return self.refuse(
                path,
                r#"A node must be an object such as {"type": "Sequence"}."#.into(),
            );
        }
        let kind = self.name(&json["type"], path, "type", &TYPES);
        let properties = self.object(&json["properties"], path, "properties");
        let children = self.children(&json["children"], path, depth);
        self.assemble(kind?, properties?, children?, path)
    }

    fn assemble(
        &mut self,
        kind: &str,
        properties: Map<String, Value>,
        children: Vec<Option<Node>>,
        path: &str,
    ) -> Option<Node> {
        let property = |key| properties.get(key).unwrap_or(&Value::Null);
        let vocabulary = self.vocabulary;
        let composite = |kind, reactive, children: Vec<_>| {
            Some(Node::Composite {
                kind,
                reactive,
                children: children.into_iter().collect::<Option<_>>()?,
            })
        };
        match kind {
            "Sequence" => composite(Composite::Sequence, false, children),
            "Fallback" => composite(Composite::Fallback, false, children),
            "ReactiveSequence" => composite(Composite::Sequence, true, children),
            "ReactiveFallback" => composite(Composite::Fallback, true, children),
            "Inverter" => self.only_child(children, path, kind).map(Node::Inverter),
            "Retry" => {
                let attempts = self.count(property("max_retry"), path, "max_retry", 3);
                Some(Node::Retry {
                    child: self.only_child(children, path, kind)?,
                    attempts: attempts?,
                })
            }
            "Log" => Some(Node::Log {
                child: self.only_child(children, path, kind)?,
                message: quote(property("message")),
            }),
            "Wait" => self
                .count(property("ticks"), path, "ticks", 1)
                .map(|ticks| Node::Wait { ticks }),
            "Condition" => {
                let function = self.name(
                    property("fn"),
                    path,
                    "properties.fn of a Condition",
                    &vocabulary.conditions,
                )?;
                Some(Node::Condition(function.into()))
            }
            "Action" => {
                let function = self.name(
                    property("fn"),
                    path,
                    "properties.fn of an Action",
                    &vocabulary.actions,
                )?;
                Some(Node::Action(Action {
                    function: function.into(),
                    properties,
                }))
            }
            _ => match property("tree")
                .as_str()
                .filter(|name| !name.trim().is_empty())
            {
                Some(name) => Some(Node::SubTree(name.chars().take(MAX_QUOTED_CHARS).collect())),
                None => self.refuse(
                    path,
                    "A SubTree needs properties.tree, the name of the tree to tick.".into(),
                ),
            },
        }
    }

    fn children(&mut self, json: &Value, path: &str, depth: usize) -> Option<Vec<Option<Node>>> {
        let list = match json {
            Value::Null => return Some(Vec::new()),
            Value::Array(list) => list,
            _ => return self.refuse(path, "`children` must be a list of nodes.".into()),
        };
        let mut children = Vec::new();
        for (index, child) in list.iter().enumerate() {
            children.push(self.node(child, &format!("{path}.children[{index}]"), depth + 1));
            if self.nodes > MAX_NODES {
                return None;
            }
        }
        Some(children)
    }

    fn only_child(
        &mut self,
        children: Vec<Option<Node>>,
        path: &str,
        kind: &str,
    ) -> Option<Box<Node>> {
        match <[_; 1]>::try_from(children) {
            Ok([child]) => child.map(Box::new),
            Err(children) => self.refuse(
                path,
                format!("{kind} takes exactly 1 child, not {}.", children.len()),
            ),
        }
    }

    fn object(&mut self, json: &Value, path: &str, key: &str) -> Option<Map<String, Value>> {
        match json {
            Value::Null => Some(Map::new()),
            Value::Object(object) => Some(object.clone()),
            _ => self.refuse(path, format!("`{key}` must be an object.")),
        }
    }

    fn name(
        &mut self,
        json: &Value,
        path: &str,
        what: &str,
        known: &[&'static str],
    ) -> Option<&'static str> {
        if let Some(name) = known.iter().find(|name| json == *name) {
            return Some(name);
        }
        let given = quote(json);
        let likeness = |name: &str| {
            strsim::normalized_levenshtein(&name.to_lowercase(), &given.to_lowercase())
        };
        let advice = match known
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        {
            Some(near) if likeness(near) > 0.7 => format!("Did you mean {near:?}?"),
            _ => format!("Use one of: {}.", known.join(", ")),
        };
        let fault = if json.is_null() {
            "is missing".into()
        } else {
            format!("cannot be {given:?}")
        };
        self.refuse(path, format!("The {what} {fault}. {advice}"))
    }

    /// Fractions are cut off, and anything below zero is zero.
    fn count(&mut self, json: &Value, path: &str, key: &str, default: usize) -> Option<usize> {
        let number = match json {
            Value::Null => return Some(default),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        match number {
            Some(number) if f64::is_finite(number) => Some(number as usize),
            _ => self.refuse(
                path,
                format!("`{key}` must be a number, not {:?}.", quote(json)),
            ),
        }
    }

    fn refuse<T>(&mut self, path: &str, message: String) -> Option<T> {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem::at(path, message));
        }
        None
    }
}

fn quote(json: &Value) -> String {
    let cut = |text: &str| text.chars().take(MAX_QUOTED_CHARS).collect();
    match json {
        Value::Null => String::new(),
        Value::String(text) => cut(text),
        other => cut(&other.to_string()),
    }
}
