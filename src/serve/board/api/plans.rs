//! The board's side of a conversation with a planner: it shows each question and plan, and takes
//! the person's replies.

use serde::Deserialize;

use super::commands::{Command, CommandStage, CommandStatus, Commands, Reply};
use super::rendered_plan::RenderedPlan;
use crate::error::{Error, Result};
use crate::model::NamespaceId;
use crate::model::plan::Plan;
use crate::model::text::{clip, prefix};
use crate::ops::Context;
use crate::ops::job::PlannerInput;
use crate::ops::plan::markdown::PlanOutcome;
use crate::runner::{self, Conversation, Dialogue, Drafted, Event, Exchange};

/// How much of an amendment is quoted above its plan.
const MAX_QUOTE_BYTES: usize = 500;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReplyArgs {
    project: NamespaceId,
    id: String,
    /// The turn of the plan or the question that the page showed.
    turn: u32,
    reply: Reply,
}

pub fn reply(commands: &Commands, _: &Context, args: ReplyArgs) -> Result<CommandStatus> {
    match &args.reply {
        Reply::Edit { text } => drop(Plan::parse(text)?),
        Reply::Comment { text } | Reply::Answer { text } if text.trim().is_empty() => {
            let hint = "Write what the planner should know.";
            return Err(Error::invalid("The reply is blank.", hint));
        }
        _ => {}
    }
    commands.reply(&args.project, &args.id, args.turn, args.reply)
}

impl Command {
    pub fn conversation(&self) -> Conversation<'_> {
        Conversation {
            cx: &self.cx,
            options: &self.options,
            interrupt: &self.interrupt,
            dialogue: self,
        }
    }

    fn show_planning(&self, activity: String) {
        self.enter(CommandStage::Planning { activity });
    }

    fn ask_about_plan(&self, mut plan: String, input: &PlannerInput) -> Result<Exchange> {
        loop {
            let rendered = RenderedPlan::new(&plan, input.revision.as_ref())?;
            return Ok(match self.ask(CommandStage::Plan { plan: rendered }) {
                Some(Reply::Accept) => Exchange::Accepted(plan),
                Some(Reply::Reject) => Exchange::Rejected(plan),
                Some(Reply::Comment { text: comment }) => Exchange::Commented { plan, comment },
                Some(Reply::Edit { text }) => {
                    plan = text;
                    continue;
                }
                Some(Reply::Answer { .. }) | None => Exchange::Abandoned(Some(plan)),
            });
        }
    }
}

impl Dialogue for Command {
    fn exchange(&self, input: &PlannerInput) -> Result<Exchange> {
        let amendments = input.request.amendments.iter();
        for amendment in amendments.filter(|amendment| amendment.is_pending()) {
            let text = clip(&amendment.text, MAX_QUOTE_BYTES);
            self.note(format!("You said: {text}"));
        }
        let tell = &mut |event| match event {
            Event::Started { .. } => self.show_planning(String::new()),
            Event::Doing(_, step) => self.show_planning(step),
            Event::Waiting(wait) => self.show_planning(wait.journal_text()),
            Event::Warning(text) => self.note(text),
            _ => {}
        };
        let drafted = runner::draft(&self.cx, &self.options, &self.interrupt, input, tell)?;
        let exchange = match drafted {
            Drafted::Interrupted => Exchange::Abandoned(None),
            Drafted::Plan(plan) if self.options.skips_planner(input) => Exchange::Accepted(plan),
            Drafted::Plan(plan) => self.ask_about_plan(plan, input)?,
            Drafted::Question(question) => match self.ask(CommandStage::Question {
                question: question.clone(),
            }) {
                Some(Reply::Answer { text }) => Exchange::answered(&question, &text),
                _ => Exchange::Abandoned(None),
            },
        };
        if let Exchange::Answered(text) | Exchange::Commented { comment: text, .. } = &exchange {
            self.said.borrow_mut().push(text.clone());
        }
        Ok(exchange)
    }

    fn show_base(&self, input: &PlannerInput) {
        let commit = prefix(&input.commit, 10);
        self.note(format!("The base is `{}`, at `{commit}`.", input.branch));
    }

    /// The board reads the tasks from the database.
    fn show_revision(&self, _: &PlanOutcome) {}

    fn show_wait(&self, notice: &str) {
        self.show_planning(notice.to_owned());
    }
}
