//! The trusted configuration of a project.
//!
//! `agentflow.toml` names commands to execute, and an agent can edit that file. So agentflow never
//! executes anything from the file directly. A person reviews it with `agentflow trust`, which
//! stores a copy in the database. That copy applies until a person trusts a new one, whatever the
//! files contain in the meantime.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::context::Context;
use crate::config::Operation;
use crate::config::{self, ProjectConfig};
use crate::error::{Action, Code, Error, Fault, Hint, Result};
use crate::model::{Namespace, NamespaceId};
use crate::store::{Db, TrustRecord};

/// A configuration that a person has trusted. Only this module can create one, and every function
/// that runs a configured command requires one.
#[derive(Clone, Debug, PartialEq)]
pub struct TrustedConfig {
    config: ProjectConfig,
    record: TrustRecord,
}

impl TrustedConfig {
    fn of(record: TrustRecord) -> Result<Self> {
        Ok(Self {
            config: ProjectConfig::parse(&record.config)?,
            record,
        })
    }

    /// Returns the source text of each of the project's behavior trees, by name.
    pub fn trees(&self) -> &BTreeMap<String, String> {
        &self.record.trees
    }

    /// Returns the trusted revision of a workflow that the configuration requires.
    pub fn workflow_revision(&self, name: &str) -> Option<i64> {
        self.record.workflows.get(name).copied()
    }

    /// Returns how long an agent may be inactive before its task becomes stale.
    pub fn stale_after(&self) -> Duration {
        Duration::from_secs(self.team.stale_after_seconds)
    }

    /// Returns the longest timeout of any check, or an operation's default if there is no check.
    pub fn check_time_limit(&self) -> Duration {
        let checks = self.review.checks.iter();
        let checks = checks.filter_map(|name| self.operations.get(name));
        let longest = checks.map(|check| check.timeout_seconds).max();
        Duration::from_secs(longest.unwrap_or_else(Operation::default_timeout))
    }
}

impl Deref for TrustedConfig {
    type Target = ProjectConfig;

    fn deref(&self) -> &ProjectConfig {
        &self.config
    }
}

/// The action for which a caller needs the configuration. An `agentflow.toml` that has never been
/// trusted blocks only the actions that its settings affect.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Creating a task's worktree.
    Worktree,
    /// Submitting or passing a task.
    Review,
    /// Merging a DAG into its base branch.
    Merge,
    /// Merging the base branch into a DAG's branch.
    Sync,
    /// Deciding whether a task is stale.
    Staleness,
}

