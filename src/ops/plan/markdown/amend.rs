//! Amendments: words with which the user changes a DAG after it was planned.
//!
//! 1. [`record_for_planner`] stores the words. Every later briefing has them, and the last final
//!    review is void. The amendment is now *pending*: no run starts a new task or finishes the DAG.
//! 2. Whoever has the [`AmendmentLock`] reads the pending amendments with [`Pending::read`], and
//!    gives them to a planner.
//! 3. [`Pending::apply`] changes the tasks and marks the amendments as planned, in one transaction.
//!
//! If step 2 fails or is interrupted, the amendments stay pending, and the next `amend` or `run`
//! plans them. [`record_as_task`] is a single step that needs no planner.

use super::difference::{Difference, Writer};
use super::{PlanOutcome, Revision, plan_or_blank, title_of};
use crate::error::{Code, Error, Result};
use crate::model::journal::{Action, Entry, Subject};
use crate::model::plan::{Amendment, MAX_BYTES, Plan, Request, StoredPlan};
use crate::model::text::clip;
use crate::model::{CommitId, Dag, Timestamp};
use crate::ops::base::locks::AmendmentLock;
use crate::ops::base::project;
use crate::ops::plan::{dag, task};
use crate::ops::{Context, workspace};
use crate::store::{Db, Tx};

/// The maximum length of an amendment's text in the journal.
const MAX_JOURNAL_BYTES: usize = 2_000;

/// Adds `text` to the user's words as a pending amendment. Repeating the latest amendment adds
/// nothing, so an interrupted command can be repeated.
///
/// Returns the DAG's lock, unless another command is planning an amendment.
pub fn record_for_planner(cx: &Context, dag: &Dag, text: &str) -> Result<Option<AmendmentLock>> {
    // The lock comes first, so that a live run never takes the amendment for an abandoned one.
    let lock = AmendmentLock::try_take(cx, dag)?;
    cx.store.write(|tx| {
        let (stored, _) = with_amendment(cx, tx, dag, text)?;
        tx.save_plan(&stored)
    })?;
    Ok(lock)
}

/// Like [`record_for_planner`], but the amendment becomes one new task, without a planner.
pub fn record_as_task(cx: &Context, dag: &Dag, text: &str) -> Result<PlanOutcome> {
    cx.store.write(|tx| {
        let (mut stored, index) = with_amendment(cx, tx, dag, text)?;
        let mut added = Vec::new();
        // The replies to an earlier planner of this amendment are in the task's briefing.
        let amendments = &mut stored.request.amendments[index..];
        if amendments[0].is_pending() {
            added.push(task::add_from_text(cx, tx, dag, &amendments[0].text)?.id);
            for amendment in amendments {
                amendment.planned_at.get_or_insert(Timestamp::now());
            }
            tx.save_plan(&stored)?;
        }
        Ok(PlanOutcome {
            added,
            ..PlanOutcome::unchanged(tx, dag)?
        })
    })
}

/// Adds the cost of the planners that the run has started to the DAG's cost.
pub fn charge_planners(cx: &Context, dag: &Dag, run_id: &str) -> Result<()> {
    cx.store
        .write(|tx| tx.assign_planner_attempts(&dag.namespace_id, run_id, &dag.id))
}

/// Returns the DAG's plan with `text` as its latest amendment, and the index of that amendment.
fn with_amendment(cx: &Context, tx: &Tx, dag: &Dag, text: &str) -> Result<(StoredPlan, usize)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let amendment = Amendment {
        text: text.trim().to_owned(),
        is_reply: false,
        planned_at: None,
    };
    let mut stored = amendable_plan(cx, tx, dag)?;
    let amendments = &stored.request.amendments;
    let latest = amendments.iter().rposition(|earlier| !earlier.is_reply);
    let repeated = latest.filter(|index| amendments[*index].text == amendment.text);
    let index = repeated.unwrap_or(amendments.len());
    if repeated.is_none() {
        add(cx, tx, &mut stored, amendment)?;
    }
    Ok((stored, index))
}

/// Returns the DAG's plan, if the caller may amend it.
fn amendable_plan(cx: &Context, db: &Db, dag: &Dag) -> Result<StoredPlan> {
    cx.guard_not_spawned("amend a DAG")?;
    dag::guard_open(&db.dag(&dag.namespace_id, &dag.id)?)?;
    plan_or_blank(db, dag)
}

/// Validates an amendment, appends it to `stored` and writes its journal entry.
fn add(cx: &Context, tx: &Tx, stored: &mut StoredPlan, amendment: Amendment) -> Result<()> {
    if amendment.text.is_empty() {
        return Err(Error::invalid(
            "The amendment is blank.",
            "Say what should change, as in `agentflow amend \"limit by API key, not by IP\"`.",
        ));
    }
    let amendments = &mut stored.request.amendments;
    let earlier_bytes: usize = amendments.iter().map(|earlier| earlier.text.len()).sum();
    if earlier_bytes + amendment.text.len() > MAX_BYTES {
        return Err(Error::new(
            Code::LimitExceeded,
            "The DAG's amendments would be larger than the limit of 4 MiB in total.",
            "Give only the part that matters, such as the end of a log.",
        ));
    }
    let reason = clip(&amendment.text, MAX_JOURNAL_BYTES).into_owned();
    amendments.push(amendment);
    write_journal(cx, tx, stored, reason)
}

