//! Takes a diamond-shaped DAG through parallel work, a rework and a conflict to `main`, on a
//! scratch repository.
//!
//! `cargo run --example smoke` builds agentflow and walks through it; `-- PATH` tries another
//! binary.
//!
//! ```text
//!          ┌─ coffee ─┐
//! menu ────┤          ├──── sign
//!          └── tea ───┘
//! ```

mod world;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use world::{Result, World, expect};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let world = World::start().await?;
    plan(&world).await?;

    println!("\nThe first task has no dependencies");
    let menu = claim(&world, "menu").await?;
    submit(&world, &menu, "menu.txt", "water 0\n").await?;
    pass(&world, "menu", "landed").await?;

    println!(
        "\nTwo agents work side by side, each in its own worktree, and both add the same line of the menu"
    );
    let coffee = claim(&world, "coffee").await?;
    let tea = claim(&world, "tea").await?;
    expect(
        "the worktrees differ",
        coffee.worktree != tea.worktree,
        true,
    )?;
    expect(
        "the dependency's work",
        fs::read_to_string(tea.worktree.join("menu.txt"))?,
        "water 0\n",
    )?;
    tokio::try_join!(
        submit(&world, &coffee, "menu.txt", "water 0\ncoffee 30\n"),
        submit(&world, &tea, "menu.txt", "water 0\ntea 2\n"),
    )?;

    println!("\nThe reviewer sends one back");
    rework(&world, "coffee", "Coffee costs 3, not 30.").await?;
    let coffee = claim(&world, "coffee").await?;
    expect(
        "the briefing gives the reason",
        coffee.briefing.contains("not 30"),
        true,
    )?;
    submit(&world, &coffee, "menu.txt", "water 0\ncoffee 3\n").await?;
    pass(&world, "coffee", "landed").await?;

    println!("\nThe other now conflicts, so it goes back to its worker with the merge begun");
    pass(&world, "tea", "conflict").await?;
    let tea = claim(&world, "tea").await?;
    expect(
        "conflict markers",
        fs::read_to_string(tea.worktree.join("menu.txt"))?.contains("<<<<<<<"),
        true,
    )?;
    submit(&world, &tea, "menu.txt", "water 0\ncoffee 3\ntea 2\n").await?;
    pass(&world, "tea", "landed").await?;

    println!("\nThe last task waited for both");
    let sign = claim(&world, "sign").await?;
    submit(&world, &sign, "sign.txt", "Now open\n").await?;
    pass(&world, "sign", "landed").await?;

    merge(&world).await?;
    println!(
        "\n{}",
        world.git(&["log", "--graph", "--oneline", "--decorate", "main"])?
    );
    world.stop().await
}

async fn plan(world: &World) -> Result<()> {
    println!("Plan the feature");
    world
        .call(
            "project_init",
            json!({"project_id": "cafe", "workdir": world.repo}),
        )
        .await?;
    // The server runs inside the repository, so no later call needs a namespace_id.
    let worker = json!({"worker_id": "writer", "name": "Writer", "prompt_template": "Do {task_id}: {title}"});
    world.call("worker_register", worker).await?;
    world
        .call(
            "dag_create",
            json!({"dag_id": "open", "title": "Open the café", "branch": "feat/open"}),
        )
        .await?;
    let task = |id, title, depends_on: &[&str]| json!({"task_id": id, "title": title, "assigned_worker": "writer", "depends_on": depends_on});
    let tasks = [
        task("menu", "Start a menu", &[]),
        task("coffee", "Add coffee", &["menu"]),
        task("tea", "Add tea", &["menu"]),
        task("sign", "Put up the sign", &["coffee", "tea"]),
    ];
    let created = world
        .call(
            "task_create_batch",
            json!({"dag_id": "open", "tasks": tasks}),
        )
        .await?;
    expect(
        "tasks created",
        created["tasks"].as_array().map(Vec::len),
        Some(4),
    )?;
    println!("  4 tasks on feat/open: menu, then coffee and tea, then sign");
    Ok(())
}

