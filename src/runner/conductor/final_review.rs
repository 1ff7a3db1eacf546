//! Once every task is done: the review of the whole, and what its verdict means for the run.

use super::state::{Conductor, Whole};
use crate::error::{Action, Result};
use crate::model::plan::FinalReview;
use crate::model::provenance::CommitRange;
use crate::model::text::{cli_command, pluralize};
use crate::model::{Dag, DagStatus};
use crate::ops::attempt::final_review::{self, FinalStanding};
use crate::ops::attempt::{AgentRole, Outlook};
use crate::runner::branch::Branch;
use crate::runner::consult::{Consultation, Consulted, consult};
use crate::runner::event::{Event, RunNeed};

impl Conductor<'_, '_> {
    /// Answers whether it did anything, after which the DAG must be read again.
    pub(super) fn review_the_whole(&mut self, outlook: &Outlook) -> Result<bool> {
        let (cx, record) = (self.cx, &self.run.record);
        let ns = &record.namespace.id;
        let (dag, goal) = cx.store.read(|db| {
            Ok((
                db.dag(ns, &record.dag.id)?,
                db.plan_goal(ns, &record.dag.id)?,
            ))
        })?;
        let is_wanted = self.run.options.final_review.unwrap_or(goal.is_some());
        let is_built = DagStatus::of(&outlook.counts) == DagStatus::Done
            && matches!(self.branch, Branch::Green(_));
        let may_retry = std::mem::take(&mut self.may_retry_findings);
        self.whole = Whole::NotInQuestion;
        if !is_wanted || !is_built || dag.has_ended() {
            return Ok(false);
        }
        self.whole = match final_review::standing(cx, &record.namespace, &dag)? {
            FinalStanding::Settled(review) => Whole::Settled(review),
            FinalStanding::Rejected(review) if may_retry => {
                (self.tell)(Event::Judged(final_review::retry(cx, &dag, review)?));
                return Ok(true);
            }
            FinalStanding::Rejected(review) => Whole::Open(Some(rejection(&dag, &review))),
            FinalStanding::Due(span) => {
                self.missed_verdicts
                    .retain(|(commit, _)| *commit == span.tip);
                if self.missed_verdicts.len() < self.run.options.attempts && self.may_start() {
                    return self.ask_for_verdict(&dag, span).map(|()| true);
                }
                Whole::Open(self.lack_of_verdict(&dag))
            }
        };
        Ok(false)
    }

    fn ask_for_verdict(&mut self, dag: &Dag, span: CommitRange) -> Result<()> {
        let (cx, run) = (self.cx, self.run);
        let (_, runtime) = run.options.runtimes(cx)?;
        let consultation = Consultation {
            dag_id: dag.id.clone(),
            role: AgentRole::Reviewer,
            commit: &span.tip,
            title: "the whole change",
            briefing: &final_review::briefing(
                cx,
                &run.record.namespace,
                dag,
                &span,
                run.reviewer.as_ref(),
                &runtime,
            )?,
            allow: vec![final_review::diff_command(&span)],
            number: self.missed_verdicts.len() + 1,
        };
        match consult(cx, run.options, &run.interrupt, &consultation, self.tell)? {
            Consulted::Answered(attempt, _) => {
                let Some(verdict) = attempt.verdict else {
                    return Ok(());
                };
                (self.tell)(Event::Judged(final_review::record(
                    cx, dag, span.tip, verdict,
                )?));
            }
            Consulted::Failed(why) => self.missed_verdicts.push((span.tip, why)),
            Consulted::Halted(need) => self.halt = Some(need),
            Consulted::Interrupted => {}
        }
        Ok(())
    }

    fn lack_of_verdict(&self, dag: &Dag) -> Option<RunNeed> {
        let (_, why) = self.missed_verdicts.get(self.run.options.attempts - 1)?;
        let attempts = pluralize(self.missed_verdicts.len(), "attempt");
        let command = cli_command("run --dag", &dag.id, "");
        let hint =
            format!("Try again with `{command}`, or go without it by adding --no-final-review.");
        Some(RunNeed {
            action: Action::RunDag {
                dag_id: Some(dag.id.to_string()),
                retry: false,
            },
            ..RunNeed::halted(
                format!("The final review gave no verdict in {attempts}. {why}"),
                hint,
            )
        })
    }
}

fn rejection(dag: &Dag, review: &FinalReview) -> RunNeed {
    let (command, merge) = (
        cli_command("run --retry --dag", &dag.id, ""),
        cli_command("dag merge", &dag.id, ""),
    );
    let hint = format!(
        "Give its findings one more task with `{command}`, or take the branch as it is with `{merge}`."
    );
    RunNeed {
        action: Action::RunDag {
            dag_id: Some(dag.id.to_string()),
            retry: true,
        },
        ..RunNeed::halted(
            format!("The final review still asks for rework: {}", review.reason),
            hint,
        )
    }
}
