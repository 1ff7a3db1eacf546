//! Agents working together: claims, fencing, landing, checks and trust.

mod agreement;
mod checks;
mod claims;
mod commits;
#[cfg(unix)]
mod environment;
mod fencing;
mod flags;
mod formatters;
mod green;
mod landing;
mod merging;
mod people;
mod questions;
mod queue;
mod red;
mod reporting;
mod state_machine;
mod trust;

use std::path::PathBuf;

use crate::support::*;

/// Claims a task as a worker, and returns the reply.
fn claim(f: &Fixture, agent: &str) -> Value {
    f.call("task_claim", json!({"agent_id": agent}))
}

fn claim_review(f: &Fixture, agent: &str) -> Value {
    f.call("task_claim", json!({"agent_id": agent, "role": "reviewer"}))
}

fn worktree(claim: &Value) -> PathBuf {
    claim["worktree_path"].as_str().unwrap().into()
}

fn briefing(claim: &Value) -> &str {
    claim["briefing"].as_str().unwrap()
}

/// Returns the TOML table of an operation that runs `body`. It first adds a line to the file that
/// `count` reads.
fn operation(f: &Fixture, name: &str, body: &str) -> String {
    format!(
        "[operations.{name}]\nrun = {}\n",
        f.script(name, &format!("echo >> \"$HOME/{name}.runs\"\n{body}"))
    )
}

fn count(f: &Fixture, operation: &str) -> usize {
    std::fs::read_to_string(f.home.join(format!("{operation}.runs")))
        .unwrap_or_default()
        .len()
}

/// Returns the arguments of a transition by `agent`. A submit also commits the worktree and writes
/// the diary entry.
fn by(agent: &str, transition: &str, id: &str) -> Value {
    let mut args =
        json!({"namespace_id": "p", "task_id": id, "transition": transition, "agent_id": agent});
    if transition == "submit" {
        (args["diary"], args["commit_message"]) =
            (json!(format!("Did {id}.")), json!(format!("Do {id}")));
    }
    args
}
