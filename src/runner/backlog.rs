//! `agentflow run --backlog`: takes each goal of the backlog to its own branch, one after the other.
//!
//! All goals run with one run id, so they share one budget. The state of the backlog is in its goals
//! and their DAGs, so a repeated command continues where the last one stopped. If that one was
//! killed, its budget continues too.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::event::{Event, RunInboxItem};
use super::options::{Interrupt, Options};
use super::planning::{self, Drafted};
use super::pull_request::{PushOptions, PushSummary, push};
use super::run;
use crate::error::{Action, Audience, Error, Result};
use crate::model::attempt::attempts_used;
use crate::model::cost::{Cost, RoleUsage};
use crate::model::goal::Goal;
use crate::model::job::{AgentRole, Subject};
use crate::model::plan::Request;
use crate::model::scheduler::Ending;
use crate::model::task::InboxKind;
use crate::model::text::dollars;
use crate::model::{BranchName, Dag, DagId, NamespaceId, TaskId};
use crate::ops::job::PlannerInput;
use crate::ops::plan::backlog::{self, OpenGoal};
use crate::ops::plan::markdown::{self, Origin, PlanArgs, RequestLock};
use crate::ops::{self, Context, pull_request, views};

/// How often `--stay` looks whether a person has acted.
const STAY_INTERVAL: Duration = Duration::from_secs(1);

/// The options that a backlog has besides those of a run.
pub struct BacklogOptions {
    /// The base of the new DAGs, or empty for the default.
    pub base: String,
    /// Whether each finished goal gets a pull request.
    pub push: bool,
}

/// The result of [`run_backlog`].
#[derive(Serialize)]
pub struct BacklogSummary {
    pub namespace_id: NamespaceId,
    pub result: Ending,
    /// The cost of this command's agents, and of those of the killed commands that it continues.
    #[serde(flatten)]
    pub cost: Cost,
    /// What the same agents have used.
    pub usage: BTreeMap<AgentRole, RoleUsage>,
    pub goals: Vec<GoalSummary>,
    /// Why the remaining goals were not started: a spent budget, or `agentflow stop`.
    pub stopped_because: Option<String>,
}

#[derive(Serialize)]
pub struct GoalSummary {
    pub goal_id: String,
    pub title: String,
    /// `None` if the command stopped before it reached this goal.
    pub result: Option<Ending>,
    pub dag_id: Option<DagId>,
    pub branch: Option<BranchName>,
    /// The address of the goal's pull request.
    pub pull_request: Option<String>,
    #[serde(rename = "needs")]
    pub inbox: Vec<RunInboxItem>,
    /// The DAG, if it is finished and only an outage of the forge kept it from being pushed.
    #[serde(skip)]
    unpushed: Option<Dag>,
    /// Whether the goal was edited or taken off the backlog while its planner worked.
    #[serde(skip)]
    is_outdated: bool,
    /// With `--stay`, the state in which the command left the goal, unless it is done.
    #[serde(skip)]
    last_state: Option<GoalState>,
}

/// The facts about a goal that change when a person acts on it.
#[derive(PartialEq)]
struct GoalState {
    goal: Option<Goal>,
    inbox: Vec<(InboxKind, TaskId)>,
}

/// Runs the backlog until each goal is done or needs a person, or no more agents may start.
pub fn run_backlog(
    cx: &Context,
    options: &Options,
    backlog_options: &BacklogOptions,
    interrupt: &Interrupt,
    tell: &mut dyn FnMut(Event),
) -> Result<BacklogSummary> {
    let ns = &options.namespace_id;
    let _lock = backlog::lock(cx, ns)?;
    let mut runner = BacklogRunner {
        cx,
        options: Options {
            stay: false,
            ..options.clone()
        },
        plan_args: PlanArgs {
            namespace_id: ns.clone(),
            base: backlog_options.base.clone(),
            will_run: true,
            is_quick: options.quick,
            ..PlanArgs::default()
        },
        push: backlog_options.push,
        stay: options.stay,
        stopped_because: None,
        has_waited: false,
        is_impatient: false,
        failed_plans: Vec::new(),
        interrupt,
        tell,
    };
    // The base is chosen once, because the user may switch branches during the night.
    let (base, _) = markdown::starting_point(cx, &runner.plan_args)?;
    runner.plan_args.base = base.to_string();
    if !runner.goals()?.is_empty() {
        (runner.tell)(Event::News(format!("Base: {base}")));
        let warnings = cx.take_warnings().into_iter();
        warnings.map(Event::Warning).for_each(&mut runner.tell);
    }
    runner.continue_budget()?;
    let mut goals = runner.take_each_goal()?;
    while options.stay && !runner.must_stop() && result_of(&goals) != Ending::Done {
        runner.wait_for_person(&goals)?;
        runner.options.retry = false;
        if !runner.must_stop() {
            goals = runner.take_each_goal()?;
        }
    }
    let spending = backlog::end_budget(cx, ns)?;
    Ok(BacklogSummary {
        namespace_id: ns.clone(),
        result: match result_of(&goals) {
            Ending::NeedsPerson if interrupt.is_raised() => Ending::Interrupted,
            result => result,
        },
        cost: spending.cost(),
        usage: spending.by_role,
        goals,
        stopped_because: runner.stopped_because,
    })
}

