//! The inbox: everything that will not move until a person acts.

use serde::Serialize;
use serde_json::json;

use super::DagSummary;
use super::standing::short_title;
use crate::error::Result;
use crate::model::text::{call_command, shell_word};
use crate::model::workflow::Awaiting;
use crate::model::{Counts, DagId, DagStatus, NamespaceId, Stage, State, Tally, Task, TaskId, TaskLine, Timestamp};
use crate::ops::task::StaleTask;
use crate::ops::workflow::gate;
use crate::store::workflow::RunRow;
use crate::store::{Db, TaskFilter};

const MOST_OF_A_KIND: usize = 50;

/// In the order of the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NeedKind {
    Approval,
    Review,
    Stale,
    Parked,
    Stuck,
    Merge,
}

#[derive(Clone, Debug, Serialize)]
pub struct Need {
    pub kind: NeedKind,
    pub title: String,
    pub detail: String,
    pub since: Option<Timestamp>,
    pub task_id: TaskId,
    pub dag_id: DagId,
    pub run_id: Option<String>,
    /// The shell line that deals with it.
    pub command: String,
}

struct Inbox<'a> {
    db: &'a Db<'a>,
    ns: &'a NamespaceId,
    needs: Vec<Need>,
    /// Counted but never read.
    unlisted: usize,
}

/// The first few of each kind, and how many there are in all. `unclaimed` are in review with no reviewer.
pub(super) fn gather(
    db: &Db,
    ns: &NamespaceId,
    dags: &[DagSummary],
    tallies: &[Tally],
    unclaimed: Vec<Task>,
    stale: Vec<StaleTask>,
) -> Result<(Vec<Need>, usize)> {
    let mut inbox = Inbox { db, ns, needs: Vec::new(), unlisted: 0 };
    inbox.add_approvals()?;
    unclaimed.into_iter().try_for_each(|task| inbox.add_review(task))?;
    stale.into_iter().for_each(|task| inbox.add_stale(task));
    inbox.add_parked(tallies)?;
    inbox.add_stranded(tallies)?;
    inbox.add_unstartable(tallies)?;
    dags.iter().try_for_each(|dag| inbox.add_merge(dag))?;

    let Inbox { mut needs, unlisted, .. } = inbox;
    needs.sort_by_key(|need| (need.kind, need.since));
    let of_each_kind = needs.chunk_by(|a, b| a.kind == b.kind).flat_map(|kind| kind.iter().take(MOST_OF_A_KIND));
    Ok((of_each_kind.cloned().collect(), needs.len() + unlisted))
}

