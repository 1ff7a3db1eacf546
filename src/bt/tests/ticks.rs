//! Tests for the interpreter: node behavior, blackboard scopes, limits and cancellation.

use super::super::tick::MAX_SUBTREE_DEPTH;
use super::Status::{Failure, Running, Success};
use super::*;
use crate::error::Code;

#[test]
fn a_reactive_node_continues_past_a_running_child_and_resets_it_on_finishing() {
    let mut trees = TestTrees::of(group("ReactiveFallback", [wait(2), flag("a")]));
    let statuses = [false, true, false, false].map(|a| trees.tick(json!({"a": a})).status);
    assert_eq!(statuses, [Running, Success, Running, Success]);
    let mut trees = TestTrees::of(group("ReactiveSequence", [wait(2), flag("a")]));
    let statuses = [true, false, true, true].map(|a| trees.tick(json!({"a": a})).status);
    assert_eq!(statuses, [Running, Failure, Running, Success]);
}

#[test]
fn retry_counts_attempts_in_total_and_across_running_ticks() {
    for (attempts, failures) in [
        (json!(null), 3),
        (json!(" 2 "), 2),
        (json!(1.9), 1),
        (json!(0), 0),
        (json!(-4), 0),
    ] {
        let tick = TestTrees::of(retry(attempts, action("spoil"))).tick(json!({}));
        assert_eq!((tick.status, tick.errors.len()), (Failure, failures));
    }
    let mut trees = TestTrees::of(retry(2, group("Inverter", [wait(2)])));
    assert_eq!(trees.statuses(4), [Running, Running, Failure, Running]);
}

#[test]
fn a_failed_action_writes_nothing() {
    let tick = TestTrees::of(action("spoil")).tick(json!({"a": "before"}));
    assert_eq!(json!(tick.blackboard), json!({"a": "before"}));
    assert_eq!(
        json!(tick.errors),
        json!([{"fn": "spoil", "code": "invalid_argument", "message": "spoiled", "hint": ""}])
    );
}

#[test]
fn the_callers_values_override_the_defaults_in_the_file() {
    let inner = json!({"blackboard": {"a": true, "b": true}, "tree": group("Sequence", [flag("a"), flag("b")])});
    let outer = json!({"blackboard": {"a": false}, "tree": subtree("inner")});
    let mut trees = TestTrees::default()
        .with_file("inner", &inner.to_string())
        .with_file("main", &outer.to_string());
    for (given, status, expected) in [
        (json!({}), Failure, json!({"a": false})),
        (json!({"a": true}), Success, json!({"a": true})),
    ] {
        let tick = trees.tick(given);
        assert_eq!((tick.status, json!(tick.blackboard)), (status, expected));
    }
}

#[test]
fn an_edited_tree_starts_over() {
    let mut trees = TestTrees::of(subtree("inner")).with("inner", wait(3));
    assert_eq!(trees.statuses(2), [Running, Running]);
    assert_eq!(trees.with("inner", wait(2)).statuses(2), [Running, Success]);
}

#[test]
fn the_deepest_trees_nest_to_the_limit_and_no_further() {
    let chain = |length: usize| {
        let start = TestTrees::of(subtree("1")).with(&length.to_string(), nested(64, wait(2)));
        (1..length).fold(start, |trees, n| {
            trees.with(&n.to_string(), nested(64, subtree(&(n + 1).to_string())))
        })
    };
    assert_eq!(chain(MAX_SUBTREE_DEPTH).statuses(2), [Running, Success]);
    assert_eq!(chain(MAX_SUBTREE_DEPTH + 1).statuses(1), [Failure]);
}

#[test]
fn a_tick_that_exceeds_a_work_limit_is_aborted() {
    let endless = |child| TestTrees::of(group("Inverter", [retry(1e18, retry(1e18, child))]));
    let fan_out = (0..60).fold(
        TestTrees::of(subtree("0")).with("60", wait(2)),
        |trees, n| {
            trees.with(
                &n.to_string(),
                group("ReactiveSequence", vec![subtree(&(n + 1).to_string()); 2]),
            )
        },
    );
    let cycle = TestTrees::of(group("Fallback", [subtree("loop"), wait(1)])).with(
        "loop",
        group("Sequence", [action("raise"), subtree("loop")]),
    );
    for (mut trees, limit) in [
        (endless(flag("b")), "node visits"),
        (endless(action("spoil")), "1000 failed actions"),
        (endless(subtree("absent")), "1000 failed actions"),
        (fan_out, "node visits"),
        (cycle, "nested subtrees"),
        (
            TestTrees::of(subtree("x"))
                .with("x", retry(1e18, group("Inverter", [action("raise")]))),
            "10000 actions",
        ),
    ] {
        let tick = trees.tick(json!({"given": 1}));
        let error = &tick.errors.last().unwrap().error;
        assert_eq!(
            (tick.status, error.code, json!(tick.blackboard)),
            (Failure, Code::LimitExceeded, json!({"given": 1}))
        );
        assert!(
            error.message.contains(limit) && trees.state.0.is_empty(),
            "{error}"
        );
    }
}

#[test]
fn a_cancelled_tick_runs_no_further_action() {
    let tick = TestTrees {
        cancelled: true,
        ..TestTrees::of(action("raise"))
    }
    .tick(json!({}));
    assert_eq!((tick.status, json!(tick.blackboard)), (Failure, json!({})));
}
