//! A shell script that acts as the runtime for all four agent roles.

use std::fs;
use std::process::{Child, Stdio};

use super::*;

pub const PASS: &str = r#"echo '{"decision": "pass", "reason": "fine"}'"#;
pub const WRITE: &str = r#"echo "$TASK" > "$TASK.txt"; echo "wrote $TASK""#;
/// Script text that records its process id, and then runs until it is killed.
pub const HANG: &str =
    r#"echo $$ > "$NOTES/pid.new"; mv "$NOTES/pid.new" "$NOTES/pid"; exec sleep 300"#;

/// The script for each role. Scripts can use `$TASK`, `$ATTEMPT` (how often their role has been
/// started) and `$NOTES` (a directory that contains `plan` and each briefing).
pub struct Agents<'a> {
    pub planner: &'a str,
    pub worker: &'a str,
    pub reviewer: &'a str,
    pub final_review: &'a str,
}

impl Default for Agents<'_> {
    fn default() -> Self {
        Self {
            planner: r#"cat "$NOTES/plan""#,
            worker: WRITE,
            reviewer: PASS,
            final_review: PASS,
        }
    }
}

impl Agents<'_> {
    pub fn hire(self) -> Fixture {
        let f = bare_project();
        self.join(&f);
        f
    }

    pub fn join(self, f: &Fixture) {
        let Self {
            planner,
            worker,
            reviewer,
            final_review,
        } = self;
        f.write(&f.dir, &[("notes/plan", PLAN)]);
        let body = format!(
            r#"NOTES='{}/notes' TASK=$AGENTFLOW_TASK_ID ROLE=$AGENTFLOW_ROLE
[ "$ROLE$TASK" = reviewer ] && ROLE=final
# Each agent takes the number of its own line, so two that start at once get different numbers.
echo $$ >> "$NOTES/pids-of-$ROLE"
ATTEMPT=$(grep -nx $$ "$NOTES/pids-of-$ROLE" | tail -n 1 | cut -d: -f1)
echo $ROLE >> "$NOTES/starts"
cat > "$NOTES/$ROLE-$ATTEMPT"
case $ROLE in
planner) {planner};;
worker) {worker};;
reviewer) {reviewer};;
final) {final_review};;
esac"#,
            f.dir.display()
        );
        let agent = f.script("agent", &body);
        let check = r#"["test", "-e", "README.md"]"#;
        f.configure(&format!(
            "[execution]\nenabled = true\n[runtimes.script]\nenabled = true\nrun = {agent}\n\
             [operations.test]\nrun = {check}\n[review]\nchecks = [\"test\"]\n"
        ));
    }
}

pub fn note(f: &Fixture, name: &str) -> String {
    fs::read_to_string(f.dir.join("notes").join(name)).unwrap_or_default()
}

/// Returns how many planners, workers and final reviews were started.
pub fn starts(f: &Fixture) -> [usize; 3] {
    ["planner", "worker", "final"].map(|role| {
        note(f, "starts")
            .lines()
            .filter(|line| *line == role)
            .count()
    })
}

pub fn dag_ids(f: &Fixture) -> Vec<String> {
    column(&f.call("dag_list", json!({}))["dags"], "id")
        .into_iter()
        .map(String::from)
        .collect()
}

pub fn start(f: &Fixture, args: &[&str]) -> Child {
    f.command(args).stdout(Stdio::null()).spawn().unwrap()
}

/// Kills the command while an agent hangs, and then runs the command again.
pub fn kill_and_repeat(f: &Fixture, args: &[&str]) {
    let mut first = start(f, args);
    wait_until("an agent hangs", || !note(f, "pid").is_empty());
    first.kill().and_then(|()| first.wait()).unwrap();
    f.cli_ok(args);
    let state = Run::of(
        f.program("ps")
            .args(["-o", "stat=", "-p", note(f, "pid").trim()]),
    )
    .stdout;
    assert!(
        state.trim().is_empty() || state.trim().starts_with('Z'),
        "the killed run's agent lives on"
    );
    let worktrees = f.git(&["worktree", "list"]);
    assert!(
        !worktrees.contains(".planner-") && !worktrees.contains(".reviewer-"),
        "{worktrees}"
    );
}

/// Returns the plan in the file that `output` last offers to run with `--plan`.
pub fn saved_plan(output: &str) -> String {
    let (_, rest) = output.rsplit_once("--plan ").unwrap();
    fs::read_to_string(rest.split_once('`').unwrap().0).unwrap()
}