/// What a worker knows once it has claimed a task.
struct Job {
    task_id: &'static str,
    title: Value,
    agent_id: Value,
    worktree: PathBuf,
    briefing: String,
}

/// A new agent takes the best ready task, which must be `task_id`.
async fn claim(world: &World, task_id: &'static str) -> Result<Job> {
    let claim = world.call("task_claim", json!({})).await?;
    expect("the claimed task", &claim["task"]["id"], task_id)?;
    println!("  {task_id}: claimed");
    Ok(Job {
        task_id,
        title: claim["task"]["title"].clone(),
        agent_id: claim["agent_id"].clone(),
        worktree: claim["worktree_path"]
            .as_str()
            .ok_or("the claim has no worktree_path")?
            .into(),
        briefing: claim["briefing"]
            .as_str()
            .ok_or("the claim has no briefing")?
            .into(),
    })
}

/// Writes a file. A single call then commits it, writes the diary entry and asks for review.
async fn submit(world: &World, job: &Job, file: &str, content: &str) -> Result<()> {
    fs::write(job.worktree.join(file), content)?;
    let arguments = json!({
        "task_id": job.task_id, "transition": "submit", "agent_id": job.agent_id,
        "commit_message": job.title, "diary": format!("Edited {file}."),
    });
    expect(
        "the state after submit",
        &world.call("task_transition", arguments).await?["state"],
        "review_pending",
    )?;
    println!("  {}: submitted {file}", job.task_id);
    Ok(())
}

/// A reviewer claims the task, reads its diff and decides.
async fn review(world: &World, task_id: &str, transition: &str, reason: &str) -> Result<Value> {
    let claim = world
        .call(
            "task_claim",
            json!({"role": "reviewer", "task_id": task_id}),
        )
        .await?;
    expect(
        "the briefing holds a diff",
        claim["briefing"]
            .as_str()
            .is_some_and(|text| text.contains("+++ ")),
        true,
    )?;
    let decision = json!({
        "task_id": task_id, "transition": transition, "agent_id": claim["agent_id"], "metadata": {"reason": reason},
    });
    world.call("task_transition", decision).await
}

async fn rework(world: &World, task_id: &str, reason: &str) -> Result<()> {
    expect(
        "the state after rework",
        &review(world, task_id, "rework", reason).await?["state"],
        "rework_needed",
    )?;
    println!("  {task_id}: sent back ({reason})");
    Ok(())
}

async fn pass(world: &World, task_id: &str, landing: &str) -> Result<()> {
    let task = review(world, task_id, "pass", "Looks right.").await?;
    expect("the landing", &task["landing"]["status"], landing)?;
    expect(
        "the state after pass",
        &task["state"],
        if landing == "landed" {
            "done"
        } else {
            "rework_needed"
        },
    )?;
    println!("  {task_id}: passed, {landing}");
    Ok(())
}

async fn merge(world: &World) -> Result<()> {
    println!("\nMerge the DAG");
    expect(
        "the phase",
        &world.call("project_next_steps", json!({})).await?["phase"],
        "done",
    )?;
    expect(
        "main before the merge",
        world.git(&["ls-tree", "--name-only", "main"])?,
        "README.md",
    )?;
    let merged = world.call("dag_merge", json!({"dag_id": "open"})).await?;
    expect(
        "main",
        &merged["commit"],
        &*world.git(&["rev-parse", "main"])?,
    )?;
    expect(
        "the menu",
        fs::read_to_string(world.repo.join("menu.txt"))?,
        "water 0\ncoffee 3\ntea 2\n",
    )?;
    expect(
        "the sign",
        fs::read_to_string(world.repo.join("sign.txt"))?,
        "Now open\n",
    )?;
    expect(
        "checkouts left",
        world.git(&["worktree", "list"])?.lines().count(),
        1,
    )?;
    println!("  main holds all four tasks, and their worktrees are gone");
    Ok(())
}
