//! The checks of `agentflow doctor` for git, the database and each project.
//!
//! For a project, they check that its configuration is trusted, that the database agrees with the
//! repository, and that no unused worktrees remain.

use serde::Serialize;
use serde_json::json;

use crate::error::{Audience, Code, Error, Result};
use crate::git::{self, Repo};
use crate::model::text::{call_command, cli_command, shell_quote};
use crate::model::{CommitId, Dag, Namespace, State, Task};
use crate::ops::base::{project, sandbox, trust};
use crate::ops::upkeep::{self, GcOutcome};
use crate::ops::{Context, workspace};
use crate::sandbox::Status;

/// How serious a finding is.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    /// The user should know about this, but nothing is broken.
    Note,
    Problem,
}

/// The result of one check, shown as one entry in the report of `agentflow doctor`.
#[derive(Serialize)]
pub struct Finding {
    #[serde(rename = "verdict")]
    pub severity: Severity,
    /// What was checked, such as "database" or "project demo".
    pub subject: String,
    pub message: String,
    /// How to fix the problem, usually with a command to run.
    pub fix: Option<String>,
}

impl Finding {
    /// Returns a finding that says that the check passed.
    pub fn ok(subject: &str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Ok,
            subject: subject.to_owned(),
            message: message.into(),
            fix: None,
        }
    }

    pub fn note(subject: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: Severity::Note,
            fix: Some(fix.into()),
            ..Self::ok(subject, message)
        }
    }

    pub fn problem(subject: &str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            severity: Severity::Problem,
            ..Self::note(subject, message, fix)
        }
    }

    /// Turns an error into a problem, with the error's hint as the fix.
    pub fn from_error(subject: &str, error: Error) -> Self {
        Self::problem(subject, error.to_string(), error.hint_for(Audience::Person))
    }
}

/// Checks that a usable `git` is installed.
pub fn check_git() -> Finding {
    git::version().map_or_else(
        |error| Finding::from_error("git", error),
        |version| Finding::ok("git", version),
    )
}

/// Checks that this machine can confine commands.
pub fn check_sandbox() -> Finding {
    let subject = "sandbox";
    match Status::of(Default::default()) {
        Ok(Status::Confining) => Finding::ok(subject, "Commands can be confined on this machine."),
        Ok(status) => match status.notice() {
            Some(notice) => Finding::note(subject, notice, "See docs/sandbox.md."),
            None => Finding::ok(
                subject,
                "The mode is `external`, so only secret variables are withheld.",
            ),
        },
        Err(error) => Finding::from_error(subject, error),
    }
}

/// Checks the database, and then each project in it.
pub fn check_data(cx: &Context) -> Vec<Finding> {
    check_database_and_projects(cx)
        .unwrap_or_else(|error| vec![Finding::from_error("database", error)])
}

fn check_database_and_projects(cx: &Context) -> Result<Vec<Finding>> {
    let Some(path) = &cx.settings.database else {
        return Ok(vec![Finding::note(
            "database",
            "The database is in memory, so nothing is saved.",
            "Unset AGENTFLOW_DB_PATH.",
        )]);
    };
    let name = path.display();
    if !cx.store.location().is_ready()? {
        return Ok(vec![if path.metadata().is_ok_and(|file| file.len() > 0) {
            let fix = "Run `agentflow status` in one of your projects to upgrade the database. \
                       The projects can be checked after that.";
            Finding::note("database", format!("{name} is in an older format."), fix)
        } else {
            Finding::ok("database", format!("{name} will be created on first use."))
        }]);
    }
    if let Some(damage) = cx.store.read(|db| db.integrity_errors())?.first() {
        let fix = "Close every program that uses agentflow, then replace the file with a copy \
                   made by `agentflow backup`.";
        return Ok(vec![Finding::problem(
            "database",
            format!("{name} is damaged: {damage}"),
            fix,
        )]);
    }
    let projects = cx.store.read(|db| db.namespaces())?;
    let checked = projects
        .iter()
        .flat_map(|namespace| check_project(cx, namespace));
    Ok([Finding::ok("database", format!("{name} is intact."))]
        .into_iter()
        .chain(checked)
        .collect())
}

