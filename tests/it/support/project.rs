//! The standard test project, and shortcuts that move its tasks through their states.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Fixture;

/// Returns an item for `task_create_batch`, assigned to `dev`.
pub fn task(id: &str, depends_on: &[&str]) -> Value {
    json!({"task_id": id, "title": format!("Task {id}"), "assigned_worker": "dev", "depends_on": depends_on})
}

impl Fixture {
    /// Creates project `p` with the workers `dev`, `dev2` and `rev`, and with `tasks` in the DAG
    /// `d` on the branch `feat/d`.
    #[track_caller]
    pub fn with_project(tasks: &[Value]) -> Self {
        let fixture = Self::new();
        fixture.make_repo();
        fixture.make_project(tasks);
        fixture
    }

    /// Does the same as [`Self::with_project`], in a repository that the test has prepared.
    #[track_caller]
    pub fn make_project(&self, tasks: &[Value]) {
        self.call(
            "project_init",
            json!({"project_id": "p", "workdir": self.repo}),
        );
        for id in ["dev", "dev2", "rev"] {
            let worker = json!({"worker_id": id, "name": id, "prompt_template": "Work on {task_id} ({title})."});
            self.call("worker_register", worker);
        }
        self.call(
            "dag_create",
            json!({"dag_id": "d", "title": "Feature", "branch": "feat/d"}),
        );
        if !tasks.is_empty() {
            self.call("task_create_batch", json!({"dag_id": "d", "tasks": tasks}));
        }
    }

    /// Commits `agentflow.toml` and trusts it.
    #[track_caller]
    pub fn configure(&self, toml: &str) {
        self.commit(&self.repo, &[("agentflow.toml", toml)]);
        self.cli_ok(&["trust", "--yes"]);
    }

    #[track_caller]
    pub fn state(&self, task_id: &str) -> String {
        self.call("task_get", json!({"task_id": task_id}))["state"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub fn transition(&self, task_id: &str, transition: &str) -> Value {
        self.call(
            "task_transition",
            json!({"task_id": task_id, "transition": transition}),
        )
    }

    /// Starts the task with no ticket and no agent, and returns its worktree.
    #[track_caller]
    pub fn start(&self, task_id: &str) -> PathBuf {
        self.transition(task_id, "start")["metadata"]["git.worktree_path"]
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn submit(&self, task_id: &str) -> Value {
        let diary = format!("Finished {task_id}.");
        self.call(
            "task_transition",
            json!({"task_id": task_id, "transition": "submit", "diary": diary}),
        )
    }

    /// Starts the task, commits `files` and submits it. Returns the worktree.
    #[track_caller]
    pub fn ready_for_review(&self, task_id: &str, files: &[(&str, &str)]) -> PathBuf {
        let worktree = self.start(task_id);
        self.commit(&worktree, files);
        self.submit(task_id);
        worktree
    }

    /// Takes the task to `done` with one new file, `<task_id>.txt`. Returns the reply to `pass`.
    #[track_caller]
    pub fn deliver(&self, task_id: &str) -> Value {
        self.ready_for_review(
            task_id,
            &[(&format!("{task_id}.txt"), &format!("{task_id}\n"))],
        );
        self.transition(task_id, "pass")
    }

    /// Returns the action of each journal entry, oldest first.
    #[track_caller]
    pub fn journal_actions(&self) -> Vec<String> {
        let log: Value = serde_json::from_str(&self.cli_ok(&["log", "--json"])).unwrap();
        Vec::from_iter(super::column(&log, "action").into_iter().map(String::from))
    }

    /// Returns the paths in a branch's tree.
    #[track_caller]
    pub fn files(&self, branch: &str) -> Vec<String> {
        let listing = self.git(&[
            "-c",
            "core.quotepath=off",
            "ls-tree",
            "-r",
            "--name-only",
            branch,
        ]);
        listing.lines().map(String::from).collect()
    }
}
