//! The project under soak: its files, its two-step build, and how its tasks get in each other's way.

use std::fs;
use std::path::Path;

use super::Plan;
use crate::support::Fixture;

/// Never clears `out`, so a part that is gone from the source lives on in an old build.
pub const BUILD: &str = "mkdir -p out && cp parts/* out/";
pub const TEST: &str =
    r#"for user in out/*.uses; do [ ! -e "$user" ] || [ -e "${user%.uses}.lib" ] || exit 1; done"#;
/// Fails one run in sixteen.
const FLAKE: &str = "[ $(od -An -N1 -tu1 /dev/urandom) -ge 16 ] || exit 1";
/// Freezes the server during one check of a batch in eight, for its agent to kill. Chance alone rarely hits one.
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
    let (strategy, reuse) = (if plan.squash { "squash" } else { "merge" }, plan.reuse);
    f.configure(&format!(
        "[operations]\ninstall.run = {install}\ninstall.inputs = [\"README.md\"]\nbuild.run = {build}\ntest.run = {test}\n\
         [worktree]\nsetup = [\"install\"]\nreuse = {reuse}\n\
         [review]\nchecks = [\"build\", \"test\"]\nbatch = 8\nstrategy = \"{strategy}\"\n"
    ));
}

/// Does the task's work in its worktree, or mends it after the DAG's branch was merged in.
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
    // Of each ten, one task removes a library that nothing uses and the next begins to use it: each passes alone.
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

/// Every tenth task and the next append to the same file, and so conflict when they run together.
pub fn shared_file(task_id: &str) -> Option<String> {
    (number(task_id) % 10 < 2).then(|| format!("shared/{}.txt", number(task_id) / 10 % 20))
}

/// Its text is new at each try, so it tells which try has landed.
pub fn own_file(task_id: &str) -> String {
    format!("tasks/{task_id}.txt")
}

/// Committed after a submit.
pub fn late_file(task_id: &str) -> String {
    format!("unreviewed/{task_id}")
}