/// Checks one project. Returns a single passing finding if nothing is wrong.
fn check_project(cx: &Context, namespace: &Namespace) -> Vec<Finding> {
    let subject = format!("project {}", namespace.id);
    let Some(workdir) = namespace.workdir() else {
        return vec![Finding::ok(&subject, "The project has no repository.")];
    };
    let repo = match project::repo(cx, namespace) {
        Ok(repo) => repo,
        Err(error) => {
            let delete_command = call_command(
                "namespace_delete",
                &json!({ "namespace_id": namespace.id, "confirm": "true" }),
            );
            let fix = format!(
                "{} If the repository no longer exists, delete the project with \
                 `{delete_command}`.",
                error.hint_for(Audience::Person)
            );
            return vec![Finding::problem(&subject, error.to_string(), fix)];
        }
    };
    let checker = ProjectChecker {
        cx,
        namespace,
        repo,
        subject: &subject,
    };
    let results = [
        checker.check_trust(),
        checker.check_sandbox(),
        checker.check_dags(),
        checker.check_unused_worktrees(),
    ];
    let mut findings: Vec<Finding> = results
        .into_iter()
        .flat_map(|found| found.unwrap_or_else(|error| vec![Finding::from_error(&subject, error)]))
        .collect();
    if findings.is_empty() {
        findings.push(Finding::ok(
            &subject,
            format!(
                "The database agrees with the repository at {}.",
                workdir.display()
            ),
        ));
    }
    findings
}

/// The shared inputs of the checks on one project.
struct ProjectChecker<'a> {
    cx: &'a Context,
    namespace: &'a Namespace,
    repo: Repo,
    subject: &'a str,
}

