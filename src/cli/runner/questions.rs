//! Asks the workers' questions on the terminal, one at a time, while the run goes on.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::display::Display;
use crate::cli::terminal::{self, Entered, Text, Typing, bold, dim, wrap, yellow};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::ops::Context;
use crate::ops::run::Question;
use crate::ops::task::{self, TransitionRequest};
use crate::runner::{Event, Options};

/// The state of the questions during one run.
pub struct Questions<'a> {
    cx: &'a Context,
    namespace_id: &'a NamespaceId,
    /// Tells the runner whether an answer may still come from this terminal.
    waits_for_answers: Arc<AtomicBool>,
    open: Vec<Question>,
    /// The open questions that the user wants to answer later.
    skipped: Vec<Question>,
    asking: Option<(Question, Typing)>,
    /// Whether there is a terminal on which the user can see a question and type the answer.
    has_terminal: bool,
}

impl<'a> Questions<'a> {
    pub fn new(cx: &'a Context, options: &'a Options) -> Self {
        let questions = Self {
            cx,
            namespace_id: &options.namespace_id,
            waits_for_answers: options.waits_for_answers.clone(),
            open: Vec::new(),
            skipped: Vec::new(),
            asking: None,
            has_terminal: terminal::is_interactive() && std::io::stderr().is_terminal(),
        };
        questions.tell_runner();
        questions
    }

    /// Takes note of a runner's event. This never waits for the user.
    pub fn update(&mut self, event: &Event, display: &mut Display) {
        match event {
            Event::Questions(open) => {
                self.open.clone_from(open);
                self.skipped.retain(|question| open.contains(question));
                // A question can also be answered on the board, or with `agentflow task answer`.
                self.asking
                    .take_if(|(question, _)| !open.contains(question));
                self.ask_next(display);
                self.tell_runner();
            }
            Event::Tick => {
                if let Err(error) = self.take_answer() {
                    self.cx.warn_about(&error);
                    display.show_warnings(self.cx);
                }
            }
            _ => return,
        }
        if self.asking.is_none() {
            display.resume();
        }
    }

    fn can_ask(&self) -> bool {
        self.has_terminal && terminal::is_in_foreground()
    }

    fn unanswered(&self) -> Option<&Question> {
        let mut open = self.open.iter();
        open.find(|question| !self.skipped.contains(question))
    }

    /// The run waits for an answer unless the user has skipped every open question. It also waits
    /// while none is open, because it may find the next one before this terminal hears of it.
    fn tell_runner(&self) {
        let waits = self.can_ask() && (self.open.is_empty() || self.unanswered().is_some());
        self.waits_for_answers.store(waits, Ordering::SeqCst);
    }

    fn ask_next(&mut self, display: &mut Display) {
        let next = self
            .unanswered()
            .filter(|_| self.asking.is_none() && self.can_ask());
        let Some(question) = next.cloned() else {
            return;
        };
        let typing = Typing::start();
        let heading = yellow(format!("\nThe worker of {} asks:", question.task_id));
        let mut lines = vec![heading];
        lines.extend(wrap("  ", &question.text).into_iter().map(Text::from));
        lines.push(
            bold("Type your answer") + dim(", or leave it empty for now. The other tasks go on."),
        );
        display.pause_for_question(lines);
        self.asking = Some((question, typing));
    }

    /// Stores the answer, if the user has entered one. Without one, the question is skipped.
    fn take_answer(&mut self) -> Result<()> {
        let Some((question, typing)) = self.asking.take() else {
            return Ok(());
        };
        match typing.wait(Duration::ZERO) {
            Ok(None) => self.asking = Some((question, typing)),
            Ok(Some(Entered::Text(answer))) if !answer.is_empty() => {
                let request =
                    TransitionRequest::new(self.cx, self.namespace_id, &question.task_id)?;
                task::answer_to(&request.with_reason(answer), &question.text)?;
            }
            _ => self.skipped.push(question),
        }
        Ok(())
    }
}