fn result_of(goals: &[GoalSummary]) -> Ending {
    match goals.iter().all(|goal| goal.result == Some(Ending::Done)) {
        true => Ending::Done,
        false => Ending::NeedsPerson,
    }
}

struct BacklogRunner<'a> {
    cx: &'a Context,
    options: Options,
    plan_args: PlanArgs,
    push: bool,
    stay: bool,
    stopped_because: Option<String>,
    /// Whether the current goal has met an outage.
    has_waited: bool,
    /// Whether an outage has outlasted `wait_out`, and no goal has been built since. The next goals
    /// then do not wait that long again.
    is_impatient: bool,
    /// The goals whose planners have used all their attempts, each with its error. `--stay` plans
    /// such a goal again only after it has been edited.
    failed_plans: Vec<(Goal, Error)>,
    interrupt: &'a Interrupt,
    tell: &'a mut dyn FnMut(Event),
}

impl BacklogRunner<'_> {
    fn must_stop(&self) -> bool {
        self.stopped_because.is_some() || self.interrupt.is_raised()
    }

    /// Takes what killed commands have spent off the budget. An agent that died with its command is
    /// not charged its share, because that is usually all that was left.
    fn continue_budget(&mut self) -> Result<()> {
        let Options {
            namespace_id,
            run_id,
            max_cost_usd,
            ..
        } = &mut self.options;
        let spent = backlog::join_budget(self.cx, namespace_id, run_id)?.cost_usd;
        if let Some((limit, spent)) = max_cost_usd.as_mut().zip(spent) {
            *limit = (*limit - spent).max(0.0);
            (self.tell)(Event::News(format!(
                "The last command was killed, so its budget continues: {} of --max-cost is left.",
                dollars(*limit)
            )));
        }
        Ok(())
    }

    fn may_start_agents(&mut self) -> Result<bool> {
        let Options {
            namespace_id,
            run_id,
            max_cost_usd,
            ..
        } = &self.options;
        let obstacle = ops::run::obstacle_to_any_job(self.cx, namespace_id, run_id, *max_cost_usd)?;
        self.stopped_because = obstacle.map(|it| format!("{} {}", it.reason, it.hint));
        Ok(!self.must_stop())
    }

    fn goals(&self) -> Result<Vec<OpenGoal>> {
        let ns = &self.options.namespace_id;
        self.cx.store.read(|db| backlog::runnable_goals(db, ns))
    }

    /// Takes each goal once. The backlog is read again each time, because it may change meanwhile.
    fn take_each_goal(&mut self) -> Result<Vec<GoalSummary>> {
        let mut taken: Vec<GoalSummary> = Vec::new();
        loop {
            let is_new = |open: &OpenGoal| taken.iter().all(|it| it.goal_id != open.goal.id);
            let Some(open) = self.goals()?.into_iter().find(is_new) else {
                break;
            };
            let mut summary = GoalSummary::of(&open);
            match self.take(open, &mut summary) {
                Ok(()) => {}
                Err(_) if self.interrupt.is_raised() => summary.result = Some(Ending::Interrupted),
                Err(error) => summary.stop_for(InboxKind::Halted, &error),
            }
            let is_halted = summary.inbox.iter().any(|it| it.kind == InboxKind::Halted);
            self.is_impatient |= std::mem::take(&mut self.has_waited) && is_halted;
            if self.stay && summary.result != Some(Ending::Done) {
                summary.last_state = Some(self.state_of(&summary)?);
            }
            taken.extend((!summary.is_outdated).then_some(summary));
        }
        self.push_after_outage(&mut taken)?;
        Ok(taken)
    }

    /// Plans, runs and pushes one goal, as far as that has not been done.
    fn take(&mut self, open: OpenGoal, summary: &mut GoalSummary) -> Result<()> {
        let cx = self.cx;
        let OpenGoal { goal, dag, .. } = &open;
        let is_built = match dag {
            Some(dag) => ops::run::is_built(cx, dag, self.options.final_review)?,
            None => false,
        };
        if let Some(question) = open.question.as_ref().filter(|_| !self.options.retry) {
            summary.stop_for_question(question);
            return Ok(());
        } else if !is_built && !self.may_start_agents()? {
            return Ok(());
        } else if !is_built {
            (self.tell)(Event::News(format!("Goal {}: {}", goal.id, goal.title)));
        }
        let dag = match dag {
            Some(dag) => dag.clone(),
            None => match self.plan(goal, summary)? {
                Some(dag) => dag,
                None => return Ok(()),
            },
        };
        summary.dag_id = Some(dag.id.clone());
        summary.branch = Some(dag.branch.clone());
        summary.result = Some(Ending::Done);
        if !is_built {
            let options = self.options_for(Some(&dag));
            let interrupt = self.interrupt;
            let ran = run(cx, &options, interrupt, &mut |event| self.show(event))?;
            self.is_impatient &= ran.landed.is_empty();
            summary.result = Some(ran.result);
            summary.inbox = ran.inbox;
        }
        let link = cx.store.read(|db| db.pull_request(&dag))?.link;
        summary.pull_request = link.map(|link| link.url);
        if self.push && summary.result == Some(Ending::Done) && pull_request::is_due(cx, &dag)? {
            // An outage of the forge must not hold up the next goal, so it is waited out at the end.
            self.push(dag, Duration::ZERO, summary)?;
        }
        Ok(())
    }

    /// Returns the goal's new DAG, or `None` if its planner gave no plan that can be used.
    fn plan(&mut self, goal: &Goal, summary: &mut GoalSummary) -> Result<Option<Dag>> {
        let cx = self.cx;
        let ns = &goal.namespace_id;
        let request = backlog::request_of(goal);
        let _lock = RequestLock::take(cx, ns, &request.text, || !self.interrupt.is_raised())?;
        // A command may have been killed after it stored the DAG, and before it promoted the goal.
        let dag_id = match markdown::open_plan_for(cx, &self.plan_args, &request.text)? {
            Some(stored) => Some(stored.dag_id),
            None => {
                if let Some((_, error)) = self.failed_plans.iter().find(|(it, _)| it == goal) {
                    return Err(error.clone());
                }
                let planned = self.draft_and_store(goal, request, summary);
                if let Err(error) = &planned
                    && self.planner_has_no_attempts_left()?
                {
                    self.failed_plans.push((goal.clone(), error.clone()));
                }
                backlog::set_aside_planners(cx, goal, &self.options.run_id)?;
                planned?
            }
        };
        let promote = |dag_id| backlog::promote(cx, ns, &goal.id, &dag_id);
        dag_id.map(promote).transpose()
    }

    fn planner_has_no_attempts_left(&self) -> Result<bool> {
        let ns = &self.options.namespace_id;
        let run_id = &self.options.run_id;
        let store = &self.cx.store;
        let attempts = store.read(|db| db.attempts_without_task(ns, &Subject::Goal, run_id))?;
        Ok(attempts_used(&attempts, AgentRole::Planner) >= self.options.attempts)
    }

    fn draft_and_store(
        &mut self,
        goal: &Goal,
        request: Request,
        summary: &mut GoalSummary,
    ) -> Result<Option<DagId>> {
        let cx = self.cx;
        let (branch, commit) = markdown::starting_point(cx, &self.plan_args)?;
        let input = PlannerInput {
            request,
            document: None,
            branch,
            commit,
            revision: None,
            commented_plan: None,
        };
        let options = &self.options_for(None);
        let interrupt = self.interrupt;
        let tell = &mut |event| self.show(event);
        let plan = match planning::draft(cx, options, interrupt, &input, tell)? {
            _ if !backlog::is_unchanged(cx, goal)? => {
                summary.is_outdated = true;
                return Ok(None);
            }
            Drafted::Plan(plan) => plan,
            Drafted::Question(question) => {
                summary.stop_for_question(&question);
                return backlog::record_question(cx, goal, &question).map(|()| None);
            }
            Drafted::Interrupted => {
                summary.result = Some(Ending::Interrupted);
                return Ok(None);
            }
        };
        let args = PlanArgs {
            plan,
            ..self.plan_args.clone()
        };
        let origin = Origin::Planner {
            request: &input.request,
            run_id: &options.run_id,
        };
        Ok(Some(markdown::store_from(cx, &args, origin)?.dag_id))
    }

    fn push(&mut self, dag: Dag, wait_out: Duration, summary: &mut GoalSummary) -> Result<()> {
        let push_options = PushOptions {
            wait_out: Some(wait_out),
            ..PushOptions::default()
        };
        let options = self.options_for(Some(&dag));
        let pushed = push(
            self.cx,
            &dag,
            &options,
            push_options,
            self.interrupt,
            self.tell,
        )?;
        summary.record_push(dag, pushed);
        Ok(())
    }

    /// Pushes the goals that met an outage of the forge. They wait for `wait_out` in total.
    fn push_after_outage(&mut self, goals: &mut [GoalSummary]) -> Result<()> {
        let configured = || ops::run::configured_wait_out(self.cx, &self.options.namespace_id);
        let wait_out = self.options.wait_out.map_or_else(configured, Ok)?;
        let started = Instant::now();
        for summary in goals {
            let Some(dag) = summary.unpushed.take() else {
                continue;
            };
            if let Err(error) = self.push(dag, wait_out.saturating_sub(started.elapsed()), summary)
            {
                summary.stop_for(InboxKind::Halted, &error);
            }
        }
        Ok(())
    }

    fn state_of(&self, summary: &GoalSummary) -> Result<GoalState> {
        let mut goals = self.goals()?.into_iter().map(|open| open.goal);
        let mut items = views::inbox(self.cx, &self.options.namespace_id)?.listed;
        items.retain(|it| Some(&it.dag_id) == summary.dag_id.as_ref());
        Ok(GoalState {
            goal: goals.find(|goal| goal.id == summary.goal_id),
            inbox: items.into_iter().map(|it| (it.kind, it.task_id)).collect(),
        })
    }

    /// Waits until the backlog or the inbox changes.
    fn wait_for_person(&mut self, goals: &[GoalSummary]) -> Result<()> {
        let state = |runner: &Self| {
            let inbox = views::inbox(runner.cx, &runner.options.namespace_id)?.listed;
            let items = inbox.into_iter().map(|it| (it.kind, it.dag_id, it.task_id));
            let goals = runner.goals()?.into_iter().map(|open| open.goal);
            Ok::<_, Error>((Vec::from_iter(items), Vec::from_iter(goals)))
        };
        let before = state(self)?;
        // A person may already have acted on a goal while the later ones were being built.
        for summary in goals {
            if let Some(last_state) = &summary.last_state
                && *last_state != self.state_of(summary)?
            {
                return Ok(());
            }
        }
        let items = goals.iter().flat_map(|goal| goal.inbox.clone());
        (self.tell)(Event::Staying(items.collect()));
        while !self.interrupt.is_raised() && state(self)? == before {
            self.interrupt.sleep(STAY_INTERVAL);
        }
        Ok(())
    }

    fn options_for(&self, dag: Option<&Dag>) -> Options {
        let no_wait = self.is_impatient.then_some(Duration::ZERO);
        Options {
            dag_id: dag.map(|dag| dag.id.clone()),
            wait_out: no_wait.or(self.options.wait_out),
            ..self.options.clone()
        }
    }

    fn show(&mut self, event: Event) {
        self.has_waited |= matches!(event, Event::Waiting(_));
        (self.tell)(event);
    }
}

