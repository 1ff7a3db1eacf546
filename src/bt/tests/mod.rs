//! Helpers for the behavior tree tests: builders for node JSON, and simple fake leaves.

mod against_a_model;
mod files;
mod ticks;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::error::{Error, Result};

fn node(kind: &str, children: impl IntoIterator<Item = Value>, properties: Value) -> Value {
    json!({"type": kind, "children": Vec::from_iter(children), "properties": properties})
}

/// Builds a node that has children but no properties.
fn group(kind: &str, children: impl IntoIterator<Item = Value>) -> Value {
    node(kind, children, json!({}))
}

/// Builds a condition that succeeds if the blackboard has `true` under `key` (`a` or `b`).
fn flag(key: &str) -> Value {
    node("Condition", [], json!({"fn": key}))
}

/// Builds an action. Both `raise` and `spoil` set the flag `a`, and `spoil` then fails.
fn action(function: &str) -> Value {
    node("Action", [], json!({"fn": function}))
}

fn wait(ticks: usize) -> Value {
    node("Wait", [], json!({"ticks": ticks}))
}

fn retry(attempts: impl Into<Value>, child: Value) -> Value {
    node("Retry", [child], json!({"max_retry": attempts.into()}))
}

fn subtree(name: &str) -> Value {
    node("SubTree", [], json!({"tree": name}))
}

/// Wraps `leaf` in sequences, so that it is at level `depth` of the tree.
fn nested(depth: usize, leaf: Value) -> Value {
    (1..depth).fold(leaf, |inner, _| {
        Value::from_iter([
            ("type", "Sequence".into()),
            ("children", Value::from(vec![inner])),
        ])
    })
}

fn parse(text: &str) -> Result<Tree, Vec<Problem>> {
    Tree::parse(
        text,
        &LeafNames {
            conditions: vec!["a", "b"],
            actions: vec!["raise", "spoil"],
        },
    )
}

/// A set of named trees, with the state between ticks. Each tick starts at the tree `main`.
#[derive(Default)]
struct TestTrees {
    trees: BTreeMap<String, Tree>,
    state: TreeState,
    cancelled: bool,
}

impl TestTrees {
    fn of(root: Value) -> Self {
        Self::default().with("main", root)
    }

    fn with(self, name: &str, root: Value) -> Self {
        self.with_file(name, &format!(r#"{{"tree": {root}}}"#))
    }

    fn with_file(mut self, name: &str, text: &str) -> Self {
        self.trees.insert(name.to_owned(), parse(text).unwrap());
        self
    }

    fn tick(&mut self, board: Value) -> TickResult {
        let board = Blackboard::from(board.as_object().unwrap().clone());
        let mut leaves = FakeLeaves {
            trees: &self.trees,
            cancelled: self.cancelled,
        };
        tick(&self.trees["main"], &mut self.state, board, &mut leaves)
    }

    /// Ticks `ticks` times with an empty blackboard, and returns the status of each tick.
    fn statuses(&mut self, ticks: usize) -> Vec<Status> {
        (0..ticks).map(|_| self.tick(json!({})).status).collect()
    }
}

/// Leaves whose conditions read a flag, and whose actions set the flag `a`.
struct FakeLeaves<'t> {
    trees: &'t BTreeMap<String, Tree>,
    cancelled: bool,
}

impl<'t> Leaves<'t> for FakeLeaves<'t> {
    fn condition(&self, function: &str, board: &Blackboard) -> bool {
        board.flag(function)
    }

    fn action(&mut self, action: &Action, board: &mut Blackboard) -> Result<()> {
        board.set("a", true);
        if action.function == "spoil" {
            Err(Error::invalid("spoiled", ""))
        } else {
            Ok(())
        }
    }

    fn subtree(&self, name: &str) -> Result<&'t Tree> {
        self.trees
            .get(name)
            .ok_or_else(|| Error::invalid("no such tree", ""))
    }

    fn cancelled(&self) -> bool {
        self.cancelled
    }
}
