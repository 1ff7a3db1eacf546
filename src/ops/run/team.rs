//! Chooses who works in a run: the runtime of each role, and the reviewers' persona.

use std::time::Duration;

use crate::error::Result;
use crate::model::job::AgentRole;
use crate::model::runtime::CostReporting;
use crate::model::{NamespaceId, WorkerId};
use crate::ops::base::{sandbox, trust};
use crate::ops::{Context, job};

/// The names of the runtimes that a run uses.
pub struct Runtimes {
    pub work: String,
    pub review: String,
}

impl Runtimes {
    /// Validates the names from the command line, and fills in the defaults. If only the reviewers'
    /// runtime is named and exactly one other is enabled, that one does the work.
    pub fn choose(
        cx: &Context,
        ns: &NamespaceId,
        work: Option<&str>,
        review: Option<&str>,
    ) -> Result<Self> {
        let name_of = |name| job::runtime(cx, ns, name).map(|runtime| runtime.name);
        let review = review.map(|name| name_of(Some(name))).transpose()?;
        let config = cx.store.read(|db| trust::stored(db, ns))?;
        let enabled = config
            .runtimes
            .iter()
            .filter(|(_, runtime)| runtime.enabled);
        let others: Vec<&str> = enabled
            .filter(|(name, _)| Some(*name) != review.as_ref())
            .map(|(name, _)| name.as_str())
            .collect();
        let only_other = others.first().filter(|_| others.len() == 1);
        let work = job::runtime(cx, ns, work.or(only_other.copied()))?.name;
        Ok(Self {
            review: review.unwrap_or_else(|| work.clone()),
            work,
        })
    }

    pub fn of_role(&self, role: AgentRole) -> &str {
        match role {
            AgentRole::Setup | AgentRole::Planner | AgentRole::Worker => &self.work,
            AgentRole::Reviewer | AgentRole::FinalReview => &self.review,
        }
    }

    /// Says what `--max-cost` can and cannot do with these runtimes, unless the run has already
    /// launched an agent.
    pub fn warn_about_cost_limit(
        &self,
        cx: &Context,
        ns: &NamespaceId,
        run_id: &str,
    ) -> Result<()> {
        if has_launched_an_agent(cx, ns, run_id)? {
            return Ok(());
        }
        for name in [&self.work, &self.review] {
            let limitation = match job::runtime(cx, ns, Some(name))?.cost_reporting() {
                CostReporting::Enforced => continue,
                CostReporting::AtEnd => {
                    "reports its cost only when an agent ends. --max-cost can keep further agents \
                     from starting, but cannot stop one that is working."
                }
                CostReporting::Never => {
                    "reports no cost, so --max-cost cannot limit its agents. Only --timeout and \
                     --attempts do."
                }
                CostReporting::Unknown => {
                    "is your own program. --max-cost counts only the cost that it prints, and \
                     cannot stop an agent that is working."
                }
            };
            cx.warn(format!("{name} {limitation}"));
        }
        Ok(())
    }
}

/// Says that the sandbox does not protect the user's files, if so, unless the run has already
/// launched an agent.
pub fn warn_if_unconfined(cx: &Context, ns: &NamespaceId, run_id: &str) -> Result<()> {
    let namespace = cx.store.read(|db| db.namespace(ns))?;
    if let Some(notice) = sandbox::status(cx, &namespace)?.notice()
        && !has_launched_an_agent(cx, ns, run_id)?
    {
        cx.warn(notice);
    }
    Ok(())
}

fn has_launched_an_agent(cx: &Context, ns: &NamespaceId, run_id: &str) -> Result<bool> {
    let spending = cx.store.read(|db| db.spending_of_run(ns, run_id))?;
    Ok(!spending.by_role.is_empty())
}

/// Returns the worker whose prompt and model the reviewers get: the named one, or else the first of
/// the kind `reviewer`.
pub fn reviewer_persona(
    cx: &Context,
    ns: &NamespaceId,
    named: Option<&WorkerId>,
) -> Result<Option<WorkerId>> {
    cx.store.read(|db| {
        let worker = match named {
            Some(id) => Some(db.worker(ns, id)?),
            None => {
                let mut workers = db.workers(ns)?.into_iter();
                workers.find(|worker| worker.profile.kind.eq_ignore_ascii_case("reviewer"))
            }
        };
        Ok(worker.map(|worker| worker.id))
    })
}

/// Returns `[execution] wait_out` from the trusted configuration.
pub fn configured_wait_out(cx: &Context, ns: &NamespaceId) -> Result<Duration> {
    Ok(cx
        .store
        .read(|db| trust::stored(db, ns))?
        .execution
        .wait_out)
}
