//! One exchange between the planner and the user. The planner runs, and on a terminal the user then
//! answers its question, or accepts, edits, rejects or comments on its plan.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::json;

use super::display::Display;
use super::messages::{NEEDS_PERSON, inbox_item_lines};
use super::plan_view::plan_view;
use crate::cli::editor;
use crate::cli::signal::INTERRUPTED;
use crate::cli::terminal::{
    self, Entered, Text, Typing, bold, dim, plain, print_json, print_lines, red, wrap, yellow,
};
use crate::error::{Action, Audience, Error, Result};
use crate::model::plan::Plan;
use crate::model::task::InboxKind;
use crate::model::text::{prefix, shell_quote};
use crate::ops::Context;
use crate::ops::job::PlannerInput;
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{
    self, Conversation, Dialogue, Drafted, Ending, Exchange, Interrupt, Options, RunInboxItem,
};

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

impl Dialogue for Planning<'_> {
    fn exchange(&self, input: &PlannerInput) -> Result<Exchange> {
        let mut display = Display::new(self.json);
        let tell = &mut |event| display.show(event);
        let drafted = runner::draft(self.cx, self.options, self.interrupt, input, tell)?;
        drop(display);
        let is_users_own = self.options.skips_planner(input);
        match drafted {
            Drafted::Interrupted => Ok(Exchange::Abandoned(None)),
            Drafted::Question(question) => self.ask_question(question),
            Drafted::Plan(plan) if self.yes || is_users_own || !terminal::is_interactive() => {
                Ok(Exchange::Accepted(plan))
            }
            Drafted::Plan(plan) => self.ask_about_plan(plan, input),
        }
    }

    fn show_base(&self, PlannerInput { branch, commit, .. }: &PlannerInput) {
        let mut display = Display::new(self.json);
        display.print(plain("Base: ") + bold(branch) + format!(", at {}", prefix(commit, 10)));
        display.show_warnings(self.cx);
    }

    fn show_revision(&self, outcome: &PlanOutcome) {
        let mut display = Display::new(self.json);
        display.show_plan(outcome);
        display.show_warnings(self.cx);
    }

    fn show_wait(&self, notice: &str) {
        terminal::eprint(notice);
    }
}

impl Planning<'_> {
    pub fn conversation(&self) -> Conversation<'_> {
        Conversation {
            cx: self.cx,
            options: self.options,
            interrupt: self.interrupt,
            dialogue: self,
        }
    }

    fn ask_question(&self, question: String) -> Result<Exchange> {
        if !terminal::is_interactive() {
            return Ok(Exchange::Unanswered(question));
        }
        let mut lines = vec![yellow("\nThe planner asks:")];
        lines.extend(wrap("  ", &question).into_iter().map(Text::from));
        lines.push(dim("Type your answer, or leave it empty to stop."));
        Ok(match self.ask(lines)?.filter(|answer| !answer.is_empty()) {
            Some(answer) => Exchange::answered(&question, &answer),
            None if self.interrupt.is_raised() => Exchange::Abandoned(None),
            None => Exchange::Unanswered(question),
        })
    }

    /// Shows the plan until the user decides. An edited plan that does not parse cannot be accepted.
    fn ask_about_plan(&self, mut plan: String, input: &PlannerInput) -> Result<Exchange> {
        let describe = |plan: &str| match Plan::parse(plan) {
            Ok(parsed) => {
                let warnings = parsed
                    .warnings
                    .iter()
                    .map(|text| yellow("warning: ") + text);
                let mut lines = plan_view(&parsed, input.revision.as_ref());
                lines.extend(warnings);
                lines
            }
            Err(error) => vec![error_line(&error)],
        };
        let mut lines = describe(&plan);
        loop {
            let is_valid = Plan::parse(&plan).is_ok();
            let go = if is_valid { "[g]o, " } else { "" };
            lines.push(
                bold(format!("{go}[e]dit or [s]top?"))
                    + dim(" Or type a sentence for the planner."),
            );
            let Some(answer) = self.ask(std::mem::take(&mut lines))? else {
                return Ok(Exchange::Abandoned(Some(plan)));
            };
            match &*answer.lines().next().unwrap_or_default().to_lowercase() {
                "g" | "go" | "y" | "yes" if is_valid => return Ok(Exchange::Accepted(plan)),
                "s" | "stop" | "n" | "no" | "q" => return Ok(Exchange::Rejected(plan)),
                "e" | "edit" => match editor::edit(self.cx, &plan, |saved| Ok(saved.to_owned())) {
                    Ok(edited) => {
                        plan = edited;
                        lines = describe(&plan);
                    }
                    Err(error) => lines.push(error_line(&error)),
                },
                _ if is_sentence(&answer) => {
                    return Ok(Exchange::Commented {
                        plan,
                        comment: answer,
                    });
                }
                _ => {}
            }
        }
    }

    /// Shows `lines` and waits for the user's answer. Returns `None` at the end of the input or on
    /// Ctrl-C.
    pub fn ask(&self, lines: Vec<Text>) -> Result<Option<String>> {
        let typing = Typing::start();
        lines.into_iter().for_each(terminal::eprint);
        while !self.interrupt.is_raised() {
            match typing.wait(POLL_INTERVAL)? {
                Some(Entered::Text(answer)) => return Ok(Some(answer)),
                Some(Entered::End) => break,
                None => {}
            }
        }
        Ok(None)
    }

    /// Reports a question from the planner that the user did not answer, and returns the exit code.
    /// `hint` says how to answer it with `action`.
    pub fn report_unanswered(
        &self,
        question: &str,
        hint: &str,
        action: Action,
    ) -> Result<ExitCode> {
        let item = RunInboxItem {
            kind: InboxKind::Question,
            task_id: None,
            reason: format!("The planner asks: {question}"),
            hint: hint.into(),
            action,
        };
        if self.json {
            let ns = &self.options.namespace_id;
            print_json(
                &json!({"namespace_id": ns, "result": Ending::NeedsPerson, "needs": [item]}),
            )?;
        } else {
            let verdict = yellow("A person is needed.") + " Nothing is planned yet.";
            let lines = [Text::default()].into_iter().chain(inbox_item_lines(&item));
            print_lines(lines.chain([verdict]))?;
        }
        Ok(NEEDS_PERSON.into())
    }

    /// Prints `message` to say where the planning stopped, and returns the exit code.
    pub fn report_stop(&self, message: &str) -> ExitCode {
        if self.interrupt.is_raised() {
            terminal::eprint(yellow("Interrupted. ") + message);
            return INTERRUPTED.into();
        }
        terminal::eprint(message);
        ExitCode::FAILURE
    }
}

/// Returns whether an answer is worth paying a planner for. A single word is more likely a mistyped
/// choice, except in the scripts that put no spaces between words.
fn is_sentence(answer: &str) -> bool {
    answer.contains(char::is_whitespace) || answer.chars().filter(|c| !c.is_ascii()).count() > 2
}

fn error_line(error: &Error) -> Text {
    red("error: ") + error.explain_to(Audience::Person)
}

/// Writes a plan to a temporary file when it was not stored as a DAG, so that the user does not
/// lose a plan that cost money.
///
/// Returns a sentence, with a leading space, that says how to run the saved plan. If the file
/// cannot be written, the returned text contains the plan itself.
pub fn save_unstored_plan(plan: &str) -> String {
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

/// Adds [`save_unstored_plan`]'s sentence to an error that kept `plan` from being stored.
pub fn with_saved_plan(mut error: Error, plan: Option<&str>) -> Error {
    error.message.extend(plan.map(save_unstored_plan));
    error
}
