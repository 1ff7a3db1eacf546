//! Compares two lists, so that the editors of each format change only the items that differ.

use serde_json::Value;

/// Returns the changes that turn `old` into `new`: the indices to remove from `old`, and the items
/// to append afterwards.
pub fn list_changes<'a>(old: &[Value], new: &'a [Value]) -> (Vec<usize>, &'a [Value]) {
    let mut dropped = Vec::new();
    let mut rest = new;
    for (index, item) in old.iter().enumerate() {
        match rest {
            [next, later @ ..] if next == item => rest = later,
            _ => dropped.push(index),
        }
    }
    (dropped, rest)
}