impl Purpose {
    /// Returns whether `config` has any setting that affects this action.
    fn is_affected_by(self, config: &ProjectConfig) -> bool {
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

/// Returns the trusted configuration from the database, without reading any file. If nothing has
/// been trusted, it returns the defaults.
pub fn stored(db: &Db, ns: &NamespaceId) -> Result<TrustedConfig> {
    TrustedConfig::of(db.trust(ns)?.unwrap_or_default())
}

/// Returns the trusted configuration. Fails if the project has an `agentflow.toml` but no version
/// of it has ever been trusted.
pub fn effective_config(cx: &Context, namespace: &Namespace) -> Result<TrustedConfig> {
    TrustedConfig::of(effective_record(cx, namespace, |_| true)?)
}

/// Like [`effective_config`], but an untrusted file is an error only if it affects `purpose`.
pub fn config_for(cx: &Context, namespace: &Namespace, purpose: Purpose) -> Result<TrustedConfig> {
    TrustedConfig::of(effective_record(cx, namespace, |config| {
        purpose.is_affected_by(config)
    })?)
}

/// Like [`config_for`], but reports any problem as a warning. Views use this, because they must
/// work even when the file is untrusted or invalid.
pub fn warn_if_untrusted(cx: &Context, namespace: &Namespace, purpose: Purpose) {
    if let Err(error) = effective_record(cx, namespace, |config| purpose.is_affected_by(config)) {
        cx.warn_about(&error);
    }
}

/// Returns the stored trust record, after comparing it with the file on disk.
///
/// - If no file has ever been trusted, a file for which `is_relevant` returns true is an error.
/// - If the file has changed since it was trusted, this adds a warning.
fn effective_record(
    cx: &Context,
    namespace: &Namespace,
    is_relevant: impl Fn(&ProjectConfig) -> bool,
) -> Result<TrustRecord> {
    let record = cx
        .store
        .read(|db| db.trust(&namespace.id))?
        .unwrap_or_default();
    let on_disk = file_text(namespace);
    if record.config.is_empty() {
        let text = on_disk?;
        if let Some((root, folder)) = namespace
            .workdir()
            .zip(namespace.package_dir())
            .filter(|_| text.is_empty())
        {
            warn_about_misplaced_config(cx, root, folder);
        }
        if !text.is_empty() && is_relevant(&ProjectConfig::parse(&text)?) {
            return Err(Error::new(
                Code::ConfigUntrusted,
                "agentflow.toml has settings that affect this action, but no person has trusted \
                 the file yet.",
                Action::Trust,
            )
            .with_fault(Fault::NeedsPerson));
        }
    } else if !on_disk.is_ok_and(|text| text.lines().eq(record.config.lines())) {
        let hint = Hint::from(Action::Trust).render(cx.caller.voice());
        cx.warn(format!(
            "agentflow.toml has changed, and the version last trusted still applies. {hint}"
        ));
    }
    Ok(record)
}

/// Looks for an `agentflow.toml` in `dir` or its parents, below the repository's `root`, and
/// returns its folder relative to `root`. Such a file is misplaced, because only the one in the
/// root is read.
pub fn misplaced_config_folder(root: &Path, dir: &Path) -> Option<PathBuf> {
    let mut folders = dir
        .strip_prefix(root)
        .ok()?
        .ancestors()
        .filter(|folder| !folder.as_os_str().is_empty());
    folders
        .find(|folder| root.join(folder).join(ProjectConfig::FILE_NAME).is_file())
        .map(Path::to_owned)
}

/// Adds a warning if `folder`, which is relative to `root`, contains an `agentflow.toml`.
pub fn warn_about_misplaced_config(cx: &Context, root: &Path, folder: &Path) {
    let file = folder.join(ProjectConfig::FILE_NAME);
    if root.join(&file).is_file() {
        cx.warn(format!(
            "{} is not read, so its checks do not run. Move it to the repository's root. Commands \
             and paths are relative to the root, so write each command as [\"sh\", \"-c\", \"cd \
             {} && …\"]; a person then runs `agentflow trust`.",
            file.display(),
            folder.display()
        ));
    }
}

/// Returns the text of `agentflow.toml`, or an empty string if there is no such file.
fn file_text(namespace: &Namespace) -> Result<String> {
    Ok(namespace
        .workdir()
        .map(ProjectConfig::read_text)
        .transpose()?
        .flatten()
        .unwrap_or_default())
}

/// The configuration that `agentflow trust` would store. A person reviews it first.
pub struct Proposal {
    pub record: TrustRecord,
    pub config: ProjectConfig,
    /// The record that applies now, or `None` if nothing has ever been trusted.
    pub current: Option<TrustRecord>,
}

/// Builds a proposal from `agentflow.toml`, the behavior tree files and the required workflows.
pub fn propose(cx: &Context, namespace: &Namespace) -> Result<Proposal> {
    if let Some(root) = namespace.workdir()
        && let Some(folder) =
            misplaced_config_folder(root, &crate::git::resolve(&cx.settings.current_dir))
    {
        warn_about_misplaced_config(cx, root, &folder);
    }
    let text = file_text(namespace)?;
    let config = ProjectConfig::parse(&text)?;
    let files = namespace
        .workdir()
        .map(config::tree_files)
        .transpose()?
        .unwrap_or_default();
    let trees = files
        .into_iter()
        .map(|(name, text)| Ok((name, text?)))
        .collect::<Result<_>>()?;
    let (workflows, current) = cx.store.read(|db| {
        Ok((
            required_revisions(db, &namespace.id, &config)?,
            db.trust(&namespace.id)?,
        ))
    })?;
    Ok(Proposal {
        record: TrustRecord {
            config: text,
            trees,
            workflows,
        },
        config,
        current,
    })
}

/// Builds a proposal from configuration text that agentflow generated itself. It keeps the behavior
/// trees and the workflow revisions that are already trusted, and adds none.
pub fn propose_text(cx: &Context, namespace: &Namespace, text: String) -> Result<Proposal> {
    let config = ProjectConfig::parse(&text)?;
    let current = cx.store.read(|db| db.trust(&namespace.id))?;
    let mut record = TrustRecord {
        config: text,
        ..current.clone().unwrap_or_default()
    };
    let required = [&config.workflows.on_submit, &config.workflows.on_merge];
    record
        .workflows
        .retain(|name, _| required.contains(&&Some(name.clone())));
    Ok(Proposal {
        record,
        config,
        current,
    })
}

/// Stores exactly the proposal that the person saw, even if the files have changed since.
pub fn accept(cx: &Context, ns: &NamespaceId, proposal: &Proposal) -> Result<()> {
    cx.settings.require_person("agentflow trust")?;
    cx.store.write(|tx| {
        // Passes that are waiting to land were given under the old rules, so withdraw them.
        if tx.trust(ns)?.unwrap_or_default() != proposal.record {
            tx.withdraw_approvals(ns, None)?;
        }
        tx.save_trust(ns, &proposal.record)
    })
}

/// Returns a proposal that the person has approved as a configuration whose commands can be tried.
/// The stored configuration still applies to everything else.
pub fn accept_without_storing(cx: &Context, proposal: Proposal) -> Result<TrustedConfig> {
    cx.settings.require_person("agentflow trust")?;
    TrustedConfig::of(proposal.record)
}

/// Returns the current revision of each workflow that `config` requires. Trusting the configuration
/// pins these revisions.
fn required_revisions(
    db: &Db,
    ns: &NamespaceId,
    config: &ProjectConfig,
) -> Result<BTreeMap<String, i64>> {
    let mut revisions = BTreeMap::new();
    for (key, name) in [
        ("on_submit", &config.workflows.on_submit),
        ("on_merge", &config.workflows.on_merge),
    ] {
        let Some(name) = name else { continue };
        let refuse = |problem: &str, hint: &str| {
            Error::new(
                Code::ConfigInvalid,
                format!("agentflow.toml sets {key} to {name:?}. {problem}"),
                hint,
            )
            .with_fault(Fault::NeedsPerson)
        };
        let revision = db
            .current_revision(ns, name)
            .map_err(|error| match error.code {
                Code::NotFound => refuse(
                    &error.message,
                    "Save it first, with `agentflow workflow save FILE`.",
                ),
                _ => error,
            })?;
        if key == "on_merge"
            && db
                .workflow(ns, name, revision)?
                .has_node(|node| node.is_task_pass() || node.is_agent())
        {
            return Err(refuse(
                "That workflow works on a single task, but on_merge runs on a whole DAG.",
                "Name a workflow that has no `agent` and no `task_pass` step.",
            ));
        }
        revisions.insert(name.clone(), revision);
    }
    Ok(revisions)
}
