//! The flags that `agentflow run` and `agentflow plan` share: where the plan comes from (a
//! sentence, a document or a finished plan), and how agents are started.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anstream::adapter::strip_str;

use crate::config::{duration, text};
use crate::error::{Code, Error, Result};
use crate::model::plan::{MAX_BYTES, Request};
use crate::model::text::{cli_command, shell_quote};
use crate::model::{Namespace, NamespaceId};
use crate::ops::Context;
use crate::ops::base::project;
use crate::runner::{Goal, Options};

/// The path that means stdin.
const STDIN: &str = "-";

// The flags that say where the plan comes from. At most one source may be given.
#[derive(clap::Args)]
pub struct SourceFlags {
    /// What you want built, in your own words; a planner agent turns it into a plan
    #[arg(group = "source")]
    goal: Option<String>,
    /// Read the goal from a document, such as a specification or an issue; - means stdin
    #[arg(long, value_name = "FILE", group = "source")]
    goal_file: Option<PathBuf>,
    /// Use this Markdown plan, without starting a planner
    #[arg(long, value_name = "FILE", group = "source")]
    plan: Option<PathBuf>,
    /// The new DAG's branch [default: feat/ID]
    #[arg(long, value_name = "NAME", requires = "source")]
    branch: Option<String>,
    /// The branch that a new DAG starts from and is merged into [default: the branch that is
    /// checked out]
    #[arg(long, value_name = "BRANCH", requires = "source")]
    pub base: Option<String>,
    /// Accept the planner's plan without asking for confirmation
    #[arg(long, short)]
    pub yes: bool,
}

/// The input from which a DAG is made.
pub struct Source {
    pub content: Content,
    /// The new DAG's branch and base. Each is empty for the default.
    pub branch: String,
    pub base: String,
}

pub enum Content {
    /// A goal, which a planner must first turn into a plan.
    Goal(Goal),
    /// A finished Markdown plan, and the absolute path of its file unless it came from a pipe.
    Plan { text: String, path: Option<String> },
}

impl Source {
    pub fn of_goal(goal: Goal) -> Self {
        Self {
            content: Content::Goal(goal),
            branch: String::new(),
            base: String::new(),
        }
    }
}

impl SourceFlags {
    pub fn goal_file(&self) -> Option<&Path> {
        self.goal_file.as_deref()
    }

    /// Reads the source that the flags name. Returns `None` if they name no source.
    pub fn read(&self, cx: &Context, namespace: &Namespace) -> Result<Option<Source>> {
        Ok(self.content(cx, namespace)?.map(|content| Source {
            content,
            branch: self.branch.clone().unwrap_or_default(),
            base: self.base.clone().unwrap_or_default(),
        }))
    }

    fn content(&self, cx: &Context, namespace: &Namespace) -> Result<Option<Content>> {
        let goal_text = match (&self.goal, &self.goal_file, &self.plan) {
            (Some(sentence), ..) => {
                reject_name_as_goal(cx, namespace, sentence).map(|()| sentence.clone())?
            }
            (_, Some(path), _) => read_document(path)?,
            (.., Some(path)) => {
                let file = path.is_file().then(|| project::resolve(cx, path));
                return Ok(Some(Content::Plan {
                    text: read_document(path)?,
                    path: file.map(|path| path.display().to_string()),
                }));
            }
            _ => return Ok(None),
        };
        let goal_text = goal_text.replace("\r\n", "\n").trim().to_owned();
        if goal_text.is_empty() {
            return Err(Error::invalid(
                "The goal is blank.",
                "Describe what you want built, as in `agentflow run \"GOAL\"`.",
            ));
        }
        // If the goal file is inside the repository, the planner is also given its relative path.
        let document = self
            .goal_file()
            .filter(|path| path.is_file())
            .and_then(|path| {
                let path = project::resolve(cx, path);
                let root = project::resolve(cx, namespace.workdir()?);
                Some(path.strip_prefix(root).ok()?.display().to_string())
            });
        Ok(Some(Content::Goal(Goal {
            request: Request::new(goal_text),
            document,
        })))
    }
}

