//! Runs the operation that `[team] notify` names, through which a run reaches the user.

use serde_json::Value;

use crate::error::Result;
use crate::model::{Dag, NamespaceId};
use crate::ops::Context;
use crate::ops::base::children::ChildSupervisor;
use crate::ops::base::{project, trust};
use crate::ops::workspace::{Site, operation};
use crate::process::Command;
use crate::sandbox::Confinement;

/// How much of a failed operation's output the warning shows.
const MAX_OUTPUT_BYTES: usize = 500;

pub fn has_notify_operation(cx: &Context, ns: &NamespaceId) -> Result<bool> {
    Ok(cx
        .store
        .read(|db| trust::stored(db, ns))?
        .team
        .notify
        .is_some())
}

/// Runs the operation in the main checkout, with `message` on stdin. A failure is only a warning.
/// `dag` is `None` while the goal is being planned.
pub fn notify(cx: &Context, ns: &NamespaceId, dag: Option<&Dag>, message: &Value) {
    if let Err(error) = run_operation(cx, ns, dag, message) {
        cx.warn(format!("Nobody was notified. {error}"));
    }
}

fn run_operation(cx: &Context, ns: &NamespaceId, dag: Option<&Dag>, message: &Value) -> Result<()> {
    let namespace = &cx.store.read(|db| db.namespace(ns))?;
    let config = cx.store.read(|db| trust::stored(db, ns))?;
    let Some(name) = &config.team.notify else {
        return Ok(());
    };
    let site = Site {
        namespace_id: namespace.id.clone(),
        dag_id: dag.map(|dag| dag.id.clone()).unwrap_or_default(),
        task_id: Default::default(),
        branch: dag.map(|dag| dag.branch.clone()),
        dir: project::repo(cx, namespace)?.root().to_owned(),
    };
    let command = Command {
        stdin: format!("{message}\n").into_bytes(),
        confinement: Confinement::UserProgram,
        ..operation::command(cx, &config, name, &site)?
    };
    let supervisor = ChildSupervisor::new(cx)?;
    let outcome = supervisor
        .spawn(&command)?
        .wait(|| !cx.call.shutting_down());
    // The operation may have left the sending to a background process.
    supervisor.detach();
    if !outcome.succeeded() {
        let output = outcome.tail(MAX_OUTPUT_BYTES);
        cx.warn(format!(
            "The notify operation {name} {}. {output}",
            outcome.exit_reason
        ));
    }
    Ok(())
}
