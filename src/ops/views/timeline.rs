//! A DAG's timeline: the jobs, checks and waits of each of its runs, and what their agents used.

use std::collections::BTreeMap;

use serde::Serialize;

use super::feed::{FeedEntry, feed};
use crate::error::Result;
use crate::model::attempt::{Attempt, Decision, Outcome};
use crate::model::check::TimedCheck;
use crate::model::cost::{Cost, RoleUsage, Spending};
use crate::model::job::AgentRole;
use crate::model::journal::Action;
use crate::model::text::clip;
use crate::model::{DagId, NamespaceId, TaskId, Timestamp};
use crate::ops::Context;
use crate::store::FeedArgs;

/// How many of the DAG's latest journal entries are read.
const MAX_ENTRIES: usize = 20_000;
/// How many of a run's latest spans are listed. Its usage counts all of them.
const MAX_SPANS: usize = 500;
const MAX_DETAIL_BYTES: usize = 300;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Timeline {
    /// What all of the DAG's agents have used.
    total: UsageByRole,
    /// Oldest first.
    runs: Vec<TimelineRun>,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct UsageByRole {
    #[serde(flatten)]
    cost: Cost,
    roles: BTreeMap<AgentRole, RoleUsage>,
}

/// One run, with everything that began since the end of the run before it, such as its planner.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TimelineRun {
    /// `None` for what has happened since the last run.
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    /// Why the run ended.
    ending: String,
    usage: UsageByRole,
    spans: Vec<TimelineSpan>,
    spans_total: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct TimelineSpan {
    #[serde(flatten)]
    kind: SpanKind,
    /// Empty if the span is about the whole DAG.
    task_id: TaskId,
    started_at: Timestamp,
    /// `None` if it has not ended.
    ended_at: Option<Timestamp>,
    detail: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
enum SpanKind {
    Job {
        attempt_id: i64,
        role: AgentRole,
        outcome: Outcome,
        decision: Option<Decision>,
        has_failed_evidence: bool,
        cost_usd: Option<f64>,
    },
    Check {
        name: String,
        passed: bool,
    },
    Wait {
        cause: WaitCause,
    },
    Amendment,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum WaitCause {
    Outage,
    Question,
    Parked,
    RedBranch,
}

pub fn timeline(cx: &Context, ns: &NamespaceId, id: &DagId) -> Result<Timeline> {
    let of_dag = FeedArgs {
        dag_id: id.clone(),
        limit: MAX_ENTRIES,
        ..FeedArgs::default()
    };
    let entries = feed(cx, ns, &of_dag)?;
    let (attempts, checks, spending) = cx.store.read(|db| {
        Ok((
            db.attempts_of_dag(ns, id)?,
            db.timed_checks(ns, id)?,
            db.spending_of_dag(ns, id)?,
        ))
    })?;
    let mut spans: Vec<TimelineSpan> = attempts.iter().map(job_span).collect();
    spans.extend(checks.into_iter().map(check_span));
    spans.extend((0..entries.len()).filter_map(|at| journal_span(&entries[at..], &attempts)));
    spans.sort_by_key(|span| span.started_at);

    let mut runs = runs_in(&entries);
    let ends: Vec<Timestamp> = runs.iter().filter_map(|run| run.ended_at).collect();
    let run_at = |time: Timestamp| ends.partition_point(|end| *end < time);
    for span in spans {
        runs[run_at(span.started_at)].spans.push(span);
    }
    for (index, run) in runs.iter_mut().enumerate() {
        let own = attempts.iter().filter(|it| run_at(it.started_at) == index);
        run.usage = spending_of(own).into();
        run.spans_total = run.spans.len();
        run.spans.drain(..run.spans_total.saturating_sub(MAX_SPANS));
    }
    runs.retain(|run| run.started_at.is_some() || !run.spans.is_empty());
    Ok(Timeline {
        total: spending.into(),
        runs,
    })
}

/// Returns the runs that have ended, followed by exactly one that has not. That one may not have
/// started either.
fn runs_in(entries: &[FeedEntry]) -> Vec<TimelineRun> {
    let mut runs = Vec::new();
    let mut open = TimelineRun::default();
    for entry in entries {
        match entry.kind {
            Action::RunStarted => open.started_at = open.started_at.or(Some(entry.at)),
            Action::RunEnded => runs.push(TimelineRun {
                ended_at: Some(entry.at),
                ending: entry.reason.clone(),
                ..std::mem::take(&mut open)
            }),
            _ => {}
        }
    }
    runs.push(open);
    runs
}

fn job_span(attempt: &Attempt) -> TimelineSpan {
    let verdict = attempt.verdict.as_ref();
    TimelineSpan {
        kind: SpanKind::Job {
            attempt_id: attempt.id,
            role: attempt.role,
            outcome: attempt.outcome,
            decision: verdict.map(|verdict| verdict.decision),
            has_failed_evidence: verdict.is_some_and(|it| it.assessment.failures().count() > 0),
            cost_usd: attempt.usage.cost_usd,
        },
        task_id: attempt.subject.task_id().cloned().unwrap_or_default(),
        started_at: attempt.started_at,
        ended_at: attempt.ended_at,
        detail: clip(attempt.own_text(), MAX_DETAIL_BYTES).into_owned(),
    }
}

fn check_span(check: TimedCheck) -> TimelineSpan {
    TimelineSpan {
        kind: SpanKind::Check {
            name: check.name,
            passed: check.passed,
        },
        task_id: check.task_id,
        started_at: check.started_at,
        ended_at: Some(check.ended_at),
        detail: String::new(),
    }
}

/// Returns the span that begins with the first of `entries`, if that is a wait or an amendment.
fn journal_span(entries: &[FeedEntry], attempts: &[Attempt]) -> Option<TimelineSpan> {
    let (entry, later) = entries.split_first()?;
    let next = |actions: &[Action]| {
        let ends_it = |other: &&FeedEntry| {
            matches!(other.kind, Action::Closed | Action::Merged)
                || (other.task_id == entry.task_id && actions.contains(&other.kind))
        };
        later.iter().find(ends_it).map(|other| other.at)
    };
    let wait = |cause, ended_at| (SpanKind::Wait { cause }, ended_at);
    let (kind, ended_at) = match entry.kind {
        Action::Amended => (SpanKind::Amendment, Some(entry.at)),
        Action::Asked => wait(
            WaitCause::Question,
            next(&[Action::Answered, Action::Cancelled]),
        ),
        Action::Parked => wait(
            WaitCause::Parked,
            next(&[Action::Freed, Action::Overruled, Action::Cancelled]),
        ),
        Action::WentRed => wait(WaitCause::RedBranch, next(&[Action::WentGreen])),
        Action::Waited if entry.task_id.is_empty() => {
            // The journal has no entry for an outage's end, but work goes on then.
            let resumed = attempts
                .iter()
                .find(|it| it.started_at > entry.at && it.outcome != Outcome::LaunchFailed);
            let resumed = resumed.map(|attempt| attempt.started_at);
            let ends = resumed.into_iter().chain(next(&[Action::RunEnded]));
            wait(WaitCause::Outage, ends.min())
        }
        _ => return None,
    };
    Some(TimelineSpan {
        kind,
        task_id: entry.task_id.clone(),
        started_at: entry.at,
        ended_at,
        detail: clip(&entry.reason, MAX_DETAIL_BYTES).into_owned(),
    })
}

fn spending_of<'a>(attempts: impl Iterator<Item = &'a Attempt>) -> Spending {
    let mut spending = Spending::default();
    for attempt in attempts.filter(|attempt| attempt.was_launched) {
        let role = spending.by_role.entry(attempt.role).or_default();
        role.agents += 1;
        role.usage += attempt.usage;
        if let Some(usd) = attempt.unreported_usd
            && attempt.outcome != Outcome::Running
        {
            *spending.unreported_usd.get_or_insert(0.0) += usd;
        }
    }
    spending
}

impl From<Spending> for UsageByRole {
    fn from(spending: Spending) -> Self {
        Self {
            cost: spending.cost(),
            roles: spending.by_role,
        }
    }
}