/// Rejects a goal that is really the id of a DAG or the name of a file. The user has probably
/// forgotten a flag, and starting a planner would waste money.
fn reject_name_as_goal(cx: &Context, namespace: &Namespace, sentence: &str) -> Result<()> {
    let (kind, hint) = if cx
        .store
        .read(|db| db.find_dag(&namespace.id, &sentence.into()))?
        .is_some()
    {
        (
            "a DAG",
            format!("Run it with `{}`.", cli_command("run --dag", sentence, "")),
        )
    } else if !sentence.contains(' ') && Path::new(sentence).is_file() {
        (
            "a file",
            format!(
                "Use `--goal-file {0}` if the file describes a goal, or `--plan {0}` if it is a \
                 plan.",
                shell_quote(sentence)
            ),
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(
        format!("{sentence:?} is the name of {kind}, not a goal."),
        hint,
    ))
}

/// Reads a goal, a plan or an amendment from a file or from stdin. Colour codes are removed, because
/// the text may be another program's output.
pub fn read_document(path: &Path) -> Result<String> {
    let max_bytes = MAX_BYTES as u64;
    let text = if path == Path::new(STDIN) {
        text::read(std::io::stdin(), "The input", max_bytes)
    } else {
        text::read_file(path, max_bytes)
    };
    // Line by line, so that a code that was cut off cannot swallow the rest of the text.
    let without_colours = |text: String| {
        let lines = text.split('\n').map(|line| strip_str(line).to_string());
        lines.collect::<Vec<_>>().join("\n")
    };
    text.map(without_colours).map_err(|error| match error.code {
        Code::LimitExceeded => Error::new(
            error.code,
            format!("{} That limit is 4 MiB.", error.message),
            "Shorten it, or split it into several smaller ones.",
        ),
        _ => error,
    })
}

/// Returns the words of an amendment or a backlog goal, which are an argument or else in `file`.
/// Words that are only the name of a file are rejected, because the user has forgotten `--file`.
pub fn read_words(
    namespace: &Namespace,
    text: Option<String>,
    file: Option<PathBuf>,
) -> Result<String> {
    // A file may be a log with secrets in it, and its text ends up in a report that is published.
    let read =
        |path: &Path| read_document(path).map(|text| project::secrets(namespace).redact(&text));
    match (file, text.unwrap_or_default()) {
        (Some(path), _) => read(&path),
        (None, text) if text == STDIN => read(text.as_ref()),
        (None, text) if text.contains(' ') || !Path::new(&text).is_file() => Ok(text),
        (None, text) => Err(Error::invalid(
            format!("{text:?} is only the name of a file."),
            format!("Use `--file {}` to read it.", shell_quote(&text)),
        )),
    }
}

// The flags that control how agents are started.
#[derive(clap::Args)]
pub struct AgentFlags {
    /// The agent runtime to use [default: the one in [roles], or the one that is enabled]
    #[arg(long, value_name = "NAME")]
    runtime: Option<String>,
    /// How many attempts a task gets before it is parked (set aside for you); the planner and the
    /// final review get the same number
    #[arg(long, value_name = "N", default_value = "3")]
    attempts: NonZeroUsize,
    /// The time limit for one attempt, such as 90s or 2h
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = parse_time_limit)]
    timeout: Duration,
    /// The maximum total cost of this run's agents, in US dollars
    #[arg(long, value_name = "USD", value_parser = parse_cost_limit)]
    max_cost: Option<f64>,
    /// How long to keep retrying during a usage limit or an outage [default: wait_out in
    /// agentflow.toml, or 8h]
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    wait_out: Option<Duration>,
}

impl AgentFlags {
    /// Converts the flags into runner options. The other options keep their defaults.
    pub fn into_options(self, namespace_id: NamespaceId) -> Result<Options> {
        Ok(Options {
            runtime: self.runtime,
            attempts: self.attempts.get(),
            time_limit: self.timeout,
            max_cost_usd: self.max_cost,
            wait_out: self.wait_out,
            ..Options::new(namespace_id)?
        })
    }
}

/// Parses the value of `--timeout`.
pub fn parse_time_limit(text: &str) -> Result<Duration, &'static str> {
    let limit = duration::parse(text);
    limit
        .ok()
        .filter(|limit| !limit.is_zero())
        .ok_or("give a time above zero, such as 90s, 20m or 2h")
}

/// Parses the value of `--max-cost`, which may start with `$`.
fn parse_cost_limit(text: &str) -> Result<f64, &'static str> {
    let limit = text.trim_start_matches('$').parse::<f64>();
    limit
        .ok()
        .filter(|limit| limit.is_finite() && *limit >= 0.0)
        .ok_or("give an amount such as 5 or 0.50")
}
