//! Finds what an unconfined agent has done to the repository outside its own task: commits on other
//! branches, lost stash entries, and changed hooks or settings.
//!
//! The repository is compared before and after the agent's job. The user, other jobs and agentflow
//! change it meanwhile too, so the agent's git commands also write a trace, which shows in which
//! checkouts it committed and which settings it named.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::guard::{BACKUPS_DIR, EXPLAINED_DIR};
use super::settings::{Change, Snapshot};
use super::{Repo, disk};
use crate::error::{Result, shell_quote};
use crate::pattern::Pattern;

/// The git commands that can create a commit on the current branch.
const COMMITTING_COMMANDS: [&str; 6] = ["commit", "merge", "cherry-pick", "revert", "rebase", "am"];
/// Matches the reflog message of a commit that was created, as opposed to checked out.
static CREATED_COMMIT: Pattern = Pattern::new(
    r"^(?:commit|cherry-pick|revert|am)\b|^[^:]*: Merge made|^[^:]*\((?:pick|continue|reword|squash|fixup)\)",
);
/// Matches the stash entries that are not the user's: those made on a task's branch, and the backup
/// that lint-staged keeps during a commit.
static TEMPORARY_STASH: Pattern =
    Pattern::new(r"^(?:WIP on|On) agentflow-|^lint-staged automatic backup");
/// The sections of git's configuration that everyday git commands write.
const BOOKKEEPING_SECTIONS: [&str; 3] = ["branch.", "submodule.", "lfs."];

/// The state of a repository when an agent starts.
pub struct AgentWatch {
    started: SystemTime,
    trace_file: PathBuf,
    /// The full name of the branch that the agent is meant to work on, if any.
    own_branch: Option<String>,
    /// The commit of each local and remote-tracking branch, and of the stash, by full name.
    tips: BTreeMap<String, String>,
    /// The commit and the message of each stash entry.
    stash: Vec<(String, String)>,
    settings: Snapshot,
}

