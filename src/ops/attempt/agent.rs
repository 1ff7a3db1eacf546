//! An agent's process and its record, whatever it is started for.

use std::path::Path;
use std::time::{Duration, Instant};

use super::order::Order;
use super::record::log_path;
use super::setback::Setback;
use crate::agents::{AgentFailure, AgentReport, Closing, Launch, Outage, OutageKind};
use crate::error::{Error, Fault, Result};
use crate::model::attempt::{AgentRole, Attempt, Outcome, Remarks};
use crate::model::live_run::Activity;
use crate::model::{DeclaredRoute, Timestamp, random_id};
use crate::ops::Context;
use crate::ops::base::children::ChildSupervisor;
use crate::ops::workspace::operation;
use crate::process;
use crate::store::Db;

/// An agent that fails sooner than this has hardly begun.
const AT_ONCE: Duration = Duration::from_secs(15);
/// An agent that has cost something and lasted this long was at work.
const AT_WORK: Duration = Duration::from_secs(60);

pub(super) struct Agent {
    pub cx: Context,
    pub order: Order,
    pub attempt: Attempt,
    provider: String,
    /// Named after the agent. While it lives, nobody takes the attempt for abandoned.
    keeper: ChildSupervisor,
}

/// What an agent that ended well has said. None of it is redacted.
pub struct Answer {
    pub last_words: String,
    pub closing: Closing,
    /// The tool calls that it was refused.
    pub denied: Vec<String>,
}

impl Agent {
    /// Records the attempt. That comes before any claim, so that a crash never leaves one that nothing explains.
    pub fn enlist(cx: &Context, order: Order) -> Result<Self> {
        let agent_id = random_id(&format!("{}-", order.role))?;
        let keeper = ChildSupervisor::named(cx, &agent_id)?;
        let (attempt, provider) = cx.store.write(|tx| {
            let route = route(tx, &order)?;
            let attempt = Attempt {
                id: 0,
                namespace_id: order.namespace_id.clone(),
                dag_id: order.dag_id.clone(),
                task_id: order.task_id.clone(),
                role: order.role,
                runtime: order.runtime.name.clone(),
                model: route.model,
                agent_id: agent_id.into(),
                started_at: Timestamp::now(),
                ended_at: None,
                outcome: Outcome::Running,
                summary: String::new(),
                commit: None,
                cost_usd: None,
                verdict: None,
                remarks: Remarks::default(),
                lost_race: None,
                counts_toward_limit: true,
            };
            Ok((
                Attempt {
                    id: tx.add_attempt(&attempt, &order.run_id)?,
                    ..attempt
                },
                route.provider,
            ))
        })?;
        Ok(Self {
            cx: cx.clone(),
            order,
            attempt,
            provider,
            keeper,
        })
    }

    /// Whether Ctrl-C, a cancelled call or the emergency stop wants it to end.
    pub fn is_told_to_stop(&self) -> bool {
        let Context { call, store, .. } = &self.cx;
        call.shutting_down()
            || call.cancelled()
            || store
                .read(|db| db.stopped_since())
                .is_ok_and(|since| since.is_some())
    }

    /// Runs it in `dir` to its end. `is_overtaken` is asked several times a second.
    pub fn run(
        &mut self,
        dir: &Path,
        briefing: String,
        is_overtaken: &mut dyn FnMut() -> bool,
    ) -> Result<Answer, Setback> {
        if self.is_told_to_stop() {
            return Err(Setback::Interrupted);
        }
        self.cx.call.allow_later_calls();
        let launch = self.launch(dir, briefing);
        let command = self.command(&launch)?;
        self.order.overseer.enters(match self.order.role {
            AgentRole::Worker => Activity::Working,
            AgentRole::Reviewer => Activity::Reviewing,
            AgentRole::Planner => Activity::Planning,
        });
        let child = self.keeper.spawn(&command).map_err(cannot_start)?;
        let began = Instant::now();
        let mut ended_for = Setback::Interrupted;
        let mut should_continue = |tool_call: &str| {
            if !tool_call.is_empty() {
                self.cx.call.progress(tool_call);
            }
            if is_overtaken() {
                ended_for = Setback::Overtaken;
                return false;
            }
            !self.is_told_to_stop()
        };
        let adapter = self.order.runtime.adapter;
        let report = adapter.converse(&launch, child, &mut should_continue);
        let lasted = began.elapsed();
        self.keeper.end_children();

        let AgentReport {
            final_message: last_words,
            usage,
            denied,
            failure,
            ..
        } = report;
        let cost_usd = usage.cost_usd;
        self.attempt.cost_usd = [self.attempt.cost_usd, cost_usd]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
        let has_cost = cost_usd.is_some_and(|cost| cost > 0.0);
        Err(match failure {
            None => {
                return Ok(Answer {
                    closing: Closing::parse(&last_words),
                    last_words,
                    denied,
                });
            }
            Some(AgentFailure::Stopped) => ended_for,
            Some(AgentFailure::TimedOut) => Setback::TimedOut(self.order.time_limit),
            // Without a cost, no share would ever be smaller than the last.
            Some(AgentFailure::OverBudget) if has_cost && launch.is_limited_by_its_share() => {
                Setback::ShareSpent
            }
            Some(AgentFailure::OverBudget) => Setback::failed("It reached its cost limit."),
            Some(AgentFailure::Outage(outage)) => Setback::Outage {
                outage,
                after_work: has_cost && lasted >= AT_WORK,
            },
            Some(AgentFailure::Failed(why)) => Setback::Failed {
                why,
                at_once: lasted < AT_ONCE,
            },
        })
    }

