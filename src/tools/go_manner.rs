//! The words and nulls by which clients of the Go release read an answer. Nothing below this file knows of them.

use serde_json::{Value, json};

use super::spelling::same_name;
use crate::error::{Code, Error};
use crate::model::Role;
use crate::ops::{self, Context};

const NO_COMMIT_PHASE: &str = "等待首个 commit";
const NO_COMMIT_REFUSAL: &str = "还没有首个 commit";
/// What lies under these keys is the caller's own.
const CALLERS_KEYS: [&str; 3] = ["metadata", "task_metadata", "input"];

/// `reply` as the Go release would have put it.
pub(super) fn reply(cx: &Context, arguments: &str, reply: String) -> String {
    let names_a_phase = reply.contains(r#""phase_name":"#);
    if !names_a_phase && !reply.contains(r#""available_transitions":[]"#) {
        return reply;
    }
    let Ok(mut value) = serde_json::from_str::<Value>(&reply) else {
        return reply;
    };
    // `project_next_steps` may have found its project by a directory.
    let namespace = value["project"]["namespace"].as_str().map(str::to_owned);
    let namespace = namespace.or_else(|| text(&object(arguments), "namespace_id"));
    restate(
        &mut value,
        names_a_phase && lacks_a_commit(cx, namespace.as_deref()),
    );
    value.to_string()
}

fn restate(value: &mut Value, lacks_a_commit: bool) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| restate(item, lacks_a_commit)),
        Value::Object(map) => {
            for (key, value) in map {
                match key.as_str() {
                    "available_transitions" if *value == json!([]) => *value = Value::Null,
                    "phase_name" if lacks_a_commit => *value = json!(NO_COMMIT_PHASE),
                    key if CALLERS_KEYS.contains(&key) => {}
                    _ => restate(value, lacks_a_commit),
                }
            }
        }
        _ => {}
    }
}

/// The message of a refusal, led by the words that the Go release had for its cause.
pub fn refusal(cx: &Context, tool: &str, arguments: &str, error: &Error) -> String {
    let arguments = object(arguments);
    let is_transition = tool == "task_transition";
    let words = match error.code {
        Code::InvalidArgument | Code::WrongRole
            if is_transition && names_unknown_role(&arguments) =>
        {
            "unknown actor_role"
        }
        Code::WrongRole => "not allowed",
        // The Go release asked for the commit before it looked at the task's worker or dependencies.
        code if (code == Code::Git || is_transition || tool == "task_prepare_start")
            && lacks_a_commit(cx, text(&arguments, "namespace_id").as_deref()) =>
        {
            NO_COMMIT_REFUSAL
        }
        _ => return error.message.clone(),
    };
    format!("{words}: {}", error.message)
}

fn names_unknown_role(arguments: &Value) -> bool {
    let role = text(arguments, "actor_role").or_else(|| text(&arguments["metadata"], "actor_role"));
    role.is_some_and(|role| role.trim().parse::<Role>().is_err())
}

fn lacks_a_commit(cx: &Context, namespace: Option<&str>) -> bool {
    let head = ops::base::project::named_or_here(cx, namespace)
        .and_then(|found| ops::base::project::repo(cx, &found)?.head());
    head.is_ok_and(|head| head.commit.is_none())
}

fn object(arguments: &str) -> Value {
    let json = super::coerce::unwrap_arguments(arguments.trim()).unwrap_or_default();
    serde_json::from_str(&json).unwrap_or_default()
}

fn text(object: &Value, name: &str) -> Option<String> {
    let (_, value) = object
        .as_object()?
        .iter()
        .find(|(key, _)| same_name(key, name))?;
    value
        .as_str()
        .filter(|text| !text.trim().is_empty())
        .map(str::to_owned)
}
