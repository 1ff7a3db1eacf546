//! Puts a job's agent into the sandbox. It builds the rules for the agent's commands, gives the agent
//! the base's host settings, and watches an agent that is not confined.

use std::collections::BTreeMap;
use std::path::Path;

use super::lifecycle::Job;
use crate::agents::{Commands, Launch};
use crate::config::host;
use crate::error::{Result, shell_quote};
use crate::git::{AgentWatch, Repo};
use crate::model::CommitId;
use crate::model::text::short_list;
use crate::ops::workspace::{Recipient, WorktreeEnvironment};
use crate::sandbox::{Access, Permission};

impl Job {
    /// Returns the rules for the commands of an agent in `worktree`.
    pub(super) fn command_rules(&self, worktree: &Repo) -> Result<Commands> {
        let runtime = &self.spec.runtime;
        let environment = WorktreeEnvironment::of(&self.cx, &self.namespace.id, worktree.root())?;
        let variables = environment.variables(Recipient::Command)?;
        let has_own_variables = variables != environment.variables(Recipient::AgentCli)?;
        let policy = match runtime.is_sandboxed() {
            true => Some(self.repo.sandbox()?.policy(
                worktree.root(),
                Access::Worktree,
                &variables,
            )),
            false => None,
        };
        let mut variables = BTreeMap::from_iter(variables);
        variables.extend(policy.iter().flat_map(|it| it.variables.set.clone()));
        let startup_file = has_own_variables
            .then(|| worktree.save_private_file("shell-startup", &startup_script(&variables)))
            .transpose()?;
        Ok(Commands {
            may_run_anything: runtime.may_run_anything(),
            policy,
            variables,
            startup_file,
            agentflow: host::own_binary()?,
        })
    }

    /// Gives `worktree` the host settings of the base branch, until
    /// [`Repo::restore_host_settings`]. Returns a section for the briefing if any of them differed.
    pub(super) fn use_base_host_settings(&self, worktree: &Repo) -> Result<String> {
        let paths = worktree.use_host_settings_of(&self.base_of(worktree)?)?;
        if paths.is_empty() {
            return Ok(String::new());
        }
        Ok(format!(
            "\n\n## Settings of agent CLIs\nWhile you run, these files are as on the base branch: \
             {}. This checkout's own versions are in {}. Each comes back when you exit, unless you \
             have written the file yourself.",
            short_list(&paths),
            worktree.host_settings_folder().display()
        ))
    }

    /// Returns the latest commit in `worktree` that no agent of this DAG has written.
    fn base_of(&self, worktree: &Repo) -> Result<CommitId> {
        let head = worktree.head_commit()?;
        let fork = match self.fork_from_base(&head)? {
            None if self.spec.dag_id.is_none() && self.spec.commit.is_some() => Some(head),
            fork => fork,
        };
        fork.map_or_else(|| self.repo.head_commit(), Ok)
    }

    /// Starts to watch the repository, unless the sandbox protects it from this agent. If there is
    /// no sandbox at all, that is recorded for the report.
    pub(super) fn watch_if_unconfined(
        &mut self,
        worktree: &Repo,
        launch: &Launch,
    ) -> Result<Option<AgentWatch>> {
        let notice = self.spec.runtime.sandbox_status.notice();
        self.attempt.remarks.sandbox_warnings.extend(notice);
        let files = launch
            .commands
            .policy
            .as_ref()
            .and_then(|it| it.files.as_ref());
        let protects =
            |path: &Path| files.is_some_and(|it| it.permission(path) != Permission::Write);
        if protects(&self.repo.state_dir()) && self.spec.runtime.adapter.keeps_to_policy(launch) {
            return Ok(None);
        }
        worktree.watch_agent(&self.attempt.agent_id).map(Some)
    }

    /// Tells the person what the watched agent has done outside its task, now and in the report.
    pub(super) fn report_stray_changes(&mut self, worktree: &Repo, watch: &AgentWatch) {
        let role = self.spec.role.as_seen_by_agent();
        let agent = match self.spec.subject.task_id() {
            Some(task_id) => format!("The {role} of {task_id}"),
            None => format!("The {role}"),
        };
        match worktree.stray_changes(watch, &agent) {
            Ok(warnings) => {
                warnings.iter().for_each(|warning| self.cx.warn(warning));
                self.attempt.remarks.sandbox_warnings.extend(warnings);
            }
            Err(error) => self.cx.warn_about(&error),
        }
    }
}

/// Returns a script that sets `variables` in a shell that runs an agent's command. It does nothing
/// in a shell that runs a file, because that file may be the agent CLI's launcher.
fn startup_script(variables: &BTreeMap<String, String>) -> String {
    let export = |(name, value): (&String, &String)| match name.as_str() {
        "PATH" if cfg!(windows) => {
            format!("export PATH=\"$(cygpath -p {})\"\n", shell_quote(value))
        }
        _ => format!("export {}\n", shell_quote(&format!("{name}={value}"))),
    };
    let exports: String = variables.iter().map(export).collect();
    format!("case $-${{ZSH_VERSION:+c}} in *[cs]*)\nunset BASH_ENV\n{exports}esac\n")
}
