//! Runs a job's agent: prepares its checkout, launches it, watches it, charges its cost, and
//! classifies how it ended.

use std::path::Path;
use std::time::{Duration, Instant};

use super::lifecycle::Job;
use super::role::{Checkout, Reply, Role, RoleBriefing};
use crate::agents::{self, Adapter, AgentFailure, AgentReport, Closing, Launch, OutageKind};
use crate::error::{Error, Result};
use crate::git::{KeepList, Repo};
use crate::model::attempt::Attempt;
use crate::model::job::{AgentRole, FailureKind, JobFailure, Obstacle, Outage, Resource};
use crate::model::live_run::Activity;
use crate::model::runtime::CostReporting;
use crate::model::task::Change;
use crate::model::{Task, Timestamp};
use crate::ops::attempt;
use crate::ops::base::change;
use crate::ops::workspace::{self, Recipient, WorktreeEnvironment, operation};
use crate::process::Command;
use crate::store::Db;

/// An agent that fails sooner than this, with no answer from its model, has failed at launch.
const LAUNCH_PHASE: Duration = Duration::from_secs(15);
/// If an agent has used its model and has run for this long, any earlier outage had ended.
const REAL_WORK: Duration = Duration::from_secs(60);
impl Job {
    /// Launches an agent in `role`, and returns what the role reads from its reply.
    pub(super) fn ask<R: Role>(&mut self, role: &R) -> Result<R::Answer, JobFailure> {
        if self.is_resumed {
            return Err(JobFailure::WorkOutdated);
        }
        self.repo.require_approved_settings()?;
        let briefing = role.briefing(self)?;
        let checkout = role.checkout(self)?;
        let temporary =
            attempt::temporary_checkout_path(&self.namespace, &self.repo, &self.attempt);
        let dir = match &checkout {
            Checkout::Editable(worktree, _) | Checkout::Protected(worktree, _) => worktree.root(),
            Checkout::Temporary(_) => &temporary,
        };
        let may_edit = matches!(checkout, Checkout::Editable(..));
        let reply = self
            .prepare(&checkout, dir, R::NEEDS_SETUP)
            .and_then(|()| self.run_in(dir, may_edit, briefing, R::ACTIVITY));
        // This also follows a failure, because the next attempt may use the same worktree.
        let cleanup = match &checkout {
            Checkout::Editable(..) if matches!(reply, Err(JobFailure::Superseded(_))) => Ok(()),
            Checkout::Editable(worktree, branch) => worktree.return_to_branch(branch),
            Checkout::Protected(_, task_id) => {
                attempt::set_changes_aside(&self.cx, &self.repo, &self.attempt, task_id)
            }
            Checkout::Temporary(_) => {
                workspace::remove_check_worktree(&self.cx, &self.repo, dir).map(drop)
            }
        };
        cleanup.unwrap_or_else(|error| self.cx.warn_about(&error));
        role.read_reply(self, reply?)
    }

    fn prepare(
        &self,
        checkout: &Checkout,
        dir: &Path,
        needs_setup: bool,
    ) -> Result<(), JobFailure> {
        match checkout {
            Checkout::Editable(..) => {}
            Checkout::Protected(..) => self
                .cx
                .store
                .write(|tx| tx.mark_reviewer_in_task_worktree(self.attempt.id))?,
            Checkout::Temporary(commit) => {
                let copy = &self.spec.runtime.copy;
                let keep = KeepList { copy, cache: &[] };
                let worktree = self.repo.clean_checkout(dir, commit, keep)?.checkout;
                if needs_setup {
                    self.run_setups(&worktree, dir)?;
                }
                self.restore_base_instructions(dir)?;
            }
        }
        Ok(())
    }

    /// Runs the agent in the checkout at `dir`, with the base's host settings.
    fn run_in(
        &mut self,
        dir: &Path,
        may_edit: bool,
        mut briefing: RoleBriefing,
        activity: Activity,
    ) -> Result<Reply, JobFailure> {
        let worktree = self.repo.open_worktree(dir)?;
        let run = || {
            briefing.body += &self.use_base_host_settings(&worktree)?;
            let launch = self.launch_settings(&worktree, may_edit, briefing)?;
            let watch = self.watch_if_unconfined(&worktree, &launch)?;
            let variables = watch.iter().flat_map(|watch| watch.variables()).collect();
            let reply = self.run_agent(&launch, variables, activity);
            if let Some(watch) = watch {
                self.report_stray_changes(&worktree, &watch);
            }
            reply
        };
        let reply = run();
        self.repo.restore_link(dir)?;
        worktree.restore_host_settings()?;
        reply
    }

