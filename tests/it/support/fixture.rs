//! A scratch home directory, database and repository, with helpers that run agentflow and git in
//! them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Refusal};

/// How long one command, such as a whole run, may take on a busy machine.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(280);
const GIT_CONFIG: &str =
    "[user]\nname = Dev\nemail = dev@example.com\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
const TOOLS_WITHOUT_NAMESPACE: [&str; 4] = [
    "flow_ping",
    "namespace_create",
    "namespace_list",
    "project_init",
];

pub struct Fixture {
    /// The directory that contains everything else. Servers start here, outside any project.
    pub dir: PathBuf,
    pub home: PathBuf,
    /// The repository, which exists after [`Self::make_repo`].
    pub repo: PathBuf,
    pub db: PathBuf,
    /// More variables for every program.
    pub env: Vec<(&'static str, String)>,
    server: Mutex<Option<Client>>,
    // This field is last, so that the server stops before its files are deleted.
    _scratch: TempDir,
}

/// A finished command.
#[derive(Debug)]
pub struct Run {
    /// The exit status, or -1 if a signal ended the command.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self::from_output(command.output().expect("the command starts"))
    }

    /// Like `of`, but fails the test if the command hangs.
    fn within_deadline(mut command: Command) -> Self {
        let command = command.stdin(Stdio::null());
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().expect("the command starts");
        #[cfg(unix)]
        let pid = rustix::process::Pid::from_child(&child);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()).ok());
        let Ok(output) = receiver.recv_timeout(COMMAND_TIMEOUT) else {
            #[cfg(unix)]
            rustix::process::kill_process(pid, rustix::process::Signal::TERM).ok();
            panic!("gave up waiting for {command:?}");
        };
        Self::from_output(output)
    }

    fn from_output(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Asserts that the command succeeded, and returns its stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout
    }
}

impl Fixture {
    /// Creates an empty fixture. The server starts with the first call.
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    /// Creates an empty fixture that the sandbox protects, which it does not in a temporary folder.
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    pub fn outside_temporary_folders() -> Self {
        // The path must be short enough for GnuPG's sockets.
        Self::inside(&std::env::home_dir().unwrap())
    }

    fn inside(parent: &Path) -> Self {
        let scratch = tempfile::Builder::new()
            .prefix("agentflow-test-")
            .tempdir_in(parent)
            .unwrap();
        let dir = dunce::canonicalize(scratch.path()).unwrap();
        let home = dir.join("home");
        fs::create_dir(&home).unwrap();
        fs::create_dir(dir.join("tmp")).unwrap();
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();
        let repo = dir.join("repo");
        let db = dir.join("agentflow.db");
        Self {
            dir,
            home,
            repo,
            db,
            env: Vec::new(),
            server: Mutex::new(None),
            _scratch: scratch,
        }
    }

