//! Keeps the records of a DAG's run, so that `status`, the board, the journal and `notify` all say
//! what the run is doing and why it stopped.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::driver::{Activities, Monitor};
use super::event::{Event, RunInboxItem, Summary};
use super::notifier::Notifier;
use super::options::Run;
use crate::error::{Action, Audience, Result};
use crate::model::job::{JobResult, JobSuccess, Obstacle, Subject};
use crate::model::live_run::{Activity, LiveJob, LiveRun, Wait};
use crate::model::scheduler::{Ending, NextStep, Snapshot, Status};
use crate::model::task::{FailedLanding, InboxKind, LandingFailure};
use crate::model::text::{failure_excerpt, short_list};
use crate::model::{TaskId, Timestamp};
use crate::ops::job::final_review::Standing;
use crate::ops::run::{self, Observer, Question, RunRecord};
use crate::ops::views::{self, InboxItem};

/// How often a change of activity is published. Each time is a write to the database, and many
/// activities are over sooner.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(500);
/// The maximum length of one cause in the journal entry for the run's end.
const MAX_CAUSE_BYTES: usize = 300;
const CHANGELOG_NAMES: [&str; 5] = ["changelog", "changes", "history", "news", "release_notes"];

/// The [`Monitor`] of a DAG.
pub struct Reporter<'a> {
    run: &'a Run<'a>,
    record: &'a RunRecord,
    pub observer: Observer<'a>,
    notifier: Option<Notifier>,
    landed: Vec<TaskId>,
    changed_nothing: Vec<TaskId>,
    /// Whether a job has succeeded since the last report.
    has_progressed: bool,
    has_advised_on_changelog: bool,
    published: (LiveRun, Instant),
    /// The detail and the action of the stored `halted` inbox item.
    halted: Option<(String, Action)>,
    /// The tasks that wait for their turn, and since when.
    awaiting_turn: BTreeMap<TaskId, Timestamp>,
    /// The items that the run last said it was staying for.
    staying_for: Vec<RunInboxItem>,
}

impl<'a> Reporter<'a> {
    pub fn start(run: &'a Run, record: &'a RunRecord) -> Result<Self> {
        let Run {
            cx,
            options,
            runtimes,
            ..
        } = run;
        let live = LiveRun {
            dag_id: record.dag.id.clone(),
            runtime: runtimes.work.clone(),
            started_at: Timestamp::now(),
            max_cost_usd: options.max_cost_usd,
            ..LiveRun::default()
        };
        record.publish(cx, &live)?;
        let mut reporter = Self {
            run,
            record,
            observer: Observer::new(record, &options.run_id, runtimes, options.final_review),
            notifier: None,
            landed: Vec::new(),
            changed_nothing: Vec::new(),
            has_progressed: false,
            has_advised_on_changelog: false,
            published: (live, Instant::now()),
            halted: None,
            awaiting_turn: BTreeMap::new(),
            staying_for: Vec::new(),
        };
        if run::has_notify_operation(cx, &options.namespace_id)? {
            reporter.notifier = Some(Notifier::start(run, Some(&record.dag), &reporter.inbox()?));
        }
        Ok(reporter)
    }

    /// Returns the DAG's inbox items, except for the reviews and the merge, which do not stop a run.
    fn inbox(&self) -> Result<Vec<InboxItem>> {
        let dag = &self.record.dag;
        let mut items = views::inbox(&self.run.cx, &dag.namespace_id)?.listed;
        items.retain(|item| {
            item.dag_id == dag.id && !matches!(item.kind, InboxKind::Review | InboxKind::Merge)
        });
        Ok(items)
    }

    /// Describes an obstacle for the user. `will_retry` says that this run tests it again.
    fn describe(
        &self,
        task_id: Option<&TaskId>,
        obstacle: &Obstacle,
        will_retry: bool,
    ) -> RunInboxItem {
        let resume = Action::RunDag {
            dag_id: Some(self.record.dag.id.to_string()),
            retry: false,
        };
        let hint = match &obstacle.action {
            Some(_) => obstacle.hint.clone(),
            None if will_retry => format!("{} The run will notice within a minute.", obstacle.hint),
            None => format!(
                "{} To continue, {}.",
                obstacle.hint,
                resume.phrase(Audience::Person)
            ),
        };
        RunInboxItem {
            kind: InboxKind::Halted,
            task_id: task_id.cloned(),
            reason: obstacle.reason.clone(),
            hint,
            action: obstacle.action.as_deref().cloned().unwrap_or(resume),
        }
    }