fn write_journal(cx: &Context, tx: &Tx, stored: &StoredPlan, reason: String) -> Result<()> {
    let subject = Subject::Dag(stored.dag_id.clone());
    let entry = Entry::now(subject, Action::Amended, cx.author(reason));
    tx.touch_dag(&stored.namespace_id, &stored.dag_id, entry.at)?;
    tx.append_to_journal(&stored.namespace_id, [entry])
}

/// Gives the DAG the revised plan's title, if its own title came from the earlier goal. The title
/// heads the report, and the amendment may have made it false.
fn update_title(tx: &Tx, dag: &Dag, earlier_goal: &str, plan: &Plan) -> Result<()> {
    let mut dag = tx.dag(&dag.namespace_id, &dag.id)?;
    if earlier_goal.contains(&dag.title) && plan.goal.contains(&plan.title) {
        dag.title = title_of(plan);
        tx.save_dag(&dag)?;
    }
    Ok(())
}

/// A DAG's pending amendments, with everything that a planner needs for them.
pub struct Pending<'a> {
    dag: &'a Dag,
    /// All of the user's words. Amendments that are recorded later are not planned with these.
    pub request: Request,
    pub revision: Revision,
    /// The tip of the DAG's branch.
    pub commit: CommitId,
}

impl<'a> Pending<'a> {
    /// Returns `None` if no amendment is pending.
    pub fn read(cx: &Context, _: &'a AmendmentLock, dag: &'a Dag) -> Result<Option<Self>> {
        let (namespace, stored, revision) = cx.store.read(|db| {
            let stored = amendable_plan(cx, db, dag)?;
            let revision = Revision::read(db, dag, &stored)?;
            Ok((db.namespace(&dag.namespace_id)?, stored, revision))
        })?;
        if !stored.request.amendments.iter().any(Amendment::is_pending) {
            return Ok(None);
        }
        Ok(Some(Self {
            dag,
            request: stored.request,
            revision,
            // The branch is read after the tasks, so it has every task that is shown as done.
            commit: workspace::landed_tip(&project::repo(cx, &namespace)?, dag)?,
        }))
    }

    /// Records what the user typed in reply to the planner. Read the amendments again afterwards.
    pub fn add_reply(self, cx: &Context, text: String) -> Result<()> {
        cx.store.write(|tx| {
            let mut stored = amendable_plan(cx, tx, self.dag)?;
            add(cx, tx, &mut stored, Amendment::reply(text))?;
            tx.save_plan(&stored)
        })
    }

    /// Changes the DAG's tasks to match the planner's revised plan. Returns `None`, and changes
    /// nothing, if one of the amendments has been made a task of its own meanwhile.
    pub fn apply(self, cx: &Context, revised: &str) -> Result<Option<PlanOutcome>> {
        let dag = self.dag;
        let plan = Plan::parse(revised)?;
        let outcome = cx.store.write(|tx| {
            let mut stored = amendable_plan(cx, tx, dag)?;
            if !stored
                .request
                .amendments
                .starts_with(&self.request.amendments)
            {
                return Ok(None);
            }
            let writer = Writer::Reviser(&self.revision);
            let mut difference = Difference::between(tx, dag, &stored.task_links(), &plan, writer)?;
            difference.store(cx, tx, dag)?;
            stored.links = std::mem::take(&mut difference.links);
            if !plan.goal.is_empty() {
                update_title(tx, dag, &stored.goal, &plan)?;
                stored.goal.clone_from(&plan.goal);
            }
            let count = self.request.amendments.len();
            stored.request.mark_planned(count, Timestamp::now());
            tx.save_plan(&stored)?;
            PlanOutcome::of(tx, dag, difference).map(Some)
        })?;
        plan.warnings.iter().for_each(|warning| cx.warn(warning));
        Ok(outcome)
    }

    /// Takes these amendments back, because the user rejected the revised plan. Returns their texts.
    pub fn withdraw(self, cx: &Context) -> Result<Vec<String>> {
        cx.store.write(|tx| {
            let mut stored = amendable_plan(cx, tx, self.dag)?;
            let planned_with = ..self.request.amendments.len();
            let amendments = &mut stored.request.amendments;
            let withdrawn = amendments.extract_if(planned_with, |amendment| amendment.is_pending());
            let texts = withdrawn.map(|amendment| amendment.text).collect();
            let reason = "The revised plan was rejected, so the amendment is withdrawn.";
            write_journal(cx, tx, &stored, reason.into())?;
            tx.save_plan(&stored).map(|()| texts)
        })
    }
}
