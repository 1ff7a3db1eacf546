//! The project of `agentflow demo`: a scratch repository with a goal, which scripted agents plan and
//! build.

mod agent;
mod scenario;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::options::Options;
use super::planning::Goal;
use crate::config::ProjectConfig;
use crate::error::{Code, Error, Result};
use crate::git::{FileChange, Repo};
use crate::model::plan::Request;
use crate::ops::{self, Context};
use crate::tools::Toolbox;
pub use agent::{check_imports, play};
use scenario::{DAG, Scenario};

const PROJECT: &str = "notes";
const BASE: &str = "main";

/// The folder that contains the demo's repository, worktrees and database.
pub struct DemoFolder {
    root: PathBuf,
    /// Deletes the folder, unless the user chose it.
    _temporary: Option<TempDir>,
}

/// The result of merging the demo's DAG.
pub struct Merged {
    /// The history, as `git log --graph` draws it.
    pub graph: String,
    pub files: Vec<FileChange>,
}

impl DemoFolder {
    pub fn new(chosen: Option<PathBuf>) -> Result<Self> {
        let failed = |cause| Error::io("make the demo's folder", &cause);
        let (root, temporary) = match chosen {
            Some(root) => (root, None),
            None => {
                let folder = TempDir::with_prefix("agentflow-demo-").map_err(failed)?;
                (folder.path().to_owned(), Some(folder))
            }
        };
        if fs::create_dir_all(&root)
            .and_then(|()| fs::read_dir(&root))
            .map_err(failed)?
            .next()
            .is_some()
        {
            let message = format!("{} is not empty.", root.display());
            return Err(Error::new(
                Code::AlreadyExists,
                message,
                "Give --dir a new folder, or leave it out.",
            ));
        }
        Ok(Self {
            root: dunce::canonicalize(root).map_err(failed)?,
            _temporary: temporary,
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn repository(&self) -> PathBuf {
        self.root.join(PROJECT)
    }

    /// Creates and configures the project, as a person would before `agentflow run`.
    pub fn create_project(&self, cx: &Context, pace: Duration) -> Result<(Options, Goal)> {
        let scenario = Scenario::load()?;
        let root = self.repository();
        scenario
            .files
            .iter()
            .try_for_each(|(path, text)| write(&root.join(path), text))?;
        write(&root.join(ProjectConfig::FILE_NAME), &config(pace)?)?;
        let repo = Repo::init(&root, BASE, "agentflow demo", "demo@agentflow.invalid")?;
        let worktrees = self.root.join("worktrees");
        call(
            cx,
            "project_init",
            json!({ "project_id": PROJECT, "workdir": root, "worktree_root": worktrees }),
        )?;
        repo.commit_all("Keep notes from the command line")?;
        let namespace = cx.store.read(|db| db.namespace(&PROJECT.into()))?;
        ops::base::trust::accept(
            cx,
            &namespace.id,
            &ops::base::trust::propose(cx, &namespace)?,
        )?;

        for mut step in scenario.team {
            let tool = step
                .as_object_mut()
                .and_then(|step| step.remove("tool"))
                .unwrap_or_default();
            call(cx, tool.as_str().unwrap_or_default(), step)?;
        }
        let request = Request::new(scenario.goal);
        let options = Options {
            dag_id: Some(DAG.into()),
            jobs: 4,
            ..Options::new(PROJECT.into())?
        };
        Ok((
            options,
            Goal {
                request,
                document: None,
            },
        ))
    }

    pub fn report(&self, cx: &Context) -> Result<String> {
        ops::views::full_report(cx, &PROJECT.into(), &DAG.into()).map(|report| report.to_markdown())
    }

    pub fn merge(&self, cx: &Context) -> Result<Merged> {
        let repo = Repo::open(self.repository())?;
        let before = repo.head_commit()?;
        call(cx, "dag_merge", json!({ "dag_id": DAG }))?;
        let after = repo.head_commit()?;
        Ok(Merged {
            graph: repo.graph(&after)?,
            files: repo.changed_files(&before, &after)?,
        })
    }
}

fn config(pace: Duration) -> Result<String> {
    let program =
        std::env::current_exe().map_err(|cause| Error::io("find the agentflow program", &cause))?;
    let program = toml::Value::from(program.to_string_lossy().into_owned());
    Ok(format!(
        r#"[operations.imports]
run = [{program}, "demo-agent", "--check"]

[review]
checks = ["imports"]

[execution]
enabled = true

[runtimes.scripted]
enabled = true
run = [{program}, "demo-agent", "--pace", "{}"]
"#,
        pace.as_secs_f64()
    ))
}

fn call(cx: &Context, tool: &str, mut arguments: Value) -> Result<()> {
    if tool != "project_init" {
        arguments["namespace_id"] = PROJECT.into();
    }
    Toolbox::default()
        .call(cx, tool, &arguments.to_string())
        .map(drop)
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text));
    written.map_err(|cause| Error::io(format_args!("write {}", path.display()), &cause))
}
