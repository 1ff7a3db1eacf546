//! The long commands that a person starts from the board: a run, a goal, an amendment, the backlog,
//! and the watch of a pull request. Each has a thread in the server, and ends when the server stops.
//!
//! A command calls the same functions of `runner` as the command line does. Where a terminal would
//! prompt, the command publishes a [`CommandStage`] and waits for a [`Reply`].

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::endpoint::{Done, ErrorDetails};
use super::rendered_plan::RenderedPlan;
use super::shown::outdated;
use crate::error::{Code, Error, Result};
use crate::model::{DagId, NamespaceId};
use crate::ops::Context;
use crate::ops::base::stop::guard_not_stopped;
use crate::runner::{Event, Interrupt, Options};

/// How often a waiting thread looks whether it must stop.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many of a command's latest notes are kept.
const MAX_NOTES: usize = 10;

/// The commands of this server that are running, or that failed and have not been dismissed.
#[derive(Clone, Default)]
pub struct Commands(Arc<Mutex<Vec<Entry>>>);

struct Entry {
    project: NamespaceId,
    status: CommandStatus,
    interrupt: Interrupt,
    replies: Sender<Reply>,
    /// The request that started, answered or stopped the command, until the command has reacted.
    request: Option<Sender<Result<CommandStatus>>>,
}

/// What the board shows of a command.
#[derive(Clone, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CommandStatus {
    pub id: String,
    pub kind: CommandKind,
    pub title: String,
    /// The backlog's goal that is being built, if any.
    pub goal_id: String,
    /// Empty until a goal's plan is stored. For the backlog, this is the DAG that it ran last.
    pub dag_id: DagId,
    pub stage: CommandStage,
    /// Counts the questions and plans so far. A reply must name the turn that it is for.
    pub turn: u32,
    /// What a terminal would have printed, such as the base and any warnings.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CommandKind {
    /// Runs a DAG, after planning its goal or its amendments if that is needed.
    #[default]
    Run,
    Backlog,
    Watch,
}

#[derive(Clone, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CommandStage {
    #[default]
    Starting,
    /// A planner is working. `activity` is its latest step, or what it waits for.
    Planning {
        activity: String,
    },
    Question {
        question: String,
    },
    Plan {
        plan: RenderedPlan,
    },
    Working,
    Failed {
        error: ErrorDetails,
    },
}

/// What a person says to a plan or a question.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "PlanReply"))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reply {
    Accept,
    Reject,
    /// Replaces the plan, which is then shown again.
    Edit {
        text: String,
    },
    /// Has the planner change the plan.
    Comment {
        text: String,
    },
    Answer {
        text: String,
    },
}

impl Reply {
    fn suits(&self, stage: &CommandStage) -> bool {
        match self {
            Self::Answer { .. } => matches!(stage, CommandStage::Question { .. }),
            _ => matches!(stage, CommandStage::Plan { .. }),
        }
    }
}

/// The options for a command's agents. They correspond to the flags of `agentflow run`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AgentArgs {
    pub project: NamespaceId,
    runtime: Option<String>,
    jobs: Option<NonZeroUsize>,
    max_cost_usd: Option<f64>,
}

