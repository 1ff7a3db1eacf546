//! The planning stage that `run`, `plan` and `demo` share. It turns a goal or a Markdown plan into
//! a stored DAG. For a goal, it runs the planner, passes the planner's questions to the user, and
//! lets the user accept, edit or reject the plan.

use std::io::Write;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;

use super::display::Display;
use super::flags::Source;
use super::messages::{NEEDS_PERSON, inbox_item_lines};
use crate::cli::editor;
use crate::cli::signal::INTERRUPTED;
use crate::cli::terminal::{self, Text, bold, dim, plain, print_json, print_lines, red, yellow};
use crate::error::{Action, Audience, Error, Result};
use crate::model::plan::{Plan, Request};
use crate::model::task::InboxKind;
use crate::model::text::shell_quote;
use crate::ops::Context;
use crate::ops::plan::markdown::{self, PlanArgs, PlanOutcome, RequestLock};
use crate::runner::{self, Drafted, Ending, Goal, Interrupt, Options, RunInboxItem};

/// How often to check for Ctrl-C while waiting for the user's answer.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The result of a planning step. The inner `Err` means that the command should exit with that
/// code, and that the reason has already been printed.
pub type StepResult<T> = Result<Result<T, ExitCode>>;

/// The settings of one planning stage.
pub struct Planning<'a> {
    pub cx: &'a Context,
    pub options: &'a Options,
    pub interrupt: &'a Interrupt,
    /// Whether stdout is reserved for JSON, so that progress goes to stderr.
    pub json: bool,
    /// Whether to accept the planner's plan without asking the user.
    pub yes: bool,
}

