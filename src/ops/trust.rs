//! Nothing runs unless a person trusted it. The stored version is the one in force, whatever the files say now.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Context;
use super::workflow::gate;
use crate::config::{self, ProjectConfig};
use crate::error::{Code, Error, Result};
use crate::model::{Namespace, NamespaceId};
use crate::store::{Db, TrustRecord};

const ASK_TO_TRUST: &str = "Ask the user to run `agentflow trust` in the repository";

#[derive(Clone, Debug, Default)]
pub struct Trusted {
    pub config: ProjectConfig,
    /// The text of each project tree, by name.
    pub trees: BTreeMap<String, String>,
}

impl Trusted {
    fn of(TrustRecord { config, trees, .. }: TrustRecord) -> Result<Self> {
        Ok(Self { config: ProjectConfig::parse(&config)?, trees })
    }
}

/// What is about to be done. A file that was never trusted refuses only what it has a say in.
#[derive(Clone, Copy)]
pub enum Purpose {
    Worktree,
    /// Submitting or passing a task.
    Review,
    Merge,
    Sync,
    Staleness,
}

impl Purpose {
    fn is_governed_by(self, config: &ProjectConfig) -> bool {
        let has_checks = !config.review.checks.is_empty();
        match self {
            Self::Worktree => !config.worktree.copy.is_empty() || !config.worktree.setup.is_empty(),
            Self::Review => has_checks || config.workflows.on_submit.is_some(),
            Self::Merge => has_checks || config.workflows.on_merge.is_some(),
            Self::Sync => has_checks,
            Self::Staleness => config.team != ProjectConfig::default().team,
        }
    }
}

/// The stored version, without a look at the files.
pub fn stored(db: &Db, ns: &NamespaceId) -> Result<Trusted> {
    Trusted::of(db.trust(ns)?.unwrap_or_default())
}

/// The version in force. Refused while an `agentflow.toml` exists that was never trusted.
pub fn in_force(cx: &Context, namespace: &Namespace) -> Result<Trusted> {
    Trusted::of(record_in_force(cx, namespace, |_| true)?)
}

pub fn config_for(cx: &Context, namespace: &Namespace, purpose: Purpose) -> Result<ProjectConfig> {
    ProjectConfig::parse(&record_in_force(cx, namespace, |config| purpose.is_governed_by(config))?.config)
}

/// Overviews must answer whatever state the file is in, so they fall back on the default and say so.
pub fn stale_after(cx: &Context, namespace: &Namespace) -> Duration {
    let config = config_for(cx, namespace, Purpose::Staleness).unwrap_or_else(|refusal| {
        cx.warn(format!("{} {}", refusal.message, refusal.hint));
        ProjectConfig::default()
    });
    Duration::from_secs(config.team.stale_after_seconds)
}

fn record_in_force(
    cx: &Context,
    namespace: &Namespace,
    governs: impl Fn(&ProjectConfig) -> bool,
) -> Result<TrustRecord> {
    let record = cx.store.read(|db| db.trust(&namespace.id))?.unwrap_or_default();
    let on_disk = file_text(namespace);
    if record.config.is_empty() {
        let text = on_disk?;
        if !text.is_empty() && governs(&ProjectConfig::parse(&text)?) {
            return Err(Error::new(
                Code::ConfigUntrusted,
                "agentflow.toml applies here, and no person has trusted it yet.",
                format!("{ASK_TO_TRUST}, then repeat the call."),
            ));
        }
    } else if !on_disk.is_ok_and(|text| text.lines().eq(record.config.lines())) {
        cx.warn(format!("agentflow.toml has changed, and the version last trusted still applies. {ASK_TO_TRUST}."));
    }
    Ok(record)
}

/// Empty if there is no file.
fn file_text(namespace: &Namespace) -> Result<String> {
    Ok(namespace.workdir().map(ProjectConfig::read_text).transpose()?.flatten().unwrap_or_default())
}

/// What `agentflow trust` would store, for a person to read first.
pub struct Proposal {
    pub record: TrustRecord,
    pub config: ProjectConfig,
    /// What is in force now, if anything was ever trusted.
    pub current: Option<TrustRecord>,
}

pub fn propose(cx: &Context, namespace: &Namespace) -> Result<Proposal> {
    let text = file_text(namespace)?;
    let config = ProjectConfig::parse(&text)?;
    let files = namespace.workdir().map(config::tree_files).transpose()?.unwrap_or_default();
    let trees = files.into_iter().map(|(name, text)| Ok((name, text?))).collect::<Result<_>>()?;
    let (workflows, current) =
        cx.store.read(|db| Ok((gate::revisions_named(db, &namespace.id, &config)?, db.trust(&namespace.id)?)))?;
    Ok(Proposal { record: TrustRecord { config: text, trees, workflows }, config, current })
}

/// Stores exactly what was shown, even if the files have changed since.
pub fn accept(cx: &Context, ns: &NamespaceId, proposal: &Proposal) -> Result<()> {
    cx.settings.require_person("agentflow trust")?;
    cx.store.write(|tx| tx.save_trust(ns, &proposal.record))
}
