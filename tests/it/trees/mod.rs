//! Tests of behavior trees, driven through their tools.

mod files;
mod leader;
mod lifecycle;
mod operations;
mod reviewer;
mod worker;

use crate::support::*;

fn action(function: &str) -> Value {
    json!({"type": "Action", "properties": {"fn": function}})
}

fn wait(ticks: u32) -> Value {
    json!({"type": "Wait", "properties": {"ticks": ticks}})
}

fn save_tree(f: &Fixture, name: &str, root: Value) {
    f.write(
        &f.repo,
        &[(
            &format!(".agentflow/trees/{name}.json"),
            &json!({"tree": root}).to_string(),
        )],
    );
}

#[track_caller]
fn tick(f: &Fixture, tree: &str, input: Value) -> Value {
    f.call("bt_tick", json!({"tree": tree, "input": input}))
}

/// Ticks a single action, asserts that it succeeds, and returns the blackboard.
#[track_caller]
fn act(f: &Fixture, function: &str, input: Value) -> Value {
    save_tree(f, "one", action(function));
    let mut reply = tick(f, "one", input);
    assert_eq!(
        (&reply["status"], &reply["errors"]),
        (&json!("success"), &json!([])),
        "{function}"
    );
    reply["blackboard"].take()
}

/// Ticks a single action. Asserts that it fails with `code` and changes nothing, not even the
/// blackboard.
#[track_caller]
fn fails(f: &Fixture, code: &str, function: &str, mut input: Value) {
    save_tree(f, "one", action(function));
    let before = f.snapshot();
    let reply = tick(f, "one", input.clone());
    input["namespace_id"] = json!("p");
    assert_has(
        &reply,
        json!({"status": "failure", "errors": [{"fn": function, "code": code}]}),
    );
    assert_eq!(reply["blackboard"], input);
    assert_eq!(
        f.snapshot(),
        before,
        "the failed {function} changed something"
    );
}

/// Asserts that `actual` contains everything in `expected`. Its objects may have extra keys.
#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    fn project(actual: &Value, expected: &Value) -> Value {
        match (actual, expected) {
            (Value::Object(_), Value::Object(keys)) => keys
                .iter()
                .map(|(key, inner)| (key.as_str(), project(&actual[key], inner)))
                .collect(),
            (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => items
                .iter()
                .zip(wanted)
                .map(|(item, inner)| project(item, inner))
                .collect(),
            _ => actual.clone(),
        }
    }
    assert_eq!(project(actual, &expected), expected, "in {actual}");
}
