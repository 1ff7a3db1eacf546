//! Trees ticked over toy leaves.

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

fn group(kind: &str, children: impl IntoIterator<Item = Value>) -> Value {
    node(kind, children, json!({}))
}

/// Succeeds while the blackboard holds `true` under `key` (`a` or `b`).
fn flag(key: &str) -> Value {
    node("Condition", [], json!({"fn": key}))
}

/// Both actions set the flag `a`; `spoil` then fails.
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

/// `leaf` at level `depth`, under sequences.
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
        &Vocabulary {
            conditions: vec!["a", "b"],
            actions: vec!["raise", "spoil"],
        },
    )
}

#[derive(Default)]
struct Forest {
    trees: BTreeMap<String, Tree>,
    memory: Memory,
    cancelled: bool,
}

impl Forest {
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

    fn tick(&mut self, board: Value) -> Tick {
        let board = Blackboard::from(board.as_object().unwrap().clone());
        let mut leaves = Toys {
            trees: &self.trees,
            cancelled: self.cancelled,
        };
        tick(&self.trees["main"], &mut self.memory, board, &mut leaves)
    }

    fn statuses(&mut self, ticks: usize) -> Vec<Status> {
        (0..ticks).map(|_| self.tick(json!({})).status).collect()
    }
}

struct Toys<'t> {
    trees: &'t BTreeMap<String, Tree>,
    cancelled: bool,
}

impl<'t> Leaves<'t> for Toys<'t> {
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