impl ProjectChecker<'_> {
    /// Reports if the project has turned the sandbox off, or a change to git's settings waits for a
    /// person.
    fn check_sandbox(&self) -> Result<Vec<Finding>> {
        self.repo.require_approved_settings()?;
        let status = sandbox::status(self.cx, self.namespace)?;
        let is_reported = status == Status::of(Default::default())?;
        let notice = status.notice().filter(|_| !is_reported);
        let note = |notice| Finding::note(self.subject, notice, "See docs/sandbox.md.");
        Ok(notice.map(note).into_iter().collect())
    }

    /// Compares the project's configuration, trees and workflows with the versions that the user
    /// has trusted.
    fn check_trust(&self) -> Result<Vec<Finding>> {
        let proposal = trust::propose(self.cx, self.namespace)?;
        let proposed = proposal.record;
        let trusted = proposal.current.unwrap_or_default();
        let fix = format!("Run `agentflow trust` in {}.", self.repo.root().display());
        Ok(
            if trusted.config.is_empty() && !proposed.config.is_empty() {
                vec![Finding::problem(
                    self.subject,
                    "agentflow.toml is not trusted, so calls that depend on its settings are \
                     refused.",
                    fix,
                )]
            } else if !proposed.config.lines().eq(trusted.config.lines()) {
                vec![Finding::problem(
                    self.subject,
                    "agentflow.toml has changed since it was trusted. The trusted version still \
                     applies.",
                    fix,
                )]
            } else if proposed.trees != trusted.trees || proposed.workflows != trusted.workflows {
                vec![Finding::note(
                    self.subject,
                    "The project's behavior trees or workflows have changed since they were \
                     trusted.",
                    fix,
                )]
            } else {
                Vec::new()
            },
        )
    }

    /// Checks the branch and the started tasks of every open DAG.
    fn check_dags(&self) -> Result<Vec<Finding>> {
        let ns = &self.namespace.id;
        let (dags, tasks) = self
            .cx
            .store
            .read(|db| Ok((db.dags(ns)?, db.tasks_with_checkouts(ns)?)))?;
        let mut findings = Vec::new();
        for dag in dags.iter().filter(|dag| !dag.has_ended()) {
            let started: Vec<&Task> = tasks.iter().filter(|task| task.dag_id == dag.id).collect();
            match workspace::dag_tip(&self.repo, dag) {
                _ if started.is_empty() => {}
                Ok(tip) => findings.extend(
                    started
                        .into_iter()
                        .filter_map(|task| self.check_task(task, dag, &tip)),
                ),
                Err(error) => findings.push(Finding::from_error(
                    &format!("{}, DAG {}", self.subject, dag.id),
                    error,
                )),
            }
        }
        Ok(findings)
    }

    /// Checks that a task's submitted commit and worktree match its state. `tip` is the latest
    /// commit on the DAG's branch.
    fn check_task(&self, task: &Task, dag: &Dag, tip: &CommitId) -> Option<Finding> {
        let subject = format!("{}, task {}", self.subject, task.id);
        let run_task_command = |verb: &str| {
            format!(
                "Run `{}`.",
                cli_command(&format!("task {verb}"), &task.id, "")
            )
        };
        let submitted = task
            .work
            .own_commit()
            .filter(|_| task.state == State::ReviewPending);
        match submitted {
            Some(commit) if !self.repo.has_commit(commit) => {
                let message =
                    format!("The commit under review, {commit}, is not in the repository.");
                return Some(Finding::problem(
                    &subject,
                    message,
                    run_task_command("rework"),
                ));
            }
            Some(commit) if self.repo.is_ancestor(commit, tip).unwrap_or(false) => {
                let message = format!(
                    "The task is still in review, but its work is already on {}.",
                    dag.branch
                );
                return Some(Finding::problem(
                    &subject,
                    message,
                    run_task_command("pass"),
                ));
            }
            _ if task.state.is_final() => return None,
            _ => {}
        }
        let error = workspace::open_worktree(&self.repo, task).err()?;
        match error.code {
            // A missing worktree matters only while the task is executing. Otherwise the worktree
            // is recreated when the task next starts.
            Code::NotFound => (task.state == State::Executing).then(|| {
                Finding::problem(
                    &subject,
                    "The task is executing, but its worktree no longer exists.",
                    run_task_command("retry"),
                )
            }),
            _ => Some(Finding::from_error(&subject, error)),
        }
    }

    /// Reports the worktree folders that no unfinished task uses, based on a dry run of `gc`.
    fn check_unused_worktrees(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let mut unfinished = self
            .cx
            .store
            .read(|db| db.tasks_with_checkouts(&self.namespace.id))?;
        unfinished.retain(|task| !task.state.is_final());
        for folder in upkeep::gc(self.cx, self.namespace, true)?.worktrees {
            let ns = &self.namespace.id;
            let path = folder.path.display();
            let works_there = |task: &Task| {
                task.work
                    .checkout
                    .iter()
                    .any(|checkout| checkout.worktree_path == folder.path)
            };
            let in_use = workspace::is_check_worktree_path(&folder.path)
                || unfinished.iter().any(works_there);
            let (message, fix) = match folder.outcome {
                GcOutcome::Removed => (
                    format!("{path} is no longer needed."),
                    format!("Run `agentflow gc --project {}`.", shell_quote(ns)),
                ),
                GcOutcome::Kept(_) if in_use => continue,
                GcOutcome::Kept(reason) => (
                    format!(
                        "{path} is not used by any unfinished task, but is kept because {}.",
                        reason.trim_end_matches('.')
                    ),
                    format!(
                        "If nothing else uses it, save what you need and run `git worktree remove \
                         {}`.",
                        shell_quote(&path.to_string())
                    ),
                ),
            };
            findings.push(Finding::note(self.subject, message, fix));
        }
        Ok(findings)
    }
}
