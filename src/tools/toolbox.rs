//! What every call by name goes through: lookup, role, coercion, the default namespace, warnings and the reply's size.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::coerce::{self, Coercion};
use super::overflow::{self, Cursor, Kept};
use super::raw::{self, Entry};
use super::shape::Shape;
use super::spelling::{excerpt, near, same_name};
use super::tool::{Access, CURSOR, NAMESPACE, Tool};
use super::{TABLE, go_manner};
use crate::error::{Code, Error, Result};
use crate::model::NamespaceId;
use crate::ops::{self, Context};

/// Whether `name` is a tool, whoever may call it.
pub fn exists(name: &str) -> bool {
    TABLE.iter().any(|tool| tool.name == name)
}

/// The tools that this caller is offered.
pub fn list(cx: &Context, core_only: bool) -> impl Iterator<Item = &'static Tool> + Clone {
    let role = cx.caller.role;
    TABLE.iter().filter(move |tool| {
        role.is_none_or(|role| tool.roles.contains(&role)) && (tool.core || !core_only)
    })
}

pub fn unknown(cx: &Context, name: &str) -> Error {
    let hint = match &near(name, list(cx, false).map(|tool| tool.name))[..] {
        [] => "tools/list names every tool.".into(),
        names => format!("Did you mean {}?", names.join(" or ")),
    };
    Error::new(
        Code::NotFound,
        format!("There is no tool or method {:?}.", excerpt(name)),
        hint,
    )
}

/// One client's use of the tools.
#[derive(Default)]
pub struct Toolbox {
    kept: Kept,
    running: AtomicUsize,
}

impl Toolbox {
    /// Calls a tool with `arguments`, which is valid JSON, and gives its reply as JSON.
    pub fn call(&self, cx: &Context, name: &str, arguments: &str) -> Result<String> {
        let _span = tracing::info_span!("call", tool = name).entered();
        self.running.fetch_add(1, Ordering::SeqCst);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run(cx, name, arguments)))
            .unwrap_or_else(|panic| {
                let said = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(Error::internal(format!(
                    "{name} failed unexpectedly: {}",
                    said.unwrap_or("no cause is known")
                )))
            });
        self.running.fetch_sub(1, Ordering::SeqCst);
        outcome.map_err(|error| {
            tracing::debug!(code = %error.code, "refused");
            overflow::shorten(error, cx.call.max_reply.unwrap_or(usize::MAX))
        })
    }

    pub fn is_idle(&self) -> bool {
        self.running.load(Ordering::SeqCst) == 0
    }

    fn run(&self, cx: &Context, name: &str, arguments: &str) -> Result<String> {
        if cx.call.shutting_down() {
            return Err(Error::new(
                Code::Stopped,
                "The server is shutting down.",
                "Repeat the call once it is back.",
            ));
        }
        let tool = find(cx, name)?;
        let arguments = coerce::unwrap_arguments(arguments.trim())?;
        let mut entries = raw::entries(&arguments).ok_or_else(|| {
            Error::invalid(
                "An argument's name is not valid Unicode.",
                "Correct it and repeat the call.",
            )
        })?;
        let budget = cx.call.max_reply.unwrap_or(usize::MAX);
        let given = given(&entries, CURSOR);
        let given_text = given.and_then(raw::text).unwrap_or_default();

        let Some(cursor) = Cursor::parse(given_text.trim()) else {
            // A miscopied cursor must not make a write run again.
            if !tool.takes(CURSOR) {
                given.map_or(Ok(()), |_| Err(foreign_cursor()))?;
                entries.retain(|(key, _)| !same_name(key, CURSOR));
            }
            let reply = execute(cx, tool, entries)?;
            if reply.len() <= budget {
                return Ok(reply);
            }
            let cursor = Cursor::start_of(&reply, given_text.into_owned());
            return Ok(self.page(tool, Arc::new(reply), &cursor, budget));
        };
        let reply = match self.kept.find(tool.name, &cursor) {
            Some(reply) => reply,
            None => Arc::new(read_again(cx, tool, entries, &cursor)?),
        };
        Ok(self.page(tool, reply, &cursor, budget))
    }

    fn page(&self, tool: &Tool, reply: Arc<String>, cursor: &Cursor, budget: usize) -> String {
        let page = overflow::page(&reply, cursor, budget);
        self.kept.keep(tool.name, cursor, reply);
        page
    }
}