impl Planning<'_> {
    /// Stores the plan from `source` as a DAG. A Markdown plan is stored directly. For a goal:
    ///
    /// 1. Take the goal's lock, so that two commands do not plan the same goal at once.
    /// 2. If an open DAG was already planned from this goal, return that DAG.
    /// 3. Run the planner.
    /// 4. On a terminal, ask the user to accept the plan, unless `--yes` was given.
    /// 5. Store the plan.
    ///
    /// If the user rejects the plan or it cannot be stored, it is saved to a temporary file.
    pub fn store(&self, source: Source) -> StepResult<PlanOutcome> {
        let Self { cx, options, .. } = *self;
        let ns = &options.namespace_id;
        let requested_dag_id = options.dag_id.clone().unwrap_or_default();
        let args = |plan: &str, dag_id, branch| PlanArgs {
            namespace_id: ns.clone(),
            plan: plan.into(),
            dag_id,
            branch,
        };
        let mut goal = match source {
            Source::Plan { text, branch } => {
                return markdown::store(cx, args(&text, requested_dag_id, branch)).map(Ok);
            }
            Source::Goal(goal) => goal,
        };
        let _lock = match self.lock_goal(&goal.request) {
            Err(_) if self.interrupt.is_raised() => return Ok(Err(report_interrupted())),
            lock => lock?,
        };
        if let Some(open) = markdown::open_plan_for(cx, ns, &goal.request.text, &requested_dag_id)?
        {
            return markdown::current_outcome(cx, &open, &goal.branch).map(Ok);
        }
        let mut plan = match self.draft(&mut goal)? {
            Ok(plan) => plan,
            Err(status) => return Ok(Err(status)),
        };
        if !self.yes && terminal::is_interactive() && !self.approve(&mut plan)? {
            terminal::eprint(plain("No DAG was created.") + save_unstored_plan(&plan));
            return Ok(Err(if self.interrupt.is_raised() {
                INTERRUPTED.into()
            } else {
                ExitCode::FAILURE
            }));
        }
        let planner = markdown::PlanOrigin {
            request: &goal.request,
            run_id: &options.run_id,
        };
        let stored = markdown::store_with_origin(
            cx,
            args(&plan, requested_dag_id, goal.branch.clone()),
            Some(planner),
        );
        stored.map(Ok).map_err(|error| Error {
            message: error.message.clone() + &save_unstored_plan(&plan),
            ..error
        })
    }

    /// Returns the plan's Markdown without storing it. The planner runs only if no open DAG was
    /// planned from the same goal.
    pub fn plan_text(&self, source: Source) -> StepResult<String> {
        let mut goal = match source {
            Source::Plan { text, .. } => return Ok(Ok(text)),
            Source::Goal(goal) => goal,
        };
        let ns = &self.options.namespace_id;
        let requested_dag_id = self.options.dag_id.clone().unwrap_or_default();
        match markdown::open_plan_for(self.cx, ns, &goal.request.text, &requested_dag_id)? {
            Some(open) => Ok(Ok(open.text)),
            None => self.draft(&mut goal),
        }
    }

    /// Takes the lock for planning this goal, and tells the user once if it has to wait.
    fn lock_goal(&self, request: &Request) -> Result<RequestLock> {
        let mut notice = Some("Another command is planning this goal. Waiting for it to finish.");
        RequestLock::take(self.cx, &self.options.namespace_id, &request.text, || {
            notice.take().into_iter().for_each(terminal::eprint);
            !self.interrupt.is_raised()
        })
    }

    /// Runs the planner until it returns a plan. Whenever the planner asks a question, the user's
    /// answer is added to `goal` and the planner runs again.
    fn draft(&self, goal: &mut Goal) -> StepResult<String> {
        loop {
            let mut display = Display::new(self.json);
            let drafted =
                runner::draft(self.cx, self.options, self.interrupt, goal, &mut |event| {
                    display.show(event)
                })?;
            drop(display);
            let question = match drafted {
                Drafted::Plan(plan) => return Ok(Ok(plan)),
                Drafted::Interrupted => return Ok(Err(report_interrupted())),
                Drafted::Question(question) => question,
            };
            let prompt = yellow("\nThe planner asks: ")
                + &question
                + dim("\nType your answer on one line, or leave it empty to stop.");
            let answer = if terminal::is_interactive() {
                self.ask(prompt)?
            } else {
                None
            };
            match answer.filter(|answer| !answer.is_empty()) {
                Some(answer) => {
                    goal.request.answers += &format!("Asked: {question}\nAnswered: {answer}\n")
                }
                None if self.interrupt.is_raised() => return Ok(Err(report_interrupted())),
                None => {
                    return self
                        .report_unanswered(&question)
                        .map(|()| Err(NEEDS_PERSON.into()));
                }
            }
        }
    }

    /// Reports a question from the planner that the user did not answer.
    fn report_unanswered(&self, question: &str) -> Result<()> {
        let hint = "Add the answer to the goal and run the command again, or run it in a \
                    terminal to answer there.";
        let item = RunInboxItem {
            kind: InboxKind::Question,
            task_id: None,
            reason: format!("The planner asks: {question}"),
            hint: hint.into(),
            action: Action::RunGoal,
        };
        if self.json {
            let ns = &self.options.namespace_id;
            return print_json(
                &json!({"namespace_id": ns, "result": Ending::NeedsPerson, "needs": [item]}),
            );
        }
        let verdict = yellow("A person is needed.") + " Nothing is planned yet.";
        print_lines(
            [Text::default()]
                .into_iter()
                .chain(inbox_item_lines(&item))
                .chain([verdict]),
        )
    }

    /// Shows the plan and asks the user to accept, edit or reject it. Returns whether it was
    /// accepted. Edits replace `plan`, and a plan that does not parse cannot be accepted.
    fn approve(&self, plan: &mut String) -> Result<bool> {
        terminal::eprint(format_plan(plan));
        loop {
            let parsed = Plan::parse(plan);
            match &parsed {
                Ok(parsed) => {
                    for warning in &parsed.warnings {
                        terminal::eprint(yellow("warning: ") + warning);
                    }
                }
                Err(error) => print_error(error),
            }
            let choices = if parsed.is_ok() {
                "[g]o, [e]dit or [s]top?"
            } else {
                "[e]dit or [s]top?"
            };
            let answer = self.ask(bold(choices))?.map(|answer| answer.to_lowercase());
            match answer.as_deref() {
                Some("g" | "go" | "y" | "yes") if parsed.is_ok() => return Ok(true),
                None | Some("s" | "stop" | "n" | "no" | "q") => return Ok(false),
                Some("e" | "edit") => {
                    match editor::edit(self.cx, plan, |saved| Ok(saved.to_owned())) {
                        Ok(edited) => {
                            terminal::eprint(format_plan(&edited));
                            *plan = edited;
                        }
                        Err(error) => print_error(&error),
                    }
                }
                Some(_) => {}
            }
        }
    }

    /// Asks the user a question and reads one line. Returns `None` at the end of the input or on
    /// Ctrl-C.
    ///
    /// With our signal handler installed, Ctrl-C does not interrupt a read. The read therefore runs
    /// on another thread while this one watches for the signal.
    fn ask(&self, question: Text) -> Result<Option<String>> {
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || sender.send(terminal::ask(question)).ok());
        loop {
            match answer.recv_timeout(POLL_INTERVAL) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) if !self.interrupt.is_raised() => {}
                Err(_) => return Ok(None),
            }
        }
    }
}

/// Tells the user that planning was interrupted, and returns the exit code for Ctrl-C.
fn report_interrupted() -> ExitCode {
    terminal::eprint(
        yellow("Interrupted.") + " Nothing is planned yet. Run the same command to start again.",
    );
    INTERRUPTED.into()
}

/// Formats a Markdown plan for the terminal, with its headings in bold.
fn format_plan(plan: &str) -> Text {
    let mut text = plain("\n");
    for line in plan.trim().lines() {
        let styled = if line.starts_with('#') {
            bold(line)
        } else {
            plain(line)
        };
        text = text + styled + "\n";
    }
    text
}

fn print_error(error: &Error) {
    terminal::eprint(red("error: ") + error.explain_to(Audience::Person));
}

/// Writes a plan to a temporary file when it was not stored as a DAG, so that the user does not
/// lose a plan that cost money.
///
/// Returns a sentence, with a leading space, that says how to run the saved plan. If the file
/// cannot be written, the returned text contains the plan itself.
fn save_unstored_plan(plan: &str) -> String {
    let file = tempfile::Builder::new()
        .prefix("agentflow-plan-")
        .suffix(".md")
        .disable_cleanup(true)
        .tempfile();
    match file.and_then(|mut file| file.write_all(plan.as_bytes()).map(|()| file)) {
        Ok(file) => {
            format!(
                " The plan was saved to a file. Run it with `agentflow run --plan {}`.",
                shell_quote(&file.path().to_string_lossy())
            )
        }
        Err(_) => format!(" This was the plan:\n{plan}"),
    }
}