    fn launch_settings(
        &self,
        worktree: &Repo,
        may_edit: bool,
        briefing: RoleBriefing,
    ) -> Result<Launch> {
        let failure = self.last_failure.as_ref();
        let failure = failure.map(|reason| format!("\n\n## Why the last attempt failed\n{reason}"));
        // A tree may ask more than once. The agents then share the job's part of the budget.
        let spent = self.attempt.usage.cost_usd.unwrap_or(0.0);
        let share = self.spec.supervision.allowance.share_usd();
        let mut launch = Launch {
            briefing: briefing.body + &failure.unwrap_or_default() + &briefing.instructions,
            may_edit,
            commands: self.command_rules(worktree)?,
            time_limit: self.spec.time_limit,
            needs_verdict: self.spec.role.as_seen_by_agent() == AgentRole::Reviewer,
            model: Some(self.attempt.model.clone()).filter(|model| !model.is_empty()),
            budget_usd: share.map(|share| (share - spent).max(0.0)),
            ..self.spec.runtime.launch_in(worktree.root())
        };
        launch.allow.extend(briefing.commands);
        Ok(launch)
    }

    /// Runs the agent with these further `variables` until it ends, and ends whatever it left
    /// running.
    fn run_agent(
        &mut self,
        launch: &Launch,
        variables: Vec<(String, String)>,
        activity: Activity,
    ) -> Result<Reply, JobFailure> {
        if self.is_told_to_stop() {
            return Err(JobFailure::Interrupted);
        }
        self.cx.call.allow_later_calls();
        let mut command = self.command(launch)?;
        command.env.extend(variables);
        // The charge for a lost cost is stored in advance, in case this process is killed.
        let charge = self
            .reports_cost()?
            .then(|| launch.budget_usd.unwrap_or(0.0));
        let launched = Attempt {
            was_launched: true,
            unreported_usd: charge,
            ..self.attempt.clone()
        };
        self.cx.store.write(|tx| tx.save_attempt(&launched))?;
        let child = self
            .children
            .spawn(&command)
            .map_err(|error| self.cannot_start(error))?;
        self.attempt.was_launched = true;
        self.begins(activity);

        let launched_at = Instant::now();
        let mut watch = Watch::new(self);
        let mut stopped_for = JobFailure::Interrupted;
        let mut should_continue = |latest_tool_call: &str| {
            if !latest_tool_call.is_empty() {
                self.cx
                    .call
                    .progress(&self.secrets.redact(latest_tool_call));
            }
            watch
                .poll()
                .map_err(|failure| stopped_for = failure)
                .is_ok()
        };
        let report = self
            .spec
            .runtime
            .adapter
            .converse(launch, child, &mut should_continue);
        let duration = launched_at.elapsed();
        self.children.end_children();

        let AgentReport {
            final_message,
            usage,
            denied,
            failure,
            model_answered,
        } = report;
        let is_cost_lost = usage.cost_usd.is_none()
            && failure
                .as_ref()
                .is_some_and(|it| !matches!(it, AgentFailure::Outage(_)));
        let has_cost = usage.cost_usd.is_some_and(|cost| cost > 0.0);
        // The user's own program may have reported its first cost while this agent was running.
        let is_charged = is_cost_lost && self.reports_cost().unwrap_or(charge.is_some());
        self.attempt.unreported_usd = is_charged.then(|| launch.budget_usd.unwrap_or(0.0));
        self.attempt.usage += usage;
        let Some(failure) = failure else {
            return Ok(Reply {
                closing: Closing::parse(&final_message),
                final_message,
                denied,
            });
        };
        Err(match failure {
            AgentFailure::Stopped => stopped_for,
            AgentFailure::TimedOut => self.timed_out("The agent"),
            // Without a reported cost, the next share would be no smaller than this one.
            AgentFailure::OverBudget if has_cost && launch.is_limited_by_its_share() => {
                JobFailure::ShareSpent
            }
            AgentFailure::OverBudget => JobFailure::failed("The agent reached its cost limit."),
            AgentFailure::Outage(mut outage) => {
                // An agent that is confined whole may have had its login withheld.
                if outage.kind == OutageKind::Login
                    && let Some(cause) = command.confinement.explain_failure(&outage.message)
                {
                    outage.message += &format!("\n{cause}");
                }
                self.outage(outage, model_answered && duration >= REAL_WORK)
            }
            AgentFailure::Failed(reason) if duration < LAUNCH_PHASE && !model_answered => {
                JobFailure::Failed {
                    reason,
                    kind: FailureKind::AtLaunch,
                }
            }
            AgentFailure::Failed(reason) => JobFailure::failed(reason),
        })
    }

    /// Returns whether the runtime normally reports its cost. For the user's own program, that is
    /// known once it has done so.
    fn reports_cost(&self) -> Result<bool> {
        let runtime = &self.spec.runtime;
        match runtime.cost_reporting() {
            CostReporting::Enforced | CostReporting::AtEnd => Ok(true),
            CostReporting::Never => Ok(false),
            CostReporting::Unknown => self
                .cx
                .store
                .read(|db| db.has_reported_cost(&self.namespace.id, &runtime.name)),
        }
    }