    /// Stores the obstacles as the DAG's `halted` inbox item, and returns them described. Tasks that
    /// have the same obstacle share one line.
    fn record_obstacles(
        &mut self,
        status: &Status,
        will_retry: bool,
    ) -> (Vec<RunInboxItem>, Result<()>) {
        let items: Vec<RunInboxItem> = status
            .obstacles
            .iter()
            .map(|(task_id, obstacle)| self.describe(task_id.as_ref(), obstacle, will_retry))
            .collect();
        let lines = items.chunk_by(|a, b| a.reason == b.reason).map(|same| {
            let tasks = short_list(same.iter().filter_map(|item| item.task_id.as_ref()));
            let separator = if tasks.is_empty() { "" } else { ": " };
            format!("{tasks}{separator}{} {}", same[0].reason, same[0].hint)
        });
        let detail = lines.collect::<Vec<_>>().join("\n");
        let halted = items.first().map(|first| (detail, first.action.clone()));
        let mut result = Ok(());
        if halted != self.halted {
            result = self
                .record
                .set_halted(&self.run.cx, halted.as_ref())
                .map(|()| self.halted = halted);
        }
        (items, result)
    }

    /// Returns `obstacles` followed by the DAG's other inbox items.
    fn with_other_items(&self, mut obstacles: Vec<RunInboxItem>) -> Vec<RunInboxItem> {
        let others = self.inbox().unwrap_or_default().into_iter();
        obstacles.extend(
            others
                .filter(|item| item.kind != InboxKind::Halted)
                .map(describe_item),
        );
        obstacles
    }

    fn publish(&mut self, activities: &Activities, tell: &mut dyn FnMut(Event)) -> Result<()> {
        let awaiting_turn = &activities.status.awaiting_turn;
        let earlier = std::mem::take(&mut self.awaiting_turn);
        let since = |id: &TaskId| earlier.get(id).copied().unwrap_or_else(Timestamp::now);
        self.awaiting_turn = awaiting_turn
            .iter()
            .map(|(id, _)| (id.clone(), since(id)))
            .collect();
        if self.awaiting_turn != earlier {
            tell(Event::AwaitingTurn(awaiting_turn.clone()));
        }
        let mut jobs = activities.jobs.clone();
        jobs.retain(|job| !self.awaiting_turn.contains_key(&job.task_id));
        jobs.extend(self.awaiting_turn.iter().map(|(id, since)| LiveJob {
            task_id: id.clone(),
            activity: Activity::AwaitingTurn,
            since: *since,
        }));
        let (published, published_at) = &self.published;
        let live = LiveRun {
            cost: self.observer.progress.cost,
            jobs,
            waits: activities.waits.clone(),
            is_waiting_for_person: activities.status.is_waiting_for_person,
            ..published.clone()
        };
        let is_urgent = live.waits != published.waits
            || live.is_waiting_for_person != published.is_waiting_for_person;
        if live != *published && (is_urgent || published_at.elapsed() >= PUBLISH_INTERVAL) {
            self.record.publish(&self.run.cx, &live)?;
            self.published = (live, Instant::now());
        }
        Ok(())
    }

    /// Records why the run ended, also if it failed, and returns its summary.
    pub fn finish(mut self, ending: Result<(Ending, Status)>) -> Result<Summary> {
        let (result, mut status) = match &ending {
            Ok((result, status)) => (*result, status.clone()),
            Err(_) => (Ending::NeedsPerson, Status::default()),
        };
        status.obstacles.retain(|_| result != Ending::Done);
        status
            .obstacles
            .extend(ending.as_ref().err().map(|error| (None, error.into())));
        let (obstacles, recorded) = self.record_obstacles(&status, false);
        let inbox = match result {
            Ending::NeedsPerson => self.with_other_items(obstacles),
            Ending::Done | Ending::Interrupted => Vec::new(),
        };
        let progress = self.observer.progress;
        let mut reason = match (&ending, result) {
            (Err(_), _) => "It failed. ",
            (_, Ending::Done) => "",
            (_, Ending::Interrupted) => "It was interrupted. ",
            (_, Ending::NeedsPerson) => "A person is needed. ",
        }
        .to_owned();
        reason += &format!("{} of {} tasks are done.", progress.done, progress.total);
        for item in inbox.iter().take(3) {
            let task = item
                .task_id
                .as_ref()
                .map(|id| format!("{id}: "))
                .unwrap_or_default();
            reason += &format!(" {task}{}", failure_excerpt(&item.reason, MAX_CAUSE_BYTES));
        }
        let cx = &match result {
            Ending::Interrupted => self.run.cx.acting_as(self.record.started_by.clone()),
            _ => self.run.cx.clone(),
        };
        // The summary is still true if it could not be stored, for example on a full disk.
        recorded
            .and(self.record.end(cx, reason, progress.cost))
            .unwrap_or_else(|error| {
                cx.warn(format!("The end of the run was not recorded. {error}"))
            });
        if let Some(mut notifier) = self.notifier.take() {
            let items = self.inbox().unwrap_or_default();
            notifier.inbox_changed(&items, &status.obstacles);
            notifier.finish(&items);
        }
        let dag = &self.record.dag;
        ending.map(|_| Summary {
            namespace_id: dag.namespace_id.clone(),
            dag_id: dag.id.clone(),
            branch: dag.branch.to_string(),
            result,
            progress,
            usage: self.observer.spending.by_role,
            landed: self.landed,
            changed_nothing: self.changed_nothing,
            inbox,
            final_review: match self.observer.final_review {
                Some(Standing::Settled(review)) => Some(review),
                _ => None,
            },
            pull_request: None,
            has_ended: self.observer.has_ended,
            amendments: self.observer.amendments,
        })
    }
}