fn find(cx: &Context, name: &str) -> Result<&'static Tool> {
    let tool = TABLE
        .iter()
        .find(|tool| tool.name == name)
        .ok_or_else(|| unknown(cx, name))?;
    match cx.caller.role {
        Some(role) if !tool.roles.contains(&role) => Err(Error::new(
            Code::WrongRole,
            format!("This server acts as a {role}, and {name} is not a {role}'s tool."),
            "Ask the leader to make that call; tools/list names your own tools.",
        )),
        _ => Ok(tool),
    }
}

/// The JSON given for an argument, unless it is null or blank.
fn given<'a>(entries: &[Entry<'a>], name: &str) -> Option<&'a str> {
    let is_given =
        |(key, json): &&Entry| same_name(key, name) && !coerce::is_absent(&Shape::Free, json);
    entries.iter().rfind(is_given).map(|(_, json)| *json)
}

fn execute(cx: &Context, tool: &Tool, entries: Vec<Entry>) -> Result<String> {
    let namespace;
    let mut entries: Vec<Entry> = entries;
    if tool.finds_namespace() && given(&entries, NAMESPACE).is_none() {
        namespace = raw::quote(&namespace_here(cx)?);
        entries.retain(|(key, _)| !same_name(key, NAMESPACE));
        entries.push((NAMESPACE.into(), &namespace));
    }
    let mut coercion = Coercion::default();
    let coerced = coercion.arguments(tool.fields(), &entries);
    let Coercion {
        json, mut warnings, ..
    } = coercion;
    let go_arguments = cx.settings.go_compat.then(|| json.clone());
    match coerced.and_then(|()| (tool.run)(cx, json)) {
        Ok(mut reply) => {
            warnings.extend(cx.take_warnings());
            if !warnings.is_empty() {
                overflow::append(&mut reply, "warnings", &json!(warnings).to_string());
            }
            Ok(match go_arguments {
                Some(arguments) => go_manner::reply(cx, &arguments, reply),
                None => reply,
            })
        }
        // A misspelt argument is often the very reason for the refusal.
        Err(error) => Err(Error {
            hint: [vec![error.hint], warnings].concat().join(" "),
            ..error
        }),
    }
}

fn namespace_here(cx: &Context) -> Result<NamespaceId> {
    ops::base::project::at(cx, &cx.settings.current_dir)?.ok_or_else(|| {
        Error::invalid(
            "`namespace_id` is missing, and the server's directory does not lie in exactly one project.",
            "Repeat the call with namespace_id. namespace_list names the projects, and project_init makes one.",
        )
    })
}

/// The reply that `cursor` points into, when it is no longer in memory or never was in this process.
fn read_again(cx: &Context, tool: &Tool, entries: Vec<Entry>, cursor: &Cursor) -> Result<String> {
    if tool.effect != Access::Reads {
        return Err(Error::new(
            Code::NotFound,
            format!(
                "The rest of that {} reply is no longer kept. The call was not run again.",
                tool.name
            ),
            "The first call took effect. Read the result with task_get, task_list or project_inspect.",
        ));
    }
    let inner = raw::quote(&cursor.inner);
    let mut entries: Vec<Entry> = entries
        .into_iter()
        .filter(|(key, _)| !same_name(key, CURSOR))
        .collect();
    if tool.takes(CURSOR) && !cursor.inner.is_empty() {
        entries.push((CURSOR.into(), &inner));
    }
    let reply = execute(cx, tool, entries)?;
    cursor.points_into(&reply).then_some(reply).ok_or_else(|| {
        let message =
            "The reply that `cursor` points into has changed since, or the other arguments have.";
        Error::new(
            Code::VersionConflict,
            message,
            "Leave cursor out to start over.",
        )
    })
}

fn foreign_cursor() -> Error {
    let hint = "Pass the last reply's next_cursor unchanged, or leave cursor out to start over.";
    Error::invalid("`cursor` is not one that this tool gave.", hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::ops::{Call, Listener};

    struct Faulty;

    impl Listener for Faulty {
        fn shutting_down(&self) -> bool {
            panic!("a planted fault")
        }
    }

    #[test]
    fn a_panic_becomes_an_error_and_the_next_call_runs() {
        let (toolbox, cx) = (
            Toolbox::default(),
            Context::new(Settings {
                database: None,
                ..Settings::from_environment()
            }),
        );
        let faulty = cx.for_call(Call {
            max_reply: None,
            listener: Some(Arc::new(Faulty)),
        });
        let error = toolbox.call(&faulty, "flow_ping", "{}").unwrap_err();
        assert!(
            error.code == Code::Internal && error.message.contains("a planted fault"),
            "{error:?}"
        );
        assert!(toolbox.is_idle() && toolbox.call(&cx, "flow_ping", "{}").is_ok());
    }
}
