//! A run that this process follows and changes while others may do the same.

use serde_json::json;

use super::{RunArgs, agent, gate};
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::workflow::{Facts, Header, Run, hash_of};
use crate::model::{NamespaceId, State, Timestamp};
use crate::ops::Context;
use crate::ops::trust::{self, Trusted};
use crate::ops::workspace;
use crate::store::Db;

pub(super) struct Tracked<'a> {
    pub cx: &'a Context,
    pub run: Run,
    pub facts: Facts,
    /// The configuration in force, or why no step may start.
    pub trusted: Result<Trusted>,
}

impl<'a> Tracked<'a> {
    /// Reads the run and brings it up to date.
    pub fn open(cx: &'a Context, args: &RunArgs) -> Result<Self> {
        let run = load(cx, args)?;
        let mut tracked = Self { cx, trusted: Err(Error::internal("The run is over.")), run, facts: Facts::default() };
        tracked.refresh()?;
        Ok(tracked)
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.update(|_, _, _| Ok(()))
    }

    /// Applies `change` to the run as it is now, settles it and saves it, starting over if another process got there
    /// first. What the passing of time did to the run is saved even if `change` refuses.
    pub fn update<T>(&mut self, mut change: impl FnMut(&mut Run, &Facts, &Result<Trusted>) -> Result<T>) -> Result<T> {
        loop {
            self.catch_up()?;
            self.run.apply_deadlines();
            let outcome = change(&mut self.run, &self.facts, &self.trusted);
            if self.trusted.is_ok() {
                self.run.settle(&self.facts);
            }
            if self.run.unsaved_records.is_empty() || self.cx.store.write(|tx| tx.save_run(&self.run))? {
                self.run.mark_saved();
                return outcome;
            }
            self.run = load(self.cx, &(&self.run.header).into())?;
        }
    }

    /// Refuses while the stop, or the configuration, keeps an open run from moving.
    pub fn require_free(&self) -> Result<()> {
        match &self.trusted {
            Err(halt) if self.run.is_open() => Err(halt.clone()),
            _ => Ok(()),
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        let Self { cx, run, .. } = self;
        if !run.is_open()
            && run.head == cx.store.read(|db| db.run_row(&run.header.namespace_id, &run.header.run_id))?.head
        {
            run.now = Timestamp::now();
            return Ok(());
        }
        // Read before the facts: should the trust change in between, they void what was decided under this one.
        self.trusted = permission(cx, &run.header.namespace_id);
        self.facts = cx.store.read(|db| {
            let row = db.run_row(&run.header.namespace_id, &run.header.run_id)?;
            run.replay(&db.run_records(&row, run.position)?, &row.head);
            match observe(db, &run.header) {
                // A repository that has moved halts the run, but must not keep anyone from reading or cancelling it.
                Err(halt) if halt.code != Code::Storage && halt.code != Code::Busy => {
                    self.trusted = Err(halt);
                    Ok(Facts::default())
                }
                facts => facts,
            }
        })?;
        if let Err(halt) = run.require_intact() {
            self.trusted = Err(halt);
        }
        self.facts.missing = agent::missing(cx, run);
        run.now = Timestamp::now();
        Ok(())
    }
}

fn load(cx: &Context, args: &RunArgs) -> Result<Run> {
    cx.store.read(|db| db.whole_run(&db.run_row(&args.namespace_id, &args.run_id)?))
}

/// The configuration in force, if workflows may run at all.
pub(super) fn permission(cx: &Context, ns: &NamespaceId) -> Result<Trusted> {
    let namespace = cx.store.read(|db| gate::guard_not_stopped(db).and_then(|()| db.namespace(ns)))?;
    let trusted = trust::in_force(cx, &namespace)?;
    require_enabled(&trusted.config)?;
    Ok(trusted)
}

pub(super) fn require_enabled(config: &ProjectConfig) -> Result<()> {
    if config.workflows.enabled {
        return Ok(());
    }
    Err(Error::new(
        Code::ConfigInvalid,
        "Workflows are switched off: agentflow.toml has `enabled = false` under [workflows].",
        "Ask the user to set it to true and run `agentflow trust`.",
    ))
}

/// All the facts but what agents are missing.
pub(super) fn observe(db: &Db, header: &Header) -> Result<Facts> {
    let ns = &header.namespace_id;
    let mut facts = Facts { config: hash_of(&db.trust(ns)?), ..Facts::default() };
    if let Some(id) = header.dag_id.as_ref().filter(|_| header.holds_dag) {
        let dag = db.dag(ns, id)?;
        facts.bound = json!({"dag_id": dag.id, "title": dag.title});
        let namespace = db.namespace(ns)?;
        if namespace.workdir().is_some() {
            facts.dag_commit = workspace::known_tip(&workspace::repo(&namespace)?, &dag.branch)?;
        }
    }
    if let Some(id) = &header.task_id {
        let task = db.task(ns, id)?;
        facts.bound = json!({"task_id": task.id, "dag_id": task.dag_id, "title": task.title});
        let is_submitted = matches!(task.state, State::ReviewPending | State::Done);
        facts.task_commit = is_submitted.then(|| task.work.review.unwrap_or_default().commit);
    }
    Ok(facts)
}
