//! The three sources of a plan: a sentence, any document, or the plan itself.

use std::path::{Path, PathBuf};

use crate::config::text;
use crate::error::{Code, Error, Result};
use crate::model::Namespace;
use crate::model::plan::{MAX_BYTES, Request};
use crate::model::text::{command_on, shell_word};
use crate::ops::Context;
use crate::ops::base::project;
use crate::runner::Goal;

const STDIN: &str = "-";

#[derive(clap::Args)]
pub struct SourceFlags {
    /// What you want, in your own words; a planner makes a plan of it
    #[arg(group = "source")]
    goal: Option<String>,
    /// The same from any document, such as a specification or an issue; - is stdin
    #[arg(long, value_name = "FILE", group = "source")]
    goal_file: Option<PathBuf>,
    /// A plan in Markdown, which needs no planner
    #[arg(long, value_name = "FILE", group = "source")]
    plan: Option<PathBuf>,
    /// The new DAG's branch [default: feat/ID]
    #[arg(long, value_name = "NAME", requires = "source")]
    branch: Option<String>,
    /// Take the planner's plan without being asked
    #[arg(long, short)]
    pub yes: bool,
}

pub enum Source {
    Goal(Goal),
    Plan { text: String, branch: String },
}

impl SourceFlags {
    pub fn goal_file(&self) -> Option<&Path> {
        self.goal_file.as_deref()
    }

    /// `None` if none is given.
    pub fn read(&self, cx: &Context, namespace: &Namespace) -> Result<Option<Source>> {
        let branch = self.branch.clone().unwrap_or_default();
        let words = match (&self.goal, &self.goal_file, &self.plan) {
            (Some(sentence), ..) => {
                guard_sentence(cx, namespace, sentence).map(|()| sentence.clone())?
            }
            (_, Some(path), _) => read(path)?,
            (.., Some(path)) => {
                return Ok(Some(Source::Plan {
                    text: read(path)?,
                    branch,
                }));
            }
            _ => return Ok(None),
        };
        let words = words.replace("\r\n", "\n").trim().to_owned();
        if words.is_empty() {
            return Err(Error::invalid(
                "The goal is blank.",
                "Say what you want, as in `agentflow run \"GOAL\"`.",
            ));
        }
        let document = self
            .goal_file()
            .filter(|path| path.is_file())
            .and_then(|path| {
                let (path, root) = (
                    project::resolve(cx, path),
                    project::resolve(cx, namespace.workdir()?),
                );
                Some(path.strip_prefix(root).ok()?.display().to_string())
            });
        Ok(Some(Source::Goal(Goal {
            request: Request {
                words,
                answers: String::new(),
            },
            document,
            branch,
        })))
    }
}

/// A flag that was left out would otherwise cost a planner.
fn guard_sentence(cx: &Context, namespace: &Namespace, sentence: &str) -> Result<()> {
    let (what, hint) = if cx
        .store
        .read(|db| db.find_dag(&namespace.id, &sentence.into()))?
        .is_some()
    {
        (
            "a DAG",
            format!("Run it with `{}`.", command_on("run --dag", sentence, "")),
        )
    } else if !sentence.contains(' ') && Path::new(sentence).is_file() {
        (
            "a file",
            format!(
                "Give it as `--goal-file {0}`, or if it is a plan as `--plan {0}`.",
                shell_word(sentence)
            ),
        )
    } else {
        return Ok(());
    };
    Err(Error::invalid(
        format!("{sentence:?} is the name of {what}, not a goal."),
        hint,
    ))
}

fn read(path: &Path) -> Result<String> {
    let most = MAX_BYTES as u64;
    let text = if path == Path::new(STDIN) {
        text::read(std::io::stdin(), "The input", most)
    } else {
        text::read_file(path, most)
    };
    text.map_err(|fault| match fault.code {
        Code::LimitExceeded => Error::new(
            fault.code,
            format!("{} That is 4 MiB.", fault.message),
            "Split it into several.",
        ),
        _ => fault,
    })
}
