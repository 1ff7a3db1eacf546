//! One agent's job: the worker or reviewer tree, with the leaves that only the runner has.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use super::conductor::Message;
use super::{Event, Interrupt, Run};
use crate::agents::Decision;
use crate::bt::{Blackboard, Memory, Status};
use crate::error::{Code, Error, Result};
use crate::model::{Role, TaskId};
use crate::ops::attempt::{self, Finished, NextTry, Order, Session};
use crate::ops::{Call, Context, Listener, workflow};
use crate::roles;

/// The pause between the ticks of a tree that is `running`.
const TICK: Duration = Duration::from_millis(100);

pub struct Job {
    pub task_id: TaskId,
    pub role: Role,
    pub budget_usd: Option<f64>,
}

pub enum End {
    Attempted(Box<Finished>),
    Parked(String),
}

/// Passes on what the job's operations say they are waiting for.
struct Reporter {
    task_id: TaskId,
    messages: Sender<Message>,
    interrupt: Interrupt,
}

impl Listener for Reporter {
    fn progress(&self, what: &str) {
        let event = Event::Doing { task_id: self.task_id.clone(), what: what.to_owned() };
        self.messages.send(Message::Event(event)).ok();
    }

    fn cancelled(&self) -> bool {
        self.interrupt.cancelled()
    }

    fn shutting_down(&self) -> bool {
        self.cancelled()
    }
}

impl Job {
    pub(super) fn run(self, cx: &Context, run: &Run, messages: &Sender<Message>) -> Result<End> {
        let Self { task_id, role, budget_usd } = self;
        let ns = &run.options.namespace_id;
        let reporter =
            Reporter { task_id: task_id.clone(), messages: messages.clone(), interrupt: run.interrupt.clone() };
        let mut cx = cx.clone();
        cx.call = Call { listener: Some(Arc::new(reporter)), ..Call::default() };

        let number = match attempt::next_try(&cx, ns, &task_id, role, run.options.attempts)? {
            NextTry::Number(number) => number,
            NextTry::Parked(reason) => return Ok(End::Parked(reason)),
        };
        let task = cx.store.read(|db| db.task(ns, &task_id))?;
        let started = Event::Started { task_id: task_id.clone(), title: task.title, role, number };
        messages.send(Message::Event(started)).ok();

        // Asked anew each time, so that turning a flag off stops the next agent.
        let runtime = &attempt::runtime(&cx, ns, Some(&run.runtime))?;
        let persona = if role == Role::Reviewer { run.reviewer.clone() } else { None };
        let mut board = Blackboard::default();
        board.set("namespace_id", &**ns);
        board.set("task_id", &*task_id);
        board.set("worker_id", &**persona.as_ref().unwrap_or(&task.assigned_worker));

        let time_limit = run.options.time_limit;
        let order = Order { namespace_id: ns.clone(), task_id, role, persona, runtime, time_limit, budget_usd };
        let mut session = Session::begin(&cx, order, &|| true)?;
        let tree = if role == Role::Reviewer { roles::REVIEWER } else { roles::WORKER };
        let ticked = tick_to_the_end(&cx, run, tree, board, &mut session);
        let finished = session.finish(ticked)?;
        if matches!(finished.effect, Some(attempt::Effect::Submitted)) {
            let (namespace, task) = cx.store.read(|db| Ok((db.namespace(ns)?, db.task(ns, &task.id)?)))?;
            workflow::after_submit(&cx, &namespace, &task);
        }
        Ok(End::Attempted(Box::new(finished)))
    }
}

fn tick_to_the_end(cx: &Context, run: &Run, tree: &str, mut board: Blackboard, session: &mut Session) -> Result<()> {
    let mut memory = Memory::default();
    loop {
        let mut leaves = |name: &str, board: &mut Blackboard| leaf(session, name, board);
        let mut tick = run.trees.tick_with(cx, tree, &mut memory, board, &mut leaves)?;
        match tick.status {
            Status::Success => return Ok(()),
            Status::Failure => {
                let unexplained = || Error::new(Code::CheckFailed, format!("The tree {tree} failed."), "");
                return Err(tick.errors.pop().map_or_else(unexplained, |failure| failure.error));
            }
            Status::Running => session.guard_may_go_on()?,
        }
        board = tick.blackboard;
        std::thread::sleep(TICK);
    }
}

/// `None` lets the built-in leaf of that name run, after whatever was done here.
fn leaf(session: &mut Session, name: &str, board: &mut Blackboard) -> Option<Result<()>> {
    match name {
        "implement_code" => Some(session.implement().map(|diary| board.set("diary_entry_content", diary))),
        "git_commit_changes" => Some(session.commit_changes()),
        // A runtime's words never become a doc. Only a tree that brings its own text writes one.
        "doc_write_record" => board.first_text(&roles::DOC_TEXT_KEYS).is_none().then_some(Ok(())),
        "task_submit_for_review" => Some(session.submit(None)),
        "review_decide" => match session.review() {
            Ok(decision) => {
                board.set("review_decision_input", decision.to_string());
                None
            }
            Err(error) => Some(Err(error)),
        },
        "task_review_pass" => Some(session.decide(Decision::Pass)),
        "task_review_rework" => Some(session.decide(Decision::Rework)),
        _ => None,
    }
}
