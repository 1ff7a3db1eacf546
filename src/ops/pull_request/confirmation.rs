//! Decides whether a push needs a person's confirmation.
//!
//! A push cannot be taken back, and it starts CI with the repository's secrets. So it stops while
//! the branch is flagged for a secret or for CI configuration, and while it could publish commits of
//! the base that the user has not pushed.

use super::publisher::{Confirmed, Publisher};
use crate::error::{Action, Code, Error, Fault, Result};
use crate::model::CommitId;
use crate::model::flag::{Flag, FlagKind};
use crate::model::provenance::CommitRange;
use crate::model::text::{pluralize, shell_quote};
use crate::ops::{flags, landing, workspace};

impl Publisher {
    /// Gives `ask` the reasons why a push needs confirmation now, if there are any. If it returns
    /// true, those reasons stop no push of this command. Reasons that appear later still do.
    pub fn confirm(&mut self, ask: &dyn Fn(&str) -> Result<bool>) -> Result<()> {
        self.gh()?;
        let remote_base = self.fetch_base()?;
        let tip = workspace::dag_tip(&self.repo, &self.dag)?;
        let base = workspace::base_tip(&self.repo, &self.dag)?;
        let reasons = self.reasons(&tip, &remote_base)?;
        if !reasons.is_empty() && ask(&reasons)? {
            self.confirmed = Some(Confirmed { tip, base });
        }
        Ok(())
    }

    /// Fails if pushing `tip` needs a confirmation that no person has given.
    pub(super) fn guard_confirmed(&self, tip: &CommitId, remote_base: &CommitId) -> Result<()> {
        let reasons = self.reasons(tip, remote_base)?;
        if reasons.is_empty() {
            return Ok(());
        }
        let branch = &self.dag.branch;
        let message = format!("{branch} was not pushed, because a person must look at this first:");
        let confirm = self.request.action(&self.dag, true);
        let hint = confirm.introduced_by("If it is all right,");
        Err(Error::new(Code::Stopped, message, hint)
            .with_output(reasons)
            .with_fault(Fault::NeedsPerson))
    }

    /// Fetches the base branch and records its tip, which the DAG is compared with from now on.
    pub(super) fn fetch_base(&self) -> Result<CommitId> {
        let remote = self.remotes()?.base;
        let base = &self.dag.base_branch;
        let Some(tip) = self.repo.fetch(&remote, base)? else {
            let message = format!("A pull request needs its base, but {remote} has no {base}.");
            let push = format!("git push {} {}", shell_quote(&remote), shell_quote(base));
            let hint = Action::Repeat.after_person(format!("run `{push}`"));
            return Err(Error::new(Code::Git, message, hint).with_fault(Fault::NeedsPerson));
        };
        self.update(|_, record| Ok(record.remote_base.replace(tip.clone())))?;
        Ok(tip)
    }

    /// Returns one line for each unconfirmed reason.
    fn reasons(&self, tip: &CommitId, remote_base: &CommitId) -> Result<String> {
        let Self { cx, repo, dag, .. } = self;
        let flags_since = |fork: &CommitId| {
            let range = CommitRange {
                fork: fork.clone(),
                tip: tip.clone(),
            };
            flags::of_branch(cx, repo, &dag.namespace_id, &range)
        };
        let mut standing = flags_since(&landing::span(cx, repo, dag)?.fork)?;
        standing.retain(|flag| matches!(flag.kind, FlagKind::Secret | FlagKind::CiConfig));
        let confirmed = self.confirmed.as_ref();
        if let Some(confirmed) = confirmed {
            let new = flags_since(&confirmed.tip)?;
            let is_same = |a: &Flag, b: &Flag| a.kind == b.kind && a.path == b.path;
            standing.retain(|flag| new.iter().any(|other| is_same(flag, other)));
        }
        let mut lines = Vec::from_iter(standing.iter().map(Flag::to_string));
        let base = workspace::base_tip(repo, dag)?;
        let unpushed = repo.commits(remote_base, &base)?.len();
        if unpushed > 0 && confirmed.is_none_or(|confirmed| confirmed.base != base) {
            lines.push(format!(
                "{} has {} that {} lacks. The push may publish them.",
                dag.base_branch,
                pluralize(unpushed, "commit"),
                self.remotes()?.base
            ));
        }
        Ok(lines.join("\n"))
    }
}
