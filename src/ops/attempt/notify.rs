//! `[team] notify`: the operation through which a runner reaches a person.

use serde_json::Value;

use crate::error::Result;
use crate::model::{Dag, Namespace};
use crate::ops::Context;
use crate::ops::base::children::ChildSupervisor;
use crate::ops::base::{project, trust};
use crate::ops::workspace::{Site, operation};
use crate::process::Command;

const OUTPUT_BYTES: usize = 500;

/// Runs it in the main checkout, with `news` on stdin. A failure is only a warning.
pub fn notify(cx: &Context, namespace: &Namespace, dag: &Dag, news: &Value) {
    if let Err(error) = try_to_notify(cx, namespace, dag, news) {
        cx.warn(format!("Nobody was notified. {}", error.message));
    }
}

fn try_to_notify(cx: &Context, namespace: &Namespace, dag: &Dag, news: &Value) -> Result<()> {
    let config = cx.store.read(|db| trust::stored(db, &namespace.id))?;
    let Some(name) = &config.team.notify else {
        return Ok(());
    };
    let site = Site {
        namespace_id: namespace.id.clone(),
        dag_id: dag.id.clone(),
        task_id: Default::default(),
        branch: Some(dag.branch.clone()),
        dir: project::repo(cx, namespace)?.root().to_owned(),
    };
    let command = Command {
        stdin: format!("{news}\n").into_bytes(),
        ..operation::command(cx, &config, name, &site)?
    };
    let keeper = ChildSupervisor::new(cx)?;
    let outcome = keeper.spawn(&command)?.wait(|| !cx.call.shutting_down());
    // It may well have left the sending to a process of its own.
    keeper.detach();
    if !outcome.succeeded() {
        cx.warn(format!(
            "The notify operation {name} {}. {}",
            outcome.exit_reason,
            outcome.tail(OUTPUT_BYTES)
        ));
    }
    Ok(())
}