    /// Returns a command for any program, with a clean environment that points to this fixture.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .current_dir(&self.dir)
            .stdin(Stdio::null());
        for name in ["PATH", "SYSTEMROOT", "LLVM_PROFILE_FILE"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command
            .env("HOME", &self.home)
            .env("USERPROFILE", &self.home)
            .env("TMPDIR", self.dir.join("tmp"));
        command
            .env("AGENTFLOW_DB_PATH", &self.db)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.env.iter().cloned());
        command
    }

    /// Returns the command `agentflow ARGS`. It runs in the repository, if that exists.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_agentflow"));
        command.args(args).current_dir(if self.repo.is_dir() {
            &self.repo
        } else {
            &self.dir
        });
        command
    }

    pub fn cli(&self, args: &[&str]) -> Run {
        Run::within_deadline(self.command(args))
    }

    #[track_caller]
    pub fn cli_ok(&self, args: &[&str]) -> String {
        self.cli(args).ok()
    }

    /// Starts another server on the same database. Its calls must name their namespace.
    pub fn client(&self) -> Client {
        let mut command = self.command(&["stdio"]);
        command.current_dir(&self.dir);
        Client::start(command)
    }

    /// Stops the fixture's own server; the next call starts another.
    pub fn restart(&self) {
        if let Some(mut server) = self.server.lock().unwrap().take() {
            assert!(server.close().success());
        }
    }

    /// Calls a tool, in the namespace `p` unless `arguments` names one.
    #[track_caller]
    pub fn try_call(&self, tool: &str, mut arguments: Value) -> Result<Value, Refusal> {
        if arguments.get("namespace_id").is_none() && !TOOLS_WITHOUT_NAMESPACE.contains(&tool) {
            arguments["namespace_id"] = json!("p");
        }
        self.server
            .lock()
            .unwrap()
            .get_or_insert_with(|| self.client())
            .try_call(tool, arguments)
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        match self.try_call(tool, arguments) {
            Ok(reply) => reply,
            Err(refusal) => panic!("{tool} was refused: {refusal:?}"),
        }
    }

    /// Asserts that the call is refused with `code` and a hint, and leaves the database and the
    /// refs as they were.
    #[track_caller]
    pub fn refused(&self, code: &str, tool: &str, arguments: Value) -> Refusal {
        // The first call creates the database. Do that now, so that it does not count as a change.
        self.call("namespace_list", json!({}));
        let before = self.snapshot();
        let refusal = match self.try_call(tool, arguments) {
            Ok(reply) => panic!("{tool} should have been refused with {code}, but replied {reply}"),
            Err(refusal) => refusal,
        };
        assert_eq!(refusal.code, code, "{refusal:?}");
        assert!(
            !refusal.message.trim().is_empty() && !refusal.hint.trim().is_empty(),
            "{refusal:?}"
        );
        assert_eq!(
            self.snapshot(),
            before,
            "the refused {tool} changed something"
        );
        refusal
    }

    /// Returns every row of every table, then every ref and worktree, one per line.
    pub fn snapshot(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.db.exists() {
            let db = self.sql();
            for table in rows(
                &db,
                "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name",
            ) {
                let Cell::Text(name) = &table[0] else {
                    unreachable!("a table's name is text")
                };
                let all = rows(&db, &format!("SELECT * FROM \"{name}\""));
                lines.extend(
                    all.iter()
                        .map(|row| without_seen_at(format!("{name}: {row:?}"))),
                );
            }
        }
        if self.repo.join(".git").exists() {
            for args in [&["for-each-ref"][..], &["worktree", "list", "--porcelain"]] {
                let listing = Run::of(self.program("git").args(args).current_dir(&self.repo));
                lines.extend(listing.stdout.lines().map(String::from));
            }
        }
        lines
    }

    /// Opens the database directly, to read or change what no tool can.
    pub fn sql(&self) -> Connection {
        Connection::open(&self.db).unwrap()
    }

    /// Runs git in the repository and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(&self.repo, args)
    }

    #[track_caller]
    pub fn git_in(&self, dir: impl AsRef<Path>, args: &[&str]) -> String {
        Run::of(self.program("git").args(args).current_dir(dir))
            .ok()
            .trim()
            .to_owned()
    }

    /// Writes files under `dir`, creating their folders.
    pub fn write(&self, dir: impl AsRef<Path>, files: &[(&str, &str)]) {
        for (name, content) in files {
            let path = dir.as_ref().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
    }

    /// Writes and commits files in a checkout, and returns the commit.
    #[track_caller]
    pub fn commit(&self, dir: impl AsRef<Path>, files: &[(&str, &str)]) -> String {
        let dir = dir.as_ref();
        self.write(dir, files);
        let names: Vec<&str> = files.iter().map(|(name, _)| *name).collect();
        self.git_in(dir, &[&["add", "--"], &names[..]].concat());
        self.git_in(
            dir,
            &["commit", "-qm", &format!("Change {}", names.join(", "))],
        );
        self.git_in(dir, &["rev-parse", "HEAD"])
    }

    /// Creates the repository, with one commit on `main`.
    pub fn make_repo(&self) {
        fs::create_dir_all(&self.repo).unwrap();
        self.git(&["init", "-q", "-b", "main"]);
        self.commit(&self.repo, &[("README.md", "hello\n")]);
    }

    /// Saves a shell script outside the repository. Returns the TOML value for a `run` key that
    /// executes it.
    pub fn script(&self, name: &str, body: &str) -> String {
        let file = format!("scripts/{name}.sh");
        self.write(&self.dir, &[(&file, body)]);
        json!(["sh", self.dir.join(file)]).to_string()
    }
}

/// Removes the `seen_at` time from a row. Even a refused call updates it, to show that the agent is
/// alive.
fn without_seen_at(row: String) -> String {
    match row
        .split_once("seen_at")
        .and_then(|(before, rest)| Some((before, rest.split_once('Z')?.1)))
    {
        Some((before, after)) => format!("{before}{after}"),
        None => row,
    }
}

fn rows(db: &Connection, query: &str) -> Vec<Vec<Cell>> {
    let mut statement = db.prepare(query).unwrap();
    let width = statement.column_count();
    let all = statement
        .query_map([], |row| (0..width).map(|column| row.get(column)).collect())
        .unwrap();
    all.map(Result::unwrap).collect()
}
