//! From a source to a stored plan, with the planner's questions and the choice to go on, edit or stop.

use std::io::Write;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;

use super::display::Display;
use super::source::Source;
use super::words::NEEDS_PERSON;
use crate::cli::editor;
use crate::cli::signal::INTERRUPTED;
use crate::cli::terminal::{self, Text, bold, dim, plain, print_json, print_lines, red, yellow};
use crate::error::{Error, Result, Voice};
use crate::model::plan::{Plan, Request};
use crate::model::task::NeedKind;
use crate::model::text::shell_word;
use crate::ops::Context;
use crate::ops::plan::markdown::{self, GoalLock, PlanArgs, PlanOutcome};
use crate::runner::{self, Drafted, Ending, Goal, Interrupt, Options, RunNeed};

const POLL: Duration = Duration::from_millis(100);

/// What came of a step, or the status with which the command ends instead.
pub type Step<T> = Result<Result<T, ExitCode>>;

pub struct Planning<'a> {
    pub cx: &'a Context,
    pub options: &'a Options,
    pub interrupt: &'a Interrupt,
    pub json: bool,
    /// Whether a planner's plan is taken unseen.
    pub yes: bool,
}

impl Planning<'_> {
    pub fn store(&self, source: Source) -> Step<PlanOutcome> {
        let Self { cx, options, .. } = *self;
        let (ns, wanted) = (
            &options.namespace_id,
            options.dag_id.clone().unwrap_or_default(),
        );
        let args = |plan: &str, dag_id, branch| PlanArgs {
            namespace_id: ns.clone(),
            plan: plan.into(),
            dag_id,
            branch,
        };
        let mut goal = match source {
            Source::Plan { text, branch } => {
                return markdown::store(cx, args(&text, wanted, branch)).map(Ok);
            }
            Source::Goal(goal) => goal,
        };
        let _turn = match self.await_turn(&goal.request) {
            Err(_) if self.interrupt.is_raised() => return Ok(Err(interrupted())),
            turn => turn?,
        };
        if let Some(open) = markdown::open_plan_for(cx, ns, &goal.request.words, &wanted)? {
            return markdown::as_stored(cx, &open, &goal.branch).map(Ok);
        }
        let mut plan = match self.draft(&mut goal)? {
            Ok(plan) => plan,
            Err(status) => return Ok(Err(status)),
        };
        if !self.yes && terminal::is_interactive() && !self.approve(&mut plan)? {
            terminal::eprint(plain("Nothing is stored.") + keep(&plan));
            return Ok(Err(if self.interrupt.is_raised() {
                INTERRUPTED.into()
            } else {
                ExitCode::FAILURE
            }));
        }
        let planner = markdown::Planner {
            request: &goal.request,
            run_id: &options.run_id,
        };
        let stored =
            markdown::store_for(cx, args(&plan, wanted, goal.branch.clone()), Some(planner));
        stored.map(Ok).map_err(|refusal| Error {
            message: refusal.message.clone() + &keep(&plan),
            ..refusal
        })
    }

    /// The plan's text alone. Nothing is stored.
    pub fn text(&self, source: Source) -> Step<String> {
        let mut goal = match source {
            Source::Plan { text, .. } => return Ok(Ok(text)),
            Source::Goal(goal) => goal,
        };
        let (ns, wanted) = (
            &self.options.namespace_id,
            self.options.dag_id.clone().unwrap_or_default(),
        );
        match markdown::open_plan_for(self.cx, ns, &goal.request.words, &wanted)? {
            Some(open) => Ok(Ok(open.text)),
            None => self.draft(&mut goal),
        }
    }

    fn await_turn(&self, request: &Request) -> Result<GoalLock> {
        let mut notice = Some("Another command is planning this goal. Waiting for it.");
        GoalLock::take(self.cx, &self.options.namespace_id, &request.words, || {
            notice.take().into_iter().for_each(terminal::eprint);
            !self.interrupt.is_raised()
        })
    }

    /// The person's answers are added to `goal`.
    fn draft(&self, goal: &mut Goal) -> Step<String> {
        loop {
            let mut display = Display::new(self.json);
            let drafted =
                runner::draft(self.cx, self.options, self.interrupt, goal, &mut |event| {
                    display.show(event)
                })?;
            drop(display);
            let question = match drafted {
                Drafted::Plan(plan) => return Ok(Ok(plan)),
                Drafted::Interrupted => return Ok(Err(interrupted())),
                Drafted::Question(question) => question,
            };
            let prompt = yellow("\nThe planner asks: ")
                + &question
                + dim("\nAnswer on one line; an empty one stops.");
            let answer = if terminal::is_interactive() {
                self.ask(prompt)?
            } else {
                None
            };
            match answer.filter(|answer| !answer.is_empty()) {
                Some(answer) => {
                    goal.request.answers += &format!("Asked: {question}\nAnswered: {answer}\n")
                }
                None if self.interrupt.is_raised() => return Ok(Err(interrupted())),
                None => {
                    return self
                        .leave_open(&question)
                        .map(|()| Err(NEEDS_PERSON.into()));
                }
            }
        }
    }

    fn leave_open(&self, question: &str) -> Result<()> {
        let hint = "Put the answer into the goal and repeat the command, or repeat it on a terminal to be asked.";
        let need = RunNeed {
            kind: NeedKind::Question,
            ..RunNeed::halted(format!("The planner asks: {question}"), hint)
        };
        let need = RunNeed {
            command: "agentflow run \"GOAL\"".into(),
            ..need
        };
        if self.json {
            let ns = &self.options.namespace_id;
            return print_json(
                &json!({"namespace_id": ns, "result": Ending::NeedsPerson, "needs": [need]}),
            );
        }
        let verdict = yellow("A person is needed.") + " Nothing is planned yet.";
        print_lines(
            [Text::default()]
                .into_iter()
                .chain(super::words::need_lines(&need))
                .chain([verdict]),
        )
    }

    /// Shows the plan until the person goes on with it or stops. It may be edited meanwhile.
    fn approve(&self, plan: &mut String) -> Result<bool> {
        terminal::eprint(shown(plan));
        loop {
            let parsed = Plan::parse(plan);
            let doubts = parsed.iter().flat_map(|plan| &plan.warnings);
            doubts.for_each(|doubt| terminal::eprint(yellow("warning: ") + doubt));
            parsed.as_ref().err().into_iter().for_each(complain);
            let choices = if parsed.is_ok() {
                "[g]o, [e]dit or [s]top?"
            } else {
                "[e]dit or [s]top?"
            };
            match self
                .ask(bold(choices))?
                .as_deref()
                .map(str::to_lowercase)
                .as_deref()
            {
                Some("g" | "go" | "y" | "yes") if parsed.is_ok() => return Ok(true),
                None | Some("s" | "stop" | "n" | "no" | "q") => return Ok(false),
                Some("e" | "edit") => {
                    match editor::edit(self.cx, plan, |saved| Ok(saved.to_owned())) {
                        Ok(edited) => {
                            terminal::eprint(shown(&edited));
                            *plan = edited;
                        }
                        Err(refusal) => complain(&refusal),
                    }
                }
                Some(_) => {}
            }
        }
    }

    /// `None` at the end of the input, and at Ctrl-C, which our handler keeps from ending a read.
    fn ask(&self, question: Text) -> Result<Option<String>> {
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || sender.send(terminal::ask(question)).ok());
        loop {
            match answer.recv_timeout(POLL) {
                Ok(answer) => return answer,
                Err(RecvTimeoutError::Timeout) if !self.interrupt.is_raised() => {}
                Err(_) => return Ok(None),
            }
        }
    }
}

fn interrupted() -> ExitCode {
    terminal::eprint(
        yellow("Interrupted.") + " Nothing is planned yet; the same command starts again.",
    );
    INTERRUPTED.into()
}

fn shown(plan: &str) -> Text {
    let line = |line: &str| if line.starts_with('#') { bold(line) } else { plain(line) } + "\n";
    plan.trim()
        .lines()
        .map(line)
        .fold(plain("\n"), |text, line| text + line)
}

fn complain(refusal: &Error) {
    terminal::eprint(red("error: ") + &refusal.message + " " + refusal.hint_in(Voice::Person));
}

/// Saves a plan that was paid for and is not stored, and says where, as a sentence that follows another.
fn keep(plan: &str) -> String {
    let file = tempfile::Builder::new()
        .prefix("agentflow-plan-")
        .suffix(".md")
        .disable_cleanup(true)
        .tempfile();
    match file.and_then(|mut file| file.write_all(plan.as_bytes()).map(|()| file)) {
        Ok(file) => {
            format!(
                " The plan is kept: `agentflow run --plan {}`.",
                shell_word(&file.path().to_string_lossy())
            )
        }
        Err(_) => format!(" This was the plan:\n{plan}"),
    }
}
