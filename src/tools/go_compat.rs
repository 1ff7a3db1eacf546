//! Compatibility mode (`--go-compat`): rewrites replies and error messages for clients of the Go
//! release.
//!
//! Those clients look for fixed phrases in messages, and expect `null` where we send an empty list.
//! The rewriting happens only here, so the operations need not know about it.

use serde_json::{Value, json};

use super::spelling::same_name;
use crate::error::{Code, Error};
use crate::model::Role;
use crate::ops::{self, Context};

/// The Go release's `phase_name` for a repository without commits: "waiting for the first commit".
const NO_COMMIT_PHASE: &str = "等待首个 commit";
/// The Go release's error text for a repository without commits: "there is no first commit yet".
const NO_COMMIT_ERROR: &str = "还没有首个 commit";
/// The keys whose values are the caller's own data, which must never be rewritten.
const USER_DATA_KEYS: [&str; 3] = ["metadata", "task_metadata", "input"];

/// Returns `reply` in the form that the Go release would have sent.
pub(super) fn rewrite_reply(cx: &Context, arguments: &str, reply: String) -> String {
    let has_phase_name = reply.contains(r#""phase_name":"#);
    if !has_phase_name && !reply.contains(r#""available_transitions":[]"#) {
        return reply;
    }
    let Ok(mut value) = serde_json::from_str::<Value>(&reply) else {
        return reply;
    };
    // Prefer the namespace in the reply, because `project_next_steps` may have found the project
    // from a directory and not from `namespace_id`.
    let namespace = value["project"]["namespace"].as_str().map(str::to_owned);
    let namespace =
        namespace.or_else(|| string_argument(&parse_arguments(arguments), "namespace_id"));
    rewrite_value(
        &mut value,
        has_phase_name && has_no_commit(cx, namespace.as_deref()),
    );
    value.to_string()
}

/// Rewrites `available_transitions` and `phase_name` at any depth of `value`.
fn rewrite_value(value: &mut Value, has_no_commit: bool) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| rewrite_value(item, has_no_commit)),
        Value::Object(map) => {
            for (key, value) in map {
                match key.as_str() {
                    "available_transitions" if *value == json!([]) => *value = Value::Null,
                    "phase_name" if has_no_commit => *value = json!(NO_COMMIT_PHASE),
                    key if USER_DATA_KEYS.contains(&key) => {}
                    _ => rewrite_value(value, has_no_commit),
                }
            }
        }
        _ => {}
    }
}

/// Returns the message of `error`, prefixed with the Go release's phrase for the same cause if
/// there is one.
pub fn error_message(cx: &Context, tool: &str, arguments: &str, error: &Error) -> String {
    let arguments = parse_arguments(arguments);
    let is_transition = tool == "task_transition";
    let go_phrase = match error.code {
        Code::InvalidArgument | Code::WrongRole
            if is_transition && has_unknown_role(&arguments) =>
        {
            "unknown actor_role"
        }
        Code::WrongRole => "not allowed",
        // The Go release checked for a first commit before it checked the task's worker or
        // dependencies, so this cause takes precedence.
        code if (code == Code::Git || is_transition || tool == "task_prepare_start")
            && has_no_commit(cx, string_argument(&arguments, "namespace_id").as_deref()) =>
        {
            NO_COMMIT_ERROR
        }
        _ => return error.to_string(),
    };
    format!("{go_phrase}: {error}")
}

/// Returns whether the arguments contain an `actor_role` that is not a valid role.
fn has_unknown_role(arguments: &Value) -> bool {
    let role = string_argument(arguments, "actor_role")
        .or_else(|| string_argument(&arguments["metadata"], "actor_role"));
    role.is_some_and(|role| role.trim().parse::<Role>().is_err())
}

/// Returns whether the project's repository has no commit yet. A failed lookup returns false.
fn has_no_commit(cx: &Context, namespace: Option<&str>) -> bool {
    let head = ops::base::project::named_or_current(cx, namespace)
        .and_then(|found| ops::base::project::repo(cx, &found)?.head());
    head.is_ok_and(|head| head.commit.is_none())
}

/// Parses the arguments of a call. Returns `null` if they are invalid.
fn parse_arguments(arguments: &str) -> Value {
    let json = super::coerce::unwrap_arguments(arguments.trim()).unwrap_or_default();
    serde_json::from_str(&json).unwrap_or_default()
}

/// Returns the non-blank string argument `name`, in any spelling of the name.
fn string_argument(object: &Value, name: &str) -> Option<String> {
    let (_, value) = object
        .as_object()?
        .iter()
        .find(|(key, _)| same_name(key, name))?;
    value
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .map(str::to_owned)
}