    fn command(&self, launch: &Launch) -> Result<Command, JobFailure> {
        let Self {
            cx, spec, attempt, ..
        } = self;
        let invocation = spec.runtime.adapter.invocation(launch);
        let invocation = invocation.map_err(|error| self.cannot_start(error))?;
        let text = |value: Option<String>| value.unwrap_or_default();
        let variables = [
            ("AGENTFLOW_ROLE", spec.role.as_seen_by_agent().to_string()),
            ("AGENTFLOW_NAMESPACE_ID", spec.namespace_id.to_string()),
            (
                "AGENTFLOW_DAG_ID",
                text(spec.dag_id.as_ref().map(ToString::to_string)),
            ),
            (
                "AGENTFLOW_TASK_ID",
                text(spec.subject.task_id().map(ToString::to_string)),
            ),
            ("AGENTFLOW_AGENT_ID", attempt.agent_id.to_string()),
            ("AGENTFLOW_PROVIDER", self.provider.clone()),
            ("AGENTFLOW_MODEL", attempt.model.clone()),
            (
                "AGENTFLOW_SLOT",
                operation::slot(cx, &launch.dir)?.to_string(),
            ),
            (
                "AGENTFLOW_MAX_COST_USD",
                text(launch.budget_usd.map(|usd| usd.to_string())),
            ),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value));
        let recipient = match spec.runtime.adapter {
            Adapter::Command => Recipient::UserProgram,
            _ => Recipient::AgentCli,
        };
        let of_worktree = WorktreeEnvironment::of(cx, &spec.namespace_id, &launch.dir)?;
        Ok(Command {
            argv: invocation.argv,
            dir: launch.dir.clone(),
            env: variables
                .into_iter()
                .chain(of_worktree.variables(recipient)?)
                .chain(invocation.env)
                .collect(),
            stdin: invocation.stdin.into_bytes(),
            // The adapter enforces the time limit, so that the agent can first be asked to stop.
            timeout: Duration::MAX,
            log: attempt::log_path(cx, attempt),
            secrets: self.secrets.clone(),
            confinement: invocation.confinement,
        })
    }

    /// Builds the failure for something, such as "The agent", that has reached the time limit.
    pub(super) fn timed_out(&self, what: &str) -> JobFailure {
        let limit = humantime::format_duration(self.spec.time_limit);
        JobFailure::Failed {
            reason: format!("{what} was ended at its time limit of {limit}."),
            kind: FailureKind::TimedOut,
        }
    }

    fn cannot_start(&self, error: Error) -> JobFailure {
        match JobFailure::from(error) {
            JobFailure::NeedsPerson(obstacle, _) => self.outage(
                agents::Outage::new(OutageKind::Program, obstacle.reason),
                false,
            ),
            other => other,
        }
    }

    /// Classifies an agent's failure to reach its model.
    fn outage(&self, outage: agents::Outage, follows_work: bool) -> JobFailure {
        let name = &self.spec.runtime.name;
        let resource = Resource::Runtime(name.clone());
        let (problem, hint) = match outage.kind {
            OutageKind::Limit => ("is at a usage limit", None),
            OutageKind::Service => ("cannot reach its model service", None),
            OutageKind::Login => (
                "is not logged in",
                Some(format!("Start {name} yourself and log in.")),
            ),
            OutageKind::Program => (
                "cannot be started",
                Some(format!("Install {name}, or correct agentflow.toml.")),
            ),
        };
        let reason = format!("{name} {problem}. {}", outage.message);
        if let Some(hint) = hint {
            return JobFailure::NeedsPerson(Obstacle::new(reason, hint), Some(resource));
        }
        let now = Timestamp::now();
        JobFailure::Outage(Outage {
            resource,
            reason,
            reset: outage
                .resets_at
                .filter(|at| *at > now)
                .map(|at| (at, at.since(now))),
            follows_work,
        })
    }
}

/// Watches a job while it waits, for its agent or for its turn to land. It keeps the task from
/// becoming stale, and notices when the job must end.
pub(super) struct Watch<'a> {
    job: &'a Job,
    last_heartbeat: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self {
            job,
            last_heartbeat: Instant::now(),
        }
    }

    /// Fails if the job must end. Call this several times a second.
    pub fn poll(&mut self) -> Result<(), JobFailure> {
        let Job {
            cx, spec, attempt, ..
        } = self.job;
        if let Some(task_id) = spec.subject.task_id()
            && self.last_heartbeat.elapsed() >= spec.runtime.stale_after / 3
        {
            self.last_heartbeat = Instant::now();
            let heartbeat =
                |_: &Db, task: &Task| Ok(attempt.has_claim_on(task).then_some(Change::Heartbeat));
            change::decide_and_apply(cx, &spec.namespace_id, task_id, &cx.author(""), heartbeat)
                .ok();
        }
        let interrupted = || {
            self.job
                .is_told_to_stop()
                .then_some(JobFailure::Interrupted)
        };
        self.job
            .lost_claim()
            .or_else(interrupted)
            .map_or(Ok(()), Err)
    }
}
