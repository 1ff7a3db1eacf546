//! Parses and validates a behavior tree file. The result is a `Tree`, or a list of the problems in
//! the file, so that the author can fix them all at once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tree::{Action, Composite, Node, Tree};

pub(super) const MAX_NODES: usize = 10_000;
pub(super) const MAX_DEPTH: usize = 64;
/// The limit on nested JSON brackets. Each level of the tree uses two (an object and its `children`
/// array), and the remainder allows for nested properties.
const MAX_NESTING: usize = 2 * MAX_DEPTH + 32;
/// The most problems that are reported for one file.
const MAX_PROBLEMS: usize = 100;
/// Text from the file is truncated to this length when it appears in a message or a log.
const MAX_QUOTED_CHARS: usize = 500;

/// The valid values of a node's `type`.
const NODE_TYPES: [&str; 11] = [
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

/// The names of the conditions and actions that a tree may use.
pub struct LeafNames {
    pub conditions: Vec<&'static str>,
    pub actions: Vec<&'static str>,
}

/// One error in a tree file.
#[derive(Debug, Serialize)]
pub struct Problem {
    /// The JSON path of the error, such as `$.tree.children[2]`.
    pub path: String,
    /// Either `invalid_json` or `validation_error`.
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

    /// Creates a `validation_error` at the given JSON path.
    fn at(path: &str, message: String) -> Self {
        Self {
            path: path.into(),
            code: "validation_error",
            message,
        }
    }
}

impl Tree {
    /// Parses the text of a tree file. On failure, the returned list is never empty.
    pub fn parse(text: &str, leaf_names: &LeafNames) -> Result<Self, Vec<Problem>> {
        let source =
            read_object(text.trim_start_matches('\u{FEFF}')).map_err(|problem| vec![problem])?;
        let mut builder = Builder {
            leaf_names,
            nodes: 0,
            problems: Vec::new(),
        };
        let root = match &source["tree"] {
            Value::Null => builder.report(
                "$.tree",
                r#"The file has no "tree" key. Write {"tree": {"type": …}}."#.into(),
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

/// Parses `text` as one JSON object, without overflowing the stack on deeply nested input.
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
        Problem::invalid_json(format!("The file is not valid JSON: {cause}{excerpt}."))
    };
    let no_object = || {
        Problem::invalid_json(
            r#"A tree file must be one JSON object: {"tree": {"type": …}}."#.into(),
        )
    };
    if bracket_depth(text) > MAX_NESTING {
        // `IgnoredAny` skips values without recursion, so this syntax check is safe at any depth.
        serde_json::from_str::<IgnoredAny>(text).map_err(not_json)?;
        return Err(if text.trim_start().starts_with('{') {
            Problem::at("$.tree", too_deep_message())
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

/// Returns the maximum depth of the brackets in `json`, ignoring brackets inside strings.
fn bracket_depth(json: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    let mut in_string = false;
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

fn too_deep_message() -> String {
    format!(
        "The tree is deeper than the limit of {MAX_DEPTH} levels; move part of it to a SubTree."
    )
}

/// Converts JSON into `Node`s and collects the problems that it finds. A method that returns `None`
/// has recorded the reason in `problems`.
struct Builder<'a> {
    leaf_names: &'a LeafNames,
    /// The number of nodes visited so far.
    nodes: usize,
    problems: Vec<Problem>,
}

impl Builder<'_> {
    /// Builds the node at `path` and all of its descendants. The root has a `depth` of 1.
    fn node(&mut self, json: &Value, path: &str, depth: usize) -> Option<Node> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return self.report(
                "$.tree",
                format!("The tree has more than the limit of {MAX_NODES} nodes; split it."),
            );
        }
        if depth > MAX_DEPTH {
            return self.report(path, too_deep_message());
        }
        if !json.is_object() {
            return self.report(
                path,
                r#"A node must be an object such as {"type": "Sequence"}."#.into(),
            );
        }
        let kind = self.name(&json["type"], path, "type", &NODE_TYPES);
        let properties = self.object(&json["properties"], path, "properties");
        let children = self.children(&json["children"], path, depth);
        self.assemble(kind?, properties?, children?, path)
    }

    /// Builds a node of the type `kind` from its properties and its children.
    fn assemble(
        &mut self,
        kind: &str,
        properties: Map<String, Value>,
        children: Vec<Option<Node>>,
        path: &str,
    ) -> Option<Node> {
        let property = |key| properties.get(key).unwrap_or(&Value::Null);
        let leaf_names = self.leaf_names;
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
                message: excerpt_of(property("message")),
            }),
            "Wait" => self
                .count(property("ticks"), path, "ticks", 1)
                .map(|ticks| Node::Wait { ticks }),
            "Condition" => {
                let function = self.name(
                    property("fn"),
                    path,
                    "properties.fn of a Condition",
                    &leaf_names.conditions,
                )?;
                Some(Node::Condition(function.into()))
            }
            "Action" => {
                let function = self.name(
                    property("fn"),
                    path,
                    "properties.fn of an Action",
                    &leaf_names.actions,
                )?;
                Some(Node::Action(Action {
                    function: function.into(),
                    properties,
                }))
            }
            // The only remaining type is `SubTree`.
            _ => match property("tree")
                .as_str()
                .filter(|name| !name.trim().is_empty())
            {
                Some(name) => Some(Node::SubTree(name.chars().take(MAX_QUOTED_CHARS).collect())),
                None => self.report(
                    path,
                    "A SubTree needs properties.tree, the name of the tree to tick.".into(),
                ),
            },
        }
    }

    /// Builds each node of a `children` list. An invalid child is `None` in the result, so that the
    /// caller can still check the number of children.
    fn children(&mut self, json: &Value, path: &str, depth: usize) -> Option<Vec<Option<Node>>> {
        let list = match json {
            Value::Null => return Some(Vec::new()),
            Value::Array(list) => list,
            _ => return self.report(path, "`children` must be a list of nodes.".into()),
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

    /// Returns the child of a node that must have exactly one.
    fn only_child(
        &mut self,
        children: Vec<Option<Node>>,
        path: &str,
        kind: &str,
    ) -> Option<Box<Node>> {
        match <[_; 1]>::try_from(children) {
            Ok([child]) => child.map(Box::new),
            Err(children) => self.report(
                path,
                format!("{kind} takes exactly 1 child, not {}.", children.len()),
            ),
        }
    }

    /// Reads an optional JSON object. A missing object is treated as empty.
    fn object(&mut self, json: &Value, path: &str, key: &str) -> Option<Map<String, Value>> {
        match json {
            Value::Null => Some(Map::new()),
            Value::Object(object) => Some(object.clone()),
            _ => self.report(path, format!("`{key}` must be an object.")),
        }
    }

    /// Returns the entry of `known` that equals `json`. Otherwise records a problem, which suggests
    /// a similar name if there is one.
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
        let given = excerpt_of(json);
        let similarity = |name: &str| {
            strsim::normalized_levenshtein(&name.to_lowercase(), &given.to_lowercase())
        };
        let advice = match known
            .iter()
            .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        {
            Some(closest) if similarity(closest) > 0.7 => format!("Did you mean {closest:?}?"),
            _ => format!("Use one of: {}.", known.join(", ")),
        };
        let problem = if json.is_null() {
            "is missing".into()
        } else {
            format!("cannot be {given:?}")
        };
        self.report(path, format!("The {what} {problem}. {advice}"))
    }

    /// Reads a count that is written as a number or a string. Fractions are rounded down, and
    /// negative values become zero.
    fn count(&mut self, json: &Value, path: &str, key: &str, default: usize) -> Option<usize> {
        let number = match json {
            Value::Null => return Some(default),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        match number {
            Some(number) if f64::is_finite(number) => Some(number as usize),
            _ => self.report(
                path,
                format!("`{key}` must be a number, not {:?}.", excerpt_of(json)),
            ),
        }
    }

    /// Records a problem and returns `None`.
    fn report<T>(&mut self, path: &str, message: String) -> Option<T> {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(Problem::at(path, message));
        }
        None
    }
}

/// Returns `json` as text for a message, truncated to `MAX_QUOTED_CHARS`.
fn excerpt_of(json: &Value) -> String {
    let truncate = |text: &str| text.chars().take(MAX_QUOTED_CHARS).collect();
    match json {
        Value::Null => String::new(),
        Value::String(text) => truncate(text),
        other => truncate(&other.to_string()),
    }
}
