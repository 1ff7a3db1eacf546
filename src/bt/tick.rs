//! The interpreter. It keeps its own stack, because 64 subtrees of 64 levels would overflow a thread's.

use std::collections::BTreeMap;

use serde::Serialize;

use super::memory::Running;
use super::tree::{Composite, Node};
use super::{Action, Blackboard, Memory, Tree};
use crate::error::{Code, Error, Result};

// `Retry` and `SubTree` multiply, so a small file can ask for any amount of work. These end such a tick.
pub(super) const MAX_SUBTREE_DEPTH: usize = 64;
const MAX_VISITS: usize = 100_000;
const MAX_ACTIONS: usize = 10_000;
const MAX_FAILURES: usize = 1_000;
/// Past this a tick goes on, but silently.
const MAX_LOG_LINES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Success,
    Failure,
    Running,
}

/// Everything a tree can refer to by name.
pub trait Leaves<'t> {
    fn condition(&self, function: &str, board: &Blackboard) -> bool;
    fn action(&mut self, action: &Action, board: &mut Blackboard) -> Result<()>;
    fn subtree(&self, name: &str) -> Result<&'t Tree>;
    /// Asked before each action; `true` ends the tick.
    fn cancelled(&self) -> bool;
}

#[derive(Debug)]
pub struct Tick {
    pub status: Status,
    pub blackboard: Blackboard,
    pub errors: Vec<Failure>,
}

/// Why an action or a `SubTree` failed, or why the whole tick was cut short.
#[derive(Debug, Serialize)]
pub struct Failure {
    #[serde(rename = "fn")]
    pub function: String,
    #[serde(flatten)]
    pub error: Error,
}

/// Ticks `tree` once, and leaves in `memory` what the next tick needs.
pub fn tick<'t>(
    tree: &'t Tree,
    memory: &mut Memory,
    mut board: Blackboard,
    leaves: &mut dyn Leaves<'t>,
) -> Tick {
    board.fill_gaps(&tree.defaults);
    let mut run = Run {
        leaves,
        board,
        before: &memory.0,
        after: Vec::new(),
        errors: Vec::new(),
        subtree_depth: 0,
        actions: 0,
        log_lines: 0,
    };
    let status = run.walk(tree).unwrap_or_else(|error| run.abandon(error));
    let Run {
        board,
        after,
        errors,
        ..
    } = run;
    memory.0 = after;
    Tick {
        status,
        blackboard: board,
        errors,
    }
}

struct Run<'a, 't> {
    leaves: &'a mut dyn Leaves<'t>,
    board: Blackboard,
    before: &'a [Running],
    after: Vec<Running>,
    errors: Vec<Failure>,
    subtree_depth: usize,
    actions: usize,
    log_lines: usize,
}

/// A node that is being ticked.
struct Frame<'a, 't> {
    tree: &'t Tree,
    node: &'t Node,
    /// Which child of its parent it is.
    position: usize,
    remembered: Option<&'a Running>,
    /// What is kept if the node ends up `running`.
    state: Running,
    /// How long `after` was on entry; all beyond that belongs to this node's children.
    mark: usize,
}

enum Step<'t> {
    Descend {
        tree: &'t Tree,
        node: &'t Node,
        position: usize,
    },
    Finish(Status),
}

impl<'a, 't> Run<'a, 't> {
    fn walk(&mut self, tree: &'t Tree) -> Result<Status> {
        let mut frame = self.enter(tree, &tree.root, 0, self.before.last());
        let (mut parents, mut child_status, mut visits) = (Vec::new(), None, 1);
        loop {
            match self.step(&mut frame, child_status.take())? {
                Step::Descend {
                    tree,
                    node,
                    position,
                } => {
                    visits += 1;
                    within(visits, MAX_VISITS, "node visits")?;
                    let place = frame
                        .remembered
                        .and_then(|parent| parent.children.get(&position));
                    let child = self.enter(
                        tree,
                        node,
                        position,
                        place.and_then(|&place| self.before.get(place)),
                    );
                    parents.push(std::mem::replace(&mut frame, child));
                }
                Step::Finish(status) => {
                    match status {
                        Status::Running => self.after.push(frame.state),
                        _ => self.after.truncate(frame.mark),
                    }
                    let Some(mut parent) = parents.pop() else {
                        return Ok(status);
                    };
                    if status == Status::Running {
                        parent
                            .state
                            .children
                            .insert(frame.position, self.after.len() - 1);
                    }
                    (frame, child_status) = (parent, Some(status));
                }
            }
        }
    }

    fn enter(
        &self,
        tree: &'t Tree,
        node: &'t Node,
        position: usize,
        was: Option<&'a Running>,
    ) -> Frame<'a, 't> {
        let remembered = was.filter(|running| running.revision == tree.revision);
        let count = remembered.map_or(0, |running| running.count);
        let state = Running {
            revision: tree.revision,
            count,
            children: BTreeMap::new(),
        };
        Frame {
            tree,
            node,
            position,
            remembered,
            state,
            mark: self.after.len(),
        }
    }

