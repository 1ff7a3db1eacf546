//! What a run that has come to rest makes of that: done, interrupted, or a person needed, for whom it may stay.

use std::time::{Duration, Instant};

use super::state::{Conductor, Whole};
use crate::error::{Action, Result};
use crate::model::Counts;
use crate::model::task::InboxKind;
use crate::model::text::cli_command;
use crate::ops::attempt::{self, Outlook};
use crate::runner::branch::Branch;
use crate::runner::event::{Ending, Event, RunNeed, Summary};
use crate::runner::jobs::Aside;
use crate::runner::needs;
use crate::runner::outages::Outages;
use crate::runner::purse::Purse;
use crate::runner::suspects::Suspects;

const POLL: Duration = Duration::from_millis(200);
/// A person who logs in or mends a file leaves no trace in the database, so a run that stays tries again by itself.
const TRY_ANYWAY: Duration = Duration::from_secs(60);

impl Conductor<'_, '_> {
    /// What only this run knows is recorded first, so that `status` names every cause.
    pub(super) fn summarise(&mut self, outlook: &Outlook) -> Result<Summary> {
        let (cx, record) = (self.cx, &self.run.record);
        let dag = cx
            .store
            .read(|db| db.dag(&record.namespace.id, &record.dag.id))?;
        let listed = needs::listed(cx, &dag)?
            .into_iter()
            .filter(|need| need.kind != InboxKind::Halted);
        let listed: Vec<RunNeed> = listed.map(RunNeed::from).collect();
        let is_empty = outlook.counts == Counts::default();
        let is_finished = dag.has_ended()
            || outlook.prospects.is_empty() && !is_empty && !matches!(self.whole, Whole::Open(_));
        let is_red = listed.iter().any(|need| need.kind == InboxKind::Red);
        let (result, needs) =
            if is_finished && !is_red && (self.branch.is_settled() || dag.has_ended()) {
                (Ending::Done, Vec::new())
            } else if self.run.interrupt.is_raised() && self.stopped.is_none() {
                (Ending::Interrupted, Vec::new())
            } else {
                let mut own = self.own_needs(outlook);
                if is_empty {
                    let command = cli_command("task add --dag", &dag.id, "") + " TITLE";
                    own.push(RunNeed {
                        action: Action::AddTask {
                            dag_id: Some(dag.id.to_string()),
                        },
                        ..RunNeed::halted("The DAG has no tasks.", format!("Add one: `{command}`."))
                    });
                } else if own.is_empty() && listed.is_empty() {
                    let hint =
                        "A leader-default tree of your own needs dispatch_task and monitor_tasks.";
                    own.push(RunNeed::halted(
                        "Tasks remain, but the leader tree started no agent on them.",
                        hint,
                    ));
                }
                match own.first() {
                    Some(first) => record.halt(cx, needs::as_detail(&own), first.action.clone())?,
                    None => record.lift_halt(cx)?,
                }
                (Ending::NeedsPerson, [own, listed].concat())
            };
        Ok(Summary {
            namespace_id: dag.namespace_id.clone(),
            has_ended: dag.has_ended(),
            branch: dag.branch.to_string(),
            dag_id: dag.id,
            result,
            progress: self.progress,
            landed: self.landed.clone(),
            needs,
            final_review: if let Whole::Settled(review) = &self.whole {
                Some(review.clone())
            } else {
                None
            },
        })
    }

    fn own_needs(&self, outlook: &Outlook) -> Vec<RunNeed> {
        let stopped = self.stopped.as_ref().map(|refusal| RunNeed {
            action: Action::ReleaseStop,
            ..refusal.into()
        });
        let halt = stopped
            .or(self.halt.clone())
            .or_else(|| self.purse()?.halt());
        let refusals = self
            .leader
            .failure
            .iter()
            .chain(self.workflows.refused.values())
            .map(RunNeed::from);
        let of_whole = if let Whole::Open(need) = &self.whole {
            need.clone()
        } else {
            None
        };
        halt.into_iter()
            .chain(of_whole)
            .chain(refusals)
            .chain(needs::of_tasks(outlook, &self.jobs))
            .collect()
    }

    /// With `--stay`, waits until there is reason to look again. Nothing that a person does can refill the budget.
    pub(super) fn stays_for_a_person(&mut self, summary: &Summary) -> Result<bool> {
        let (cx, run) = (self.cx, self.run);
        let can_be_helped =
            !run.interrupt.is_raised() && self.purse().and_then(Purse::halt).is_none();
        if !run.options.stay || summary.result != Ending::NeedsPerson || !can_be_helped {
            return Ok(false);
        }
        if std::mem::replace(&mut self.stays_for, summary.needs.clone()) != summary.needs {
            (self.tell)(Event::Staying(summary.needs.clone()));
        }
        if let Some(notifier) = &mut self.notifier {
            notifier.tell_of_new_needs(cx, run, &self.jobs)?;
        }
        self.live.is_waiting_for_person = true;
        self.publish()?;
        let tip = || attempt::branch_tip(cx, &run.record.namespace, &run.record.dag);
        let (mut watch, began, first_tip) = (cx.store.watch()?, Instant::now(), tip());
        // Somebody may have acted between the last round and the start of this watch.
        let now_listed: Vec<RunNeed> = needs::listed(cx, &run.record.dag)?
            .into_iter()
            .map(RunNeed::from)
            .collect();
        let mut has_acted = summary
            .needs
            .iter()
            .any(|need| need.kind != InboxKind::Halted && !now_listed.contains(need));
        while !has_acted && !run.interrupt.is_raised() && began.elapsed() < TRY_ANYWAY {
            self.tell_progress();
            std::thread::sleep(POLL);
            has_acted = watch.changed()? || tip() != first_tip;
        }
        self.forget_obstacles();
        if matches!(self.branch, Branch::Red(_)) && began.elapsed() >= TRY_ANYWAY {
            self.branch = Branch::InDoubt;
        }
        self.live.is_waiting_for_person = false;
        Ok(true)
    }

    fn forget_obstacles(&mut self) {
        self.jobs
            .aside
            .retain(|_, aside| matches!(aside, Aside::UntilGreen));
        self.workflows.refused.clear();
        (self.halt, self.suspects, self.outages) =
            (None, Suspects::default(), Outages::new(self.run.wait_out));
    }

    /// Leaves the end on record and tells of it, also when the run itself failed.
    pub(super) fn close(&mut self, ended: Result<Summary>) -> Result<Summary> {
        let (cx, record) = (self.cx, &self.run.record);
        let count = format!(
            "{} of {} tasks are done.",
            self.progress.done, self.progress.total
        );
        let words = match &ended {
            Ok(Summary {
                result: Ending::Done,
                ..
            }) => count,
            Ok(Summary {
                result: Ending::Interrupted,
                ..
            }) => format!("It was interrupted. {count}"),
            Ok(Summary {
                result: Ending::NeedsPerson,
                ..
            }) => format!("A person is needed. {count}"),
            Err(error) => format!("It failed. {error}"),
        };
        let recorded = match &ended {
            Ok(Summary {
                result: Ending::NeedsPerson,
                ..
            }) => Ok(()),
            Ok(_) => record.lift_halt(cx),
            Err(error) => record.halt(cx, error.to_string(), RunNeed::from(error).action),
        };
        let recorded = recorded.and(record.end(cx, words, self.progress.cost_usd));
        if let Some(mut notifier) = self.notifier.take() {
            notifier.tell_of_new_needs(cx, self.run, &self.jobs).ok();
            notifier.tell_of_end(cx, self.run);
        }
        ended.and_then(|summary| recorded.map(|()| summary))
    }
}
