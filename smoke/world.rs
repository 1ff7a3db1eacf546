//! A scratch repository and database, and an rmcp client connected to the built binary.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tempfile::TempDir;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct World {
    pub repo: PathBuf,
    client: RunningService<RoleClient, ()>,
    home: TempDir,
}

impl World {
    pub async fn start() -> Result<Self> {
        let binary = env::args_os()
            .nth(1)
            .map_or_else(build, |path| Ok(std::path::absolute(path)?))?;
        let home = tempfile::Builder::new()
            .prefix("agentflow-smoke-")
            .tempdir()?;
        fs::write(
            home.path().join(".gitconfig"),
            "[user]\nname = Smoke\nemail = smoke@example.com\n",
        )?;
        let repo = home.path().join("cafe");
        fs::create_dir(&repo)?;
        fs::write(repo.join("README.md"), "# Café\n")?;

        let mut server = command(binary, home.path(), &repo);
        server.arg("stdio");
        let client = ()
            .serve(TokioChildProcess::new(tokio::process::Command::from(
                server,
            ))?)
            .await?;
        let world = Self { repo, client, home };
        world.git(&["init", "--initial-branch", "main"])?;
        world.git(&["add", "README.md"])?;
        world.git(&["commit", "--message", "Start the café"])?;
        Ok(world)
    }

    /// Calls a tool. Both a refusal and a warning count as errors.
    pub async fn call(&self, tool: &'static str, arguments: Value) -> Result<Value> {
        let request =
            CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
        let result = self.client.call_tool(request).await?;
        let text = &result
            .content
            .first()
            .and_then(|block| block.as_text())
            .ok_or("the result has no text")?
            .text;
        let reply: Value = serde_json::from_str(text)?;
        if result.is_error == Some(true) || reply.get("warnings").is_some() {
            return Err(format!("{tool} replied {text}").into());
        }
        Ok(reply)
    }

    pub fn git(&self, args: &[&str]) -> Result<String> {
        output_of(command("git", self.home.path(), &self.repo).args(args))
    }

    pub async fn stop(self) -> Result<()> {
        self.client.cancel().await?;
        Ok(())
    }
}

pub fn expect<A: PartialEq<B> + Debug, B: Debug>(what: &str, actual: A, wanted: B) -> Result<()> {
    if actual == wanted {
        Ok(())
    } else {
        Err(format!("{what}: wanted {wanted:?}, got {actual:?}").into())
    }
}

/// Returns a command that cannot see the user's database or git settings.
fn command(program: impl AsRef<OsStr>, home: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    let inherited = env::vars_os()
        .filter(|(name, _)| name.eq_ignore_ascii_case("PATH") || name == "SystemRoot");
    command
        .env_clear()
        .envs(inherited)
        .env("HOME", home)
        .env("GIT_CONFIG_NOSYSTEM", "1");
    command
        .env("AGENTFLOW_DB_PATH", home.join("agentflow.db"))
        .current_dir(dir);
    command
}

/// Builds agentflow and returns its path. Cargo does not build a package's binary for its examples.
fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--bin",
        "agentflow",
        "--message-format",
        "json-render-diagnostics",
    ]);
    let messages = output_of(cargo.current_dir(env!("CARGO_MANIFEST_DIR")))?;
    let executable = |line| {
        Some(
            serde_json::from_str::<Value>(line).ok()?["executable"]
                .as_str()?
                .into(),
        )
    };
    Ok(messages
        .lines()
        .find_map(executable)
        .ok_or("cargo built no executable")?)
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
}
