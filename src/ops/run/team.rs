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
    pub plan: String,
    pub work: String,
    pub review: String,
}

impl Runtimes {
    /// Validates the names from the command line, which win over `[roles]`. A role without a runtime
    /// uses the workers'. If that one is not named either, it is the only enabled runtime that no
    /// other role has.
    pub fn choose(
        cx: &Context,
        ns: &NamespaceId,
        work: Option<&str>,
        review: Option<&str>,
    ) -> Result<Self> {
        let config = cx.store.read(|db| trust::stored(db, ns))?;
        let configured = |role| config.roles.of(role).runtime.as_deref();
        let plan = work.or(configured(AgentRole::Planner));
        let review = review.or(work).or(configured(AgentRole::Reviewer));
        let others: Vec<&str> = (config.runtimes.iter())
            .filter(|(_, runtime)| runtime.enabled)
            .map(|(name, _)| name.as_str())
            .filter(|name| ![plan, review].contains(&Some(name)))
            .collect();
        let only_other = others.first().copied().filter(|_| others.len() == 1);
        let work = work.or(configured(AgentRole::Worker)).or(only_other);
        let name_of = |name| job::runtime(cx, ns, name).map(|runtime| runtime.name);
        Ok(Self {
            review: name_of(review.or(work))?,
            plan: name_of(plan.or(work))?,
            work: name_of(work)?,
        })
    }

    pub fn of_role(&self, role: AgentRole) -> &str {
        match role {
            AgentRole::Setup | AgentRole::Planner => &self.plan,
            AgentRole::Worker => &self.work,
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
        for name in [&self.plan, &self.work, &self.review] {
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
