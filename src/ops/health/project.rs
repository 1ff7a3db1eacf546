//! The doctor's look at one project: what is trusted, and whether the record and the repository agree.

use serde_json::json;

use super::Finding;
use crate::error::{Code, Result, Voice};
use crate::git::Repo;
use crate::model::text::{call_command, command_on, shell_word};
use crate::model::{CommitId, Dag, Namespace, State, Task};
use crate::ops::base::{project, trust};
use crate::ops::upkeep::{self, Fate};
use crate::ops::{Context, workspace};

pub fn check(cx: &Context, namespace: &Namespace) -> Vec<Finding> {
    let subject = format!("project {}", namespace.id);
    let Some(workdir) = namespace.workdir() else {
        return vec![Finding::fine(&subject, "It has no repository.")];
    };
    let examine = |repo: Repo| {
        let project = Project {
            cx,
            namespace,
            repo,
            subject: &subject,
        };
        let checks = [project.trust(), project.dags(), project.orphans()];
        checks
            .into_iter()
            .flat_map(|found| found.unwrap_or_else(|error| vec![Finding::failed(&subject, error)]))
            .collect()
    };
    let mut findings: Vec<Finding> = project::repo(cx, namespace).map_or_else(
        |error| {
            let forget = call_command(
                "namespace_delete",
                &json!({ "namespace_id": namespace.id, "confirm": "true" }),
            );
            vec![Finding::problem(
                &subject,
                &error.message,
                format!(
                    "{} If it is gone for good, run `{forget}`.",
                    error.hint_in(Voice::Person)
                ),
            )]
        },
        examine,
    );
    if findings.is_empty() {
        findings.push(Finding::fine(
            &subject,
            format!("Its record agrees with {}.", workdir.display()),
        ));
    }
    findings
}

struct Project<'a> {
    cx: &'a Context,
    namespace: &'a Namespace,
    repo: Repo,
    subject: &'a str,
}

impl Project<'_> {
    fn trust(&self) -> Result<Vec<Finding>> {
        let proposal = trust::propose(self.cx, self.namespace)?;
        let (now, trusted) = (proposal.record, proposal.current.unwrap_or_default());
        let fix = format!("Run `agentflow trust` in {}.", self.repo.root().display());
        Ok(if trusted.config.is_empty() && !now.config.is_empty() {
            vec![Finding::problem(
                self.subject,
                "agentflow.toml is not trusted, so what it governs is refused.",
                fix,
            )]
        } else if !now.config.lines().eq(trusted.config.lines()) {
            vec![Finding::problem(
                self.subject,
                "agentflow.toml has changed; the trusted version still applies.",
                fix,
            )]
        } else if now.trees != trusted.trees || now.workflows != trusted.workflows {
            vec![Finding::note(
                self.subject,
                "Its trees or workflows differ from the trusted ones.",
                fix,
            )]
        } else {
            Vec::new()
        })
    }

    fn dags(&self) -> Result<Vec<Finding>> {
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
                        .filter_map(|task| self.task(task, dag, &tip)),
                ),
                Err(error) => findings.push(Finding::failed(
                    &format!("{}, DAG {}", self.subject, dag.id),
                    error,
                )),
            }
        }
        Ok(findings)
    }

    fn task(&self, task: &Task, dag: &Dag, tip: &CommitId) -> Option<Finding> {
        let subject = format!("{}, task {}", self.subject, task.id);
        let transition = |verb: &str| {
            format!(
                "Run `{}`.",
                command_on(&format!("task {verb}"), &task.id, "")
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
                return Some(Finding::problem(&subject, message, transition("rework")));
            }
            Some(commit) if self.repo.is_ancestor(commit, tip).unwrap_or(false) => {
                let message = format!(
                    "It is in review, but its work is on {} already.",
                    dag.branch
                );
                return Some(Finding::problem(&subject, message, transition("pass")));
            }
            _ if task.state.is_final() => return None,
            _ => {}
        }
        let fault = workspace::open_worktree(&self.repo, task).err()?;
        match fault.code {
            // Any other task gets its worktree back when it next starts.
            Code::NotFound => (task.state == State::Executing).then(|| {
                Finding::problem(
                    &subject,
                    "It is executing, but its worktree is gone.",
                    transition("retry"),
                )
            }),
            _ => Some(Finding::failed(&subject, fault)),
        }
    }

    fn orphans(&self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let mut unfinished = self
            .cx
            .store
            .read(|db| db.tasks_with_checkouts(&self.namespace.id))?;
        unfinished.retain(|task| !task.state.is_final());
        for folder in upkeep::gc(self.cx, self.namespace, true)?.worktrees {
            let (ns, path) = (&self.namespace.id, folder.path.display());
            let works_there = |task: &Task| {
                task.work
                    .checkout
                    .iter()
                    .any(|it| it.worktree_path == folder.path)
            };
            let in_use =
                workspace::is_scratch_path(&folder.path) || unfinished.iter().any(works_there);
            let (message, fix) = match folder.fate {
                Fate::Removed => (
                    format!("{path} is no longer needed."),
                    format!("Run `agentflow gc --project {}`.", shell_word(ns)),
                ),
                Fate::Kept(_) if in_use => continue,
                Fate::Kept(reason) => (
                    format!(
                        "{path} is orphaned, and kept because {}.",
                        reason.trim_end_matches('.')
                    ),
                    format!(
                        "If nothing else uses it, save what you need and run `git worktree remove {}`.",
                        shell_word(&path.to_string())
                    ),
                ),
            };
            findings.push(Finding::note(self.subject, message, fix));
        }
        Ok(findings)
    }
}