impl GoalSummary {
    fn of(OpenGoal { goal, dag, .. }: &OpenGoal) -> Self {
        Self {
            goal_id: goal.id.clone(),
            title: goal.title.clone(),
            result: None,
            dag_id: dag.as_ref().map(|dag| dag.id.clone()),
            branch: dag.as_ref().map(|dag| dag.branch.clone()),
            pull_request: None,
            inbox: Vec::new(),
            unpushed: None,
            is_outdated: false,
            last_state: None,
        }
    }

    fn record_push(&mut self, dag: Dag, pushed: PushSummary) {
        self.result = Some(pushed.result);
        self.pull_request = pushed.link.map(|link| link.url);
        self.inbox = pushed.inbox;
        self.unpushed = pushed.met_outage.then_some(dag);
    }

    fn stop_for(&mut self, kind: InboxKind, error: &Error) {
        let suggested = error.hint.action().filter(|it| **it != Action::Repeat);
        self.result = Some(Ending::NeedsPerson);
        self.inbox = vec![RunInboxItem {
            kind,
            task_id: None,
            reason: error.to_string(),
            hint: error.hint_for(Audience::Person),
            action: suggested.cloned().unwrap_or(Action::RunBacklog),
        }];
    }

    fn stop_for_question(&mut self, question: &str) {
        let goal_id = self.goal_id.clone();
        let answer = Action::AnswerGoal { goal_id }.introduced_by("To answer,");
        let asked = Error::invalid(format!("The planner asks: {question}"), answer);
        self.stop_for(InboxKind::Question, &asked);
    }
}
