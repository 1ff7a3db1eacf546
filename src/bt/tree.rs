//! A validated tree. It never changes; what a tick remembers is in `Memory`.

use std::sync::Arc;

use serde_json::{Map, Value};

#[derive(Debug)]
pub struct Tree {
    pub(super) root: Node,
    /// The file's `blackboard`.
    pub(super) defaults: Arc<Map<String, Value>>,
    /// A hash of the file, so that positions remembered in one version are not applied to another.
    pub(super) revision: u64,
    /// The whole file.
    pub source: Value,
}

#[derive(Debug)]
pub(super) enum Node {
    /// `Sequence` and `Fallback`, plain or reactive.
    Composite {
        kind: Composite,
        reactive: bool,
        children: Vec<Node>,
    },
    Inverter(Box<Node>),
    Retry {
        attempts: usize,
        child: Box<Node>,
    },
    Log {
        message: String,
        child: Box<Node>,
    },
    Wait {
        ticks: usize,
    },
    Condition(String),
    Action(Action),
    SubTree(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Composite {
    Sequence,
    Fallback,
}

#[derive(Debug)]
pub struct Action {
    pub function: String,
    pub properties: Map<String, Value>,
}
