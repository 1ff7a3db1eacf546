//! Calls a tool by name. Every tool call from MCP, a request file or `agentflow call` goes through
//! [`Toolbox::call`], which does the following:
//!
//! 1. Look up the tool, and check that the caller's role may use it.
//! 2. Fill in a missing `namespace_id`, and coerce the arguments.
//! 3. Run the operation, and add any warnings to its reply.
//! 4. Split the reply into pages if it is too large for the client.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::coerce::{self, Coercion};
use super::go_compat;
use super::overflow::{self, Cursor, ReplyCache};
use super::raw::{self, Entry};
use super::shape::Shape;
use super::spelling::{excerpt, same_name, similar_names};
use super::table::TABLE;
use super::tool::{CURSOR, Effect, NAMESPACE, Tool};
use crate::error::{Audience, Code, Error, Result};
use crate::model::NamespaceId;
use crate::ops::{self, Context};

/// Returns whether a tool called `name` exists, regardless of who may call it.
pub fn exists(name: &str) -> bool {
    TABLE.iter().any(|tool| tool.name == name)
}

/// Returns the tools that the caller's role may use.
pub fn list(cx: &Context, core_only: bool) -> impl Iterator<Item = &'static Tool> + Clone {
    let role = cx.caller.role;
    TABLE.iter().filter(move |tool| {
        role.is_none_or(|role| tool.roles.contains(&role)) && (tool.core || !core_only)
    })
}

/// Builds the error for an unknown tool name, with similar names in the hint.
pub fn unknown_tool_error(cx: &Context, name: &str) -> Error {
    let hint = match &similar_names(name, list(cx, false).map(|tool| tool.name))[..] {
        [] => "Call tools/list to see the available tools.".into(),
        names => format!("Did you mean {}?", names.join(" or ")),
    };
    Error::new(
        Code::NotFound,
        format!("There is no tool or method {:?}.", excerpt(name)),
        hint,
    )
}

/// Runs tool calls for a server, and keeps the state that they share.
#[derive(Default)]
pub struct Toolbox {
    reply_cache: ReplyCache,
    /// The number of calls in progress.
    running_calls: AtomicUsize,
}

impl Toolbox {
    /// Calls the tool `name` and returns its reply as JSON text. `arguments` must be valid JSON. A
    /// panic in the tool is caught and returned as an internal error.
    pub fn call(&self, cx: &Context, name: &str, arguments: &str) -> Result<String> {
        let _span = tracing::info_span!("call", tool = name).entered();
        self.running_calls.fetch_add(1, Ordering::SeqCst);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run(cx, name, arguments)))
            .unwrap_or_else(|panic| {
                let panic_message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(Error::internal(format!(
                    "{name} failed unexpectedly: {}",
                    panic_message.unwrap_or("no cause is known")
                )))
            });
        self.running_calls.fetch_sub(1, Ordering::SeqCst);
        outcome.map_err(|error| {
            tracing::debug!(code = %error.code, "refused");
            overflow::shorten(error, cx.call.max_reply.unwrap_or(usize::MAX))
        })
    }

    /// Returns whether no call is in progress.
    pub fn is_idle(&self) -> bool {
        self.running_calls.load(Ordering::SeqCst) == 0
    }

    /// Runs the tool, or returns a later page of an earlier reply if the arguments contain a paging
    /// cursor.
    fn run(&self, cx: &Context, name: &str, arguments: &str) -> Result<String> {
        if cx.call.shutting_down() {
            return Err(Error::new(
                Code::Stopped,
                "The server is shutting down.",
                "Repeat the call after the server has restarted.",
            ));
        }
        let tool = find_allowed_tool(cx, name)?;
        let arguments = coerce::unwrap_arguments(arguments.trim())?;
        let mut entries = raw::entries(&arguments).ok_or_else(|| {
            Error::invalid(
                "An argument's name is not valid Unicode.",
                "Correct the name and repeat the call.",
            )
        })?;
        let budget = cx.call.max_reply.unwrap_or(usize::MAX);
        let given_cursor = find_argument(&entries, CURSOR);
        let cursor_text = given_cursor.and_then(raw::text).unwrap_or_default();

        let Some(cursor) = Cursor::parse(cursor_text.trim()) else {
            // Refuse an unrecognized cursor. If it were ignored, a client that miscopied a cursor
            // would run a write a second time.
            if !tool.has_argument(CURSOR) {
                if given_cursor.is_some() {
                    return Err(unknown_cursor_error());
                }
                entries.retain(|(key, _)| !same_name(key, CURSOR));
            }
            let reply = execute(cx, tool, entries)?;
            if reply.len() <= budget {
                return Ok(reply);
            }
            let cursor = Cursor::start_of(&reply, cursor_text.into_owned());
            return Ok(self.page(tool, Arc::new(reply), &cursor, budget));
        };
        let reply = match self.reply_cache.find(tool.name, &cursor) {
            Some(reply) => reply,
            None => Arc::new(recreate_reply(cx, tool, entries, &cursor)?),
        };
        Ok(self.page(tool, reply, &cursor, budget))
    }

    /// Returns the page of `reply` at `cursor`, and caches the reply for the following pages.
    fn page(&self, tool: &Tool, reply: Arc<String>, cursor: &Cursor, budget: usize) -> String {
        let page = overflow::page(&reply, cursor, budget);
        self.reply_cache.insert(tool.name, cursor, reply);
        page
    }
}