impl Monitor for Reporter<'_> {
    fn observe(&mut self) -> Result<Snapshot> {
        let mut snapshot = self.observer.observe(&self.run.cx)?;
        if self.run.options.waits_for_answers.load(Ordering::SeqCst) {
            for Question { task_id, .. } in &self.observer.questions {
                let mut tasks = snapshot.tasks.iter_mut();
                if let Some(task) = tasks.find(|task| task.order.id == *task_id) {
                    task.next = NextStep::Wait;
                }
            }
        }
        Ok(snapshot)
    }

    fn job_ended(&mut self, subject: &Subject, result: &JobResult) {
        self.has_progressed |= result.is_ok();
        match result {
            Ok(JobSuccess::Landed) => self.landed.extend(subject.task_id().cloned()),
            Ok(JobSuccess::ChangedNothing) => {
                self.changed_nothing.extend(subject.task_id().cloned())
            }
            Ok(JobSuccess::CouldNotLand(FailedLanding {
                cause: LandingFailure::Conflict(files),
                ..
            })) => {
                if let Some(path) = files.iter().find(|path| is_changelog(path))
                    && !std::mem::replace(&mut self.has_advised_on_changelog, true)
                {
                    self.run.cx.warn(format!(
                        "Tasks conflict in {path}. With the line `{path} merge=union` in \
                         .gitattributes, git keeps both sides, and no agent is needed for that."
                    ));
                }
            }
            _ => {}
        }
    }

    fn outage_began(&mut self, wait: &Wait) -> Result<()> {
        if let Some(notifier) = &self.notifier {
            notifier.waiting(&self.inbox().unwrap_or_default(), wait);
        }
        self.record.record_wait(&self.run.cx, wait)
    }

    fn report(&mut self, activities: &Activities, tell: &mut dyn FnMut(Event)) -> Result<()> {
        let status = &activities.status;
        tell(Event::Progress(self.observer.progress));
        tell(Event::Questions(self.observer.questions.clone()));
        let (obstacles, recorded) = self.record_obstacles(status, self.run.options.stay);
        if std::mem::take(&mut self.has_progressed) {
            self.staying_for.clear();
            self.notifier
                .iter_mut()
                .for_each(|notifier| notifier.forget_obstacles_except(&status.obstacles));
        }
        if status.is_waiting_for_person {
            let items = self.with_other_items(obstacles);
            if items != self.staying_for {
                self.staying_for.clone_from(&items);
                tell(Event::Staying(items));
            }
        }
        if self.notifier.is_some() {
            let mut inbox = self.inbox()?;
            // Between two steps of its job, a task may look stuck for a moment.
            inbox.retain(|item| {
                activities
                    .jobs
                    .iter()
                    .all(|job| job.task_id != item.task_id)
            });
            self.notifier
                .iter_mut()
                .for_each(|notifier| notifier.inbox_changed(&inbox, &status.obstacles));
        }
        recorded.and(self.publish(activities, tell))
    }
}

/// Describes one of the DAG's inbox items for the end of a run.
fn describe_item(item: InboxItem) -> RunInboxItem {
    let InboxItem {
        kind,
        task_id,
        full_detail: detail,
        command,
        action,
        alternative,
        ..
    } = item;
    let overrule = alternative.map(|pass| {
        let pass = pass.phrase(Audience::Person);
        format!(" To overrule the reviewer instead, {pass}.")
    });
    let (reason, hint) = match kind {
        InboxKind::Parked => (
            format!("Parked. {detail}"),
            format!(
                "Fix the cause, then run `{command}`, or run again with --retry.{}",
                overrule.unwrap_or_default()
            ),
        ),
        InboxKind::Question => (
            format!("Its worker asks: {detail}"),
            format!("Answer with `{command}`."),
        ),
        InboxKind::Red => (
            detail,
            format!("Fix the branch, or add a task that does with `{command}`."),
        ),
        _ => (detail, format!("Run `{command}`.")),
    };
    RunInboxItem {
        kind,
        task_id: task_id.non_empty().cloned(),
        reason,
        hint,
        action,
    }
}

fn is_changelog(path: &str) -> bool {
    let name = path
        .rsplit('/')
        .next()
        .unwrap_or(path)
        .to_lowercase()
        .replace('-', "_");
    let (stem, extension) = name.split_once('.').unwrap_or((&name, "md"));
    CHANGELOG_NAMES.contains(&stem) && ["md", "rst", "txt", "adoc"].contains(&extension)
}
