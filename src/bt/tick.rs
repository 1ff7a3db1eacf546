//! The behavior tree interpreter.
//!
//! It uses an explicit stack instead of recursion, because the deepest valid tree (64 nested
//! subtrees of 64 levels each) would overflow a thread's stack.

use std::collections::BTreeMap;

use serde::Serialize;

use super::state::Running;
use super::tree::{Composite, Node};
use super::{Action, Blackboard, Tree, TreeState};
use crate::error::{Code, Error, Result};

// Nested `Retry` and `SubTree` nodes multiply the work, so a small file can describe a tick that
// practically never ends. A tick fails when it exceeds one of these four limits.
pub(super) const MAX_SUBTREE_DEPTH: usize = 64;
const MAX_VISITS: usize = 100_000;
const MAX_ACTIONS: usize = 10_000;
const MAX_FAILURES: usize = 1_000;
/// The most lines that `Log` nodes write in one tick. After that, the tick continues without
/// logging.
const MAX_LOG_LINES: usize = 100;

/// The result of ticking a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Success,
    Failure,
    /// The node has not finished, and continues on the next tick.
    Running,
}

/// The conditions, actions and subtrees that a tree refers to by name. The caller of `tick`
/// implements this trait.
pub trait Leaves<'t> {
    /// Evaluates the condition named `function`.
    fn condition(&self, function: &str, board: &Blackboard) -> bool;
    /// Runs an action. If it fails, its writes to the blackboard are discarded.
    fn action(&mut self, action: &Action, board: &mut Blackboard) -> Result<()>;
    /// Returns the tree with this name.
    fn subtree(&self, name: &str) -> Result<&'t Tree>;
    /// Returns whether the tick should stop. The interpreter calls this before each action.
    fn cancelled(&self) -> bool;
}

/// The result of one tick.
#[derive(Debug)]
pub struct TickResult {
    pub status: Status,
    pub blackboard: Blackboard,
    /// Every error that occurred. A successful tick can have errors too, for example when a
    /// `Fallback` recovered from them.
    pub errors: Vec<TickFailure>,
}

/// The error of an action or a `SubTree` node, or the error that aborted the whole tick.
#[derive(Debug, Serialize)]
pub struct TickFailure {
    /// The name of the action, or `SubTree`, or `tick` if the whole tick was aborted.
    #[serde(rename = "fn")]
    pub function: String,
    #[serde(flatten)]
    pub error: Error,
}

/// Ticks `tree` once. The tick resumes from `state`, and saves its own progress there.
pub fn tick<'t>(
    tree: &'t Tree,
    state: &mut TreeState,
    mut board: Blackboard,
    leaves: &mut dyn Leaves<'t>,
) -> TickResult {
    board.insert_defaults(&tree.defaults);
    let mut interpreter = Interpreter {
        leaves,
        board,
        previously_running: &state.0,
        now_running: Vec::new(),
        errors: Vec::new(),
        subtree_depth: 0,
        actions: 0,
        log_lines: 0,
    };
    let status = interpreter
        .walk(tree)
        .unwrap_or_else(|error| interpreter.abort(error));
    let Interpreter {
        board,
        now_running,
        errors,
        ..
    } = interpreter;
    state.0 = now_running;
    TickResult {
        status,
        blackboard: board,
        errors,
    }
}

/// The working data of one tick.
struct Interpreter<'a, 't> {
    leaves: &'a mut dyn Leaves<'t>,
    board: Blackboard,
    /// The nodes that were running when the previous tick ended.
    previously_running: &'a [Running],
    /// The nodes that this tick has left running so far.
    now_running: Vec<Running>,
    errors: Vec<TickFailure>,
    subtree_depth: usize,
    /// The number of actions started so far.
    actions: usize,
    log_lines: usize,
}

/// An entry of the interpreter's stack: a node that is being ticked.
struct Frame<'a, 't> {
    /// The tree or subtree that contains the node.
    tree: &'t Tree,
    node: &'t Node,
    /// The node's index among its parent's children.
    position: usize,
    /// The node's progress from the previous tick, if it was running then.
    saved: Option<&'a Running>,
    /// The progress to save if the node ends this tick as `running`.
    state: Running,
    /// The length of `now_running` when the node was entered. Later entries belong to the node's
    /// descendants, and are dropped if the node finishes.
    first_descendant: usize,
}

/// What the interpreter does next.
enum Step<'t> {
    /// Tick a child of the current node.
    Descend {
        tree: &'t Tree,
        node: &'t Node,
        position: usize,
    },
    /// Return this status to the parent of the current node.
    Finish(Status),
}