/// Returns the tool called `name`, if it exists and the caller's role may use it.
fn find_allowed_tool(cx: &Context, name: &str) -> Result<&'static Tool> {
    let tool = TABLE
        .iter()
        .find(|tool| tool.name == name)
        .ok_or_else(|| unknown_tool_error(cx, name))?;
    match cx.caller.role {
        Some(role) if !tool.roles.contains(&role) => Err(Error::new(
            Code::WrongRole,
            format!("This server was started for the {role} role, which may not call {name}."),
            "Ask the leader to make that call. tools/list shows the tools that you may call.",
        )),
        _ => Ok(tool),
    }
}

/// Returns the JSON of the argument `name`, unless it is missing, null or blank.
fn find_argument<'a>(entries: &[Entry<'a>], name: &str) -> Option<&'a str> {
    let is_given =
        |(key, json): &&Entry| same_name(key, name) && !coerce::is_absent(&Shape::Untyped, json);
    entries.iter().rfind(is_given).map(|(_, json)| *json)
}

/// Coerces the arguments, runs the operation, and returns its whole reply with any warnings.
fn execute(cx: &Context, tool: &Tool, entries: Vec<Entry>) -> Result<String> {
    let namespace;
    let mut entries: Vec<Entry> = entries;
    if tool.infers_namespace() && find_argument(&entries, NAMESPACE).is_none() {
        namespace = raw::quote(&namespace_of_current_dir(cx)?);
        entries.retain(|(key, _)| !same_name(key, NAMESPACE));
        entries.push((NAMESPACE.into(), &namespace));
    }
    let mut coercion = Coercion::default();
    let coerced = coercion.convert_arguments(tool.fields(), &entries);
    let Coercion {
        json, mut warnings, ..
    } = coercion;
    let go_arguments = cx.settings.go_compat.then(|| json.clone());
    match coerced.and_then(|()| (tool.execute)(cx, json)) {
        Ok(mut reply) => {
            warnings.extend(cx.take_warnings());
            if !warnings.is_empty() {
                overflow::append(&mut reply, "warnings", &json!(warnings).to_string());
            }
            Ok(match go_arguments {
                Some(arguments) => go_compat::rewrite_reply(cx, &arguments, reply),
                None => reply,
            })
        }
        // Add the warnings to the hint, because a misspelled argument often causes the error.
        Err(error) if !warnings.is_empty() => {
            warnings.insert(0, error.hint_for(Audience::Agent));
            Err(error.with_hint(warnings.join(" ")))
        }
        Err(error) => Err(error),
    }
}

/// Returns the project that contains the server's working directory.
fn namespace_of_current_dir(cx: &Context) -> Result<NamespaceId> {
    ops::base::project::id_at(cx, &cx.settings.current_dir)?.ok_or_else(|| {
        Error::invalid(
            "`namespace_id` is missing, and cannot be inferred because the server's working \
             directory belongs to no project or to several.",
            "Repeat the call with namespace_id. namespace_list lists the projects, and \
             project_init creates one.",
        )
    })
}

/// Recreates the reply that `cursor` points into, when it is not in this process's cache. Only a
/// read-only tool is run again, and its new reply must be identical to the old one.
fn recreate_reply(
    cx: &Context,
    tool: &Tool,
    entries: Vec<Entry>,
    cursor: &Cursor,
) -> Result<String> {
    if tool.effect != Effect::Reads {
        return Err(Error::new(
            Code::NotFound,
            format!(
                "The rest of that {} reply is no longer available. The call was not run again.",
                tool.name
            ),
            "The first call took effect. Read the result with task_get, task_list or \
             project_inspect.",
        ));
    }
    let tool_cursor = raw::quote(&cursor.tool_cursor);
    let mut entries: Vec<Entry> = entries
        .into_iter()
        .filter(|(key, _)| !same_name(key, CURSOR))
        .collect();
    if tool.has_argument(CURSOR) && !cursor.tool_cursor.is_empty() {
        entries.push((CURSOR.into(), &tool_cursor));
    }
    let reply = execute(cx, tool, entries)?;
    cursor.points_into(&reply).then_some(reply).ok_or_else(|| {
        let message =
            "`cursor` is out of date: the data or the other arguments have changed since the \
             previous page.";
        Error::new(
            Code::VersionConflict,
            message,
            "Omit cursor to start from the first page.",
        )
    })
}

fn unknown_cursor_error() -> Error {
    let hint =
        "Pass the last reply's next_cursor unchanged, or omit cursor to start from the first page.";
    Error::invalid("`cursor` is not a cursor that this tool returned.", hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::ops::{Call, Listener};

    struct PanickingListener;

    impl Listener for PanickingListener {
        fn shutting_down(&self) -> bool {
            panic!("a deliberate panic")
        }
    }

    #[test]
    fn a_panic_becomes_an_error_and_the_next_call_runs() {
        let toolbox = Toolbox::default();
        let cx = Context::new(Settings {
            database: None,
            ..Settings::from_environment()
        });
        let panicking = cx.for_call(Call {
            max_reply: None,
            listener: Some(Arc::new(PanickingListener)),
        });
        let error = toolbox.call(&panicking, "flow_ping", "{}").unwrap_err();
        assert!(
            error.code == Code::Internal && error.message.contains("a deliberate panic"),
            "{error:?}"
        );
        assert!(toolbox.is_idle() && toolbox.call(&cx, "flow_ping", "{}").is_ok());
    }
}
