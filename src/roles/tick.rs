//! Joins the interpreter to the leaves, and `bt_tick`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::catalog::Trees;
use super::hands::{Hands, Notes};
use super::leaves::{self, Leaf};
use crate::bt::{self, Action, Blackboard, Failure, Memory, Status, Tick, Tree};
use crate::error::Result;
use crate::model::NamespaceId;
use crate::ops::Context;
use crate::ops::base::project;
use crate::ops::views::lookup;

const OUTPUTS: [&str; 7] = [
    "phase",
    "phase_name",
    "progress",
    "actions",
    "next_tasks",
    "active_tasks",
    "stuck_tasks",
];

impl Trees {
    pub(super) fn tick_with(
        &self,
        cx: &Context,
        name: &str,
        memory: &mut Memory,
        board: Blackboard,
        hands: Hands,
    ) -> Result<Tick> {
        Ok(bt::tick(
            self.get(name)?,
            memory,
            board,
            &mut Binding {
                cx,
                trees: self,
                hands,
            },
        ))
    }

    /// With the memory that this process keeps for the tree, and the project and task on `board`.
    pub(super) fn tick(
        &self,
        cx: &Context,
        name: &str,
        board: Blackboard,
        notes: &mut Notes,
    ) -> Result<Tick> {
        let ns = board
            .first_text(&leaves::NAMESPACE_KEYS)
            .unwrap_or_default();
        let key = [name, ns, board.text("task_id")].map(String::from).into();
        cx.tree_memory.with(key, |memory| {
            self.tick_with(cx, name, memory, board, Hands::Caller(notes))
        })
    }
}

struct Binding<'t, 'o> {
    cx: &'t Context,
    trees: &'t Trees,
    hands: Hands<'o>,
}

impl<'t> bt::Leaves<'t> for Binding<'t, '_> {
    fn condition(&self, function: &str, board: &Blackboard) -> bool {
        leaves::holds(function, board)
    }

    fn action(&mut self, action: &Action, board: &mut Blackboard) -> Result<()> {
        let done = leaves::run(
            Leaf {
                cx: self.cx,
                board,
                hands: self.hands.lend(),
            },
            action,
        );
        if let Hands::Caller(notes) = &mut self.hands {
            notes.next_steps = None;
        }
        done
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
    /// The blackboard: task_id, worker_id, …
    #[serde(default)]
    input: Map<String, Value>,
}

#[derive(Serialize)]
pub struct Ticked {
    tree: String,
    status: Status,
    errors: Vec<Failure>,
    outputs: Map<String, Value>,
    blackboard: Blackboard,
}

pub fn tick_tree(cx: &Context, args: TickArgs) -> Result<Ticked> {
    let mut board = Blackboard::from(args.input);
    if let Some(id) = args.namespace_id.given() {
        board.set("namespace_id", &**id);
    } else if board.first_text(&leaves::NAMESPACE_KEYS).is_none()
        && let Some(here) = project::at(cx, &cx.settings.current_dir)?
    {
        board.set("namespace_id", &*here);
    }
    // An unknown project is no refusal: the first action that needs it fails, and says so.
    let id = board
        .first_text(&leaves::NAMESPACE_KEYS)
        .map(NamespaceId::from);
    let namespace = match id {
        Some(id) => lookup::find_namespace(cx, &id)?,
        None => None,
    };
    let Tick {
        status,
        blackboard,
        errors,
    } = Trees::on_disk(namespace.as_ref())?.tick(cx, &args.tree, board, &mut Notes::default())?;
    let outputs = OUTPUTS
        .iter()
        .filter_map(|&key| Some((key.to_owned(), blackboard.get(key)?.clone())))
        .collect();
    Ok(Ticked {
        tree: args.tree,
        status,
        errors,
        outputs,
        blackboard,
    })
}
