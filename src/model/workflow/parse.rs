//! Reads a workflow as a model or a person writes it: `"3"` for 3, camelCase keys, any letter case in a word.

use heck::ToSnakeCase;
use serde_json::{Map, Value};

use super::definition::{Await, BackoffKind, Definition, Edge, Kind, MAX_SECONDS, Node, Retry};
use crate::error::{Code, Error, Result};
use crate::model::check_id;

const MAX_NODES: usize = 1000;
const MAX_ATTEMPTS: u64 = 20;
const TYPES: [&str; 6] = [
    "task",
    "deterministic_command",
    "agent",
    "review",
    "approval",
    "wait",
];
const SHAPE: &str = "Save it again with workflow_save, as {workflow_id, nodes: [{node_id, type, …}], edges: [{from, to}]}.";

/// Keys that mean nothing where they stand are named in `warnings`.
pub fn parse(value: Value, warnings: &mut Vec<String>) -> Result<Definition> {
    let mut fields = Fields::of(value, "workflow".into())?;
    let workflow_id = fields.required_id("workflow_id")?;
    let description = fields.text("description")?.unwrap_or_default();
    let nodes = fields.list("nodes")?;
    if nodes.is_empty() {
        return Err(fields.fault("nodes", "must list at least one node"));
    }
    if nodes.len() > MAX_NODES {
        let message = format!(
            "workflow.nodes has {} nodes; the limit is {MAX_NODES}.",
            nodes.len()
        );
        return Err(Error::new(
            Code::LimitExceeded,
            message,
            "Split it into smaller workflows, then workflow_save.",
        )
        .for_person("Split it into smaller workflows."));
    }
    let nodes = nodes
        .into_iter()
        .enumerate()
        .map(|(at, value)| node(value, at, warnings))
        .collect::<Result<_>>()?;
    let edges = fields.list("edges")?.into_iter().enumerate();
    let edges = edges
        .map(|(at, value)| edge(value, at, warnings))
        .collect::<Result<_>>()?;
    fields.finish(warnings);
    Ok(Definition {
        workflow_id,
        description,
        nodes,
        edges,
    })
}

fn node(value: Value, at: usize, warnings: &mut Vec<String>) -> Result<Node> {
    let mut fields = Fields::of(value, format!("workflow.nodes[{at}]"))?;
    let node_id = fields.required_id("node_id")?;
    let kind = match fields.word("type", &TYPES)? {
        Some("task") => Kind::Task {
            awaits: fields
                .word("await", &["submitted"])?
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
            return Err(fields.fault(
                "type",
                format_args!("is missing; it is one of {}", TYPES.join(", ")),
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

fn operation_id(fields: &mut Fields) -> Result<String> {
    let id = fields.required_id("operation_id")?;
    if id
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.:".contains(c))
    {
        return Ok(id);
    }
    Err(fields
        .fault("operation_id", format_args!("is {id:?}, but must be an operation's name, not a command line"))
        .with_hint("Register the command under [operations.NAME] in agentflow.toml, and give workflow_save that NAME."))
}

fn retry(value: Value, path: &str, warnings: &mut Vec<String>) -> Result<Retry> {
    let mut fields = Fields::of(value, format!("{path}.retry"))?;
    let max_attempts = fields.number("max_attempts", 1, MAX_ATTEMPTS)?;
    let max_attempts =
        max_attempts.ok_or_else(|| fields.fault("max_attempts", "is missing"))? as u32;
    let delay_seconds = fields.number("delay_seconds", 0, MAX_SECONDS)?;
    let backoff = match fields.word("backoff", &["none", "linear", "exponential"])? {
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

fn edge(value: Value, at: usize, warnings: &mut Vec<String>) -> Result<Edge> {
    let mut fields = Fields::of(value, format!("workflow.edges[{at}]"))?;
    let edge = Edge {
        from: fields.required_id("from")?,
        to: fields.required_id("to")?,
    };
    fields.finish(warnings);
    Ok(edge)
}

/// An object whose keys are taken one by one.
struct Fields {
    path: String,
    left: Map<String, Value>,
}

impl Fields {
    fn of(value: Value, path: String) -> Result<Self> {
        let Value::Object(object) = decoded(value) else {
            return Err(Error::invalid(format!("{path} must be an object."), SHAPE));
        };
        let mut left = Map::new();
        for (key, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
            if left.insert(key.to_snake_case(), value).is_some() {
                return Err(Error::invalid(
                    format!("{path} gives {:?} twice.", key.to_snake_case()),
                    SHAPE,
                ));
            }
        }
        Ok(Self { path, left })
    }

    fn fault(&self, key: &str, what: impl std::fmt::Display) -> Error {
        Error::invalid(format!("{}.{key} {what}.", self.path), SHAPE)
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        self.left
            .shift_remove(key)
            .filter(|value| value.as_str().is_none_or(|text| !text.trim().is_empty()))
    }

    fn text(&mut self, key: &str) -> Result<Option<String>> {
        match self.take(key) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => Err(self.fault(key, "must be a string")),
        }
    }

    fn id(&mut self, key: &str) -> Result<Option<String>> {
        let id = self.text(key)?;
        id.as_deref()
            .map_or(Ok(()), |id| check_id(&format!("{}.{key}", self.path), id))?;
        Ok(id)
    }

    fn required_id(&mut self, key: &str) -> Result<String> {
        self.id(key)?.ok_or_else(|| self.fault(key, "is missing"))
    }

    fn word(&mut self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(given) = self.text(key)? else {
            return Ok(None);
        };
        let letters = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
        match choices
            .iter()
            .find(|choice| letters(choice) == letters(&given))
        {
            Some(choice) => Ok(Some(choice)),
            None => Err(self.fault(
                key,
                format_args!(
                    "is \"{given:.60}\", but must be one of {}",
                    choices.join(", ")
                ),
            )),
        }
    }

    fn number(&mut self, key: &str, min: u64, max: u64) -> Result<Option<u64>> {
        let Some(value) = self.take(key) else {
            return Ok(None);
        };
        match decoded(value).as_f64() {
            Some(number)
                if number.fract() == 0.0 && (min as f64..=max as f64).contains(&number) =>
            {
                Ok(Some(number as u64))
            }
            _ => Err(self.fault(
                key,
                format_args!("must be a whole number from {min} to {max}"),
            )),
        }
    }

    fn list(&mut self, key: &str) -> Result<Vec<Value>> {
        match self.take(key).map(decoded) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok(items),
            Some(one @ Value::Object(_)) => Ok(vec![one]),
            Some(_) => Err(self.fault(key, "must be a list of objects")),
        }
    }

    fn finish(self, warnings: &mut Vec<String>) {
        const MAX_WARNINGS: usize = 20;
        let room = MAX_WARNINGS.saturating_sub(warnings.len());
        let ignored = self.left.keys().take(room);
        warnings.extend(ignored.map(|key| {
            format!(
                "{}.{key:.60} means nothing there and was ignored.",
                self.path
            )
        }));
    }
}

/// A number, list or object that was sent as a string.
fn decoded(value: Value) -> Value {
    value
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or(value)
}