    fn launch(&self, dir: &Path, briefing: String) -> Launch {
        let Self { order, attempt, .. } = self;
        Launch {
            briefing,
            may_edit: order.role == AgentRole::Worker,
            needs_verdict: order.role == AgentRole::Reviewer,
            time_limit: order.time_limit,
            model: Some(attempt.model.clone()).filter(|model| !model.is_empty()),
            budget_usd: order.budget_usd,
            ..order.runtime.launch_in(dir)
        }
    }

    fn command(&self, launch: &Launch) -> Result<process::Command, Setback> {
        let Self {
            cx, order, attempt, ..
        } = self;
        let invocation = order
            .runtime
            .adapter
            .invocation(launch)
            .map_err(cannot_start)?;
        let slot = operation::slot(cx, &launch.dir).map_err(Setback::of_refusal)?;
        let env = [
            ("AGENTFLOW_ROLE", order.role.to_string()),
            ("AGENTFLOW_NAMESPACE_ID", order.namespace_id.to_string()),
            ("AGENTFLOW_DAG_ID", order.dag_id.to_string()),
            ("AGENTFLOW_TASK_ID", order.task_id.to_string()),
            ("AGENTFLOW_AGENT_ID", attempt.agent_id.to_string()),
            ("AGENTFLOW_PROVIDER", self.provider.clone()),
            ("AGENTFLOW_MODEL", attempt.model.clone()),
            ("AGENTFLOW_SLOT", slot.to_string()),
            (
                "AGENTFLOW_MAX_COST_USD",
                order
                    .budget_usd
                    .map(|share| share.to_string())
                    .unwrap_or_default(),
            ),
        ];
        let python_path = operation::python_path(cx, &order.namespace_id, &launch.dir)
            .map_err(Setback::of_refusal)?;
        let env = env
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .chain(python_path);
        Ok(process::Command {
            argv: invocation.argv,
            dir: launch.dir.clone(),
            env: env.chain(invocation.env).collect(),
            stdin: invocation.stdin.into_bytes(),
            // The adapter keeps the time, so that the agent can be asked to stop first.
            timeout: Duration::MAX,
            log: log_path(cx, attempt),
        })
    }
}

fn cannot_start(error: Error) -> Setback {
    match error.fault {
        Some(Fault::NeedsPerson) | None => Setback::Outage {
            outage: Outage::new(OutageKind::Program, error.to_string()),
            after_work: false,
        },
        Some(_) => Setback::of_refusal(error),
    }
}

/// A task's declaration is for its worker; any other agent has only its persona's.
fn route(db: &Db, order: &Order) -> Result<DeclaredRoute> {
    let ns = &order.namespace_id;
    let task = if order.role == AgentRole::Worker {
        Some(db.task(ns, &order.task_id)?)
    } else {
        None
    };
    let worker = match order
        .persona
        .as_ref()
        .or(task.as_ref().map(|task| &task.assigned_worker))
    {
        Some(id) => db.find_worker(ns, id)?,
        None => None,
    };
    let (of_task, of_worker) = (
        task.map(|task| task.metadata),
        worker.map(|worker| worker.profile.metadata),
    );
    Ok(DeclaredRoute::of_task_or_worker(
        &of_task.unwrap_or_default(),
        &of_worker.unwrap_or_default(),
    ))
}
