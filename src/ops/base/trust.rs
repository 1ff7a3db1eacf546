//! Nothing runs unless a person trusted it. The stored version is the one in force, whatever the files say now.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::context::Context;
use crate::config::{self, ProjectConfig};
use crate::error::{Code, Error, Result, Voice};
use crate::model::{Namespace, NamespaceId};
use crate::store::{Db, TrustRecord};

const ASK_TO_TRUST: &str = "Ask the user to run `agentflow trust` in the repository";

/// A configuration that a person has trusted. Only this module makes one, and whatever runs a command asks for one.
#[derive(Clone, Debug, PartialEq)]
pub struct Trusted {
    config: ProjectConfig,
    record: TrustRecord,
}

impl Trusted {
    fn of(record: TrustRecord) -> Result<Self> {
        Ok(Self {
            config: ProjectConfig::parse(&record.config)?,
            record,
        })
    }

    /// The text of each project tree, by name.
    pub fn trees(&self) -> &BTreeMap<String, String> {
        &self.record.trees
    }

    pub fn workflow_revision(&self, name: &str) -> Option<i64> {
        self.record.workflows.get(name).copied()
    }

    pub fn stale_after(&self) -> Duration {
        Duration::from_secs(self.team.stale_after_seconds)
    }
}

impl Deref for Trusted {
    type Target = ProjectConfig;

    fn deref(&self) -> &ProjectConfig {
        &self.config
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

pub fn config_for(cx: &Context, namespace: &Namespace, purpose: Purpose) -> Result<Trusted> {
    Trusted::of(record_in_force(cx, namespace, |config| {
        purpose.is_governed_by(config)
    })?)
}

/// Views must answer whatever state the file is in, so they only say that it does not count.
pub fn warn_unless_in_force(cx: &Context, namespace: &Namespace, purpose: Purpose) {
    if let Err(refusal) = record_in_force(cx, namespace, |config| purpose.is_governed_by(config)) {
        cx.warn_of(&refusal);
    }
}

fn record_in_force(
    cx: &Context,
    namespace: &Namespace,
    governs: impl Fn(&ProjectConfig) -> bool,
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
            warn_of_stray_file(cx, root, folder);
        }
        if !text.is_empty() && governs(&ProjectConfig::parse(&text)?) {
            return Err(Error::new(
                Code::ConfigUntrusted,
                "agentflow.toml applies here, and no person has trusted it yet.",
                format!("{ASK_TO_TRUST}, then repeat the call."),
            )
            .for_person("Run `agentflow trust` in the repository."));
        }
    } else if !on_disk.is_ok_and(|text| text.lines().eq(record.config.lines())) {
        let hint = if cx.caller.voice() == Voice::Person {
            "Run `agentflow trust`"
        } else {
            ASK_TO_TRUST
        };
        cx.warn(format!(
            "agentflow.toml has changed, and the version last trusted still applies. {hint}."
        ));
    }
    Ok(record)
}

/// The folder, from `root`, of an `agentflow.toml` that lies between `dir` and the repository's root.
pub fn folder_of_stray_file(root: &Path, dir: &Path) -> Option<PathBuf> {
    let mut folders = dir
        .strip_prefix(root)
        .ok()?
        .ancestors()
        .filter(|folder| !folder.as_os_str().is_empty());
    folders
        .find(|folder| root.join(folder).join(ProjectConfig::FILE_NAME).is_file())
        .map(Path::to_owned)
}

pub fn warn_of_stray_file(cx: &Context, root: &Path, folder: &Path) {
    let file = folder.join(ProjectConfig::FILE_NAME);
    if root.join(&file).is_file() {
        cx.warn(format!(
            "{} is not read, so its checks do not run. Move it to the repository's root, where commands start and \
             paths begin, and write each command as [\"sh\", \"-c\", \"cd {} && …\"]; a person then runs `agentflow trust`.",
            file.display(),
            folder.display()
        ));
    }
}

/// Empty if there is no file.
fn file_text(namespace: &Namespace) -> Result<String> {
    Ok(namespace
        .workdir()
        .map(ProjectConfig::read_text)
        .transpose()?
        .flatten()
        .unwrap_or_default())
}

/// What `agentflow trust` would store, for a person to read first.
pub struct Proposal {
    pub record: TrustRecord,
    pub config: ProjectConfig,
    /// What is in force now, if anything was ever trusted.
    pub current: Option<TrustRecord>,
}

pub fn propose(cx: &Context, namespace: &Namespace) -> Result<Proposal> {
    if let Some(root) = namespace.workdir()
        && let Some(folder) =
            folder_of_stray_file(root, &crate::git::resolve(&cx.settings.current_dir))
    {
        warn_of_stray_file(cx, root, &folder);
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
            revisions_named(db, &namespace.id, &config)?,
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

/// For a file that agentflow has written itself. It brings no tree that was not trusted before.
pub fn propose_text(cx: &Context, namespace: &Namespace, text: String) -> Result<Proposal> {
    let (config, current) = (
        ProjectConfig::parse(&text)?,
        cx.store.read(|db| db.trust(&namespace.id))?,
    );
    let trees = current
        .as_ref()
        .map(|current| current.trees.clone())
        .unwrap_or_default();
    Ok(Proposal {
        record: TrustRecord {
            config: text,
            trees,
            ..TrustRecord::default()
        },
        config,
        current,
    })
}

/// Stores exactly what was shown, even if the files have changed since.
pub fn accept(cx: &Context, ns: &NamespaceId, proposal: &Proposal) -> Result<()> {
    cx.settings.require_person("agentflow trust")?;
    cx.store.write(|tx| {
        // A pass was given under the rules of its time.
        if tx.trust(ns)?.unwrap_or_default() != proposal.record {
            tx.withdraw_approvals(ns, None)?;
        }
        tx.save_trust(ns, &proposal.record)
    })
}

/// The revisions that trusting this configuration would put in force.
fn revisions_named(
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
        let refuse = |fault: &str, hint: &str| {
            Error::new(
                Code::ConfigInvalid,
                format!("agentflow.toml sets {key} to {name:?}. {fault}"),
                hint,
            )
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
                .has(|node| node.passes() || node.is_agent())
        {
            return Err(refuse(
                "That workflow works on one task.",
                "Name one with no `agent` and no `task_pass` step.",
            ));
        }
        revisions.insert(name.clone(), revision);
    }
    Ok(revisions)
}
