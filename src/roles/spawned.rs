//! The trees as a runner ticks them.

use std::time::Duration;

use super::catalog::{LEADER, REVIEWER, Trees, WORKER};
use super::hands::{Hands, Roster};
use crate::bt::{Blackboard, Memory, Status, Tick};
use crate::error::{Code, Error, Result};
use crate::model::{Dag, Fault, Task, WorkerId};
use crate::ops::Context;
use crate::ops::attempt::{AgentRole, Session};

/// The pause between the ticks of a tree that is `running`.
const PAUSE: Duration = Duration::from_millis(100);

impl Trees {
    /// One tick of the leader's tree, which takes from `roster` the agents that it lets start.
    pub fn lead(
        &self,
        cx: &Context,
        memory: &mut Memory,
        dag: &Dag,
        roster: &mut Roster,
    ) -> Result<Tick> {
        let mut board = Blackboard::default();
        board.set("namespace_id", &*dag.namespace_id);
        board.set("dag_id", &*dag.id);
        self.tick_with(cx, LEADER, memory, board, Hands::Runner(roster))
    }

    /// Ticks the worker's or the reviewer's tree to its end.
    pub fn follow(
        &self,
        cx: &Context,
        session: &mut Session,
        role: AgentRole,
        task: &Task,
        worker: &WorkerId,
    ) -> Result<()> {
        let tree = if role == AgentRole::Reviewer {
            REVIEWER
        } else {
            WORKER
        };
        let (mut board, mut memory) = (Blackboard::default(), Memory::default());
        board.set("namespace_id", &*task.namespace_id);
        board.set("task_id", &*task.id);
        board.set("worker_id", &**worker);
        loop {
            let mut tick = self.tick_with(cx, tree, &mut memory, board, Hands::Agent(session))?;
            match tick.status {
                Status::Success => return Ok(()),
                Status::Failure => {
                    let on_a_condition = || {
                        let hint = format!("See the project's {tree} tree.");
                        Error::new(Code::CheckFailed, format!("The tree {tree} failed."), hint)
                            .blaming(Fault::Work)
                    };
                    return Err(tick
                        .errors
                        .pop()
                        .map_or_else(on_a_condition, |failure| failure.error));
                }
                Status::Running => session.go_on()?,
            }
            board = tick.blackboard;
            std::thread::sleep(PAUSE);
        }
    }
}
