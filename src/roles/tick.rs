//! Ticks behavior trees. This module connects the generic interpreter in `bt` to agentflow's
//! leaves, and provides the `bt_tick` tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::catalog::Trees;
use super::executor::{CallerState, Executor};
use super::leaves::{self, Leaf};
use crate::bt::{self, Action, Blackboard, Status, TickFailure, TickResult, Tree, TreeState};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::views::lookup;

/// The blackboard keys that `bt_tick` repeats under `outputs` in its reply.
const OUTPUT_KEYS: [&str; 7] = [
    "phase",
    "phase_name",
    "progress",
    "actions",
    "next_tasks",
    "active_tasks",
    "stuck_tasks",
];

impl Trees {
    /// Ticks the tree `name` once. `memory` records where a running tree resumes on its next tick.
    pub(super) fn tick_with(
        &self,
        cx: &Context,
        name: &str,
        memory: &mut TreeState,
        blackboard: Blackboard,
        executor: Executor,
    ) -> Result<TickResult> {
        Ok(bt::tick(
            self.get(name)?,
            memory,
            blackboard,
            &mut LeafDispatcher {
                cx,
                trees: self,
                executor,
            },
        ))
    }

    /// Ticks the tree `name` once for a tool's caller. This process keeps a separate memory for
    /// each combination of tree, project and task, so a running tree resumes on the next call.
    pub(super) fn tick(
        &self,
        cx: &Context,
        name: &str,
        blackboard: Blackboard,
        caller_state: &mut CallerState,
    ) -> Result<TickResult> {
        let ns = blackboard
            .first_text(&leaves::NAMESPACE_KEYS)
            .unwrap_or_default();
        let key = [name, ns, blackboard.text("task_id")]
            .map(String::from)
            .into();
        cx.tree_memory.with(key, |memory| {
            self.tick_with(cx, name, memory, blackboard, Executor::Caller(caller_state))
        })
    }
}

/// Gives the interpreter access to agentflow's conditions, actions and subtrees.
struct LeafDispatcher<'t, 'e, 'job> {
    cx: &'t Context,
    trees: &'t Trees,
    executor: Executor<'e, 'job>,
}

impl<'t> bt::Leaves<'t> for LeafDispatcher<'t, '_, '_> {
    fn condition(&self, function: &str, blackboard: &Blackboard) -> bool {
        leaves::evaluate_condition(function, blackboard)
    }

    fn action(&mut self, action: &Action, blackboard: &mut Blackboard) -> Result<()> {
        let result = leaves::run(
            Leaf {
                cx: self.cx,
                blackboard,
                executor: self.executor.reborrow(),
            },
            action,
        );
        // The action may have changed the project, so the cached reply is no longer valid.
        if let Executor::Caller(caller_state) = &mut self.executor {
            caller_state.next_steps = None;
        }
        result
    }

    fn subtree(&self, name: &str) -> Result<&'t Tree> {
        self.trees.get(name)
    }

    fn cancelled(&self) -> bool {
        self.cx.call.cancelled()
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct TickArgs {
    tree: String,
    #[serde(default)]
    namespace_id: NamespaceId,
    /// The initial blackboard: task_id, worker_id, …
    #[serde(default)]
    input: Map<String, Value>,
}

/// The reply of `bt_tick`.
#[derive(Serialize)]
pub struct TickReply {
    tree: String,
    status: Status,
    errors: Vec<TickFailure>,
    outputs: Map<String, Value>,
    blackboard: Blackboard,
}

/// Implements `bt_tick`. The project comes from `namespace_id`, or else from the input, or else
/// from the current directory. A tree that fails gives a normal reply with its errors.
pub fn tick_tree(cx: &Context, args: TickArgs) -> Result<TickReply> {
    let mut blackboard = Blackboard::from(args.input);
    if let Some(id) = args.namespace_id.non_empty() {
        blackboard.set("namespace_id", &**id);
    } else if blackboard.first_text(&leaves::NAMESPACE_KEYS).is_none()
        && let Some(here) = project::id_at(cx, &cx.settings.current_dir)?
    {
        blackboard.set("namespace_id", &*here);
    }
    // An unknown project is not an error here. The first action that needs the project fails and
    // reports it.
    let id = blackboard
        .first_text(&leaves::NAMESPACE_KEYS)
        .map(NamespaceId::from);
    let namespace = match id {
        Some(id) => lookup::find_namespace(cx, &id)?,
        None => None,
    };
    let TickResult {
        status,
        blackboard,
        errors,
    } = Trees::on_disk(namespace.as_ref())?.tick(
        cx,
        &args.tree,
        blackboard,
        &mut CallerState::default(),
    )?;
    let outputs = OUTPUT_KEYS
        .iter()
        .filter_map(|&key| Some((key.to_owned(), blackboard.get(key)?.clone())))
        .collect();
    Ok(TickReply {
        tree: args.tree,
        status,
        errors,
        outputs,
        blackboard,
    })
}
