//! A behavior tree after parsing and validation. A tree is immutable; the progress between ticks is
//! kept separately, in a `TreeState`.

use std::sync::Arc;

use serde_json::{Map, Value};

/// One parsed tree file.
#[derive(Debug)]
pub struct Tree {
    pub(super) root: Node,
    /// The default blackboard values, from the file's `blackboard` key.
    pub(super) defaults: Arc<Map<String, Value>>,
    /// A hash of the file's text. It prevents progress that was saved for one version of the file
    /// from being applied to another version.
    pub(super) revision: u64,
    /// The whole file as JSON.
    pub source: Value,
}

/// One node of a tree, with its children.
#[derive(Debug)]
pub(super) enum Node {
    /// Ticks its children in order, as `kind` describes.
    Composite {
        kind: Composite,
        /// A plain composite stops at a running child, and resumes there on the next tick. A
        /// reactive one starts at its first child on every tick, and continues past a running
        /// child.
        reactive: bool,
        children: Vec<Node>,
    },
    /// Swaps the child's success and failure.
    Inverter(Box<Node>),
    /// Ticks the child again after a failure, up to `attempts` attempts in total.
    Retry { attempts: usize, child: Box<Node> },
    /// Logs `message` with the child's status, and returns that status.
    Log { message: String, child: Box<Node> },
    /// Succeeds on tick number `ticks`, and is `running` until then.
    Wait { ticks: usize },
    /// Evaluates the condition with this name.
    Condition(String),
    /// Runs an action.
    Action(Action),
    /// Ticks the tree with this name.
    SubTree(String),
}

/// How a composite node combines the results of its children.
#[derive(Clone, Copy, Debug)]
pub(super) enum Composite {
    /// Fails at the first child that fails, and succeeds if all children succeed.
    Sequence,
    /// Succeeds at the first child that succeeds, and fails if all children fail.
    Fallback,
}

/// A leaf that calls one of the caller's functions.
#[derive(Debug)]
pub struct Action {
    /// The name of the function, from `properties.fn`.
    pub function: String,
    /// All of the node's properties, which serve as the function's arguments.
    pub properties: Map<String, Value>,
}