impl AgentWatch {
    /// Returns the variables that the agent must get.
    pub fn variables(&self) -> [(String, String); 3] {
        [
            ("GIT_TRACE2_EVENT", &*self.trace_file.to_string_lossy()),
            ("GIT_TRACE2_EVENT_BRIEF", "1"),
            ("GIT_TRACE2_EVENT_NESTING", "1"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
    }
}

impl Drop for AgentWatch {
    fn drop(&mut self) {
        disk::remove_file(&self.trace_file).ok();
    }
}

/// What the trace says about the agent's git commands.
#[derive(Default)]
struct Trace {
    /// The checkouts in which a command may have created a commit.
    committed_in: BTreeSet<PathBuf>,
    /// The arguments of `git config`, in lower case.
    config_arguments: BTreeSet<String>,
}

impl Trace {
    fn read(file: &Path) -> Self {
        let mut trace = Self::default();
        let mut checkouts = BTreeMap::new();
        let mut committing = BTreeSet::new();
        let lines = File::open(file)
            .into_iter()
            .flat_map(|it| BufReader::new(it).split(b'\n'));
        for line in lines.map_while(Result::ok) {
            let event: Value = serde_json::from_slice(&line).unwrap_or_default();
            let text = |key: &str| event[key].as_str().unwrap_or_default();
            let process = text("sid").to_owned();
            match text("event") {
                "def_repo" => drop(
                    checkouts
                        .entry(process)
                        .or_insert(PathBuf::from(text("worktree"))),
                ),
                "cmd_name" if COMMITTING_COMMANDS.contains(&text("name")) => {
                    committing.insert(process);
                }
                "start" => {
                    let arguments = event["argv"].as_array().into_iter().flatten();
                    let arguments = arguments
                        .filter_map(Value::as_str)
                        .skip_while(|it| *it != "config");
                    trace
                        .config_arguments
                        .extend(arguments.map(str::to_lowercase));
                }
                _ => {}
            }
        }
        trace.committed_in = committing
            .iter()
            .filter_map(|it| checkouts.remove(it))
            .collect();
        trace
    }
}

impl Repo {
    /// Records the state of the repository before the agent `agent_id` starts in this checkout.
    pub fn watch_agent(&self, agent_id: &str) -> Result<AgentWatch> {
        let trace_file = self.metadata_file(&format!("trace-{agent_id}"));
        disk::write(&trace_file, "")?;
        let global_configs = [git2::Config::find_global(), git2::Config::find_xdg()];
        let global_configs = global_configs.into_iter().flatten();
        let global_configs =
            global_configs.chain(std::env::var_os("GIT_CONFIG_GLOBAL").map(PathBuf::from));
        let tips = self.ref_tips(&[])?;
        Ok(AgentWatch {
            started: SystemTime::now(),
            trace_file,
            own_branch: self.head()?.branch.map(|it| super::refs::branch_ref(&it)),
            stash: match tips.contains_key("refs/stash") {
                true => self.stash_entries()?,
                false => Vec::new(),
            },
            tips,
            settings: Snapshot::take(&self.common_dir, global_configs.collect()),
        })
    }

    /// Returns one warning for each change since `watch` began, with the way to undo it. `agent`
    /// names the agent at the start of a sentence.
    pub fn stray_changes(&self, watch: &AgentWatch, agent: &str) -> Result<Vec<String>> {
        let trace = Trace::read(&watch.trace_file);
        let mut warnings = self.stray_commits(watch, &trace, agent)?;

        // Nothing shows who caused the other changes, so their warnings name no agent.
        let stash = match watch.stash.is_empty() {
            true => Vec::new(),
            false => self.stash_entries()?,
        };
        for (commit, message) in &watch.stash {
            if !TEMPORARY_STASH.matches(message) && !stash.iter().any(|(id, _)| id == commit) {
                warnings.push(format!(
                    "While an agent ran without the sandbox, your stash lost the entry {message:?}. \
                     Its changes may now be part of a task. To get it back, run `git stash store -m \
                     {} {commit}`.",
                    shell_quote(message)
                ));
            }
        }
        for change in watch.settings.changes() {
            if !self.is_expected(&change, watch, &trace) {
                warnings.push(format!(
                    "While an agent ran without the sandbox, {}. To undo that, run `{}`.",
                    change.describe(),
                    change.undo_command(&self.state_dir().join(BACKUPS_DIR))?
                ));
            }
        }
        let secrets = self.secrets();
        Ok(warnings.iter().map(|it| secrets.redact(it)).collect())
    }

    /// Returns whether `change` is routine, or was made by a setup or a hook of another job.
    fn is_expected(&self, change: &Change, watch: &AgentWatch, trace: &Trace) -> bool {
        let key = change.key().unwrap_or_default();
        let is_routine = BOOKKEEPING_SECTIONS.iter().any(|it| key.starts_with(it))
            && !change.concerns_a_program();
        let record = self
            .state_dir()
            .join(EXPLAINED_DIR)
            .join(change.fingerprint());
        let recorded = record.metadata().and_then(|file| file.modified());
        // A file's time can be slightly behind the clock.
        let is_explained =
            recorded.is_ok_and(|time| time + Duration::from_secs(1) >= watch.started);
        is_routine
            || change.hooks_path_inside(&self.root).is_some()
            || (is_explained && !trace.config_arguments.contains(&key.to_lowercase()))
    }

    /// Returns a warning for each other branch that contains a commit that the agent created.
    fn stray_commits(&self, watch: &AgentWatch, trace: &Trace, agent: &str) -> Result<Vec<String>> {
        let created = self.created_commits(watch, trace)?;
        if created.is_empty() {
            return Ok(Vec::new());
        }
        let filters: Vec<String> = created
            .iter()
            .map(|id| format!("--contains={id}"))
            .collect();
        let own_tip = watch
            .own_branch
            .as_ref()
            .and_then(|name| watch.tips.get(name));
        let mut warnings = Vec::new();
        for (name, tip) in self.ref_tips(&filters)? {
            let Some((kind, branch)) = name.trim_start_matches("refs/").split_once('/') else {
                continue;
            };
            // A remote's HEAD is only another name for one of its branches.
            if Some(&name) == watch.own_branch.as_ref() || name.ends_with("/HEAD") {
                continue;
            }
            let old = watch.tips.get(&name);
            let added = self.commits_without([&tip], old.into_iter().chain(own_tip))?;
            let stray: Vec<&str> = added
                .iter()
                .filter(|id| created.contains(id))
                .map(|id| &id[..12])
                .collect();
            let quoted = shell_quote(branch);
            let checkout = self
                .checkouts_using(branch)?
                .into_iter()
                .map(|it| it.root)
                .find(|root| *root != self.root);
            let way_back = match (
                old,
                branch.split_once('/').filter(|_| kind == "remotes"),
                checkout,
            ) {
                (Some(_), ..) if stray.len() < added.len() => {
                    format!("git revert {}` on that branch", stray.join(" "))
                }
                (old, Some((remote, branch)), _) => {
                    let refspec = format!("{}:refs/heads/{branch}", old.map_or("", String::as_str));
                    format!(
                        "git push --force-with-lease {} {}`",
                        shell_quote(remote),
                        shell_quote(&refspec)
                    )
                }
                (Some(old), None, Some(root)) => format!(
                    "git -C {} reset --keep {old}`",
                    shell_quote(&root.to_string_lossy())
                ),
                (Some(old), None, None) => format!("git branch -f {quoted} {old}`"),
                (None, None, _) => format!("git branch -D {quoted}`"),
            };
            let deed = if kind == "remotes" {
                "pushed to"
            } else {
                "committed on"
            };
            warnings.push(format!(
                "{agent} {deed} the branch {branch}, without any check or review ({}). To undo that, run `{way_back}.",
                stray.join(", ")
            ));
        }
        Ok(warnings)
    }

    /// Returns the commits that were created during the job, in the checkouts in which the agent
    /// committed.
    fn created_commits(&self, watch: &AgentWatch, trace: &Trace) -> Result<Vec<String>> {
        let since = watch
            .started
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let others = trace.committed_in.iter().filter(|root| **root != self.root);
        let others: Vec<Repo> = others
            .filter_map(|root| self.open_worktree(root).ok())
            .collect();
        let mut logged = Vec::new();
        for checkout in others
            .iter()
            .chain([self])
            .filter(|it| it.common_dir == self.common_dir)
        {
            for entry in checkout.reflog_entries("HEAD")? {
                if entry.time >= since && CREATED_COMMIT.matches(&entry.message) {
                    logged.push(entry.commit);
                }
            }
        }
        if logged.is_empty() {
            return Ok(logged);
        }
        let new = self.commits_without(&logged, watch.tips.values())?;
        logged.retain(|id| new.contains(id));
        Ok(logged)
    }

    /// Returns the commits that are reachable from `tips` and not from `excluded`, newest first.
    fn commits_without<'a>(
        &self,
        tips: impl IntoIterator<Item = &'a String>,
        excluded: impl Iterator<Item = &'a String>,
    ) -> Result<Vec<String>> {
        let tips = tips.into_iter().map(|id| format!("{id}\n"));
        let input: String = tips.chain(excluded.map(|id| format!("^{id}\n"))).collect();
        let list = self
            .git(&["rev-list", "--ignore-missing", "--stdin"])
            .stdin(input)
            .line()?;
        Ok(list.lines().map(str::to_owned).collect())
    }

    /// Returns the commit of each branch and of the stash. `filters` are options of `for-each-ref`.
    fn ref_tips(&self, filters: &[String]) -> Result<BTreeMap<String, String>> {
        let list = self
            .git(&["for-each-ref", "--format=%(refname) %(objectname)"])
            .args(filters)
            .args(["refs/heads", "refs/remotes", "refs/stash"])
            .line()?;
        let pairs = list.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(name, id)| (name.into(), id.into())).collect())
    }

    fn stash_entries(&self) -> Result<Vec<(String, String)>> {
        let entries = self.reflog_entries("refs/stash")?.into_iter();
        Ok(entries.map(|entry| (entry.commit, entry.message)).collect())
    }

    /// Returns the entries of a ref's reflog, or none if the ref does not exist.
    fn reflog_entries(&self, name: &str) -> Result<Vec<ReflogEntry>> {
        let log = self.git(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--date=unix",
            "--format=%H %gd %gs",
        ]);
        let lines = log.args([name, "--"]).output()?.line();
        let parse = |line: &str| {
            let (commit, rest) = line.split_once(' ')?;
            let (time, message) = rest.split_once("@{")?.1.split_once("} ")?;
            Some(ReflogEntry {
                commit: commit.into(),
                time: time.parse().ok()?,
                message: message.into(),
            })
        };
        Ok(lines.lines().filter_map(parse).collect())
    }
}

struct ReflogEntry {
    commit: String,
    /// The time of the entry, in seconds since 1970.
    time: u64,
    message: String,
}