impl AgentArgs {
    /// Returns the options of `agentflow run --stay`, or the reason why no agent could start.
    pub fn to_options(&self, cx: &Context) -> Result<Options> {
        if self.max_cost_usd.is_some_and(|limit| limit < 0.0) {
            return Err(Error::invalid(
                "The cost limit cannot be negative.",
                "Give an amount such as 5 or 0.50.",
            ));
        }
        cx.store.read(guard_not_stopped)?;
        let options = Options {
            runtime: self.runtime.clone(),
            jobs: self.jobs.map_or(Options::DEFAULT_JOBS, NonZeroUsize::get),
            max_cost_usd: self.max_cost_usd,
            stay: true,
            ..Options::new(self.project.clone())?
        };
        options.guard_runnable(cx).map(|()| options)
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StopArgs {
    project: NamespaceId,
    id: String,
}

impl Commands {
    pub fn list(&self, project: &NamespaceId) -> Vec<CommandStatus> {
        let entries = self.lock();
        let of_project = entries.iter().filter(|entry| entry.project == *project);
        of_project.map(|entry| entry.status.clone()).collect()
    }

    /// Runs `work` in the background. Returns once it has begun, or with the error that kept it
    /// from beginning.
    pub fn start(
        &self,
        cx: &Context,
        options: Options,
        mut status: CommandStatus,
        work: impl FnOnce(&Command) -> Result<()> + Send + 'static,
    ) -> Result<CommandStatus> {
        let (request, response) = mpsc::channel();
        let (reply_sender, replies) = mpsc::channel();
        let interrupt = Interrupt::default();
        status.id.clone_from(&options.run_id);
        let mut entries = self.lock();
        // A new attempt at the same goal or DAG replaces the report of the last one's failure.
        entries.retain(|old| {
            let is_same = old.project == options.namespace_id
                && old.status.kind == status.kind
                && old.status.goal_id == status.goal_id
                && old.status.dag_id == status.dag_id;
            !(is_same && old.has_failed())
        });
        entries.push(Entry {
            project: options.namespace_id.clone(),
            status,
            interrupt: interrupt.clone(),
            replies: reply_sender,
            request: Some(request),
        });
        drop(entries);
        let command = Command {
            cx: cx.for_call(cx.call.clone()),
            options,
            interrupt,
            said: RefCell::default(),
            replies,
            commands: self.clone(),
        };
        tokio::task::spawn_blocking(move || command.perform(work));
        wait_for(&response)
    }

    /// Gives `reply` to the command that waits at `turn`, and returns once it has reacted.
    pub fn reply(
        &self,
        project: &NamespaceId,
        id: &str,
        turn: u32,
        reply: Reply,
    ) -> Result<CommandStatus> {
        let (request, response) = mpsc::channel();
        let mut entries = self.lock();
        let is_waiting = |entry: &&mut Entry| {
            entry.is(project, id) && entry.status.turn == turn && entry.request.is_none()
        };
        let entry = entries.iter_mut().find(is_waiting);
        let Some(entry) = entry.filter(|entry| reply.suits(&entry.status.stage)) else {
            let message = "The plan or the question has changed since you opened this.";
            return Err(outdated(message.into()));
        };
        if entry.replies.send(reply).is_ok() {
            entry.request = Some(request);
        }
        drop(entries);
        wait_for(&response)
    }

    /// Stops a command in the same way as Ctrl-C, and waits for its end. A command that has failed
    /// is dismissed.
    pub fn stop(&self, _: &Context, StopArgs { project, id }: StopArgs) -> Result<Done> {
        let mut entries = self.lock();
        let Some(index) = entries.iter().position(|entry| entry.is(&project, &id)) else {
            return Err(Error::new(
                Code::NotFound,
                "This has already ended.",
                "Look at the page again.",
            ));
        };
        entries[index].interrupt.raise();
        if entries[index].has_failed() {
            entries.remove(index);
        } else if entries[index].request.is_none() {
            let (request, response) = mpsc::channel();
            entries[index].request = Some(request);
            drop(entries);
            // However the command ends, it has stopped.
            drop(response.recv());
        }
        Ok(Done {})
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn wait_for(response: &Receiver<Result<CommandStatus>>) -> Result<CommandStatus> {
    let ended = |_| Error::internal("The command ended without a result.");
    response.recv().map_err(ended)?
}

impl Entry {
    fn is(&self, project: &NamespaceId, id: &str) -> bool {
        self.project == *project && self.status.id == id
    }

    fn has_failed(&self) -> bool {
        matches!(self.status.stage, CommandStage::Failed { .. })
    }
}

/// A command, as its own thread sees it.
pub struct Command {
    pub cx: Context,
    pub options: Options,
    pub interrupt: Interrupt,
    /// What the person has said to the planner so far.
    pub said: RefCell<Vec<String>>,
    replies: Receiver<Reply>,
    commands: Commands,
}

impl Command {
    fn perform(self, work: impl FnOnce(&Self) -> Result<()>) {
        let Self { cx, interrupt, .. } = &self;
        let outcome = thread::scope(|scope| {
            // Dropping the sender ends the thread.
            let (_working, finished) = mpsc::channel::<()>();
            scope.spawn(move || {
                while finished.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if cx.call.shutting_down() {
                        interrupt.raise();
                    }
                }
            });
            work(&self)
        });
        self.with_entry(|entry| match (entry.request.take(), outcome) {
            (Some(request), outcome) => {
                entry.status.stage = CommandStage::Working;
                drop(request.send(outcome.map(|()| entry.status.clone())));
            }
            (None, Err(error)) if !interrupt.is_raised() => {
                let error = error.into();
                entry.status.stage = CommandStage::Failed { error };
            }
            (None, _) => {}
        });
    }

    pub fn update(&self, change: impl FnOnce(&mut CommandStatus)) {
        self.with_entry(|entry| change(&mut entry.status));
    }

    /// Publishes `stage`, and responds to the request that waits for this command, if there is one.
    pub fn enter(&self, stage: CommandStage) {
        let warnings = self.cx.take_warnings();
        warnings.into_iter().for_each(|warning| self.note(warning));
        self.with_entry(|entry| {
            entry.status.stage = stage;
            if let Some(request) = entry.request.take_if(|_| !self.interrupt.is_raised()) {
                drop(request.send(Ok(entry.status.clone())));
            }
        });
    }

    pub fn note(&self, text: String) {
        self.update(|CommandStatus { notes, .. }| {
            notes.retain(|note| *note != text);
            notes.push(text);
            notes.drain(..notes.len().saturating_sub(MAX_NOTES));
        });
    }

    /// Shows a question or a plan, and waits for the reply. Returns `None` if the command is stopped.
    pub fn ask(&self, stage: CommandStage) -> Option<Reply> {
        self.update(|status| status.turn += 1);
        self.enter(stage);
        while !self.interrupt.is_raised() {
            if let Ok(reply) = self.replies.recv_timeout(POLL_INTERVAL) {
                return Some(reply);
            }
        }
        None
    }

    /// Follows the events of a run. The board reads most of its progress from the database.
    pub fn show(&self, event: Event) {
        match event {
            Event::Began { dag_id, .. } => self.update(|status| status.dag_id = dag_id),
            Event::Warning(text) => self.note(text),
            Event::Progress(_) | Event::News(_) => self.enter(CommandStage::Working),
            _ => {}
        }
    }

    fn with_entry(&self, change: impl FnOnce(&mut Entry)) {
        let mut entries = self.commands.lock();
        let is_own = |entry: &&mut Entry| entry.status.id == self.options.run_id;
        if let Some(entry) = entries.iter_mut().find(is_own) {
            change(entry);
        }
    }
}

/// This also runs after a panic, so that no request is left waiting.
impl Drop for Command {
    fn drop(&mut self) {
        let is_kept = |entry: &Entry| entry.status.id != self.options.run_id || entry.has_failed();
        self.commands.lock().retain(is_kept);
    }
}
