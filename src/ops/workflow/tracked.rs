//! A run that this process follows and changes while others may do the same.

use super::args::RunArgs;
use super::{agent, journal};
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::model::workflow::{Header, Run, RunFacts};
use crate::model::{CommitId, NamespaceId, Timestamp};
use crate::ops::Context;
use crate::ops::base::holds;
use crate::ops::base::stop::guard_not_stopped;
use crate::ops::base::trust::{self, Trusted};

pub(super) struct Tracked<'a> {
    pub cx: &'a Context,
    pub run: Run,
    pub facts: RunFacts,
    /// The configuration in force, or why no step may start.
    pub trusted: Result<Trusted>,
}

impl<'a> Tracked<'a> {
    /// Reads the run and brings it up to date.
    pub fn open(cx: &'a Context, args: &RunArgs) -> Result<Self> {
        let run = load(cx, args)?;
        let mut tracked = Self {
            cx,
            trusted: Err(Error::internal("The run is over.")),
            run,
            facts: RunFacts::default(),
        };
        tracked.refresh()?;
        Ok(tracked)
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.update(|_, _, _| Ok(()))
    }

    /// Applies `change` to the run as it is now, settles it and saves it, starting over if another process got there
    /// first. What the passing of time did to the run is saved even if `change` refuses.
    pub fn update<T>(
        &mut self,
        mut change: impl FnMut(&mut Run, &RunFacts, &Result<Trusted>) -> Result<T>,
    ) -> Result<T> {
        loop {
            self.catch_up()?;
            let before = self.run.steps.clone();
            self.run.apply_deadlines();
            let outcome = change(&mut self.run, &self.facts, &self.trusted);
            if self.trusted.is_ok() {
                self.run.settle(&self.facts);
            }
            if self.run.unsaved_records.is_empty()
                || self
                    .cx
                    .store
                    .write(|tx| journal::save(tx, &self.run, &before))?
            {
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
            && run.head
                == cx
                    .store
                    .read(|db| db.run_row(&run.header.namespace_id, &run.header.run_id))?
                    .head
        {
            run.now = Timestamp::now();
            return Ok(());
        }
        // Read before the facts: should the trust change in between, they void what was decided under this one.
        self.trusted = permission(cx, &run.header.namespace_id);
        let dag_tip = dag_tip(cx, &run.header)?;
        self.facts = cx.store.read(|db| {
            let row = db.run_row(&run.header.namespace_id, &run.header.run_id)?;
            run.replay(&db.run_records(&row, run.position)?, &row.head);
            match dag_tip {
                Ok(tip) => holds::observe(db, &run.header, tip.as_ref()),
                // A repository that has moved halts the run, but must not keep anyone from reading or cancelling it.
                Err(halt) => {
                    self.trusted = Err(halt);
                    Ok(RunFacts::default())
                }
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

/// The inner error is the repository's.
fn dag_tip(cx: &Context, header: &Header) -> Result<Result<Option<CommitId>>> {
    let Some(id) = header.dag_id.as_ref().filter(|_| header.holds_dag) else {
        return Ok(Ok(None));
    };
    let (namespace, dag) = cx.store.read(|db| {
        Ok((
            db.namespace(&header.namespace_id)?,
            db.dag(&header.namespace_id, id)?,
        ))
    })?;
    Ok(holds::dag_tip(cx, &namespace, &dag))
}

fn load(cx: &Context, args: &RunArgs) -> Result<Run> {
    cx.store
        .read(|db| db.whole_run(&db.run_row(&args.namespace_id, &args.run_id)?))
}

/// The configuration in force, if workflows may run at all.
pub(super) fn permission(cx: &Context, ns: &NamespaceId) -> Result<Trusted> {
    let namespace = cx
        .store
        .read(|db| guard_not_stopped(db).and_then(|()| db.namespace(ns)))?;
    let trusted = trust::in_force(cx, &namespace)?;
    require_enabled(&trusted)?;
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
    )
    .for_person("Set it to true, and run `agentflow trust`."))
}