    /// What a node does on entry (`child_status` is `None`) and each time one of its children has finished.
    fn step(
        &mut self,
        frame: &mut Frame<'a, 't>,
        child_status: Option<Status>,
    ) -> Result<Step<'t>> {
        let tree = frame.tree;
        let descend = |node| Step::Descend {
            tree,
            node,
            position: 0,
        };
        Ok(match (frame.node, child_status) {
            (
                Node::Composite {
                    kind,
                    reactive,
                    children,
                },
                _,
            ) => frame.next_child(*kind, *reactive, children, child_status),
            (Node::Inverter(child) | Node::Log { child, .. }, None) => descend(child),
            (Node::Inverter(_), Some(Status::Running)) => Step::Finish(Status::Running),
            (Node::Inverter(_), Some(status)) => finish_with(status == Status::Failure),
            (Node::Log { message, .. }, Some(status)) => {
                self.log_lines += 1;
                if self.log_lines <= MAX_LOG_LINES {
                    tracing::info!("{message:?}: {status}");
                }
                Step::Finish(status)
            }
            (Node::Retry { attempts, child }, None | Some(Status::Failure)) => {
                if child_status.is_some() {
                    frame.state.count += 1;
                    frame.remembered = None;
                }
                if frame.state.count < *attempts {
                    descend(child)
                } else {
                    Step::Finish(Status::Failure)
                }
            }
            (Node::Retry { .. }, Some(status)) => Step::Finish(status),
            (Node::Wait { ticks }, _) => {
                frame.state.count += 1;
                Step::Finish(if frame.state.count < *ticks {
                    Status::Running
                } else {
                    Status::Success
                })
            }
            (Node::Condition(function), _) => {
                finish_with(self.leaves.condition(function, &self.board))
            }
            (Node::Action(action), _) => self.act(action)?,
            (Node::SubTree(name), None) => self.enter_subtree(name)?,
            (Node::SubTree(_), Some(status)) => {
                self.leave_subtree();
                Step::Finish(status)
            }
        })
    }

    fn act(&mut self, action: &Action) -> Result<Step<'t>> {
        self.actions += 1;
        within(self.actions, MAX_ACTIONS, "actions")?;
        if self.leaves.cancelled() {
            return Err(Error::new(
                Code::Stopped,
                "The tick was cancelled.",
                "Tick again to start over.",
            ));
        }
        match self
            .board
            .all_or_nothing(|board| self.leaves.action(action, board))
        {
            Ok(()) => Ok(Step::Finish(Status::Success)),
            Err(error) => self.fail(&action.function, error),
        }
    }

    fn enter_subtree(&mut self, name: &str) -> Result<Step<'t>> {
        let tree = match self.leaves.subtree(name) {
            Ok(tree) => tree,
            Err(error) => return self.fail("SubTree", error),
        };
        within(self.subtree_depth + 1, MAX_SUBTREE_DEPTH, "nested subtrees")?;
        self.subtree_depth += 1;
        self.board.enter_subtree(&tree.defaults);
        Ok(Step::Descend {
            tree,
            node: &tree.root,
            position: 0,
        })
    }

    fn leave_subtree(&mut self) {
        self.subtree_depth -= 1;
        self.board.leave_subtree();
    }

    fn fail(&mut self, function: &str, error: Error) -> Result<Step<'t>> {
        self.errors.push(Failure {
            function: function.to_owned(),
            error,
        });
        within(self.errors.len(), MAX_FAILURES, "failed actions")
            .map(|()| Step::Finish(Status::Failure))
    }

    /// The tick fails as a whole, so that no `Inverter` or `Fallback` makes a success of it.
    fn abandon(&mut self, error: Error) -> Status {
        while self.subtree_depth > 0 {
            self.leave_subtree();
        }
        self.after.clear();
        self.errors.push(Failure {
            function: "tick".to_owned(),
            error,
        });
        Status::Failure
    }
}

impl<'t> Frame<'_, 't> {
    fn next_child(
        &mut self,
        kind: Composite,
        reactive: bool,
        children: &'t [Node],
        last: Option<Status>,
    ) -> Step<'t> {
        let goes_on = match kind {
            Composite::Sequence => Status::Success,
            Composite::Fallback => Status::Failure,
        };
        match last {
            None if reactive => self.state.count = 0,
            None => {}
            Some(status) if status == goes_on || (reactive && status == Status::Running) => {
                self.state.count += 1
            }
            Some(status) => return Step::Finish(status),
        }
        match children.get(self.state.count) {
            Some(node) => Step::Descend {
                tree: self.tree,
                node,
                position: self.state.count,
            },
            None if self.state.children.is_empty() => Step::Finish(goes_on),
            None => Step::Finish(Status::Running),
        }
    }
}

fn finish_with<'t>(success: bool) -> Step<'t> {
    Step::Finish(if success {
        Status::Success
    } else {
        Status::Failure
    })
}

fn within(count: usize, limit: usize, what: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    let hint = "Look for a SubTree that leads back to itself, or lower `max_retry`; bt_show_tree shows a tree.";
    Err(Error::new(
        Code::LimitExceeded,
        format!("The tick went past the limit of {limit} {what}."),
        hint,
    ))
}
