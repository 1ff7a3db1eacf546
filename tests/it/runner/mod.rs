//! `agentflow run` with shell scripts as its agents, and `agentflow demo`.
#![cfg(unix)]

mod acp;
mod attempts;
mod backlog;
mod checks;
mod closing;
mod cost;
mod demo;
mod driving;
mod faults;
mod github;
mod inbox;
mod limits;
mod orphans;
mod pull_requests;
mod reviews;
mod secrets;
mod stopping;
mod time;
mod workflow_steps;

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

const WRITE: &str = r#"echo "$TASK" > "$TASK.txt"; echo "wrote $TASK""#;
const PASS: &str = r#"echo '{"decision": "pass", "reason": "fine"}'"#;

/// Creates a project whose only runtime runs the script `worker` or `reviewer`. The scripts can use
/// `$TASK`, `$ATTEMPT` (how often this role has been started on the task) and `$NOTES` (a directory
/// outside the repository that contains each briefing).
fn project(tasks: &[serde_json::Value], worker: &str, reviewer: &str) -> Fixture {
    project_with("", tasks, worker, reviewer)
}

fn project_with(
    more_config: &str,
    tasks: &[serde_json::Value],
    worker: &str,
    reviewer: &str,
) -> Fixture {
    let f = Fixture::with_project(tasks);
    let run = script(&f, worker, reviewer);
    f.configure(&format!(
        "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {run}\n{more_config}"
    ));
    f
}

fn script(f: &Fixture, worker: &str, reviewer: &str) -> String {
    let notes = f.dir.join("notes");
    fs::create_dir_all(&notes).unwrap();
    let body = format!(
        r#"NOTES='{}' TASK=$AGENTFLOW_TASK_ID
echo "$AGENTFLOW_ROLE $TASK" >> "$NOTES/starts"
ATTEMPT=$(grep -cxF "$AGENTFLOW_ROLE $TASK" "$NOTES/starts")
cat > "$NOTES/$AGENTFLOW_ROLE-$TASK-$ATTEMPT"
if [ "$AGENTFLOW_ROLE" = worker ]; then
{worker}
else
{reviewer}
fi
"#,
        notes.display()
    );
    f.script("agent", &body)
}

fn operation(name: &str, script: &str) -> String {
    format!(
        "[operations.{name}]\nrun = {}\n",
        json!(["sh", "-c", script])
    )
}

fn check(script: &str) -> String {
    operation("test", script) + "[review]\nchecks = [\"test\"]\n"
}

/// Runs a command with `--json`, and returns its output whatever its exit code.
fn cli_json(f: &Fixture, args: &[&str]) -> Value {
    let run = f.cli(&[args, &["--json"]].concat());
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"))
}

fn note(f: &Fixture, name: &str) -> String {
    fs::read_to_string(f.dir.join("notes").join(name)).unwrap_or_default()
}

/// Returns the number of started agents whose "ROLE TASK" begins with `which`.
fn starts(f: &Fixture, which: &str) -> usize {
    note(f, "starts")
        .lines()
        .filter(|line| line.starts_with(which))
        .count()
}

/// Runs to the point where a person is needed, and returns what it printed.
#[track_caller]
fn needs_person(f: &Fixture, args: &[&str]) -> String {
    let run = f.cli(&[&["run"], args].concat());
    assert_eq!(run.code, 3, "{run:?}");
    run.stdout
}

fn parked(f: &Fixture) -> Vec<String> {
    let blockers = f.call("project_blockers", serde_json::json!({}));
    tasks_in_inbox(&blockers, "parked")
}

fn inbox_kinds(f: &Fixture) -> Vec<String> {
    column(
        &f.call("project_blockers", serde_json::json!({}))["needs"],
        "kind",
    )
    .into_iter()
    .map(String::from)
    .collect()
}

/// A background process that is asked to exit when the test ends, even if the test fails.
struct Background(Child);

impl Background {
    fn start(f: &Fixture, args: &[&str]) -> Self {
        Self(
            f.command(args)
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    /// Sends the signal. Returns the exit status, or -1 if the signal itself ended the process.
    fn signal(&mut self, signal: Signal) -> i32 {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        self.wait()
    }

    fn wait(&mut self) -> i32 {
        wait_until("the process to end", || {
            self.0.try_wait().unwrap().is_some()
        });
        self.0.wait().unwrap().code().unwrap_or(-1)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&self.0), Signal::TERM).ok();
            self.0.wait().ok();
        }
    }
}

/// Script text that starts a grandchild that would outlive the test, records its id, and waits for
/// it.
const HANG: &str =
    r#"sleep 300 & echo $! > "$NOTES/pid.new"; mv "$NOTES/pid.new" "$NOTES/pid"; wait"#;

fn hanging_pid(f: &Fixture) -> String {
    wait_until("an agent to hang", || !note(f, "pid").is_empty());
    note(f, "pid").trim().to_owned()
}

fn is_running(f: &Fixture, pid: &str) -> bool {
    let state = Run::of(f.program("ps").args(["-o", "stat=", "-p", pid])).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}
