//! The demo's scripted agents and its check. The runner starts them like any other runtime, and they
//! choose their step of the script from their briefing and their worktree.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::scenario::{DAG, Edit, FinalReview, Flaw, Scenario, Task};
use super::write;
use crate::error::{Code, Error, Result};
use crate::model::job::AgentRole;

const MARKERS: [&str; 3] = ["<<<<<<<", "=======", ">>>>>>>"];

/// Acts as the agent in `role`, and returns its final message.
pub fn play(
    role: AgentRole,
    task_id: &str,
    briefing: &str,
    worktree: &Path,
    pace: Duration,
) -> Result<String> {
    let scenario = Scenario::load()?;
    let flaw = &scenario.final_review.flaw;
    let task = scenario
        .tasks
        .iter()
        .find(|task| format!("{DAG}-{}", task.id) == task_id);
    if let (AgentRole::Worker, Some(task)) = (role, task) {
        return work(task, briefing, worktree, pace);
    }
    sleep(pace);
    match (role, task) {
        (AgentRole::Planner, _) => Ok(scenario.plan()),
        (AgentRole::Reviewer, Some(task)) => Ok(review(task.flaw.as_ref(), &task.praise, worktree)),
        // The final review is a reviewer without a task.
        _ if task_id.is_empty() => Ok(final_review(&scenario.final_review, briefing)),
        // The only task outside the plan is the one for the final review's findings.
        _ if !briefing.contains(&flaw.objection) => Err(Error::invalid(
            format!("The script has no task {task_id:?}."),
            "Run `agentflow demo`.",
        )),
        (AgentRole::Reviewer, None) => Ok(review(Some(flaw), "The finding is fixed.", worktree)),
        _ => apply(&flaw.fix, worktree).map(|()| flaw.summary.clone()),
    }
}

fn review(flaw: Option<&Flaw>, praise: &str, worktree: &Path) -> String {
    match flaw.filter(|flaw| !is_applied(&flaw.fix, worktree)) {
        Some(flaw) => json!({ "decision": "rework", "reason": flaw.objection }),
        None => json!({ "decision": "pass", "reason": praise }),
    }
    .to_string()
}

/// Passes the branch, unless the briefing says that its evidence has just failed.
fn final_review(script: &FinalReview, briefing: &str) -> String {
    let node = Command::new("node").arg("--version").output();
    let has_node = node.is_ok_and(|output| output.status.success());
    let requirements = script.requirements.iter().map(|it| {
        let command = if has_node {
            &it.command
        } else {
            &it.without_node
        };
        json!({"requirement": it.requirement, "command": command, "location": it.location})
    });
    match briefing.contains("\n## Evidence failed\n") {
        true => json!({"decision": "rework", "reason": script.flaw.objection}),
        false => json!({
            "decision": "pass",
            "reason": script.praise,
            "summary": script.summary,
            "requirements": Vec::from_iter(requirements),
            "notes": script.notes,
        }),
    }
    .to_string()
}

fn work(task: &Task, briefing: &str, worktree: &Path, pace: Duration) -> Result<String> {
    if let Some(edit) = task
        .edits
        .iter()
        .find(|edit| read(worktree, &edit.path).contains(MARKERS[0]))
    {
        sleep(pace * 2);
        let text = read(worktree, &edit.path);
        let both_sides = text
            .split_inclusive('\n')
            .filter(|line| !MARKERS.iter().any(|mark| line.starts_with(mark)));
        write(&worktree.join(&edit.path), &both_sides.collect::<String>())?;
        return Ok(format!(
            "Resolved the conflict in {} by keeping both lines.",
            edit.path
        ));
    }
    if let Some(flaw) = task
        .flaw
        .as_ref()
        .filter(|flaw| briefing.contains(&flaw.objection))
    {
        sleep(pace * 2);
        apply(&flaw.fix, worktree)?;
        return Ok(flaw.summary.clone());
    }
    wait_for_rival(task, worktree)?;
    sleep(pace * task.beats);
    task.edits
        .iter()
        .try_for_each(|edit| apply(edit, worktree))?;
    Ok(task.summary.clone())
}

/// Waits until the task with which this one will conflict has started. The conflict then happens
/// however busy the machine is.
fn wait_for_rival(task: &Task, worktree: &Path) -> Result<()> {
    let Some(other) = &task.starts_with else {
        return Ok(());
    };
    let marker = |id: &str| worktree.with_file_name(format!(".started-{id}"));
    write(&marker(&task.id), "")?;
    let since = Instant::now();
    while !marker(other).exists() && since.elapsed() < Duration::from_secs(20) {
        sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn is_applied(edit: &Edit, worktree: &Path) -> bool {
    read(worktree, &edit.path).contains(&edit.text)
}

fn apply(edit: &Edit, worktree: &Path) -> Result<()> {
    let old = read(worktree, &edit.path);
    let new = match &edit.replace {
        _ if is_applied(edit, worktree) => return Ok(()),
        Some(replaced) => old.replacen(replaced, &edit.text, 1),
        None => old + &edit.text,
    };
    write(&worktree.join(&edit.path), &new)
}

fn read(worktree: &Path, path: &str) -> String {
    fs::read_to_string(worktree.join(path)).unwrap_or_default()
}

/// The demo project's check. It fails unless every file that `notes.js` imports, directly or
/// indirectly, exists.
pub fn check_imports(worktree: &Path) -> Result<String> {
    let mut found = Vec::new();
    let mut due = vec![worktree.join("notes.js")];
    while let Some(file) = due.pop() {
        let missing = |_| {
            Error::new(
                Code::CheckFailed,
                format!("{} is missing.", file.display()),
                "Add the file.",
            )
        };
        let file = dunce::canonicalize(&file).map_err(missing)?;
        if !found.contains(&file) {
            let text = fs::read_to_string(&file).unwrap_or_default();
            let imports = text
                .split(" from \"")
                .skip(1)
                .filter_map(|rest| rest.split('"').next());
            due.extend(
                imports
                    .filter(|path| path.starts_with('.'))
                    .map(|path| file.with_file_name(path)),
            );
            found.push(file);
        }
    }
    Ok(format!("All imports of {} files resolve.", found.len()))
}
