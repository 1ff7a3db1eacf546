//! Parses the JSON of a workflow into a `Definition`.
//!
//! Models and people write this JSON, so common variations are accepted: `"3"` for 3, camelCase
//! keys, and any letter case in values such as a node's `type`.

use heck::ToSnakeCase;
use serde_json::{Map, Value};

use super::definition::{Await, BackoffKind, Definition, Edge, Kind, MAX_SECONDS, Node, Retry};
use crate::error::{Code, Error, Result};
use crate::model::check_id;

const MAX_NODES: usize = 1000;
const MAX_ATTEMPTS: u64 = 20;
/// The valid values of a node's `type`.
const NODE_TYPES: [&str; 6] = [
    "task",
    "deterministic_command",
    "agent",
    "review",
    "approval",
    "wait",
];
/// The default hint for an invalid workflow.
const FORMAT_HINT: &str = "Call workflow_save again with a workflow of the form {workflow_id, \
    nodes: [{node_id, type, …}], edges: [{from, to}]}.";

/// Parses a workflow. Unknown keys, and keys that do not apply to a node's type, are ignored and
/// reported in `warnings`.
pub fn parse(value: Value, warnings: &mut Vec<String>) -> Result<Definition> {
    let mut fields = Fields::of(value, "workflow".into())?;
    let workflow_id = fields.required_id("workflow_id")?;
    let description = fields.text("description")?.unwrap_or_default();
    let nodes = fields.list("nodes")?;
    if nodes.is_empty() {
        return Err(fields.error("nodes", "must list at least one node"));
    }
    if nodes.len() > MAX_NODES {
        let message = format!(
            "workflow.nodes has {} nodes; the limit is {MAX_NODES}.",
            nodes.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split it into smaller workflows, and save each one.",
        ));
    }
    let nodes = nodes
        .into_iter()
        .enumerate()
        .map(|(index, value)| node(value, index, warnings))
        .collect::<Result<_>>()?;
    let edges = fields.list("edges")?.into_iter().enumerate();
    let edges = edges
        .map(|(index, value)| edge(value, index, warnings))
        .collect::<Result<_>>()?;
    fields.finish(warnings);
    Ok(Definition {
        workflow_id,
        description,
        nodes,
        edges,
    })
}

/// Parses the entry of `nodes` at `index`.
fn node(value: Value, index: usize, warnings: &mut Vec<String>) -> Result<Node> {
    let mut fields = Fields::of(value, format!("workflow.nodes[{index}]"))?;
    let node_id = fields.required_id("node_id")?;
    let kind = match fields.choice("type", &NODE_TYPES)? {
        Some("task") => Kind::Task {
            awaits: fields
                .choice("await", &["submitted"])?
                .map(|_| Await::Submitted),
        },
        Some("deterministic_command") => Kind::DeterministicCommand {
            operation_id: operation_id(&mut fields)?,
        },
        Some("agent") => Kind::Agent {
            agent_id: fields.id("agent_id")?,
            runtime: fields.id("runtime")?,
        },
        Some("review") => Kind::Review,
        Some("approval") => Kind::Approval {
            required_role: fields.required_id("required_role")?,
            expires_after_seconds: fields
                .number("expires_after_seconds", 1, MAX_SECONDS)?
                .unwrap_or(MAX_SECONDS),
        },
        Some(_) => Kind::Wait,
        None => {
            return Err(fields.error(
                "type",
                format_args!("is missing; it must be one of {}", NODE_TYPES.join(", ")),
            ));
        }
    };
    let timeout_seconds = match kind {
        Kind::Approval { .. } => None,
        _ => fields.number("timeout_seconds", 1, MAX_SECONDS)?,
    };
    let retry = match kind {
        Kind::DeterministicCommand { .. } | Kind::Agent { .. } => fields.take("retry"),
        _ => None,
    };
    let retry = retry
        .map(|value| self::retry(value, &fields.path, warnings))
        .transpose()?;
    fields.finish(warnings);
    Ok(Node {
        node_id,
        kind,
        timeout_seconds,
        retry,
    })
}

/// Reads `operation_id`, which must be a plain name. A workflow cannot contain a command line,
/// because only commands that the user has trusted in `agentflow.toml` may run.
fn operation_id(fields: &mut Fields) -> Result<String> {
    let id = fields.required_id("operation_id")?;
    if id
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.:".contains(c))
    {
        return Ok(id);
    }
    Err(fields
        .error(
            "operation_id",
            format_args!("is {id:?}, but must be an operation's name, not a command line"),
        )
        .with_hint(
            "Register the command under [operations.NAME] in agentflow.toml, then call \
             workflow_save with that NAME as operation_id.",
        ))
}