impl Inbox<'_> {
    fn add_approvals(&mut self) -> Result<()> {
        for waiting in gate::waiting(self.db, self.ns)? {
            let run = self.db.run_row(self.ns, &waiting.run_id)?;
            let wanted = match (waiting.kind, &waiting.required_role) {
                (Awaiting::Review, _) => "your review".into(),
                (Awaiting::Agent, _) => "your leave to start an agent".into(),
                (Awaiting::External, _) => "your leave to repeat an interrupted operation".into(),
                (_, Some(role)) => format!("approval as {role}"),
                (_, None) => "approval".into(),
            };
            let detail =
                format!("Step {:?} of the workflow {:?} waits for {wanted}.", waiting.node_id, run.header.workflow_id);
            self.add_run(NeedKind::Approval, &run, detail, waiting.command)?;
        }
        Ok(())
    }

    fn add_review(&mut self, task: Task) -> Result<()> {
        if let Some(run) = holder(self.db.task_runs(self.ns, &task.id)?) {
            return self.add_if_halted(&run);
        }
        let detail = match task.assigned_worker.given() {
            Some(worker) => format!("Submitted by {worker}; no reviewer has taken it."),
            None => "Submitted; no reviewer has taken it.".into(),
        };
        let need = Need::new(NeedKind::Review, &task.title, &detail, show(&task.id));
        self.needs.push(Need { since: Some(task.updated_at), task_id: task.id, dag_id: task.dag_id, ..need });
        Ok(())
    }

    fn add_stale(&mut self, StaleTask { task_id, title, dag_id, since, reason, .. }: StaleTask) {
        let need = Need::new(NeedKind::Stale, &title, &reason, reassign(&task_id));
        self.needs.push(Need { since: Some(since), task_id, dag_id, ..need });
    }

    fn add_parked(&mut self, tallies: &[Tally]) -> Result<()> {
        let filter = TaskFilter { stage: Some(Stage::Parked), ..TaskFilter::default() };
        let lines = self.db.task_lines(self.ns, &filter, MOST_OF_A_KIND)?;
        self.unlisted += Counts::of(tallies).parked.saturating_sub(lines.len());
        for line in lines {
            let reason = line.parked.as_deref().and_then(|reason| reason.lines().next()).unwrap_or_default();
            self.needs.push(Need::about(NeedKind::Parked, &line, reason, reassign(&line.id)));
        }
        Ok(())
    }

    fn add_stranded(&mut self, tallies: &[Tally]) -> Result<()> {
        if !tallies.iter().any(|tally| tally.state == State::Cancelled) {
            return Ok(());
        }
        let (stranded, total) = self.db.stranded_tasks(self.ns, MOST_OF_A_KIND)?;
        self.unlisted += total - stranded.len();
        for (line, cause) in stranded {
            let detail = format!("It depends on {:?}, which was cancelled.", &*cause);
            self.needs.push(Need::about(NeedKind::Stuck, &line, &detail, show(&line.id)));
        }
        Ok(())
    }

    /// Tasks that are ready but that no claim can take.
    fn add_unstartable(&mut self, tallies: &[Tally]) -> Result<()> {
        let workers = self.db.worker_ids(self.ns)?;
        for tally in tallies.iter().filter(|tally| tally.stage == Stage::Ready) {
            let detail = match (tally.dag_id.given(), tally.worker_id.given()) {
                (None, _) => "It belongs to no DAG, so it cannot start.".into(),
                (_, None) => "It has no worker, so it cannot start.".into(),
                (_, Some(worker)) if !workers.contains(worker) => format!("Its worker {worker} is not registered."),
                _ => continue,
            };
            let lines = self.db.tallied_lines(self.ns, tally, MOST_OF_A_KIND)?;
            self.unlisted += tally.tasks.saturating_sub(lines.len());
            self.needs.extend(lines.iter().map(|line| Need::about(NeedKind::Stuck, line, &detail, show(&line.id))));
        }
        Ok(())
    }

    fn add_merge(&mut self, dag: &DagSummary) -> Result<()> {
        if dag.status != DagStatus::Done || dag.merged_commit.is_some() {
            return Ok(());
        }
        if let Some(run) = holder(self.db.dag_runs(self.ns, &dag.dag_id)?) {
            return self.add_if_halted(&run);
        }
        let detail = format!("Every task is finished; {} can go into {}.", dag.branch, dag.base_branch);
        let need =
            Need::new(NeedKind::Merge, &dag.title, &detail, call_command("dag_merge", &json!({"dag_id": dag.dag_id})));
        self.needs.push(Need { dag_id: dag.dag_id.clone(), ..need });
        Ok(())
    }

    /// Any other run either moves by itself or is listed among the approvals.
    fn add_if_halted(&mut self, run: &RunRow) -> Result<()> {
        let trouble = match run.status.state.is_open() {
            false => "has ended without landing it",
            true if run.status.paused => "is paused",
            true if self.db.whole_run(run).and_then(|whole| whole.require_intact()).is_err() => "is damaged",
            true => return Ok(()),
        };
        let detail = format!("It is held by a run of the workflow {:?} that {trouble}.", run.header.workflow_id);
        self.add_run(NeedKind::Stuck, run, detail, format!("agentflow workflow show {}", run.header.run_id))
    }

    fn add_run(&mut self, kind: NeedKind, run: &RunRow, detail: String, command: String) -> Result<()> {
        let header = &run.header;
        let (task_id, dag_id) = (header.task_id.clone().unwrap_or_default(), header.dag_id.clone().unwrap_or_default());
        let title = match self.db.linked_line(self.ns, &task_id)? {
            Some((line, _)) => line.title,
            None => self.db.find_dag(self.ns, &dag_id)?.map_or_else(|| header.workflow_id.clone(), |dag| dag.title),
        };
        let (need, run_id) = (Need::new(kind, &title, &detail, command), Some(header.run_id.clone()));
        self.needs.push(Need { since: Some(run.updated_at), task_id, dag_id, run_id, ..need });
        Ok(())
    }
}

impl Need {
    fn new(kind: NeedKind, title: &str, detail: &str, command: String) -> Self {
        let (title, detail) = (short_title(title), short_title(detail));
        Self {
            kind,
            title,
            detail,
            since: None,
            task_id: TaskId::default(),
            dag_id: DagId::default(),
            run_id: None,
            command,
        }
    }

    fn about(kind: NeedKind, task: &TaskLine, detail: &str, command: String) -> Self {
        Self { task_id: task.id.clone(), dag_id: task.dag_id.clone(), ..Self::new(kind, &task.title, detail, command) }
    }
}

/// Of a task's or DAG's runs, newest first, the one that holds it.
pub(super) fn holder(runs: Vec<RunRow>) -> Option<RunRow> {
    runs.into_iter().find(|run| run.status.holding)
}

fn show(task_id: &TaskId) -> String {
    let end_of_flags = if task_id.starts_with('-') { "-- " } else { "" };
    format!("agentflow show {end_of_flags}{}", shell_word(task_id))
}

fn reassign(task_id: &TaskId) -> String {
    call_command("task_transition", &json!({"task_id": task_id, "transition": "reassign"}))
}