impl<'a, 't> Interpreter<'a, 't> {
    /// Ticks the tree depth first, and returns the status of its root. Returns an error only if the
    /// tick exceeds a limit or is cancelled.
    fn walk(&mut self, tree: &'t Tree) -> Result<Status> {
        let mut frame = self.enter(tree, &tree.root, 0, self.previously_running.last());
        let mut parents = Vec::new();
        let mut child_status = None;
        let mut visits = 1;
        loop {
            match self.step(&mut frame, child_status.take())? {
                Step::Descend {
                    tree,
                    node,
                    position,
                } => {
                    visits += 1;
                    check_limit(visits, MAX_VISITS, "node visits")?;
                    let saved_index = frame
                        .saved
                        .and_then(|parent| parent.children.get(&position));
                    let child = self.enter(
                        tree,
                        node,
                        position,
                        saved_index
                            .and_then(|&saved_index| self.previously_running.get(saved_index)),
                    );
                    parents.push(std::mem::replace(&mut frame, child));
                }
                Step::Finish(status) => {
                    match status {
                        Status::Running => self.now_running.push(frame.state),
                        _ => self.now_running.truncate(frame.first_descendant),
                    }
                    let Some(mut parent) = parents.pop() else {
                        return Ok(status);
                    };
                    if status == Status::Running {
                        parent
                            .state
                            .children
                            .insert(frame.position, self.now_running.len() - 1);
                    }
                    frame = parent;
                    child_status = Some(status);
                }
            }
        }
    }

    /// Creates the frame for a node. Saved progress is ignored if the tree's file has changed.
    fn enter(
        &self,
        tree: &'t Tree,
        node: &'t Node,
        position: usize,
        saved: Option<&'a Running>,
    ) -> Frame<'a, 't> {
        let saved = saved.filter(|running| running.revision == tree.revision);
        let count = saved.map_or(0, |running| running.count);
        let state = Running {
            revision: tree.revision,
            count,
            children: BTreeMap::new(),
        };
        Frame {
            tree,
            node,
            position,
            saved,
            state,
            first_descendant: self.now_running.len(),
        }
    }

    /// Decides what a node does next. It is called once when the node is entered, with a
    /// `child_status` of `None`, and again each time one of the node's children returns.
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
                    // The next attempt starts the child from the beginning.
                    frame.saved = None;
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
            (Node::Action(action), _) => self.run_action(action)?,
            (Node::SubTree(name), None) => self.enter_subtree(name)?,
            (Node::SubTree(_), Some(status)) => {
                self.leave_subtree();
                Step::Finish(status)
            }
        })
    }

    /// Runs an action leaf.
    fn run_action(&mut self, action: &Action) -> Result<Step<'t>> {
        self.actions += 1;
        check_limit(self.actions, MAX_ACTIONS, "actions")?;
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

    /// Descends into the tree called `name`. The node fails if that tree cannot be loaded.
    fn enter_subtree(&mut self, name: &str) -> Result<Step<'t>> {
        let tree = match self.leaves.subtree(name) {
            Ok(tree) => tree,
            Err(error) => return self.fail("SubTree", error),
        };
        check_limit(self.subtree_depth + 1, MAX_SUBTREE_DEPTH, "nested subtrees")?;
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

    /// Records the error, and fails the current node.
    fn fail(&mut self, function: &str, error: Error) -> Result<Step<'t>> {
        self.errors.push(TickFailure {
            function: function.to_owned(),
            error,
        });
        check_limit(self.errors.len(), MAX_FAILURES, "failed actions")
            .map(|()| Step::Finish(Status::Failure))
    }

    /// Fails the whole tick and clears its progress. The failure bypasses the parent nodes, so that
    /// an `Inverter` or a `Fallback` cannot turn it into a success.
    fn abort(&mut self, error: Error) -> Status {
        while self.subtree_depth > 0 {
            self.leave_subtree();
        }
        self.now_running.clear();
        self.errors.push(TickFailure {
            function: "tick".to_owned(),
            error,
        });
        Status::Failure
    }
}

impl<'t> Frame<'_, 't> {
    /// Chooses the next child of a composite node, or finishes the node. `child_status` is the
    /// result of the previous child, or `None` if the node has just been entered.
    fn next_child(
        &mut self,
        kind: Composite,
        reactive: bool,
        children: &'t [Node],
        child_status: Option<Status>,
    ) -> Step<'t> {
        let continue_status = match kind {
            Composite::Sequence => Status::Success,
            Composite::Fallback => Status::Failure,
        };
        match child_status {
            None if reactive => self.state.count = 0,
            None => {}
            Some(status)
                if status == continue_status || (reactive && status == Status::Running) =>
            {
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
            None if self.state.children.is_empty() => Step::Finish(continue_status),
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

/// Returns a `limit_exceeded` error if `count` is above `limit`. `what` names the things counted.
fn check_limit(count: usize, limit: usize, what: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    let hint = "Look for a SubTree that includes itself, or lower `max_retry`. Call bt_show_tree \
        to inspect a tree.";
    Err(Error::new(
        Code::LimitExceeded,
        format!("The tick exceeded the limit of {limit} {what}."),
        hint,
    ))
}