/// Parses a node's `retry`. If it has a delay but no `backoff`, the backoff is linear.
fn retry(value: Value, path: &str, warnings: &mut Vec<String>) -> Result<Retry> {
    let mut fields = Fields::of(value, format!("{path}.retry"))?;
    let max_attempts = fields.number("max_attempts", 1, MAX_ATTEMPTS)?;
    let max_attempts =
        max_attempts.ok_or_else(|| fields.error("max_attempts", "is missing"))? as u32;
    let delay_seconds = fields.number("delay_seconds", 0, MAX_SECONDS)?;
    let backoff = match fields.choice("backoff", &["none", "linear", "exponential"])? {
        Some("exponential") => BackoffKind::Exponential,
        Some("linear") => BackoffKind::Linear,
        None if delay_seconds.is_some() => BackoffKind::Linear,
        _ => BackoffKind::None,
    };
    fields.finish(warnings);
    Ok(Retry {
        max_attempts,
        backoff,
        delay_seconds: delay_seconds.unwrap_or(1),
    })
}

/// Parses the entry of `edges` at `index`.
fn edge(value: Value, index: usize, warnings: &mut Vec<String>) -> Result<Edge> {
    let mut fields = Fields::of(value, format!("workflow.edges[{index}]"))?;
    let edge = Edge {
        from: fields.required_id("from")?,
        to: fields.required_id("to")?,
    };
    fields.finish(warnings);
    Ok(edge)
}

/// A JSON object that is being read. Each key is removed when it is read, so that `finish` can warn
/// about the keys that remain.
struct Fields {
    /// The object's location for messages, such as `workflow.nodes[2]`.
    path: String,
    /// The keys that have not been read yet, converted to snake_case.
    unread: Map<String, Value>,
}

impl Fields {
    /// Starts reading an object. Keys whose value is `null` are dropped.
    fn of(value: Value, path: String) -> Result<Self> {
        let Value::Object(object) = decode_json_string(value) else {
            return Err(Error::invalid(
                format!("{path} must be an object."),
                FORMAT_HINT,
            ));
        };
        let mut unread = Map::new();
        for (key, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
            if unread.insert(key.to_snake_case(), value).is_some() {
                return Err(Error::invalid(
                    format!("{path} has the key {:?} twice.", key.to_snake_case()),
                    FORMAT_HINT,
                ));
            }
        }
        Ok(Self { path, unread })
    }

    /// Builds the error for one key. `what` completes the sentence, as in "is missing".
    fn error(&self, key: &str, what: impl std::fmt::Display) -> Error {
        Error::invalid(format!("{}.{key} {what}.", self.path), FORMAT_HINT)
    }

    /// Removes and returns the value of `key`. A blank string counts as missing.
    fn take(&mut self, key: &str) -> Option<Value> {
        self.unread
            .shift_remove(key)
            .filter(|value| value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    /// Reads a string. A number is converted to a string.
    fn text(&mut self, key: &str) -> Result<Option<String>> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => Err(self.error(key, "must be a string")),
        }
    }

    /// Reads an optional string that must be a valid id.
    fn id(&mut self, key: &str) -> Result<Option<String>> {
        let id = self.text(key)?;
        id.as_deref()
            .map_or(Ok(()), |id| check_id(&format!("{}.{key}", self.path), id))?;
        Ok(id)
    }

    fn required_id(&mut self, key: &str) -> Result<String> {
        self.id(key)?.ok_or_else(|| self.error(key, "is missing"))
    }

    /// Reads one of `choices`, ignoring case, underscores, hyphens and spaces.
    fn choice(&mut self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(given) = self.text(key)? else {
            return Ok(None);
        };
        let normalize = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
        match choices
            .iter()
            .find(|choice| normalize(choice) == normalize(&given))
        {
            Some(choice) => Ok(Some(choice)),
            None => Err(self.error(
                key,
                format_args!(
                    "is \"{given:.60}\", but must be one of {}",
                    choices.join(", ")
                ),
            )),
        }
    }

    /// Reads a whole number from `min` to `max`, inclusive.
    fn number(&mut self, key: &str, min: u64, max: u64) -> Result<Option<u64>> {
        let Some(value) = self.take(key) else {
            return Ok(None);
        };
        match decode_json_string(value).as_f64() {
            Some(number)
                if number.fract() == 0.0 && (min as f64..=max as f64).contains(&number) =>
            {
                Ok(Some(number as u64))
            }
            _ => Err(self.error(
                key,
                format_args!("must be a whole number from {min} to {max}"),
            )),
        }
    }

    /// Reads a list. A single object counts as a list with one item.
    fn list(&mut self, key: &str) -> Result<Vec<Value>> {
        match self.take(key).map(decode_json_string) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok(items),
            Some(one @ Value::Object(_)) => Ok(vec![one]),
            Some(_) => Err(self.error(key, "must be a list of objects")),
        }
    }

    /// Adds a warning for each key that was not read.
    fn finish(self, warnings: &mut Vec<String>) {
        const MAX_WARNINGS: usize = 20;
        let room = MAX_WARNINGS.saturating_sub(warnings.len());
        let ignored = self.unread.keys().take(room);
        warnings.extend(ignored.map(|key| {
            format!(
                "{}.{key:.60} is not a valid key in that place, so it was ignored.",
                self.path
            )
        }));
    }
}

/// Parses a string that contains JSON, such as `"3"`. Any other value is returned unchanged.
fn decode_json_string(value: Value) -> Value {
    value
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or(value)
}
