//! The project that the soak test works on: its files, its two-step build, and the conflicts
//! between its tasks.

use std::fs;
use std::path::Path;

use super::Plan;
use crate::support::Fixture;

/// The build script. It never clears `out`, so a file deleted from the source remains in an old
/// build.
pub const BUILD: &str = "mkdir -p out && cp parts/* out/";
pub const TEST: &str =
    r#"for user in out/*.uses; do [ ! -e "$user" ] || [ -e "${user%.uses}.lib" ] || exit 1; done"#;
/// Script text that fails one time in sixteen.
const FLAKE: &str = "[ $(od -An -N1 -tu1 /dev/urandom) -ge 16 ] || exit 1";
/// Script text that freezes the server in one of every eight batch checks, so that its agent kills
/// it there. Random kills rarely hit a batch.
const FREEZE_IN_A_BATCH: &str = r#"[ -n "$AGENTFLOW_TASK_ID" ] || [ $(od -An -N1 -tu1 /dev/urandom) -ge 32 ] ||
[ $(git diff --name-only "$AGENTFLOW_BRANCH" HEAD -- tasks | wc -l) -lt 2 ] || kill -STOP $PPID"#;

pub fn set_up(f: &Fixture, plan: Plan) {
    f.make_repo();
    let libraries: Vec<String> = (0..=plan.tasks / 10)
        .map(|group| format!("parts/{group}.lib"))
        .collect();
    let files = libraries.iter().map(|name| (name.as_str(), ""));
    let others = [("parts/core", ""), (".gitignore", "/out\n/installed\n")];
    f.commit(&f.repo, &files.chain(others).collect::<Vec<_>>());
}

pub fn configure(f: &Fixture, plan: Plan) {
    let install = f.script("install", "touch installed");
    let build = f.script("build", &format!("[ -e installed ] && {BUILD}"));
    let test = f.script("test", &format!("{FREEZE_IN_A_BATCH}\n{FLAKE}\n{TEST}"));
    let strategy = if plan.squash { "squash" } else { "merge" };
    let reuse = plan.reuse;
    f.configure(&format!(
        "[operations]\ninstall.run = {install}\ninstall.inputs = [\"README.md\"]\nbuild.run = {build}\ntest.run = {test}\n\
         [worktree]\nsetup = [\"install\"]\nreuse = {reuse}\n\
         [review]\nchecks = [\"build\", \"test\"]\nbatch = 8\nstrategy = \"{strategy}\"\n"
    ));
}

/// Does the task's work in its worktree, or fixes that work after the DAG's branch was merged in.
pub fn work(f: &Fixture, worktree: &Path, task_id: &str, text: &str) {
    f.write(worktree, &[(&own_file(task_id), text)]);
    if let Some(name) = shared_file(task_id) {
        // Keeps both sides of a conflict.
        let old = fs::read_to_string(worktree.join(&name)).unwrap_or_default();
        let others = old
            .lines()
            .filter(|line| line.starts_with('t') && *line != task_id);
        let new: String = others
            .chain([task_id])
            .map(|line| format!("{line}\n"))
            .collect();
        f.write(worktree, &[(&name, &new)]);
    }
    // In every ten tasks, one removes an unused library and the next starts to use it. Each passes
    // the checks alone, but together they fail.
    let [library, user] =
        ["lib", "uses"].map(|kind| worktree.join(format!("parts/{}.{kind}", number(task_id) / 10)));
    match number(task_id) % 10 {
        2 => set_exists(&library, user.exists()),
        3 => set_exists(&user, library.exists()),
        _ => {}
    }
    set_exists(&worktree.join(late_file(task_id)), false);
    fs::remove_dir_all(worktree.join("out")).ok();
}

fn set_exists(file: &Path, exists: bool) {
    match (file.exists(), exists) {
        (false, true) => fs::write(file, "").unwrap(),
        (true, false) => fs::remove_file(file).unwrap(),
        _ => {}
    }
}

pub fn id(number: usize) -> String {
    format!("t{number:05}")
}

fn number(task_id: &str) -> usize {
    task_id[1..].parse().unwrap()
}

/// Returns the file that this task shares with another. Every tenth task and the next append to the
/// same file, so they conflict when they run together.
pub fn shared_file(task_id: &str) -> Option<String> {
    (number(task_id) % 10 < 2).then(|| format!("shared/{}.txt", number(task_id) / 10 % 20))
}

/// Returns the task's own file. Its content changes with each attempt, which shows which attempt
/// has landed.
pub fn own_file(task_id: &str) -> String {
    format!("tasks/{task_id}.txt")
}

/// Returns the file that is committed after a submission.
pub fn late_file(task_id: &str) -> String {
    format!("unreviewed/{task_id}")
}
